//! Someone who runs jobs on one deployment.

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Cloud, Ended, Kube, Shell, eventually, spec, text};
use crate::shares::jobs::Team;

/// Keeps the sandbox from ending a job's pods.
pub const FOR_EVER: &str = "--env SANDBOX_SECONDS=100000000";
pub const AT_ONCE: &str = "--env SANDBOX_SECONDS=1";

/// Two teams on four nodes of two GPUs: three nodes are vision's.
pub fn lab() -> Value {
    let mut lab = spec("examples/teams.yaml");
    (lab["ray"], lab["storage"]["volumes"]) = (json!([]), json!([]));
    lab
}

pub struct User {
    pub shell: Shell,
    /// With all rights.
    pub kube: Kube,
    deployment: String,
}

impl User {
    pub fn of(cloud: &Cloud, spec: &Value) -> Self {
        cloud.deploy(spec, &[]);
        let name = text(&spec["name"]);
        Self {
            shell: Shell::clone(cloud),
            kube: cloud.kube(name),
            deployment: format!("acme-ml/{name}"),
        }
    }

    /// `line` is a command without the deployment's name. `more` are words that may have spaces.
    pub fn args<'a>(&'a self, line: &'a str, more: &[&'a str]) -> Vec<&'a str> {
        let mut words = Vec::from_iter(line.split_whitespace().chain(more.iter().copied()));
        words.insert(1, &self.deployment);
        words
    }

    #[track_caller]
    pub fn types(&self, line: &str) -> Ended {
        self.shell.keelway(&self.args(line, &[]))
    }

    #[track_caller]
    pub fn start(&self, job: &str, flags: &str) {
        self.types(&format!("run --job {job} {FOR_EVER} {flags} -- torchrun train.py")).exits(0);
    }

    /// The objects that `run` would make.
    #[track_caller]
    pub fn dry_run(&self, flags: &str) -> Vec<Value> {
        let list = self.types(&format!("run --dry-run --output json {flags}")).exits(0).json();
        assert_eq!(list["kind"], "List");
        list["items"].as_array().unwrap().clone()
    }

    /// Once `jobs` gives it that state, and a reason with these words.
    #[track_caller]
    pub fn sees(&self, job: &str, state: &str, words: &str) -> Value {
        let mut last = Value::Null;
        eventually(&format!("{job} to be {state}: {words}"), || {
            let found =
                self.types(&format!("jobs {job} --output json")).exits(0).json()["jobs"][0].take();
            if found != last {
                eprintln!("{job} {}: {}", found["state"], found["reason"]);
                last = found.clone();
            }
            (found["state"] == state && text(&found["reason"]).contains(words)).then_some(found)
        })
    }

    /// By rank.
    #[track_caller]
    pub fn pods(&self, namespace: &str, job: &str, count: usize) -> Vec<Value> {
        let mut pods = Team(&self.kube, namespace).running(&format!("keelway-job={job}"), count);
        pods.sort_by_key(|pod| text(&pod["metadata"]["name"]).to_owned());
        pods
    }

    /// As its kubelet would.
    pub fn report(&self, pod: &Value, status: Value) {
        let [namespace, name] = ["namespace", "name"].map(|key| text(&pod["metadata"][key]));
        let path = format!("/api/v1/namespaces/{namespace}/pods/{name}/status");
        self.kube.change(Method::PATCH, &path, Some(&json!({"status": status})));
    }

    #[track_caller]
    pub fn finish(&self, namespace: &str, job: &str, count: usize) {
        self.pods(namespace, job, count)
            .iter()
            .for_each(|pod| self.report(pod, json!({"phase": "Succeeded"})));
        self.sees(job, "succeeded", "");
    }
}

pub fn template(job_set: &Value) -> &Value {
    &job_set["spec"]["replicatedJobs"][0]["template"]["spec"]["template"]
}

/// The value of one of the pod's variables.
pub fn variable<'a>(pod: &'a Value, name: &str) -> Option<&'a Value> {
    let mut all = pod["spec"]["containers"][0]["env"].as_array()?.iter();
    all.find(|variable| variable["name"] == name)
        .map(|found| found.get("value").unwrap_or(&found["valueFrom"]))
}
