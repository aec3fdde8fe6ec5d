//! Every node's kubelet. It runs nothing: a pod is ready once what it mounts exists.
//!
//! It pulls no image, and checks no permission on a bucket.

use std::time::Duration;

use serde_json::{Value, json};

use super::addons::FUSE_DRIVER;
use super::pass::Pass;
use super::pods;
use crate::error::ApiResult;
use crate::object::{Object, address, now};
use crate::resource::{
    CLAIMS, CONFIG_MAPS, CSI_DRIVERS, NODES, PODS, SECRETS, SERVICE_ACCOUNTS, VOLUMES,
};
use crate::{ClusterView, ContainerOutput, GoogleSide, POD_START, containers};

const REMOVED_REPOSITORY: &str = "gcr.io/kubebuilder/";
const STOP: Duration = Duration::from_secs(2);
const TERMINATED: u8 = 143;

pub async fn run(pass: &mut Pass<'_>, google: &dyn GoogleSide) -> ApiResult<()> {
    for pod in pass.list(PODS).await? {
        let node = pods::node_of(&pod);
        if node.is_empty() {
            continue;
        }
        if pod.deleting() || pass.find(NODES, "", node).await?.is_none() {
            let stopped = pod.at("/metadata/deletionGracePeriodSeconds") == 0;
            if !stopped && pass.timers.after(format!("stop {}", pod.uid()), STOP) {
                // The real Job controller holds on to it until it has ended.
                let is_tracked =
                    pod.lists("/metadata/finalizers", "batch.kubernetes.io/job-tracking");
                if is_tracked && !pods::is_finished(&pod) {
                    pass.set_status(PODS, &pod, ended(&pod, TERMINATED)).await;
                }
                pass.delete_with(PODS, &pod, json!({"gracePeriodSeconds": 0})).await;
            }
        } else if pod.text("/status/phase") == "Pending" {
            let obstacle = obstacle(pass, &pod).await?;
            if let Some(message) = &obstacle {
                pass.warn(&pod, "kubelet", "FailedMount", message).await?;
            }
            let mut containers =
                pod.items("/spec/containers").iter().chain(pod.items("/spec/initContainers"));
            let unpulled = containers.find(|container| cannot_pull(container));
            if let Some(container) = unpulled {
                let message = format!("Failed to pull image {}: not found", container["image"]);
                pass.warn(&pod, "kubelet", "Failed", &message).await?;
            }
            let running = obstacle.is_none()
                && unpulled.is_none()
                && pass.timers.after(format!("start {}", pod.uid()), POD_START);
            pass.set_status(PODS, &pod, status(&pod, running)).await;
            if running {
                google.store_output(output(pass.view, &pod));
            }
        } else if !pods::is_finished(&pod)
            && let Some(((time, code), started)) =
                containers::ending(&pod).zip(containers::started(&pod))
            && pass.timers.since(started, time)
        {
            pass.set_status(PODS, &pod, ended(&pod, code)).await;
        }
    }
    Ok(())
}

fn output(view: &ClusterView, pod: &Value) -> ContainerOutput {
    let resource = [
        ("project_id", &*view.project),
        ("location", &view.location),
        ("cluster_name", &view.name),
        ("namespace_name", pod.namespace()),
        ("pod_name", pod.name()),
        ("container_name", pod["spec"]["containers"][0].text("/name")),
    ];
    let labels = pod.entries("/metadata/labels");
    ContainerOutput {
        resource: resource.map(|(key, value)| (key.to_owned(), value.to_owned())).into(),
        pod_labels: labels.map(|(key, value)| (key.clone(), value.text("").to_owned())).collect(),
        lines: containers::output(pod),
    }
}

fn ended(pod: &Value, code: u8) -> Value {
    let (phase, reason) = if code == 0 { ("Succeeded", "Completed") } else { ("Failed", "Error") };
    let stop = |container: &Value| {
        let mut container = container.clone();
        container["state"] =
            json!({"terminated": {"exitCode": code, "reason": reason, "finishedAt": now()}});
        (container["ready"], container["started"]) = (false.into(), false.into());
        container
    };
    let is_readiness = |condition: &&Value| condition.text("/type").ends_with("Ready");
    let conditions = pod.items("/status/conditions").iter().filter(|each| !is_readiness(each));
    json!({
        "phase": phase,
        "conditions": Value::from_iter(conditions.cloned()),
        "containerStatuses": Value::from_iter(pod.items("/status/containerStatuses").iter().map(stop)),
    })
}

