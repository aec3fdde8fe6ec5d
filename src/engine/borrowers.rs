//! Guards what other deployments of the store use, whichever project they are in.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::{StreamExt, stream};

use super::plan::decide::may_remove;
use super::plan::{Observations, Removals};
use crate::record::{Class, Failure, Key, Phase, Record, ResourceId, Summary, Uid};
use crate::resources::{Desired, Graph, Mark, Observed, Ownership};
use crate::spec::Spec;
use crate::stages::{Inputs, graph, graph_of};
use crate::store::{Listing, Records, StoreError};

const READS_AT_ONCE: usize = 16;

/// Fingerprints of what `spec` calls existing.
pub(super) fn borrowed_by(record: &Record, spec: &Spec) -> BTreeSet<String> {
    let desired = graph(&Inputs { spec, ..Inputs::of(record) });
    let borrowed = desired.iter().filter(|desired| desired.ownership == Ownership::Borrow);
    borrowed.map(|desired| desired.entry(Class::Borrowed).fingerprint(&desired.id)).collect()
}

/// Refuses to remove what another deployment uses, or may use for all that can be read. What
/// only another's kept data needs is kept with it, so that nothing else is left billing.
pub async fn guard(
    records: &Records,
    record: &mut Record,
    graph: &Graph,
) -> Result<Vec<Failure>, StoreError> {
    record.needed_by.clear();
    let removed = removed(record, graph);
    if removed.is_empty() {
        return Ok(Vec::new());
    }
    let Listing { deployments: others, unreadable } = possible_borrowers(records, record).await?;
    let (project, mut refusals) = (record.spec().project.to_string(), Vec::new());
    for (id, fingerprint) in &removed {
        // `leave_grants` sees to a grant that others need.
        let Some(fingerprint) = fingerprint else { continue };
        let need = (project.clone(), id.clone());
        for other in &others {
            let key = &other.key;
            if other.phase != Phase::Destroyed && other.borrows.contains(fingerprint) {
                let (reason, remedy) =
                    (format!("deployment {key} uses it"), format!("destroy {key} first"));
                refusals.push(Failure::new(id, reason, remedy));
            } else if other.kept_needs.contains(&need) && record.replacing.contains(id) {
                let reason = format!("the data that deployment {key} keeps needs it");
                let remedy = format!(
                    "undo the change; or give that data up: keelway destroy {key} --delete-data"
                );
                refusals.push(Failure::new(id, reason, remedy));
            } else if other.kept_needs.contains(&need) {
                record.needed_by.insert(id.clone(), key.clone());
            }
        }
    }
    // What lives in a cluster cannot be called existing from outside it.
    let is_shareable = |id: &&ResourceId| {
        record.inventory.get(id).is_some_and(|entry| entry.meta.edges.container().is_none())
    };
    let shareable = removed.iter().map(|(id, _)| id).filter(is_shareable);
    let is_guarded =
        |id: &&ResourceId| record.inventory.get(id).is_some_and(|entry| entry.meta.guarded);
    if let Some(id) = shareable.min_by_key(|id| !is_guarded(id)) {
        refusals.extend(unreadable.iter().map(|error| cannot_tell(id, error)));
    }
    Ok(refusals)
}

/// The other side of the guard: an owner whose destroy was accepted first goes ahead.
pub async fn refusals(
    records: &Records,
    record: &Record,
    graph: &Graph,
    seen: &Observations,
) -> Result<Vec<Failure>, StoreError> {
    let mut refusals = Vec::new();
    let is_new = |desired: &&Arc<Desired>| !record.inventory.contains_key(&desired.id);
    for desired in
        graph.iter().filter(|desired| desired.ownership == Ownership::Borrow).filter(is_new)
    {
        refusals.extend(own_under_another_name(record, desired));
        let Some(Ok(Observed::Resource(seen))) = seen.get(&desired.id) else { continue };
        let Mark::Deployment { name, uid, .. } = &seen.state.mark else { continue };
        let Some(owner) = owner(records, record, name, uid).await? else { continue };
        let key = owner.key();
        if owner.revisions.is_current_applied()
            && Removals::of(&owner, &graph_of(&owner)).deleted.contains(&desired.id)
        {
            let remedy = "name another, or deploy that one again first";
            refusals.push(Failure::new(
                &desired.id,
                format!("deployment {key} is deleting it"),
                remedy,
            ));
        }
    }
    Ok(refusals)
}

