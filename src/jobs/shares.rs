//! Each team's share of the pools against what its jobs hold, and the jobs that wait.

use std::collections::BTreeMap;

use futures::future::try_join_all;
use serde_json::Value;

use super::listing::Snapshot;
use super::platform::Platform;
use super::status::{self, JobStatus, State};
use crate::cloud::{Collection, Fault};
use crate::resources::kubernetes::kueue::{self, QuotaKey};
use crate::resources::kubernetes::user_workloads::name;
use crate::stages::parts::pods::{GPU, TPU};
use crate::stages::profiles::Tenant;

const TENANTS_AT_ONCE: usize = 8;
/// A queue without a limit has a quota of 1P.
const UNLIMITED: f64 = 1e15;

pub struct TenantUse {
    pub tenant: Tenant,
    pub shares: Vec<Share>,
    /// Queued or starting, oldest first.
    pub waiting: Vec<JobStatus>,
}

#[derive(Debug, PartialEq)]
pub struct Share {
    /// None for the pools that have no flavour of their own.
    pub pool: Option<String>,
    pub unit: Unit,
    /// None if there is no limit.
    pub quota: Option<f64>,
    /// What is over the quota is borrowed.
    pub used: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum Unit {
    #[strum(to_string = "GPUs")]
    Gpus,
    #[strum(to_string = "TPU chips")]
    TpuChips,
    #[strum(to_string = "cores")]
    Cores,
}

pub async fn use_by_tenant(platform: &Platform) -> Result<Vec<TenantUse>, Fault> {
    let kube = platform.kube().await?;
    let Some(api_version) = kube.served(kueue::API_VERSIONS).await? else { return Ok(Vec::new()) };
    let queues = kube.list(&Collection::new(api_version, "ClusterQueue", None)).await?;
    let queue_of = |tenant: &Tenant| {
        queues.iter().find(|queue| Some(name(queue)) == tenant.cluster_queue.as_deref())
    };
    let read = async |tenant: &Tenant| {
        let snapshot = Snapshot::read(platform, tenant, "").await?;
        let peers = platform.tenants.iter().filter(|peer| *peer != tenant);
        let others = peers.filter_map(|peer| Some((peer.to_string(), queue_of(peer)?.clone())));
        let open = Vec::from_iter(snapshot.jobs.iter().filter(|job| status::ending(job).is_none()));
        let others = Vec::from_iter(others.filter(|_| !open.is_empty()));
        let mut waiting = snapshot.statuses_beside(&kube, &open, &others).await?;
        waiting.retain(|job| matches!(job.state, State::Queued | State::Starting));
        let workloads = snapshot.jobs.iter().flat_map(|job| &job.workloads);
        let queue = queue_of(tenant).unwrap_or(&Value::Null);
        let shares = shares(&platform.key.name, queue, &Vec::from_iter(workloads));
        Ok::<_, Fault>(TenantUse { tenant: tenant.clone(), shares, waiting })
    };
    let mut all = Vec::new();
    for some in platform.tenants.chunks(TENANTS_AT_ONCE) {
        all.extend(try_join_all(Vec::from_iter(some.iter().map(&read))).await?);
    }
    Ok(all)
}

/// The use comes from the workloads, since those of the topology queue are not in `queue`.
fn shares(deployment: &str, queue: &Value, workloads: &[&Value]) -> Vec<Share> {
    let place = |(flavor, resource): QuotaKey| {
        let unit = match resource {
            GPU => Unit::Gpus,
            TPU => Unit::TpuChips,
            "cpu" => Unit::Cores,
            _ => return None,
        };
        let pool = flavor.strip_prefix(deployment).and_then(|rest| rest.split('.').nth(1));
        Some((unit, pool.or((flavor != deployment).then_some(flavor)).map(str::to_owned)))
    };
    let mut sums: BTreeMap<_, (f64, f64)> = BTreeMap::new();
    for (key, quota) in kueue::quotas(queue) {
        place(key).into_iter().for_each(|place| sums.entry(place).or_default().0 += quota);
    }
    let holding = workloads.iter().filter(|workload| !kueue::is_finished(workload));
    for (key, used) in holding.flat_map(|workload| kueue::usage(workload)) {
        place(key).into_iter().for_each(|place| sums.entry(place).or_default().1 += used);
    }
    // An accelerator pool's cores go with its accelerators.
    let has_accelerators = |pool: &Option<String>| {
        let has = |unit| sums.contains_key(&(unit, pool.clone()));
        pool.is_some() && (has(Unit::Gpus) || has(Unit::TpuChips))
    };
    let mut shares = Vec::new();
    for ((unit, pool), &(quota, used)) in &sums {
        let quota = (quota < UNLIMITED).then_some(quota);
        if (quota.unwrap_or(0.0) > 0.0 || used > 0.0)
            && !(*unit == Unit::Cores && has_accelerators(pool))
        {
            shares.push(Share { pool: pool.clone(), unit: *unit, quota, used });
        }
    }
    shares
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pools_share_counts_both_its_flavours_and_no_finished_workload() {
        let flavor = |name: &str, quotas: &[(&str, &str)]| {
            let quota = |(name, quota): &(&str, &str)| json!({"name": name, "nominalQuota": quota});
            json!({"name": name, "resources": Vec::from_iter(quotas.iter().map(quota))})
        };
        let flavors = [
            flavor("lab", &[("cpu", "1P"), (GPU, "0")]),
            flavor("lab.h100", &[("cpu", "200"), (GPU, "8")]),
        ];
        let queue = json!({"spec": {"resourceGroups": [{"flavors": flavors}]}});
        let workload = |flavor: &str, resource: &str, amount: &str, condition: &str| {
            let set = json!({"flavors": {resource: flavor}, "resourceUsage": {resource: amount}});
            json!({"status": {"admission": {"podSetAssignments": [set]},
                "conditions": [{"type": condition, "status": "True"}]}})
        };
        let workloads = [
            workload("lab.h100", GPU, "8", "Admitted"),
            workload("lab.h100.topology", GPU, "16", "Admitted"),
            workload("lab.h100", GPU, "8", "Finished"),
            workload("lab", "cpu", "500m", "Admitted"),
        ];
        assert_eq!(
            shares("lab", &queue, &workloads.each_ref()),
            [
                Share { pool: Some("h100".into()), unit: Unit::Gpus, quota: Some(8.0), used: 24.0 },
                Share { pool: None, unit: Unit::Cores, quota: None, used: 0.5 },
            ]
        );
    }
}
