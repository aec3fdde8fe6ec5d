//! Jobs as teams submit them, and what becomes of them.

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Kube, eventually, text};

pub const KUEUE: &str = "/apis/kueue.x-k8s.io/v1beta2";
pub const QUEUE: &str = "kueue.x-k8s.io/queue-name";
pub const GPU: &str = "nvidia.com/gpu";

/// With no toleration, as people write them.
pub fn pod(size: Value) -> Value {
    let container = json!({"name": "main", "image": "busybox", "resources": {"limits": size}});
    json!({"restartPolicy": "Never", "containers": [container]})
}

pub fn job(name: &str, pods: u64, pod: Value) -> Value {
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name, "labels": {QUEUE: "main"}},
        "spec": {"parallelism": pods, "completions": pods, "template": {"spec": pod}}})
}

pub fn holds(object: &Value, condition: &str) -> bool {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.any(|each| each["type"] == condition && each["status"] == "True")
}

pub struct Team<'a>(pub &'a Kube, pub &'a str);

impl Team<'_> {
    pub fn jobs(&self) -> String {
        format!("/apis/batch/v1/namespaces/{}/jobs", self.1)
    }

    #[track_caller]
    pub fn submit(&self, job: &Value) {
        self.0.change(Method::POST, &self.jobs(), Some(job));
    }

    pub fn cancel(&self, name: &str) {
        let path = format!("{}/{name}?propagationPolicy=Background", self.jobs());
        self.0.change(Method::DELETE, &path, None);
        eventually("its pods to go", || {
            self.pods(&format!("job-name={name}")).is_empty().then_some(())
        });
    }

    pub fn finish(&self, name: &str) {
        for pod in self.pods(&format!("job-name={name}")) {
            let path = format!(
                "/api/v1/namespaces/{}/pods/{}/status",
                self.1,
                text(&pod["metadata"]["name"])
            );
            self.0.change(Method::PATCH, &path, Some(&json!({"status": {"phase": "Succeeded"}})));
        }
        eventually("its end", || self.workload(name).is_none().then_some(()));
    }

    pub fn pods(&self, labels: &str) -> Vec<Value> {
        let mut pods =
            self.0.items(&format!("/api/v1/namespaces/{}/pods?labelSelector={labels}", self.1));
        pods.retain(|pod| pod["metadata"]["deletionTimestamp"].is_null());
        pods
    }

    /// Once exactly that many run.
    #[track_caller]
    pub fn running(&self, labels: &str, count: usize) -> Vec<Value> {
        eventually(&format!("{count} running pods with {labels}"), || {
            let mut pods = self.pods(labels);
            pods.retain(|pod| pod["status"]["phase"] == "Running");
            (pods.len() == count).then_some(pods)
        })
    }

    /// Gives its first pod.
    #[track_caller]
    pub fn run(&self, name: &str, count: u64, pod: Value) -> Value {
        self.submit(&job(name, count, pod));
        self.running(&format!("job-name={name}"), count as usize).remove(0)
    }

    /// Those that have not finished.
    pub fn workloads(&self) -> Vec<Value> {
        let mut all = self.0.items(&format!("{KUEUE}/namespaces/{}/workloads", self.1));
        all.retain(|workload| {
            !holds(workload, "Finished") && workload["metadata"]["deletionTimestamp"].is_null()
        });
        all
    }

    pub fn workload(&self, owner: &str) -> Option<Value> {
        self.workloads()
            .into_iter()
            .find(|workload| workload["metadata"]["ownerReferences"][0]["name"] == owner)
    }

    /// Once Kueue has judged it: none if it is admitted, or else why not.
    #[track_caller]
    pub fn obstacle(&self, owner: &str) -> Option<String> {
        eventually("Kueue's judgement", || {
            let workload = self.workload(owner)?;
            let mut conditions = workload["status"]["conditions"].as_array()?.iter();
            let reserved = conditions.find(|condition| condition["type"] == "QuotaReserved")?;
            Some((reserved["status"] != "True").then(|| text(&reserved["message"]).to_owned()))
        })
    }
}

pub fn pool_of(pod: &Value) -> &str {
    text(&pod["spec"]["nodeSelector"]["cloud.google.com/gke-nodepool"])
}
