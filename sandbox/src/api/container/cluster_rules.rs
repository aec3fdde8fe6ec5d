//! What GKE requires of a cluster, and what it fills in.

use ipnet::Ipv4Net;

use super::model::{
    Addons, Cluster, DatabaseEncryption, EncryptionState, EndpointsConfig, IpAllocation, Logged,
    LoggedSet, Management, Monitored, MonitoredSet, Monitoring, Profile, ReleaseChannel, Switch,
    is_on,
};
use super::{autopilot, maintenance, pool_rules, region_of};
use crate::api::{compute, kms};
use crate::catalog::locations::Region;
use crate::catalog::versions::{self, Channel};
use crate::wire::{ApiError, Code, Result, names, require};
use crate::world::World;

const ON: Switch = Switch { enabled: true };
const MANAGED_SERVICE_RANGE: &str = "34.118.224.0/20";

/// Checks a new cluster, apart from its pools, and gives it GKE's defaults.
pub fn complete(world: &World, project: &str, cluster: &mut Cluster) -> Result<()> {
    require!(
        names::is_name(&cluster.name, 40),
        "Cluster.name {:?} must have at most 40 lowercase letters, digits and hyphens, start with \
         a letter and end with a letter or digit.",
        cluster.name
    );
    let notifications = cluster.notification_config.clone().unwrap_or_default().pubsub;
    for (field, switch) in [
        ("legacy_abac", &cluster.legacy_abac),
        ("network_policy", &cluster.network_policy),
        ("notification_config", &notifications),
    ] {
        require!(!is_on(switch), "The sandbox takes Cluster.{field} only as off.");
    }
    let region = region_of(&cluster.location)?;
    if cluster.is_autopilot() {
        autopilot::complete(project, cluster)?;
    }
    let nodes = cluster.autoscaling.autoprovisioning_node_pool_defaults.get_or_insert_default();
    pool_rules::complete_identity(world, &mut nodes.service_account, &mut nodes.oauth_scopes)?;
    pool_rules::or_default(&mut nodes.image_type, pool_rules::IMAGES[0]);
    nodes.management.get_or_insert(Management { auto_upgrade: true, auto_repair: true });
    place(cluster, region)?;
    if cluster.autoscaling.autoscaling_profile == Profile::Unspecified {
        cluster.autoscaling.autoscaling_profile = Profile::Balanced;
    }
    connect(world, project, region, cluster)?;
    let channel = implied_channel(&cluster.initial_cluster_version);
    let channel = cluster.release_channel.get_or_insert(ReleaseChannel { channel });
    cluster.initial_cluster_version = version(channel.channel, &cluster.initial_cluster_version)?;
    cluster.current_master_version.clone_from(&cluster.initial_cluster_version);
    if let Some(config) = &cluster.workload_identity_config {
        require!(
            config.workload_pool.is_empty()
                || config.workload_pool == format!("{project}.svc.id.goog"),
            "Currently, the only supported Identity Namespace is \"{project}.svc.id.goog\"."
        );
    }
    cluster.shielded_nodes.get_or_insert(ON);
    cluster.addons_config.gce_persistent_disk_csi_driver_config.get_or_insert(ON);
    cluster.addons_config.http_load_balancing.get_or_insert_default();
    let monitoring = &mut cluster.monitoring_config;
    monitoring.managed_prometheus_config.get_or_insert(ON);
    monitoring.component_config.get_or_insert_with(|| {
        use Monitored::*;
        let all = [
            SystemComponents,
            Storage,
            Hpa,
            Pod,
            Daemonset,
            Deployment,
            Statefulset,
            Cadvisor,
            Kubelet,
            Dcgm,
        ];
        MonitoredSet { enable_components: all.into() }
    });
    let logged = vec![Logged::SystemComponents, Logged::Workloads];
    cluster.logging_config.component_config.get_or_insert(LoggedSet { enable_components: logged });
    let asked = std::mem::take(&mut cluster.control_plane_endpoints_config);
    merge_endpoints(&mut cluster.control_plane_endpoints_config, asked)?;
    maintenance::complete(cluster)?;
    complete_encryption(world, project, cluster)?;
    check(cluster)
}

