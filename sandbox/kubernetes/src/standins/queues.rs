//! Kueue's controllers for flavours and queues.

use std::sync::Arc;

use serde_json::{Value, json};

use super::flavors::reservation;
use super::pass::Pass;
use super::workloads::holds_quota;
use crate::error::ApiResult;
use crate::object::Object;
use crate::resource::{KUEUE_GROUP, Resource};
use crate::webhooks::kueue::IN_USE;
use crate::webhooks::{Release, Serving, Webhooks};

/// Why a queue is not active: a reason and a message.
type Inactive = (&'static str, String);

/// Kueue's resources, in the version that a release stores.
#[derive(Clone, Copy)]
pub struct Kinds {
    pub check: Resource,
    pub provisioning: Resource,
    pub flavor: Resource,
    pub cluster_queue: Resource,
    pub local_queue: Resource,
    pub workload: Resource,
    pub priority: Resource,
}

impl Kinds {
    pub fn of(release: Release) -> Self {
        let version = if release < Release(0, 15) { "v1beta1" } else { "v1beta2" };
        let resource = |plural, kind| Resource::new(KUEUE_GROUP, version, plural, kind);
        Self {
            check: resource("admissionchecks", "AdmissionCheck"),
            provisioning: resource("provisioningrequestconfigs", "ProvisioningRequestConfig"),
            flavor: resource("resourceflavors", "ResourceFlavor"),
            cluster_queue: resource("clusterqueues", "ClusterQueue"),
            local_queue: resource("localqueues", "LocalQueue"),
            workload: resource("workloads", "Workload"),
            priority: resource("workloadpriorityclasses", "WorkloadPriorityClass"),
        }
    }
}

pub async fn run(pass: &mut Pass<'_>, webhooks: &Webhooks) -> ApiResult<()> {
    let Some(Serving { release, .. }) = webhooks.kueue_stand_in() else {
        return Ok(());
    };
    let kinds = Kinds::of(release);
    let flavors = pass.list(kinds.flavor).await?;
    let checks = activate_checks(pass, kinds).await?;
    let (locals, mut workloads) =
        (pass.list(kinds.local_queue).await?, pass.list(kinds.workload).await?);
    workloads.retain(|workload| !workload.holds("Finished"));
    let defaults = locals.iter().filter(|queue| queue.name() == "default");
    *webhooks.default_queues() = defaults.map(|queue| queue.namespace().to_owned()).collect();
    for queue in pass.list(kinds.cluster_queue).await? {
        let in_use = workloads.iter().any(|workload| holds_quota(workload, queue.name()));
        pass.set_finalizer(kinds.cluster_queue, &queue, IN_USE, in_use || !queue.deleting()).await;
        if in_use || !queue.deleting() {
            let feeds = |local: &&Arc<Value>| local.text("/spec/clusterQueue") == queue.name();
            let own = workloads.iter().filter(|workload| {
                holds_quota(workload, queue.name())
                    || locals.iter().filter(feeds).any(|local| is_in(workload, local))
            });
            let fault =
                cluster_queue_fault(&queue, &flavors).or_else(|| check_fault(&queue, &checks));
            let mut status = status(&queue, fault, "Can admit new workloads", own.collect());
            let holders = workloads.iter().filter(|workload| holds_quota(workload, queue.name()));
            status["flavorsReservation"] =
                reservation(&Vec::from_iter(holders.map(|each| &**each)));
            pass.set_status(kinds.cluster_queue, &queue, status).await;
        }
    }
    let queues = pass.list(kinds.cluster_queue).await?;
    for flavor in flavors {
        let in_use = queues.iter().any(|queue| flavors_of(queue).any(|name| name == flavor.name()));
        pass.set_finalizer(kinds.flavor, &flavor, IN_USE, in_use || !flavor.deleting()).await;
    }
    for queue in locals {
        let status = status(
            &queue,
            local_queue_fault(&queue, &queues),
            "Can submit new workloads to localQueue",
            workloads.iter().filter(|workload| is_in(workload, &queue)).collect(),
        );
        pass.set_status(kinds.local_queue, &queue, status).await;
    }
    Ok(())
}

/// The names of the admission checks that are active.
async fn activate_checks(pass: &mut Pass<'_>, kinds: Kinds) -> ApiResult<Vec<String>> {
    let (configs, mut active) = (pass.list(kinds.provisioning).await?, Vec::new());
    for check in pass.list(kinds.check).await? {
        if check.text("/spec/controllerName") != "kueue.x-k8s.io/provisioning-request" {
            continue;
        }
        let works = check.text("/spec/parameters/kind") == "ProvisioningRequestConfig"
            && configs.iter().any(|config| config.name() == check.text("/spec/parameters/name"));
        let reason = if works { "Active" } else { "BadParametersRef" };
        let status = json!({"conditions": [check.next_condition("Active", works, reason, "")]});
        pass.set_status(kinds.check, &check, status).await;
        active.extend(works.then(|| check.name().to_owned()));
    }
    Ok(active)
}

fn check_fault(queue: &Value, active: &[String]) -> Option<Inactive> {
    let named = queue.items("/spec/admissionChecksStrategy/admissionChecks").iter();
    let name =
        named.map(|check| check.text("/name")).find(|name| !active.iter().any(|it| it == name))?;
    let message =
        format!("Can't admit new workloads: references inactive AdmissionCheck(s): {name}.");
    Some(("AdmissionCheckInactive", message))
}

fn is_in(workload: &Value, local_queue: &Value) -> bool {
    local_queue.is(workload.namespace(), workload.text("/spec/queueName"))
}

fn flavors_of(queue: &Value) -> impl Iterator<Item = &str> {
    let groups = queue.items("/spec/resourceGroups").iter();
    groups.flat_map(|group| group.items("/flavors")).map(|flavor| flavor.text("/name"))
}

fn is_stopped(queue: &Value) -> bool {
    !matches!(queue.text("/spec/stopPolicy"), "" | "None")
}

fn cluster_queue_fault(queue: &Value, flavors: &[Arc<Value>]) -> Option<Inactive> {
    if queue.deleting() {
        let message = "Can't admit new workloads; clusterQueue is terminating";
        return Some(("Terminating", message.to_owned()));
    }
    if is_stopped(queue) {
        return Some(("Stopped", "Can't admit new workloads: is stopped.".to_owned()));
    }
    let missing: Vec<_> = flavors_of(queue)
        .filter(|name| !flavors.iter().any(|flavor| flavor.name() == *name))
        .collect();
    (!missing.is_empty()).then(|| {
        (
            "FlavorNotFound",
            format!(
                "Can't admit new workloads: references missing ResourceFlavor(s): {}.",
                missing.join(",")
            ),
        )
    })
}

fn local_queue_fault(queue: &Value, cluster_queues: &[Arc<Value>]) -> Option<Inactive> {
    let reason =
        match cluster_queues.iter().find(|each| each.name() == queue.text("/spec/clusterQueue")) {
            _ if is_stopped(queue) => return Some(("Stopped", "LocalQueue is stopped".to_owned())),
            None => "ClusterQueueDoesNotExist",
            Some(found) if !found.holds("Active") => "ClusterQueueIsInactive",
            Some(_) => return None,
        };
    Some((reason, "Can't submit new workloads to clusterQueue".to_owned()))
}

fn status(
    queue: &Value,
    fault: Option<Inactive>,
    when_active: &str,
    workloads: Vec<&Arc<Value>>,
) -> Value {
    let mut active = match fault {
        Some((reason, message)) => queue.next_condition("Active", false, reason, &message),
        None => queue.next_condition("Active", true, "Ready", when_active),
    };
    active["observedGeneration"] = queue.at("/metadata/generation").clone();
    let with = |condition| workloads.iter().filter(|workload| workload.holds(condition)).count();
    json!({
        "conditions": [active], "pendingWorkloads": workloads.len() - with("QuotaReserved"),
        "reservingWorkloads": with("QuotaReserved"), "admittedWorkloads": with("Admitted"),
    })
}
