//! Those whom network policies let in.

use crate::resources::kubernetes::k8s;

pub const NAMESPACE_LABEL: &str = "kubernetes.io/metadata.name";
/// On a team's namespace.
pub const TEAM_LABEL: &str = "keelway-team";
/// Of a Ray head.
pub const DASHBOARD_PORT: u16 = 8265;
/// Where managed Prometheus scrapes from.
pub const METRICS_NAMESPACES: [&str; 2] = ["gmp-system", "gke-gmp-system"];

fn where_namespace(requirement: k8s::LabelSelectorRequirement) -> k8s::NetworkPolicyPeer {
    k8s!(NetworkPolicyPeer {
        namespace_selector: k8s!(LabelSelector { match_expressions: [requirement] })
    })
}

pub fn namespaces(names: impl IntoIterator<Item = impl ToString>) -> k8s::NetworkPolicyPeer {
    where_namespace(k8s::label(NAMESPACE_LABEL, "In", names))
}

/// What asks a Ray head for its jobs: the agent through which GKE's control plane reaches pods, and
/// KubeRay's operator. A team could give a pod of its own that label, so teams' do not count.
pub fn ray_controllers() -> Vec<k8s::NetworkPolicyPeer> {
    let pods = |key, value, peer| k8s::NetworkPolicyPeer {
        pod_selector: Some(k8s!(LabelSelector { match_labels: k8s::map([(key, value)]) })),
        ..peer
    };
    let no_teams = where_namespace(k8s::label(TEAM_LABEL, "DoesNotExist", [""; 0]));
    vec![
        pods("k8s-app", "konnectivity-agent", namespaces(["kube-system"])),
        pods("app.kubernetes.io/component", "kuberay-operator", no_teams),
    ]
}
