//! A job's state, and the reason for it in one sentence.

use serde::Serialize;
use serde_json::Value;

use super::job::{Job, Kind, main_status, time_at};
use super::startup::{self, Events};
use super::waiting::Queues;
use crate::clock::Time;
use crate::resources::kubernetes::kueue::QUEUE_LABEL;
use crate::resources::kubernetes::manifest::{holding, items, text};
use crate::resources::kubernetes::user_workloads::label;
use crate::spec::wording::count;
use crate::stages::profiles::Tenant;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum State {
    Queued,
    Starting,
    Running,
    Succeeded,
    Failed,
    Cancelled,
}

#[derive(Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct JobStatus {
    pub name: String,
    pub kind: String,
    /// None in the workspace.
    pub team: Option<String>,
    pub namespace: String,
    pub state: State,
    pub reason: String,
    pub restarts: u64,
    /// Of the container that failed first.
    pub exit_code: Option<u8>,
    pub created_at: Option<Time>,
}

impl State {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed | Self::Cancelled)
    }
}

impl JobStatus {
    pub fn of(job: &Job, tenant: &Tenant, queues: &Queues, events: &Events) -> Self {
        let (state, reason) = ending(job).unwrap_or_else(|| under_way(job, queues, events));
        let failed = first_failed(job).filter(|_| state == State::Failed);
        let code = failed.and_then(|pod| termination(pod)["exitCode"].as_u64()?.try_into().ok());
        Self {
            name: job.name.clone(),
            kind: job.kind.to_string(),
            team: tenant.team.clone(),
            namespace: tenant.namespace.clone(),
            state,
            reason: format!("{reason}{}", restarts(job)),
            restarts: job.restarts().0,
            exit_code: code.or((state == State::Succeeded).then_some(0)),
            created_at: job.created(),
        }
    }
}

fn restarts(job: &Job) -> String {
    let (all, errors) = job.restarts();
    let causes = [(all.saturating_sub(errors), "disruption"), (errors, "error")];
    let causes = Vec::from_iter(
        causes
            .into_iter()
            .filter(|(times, _)| *times > 0)
            .map(|(times, cause)| count(times as usize, cause)),
    );
    if causes.is_empty() {
        String::new()
    } else {
        format!(" (restarted after {})", causes.join(" and "))
    }
}

fn termination(pod: &Value) -> &Value {
    &main_status(pod)["state"]["terminated"]
}

fn first_failed(job: &Job) -> Option<&Value> {
    let failed = job.live_pods().filter(|pod| pod["status"]["phase"] == "Failed");
    failed.min_by_key(|pod| time_at(termination(pod), "/finishedAt"))
}

fn failure(job: &Job, otherwise: &Value) -> String {
    let Some(pod) = first_failed(job) else {
        let words = ["/message", "/reason"].into_iter().filter_map(|at| text(otherwise, at));
        return words.into_iter().find(|words| !words.is_empty()).unwrap_or("it failed").to_owned();
    };
    let (title, end) = (job.title_of(pod), termination(pod));
    match (text(pod, "/status/message"), text(end, "/reason"), &end["exitCode"]) {
        (Some(message), ..) => format!("{title} was stopped: {message}"),
        (_, Some("OOMKilled"), _) => format!("{title} ran out of memory"),
        (_, Some("StartError"), _) => {
            format!("{title} could not start: {}", text(end, "/message").unwrap_or_default())
        }
        (.., Value::Number(code)) => format!("{title} exited with {code}"),
        _ => format!("{title} failed"),
    }
}

