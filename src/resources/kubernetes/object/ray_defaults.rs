//! Settings that Keelway gives a new Ray cluster, and that a running one may have been made without.
//! They are not worth its jobs, so they come when something else replaces it.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{as_found, ray_pods};
use crate::resources::kubernetes::manifest::items;
use crate::spec::requests::{AUTOPILOT_DISK, Requests, STORAGE};
use crate::spec::{FuseSidecar, GPU_LIBRARY_PATH, LIBRARY_PATH};

const LOCAL_SSD_SELECTORS: [&str; 3] =
    ["compute-class", "machine-family", "gke-ephemeral-storage-local-ssd"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Deferred {
    HeadAffinity,
    LibraryPath,
    /// Those that an import takes from the stack.
    SidecarLimits,
    /// On Autopilot, for a pod that needs them only with its sidecar.
    LocalSsd,
}

/// `body` without what the running pods lack, and what that is.
pub fn as_running(body: &Value, live: &Value) -> (Value, BTreeSet<Deferred>) {
    let running = ray_pods::running_digests(live);
    let (mut desired, mut bare) =
        ((body.clone(), BTreeSet::new()), (body.clone(), BTreeSet::new()));
    let workers = 0..items(body, "/spec/workerGroupSpecs").count();
    let groups = workers.map(|index| format!("/spec/workerGroupSpecs/{index}"));
    for at in groups.chain(["/spec/headGroupSpec".to_owned()]) {
        let (Some(group), Some(stripped)) = (desired.0.pointer_mut(&at), bare.0.pointer_mut(&at))
        else {
            continue;
        };
        let removed = strip(stripped);
        let (name, digest) = ray_pods::name_and_digest(stripped);
        if running.get(&name) == Some(&digest) {
            *group = stripped.clone();
            desired.1.extend(&removed);
        }
        bare.1.extend(removed);
        ray_pods::unqueue(&mut stripped["template"]);
    }
    remove(&mut bare.0, "/spec", &["autoscalerOptions"]);
    if as_found::was_desired(&bare.0, live) { bare } else { desired }
}

fn strip(group: &mut Value) -> Vec<Deferred> {
    let (stacks, removed) = match group.get("groupName") {
        None => (
            FuseSidecar::of_stack_head(),
            remove(group, "/template/spec", &["affinity"]).then_some(Deferred::HeadAffinity),
        ),
        Some(_) => (
            FuseSidecar::of_stack_worker(),
            remove_library_path(group).then_some(Deferred::LibraryPath),
        ),
    };
    let mut removed = Vec::from_iter(removed);

    let limits = stacks.annotations();
    let annotations = &group["template"]["metadata"]["annotations"];
    if limits.iter().all(|(key, limit)| annotations[key] == *limit) {
        remove(group, "/template/metadata/annotations", &Vec::from_iter(limits.keys()));
        removed.push(Deferred::SidecarLimits);
    }

    let own = Requests::of_container(&group["template"]["spec"]["containers"][0]).get(STORAGE);
    let selectors = LOCAL_SSD_SELECTORS.map(|key| format!("cloud.google.com/{key}"));
    if own <= AUTOPILOT_DISK && remove(group, "/template/spec/nodeSelector", &selectors) {
        if group["template"]["spec"]["nodeSelector"] == json!({}) {
            remove(group, "/template/spec", &["nodeSelector"]);
        }
        removed.push(Deferred::LocalSsd);
    }
    removed
}

/// True if any of them was there.
fn remove(group: &mut Value, at: &str, keys: &[impl AsRef<str>]) -> bool {
    let Some(Value::Object(fields)) = group.pointer_mut(at) else { return false };
    keys.iter().filter_map(|key| fields.remove(key.as_ref())).count() > 0
}

fn remove_library_path(group: &mut Value) -> bool {
    let Some(Value::Array(env)) = group.pointer_mut("/template/spec/containers/0/env") else {
        return false;
    };
    let default = json!({"name": LIBRARY_PATH, "value": GPU_LIBRARY_PATH});
    env.iter().position(|entry| *entry == default).map(|index| env.remove(index)).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ids::json_digest;

    fn bare(image: &str, storage: &str) -> Value {
        let container =
            json!({"image": image, "env": [], "resources": {"limits": {STORAGE: storage}}});
        let annotations = json!({"gke-gcsfuse/volumes": "true"});
        let pod =
            json!({"metadata": {"annotations": annotations}, "spec": {"containers": [container]}});
        let workers = json!([{"groupName": "l4", "template": pod}]);
        json!({"spec": {"headGroupSpec": {"template": pod}, "workerGroupSpecs": workers}})
    }

    fn with_defaults(mut body: Value) -> Value {
        body["spec"]["headGroupSpec"]["template"]["spec"]["affinity"] = json!({"nodeAffinity": {}});
        let pod = &mut body["spec"]["workerGroupSpecs"][0]["template"];
        pod["spec"]["containers"][0]["env"] =
            json!([{"name": LIBRARY_PATH, "value": GPU_LIBRARY_PATH}]);
        pod["spec"]["nodeSelector"] = json!({"cloud.google.com/compute-class": "Accelerator"});
        for (key, limit) in FuseSidecar::of_stack_worker().annotations() {
            pod["metadata"]["annotations"][key] = json!(limit);
        }
        body
    }

    #[test]
    fn pods_that_run_without_the_defaults_get_them_only_with_another_edit() {
        use Deferred::*;
        let (old, mut applied) = (bare("ray:1", "8Gi"), json!({}));
        ray_pods::stamp(&old, &mut applied);
        let adopted = json!({"metadata": {"annotations": {"keelway-adopted": json_digest(&old)}}});
        for live in [applied, adopted] {
            let all = BTreeSet::from([HeadAffinity, LibraryPath, SidecarLimits, LocalSsd]);
            assert_eq!(as_running(&with_defaults(old.clone()), &live), (old.clone(), all));
            let edited = with_defaults(bare("ray:2", "8Gi"));
            assert_eq!(as_running(&edited, &live), (edited, BTreeSet::new()));

            let mut resized = with_defaults(old.clone());
            let at =
                "/spec/workerGroupSpecs/0/template/metadata/annotations/gke-gcsfuse~1cpu-limit";
            *resized.pointer_mut(at).unwrap() = json!("3");
            assert_eq!(as_running(&resized, &live).0.pointer(at), Some(&json!("3")));
        }
    }
}
