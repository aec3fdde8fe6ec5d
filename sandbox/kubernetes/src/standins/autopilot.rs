//! Autopilot's nodes: one for each pod that has nowhere to run. None is ever removed.
//!
//! It does not adjust requests, or check that a pod's selectors suit each other.

use std::collections::BTreeMap;

use serde_json::Value;

use super::autoscaler::needs_a_node;
use super::pass::Pass;
use super::{fit, nodes};
use crate::error::ApiResult;
use crate::object::Object;
use crate::resource::{NODES, PODS};
use crate::{AutopilotView, ClusterView, PoolView, TaintView};

/// The labels, under `cloud.google.com/`, that a pod's selector can ask to have on its node.
const SELECTABLE: [&str; 10] = [
    "compute-class",
    "gke-accelerator",
    "gke-accelerator-count",
    "gke-ephemeral-storage-local-ssd",
    "gke-flex-start",
    "gke-gpu-driver-version",
    "gke-spot",
    "gke-tpu-accelerator",
    "gke-tpu-topology",
    "machine-family",
];
const TOPOLOGY: &str = "cloud.google.com/gke-tpu-topology";
const TPU: &str = "google.com/tpu";
/// The label that names a model, and the resource that a node with it has.
const ACCELERATORS: [(&str, &str); 2] = [
    ("cloud.google.com/gke-accelerator", "nvidia.com/gpu"),
    ("cloud.google.com/gke-tpu-accelerator", TPU),
];

pub async fn run(pass: &mut Pass<'_>) -> ApiResult<()> {
    let view = pass.view;
    let Some(autopilot) = &view.autopilot else { return Ok(()) };
    let pods = pass.list(PODS).await?;
    for pod in pods.iter().filter(|pod| needs_a_node(pod)) {
        let nodes = pass.list(NODES).await?;
        if !nodes.iter().any(|node| fit::obstacle(pod, node, &pods).is_none())
            && let Some(node) = node_for(view, autopilot, pod, nodes.len() as u32)
        {
            pass.create(NODES, node).await;
        }
    }
    Ok(())
}

fn node_for(
    view: &ClusterView,
    autopilot: &AutopilotView,
    pod: &Value,
    index: u32,
) -> Option<Value> {
    let fixed = [
        ("kubernetes.io/os", "linux"),
        ("kubernetes.io/arch", "amd64"),
        ("topology.kubernetes.io/region", view.location.as_str()),
    ];
    let selected = pod.entries("/spec/nodeSelector").filter_map(|(key, value)| {
        SELECTABLE
            .contains(&key.strip_prefix("cloud.google.com/")?)
            .then_some((key.as_str(), value.as_str()?))
    });
    let labels: BTreeMap<String, String> =
        selected.chain(fixed).map(|(key, value)| (key.into(), value.into())).collect();
    let requests = fit::requests(pod);
    let mut sizes = BTreeMap::from([("pods", 32)]);
    let mut size_for = |resource| {
        // Requests are in thousandths.
        let asked = requests.get(resource).copied().unwrap_or_default();
        sizes.insert(resource, asked.unsigned_abs().div_ceil(1000));
    };
    ["cpu", "memory", "ephemeral-storage"].into_iter().for_each(&mut size_for);
    let wanted_zone = pod.at("/spec/nodeSelector")[nodes::ZONE].as_str();
    let mut zone =
        view.zones.iter().find(|zone| wanted_zone.is_none_or(|wanted| wanted == *zone))?;
    let mut taints = Vec::new();
    for (label, resource) in ACCELERATORS {
        let Some(model) = labels.get(label) else { continue };
        zone = autopilot.zone_by_accelerator.get(model)?;
        if resource == TPU && !labels.contains_key(TOPOLOGY) {
            return None;
        }
        size_for(resource);
        taints.push(TaintView {
            key: resource.into(),
            value: "present".into(),
            effect: "NoSchedule".into(),
        });
    }
    let shape = PoolView {
        name: "autopilot".into(),
        labels,
        taints,
        allocatable: sizes
            .into_iter()
            .map(|(name, size)| (name.into(), size.to_string()))
            .collect(),
        nodes_by_zone: BTreeMap::new(),
        autoscale_to: None,
    };
    Some(nodes::describe(view, &shape, zone, index))
        .filter(|node| fit::obstacle(pod, node, &[]).is_none())
}
