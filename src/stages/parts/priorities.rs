//! The priorities that queued work can have.

use serde_json::json;

use crate::resources::kubernetes::object::ObjectKind;
use crate::resources::{Desired, Kind};
use crate::spec::Priority;
use crate::stages::Inputs;

/// A job that names neither has priority 0.
const OF_JOBS: [(Priority, i32); 2] = [(Priority::Low, -100), (Priority::High, 100)];
const OF_HEADS: i32 = 1000;

/// Each with its value.
pub fn of_jobs(inputs: &Inputs) -> Vec<(String, i32)> {
    let all = OF_JOBS.into_iter().filter(|_| inputs.spec.kueue.is_some());
    all.map(|(priority, value)| (class_name(&inputs.spec.name, priority), value)).collect()
}

pub fn class_name(deployment: &str, priority: Priority) -> String {
    format!("{deployment}-{priority}")
}

/// Above any job's, so that a Ray head is the last thing that its queue gives up.
pub fn of_heads(inputs: &Inputs) -> String {
    inputs.fixed_name("ray-head")
}

pub fn classes(inputs: &Inputs, has_heads: bool) -> Vec<Desired> {
    let class = |(name, value): (String, i32)| {
        let body = json!({"value": value});
        let class = inputs.cluster_object(ObjectKind::WorkloadPriorityClass, &name, &body);
        class.needs([inputs.kueue().id()])
    };
    let heads = has_heads.then(|| (of_heads(inputs), OF_HEADS));
    of_jobs(inputs).into_iter().chain(heads).map(class).collect()
}
