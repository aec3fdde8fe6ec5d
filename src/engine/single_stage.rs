//! One stage from start to end, for a caller that does the ordering itself.

use super::error::StepRefusal;
use super::timers::NextStep;
use super::{Engine, EngineError, stage_order};
use crate::events::Milestone;
use crate::record::{
    Consent, Driver, Intent, Record, Request, RequestBody, Revision, Stage, StageStatus,
};
use crate::store::StoreError;

impl Engine {
    /// The record once `stage` has ended. The first stage admits the request; the others must repeat it.
    pub async fn run_stage(
        &self,
        stage: Stage,
        request: &Request,
        mut show: impl FnMut(Record),
    ) -> Result<Record, EngineError> {
        let key = request.body.key();
        // This loop waits without a lease, which a cancelled command would leave behind.
        self.waits.stop.cancel();
        if stage_order::waiting_for(Milestone::DeployAccepted).any(|first| first == stage) {
            self.submit(request).await?;
        }
        let mut has_run = false;
        loop {
            let record = self.records.get(&key).await?;
            let record = record.ok_or_else(|| StepRefusal::NotBegun(key.clone()))?;
            let is_ours = |waiting: &Revision| waiting.request == request.id;
            if record.driver != Driver::Stepped && !record.phase.is_in_flight() {
                return Err(StepRefusal::NotBegun(key).into());
            }
            if record.driver != Driver::Stepped || !record.waiting().is_none_or(is_ours) {
                return Err(StepRefusal::TakenOver(key).into());
            }
            if record.waiting().is_none() {
                check_turn(&record, stage, &request.body)?;
                if !has_run && record.failures().any(|(failed, _)| failed == stage) {
                    return Err(StepRefusal::FailedEarlier(stage).into());
                }
                show(record.clone());
                // A stage that this revision does not have has nothing to do.
                if !stage_order::is_runnable(&record, stage) {
                    return Ok(record);
                }
            }
            has_run = true;
            match self.advance(record, stage).await {
                Ok(NextStep::Never) => {}
                // Steps that run side by side share the record, and may crowd each other out for a while.
                Ok(_) | Err(EngineError::Store(StoreError::Conflict)) => {
                    self.clock.sleep(self.timing.poll).await
                }
                Err(error) => return Err(error),
            }
        }
    }
}

fn check_turn(record: &Record, stage: Stage, body: &RequestBody) -> Result<(), StepRefusal> {
    let (RequestBody::Deploy { spec, consent, .. }, Intent::Deploy { consent: admitted }) =
        (body, record.intent())
    else {
        return Err(StepRefusal::TakenOver(record.key()));
    };
    if **spec != *record.spec() {
        return Err(StepRefusal::OtherSpec);
    }
    if consent != admitted && *consent != Consent::default() {
        return Err(StepRefusal::LateConsent);
    }
    let describe = |other: Stage| match record.stages.get(&other).map(|state| state.status) {
        Some(StageStatus::Failed) => format!("{other} (failed)"),
        _ => other.to_string(),
    };
    let missing: Vec<String> =
        stage_order::missing_before(record, stage).into_iter().map(describe).collect();
    match missing.is_empty() {
        true => Ok(()),
        false => Err(StepRefusal::Missing { stage, missing: missing.join(", ") }),
    }
}
