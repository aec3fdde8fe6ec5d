//! A wanted pool in GKE's terms.

use std::collections::BTreeMap;

use google_cloud_container_v1::model::gpu_driver_installation_config::GPUDriverVersion;
use google_cloud_container_v1::model::node_pool::{
    PlacementPolicy, QueuedProvisioning, UpgradeSettings, placement_policy,
};
use google_cloud_container_v1::model::node_pool_autoscaling::LocationPolicy;
use google_cloud_container_v1::model::{
    self as gke, logging_variant_config, node_taint, reservation_affinity, workload_metadata_config,
};
use serde::{Deserialize, Serialize};

use crate::record::{Amount, Machine};
use crate::resources::Owner;
use crate::spec::{
    Accelerator, Capacity, Driver, KeyName, Labels, Logging, NodeImage, NodePool, Nodes, SsdMode,
    TaintEffect, Zone,
};

/// With it, what nodes may do is set by their account's roles alone.
pub const CLOUD_PLATFORM_SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";

const RESERVATION_KEY: &str = "compute.googleapis.com/reservation-name";

#[derive(Serialize, Deserialize)]
pub struct PoolConfig {
    /// All that a fallback could choose. `spec` has only the present one.
    #[serde(skip)]
    pub capacities: Vec<Capacity>,
    /// For the price alone. None only in a plan that could not ask.
    #[serde(skip)]
    pub machine: Option<Machine>,
    /// With only the capacity type that is chosen.
    pub spec: NodePool,
    /// As preflight chose them. Empty only in a plan that could not ask.
    pub zones: Vec<Zone>,
    /// The nodes' service account.
    pub account: String,
    /// Google Cloud labels.
    pub labels: Labels,
    /// A VPC and a subnet for each extra NIC.
    pub gpu_networks: Vec<(String, String)>,
    pub placement_policy: Option<String>,
    pub upgrade_to: Option<String>,
    /// For its boot disks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<KeyName>,
    /// Node labels that an earlier spec set, and that could pass for GKE's own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dropped_labels: Vec<String>,
}

impl PoolConfig {
    pub fn amounts(&self) -> BTreeMap<String, Amount> {
        let pool = &self.spec;
        let gpus = pool.accelerator().map(|gpus| (gpus.model, gpus.count));
        let tpus = pool.tpus().map(|tpus| (tpus.model, tpus.chips));
        let total = |(what, each): (String, u32)| {
            let [min, max] = [pool.nodes.min(), pool.nodes.max()]
                .map(|nodes| u64::from(nodes) * u64::from(each));
            (what, Amount { min, max })
        };
        gpus.into_iter().chain(tpus).chain([("nodes".to_owned(), 1)]).map(total).collect()
    }

    pub fn summary(&self) -> String {
        let Self { spec, zones, .. } = self;
        let mut text = match spec.nodes {
            Nodes::Fixed(count) => format!("{count} x {}", spec.machine_type),
            Nodes::Autoscaled { min, max } => format!("{min} to {max} x {}", spec.machine_type),
        };
        if let Some(gpus) = spec.accelerator() {
            text += &format!(" with {} {} each", gpus.count, gpus.model);
        }
        if let Some(tpus) = spec.tpus() {
            text += &format!(" with {} {} chips each", tpus.chips, tpus.model);
        }
        if let Some(capacity) =
            spec.capacity.first().filter(|capacity| **capacity != Capacity::OnDemand)
        {
            text += &format!(", {capacity}");
        }
        if !zones.is_empty() {
            text += &format!(
                ", in {}",
                zones.iter().map(|zone| &**zone).collect::<Vec<_>>().join(", ")
            );
        }
        text
    }

    /// Validation and the choice of zones see to it that there is such a count.
    pub fn nodes_per_zone(&self) -> u32 {
        self.spec.nodes.per_zone(self.zones.len()).unwrap_or(0)
    }

    pub(super) fn upgrade_settings(&self) -> Option<UpgradeSettings> {
        let upgrade = self.spec.upgrade()?;
        let settings = UpgradeSettings::new().set_strategy(gke::NodePoolUpdateStrategy::Surge);
        Some(
            settings
                .set_max_surge(signed(upgrade.max_surge?))
                .set_max_unavailable(signed(upgrade.max_unavailable?)),
        )
    }

    pub(super) fn zone_names(&self) -> Vec<String> {
        self.zones.iter().map(ToString::to_string).collect()
    }