/// Its other entry could be deleted, although the spec calls it existing.
fn own_under_another_name(record: &Record, desired: &Desired) -> Option<Failure> {
    let name = desired.meta.known_as.as_ref()?;
    let (id, _) = record.inventory.iter().find(|(_, entry)| {
        matches!(entry.class, Class::Owned | Class::Kept)
            && entry.meta.known_as.as_ref() == Some(name)
    })?;
    let reason = format!("this deployment made it as {id}, so it cannot become an existing one");
    Some(Failure::new(
        &desired.id,
        reason,
        "write it as it was first written, which keeps its data",
    ))
}

/// A mark does not name its project, which is seldom another than the borrower's.
async fn owner(
    records: &Records,
    borrower: &Record,
    name: &str,
    uid: &Uid,
) -> Result<Option<Record>, StoreError> {
    let Ok(name) = name.parse() else { return Ok(None) };
    let near = Key { project: borrower.spec().project.clone(), name };
    let read = async |key: &Key| match records.get(key).await {
        Err(StoreError::Unreadable { .. }) => Ok(None),
        read => read.map(|owner| owner.filter(|owner| owner.uid == *uid)),
    };
    if let Some(owner) = read(&near).await? {
        return Ok(Some(owner));
    }
    for key in records.keys().await? {
        if key.name == near.name
            && let Some(owner) = read(&key).await?
        {
            return Ok(Some(owner));
        }
    }
    Ok(None)
}

async fn possible_borrowers(records: &Records, record: &Record) -> Result<Listing, StoreError> {
    let mut listing = records.list(None).await?;
    listing.deployments.retain(|other| other.key != record.key());
    // Format 1 summed up neither what a spec borrows nor what kept data needs.
    let is_partial = |other: &mut Summary| match other.phase {
        _ if other.has_all_borrows => false,
        Phase::Destroyed => other.key.project == record.spec().project,
        _ => true,
    };
    let partial: Vec<Summary> = listing.deployments.extract_if(.., is_partial).collect();
    let reads: Vec<_> = partial.iter().map(|other| records.get(&other.key)).collect();
    let mut reads = stream::iter(reads).buffered(READS_AT_ONCE);
    while let Some(read) = reads.next().await {
        match read {
            Ok(other) => listing.deployments.extend(other.as_ref().map(whole_summary)),
            Err(error @ StoreError::Unreadable { .. }) => listing.unreadable.push(error),
            Err(error) => return Err(error),
        }
    }
    Ok(listing)
}

/// What the revision deletes, each with its fingerprint, and the grants that it revokes.
fn removed(record: &Record, graph: &Graph) -> Vec<(ResourceId, Option<String>)> {
    let removals = Removals::of(record, graph);
    let going = record.inventory.iter().filter(|(id, _)| removals.going.contains(id));
    going
        .filter(|(_, entry)| may_remove(entry) && !entry.meta.hidden)
        .filter_map(|(id, entry)| match entry.class {
            Class::Contributed => Some((id.clone(), None)),
            _ => removals.deleted.contains(id).then(|| (id.clone(), Some(entry.fingerprint(id)))),
        })
        .collect()
}

fn whole_summary(record: &Record) -> Summary {
    let mut summary = record.summary();
    for revision in record.revisions_in_force().filter(|revision| !revision.is_destroy()) {
        summary.borrows.extend(borrowed_by(record, &revision.spec));
    }
    summary
}

fn cannot_tell(id: &ResourceId, error: &StoreError) -> Failure {
    let reason = "cannot tell whether another deployment uses it";
    match error {
        StoreError::Unreadable { place, reason: cause, remedy } => {
            Failure::new(id, format!("{reason}, as {place} cannot be read: {cause}"), remedy)
        }
        other => Failure::new(id, format!("{reason}: {other}"), "try again"),
    }
}
