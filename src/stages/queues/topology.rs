//! A second queue, which gives a job nodes that are close together. Kueue shares no quota between a
//! flavour that has a topology and one that has none, so it leaves out the pools that teams have.
//!
//! It is a queue of its own because Kueue needs one flavour for all that such a pod requests. Both
//! queues count the same GPUs: this one admits a job only onto free nodes, but the main one can
//! admit a job that then waits.

use serde_json::json;

use super::{objects, supplies};
use crate::record::PoolShape;
use crate::resources::kubernetes::object::ObjectKind;
use crate::resources::{Desired, Kind};
use crate::spec::{Kueue, NodePool};
use crate::stages::names::Subject;
use crate::stages::parts::pods::GPU;
use crate::stages::parts::pools::own_pools;
use crate::stages::{Inputs, node_pools};

/// The first minor release that has it turned on.
const SINCE: u32 = 14;
pub const LEVELS: [&str; 4] = [
    "cloud.google.com/gce-topology-block",
    "cloud.google.com/gce-topology-subblock",
    "cloud.google.com/gce-topology-host",
    "kubernetes.io/hostname",
];

/// Kueue places a job only on nodes that exist, and only placed or reserved ones have the labels.
pub fn pools(inputs: &Inputs) -> Vec<PoolShape> {
    if inputs.kueue_version().is_none_or(|version| Kueue::is_before(version, SINCE)) {
        return Vec::new();
    }
    let of_teams =
        Vec::from_iter(inputs.tenants().map(|tenant| supplies::accelerators_of(&tenant)));
    let suits = |pool: &NodePool| {
        of_teams.iter().all(|quotas| quotas.get(&*pool.name).is_none_or(|count| *count == 0))
            && pool.family().is_some_and(|family| family.topology_aware)
            && pool.nodes.min() > 0
            && (pool.reservation().is_some() || node_pools::policy(inputs, pool).is_some())
    };
    let both = own_pools(inputs).into_iter().zip(node_pools::shapes(inputs));
    both.filter_map(|(pool, shape)| suits(&pool).then_some(shape)).collect()
}

pub fn local_queue(inputs: &Inputs) -> Option<String> {
    let kueue = inputs.spec.kueue.as_ref().filter(|_| !pools(inputs).is_empty())?;
    Some(inputs.derived_name(Subject::TopologyQueue(&kueue.queue)))
}

pub fn desired(inputs: &Inputs, kueue: &Kueue) -> Vec<Desired> {
    let Some(local_queue) = local_queue(inputs) else { return Vec::new() };
    let name = inputs.cluster_wide_name("topology");
    let levels = json!({"spec": {"levels": LEVELS.map(|label| json!({"nodeLabel": label}))}});
    let topology = inputs.cluster_object(ObjectKind::Topology, &name, &levels);
    let topology = topology.needs([inputs.kueue().id()]);
    let (mut flavors, mut quotas) = (Vec::new(), Vec::new());
    for pool in pools(inputs) {
        let flavor = inputs.cluster_wide_name(&format!("{}.topology", pool.name));
        let mut steering = objects::steering(&pool, GPU);
        steering["topologyName"] = json!(name);
        let body = json!({"spec": steering});
        flavors.push(objects::flavor(inputs, &flavor, body).needs([topology.id.clone()]));
        let whole = supplies::supply(inputs, pool).whole;
        let mut resources = objects::general_quotas(inputs, whole);
        resources.push(objects::quota(GPU, whole.accelerators.to_string()));
        quotas.push(json!({"name": flavor, "resources": resources}));
    }
    let covered = [objects::general_resources(inputs), vec![GPU]].concat();
    let mut settings =
        json!({"resourceGroups": [{"coveredResources": covered, "flavors": quotas}]});
    if !inputs.spec.teams.is_empty() {
        settings["preemption"] = json!({"withinClusterQueue": "LowerPriority"});
    }
    let both = objects::queues(inputs, kueue, [&name, &local_queue], settings, &flavors);
    [topology].into_iter().chain(flavors).chain(both).collect()
}
