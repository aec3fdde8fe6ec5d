//! The organisation policy that allows only machines with Secure Boot. GKE accepts a pool without
//! it, and then cannot start its nodes.

use super::org_policy;
use crate::cloud::Google;
use crate::record::{Check, Failure, Record, ResourceId};
use crate::resources::Kind;
use crate::resources::google::pool::Pool;
use crate::spec::{NodePool, Spec};
use crate::stages::{Inputs, Report};

const CONSTRAINT: &str = "constraints/compute.requireShieldedVm";

pub async fn check(google: &Google, record: &Record, report: &mut Report) {
    let spec = record.spec();
    // One that runs keeps what it was made with, whatever the default is now.
    let may_lack = |pool: &&NodePool| {
        let runs = record.inventory.contains_key(&ResourceId::new(Pool::KIND, &pool.name));
        !pool.has_secure_boot() || (pool.secure_boot.is_none() && runs)
    };
    let mut lacking = Vec::from_iter(
        spec.node_pools.iter().filter(may_lack).filter(|pool| starts_nodes(record, pool)),
    );
    if lacking.is_empty() {
        return;
    }
    let is_enforced = org_policy::is_enforced(google, &spec.project, CONSTRAINT).await;
    if report.read(Check::OrgPolicy, CONSTRAINT, is_enforced) != Some(true) {
        return;
    }
    let live =
        report.read(Check::OrgPolicy, "the pools", Inputs::of(record).cluster().get(google).await);
    let live = live.flatten().map(|cluster| cluster.node_pools).unwrap_or_default();
    let stays_without = |pool: &NodePool| {
        let its =
            live.iter().find(|live| live.name == *pool.name).and_then(|live| live.config.as_ref());
        its.is_some_and(|node| {
            let has_it =
                node.shielded_instance_config.as_ref().is_some_and(|it| it.enable_secure_boot);
            !has_it && node.machine_type == pool.machine_type
        })
    };
    lacking.retain(|pool| !pool.has_secure_boot() || stays_without(pool));
    for pool in lacking {
        let id = ResourceId::new(Pool::KIND, &pool.name);
        let reason = format!("{CONSTRAINT} refuses nodes without Secure Boot");
        let remedy =
            format!("set secureBoot: true on the pool, or {}", org_policy::ask(CONSTRAINT));
        let problem = Failure::new(&id, reason, remedy).gap("Secure Boot", "it is off");
        match record.adopts() {
            // It may exist already.
            true => report.warn(Check::OrgPolicy, problem.in_brief()),
            false => report.refuse(Check::OrgPolicy, problem),
        }
    }
}

/// False for a pool that runs, and whose edit keeps its nodes. The policy does not touch those.
fn starts_nodes(record: &Record, pool: &NodePool) -> bool {
    let entry = record.inventory.get(&ResourceId::new(Pool::KIND, &pool.name));
    let is_reacquired =
        record.consent().is_some_and(|consent| consent.reacquire.contains(&pool.name));
    let stays = entry.is_some_and(|entry| entry.was_ready) && !is_reacquired;
    let deployed = record.deployed_spec().filter(|old| stays && keeps_nodes(old, record.spec()));
    let old = deployed.and_then(|old| old.node_pools.iter().find(|old| old.name == pool.name));
    old.is_none_or(|old| {
        let edited_in_place = NodePool {
            nodes: pool.nodes,
            labels: pool.labels.clone(),
            taints: pool.taints.clone(),
            tags: pool.tags.clone(),
            upgrade: pool.upgrade,
            auto_repair: pool.auto_repair,
            auto_upgrade: pool.auto_upgrade,
            capacity_timeout: pool.capacity_timeout.clone(),
            ..old.as_stated_by(pool)
        };
        edited_in_place != *pool || pool.nodes.min() > old.nodes.min()
    })
}

/// False if the edit replaces the cluster, or makes every pool's nodes anew.
fn keeps_nodes(old: &Spec, new: &Spec) -> bool {
    let (before, after) = (&old.cluster, &new.cluster);
    (&old.location, old.cluster_name(), old.network_name(), old.subnet_name(), &old.labels)
        == (&new.location, new.cluster_name(), new.network_name(), new.subnet_name(), &new.labels)
        && (before.private_nodes, &before.version, &before.node_account)
            == (after.private_nodes, &after.version, &after.node_account)
        && (&before.pod_range, &before.service_range, &before.control_plane_cidr)
            == (&after.pod_range, &after.service_range, &after.control_plane_cidr)
}
