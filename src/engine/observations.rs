//! Reads everything that is desired at once, for a plan or an adoption.

use std::sync::Arc;

use futures::future::join_all;

use super::plan::Observations;
use crate::cloud::Fault;
use crate::record::{Record, ResourceId};
use crate::resources::{Call, Desired, Graph, Health, Observed, Operations};
use crate::stages::graph_of;

/// Reads that were made before the checks had settled what is desired.
pub struct EarlyLook {
    calls: Vec<Call>,
    seen: Option<Observations>,
}

impl EarlyLook {
    pub async fn take(operations: &dyn Operations, record: Record) -> Self {
        let graph = graph_of(&record);
        let calls = graph.iter().map(|desired| review(&record, desired)).collect();
        // What was ready seldom goes, so nothing waits to hear of its container.
        let (shown, unknown) =
            (graph.iter().filter(|desired| !desired.meta.hidden), Observations::new());
        let reads = shown.map(|desired| observe_within(operations, &record, desired, &unknown));
        let seen: Observations = join_all(Vec::from_iter(reads)).await.into_iter().collect();
        let is_sound = graph.iter().all(|desired| told_by_container(desired, &seen).is_none());
        Self { calls, seen: is_sound.then_some(seen) }
    }

    /// What it saw, if these would be the very same reads.
    pub fn serving(self, record: &Record, graph: &Graph) -> Option<Observations> {
        self.seen.filter(|_| graph.iter().map(|desired| review(record, desired)).eq(self.calls))
    }
}

fn review(record: &Record, desired: &Desired) -> Call {
    Call { config: desired.config.clone(), ..Call::new(record, &desired.id, &desired.locator) }
}

/// Containers first: what lives in one that is absent is absent too.
pub fn observe_all<'a>(
    operations: &'a dyn Operations,
    record: &'a Record,
    all: impl Iterator<Item = &'a Arc<Desired>>,
) -> impl Future<Output = Observations> + Send + 'a {
    let shown = all.filter(|desired| !desired.meta.hidden);
    let layers: (Vec<_>, Vec<_>) =
        shown.partition(|desired| desired.meta.edges.container().is_none());
    async move {
        let mut seen = Observations::new();
        for layer in [layers.0, layers.1] {
            let mut reads = Vec::new();
            for desired in layer {
                reads.push(observe_within(operations, record, desired, &seen));
            }
            let found = join_all(reads).await;
            seen.extend(found);
        }
        seen
    }
}

async fn observe_within(
    operations: &dyn Operations,
    record: &Record,
    desired: &Desired,
    seen: &Observations,
) -> (ResourceId, Result<Observed, Fault>) {
    let found = match told_by_container(desired, seen) {
        Some(found) => found,
        None => operations.observe(&review(record, desired)).await,
    };
    (desired.id.clone(), found)
}

fn told_by_container(desired: &Desired, seen: &Observations) -> Option<Result<Observed, Fault>> {
    match seen.get(desired.meta.edges.container()?)? {
        Err(fault) => Some(Err(fault.clone())),
        Ok(Observed::Resource(container))
            if !matches!(container.state.health, Health::Changing(_)) =>
        {
            None
        }
        Ok(_) => Some(Ok(Observed::Absent)),
    }
}
