//! Takes in a request or a stage event.

use futures::future::OptionFuture;
use tracing::Instrument;

use super::commit::Writer;
use super::timers::NextStep;
use super::{Engine, EngineError, Refusal, stage_order, step};
use crate::clock::Time;
use crate::events::{Milestone, StageEvent};
use crate::record::{Origin, Record, Request, RequestBody, Stage};
use crate::store::{StoreError, Stored};

/// What the store holds of a deployment as a request arrives.
pub struct Prior {
    stored: Option<Stored>,
    early_destroy: Option<Time>,
}

impl Engine {
    /// Admits a request and announces its revision. A repeat changes nothing.
    pub async fn submit(&self, request: &Request) -> Result<(), EngineError> {
        self.submit_after(self.read_for(&request.body, &request.origin).await?, request).await
    }

    /// A caller with reads of its own to make can make these beside them.
    pub async fn read_for(&self, body: &RequestBody, origin: &Origin) -> Result<Prior, StoreError> {
        let key = body.key();
        let is_ordered = matches!(
            (body, origin),
            (RequestBody::Deploy { .. }, Origin::Message { sent_at: Some(_) })
        );
        let early = OptionFuture::from(is_ordered.then(|| self.records.early_destroy(&key)));
        let (stored, early) = futures::join!(self.records.load(&key), early);
        Ok(Prior { stored: stored?, early_destroy: early.transpose()?.flatten() })
    }

    pub async fn submit_after(&self, prior: Prior, request: &Request) -> Result<(), EngineError> {
        let (key, current) =
            (request.body.key(), prior.stored.as_ref().map(|stored| stored.record.clone()));
        if current.is_none() {
            self.order_before_birth(request, prior.early_destroy).await?;
        }
        let reviewed = self.check_plan(current.as_ref(), request).await?;
        let removes_nothing = matches!(request.body, RequestBody::Extend { .. });
        if let Some(record) = self.foresee(current, request)?.filter(|_| !removes_nothing) {
            let refusals = self.refusals_to_remove(record).await?;
            if !refusals.is_empty() {
                return Err(Refusal::Losses(refusals).into());
            }
        }
        let change = self
            .commit(&key, Writer::Having(prior.stored.into()), |record| {
                let latest = record.as_ref().map_or(0, Record::latest_revision);
                match self.admit(record, request)? {
                    Some(_) if reviewed.is_some_and(|it| it != latest) => {
                        Err(Refusal::OtherPlan.into())
                    }
                    admitted => Ok(admitted),
                }
            })
            .await?;
        // No new revision was announced for a resumed, queued or repeated request.
        match change.after.as_ref().filter(|_| !change.starts_revision()) {
            Some(record) => self.wake(record).await,
            None => Ok(()),
        }
    }

    /// Holds a request to its `expectPlan`. Gives the revision on which that plan builds.
    async fn check_plan(
        &self,
        current: Option<&Record>,
        request: &Request,
    ) -> Result<Option<u64>, EngineError> {
        let RequestBody::Deploy { consent, .. } = &request.body else { return Ok(None) };
        let Some(digest) = &consent.expect_plan else { return Ok(None) };
        if self.foresee(current.cloned(), request)?.is_some() {
            let plan = Box::pin(self.plan(request)).await?;
            if plan.digest != *digest && !plan.carries_on(current, request) {
                return Err(Refusal::OtherPlan.into());
            }
        }
        Ok(Some(current.map_or(0, Record::latest_revision)))
    }

    /// Advances one stage by one bounded step. Other stages that the event wakes get a timer that
    /// is due at once, so that they run side by side in deliveries of their own.
    pub async fn deliver(&self, event: &StageEvent) -> Result<(), EngineError> {
        let about = &event.about;
        let woken = match about.timer {
            Some(_) if event.milestone == Milestone::DeploymentExpiring => {
                return self.mind_expiry(&about.key).await;
            }
            Some(timer) => vec![timer.stage],
            None => stage_order::waiting_for(event.milestone).collect(),
        };
        if woken.is_empty() {
            return Ok(());
        }
        let Some(record) = self.records.get(&about.key).await? else { return Ok(()) };
        if (&record.uid, record.revision(), record.driver)
            != (&about.uid, about.revision, self.driver)
        {
            return Ok(());
        }
        // The handler that ended a stage may have died before it said so.
        for milestone in woken.iter().filter_map(|stage| stage_order::unheard(&record, *stage)) {
            self.announce_milestone(milestone, &record).await?;
        }
        let mut runnable =
            woken.into_iter().filter(|stage| stage_order::is_runnable(&record, *stage));
        let Some(stage) = runnable.next() else { return Ok(()) };
        let now = self.clock.now();
        for other in runnable {
            self.bus.schedule(&event.clone().timed(other, self.slot(now))).await?;
        }
        let next = self.advance(record, stage).await?;
        // A timer can fire early by our clock, and its own name cannot be used again.
        let now = self.clock.now().max(about.timer.map_or(now, |timer| timer.due));
        if let Some(due) = self.time_of(next, now) {
            self.bus.schedule(&event.clone().timed(stage, due)).await?;
        }
        Ok(())
    }

    pub(super) async fn advance(
        &self,
        record: Record,
        stage: Stage,
    ) -> Result<NextStep, EngineError> {
        let now = self.clock.now();
        if record.waiting().is_some() {
            self.start_waiting(&record).await?;
            return Ok(NextStep::Soon);
        }
        if record.stages.get(&stage).is_some_and(|state| state.is_leased(now)) {
            return Ok(NextStep::Soon);
        }
        let span = tracing::info_span!("step", deployment = %record.key(), revision = record.revision(), %stage);
        step::run(self, record, stage).instrument(span).await
    }
}
