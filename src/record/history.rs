//! Revisions as people read them: who asked, what changed, and how each ended.

use std::collections::HashMap;

use serde::Serialize;
use serde_json::json;

use super::{Revision, RevisionOutcome};
use crate::clock::Time;
use crate::spec::SpecChange;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HistoryEntry {
    pub revision: u64,
    pub action: &'static str,
    pub outcome: Option<RevisionOutcome>,
    pub requested_by: String,
    pub requested_at: Time,
    /// From the spec of the last revision before it that was not refused.
    pub changes: Vec<SpecChange>,
    /// The last revision that reached ready with the spec that these changes go back to.
    pub restores: Option<u64>,
}

impl HistoryEntry {
    /// Both lists have the oldest first.
    pub fn all(revisions: &[Revision]) -> Vec<Self> {
        let (mut entries, mut earlier, mut ready) = (Vec::new(), None, HashMap::new());
        for revision in revisions {
            let since = earlier.filter(|_| !revision.is_destroy());
            let changes = since.map(|spec| revision.spec.changes_since(spec)).unwrap_or_default();
            let spec = json!(revision.spec).to_string();
            entries.push(Self {
                revision: revision.number,
                action: if revision.is_destroy() { "destroy" } else { "deploy" },
                outcome: revision.outcome,
                requested_by: revision.requested_by.clone(),
                requested_at: revision.requested_at,
                restores: ready.get(&spec).copied().filter(|_| !changes.is_empty()),
                changes,
            });
            if revision.outcome == Some(RevisionOutcome::Ready) {
                ready.insert(spec, revision.number);
            }
            if revision.outcome != Some(RevisionOutcome::Refused) {
                earlier = Some(&revision.spec);
            }
        }
        entries
    }

    pub fn outcome_in_words(&self) -> String {
        self.outcome.map_or("under way".to_owned(), |outcome| outcome.to_string())
    }

    /// No more than `most`, and then a count of the rest.
    pub fn changes_in_words(&self, most: usize) -> Vec<String> {
        let more = self.changes.len().checked_sub(most).filter(|more| *more > 0);
        let shown = self.changes.iter().take(most).map(ToString::to_string);
        let back = self.restores.map(|number| format!("back to the spec of revision {number}"));
        back.into_iter().chain(shown).chain(more.map(|more| format!("and {more} more"))).collect()
    }
}
