//! Which pools a deployment makes.

use serde_json::json;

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
        // An organisation may demand Secure Boot, and this pool has no place in the spec to say so.
        Some(NodePool {
            secure_boot: true,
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

/// The spec's pools, and `system` where that is needed.
pub fn asked_pools(inputs: &Inputs) -> Vec<NodePool> {
    let spec = inputs.spec;
    let added = first_pool(inputs).filter(|first| !spec.node_pools.contains(first));
    added.into_iter().chain(spec.node_pools.iter().cloned()).collect()
}