    pub(super) fn autoscaling(&self) -> Option<gke::NodePoolAutoscaling> {
        let Nodes::Autoscaled { min, max } = self.spec.nodes else { return None };
        let scarce = !self.spec.is_bought(Capacity::OnDemand) || self.spec.has_accelerators();
        let policy = if scarce { LocationPolicy::Any } else { LocationPolicy::Balanced };
        let autoscaling =
            gke::NodePoolAutoscaling::new().set_enabled(true).set_location_policy(policy);
        // These are in one zone, and GKE scales them by its limits for that zone alone.
        let is_by_zone = self.spec.slice_hosts().is_some()
            || (self.spec.tpus().is_some() && self.spec.waits_for_capacity());
        Some(match is_by_zone {
            true => autoscaling.set_min_node_count(signed(min)).set_max_node_count(signed(max)),
            false => autoscaling
                .set_total_min_node_count(signed(min))
                .set_total_max_node_count(signed(max)),
        })
    }

    /// Always sent, since GKE reads its absence as "off", which a release channel refuses.
    pub(super) fn management(&self) -> gke::NodeManagement {
        let repairs = self.spec.auto_repair && !self.spec.waits_for_capacity();
        gke::NodeManagement::new().set_auto_upgrade(self.spec.auto_upgrade).set_auto_repair(repairs)
    }

