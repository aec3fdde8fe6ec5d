//! Revisions: each accepted request as it was made, and what came of it.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Consent, Intent, Phase, RequestId};
use crate::clock::Time;
use crate::spec::Spec;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum RevisionOutcome {
    Ready,
    Destroyed,
    /// It was applied, and did not finish.
    Failed,
    /// It did not pass preflight, so it changed nothing.
    Refused,
    /// A later request took over before it ended.
    Superseded,
}

impl RevisionOutcome {
    /// Of the revision that left its record in `phase`.
    pub fn of(phase: Phase, was_applied: bool) -> Option<Self> {
        match phase {
            Phase::Ready => Some(Self::Ready),
            Phase::Destroyed => Some(Self::Destroyed),
            Phase::Failed if was_applied => Some(Self::Failed),
            Phase::Failed => Some(Self::Refused),
            Phase::Deploying | Phase::Destroying => None,
        }
    }
}

/// Nothing in it changes once it is accepted, except that it gains its outcome.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Revision {
    pub number: u64,
    pub intent: Intent,
    /// For a destroy, the one that was applied when it was asked for.
    pub spec: Spec,
    pub request: RequestId,
    pub requested_by: String,
    pub requested_at: Time,
    /// For a destroy that is tried again, when it was first asked for. Otherwise `requested_at`.
    pub agreed_at: Time,
    /// Fingerprints of what the spec calls existing. None if format 1 recorded the revision.
    pub borrows: Option<BTreeSet<String>>,
    /// For a destroy: how many tries in a row failed before it.
    #[serde(default)]
    pub earlier_tries: u32,
    pub outcome: Option<RevisionOutcome>,
}

impl Revision {
    pub fn is_destroy(&self) -> bool {
        matches!(self.intent, Intent::Destroy { .. })
    }

    fn end(&mut self, outcome: RevisionOutcome) {
        self.outcome.get_or_insert(outcome);
    }
}

/// The few revisions that a record needs. The others are objects of their own in the store.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Revisions {
    /// The one that is being carried out, or was last.
    current: Revision,
    /// It starts once the handlers of the current one have put down their leases.
    waiting: Option<Revision>,
    /// The number of the latest that was allowed to change the cloud.
    applied: Option<u64>,
    /// The applied one, and those that are not archived yet.
    ended: Vec<Revision>,
}

impl Revisions {
    pub fn starting_with(current: Revision) -> Self {
        Self { current, waiting: None, applied: None, ended: Vec::new() }
    }

    pub fn current(&self) -> &Revision {
        &self.current
    }

    pub fn waiting(&self) -> Option<&Revision> {
        self.waiting.as_ref()
    }

    /// The latest that was accepted.
    pub fn requested(&self) -> &Revision {
        self.waiting.as_ref().unwrap_or(&self.current)
    }

    pub fn applied(&self) -> Option<&Revision> {
        let mut held = [&self.current].into_iter().chain(&self.ended);
        held.find(|revision| Some(revision.number) == self.applied)
    }

    pub fn held(&self) -> impl Iterator<Item = &Revision> {
        self.ended.iter().chain([&self.current]).chain(&self.waiting)
    }

    /// For the first revision of a recovered record.
    pub fn renumber(&mut self, number: u64) {
        self.current.number = number;
    }

    pub fn is_current_applied(&self) -> bool {
        self.applied == Some(self.current.number)
    }

    /// False only in a damaged record.
    pub fn is_whole(&self) -> bool {
        self.applied.is_none() || self.applied().is_some()
    }

    /// Those that the record no longer needs. They will never change again.
    pub fn archivable(&self) -> impl Iterator<Item = &Revision> {
        self.ended.iter().filter(|revision| Some(revision.number) != self.applied)
    }

    pub fn forget(&mut self, archived: u64) {
        self.ended.retain(|revision| revision.number != archived);
    }

    /// Of several that wait, the latest wins.
    pub fn enqueue(&mut self, revision: Revision) {
        if let Some(overtaken) = self.waiting.replace(revision) {
            self.retire(overtaken);
        }
    }

    /// False if none was waiting.
    pub fn start_waiting(&mut self) -> bool {
        let Some(next) = self.waiting.take() else { return false };
        let previous = std::mem::replace(&mut self.current, next);
        self.retire(previous);
        true
    }

    pub fn end_current(&mut self, outcome: RevisionOutcome) {
        self.current.end(outcome);
    }

    pub(super) fn apply_current(&mut self) {
        self.applied = Some(self.current.number);
    }

    /// As if nothing had been asked for since the applied one, and that were being repaired.
    pub(super) fn rewound(&self) -> Self {
        let mut current = self.applied().unwrap_or(&self.current).clone();
        if let Intent::Deploy { consent } = &mut current.intent {
            *consent = Consent { repair: true, ..Consent::default() };
        }
        Self { applied: self.applied, ..Self::starting_with(current) }
    }

    fn retire(&mut self, mut revision: Revision) {
        revision.end(RevisionOutcome::Superseded);
        self.ended.push(revision);
    }
}
