//! What limits the machines that Compute will start: quota, stock in a zone, and reservations.
//!
//! Not modelled: reservations by the TPU chip, and the capacity of a single block.

use std::collections::BTreeMap;

use super::model::{CanonicalCode, Condition, ConditionCode, NodePool};
use super::{Gke, StoredPool, failures, project_region};
use crate::api::quotas;
use crate::catalog::{machines, metrics};
use crate::faults::{Fault, Faults};
use crate::wire::names;
use crate::world::under;

/// Nodes by zone.
pub(super) type Counts = BTreeMap<String, u32>;

/// What one node takes of each metric. A reservation's machines are paid for already.
fn charges(faults: &Faults, region: &str, pool: &NodePool) -> Vec<(&'static str, u64)> {
    let config = &pool.config;
    let mut charges = vec![(metrics::of_disk(&config.disk_type), config.disk_size_gb.into())];
    let machine = machines::machine(&config.machine_type);
    let Some(machine) = machine.filter(|_| config.reservation_affinity.values.is_empty()) else {
        return charges;
    };
    let pick = |(standard, preemptible): metrics::Pair| {
        let has_some = |metric: &&str| quotas::limit(faults, region, metric).0 > 0;
        preemptible.filter(|_| pool.is_preemptible()).filter(has_some).unwrap_or(standard)
    };
    let chips = pool.gpus().or(machine.tpus.map(|(tpu, count)| (tpu.name, count.into())));
    charges.extend(chips.and_then(|(model, each)| Some((pick(metrics::of_chip(model)?), each))));
    charges
        .extend(metrics::of_cpus(machine.family()).map(|pair| (pick(pair), machine.cpus.into())));
    charges.extend(pool.gpus().map(|(_, each)| (metrics::ALL_GPUS, each)));
    charges
}

fn not_all_running(code: ConditionCode, detail: &str) -> Condition {
    Condition {
        code,
        canonical_code: CanonicalCode::ResourceExhausted,
        message: format!("Google Compute Engine: Not all instances running in IGM. {detail}"),
    }
}

/// The failure of a pool that is short of machines, if it is.
pub(super) fn stockout(project: &str, pool: &StoredPool) -> Option<Condition> {
    let (zone, missing) = pool.missing.first_key_value()?;
    let running = pool.nodes.get(zone).copied().unwrap_or(0);
    let reservation = pool.resource.reservation(project, zone);
    if let Some(failure) = failures::tpu_shortage(pool, reservation.is_some()) {
        return Some(failure);
    }
    let cause = match reservation {
        Some(name) => format!(
            "[GCE_RESERVATION_CAPACITY_EXCEEDED]: Instance creation failed: Specified reservation \
             '{}' does not have available resources for the request.",
            names::last_segment(&name)
        ),
        None => format!(
            "[GCE_STOCKOUT]: Instance creation failed: The zone 'projects/{project}/zones/{zone}' does \
             not have enough resources available to fulfill the request. '(resource type:compute)'."
        ),
    };
    let detail = format!(
        "Expected {}, running {running}, transitioning {missing}. Current errors: {cause}",
        running + missing
    );
    Some(not_all_running(ConditionCode::GceStockout, &detail))
}

/// Whether this is a stockout that the pool meets in the zone. Reserved machines meet only one
/// with a message, which may be a reservation's.
pub(super) fn limits(fault: &Fault, pool: &NodePool, in_zone: &str) -> bool {
    let Fault::Stockout { zone, machine_type, spot, message, .. } = fault else { return false };
    zone == in_zone
        && *machine_type == pool.config.machine_type
        && spot.is_none_or(|spot| spot == pool.config.spot)
        && (message.is_some() || pool.config.reservation_affinity.values.is_empty())
}

impl Gke {
    /// In one region, or in all.
    pub fn usage(&self, faults: &Faults, project: &str, region: Option<&str>, metric: &str) -> u64 {
        let mut total = 0;
        for (name, cluster) in under(&self.clusters, &format!("projects/{project}/")) {
            let its_region = project_region(name).1.unwrap_or_default();
            for pool in cluster.pools.iter().filter(|_| region.is_none_or(|it| it == its_region)) {
                let charges = charges(faults, its_region, &pool.resource).into_iter();
                let each: u64 = charges.filter(|(other, _)| *other == metric).map(|it| it.1).sum();
                total += each * u64::from(pool.size());
            }
        }
        total
    }

    pub fn machines_reserved(&self, reservation: &str) -> u32 {
        let of_cluster = |cluster: &super::StoredCluster| -> u32 {
            let nodes =
                cluster.pools.iter().flat_map(|pool| pool.nodes.iter().map(move |it| (pool, it)));
            let reserved = nodes.filter(|(pool, (zone, _))| {
                pool.resource.reservation(&cluster.project, zone).as_deref() == Some(reservation)
            });
            reserved.map(|(_, (_, count))| count).sum()
        };
        self.clusters.values().map(of_cluster).sum()
    }

    /// In every project, since they all draw on one stock.
    pub fn machines_running(&self, zone: &str, machine_type: &str) -> u32 {
        let pools = self.clusters.values().flat_map(|cluster| &cluster.pools);
        let alike = pools.filter(|pool| pool.resource.config.machine_type == machine_type);
        alike.filter_map(|pool| pool.nodes.get(zone)).sum()
    }

    pub(super) fn check_quota(
        &self,
        faults: &Faults,
        cluster_name: &str,
        pool: &StoredPool,
        wanted: &Counts,
    ) -> Result<(), Condition> {
        let (project, region) = project_region(cluster_name);
        let region = region.unwrap_or_default();
        let added = u64::from(wanted.values().sum::<u32>().saturating_sub(pool.size()));
        for (metric, each) in charges(faults, region, &pool.resource) {
            let (limit, fault) = quotas::limit(faults, region, metric);
            let scope = (metric != metrics::ALL_GPUS).then_some(region);
            if added > 0 && self.usage(faults, project, scope, metric) + each * added > limit {
                if let Some(armed) = fault {
                    armed.fire();
                }
                let detail = format!(
                    "Current errors: [GCE_QUOTA_EXCEEDED]: Instance creation failed: Quota \
                     '{metric}' exceeded. Limit: {limit}.0 in region {region}."
                );
                return Err(not_all_running(ConditionCode::GceQuotaExceeded, &detail));
            }
        }
        Ok(())
    }

    /// The wanted nodes that their zones have no machines for.
    pub(super) fn shortfall(
        &self,
        faults: &Faults,
        cluster_name: &str,
        pool: &StoredPool,
        wanted: &Counts,
    ) -> Counts {
        let machine = &pool.resource.config.machine_type;
        let short = |(in_zone, count): (&String, &u32)| {
            let added = count.saturating_sub(pool.nodes.get(in_zone).copied().unwrap_or(0));
            if let Some(name) = pool.resource.reservation(names::project_of(cluster_name), in_zone)
            {
                let free = self.reserved.get(&name)?.saturating_sub(self.machines_reserved(&name));
                if added > free {
                    return Some((in_zone.clone(), added - free));
                }
            }
            let (armed, stock) = faults.find(|fault| match fault {
                Fault::Stockout { zone, available, running_before, .. }
                    if limits(fault, &pool.resource, in_zone) =>
                {
                    let taken =
                        self.machines_running(zone, machine).saturating_sub(*running_before);
                    Some(available.saturating_sub(taken))
                }
                _ => None,
            })?;
            (added > stock).then(|| {
                armed.fire();
                (in_zone.clone(), added - stock)
            })
        };
        wanted.iter().filter_map(short).collect()
    }
}
