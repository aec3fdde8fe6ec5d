//! The lines of a plan that change nothing in the cloud, but decide what is later deleted.

use super::PlanItem;
use crate::engine::{Action, Plan};
use crate::record::{Class, Record, ResourceId, Retention};
use crate::resources::{Change, Graph, Ownership, differences};

impl Plan {
    /// `before` is the stored record, and `record` the same with the request's revision begun.
    pub fn add_setting_changes(&mut self, before: Option<&Record>, record: &Record, graph: &Graph) {
        let Some(consent) = record.consent() else { return };
        let (spec, deployed) = (record.spec(), before.and_then(Record::deployed_spec));
        for desired in graph.iter() {
            let entry = before.and_then(|before| before.inventory.get(&desired.id));
            let was = before.and_then(|before| before.retention(&desired.id));
            let change = match (desired.ownership, entry) {
                (Ownership::Borrow, Some(entry)) if entry.class == Class::Kept => {
                    Change::in_place("existing", false, true)
                }
                _ if !desired.is_data || consent.repair => None,
                _ => Change::in_place(
                    "onDestroy",
                    was.unwrap_or(Retention::Keep),
                    desired.meta.retention,
                ),
            };
            self.note(&desired.id, Action::Update, change);
        }
        let was_protected = before.is_some_and(|before| before.safeguards.deletion_protection);
        let protection =
            Change::in_place("deletionProtection", was_protected, spec.deletion_protection);
        let expiry = deployed.and_then(|deployed| deployed.expiry.as_ref());
        let id = ResourceId::new("spec", &spec.name);
        let action = if deployed.is_some() { Action::Update } else { Action::Create };
        self.note(&id, action, protection.filter(|_| !consent.repair));
        self.note(&id, action, Change::in_place("expiry", expiry, spec.expiry.as_ref()));
        if self.items.is_empty()
            && let Some(deployed) = deployed.filter(|deployed| *deployed != spec)
        {
            let changes = differences(&spec.shown(), &deployed.shown(), "");
            let item = PlanItem::new(&id, action, "only the stored spec changes");
            self.items.push(PlanItem { changes, ..item });
        }
    }

    fn note(&mut self, resource: &ResourceId, action: Action, change: Option<Change>) {
        if let Some(change) = change {
            self.item_or(PlanItem::new(resource, action, "")).changes.push(change);
        }
    }
}
