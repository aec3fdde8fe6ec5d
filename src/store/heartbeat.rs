//! Shows whether a command still drives a deployment. A waiting stage writes nothing, so the record
//! alone cannot tell a slow operation from a command that was killed.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::time::Duration;

use futures::future::join_all;
use serde_json::json;

use super::{READS_AT_ONCE, Records, StoreError};
use crate::clock::{Clock, Time};
use crate::record::{Driver, Key, Summary};

const INTERVAL: Duration = Duration::from_secs(5);
/// How long a heartbeat, or a write of the record, counts as a sign of life.
const LIFETIME: Duration = Duration::from_secs(15);
/// A build may pull an image or wait for a machine between two of its `keelway stage` steps.
const BETWEEN_STEPS: Duration = Duration::from_mins(5);

impl Records {
    /// Renews the heartbeat until it is dropped.
    pub async fn send_heartbeats(&self, key: &Key, clock: &dyn Clock) -> Infallible {
        loop {
            clock.sleep(INTERVAL).await;
            self.set_driven_until(key, clock.now() + LIFETIME).await;
        }
    }

    /// Only status reports depend on it, so a failure does not stop the work.
    pub async fn set_driven_until(&self, key: &Key, time: Time) {
        let name = heartbeat_name(key);
        let write = async {
            let (_, over) = self.read_or_default::<Option<Time>>(&name).await?;
            self.store().write(&name, json!(time).to_string().into(), None, over).await
        };
        if let Err::<(), StoreError>(error) = write.await {
            tracing::debug!(%error, "a heartbeat was not written");
        }
    }

    pub async fn abandoned(&self, deployments: &[Summary], now: Time) -> BTreeSet<Key> {
        let mut found = BTreeSet::new();
        for some in deployments.chunks(READS_AT_ONCE) {
            let answers =
                join_all(some.iter().map(|summary| self.is_abandoned(summary, now))).await;
            let abandoned = some.iter().zip(answers).filter(|(_, is_abandoned)| *is_abandoned);
            found.extend(abandoned.map(|(summary, _)| summary.key.clone()));
        }
        found
    }

    /// Whether it is under way with no command to advance it. False if that cannot be read.
    pub async fn is_abandoned(&self, deployment: &Summary, now: Time) -> bool {
        let Summary { key, phase, driver, updated_at, .. } = deployment;
        if !phase.is_in_flight() || *driver == Driver::Service {
            return false;
        }
        let heartbeat = self.read_or_default::<Option<Time>>(&heartbeat_name(key)).await;
        let pause = if *driver == Driver::Stepped { BETWEEN_STEPS } else { Duration::ZERO };
        heartbeat.is_ok_and(|(until, _)| {
            now > until.filter(|until| until >= updated_at).unwrap_or(*updated_at + LIFETIME)
                + pause
        })
    }
}

fn heartbeat_name(key: &Key) -> String {
    format!("heartbeats/{key}.json")
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::store::Folder;

    #[tokio::test]
    async fn a_deployment_is_abandoned_once_its_last_sign_of_life_has_run_out() {
        let folder = tempfile::tempdir().unwrap();
        let records = Records::new(Arc::new(Folder::new(folder.path().into())));
        let at = |seconds| Time::UNIX_EPOCH + Duration::from_secs(seconds);
        for (driver, phase, heartbeat, last_driven) in [
            ("direct", "deploying", None, Some(115)),
            ("direct", "destroying", Some(50), Some(115)),
            ("direct", "deploying", Some(101), Some(101)),
            ("direct", "deploying", Some(900), Some(900)),
            ("stepped", "deploying", Some(900), Some(1200)),
            ("service", "deploying", Some(900), None),
            ("direct", "failed", Some(900), None),
        ] {
            let summary = json!({"project": "acme-ml", "name": "lab", "location": "us-central1",
                "phase": phase, "driver": driver, "revision": 1, "updatedAt": at(100)});
            let summary: Summary = serde_json::from_value(summary).unwrap();
            if let Some(until) = heartbeat {
                records.set_driven_until(&summary.key, at(until)).await;
            }
            let last = last_driven.unwrap_or(100_000);
            assert!(!records.is_abandoned(&summary, at(last)).await, "{summary:?}");
            assert_eq!(records.is_abandoned(&summary, at(last + 1)).await, last_driven.is_some());
        }
    }
}
