//! Builds a record anew from a spec and the marks in the cloud. It only reads.

use std::collections::BTreeSet;

use super::observations::observe_all;
use super::plan::Observations;
use super::plan::decide::is_ours;
use super::retry_policy::lacks_target_api;
use super::{Engine, EngineError, Plan, Refusal, neighbours, stage_order};
use crate::record::{Class, Entry, Failure, Record, Request, ResourceId, StageStatus, Uid};
use crate::resources::{Desired, Graph, Health, Mark, Observed, ObservedState, Ownership};
use crate::stages::{Duty, definition, graph_of};

/// What is found can name more to look for, as an instance's address names its volume.
const MOST_ROUNDS: usize = 6;

pub struct Recovery {
    pub record: Record,
    /// What a deploy of the spec would still do.
    pub plan: Plan,
    /// The stores in which the marks say that the record is.
    pub places: BTreeSet<String>,
}

impl Engine {
    /// `revision` is the number that the recovered spec gets.
    pub async fn recover(&self, request: &Request, revision: u64) -> Result<Recovery, EngineError> {
        let mut record = self.foresee(None, request)?.ok_or(Refusal::IdReused)?;
        record.revisions.renumber(revision);
        record.requests.iter_mut().for_each(|admitted| admitted.revision = Some(revision));
        let mut places = BTreeSet::new();
        for round in 0..MOST_ROUNDS {
            let before = (record.choices.clone(), record.inventory.clone());
            let problems = self.run_checks(&mut record).await.problems;
            if record.choices.project_number.is_none() && !problems.is_empty() {
                return Err(Refusal::Losses(problems).into());
            }
            record.choices = self.checks.rediscover(&record).await?;
            let graph = graph_of(&record);
            let seen = observe_all(&*self.operations, &record, graph.iter()).await;
            refuse_unread(&record, &seen)?;
            if round == 0 {
                record.uid =
                    uid_of(&record, &graph, &seen).ok_or(Refusal::NoMarks(record.key()))?;
                // Some names are made of the uid, so nothing that was seen without it counts.
                continue;
            }
            places.extend(marks(&seen).filter_map(|mark| match mark {
                Mark::Deployment { uid, place, .. } if *uid == record.uid => place.clone(),
                _ => None,
            }));
            take(&mut record, &graph, &seen);
            if (&record.choices, &record.inventory) == (&before.0, &before.1) {
                break;
            }
        }
        self.note_grants(&mut record).await?;
        let plan = self.plan_of(&record, None).await?;
        self.finish(&mut record, &plan);
        Ok(Recovery { record, plan, places })
    }

    /// A grant bears no mark, so one that involves nothing of ours may be anybody's.
    async fn note_grants(&self, record: &mut Record) -> Result<(), EngineError> {
        let graph = graph_of(record);
        let is_grant =
            |desired: &&std::sync::Arc<Desired>| desired.ownership == Ownership::Contribute;
        let is_borrowed = |entry: &Entry| entry.class == Class::Borrowed;
        let mut doubtful = Vec::new();
        for desired in graph.iter().filter(is_grant) {
            if record.inventory.get(&desired.id).is_some_and(is_borrowed) {
                doubtful.extend(record.inventory.remove_entry(&desired.id));
            }
        }
        neighbours::join_grants(&self.records, record).await?;
        for (id, entry) in doubtful {
            if !record.inventory.contains_key(&id) {
                record.warnings.push(format!("{id} may be someone else's, so a destroy leaves it"));
                record.inventory.insert(id, entry);
            }
        }
        Ok(())
    }

    /// It is ready if the cloud is as the spec has it. Otherwise it is like a deploy that failed.
    fn finish(&self, record: &mut Record, plan: &Plan) {
        let now = self.clock.now();
        let is_whole = plan.items.is_empty() && plan.problems.is_empty() && plan.broken.is_empty();
        record.apply();
        for stage in Vec::from_iter(record.stages.keys().copied()) {
            let fails = !is_whole && definition(stage).has(Duty::AwaitAll);
            if !fails {
                (definition(stage).on_done)(record);
            }
            let id = ResourceId::new("spec", &record.spec().name);
            let state = record.stages.entry(stage).or_default();
            (state.started_at, state.finished_at) = (Some(now), Some(now));
            state.status = if fails { StageStatus::Failed } else { StageStatus::Done };
            let reason = "its record was recovered, and the cloud differs from this spec";
            state
                .failures
                .extend(fails.then(|| Failure::new(&id, reason, "deploy it, or destroy it")));
        }
        stage_order::conclude(record, now);
    }
}

