//! The cluster autoscaler. It only ever adds nodes.

use std::time::Duration;

use serde_json::Value;

use super::pass::Pass;
use super::{fit, nodes, pods};
use crate::error::ApiResult;
use crate::object::Object;
use crate::resource::{NODES, PODS};
use crate::{ClusterView, GoogleSide, PoolView, ScaleUpFailure};

/// How long a node that was asked for may take to show, before it is asked for again.
const PATIENCE: Duration = Duration::from_secs(30);

pub async fn run(pass: &mut Pass<'_>, google: &dyn GoogleSide) -> ApiResult<()> {
    let (view, pods, nodes) = (pass.view, pass.list(PODS).await?, pass.list(NODES).await?);
    for pod in pods.iter().filter(|pod| needs_a_node(pod)) {
        if nodes.iter().any(|node| fit::obstacle(pod, node, &pods).is_none()) {
            continue;
        }
        if let Some(pool) = view.pools.iter().find(|pool| could_take(view, pool, pod))
            && pass.timers.every(format!("grow {} from {}", pool.name, size(pool)), PATIENCE)
        {
            let zones = Vec::from_iter(pool.nodes_by_zone.keys().cloned()).join(", ");
            let failed = |cause: &str| {
                let message = format!(
                    "Node scale up in zones {zones} associated with this pod failed: GCE {cause}. Pod is at risk of not being scheduled."
                );
                ("Warning", "FailedScaleUp", message)
            };
            let (kind, reason, message) = match google.add_node(&view.id, &pool.name) {
                Some(ScaleUpFailure::Stockout) => failed("out of resources"),
                Some(ScaleUpFailure::Quota) => failed("quota exceeded"),
                None => (
                    "Normal",
                    "TriggeredScaleUp",
                    format!("pod triggered scale-up: [{}]", pool.name),
                ),
            };
            pass.record(kind, pod, "cluster-autoscaler", reason, &message).await?;
        }
    }
    Ok(())
}

pub fn needs_a_node(pod: &Value) -> bool {
    let condition = pod.condition("PodScheduled");
    let waits_for_a_claim =
        condition.text("/message").to_lowercase().contains("persistentvolumeclaim");
    pods::node_of(pod).is_empty() && condition["reason"] == "Unschedulable" && !waits_for_a_claim
}

fn could_take(view: &ClusterView, pool: &PoolView, pod: &Value) -> bool {
    // A pool with no nodes may list no zones.
    let zones =
        pool.nodes_by_zone.keys().chain(pool.nodes_by_zone.is_empty().then_some(&view.location));
    pool.autoscale_to.is_some_and(|most| size(pool) < most)
        && zones
            .into_iter()
            .any(|zone| fit::obstacle(pod, &nodes::describe(view, pool, zone, 0), &[]).is_none())
}

fn size(pool: &PoolView) -> u32 {
    pool.nodes_by_zone.values().sum()
}
