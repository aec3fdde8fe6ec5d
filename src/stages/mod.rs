//! The stages: what each waits for, what it emits, and what it wants to exist. All of it is pure.

pub mod accounts;
pub mod apis;
mod cluster;
pub mod definition;
pub mod extras;
pub mod fabric;
pub mod fallback;
mod inputs;
pub mod isolation;
pub mod kueue;
mod manifests;
pub mod names;
pub mod network;
pub mod node_pools;
pub mod parts;
mod preflight;
pub mod profiles;
pub mod queues;
pub mod ray;
mod removal;
mod report;
mod storage;
pub mod tensorboard;
pub mod verify;
pub mod workspace;

use strum::IntoEnumIterator;

use crate::record::{Record, Stage};
use crate::resources::Graph;
pub use cluster::is_protectable;
use definition::Resources;
pub use definition::{Definition, Duty};
pub use extras::adoption_candidates;
pub use fallback::choose_next;
pub use inputs::Inputs;
pub use network::can_be_forced;
pub use report::Report;

/// To add a stage:
/// 1. Add a variant to `Stage`, after every stage that it waits for, and one to `Milestone` for the
///    event that it emits.
/// 2. Write its `Definition`, and return that here. Its resources are a pure function of the spec
///    and of what preflight chose.
/// 3. Add its milestone to `waits_for` of each stage that needs it. `verify` must wait for it,
///    directly or not, or a deployment could be ready without it.
/// 4. Draw its edges in `docs/architecture.md`, and add its step to `infra/cloudbuild-stages.yaml`.
///    Tests compare both with the definitions.
/// 5. Raise the record's `FORMAT`, and rewrite `schemas/`.
///
/// A revision that an older build began runs without the new stage. Users' own copies of the build
/// file lack the new step, so `docs/operating.md` must tell them to add it.
pub fn definition(stage: Stage) -> &'static Definition {
    match stage {
        Stage::Apis => &apis::STAGE,
        Stage::Preflight => &preflight::STAGE,
        Stage::Removal => &removal::STAGE,
        Stage::Network => &network::STAGE,
        Stage::Fabric => &fabric::STAGE,
        Stage::Accounts => &accounts::STAGE,
        Stage::Storage => &storage::STAGE,
        Stage::Cluster => &cluster::STAGE,
        Stage::NodePools => &node_pools::STAGE,
        Stage::Workspace => &workspace::STAGE,
        Stage::Kueue => &kueue::STAGE,
        Stage::Queues => &queues::STAGE,
        Stage::Ray => &ray::STAGE,
        Stage::Tensorboard => &tensorboard::STAGE,
        Stage::Verify => &verify::STAGE,
    }
}

/// Everything that should exist.
pub fn graph(inputs: &Inputs) -> Graph {
    let mut graph = Graph::default();
    // What is derived comes from the stages after it.
    for stage in Stage::iter().rev() {
        let resources = match definition(stage).resources {
            Resources::OfSpec(desired) => desired(inputs),
            Resources::Derived(desired) => desired(inputs, &graph),
        };
        graph.add(stage, resources);
    }
    graph
}

/// Of its current revision. A destroy's is empty.
pub fn graph_of(record: &Record) -> Graph {
    if record.is_destroy() { Graph::default() } else { graph(&Inputs::of(record)) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::Edge;

    #[test]
    fn the_architecture_diagram_has_exactly_the_graphs_edges() {
        let mut edges = Vec::new();
        for from in Stage::iter() {
            let emits = definition(from).emits;
            for to in Stage::iter().filter(|to| definition(*to).waits_for.contains(&emits)) {
                assert!(from < to, "{to} is listed before {from}, which it waits for");
                edges.push(format!("{from} -- {emits} --> {to}"));
            }
        }
        let page = include_str!("../../docs/architecture.md");
        let drawn = page
            .lines()
            .map(str::trim)
            .filter(|line| line.contains(" --> ") && !line.contains('('));
        let mut drawn: Vec<&str> = drawn.collect();
        drawn.sort_unstable();
        edges.sort_unstable();
        assert_eq!(drawn, edges);
    }

    fn comes_after(stage: Stage, earlier: Stage) -> bool {
        let awaited =
            |other: &Stage| definition(stage).waits_for.contains(&definition(*other).emits);
        Stage::iter().filter(awaited).any(|other| other == earlier || comes_after(other, earlier))
    }

    #[test]
    fn the_stages_events_cover_every_edge_that_crosses_stages() {
        let mut crossings = 0;
        for folder in ["examples", "tests/specs"] {
            for file in
                std::fs::read_dir(format!("{}/{folder}", env!("CARGO_MANIFEST_DIR"))).unwrap()
            {
                let path = file.unwrap().path();
                if path.extension().is_none_or(|extension| extension != "yaml") {
                    continue;
                }
                let spec = crate::spec::parse("spec", &std::fs::read(&path).unwrap()).unwrap();
                let (choices, inventory) = Default::default();
                let graph = graph(&Inputs::unrecorded(&spec, &choices, &inventory));
                for (stage, other) in Stage::iter().flat_map(|a| Stage::iter().map(move |b| (a, b)))
                {
                    for desired in graph.of_stage(stage).filter(|_| stage != other) {
                        let edges = &desired.meta.edges;
                        let first = edges.prerequisites().chain(edges.to(&[Edge::CreatedWith]));
                        for id in
                            first.filter(|id| graph.of_stage(other).any(|node| node.id == **id))
                        {
                            assert!(
                                comes_after(stage, other),
                                "{}: {stage} may run before {other} makes {id}",
                                desired.id
                            );
                            crossings += 1;
                        }
                    }
                }
            }
        }
        assert!(crossings > 100, "{crossings}");
    }

    #[test]
    fn the_build_file_has_a_step_for_each_stage_that_waits_as_the_graph_does() {
        let file = include_str!("../../infra/cloudbuild-stages.yaml");
        let build: serde_json::Value = serde_saphyr::from_str(file).unwrap();
        let steps = build["steps"].as_array().unwrap();
        assert_eq!(steps.len(), Stage::iter().count());
        for (step, stage) in steps.iter().zip(Stage::iter()) {
            let is_awaited =
                |other: &Stage| definition(stage).waits_for.contains(&definition(*other).emits);
            let mut awaited: Vec<String> =
                Stage::iter().filter(is_awaited).map(|other| other.to_string()).collect();
            if awaited.is_empty() {
                awaited.push("-".to_owned());
            }
            assert_eq!(step["id"], stage.to_string());
            assert_eq!(
                step["args"],
                serde_json::json!(["stage", stage, "${_SPEC}", "--state", "${_STATE}"])
            );
            assert_eq!(step["waitFor"], serde_json::json!(awaited), "{stage}");
        }
    }
}
