//! What the pools have for the queues, and each team's part of it.

use std::collections::BTreeMap;

use super::shares::{self, Portion, Supply};
use crate::record::PoolShape;
use crate::stages::parts::allocatable::allocatable;
use crate::stages::parts::pods::{GPU, TPU};
use crate::stages::{Inputs, node_pools};

/// In the order of their flavours.
pub fn all(inputs: &Inputs) -> Vec<Supply> {
    let mut pools = node_pools::shapes(inputs);
    // Only an accelerator's flavour leads to the admission check that starts a queued pool.
    pools.retain(|pool| !pool.queued || pool.gpus.is_some() || pool.tpus().is_some());
    // Kueue takes the first flavour that has room, and queued nodes mean a wait.
    pools.sort_by_key(|pool| pool.queued);
    pools.into_iter().map(|pool| supply(inputs, pool)).collect()
}

/// Of one slice.
pub fn hosts(pool: &PoolShape) -> u32 {
    pool.tpus()
        .zip(pool.topology.as_ref())
        .and_then(|(tpus, topology)| tpus.hosts(topology))
        .unwrap_or(1)
}

pub(super) fn supply(inputs: &Inputs, pool: PoolShape) -> Supply {
    let (resource, on_node, unit) = match (pool.gpu_count(), pool.tpus()) {
        (0, None) => ("", 0, 1),
        (0, Some(tpus)) => (TPU, tpus.chips, u64::from(tpus.chips) * u64::from(hosts(&pool))),
        (gpus, _) => (GPU, gpus, 1),
    };
    let (node, nodes) = (allocatable(inputs, &pool), u64::from(pool.max_nodes));
    let general = [node.millicpus, node.memory_mib, node.disk_gib].map(|amount| amount * nodes);
    let whole = Portion { accelerators: u64::from(on_node) * nodes, general };
    Supply { pool, resource, unit, on_node: on_node.into(), whole }
}

/// Kueue gives all of a job's replicas one flavour, so equal multi-host slices have one between them.
pub fn share_a_flavor(one: &PoolShape, other: &PoolShape) -> bool {
    let kind = |pool: &PoolShape| {
        (pool.machine_type.clone(), pool.topology.clone(), pool.taints.clone(), pool.interruptible)
    };
    one.name == other.name
        || (hosts(one) > 1 && !one.queued && !other.queued && kind(one) == kind(other))
}

/// A portion of each supply, for the workspace or the team whose `inputs` these are.
pub fn portions_of(inputs: &Inputs, supplies: &[Supply]) -> Vec<Portion> {
    let teams = &inputs.spec.teams;
    let place = teams.iter().position(|team| Some(&team.name) == inputs.team.map(|own| &own.name));
    shares::divide(teams, supplies).swap_remove(place.map_or(0, |place| place + 1))
}

/// A team's GPUs or TPU chips, by the spec's name for the pool. Empty for the workspace.
pub fn accelerators_of(inputs: &Inputs) -> BTreeMap<String, u64> {
    accelerators_by(inputs, PoolShape::stated_name)
}

pub fn accelerators_by(inputs: &Inputs, name: fn(&PoolShape) -> &str) -> BTreeMap<String, u64> {
    let supplies = inputs.team.map(|_| all(inputs)).unwrap_or_default();
    let own = supplies.iter().zip(portions_of(inputs, &supplies));
    let mut sums = BTreeMap::new();
    for (supply, portion) in own.filter(|(supply, _)| !supply.resource.is_empty()) {
        *sums.entry(name(&supply.pool).to_owned()).or_default() += portion.accelerators;
    }
    sums
}
