//! Builds a plan from the same decisions that a step carries out.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::decide::{Decision, Goal, decide, may_remove};
use super::removal_order::with_users;
use super::{PlanItem, Removals};
use crate::clock::Time;
use crate::cloud::{Fault, FaultClass};
use crate::engine::retry_policy::lacks_target_api;
use crate::engine::{Action, Plan, Total};
use crate::preflight::{Disturbance, Disturbed};
use crate::record::{Class, Entry, Failure, Record, ResourceId, Retention};
use crate::resources::{Change, Desired, Graph, Health, Observed, Ownership, Write};
use crate::stages::{self, Inputs};

/// What a read of each desired resource gave.
pub type Observations = BTreeMap<ResourceId, Result<Observed, Fault>>;

/// It goes after all if that data turns out never to have been made.
pub const KEPT_FOR_DATA: &str = "if kept data needs it";

impl Plan {
    /// How each desired resource differs from what is there.
    pub fn of_differences(record: &Record, graph: &Graph, seen: &Observations, now: Time) -> Self {
        let mut plan = Self { totals: totals(record, graph), ..Self::default() };
        for desired in graph.iter() {
            let is_moved = moved(record, desired).is_some();
            match seen.get(&desired.id) {
                Some(Ok(seen)) => plan.add(record, desired, seen, now),
                // A move needs no read to be seen, and must not slip past consent for lack of one.
                Some(Err(_)) if is_moved => plan.add(record, desired, &Observed::Absent, now),
                Some(Err(fault)) => plan.add_unread(record, desired, fault),
                None => {}
            }
        }
        plan
    }

    /// What uses a replaced resource is replaced with it.
    pub fn replace_users(&mut self, record: &Record, graph: &Graph) {
        let mut replacing = with_users(&record.inventory, std::mem::take(&mut self.replacing));
        replacing.retain(|id| graph.contains(id));
        for desired in graph.iter().filter(|node| replacing.contains(&node.id) && !node.meta.hidden)
        {
            self.item_or(item(desired, Action::Replace)).action = Action::Replace;
        }
        self.replacing = replacing;
    }

    /// A line for each of `removals` that is not replaced.
    pub fn removal_items(record: &Record, removals: &Removals) -> Vec<PlanItem> {
        let dropped = record.inventory.iter().filter(|(id, entry)| {
            removals.going.contains(id)
                && !record.replacing.contains(id)
                && may_remove(entry)
                && !entry.meta.hidden
        });
        let item = |(id, entry): (&ResourceId, &Entry)| {
            let action = match entry.class {
                _ if removals.kept.contains(id) => Action::Keep,
                Class::Shared if !removals.vanishing.contains(id) => Action::Release,
                _ => Action::Delete,
            };
            let is_data = record.retention(id) == Some(Retention::Keep);
            let summary = match record.needed_by.get(id) {
                Some(key) => format!("the data that {key} keeps needs it"),
                // The id of a user's data does not say which claim it is from.
                None if entry.meta.edges.deleted_after().is_some() => {
                    entry.meta.bills.clone().unwrap_or_default()
                }
                None if action == Action::Keep && !is_data => KEPT_FOR_DATA.to_owned(),
                None => String::new(),
            };
            PlanItem::new(id, action, &summary)
        };
        let mut items: Vec<PlanItem> = dropped.map(item).collect();
        items.sort_by_key(|item| item.action);
        items
    }

    /// What it does that could stop running work.
    pub fn disturbed(&self, record: &Record) -> Disturbed {
        let removals = Self::removal_items(record, &self.removals);
        let disturbance = |item: &PlanItem| match item.action {
            Action::Delete | Action::Replace | Action::Release => Some(Disturbance::Removal),
            _ => Disturbance::of_update(&item.changes),
        };
        let all = self.items.iter().chain(&removals);
        all.filter_map(|item| Some((item.resource.clone(), disturbance(item)?))).collect()
    }

    /// A deploy goes on until this request takes over. What it makes or gives up by then may go too.
    pub fn add_what_is_under_way(&mut self, under_way: &Record, record: &Record, graph: &Graph) {
        let mut later = record.clone();
        let open = under_way.revisions_in_force().filter(|revision| revision.outcome.is_none());
        for revision in open.filter(|revision| !revision.is_destroy()) {
            let inputs = Inputs { spec: &revision.spec, ..Inputs::of(under_way) };
            for desired in stages::graph(&inputs).iter() {
                let goal = Goal::Present(desired.clone());
                let (_, class) = decide(&goal, None, &Observed::Absent, &record.uid);
                let entry = later.inventory.entry(desired.id.clone());
                let entry = entry.or_insert_with(|| desired.entry(class));
                // The deploy takes up again what an earlier destroy kept.
                if entry.class == Class::Kept {
                    entry.class = class;
                }
                if desired.is_data {
                    entry.meta.retention = desired.meta.retention;
                    later.safeguards.keep.remove(&desired.id);
                }
            }
        }
        for item in Self::removal_items(&later, &Removals::of(&later, graph)) {
            let unless = |cause: &str| format!("if the deploy under way has {cause} by then");
            let is_uncertain = item.summary == KEPT_FOR_DATA;
            let is_kept = record
                .inventory
                .get(&item.resource)
                .is_some_and(|entry| entry.class == Class::Kept);
            let cause = if is_kept { "taken it up again" } else { "made it" };
            let summary = if is_uncertain { item.summary.clone() } else { unless(cause) };
            let shown = self.item_or(PlanItem::new(&item.resource, item.action, &summary));
            if item.action == Action::Delete && shown.action == Action::Keep {
                *shown = PlanItem { summary: unless("given its data up"), ..item };
            }
        }
    }

