//! Every pool, side by side, with what depends on its zone or capacity type. The one made with the
//! cluster is found already there.

use std::time::Duration;

use super::fabric::{self, Link};
use super::names::Subject;
use super::parts::pools::{asked_pools, first_pool, own_pools, stated, stated_name};
use super::{Definition, Inputs};
use crate::events::Milestone;
use crate::record::{Edge, PoolShape, Teardown};
use crate::resources::google::placement::{Policy, PolicyConfig};
use crate::resources::google::pool::{Pool, PoolConfig};
use crate::resources::{Desired, Fallback, Kind};
use crate::spec::{Capacity, NodePool, Span};

pub const STAGE: Definition = Definition::new(
    &[Milestone::ClusterReady, Milestone::FabricReady],
    Milestone::NodePoolsReady,
    Duration::from_mins(120),
    desired,
);

/// Every pool of the cluster, ours first.
pub fn shapes(inputs: &Inputs) -> Vec<PoolShape> {
    let shape = |pool: NodePool| PoolShape {
        name: pool.name.to_string(),
        slice_of: Some(stated_name(inputs, &pool.name))
            .filter(|name| **name != *pool.name)
            .map(str::to_owned),
        gpus: pool.accelerator(),
        stated_tpus: pool.accelerator.clone().filter(|accelerator| accelerator.is_tpu()),
        queued: pool.is_bought(Capacity::Queued),
        interruptible: pool.capacity.first().is_some_and(Capacity::is_interruptible),
        traits: inputs
            .choices
            .node_traits
            .get(stated_name(inputs, &pool.name))
            .copied()
            .unwrap_or_default(),
        disk_gb: pool.disk_gb(),
        machine_type: pool.machine_type,
        topology: pool.topology,
        max_nodes: pool.nodes.max(),
        taints: pool.taints,
    };
    let others =
        inputs.choices.existing_cluster.iter().flat_map(|cluster| cluster.pools.iter().cloned());
    own_pools(inputs).into_iter().map(shape).chain(others).collect()
}

pub fn pool_config(inputs: &Inputs, pool: NodePool) -> PoolConfig {
    let names = |link: &Link| (link.vpc(inputs).name, link.subnet(inputs).name);
    let set_labels =
        inputs.choices.prefixed_labels.get(stated_name(inputs, &pool.name)).into_iter().flatten();
    let stated = stated(inputs, &pool.name);
    PoolConfig {
        capacities: stated.map(|stated| stated.capacity.clone()).unwrap_or_default(),
        machine: inputs.choices.machines.get(&pool.machine_type).copied(),
        key: inputs.spec.key().cloned(),
        dropped_labels: set_labels.filter(|key| !pool.labels.contains_key(*key)).cloned().collect(),
        zones: inputs.choices.zones.get(&*pool.name).cloned().unwrap_or_default(),
        gpu_networks: Link::all_of(inputs.choices, &pool).iter().map(names).collect(),
        placement_policy: policy(inputs, &pool).map(|(policy, _)| policy.name),
        upgrade_to: inputs.choices.upgrade_to.clone(),
        // Or a new slice would change what was asked of the others.
        spec: NodePool { slices: None, ..pool },
        account: inputs.node_account().email(),
        labels: inputs.spec.labels.clone(),
    }
}

pub(super) fn policy(inputs: &Inputs, pool: &NodePool) -> Option<(Policy, Desired)> {
    let choice = inputs.choices.capacity.get(&*pool.name);
    let reservations = choice.and_then(|choice| choice.current.policy.clone());
    let placement = pool.placement();
    let (name, config) = match (reservations, &placement, pool.workload_topology()) {
        (_, Some(placement), _) if placement.existing => (placement.name.clone(), None),
        (Some(name), ..) => (Some(name), None),
        (None, _, Some(topology)) => {
            (None, Some(PolicyConfig::Workload { topology: topology.to_owned() }))
        }
        (None, Some(placement), None) => (
            placement.name.clone(),
            Some(PolicyConfig::Compact { max_distance: placement.max_distance }),
        ),
        (None, None, None) => return None,
    };
    let name = name.unwrap_or_else(|| {
        inputs.derived_name(Subject::Placement(stated_name(inputs, &pool.name)))
    });
    let policy = Policy { project: inputs.project(), region: inputs.region(), name };
    let desired =
        config.map_or(Desired::borrowed(&policy), |config| Desired::owned(&policy, &config));
    Some((policy, desired))
}

pub fn pool(inputs: &Inputs, pool: NodePool) -> Desired {
    let at = Pool { cluster: inputs.cluster(), name: pool.name.to_string() };
    let links = Link::all_of(inputs.choices, &pool);
    let subnets = links.iter().map(|link| link.subnet(inputs).id());
    let fallback = Fallback { timeout: pool.capacity_timeout.as_ref().map(Span::duration) };
    let policy = policy(inputs, &pool).map(|(policy, _)| policy.id());
    // So that a dead Kubernetes API cannot keep accelerators billing.
    let teardown = if pool.has_accelerators() { Teardown::Urgent } else { Teardown::Along };
    let is_first = first_pool(inputs).is_some_and(|first| first.name == pool.name);
    let config = pool_config(inputs, pool);
    Desired { fallback: Some(fallback), ..Desired::owned(&at, &config) }
        .within(inputs.cluster().id())
        .edge(Edge::CreatedWith, is_first.then(|| inputs.cluster().id()))
        .needs(subnets.chain(policy).chain([inputs.node_account().id()]))
        .torn_down(teardown)
        .guarded()
        .described(config.summary())
}

/// Those that no fallback can change, which need not wait for the cluster, and the rest.
pub fn policies(inputs: &Inputs) -> (Vec<Desired>, Vec<Desired>) {
    let (mut settled, mut others) = (Vec::<Desired>::new(), Vec::<Desired>::new());
    let pools = asked_pools(inputs).into_iter().zip(own_pools(inputs));
    let (fixed, open): (Vec<_>, Vec<_>) =
        pools.partition(|(asked, _)| asked.capacity.len() <= 1 && asked.reservation().is_none());
    for (place, (_, pool)) in fixed.iter().chain(&open).enumerate() {
        // Pools may name one policy.
        let is_new = |new: &Desired| settled.iter().chain(&others).all(|old| old.id != new.id);
        let new = policy(inputs, pool).map(|(_, policy)| policy).filter(is_new);
        if place < fixed.len() { settled.extend(new) } else { others.extend(new) }
    }
    (settled, others)
}

fn desired(inputs: &Inputs) -> Vec<Desired> {
    let mut desired = [fabric::networks(inputs, true), policies(inputs).1].concat();
    let mut links = Vec::new();
    for each in own_pools(inputs) {
        let (its_links, each) = (Link::all_of(inputs.choices, &each), pool(inputs, each));
        links.push((each.id.clone(), its_links));
        desired.push(each);
    }
    desired.extend(fabric::in_cluster(inputs, &links));
    desired
}
