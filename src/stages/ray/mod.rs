//! Ray clusters, each made only after its network policies, and their monitoring.

pub mod fit;
mod pod;
pub mod policies;
mod workers;

use std::time::Duration;

use serde_json::{Value, json};

use super::parts::iap::{self, Site};
pub use super::parts::peers::DASHBOARD_PORT;
use super::parts::{monitoring, mounts, pods, priorities};
use super::{Definition, Inputs};
use crate::events::Milestone;
use crate::record::Edge;
use crate::resources::Desired;
use crate::resources::kubernetes::k8s;
use crate::resources::kubernetes::object::ObjectKind;
use crate::spec::{Ray, RayWorkers};
use pod::Role;
use workers::Placement;

pub const STAGE: Definition = Definition::new(
    &[Milestone::QueuesReady],
    Milestone::RayReady,
    Duration::from_mins(40),
    desired,
);

fn desired(inputs: &Inputs) -> Vec<Desired> {
    let mut desired = Vec::new();
    for ray in &inputs.spec.ray {
        let inputs = &inputs.of_team(ray.team.as_ref());
        let policies = policies::desired(inputs, ray);
        let groups: Value =
            ray.workers.iter().map(|group| worker_group(inputs, ray, group)).collect();
        let autoscaler = k8s!(SecurityContext {
            allow_privilege_escalation: false,
            capabilities: k8s!(Capabilities { drop: ["ALL"] }),
            seccomp_profile: k8s!(SeccompProfile { type_: "RuntimeDefault" }),
        });
        let body = json!({"spec": {
            "rayVersion": ray.version,
            "enableInTreeAutoscaling": true,
            "autoscalerOptions": {"securityContext": autoscaler},
            "headGroupSpec": head_group(inputs, ray),
            "workerGroupSpecs": groups,
        }});
        let queue = pod::queue(inputs, Role::Worker);
        let priority = pod::queue(inputs, Role::Head).map(|_| priorities::of_heads(inputs));
        let cluster = inputs
            .workspace_object(ObjectKind::RayCluster, &ray.name, &body)
            .needs(pods::needs(inputs, &inputs.kubernetes_account(), &mounts::of(inputs)))
            .needs(policies.iter().map(|policy| policy.id.clone()))
            .needs(queue.map(|queue| inputs.object_id(ObjectKind::LocalQueue, queue)))
            .needs(priority.map(|name| inputs.object_id(ObjectKind::WorkloadPriorityClass, &name)))
            .described(match inputs.is_adopted(ObjectKind::RayCluster, &ray.name) {
                true => "as it was found".to_owned(),
                false => format!("Ray {}", ray.version),
            });
        let dashboard = Site {
            name: &ray.name,
            labels: policies::head_labels(inputs, ray),
            port: DASHBOARD_PORT,
            health_path: "/api/version",
            isolation: policies.first().map(|policy| policy.id.clone()),
            own_service: Some((head_service(inputs, ray), cluster.id.clone())),
        };
        let published =
            ray.iap.iter().flat_map(|published| iap::desired(inputs, &dashboard, published));
        desired.extend(published.map(|part| {
            part.edge(Edge::CreateAfter, policies.iter().map(|policy| policy.id.clone()))
        }));
        desired.extend(policies);
        desired.push(cluster.guarded().starting_slowly());
    }
    desired.extend(monitoring::desired(inputs));
    desired
}

/// KubeRay makes it.
pub fn head_service(inputs: &Inputs, ray: &Ray) -> String {
    format!("{}-head-svc", inputs.object_name(ObjectKind::RayCluster, &ray.name))
}

fn head_group(inputs: &Inputs, ray: &Ray) -> Value {
    let mut parameters = json!({"dashboard-host": "0.0.0.0"});
    if !ray.workers.is_empty() {
        // A task that exhausts the head's memory takes the whole cluster down.
        parameters["num-cpus"] = json!("0");
    }
    json!({
        "serviceType": "ClusterIP",
        "rayStartParams": parameters,
        "template": pod::template(inputs, ray, Role::Head, &Placement::of_head(&ray.head)),
    })
}

/// `replicas` is left to Ray's autoscaler; KubeRay starts at `minReplicas`.
fn worker_group(inputs: &Inputs, ray: &Ray, group: &RayWorkers) -> Value {
    let placement = Placement::of(inputs, group);
    json!({
        "groupName": group.name(),
        "minReplicas": group.min,
        "maxReplicas": group.max,
        "numOfHosts": placement.hosts,
        "rayStartParams": {},
        "template": pod::template(inputs, ray, Role::Worker, &placement),
    })
}
