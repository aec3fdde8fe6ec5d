//! Makes up for lost events and timers, minds expiries, tries failed destroys again, and looks for drift.

use futures::future::join_all;
use futures::{StreamExt, stream};

use super::{Engine, EngineError, stage_order};
use crate::clock::Time;
use crate::record::{Key, SWEEP_HORIZON, Stage};
use crate::store::Listing;

const DEPLOYMENTS_AT_ONCE: usize = 16;

impl Engine {
    /// Sets timers for every unfinished deployment, and returns how many it could. Timers may be
    /// what is broken, so it then takes a step itself, for as many as it has time for.
    pub async fn sweep(&self, listing: &Listing) -> usize {
        for error in &listing.unreadable {
            tracing::error!(%error, "the sweep passed over a record");
        }
        let mut unfinished: Vec<_> = listing
            .deployments
            .iter()
            .filter(|summary| summary.phase.is_in_flight() && summary.driver == self.driver)
            .collect();
        unfinished.sort_by_key(|summary| summary.updated_at);
        let last_start = self.clock.now() + self.timing.budget();
        let woken = each(
            unfinished.iter().map(|summary| (&summary.key, self.resume(&summary.key))).collect(),
        )
        .await;
        let soon = self.clock.now() + SWEEP_HORIZON;
        let expiring = listing
            .deployments
            .iter()
            .filter(|summary| summary.next_expiry_step.is_some_and(|due| due <= soon));
        each(expiring.map(|summary| (&summary.key, self.mind_expiry(&summary.key))).collect())
            .await;
        let failed = listing.deployments.iter().filter(|summary| {
            let due = summary.failed_destroy.map(|failed| self.retry_time(failed));
            summary.driver == self.driver && due.is_some_and(|due| due <= self.clock.now())
        });
        each(failed.map(|summary| (&summary.key, self.retry_destroy(&summary.key))).collect())
            .await;
        each(
            unfinished
                .iter()
                .map(|summary| (&summary.key, self.nudge(&summary.key, last_start)))
                .collect(),
        )
        .await;
        self.watch_drift(&listing.deployments, last_start).await;
        woken
    }

    /// One step for each stage that can run, and for each that those free.
    async fn nudge(&self, key: &Key, last_start: Time) -> Result<(), EngineError> {
        let mut stepped: Vec<Stage> = Vec::new();
        while self.clock.now() < last_start {
            let Some(record) =
                self.records.get(key).await?.filter(|record| record.driver == self.driver)
            else {
                break;
            };
            let is_due = |stage: &Stage| {
                stage_order::is_runnable(&record, *stage) && !stepped.contains(stage)
            };
            let due: Vec<Stage> = record.stages.keys().copied().filter(is_due).collect();
            if due.is_empty() {
                break;
            }
            let steps =
                join_all(due.iter().map(|stage| self.advance(record.clone(), *stage))).await;
            steps.into_iter().try_for_each(|step| step.map(drop))?;
            stepped.extend(due);
        }
        Ok(())
    }
}

/// How many succeeded. One that fails does not hold up the rest.
async fn each(work: Vec<(&Key, impl Future<Output = Result<(), EngineError>>)>) -> usize {
    let (keys, calls): (Vec<_>, Vec<_>) = work.into_iter().unzip();
    let results: Vec<_> = stream::iter(calls).buffered(DEPLOYMENTS_AT_ONCE).collect().await;
    for (key, error) in
        keys.iter().zip(&results).filter_map(|(key, result)| Some((key, result.as_ref().err()?)))
    {
        tracing::error!(deployment = %key, %error, "the sweep could not advance it");
    }
    results.iter().flatten().count()
}
