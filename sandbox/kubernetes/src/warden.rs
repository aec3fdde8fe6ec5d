//! What GKE's own admission webhooks refuse. It sits before the backend, so both modes have it.
//!
//! Bodies in protobuf are not checked.

use http::Method;
use http::request::Parts;
use serde_json::Value;

use crate::ClusterView;
use crate::backend::Backend;
use crate::error::{ApiResult, Reason};
use crate::object::{Object, satisfies};
use crate::resource::{NETWORK_PARAMETERS, NETWORKS};

const METADATA_SERVER: &str = "iam.gke.io/gke-metadata-server-enabled";
const GPU: &str = "nvidia.com/gpu";

pub async fn review(
    backend: &dyn Backend,
    view: &ClusterView,
    head: &Parts,
    body: &[u8],
) -> ApiResult<()> {
    if ![Method::POST, Method::PUT, Method::PATCH].contains(&head.method) {
        return Ok(());
    }
    let path = head.uri.path();
    let object = || -> Value {
        let json = serde_json::from_slice(body).ok();
        json.or_else(|| serde_saphyr::from_slice(body).ok()).unwrap_or_default()
    };
    for resource in [NETWORKS, NETWORK_PARAMETERS] {
        let collection = format!("/apis/{}/{}/", resource.api_version(), resource.plural);
        let Some(name) = path.strip_prefix(&collection) else { continue };
        let spec = object().unset("spec").unwrap_or_default();
        let stored = backend.list(resource).await?;
        let changes = |old: &Value| !spec.is_null() && !satisfies(&old["spec"], &spec);
        if stored.iter().any(|old| old.name() == name && changes(old)) {
            return denied(&format!("the spec of {} {name:?} is immutable", resource.kind));
        }
    }
    match path.split('/').collect::<Vec<_>>()[..] {
        _ if view.autopilot.is_none() => Ok(()),
        ["", "api", "v1", "namespaces", _, "pods", ..] => review_pod(view, &object()),
        ["", "apis", "apps" | "batch", "v1", ..] => review_pod(view, object().at("/spec/template")),
        _ => Ok(()),
    }
}

/// Autopilot's limits on a pod, or on a template of one.
pub fn review_pod(view: &ClusterView, pod: &Value) -> ApiResult<()> {
    if view.autopilot.is_none() {
        return Ok(());
    }
    let containers =
        || pod.items("/spec/containers").iter().chain(pod.items("/spec/initContainers"));
    if pod.at("/spec/nodeSelector").get(METADATA_SERVER).is_some() {
        return denied(&format!(
            "[denied by autogke-node-affinity-selector-limitation] Key '{METADATA_SERVER}' is not allowed with node selector"
        ));
    }
    if let Some(container) =
        containers().find(|each| each.at("/securityContext/privileged") == true)
    {
        return denied(&format!(
            "[denied by autogke-disallow-privilege] container {} is privileged; not allowed in Autopilot",
            container["name"]
        ));
    }
    let tolerates_gpus = (pod.items("/spec/tolerations").iter())
        .any(|each| each["key"] == GPU && each["operator"] == "Exists");
    if tolerates_gpus && containers().all(|each| each.at("/resources/limits").get(GPU).is_none()) {
        return denied(&format!(
            "[denied by autogke-gpu-limitation] a pod that asks for no GPU cannot tolerate '{GPU}'"
        ));
    }
    Ok(())
}

fn denied(cause: &str) -> ApiResult<()> {
    Err(Reason::BadRequest.because(format!(
        "admission webhook \"warden-validating.common-webhooks.networking.gke.io\" denied the request: \
         GKE Warden rejected the request because it violates one or more constraints: {cause}"
    )))
}
