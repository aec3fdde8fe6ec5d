//! JobSet's controller: a set's Jobs, its restarts and its end.
//!
//! It does not place Jobs exclusively, make the Service or heed a time to live.

use serde_json::{Value, json};

use super::pass::Pass;
use crate::error::ApiResult;
use crate::object::{Object, merge};
use crate::resource::{JOB_SETS, JOBS};
use crate::webhooks::{Operator, Server, Webhooks};

const ATTEMPT: &str = "jobset.sigs.k8s.io/restart-attempt";

pub async fn run(pass: &mut Pass<'_>, webhooks: &Webhooks) -> ApiResult<()> {
    if webhooks.serving(Operator::JobSet).is_none_or(|serving| serving.server != Server::StandIn) {
        return Ok(());
    }
    for set in pass.list(JOB_SETS).await? {
        let mut jobs = pass.list(JOBS).await?;
        jobs.retain(|job| job.owned_by(set.uid()));
        let has_ended = set.holds("Completed") || set.holds("Failed");
        let is_stopped = has_ended || set.deleting() || set.at("/spec/suspend") == true;
        let attempt = set.count("/status/restarts").to_string();
        let (current, others): (Vec<_>, Vec<_>) = jobs.iter().partition(|job| {
            job.label(ATTEMPT) == Some(&attempt)
                && (!is_stopped || job.holds("Complete") || job.holds("Failed"))
        });
        for job in others.iter().filter(|job| !job.deleting()) {
            pass.delete_with(JOBS, job, json!({"propagationPolicy": "Background"})).await;
        }
        if is_stopped || !others.is_empty() {
            continue;
        }
        let wanted = jobs_of(&set, &attempt);
        if let Some(failed) = current.iter().find(|job| job.holds("Failed")) {
            pass.set_status(JOB_SETS, &set, after_failure(&set, failed)).await;
        } else if current.iter().filter(|job| job.holds("Complete")).count() == wanted.len() {
            let status =
                ended(&set, "Completed", "AllJobsCompleted", "jobset completed successfully");
            pass.set_status(JOB_SETS, &set, status).await;
        } else {
            for job in wanted {
                if !current.iter().any(|made| made.name() == job.name()) {
                    pass.create(JOBS, job).await;
                }
            }
        }
    }
    Ok(())
}

fn ended(set: &Value, condition: &str, reason: &str, message: &str) -> Value {
    json!({"terminalState": condition, "conditions": [set.next_condition(condition, true, reason, message)]})
}

/// The first rule that names the Job's reason decides, and without one the set restarts.
fn after_failure(set: &Value, job: &Value) -> Value {
    let (policy, reason) = (set.at("/spec/failurePolicy"), job.condition("Failed").text("/reason"));
    let applies = |rule: &&Value| {
        rule.items("/onJobFailureReasons").is_empty() || rule.lists("/onJobFailureReasons", reason)
    };
    let action = policy.items("/rules").iter().find(applies).map(|rule| rule.text("/action"));
    let [all, counted] =
        ["/status/restarts", "/status/restartsCountTowardsMax"].map(|at| set.count(at));
    let fail = |reason| ended(set, "Failed", reason, &format!("first failed job: {}", job.name()));
    match action {
        _ if policy.is_null() => fail("FailedJobs"),
        Some("FailJobSet") => fail("FailJobSetFailurePolicyAction"),
        Some("RestartJobSetAndIgnoreMaxRestarts") => json!({"restarts": all + 1}),
        _ if counted >= policy.count("/maxRestarts") => fail("ReachedMaxRestarts"),
        _ => json!({"restarts": all + 1, "restartsCountTowardsMax": counted + 1}),
    }
}

fn jobs_of(set: &Value, attempt: &str) -> Vec<Value> {
    let mut owner = set.as_owner();
    (owner["apiVersion"], owner["kind"]) = (JOB_SETS.api_version().into(), JOB_SETS.kind.into());
    let job = |replicated: &Value, index: u64| {
        let labels = json!({
            ATTEMPT: attempt,
            "jobset.sigs.k8s.io/jobset-name": set.name(),
            "jobset.sigs.k8s.io/jobset-uid": set.uid(),
            "jobset.sigs.k8s.io/replicatedjob-name": replicated.text("/name"),
            "jobset.sigs.k8s.io/job-index": index.to_string(),
        });
        let mut job = replicated["template"].clone();
        let metadata = json!({
            "name": format!("{}-{}-{index}", set.name(), replicated.text("/name")),
            "namespace": set.namespace(), "labels": labels, "ownerReferences": [owner],
        });
        let pod = json!({"metadata": {"labels": labels}, "spec": {"subdomain": set.name()}});
        merge(&mut job, json!({"metadata": metadata, "spec": {"template": pod}}));
        job.default_to("/spec/completionMode", "Indexed");
        job.default_to("/spec/template/spec/restartPolicy", "OnFailure");
        job
    };
    let replicas = |replicated| {
        (0..Object::count(replicated, "/replicas").max(1)).map(move |index| (replicated, index))
    };
    set.items("/spec/replicatedJobs")
        .iter()
        .flat_map(replicas)
        .map(|(replicated, index)| job(replicated, index))
        .collect()
}
