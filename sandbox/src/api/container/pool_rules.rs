//! What GKE requires of a node pool, and what it fills in.

use super::model::{
    Accelerator, Autoscaling, Cluster, Driver, DriverVersion, Effect, LocationPolicy, Management,
    MetadataMode, NodeConfig, NodePool, ShieldedInstance, Status, Taint, UpgradeStrategy,
    WorkloadMetadata, is_on,
};
use super::{StoredCluster, attachments, capacity_rules, cluster_rules, local_ssds, region_of};
use crate::api::iam;
use crate::catalog::machines::{self, ATTACHABLE, DEFAULT_MACHINE, Machine};
use crate::catalog::versions::{self, Channel};
use crate::wire::{ApiError, Int64, Result, names, require};
use crate::world::World;

pub const IMAGES: [&str; 2] = ["COS_CONTAINERD", "UBUNTU_CONTAINERD"];
pub const GPU_RESOURCE: &str = "nvidia.com/gpu";
pub const TPU_RESOURCE: &str = "google.com/tpu";
pub const MAX_NODES_PER_ZONE: u32 = 1000;
const DEFAULT_SCOPES: [&str; 6] = [
    "devstorage.read_only",
    "logging.write",
    "monitoring",
    "service.management.readonly",
    "servicecontrol",
    "trace.append",
];

/// Checks a new pool and gives it GKE's defaults.
pub fn complete(world: &World, cluster: &StoredCluster, mut pool: NodePool) -> Result<NodePool> {
    require!(
        names::is_name(&pool.name, 39),
        "Node_pool.name {:?} must have fewer than 40 lowercase letters, digits and hyphens, start \
         with a letter and end with a letter or digit.",
        pool.name
    );
    let is_private = cluster.resource.network_config.default_enable_private_nodes == Some(true);
    require!(
        pool.network_config.enable_private_nodes.is_none_or(|asked| asked == is_private),
        "The sandbox takes a pool's enable_private_nodes only as its cluster's default."
    );
    complete_identity(world, &mut pool.config.service_account, &mut pool.config.oauth_scopes)?;
    if pool.locations.is_empty() {
        pool.locations.clone_from(&cluster.resource.locations);
    }
    or_default(&mut pool.config.machine_type, DEFAULT_MACHINE);
    crate::api::kms::require_use(
        world,
        &pool.config.boot_disk_kms_key,
        &cluster.project,
        "compute-system",
        &cluster.resource.location,
    )?;
    attachments::check_policy(world, cluster, &mut pool)?;
    attachments::check_networks(world, cluster, &pool)?;
    attachments::check_reservation(world, cluster, &pool)?;
    capacity_rules::check_block(world, cluster, &pool)?;
    pool.version = version(&cluster.resource, &pool.version)?;
    pool.status = Status::Provisioning;
    pool.self_link = format!("{}/nodePools/{}", cluster.resource.self_link, pool.name);
    pool.etag.clone_from(&cluster.resource.etag);
    pool.management.get_or_insert(Management { auto_upgrade: true, auto_repair: true });
    if pool.max_pods_constraint.max_pods_per_node == Int64(0) {
        pool.max_pods_constraint.max_pods_per_node = Int64(110);
    }
    require!(
        (8..=256).contains(&pool.max_pods_constraint.max_pods_per_node.0),
        "The maximum number of pods per node must be from 8 to 256."
    );
    capacity_rules::check_new(&pool)?;
    let upgrades = &mut pool.upgrade_settings;
    if *upgrades == Default::default() {
        upgrades.max_surge = 1;
    }
    if upgrades.strategy == UpgradeStrategy::Unspecified {
        upgrades.strategy = UpgradeStrategy::Surge;
    }
    complete_config(&cluster.resource, &mut pool.config)?;
    revise(cluster, pool)
}

/// Checks the account that nodes run as, and fills in the default account and scopes.
pub fn complete_identity(
    world: &World,
    account: &mut String,
    scopes: &mut Vec<String>,
) -> Result<()> {
    or_default(account, "default");
    require!(
        account == "default" || iam::is_visible(world, account),
        "Service account {account:?} does not exist."
    );
    if scopes.is_empty() {
        *scopes =
            DEFAULT_SCOPES.map(|scope| format!("https://www.googleapis.com/auth/{scope}")).into();
    }
    Ok(())
}

pub fn machine_of(config: &NodeConfig) -> Result<&'static Machine> {
    let name = &config.machine_type;
    machines::machine(name)
        .ok_or_else(|| ApiError::invalid(format!("Invalid machine type {name:?}.")))
}

pub fn or_default(field: &mut String, default: &str) {
    if field.is_empty() {
        default.clone_into(field);
    }
}

