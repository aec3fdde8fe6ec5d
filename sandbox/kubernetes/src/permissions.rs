//! The IAM permissions that GKE asks of a Kubernetes call.

use http::Method;
use http::header::CONTENT_TYPE;
use http::request::Parts;
use serde_json::Value;

use crate::front::Endpoint;

/// The resources that IAM has a name for, spelt its way.
const NAMED: &str = "apiServices backendConfigs certificateSigningRequests clusterRoleBindings \
    clusterRoles configMaps controllerRevisions cronJobs csiDrivers csiNodes \
    customResourceDefinitions daemonSets deployments endpointSlices endpoints events \
    frontendConfigs horizontalPodAutoscalers ingresses jobs leases limitRanges \
    managedCertificates mutatingWebhookConfigurations namespaces networkPolicies nodes \
    persistentVolumeClaims persistentVolumes podDisruptionBudgets podTemplates pods \
    priorityClasses replicaSets replicationControllers resourceQuotas roleBindings roles \
    runtimeClasses secrets serviceAccounts services statefulSets storageClasses \
    validatingWebhookConfigurations volumeAttachments";
const CUSTOM: &str = "thirdPartyObjects";
/// Anyone may ask what they themselves may do.
const ACCESS_REVIEWS: &str = "selfsubjectaccessreviews";

pub struct Needs {
    pub always: Vec<String>,
    /// An apply makes what is not there.
    pub if_absent: Option<String>,
}

/// None if IAM has no permission for the call.
pub fn needs(endpoint: Endpoint, head: &Parts, body: &[u8]) -> Option<Needs> {
    let mut always = vec![match endpoint {
        Endpoint::Dns => "container.clusters.connect".to_owned(),
        Endpoint::Ip => "container.clusters.get".to_owned(),
        Endpoint::Gateway => format!("gkehub.gateway.{}", head.method.as_str().to_lowercase()),
    }];
    let segments: Vec<&str> = head.uri.path().split('/').filter(|part| !part.is_empty()).collect();
    let (group, rest) = match &segments[..] {
        ["api", _, rest @ ..] => ("", rest),
        ["apis", group, _, rest @ ..] => (*group, rest),
        _ => ("", &[][..]),
    };
    let (plural, below) = match rest {
        [ACCESS_REVIEWS] | [] => return Some(Needs { always, if_absent: None }),
        ["namespaces", _, "status" | "finalize"] => ("namespaces", &rest[1..]),
        ["namespaces", _, plural, below @ ..] | [plural, below @ ..] => (*plural, below),
    };
    let resource = resource(group, plural)?;
    let verb = match (&head.method, below) {
        (_, [_, "proxy", ..]) => "proxy",
        (&Method::GET, []) => "list",
        (&Method::GET, [_]) => "get",
        (&Method::GET, [_, "log"]) => "getLogs",
        (_, [_, "portforward"]) => "portForward",
        (&Method::POST, []) => "create",
        (&Method::PUT | &Method::PATCH, [_]) => "update",
        (&Method::PUT | &Method::PATCH, [_, "status"]) if resource == CUSTOM => "update",
        (&Method::PUT | &Method::PATCH, [_, "status"]) => "updateStatus",
        (&Method::DELETE, [] | [_]) => "delete",
        _ => return None,
    };
    always.push(format!("container.{resource}.{verb}"));
    if matches!(verb, "create" | "update") {
        always.extend(to_hand_out_rights(resource, body));
    }
    let content_type = head.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let is_apply = content_type.is_some_and(|name| name.starts_with("application/apply-patch"));
    Some(Needs { always, if_absent: is_apply.then(|| format!("container.{resource}.create")) })
}

/// The review that the call submits, if any, and the permission that it asks about.
pub fn access_review(head: &Parts, body: &[u8]) -> Option<(Value, String)> {
    head.uri.path().strip_suffix(ACCESS_REVIEWS)?;
    let review: Value = serde_json::from_slice(body).ok()?;
    let asked = |key: &str| review["spec"]["resourceAttributes"][key].as_str().unwrap_or_default();
    let permission =
        format!("container.{}.{}", resource(asked("group"), asked("resource"))?, asked("verb"));
    Some((review, permission))
}

fn resource(group: &str, plural: &str) -> Option<&'static str> {
    // No permission of IAM's is known for admission policies, so they are taken for custom ones.
    let is_built_in = (!group.contains('.') || group.ends_with(".k8s.io"))
        && group != "gateway.networking.k8s.io"
        && !plural.starts_with("validatingadmissionpolic");
    let is_googles = matches!(group, "cloud.google.com" | "networking.gke.io");
    let named = NAMED.split_whitespace().find(|name| name.eq_ignore_ascii_case(plural));
    named.filter(|_| is_built_in || is_googles).or((!is_built_in).then_some(CUSTOM))
}

/// Kubernetes lets a caller hand out the rights that RBAC gave it. Those from IAM do not count.
fn to_hand_out_rights(resource: &str, body: &[u8]) -> Option<String> {
    let refers_to_a_role = || {
        let binding: Option<Value> = serde_json::from_slice(body).ok();
        binding.is_some_and(|binding| binding["roleRef"]["kind"] == "Role")
    };
    match resource {
        "roles" | "clusterRoles" => Some(format!("container.{resource}.escalate")),
        "roleBindings" if refers_to_a_role() => Some("container.roles.bind".to_owned()),
        "roleBindings" | "clusterRoleBindings" => Some("container.clusterRoles.bind".to_owned()),
        _ => None,
    }
}
