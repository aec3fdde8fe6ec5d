//! Reads one resource, and the operation that it has running.

use super::draft::{Draft, Item};
use super::{calls, fallback};
use crate::cloud::{Fault, Running};
use crate::engine::plan::decide::is_ours;
use crate::record::{Class, ResourceId};
use crate::resources::{Call, Observation, Observed, Operations, Purpose};

pub enum Reading {
    /// With what is in its way, if it says.
    OperationRuns(Option<String>),
    /// With what it left behind.
    OperationFailed(Fault, Option<Observation>),
    Seen(Observed),
}

pub async fn read(
    operations: &dyn Operations,
    draft: &Draft,
    item: &Item,
) -> Result<Reading, Fault> {
    let (id, absent) = (&item.id, Ok(Reading::Seen(Observed::Absent)));
    let Some(call) = calls::call_for(draft, item) else { return absent };
    if call.purpose == Purpose::Remove && has_lost_its_container(operations, draft, id).await? {
        return absent;
    }
    let entry = draft.entry(id).filter(|_| !fallback::is_cut_short(draft, id));
    if let Some(operation) = entry.and_then(|entry| entry.operation.as_ref()) {
        match operations.poll(operation).await? {
            Running::Still => return Ok(Reading::OperationRuns(None)),
            Running::Hindered(obstacle) => return Ok(Reading::OperationRuns(Some(obstacle))),
            // An earlier revision's failure is not this one's: the resource shows what is left.
            Running::Failed(fault) if draft.accepted(id) > 0 => {
                let left = match operations.observe(&call).await {
                    // Whether it must be removed depends on this read, so both are repeated.
                    Err(unread) if fallback::fails_for_good(draft, item, &fault) => {
                        return Err(unread);
                    }
                    seen => seen.ok().and_then(|seen| seen.resource().cloned()),
                };
                return Ok(Reading::OperationFailed(fault, left));
            }
            Running::Failed(_) | Running::Finished => {}
        }
    }
    operations.observe(&call).await.map(Reading::Seen)
}

/// Something else may have taken that name, and what lives there is not ours, whatever it is called.
async fn has_lost_its_container(
    operations: &dyn Operations,
    draft: &Draft,
    id: &ResourceId,
) -> Result<bool, Fault> {
    let container = draft.entry(id).and_then(|entry| entry.meta.edges.container());
    let container = container.and_then(|id| draft.record.inventory.get_key_value(id));
    // One that was never ready may only be slow to show.
    let Some((id, entry)) =
        container.filter(|(_, entry)| entry.class == Class::Owned && entry.was_ready)
    else {
        return Ok(false);
    };
    let seen = operations.observe(&Call::new(&draft.record, id, &entry.locator)).await?;
    Ok(seen.resource().is_none_or(|seen| !is_ours(Some(entry), &seen.state, &draft.record.uid)))
}
