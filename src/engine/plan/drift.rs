//! How the cloud has come to differ from a deployment's applied spec.

use serde::Serialize;

use crate::engine::{Action, Plan};
use crate::record::{DriftState, Record, ResourceId};
use crate::resources::Change;

#[derive(Debug, Serialize)]
pub struct Drift {
    pub resource: ResourceId,
    pub state: DriftState,
    pub detail: String,
    /// From what is there to what the spec asks for.
    pub changes: Vec<Change>,
}

impl Plan {
    /// For a plan of the applied spec.
    pub fn into_drift(self, record: &Record) -> Vec<Drift> {
        // What only a newer build asks for was never there to go missing.
        let made =
            self.items.into_iter().filter(|item| record.inventory.contains_key(&item.resource));
        let differing = made.filter_map(|mut item| {
            if !item.changes.is_empty() && item.changes.iter().all(|change| change.is_new) {
                return None;
            }
            item.changes.retain(|change| !change.is_new);
            let (state, detail) = match item.action {
                Action::Create => (DriftState::Missing, String::new()),
                Action::Unknown => (DriftState::Unknown, item.summary),
                _ => (DriftState::Edited, String::new()),
            };
            Some(Drift { resource: item.resource, state, detail, changes: item.changes })
        });
        let broken = self
            .problems
            .into_iter()
            .map(|problem| (problem.resource, problem.reason))
            .chain(self.broken);
        let broken = broken.map(|(resource, detail)| Drift {
            resource,
            state: DriftState::Broken,
            detail,
            changes: Vec::new(),
        });
        differing.chain(broken).collect()
    }
}
