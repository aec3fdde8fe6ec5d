//! Notes what later stages need to know of each pool's nodes.

use std::collections::BTreeMap;

use crate::catalog::NodeTraits;
use crate::record::Record;
use crate::spec::{NodePool, Spec};
use crate::stages::parts::pools::first_pool;
use crate::stages::{Inputs, Report};

pub fn note(record: &Record, report: &mut Report) {
    let pools = &record.spec().node_pools;
    report.choices.node_traits = traits(record.spec());
    let added = first_pool(&Inputs::of(record))
        .filter(|first| pools.iter().all(|pool| pool.name != first.name));
    report.notes.extend(added.filter(|_| record.deployed_spec().is_none()).map(|pool| {
        format!("Keelway adds pool {} for GKE's own pods, as the spec has no plain CPU pool with a node", pool.name)
    }));

    let earlier = std::mem::take(&mut report.choices.prefixed_labels);
    let keys = |pool: &NodePool| {
        let mut keys = earlier.get(&*pool.name).cloned().unwrap_or_default();
        keys.extend(pool.labels.keys().filter(|key| key.contains('/')).cloned());
        (!keys.is_empty()).then(|| (pool.name.to_string(), keys))
    };
    report.choices.prefixed_labels = pools.iter().filter_map(keys).collect();
}

pub fn traits(spec: &Spec) -> BTreeMap<String, NodeTraits> {
    let traits = spec.node_pools.iter().map(|pool| (pool.name.to_string(), pool.traits()));
    traits.filter(|(_, traits)| !traits.is_plain()).collect()
}
