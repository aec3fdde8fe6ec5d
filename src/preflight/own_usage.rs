//! The nodes that this deployment already runs. What they take of a quota or a reservation is its own to use.

use futures::future::try_join_all;
use serde::Deserialize;

use crate::catalog::{self, Family};
use crate::cloud::{ClusterAt, Fault, Google};
use crate::record::Record;
use crate::resources::google::pool::LivePool;
use crate::resources::{Kind, Mark};
use crate::spec::{Capacity, NodePool, region_of};
use crate::stages::Inputs;
use crate::stages::parts::pools;

/// What one node is, as far as quotas and reservations go.
#[derive(Clone)]
pub struct Footprint {
    pub machine_type: String,
    pub family: Option<&'static Family>,
    /// GPUs or TPU chips.
    pub accelerators: u32,
    pub has_gpus: bool,
    /// Spot, flex-start and queued nodes count against the preemptible quotas.
    pub is_preemptible: bool,
    pub reservation: Option<String>,
    pub disk_type: Option<String>,
    pub disk_gb: u32,
}

impl Footprint {
    /// Of a pool with one capacity type.
    pub fn of(pool: &NodePool) -> Self {
        let gpus = pool.accelerator().map(|gpus| gpus.count);
        Self {
            machine_type: pool.machine_type.clone(),
            family: pool.family(),
            accelerators: gpus.or(pool.tpus().map(|tpus| tpus.chips)).unwrap_or(0),
            has_gpus: gpus.is_some(),
            is_preemptible: pool.is_bought(Capacity::Spot) || pool.waits_for_capacity(),
            reservation: pool.reservation().map(|reservation| reservation.reference()),
            disk_type: pool.disk_type().map(str::to_owned),
            disk_gb: pool.disk_gb(),
        }
    }

    fn of_live(live: &LivePool) -> Self {
        let (config, shape) = (&live.config, live.shape());
        let attached = || catalog::family_of_model(&shape.gpus.as_ref()?.model);
        Self {
            family: catalog::machine(&shape.machine_type)
                .map(|machine| machine.family)
                .or_else(attached),
            accelerators: shape.tpus().map_or(shape.gpu_count(), |tpus| tpus.chips),
            has_gpus: shape.gpus.is_some(),
            is_preemptible: config.spot || live.is_flex_start() || live.is_queued(),
            reservation: live.reservation().map(str::to_owned),
            disk_type: Some(config.disk_type.clone()),
            disk_gb: shape.disk_gb,
            machine_type: shape.machine_type,
        }
    }
}

/// One of its pools, with the nodes that run.
#[derive(Clone)]
pub struct PoolUsage {
    pub pool: String,
    pub footprint: Footprint,
    pub nodes: u32,
}

pub async fn read(google: &Google, record: &Record) -> Result<Vec<PoolUsage>, Fault> {
    let inputs = Inputs::of(record);
    let recorded = record.inventory.values().find(|entry| entry.locator.kind == ClusterAt::KIND);
    let at = recorded.and_then(|entry| ClusterAt::deserialize(&entry.locator.at).ok());
    let at = at.or_else(|| record.adopts().then(|| inputs.cluster()));
    let Some(at) = at.filter(|at| region_of(&at.location) == record.spec().location.region())
    else {
        return Ok(Vec::new());
    };
    let pools =
        at.get(google).await?.into_iter().flat_map(|cluster| cluster.node_pools).map(LivePool::new);
    let is_ours = |live: &LivePool| !record.spec().cluster.existing || is_own(record, live);
    let counts: Vec<_> = pools.filter(is_ours).map(|live| count(google, live)).collect();
    try_join_all(counts).await
}

/// Whether a pool of an existing cluster is in the spec, or bears this deployment's mark.
pub fn is_own(record: &Record, live: &LivePool) -> bool {
    let mark = Mark::from_cloud_labels(&live.config.resource_labels);
    matches!(mark, Mark::Deployment { uid, .. } if uid == record.uid)
        || pools::stated(&Inputs::of(record), &live.pool.name).is_some()
}

async fn count(google: &Google, live: LivePool) -> Result<PoolUsage, Fault> {
    let (_, nodes) = live.group_sizes(google).await?;
    Ok(PoolUsage { footprint: Footprint::of_live(&live), pool: live.pool.name, nodes })
}