fn state_of<'a>(seen: &'a Observations, id: &ResourceId) -> Option<&'a ObservedState> {
    Some(&seen.get(id)?.as_ref().ok()?.resource()?.state)
}

fn marks(seen: &Observations) -> impl Iterator<Item = &Mark> {
    seen.keys().filter_map(|id| Some(&state_of(seen, id)?.mark))
}

/// A record that lacks something would leave it billing after a destroy.
fn refuse_unread(record: &Record, seen: &Observations) -> Result<(), Refusal> {
    let mut faults = seen.iter().filter_map(|(id, seen)| Some((id, seen.as_ref().err()?)));
    match faults.find(|(_, fault)| !lacks_target_api(fault, record)) {
        Some((id, fault)) => {
            let reason =
                format!("it could not be read, so nothing was recovered: {}", fault.reason);
            Err(Refusal::Losses(vec![Failure::new(id, reason, fault.remedy())]))
        }
        None => Ok(()),
    }
}

/// That of what was made last. Data and its network may be from an earlier deployment of the name.
fn uid_of(record: &Record, graph: &Graph, seen: &Observations) -> Option<Uid> {
    let own = graph.iter().filter(|desired| desired.ownership == Ownership::Own);
    let marked = own.filter_map(|desired| match &state_of(seen, &desired.id)?.mark {
        // What can bear no mark repeats the uid that it was asked with.
        Mark::Deployment { name, uid, .. }
            if **name == *record.spec().name && *uid != record.uid =>
        {
            Some((!desired.is_data, uid))
        }
        _ => None,
    });
    marked.max_by_key(|(is_no_data, _)| *is_no_data).map(|(_, uid)| uid.clone())
}

fn take(record: &mut Record, graph: &Graph, seen: &Observations) {
    let earlier = std::mem::take(&mut record.inventory);
    let is_owned = |id: &ResourceId| earlier.get(id).is_some_and(|it| it.class == Class::Owned);
    let underlies_ours = |id: &ResourceId| {
        let mut ours = earlier.values().filter(|entry| entry.class == Class::Owned);
        ours.any(|entry| entry.meta.edges.needs().any(|needed| needed == id))
    };
    for desired in graph.iter() {
        let (id, edges) = (&desired.id, &desired.meta.edges);
        let is_task = desired.meta.hidden || matches!(seen.get(id), Some(Ok(Observed::Task(_))));
        if is_task && edges.container().is_none_or(|container| earlier.contains_key(container)) {
            record.inventory.insert(id.clone(), desired.entry(Class::Owned));
        }
        let Some(state) = state_of(seen, id) else { continue };
        let class = match (desired.ownership, &state.mark) {
            (Ownership::Own | Ownership::OwnIndirectly, Mark::Deployment { name, .. })
                if is_ours(None, state, &record.uid)
                    || (**name == *record.spec().name && underlies_ours(id)) =>
            {
                Class::Owned
            }
            (Ownership::Own | Ownership::OwnIndirectly, _) => continue,
            (Ownership::Share, Mark::Shared { used_by_us: true, .. }) => Class::Shared,
            (Ownership::Share, Mark::Shared { .. }) => continue,
            (Ownership::Contribute, _) if edges.used().any(is_owned) => Class::Contributed,
            (Ownership::Share | Ownership::Contribute | Ownership::Borrow, _) => Class::Borrowed,
        };
        let entry = Entry {
            cloud_id: state.cloud_id.clone(),
            outputs: state.outputs.clone(),
            // It may have carried work, so nothing makes it anew without consent.
            was_ready: desired.meta.guarded || state.health == Health::Ready,
            ..desired.entry(class)
        };
        record.inventory.insert(id.clone(), entry);
    }
}
