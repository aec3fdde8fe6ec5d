//! The service's answers to requests: the copies that publishers read, and the pruning of old ones.
//!
//! A receipt is what keeps a repeat from acting again. So before any goes, the store notes a time,
//! and a request that was sent before it is refused.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};

use super::records::receipt_name;
use super::{Records, StoreError};
use crate::clock::Time;
use crate::ids::digest;
use crate::record::{RequestId, Verdict};
use crate::spec::ProjectId;

/// Pub/Sub keeps a message for 31 days at most.
const KEPT: Duration = Duration::from_hours(35 * 24);
/// A sender's clock may be ahead of the store's.
const CLOCK_SKEW: Duration = Duration::from_hours(24);
const HORIZON: &str = "requests-pruned.json";
const MOST_AT_A_TIME: usize = 1_000;
const DELETES_AT_ONCE: usize = 32;

/// Whatever was sent since still has its receipt after a pruning at `now`.
fn horizon(now: Time) -> Time {
    now - KEPT + CLOCK_SKEW
}

fn reason_name(project: &ProjectId, id: &RequestId) -> String {
    format!("rejected/{project}/{}.json", digest(&id.0))
}

impl Records {
    /// For the project's publishers, who may not read the receipts of all projects.
    pub async fn save_reason(
        &self,
        project: &ProjectId,
        id: &RequestId,
        reason: &str,
    ) -> Result<(), StoreError> {
        let bytes = serde_json::json!(reason).to_string().into();
        self.store().write_once(&reason_name(project, id), bytes).await
    }

    /// Why the service rejected a request about `project`, if it has.
    pub async fn reason_for_rejecting(
        &self,
        project: &ProjectId,
        id: &RequestId,
    ) -> Result<Option<String>, StoreError> {
        match self.receipts(id).await.map(|mut receipts| receipts.pop()) {
            Ok(latest) => Ok(latest.and_then(|receipt| match receipt.verdict {
                Verdict::Rejected { reason } => Some(reason),
                Verdict::Accepted { .. } => None,
            })),
            Err(_) => Ok(self.read_or_default(&reason_name(project, id)).await?.0),
        }
    }

    /// Whether a request that has no receipt may have been answered all the same.
    pub async fn may_have_pruned(&self, sent_at: Time, now: Time) -> Result<bool, StoreError> {
        if sent_at >= horizon(now) {
            return Ok(false);
        }
        let Some(noted) = self.store().read(HORIZON).await? else { return Ok(false) };
        Ok(sent_at < serde_json::from_slice(&noted.bytes).unwrap_or(horizon(now)))
    }

    /// Keeps the receipts of `in_use` however old. Returns whether more are due.
    pub async fn prune_receipts(
        &self,
        now: Time,
        in_use: &[RequestId],
    ) -> Result<bool, StoreError> {
        let store = self.store();
        let in_use: BTreeSet<String> = in_use.iter().map(receipt_name).collect();
        let mut due = Vec::new();
        for folder in ["requests", "rejected", "early-destroys"] {
            due.extend(store.written_before(folder, now - KEPT).await?);
        }
        due.retain(|(name, _)| !in_use.contains(name));
        if due.is_empty() {
            return Ok(false);
        }
        self.raise_time(HORIZON, horizon(now)).await?;
        let batch = due.iter().take(MOST_AT_A_TIME);
        let deletes: Vec<_> =
            batch.map(|(name, generation)| store.delete(name, *generation)).collect();
        stream::iter(deletes).buffer_unordered(DELETES_AT_ONCE).try_collect::<()>().await?;
        Ok(due.len() > MOST_AT_A_TIME)
    }
}
