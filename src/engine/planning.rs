//! Makes the reads that a plan is built from. Preflight makes the same plan, so what `plan`
//! refuses, a deploy refuses before it changes anything.

use futures::future::{OptionFuture, join_all};
use futures::join;
use strum::IntoEnumIterator;

use super::observations::{EarlyLook, observe_all};
use super::plan::{PlanItem, Removals};
use super::retry_policy::lacks_target_api;
use super::{Action, Drift, Engine, EngineError, Plan, Refusal, adoption, borrowers, neighbours};
use crate::clock::to_the_minute;
use crate::record::{Class, Failure, Phase, Record, Request, Stage};
use crate::resources::Graph;
use crate::stages::{Duty, definition, graph_of};
use crate::store::StoreError;

const APIS_FIRST: &str = "some checks need APIs that are still disabled; the deploy enables them, and then checks before it makes anything";

impl Engine {
    pub async fn plan(&self, request: &Request) -> Result<Plan, EngineError> {
        let current = self.records.get(&request.body.key()).await?;
        let mut record = self.foresee(current.clone(), request)?.ok_or(Refusal::IdReused)?;
        // The checks seldom choose anew for a spec that is deployed, so the reads need not wait.
        let is_unedited = !record.is_destroy()
            && current
                .as_ref()
                .is_some_and(|old| old.phase == Phase::Ready && old.spec() == record.spec());
        let early = is_unedited.then(|| EarlyLook::take(&*self.operations, record.clone()));
        let (early, Plan { checks, notes, mut problems, mut warnings, .. }) =
            join!(OptionFuture::from(early), self.run_checks(&mut record));
        if is_unreachable(&record, &problems) {
            return Ok(Plan { problems, warnings, ..Plan::default() });
        }
        neighbours::leave_grants(&self.records, &mut record).await?;
        let adoption = adoption::adopt(self, &mut record).await?;
        problems.extend(adoption.problems);
        warnings.append(&mut record.warnings);
        let (mut plan, graph) = (self.plan_of(&record, early).await?, graph_of(&record));
        for resource in adoption.taken {
            plan.item_or(PlanItem::new(&resource, Action::Adopt, "")).action = Action::Adopt;
        }
        plan.add_setting_changes(current.as_ref(), &record, &graph);
        if let Some(under_way) = current.as_ref().filter(|old| old.phase.is_in_flight()) {
            plan.add_what_is_under_way(under_way, &record, &graph);
        }
        plan.add_review(current.as_ref(), &record, &graph);
        let only_lifts_protection = record.only_lifts_protection();
        record.apply();
        if let Some(expiry) =
            record.announcement(self.clock.now()).filter(|expiry| expiry.due != expiry.of)
            && record.expiry().is_some_and(|expiry| !expiry.announced)
        {
            let due = to_the_minute(expiry.due);
            warnings.push(format!("its expiry counts from its creation and is near or past, so it would be destroyed at about {due}"));
        }
        (plan.checks, plan.notes) = (checks, notes);
        plan.problems.splice(..0, problems);
        plan.warnings.splice(..0, warnings);
        if only_lifts_protection {
            let warning = |problem: Failure| {
                format!("it lifts deletionProtection, and then fails: {}", problem.in_brief())
            };
            plan.warnings.extend(plan.problems.drain(..).map(warning));
        }
        Ok(plan)
    }

    pub async fn drift(&self, record: &Record) -> Result<Vec<Drift>, EngineError> {
        Ok(self.differences(record, &graph_of(record), None).await?.into_drift(record))
    }

