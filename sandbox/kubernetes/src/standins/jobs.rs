//! Jobs, for the embedded server. Their pods run until they are deleted, or someone marks them as ended.

use serde_json::{Value, json};

use super::pass::Pass;
use super::pods;
use crate::error::ApiResult;
use crate::object::Object;
use crate::resource::{JOBS, PODS};

/// Bounds one pass, since a Job may ask for any number.
const MOST_AT_ONCE: usize = 100;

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
        let stopped = job.at("/spec/suspend") == true || is_finished(&job);
        let wanted = if stopped { 0 } else { width(&job) as usize };
        let mut active = pass.list(PODS).await?;
        active.retain(|pod| pod.owned_by(job.uid()) && !pod.deleting());
        if !stopped
            && !active.is_empty()
            && active.iter().all(|pod| pod.text("/status/phase") == "Succeeded")
        {
            let conditions = [job.next_condition("Complete", true, "CompletionsReached", "")];
            pass.set_status(JOBS, &job, json!({"conditions": conditions})).await;
            continue;
        }
        for pod in active.iter().skip(wanted) {
            pass.delete(PODS, pod).await;
        }
        let labels = json!({
            "batch.kubernetes.io/job-name": job.name(), "job-name": job.name(),
            "batch.kubernetes.io/controller-uid": job.uid(), "controller-uid": job.uid(),
        });
        let prefix = format!("{}-", job.name());
        for _ in (active.len()..wanted).take(MOST_AT_ONCE) {
            let pod = pods::from_template(&job, job.at("/spec/template"), &prefix, labels.clone());
            if let Some(message) = pass.create(PODS, pod).await {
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