pub fn complete_encryption(world: &World, project: &str, cluster: &mut Cluster) -> Result<()> {
    let nodes = cluster.autoscaling.autoprovisioning_node_pool_defaults.clone().unwrap_or_default();
    kms::require_use(
        world,
        &nodes.boot_disk_kms_key,
        project,
        "compute-system",
        &cluster.location,
    )?;
    let off = DatabaseEncryption { state: EncryptionState::Decrypted, key_name: String::new() };
    let secrets = cluster.database_encryption.get_or_insert(off);
    if secrets.state != EncryptionState::Encrypted {
        return Ok(());
    }
    require!(!secrets.key_name.is_empty(), "Database encryption needs a key.");
    // As newer versions report it.
    secrets.state = EncryptionState::AllObjectsEncryptionEnabled;
    kms::require_use(world, &secrets.key_name, project, "container-engine-robot", &cluster.location)
}

/// With a version, the most mature channel that has it.
fn implied_channel(version: &str) -> Channel {
    let mut by_maturity = [Channel::Stable, Channel::Regular, Channel::Rapid].into_iter();
    let has_it = |channel: &Channel| version.contains('.') && channel.resolve(version).is_some();
    by_maturity.find(has_it).unwrap_or(Channel::Regular)
}

/// The rules that hold after every change.
pub fn check(cluster: &Cluster) -> Result<()> {
    names::check_labels(&cluster.resource_labels)?;
    if cluster.is_autopilot() {
        autopilot::check(cluster)?;
    }
    require!(
        cluster.is_autopilot() || !cluster.autoscaling.enable_node_autoprovisioning,
        "Node auto-provisioning needs resource limits, which the sandbox does not take."
    );
    require!(
        cluster.has_dataplane_v2() || !cluster.network_config.enable_multi_networking,
        "Multi-networking requires Dataplane V2 (ADVANCED_DATAPATH)."
    );
    require!(
        cluster.has_workload_identity()
            || !is_on(&cluster.addons_config.gcs_fuse_csi_driver_config),
        "Workload Identity must be enabled for the GCS Fuse CSI driver addon."
    );
    let monitored =
        cluster.monitoring_config.component_config.clone().unwrap_or_default().enable_components;
    let logged =
        cluster.logging_config.component_config.clone().unwrap_or_default().enable_components;
    require!(
        (monitored.is_empty() || monitored.contains(&Monitored::SystemComponents))
            && (logged.is_empty() || logged.contains(&Logged::SystemComponents)),
        "SYSTEM_COMPONENTS must be enabled if any other logging or monitoring component is."
    );
    let ip = cluster.control_plane_endpoints_config.ip_endpoints_config.as_ref();
    if let Some(allowed) = ip.and_then(|ip| ip.authorized_networks_config.as_ref()) {
        require!(
            allowed.enabled || allowed.cidr_blocks.is_empty(),
            "Authorized networks must be enabled when cidr_blocks are given."
        );
        for block in allowed.cidr_blocks.iter().map(|block| &block.cidr_block) {
            require!(
                block.parse::<Ipv4Net>().is_ok_and(|range| range == range.trunc()),
                "Invalid authorized network {block:?}: it is not a CIDR range."
            );
        }
    }
    Ok(())
}

pub fn version(channel: Channel, alias: &str) -> Result<String> {
    channel.resolve(alias).map(str::to_owned).ok_or_else(|| {
        let valid = channel.versions().join(", ");
        ApiError::invalid(format!(
            "Master version {alias:?} is unsupported. The channel offers {valid}."
        ))
    })
}

pub fn upgraded_version(cluster: &Cluster, alias: &str) -> Result<String> {
    let (from, to) = (&cluster.current_master_version, version(cluster.channel(), alias)?);
    let minor = versions::numbers(from).0;
    require!(
        (minor..=minor + 1).contains(&versions::numbers(&to).0),
        "Master cannot be upgraded from {from} to {to}: only the same or the next minor version \
         is allowed."
    );
    Ok(to)
}

