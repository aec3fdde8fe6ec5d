//! What a listing, the sweep and other deployments need to know of a record.

use std::collections::BTreeSet;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Bounds, Class, Driver, Entry, IntakeObject, Key, Phase, Record, ResourceId, Retention, Revision,
};
use crate::clock::Time;

/// Stored beside the record in the same write, so that a listing needs no read per deployment.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(description = "A deployment in a list.")]
pub struct Summary {
    #[serde(flatten)]
    pub key: Key,
    pub location: String,
    pub phase: Phase,
    /// Whether the revision that `phase` is about is a destroy.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_destroy: bool,
    pub driver: Driver,
    pub revision: u64,
    #[schemars(with = "String")]
    pub updated_at: Time,
    #[schemars(with = "Option<String>")]
    pub expires_at: Option<Time>,
    /// What bills now. It is left out if no prices were read.
    pub cost: Option<CostSummary>,
    /// As of the service's last look.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_drifted: bool,
    #[schemars(skip)]
    pub most_hourly: Option<f64>,
    /// When its deploy began, until that has passed preflight.
    #[schemars(skip)]
    pub in_preflight_since: Option<Time>,
    /// Although its phase is another.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[schemars(skip)]
    pub stands_ready: bool,
    #[schemars(skip)]
    pub next_expiry_step: Option<Time>,
    /// Fingerprints of what it borrows, so that the owner does not delete those.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    #[schemars(skip)]
    pub borrows: BTreeSet<String>,
    /// Fingerprints of its grants, which other deployments may need too.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    #[schemars(skip)]
    pub contributes: BTreeSet<String>,
    /// Fingerprints of what it adopted, some of which can bear no mark.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    #[schemars(skip)]
    pub adopted: BTreeSet<String>,
    #[schemars(skip)]
    pub intake_object: Option<IntakeObject>,
    /// Whether `borrows` also has what its spec names and its stages have not reached.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[schemars(skip)]
    pub has_all_borrows: bool,
    /// What its kept data needs of others', each with its project.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    #[schemars(skip)]
    pub kept_needs: BTreeSet<(String, ResourceId)>,
    #[schemars(skip)]
    pub failed_destroy: Option<FailedDestroy>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CostSummary {
    pub currency: String,
    pub hourly: Bounds,
    /// How many things bill that `hourly` leaves out.
    pub unpriced: usize,
}

impl fmt::Display for CostSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.hourly, self.currency)?;
        if self.unpriced > 0 { write!(f, " + {} unpriced", self.unpriced) } else { Ok(()) }
    }
}

/// A destroy that failed for a cause that may pass.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct FailedDestroy {
    pub at: Time,
    /// In a row.
    pub tries: u32,
}

impl Summary {
    /// The phase, in words that tell a failed destroy from a failed deploy.
    pub fn state(&self) -> String {
        match self.phase {
            Phase::Failed if self.is_destroy => "destroy failed".to_owned(),
            phase => phase.to_string(),
        }
    }

    /// Without what only the engine reads.
    pub fn for_users(self) -> Self {
        let [borrows, contributes, adopted] = Default::default();
        Self {
            borrows,
            contributes,
            adopted,
            intake_object: None,
            next_expiry_step: None,
            has_all_borrows: false,
            kept_needs: BTreeSet::new(),
            failed_destroy: None,
            most_hourly: None,
            in_preflight_since: None,
            stands_ready: false,
            ..self
        }
    }
}

impl Record {
    /// The revisions whose specs say what it uses: the applied one, and any that may yet be.
    pub fn revisions_in_force(&self) -> impl Iterator<Item = &Revision> {
        let open = [Some(self.revisions.current()), self.waiting()].into_iter().flatten();
        open.filter(|revision| revision.outcome.is_none()).chain(self.revisions.applied())
    }

    pub fn failed_destroy(&self) -> Option<FailedDestroy> {
        let may_pass = self.phase == Phase::Failed
            && self.is_destroy()
            && self.failures().any(|(_, failure)| failure.may_pass);
        let tries = self.revisions.current().earlier_tries.saturating_add(1);
        Some(FailedDestroy { at: self.finished_at.filter(|_| may_pass)?, tries })
    }

    /// Kept data uses nothing of others' but a network.
    fn kept_needs(&self) -> BTreeSet<(String, ResourceId)> {
        let spec = self.applied_spec();
        let project = match &self.choices.existing_cluster {
            Some(cluster) => cluster.network_project.clone(),
            None => spec.network.project.as_ref().unwrap_or(&spec.project).to_string(),
        };
        let is_others = |id: &&ResourceId| {
            self.inventory.get(id).is_none_or(|entry| entry.class == Class::Borrowed)
        };
        let is_kept =
            |entry: &&Entry| entry.class == Class::Kept || entry.meta.retention == Retention::Keep;
        let kept = self.inventory.values().filter(is_kept);
        let needs = kept.flat_map(|entry| entry.meta.edges.used()).filter(is_others);
        needs.map(|id| (project.clone(), id.clone())).collect()
    }

    /// The most that an hour may cost with no further request. None if a part has no price.
    pub fn most_hourly(&self) -> Option<f64> {
        let (prices, cost) =
            (self.choices.prices.as_ref().filter(|_| !self.is_destroy()), self.cost_now());
        let now = cost.hourly.unwrap_or_default().max;
        cost.missing()
            .next()
            .is_none()
            .then(|| prices.map_or(now, |prices| prices.accepted.max(now)))
    }

    pub fn summary(&self) -> Summary {
        let cost = self.cost_now();
        let unpriced = cost.unpriced.len();
        let is_in_preflight =
            self.phase == Phase::Deploying && !self.revisions.is_current_applied();
        let of_class = |class: Class| -> BTreeSet<String> {
            let entries = self.inventory.iter().filter(move |(_, entry)| entry.class == class);
            entries.map(|(id, entry)| entry.fingerprint(id)).collect()
        };
        let named = || self.revisions_in_force().map(|revision| revision.borrows.as_ref());
        let mut borrows = of_class(Class::Borrowed);
        borrows.extend(named().flatten().flatten().cloned());
        Summary {
            key: self.key(),
            location: self.applied_spec().location.to_string(),
            phase: self.phase,
            is_destroy: self.is_destroy(),
            driver: self.driver,
            revision: self.revision(),
            updated_at: self.updated_at,
            expires_at: self.expiry().map(|expiry| expiry.at),
            cost: (cost.currency.zip(cost.hourly)).map(|(currency, hourly)| CostSummary {
                currency,
                hourly,
                unpriced,
            }),
            has_drifted: self.drift.iter().any(|check| check.drifted().next().is_some()),
            most_hourly: self.most_hourly(),
            in_preflight_since: is_in_preflight.then_some(self.started_at),
            stands_ready: self.stands_ready() && self.phase != Phase::Ready,
            next_expiry_step: self.next_expiry_step(),
            borrows,
            has_all_borrows: named().all(|borrows| borrows.is_some()),
            kept_needs: self.kept_needs(),
            failed_destroy: self.failed_destroy(),
            // A deployment on its way out needs its grants no longer.
            contributes: if self.is_destroy() {
                BTreeSet::new()
            } else {
                of_class(Class::Contributed)
            },
            adopted: (self.inventory.iter().filter(|(_, entry)| entry.adopted.is_some()))
                .map(|(id, entry)| entry.fingerprint(id))
                .collect(),
            intake_object: self.intake_object.clone(),
        }
    }
}
