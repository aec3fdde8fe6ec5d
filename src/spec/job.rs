//! A job file. Doc comments on these types become its JSON Schema's descriptions.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::conform::conform;
use super::findings::Findings;
use super::{MAX_NODES, Name, Problem, Quantity, Span, schema, text, tree};

/// A job for `keelway run`. Each flag of that command goes before its field here.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct JobFile {
    /// Default: the script's name, and four random characters.
    pub name: Option<Name>,
    /// Default: the workspace if you may work there, or else your only team.
    pub team: Option<Name>,
    /// Default: the only one that fits. On Autopilot, a model of GPU such as nvidia-l4.
    pub pool: Option<String>,
    /// How many pods. Default: 1, or the hosts of a TPU slice.
    #[schemars(range(min = 1, max = MAX_NODES))]
    pub nodes: Option<u32>,
    /// For each pod. Default: all of a node's. With 0, it runs on a CPU pool.
    pub gpus: Option<u32>,
    /// How many TPU slices. Default: 1.
    #[schemars(range(min = 1, max = MAX_NODES))]
    pub slices: Option<u32>,
    /// Cores for each pod. Default: its accelerators' part of the node, or else 1.
    pub cpu: Option<Quantity>,
    /// For each pod. Default: its accelerators' part of the node, or else 4Gi.
    pub memory: Option<Quantity>,
    /// Default: NVIDIA's PyTorch image on GPUs, or else Python's.
    pub image: Option<String>,
    /// The program and its arguments. No shell reads them.
    #[serde(default)]
    pub command: Vec<Verbatim>,
    #[serde(default)]
    pub env: BTreeMap<String, Verbatim>,
    /// Variables from Kubernetes Secrets in the team's namespace, each as SECRET:ENTRY.
    #[serde(default)]
    pub secrets: BTreeMap<String, String>,
    /// A folder to ship and start in, from where this file is.
    pub workdir: Option<String>,
    pub priority: Option<Priority>,
    /// How often an error in the command may restart the job. Default: 0.
    #[schemars(range(max = 1000))]
    pub max_restarts: Option<u32>,
    /// How long it may hold its quota, over all its starts.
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
            Some(Err(error)) => findings.report("", error.to_string(), "see docs/jobs.md"),
            _ => {}
        }
        Err(findings.into_problems())
    }
}
