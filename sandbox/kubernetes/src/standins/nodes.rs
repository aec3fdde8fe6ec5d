//! A Node for each machine of each pool.
//!
//! No system pods run, so a node has more room than a real one.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::pass::Pass;
use crate::error::ApiResult;
use crate::object::{Object, address, digest};
use crate::resource::NODES;
use crate::{ClusterView, PoolView, quantity};

pub const ZONE: &str = "topology.kubernetes.io/zone";

pub async fn run(pass: &mut Pass<'_>) -> ApiResult<()> {
    let view = pass.view;
    if view.autopilot.is_some() {
        return Ok(());
    }
    let mut wanted = BTreeMap::new();
    for pool in &view.pools {
        for (zone, count) in &pool.nodes_by_zone {
            wanted.extend(
                (0..*count)
                    .map(|index| describe(view, pool, zone, index))
                    .map(|node| (node.name().to_owned(), node)),
            );
        }
    }
    for node in pass.list(NODES).await? {
        let Some(mut next) = wanted.remove(node.name()) else {
            pass.delete(NODES, &node).await;
            continue;
        };
        for path in ["/metadata/labels", "/status/allocatable", "/status/capacity"] {
            for (key, _) in node.entries(path) {
                // A null in a merge patch removes what the pool no longer has.
                next.slot(path).member(key);
            }
        }
        let status = next.unset("status").unwrap_or_default();
        pass.patch(NODES, &node, next).await;
        pass.set_status(NODES, &node, status).await;
    }
    for node in wanted.into_values() {
        pass.create(NODES, node).await;
    }
    Ok(())
}

pub fn describe(view: &ClusterView, pool: &PoolView, zone: &str, index: u32) -> Value {
    let name = format!(
        "gke-{:.16}-{:.16}-{:08x}-{index}",
        view.name,
        pool.name,
        digest((&pool.name, zone))
    );
    let mut labels = json!(pool.labels);
    labels["kubernetes.io/hostname"] = name.as_str().into();
    if pool.labels.contains_key("cloud.google.com/gce-topology-block") {
        labels["cloud.google.com/gce-topology-host"] = format!("{:08x}", digest(&name)).into();
    }
    labels[ZONE] = zone.into();
    labels["topology.gke.io/zone"] = zone.into();
    let mut resources = json!(pool.allocatable);
    resources.default_to("/pods", "110");
    for (_, amount) in resources.as_object_mut().into_iter().flatten() {
        quantity::canonicalise(amount);
    }
    let taints = pool.taints.iter().map(|taint| match taint.value.as_str() {
        "" => json!({"key": taint.key, "effect": taint.effect}),
        value => json!({"key": taint.key, "value": value, "effect": taint.effect}),
    });
    json!({
        "metadata": {"name": name, "labels": labels},
        "spec": {
            "providerID": format!("gce://{}/{zone}/{name}", view.project),
            "taints": (!pool.taints.is_empty()).then(|| taints.collect::<Vec<_>>()),
        },
        "status": {
            "capacity": resources, "allocatable": resources,
            "addresses": [{"type": "InternalIP", "address": address("10.128", &name)}],
            "nodeInfo": {"kubeletVersion": format!("v{}", view.version)},
            "conditions": [{"type": "Ready", "status": "True", "reason": "KubeletReady"}],
        },
    })
}
