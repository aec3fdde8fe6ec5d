//! Jobs, for the embedded server. A Job is complete once as many pods as run at once have succeeded.

use std::sync::Arc;

use serde_json::{Value, json};

use super::pass::Pass;
use super::pods;
use crate::error::ApiResult;
use crate::object::Object;
use crate::resource::{JOBS, PODS};

/// Bounds one pass, since a Job may ask for any number.
const MOST_AT_ONCE: usize = 100;
const INDEX: &str = "batch.kubernetes.io/job-completion-index";

pub fn is_finished(job: &Value) -> bool {
    job.holds("Complete") || job.holds("Failed")
}

/// How many pods run at once.
pub fn width(job: &Value) -> u64 {
    let parallelism = job.at("/spec/parallelism").as_u64().unwrap_or(1);
    job.at("/spec/completions").as_u64().map_or(parallelism, |all| all.min(parallelism))
}

pub async fn run(pass: &mut Pass<'_>) -> ApiResult<()> {
    for job in pass.list(JOBS).await? {
        if job.deleting() {
            continue;
        }
        let mut own = pass.list(PODS).await?;
        own.retain(|pod| pod.owned_by(job.uid()) && !pod.deleting());
        let (failed, own): (Vec<_>, Vec<_>) =
            own.into_iter().partition(|pod| pod.text("/status/phase") == "Failed");
        let active = Vec::from_iter(own.iter().filter(|pod| !pods::is_finished(pod)));
        let stopped = job.at("/spec/suspend") == true || is_finished(&job);
        let wanted = if stopped { 0 } else { width(&job) as usize };
        let is_complete = wanted > 0 && active.is_empty() && own.len() >= wanted;
        let ending = failure(&job, &failed).map(|reason| ("Failed", reason));
        if let Some((kind, reason)) = ending
            .or(is_complete.then_some(("Complete", "CompletionsReached")))
            .filter(|_| !stopped)
        {
            let conditions = [job.next_condition(kind, true, reason, "")];
            pass.set_status(JOBS, &job, json!({"conditions": conditions})).await;
            continue;
        }
        for pod in active.iter().skip(wanted) {
            pass.delete(PODS, pod).await;
        }
        let is_free = |index: &String| own.iter().all(|pod| pod.label(INDEX) != Some(index));
        let free = (0..wanted).map(|index| index.to_string()).filter(is_free);
        for index in free.take(wanted.saturating_sub(own.len()).min(MOST_AT_ONCE)) {
            if let Some(message) = pass.create(PODS, pod_of(&job, &index)).await {
                let message = format!("Error creating: {}", pods::refusal(&message));
                pass.warn(&job, "job-controller", "FailedCreate", &message).await?;
                break;
            }
        }
        let ready = active.iter().filter(|pod| pods::is_ready(pod)).count();
        let active = (!active.is_empty()).then_some(active.len());
        pass.set_status(JOBS, &job, json!({"active": active, "ready": ready})).await;
    }
    Ok(())
}

/// Of a pod failure policy, it knows only `FailJob` on a pod's condition.
fn failure(job: &Value, failed: &[Arc<Value>]) -> Option<&'static str> {
    let rules = job.items("/spec/podFailurePolicy/rules").iter();
    let mut fatal = rules
        .filter(|rule| rule["action"] == "FailJob")
        .flat_map(|rule| rule.items("/onPodConditions"));
    if fatal.any(|condition| failed.iter().any(|pod| pod.holds(condition.text("/type")))) {
        return Some("PodFailurePolicy");
    }
    let limit = job.at("/spec/backoffLimit").as_u64().unwrap_or(6);
    (failed.len() as u64 > limit).then_some("BackoffLimitExceeded")
}

fn pod_of(job: &Value, index: &str) -> Value {
    let mut labels = json!({
        "batch.kubernetes.io/job-name": job.name(), "job-name": job.name(),
        "batch.kubernetes.io/controller-uid": job.uid(), "controller-uid": job.uid(),
    });
    let (mut prefix, mut template) = (format!("{}-", job.name()), job.at("/spec/template").clone());
    if job.text("/spec/completionMode") == "Indexed" {
        labels[INDEX] = index.into();
        *template.slot("/metadata/annotations").member(INDEX) = index.into();
        prefix = format!("{prefix}{index}-");
    }
    pods::from_template(job, &template, &prefix, labels)
}
