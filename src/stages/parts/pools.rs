//! Which pools a deployment makes.

use std::collections::BTreeSet;

use serde_json::json;

use crate::record::Choices;
use crate::spec::{ClusterMode, NodePool};
use crate::stages::Inputs;

/// The pool that a new Standard cluster is made with.
pub fn first_pool(inputs: &Inputs) -> Option<NodePool> {
    let spec = inputs.spec;
    if spec.cluster.existing || spec.cluster.mode != ClusterMode::Standard {
        return None;
    }
    let system = || {
        let pool = json!({"name": "system", "machineType": "e2-standard-4", "nodes": {"min": 1, "max": 3}});
        let adopted = inputs.choices.adopted.default_pool.clone();
        // This pool has no place in the spec to ask for a new one.
        Some(NodePool {
            secure_boot: None,
            ..adopted.or_else(|| serde_json::from_value(pool).ok())?
        })
    };
    spec.node_pools.iter().find(|pool| pool.can_come_first()).cloned().or_else(system)
}

/// Each with only the capacity type that is chosen for it.
pub fn own_pools(inputs: &Inputs) -> Vec<NodePool> {
    let narrow = |pool: NodePool| {
        let chosen =
            inputs.choices.capacity.get(&*pool.name).map(|choice| &choice.current.capacity);
        let capacity =
            chosen.filter(|chosen| pool.capacity.contains(chosen)).or(pool.capacity.first());
        capacity.map_or(pool.clone(), |capacity| pool.bought(capacity))
    };
    asked_pools(inputs).into_iter().map(narrow).collect()
}

/// The spec's pools with one for each slice, and `system` where that is needed.
pub fn asked_pools(inputs: &Inputs) -> Vec<NodePool> {
    let spec = inputs.spec;
    let added = first_pool(inputs).filter(|first| !spec.node_pools.contains(first));
    let each_slice = |pool: &NodePool| {
        let names =
            slice_numbers(inputs.choices, pool).into_iter().map(|number| pool.slice_name(number));
        Vec::from_iter(
            names.filter_map(|name| Some(NodePool { name: name.parse().ok()?, ..pool.clone() })),
        )
    };
    added.into_iter().chain(spec.node_pools.iter().flat_map(each_slice)).collect()
}

/// Until preflight has chosen which go, there may be more than the spec asks for.
pub fn slice_numbers(choices: &Choices, pool: &NodePool) -> BTreeSet<u8> {
    let mut numbers = choices.slices.get(&*pool.name).cloned().unwrap_or_default();
    let missing = usize::from(pool.slice_count()).saturating_sub(numbers.len());
    let free = (0..=u8::MAX).filter(|number| !numbers.contains(number)).take(missing);
    numbers.extend(Vec::from_iter(free));
    numbers
}

/// The spec's entry for GKE's pool of that name. None for `system`.
pub fn stated<'a>(inputs: &Inputs<'a>, name: &str) -> Option<&'a NodePool> {
    inputs.spec.node_pools.iter().find(|pool| {
        pool.slice_number(name)
            .is_some_and(|number| slice_numbers(inputs.choices, pool).contains(&number))
    })
}

pub fn stated_name<'a>(inputs: &Inputs<'a>, name: &'a str) -> &'a str {
    stated(inputs, name).map_or(name, |pool| &pool.name)
}
