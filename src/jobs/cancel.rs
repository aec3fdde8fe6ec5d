//! Stops a job. Members cannot deactivate a Workload, so the job is deleted, and a ConfigMap remembers it.

use serde_json::json;

use super::error::{JobError, refused};
use super::job::{CANCELLED_LABEL, Cancelled, Job, Kind, RECENT};
use super::listing::cancellations;
use super::platform::Platform;
use super::status::{self, State};
use crate::clock::{Time, between};
use crate::cloud::{Collection, Fault, Kube};
use crate::resources::kubernetes::k8s;
use crate::resources::kubernetes::manifest::{FIELD_MANAGER, items, text};

/// Gives the state of one that had ended already, which is left as it is.
pub async fn cancel(
    platform: &Platform,
    namespace: &str,
    job: &Job,
    now: Time,
) -> Result<Option<State>, JobError> {
    if let Some((state, _)) = status::ending(job).filter(|_| !job.is_deactivated()) {
        return Ok(Some(state));
    }
    if job.kind == Kind::RayCluster {
        let remedy = "stop its jobs with `ray job stop`, and its idle workers go. A spec's Ray cluster goes with a deploy";
        return Err(refused(format!("{} is a Ray cluster, not a job", job.name), remedy));
    }
    let mut owners = job.pods.iter().flat_map(|pod| items(pod, "/metadata/ownerReferences"));
    if let Some(owner) = owners.next().filter(|_| job.object["kind"] == "Pod") {
        let [kind, name] = ["/kind", "/name"].map(|at| text(owner, at).unwrap_or_default());
        let cause = format!("{kind} {name} would only make its pods again");
        return Err(refused(cause, "delete or scale down what owns them, with kubectl"));
    }
    let kube = platform.kube().await?;
    kube.delete(&Collection::of(&job.object).0, &job.object).await?;
    if let Err(fault) = remember(&kube, namespace, job, now).await {
        tracing::warn!("{} is cancelled, and will not be listed: {fault}", job.name);
    }
    Ok(None)
}

async fn remember(kube: &Kube, namespace: &str, job: &Job, now: Time) -> Result<(), Fault> {
    for (map, old) in cancellations(kube, namespace).await? {
        if between(old.at, now) > RECENT {
            kube.delete(&Collection::new("v1", "ConfigMap", Some(namespace)), &map).await?;
        }
    }
    let cancelled = Cancelled {
        kind: job.kind.to_string(),
        name: job.name.clone(),
        at: now,
        logs: job.log_source(),
    };
    let labels = k8s::map([(CANCELLED_LABEL, "true")]);
    let metadata =
        k8s!(ObjectMeta { name: format!("{CANCELLED_LABEL}.{}", job.name), namespace, labels });
    let map =
        k8s!(ConfigMap { metadata, data: k8s::map([("job", &json!(cancelled).to_string())]) });
    kube.apply(FIELD_MANAGER, &json!(map)).await
}
