//! What `status` and the service show of a record. Unlike the record, it is only ever added to.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::{
    Attempt, Cost, DestroyReceipt, DriftCheck, Driver, ExpiryView, Failure, Key, Outputs, Phase,
    Record, ResourceId, RevisionOutcome, Source, Stage, StageStatus, Uid,
};
use crate::clock::Time;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Status<'a> {
    #[serde(flatten)]
    key: Key,
    location: &'a str,
    uid: &'a Uid,
    phase: Phase,
    /// The one that `phase` and `stages` are about.
    revision: u64,
    /// What came of that revision, once it has ended.
    outcome: Option<RevisionOutcome>,
    /// The latest that was accepted. It may be waiting its turn.
    requested_revision: u64,
    /// The latest that was allowed to change the cloud. `get` and `drift` go by it.
    applied_revision: Option<u64>,
    /// It holds from when a request for it is accepted, until a revision without it is applied.
    deletion_protection: bool,
    driver: Driver,
    #[schemars(with = "String")]
    started_at: Time,
    #[schemars(with = "Option<String>")]
    finished_at: Option<Time>,
    stages: BTreeMap<Stage, StageView<'a>>,
    pools: BTreeMap<&'a str, PoolView<'a>>,
    outputs: &'a Outputs,
    warnings: &'a [String],
    kept: Vec<&'a ResourceId>,
    /// What bills now, kept data included, at the prices that the last deploy read.
    cost: Cost,
    /// The service's last look, since the last revision.
    #[serde(skip_serializing_if = "Option::is_none")]
    drift: Option<&'a DriftCheck>,
    #[serde(skip_serializing_if = "Option::is_none")]
    expiry: Option<ExpiryView<'a>>,
    /// Only for a destroy.
    #[serde(skip_serializing_if = "Option::is_none")]
    receipt: Option<DestroyReceipt<'a>>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct StageView<'a> {
    status: StageStatus,
    #[schemars(with = "Option<String>")]
    started_at: Option<Time>,
    #[schemars(with = "Option<String>")]
    finished_at: Option<Time>,
    waiting_for: Vec<String>,
    failures: &'a [Failure],
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PoolView<'a> {
    /// What the pool runs on.
    pub obtained: Option<&'a Source>,
    /// What is to be tried, or is being tried.
    pub trying: Option<&'a Source>,
    /// What gave no nodes, in order.
    pub attempts: &'a [Attempt],
}

impl Record {
    pub fn pools(&self) -> BTreeMap<&str, PoolView<'_>> {
        let pools = self.choices.capacity.iter().filter(|_| !self.is_destroy());
        let views = pools.map(|(name, choice)| {
            let id = ResourceId::new("pool", name);
            let is_up = self.inventory.get(&id).is_some_and(|entry| entry.was_ready)
                && !self.replacing.contains(&id);
            let current = Some(&choice.current);
            let view = PoolView {
                obtained: current.filter(|_| is_up),
                trying: current.filter(|_| !is_up && !choice.is_exhausted()),
                attempts: &choice.attempts,
            };
            (name.as_str(), view)
        });
        views.collect()
    }

    pub fn status(&self) -> Status<'_> {
        let stages = self.stages.iter().map(|(stage, state)| {
            let view = StageView {
                status: state.status,
                started_at: state.started_at,
                finished_at: state.finished_at,
                waiting_for: state.waiting(),
                failures: &state.failures,
            };
            (*stage, view)
        });
        Status {
            key: self.key(),
            location: &self.applied_spec().location,
            uid: &self.uid,
            phase: self.phase,
            revision: self.revision(),
            outcome: self.revisions.current().outcome,
            requested_revision: self.latest_revision(),
            applied_revision: self.revisions.applied().map(|applied| applied.number),
            deletion_protection: self.safeguards.deletion_protection,
            driver: self.driver,
            started_at: self.started_at,
            finished_at: self.finished_at,
            stages: stages.collect(),
            pools: self.pools(),
            outputs: &self.outputs,
            warnings: &self.warnings,
            kept: self.kept().collect(),
            cost: self.cost_now(),
            drift: self.drift.as_ref(),
            expiry: self.expiry(),
            receipt: self.destroy_receipt(),
        }
    }
}
