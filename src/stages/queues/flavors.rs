//! The flavours of the main queues, and each queue's quota in them.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::objects::{general_quotas, general_resources, quota, steering};
use super::shares::{Portion, Supply};
use super::supplies::share_a_flavor;
use crate::record::PoolShape;
use crate::resources::kubernetes::object::ObjectKind;
use crate::stages::Inputs;
use crate::stages::parts::controllers::tells_accelerator_pods;
use crate::stages::parts::pods::{self, GPU, POOL_LABEL, TPU};

/// Kueue's limits.
const MOST_FLAVORS: usize = 64;
const MOST_LABELS: usize = 8;
/// Stands for "no limit" on Autopilot, which makes nodes as they are needed.
const UNLIMITED: &str = "1P";

pub struct Flavor {
    pub name: String,
    pub body: Value,
    /// Empty if it has no accelerators.
    pub resource: &'static str,
    pub is_queued: bool,
    /// Its places among the supplies.
    pools: Vec<usize>,
}

pub struct Flavors {
    /// For pods that any untainted node can take.
    pub general: Flavor,
    pub others: Vec<Flavor>,
    /// Each has its own nodes' cores, so a job that borrows the general ones keeps none of its team
    /// from its accelerators. Otherwise every pool's cores are in the general flavour.
    pub have_own_cores: bool,
}

impl Flavors {
    pub fn of(inputs: &Inputs, supplies: &[Supply]) -> Self {
        let is_open = |supply: &&Supply| !supply.pool.is_tainted();
        let open = supplies.iter().filter(is_open).count();
        let have_own_cores =
            tells_accelerator_pods(inputs) && open > 0 && supplies.len() - open < MOST_FLAVORS;
        let name = inputs.spec.name.to_string();
        let mut general =
            Flavor { name, body: json!({}), resource: "", is_queued: false, pools: Vec::new() };
        let mut others: Vec<Flavor> = Vec::new();
        for (place, supply @ Supply { pool, resource, .. }) in supplies.iter().enumerate() {
            let is_general = is_open(&supply) || !have_own_cores;
            general.pools.extend(is_general.then_some(place));
            let is_its = |flavor: &&mut Flavor| {
                flavor.pools.iter().any(|other| share_a_flavor(&supplies[*other].pool, pool))
            };
            if let Some(flavor) = others.iter_mut().find(is_its) {
                flavor.pools.push(place);
                flavor.body["spec"]["nodeLabels"] = json!(hardware_labels(pool));
            } else if !(is_general && resource.is_empty()) {
                // Slices that were bought in different ways have a flavour each.
                let is_first = supplies[..place]
                    .iter()
                    .all(|other| other.pool.stated_name() != pool.stated_name());
                let name = if is_first { pool.stated_name() } else { &pool.name };
                let name =
                    inputs.object_name(ObjectKind::ResourceFlavor, &inputs.cluster_wide_name(name));
                let body = json!({"spec": spec(inputs, supply)});
                others.push(Flavor {
                    name,
                    body,
                    resource,
                    is_queued: pool.queued,
                    pools: vec![place],
                });
            }
        }
        Self { general, others, have_own_cores }
    }

