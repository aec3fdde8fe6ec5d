//! Refuses queued work whose pod fits no node. Kueue adds up whole pools, so it would admit it, and
//! the quota would be held by what never runs.

use std::collections::BTreeSet;

use super::flavors::node_labels;
use super::shares::Supply;
use super::supplies::share_a_flavor;
use super::topology;
use crate::resources::Desired;
use crate::resources::kubernetes::jobset::EXCLUSIVE;
use crate::resources::kubernetes::k8s;
use crate::resources::kubernetes::kueue::QUEUE_LABEL;
use crate::spec::requests::{CPU, MEMORY, STORAGE};
use crate::spec::{Kueue, TaintEffect};
use crate::stages::Inputs;
use crate::stages::parts::admission::{Policy, jobs, literal, pod_variables, requested};
use crate::stages::parts::allocatable::allocatable;
use crate::stages::parts::peers::NAMESPACE_LABEL;
use crate::stages::parts::pods::{self, GPU, POOL_LABEL, TPU};

/// The pools that a message describes.
const MOST_DESCRIBED: usize = 8;
const AMOUNTS: [(&str, &str); 5] =
    [("cpu", CPU), ("memory", MEMORY), ("disk", STORAGE), ("gpus", GPU), ("tpus", TPU)];

pub fn policy(inputs: &Inputs, kueue: &Kueue, supplies: &[Supply]) -> Vec<Desired> {
    let is_known = |supply: &Supply| allocatable(inputs, &supply.pool).millicpus > 0;
    if inputs.is_autopilot() || inputs.choices.own_kueue.is_none() || !supplies.iter().all(is_known)
    {
        return Vec::new();
    }
    let asked =
        AMOUNTS.map(|(key, resource)| format!("'{key}': dyn({})", requested("pod.spec", resource)));
    let pools = Vec::from_iter(supplies.iter().map(|supply| pool(inputs, supply, supplies)));
    let mut variables = pod_variables();
    variables.extend([
        ("pools", format!("[{}]", pools.join(", "))),
        ("asks", format!(
            "variables.pods.map(pod, {{'count': pod.count, 'selector': dyn(pod.spec.?nodeSelector.orValue({{}})), \
             'affinity': dyn(pod.spec.?affinity.orValue({{}})), 'tolerations': dyn(pod.spec.?tolerations.orValue([])), {}}})",
            asked.join(", ")
        )),
    ]);
    let mut queues = vec![kueue.queue.clone(), Kueue::DEFAULT_QUEUE.to_owned()];
    queues.extend(topology::local_queue(inputs));
    let namespaces = inputs.tenants().map(|tenant| tenant.namespace_name());
    let policy = Policy {
        name: "fit",
        watches: jobs("CREATE").into(),
        namespaces: vec![k8s::label(NAMESPACE_LABEL, "In", namespaces)],
        condition: format!(
            "object.metadata.?labels[?'{QUEUE_LABEL}'].orValue('') in {}",
            literal(queues)
        ),
        variables,
        rules: rules(inputs, supplies),
    };
    policy.desired(inputs).into()
}

