//! A cluster's settings in GKE's terms: at creation, and one at a time afterwards.

use google_cloud_container_v1::model::cluster_autoscaling::AutoscalingProfile as Profile;
use google_cloud_container_v1::model::{self as gke, ClusterUpdate, release_channel};
use ipnet::IpNet;

use super::access::Access;
use super::{ClusterConfig, ClusterNodes, version};
use crate::cloud::ClusterAt;
use crate::resources::google::pool::CLOUD_PLATFORM_SCOPE;
use crate::resources::{Change, Owner};
use crate::spec::{Addons, AutoscalingProfile, Channel};

pub fn new_cluster(
    at: &ClusterAt,
    config: &ClusterConfig,
    pods: Option<IpNet>,
    owner: &Owner,
) -> gke::Cluster {
    let spec = &config.spec;
    let network = gke::NetworkConfig::new().set_default_enable_private_nodes(spec.private_nodes);
    let ranges = gke::IPAllocationPolicy::new()
        .set_use_ip_aliases(true)
        .set_cluster_ipv4_cidr_block(pods.map(|block| block.to_string()).unwrap_or_default())
        .set_cluster_secondary_range_name(spec.pod_range.clone().unwrap_or_default())
        .set_services_secondary_range_name(spec.service_range.clone().unwrap_or_default());
    // Left out, the deprecated field reads as false, and GKE wants it to agree with the newer one.
    #[allow(deprecated)]
    let control_plane = spec.control_plane_cidr.as_ref().map(|range| {
        let private = gke::PrivateClusterConfig::new().set_master_ipv4_cidr_block(range);
        private.set_enable_private_nodes(spec.private_nodes)
    });
    let cluster = gke::Cluster::new()
        .set_name(&at.name)
        .set_description(owner.description())
        .set_resource_labels(owner.labels(&config.labels))
        .set_network(&config.network)
        .set_subnetwork(&config.subnet)
        .set_ip_allocation_policy(ranges)
        .set_or_clear_private_cluster_config(control_plane)
        .set_control_plane_endpoints_config(Access::desired(spec).config())
        .set_or_clear_fleet(config.fleet.then(|| fleet(at)))
        .set_release_channel(gke::ReleaseChannel::new().set_channel(channel(spec.channel)))
        .set_initial_cluster_version(config.version.clone().unwrap_or_default())
        .set_or_clear_maintenance_policy(maintenance(config, None))
        .set_or_clear_authenticator_groups_config(groups(config))
        .set_cost_management_config(cost_allocation(config))
        .set_addons_config(addons_config(&config.addons));
    match &config.nodes {
        // Autopilot has Dataplane V2, Workload Identity and shielded nodes by itself.
        ClusterNodes::Autopilot { account } => {
            let nodes = gke::AutoprovisioningNodePoolDefaults::new()
                .set_service_account(account)
                .set_oauth_scopes([CLOUD_PLATFORM_SCOPE]);
            cluster
                .set_autopilot(gke::Autopilot::new().set_enabled(true))
                .set_autoscaling(
                    gke::ClusterAutoscaling::new().set_autoprovisioning_node_pool_defaults(nodes),
                )
                .set_network_config(network)
        }
        ClusterNodes::FirstPool(pool) => {
            // Dataplane V2 enforces network policies, and cannot be turned on later.
            let network = network
                .set_datapath_provider(gke::DatapathProvider::AdvancedDatapath)
                .set_enable_multi_networking(config.multi_networking);
            let identity = format!("{}.svc.id.goog", at.project);
            let autoscaling = profile(config)
                .map(|profile| gke::ClusterAutoscaling::new().set_autoscaling_profile(profile));
            cluster
                .set_network_config(network)
                .set_workload_identity_config(
                    gke::WorkloadIdentityConfig::new().set_workload_pool(identity),
                )
                .set_shielded_nodes(gke::ShieldedNodes::new().set_enabled(true))
                .set_or_clear_autoscaling(autoscaling)
                .set_or_clear_monitoring_config(config.addons.managed_prometheus.map(monitoring))
                .set_node_pools([pool.new_pool(owner)])
        }
    }
}

