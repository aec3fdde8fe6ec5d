//! A call to the cloud, and what the record says of it before and after.

use std::sync::Arc;

use serde_json::json;

use super::draft::{Draft, Item};
use super::{fallback, removal, retry};
use crate::cloud::FaultClass;
use crate::engine::plan::decide::{Goal, may_remove};
use crate::ids::json_digest;
use crate::record::{Class, Entry, Failure, Fate, Inventory, LastWrite, UnconfirmedCall};
use crate::resources::{Call, Desired, Ownership, Purpose, Started, Write, least_time};

/// How often the cloud may accept one and the same call before it counts as having no effect.
const MOST_REPEATS: u32 = 3;

/// A call that is decided and not yet made.
pub struct PendingCall {
    pub item: Item,
    pub class: Class,
    pub call: Call,
    pub write: Write,
    /// What was unconfirmed before this call was intended.
    pub earlier: Option<UnconfirmedCall>,
    fingerprint: String,
}

/// `None` for an entry that is forgotten without a call.
pub fn call_for(draft: &Draft, Item { id, goal }: &Item) -> Option<Call> {
    let (entry, accepted) = (draft.entry(id), draft.accepted(id));
    let (locator, config, purpose) = match goal {
        Goal::Present(desired) => {
            let untouched = accepted == 0 && entry.is_some_and(|entry| entry.was_ready);
            let purpose = if untouched { Purpose::Review } else { Purpose::Settle };
            (&desired.locator, desired.config.clone(), purpose)
        }
        Goal::Absent { .. } => {
            (&entry.filter(|entry| may_remove(entry))?.locator, None, Purpose::Remove)
        }
    };
    let forces = purpose == Purpose::Remove && retry::is_to_be_forced(draft, id);
    let token = Call::token(&draft.record, &format!("{} {id} {accepted}", draft.stage));
    Some(Call { config, purpose, forces, accepted, token, ..Call::new(&draft.record, id, locator) })
}

/// Holds back a call that was accepted a moment ago, whose effect may not be visible yet.
pub fn propose(draft: &mut Draft, item: Item, class: Class, write: Write) -> Option<PendingCall> {
    let window = draft.timing.propagation;
    let (what, pause) = match &write {
        Write::Create => (json!("create"), window),
        Write::Update(seen) => (json!(["update", seen.changes]), window / 20),
        Write::Run(what, _) => (json!(what), window / 5),
        Write::Delete(seen) if !seen.state.dependents.is_empty() => {
            (json!(["clear", seen.state.dependents]), window / 5)
        }
        Write::Delete(seen) | Write::Release(seen) => {
            (json!(["delete", seen.state.cloud_id, format!("{:?}", seen.state.mark)]), window / 5)
        }
    };
    let (id, fingerprint) = (&item.id, json_digest(&what));
    match draft.progress(id).last_write.clone().filter(|last| last.fingerprint == fingerprint) {
        Some(last) if draft.now < last.at + pause => {
            retry::wait(draft, id, "waiting for the change to show")
        }
        Some(last) if last.times >= MOST_REPEATS => {
            let reason = format!("a call was accepted {} times with no effect: {what}", last.times);
            if !removal::abandon(draft, id, &reason) {
                draft.fail(Failure::new(
                    id,
                    reason,
                    "look for a policy or a controller that undoes it",
                ));
            }
        }
        _ => {
            let (call, earlier) = (call_for(draft, &item)?, draft.unconfirmed(id));
            return Some(PendingCall { item, class, call, write, earlier, fingerprint });
        }
    }
    None
}

