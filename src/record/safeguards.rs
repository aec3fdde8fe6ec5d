//! What accepted requests have asked not to lose. A safeguard holds from its request's admission,
//! whatever becomes of that request. Only a later revision that is applied lifts it.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Record, ResourceId, Retention};
use crate::spec::Spec;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Safeguards {
    pub deletion_protection: bool,
    /// Data with `onDestroy: keep`, whose entries may not say so yet.
    pub keep: BTreeSet<ResourceId>,
}

impl Record {
    pub fn retention(&self, id: &ResourceId) -> Option<Retention> {
        let recorded = self.inventory.get(id)?.meta.retention;
        Some(if self.safeguards.keep.contains(id) { Retention::Keep } else { recorded })
    }

    /// Such a revision takes effect even if preflight fails. Otherwise a deployment that can no
    /// longer pass preflight could never be destroyed.
    pub fn only_lifts_protection(&self) -> bool {
        let is_same = |deployed: &Spec| {
            Spec { deletion_protection: false, ..deployed.clone() }.is_restated_by(self.spec())
        };
        self.safeguards.deletion_protection
            && !self.spec().deletion_protection
            && self.waiting().is_none()
            && self.consent().is_some_and(|consent| !consent.repair)
            && self.deployed_spec().is_none_or(is_same)
    }

    /// For a revision that preflight has refused.
    pub fn lift_protection(&mut self) {
        if self.deployed_spec().is_some() {
            self.revisions.apply_current();
        }
        self.safeguards.deletion_protection = false;
    }

    /// From here on the current revision changes the cloud, and is what `get` and `drift` go by.
    pub fn apply(&mut self) {
        self.revisions.apply_current();
        // The plan was made with these, so they must outlast the revision's own removals.
        for (id, entry) in &mut self.inventory {
            if self.safeguards.keep.contains(id) {
                entry.meta.retention = Retention::Keep;
            }
        }
        if self.waiting().is_none() && !self.is_repair() {
            let deletion_protection = !self.is_destroy() && self.spec().deletion_protection;
            self.safeguards = Safeguards { deletion_protection, keep: BTreeSet::new() };
        }
        self.drop_stale_announcement();
    }
}
