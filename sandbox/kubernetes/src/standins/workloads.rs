//! Kueue's Workloads: one for each queued job, admitted when its queue has room.
//!
//! Not modelled: draining, `StrictFIFO`, and evicting work that is slow to start.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::flavors::{self, Request};
use super::pass::Pass;
use super::preemption::{self, priority};
use super::queued::{self, Queued};
use super::queues::Kinds;
use crate::error::ApiResult;
use crate::object::{Object, digest};
use crate::resource::NAMESPACES;
use crate::selector::Selector;
use crate::webhooks::kueue::{IN_USE, QUEUE_LABEL};
use crate::webhooks::{Release, Serving, Webhooks};

const JOB_UID: &str = "kueue.x-k8s.io/job-uid";
const PRIORITY_LABEL: &str = "kueue.x-k8s.io/priority-class";
const TIME_LIMIT_LABEL: &str = "kueue.x-k8s.io/max-exec-time-seconds";
/// Before it, a Workload that its Job left behind kept its quota.
const FINISHES_ORPHANS: Release = Release(0, 18);
/// From it, a Workload behind an equal one that does not fit is not tried, and so is told no reason.
const SKIPS_EQUALS: Release = Release(0, 18);

pub async fn run(pass: &mut Pass<'_>, webhooks: &Webhooks) -> ApiResult<()> {
    let Some(Serving { release, configuration, .. }) = webhooks.kueue_stand_in() else {
        return Ok(());
    };
    let kinds = Kinds::of(release);
    let (jobs, mut workloads) = (queued::all(pass).await?, pass.list(kinds.workload).await?);
    let (flavors, classes) = (pass.list(kinds.flavor).await?, pass.list(kinds.priority).await?);
    for job in jobs.iter().filter(|job| !job.object.deleting() && job.ending().is_none()) {
        match workloads.iter().find(|each| each.label(JOB_UID) == Some(job.object.uid())) {
            Some(workload) => job.follow(pass, workload, &flavors).await,
            None if job.needs_workload() => {
                pass.create(kinds.workload, workload_for(job, kinds, &classes)).await;
            }
            None => {}
        }
    }
    workloads.sort_by_key(|workload| (Reverse(priority(workload)), created(workload).to_owned()));
    let mut refused = Vec::new();
    for workload in workloads {
        let job = jobs.iter().find(|job| workload.label(JOB_UID) == Some(job.object.uid()));
        let orphan = job.is_none() && workload.label(JOB_UID).is_some();
        let ending = match job {
            Some(job) => job.ending(),
            None => (orphan && release >= FINISHES_ORPHANS).then_some("OwnerNotFound"),
        };
        if let Some(reason) = ending.filter(|_| !workload.holds("Finished")) {
            let mut conditions = workload.items("/status/conditions").to_vec();
            conditions.retain(|each| each["type"] != "Finished");
            conditions.push(workload.next_condition("Finished", true, reason, "The job has ended"));
            pass.set_status(kinds.workload, &workload, json!({"conditions": conditions})).await;
        } else if orphan
            || workload.deleting()
            || workload.holds("Finished")
            || job.is_some_and(|job| job.object.deleting())
        {
            pass.set_finalizer(kinds.workload, &workload, IN_USE, false).await;
        } else if workload.at("/spec/active") == false {
            if workload.holds("QuotaReserved") {
                evict(pass, kinds, &workload, "Deactivated", "The workload is deactivated").await;
            }
        } else if is_out_of_time(pass, &workload) {
            pass.patch(kinds.workload, &workload, json!({"spec": {"active": false}})).await;
            let message = "The workload is deactivated due to exceeding the maximum execution time";
            evict(pass, kinds, &workload, "DeactivatedDueToMaximumExecutionTimeExceeded", message)
                .await;
        } else if !workload.holds("QuotaReserved") {
            let status = admit(pass, kinds, &workload, &configuration).await?;
            if status["conditions"][0]["reason"] == "Pending" && release >= SKIPS_EQUALS {
                let shape = shape(&workload);
                if refused.contains(&shape) {
                    continue;
                }
                refused.push(shape);
            }
            pass.set_status(kinds.workload, &workload, status).await;
        }
    }
    Ok(())
}

/// Earlier admissions are not counted.
fn is_out_of_time(pass: &mut Pass<'_>, workload: &Value) -> bool {
    let limit = workload.at("/spec/maximumExecutionTimeSeconds").as_u64().map(Duration::from_secs);
    let admitted = workload.condition("Admitted").text("/lastTransitionTime").parse().ok();
    workload.holds("Admitted")
        && admitted.zip(limit).is_some_and(|(admitted, limit)| pass.timers.since(admitted, limit))
}

fn shape(workload: &Value) -> Value {
    let sets = workload.items("/spec/podSets").iter();
    let sets = Value::from_iter(sets.map(|set| json!([set["count"], set["template"]["spec"]])));
    json!([workload.namespace(), workload["spec"]["queueName"], priority(workload), sets])
}

fn created(object: &Value) -> &str {
    object.text("/metadata/creationTimestamp")
}

/// Whether the workload counts against the ClusterQueue's quota.
pub fn holds_quota(workload: &Value, queue: &str) -> bool {
    workload.text("/status/admission/clusterQueue") == queue && !workload.holds("Finished")
}