pub fn check_zones(zones: &[String], region: &Region) -> Result<()> {
    for (index, zone) in zones.iter().enumerate() {
        require!(
            region.zones().any(|known| known == *zone),
            "Specified location {zone:?} is not a valid zone in the cluster's region {:?}.",
            region.name
        );
        require!(!zones[..index].contains(zone), "Location {zone:?} is listed twice.");
    }
    Ok(())
}

fn place(cluster: &mut Cluster, region: &Region) -> Result<()> {
    let Cluster { location, locations, .. } = cluster;
    let is_regional = location == region.name;
    if locations.is_empty() {
        *locations =
            if is_regional { region.zones().take(3).collect() } else { vec![location.clone()] };
    }
    require!(
        is_regional || locations.contains(location),
        "Cluster.locations must include the cluster's own zone {location:?}."
    );
    check_zones(locations, region)
}

/// GKE reports a missing network as a bad request.
pub fn as_bad_request(error: ApiError) -> ApiError {
    let code =
        if error.code == Code::NotFound { Code::InvalidArgument } else { Code::FailedPrecondition };
    code.because(error.message)
}

/// The subnet, if it is in this network and region and the project may put nodes on it.
pub fn usable_subnet<'a>(
    world: &'a World,
    project: &str,
    region: &str,
    network: &str,
    name: &str,
) -> Result<&'a compute::Subnetwork> {
    let owner = names::project_of(network);
    require!(
        world.compute.may_use_networks_of(project, owner),
        "Project {project:?} is not a service project of the Shared VPC host {owner:?}."
    );
    let subnet = world.compute.ready_subnetwork(name).map_err(as_bad_request)?;
    require!(
        subnet.network == compute::link(network) && names::last_segment(&subnet.region) == region,
        "Subnetwork {name:?} is not in network {network:?} and region {region:?}."
    );
    Ok(subnet)
}

fn check_master_range(world: &World, network: &str, range: &str) -> Result<()> {
    if range.is_empty() {
        return Ok(());
    }
    require!(range.ends_with("/28"), "The master_ipv4_cidr_block {range:?} must be a /28.");
    compute::check_free(&world.compute, network, "master_ipv4_cidr_block", range)
        .map_err(|error| ApiError::invalid(error.message))
}

fn connect(world: &World, project: &str, region: &Region, cluster: &mut Cluster) -> Result<()> {
    let given = if cluster.network.is_empty() { "default" } else { &cluster.network };
    let network = compute::network_name(project, given);
    let is_auto = world.compute.ready_network(&network).map_err(as_bad_request)?.is_auto_mode();
    cluster.network = names::last_segment(&network).to_owned();
    if cluster.subnetwork.is_empty() {
        require!(
            is_auto,
            "Network {:?} uses manual subnet mode and requires specifying a subnetwork.",
            cluster.network
        );
        cluster.subnetwork.clone_from(&cluster.network);
    }
    let name = compute::subnet_name(project, region.name, &cluster.subnetwork);
    let subnet = usable_subnet(world, project, region.name, &network, &name)?;
    check_master_range(world, &network, &cluster.private_cluster_config.master_ipv4_cidr_block)?;
    let policy = cluster.ip_allocation_policy.get_or_insert_default();
    // Only `useRoutes` would turn it off.
    policy.use_ip_aliases = true;
    require!(
        names::project_of(&network) == project || !policy.cluster_secondary_range_name.is_empty(),
        "A cluster on a Shared VPC must name an existing secondary range for its pods."
    );
    allocate(policy, subnet)?;
    cluster.subnetwork.clone_from(&subnet.name);
    let config = &mut cluster.network_config;
    (config.network, config.subnetwork) = (network, name);
    // The older field has no unset state, so it counts whenever its block is there.
    let older = &cluster.private_cluster_config;
    if older.enable_private_nodes {
        config.default_enable_private_nodes.get_or_insert(true);
    }
    let private = config.default_enable_private_nodes == Some(true);
    require!(
        *older == Default::default() || older.enable_private_nodes == private,
        "private_cluster_config.enable_private_nodes must match \
         network_config.default_enable_private_nodes."
    );
    Ok(())
}

