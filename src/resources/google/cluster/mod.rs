//! A GKE cluster.

mod access;
pub mod addons;
pub mod config;
mod maintenance;
pub mod settings;
pub mod version;

use std::time::Duration;

use async_trait::async_trait;
use futures::future::OptionFuture;
use futures::join;
use google_cloud_container_v1::model;
use google_cloud_container_v1::model::cluster::Status;
use ipnet::IpNet;

use super::free_range::{self, Need};
use super::gke::{broken, started};
use super::network::Network;
use crate::cloud::{Api, ClusterAt, Fault, short_name};
use crate::record::{Meter, ResourceId, Support, Usage};
use crate::resources::mark::{own_labels, with_googles_labels};
use crate::resources::output::Json;
use crate::resources::tasks::orphans::Orphans;
use crate::resources::{
    Change, Context, Declaration, Found, GKE_ADMIN, Health, Kind, Mark, ObservedState, Output,
    Permissions, Purpose, Started, When,
};
use crate::spec::{Channel, Endpoint};
pub use config::{ClusterConfig, ClusterNodes};
pub use settings::channel;

pub type Cluster = ClusterAt;

/// The host or fleet membership at which Keelway reaches it.
pub const ADDRESS: Output<Cluster, String> = Output::named("endpoint");
pub const REACHED_BY: Output<Cluster, Json<Endpoint>> = Output::named("route");
pub const HAS_PRIVATE_NODES: Output<Cluster, bool> = Output::named("privateNodes");

pub const SUPPORT: Output<Cluster, Json<Support>> = Output::named("support");

pub fn is_autopilot(live: &model::Cluster) -> bool {
    live.autopilot.as_ref().is_some_and(|autopilot| autopilot.enabled)
}

fn has_private_nodes(live: &model::Cluster) -> bool {
    live.network_config.as_ref().and_then(|config| config.default_enable_private_nodes)
        == Some(true)
}

#[async_trait]
impl Kind for Cluster {
    const KIND: &'static str = "cluster";
    const PERMISSIONS: Permissions = &[
        ("compute.subnetworks", "use"),
        ("container.clusters", "connect create delete get update"),
        ("container.operations", "get"),
        ("gkehub.gateway", "delete generateCredentials get patch"),
        ("gkehub.memberships", "create delete get"),
    ];
    const LEAST_TIME: Duration = Duration::from_secs(210);
    type Config = ClusterConfig;
    type Live = model::Cluster;

    fn id(&self) -> ResourceId {
        ResourceId::new(Self::KIND, &self.name)
    }

    fn declare(&self, config: Option<&ClusterConfig>) -> Declaration {
        let is_autopilot =
            config.is_some_and(|config| matches!(config.nodes, ClusterNodes::Autopilot { .. }));
        let region = crate::spec::region_of(&self.location);
        let fee =
            if region == self.location { Meter::RegionalCluster } else { Meter::ZonalCluster };
        let pods = || Usage::one("its pods", region, Meter::Unknown("Autopilot".to_owned()), 1);
        let usage = [Usage::one("control plane", region, fee, 1)].into_iter();
        let usage = usage.chain(is_autopilot.then(pods)).collect();
        Declaration::in_project(Api::Container, &self.project)
            .enables(["iam"])
            .enables(config.iter().flat_map(|_| ["logging", "monitoring"]))
            .enables(is_autopilot.then_some("containerfilesystem"))
            .checks(When::ToCreate, "container.clusters.create", GKE_ADMIN)
            .checks(When::ToDestroy, "compute.disks.delete", "roles/compute.storageAdmin")
            .checks(When::ToDestroy, "container.services.list", GKE_ADMIN)
            .bills("its control plane and its nodes", usage)
    }

    async fn observe(&self, cx: &Context, config: Option<&ClusterConfig>) -> Found<Self::Live> {
        let (live, upgrades) = join!(
            self.get(cx.google()),
            OptionFuture::from(config.map(|_| upgrade_info(cx, self)))
        );
        Ok(live?.map(|live| {
            let health = match live.status {
                Status::Provisioning => Health::Changing("GKE is creating it".into()),
                Status::Stopping => Health::Changing("GKE is deleting it".into()),
                Status::Error | Status::Degraded => broken(&live.conditions),
                // GKE's own upgrades and repairs leave the cluster usable.
                _ => Health::Ready,
            };
            // An adopted cluster has only the labels, since a description cannot be changed.
            let mark = match Mark::from_description(&live.description) {
                Mark::None => Mark::from_cloud_labels(&live.resource_labels),
                mark => mark,
            };
            let cloud_id = Some(live.id.clone()).filter(|id| !id.is_empty());
            let mut state = ObservedState { mark, cloud_id, health, ..ObservedState::default() };
            let (address, endpoint) = cx.call.route.address(self, &live).ok().unzip();
            ADDRESS.set(&mut state, address);
            SUPPORT.set(
                &mut state,
                upgrades.flatten().and_then(|info| support(&live, info)).map(Json),
            );
            REACHED_BY.set(&mut state, endpoint.map(Json));
            HAS_PRIVATE_NODES.set(&mut state, Some(has_private_nodes(&live)));
            if cx.call.purpose == Purpose::Remove && state.mark.is_of(&cx.call.owner) {
                let network = short_name(&live.network).to_owned();
                state.user_data = Orphans { cluster: self.clone(), network }.entry();
            }
            (live, state)
        }))
    }

