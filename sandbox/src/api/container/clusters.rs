//! The calls on clusters.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;
use uuid::Uuid;

use super::model::{
    Addons, BinaryAuthorization, Cluster, ClusterAutoscaling, DatabaseEncryption, EndpointsConfig,
    Fleet, GroupsConfig, Monitoring, NodePool, OperationType, Profile, ReleaseChannel, Status,
    Switch,
};
use super::operations::{self, Change};
use super::{
    StoredCluster, StoredPool, autopilot, cluster_in, cluster_rules, fleet, link, list_prefix,
    pool_rules, pools, region_of,
};
use crate::api::compute;
use crate::catalog::versions::{self, CHANNELS, Channel};
use crate::timeline::Delay;
use crate::wire::names::Labels;
use crate::wire::{Call, Code, Reply, Result, message, reply, require};
use crate::world::{World, under};

message! {
    CreateRequest { parent: String, cluster: Cluster }
    UpdateRequest { name: String, update: Update }
    Update {
        desired_addons_config: Option<Addons>,
        desired_master_version: String,
        desired_release_channel: Option<ReleaseChannel>,
        desired_monitoring_config: Option<Monitoring>,
        desired_control_plane_endpoints_config: Option<EndpointsConfig>,
        desired_default_enable_private_nodes: Option<bool>,
        desired_enable_multi_networking: Option<bool>,
        desired_cluster_autoscaling: Option<ClusterAutoscaling>,
        desired_fleet: Option<Fleet>,
        desired_authenticator_groups_config: Option<GroupsConfig>,
        desired_cost_management_config: Option<Switch>,
        desired_binary_authorization: Option<BinaryAuthorization>,
        desired_database_encryption: Option<DatabaseEncryption>,
        etag: String,
    }
    SetLabelsRequest { name: String, resource_labels: Labels, label_fingerprint: String }
    ClusterList { clusters: Vec<Cluster> }
}

pub fn server_config(_: &mut World, call: &mut Call) -> Result<Reply> {
    let [_, location] = call.params();
    region_of(&location)?;
    let channels = CHANNELS.map(|channel| {
        json!({"channel": channel, "defaultVersion": channel.default_version(), "validVersions": channel.versions()})
    });
    reply(json!({
        "defaultClusterVersion": Channel::Unspecified.default_version(),
        "validMasterVersions": Channel::Unspecified.versions(),
        "validNodeVersions": Channel::Unspecified.versions(),
        "defaultImageType": pool_rules::IMAGES[0],
        "validImageTypes": pool_rules::IMAGES,
        "channels": channels,
    }))
}

fn fingerprint(labels: &Labels) -> String {
    format!("{:08x}", crc32c::crc32c(json!(labels).to_string().as_bytes()))
}

