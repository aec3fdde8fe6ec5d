//! One job of any kind, with what the cluster has made for it.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::clock::Time;
use crate::resources::kubernetes::manifest::{holding, items, text};
use crate::resources::kubernetes::user_workloads::{is_going, label};

/// On what `keelway run` makes.
pub const JOB_LABEL: &str = "keelway-job";
/// On its pods: how many a slice has, from which a rank follows.
pub const HOSTS_LABEL: &str = "keelway-hosts";
pub const INDEX_LABEL: &str = "batch.kubernetes.io/job-completion-index";
pub const SLICE_LABEL: &str = "jobset.sigs.k8s.io/job-index";
pub const JOB_SET_LABEL: &str = "jobset.sigs.k8s.io/jobset-name";
pub const RAY_LABEL: &str = "ray.io/cluster";
/// On the ConfigMap that is left of a cancelled job.
pub const CANCELLED_LABEL: &str = "keelway-cancelled";
/// Its replicated job, and its container. `entry.sh` has it too.
pub const MAIN: &str = "main";
/// How long an ended job is listed.
pub const RECENT: Duration = Duration::from_hours(7 * 24);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, strum::EnumString, strum::Display)]
pub enum Kind {
    JobSet,
    Job,
    RayJob,
    RayCluster,
    Pod,
    #[strum(default, to_string = "{0}")]
    Other(String),
}

impl Kind {
    pub fn named(name: &str) -> Self {
        name.parse().unwrap_or_else(|_| Self::Other(name.to_owned()))
    }
}

/// How to find a job's output, also after the job has gone.
#[derive(Clone, Serialize, Deserialize)]
pub struct LogSource {
    /// That its pods have.
    pub label: Option<(String, String)>,
    pub container: Option<String>,
    /// In each slice, if known.
    pub hosts: Option<u64>,
    pub since: Time,
}

/// What is kept of a job that `cancel` deleted.
#[derive(Clone, Serialize, Deserialize)]
pub struct Cancelled {
    pub kind: String,
    pub name: String,
    pub at: Time,
    pub logs: LogSource,
}

pub struct Job {
    pub kind: Kind,
    pub name: String,
    /// Of a kind that is known only through its Workload, just enough to delete it.
    pub object: Value,
    /// Those that wait come first. Only a Ray cluster has several.
    pub workloads: Vec<Value>,
    pub pods: Vec<Value>,
    pub cancelled: Option<Cancelled>,
}

pub fn time_at(object: &Value, pointer: &str) -> Option<Time> {
    text(object, pointer)?.parse().ok()
}

/// The status of its first container, which is taken for the job's own.
pub fn main_status(pod: &Value) -> &Value {
    let name = &pod["spec"]["containers"][0]["name"];
    items(pod, "/status/containerStatuses")
        .find(|status| status["name"] == *name)
        .unwrap_or(&Value::Null)
}

/// Counted over all slices.
pub fn rank<'a>(label: impl Fn(&str) -> Option<&'a str>, hosts: Option<u64>) -> Option<u64> {
    let number = |key| label(key)?.parse::<u64>().ok();
    let slice = number("jobset.sigs.k8s.io/job-global-index").or(number(SLICE_LABEL)).unwrap_or(0);
    slice.checked_mul(number(HOSTS_LABEL).or(hosts).unwrap_or(1))?.checked_add(number(INDEX_LABEL)?)
}

impl Job {
    pub fn new(kind: Kind, name: &str, object: Value) -> Self {
        Self {
            kind,
            name: name.to_owned(),
            object,
            workloads: Vec::new(),
            pods: Vec::new(),
            cancelled: None,
        }
    }

    pub fn created(&self) -> Option<Time> {
        let all = [&self.object].into_iter().chain(&self.workloads).chain(&self.pods);
        let times = all.filter_map(|object| time_at(object, "/metadata/creationTimestamp"));
        times.chain(self.cancelled.as_ref().map(|cancelled| cancelled.logs.since)).min()
    }

    /// The spec of its first Kubernetes Job, if it has any.
    fn first_job(&self) -> &Value {
        self.object.pointer("/spec/replicatedJobs/0/template/spec").unwrap_or(&self.object["spec"])
    }

    /// How many pods it has when it runs.
    pub fn width(&self) -> usize {
        let count = |spec: &Value| {
            let at_once = spec["parallelism"].as_u64().unwrap_or(1);
            spec["completions"].as_u64().map_or(at_once, |all| all.min(at_once))
        };
        let replicated = |job: &Value| {
            job["replicas"].as_u64().unwrap_or(1).saturating_mul(count(&job["template"]["spec"]))
        };
        match self.kind {
            Kind::JobSet => items(&self.object, "/spec/replicatedJobs")
                .map(replicated)
                .fold(0, u64::saturating_add) as usize,
            Kind::Job => count(&self.object["spec"]) as usize,
            _ => self.live_pods().count().max(1),
        }
    }

    /// Of its present start.
    pub fn live_pods(&self) -> impl Iterator<Item = &Value> {
        let attempt = self.object["status"]["restarts"].as_u64().unwrap_or(0);
        self.pods.iter().filter(move |pod| {
            let own = label(pod, "jobset.sigs.k8s.io/restart-attempt");
            !is_going(pod) && own.is_none_or(|own| own.parse() == Ok(attempt))
        })
    }

    pub fn rank_of(&self, pod: &Value) -> Option<u64> {
        rank(|key| label(pod, key), self.first_job()["parallelism"].as_u64())
    }

    /// Such as "rank 3", for a sentence.
    pub fn title_of(&self, pod: &Value) -> String {
        match self.rank_of(pod) {
            _ if self.width() == 1 => "its pod".to_owned(),
            Some(rank) => format!("rank {rank}"),
            None => format!("pod {}", text(pod, "/metadata/name").unwrap_or_default()),
        }
    }

    /// All its restarts, and those that were for an error.
    pub fn restarts(&self) -> (u64, u64) {
        let count = |field| self.object["status"][field].as_u64().unwrap_or(0);
        (count("restarts"), count("restartsCountTowardsMax"))
    }

    /// Kueue's condition of that type, if it holds for the Workload that is furthest behind.
    pub fn in_queue(&self, condition: &str) -> Option<&Value> {
        holding(self.workloads.first()?, condition)
    }

    /// Kueue holds it suspended for good.
    pub fn is_deactivated(&self) -> bool {
        self.workloads.first().is_some_and(|workload| workload["spec"]["active"] == false)
    }

    pub fn log_source(&self) -> LogSource {
        if let Some(cancelled) = &self.cancelled {
            return cancelled.logs.clone();
        }
        let key = match self.kind {
            Kind::JobSet => Some(JOB_SET_LABEL),
            // A RayJob's output is that of the Job that submits it.
            Kind::Job | Kind::RayJob => Some("job-name"),
            Kind::RayCluster => Some(RAY_LABEL),
            Kind::Pod | Kind::Other(_) => None,
        };
        LogSource {
            label: key.map(|key| (key.to_owned(), self.name.clone())),
            container: text(self.first_job(), "/template/spec/containers/0/name")
                .map(str::to_owned),
            hosts: self.first_job()["parallelism"].as_u64(),
            since: self.created().unwrap_or_default(),
        }
    }
}
