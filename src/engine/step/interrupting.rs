//! Holds back a call that would stop work which began after the plan was accepted.

use super::Step;
use super::resource::Pending;
use crate::checks::{Disturbance, Disturbed};
use crate::engine::backward::Backward;
use crate::engine::interrupting::{needs_consent, unconsented, unread};
use crate::resources::Write;

impl Step<'_> {
    pub(super) async fn spare_running_work(&mut self, pending: &mut Vec<Pending<'_>>) {
        let record = &self.record;
        let in_question = |call: &Pending| {
            let disturbance = match &call.write {
                Write::Create => return None,
                Write::Update(seen) => Disturbance::of_update(&seen.changes)?,
                Write::Delete(_) | Write::Release(_) => Disturbance::Removal,
            };
            let is_deleted = matches!(call.write, Write::Delete(_));
            needs_consent(record, call.id(), is_deleted).then(|| (call.id().clone(), disturbance))
        };
        let mut asked: Disturbed = pending.iter().filter_map(in_question).collect();
        let Some(consent) = record.consent().filter(|_| !asked.is_empty()) else { return };
        let backward = Backward::whole(record);
        asked.retain(|id, _| !backward.loses_container(id));
        // Consent to lose these covers the work on them, wherever else it reaches.
        let named = backward.going.iter().filter(|id| consent.names(id));
        let named = named.map(|id| (id.clone(), Disturbance::Removal));
        let disturbed = named.chain(asked.clone()).collect();
        let (found, fault) = self.engine.disruption(record, &disturbed).await;
        let refusals = unconsented(record, &found.interruptions);
        for refusal in refusals.into_iter().filter(|refusal| asked.contains_key(&refusal.resource))
        {
            pending.retain(|call| *call.id() != refusal.resource);
            match &fault {
                Some(fault) => self.meet(&refusal.resource, &unread(fault)),
                None => self.fail(refusal),
            }
        }
    }
}