    fn diff(&self, cx: &Context, config: &ClusterConfig, live: &Self::Live) -> Vec<Change> {
        let (spec, ranges) = (&config.spec, live.ip_allocation_policy.clone().unwrap_or_default());
        let control_plane = live.private_cluster_config.clone().unwrap_or_default();
        let named = |field, live: &String, config: &Option<String>| {
            Change::replacing(field, live, config.as_ref()?)
        };
        let (autopilot, account) = match &config.nodes {
            ClusterNodes::Autopilot { account } => (true, Some(account.clone())),
            ClusterNodes::FirstPool(_) => (false, None),
        };
        let autoscaling = live.autoscaling.clone().unwrap_or_default();
        let node_defaults = autoscaling.autoprovisioning_node_pool_defaults.unwrap_or_default();
        let fixed = Change::all([
            Change::replacing("autopilot", is_autopilot(live), autopilot),
            Change::replacing("network", short_name(&live.network), short_name(&config.network)),
            Change::replacing("subnet", short_name(&live.subnetwork), short_name(&config.subnet)),
            Change::replacing("privateNodes", has_private_nodes(live), spec.private_nodes),
            named("podRange", &ranges.cluster_secondary_range_name, &spec.pod_range),
            named("serviceRange", &ranges.services_secondary_range_name, &spec.service_range),
            named(
                "controlPlaneCidr",
                &control_plane.master_ipv4_cidr_block,
                &spec.control_plane_cidr,
            ),
            named("nodeAccount", &node_defaults.service_account, &account),
            label_change(cx, config, live),
            (config.key.as_deref().filter(|_| autopilot)).and_then(|key| {
                Change::replacing("bootDiskKey", &*node_defaults.boot_disk_kms_key, key)
            }),
        ]);
        fixed
            .into_iter()
            .chain(maintenance::changes(spec, live, cx.provider.clock.now()))
            .chain(settings::updates(self, config, live).map(|(change, _)| change))
            .collect()
    }

    async fn create(&self, cx: &Context, config: &ClusterConfig) -> Started {
        let pods = pod_block(cx, &self.project, config).await?;
        let policy = maintenance::for_new_cluster(&config.spec, cx.provider.clock.now());
        let cluster = settings::new_cluster(self, config, pods, &cx.call.owner)
            .set_or_clear_maintenance_policy(policy);
        let create = cx.google().container().await?.create_cluster().set_parent(self.parent());
        started(self, create.set_cluster(cluster).send().await)
    }

    async fn update(&self, cx: &Context, config: &ClusterConfig, live: &Self::Live) -> Started {
        let (client, now) = (cx.google().container().await?, cx.provider.clock.now());
        let reply = match settings::updates(self, config, live).find(|(change, _)| cx.minds(change))
        {
            Some((_, update)) => {
                client.update_cluster().set_name(self.path()).set_update(update).send().await
            }
            None if maintenance::changes(&config.spec, live, now)
                .iter()
                .any(|change| cx.minds(change)) =>
            {
                let policy = live.maintenance_policy.clone().unwrap_or_default();
                let policy =
                    maintenance::mended(&config.spec, policy, now, |change| cx.minds(change));
                client
                    .set_maintenance_policy()
                    .set_name(self.path())
                    .set_maintenance_policy(policy)
                    .send()
                    .await
            }
            None => {
                let labels = cx.call.owner.labels(&config.labels);
                let set = client.set_labels().set_name(self.path());
                set.set_resource_labels(with_googles_labels(labels, &live.resource_labels))
                    .set_label_fingerprint(&live.label_fingerprint)
                    .send()
                    .await
            }
        };
        started(self, reply)
    }

    async fn delete(&self, cx: &Context, _: &Self::Live) -> Started {
        let delete = cx.google().container().await?.delete_cluster().set_name(self.path());
        started(self, delete.send().await)
    }
}

/// Only for people to read, so a failure hides nothing else.
async fn upgrade_info(cx: &Context, at: &Cluster) -> Option<model::ClusterUpgradeInfo> {
    cx.google()
        .container()
        .await
        .ok()?
        .fetch_cluster_upgrade_info()
        .set_name(at.path())
        .send()
        .await
        .ok()
}

fn support(live: &model::Cluster, info: model::ClusterUpgradeInfo) -> Option<Support> {
    let is_extended =
        live.release_channel.as_ref().is_some_and(|it| it.channel == channel(Channel::Extended));
    let ends = if is_extended {
        info.end_of_extended_support_timestamp
    } else {
        info.end_of_standard_support_timestamp
    };
    let [major, minor, ..] = version::order(&live.current_master_version)[..] else { return None };
    Some(Support { version: format!("{major}.{minor}"), ends: ends?.get(..10)?.to_owned() })
}

/// Unless the spec names a range. It is chosen this late because other clusters may share the VPC.
async fn pod_block(
    cx: &Context,
    project: &str,
    config: &ClusterConfig,
) -> Result<Option<IpNet>, Fault> {
    if config.spec.pod_range.is_some() {
        return Ok(None);
    }
    let need = match config.nodes {
        ClusterNodes::FirstPool(_) => Need::Pods,
        ClusterNodes::Autopilot { .. } => Need::AutopilotPods,
    };
    // On a Shared VPC the spec always names a range.
    let network =
        Network { project: project.to_owned(), name: short_name(&config.network).to_owned() };
    let range = free_range::choose(cx, &network, need, config.spec.control_plane_cidr.as_deref());
    range.await.map(Some)
}

fn label_change(cx: &Context, config: &ClusterConfig, live: &model::Cluster) -> Option<Change> {
    Change::harmless(
        "labels",
        own_labels(&live.resource_labels),
        cx.call.owner.labels(&config.labels),
    )
}