    fn add(&mut self, record: &Record, desired: &Arc<Desired>, seen: &Observed, now: Time) {
        let (id, entry) = (&desired.id, record.inventory.get(&desired.id));
        let (decision, class) = decide(&Goal::Present(desired.clone()), entry, seen, &record.uid);
        // Whether the edit takes a replacement shows only once the earlier create has ended.
        let is_on_its_way = |entry: &&Entry| match decision {
            Decision::Write(Write::Create) => entry.unconfirmed.is_some_and(|call| call.holds(now)),
            _ => matches!(decision, Decision::Wait(_)),
        };
        let asked = entry.filter(is_on_its_way).and_then(|entry| entry.asked.clone());
        if asked.is_some() && asked != desired.digest() {
            let reason = format!("{id} is still being made as an earlier revision asked");
            self.warnings.push(format!("{reason}, so this waits for that and may then replace it"));
            self.unsettled.push((id.clone(), Fault::new(FaultClass::Busy, reason)));
        }
        let may_replace =
            record.consent().is_some_and(|consent| consent.allow_replace.contains(id));
        let (action, changes) = match (decision, moved(record, desired)) {
            (Decision::Refuse { reason, remedy }, _) => {
                return self.problems.push(Failure::new(id, reason, remedy));
            }
            (_, Some(moved)) => self.replace(id, vec![moved]),
            (Decision::Replace(changes), _) => self.replace(id, changes),
            (Decision::Recreate(reason, _), _) => {
                self.warnings.push(format!("{id} never worked and is made again: {reason}"));
                (Action::Replace, Vec::new())
            }
            (Decision::Write(Write::Create | Write::Run(..)) | Decision::Expect, _) => {
                (Action::Create, Vec::new())
            }
            (Decision::Wait(_), _) if class != Class::Borrowed => (Action::Create, Vec::new()),
            (Decision::Write(Write::Update(seen)), _) => (Action::Update, seen.changes),
            (Decision::Matches(Health::Broken(_)), _) if class == Class::Owned && may_replace => {
                self.replace(id, Vec::new())
            }
            (Decision::Matches(Health::Broken(reason)), _) => {
                self.warnings.push(format!("{id}: {reason}"));
                return self.broken.push((id.clone(), reason));
            }
            (Decision::Wait(reason) | Decision::Matches(Health::Starting(reason)), _) => {
                return self.warnings.push(format!("{id}: {reason}"));
            }
            _ => return,
        };
        self.items.push(PlanItem { changes, ..item(desired, action) });
    }

    fn replace(&mut self, id: &ResourceId, changes: Vec<Change>) -> (Action, Vec<Change>) {
        self.replacing.insert(id.clone());
        (Action::Replace, changes)
    }

    /// Each stage reads again before it writes, so most of these need not stop a deploy.
    fn add_unread(&mut self, record: &Record, desired: &Desired, fault: &Fault) {
        let is_new = !record.inventory.contains_key(&desired.id);
        if lacks_target_api(fault, record) {
            self.unsettled.push((desired.id.clone(), fault.clone()));
            if is_new && desired.ownership != Ownership::Borrow {
                return self.items.push(item(desired, Action::Create));
            }
        }
        if is_new && fault.class == FaultClass::Invalid {
            self.problems.push(Failure::new(&desired.id, &fault.reason, fault.remedy()));
        } else {
            self.items.push(PlanItem::new(&desired.id, Action::Unknown, &fault.reason));
        }
    }
}

/// The same name in another cluster, namespace or region is another resource.
fn moved(record: &Record, desired: &Desired) -> Option<Change> {
    Change::replacing(
        "address",
        &record.inventory.get(&desired.id)?.locator.at,
        &desired.locator.at,
    )
}

fn item(desired: &Desired, action: Action) -> PlanItem {
    PlanItem::new(&desired.id, action, &desired.summary)
}

fn totals(record: &Record, graph: &Graph) -> BTreeMap<String, Total> {
    let mut totals: BTreeMap<String, Total> = BTreeMap::new();
    let before = record.inventory.values().map(|entry| (&entry.meta, false));
    for (meta, is_after) in before.chain(graph.iter().map(|desired| (&desired.meta, true))) {
        for (what, amount) in &meta.amounts {
            let total = totals.entry(what.clone()).or_default();
            let sum = if is_after { &mut total.after } else { &mut total.before };
            (sum.min, sum.max) = (sum.min + amount.min, sum.max + amount.max);
        }
    }
    totals
}
