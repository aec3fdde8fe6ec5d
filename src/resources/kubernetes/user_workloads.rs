//! What users run on a cluster, as far as it holds up a removal or is hurt by one.

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use super::kueue;
use super::manifest::{items, text};
use crate::cloud::{Collection, Fault, Kube};

const DELETES_AT_ONCE: usize = 16;

/// Each object with its type, which the items of a list lack.
pub async fn list(
    kube: &Kube,
    api_version: &str,
    kind: &str,
    namespace: Option<&str>,
) -> Result<Vec<Value>, Fault> {
    let mut objects = kube.list(&Collection::new(api_version, kind, namespace)).await?;
    for object in objects.iter_mut().filter_map(Value::as_object_mut) {
        object.insert("apiVersion".to_owned(), json!(api_version));
        object.insert("kind".to_owned(), json!(kind));
    }
    Ok(objects)
}

pub async fn delete_all(kube: &Kube, objects: &[Value]) -> Result<(), Fault> {
    let delete = |object| async move { kube.delete(&Collection::of(object).0, object).await };
    let deletes: Vec<_> = objects.iter().map(delete).collect();
    stream::iter(deletes).buffer_unordered(DELETES_AT_ONCE).try_collect().await
}

pub fn is_going(object: &Value) -> bool {
    text(object, "/metadata/deletionTimestamp").is_some()
}

pub fn namespace(object: &Value) -> &str {
    text(object, "/metadata/namespace").unwrap_or_default()
}

pub fn name(object: &Value) -> &str {
    text(object, "/metadata/name").unwrap_or_default()
}

pub fn label<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["labels"][key].as_str()
}

/// `KIND NAMESPACE/NAME`.
pub fn title(object: &Value) -> String {
    let [kind, name] =
        ["/kind", "/metadata/name"].map(|pointer| text(object, pointer).unwrap_or_default());
    format!("{kind} {}/{name}", namespace(object))
}

/// Enough of its owner to name and delete it.
fn owner(object: &Value) -> Option<Value> {
    let owner = items(object, "/metadata/ownerReferences").next()?;
    let metadata =
        json!({"name": owner["name"], "uid": owner["uid"], "namespace": namespace(object)});
    Some(json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "metadata": metadata}))
}

pub fn mounts(pod: &Value, claim_namespace: &str, claim: &str) -> bool {
    let pod_name = text(pod, "/metadata/name").unwrap_or_default();
    let is_it =
        |volume: &Value| match text(volume, "/ephemeral/volumeClaimTemplate/spec/accessModes/0") {
            Some(_) => claim == format!("{pod_name}-{}", text(volume, "/name").unwrap_or_default()),
            None => volume["persistentVolumeClaim"]["claimName"] == claim,
        };
    namespace(pod) == claim_namespace && items(pod, "/spec/volumes").any(is_it)
}

/// The pods that keep a claim from going. One that is on no node holds nothing, and cannot get
/// onto one once the claim is being deleted.
pub fn holders<'a>(pods: &'a [Value], claim: &'a Value) -> impl Iterator<Item = &'a Value> {
    let name = text(claim, "/metadata/name").unwrap_or_default();
    pods.iter().filter(move |pod| {
        text(pod, "/spec/nodeName").is_some()
            && !is_going(pod)
            && mounts(pod, namespace(claim), name)
    })
}

/// Kueue's workloads that hold quota or wait for it.
pub async fn unfinished(kube: &Kube) -> Result<Vec<Value>, Fault> {
    let Some(api_version) = kube.served(kueue::API_VERSIONS).await? else { return Ok(Vec::new()) };
    let mut workloads = list(kube, api_version, "Workload", None).await?;
    workloads.retain(|workload| !is_going(workload) && !kueue::is_finished(workload));
    Ok(workloads)
}

/// Kueue's workloads that hold quota.
pub async fn admitted(kube: &Kube) -> Result<Vec<Value>, Fault> {
    let mut workloads = unfinished(kube).await?;
    workloads.retain(|workload| queue_of(workload).is_some());
    Ok(workloads)
}

/// The ClusterQueue that admitted it.
pub fn queue_of(workload: &Value) -> Option<&str> {
    text(workload, "/status/admission/clusterQueue")
}

/// The job behind a workload. Deleting only the workload would have Kueue make another.
pub fn job_of(workload: &Value) -> Value {
    owner(workload).unwrap_or_else(|| workload.clone())
}
