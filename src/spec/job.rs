//! A job file. Doc comments on these types become its JSON Schema's descriptions.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::conform::conform;
use super::findings::Findings;
use super::{MAX_NODES, Name, Problem, Quantity, Span, schema, text, tree};

/// A job for `keelway run`. A flag of that command overrides the matching field.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct JobFile {
    /// The job's name, of up to 40 characters. It replaces an ended job of that name. By default,
    /// the script's name and four random characters.
    pub name: Option<Name>,
    /// The team to run as. By default, the workspace if you may work there, or else your only team.
    pub team: Option<Name>,
    /// The node pool to run on. By default, the only accelerator pool that fits. On Autopilot, give
    /// a GPU model such as `nvidia-l4`, or leave it out for CPUs.
    pub pool: Option<String>,
    /// How many pods to run. Pods that take only part of a node may share one. By default 1, or the
    /// hosts of a TPU slice.
    #[schemars(range(min = 1, max = MAX_NODES))]
    pub nodes: Option<u32>,
    /// The GPUs of each pod. By default, all of a node's. With 0, the job runs on a CPU pool.
    pub gpus: Option<u32>,
    /// How many whole TPU slices to run on. Equal slices count as one pool. By default, 1.
    #[schemars(range(min = 1, max = MAX_NODES))]
    pub slices: Option<u32>,
    /// The cores of each pod. By default, nine tenths of its accelerators' share of the node, or
    /// else `1`. On Autopilot, GKE's default.
    pub cpu: Option<Quantity>,
    /// The memory of each pod, as both request and limit. By default, nine tenths of its
    /// accelerators' share of the node, or else `4Gi`. On Autopilot, GKE's default.
    pub memory: Option<Quantity>,
    /// The container image. It needs `sh`, and `bash` on A3 Mega and later. By default,
    /// `nvcr.io/nvidia/pytorch:25.01-py3` on GPUs, or else `python:3.12`.
    pub image: Option<String>,
    /// The program and its arguments, which replace the image's entry point. No shell reads them. A
    /// job needs a command, here or after `--`.
    #[serde(default)]
    pub command: Vec<Verbatim>,
    /// Environment variables, which override Keelway's and Google's. No name may start with
    /// `KEELWAY_`. Together with `command`, the values have at most 256 KiB.
    #[serde(default)]
    pub env: BTreeMap<String, Verbatim>,
    /// Environment variables from Kubernetes Secrets in the job's namespace, each as
    /// `SECRET:ENTRY`. No value is printed.
    #[serde(default)]
    pub secrets: BTreeMap<String, String>,
    /// A folder, relative to this file, that each pod gets a copy of at `/workdir` and starts in.
    /// It is packed without `.git` and what a `.gitignore` matches, up to 100 MiB and 50,000 files.
    /// Links stay links, and the image needs `tar`. It is uploaded to the first writable bucket
    /// that Keelway made for the team and that no other team may use, and stays under
    /// `.keelway/workdirs/` until you delete it.
    pub workdir: Option<String>,
    /// The job's priority in its queue. By default, between `low` and `high`. With teams, a job
    /// evicts its own team's jobs of lower priority.
    pub priority: Option<Priority>,
    /// How often an error in the command may restart the job, up to 1,000. Preemptions and lost
    /// nodes do not count. By default, 0.
    #[schemars(range(max = 1000))]
    pub max_restarts: Option<u32>,
    /// How long the job may be admitted, over all its starts. On a `queued` pool the time starts
    /// once the nodes have come, and is at most 7 days. By default, there is no limit.
    pub timeout: Option<Span>,
}

/// Text that keeps its spaces and line ends.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[schemars(extend("contentMediaType" = "text/plain"))]
pub struct Verbatim(pub String);

#[derive(
    Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema, clap::ValueEnum, strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Priority {
    Low,
    High,
}

static SCHEMA: LazyLock<Value> = LazyLock::new(|| schema::generate::<JobFile>(true));

impl JobFile {
    pub fn schema() -> Value {
        SCHEMA.clone()
    }

    /// Reads YAML or JSON, or gives every problem in line order.
    pub fn parse(file: &str, bytes: &[u8]) -> Result<Self, Vec<Problem>> {
        let text = text::decode(file, bytes).map_err(|problem| vec![*problem])?;
        let Some(root) = tree::read(file, &text).map_err(|problem| vec![*problem])? else {
            let remedy = "a job file is YAML or JSON, such as `command: [python, train.py]`";
            return Err(vec![Problem::new(file, None, "", "the file is empty", remedy)]);
        };
        let mut findings = Findings::new([file]);
        match conform(&SCHEMA, &root, &mut findings).map(serde_json::from_value) {
            Some(Ok(job)) if findings.is_empty() => return Ok(job),
            Some(Err(error)) => findings.report("", error.to_string(), "see docs/spec.md"),
            _ => {}
        }
        Err(findings.into_problems())
    }
}