fn allocate(policy: &mut IpAllocation, subnet: &compute::Subnetwork) -> Result<()> {
    require!(
        policy.services_ipv4_cidr_block.is_empty(),
        "The sandbox takes a range for services by name, not servicesIpv4CidrBlock."
    );
    let block = &policy.cluster_ipv4_cidr_block;
    require!(
        block.is_empty() || policy.cluster_secondary_range_name.is_empty(),
        "Give either cluster_ipv4_cidr_block or cluster_secondary_range_name, not both."
    );
    let is_usable = |range: Ipv4Net| {
        range == range.trunc()
            && range.addr().is_private()
            && (9..=21).contains(&range.prefix_len())
    };
    require!(
        block.is_empty() || block.parse().is_ok_and(is_usable),
        "The cluster_ipv4_cidr_block {block:?} must be a private range from /9 to /21."
    );
    let (pods, services) =
        (&policy.cluster_secondary_range_name, &policy.services_secondary_range_name);
    require!(
        pods.is_empty() || pods != services,
        "Pods and services need different secondary ranges."
    );
    let find = |name: &str| {
        subnet.range_named(name).map(str::to_owned).ok_or_else(|| {
            ApiError::invalid(format!(
                "Secondary range {name:?} does not exist in subnetwork {:?}.",
                subnet.name
            ))
        })
    };
    if !pods.is_empty() {
        policy.cluster_ipv4_cidr_block = find(pods)?;
    }
    policy.services_ipv4_cidr_block =
        if services.is_empty() { MANAGED_SERVICE_RANGE.to_owned() } else { find(services)? };
    Ok(())
}

pub fn merge_endpoints(config: &mut EndpointsConfig, asked: EndpointsConfig) -> Result<()> {
    let dns = config.dns_endpoint_config.get_or_insert_default();
    let asked_dns = asked.dns_endpoint_config.unwrap_or_default();
    let external = asked_dns.allow_external_traffic;
    dns.allow_external_traffic = external.or(dns.allow_external_traffic).or(Some(false));
    overlay(&mut dns.enable_k8s_tokens_via_dns, asked_dns.enable_k8s_tokens_via_dns);
    overlay(&mut dns.enable_k8s_certs_via_dns, asked_dns.enable_k8s_certs_via_dns);
    let ip = config.ip_endpoints_config.get_or_insert_default();
    let asked = asked.ip_endpoints_config.unwrap_or_default();
    require!(
        asked.private_endpoint_subnetwork.is_empty(),
        "The sandbox does not take a private_endpoint_subnetwork."
    );
    overlay(&mut ip.global_access, asked.global_access);
    ip.enabled = asked.enabled.or(ip.enabled).or(Some(true));
    if ip.enabled == Some(false) {
        require!(
            asked.enable_public_endpoint != Some(true),
            "enable_public_endpoint cannot be set while IP endpoints are disabled."
        );
        ip.enable_public_endpoint = Some(false);
    }
    ip.enable_public_endpoint =
        asked.enable_public_endpoint.or(ip.enable_public_endpoint).or(Some(true));
    ip.authorized_networks_config =
        asked.authorized_networks_config.or(ip.authorized_networks_config.take());
    Ok(())
}

pub fn merge_addons(addons: &mut Addons, asked: Addons) {
    overlay(&mut addons.http_load_balancing, asked.http_load_balancing);
    overlay(&mut addons.lustre_csi_driver_config, asked.lustre_csi_driver_config);
    overlay(&mut addons.ray_operator_config, asked.ray_operator_config);
    overlay(&mut addons.gcs_fuse_csi_driver_config, asked.gcs_fuse_csi_driver_config);
    overlay(&mut addons.gcp_filestore_csi_driver_config, asked.gcp_filestore_csi_driver_config);
    overlay(
        &mut addons.gce_persistent_disk_csi_driver_config,
        asked.gce_persistent_disk_csi_driver_config,
    );
}

pub fn merge_monitoring(monitoring: &mut Monitoring, asked: Monitoring) {
    overlay(&mut monitoring.component_config, asked.component_config);
    overlay(&mut monitoring.managed_prometheus_config, asked.managed_prometheus_config);
}

fn overlay<T>(current: &mut Option<T>, asked: Option<T>) {
    *current = asked.or(current.take());
}
