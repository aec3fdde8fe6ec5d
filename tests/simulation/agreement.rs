//! What requests have agreed to, kept apart from the engine's own account of it, and checked at
//! each record write and cloud write.
//!
//! - Nothing is deleted that the request's plan did not show or its consent did not name.
//! - No running work is stopped without consent.
//! - A protection holds from the moment it is accepted.
//! - A refused request makes no revision. One that preflight refuses changes only the enabled APIs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::{Value, json};

use super::seams::Effect;
use super::specs;
use super::world::World;
use crate::engine::plan::KEPT_FOR_DATA;
use crate::engine::plan::removal_order::with_users;
use crate::engine::{Action, Plan};
use crate::record::{Intent, Phase, Record, RequestId, ResourceId, Stage, StageStatus};
use crate::resources::{Impact, Write};
use crate::spec::{OnDestroy, Spec};

#[derive(Default)]
pub struct Agreement {
    /// What the plan of each request showed as lost, by the request's id.
    shown: BTreeMap<String, BTreeSet<ResourceId>>,
    /// The revisions that have been seen accepted, and those seen past preflight.
    accepted: u64,
    passed: BTreeSet<u64>,
    /// The latest accepted revision that asked for each, until a later one passes without it.
    protection: Option<u64>,
    keeping: Option<u64>,
    /// The spec that last passed preflight, until it is destroyed.
    deployed: Option<Spec>,
    /// As the current revision found it.
    untouched: Option<(u64, Value)>,
}

impl Agreement {
    pub fn show(&mut self, request: &RequestId, plan: &Plan) {
        let is_lost = |action| matches!(action, Action::Delete | Action::Replace | Action::Release);
        let lost =
            plan.items.iter().filter(|item| is_lost(item.action) || item.summary == KEPT_FOR_DATA);
        self.shown.insert(request.0.clone(), lost.map(|item| item.resource.clone()).collect());
    }

    /// Whether the specs' own bucket has been given up.
    pub fn gives_up_bucket(&self) -> bool {
        self.keeping.is_none()
    }
}

fn keeps_bucket(spec: &Spec) -> bool {
    spec.storage.buckets[0].on_destroy == OnDestroy::Keep
}

/// All that a later `get`, `drift` or destroy goes by. APIs are enabled before preflight.
fn substance(record: &Record) -> Value {
    let mut inventory = record.inventory.clone();
    inventory.retain(|_, entry| entry.locator.kind != "apis");
    let applied = record.revisions.applied();
    json!([applied, inventory, record.choices.capacity, record.choices.zones, record.outputs])
}

impl World {
    pub fn witness_record(&self, record: &Record) {
        let agreement = &mut self.state().witness.agreement;
        let requested = record.revisions.requested();
        if requested.number > std::mem::replace(&mut agreement.accepted, requested.number) {
            if requested.is_destroy() {
                assert_eq!(agreement.protection, None, "a destroy overtakes a protection");
            } else {
                let number = Some(requested.number);
                let asks = |is_asked: bool| number.filter(|_| is_asked);
                agreement.protection =
                    asks(requested.spec.deletion_protection).or(agreement.protection);
                agreement.keeping = asks(keeps_bucket(&requested.spec)).or(agreement.keeping);
            }
        }
        let number = record.revision();
        let preflight = record.stages.get(&Stage::Preflight);
        if preflight.is_none_or(|stage| stage.checked || stage.status == StageStatus::Done) {
            agreement.passed.insert(number);
            agreement.deployed =
                Some(record.spec().clone()).filter(|_| record.phase != Phase::Destroyed);
            if !record.is_destroy() {
                agreement.protection.take_if(|asked| *asked < number);
                agreement.keeping.take_if(|asked| *asked < number);
            }
            return;
        }
        // A request that differs only in lifting the protection does so although preflight fails.
        let is_same = |deployed: &Spec| {
            Spec { deletion_protection: false, ..deployed.clone() } == *record.spec()
        };
        if record.revisions.current().outcome.is_some()
            && !record.spec().deletion_protection
            && agreement.deployed.as_ref().is_none_or(is_same)
        {
            agreement.protection.take_if(|asked| *asked < number);
            return;
        }
        agreement.untouched.take_if(|(revision, _)| *revision != number);
        let (_, untouched) = agreement.untouched.get_or_insert_with(|| (number, substance(record)));
        assert_eq!(*untouched, substance(record), "a revision changes the record before preflight");
        assert!(!record.revisions.is_current_applied(), "a revision is applied before preflight");
        assert!(record.phase != Phase::Ready);
    }

    pub fn witness_consent(&self, record: &Arc<Record>, effect: &Effect, write: &Write) {
        let (Effect::Create(id) | Effect::Update(id) | Effect::Delete(id)) = effect else { return };
        let (agreement, desired) = (&self.state().witness.agreement, &specs::catalogue()[id]);
        assert!(
            agreement.passed.contains(&record.revision()) || desired.locator.kind == "apis",
            "{effect:?} is made for a revision that has not passed preflight"
        );
        let named: BTreeSet<ResourceId> = match record.intent() {
            Intent::Deploy { consent } => &consent.allow_delete | &consent.allow_replace,
            Intent::Destroy { .. } => BTreeSet::new(),
        };
        let has_worked = record.inventory[id].was_ready;
        if let Some(shown) = agreement.shown.get(&record.revisions.current().request.0)
            && matches!(effect, Effect::Delete(_))
            && !desired.meta.hidden
            && (has_worked || record.is_destroy())
        {
            assert!(
                shown.contains(id) || with_users(&record.inventory, named.clone()).contains(id),
                "{id} is deleted, and the plan did not show that"
            );
        }
        // Only work that ran when the pool was read can have been known of.
        let (Write::Update(seen) | Write::Delete(seen)) = write else { return };
        let disturbs = matches!(write, Write::Delete(_))
            || seen.changes.iter().any(|change| change.impact == Impact::Restart);
        let Some(consent) = record.consent().filter(|_| has_worked && disturbs) else {
            return;
        };
        for work in seen.live.downcast_ref::<Vec<String>>().into_iter().flatten() {
            let is_agreed = consent.allow_interrupt
                || consent.allow_interrupt_of.contains(work)
                || named.contains(id);
            assert!(
                is_agreed || !(self.backend.is_running)(work),
                "{effect:?} stops {work} unasked"
            );
        }
    }
}
