//! The one stored document of a deployment. Its JSON is a promise to users: see `FORMAT`.

mod capacity;
mod check;
mod choices;
mod cost;
mod drift_check;
mod edges;
mod history;
mod inventory;
mod lifetime;
mod migration;
mod outputs;
mod prices;
mod progress;
mod receipt;
mod request;
mod resource_id;
mod revision;
mod safeguards;
mod status;
mod summary;
mod usage;

use std::collections::{BTreeMap, BTreeSet};

use derive_more::Display;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::clock::Time;
use crate::spec::{Name, ProjectId, Spec};
pub use capacity::*;
pub use check::*;
pub use choices::*;
pub use cost::*;
pub use drift_check::*;
pub use edges::*;
pub use history::HistoryEntry;
pub use inventory::*;
pub use lifetime::*;
pub use migration::OpenError;
pub use outputs::*;
pub use prices::*;
pub use progress::*;
pub use receipt::*;
pub use request::*;
pub use resource_id::*;
pub use revision::*;
pub use safeguards::Safeguards;
pub use status::Status;
pub use summary::{FailedDestroy, Summary};
pub use usage::*;

/// Of the record's layout: its stages, and its fields outside the spec. A new spec field or kind does
/// not raise it, since an older build refuses only the records that use one.
pub const FORMAT: u32 = 2;

#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema, Display,
)]
#[display("{project}/{name}")]
pub struct Key {
    pub project: ProjectId,
    pub name: Name,
}

impl Key {
    pub fn of(spec: &Spec) -> Self {
        Self { project: spec.project.clone(), name: spec.name.clone() }
    }

    /// From `PROJECT/NAME.json`.
    pub fn of_file(path: &str) -> Option<Self> {
        let (project, name) = path.strip_suffix(".json")?.split_once('/')?;
        Some(Self { project: project.parse().ok()?, name: name.parse().ok()? })
    }
}

/// Tells one deployment from an earlier one of the same name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display)]
pub struct Uid(pub String);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Phase {
    Deploying,
    Ready,
    Failed,
    Destroying,
    Destroyed,
}

impl Phase {
    pub fn is_in_flight(self) -> bool {
        matches!(self, Self::Deploying | Self::Destroying)
    }
}

/// Who advances the deployment. The latest request decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Driver {
    Service,
    Direct,
    /// By `keelway stage`, one stage for each command.
    Stepped,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub format: u32,
    pub uid: Uid,
    /// The store that holds it. New resources name it, so that others can find their record.
    pub place: String,
    /// An id for each time that it was moved, by which an interrupted move knows that it arrived.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub moves: Vec<String>,
    pub revisions: Revisions,
    pub safeguards: Safeguards,
    /// Of the current revision.
    pub phase: Phase,
    pub driver: Driver,
    pub requests: Vec<Admitted>,
    /// When the last of them was sent. An earlier one that arrives later is refused.
    pub last_sent_at: Option<Time>,
    pub intake_object: Option<IntakeObject>,
    pub started_at: Time,
    pub finished_at: Option<Time>,
    pub updated_at: Time,
    /// When an API was last enabled or a role granted. A 403 soon after may only be delay.
    pub access_changed_at: Option<Time>,
    #[serde(default)]
    pub lifetime: Lifetime,
    pub choices: Choices,
    /// What is deleted and made again.
    pub replacing: BTreeSet<ResourceId>,
    /// What stays although it is no longer wanted, by the other deployment whose kept data needs it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub needed_by: BTreeMap<ResourceId, Key>,
    pub stages: BTreeMap<Stage, StageRecord>,
    pub inventory: Inventory,
    /// What has left the inventory in this revision, or in the tries of this destroy.
    pub departed: BTreeMap<ResourceId, Fate>,
    /// What those have left behind that still bills.
    pub left_billing: BTreeMap<ResourceId, BTreeSet<String>>,
    pub warnings: Vec<String>,
    pub outputs: Outputs,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub drift: Option<DriftCheck>,
}

impl Record {
    pub fn key(&self) -> Key {
        Key::of(self.spec())
    }

    /// The current revision's number.
    pub fn revision(&self) -> u64 {
        self.revisions.current().number
    }

    /// The current revision's, which preflight may not have passed. See `applied_spec`.
    pub fn spec(&self) -> &Spec {
        &self.revisions.current().spec
    }