fn cannot_pull(container: &Value) -> bool {
    container.text("/image").starts_with(REMOVED_REPOSITORY)
}

async fn obstacle(pass: &mut Pass<'_>, pod: &Value) -> ApiResult<Option<String>> {
    let account = pod.text("/spec/serviceAccountName");
    if pass.find(SERVICE_ACCOUNTS, pod.namespace(), account).await?.is_none() {
        return Ok(Some(format!("failed to fetch token: serviceaccounts {account:?} not found")));
    }
    for volume in pod.items("/spec/volumes") {
        if let Some(cause) = mount_failure(pass, pod, volume).await? {
            return Ok(Some(format!(
                "MountVolume.SetUp failed for volume {}: {cause}",
                volume["name"]
            )));
        }
    }
    Ok(None)
}

async fn mount_failure(
    pass: &mut Pass<'_>,
    pod: &Value,
    volume: &Value,
) -> ApiResult<Option<String>> {
    for (resource, source, key) in
        [(SECRETS, "secret", "secretName"), (CONFIG_MAPS, "configMap", "name")]
    {
        if let Some(name) = volume[source][key].as_str()
            && volume[source]["optional"] != true
            && pass.find(resource, pod.namespace(), name).await?.is_none()
        {
            return Ok(Some(format!("{} {name:?} not found", source.to_lowercase())));
        }
    }
    let mut driver = volume.text("/csi/driver").to_owned();
    if let Some(name) = volume.at("/persistentVolumeClaim/claimName").as_str() {
        let claim = pass.find(CLAIMS, pod.namespace(), name).await?.unwrap_or_default();
        match pass.find(VOLUMES, "", claim.text("/spec/volumeName")).await? {
            Some(bound) => driver = bound.text("/spec/csi/driver").to_owned(),
            None => return Ok(Some(format!("persistentvolumeclaim {name:?} is not bound"))),
        }
    }
    Ok(if !driver.is_empty() && pass.find(CSI_DRIVERS, "", &driver).await?.is_none() {
        Some(format!("driver name {driver} not found in the list of registered CSI drivers"))
    } else if driver == FUSE_DRIVER && pod.annotation("gke-gcsfuse/volumes") != Some("true") {
        Some("rpc error: code = FailedPrecondition desc = failed to find the sidecar container in Pod spec".to_owned())
    } else {
        None
    })
}

fn status(pod: &Value, running: bool) -> Value {
    let truths = [
        ("PodScheduled", true),
        ("Initialized", true),
        ("ContainersReady", running),
        ("Ready", running),
    ];
    let conditions = truths.map(|(kind, holds)| {
        pod.next_condition(kind, holds, if holds { "" } else { "ContainersNotReady" }, "")
    });
    let containers = pod.items("/spec/containers").iter().map(|container| {
        let state = if running {
            json!({"running": {"startedAt": now()}})
        } else if cannot_pull(container) {
            let message = format!("Back-off pulling image {}", container["image"]);
            json!({"waiting": {"reason": "ImagePullBackOff", "message": message}})
        } else {
            json!({"waiting": {"reason": "ContainerCreating"}})
        };
        json!({
            "name": container["name"], "image": container["image"], "imageID": "",
            "ready": running, "started": running, "restartCount": 0, "state": state,
        })
    });
    if !running && !pod.items("/status/containerStatuses").is_empty() {
        // Already said, though the real server stores it in other words.
        return json!({});
    }
    let mut status =
        json!({"conditions": conditions, "containerStatuses": containers.collect::<Vec<_>>()});
    if running {
        let ip = address("10.8", pod.uid());
        crate::object::merge(
            &mut status,
            json!({"phase": "Running", "startTime": now(), "podIP": ip, "podIPs": [{"ip": ip}]}),
        );
    }
    status
}
