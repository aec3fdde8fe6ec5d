//! The one value that `plan`, preflight, consent, drift and destroy all read.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::Removals;
use crate::cloud::Fault;
use crate::preflight::Interruption;
use crate::record::{Amount, Bounds, Check, CheckResult, Cost, Failure, ResourceId, Stage};
use crate::resources::Change;
use crate::spec::SpecChange;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Action {
    /// It exists, and becomes this deployment's.
    Adopt,
    Create,
    Update,
    Replace,
    Delete,
    /// Stop using something shared. It goes if nobody else uses it.
    Release,
    /// No longer wanted, but it stays, and so does its bill.
    Keep,
    /// It could not be read.
    Unknown,
}

#[derive(Clone, Debug, Serialize)]
pub struct PlanItem {
    pub resource: ResourceId,
    pub action: Action,
    pub summary: String,
    pub changes: Vec<Change>,
    /// The one that makes it. None for what the spec no longer has.
    #[serde(skip)]
    pub stage: Option<Stage>,
    /// It is new, holds nothing and bills nothing.
    #[serde(skip)]
    pub is_plumbing: bool,
}

#[derive(Debug, Default, Serialize)]
pub struct PlanCost {
    #[serde(flatten)]
    pub after: Cost,
    /// For an hour of what runs now, at the same prices. None if some of that has no price.
    pub before: Option<Bounds>,
}

#[derive(Debug, Default, Serialize)]
pub struct Plan {
    /// Of the spec, the items and the work that they stop.
    pub digest: String,
    pub cost: PlanCost,
    #[serde(rename = "specChanges")]
    pub spec_changes: Vec<SpecChange>,
    /// Only what would change, removals first.
    #[serde(rename = "changes")]
    pub items: Vec<PlanItem>,
    /// Nodes, and accelerators by model.
    pub totals: BTreeMap<String, Total>,
    pub interruptions: Vec<Interruption>,
    /// The pods that are stopped, by `what` of their interruption.
    #[serde(rename = "interruptedPods")]
    pub interrupted_pods: BTreeMap<String, BTreeSet<String>>,
    /// Those that apply to this revision.
    pub checks: BTreeMap<Check, CheckResult>,
    /// Any of these stops a deploy.
    pub problems: Vec<Failure>,
    pub warnings: Vec<String>,
    /// Such as what each team gets.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// Running work that the request does not give up. A yes on a terminal does.
    #[serde(rename = "needsConsent")]
    pub unconsented: Vec<Failure>,
    /// Why it is not known what is running.
    #[serde(skip)]
    pub unread_work: Option<Fault>,
    /// What is deleted and made again. The record keeps this once the plan is accepted.
    #[serde(skip)]
    pub replacing: BTreeSet<ResourceId>,
    #[serde(skip)]
    pub removals: Removals,
    /// What cannot be judged yet, such as for lack of an API in the target project.
    #[serde(skip)]
    pub unsettled: Vec<(ResourceId, Fault)>,
    #[serde(skip)]
    pub broken: Vec<(ResourceId, String)>,
}

#[derive(Debug, Default, Serialize)]
pub struct Total {
    pub before: Amount,
    pub after: Amount,
}

impl PlanItem {
    pub fn new(resource: &ResourceId, action: Action, summary: &str) -> Self {
        let (resource, summary, changes) = (resource.clone(), summary.into(), Vec::new());
        Self { resource, action, summary, changes, stage: None, is_plumbing: false }
    }

    /// Whether whoever agreed to `shown` has agreed to this.
    fn is_covered_by(&self, shown: &Self) -> bool {
        let is_shown =
            |change: &Change| shown.changes.iter().any(|seen| seen.digest() == change.digest());
        let is_removal = matches!(self.action, Action::Delete | Action::Keep | Action::Release);
        (self.action == shown.action || self.action == Action::Keep)
            && (is_removal || self.action == Action::Unknown || self.summary == shown.summary)
            && self.changes.iter().all(is_shown)
    }
}

impl Plan {
    /// The item of that resource, which is `new` if it had none.
    pub fn item_or(&mut self, new: PlanItem) -> &mut PlanItem {
        let found = self.items.iter().position(|item| item.resource == new.resource);
        let place = found.unwrap_or(self.items.len());
        self.items.extend(found.is_none().then_some(new));
        &mut self.items[place]
    }

    /// What it would do that the earlier plan of the same request did not show.
    pub fn beyond(&self, shown: &Self) -> Vec<String> {
        let earlier: BTreeMap<_, _> =
            shown.items.iter().map(|item| (&item.resource, item)).collect();
        let is_new = |item: &&PlanItem| {
            earlier.get(&item.resource).is_none_or(|shown| !item.is_covered_by(shown))
        };
        let items = self.items.iter().filter(is_new);
        let work = self.work();
        let stopped: Vec<String> =
            work.difference(&shown.work()).map(|what| format!("interrupt {what}")).collect();
        items.map(|item| format!("{} {}", item.action, item.resource)).chain(stopped).collect()
    }

    /// The running work that it stops.
    pub fn work(&self) -> BTreeSet<String> {
        let work = self.interruptions.iter().filter(|found| found.is_work);
        work.map(|found| found.what.clone()).collect()
    }
}
