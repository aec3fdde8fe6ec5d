//! The kinds that Kueue queues, and how each is held back and let go.

use std::sync::Arc;

use serde_json::{Value, json};

use super::pass::Pass;
use super::{jobs, pods};
use crate::error::ApiResult;
use crate::object::{Object, merge};
use crate::resource::{JOB_SETS, JOBS, PODS, Resource};
use crate::webhooks::kueue::{ADMISSION_GATE, QUEUE_LABEL};

pub struct Queued {
    pub resource: Resource,
    pub object: Arc<Value>,
}

pub async fn all(pass: &mut Pass<'_>) -> ApiResult<Vec<Queued>> {
    let mut all = Vec::new();
    for resource in [JOBS, JOB_SETS, PODS] {
        let objects = pass.list(resource).await?.into_iter();
        let labelled = objects.filter(|object| object.label(QUEUE_LABEL).is_some());
        all.extend(labelled.map(|object| Queued { resource, object }));
    }
    Ok(all)
}

impl Queued {
    /// The reason, once it has ended.
    pub fn ending(&self) -> Option<&'static str> {
        let object = &self.object;
        if object.holds("Failed") {
            return Some("Failed");
        }
        let is_done = object.holds("Complete") || object.holds("Completed");
        (is_done || pods::is_finished(object)).then_some("Succeeded")
    }

    /// A pod that Kueue's webhook did not gate is none of its business.
    pub fn needs_workload(&self) -> bool {
        !self.object.deleting()
            && self.ending().is_none()
            && (self.resource != PODS || self.is_held())
    }

    fn is_held(&self) -> bool {
        let mut gates = self.object.items("/spec/schedulingGates").iter();
        self.object.at("/spec/suspend") == true || gates.any(|gate| gate["name"] == ADMISSION_GATE)
    }

    pub fn pod_sets(&self) -> Vec<Value> {
        let set = |name: &str, count: u64, pod: &Value| {
            let mut set = json!({"name": name, "count": count, "template": {"spec": pod["spec"]}});
            for kind in ["required", "preferred"] {
                if let Some(level) =
                    pod.annotation(&format!("kueue.x-k8s.io/podset-{kind}-topology"))
                {
                    set["topologyRequest"] = json!({kind: level});
                }
            }
            set
        };
        let of_job = |name, replicas: u64, job: &Value| {
            set(name, replicas.saturating_mul(jobs::width(job)), job.at("/spec/template"))
        };
        match self.resource {
            PODS => vec![set("main", 1, &self.object)],
            JOBS => vec![of_job("main", 1, &self.object)],
            _ => (self.object.items("/spec/replicatedJobs").iter())
                .map(|job| {
                    of_job(job.text("/name"), job.count("/replicas").max(1), &job["template"])
                })
                .collect(),
        }
    }

    /// It runs only while its Workload is admitted, and then on the nodes of `flavors`.
    pub async fn follow(&self, pass: &mut Pass<'_>, workload: &Value, flavors: &[Arc<Value>]) {
        let (resource, object) = (self.resource, &*self.object);
        let runs = workload.holds("Admitted") && !workload.deleting();
        let patch = match (runs, self.is_held(), resource) {
            (false, false, PODS) => return pass.delete(PODS, object).await,
            (false, false, _) => json!({"suspend": true}),
            // Kubernetes lets a Job's pods be placed anew only once it counts as not started.
            (_, true, JOBS) if !object.at("/status/startTime").is_null() => {
                return pass.set_status(JOBS, object, json!({"startTime": null})).await;
            }
            (true, true, PODS) => {
                let mut spec = placement(&object["spec"], workload, flavors);
                let gates = object.items("/spec/schedulingGates").iter();
                spec["schedulingGates"] =
                    gates.filter(|gate| gate["name"] != ADMISSION_GATE).cloned().collect();
                spec
            }
            (true, true, JOBS) => {
                let spec = placement(object.at("/spec/template/spec"), workload, flavors);
                json!({"suspend": false, "template": {"spec": spec}})
            }
            (true, true, _) => {
                let mut jobs = object.items("/spec/replicatedJobs").to_vec();
                if let [only] = &mut jobs[..] {
                    let pod = only.slot("/template/spec/template/spec");
                    let placed = placement(pod, workload, flavors);
                    merge(pod, placed);
                }
                json!({"suspend": false, "replicatedJobs": jobs})
            }
            _ => return,
        };
        pass.patch(resource, object, json!({"spec": patch})).await;
    }
}

/// A merge patch for `pod`: what its Workload first asked for, with what its flavours add.
fn placement(pod: &Value, workload: &Value, flavors: &[Arc<Value>]) -> Value {
    let mut spec = json!({});
    let asked =
        workload.items("/spec/podSets").first().map(|set| set.at("/template/spec/nodeSelector"));
    for (key, _) in pod.entries("/nodeSelector") {
        *spec.member("nodeSelector").member(key) =
            asked.map_or(Value::Null, |asked| asked[key].clone());
    }
    let mut tolerations = pod.items("/tolerations").to_vec();
    let assignments = workload.items("/status/admission/podSetAssignments");
    for (_, name) in assignments.iter().flat_map(|each| each.entries("/flavors")) {
        let Some(flavor) = flavors.iter().find(|flavor| flavor.name() == name.text("")) else {
            continue;
        };
        for (key, value) in flavor.entries("/spec/nodeLabels") {
            merge(spec.member("nodeSelector").member(key), value.clone());
        }
        for toleration in flavor.items("/spec/tolerations") {
            if !tolerations.contains(toleration) {
                tolerations.push(toleration.clone());
            }
        }
    }
    if !tolerations.is_empty() {
        spec["tolerations"] = tolerations.into();
    }
    spec
}