fn workload_for(queued: &Queued, kinds: Kinds, classes: &[Arc<Value>]) -> Value {
    let (job, kind) = (&queued.object, queued.resource.kind);
    let mut owner = job.as_owner();
    (owner["apiVersion"], owner["kind"]) = (queued.resource.api_version().into(), kind.into());
    let mut spec = json!({"queueName": job.label(QUEUE_LABEL), "podSets": queued.pod_sets()});
    if let Some(Ok(seconds)) = job.label(TIME_LIMIT_LABEL).map(str::parse::<u32>) {
        spec["maximumExecutionTimeSeconds"] = seconds.into();
    }
    if let Some(class) =
        classes.iter().find(|class| Some(class.name()) == job.label(PRIORITY_LABEL))
    {
        spec["priority"] = class["value"].clone();
        if kinds.workload.version != "v1beta1" {
            spec["priorityClassRef"] = json!({"group": "kueue.x-k8s.io", "kind": "WorkloadPriorityClass", "name": class.name()});
        }
    }
    json!({
        "metadata": {
            "name": format!("{}-{}-{:05x}", kind.to_lowercase(), job.name(), digest(job.uid()) >> 12),
            "namespace": job.namespace(), "labels": {JOB_UID: job.uid()},
            "ownerReferences": [owner], "finalizers": [IN_USE],
        },
        "spec": spec,
    })
}

async fn evict(pass: &mut Pass<'_>, kinds: Kinds, victim: &Value, reason: &str, message: &str) {
    let conditions = [("QuotaReserved", false), ("Admitted", false), ("Evicted", true)]
        .map(|(kind, holds)| victim.next_condition(kind, holds, reason, message));
    let status = json!({"admission": null, "conditions": conditions});
    pass.set_status(kinds.workload, victim, status).await;
}

/// The status of a workload that has no quota yet.
async fn admit(
    pass: &mut Pass<'_>,
    kinds: Kinds,
    workload: &Value,
    configuration: &Value,
) -> ApiResult<Value> {
    let waits = |reason: &str, message: &str| {
        let mut conditions = vec![workload.next_condition("QuotaReserved", false, reason, message)];
        conditions.extend(workload.holds("Evicted").then(|| workload.condition("Evicted").clone()));
        Ok(json!({"conditions": conditions}))
    };
    let inadmissible = |kind, name, state| waits("Inadmissible", &format!("{kind} {name} {state}"));
    let name = workload.text("/spec/queueName");
    let Some(local) = pass.find(kinds.local_queue, workload.namespace(), name).await? else {
        return inadmissible("LocalQueue", name, "doesn't exist");
    };
    let name = local.text("/spec/clusterQueue");
    let Some(queue) = pass.find(kinds.cluster_queue, "", name).await? else {
        return inadmissible("ClusterQueue", name, "doesn't exist");
    };
    if !queue.holds("Active") || queue.deleting() {
        return inadmissible("ClusterQueue", name, "is inactive");
    }
    if !local.holds("Active") {
        return inadmissible("LocalQueue", local.name(), "is inactive");
    }
    // No selector at all selects no namespace.
    let selector = queue.at("/spec/namespaceSelector");
    let namespace = pass.find(NAMESPACES, "", workload.namespace()).await?.unwrap_or_default();
    if selector.is_null() || !Selector::of(selector).matches_labels(&namespace) {
        return waits("Pending", "Workload namespace doesn't match ClusterQueue selector");
    }
    let (flavors, others) = (pass.list(kinds.flavor).await?, pass.list(kinds.workload).await?);
    let cohort = flavors::cohort(&queue, pass.list(kinds.cluster_queue).await?);
    let holders =
        others.iter().filter(|other| cohort.iter().any(|peer| holds_quota(other, peer.name())));
    let resources = &configuration["resources"];
    let request =
        Request { workload, queue: &queue, cohort: &cohort, flavors: &flavors, resources };
    let (assignments, victims) =
        match preemption::make_room(&request, holders.map(|each| &**each).collect()) {
            Ok(found) => found,
            Err(cause) => return waits("Pending", &cause),
        };
    for victim in victims {
        evict(pass, kinds, victim, "Preempted", "Preempted to accommodate a workload").await;
    }
    let reserved = format!("Quota reserved in ClusterQueue {name}");
    let mut conditions =
        vec![workload.next_condition("QuotaReserved", true, "QuotaReserved", &reserved)];
    if !awaits_check(&queue, &assignments) {
        conditions.push(workload.next_condition(
            "Admitted",
            true,
            "Admitted",
            "The workload is admitted",
        ));
    }
    let admission = json!({"clusterQueue": name, "podSetAssignments": assignments});
    Ok(json!({"admission": admission, "conditions": conditions}))
}

/// Nothing here answers an admission check.
fn awaits_check(queue: &Value, assignments: &[Value]) -> bool {
    let applies = |check: &Value| {
        let mut assigned = assignments.iter().flat_map(|each| each.entries("/flavors"));
        let only = check.items("/onFlavors");
        only.is_empty() || assigned.any(|(_, flavor)| only.contains(flavor))
    };
    !queue.items("/spec/admissionChecks").is_empty()
        || queue.items("/spec/admissionChecksStrategy/admissionChecks").iter().any(applies)
}
