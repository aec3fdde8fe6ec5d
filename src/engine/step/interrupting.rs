//! Holds back a call that would stop work which began after the plan was accepted.

use std::collections::BTreeSet;

use super::Step;
use super::resource::Pending;
use crate::engine::backward::Backward;
use crate::engine::interrupting::{needs_consent, unconsented, unread};
use crate::record::ResourceId;
use crate::resources::Write;

impl Step<'_> {
    pub(super) async fn spare_running_work(&mut self, pending: &mut Vec<Pending<'_>>) {
        let record = &self.record;
        let is_in_question = |call: &&Pending| {
            let is_deleted = matches!(call.write, Write::Delete(_));
            call.write.disturbs() && needs_consent(record, call.id(), is_deleted)
        };
        let mut asked: BTreeSet<ResourceId> =
            pending.iter().filter(is_in_question).map(|call| call.id().clone()).collect();
        let Some(consent) = record.consent().filter(|_| !asked.is_empty()) else { return };
        let backward = Backward::whole(record);
        asked.retain(|id| !backward.loses_container(id));
        // Consent to lose these covers the work on them, wherever else it reaches.
        let named = backward.going.iter().filter(|id| consent.names(id));
        let disturbed = asked.iter().chain(named).cloned().collect();
        let (found, fault) = self.engine.disruption(record, &disturbed).await;
        let refusals = unconsented(record, &found.interruptions);
        for refusal in refusals.into_iter().filter(|refusal| asked.contains(&refusal.resource)) {
            pending.retain(|call| *call.id() != refusal.resource);
            match &fault {
                Some(fault) => self.meet(&refusal.resource, &unread(fault)),
                None => self.fail(refusal),
            }
        }
    }
}
