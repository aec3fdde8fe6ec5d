//! Saves a step's changes onto the latest record, which other stages are writing too.

use super::Step;
use crate::engine::EngineError;
use crate::record::{Record, StageRecord};

impl Step<'_> {
    /// False if another handler took the stage over, or its revision has ended.
    pub(super) async fn save(&mut self) -> Result<bool, EngineError> {
        let read = self.saved.stages.get(&self.stage).cloned().unwrap_or_default();
        if self.state == read && self.record == self.saved {
            return Ok(true);
        }
        self.state.write_id = self.engine.ids.fresh();
        let has_write = |record: &Record, state: &StageRecord| {
            record.revision() == self.saved.revision()
                && record.stages.get(&self.stage).is_some_and(|it| it.write_id == state.write_id)
        };
        let change = |latest: Option<Record>| {
            Ok(latest.filter(|it| has_write(it, &read)).map(|it| self.applied_to(it)))
        };
        let after = self.engine.commit(&self.record.key(), change).await?.after;
        let Some(after) = after.filter(|it| has_write(it, &self.state)) else { return Ok(false) };
        (self.saved, self.record) = (after.clone(), after);
        Ok(true)
    }

    fn applied_to(&self, mut latest: Record) -> Record {
        let (old, new) = (&self.saved, &self.record);
        latest.stages.insert(self.stage, self.state.clone());
        for (stage, state) in &new.stages {
            latest.stages.entry(*stage).or_insert_with(|| state.clone());
        }
        latest
            .inventory
            .retain(|id, _| new.inventory.contains_key(id) || !old.inventory.contains_key(id));
        for (id, entry) in new.inventory.iter().filter(|(id, it)| old.inventory.get(id) != Some(it))
        {
            latest.inventory.insert(id.clone(), entry.clone());
        }
        carry(&mut latest.choices, &old.choices, &new.choices);
        carry(&mut latest.replacing, &old.replacing, &new.replacing);
        carry(&mut latest.needed_by, &old.needed_by, &new.needed_by);
        carry(&mut latest.left_billing, &old.left_billing, &new.left_billing);
        carry(&mut latest.departed, &old.departed, &new.departed);
        let fresh = new.warnings.iter().filter(|it| !latest.warnings.contains(it));
        latest.warnings.extend(fresh.cloned().collect::<Vec<_>>());
        carry(&mut latest.outputs, &old.outputs, &new.outputs);
        latest.access_changed_at = latest.access_changed_at.max(new.access_changed_at);
        if new.revisions.is_current_applied() && !latest.revisions.is_current_applied() {
            latest.apply();
        }
        latest
    }
}

fn carry<T: Clone + PartialEq>(latest: &mut T, old: &T, new: &T) {
    if old != new {
        *latest = new.clone();
    }
}
