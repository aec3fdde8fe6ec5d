//! A cluster as its Kubernetes API shows it: node labels and allocatable resources.

use std::collections::BTreeMap;

use keelway_sandbox_kubernetes::{AutopilotView, ClusterView, PoolView, TaintView};

use super::model::{Cluster, Effect, MetadataMode, NodePool, Taint, is_on};
use super::pool_rules::{self, GPU_RESOURCE, IMAGES, TPU_RESOURCE};
use super::{StoredCluster, StoredPool, fleet, local_ssds};
use crate::catalog::locations;
use crate::catalog::machines::{ATTACHABLE, DEFAULT_MACHINE, MACHINES, Machine};
use crate::wire::names::last_segment;

const QUEUED: &str = "cloud.google.com/gke-queued";
const GIB: u64 = 1024;

pub(super) fn of_cluster(stored: &StoredCluster) -> ClusterView {
    let cluster = &stored.resource;
    let addons = &cluster.addons_config;
    let made = stored.pools.iter().filter(|pool| !pool.nodes.is_empty());
    let own = &cluster.network_config;
    let extras = made.clone().flat_map(|pool| pool.resource.extra_networks());
    let subnets = extras
        .map(|extra| (&extra.network, &extra.subnetwork))
        .chain([(&own.network, &own.subnetwork)]);
    ClusterView {
        id: cluster.id.clone(),
        project: stored.project.clone(),
        location: cluster.location.clone(),
        name: cluster.name.clone(),
        version: cluster.current_master_version.clone(),
        dns_endpoint_open: cluster.dns_endpoint_open(),
        ip_endpoint_open: cluster.ip_endpoint_open(),
        ray_operator: addons.ray_operator_config.as_ref().is_some_and(|ray| ray.enabled),
        filestore_csi: is_on(&addons.gcp_filestore_csi_driver_config),
        lustre_csi: is_on(&addons.lustre_csi_driver_config),
        gcs_fuse_csi: is_on(&addons.gcs_fuse_csi_driver_config),
        load_balancing: cluster.has_load_balancing(),
        managed_prometheus: is_on(&cluster.monitoring_config.managed_prometheus_config),
        multi_networking: own.enable_multi_networking,
        gateway_path: fleet::gateway_path(cluster),
        zones: cluster.locations.clone(),
        network: own.network.clone(),
        node_subnets: subnets
            .map(|(network, subnet)| (last_segment(network).into(), last_segment(subnet).into()))
            .collect(),
        autopilot: cluster.is_autopilot().then(|| of_autopilot(cluster)),
        pools: made.filter_map(of_pool).collect(),
    }
}

fn of_autopilot(cluster: &Cluster) -> AutopilotView {
    let built_in = MACHINES.iter().filter_map(|machine| Some(machine.gpus.or(machine.tpus)?.0));
    let offered = built_in.chain([ATTACHABLE]).filter_map(|chip| {
        let zone = locations::region(&cluster.location)?.zones().find(|zone| chip.is_in(zone))?;
        Some((chip.name.to_owned(), zone))
    });
    AutopilotView { zone_by_accelerator: offered.collect() }
}

fn of_pool(StoredPool { resource: pool, nodes, .. }: &StoredPool) -> Option<PoolView> {
    let machine = pool_rules::machine_of(&pool.config).ok()?;
    let queued = is_on(&pool.queued_provisioning).then(|| Taint {
        key: QUEUED.into(),
        value: "true".into(),
        effect: Effect::NoSchedule,
    });
    let arm = machine.is_arm().then(|| Taint {
        key: "kubernetes.io/arch".into(),
        value: "arm64".into(),
        effect: Effect::NoSchedule,
    });
    Some(PoolView {
        name: pool.name.clone(),
        labels: labels(pool, machine),
        taints: pool.config.taints.iter().chain(&queued).chain(&arm).map(taint).collect(),
        allocatable: allocatable(pool, machine),
        nodes_by_zone: nodes.clone(),
        autoscale_to: pool.autoscale_to(),
    })
}

fn taint(Taint { key, value, effect }: &Taint) -> TaintView {
    let effect = match effect {
        Effect::NoSchedule | Effect::Unspecified => "NoSchedule",
        Effect::PreferNoSchedule => "PreferNoSchedule",
        Effect::NoExecute => "NoExecute",
    };
    TaintView { key: key.clone(), value: value.clone(), effect: effect.to_owned() }
}

fn local_ssds(pool: &NodePool) -> u64 {
    local_ssds::count(&pool.config.ephemeral_storage_local_ssd_config).into()
}

