//! The KubeRay operator, for RayClusters. Like the real one, it leaves running pods as they are
//! when their template changes.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::pass::Pass;
use super::pods;
use crate::error::ApiResult;
use crate::object::Object;
use crate::resource::{PODS, RAY_CLUSTERS, SERVICES};

const CLUSTER: &str = "ray.io/cluster";
const GROUP: &str = "ray.io/group";
const NODE_TYPE: &str = "ray.io/node-type";
const HEAD_GROUP: &str = "headgroup";

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Head,
    Worker,
}

struct Group<'a> {
    role: Role,
    name: &'a str,
    template: &'a Value,
    pods: usize,
    /// Pods beyond this many are deleted, and so are those that are named.
    most: usize,
    named: &'a [Value],
}

pub async fn run(pass: &mut Pass<'_>) -> ApiResult<()> {
    if !pass.view.ray_operator {
        return Ok(());
    }
    let clusters = pass.list(RAY_CLUSTERS).await?;
    // The real garbage collector takes up to half a minute to learn of a new kind of owner.
    for resource in [PODS, SERVICES] {
        for object in pass.list(resource).await? {
            let gone = |owner: &Value| {
                owner["kind"] == RAY_CLUSTERS.kind
                    && !clusters.iter().any(|each| owner["uid"] == each.uid())
            };
            if object.items("/metadata/ownerReferences").iter().any(gone) {
                pass.delete(resource, &object).await;
            }
        }
    }
    for cluster in clusters.iter().filter(|cluster| !cluster.deleting()) {
        match spec_problem(cluster) {
            Some(problem) => {
                pass.warn(cluster, "raycluster-controller", "InvalidRayClusterSpec", &problem)
                    .await?
            }
            None => reconcile(pass, cluster).await?,
        }
    }
    Ok(())
}

fn spec_problem(cluster: &Value) -> Option<String> {
    if cluster.name().len() > 53 {
        return Some("RayCluster name should be no more than 53 characters".to_owned());
    }
    let mut workers = cluster.items("/spec/workerGroupSpecs").iter();
    if let Some(group) = workers.find(|group| {
        group["maxReplicas"].as_u64().is_some_and(|most| group.count("/minReplicas") > most)
    }) {
        return Some(format!(
            "worker group {} has minReplicas greater than maxReplicas",
            group["groupName"]
        ));
    }
    let empty = groups(cluster)
        .into_iter()
        .find(|group| group.template.items("/spec/containers").is_empty());
    empty.map(|group| format!("group {} should have at least one container", group.name))
}

fn groups(cluster: &Value) -> Vec<Group<'_>> {
    let running = cluster.at("/spec/suspend") != true;
    let head = Group {
        role: Role::Head,
        name: HEAD_GROUP,
        template: cluster.at("/spec/headGroupSpec/template"),
        pods: running.into(),
        most: running.into(),
        named: &[],
    };
    let workers = cluster.items("/spec/workerGroupSpecs").iter().map(|group| {
        let most = group["maxReplicas"].as_u64().unwrap_or(u64::MAX);
        let replicas = group.count("/replicas").max(group.count("/minReplicas")).min(most);
        let runs = running && group["suspend"] != true;
        let pods = |replicas: u64| {
            replicas.saturating_mul(group.count("/numOfHosts").max(1) * u64::from(runs)) as usize
        };
        // With an autoscaler, fewer replicas alone end no pod. It would enforce the maximum.
        let autoscales = cluster.at("/spec/enableInTreeAutoscaling") == true;
        Group {
            role: Role::Worker,
            name: group.text("/groupName"),
            template: &group["template"],
            pods: pods(replicas),
            most: pods(if autoscales { most } else { replicas }),
            named: group.items("/scaleStrategy/workersToDelete"),
        }
    });
    [head].into_iter().chain(workers).collect()
}

async fn reconcile(pass: &mut Pass<'_>, cluster: &Value) -> ApiResult<()> {
    let service_name = format!("{}-head-svc", cluster.name());
    let service = pass.find(SERVICES, cluster.namespace(), &service_name).await?;
    if service.is_none() {
        pass.create(SERVICES, head_service(cluster, &service_name)).await;
    }
    let mut owned = pass.list(PODS).await?;
    owned.retain(|pod| pod.owned_by(cluster.uid()) && !pod.deleting());
    let groups = groups(cluster);
    let mut failure = None;
    for group in &groups {
        let members: Vec<_> =
            owned.iter().filter(|pod| pod.label(GROUP) == Some(group.name)).collect();
        for (place, pod) in members.iter().enumerate() {
            if place >= group.most || group.named.iter().any(|name| name == pod.name()) {
                pass.delete(PODS, pod).await;
            }
        }
        for _ in members.len()..group.pods {
            if let Some(message) = pass.create(PODS, pod(cluster, group)).await {
                let reason = if group.role == Role::Head {
                    "FailedCreateHeadPod"
                } else {
                    "FailedCreateWorkerPod"
                };
                failure = Some(cluster.next_condition(
                    "ReplicaFailure",
                    true,
                    reason,
                    pods::refusal(&message),
                ));
                break;
            }
        }
    }
    let mut status = status(cluster, &groups, &owned);
    status["head"]["serviceName"] = service_name.into();
    if let Some(failure) = failure {
        status.push("/conditions", failure);
    }
    pass.set_status(RAY_CLUSTERS, cluster, status).await;
    Ok(())
}

