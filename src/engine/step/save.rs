//! Saves a step's changes onto the latest record, which other stages are writing too.
//!
//! Cloud Storage takes one write a second to an object, so a step writes as seldom as it can.

use super::calls::{self, PendingCall};
use super::draft::Draft;
use crate::engine::commit::Writer;
use crate::engine::plan::decide::Goal;
use crate::engine::{Engine, EngineError};
use crate::record::{Record, StageRecord, UnconfirmedCall};
use crate::resources::Write;

/// The record as the step last read or wrote it.
pub struct Saved(Record);

impl Saved {
    pub fn new(record: Record) -> Self {
        Self(record)
    }

    /// Whether the record says already that these calls may be made under the present lease.
    pub fn has_intents(&self, draft: &Draft, pending: &[PendingCall]) -> bool {
        let Some(end) = draft.state.leased_until.map(|end| end + draft.timing.lease / 2) else {
            return false;
        };
        pending.iter().all(|PendingCall { item, class, write, .. }| {
            let (Goal::Present(desired), Some(entry)) = (&item.goal, self.0.inventory.get(&item.id)) else {
                return false;
            };
            entry.class == *class
                && matches!(entry.unconfirmed, Some(UnconfirmedCall::Unanswered { until, .. }) if until >= end)
                && match write {
                    Write::Create => !entry.meta.guarded && entry.asked == desired.digest(),
                    Write::Update(_) | Write::Run(..) => true,
                    Write::Delete(_) | Write::Release(_) => false,
                }
        })
    }

    /// Takes the lease. It also records the intent to create the stage's later resources, so that
    /// their turn needs no write. The next save drops any that were not acted on.
    pub async fn save_intents(
        &mut self,
        engine: &Engine,
        draft: &mut Draft,
    ) -> Result<bool, EngineError> {
        draft.state.leased_until = Some(draft.now + draft.timing.lease);
        let ahead = calls::intents_ahead(draft);
        draft.record.inventory.extend(ahead.clone());
        let is_saved = self.save(engine, draft).await?;
        draft.record.inventory.retain(|id, _| !ahead.contains_key(id));
        Ok(is_saved)
    }

    /// False if another handler took the stage over, or its revision has ended.
    pub async fn save(&mut self, engine: &Engine, draft: &mut Draft) -> Result<bool, EngineError> {
        let (old, stage) = (&self.0, draft.stage);
        let read = old.stages.get(&stage).cloned().unwrap_or_default();
        if draft.state == read && draft.record == *old {
            return Ok(true);
        }
        draft.state.write_id = engine.ids.fresh();
        let has_write = |record: &Record, state: &StageRecord| {
            record.revision() == old.revision()
                && record.stages.get(&stage).is_some_and(|own| own.write_id == state.write_id)
        };
        let change = |latest: Option<Record>| {
            let latest = latest.filter(|latest| has_write(latest, &read));
            Ok(latest.map(|latest| merge(latest, old, draft)))
        };
        let after = engine.commit(&old.key(), Writer::Stage(stage), change).await?.after;
        let Some(after) = after.filter(|after| has_write(after, &draft.state)) else {
            return Ok(false);
        };
        (self.0, draft.record, draft.now) = (after.clone(), after, engine.clock.now());
        Ok(true)
    }
}

/// `latest`, with what the draft has changed since `old`.
fn merge(
    mut latest: Record,
    old: &Record,
    Draft { stage, state, record: new, .. }: &Draft,
) -> Record {
    latest.stages.insert(*stage, state.clone());
    for (stage, state) in &new.stages {
        latest.stages.entry(*stage).or_insert_with(|| state.clone());
    }
    latest
        .inventory
        .retain(|id, _| new.inventory.contains_key(id) || !old.inventory.contains_key(id));
    for (id, entry) in
        new.inventory.iter().filter(|(id, entry)| old.inventory.get(id) != Some(entry))
    {
        latest.inventory.insert(id.clone(), entry.clone());
    }
    carry(&mut latest.choices, &old.choices, &new.choices);
    carry(&mut latest.replacing, &old.replacing, &new.replacing);
    carry(&mut latest.needed_by, &old.needed_by, &new.needed_by);
    carry(&mut latest.left_billing, &old.left_billing, &new.left_billing);
    carry(&mut latest.departed, &old.departed, &new.departed);
    let fresh = new.warnings.iter().filter(|warning| !latest.warnings.contains(warning));
    latest.warnings.extend(fresh.cloned().collect::<Vec<_>>());
    carry(&mut latest.outputs, &old.outputs, &new.outputs);
    latest.access_changed_at = latest.access_changed_at.max(new.access_changed_at);
    if new.revisions.is_current_applied() && !latest.revisions.is_current_applied() {
        latest.apply();
    }
    latest
}

fn carry<T: Clone + PartialEq>(latest: &mut T, old: &T, new: &T) {
    if old != new {
        *latest = new.clone();
    }
}
