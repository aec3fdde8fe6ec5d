//! Why the pods of something that is not ready do not start, in the cluster's own words.

use serde_json::Value;

use crate::cloud::{Collection, Fault, Kube};
use crate::resources::Health;
use crate::resources::kubernetes::manifest::{self, items, text};
use crate::resources::kubernetes::{kueue, user_workloads};

/// `owner` is a Deployment or a RayCluster. Of Ray only the head counts.
pub async fn reason(kube: &Kube, owner: &Value) -> Result<Option<String>, Fault> {
    let namespace = Some(user_workloads::namespace(owner));
    if owner["spec"]["suspend"] == true {
        return queued(kube, owner).await;
    }
    let head = serde_json::json!({"ray.io/cluster": owner["metadata"]["name"], "ray.io/node-type": "head"});
    let selector = owner.pointer("/spec/selector/matchLabels").unwrap_or(&head).as_object();
    let term = |(key, value): (&String, &Value)| Some(format!("{key}={}", value.as_str()?));
    let labels: Vec<String> = selector.into_iter().flatten().filter_map(term).collect();
    let is_stuck = |pod: &Value| {
        !user_workloads::is_going(pod) && manifest::condition(pod, "Ready", "") != Health::Ready
    };
    let pods = Collection::new("v1", "Pod", namespace);
    match &kube.find(&pods, &labels.join(","), is_stuck).await? {
        Some(pod) if kueue::is_gated(pod) => queued(kube, pod).await,
        Some(pod) if let Some(reason) = of_pod(pod) => Ok(Some(reason)),
        Some(pod) => manifest::last_warning(kube, pod).await,
        // Such as a namespace's quota that refuses the pod.
        None => Ok(items(owner, "/status/conditions")
            .find(|condition| {
                condition["type"] == "ReplicaFailure" && condition["status"] == "True"
            })
            .and_then(|condition| Some(text(condition, "/message")?.to_owned()))),
    }
}

async fn queued(kube: &Kube, owner: &Value) -> Result<Option<String>, Fault> {
    let Some(api_version) = kube.served(kueue::API_VERSIONS).await? else { return Ok(None) };
    let workloads =
        Collection::new(api_version, "Workload", Some(user_workloads::namespace(owner)));
    // An elastic job leaves a finished one behind at each resize.
    let is_own = |workload: &Value| {
        !kueue::is_finished(workload)
            && user_workloads::job_of(workload)["metadata"]["uid"] == owner["metadata"]["uid"]
    };
    let own = kube.find(&workloads, "", is_own).await?;
    Ok(match own.map(|own| manifest::condition(&own, "QuotaReserved", "it is not its turn")) {
        Some(Health::Starting(reason)) => Some(format!("it waits in its queue: {reason}")),
        _ => None,
    })
}

fn of_pod(pod: &Value) -> Option<String> {
    let in_words = |status: &Value| {
        let reason = text(status, "/reason")?;
        Some(
            text(status, "/message")
                .map_or(reason.to_owned(), |message| format!("{reason}: {message}")),
        )
    };
    let unplaced = items(pod, "/status/conditions")
        .filter(|condition| condition["type"] == "PodScheduled" && condition["status"] == "False");
    let containers =
        items(pod, "/status/initContainerStatuses").chain(items(pod, "/status/containerStatuses"));
    let waiting = containers.filter_map(|container| container.pointer("/state/waiting"));
    let is_usual = |state: &Value| {
        matches!(text(state, "/reason"), Some("ContainerCreating" | "PodInitializing"))
    };
    unplaced.chain(waiting.filter(|state| !is_usual(state))).find_map(in_words)
}