    /// The plan of a record's current revision, whose checks have made their choices.
    pub async fn plan_of(
        &self,
        record: &Record,
        early: Option<EarlyLook>,
    ) -> Result<Plan, StoreError> {
        let graph = graph_of(record);
        let mut plan = self.differences(record, &graph, early).await?;
        plan.replace_users(record, &graph);
        let mut record = Record { replacing: plan.replacing.clone(), ..record.clone() };
        self.add_removals(&mut plan, &mut record, &graph).await?;
        let (mut found, unread) =
            self.disruption(&record, &plan.removals, &plan.disturbed(&record)).await;
        plan.add_interruptions(&record, found.interruptions, unread);
        plan.warnings.extend(found.warnings);
        // As if the deployment had made it, so that what is kept for the first time gets its line.
        found.user_data.values_mut().for_each(|entry| entry.class = Class::Owned);
        record.add_user_data(&found.user_data);
        plan.removals = Removals::of(&record, &graph);
        plan.problems.extend(plan.replaced_under_kept_data(&record));
        plan.items.splice(..0, Plan::removal_items(&record, &plan.removals));
        Ok(plan)
    }

    /// The part of its plan that takes no call to the cloud, and so can refuse a request at once.
    pub(super) async fn refusals_to_remove(
        &self,
        mut record: Record,
    ) -> Result<Vec<Failure>, StoreError> {
        let (mut plan, graph) = (Plan::default(), graph_of(&record));
        self.add_removals(&mut plan, &mut record, &graph).await?;
        Ok(plan.problems)
    }

    async fn add_removals(
        &self,
        plan: &mut Plan,
        record: &mut Record,
        graph: &Graph,
    ) -> Result<(), StoreError> {
        let in_use = borrowers::guard(&self.records, record, graph).await?;
        plan.removals = Removals::of(record, graph);
        plan.problems.extend(plan.losses_without_consent(record).into_iter().chain(in_use));
        Ok(())
    }

    async fn differences(
        &self,
        record: &Record,
        graph: &Graph,
        early: Option<EarlyLook>,
    ) -> Result<Plan, StoreError> {
        let mut seen = match early.and_then(|early| early.serving(record, graph)) {
            Some(seen) => seen,
            None => observe_all(&*self.operations, record, graph.iter()).await,
        };
        neighbours::locate_owners(&self.records, record, &mut seen).await?;
        let mut plan = Plan::of_differences(record, graph, &seen, self.clock.now());
        plan.problems.splice(..0, borrowers::refusals(&self.records, record, graph, &seen).await?);
        Ok(plan)
    }

    /// A plan with no items, and the checks' choices in the record.
    pub(super) async fn run_checks(&self, record: &mut Record) -> Plan {
        let (mut plan, is_deploy) = (Plan::default(), !record.is_destroy());
        let stages = Vec::from_iter(
            Stage::iter().filter(|stage| is_deploy && definition(*stage).has(Duty::Check)),
        );
        // Later checks need nothing of the first but the project's number.
        let at_once = stages.iter().filter(|_| record.choices.project_number.is_some());
        let at_once = Vec::from_iter(at_once.map(|stage| self.checks.review(*stage, record)));
        let mut reports = join_all(at_once).await.into_iter();
        for stage in stages {
            let report = match reports.next() {
                Some(report) => report,
                None => self.checks.review(stage, record).await,
            };
            record.choices = report.choices;
            plan.problems.extend(report.problems);
            plan.warnings.extend(report.warnings);
            plan.notes.extend(report.notes);
            for (check, result) in report.results {
                let worst = plan.checks.entry(check).or_insert(result);
                *worst = result.max(*worst);
            }
            for (id, fault) in report.unchecked {
                if definition(stage).has(Duty::AcceptPlan) && lacks_target_api(&fault, record) {
                    plan.warnings.retain(|warning| {
                        warning != APIS_FIRST && !warning.ends_with(&fault.reason)
                    });
                    plan.warnings.push(APIS_FIRST.to_owned());
                } else {
                    plan.problems.push(Failure::new(&id, &fault.reason, fault.remedy()));
                }
            }
            if is_unreachable(record, &plan.problems) {
                break;
            }
        }
        plan
    }
}

/// In a project that cannot be reached, every other read would only say so again.
fn is_unreachable(record: &Record, problems: &[Failure]) -> bool {
    record.choices.project_number.is_none() && !problems.is_empty()
}
