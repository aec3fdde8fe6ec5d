//! What a plan has for whoever reviews it: the price, the order, and a digest to hold it by.

use std::collections::BTreeMap;

use serde_json::json;

use crate::engine::{Action, Plan, PlanCost};
use crate::ids::sha256;
use crate::record::{Cost, Phase, Reach, Record, Request, RequestBody};
use crate::resources::{Change, Graph};
use crate::spec::Spec;

impl Plan {
    /// `before` is the stored record, and `record` the same with the request's revision begun.
    pub fn add_review(&mut self, before: Option<&Record>, record: &Record, graph: &Graph) {
        let by_id = BTreeMap::from_iter(graph.staged().map(|found| (&found.1.id, found)));
        for item in &mut self.items {
            let Some((stage, desired)) = by_id.get(&item.resource).copied() else { continue };
            let meta = &desired.meta;
            let matters = meta.guarded || meta.runs_jobs || meta.bills.is_some() || desired.is_data;
            item.stage = Some(stage);
            item.is_plumbing = item.action == Action::Create && !matters;
        }
        if let Some(deployed) = before.and_then(Record::deployed_spec) {
            self.spec_changes = record.spec().changes_since(deployed);
        }
        let prices = record.choices.prices.as_ref();
        let kept = record.billed().filter(|(id, _)| {
            let stays = self.removals.kept.contains(id) || !self.removals.going.contains(id);
            stays && !graph.contains(id)
        });
        let now = Cost::of(record.billed(), prices, Reach::WithFallbacks);
        self.cost = PlanCost {
            after: Cost::of(graph.billed().chain(kept), prices, Reach::WithFallbacks),
            before: now.hourly.filter(|_| now.missing().next().is_none()),
        };
        self.digest = self.digest_for(record);
    }

    /// Whether it is what is left of a reviewed plan that was begun, and stops no work unseen.
    pub fn carries_on(&self, before: Option<&Record>, request: &Request) -> bool {
        let (Some(before), RequestBody::Deploy { spec, consent, .. }) = (before, &request.body)
        else {
            return false;
        };
        before.was_asked_for(spec, consent)
            && (before.phase != Phase::Ready || self.items.is_empty())
            && self.work().is_empty()
    }

    /// Prices move by themselves, and consent and the place of the record change nothing that is done.
    fn digest_for(&self, record: &Record) -> String {
        let mut items = Vec::from_iter(self.items.iter().map(|item| {
            let summary = if item.action == Action::Unknown { "" } else { &item.summary };
            let changes = item.changes.iter().map(Change::to_string);
            (&item.resource, item.action, summary, Vec::from_iter(changes))
        }));
        items.sort();
        let mut content =
            json!([Spec { state: None, ..record.spec().clone() }, items, self.work()]);
        content.sort_all_objects();
        // A deployment that is new gets another uid in each plan.
        let text = content.to_string().replace(&record.uid.0, "UID");
        // Whoever writes a spec must not be able to find two plans with one digest.
        hex::encode(sha256(text))
    }
}
