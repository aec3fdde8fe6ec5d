//! A destroy's receipt: what went, what stayed, and what still bills.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Class, Inventory, Record, ResourceId, Retention};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fate {
    Removed,
    /// It was never ours, or others still use it.
    Left,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DestroyReceipt<'a> {
    pub removed: Vec<&'a ResourceId>,
    /// Data, and what it needs. The next deployment of this name inherits it.
    pub kept: Vec<&'a ResourceId>,
    /// What was never this deployment's, or is still used by others.
    pub left: Vec<&'a ResourceId>,
    /// What is still to be removed. Empty once the deployment is destroyed.
    pub remaining: Vec<&'a ResourceId>,
    /// Of what is kept, remaining or left behind.
    pub still_billing: Vec<Charge<'a>>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Charge<'a> {
    pub resource: &'a ResourceId,
    #[serde(rename = "for")]
    pub what: &'a str,
}

impl Record {
    /// Adds users' data that a removal has come upon. What is known of it already is brought up to date.
    pub fn add_user_data(&mut self, found: &Inventory) {
        if found.is_empty() {
            return;
        }
        // A volume of the spec can also be reached through a user's own claim.
        let recorded: BTreeSet<String> =
            self.inventory.values().filter_map(|entry| entry.cloud_id.clone()).collect();
        for (id, found) in found {
            if found.meta.known_as.as_ref().is_some_and(|name| recorded.contains(name))
                || self.departed.get(id) == Some(&Fate::Removed)
                || self.inventory.get(id).is_some_and(|entry| entry.class == Class::Borrowed)
            {
                continue;
            }
            let entry = self.inventory.entry(id.clone()).or_insert_with(|| found.clone());
            if found.meta.retention != Retention::Unknown {
                (entry.class, entry.meta) = (found.class, found.meta.clone());
                entry.cloud_id.clone_from(&found.cloud_id);
            }
        }
    }

    pub fn destroy_receipt(&self) -> Option<DestroyReceipt<'_>> {
        let met = |fate: Fate| {
            self.departed.iter().filter(|(_, met)| **met == fate).map(|(id, _)| id).collect()
        };
        let ours = || {
            self.inventory
                .iter()
                .filter(|(_, entry)| entry.class != Class::Borrowed && !entry.meta.hidden)
        };
        let charges = ours().filter_map(|(resource, entry)| {
            Some(Charge { resource, what: entry.meta.bills.as_deref()? })
        });
        let strays = self
            .left_billing
            .iter()
            .flat_map(|(resource, all)| all.iter().map(move |what| Charge { resource, what }));
        self.is_destroy().then(|| DestroyReceipt {
            removed: met(Fate::Removed),
            kept: self.kept().collect(),
            left: met(Fate::Left),
            remaining: ours()
                .filter(|(_, entry)| entry.class != Class::Kept)
                .map(|(id, _)| id)
                .collect(),
            still_billing: charges.chain(strays).collect(),
        })
    }
}
