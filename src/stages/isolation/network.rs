//! Who may reach a team's pods, and what they may not reach.

use crate::resources::Desired;
use crate::resources::kubernetes::k8s;
use crate::spec::{Labels, Volume};
use crate::stages::Inputs;
use crate::stages::parts::peers::{
    DASHBOARD_PORT, METRICS_NAMESPACES, namespaces, ray_controllers,
};
use crate::stages::parts::{volumes, web};

/// DNS, the metadata server and the Kubernetes API, which may be on a node and so in no address block.
const OPEN_PORTS: [(&str, u16); 6] =
    [("UDP", 53), ("TCP", 53), ("TCP", 80), ("TCP", 443), ("TCP", 988), ("TCP", 8080)];

/// The second is for the Ray clusters that its members make, such as a RayJob's.
pub fn ingress(inputs: &Inputs) -> Vec<Desired> {
    if inputs.team.is_none() {
        return Vec::new();
    }
    let trusted = namespaces([inputs.namespace_name()].iter().chain(&METRICS_NAMESPACES));
    let heads = k8s::map([("ray.io/node-type", "head")]);
    vec![
        web::network_policy(inputs, "keelway-team", Labels::new(), vec![trusted], &[]),
        web::network_policy(
            inputs,
            "keelway-team-ray",
            heads,
            ray_controllers(),
            &[DASHBOARD_PORT],
        ),
    ]
}

/// A file server lets in whoever reaches it, and its client needs no rights. Nodes do the mounting
/// for claims, and no policy applies to them.
pub fn egress(inputs: &Inputs) -> Option<Desired> {
    let place = |volume: &Volume| {
        let block = inputs.choices.filestore_ranges.get(&*volume.name).map(ToString::to_string);
        block.or_else(|| Some(format!("{}/32", volumes::address(inputs, volume)?)))
    };
    let shares =
        std::collections::BTreeSet::from_iter(inputs.spec.storage.volumes.iter().filter_map(place));
    inputs.team.filter(|_| !shares.is_empty())?;
    let ip_block = k8s!(IPBlock { cidr: "0.0.0.0/0", except: Vec::from_iter(shares) });
    let to = [
        k8s!(NetworkPolicyPeer { namespace_selector: k8s!(LabelSelector {}) }),
        k8s!(NetworkPolicyPeer { ip_block }),
    ];
    let closed = Vec::from_iter(
        inputs.spec.storage.volumes.iter().flat_map(|volume| volume.tier.peered_ports()),
    );
    let open = OPEN_PORTS.into_iter().filter(|(_, port)| !closed.contains(&port));
    let ports = Vec::from_iter(open.map(|(protocol, port)| {
        k8s!(NetworkPolicyPort { protocol, port: k8s::IntOrString::Int(port.into()) })
    }));
    let spec = k8s!(NetworkPolicySpec {
        pod_selector: k8s!(LabelSelector {}),
        policy_types: ["Egress"],
        egress: [k8s!(NetworkPolicyEgressRule { to }), k8s!(NetworkPolicyEgressRule { ports })],
    });
    Some(inputs.built_in("keelway-team-shares", k8s!(NetworkPolicy { spec })))
}
