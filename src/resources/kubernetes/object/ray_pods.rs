//! KubeRay leaves running pods as they are when their template changes or their group goes. So such
//! an edit takes a new RayCluster, and each group's digest is kept to tell it from a resize.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::ids::json_digest;
use crate::resources::Change;
use crate::resources::kubernetes::kueue;
use crate::resources::kubernetes::manifest::{self, items};

pub const QUEUED: &str = "queued";
const DIGESTS: &str = "keelway-pod-digests";

pub fn unqueue(template: &mut Value) {
    if let Some(Value::Object(labels)) = template.pointer_mut("/metadata/labels") {
        labels.remove(kueue::QUEUE_LABEL);
        labels.remove(kueue::PRIORITY_LABEL);
    }
}

pub fn name_and_digest(group: &Value) -> (String, String) {
    // Pods that run may stay outside the queue until they end.
    let mut template = group["template"].clone();
    unqueue(&mut template);
    let pods = json!([template, group["rayStartParams"], group["numOfHosts"]]);
    (group["groupName"].as_str().unwrap_or("head").to_owned(), json_digest(&pods))
}

fn digests(body: &Value) -> BTreeMap<String, String> {
    let workers = body["spec"]["workerGroupSpecs"].as_array().into_iter().flatten();
    workers.chain([&body["spec"]["headGroupSpec"]]).map(name_and_digest).collect()
}

pub fn running_digests(live: &Value) -> BTreeMap<String, String> {
    let stamped = manifest::annotation(live, DIGESTS);
    stamped.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
}

pub fn stamp(body: &Value, manifest: &mut Value) {
    manifest["metadata"]["annotations"][DIGESTS] = json!(digests(body)).to_string().into();
}

pub fn stale_groups(body: &Value, live: &Value) -> Vec<Change> {
    let (running, desired) = (running_digests(live), digests(body));
    Change::all(running.iter().map(|(group, digest)| {
        Change::replacing(&format!("pods of {group}"), Some(digest), desired.get(group))
    }))
}

/// The groups are one field to the server, so an apply without the autoscaler's sizes would reset them.
pub fn keep_sizes(manifest: &mut Value, live: &Value) {
    let groups = manifest.pointer_mut("/spec/workerGroupSpecs").and_then(Value::as_array_mut);
    for group in groups.into_iter().flatten().filter_map(Value::as_object_mut) {
        let running = items(live, "/spec/workerGroupSpecs")
            .find(|running| running.get("groupName") == group.get("groupName"));
        for field in ["replicas", "scaleStrategy"] {
            group.extend(
                running.and_then(|live_group| {
                    Some((field.to_owned(), live_group.get(field)?.clone()))
                }),
            );
        }
    }
}

pub fn stops_workers(change: &Change) -> bool {
    let is_lowered = |from: &Value, to: &Value| to.as_u64() < from.as_u64();
    // With a group added, the whole list is one change.
    let is_lowered_in_list = |before: &Value| {
        items(&change.to, "").any(|after| {
            after["groupName"] == before["groupName"]
                && is_lowered(&before["maxReplicas"], &after["maxReplicas"])
        })
    };
    match change.field.as_str() {
        "spec.workerGroupSpecs" => items(&change.from, "").any(is_lowered_in_list),
        field => field.ends_with(".maxReplicas") && is_lowered(&change.from, &change.to),
    }
}

/// One that Kueue queues as a whole loses its head whenever quota is taken back. Kueue does not let
/// go of it, so it is made anew.
pub fn requeueing(live: &Value) -> Option<Change> {
    let is_whole = live["kind"] == "RayCluster"
        && live["metadata"]["labels"].get(kueue::QUEUE_LABEL).is_some();
    Change::restarting(QUEUED, "as a whole", "pod by pod").filter(|_| is_whole)
}
