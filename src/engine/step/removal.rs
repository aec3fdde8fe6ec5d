//! How an entry leaves the inventory, or stays in it as kept.

use super::draft::Draft;
use super::fallback;
use crate::engine::plan::decide::may_remove;
use crate::engine::stage_order;
use crate::record::{Class, Fate, Record, ResourceId, Teardown};
use crate::resources::{Observed, ObservedState};

/// The next deployment has another uid, so it will know this by its cloud id.
pub fn keep(draft: &mut Draft, id: &ResourceId, state: &ObservedState) {
    draft.change_entry(id, |entry| {
        (entry.class, entry.was_ready) = (Class::Kept, true);
        if entry.may_be_going() {
            (entry.operation, entry.unconfirmed) = (None, None);
        }
        (entry.cloud_id, entry.outputs) = (state.cloud_id.clone(), state.outputs.clone());
    });
    draft.finish(id);
}

/// Whether a call that has not shown yet could still make it, or give its task more to do.
pub fn may_come_back(draft: &Draft, id: &ResourceId, seen: &Observed) -> bool {
    match seen {
        Observed::Absent => {
            draft.entry(id).is_some_and(may_remove) && draft.unconfirmed(id).is_some()
        }
        Observed::Task(_) => draft.may_be_undone(id),
        Observed::Resource(_) => false,
    }
}

/// It is gone or, if it `exists`, not ours to remove.
pub fn drop_entry(draft: &mut Draft, id: &ResourceId, exists: bool) {
    let entry = draft.entry(id);
    let was_ours = !exists && entry.is_some_and(may_remove);
    if exists
        && entry.is_some_and(|entry| entry.class == Class::Owned && entry.meta.bills.is_some())
    {
        draft.leave_billing(
            id,
            "something of this name, which is not known to be this deployment's",
        );
    }
    forget(draft, id, Some(if was_ours { Fate::Removed } else { Fate::Left }));
}

/// Whatever the inventory still has inside it shares its fate, but for data that is kept in what is left.
fn forget(draft: &mut Draft, id: &ResourceId, fate: Option<Fate>) {
    let Record { inventory, departed, .. } = &mut draft.record;
    let going = inventory.extract_if(.., |other, entry| {
        let stays = entry.class == Class::Kept && fate == Some(Fate::Left);
        other == id || (entry.meta.edges.container() == Some(id) && !stays)
    });
    departed.extend(
        going.filter(|(_, entry)| !entry.meta.hidden).filter_map(|(id, _)| Some((id, fate?))),
    );
    draft.finish(id);
    fallback::end(draft, id);
}

pub fn holds_up_its_container(draft: &Draft, id: &ResourceId) -> bool {
    stage_order::only_removes(draft.stage)
        && draft.entry(id).is_some_and(|entry| entry.meta.teardown == Teardown::Before)
        && draft.removals().losing_container.contains(id)
}

/// Stops trying to remove something ahead of its container, so that a dead API or a stuck
/// finalizer cannot keep the container billing. False if it is no such thing.
pub fn abandon(draft: &mut Draft, id: &ResourceId, reason: &str) -> bool {
    if !holds_up_its_container(draft, id) {
        return false;
    }
    let warning = format!(
        "{id} could not be removed in time ({reason}); look for load balancers that it left"
    );
    draft.record.warnings.push(warning);
    draft.leave_billing(id, "any load balancers that it left");
    forget(draft, id, None);
    true
}
