//! Everything that should exist, with the stage that makes each. Their edges give the order.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Desired;
use crate::record::{Edge, Meta, ResourceId, Stage};

#[derive(Default)]
pub struct Graph {
    nodes: Vec<(Stage, Arc<Desired>)>,
    ids: BTreeSet<ResourceId>,
}

impl Graph {
    /// Stages may be added in any order. The graph is in theirs.
    pub fn add(&mut self, stage: Stage, resources: Vec<Desired>) {
        self.ids.extend(resources.iter().map(|desired| desired.id.clone()));
        let place = self.nodes.partition_point(|(earlier, _)| *earlier <= stage);
        self.nodes.splice(place..place, resources.into_iter().map(|new| (stage, Arc::new(new))));
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<Desired>> {
        self.nodes.iter().map(|(_, desired)| desired)
    }

    pub fn of_stage(&self, stage: Stage) -> impl Iterator<Item = &Arc<Desired>> {
        self.nodes.iter().filter(move |(own, _)| *own == stage).map(|(_, desired)| desired)
    }

    /// What the deployment pays for.
    pub fn billed(&self) -> impl Iterator<Item = (&ResourceId, &Meta)> {
        self.iter().map(|desired| (&desired.id, &desired.meta)).filter(|(_, it)| it.bills.is_some())
    }

    pub fn staged(&self) -> impl Iterator<Item = (Stage, &Desired)> {
        self.nodes.iter().map(|(stage, desired)| (*stage, &**desired))
    }

    pub fn contains(&self, id: &ResourceId) -> bool {
        self.ids.contains(id)
    }

    /// What the create call of `id` makes too.
    pub fn created_with(&self, id: &ResourceId) -> impl Iterator<Item = &Arc<Desired>> {
        self.iter()
            .filter(move |other| other.meta.edges.to(&[Edge::CreatedWith]).any(|by| by == id))
    }

    /// A stage's own resources, and the slow ones of earlier stages that it waits for.
    pub fn work_of(&self, stage: Stage, awaits_all: bool) -> StageWork {
        let edges = self.of_stage(stage).map(|desired| &desired.meta.edges);
        let needed: BTreeSet<_> = edges.flat_map(|edges| edges.to(&[Edge::NeedsReady])).collect();
        let mut work = StageWork::default();
        for (own, desired) in &self.nodes {
            let is_awaited = desired.starts_slowly && (awaits_all || needed.contains(&desired.id));
            if *own == stage || is_awaited {
                work.resources.push(desired.clone());
                work.ids.insert(desired.id.clone());
            }
            if *own == stage && desired.starts_slowly && !is_awaited {
                work.only_started.insert(desired.id.clone());
            }
        }
        work
    }
}

#[derive(Default)]
pub struct StageWork {
    pub resources: Vec<Arc<Desired>>,
    pub ids: BTreeSet<ResourceId>,
    /// The stage does not wait for these to work.
    pub only_started: BTreeSet<ResourceId>,
}
