//! What follows from a read: a call, more waiting, or the end of that resource's turn.

use super::calls::{PendingCall, propose};
use super::draft::{Draft, Item};
use super::observe::Reading;
use super::{fallback, removal, retry};
use crate::cloud::{Fault, FaultClass};
use crate::engine::plan::decide::{Decision, Goal, decide};
use crate::record::{Class, Failure, ResourceId, UnconfirmedCall};
use crate::resources::{Desired, Health, Observation, Observed, ObservedState, Write};

const UNCONFIRMED: &str = "waiting out a call that may yet take effect";
const PLAN_AGAIN: &str = "run `keelway plan` to see what that takes";
const DEPLOY_AGAIN: &str = "deal with what the reason names, then deploy again";

pub fn after(
    draft: &mut Draft,
    item: Item,
    reading: Result<Reading, Fault>,
) -> Option<PendingCall> {
    let id = &item.id;
    match reading {
        Ok(Reading::Seen(seen)) => {
            draft.change_entry(id, |entry| entry.operation = None);
            return follow(draft, item, &seen);
        }
        Ok(Reading::OperationRuns(_)) if is_left_to_start(draft, &item) => draft.finish(id),
        Ok(Reading::OperationRuns(_)) if fallback::on_timeout(draft, &item) => {}
        Ok(Reading::OperationRuns(obstacle)) => note_operation(draft, id, obstacle),
        Ok(Reading::OperationFailed(fault, _)) if fallback::on_shortage(draft, &item, &fault) => {}
        Ok(Reading::OperationFailed(fault, Some(left)))
            if fallback::fails_for_good(draft, &item, &fault)
                && left.state.health != Health::Ready =>
        {
            fallback::remove_and_fail(draft, id, &fault)
        }
        Ok(Reading::OperationFailed(fault, left)) => {
            after_failed_operation(draft, &item, fault, left)
        }
        Err(fault) => retry::after(draft, id, &fault),
    }
    None
}

fn note_operation(draft: &mut Draft, id: &ResourceId, obstacle: Option<String>) {
    let was_hindered = std::mem::replace(&mut draft.progress(id).is_hindered, obstacle.is_some());
    // Otherwise the note of its own call still holds.
    if obstacle.is_some() || was_hindered || draft.accepted(id) == 0 {
        retry::wait(
            draft,
            id,
            obstacle.as_deref().unwrap_or("an operation on it is still running"),
        );
    }
}

/// A later stage waits for it.
fn is_left_to_start(draft: &Draft, item: &Item) -> bool {
    matches!(item.goal, Goal::Present(_)) && draft.work.only_started.contains(&item.id)
}

fn after_failed_operation(
    draft: &mut Draft,
    item: &Item,
    mut fault: Fault,
    left: Option<Observation>,
) {
    let id = &item.id;
    if let Some(Health::Broken(left)) = left.map(|left| left.state.health) {
        fault.reason =
            if left.contains(&fault.reason) { left } else { format!("{}; {left}", fault.reason) };
    }
    draft.change_entry(id, |entry| entry.operation = None);
    draft.progress(id).last_write = None;
    // It lost a race, so if that has left it broken, it may be made once more.
    if matches!(fault.class, FaultClass::Busy | FaultClass::Conflict) {
        draft.progress(id).created = false;
    }
    retry::after(draft, id, &fault);
    // Google accepted the delete, so the request itself is sound.
    if matches!(item.goal, Goal::Absent { .. }) {
        let own = draft.state.failures.iter_mut().filter(|failure| failure.resource == *id);
        own.for_each(|failure| failure.may_pass = true);
    }
}