    pub(super) fn image_type(&self) -> &'static str {
        match self.spec.image {
            NodeImage::CosContainerd => "COS_CONTAINERD",
            NodeImage::UbuntuContainerd => "UBUNTU_CONTAINERD",
        }
    }

    pub(super) fn gvnic(&self) -> Option<gke::VirtualNIC> {
        (self.spec.gvnic || !self.gpu_networks.is_empty())
            .then(|| gke::VirtualNIC::new().set_enabled(true))
    }

    pub(super) fn logging(&self) -> gke::NodePoolLoggingConfig {
        let variant = gke::LoggingVariantConfig::new().set_variant(match self.spec.logging {
            Logging::Default => logging_variant_config::Variant::Default,
            Logging::MaxThroughput => logging_variant_config::Variant::MaxThroughput,
        });
        gke::NodePoolLoggingConfig::new().set_variant_config(variant)
    }

    pub(super) fn scopes(&self) -> Vec<String> {
        match &self.spec.scopes[..] {
            [] => vec![CLOUD_PLATFORM_SCOPE.to_owned()],
            names => {
                names.iter().map(|name| format!("https://www.googleapis.com/auth/{name}")).collect()
            }
        }
    }

    /// Single nodes are sent none.
    pub(super) fn topology(&self) -> Option<&str> {
        self.spec.slice_hosts().and(self.spec.topology.as_deref())
    }

    fn placement(&self) -> Option<PlacementPolicy> {
        let compact = PlacementPolicy::new().set_type(placement_policy::Type::Compact);
        match (&self.placement_policy, self.topology()) {
            (Some(name), _) if self.spec.workload_topology().is_some() => {
                Some(PlacementPolicy::new().set_policy_name(name))
            }
            (Some(name), _) => Some(compact.set_policy_name(name)),
            (None, topology) => Some(compact.set_tpu_topology(topology?)),
        }
    }

    /// On demand, GKE's default also draws on reservations that are open to any machine.
    fn reservation_affinity(&self) -> Option<gke::ReservationAffinity> {
        let affinity = gke::ReservationAffinity::new();
        match self.spec.capacity.first()? {
            Capacity::OnDemand => None,
            Capacity::Reserved(reservation) => Some(
                affinity
                    .set_consume_reservation_type(reservation_affinity::Type::SpecificReservation)
                    .set_key(RESERVATION_KEY)
                    .set_values([reservation.reference()]),
            ),
            Capacity::Spot | Capacity::FlexStart | Capacity::Queued => Some(
                affinity.set_consume_reservation_type(reservation_affinity::Type::NoReservation),
            ),
        }
    }

    fn extra_nics(&self) -> Option<gke::NodeNetworkConfig> {
        let nic = |(vpc, subnet): &(String, String)| {
            gke::AdditionalNodeNetworkConfig::new().set_network(vpc).set_subnetwork(subnet)
        };
        let nics = gke::NodeNetworkConfig::new()
            .set_additional_node_network_configs(self.gpu_networks.iter().map(nic));
        (!self.gpu_networks.is_empty()).then_some(nics)
    }

    fn with_ssds(&self, config: gke::NodeConfig) -> gke::NodeConfig {
        let Some(ssds) = self.spec.local_ssds() else { return config };
        match ssds.mode {
            SsdMode::Ephemeral => config.set_ephemeral_storage_local_ssd_config(
                gke::EphemeralStorageLocalSsdConfig::new().set_local_ssd_count(ssds.count),
            ),
            SsdMode::Block => config.set_local_nvme_ssd_block_config(
                gke::LocalNvmeSsdBlockConfig::new().set_local_ssd_count(ssds.count),
            ),
            SsdMode::Scsi => config.set_local_ssd_count(ssds.count),
        }
    }

    pub(super) fn image_streaming(&self) -> gke::GcfsConfig {
        gke::GcfsConfig::new().set_enabled(self.spec.image_streaming)
    }

    pub(super) fn taints(&self) -> impl Iterator<Item = gke::NodeTaint> {
        self.spec.taints.iter().map(|taint| {
            let effect = match taint.effect {
                TaintEffect::NoSchedule => node_taint::Effect::NoSchedule,
                TaintEffect::PreferNoSchedule => node_taint::Effect::PreferNoSchedule,
                TaintEffect::NoExecute => node_taint::Effect::NoExecute,
            };
            gke::NodeTaint::new().set_key(&taint.key).set_value(&taint.value).set_effect(effect)
        })
    }

    pub fn new_pool(&self, owner: &Owner) -> gke::NodePool {
        let spec = &self.spec;
        let metadata_server = gke::WorkloadMetadataConfig::new()
            .set_mode(workload_metadata_config::Mode::GkeMetadata);
        let queued = spec.is_bought(Capacity::Queued);
        let shielding = gke::ShieldedInstanceConfig::new()
            .set_enable_integrity_monitoring(true)
            .set_enable_secure_boot(true);
        let most_pods = spec
            .max_pods_per_node
            .map(|pods| gke::MaxPodsConstraint::new().set_max_pods_per_node(pods));
        let config = gke::NodeConfig::new()
            .set_machine_type(&spec.machine_type)
            .set_image_type(self.image_type())
            .set_disk_size_gb(spec.disk.size_gb.unwrap_or_default())
            .set_disk_type(spec.disk_type().unwrap_or_default())
            .set_spot(spec.is_bought(Capacity::Spot))
            .set_or_clear_flex_start(spec.waits_for_capacity().then_some(true))
            .set_or_clear_reservation_affinity(self.reservation_affinity())
            .set_or_clear_gvnic(self.gvnic())
            .set_or_clear_shielded_instance_config(spec.has_secure_boot().then_some(shielding))
            .set_boot_disk_kms_key(self.key.as_deref().unwrap_or_default())
            .set_or_clear_logging_config((spec.logging != Logging::Default).then(|| self.logging()))
            .set_metadata(spec.metadata.clone())
            .set_accelerators(spec.accelerator().map(accelerator))
            .set_service_account(&self.account)
            .set_oauth_scopes(self.scopes())
            .set_workload_metadata_config(metadata_server)
            .set_or_clear_gcfs_config(spec.image_streaming.then(|| self.image_streaming()))
            .set_labels(spec.labels.clone())
            .set_resource_labels(owner.labels(&self.labels))
            .set_taints(self.taints())
            .set_tags(&spec.tags);
        gke::NodePool::new()
            .set_name(&*spec.name)
            .set_config(self.with_ssds(config))
            .set_or_clear_network_config(self.extra_nics())
            .set_or_clear_placement_policy(self.placement())
            .set_or_clear_max_pods_constraint(most_pods)
            .set_or_clear_queued_provisioning(
                queued.then(|| QueuedProvisioning::new().set_enabled(true)),
            )
            .set_locations(self.zone_names())
            .set_initial_node_count(signed(self.nodes_per_zone()))
            .set_or_clear_autoscaling(self.autoscaling())
            .set_or_clear_upgrade_settings(self.upgrade_settings())
            .set_management(self.management())
    }
}

fn accelerator(gpus: Accelerator) -> gke::AcceleratorConfig {
    let driver =
        gke::GPUDriverInstallationConfig::new().set_gpu_driver_version(match gpus.driver {
            Some(Driver::Latest) => GPUDriverVersion::Latest,
            Some(Driver::Default) | None => GPUDriverVersion::Default,
        });
    gke::AcceleratorConfig::new()
        .set_accelerator_type(gpus.model)
        .set_accelerator_count(gpus.count)
        .set_gpu_driver_installation_config(driver)
}

pub(super) fn signed(count: u32) -> i32 {
    count.try_into().unwrap_or(i32::MAX)
}