fn fleet(at: &ClusterAt) -> gke::Fleet {
    gke::Fleet::new().set_project(&at.project)
}

fn groups(config: &ClusterConfig) -> Option<gke::AuthenticatorGroupsConfig> {
    let group = config.spec.security_group.as_ref()?;
    Some(gke::AuthenticatorGroupsConfig::new().set_enabled(true).set_security_group(group))
}

fn cost_allocation(config: &ClusterConfig) -> gke::CostManagementConfig {
    gke::CostManagementConfig::new().set_enabled(config.spec.cost_allocation.unwrap_or(true))
}

fn cost_allocation_change(config: &ClusterConfig, live: &gke::Cluster) -> Option<Change> {
    let live = live.cost_management_config.as_ref().map(|live| live.enabled);
    let change =
        Change::in_place("costAllocation", live == Some(true), cost_allocation(config).enabled)?;
    Some(Change { is_new: live.is_none(), ..change })
}

fn profile(config: &ClusterConfig) -> Option<Profile> {
    config.spec.autoscaling_profile.map(|profile| match profile {
        AutoscalingProfile::Balanced => Profile::Balanced,
        AutoscalingProfile::OptimizeUtilization => Profile::OptimizeUtilization,
    })
}

/// The wanted window in `live`, whose exclusions and resource version stay.
pub fn maintenance(
    config: &ClusterConfig,
    live: Option<gke::MaintenancePolicy>,
) -> Option<gke::MaintenancePolicy> {
    let daily =
        gke::DailyMaintenanceWindow::new().set_start_time(config.spec.maintenance_start.as_ref()?);
    let policy = live.unwrap_or_default();
    let window = policy.window.clone().unwrap_or_default().set_daily_maintenance_window(daily);
    Some(policy.set_window(window))
}

pub fn maintenance_change(config: &ClusterConfig, live: &gke::Cluster) -> Option<Change> {
    let window = live.maintenance_policy.as_ref().and_then(|policy| policy.window.as_ref());
    let start =
        window.and_then(|window| window.daily_maintenance_window()).map(|daily| &daily.start_time);
    Change::in_place("maintenanceStart", start, Some(config.spec.maintenance_start.as_ref()?))
}

/// Each difference with the update that mends it. GKE takes one field for each call.
pub fn updates(
    at: &ClusterAt,
    config: &ClusterConfig,
    live: &gke::Cluster,
) -> impl Iterator<Item = (Change, ClusterUpdate)> {
    let update = ClusterUpdate::new;
    let has = addons_of(live);
    let addon = |field: &str, live: Option<bool>, config: Option<bool>| {
        let change = match (config?, field) {
            (true, _) => Change::harmless,
            // Ray clusters go with their operator.
            (false, "ray") => Change::restarting,
            (false, _) => Change::in_place,
        };
        change(&format!("addons.{field}"), live, config)
    };
    let only = |addons: Addons| update().set_desired_addons_config(addons_config(&addons));
    let Addons { ray, gcs_fuse, filestore, managed_prometheus } = config.addons;
    let access = Access::desired(&config.spec);
    let release = gke::ReleaseChannel::new().set_channel(channel(config.spec.channel));
    let live_channel = live.release_channel.clone().unwrap_or_default().channel;
    let multi_networking =
        live.network_config.as_ref().is_some_and(|network| network.enable_multi_networking);
    let in_fleet = live.fleet.as_ref().is_some_and(|fleet| !fleet.project.is_empty());
    let autoscaling = live.autoscaling.clone().unwrap_or_default();
    let upgrade = version::due(&live.current_master_version, config.upgrade_to.as_ref());
    let live_groups = live.authenticator_groups_config.as_ref().filter(|groups| groups.enabled);
    let live_group = live_groups.map(|groups| &groups.security_group);
    [
        (
            (config.spec.security_group.as_ref())
                .and_then(|group| Change::in_place("securityGroup", live_group, Some(group))),
            update().set_or_clear_desired_authenticator_groups_config(groups(config)),
        ),
        (
            cost_allocation_change(config, live),
            update().set_desired_cost_management_config(cost_allocation(config)),
        ),
        (
            Change::in_place("fleet", in_fleet, true).filter(|_| config.fleet),
            update().set_desired_fleet(fleet(at)),
        ),
        (
            Change::in_place("multiNetworking", multi_networking, true)
                .filter(|_| config.multi_networking),
            update().set_desired_enable_multi_networking(true),
        ),
        (
            profile(config).and_then(|chosen| {
                Change::in_place(
                    "autoscalingProfile",
                    autoscaling.autoscaling_profile.name(),
                    chosen.name(),
                )
            }),
            update().set_desired_cluster_autoscaling(
                autoscaling.set_autoscaling_profile(profile(config).unwrap_or_default()),
            ),
        ),
        (
            Change::in_place("access", &Access::of(live), &access),
            update().set_desired_control_plane_endpoints_config(access.config()),
        ),
        (
            Change::in_place("channel", live_channel.name(), release.channel.name()),
            update().set_desired_release_channel(release),
        ),
        (
            upgrade.and_then(|to| Change::in_place("version", &live.current_master_version, to)),
            update().set_desired_master_version(upgrade.cloned().unwrap_or_default()),
        ),
        (addon("ray", has.ray, ray), only(Addons { ray, ..Addons::default() })),
        (addon("gcsFuse", has.gcs_fuse, gcs_fuse), only(Addons { gcs_fuse, ..Addons::default() })),
        (
            addon("filestore", has.filestore, filestore),
            only(Addons { filestore, ..Addons::default() }),
        ),
        (
            addon("managedPrometheus", has.managed_prometheus, managed_prometheus),
            update().set_or_clear_desired_monitoring_config(managed_prometheus.map(monitoring)),
        ),
    ]
    .into_iter()
    .filter_map(|(change, update)| Some((change?, update)))
}

