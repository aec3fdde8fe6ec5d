//! Whether each Ray head and worker fits a node.

use super::Review;
use crate::record::{Failure, Record};
use crate::resources::object::ObjectKind;
use crate::spec::Capacity;
use crate::stages::Inputs;
use crate::stages::ray::workers::Placement;

pub fn check(record: &Record, review: &mut Review) {
    // The workers must fit whatever a fallback ends on, and only a queued pool is ruled out.
    let mut choices = review.choices.clone();
    for sourcing in choices.sourcing.values_mut() {
        if sourcing.untried.iter().any(|it| it.capacity == Capacity::Queued) {
            sourcing.current.capacity = Capacity::Queued;
        }
    }
    let inputs = Inputs { choices: &choices, ..Inputs::of(record) };
    if record.spec().cluster.existing && inputs.choices.existing_cluster.is_none() {
        return;
    }
    for ray in &record.spec().ray {
        let id = inputs.object_id(ObjectKind::RayCluster, &ray.name);
        let head = ("the head".to_owned(), Placement::of_head(&inputs, &ray.head));
        let groups = ray
            .workers
            .iter()
            .map(|it| (format!("worker group {}", it.name()), Placement::of(&inputs, it)));
        for (what, placement) in groups.chain([head]) {
            let remedy = format!("change what {what} asks for, or add a pool that fits it");
            review.problems.extend(
                placement
                    .misfit
                    .map(|it| Failure::new(&id, format!("{what} fits no node: {it}"), remedy)),
            );
        }
    }
}