/// What must be in the record before the call is made.
pub fn record_intent(
    draft: &mut Draft,
    PendingCall { item, class, write, earlier, .. }: &PendingCall,
) {
    let (id, now) = (&item.id, draft.now);
    if let (Goal::Present(desired), Write::Create) = (&item.goal, write) {
        let inventory = &mut draft.record.inventory;
        inventory.insert(id.clone(), Entry { asked: desired.digest(), ..desired.entry(*class) });
        inventory
            .extend(draft.graph.created_with(id).map(|also| (also.id.clone(), also.entry(*class))));
        let timeout = desired.fallback.and_then(|fallback| fallback.timeout);
        let progress = draft.progress(id);
        (progress.created, progress.give_up_at) = (true, timeout.map(|timeout| now + timeout));
    }
    let (revision, deletes) = match *earlier {
        Some(UnconfirmedCall::Unanswered { revision, deletes, .. }) => (revision, deletes),
        _ => (draft.record.revision(), false),
    };
    let (deletes, until) =
        (deletes || matches!(write, Write::Delete(_)), now + draft.timing.lease * 3 / 2);
    draft.set_unconfirmed(id, Some(UnconfirmedCall::Unanswered { revision, until, deletes }));
    if draft.progress(id).retry.is_none() {
        draft.progress(id).note = write.doing().to_owned();
    }
}

/// Entries for what the stage has not come to yet. Only a resource that bears a mark can have one
/// unread, since its entry then claims nothing. One that takes consent to lose is left out.
pub fn intents_ahead(draft: &Draft) -> Inventory {
    let (revision, until) = (draft.record.revision(), draft.now + draft.timing.lease * 3 / 2);
    let unconfirmed = Some(UnconfirmedCall::Unanswered { revision, until, deletes: false });
    let intent = |desired: &Arc<Desired>| {
        let class = match desired.ownership {
            _ if desired.meta.guarded
                || desired.meta.hidden
                || draft.entry(&desired.id).is_some() =>
            {
                return None;
            }
            Ownership::Own => Class::Owned,
            Ownership::Share => Class::Shared,
            _ => return None,
        };
        Some((
            desired.id.clone(),
            Entry { asked: desired.digest(), unconfirmed, ..desired.entry(class) },
        ))
    };
    draft.work.resources.iter().filter_map(intent).collect()
}

pub fn record_result(draft: &mut Draft, pending: PendingCall, result: Started) {
    let PendingCall { item, call, fingerprint, write, earlier, .. } = pending;
    let (id, at) = (&item.id, draft.now);
    let unseen = UnconfirmedCall::unseen(earlier, at + draft.timing.propagation / 5);
    match (&result, &write) {
        (Err(fault), _) if fault.class == FaultClass::Transient => {}
        (Ok(None), Write::Create) => draft.set_unconfirmed(id, Some(unseen)),
        _ => draft.set_unconfirmed(id, earlier),
    }
    let operation = match result {
        Ok(operation) => operation,
        Err(fault) if fallback::on_shortage(draft, &item, &fault) => return,
        Err(fault) => return retry::after(draft, id, &fault),
    };
    tracing::info!("{} {id}", write.doing());
    if let Write::Delete(seen) = &write {
        // The next read takes back any that are still there.
        let dependents = seen.state.dependents.iter().cloned();
        draft.record.departed.extend(dependents.map(|dependent| (dependent, Fate::Removed)));
    }
    if matches!(&item.goal, Goal::Present(desired) if desired.changes_access) {
        draft.record.access_changed_at = Some(at);
    }
    let progress = draft.progress(id);
    let repeated = progress.last_write.take().filter(|last| last.fingerprint == fingerprint);
    let times = repeated.map_or(0, |last| last.times) + 1;
    progress.last_write = Some(LastWrite { fingerprint, times, at });
    progress.accepted += 1;
    (progress.note, progress.is_hindered) = (write.doing().to_owned(), false);
    let least = least_time(&call).filter(|_| operation.is_some());
    progress.slow_until =
        least.map(|least| if matches!(write, Write::Update(_)) { at } else { at + least });
    // An operation may fail as the last one did, so its retries are not over yet.
    if operation.is_none() {
        progress.retry = None;
        draft.read.remove(id);
    }
    if operation.is_some() && draft.work.only_started.contains(id) && matches!(write, Write::Create)
    {
        draft.finish(id);
    }
    draft.change_entry(id, |entry| entry.operation = operation);
}
