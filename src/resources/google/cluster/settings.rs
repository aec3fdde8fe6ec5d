//! A cluster's settings in GKE's terms: at creation, and one at a time afterwards.
//!
//! A new setting goes in both `new_cluster` and `updates`. List it in `settings` in
//! `spec/rules/cluster.rs` too, so that it is refused for a cluster that Keelway does not make.

use google_cloud_container_v1::model::binary_authorization::EvaluationMode;
use google_cloud_container_v1::model::cluster_autoscaling::AutoscalingProfile as Profile;
use google_cloud_container_v1::model::{
    self as gke, ClusterUpdate, database_encryption, release_channel,
};
use ipnet::IpNet;

use super::access::Access;
use super::{ClusterConfig, ClusterNodes, addons, version};
use crate::cloud::ClusterAt;
use crate::resources::google::pool::CLOUD_PLATFORM_SCOPE;
use crate::resources::{Change, Owner};
use crate::spec::{AutoscalingProfile, Channel};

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
        .set_or_clear_database_encryption(encryption(config))
        .set_or_clear_binary_authorization(binary_authorization(config))
        .set_or_clear_authenticator_groups_config(groups(config))
        .set_cost_management_config(cost_allocation(config))
        .set_addons_config(addons::config(&config.addons));
    match &config.nodes {
        // Autopilot has Dataplane V2, Workload Identity and shielded nodes by itself.
        ClusterNodes::Autopilot { account } => {
            let nodes = gke::AutoprovisioningNodePoolDefaults::new()
                .set_service_account(account)
                .set_boot_disk_kms_key(config.key.as_deref().unwrap_or_default())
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
                .set_or_clear_monitoring_config(addons::monitoring(&config.addons))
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

fn encryption(config: &ClusterConfig) -> Option<gke::DatabaseEncryption> {
    let encryption = gke::DatabaseEncryption::new().set_key_name(config.key.as_deref()?);
    Some(encryption.set_state(database_encryption::State::Encrypted))
}

fn encryption_change(config: &ClusterConfig, live: &gke::Cluster) -> Option<Change> {
    // GKE has more than one state for "on".
    let is_off = |state: &database_encryption::State| {
        matches!(state, database_encryption::State::Decrypted | database_encryption::State::Unknown)
    };
    let has = live.database_encryption.as_ref().filter(|encryption| !is_off(&encryption.state));
    Change::in_place(
        "key",
        has.map(|encryption| encryption.key_name.as_str()),
        Some(config.key.as_deref()?),
    )
}

fn binary_authorization(config: &ClusterConfig) -> Option<gke::BinaryAuthorization> {
    Some(gke::BinaryAuthorization::new().set_evaluation_mode(
        match config.spec.binary_authorization? {
            true => EvaluationMode::ProjectSingletonPolicyEnforce,
            false => EvaluationMode::Disabled,
        },
    ))
}

pub fn enforces_image_policy(live: &gke::Cluster) -> bool {
    #[allow(deprecated)]
    let is_on = |config: &gke::BinaryAuthorization| {
        config.enabled || config.evaluation_mode == EvaluationMode::ProjectSingletonPolicyEnforce
    };
    live.binary_authorization.as_ref().is_some_and(is_on)
}

/// Each difference with the update that mends it. GKE takes one field for each call.
pub fn updates(
    at: &ClusterAt,
    config: &ClusterConfig,
    live: &gke::Cluster,
) -> impl Iterator<Item = (Change, ClusterUpdate)> {
    let update = ClusterUpdate::new;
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
        (
            encryption_change(config, live),
            update().set_or_clear_desired_database_encryption(encryption(config)),
        ),
        (
            (config.spec.binary_authorization).and_then(|on| {
                Change::in_place("binaryAuthorization", enforces_image_policy(live), on)
            }),
            update().set_or_clear_desired_binary_authorization(binary_authorization(config)),
        ),
    ]
    .into_iter()
    .chain(Vec::from_iter(config.addons.iter().map(|(addon, on)| addon.update(*on, live))))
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