fn complete_config(cluster: &Cluster, config: &mut NodeConfig) -> Result<()> {
    let machine = machine_of(config)?;
    or_default(&mut config.disk_type, machine.boot_disks()[0]);
    or_default(&mut config.image_type, IMAGES[0]);
    local_ssds::complete(config, machine);
    if config.disk_size_gb == 0 {
        config.disk_size_gb = 100;
    }
    config.metadata.entry("disable-legacy-endpoints".into()).or_insert_with(|| "true".into());
    let shielded =
        ShieldedInstance { enable_secure_boot: false, enable_integrity_monitoring: true };
    config.shielded_instance_config.get_or_insert(shielded);
    if cluster.has_workload_identity() {
        config
            .workload_metadata_config
            .get_or_insert(WorkloadMetadata { mode: MetadataMode::GkeMetadata });
    }
    if let Some((gpu, count)) = machine.gpus.filter(|_| config.accelerators.is_empty()) {
        config.accelerators.push(Accelerator {
            accelerator_count: Int64(count.into()),
            accelerator_type: gpu.name.into(),
            gpu_driver_installation_config: None,
        });
    }
    for gpus in &mut config.accelerators {
        gpus.gpu_driver_installation_config
            .get_or_insert(Driver { gpu_driver_version: DriverVersion::Default });
    }
    Ok(())
}

/// Applies the rules that hold after every change, and restores what GKE keeps on a pool.
pub fn revise(cluster: &StoredCluster, mut pool: NodePool) -> Result<NodePool> {
    pool.config.image_type.make_ascii_uppercase();
    cluster_rules::check_zones(&pool.locations, region_of(&cluster.resource.location)?)?;
    require!(
        pool.initial_node_count <= MAX_NODES_PER_ZONE,
        "A node pool may have at most {MAX_NODES_PER_ZONE} nodes in a zone."
    );
    let upgrades = &pool.upgrade_settings;
    require!(
        upgrades.strategy == UpgradeStrategy::BlueGreen
            || (upgrades.max_surge, upgrades.max_unavailable) != (0, 0),
        "A surge upgrade needs max_surge or max_unavailable to be more than 0."
    );
    check_hardware(&pool)?;
    check_software(&cluster.resource, &pool.config)?;
    check_management(&cluster.resource, &pool)?;
    let takes_any = pool.is_preemptible();
    if let Some(limits) = &mut pool.autoscaling {
        check_autoscaling(limits)?;
        if limits.enabled && limits.location_policy == LocationPolicy::Unspecified {
            limits.location_policy =
                if takes_any { LocationPolicy::Any } else { LocationPolicy::Balanced };
        }
    }
    let machine = machine_of(&pool.config)?;
    capacity_rules::check(&pool, machine)?;
    let config = &mut pool.config;
    if machine.tpus.is_some() {
        keep_taint(config, TPU_RESOURCE);
    }
    let model = if config.spot { "spot" } else { "on-demand" };
    config.resource_labels.insert("goog-gke-node-pool-provisioning-model".into(), model.into());
    if let Some(gpus) = config.accelerators.first() {
        config
            .resource_labels
            .insert("goog-gke-accelerator-type".into(), gpus.accelerator_type.clone());
        // GKE taints GPU nodes only if system pods have somewhere else to run.
        let has_plain_pool = cluster.pools.iter().any(|other| other.resource.gpus().is_none());
        if has_plain_pool {
            keep_taint(config, GPU_RESOURCE);
        }
    }
    Ok(pool)
}

fn keep_taint(config: &mut NodeConfig, key: &str) {
    if !config.taints.iter().any(|taint| taint.key == key) {
        config.taints.push(Taint {
            key: key.into(),
            value: "present".into(),
            effect: Effect::NoSchedule,
        });
    }
}

/// The version that an alias stands for on this cluster's nodes.
pub fn version(cluster: &Cluster, alias: &str) -> Result<String> {
    let master = &cluster.current_master_version;
    if matches!(alias, "" | "-") || versions::stands_for(alias, master) {
        return Ok(master.clone());
    }
    let version = cluster.channel().resolve(alias);
    let usable = version.filter(|version| versions::numbers(version) <= versions::numbers(master));
    usable.map(str::to_owned).ok_or_else(|| {
        ApiError::invalid(format!(
            "Node version {alias:?} is unsupported, or newer than the master's {master}."
        ))
    })
}

pub fn check_management(cluster: &Cluster, pool: &NodePool) -> Result<()> {
    require!(
        cluster.channel() == Channel::Unspecified
            || pool.management.as_ref().is_some_and(|m| m.auto_upgrade),
        "Auto_upgrade must be true when release_channel {} is set.",
        serde_json::json!(cluster.channel())
    );
    Ok(())
}