pub fn ending(job: &Job) -> Option<(State, String)> {
    let (object, done) = (&job.object, || Some((State::Succeeded, "it ran to its end".to_owned())));
    if job.cancelled.is_some() || object["status"]["jobStatus"] == "STOPPED" {
        return Some((State::Cancelled, "it was stopped on request".to_owned()));
    }
    if let Some(condition) = holding(object, "Failed") {
        return Some((State::Failed, failure(job, condition)));
    }
    if holding(object, "Completed").or(holding(object, "Complete")).is_some() {
        return done();
    }
    match (text(object, "/status/jobDeploymentStatus"), job.in_queue("Finished")) {
        (Some("Complete"), _) if object["status"]["jobStatus"] == "SUCCEEDED" => return done(),
        (Some("Complete" | "Failed" | "ValidationFailed"), _) => {
            return Some((State::Failed, failure(job, &object["status"])));
        }
        // Of the kinds that are read, the object itself has the last word.
        (_, Some(finished)) if object.get("spec").is_none() => {
            return match text(finished, "/reason") {
                Some("Succeeded") if first_failed(job).is_none() => done(),
                _ => Some((State::Failed, failure(job, finished))),
            };
        }
        _ => {}
    }
    job.workloads.first().filter(|_| job.is_deactivated()).map(|workload| {
        let evicted = holding(workload, "Evicted").filter(|evicted| {
            text(evicted, "/reason").is_some_and(|reason| reason.starts_with("DeactivatedDueTo"))
        });
        match holding(workload, "DeactivationTarget")
            .or(evicted)
            .and_then(|cause| text(cause, "/message"))
        {
            Some(told) if told.contains("maximum execution time") => {
                (State::Failed, "it reached its timeout".to_owned())
            }
            Some(told) => (State::Failed, format!("Kueue gave up on it: {told}")),
            None => (State::Cancelled, "its Workload was deactivated".to_owned()),
        }
    })
}

pub fn ended_at(job: &Job) -> Option<Time> {
    ending(job)?;
    let conditions = [&job.object]
        .into_iter()
        .chain(&job.workloads)
        .flat_map(|object| items(object, "/status/conditions"));
    let times = conditions.filter_map(|condition| time_at(condition, "/lastTransitionTime"));
    times
        .chain(time_at(&job.object, "/status/endTime"))
        .chain(job.cancelled.as_ref().map(|own| own.at))
        .max()
}

fn under_way(job: &Job, queues: &Queues, events: &Events) -> (State, String) {
    let in_phase =
        |phase: &str| job.live_pods().filter(|pod| pod["status"]["phase"] == phase).count();
    let (running, width) = (in_phase("Running"), job.width());
    let is_held = !job.workloads.is_empty()
        && (job.in_queue("Admitted").is_none() || job.in_queue("Evicted").is_some());
    if job.kind == Kind::RayCluster && running > 0 && running < width {
        let others = if is_held { queues.reason(job) } else { startup::reason(job, events) };
        return (
            State::Running,
            format!("{running} of its {width} pods run, and for the next: {others}"),
        );
    }
    if is_held {
        return (State::Queued, queues.reason(job));
    }
    if job.workloads.is_empty() && job.object["spec"]["suspend"] == true {
        let reason = if label(&job.object, QUEUE_LABEL).is_some() {
            "Kueue has not seen it yet"
        } else {
            "it is suspended"
        };
        return (State::Queued, reason.to_owned());
    }
    let is_crashing =
        |pod: &&Value| main_status(pod)["state"]["waiting"]["reason"] == "CrashLoopBackOff";
    if let Some(pod) = job.live_pods().find(is_crashing) {
        return (
            State::Starting,
            format!("{} keeps crashing, and is started again", job.title_of(pod)),
        );
    }
    let done = in_phase("Succeeded");
    if in_phase("Pending") == 0 && running + done >= width
        || job.object["status"]["jobStatus"] == "RUNNING"
    {
        let reason = match running {
            0 => "it is finishing".to_owned(),
            1 => "1 pod runs".to_owned(),
            running => format!("{running} pods run"),
        };
        return (State::Running, reason);
    }
    match first_failed(job).filter(|_| in_phase("Pending") == 0) {
        Some(pod) if holding(pod, "DisruptionTarget").is_some() => {
            (State::Starting, format!("{} was disrupted, so it starts again", job.title_of(pod)))
        }
        Some(_) => (State::Running, failure(job, &Value::Null)),
        None => (State::Starting, startup::reason(job, events)),
    }
}