    /// One queue's. It lists every flavour, as it can borrow only those.
    pub fn resource_groups(
        &self,
        inputs: &Inputs,
        portions: &[Portion],
        general: Portion,
    ) -> Vec<Value> {
        if inputs.is_autopilot() {
            return vec![autopilot_group(inputs)];
        }
        let of = |resource: &'static str| {
            self.others.iter().filter(move |flavor| flavor.resource == resource)
        };
        let accelerators =
            Vec::from_iter([GPU, TPU].into_iter().filter(|resource| of(resource).next().is_some()));
        let listed = |flavor: &Flavor, resources: Vec<Value>| json!({"name": flavor.name, "resources": resources});
        let count = |flavor: &Flavor, resource: &str| {
            let own = flavor.part_of(portions).accelerators;
            quota(resource, if flavor.resource == resource { own } else { 0 }.to_string())
        };
        if !self.have_own_cores {
            let flavors = [listed(&self.general, general_quotas(inputs, general))];
            let group = |resource: &&'static str| {
                let flavors =
                    of(resource).map(|flavor| listed(flavor, vec![count(flavor, resource)]));
                json!({"coveredResources": [resource], "flavors": Value::from_iter(flavors)})
            };
            let first = json!({"coveredResources": general_resources(inputs), "flavors": flavors});
            return [first].into_iter().chain(accelerators.iter().map(group)).collect();
        }
        let whole = |flavor: &Flavor, mut own: Portion| {
            if !flavor.resource.is_empty() {
                own.general[1] = 0;
            }
            let counts = accelerators.iter().map(|resource| count(flavor, resource));
            listed(flavor, general_quotas(inputs, own).into_iter().chain(counts).collect())
        };
        let own = |flavor| whole(flavor, flavor.part_of(portions));
        // The general flavour would take a pod that is meant for a tainted pool, so it comes later.
        let flavors = of("")
            .map(own)
            .chain([whole(&self.general, general)])
            .chain(of(GPU).chain(of(TPU)).map(own));
        let covered = [general_resources(inputs), accelerators.clone()].concat();
        vec![json!({"coveredResources": covered, "flavors": Value::from_iter(flavors)})]
    }
}

impl Flavor {
    pub fn part_of(&self, portions: &[Portion]) -> Portion {
        let own = || self.pools.iter().map(|place| portions[*place]);
        let general = [0, 1, 2].map(|index| own().map(|portion| portion.general[index]).sum());
        Portion { accelerators: own().map(|portion| portion.accelerators).sum(), general }
    }
}

/// Kueue compares a job's selector only on the labels that a flavour has.
fn spec(inputs: &Inputs, Supply { pool, resource, .. }: &Supply) -> Value {
    let labels = node_labels(inputs, pool);
    if resource.is_empty() {
        let taints = Vec::from_iter(pool.taints.iter().cloned().chain(pods::arm_taint(pool)));
        return json!({"nodeLabels": labels, "nodeTaints": taints});
    }
    let mut spec = steering(pool, resource);
    spec["nodeLabels"] = json!(labels);
    spec
}

pub fn hardware_labels(pool: &PoolShape) -> BTreeMap<String, String> {
    let tpus = pool.tpus();
    let labels = [
        ("node.kubernetes.io/instance-type", Some(pool.machine_type.clone())),
        ("cloud.google.com/gke-accelerator", pool.gpus.as_ref().map(|gpus| gpus.model.clone())),
        ("cloud.google.com/gke-tpu-accelerator", tpus.as_ref().map(|tpus| tpus.model.to_string())),
        (
            "cloud.google.com/gke-tpu-topology",
            tpus.map(|tpus| pool.topology.clone().unwrap_or(tpus.single_host().to_owned())),
        ),
    ];
    labels.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
}

/// Those by which a job can choose this pool.
pub fn node_labels(inputs: &Inputs, pool: &PoolShape) -> BTreeMap<String, String> {
    let mut labels = hardware_labels(pool);
    labels.insert(POOL_LABEL.to_owned(), pool.name.clone());
    let stated = inputs.spec.node_pools.iter().filter(|stated| *stated.name == *pool.stated_name());
    labels.extend(stated.flat_map(|stated| stated.labels.clone()).take(MOST_LABELS - labels.len()));
    labels
}

/// With no pools to add up, the namespace's own quota is the limit.
fn autopilot_group(inputs: &Inputs) -> Value {
    let resources = ["cpu", "memory", "ephemeral-storage", GPU, TPU];
    let limit = |resource: &str| {
        let limits = &inputs.spec.workspace.as_ref().filter(|_| inputs.team.is_none())?.quota;
        limits.get(&format!("requests.{resource}")).or(limits.get(resource))
    };
    let quotas = resources.map(|resource| {
        quota(resource, limit(resource).map_or(UNLIMITED, |limit| limit).to_owned())
    });
    json!({"coveredResources": resources, "flavors": [{"name": inputs.spec.name, "resources": quotas}]})
}
