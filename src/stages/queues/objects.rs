//! The flavours, quotas and queues that both kinds of queue are made of.

use serde_json::{Value, json};

use super::shares::Portion;
use crate::record::PoolShape;
use crate::resources::kubernetes::object::ObjectKind;
use crate::resources::{Desired, Kind};
use crate::spec::Kueue;
use crate::stages::Inputs;
use crate::stages::parts::compute_domains;
use crate::stages::parts::pods::{self, POOL_LABEL};

const GENERAL: [&str; 3] = ["cpu", "memory", "ephemeral-storage"];
/// On the nodes of a queued pool.
pub const QUEUED_TAINT: &str = "cloud.google.com/gke-queued";

/// A ClusterQueue with these `settings`, which refer to `parts`, and a LocalQueue that feeds it.
pub(super) fn queues(
    inputs: &Inputs,
    kueue: &Kueue,
    [name, local_name]: [&str; 2],
    mut settings: Value,
    parts: &[Desired],
) -> [Desired; 2] {
    let own = json!({"matchLabels": {"kubernetes.io/metadata.name": inputs.namespace_name()}});
    settings["namespaceSelector"] =
        if kueue.all_namespaces && inputs.team.is_none() { json!({}) } else { own };
    if kueue.preemption {
        settings["preemption"]["withinClusterQueue"] = json!("LowerOrNewerEqualPriority");
    }
    let cluster_queue = inputs
        .cluster_object(ObjectKind::ClusterQueue, name, &json!({"spec": settings}))
        .needs(parts.iter().map(|part| part.id.clone()))
        .running_jobs();
    [cluster_queue, local_queue(inputs, local_name, name)]
}

pub(super) fn local_queue(inputs: &Inputs, name: &str, cluster_queue: &str) -> Desired {
    let body = json!({"spec": {"clusterQueue": cluster_queue}});
    let local_queue = inputs.workspace_object(ObjectKind::LocalQueue, name, &body);
    local_queue.needs([inputs.object_id(ObjectKind::ClusterQueue, cluster_queue)])
}

/// The spec of a flavour that sends pods to this pool.
pub(super) fn steering(pool: &PoolShape, resource: &str) -> Value {
    let queued = pool.queued.then(|| pods::accelerator_toleration(QUEUED_TAINT));
    let tolerations =
        [Some(pods::accelerator_toleration(resource)), queued, pods::arm_toleration(pool)];
    json!({
        "nodeLabels": {POOL_LABEL: pool.name},
        "nodeTaints": pool.taints,
        "tolerations": Vec::from_iter(tolerations.into_iter().flatten()),
    })
}

pub(super) fn flavor(inputs: &Inputs, name: &str, body: Value) -> Desired {
    inputs.cluster_object(ObjectKind::ResourceFlavor, name, &body).needs([inputs.kueue().id()])
}

/// The resources beside accelerators.
pub(super) fn general_resources(inputs: &Inputs) -> Vec<&'static str> {
    let channels = compute_domains::are_counted(inputs).then_some(compute_domains::RESOURCE);
    GENERAL.into_iter().chain(channels).collect()
}

pub(super) fn general_quotas(inputs: &Inputs, portion: Portion) -> Vec<Value> {
    let amounts = portion.general.into_iter().zip(["m", "Mi", "Gi"]);
    // Channels only come with GPUs, so they need no limit of their own.
    let amounts = amounts.map(|(amount, unit)| format!("{amount}{unit}")).chain(["1M".to_owned()]);
    general_resources(inputs)
        .into_iter()
        .zip(amounts)
        .map(|(resource, amount)| quota(resource, amount))
        .collect()
}

pub(super) fn quota(resource: &str, amount: String) -> Value {
    json!({"name": resource, "nominalQuota": amount})
}
