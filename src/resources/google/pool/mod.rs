//! A node pool.

mod beta;
pub mod config;
mod diff;
pub mod live;
mod usage;

use std::time::Duration;

use async_trait::async_trait;
use google_cloud_container_v1::model::node_pool::Status;
use serde::{Deserialize, Serialize};

use super::gke::{broken, started};
use crate::catalog::Quota;
use crate::cloud::{
    Api, ClusterAt, Fault, FaultClass, OrAbsent, Shortage, short_name, with_conditions,
};
use crate::record::ResourceId;
use crate::resources::{
    Change, Context, Declaration, Found, GKE_ADMIN, Health, Kind, Mark, ObservedState, Permissions,
    Purpose, Reference, Started, When,
};
use config::signed;
pub use config::{CLOUD_PLATFORM_SCOPE, PoolConfig};
use diff::{UpdateCall, update_calls};
pub use live::LivePool;

const CREATING: &str = "GKE is creating it";

#[derive(Serialize, Deserialize)]
pub struct Pool {
    pub cluster: ClusterAt,
    pub name: String,
}

impl Pool {
    fn path(&self) -> String {
        format!("{}/nodePools/{}", self.cluster.path(), self.name)
    }
}

/// GKE keeps a TPU pool that it had no machines for, and starts it whenever some appear.
fn is_queued(live: &LivePool) -> bool {
    Shortage::named_in(&with_conditions("", &live.pool.conditions)).is_some()
}

/// By the zones that it really has: an adopted pool keeps them, whatever the spec says.
fn size_per_zone(config: &PoolConfig, live: &LivePool) -> Result<u32, Fault> {
    let zones = u32::try_from(live.pool.locations.len()).unwrap_or(u32::MAX).max(1);
    let total = config.spec.nodes.max();
    if total.is_multiple_of(zones) {
        return Ok(total / zones);
    }
    let reason = format!("GKE cannot put {total} nodes evenly in its {zones} zones");
    Err(Fault::new(FaultClass::Invalid, reason)
        .with_remedy(format!("make `nodes` a multiple of {zones}")))
}

#[async_trait]
impl Kind for Pool {
    const KIND: &'static str = "pool";
    const PERMISSIONS: Permissions = &[
        ("compute.instanceGroupManagers", "get"),
        ("container.clusters", "get update"),
        // Making a pool means acting as its nodes' account.
        ("iam.serviceAccounts", "actAs"),
    ];
    const LEAST_TIME: Duration = Duration::from_secs(45);
    type Config = PoolConfig;
    type Live = LivePool;

    fn id(&self) -> ResourceId {
        ResourceId::new(Self::KIND, &self.name)
    }

    fn declare(&self, config: Option<&PoolConfig>) -> Declaration {
        let declared = Declaration::in_project(Api::Container, &self.cluster.project)
            .checks(When::ToCreate, "container.clusters.update", GKE_ADMIN)
            .checks(When::Perhaps, "compute.reservations.get", "roles/compute.viewer")
            .checks(When::Perhaps, "iam.serviceAccounts.actAs", "roles/iam.serviceAccountUser");
        let Some(config @ PoolConfig { spec, .. }) = config else { return declared };
        let quota = spec.family().and_then(|family| family.quota);
        let reservations = config.capacities.iter().filter_map(|capacity| {
            Some(Reference::new(capacity, capacity.reservation()?.project.as_ref()?))
        });
        let declared = match config.boot_disk().starts_with("hyperdisk") {
            true => declared.bills_by_use("its boot disks' IOPS and throughput"),
            false => declared,
        };
        Declaration { amounts: config.amounts(), ..declared }
            .enables(matches!(quota, Some(Quota::PerFamily { .. })).then_some("cloudquotas"))
            .enables(spec.image_streaming.then_some("containerfilesystem"))
            .refers_to(reservations)
            .bills(config.summary(), config.usage(crate::spec::region_of(&self.cluster.location)))
    }