pub fn channel(channel: Channel) -> release_channel::Channel {
    match channel {
        Channel::Rapid => release_channel::Channel::Rapid,
        Channel::Regular => release_channel::Channel::Regular,
        Channel::Stable => release_channel::Channel::Stable,
        Channel::Extended => release_channel::Channel::Extended,
        Channel::None => release_channel::Channel::default(),
    }
}

pub fn addons_of(live: &gke::Cluster) -> Addons {
    let addons = live.addons_config.clone().unwrap_or_default();
    let monitoring = live.monitoring_config.clone().unwrap_or_default();
    Addons {
        ray: Some(addons.ray_operator_config.is_some_and(|addon| addon.enabled)),
        gcs_fuse: Some(addons.gcs_fuse_csi_driver_config.is_some_and(|addon| addon.enabled)),
        filestore: Some(addons.gcp_filestore_csi_driver_config.is_some_and(|addon| addon.enabled)),
        managed_prometheus: Some(
            monitoring.managed_prometheus_config.is_some_and(|addon| addon.enabled),
        ),
    }
}

fn addons_config(addons: &Addons) -> gke::AddonsConfig {
    let ray = |on: bool| {
        let metrics = on && addons.managed_prometheus != Some(false);
        gke::RayOperatorConfig::new()
            .set_enabled(on)
            .set_ray_cluster_logging_config(gke::RayClusterLoggingConfig::new().set_enabled(on))
            .set_ray_cluster_monitoring_config(
                gke::RayClusterMonitoringConfig::new().set_enabled(metrics),
            )
    };
    let fuse = |on: bool| gke::GcsFuseCsiDriverConfig::new().set_enabled(on);
    let filestore = |on: bool| gke::GcpFilestoreCsiDriverConfig::new().set_enabled(on);
    gke::AddonsConfig::new()
        .set_or_clear_ray_operator_config(addons.ray.map(ray))
        .set_or_clear_gcs_fuse_csi_driver_config(addons.gcs_fuse.map(fuse))
        .set_or_clear_gcp_filestore_csi_driver_config(addons.filestore.map(filestore))
}

fn monitoring(managed_prometheus: bool) -> gke::MonitoringConfig {
    let prometheus = gke::ManagedPrometheusConfig::new().set_enabled(managed_prometheus);
    gke::MonitoringConfig::new().set_managed_prometheus_config(prometheus)
}
