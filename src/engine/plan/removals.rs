//! What a revision removes. It goes by the inventory, so it also works for what the spec no longer
//! mentions.

use std::collections::BTreeSet;

use crate::record::{Class, Entry, Intent, Record, ResourceId, Retention, Teardown};
use crate::resources::Graph;

#[derive(Debug, Default)]
pub struct Removals {
    /// All that is dropped or replaced.
    pub going: BTreeSet<ResourceId>,
    /// Data that was not given up, and what such data needs.
    pub kept: BTreeSet<ResourceId>,
    /// Of those that go, what is ours and not kept.
    pub deleted: BTreeSet<ResourceId>,
    /// What lives in one of those, and so is lost whatever happens to itself.
    pub losing_container: BTreeSet<ResourceId>,
    /// Of those, what needs no call of its own. So a dead Kubernetes API or a stuck finalizer can
    /// never keep a cluster's GPUs billing.
    pub vanishing: BTreeSet<ResourceId>,
}

impl Removals {
    pub fn of(record: &Record, graph: &Graph) -> Self {
        Self::among(record, going(record, graph))
    }

    /// Without what a resource that stays still uses, such as a flavour in a queue. That is removed
    /// last, once its user has been updated.
    pub fn unused(record: &Record, graph: &Graph) -> Self {
        let mut going = going(record, graph);
        loop {
            let staying = record.inventory.iter();
            let staying =
                staying.filter(|(id, entry)| entry.class != Class::Kept && !going.contains(id));
            let used: BTreeSet<_> =
                staying.flat_map(|(_, entry)| entry.meta.edges.used()).collect();
            if going.extract_if(.., |id| used.contains(id)).count() == 0 {
                return Self::among(record, going);
            }
        }
    }

    fn among(record: &Record, going: BTreeSet<ResourceId>) -> Self {
        let (inventory, kept) = (&record.inventory, kept(record, &going));
        let those = |is_one: &dyn Fn(&ResourceId, &Entry) -> bool| -> BTreeSet<ResourceId> {
            inventory
                .iter()
                .filter(|(id, entry)| is_one(id, entry))
                .map(|(id, _)| id.clone())
                .collect()
        };
        let deleted = those(&|id, entry| {
            going.contains(id)
                && matches!(entry.class, Class::Owned | Class::Kept)
                && !kept.contains(id)
        });
        let losing_container =
            those(&|_, entry| entry.meta.edges.container().is_some_and(|id| deleted.contains(id)));
        let first = inventory.values().filter(|entry| entry.meta.teardown == Teardown::Before);
        let held_up: BTreeSet<_> = first.map(|entry| entry.meta.edges.container()).collect();
        let vanishing = those(&|id, Entry { meta, .. }| {
            losing_container.contains(id)
                && match meta.teardown {
                    Teardown::Along | Teardown::Beside => true,
                    Teardown::Before => false,
                    Teardown::Urgent => !held_up.contains(&meta.edges.container()),
                }
        });
        Self { going, kept, deleted, losing_container, vanishing }
    }

    pub fn deletes_all_needs_of(&self, entry: &Entry) -> bool {
        entry.meta.edges.needs().all(|needed| self.deleted.contains(needed))
    }
}

fn going(record: &Record, graph: &Graph) -> BTreeSet<ResourceId> {
    let is_going = |(id, entry): &(&ResourceId, &Entry)| {
        // A request that was overtaken may have begun to delete kept data, so that is read again.
        let stays = entry.class == Class::Kept && !entry.may_be_going() && !deletes_data(record);
        let dropped = !graph.contains(id) && !stays;
        dropped || record.replacing.contains(id)
    };
    // Such as the scratch disk of a cluster whose destroy failed, and which is desired again.
    let is_detached = |(_, entry): &(&ResourceId, &Entry)| {
        let is_scratch = entry.meta.retention == Retention::Delete;
        let holder = entry.meta.edges.deleted_after().filter(|_| is_scratch);
        holder
            .and_then(|id| record.inventory.get_key_value(id))
            .is_none_or(|holder| is_going(&holder))
    };
    record.inventory.iter().filter(is_going).filter(is_detached).map(|(id, _)| id.clone()).collect()
}

/// Data, and what it needs at any remove.
fn kept(record: &Record, going: &BTreeSet<ResourceId>) -> BTreeSet<ResourceId> {
    let (mut kept, mut fresh) = (BTreeSet::new(), Vec::from_iter(record.needed_by.keys()));
    let agreed_at = record.revisions.current().agreed_at;
    for (id, entry) in &record.inventory {
        let is_kept = match record.retention(id) {
            Some(Retention::Retain | Retention::Unknown) => true,
            // No plan has shown what was made after the request.
            Some(Retention::Keep) if deletes_data(record) => {
                entry.meta.created_at.is_some_and(|created_at| created_at > agreed_at)
            }
            Some(Retention::Keep) => !record.replacing.contains(id),
            Some(Retention::Delete | Retention::Leave) | None => false,
        };
        fresh.extend(is_kept.then_some(id));
        if entry.class == Class::Kept && !going.contains(id) {
            fresh.extend(entry.meta.edges.used());
        }
    }
    while let Some(id) = fresh.pop() {
        if let Some(entry) = record.inventory.get(id).filter(|entry| entry.class != Class::Borrowed)
            && kept.insert(id.clone())
            && going.contains(id)
        {
            fresh.extend(entry.meta.edges.used());
        }
    }
    kept
}

fn deletes_data(record: &Record) -> bool {
    matches!(record.intent(), Intent::Destroy { delete_data: true, .. })
}
