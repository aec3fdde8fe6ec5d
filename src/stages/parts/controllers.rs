//! How Kueue's and JobSet's controllers are sized, placed and configured for this cluster.

use serde_json::{Value, json};

use super::allocatable::allocatable;
use super::compute_domains;
use super::pods::{GPU, TPU};
use crate::resources::kubernetes::k8s;
use crate::resources::kubernetes::kueue::QUEUE_LABEL;
use crate::resources::kubernetes::operator_settings::Settings;
use crate::spec::Capacity;
use crate::stages::{Inputs, node_pools};

/// The first release that evicts work whose pods are slow to start.
const WAITS_FOR_PODS: (u32, u32) = (19, 0);
/// The first in which a transformation cannot leave a request below zero.
const HAS_ALLOWANCES: (u32, u32) = (19, 2);
/// After that many evictions, a job that never starts is deactivated.
const MOST_REQUEUES: u32 = 10;

/// Whether Kueue counts no memory for a pod with accelerators, and some for every other. A flavour
/// with no memory then takes only the first sort, though neither has a toleration to tell them by.
pub fn tells_accelerator_pods(inputs: &Inputs) -> bool {
    inputs.has_own_kueue(HAS_ALLOWANCES) && !inputs.is_autopilot()
}

pub fn kueue(inputs: &Inputs) -> Settings {
    let mut configuration = json!({});
    if let Some(hours) = hours_to_start(inputs) {
        configuration["waitForPodsReady"] = wait_for_pods(inputs, hours);
    }
    if tells_accelerator_pods(inputs) {
        let rule = |input, strategy, bytes| json!({"input": input, "strategy": strategy, "outputs": {"memory": bytes}});
        configuration["resources"] = json!({"transformations": [
            rule("memory", "Replace", "1"),
            rule("cpu", "Retain", "1"),
            rule(GPU, "Retain", "-1P"),
            rule(TPU, "Retain", "-1P"),
        ]});
    }
    // Kueue would never admit a pod whose claim of a compute domain it cannot count.
    if compute_domains::are_counted(inputs) {
        configuration["resources"]["deviceClassMappings"] = json!([{"name": compute_domains::RESOURCE, "deviceClassNames": [compute_domains::DEVICE_CLASS]}]);
    }
    // Or a default queue would take a Ray cluster as a whole, where its pods are queued one by one.
    let exempt_from = vec!["mraycluster.kb.io".to_owned()];
    // Kueue would give the default queue to a running one that is edited, and then refuse the edit for that.
    let is_new_or_queued = format!(
        "request.operation == 'CREATE' || object.metadata.?labels[?'{QUEUE_LABEL}'].hasValue()"
    );
    let conditions = k8s::map([
        ("mdeployment.kb.io", &is_new_or_queued),
        ("mstatefulset.kb.io", &is_new_or_queued),
        // It would suspend a job for a running Ray cluster, and never resume it.
        ("mrayjob.kb.io", "size(object.spec.?clusterSelector.orValue({})) == 0"),
    ]);
    Settings { configuration, exempt_from, conditions, ..sized(inputs, 32) }
}

pub fn jobset(inputs: &Inputs) -> Settings {
    sized(inputs, 4)
}

/// How long Kueue lets an admitted job's pods take to start, if it is set up to.
pub fn hours_to_start(inputs: &Inputs) -> Option<u64> {
    // GKE can take half an hour to report a stockout, and a flex-start node can take days to come.
    let hours = if has_capacity(inputs, &Capacity::FlexStart) { 48 } else { 4 };
    inputs.has_own_kueue(WAITS_FOR_PODS).then_some(hours)
}

fn has_capacity(inputs: &Inputs, capacity: &Capacity) -> bool {
    inputs.spec.node_pools.iter().any(|pool| pool.capacity.contains(capacity))
}

fn wait_for_pods(inputs: &Inputs, hours: u64) -> Value {
    let timeout = format!("{hours}h");
    // A queued node that is lost is replaced only for a job that is admitted anew.
    let recovery = if has_capacity(inputs, &Capacity::Queued) { "30m" } else { &timeout };
    let requeuing = json!({"backoffLimitCount": MOST_REQUEUES});
    json!({"timeout": timeout, "recoveryTimeout": recovery, "blockAdmission": false, "requeuingStrategy": requeuing})
}

/// Its caches grow with the cluster. It asks for a quarter of that, and for no more than half a node.
fn sized(inputs: &Inputs, mib_for_a_node: u64) -> Settings {
    let pools = node_pools::shapes(inputs);
    // In steps, so that a small resize does not restart it.
    let nodes = pools.iter().map(|pool| u64::from(pool.max_nodes)).sum::<u64>().next_power_of_two();
    let open = pools.iter().filter(|pool| !pool.is_tainted() && !pool.queued && pool.max_nodes > 0);
    let (stable, others): (Vec<_>, Vec<_>) =
        open.partition(|pool| is_stable(inputs, &pool.name) && !pool.interruptible);
    let hosts = if stable.is_empty() { &others } else { &stable };
    let largest =
        hosts.iter().map(|pool| allocatable(inputs, pool)).max_by_key(|node| node.memory_mib);
    let resources = largest.filter(|node| node.millicpus > 0).map(|node| {
        let memory = nodes * mib_for_a_node;
        let requests = [
            ("cpu", format!("{}m", (nodes * 4).max(500).min(node.millicpus / 2))),
            ("memory", format!("{}Mi", (memory / 4).max(512).min(node.memory_mib / 2))),
        ];
        let limits = [("memory", format!("{}Mi", memory.max(4096)))];
        k8s!(ResourceRequirements {
            requests: k8s::quantities(requests),
            limits: k8s::quantities(limits)
        })
    });
    // While its webhook is down, no job can be submitted.
    let affinity = (!stable.is_empty()).then(k8s::off_interruptible_nodes);
    Settings { resources, affinity, ..Settings::mirroring(inputs.spec.image_mirror.clone()) }
}

/// No fallback can put it on nodes that are taken away.
fn is_stable(inputs: &Inputs, name: &str) -> bool {
    let own = inputs.spec.node_pools.iter().find(|pool| *pool.name == *name);
    own.is_none_or(|pool| !pool.capacity.iter().any(Capacity::is_interruptible))
}
