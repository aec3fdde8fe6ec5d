//! Looks for drift on a schedule. It reports, and repairs nothing.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::{StreamExt, stream};

use super::commit::Writer;
use super::{Engine, EngineError};
use crate::clock::Time;
use crate::events::{Milestone, StageEvent};
use crate::ids::sha256;
use crate::record::{DriftCheck, Key, Phase, Record, Summary};

const MOST_IN_A_SWEEP: usize = 64;
/// Those of one project go one at a time, as they share its rate quotas.
const PROJECTS_AT_ONCE: usize = 4;

impl Engine {
    /// Begins none after `last_start`. What is left over comes first in the next sweep.
    pub(super) async fn watch_drift(&self, all: &[Summary], last_start: Time) {
        let Some(interval) = self.timing.drift_interval else { return };
        let now = self.clock.now();
        let mut due = Vec::new();
        for summary in all.iter().filter(|summary| summary.driver == self.driver) {
            let at = next_check(&summary.key, summary.updated_at, interval);
            if (summary.phase == Phase::Ready || summary.stands_ready) && at <= now {
                due.push((at, &summary.key));
            }
        }
        due.sort();
        let mut by_project: BTreeMap<_, Vec<&Key>> = BTreeMap::new();
        for (_, key) in due.into_iter().take(MOST_IN_A_SWEEP) {
            by_project.entry(&key.project).or_default().push(key);
        }
        let mut turns = Vec::new();
        for keys in by_project.into_values() {
            turns.push(self.check_in_turn(keys, last_start));
        }
        stream::iter(turns).buffer_unordered(PROJECTS_AT_ONCE).count().await;
    }

    async fn check_in_turn(&self, keys: Vec<&Key>, last_start: Time) {
        for key in keys {
            if self.clock.now() < last_start
                && let Err(error) = Box::pin(self.check_drift(key)).await
            {
                tracing::error!(deployment = %key, %error, "the sweep could not check it for drift");
            }
        }
    }

    async fn check_drift(&self, key: &Key) -> Result<(), EngineError> {
        let Some(record) = self.records.get(key).await?.filter(Record::stands_ready) else {
            return Ok(());
        };
        let found = self.drift(&record.as_applied()).await?;
        let found = found.into_iter().map(|drift| (drift.resource, drift.state)).collect();
        let check = DriftCheck { checked_at: self.clock.now(), found };
        // What a deploy has changed meanwhile is no drift.
        let is_same = |now: &Record| now.latest_revision() == record.latest_revision();
        let was_told = |drift| record.drift.iter().any(|old| old.drifted().any(|it| it == drift));
        if !check.drifted().all(was_told) {
            if !self.records.get(key).await?.as_ref().is_some_and(is_same) {
                return Ok(());
            }
            // Before the write, so that a crash repeats the event and does not lose it.
            let mut event = StageEvent::new(Milestone::DeploymentDrifted, &record);
            event.about.drifted = Some(check.drifted().map(|(id, _)| id.clone()).collect());
            event.about.checked_at = Some(check.checked_at);
            // The alert on drift looks for this message.
            tracing::warn!(deployment = %key, "{}", event.milestone);
            self.bus.publish(&event).await?;
        }
        let noted = |now: Record| Record { drift: Some(check.clone()), ..now };
        self.commit(key, Writer::Plain, |now| Ok(now.filter(is_same).map(noted))).await.map(drop)
    }
}

/// Each deployment has its own moment in the interval, so that those made together are spread out.
fn next_check(key: &Key, last_write: Time, interval: Duration) -> Time {
    let [a, b, c, d, ..] = sha256(key.to_string());
    let length = i64::try_from(interval.as_millis()).unwrap_or(i64::MAX).max(1);
    let earliest = last_write + interval / 2;
    let moment = i64::from(u32::from_le_bytes([a, b, c, d]));
    let wait = (moment - earliest.timestamp_millis()).rem_euclid(length);
    earliest + Duration::from_millis(wait.unsigned_abs())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn deployments_made_together_are_checked_apart_and_then_once_in_each_interval() {
        let (made, interval) =
            (Time::from_timestamp(1_800_000_000, 0).unwrap(), Duration::from_hours(6));
        let mut in_a_sweep: BTreeMap<i64, usize> = BTreeMap::new();
        for number in 0..1000 {
            let key = Key::of_file(&format!("acme-ml/d{number}.json")).unwrap();
            let first = next_check(&key, made, interval);
            assert_eq!(
                next_check(&key, first + Duration::from_mins(5), interval),
                first + interval
            );
            *in_a_sweep.entry(first.timestamp() / 300).or_default() += 1;
        }
        assert!(in_a_sweep.values().all(|count| *count <= MOST_IN_A_SWEEP / 2), "{in_a_sweep:?}");
    }
}
