//! How far each stage of the current revision has come.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Check, ResourceId};
use crate::clock::Time;
use crate::spec::printable::field;

/// In an order that puts every stage after those it waits for.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumIter,
    clap::ValueEnum,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Stage {
    Apis,
    Preflight,
    Removal,
    Network,
    Fabric,
    Accounts,
    Storage,
    Cluster,
    NodePools,
    Workspace,
    Kueue,
    Queues,
    Ray,
    Tensorboard,
    Verify,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum StageStatus {
    #[default]
    Pending,
    Running,
    Done,
    Failed,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct StageRecord {
    pub status: StageStatus,
    pub started_at: Option<Time>,
    pub finished_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deadline: Option<Time>,
    /// New at each write of this stage. A handler may write only over the one that it read, which
    /// fences off a handler that outlived its lease.
    pub write_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub leased_until: Option<Time>,
    /// How many handlers in a row have died under their lease.
    pub lost_leases: u32,
    /// Set once the stage's own checks have passed.
    pub checked: bool,
    /// It ended in its first step, and changed nothing.
    #[serde(rename = "idle", skip_serializing_if = "std::ops::Not::not")]
    pub is_idle: bool,
    /// What keeps those checks from finishing.
    #[serde(rename = "trouble", skip_serializing_if = "Option::is_none")]
    pub retry: Option<RetryState>,
    /// What a fallback removes before the stage makes it again, if it still wants it.
    #[serde(rename = "retreating", skip_serializing_if = "BTreeSet::is_empty")]
    pub falling_back: BTreeSet<ResourceId>,
    /// Cleared when the stage ends.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub work: BTreeMap<ResourceId, Progress>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<Failure>,
}

impl StageRecord {
    pub fn is_leased(&self, now: Time) -> bool {
        self.leased_until.is_some_and(|until| now < until)
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.status, StageStatus::Done | StageStatus::Failed)
    }

    /// What the stage is waiting for, a line for each thing.
    pub fn waiting(&self) -> Vec<String> {
        let open =
            self.work.iter().filter(|(_, work)| work.outcome.is_none() && !work.note.is_empty());
        let resources = open.map(|(id, work)| format!("{id}: {}", work.note));
        self.retry
            .iter()
            .map(|retry| format!("waiting: {}", retry.reason))
            .chain(resources)
            .collect()
    }
}

/// One resource's way through one stage.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Progress {
    pub outcome: Option<Outcome>,
    /// What it is waiting for.
    pub note: String,
    /// The note names what holds up its operation, which may clear before that ends.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_hindered: bool,
    /// Calls that the cloud accepted. Idempotency tokens derive from it.
    pub accepted: u32,
    /// A create was at least intended, so a broken result is this revision's failure.
    pub created: bool,
    /// When the try at something scarce is given up.
    pub give_up_at: Option<Time>,
    /// Set while it has a slow operation, which seldom ends before this.
    pub slow_until: Option<Time>,
    /// What it fails with once its half-built self is removed.
    pub verdict: Option<Failure>,
    pub last_write: Option<LastWrite>,
    #[serde(rename = "trouble")]
    pub retry: Option<RetryState>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Done,
    Failed,
}

/// The latest accepted call. Needing the same one again means that its effect is not visible yet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LastWrite {
    pub fingerprint: String,
    pub times: u32,
    pub at: Time,
}

/// A run of errors that may yet pass.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RetryState {
    pub reason: String,
    pub since: Time,
    pub tries: u32,
    pub retry_at: Time,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Failure {
    pub resource: ResourceId,
    pub reason: String,
    pub remedy: String,
    /// The check that found it, and that can be waived.
    pub check: Option<Check>,
    pub need: Option<String>,
    pub have: Option<String>,
    /// The same request may succeed later. The service tries such a destroy again by itself.
    #[serde(default, rename = "mayPass", skip_serializing_if = "std::ops::Not::not")]
    pub may_pass: bool,
}

impl Failure {
    pub fn new(
        resource: &ResourceId,
        reason: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Self {
        let (resource, reason, remedy) = (resource.clone(), reason.into(), remedy.into());
        Self { resource, reason, remedy, check: None, need: None, have: None, may_pass: false }
    }

    /// A change to `resource` would stop `work`, and nobody has agreed to that.
    pub fn of_stopping(resource: &ResourceId, work: &str) -> Self {
        let remedy = "let that finish, or consent with --allow-interrupt";
        Self::new(resource, format!("the change would stop {work}"), remedy)
    }

    /// On one line, without the remedy.
    pub fn in_brief(&self) -> String {
        format!("{}: {}", self.resource, self.reason_with_gap())
    }

    pub fn reason_with_gap(&self) -> String {
        match (&self.need, &self.have) {
            (Some(need), Some(have)) => format!("{} (need: {need}; have: {have})", self.reason),
            _ => self.reason.clone(),
        }
    }

    pub fn gap(self, need: impl ToString, have: impl ToString) -> Self {
        Self { need: Some(need.to_string()), have: Some(have.to_string()), ..self }
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", field(&self.resource), field(&self.reason))?;
        if let (Some(need), Some(have)) = (&self.need, &self.have) {
            write!(f, "\n  need: {}\n  have: {}", field(need), field(have))?;
        }
        write!(f, "\n  remedy: {}", field(&self.remedy))?;
        self.check.map_or(Ok(()), |check| write!(f, " (or --waive {check})"))
    }
}