fn labels(pool: &NodePool, machine: &Machine) -> BTreeMap<String, String> {
    let config = &pool.config;
    let region = pool.locations.first().and_then(|zone| locations::region_of_zone(zone));
    let mode = config.workload_metadata_config.as_ref().map(|config| config.mode);
    let flag = |on: bool| on.then_some("true");
    let is_placed = pool.placement_policy != Default::default()
        || !config.reservation_affinity.values.is_empty();
    let block =
        (is_placed && matches!(machine.family(), "a3" | "a4" | "a4x")).then_some(&*pool.name);
    let by_gke = [
        ("cloud.google.com/gce-topology-block", block),
        ("cloud.google.com/gce-topology-subblock", block),
        ("kubernetes.io/os", Some("linux")),
        ("kubernetes.io/arch", Some(if machine.is_arm() { "arm64" } else { "amd64" })),
        ("node.kubernetes.io/instance-type", Some(&*machine.name)),
        ("topology.kubernetes.io/region", region.map(|region| region.name)),
        ("cloud.google.com/machine-family", Some(machine.family())),
        ("cloud.google.com/gke-nodepool", Some(&*pool.name)),
        ("cloud.google.com/gke-boot-disk", Some(&*config.disk_type)),
        ("cloud.google.com/gke-container-runtime", Some("containerd")),
        (
            "cloud.google.com/gke-os-distribution",
            Some(if config.image_type == IMAGES[0] { "cos" } else { "ubuntu" }),
        ),
        ("cloud.google.com/gke-provisioning", Some(if config.spot { "spot" } else { "standard" })),
        ("cloud.google.com/gke-spot", flag(config.spot)),
        ("cloud.google.com/gke-gpu", flag(pool.gpus().is_some())),
        ("cloud.google.com/gke-accelerator", pool.gpus().map(|(model, _)| model)),
        ("cloud.google.com/gke-tpu-accelerator", machine.tpus.map(|(tpu, _)| tpu.name)),
        ("cloud.google.com/gke-tpu-topology", pool.topology().or(machine.own_topology())),
        (QUEUED, flag(is_on(&pool.queued_provisioning))),
        ("cloud.google.com/gke-flex-start", flag(config.flex_start == Some(true))),
        (
            "cloud.google.com/gke-local-nvme-ssd",
            flag(local_ssds::count(&config.local_nvme_ssd_block_config) > 0),
        ),
        ("cloud.google.com/gke-local-ssd", flag(config.local_ssd_count > 0)),
        ("cloud.google.com/gke-image-streaming", flag(is_on(&config.gcfs_config))),
        ("cloud.google.com/gke-ephemeral-storage-local-ssd", flag(local_ssds(pool) > 0)),
        ("iam.gke.io/gke-metadata-server-enabled", flag(mode == Some(MetadataMode::GkeMetadata))),
    ];
    let set =
        by_gke.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?.to_owned())));
    config.labels.clone().into_iter().chain(set).collect()
}

/// What is left of `total` once each band, a width and a share in ten-thousandths, has had its cut.
fn after_reservation(total: u64, bands: &[(u64, u64)]) -> u64 {
    let (mut rest, mut reserved) = (total, 0);
    for &(width, share) in bands {
        reserved += rest.min(width) * share;
        rest = rest.saturating_sub(width);
    }
    total - reserved / 10_000
}

/// By the formulas that GKE publishes for its reservations and eviction thresholds.
fn allocatable(pool: &NodePool, machine: &Machine) -> BTreeMap<String, String> {
    let cpu_bands = [(1000, 600), (1000, 100), (2000, 50), (u64::MAX, 25)];
    let memory_bands =
        [(4 * GIB, 2500), (4 * GIB, 2000), (8 * GIB, 1000), (112 * GIB, 600), (u64::MAX, 200)];
    let millicores = match machine.name.as_str() {
        DEFAULT_MACHINE => 940,
        _ => after_reservation(u64::from(machine.cpus) * 1000, &cpu_bands),
    };
    let is_dense = pool.max_pods_constraint.max_pods_per_node.0 > 110;
    let millicores = millicores.saturating_sub(if is_dense { 400 } else { 0 });
    let mut memory = after_reservation(machine.memory_mb.into(), &memory_bands);
    if is_on(&pool.config.gcfs_config) {
        memory -= (u64::from(machine.memory_mb) - memory) / 25;
    }
    let memory = memory - 100;
    let boot = u64::from(pool.config.disk_size_gb) * GIB;
    let (disk, reserved) = match local_ssds(pool) {
        0 => (boot, (boot / 2).min(boot * 35 / 100 + 6 * GIB).min(100 * GIB)),
        count => (count * 375 * GIB, (25 + 25 * count.min(3)) * GIB),
    };
    let mut resources = BTreeMap::from([
        ("cpu".to_owned(), format!("{millicores}m")),
        ("memory".to_owned(), format!("{memory}Mi")),
        ("ephemeral-storage".to_owned(), format!("{}Mi", disk - disk / 10 - reserved)),
        ("pods".to_owned(), pool.max_pods_constraint.max_pods_per_node.0.to_string()),
    ]);
    resources.extend(pool.gpus().map(|(_, count)| (GPU_RESOURCE.to_owned(), count.to_string())));
    resources.extend(machine.tpus.map(|(_, count)| (TPU_RESOURCE.to_owned(), count.to_string())));
    resources
}