pub fn create(world: &mut World, call: &mut Call) -> Result<Reply> {
    let [project, location] = call.params();
    let asked = call.json::<CreateRequest>()?.cluster;
    let name = format!("projects/{project}/locations/{location}/clusters/{}", asked.name);
    if world.gke.clusters.contains_key(&name) {
        return Err(Code::AlreadyExists.because(format!("Already exists: {name}.")));
    }
    let mut resource = Cluster {
        // Random, so that a world restored from an older save cannot reuse an id.
        id: format!("{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple()),
        self_link: link(&project, &location, &format!("clusters/{}", asked.name)),
        zone: location.clone(),
        location,
        status: Status::Provisioning,
        create_time: world.time.stamp(),
        label_fingerprint: fingerprint(&asked.resource_labels),
        etag: operations::new_etag(&mut world.time),
        ..asked
    };
    let inline = take_pools(&mut resource)?;
    cluster_rules::complete(world, &project, &mut resource)?;
    check_groups(&resource)?;
    fleet::register(world, &mut resource)?;
    let mut cluster = StoredCluster {
        project,
        resource,
        pools: Vec::new(),
        own_pod_range: None,
        running: Vec::new(),
        endpoints: None,
    };
    for pool in inline {
        autopilot::refuse_pools(&cluster.resource)?;
        pools::refuse_beta_fields(&pool)?;
        require!(cluster.pool(&pool.name).is_err(), "Node pool {:?} is listed twice.", pool.name);
        let resource = pool_rules::complete(world, &cluster, pool)?;
        cluster.pools.push(StoredPool { resource, ..StoredPool::default() });
    }
    add_pod_range(world, &mut cluster)?;
    world.gke.clusters.insert(name.clone(), cluster);
    // A real control plane takes seconds to start, so it starts while the operation runs.
    world.gke.stale.insert(name.clone());
    operations::start(
        world,
        &name,
        OperationType::CreateCluster,
        Delay::CreateCluster,
        Change::CreateCluster,
    )
}

/// The pools that a new cluster asks for, in either of the two ways.
fn take_pools(cluster: &mut Cluster) -> Result<Vec<NodePool>> {
    let (pools, config) = (std::mem::take(&mut cluster.node_pools), cluster.node_config.take());
    let initial_node_count = cluster.initial_node_count;
    if pools.is_empty() && !cluster.is_autopilot() {
        require!(
            initial_node_count > 0,
            "Cluster.initial_node_count must be greater than zero, or node_pools given."
        );
        let (name, config) = (pools::DEFAULT_POOL.into(), config.unwrap_or_default());
        return Ok(vec![NodePool { name, initial_node_count, config, ..NodePool::default() }]);
    }
    require!(
        !cluster.is_autopilot() || config.is_none(),
        "The sandbox does not take a node_config for an Autopilot cluster."
    );
    require!(
        pools.is_empty() || (initial_node_count == 0 && config.is_none()),
        "Cluster.initial_node_count and Cluster.node_config cannot be used with node_pools."
    );
    Ok(pools)
}

fn add_pod_range(world: &mut World, cluster: &mut StoredCluster) -> Result<()> {
    let Cluster { name, id, network_config, ip_allocation_policy, .. } = &mut cluster.resource;
    let policy = ip_allocation_policy.get_or_insert_default();
    if policy.cluster_secondary_range_name.is_empty() {
        let range = format!("gke-{name}-pods-{id:.8}");
        let asked = policy.cluster_ipv4_cidr_block.parse().ok();
        // GKE accepts a block that is taken, and fails the operation.
        let Some(block) = compute::add_pod_range(world, &network_config.subnetwork, &range, asked)?
        else {
            return Ok(());
        };
        policy.cluster_ipv4_cidr_block = block.to_string();
        policy.cluster_secondary_range_name.clone_from(&range);
        cluster.own_pod_range = Some(range);
    }
    Ok(())
}

fn describe(stored: &StoredCluster) -> Cluster {
    let mut cluster = stored.resource.clone();
    cluster.node_pools = stored.pools.iter().map(|pool| stored.describe_pool(pool)).collect();
    cluster.cluster_ipv4_cidr = cluster.pod_block();
    cluster.current_node_count = stored.pools.iter().map(StoredPool::size).sum();
    // Deprecated, but `gcloud container clusters describe` fails without it.
    let pool_versions = stored.pools.iter().map(|pool| &pool.resource.version);
    let oldest = pool_versions.min_by_key(|version| versions::numbers(version));
    cluster.current_node_version = oldest.unwrap_or(&cluster.current_master_version).clone();
    let Some(endpoints) = &stored.endpoints else { return cluster };
    let by_ip = cluster.ip_endpoint_open();
    cluster.endpoint.clone_from(if by_ip { &endpoints.ip } else { &endpoints.dns });
    cluster.master_auth.cluster_ca_certificate = STANDARD.encode(&endpoints.cluster_ca_pem);
    let config = &mut cluster.control_plane_endpoints_config;
    config.dns_endpoint_config.get_or_insert_default().endpoint.clone_from(&endpoints.dns);
    if let Some(ip) = config.ip_endpoints_config.as_mut().filter(|_| by_ip) {
        ip.private_endpoint.clone_from(&endpoints.ip);
        if ip.enable_public_endpoint == Some(true) {
            ip.public_endpoint.clone_from(&endpoints.ip);
        }
    }
    cluster
}

pub fn get(world: &mut World, call: &mut Call) -> Result<Reply> {
    reply(describe(world.gke.cluster(&cluster_in(call))?))
}

pub fn list(world: &mut World, call: &mut Call) -> Result<Reply> {
    let found = under(&world.gke.clusters, &list_prefix(call)?);
    reply(ClusterList { clusters: found.map(|(_, cluster)| describe(cluster)).collect() })
}

pub fn delete(world: &mut World, call: &mut Call) -> Result<Reply> {
    let name = cluster_in(call);
    operations::require_idle(world.gke.cluster(&name)?, None)?;
    operations::start(
        world,
        &name,
        OperationType::DeleteCluster,
        Delay::DeleteCluster,
        Change::DeleteCluster,
    )
}

pub fn update(world: &mut World, call: &mut Call) -> Result<Reply> {
    let name = cluster_in(call);
    let mut update = call.json::<UpdateRequest>()?.update;
    let stored = world.gke.cluster(&name)?;
    operations::require_idle(stored, None)?;
    operations::check_etag(&std::mem::take(&mut update.etag), &stored.resource.etag)?;
    let fields = json!(update).as_object().map_or(0, serde_json::Map::len);
    require!(fields == 1, "An update must set exactly one field; this one sets {fields}.");
    let (kind, delay) = if update.desired_master_version.is_empty() {
        (OperationType::UpdateCluster, Delay::UpdateCluster)
    } else {
        (OperationType::UpgradeMaster, Delay::UpgradeCluster)
    };
    let asked_fleet = update.desired_fleet.take();
    let mut cluster = updated(stored, update)?;
    cluster_rules::complete_encryption(world, &stored.project, &mut cluster)?;
    if asked_fleet.is_some() {
        cluster.fleet = asked_fleet;
        fleet::register(world, &mut cluster)?;
    }
    operations::start(world, &name, kind, delay, Change::UpdateCluster(Box::new(cluster)))
}

fn check_groups(cluster: &Cluster) -> Result<()> {
    let groups = cluster.authenticator_groups_config.clone().unwrap_or_default();
    require!(
        !groups.enabled || groups.security_group.starts_with("gke-security-groups@"),
        "The security group must be named gke-security-groups@DOMAIN."
    );
    Ok(())
}

fn updated(stored: &StoredCluster, update: Update) -> Result<Cluster> {
    let mut cluster = stored.resource.clone();
    if update.desired_authenticator_groups_config.is_some() {
        cluster.authenticator_groups_config = update.desired_authenticator_groups_config;
        check_groups(&cluster)?;
    }
    cluster.cost_management_config =
        update.desired_cost_management_config.or(cluster.cost_management_config);
    cluster.binary_authorization =
        update.desired_binary_authorization.or(cluster.binary_authorization);
    cluster.database_encryption =
        update.desired_database_encryption.or(cluster.database_encryption);
    cluster_rules::merge_addons(
        &mut cluster.addons_config,
        update.desired_addons_config.unwrap_or_default(),
    );
    cluster_rules::merge_monitoring(
        &mut cluster.monitoring_config,
        update.desired_monitoring_config.unwrap_or_default(),
    );
    let endpoints = update.desired_control_plane_endpoints_config.unwrap_or_default();
    cluster_rules::merge_endpoints(&mut cluster.control_plane_endpoints_config, endpoints)?;
    if let Some(private) = update.desired_default_enable_private_nodes {
        cluster.network_config.default_enable_private_nodes = Some(private);
    }
    if let Some(enabled) = update.desired_enable_multi_networking {
        require!(
            enabled || stored.pools.iter().all(|pool| pool.resource.extra_networks().is_empty()),
            "Multi-networking cannot be disabled while a node pool has additional networks."
        );
        cluster.network_config.enable_multi_networking = enabled;
    }
    if let Some(mut scaling) = update.desired_cluster_autoscaling {
        if scaling.autoscaling_profile == Profile::Unspecified {
            scaling.autoscaling_profile = cluster.autoscaling.autoscaling_profile;
        }
        cluster.autoscaling = scaling;
    }
    if !update.desired_master_version.is_empty() {
        cluster.current_master_version =
            cluster_rules::upgraded_version(&cluster, &update.desired_master_version)?;
    }
    if let Some(release) = update.desired_release_channel {
        let version = &cluster.current_master_version;
        let minor = versions::numbers(version).0;
        require!(
            release.channel.versions().iter().any(|offered| versions::numbers(offered).0 == minor),
            "The cluster's version {version} is not available in channel {}.",
            json!(release.channel)
        );
        cluster.release_channel = Some(release);
        for pool in &stored.pools {
            pool_rules::check_management(&cluster, &pool.resource)?;
        }
    }
    cluster_rules::check(&cluster)?;
    Ok(cluster)
}

pub fn set_labels(world: &mut World, call: &mut Call) -> Result<Reply> {
    let name = cluster_in(call);
    let SetLabelsRequest { resource_labels, label_fingerprint: given, .. } = call.json()?;
    let stored = world.gke.cluster(&name)?;
    operations::require_idle(stored, None)?;
    if given != stored.resource.label_fingerprint {
        return Err(Code::FailedPrecondition
            .because("Labels could not be set due to fingerprint mismatch."));
    }
    let label_fingerprint = fingerprint(&resource_labels);
    let cluster = Cluster { resource_labels, label_fingerprint, ..stored.resource.clone() };
    cluster_rules::check(&cluster)?;
    let change = Change::UpdateCluster(Box::new(cluster));
    operations::start(world, &name, OperationType::SetLabels, Delay::GkeSetting, change)
}
