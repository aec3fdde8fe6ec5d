//! Ends a stage: once nothing is left to do, or its deadline has passed.

use super::draft::{Draft, Item};
use super::schedule;
use crate::record::{Failure, ResourceId, StageRecord, StageStatus};

pub fn end_if_over(draft: &mut Draft, has_called: bool) {
    let (now, definition) = (draft.now, draft.definition());
    // The deadline yields to a longer capacityTimeout.
    let open = draft.state.work.values().filter(|progress| progress.outcome.is_none());
    let limit = open.filter_map(|progress| progress.give_up_at).chain(draft.state.deadline).max();
    if !has_called && limit.is_some_and(|limit| now > limit) {
        give_up(draft, &humantime::format_duration(definition.deadline).to_string());
    }
    let is_over = match draft.state.checked {
        true => schedule::due(draft).is_empty(),
        false => !draft.state.failures.is_empty(),
    };
    if !is_over {
        return;
    }
    let (failures, started_at) =
        (std::mem::take(&mut draft.state.failures), draft.state.started_at);
    let status = if failures.is_empty() { StageStatus::Done } else { StageStatus::Failed };
    if status == StageStatus::Done {
        (definition.on_done)(&mut draft.record);
    }
    let was_pending =
        draft.record.stages.get(&draft.stage).is_none_or(|stored| stored.started_at.is_none());
    let is_idle =
        status == StageStatus::Done && was_pending && !has_called && definition.duties.is_empty();
    let finished_at = Some(now);
    draft.state =
        StageRecord { status, started_at, finished_at, is_idle, failures, ..Default::default() };
}

/// Entries and their operations stay, so that the next revision carries on from them.
pub fn give_up(draft: &mut Draft, after: &str) {
    let mut stuck: Vec<(ResourceId, String)> = Vec::new();
    if draft.state.checked {
        for Item { id, .. } in schedule::due(draft) {
            let note = draft.progress(&id).note.clone();
            stuck.push((id, note));
        }
    } else if let Some(retry) = &draft.state.retry {
        stuck
            .push((ResourceId::new("project", &draft.record.spec().project), retry.reason.clone()));
    }
    let remedy = "deal with what the reason names, then carry on with `keelway retry`";
    for (id, reason) in stuck {
        let failure = Failure::new(&id, format!("gave up after {after}: {reason}"), remedy);
        draft.fail(Failure { may_pass: true, ..failure });
    }
}