    async fn observe(&self, cx: &Context, config: Option<&PoolConfig>) -> Found<LivePool> {
        let live = if config.is_some_and(|config| config.spec.host_maintenance.is_some()) {
            beta::get(cx.google(), &self.path()).await.or_absent()?
        } else {
            let get = cx.google().container().await?.get_node_pool().set_name(self.path());
            get.send().await.or_absent()?.map(LivePool::new)
        };
        let Some(mut live) = live else { return Ok(None) };
        let mut health = match live.pool.status {
            Status::Provisioning if is_queued(&live) => broken(&live.pool.conditions),
            // It could be queued for good. If its creation is still running, GKE says that it is busy.
            Status::Provisioning if cx.call.purpose == Purpose::Remove => {
                Health::Starting(CREATING.into())
            }
            Status::Provisioning => Health::Changing(CREATING.into()),
            Status::Stopping => Health::Changing("GKE is deleting it".into()),
            Status::Error | Status::RunningWithError => broken(&live.pool.conditions),
            _ => Health::Ready,
        };
        if let Some(config) = config.filter(|_| !matches!(health, Health::Changing(_))) {
            live.count_nodes_for(cx.google(), config.spec.nodes.min()).await?;
        }
        if let (Health::Broken(reason), Some((running, asked))) = (&mut health, live.shortfall()) {
            *reason = format!(
                "{running} of {asked} nodes started, and any that did are billing. {reason}"
            );
        }
        let mark = Mark::from_cloud_labels(&live.config.resource_labels);
        // A pool has no id, but its instance groups' names have a random part.
        let groups: Vec<&str> =
            live.pool.instance_group_urls.iter().map(|url| short_name(url)).collect();
        let cloud_id = Some(groups.join(" ")).filter(|id| !id.is_empty());
        Ok(Some((live, ObservedState { mark, cloud_id, health, ..ObservedState::default() })))
    }

    fn diff(&self, cx: &Context, config: &PoolConfig, live: &LivePool) -> Vec<Change> {
        let in_place = update_calls(config, live, &cx.call.owner).map(|(change, _)| change);
        diff::replacements(config, live).into_iter().chain(in_place).collect()
    }

    async fn create(&self, cx: &Context, config: &PoolConfig) -> Started {
        let create = cx.google().container().await?.create_node_pool();
        let pool = config.new_pool(&cx.call.owner);
        if let Some(maintenance) = config.spec.host_maintenance {
            return started(
                &self.cluster,
                beta::create(cx.google(), &self.cluster, &pool, maintenance).await,
            );
        }
        started(
            &self.cluster,
            create.set_parent(self.cluster.path()).set_node_pool(pool).send().await,
        )
    }

    async fn update(&self, cx: &Context, config: &PoolConfig, live: &LivePool) -> Started {
        let Some((_, call)) =
            update_calls(config, live, &cx.call.owner).find(|(change, _)| cx.minds(change))
        else {
            return Ok(None);
        };
        let (client, name) = (cx.google().container().await?, self.path());
        let reply = match call {
            UpdateCall::Update(request) => {
                client.update_node_pool().with_request(request.set_name(name)).send().await
            }
            UpdateCall::Autoscaling => {
                let set = client.set_node_pool_autoscaling().set_name(name);
                set.set_autoscaling(config.autoscaling().unwrap_or_default()).send().await
            }
            UpdateCall::Size => {
                let set = client.set_node_pool_size().set_name(name);
                set.set_node_count(signed(size_per_zone(config, live)?)).send().await
            }
            UpdateCall::Growth(each) => {
                let set = client.set_node_pool_size().set_name(name);
                set.set_node_count(signed(each)).send().await
            }
            UpdateCall::Management(management) => {
                let set = client.set_node_pool_management().set_name(name);
                set.set_management(management).send().await
            }
        };
        started(&self.cluster, reply)
    }

    async fn delete(&self, cx: &Context, _: &LivePool) -> Started {
        let delete = cx.google().container().await?.delete_node_pool().set_name(self.path());
        started(&self.cluster, delete.send().await)
    }
}
