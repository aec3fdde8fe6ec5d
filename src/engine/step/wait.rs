//! Waits inside the delivery for what takes only seconds. That spares a record write, a timer and
//! most of a poll interval.

use futures::future::join_all;

use super::draft::Draft;
use super::schedule;
use crate::clock::{Time, within};
use crate::cloud::Running;
use crate::engine::Engine;

/// In polls since the last call: how long it reads again and again, where it cannot simply wait.
const LONGEST_POLLING: u32 = 4;

/// True if it has waited, and what is open is worth reading again.
pub async fn briefly(engine: &Engine, draft: &mut Draft, last_call: Time, limit: Time) -> bool {
    let (clock, poll, open) = (&*engine.clock, draft.timing.poll, schedule::due(draft));
    let is_slow =
        |id| draft.state.work.get(id).is_some_and(|progress| progress.slow_until.is_some());
    if draft.now >= limit
        || open.is_empty()
        || !draft.fallbacks.is_empty()
        || open.iter().any(|item| is_slow(&item.id))
    {
        return false;
    }
    let operations: Option<Vec<_>> =
        open.iter().map(|item| draft.entry(&item.id)?.operation.as_ref()).collect();
    let mut waits = Vec::new();
    for operation in operations.into_iter().flatten() {
        waits.push(engine.operations.wait(operation));
    }
    let (now, since) = (draft.now, (draft.now - last_call).to_std().unwrap_or_default());
    let wait = async {
        let states: Option<Vec<_>> = join_all(waits).await.into_iter().collect();
        let states = states.unwrap_or_default();
        if states.is_empty() && since > poll * LONGEST_POLLING {
            return None;
        }
        let pause =
            if states.is_empty() { (since / 2).clamp(poll / 6, poll / 2) } else { poll / 10 };
        clock.sleep_until(now + pause).await;
        Some(states)
    };
    let states = engine.waits.hold(within(clock, limit, wait)).await.flatten().flatten();
    for (item, state) in open.iter().zip(states.iter().flatten()) {
        if *state == Running::Finished {
            draft.change_entry(&item.id, |entry| entry.operation = None);
        }
    }
    for item in open {
        draft.read.remove(&item.id);
    }
    draft.now = clock.now();
    states.is_some()
}