fn check_autoscaling(limits: &Autoscaling) -> Result<()> {
    let per_zone = (limits.min_node_count, limits.max_node_count);
    let total = (limits.total_min_node_count, limits.total_max_node_count);
    require!(
        per_zone == (0, 0) || total == (0, 0),
        "Per-zone (min_node_count, max_node_count) and total node limits are mutually exclusive."
    );
    let (min, max) = per_zone.max(total);
    require!(limits.enabled || (min, max) == (0, 0), "Node limits need autoscaling to be enabled.");
    require!(
        !limits.enabled || max >= min.max(1),
        "The autoscaling maximum ({max}) must be at least 1, and at least the minimum ({min})."
    );
    Ok(())
}

fn check_hardware(pool: &NodePool) -> Result<()> {
    let config = &pool.config;
    let machine = machine_of(config)?;
    let name = &machine.name;
    require!(
        machine.boot_disks().contains(&config.disk_type.as_str()),
        "{} disk type cannot be used by {name} machine type.",
        config.disk_type
    );
    require!(
        (12..=65_536).contains(&config.disk_size_gb),
        "The boot disk must have from 12 to 65536 GB."
    );
    require!(config.accelerators.len() <= 1, "A node pool can have only one accelerator type.");
    if let Some((model, count)) = pool.gpus() {
        let fits = match machine.gpus {
            Some((gpu, built_in)) => gpu.name == model && u64::from(built_in) == count,
            None => {
                let is_enough = count == 4 || (matches!(count, 1 | 2) && machine.cpus <= 48);
                machine.family() == "n1" && model == ATTACHABLE.name && is_enough
            }
        };
        require!(
            fits,
            "Machine type {name} is not compatible with {count} accelerators of type {model:?}."
        );
    }
    let attaches = machine.gpus.is_none() && pool.gpus().is_some();
    for zone in &pool.locations {
        require!(machine.is_in(zone), "Machine type {name:?} does not exist in zone {zone:?}.");
        require!(
            !attaches || ATTACHABLE.is_in(zone),
            "Accelerator type {:?} does not exist in zone {zone}.",
            ATTACHABLE.name
        );
    }
    local_ssds::check(config, machine)
}

fn check_software(cluster: &Cluster, config: &NodeConfig) -> Result<()> {
    require!(
        IMAGES.contains(&config.image_type.as_str()),
        "Unsupported image type {:?}.",
        config.image_type
    );
    let mode = config.workload_metadata_config.as_ref().map(|config| config.mode);
    require!(
        cluster.has_workload_identity() || mode != Some(MetadataMode::GkeMetadata),
        "Workload metadata mode GKE_METADATA requires Workload Identity on the cluster."
    );
    require!(
        config.image_type == IMAGES[0] || !is_on(&config.gcfs_config),
        "Image streaming requires the {} image type.",
        IMAGES[0]
    );
    names::check_labels(&config.resource_labels)?;
    for tag in &config.tags {
        require!(
            names::is_name(tag, 63),
            "Invalid network tag {tag:?}: it must comply with RFC 1035."
        );
    }
    require!(
        config.labels.iter().map(|(key, value)| key.len() + value.len()).sum::<usize>() <= 1024,
        "Node labels may have 1024 characters in all."
    );
    for (key, value) in &config.labels {
        require!(is_kubernetes_label(key, value), "Invalid node label {key:?}: {value:?}.");
        require!(
            !is_managed_label(key),
            "Node label {key:?} is managed by GKE or Kubernetes, and must not be specified."
        );
    }
    for (index, Taint { key, value, effect }) in config.taints.iter().enumerate() {
        require!(
            is_kubernetes_label(key, value) && *effect != Effect::Unspecified,
            "Invalid taint {key:?}: it needs a valid key and value, and an effect."
        );
        require!(
            !config.taints[..index]
                .iter()
                .any(|other| other.key == *key && other.effect == *effect),
            "Found more than one taint with key {key} and the same effect."
        );
    }
    Ok(())
}

fn is_managed_label(key: &str) -> bool {
    const SET_BY_GKE: &str = "gke-accelerator gke-boot-disk gke-container-runtime gke-gpu \
        gke-nodepool gke-os-distribution gke-provisioning gke-spot gke-tpu-topology machine-family";
    match key.split_once('/').unwrap_or_default() {
        ("node-restriction.kubernetes.io", _) => false,
        ("cloud.google.com", name) => SET_BY_GKE.split(' ').any(|managed| managed == name),
        (domain, _) => {
            let domain = format!(".{domain}");
            domain.ends_with(".kubernetes.io") || domain.ends_with(".k8s.io")
        }
    }
}

fn is_kubernetes_label(key: &str, value: &str) -> bool {
    let is_word = |text: &str, longest| {
        text.len() <= longest
            && text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && text.ends_with(|c: char| c.is_ascii_alphanumeric())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    let key_fits = match key.split_once('/') {
        Some((domain, name)) => is_word(domain, 253) && is_word(name, 63),
        None => is_word(key, 63),
    };
    key_fits && (value.is_empty() || is_word(value, 63))
}