    pub fn intent(&self) -> &Intent {
        &self.revisions.current().intent
    }

    pub fn waiting(&self) -> Option<&Revision> {
        self.revisions.waiting()
    }

    pub fn is_destroy(&self) -> bool {
        self.revisions.current().is_destroy()
    }

    /// Counts a request that waits its turn. `expectRevision` is held against this.
    pub fn latest_revision(&self) -> u64 {
        self.revisions.requested().number
    }

    /// What the cloud was last made to match, or else all that has been asked for.
    pub fn applied_spec(&self) -> &Spec {
        self.revisions.applied().map_or(self.spec(), |applied| &applied.spec)
    }

    /// The applied spec, unless there is none or what it made has been destroyed.
    pub fn deployed_spec(&self) -> Option<&Spec> {
        let applied = self.revisions.applied()?;
        (applied.outcome != Some(RevisionOutcome::Destroyed)).then_some(&applied.spec)
    }

    /// As a repair of the applied revision would read the cloud. It is never stored.
    pub fn as_applied(&self) -> Self {
        Self { revisions: self.revisions.rewound(), ..self.clone() }
    }

    /// What was last asked for, if it is not done yet. It holds only for the record as it is now.
    pub fn unfinished_request(&self) -> Option<RequestBody> {
        if self.waiting().is_none() && matches!(self.phase, Phase::Ready | Phase::Destroyed) {
            return None;
        }
        let Revision { number, intent, spec, .. } = self.revisions.requested().clone();
        let expect_revision = Some(number);
        Some(match intent {
            Intent::Deploy { mut consent } => {
                // Once preflight has acted on it, a repeat would give up what was obtained since.
                if self.waiting().is_none() && self.revisions.is_current_applied() {
                    consent.reacquire.clear();
                }
                RequestBody::Deploy { spec: Box::new(spec), consent, expect_revision }
            }
            Intent::Destroy { delete_data, allow_delete } => {
                let expect_uid = Some(self.uid.clone());
                RequestBody::Destroy {
                    key: self.key(),
                    delete_data,
                    allow_delete,
                    expect_uid,
                    expect_revision,
                }
            }
        })
    }

    /// The applied revision reached ready, and no later one is under way.
    pub fn stands_ready(&self) -> bool {
        let outcome = self.revisions.applied().and_then(|applied| applied.outcome);
        outcome == Some(RevisionOutcome::Ready) && !self.phase.is_in_flight()
    }

    /// Whether the latest request was for that plan of that spec. Some or all of it is then done.
    pub fn was_asked_for(&self, spec: &Spec, again: &Consent) -> bool {
        let Revision { intent, spec: asked, .. } = self.revisions.requested();
        let is_same = |first: &Consent| {
            (&first.expect_plan, &first.allow_replace, &first.allow_delete, first.adopt)
                == (&again.expect_plan, &again.allow_replace, &again.allow_delete, again.adopt)
        };
        asked == spec && matches!(intent, Intent::Deploy { consent } if is_same(consent))
    }

    /// None for a destroy.
    pub fn consent(&self) -> Option<&Consent> {
        match self.intent() {
            Intent::Deploy { consent } => Some(consent),
            Intent::Destroy { .. } => None,
        }
    }

    pub fn is_repair(&self) -> bool {
        self.consent().is_some_and(|consent| consent.repair)
    }

    pub fn adopts(&self) -> bool {
        self.consent().is_some_and(|consent| consent.adopt)
    }

    /// A destroy is its own consent.
    pub fn may_stop_jobs_of(&self, id: &ResourceId) -> bool {
        self.consent().is_none_or(|consent| consent.allow_interrupt || consent.names(id))
    }

    pub fn failures(&self) -> impl Iterator<Item = (Stage, &Failure)> {
        self.stages.iter().flat_map(|(stage, state)| state.failures.iter().map(|f| (*stage, f)))
    }

    pub fn kept(&self) -> impl Iterator<Item = &ResourceId> {
        self.inventory.iter().filter(|(_, entry)| entry.class == Class::Kept).map(|(id, _)| id)
    }

    pub fn is_leased(&self, now: Time) -> bool {
        self.stages.values().any(|stage| stage.is_leased(now))
    }
}