fn rules(inputs: &Inputs, supplies: &[Supply]) -> Vec<(String, String)> {
    let keys = supplies.iter().flat_map(|supply| node_labels(inputs, &supply.pool).into_keys());
    let has_room = AMOUNTS.map(|(key, _)| format!("ask.{key} <= pool.{key}")).join(" && ");
    let fits = format!(
        "{has_room} && ask.selector.all(key, key in pool.labels || !(key in {}))",
        literal(BTreeSet::from_iter(keys))
    );
    // As Kueue judges it: by the labels that the flavour has.
    let is_open = "pool.labels.all(key, ask.selector[?key].orValue(pool.labels[key]) == pool.labels[key]) && \
                   pool.taints.all(key, ask.tolerations.exists(each, each.?key.orValue('') in ['', string(key)]))";
    let candidates = format!(
        "variables.pools.filter(pool, (ask.gpus > 0.0 && pool.gpus > 0.0 || ask.tpus > 0.0 && pool.tpus > 0.0) && {is_open} && \
         (ask.gpus + ask.tpus) * double(ask.count) <= pool.total)"
    );
    // Kueue goes by node affinity too, which is not worked out here.
    let wherever_it_lands = |holds: &str| {
        format!(
            "variables.asks.all(ask, {candidates}.all(pool, {holds}) || \
             ask.affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution.hasValue() && {candidates}.exists(pool, {holds}))"
        )
    };
    let nodes =
        Vec::from_iter(supplies.iter().take(MOST_DESCRIBED).map(|supply| in_words(inputs, supply)))
            .join("; ");
    let mut rules = vec![(
        wherever_it_lands(&fits),
        format!(
            "its pod does not fit a node of every pool that Kueue could give it. Ask for less in each pod, or select a pool that fits by {POOL_LABEL}. A node has: {nodes}"
        ),
    )];
    // Someone else's cluster may have made nodes of other sizes since.
    if !inputs.spec.cluster.existing {
        rules.push((
            format!("variables.asks.all(ask, ask.gpus + ask.tpus > 0.0 || variables.pools.exists(pool, {is_open} && {fits} && \
                     (pool.gpus + pool.tpus == 0.0 || ask.tolerations.exists(each, each.?key.orValue('') in ['', '{GPU}', '{TPU}']))))"),
            format!("its pod fits no node that it selects and tolerates. Ask for less in each pod, or add a pool that fits. A node has: {nodes}"),
        ));
    }
    // The queues do not count such a pod's memory. The spec's own Ray workers are as the spec sizes them.
    if !inputs.spec.teams.is_empty() {
        let holds = wherever_it_lands(
            "ask.memory * (pool.gpus + pool.tpus) <= pool.memory * (ask.gpus + ask.tpus)",
        );
        rules.push((
            format!("request.kind.kind == 'Pod' && object.metadata.?labels[?'ray.io/cluster'].hasValue() || {holds}"),
            format!("its pod takes more of a node's memory than of its accelerators, which would leave others' accelerators unusable. Ask for less memory, or for more accelerators. A node has: {nodes}"),
        ));
    }
    if supplies.iter().any(|supply| has_twin(supply, supplies)) {
        rules.push((
            format!(
                "!(request.kind.kind in ['Job', 'JobSet']) || size(object.metadata.?ownerReferences.orValue([]).filter(owner, owner.kind == 'JobSet')) > 0 || \
                 object.metadata.?annotations[?'{EXCLUSIVE}'].hasValue() || \
                 object.spec.?replicatedJobs.orValue([]).exists(job, job.template.?metadata.?annotations[?'{EXCLUSIVE}'].hasValue()) || \
                 variables.asks.all(ask, '{POOL_LABEL}' in ask.selector || has(ask.affinity.podAffinity) || !{candidates}.exists(pool, pool.hasTwin))"
            ),
            format!("its pods could land on different TPU slices, and would hang there. Select one slice by {POOL_LABEL}, or run it as a JobSet with the annotation {EXCLUSIVE}: {POOL_LABEL}"),
        ));
    }
    rules
}

/// Whether another slice is in its flavour.
fn has_twin(supply: &Supply, all: &[Supply]) -> bool {
    all.iter().filter(|other| share_a_flavor(&other.pool, &supply.pool)).count() > 1
}

/// One of its nodes, and how many accelerators its flavour has.
fn pool(inputs: &Inputs, supply: &Supply, all: &[Supply]) -> String {
    let Supply { pool, resource, on_node, .. } = supply;
    let flavor = all.iter().filter(|other| share_a_flavor(&other.pool, pool));
    let node = allocatable(inputs, pool);
    let count = |kind| if *resource == kind { *on_node } else { 0 };
    // An accelerator's flavour adds the toleration of Arm.
    let arm = pods::arm_taint(pool).filter(|_| resource.is_empty());
    let taints = pool
        .taints
        .iter()
        .chain(&arm)
        .filter(|taint| taint.effect != TaintEffect::PreferNoSchedule);
    let fields = [
        ("labels", literal(node_labels(inputs, pool))),
        ("taints", literal(Vec::from_iter(taints.map(|taint| &taint.key)))),
        // A hair more, since CEL reads a quantity as a float.
        ("cpu", format!("{}.{:03}1", node.millicpus / 1000, node.millicpus % 1000)),
        ("memory", format!("{}.0", node.memory_mib << 20)),
        ("disk", format!("{}.0", node.disk_gib << 30)),
        ("gpus", format!("{}.0", count(GPU))),
        ("tpus", format!("{}.0", count(TPU))),
        ("total", format!("{}.0", flavor.map(|each| each.whole.accelerators).sum::<u64>())),
        ("hasTwin", has_twin(supply, all).to_string()),
    ];
    format!("{{{}}}", fields.map(|(key, value)| format!("'{key}': dyn({value})")).join(", "))
}

fn in_words(inputs: &Inputs, Supply { pool, resource, on_node, .. }: &Supply) -> String {
    let node = allocatable(inputs, pool);
    let accelerators =
        if resource.is_empty() { String::new() } else { format!(", {on_node} of {resource}") };
    format!(
        "{}m of CPU, {}Mi of memory, {}Gi of disk{accelerators} in {}",
        node.millicpus, node.memory_mib, node.disk_gib, pool.name
    )
}