fn labels(cluster: &Value, role: Role) -> Value {
    let node_type = if role == Role::Head { "head" } else { "worker" };
    json!({
        CLUSTER: cluster.name(), NODE_TYPE: node_type, "ray.io/identifier": format!("{}-{node_type}", cluster.name()),
        "app.kubernetes.io/name": "kuberay", "app.kubernetes.io/created-by": "kuberay-operator",
    })
}

fn pod(cluster: &Value, group: &Group) -> Value {
    let mut labels = labels(cluster, group.role);
    labels[GROUP] = group.name.into();
    labels["ray.io/is-ray-node"] = "yes".into();
    let prefix = match group.role {
        Role::Head => format!("{}-head-", cluster.name()),
        Role::Worker => format!("{}-{}-worker-", cluster.name(), group.name.to_lowercase()),
    };
    let mut pod = pods::from_template(cluster, group.template, &prefix, labels);
    if group.role == Role::Head && cluster.at("/spec/enableInTreeAutoscaling") == true {
        // The sidecar takes room on the head's node.
        let size = json!({"cpu": "500m", "memory": "512Mi"});
        let resources = cluster
            .pointer("/spec/autoscalerOptions/resources")
            .cloned()
            .unwrap_or(json!({"requests": size, "limits": size}));
        let sidecar = json!({"name": "autoscaler", "image": pod["spec"]["containers"][0]["image"], "resources": resources,
            "securityContext": cluster.at("/spec/autoscalerOptions/securityContext")});
        pod.push("/spec/containers", sidecar);
    }
    pod
}

/// The head container's named ports, or Ray's usual ones, and always one for metrics.
fn ports(cluster: &Value) -> Map<String, Value> {
    let declared =
        cluster.at("/spec/headGroupSpec/template/spec/containers")[0].items("/ports").iter();
    let mut ports: Map<_, _> = declared
        .filter_map(|port| Some((port["name"].as_str()?.to_owned(), port["containerPort"].clone())))
        .collect();
    if ports.is_empty() {
        ports.extend(
            [("client", 10001), ("dashboard", 8265), ("gcs-server", 6379), ("serve", 8000)]
                .map(|(name, port)| (name.to_owned(), port.into())),
        );
    }
    ports.entry("metrics").or_insert(8080.into());
    ports
}

fn head_service(cluster: &Value, name: &str) -> Value {
    let labels = labels(cluster, Role::Head);
    let ports: Vec<_> = ports(cluster)
        .into_iter()
        .map(|(name, port)| json!({"name": name, "port": port}))
        .collect();
    let kind = cluster.at("/spec/headGroupSpec/serviceType").as_str().unwrap_or("ClusterIP");
    json!({
        "metadata": {"name": name, "namespace": cluster.namespace(), "labels": labels, "ownerReferences": [cluster.as_owner()]},
        "spec": {"type": kind, "clusterIP": (kind == "ClusterIP").then_some("None"), "selector": labels, "ports": ports},
    })
}

fn status(cluster: &Value, groups: &[Group], owned: &[Arc<Value>]) -> Value {
    let head = owned.iter().find(|pod| pod.label(NODE_TYPE) == Some("head"));
    let ready_workers = owned
        .iter()
        .filter(|pod| pod.label(NODE_TYPE) == Some("worker") && pods::is_ready(pod))
        .count();
    let wanted: usize =
        groups.iter().filter(|group| group.role == Role::Worker).map(|group| group.pods).sum();
    let suspended = cluster.at("/spec/suspend") == true;
    let all_ready = owned.len() == wanted + 1 && owned.iter().all(|pod| pods::is_ready(pod));
    let (head_ready, reason, message) = match head {
        Some(pod) if pods::is_ready(pod) => (true, "HeadPodRunningAndReady", ""),
        Some(pod) => (false, pod.condition("Ready")["reason"].as_str().unwrap_or("Unknown"), ""),
        None => (false, "HeadPodNotFound", "Head Pod not found"),
    };
    // Neither this condition nor the state goes back when a pod fails later.
    let provisioned = if !suspended && (all_ready || cluster.holds("RayClusterProvisioned")) {
        cluster.next_condition(
            "RayClusterProvisioned",
            true,
            "AllPodRunningAndReadyFirstTime",
            "All Ray Pods are ready for the first time",
        )
    } else {
        cluster.next_condition(
            "RayClusterProvisioned",
            false,
            "RayClusterPodsProvisioning",
            "RayCluster Pods are being provisioned for first time",
        )
    };
    let state = match cluster.at("/status/state").as_str() {
        _ if suspended && owned.is_empty() => Some("suspended"),
        _ if all_ready => Some("ready"),
        unchanged => unchanged,
    };
    let ip = head.map(|pod| pod.at("/status/podIP"));
    let endpoints: Map<_, _> =
        ports(cluster).into_iter().map(|(name, port)| (name, port.to_string().into())).collect();
    // KubeRay leaves a count of zero out.
    let count = |count: usize| (count > 0).then_some(count);
    json!({
        "state": state, "observedGeneration": cluster.at("/metadata/generation"), "endpoints": endpoints,
        "head": {"podName": head.map(|pod| pod.name()), "podIP": ip, "serviceIP": ip},
        "desiredWorkerReplicas": count(wanted), "readyWorkerReplicas": count(ready_workers),
        "availableWorkerReplicas": count(ready_workers),
        "conditions": [cluster.next_condition("HeadPodReady", head_ready, reason, message), provisioned],
    })
}