fn follow(draft: &mut Draft, item: Item, seen: &Observed) -> Option<PendingCall> {
    let (id, entry) = (&item.id, draft.entry(&item.id));
    // Its entry is all that knows the old one, so it is never written over.
    if matches!((&item.goal, entry), (Goal::Present(new), Some(old)) if new.locator != old.locator)
    {
        let reason = "it has moved, and the one in its old place was not removed";
        draft.fail(Failure::new(id, reason, PLAN_AGAIN));
        return None;
    }
    let (decision, class) = decide(&item.goal, entry, seen, &draft.record.uid);
    note_findings(draft, id, seen);
    if let Goal::Present(desired) = &item.goal
        && !matches!(decision, Decision::Write(Write::Create) | Decision::Refuse { .. })
    {
        record_state(draft, desired, class, seen.resource().map(|seen| &seen.state));
    }
    let may_be_deleted =
        matches!(draft.unconfirmed(id), Some(UnconfirmedCall::Unanswered { deletes: true, .. }));
    match decision {
        Decision::Write(Write::Create) | Decision::Keep if may_be_deleted => {
            retry::wait(draft, id, UNCONFIRMED)
        }
        Decision::Write(write) => return propose(draft, item, class, write),
        Decision::Recreate(reason, _) if draft.progress(id).created => {
            let fault = Fault::of_condition(&reason);
            if !fallback::is_possible(draft, &item) {
                draft.fail(Failure::new(id, reason, DEPLOY_AGAIN));
            } else if !fallback::on_shortage(draft, &item, &fault) {
                fallback::remove_and_fail(draft, id, &fault);
            }
        }
        Decision::Recreate(_, broken) => return propose(draft, item, class, Write::Delete(broken)),
        Decision::Wait(_) if fallback::is_cut_short(draft, id) => {
            return propose(draft, item, class, Write::Delete(seen.resource()?.clone()));
        }
        Decision::Wait(_) if fallback::on_timeout(draft, &item) => {}
        Decision::Matches(Health::Ready | Health::Starting(_)) if draft.may_be_undone(id) => {
            retry::wait(draft, id, UNCONFIRMED)
        }
        Decision::Matches(Health::Ready) => {
            draft.change_entry(id, |entry| (entry.was_ready, entry.asked) = (true, None));
            draft.finish(id);
        }
        Decision::Expect | Decision::Matches(Health::Starting(_))
            if draft.work.only_started.contains(id) =>
        {
            draft.finish(id)
        }
        Decision::Expect => retry::wait(draft, id, "the cluster has not made it yet"),
        Decision::Wait(reason)
        | Decision::Matches(Health::Starting(reason) | Health::Changing(reason)) => {
            retry::wait(draft, id, &reason)
        }
        Decision::Matches(Health::Broken(reason)) if class == Class::Owned => {
            let remedy = format!("{DEPLOY_AGAIN}; --allow-replace {id} makes it anew");
            draft.fail(Failure::new(id, reason, remedy));
        }
        Decision::Matches(Health::Broken(reason)) => {
            draft.fail(Failure::new(id, reason, DEPLOY_AGAIN))
        }
        // The removals are over, so the accepted plan did not have this.
        Decision::Replace(changes) => {
            let changes: Vec<String> = changes.iter().map(ToString::to_string).collect();
            let reason = format!("it can match only if replaced: {}", changes.join(", "));
            draft.fail(Failure::new(id, reason, PLAN_AGAIN));
        }
        Decision::Refuse { reason, remedy } => draft.fail(Failure::new(id, reason, remedy)),
        Decision::Keep => removal::keep(draft, id, &seen.resource()?.state),
        Decision::Forget if removal::may_come_back(draft, id, seen) => {
            retry::wait(draft, id, UNCONFIRMED)
        }
        Decision::Forget => removal::drop_entry(draft, id, seen.resource().is_some()),
    }
    None
}

/// What a read tells of other things than the resource itself.
fn note_findings(draft: &mut Draft, id: &ResourceId, seen: &Observed) {
    let (leaves, user_data) = match seen {
        Observed::Absent => return,
        Observed::Task(task) => (&task.leaves, &task.user_data),
        Observed::Resource(Observation { state, .. }) => {
            draft.record.departed.retain(|id, _| !state.dependents.contains(id));
            (&state.leaves, &state.user_data)
        }
    };
    leaves.iter().for_each(|what| draft.leave_billing(id, what));
    draft.record.add_user_data(user_data);
}

fn record_state(draft: &mut Draft, desired: &Desired, class: Class, state: Option<&ObservedState>) {
    let is_unanswered = |call: &UnconfirmedCall| matches!(call, UnconfirmedCall::Unanswered { .. });
    let unconfirmed = draft.unconfirmed(&desired.id).filter(is_unanswered);
    let entry =
        draft.record.inventory.entry(desired.id.clone()).or_insert_with(|| desired.entry(class));
    (entry.class, entry.meta, entry.unconfirmed) = (class, desired.stored_meta(), unconfirmed);
    entry.cloud_id = state.and_then(|state| state.cloud_id.clone());
    entry.outputs = state.map(|state| state.outputs.clone()).unwrap_or_default();
    // It may carry jobs although it does not match the spec yet.
    entry.was_ready |=
        entry.meta.guarded && state.is_some_and(|state| state.health == Health::Ready);
}
