//! Node pools.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Accelerator, Capacity, Disk, Driver, HostMaintenance, Labels, LocalSsds, Logging, MAX_NODES,
    Name, NodeImage, Placement, Span, SsdMode, Taint, Upgrade, Zone, yes,
};
use crate::catalog::{self, Family, NodeTraits, Placing, Tpus};

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NodePool {
    pub name: Name,
    /// A Compute Engine machine type. GPU and TPU types imply their accelerators, disks and networks.
    #[schemars(example = &"n2-standard-8")]
    pub machine_type: String,
    /// The shape of a TPU slice, such as 4x4. It implies the node count. Default: single nodes.
    pub topology: Option<String>,
    /// That many multi-host slices of this topology, in one zone. `nodes` is for each. Default: one.
    #[schemars(range(min = 1, max = 64))]
    pub slices: Option<u8>,
    /// Totals over all zones. A plain number is a fixed size.
    #[serde(default)]
    pub nodes: Nodes,
    /// Default: chosen among the zones that offer the machine.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub zones: Vec<Zone>,
    /// Default: one-of for a pool with accelerators, else spread.
    pub zone_policy: Option<ZonePolicy>,
    /// How the nodes are bought. The entries are tried in order.
    #[serde(default = "on_demand")]
    #[schemars(length(max = 8))]
    pub capacity: Vec<Capacity>,
    /// How long each try may take. Default: until GKE gives up.
    pub capacity_timeout: Option<Span>,
    /// GPUs or TPUs on each node, for a machine type that does not imply them.
    pub accelerator: Option<Accelerator>,
    #[serde(default)]
    pub disk: Disk,
    /// Default: the machine type's own, as ephemeral storage.
    pub local_ssds: Option<LocalSsds>,
    /// A VPC for each extra NIC, pod networks and the NCCL plugin. Default: on where the machine has such NICs.
    pub gpu_networks: Option<bool>,
    /// Default: what the machine type and the capacity type call for.
    pub placement: Option<Placement>,
    /// Default: GKE's. Periodic maintenance needs Google's consent for the project.
    pub host_maintenance: Option<HostMaintenance>,
    #[serde(default)]
    pub image: NodeImage,
    /// Start containers before their images are fully pulled.
    #[serde(default)]
    pub image_streaming: bool,
    /// Use Google's virtual NIC even where GKE would not.
    #[serde(default)]
    pub gvnic: bool,
    /// Boot only signed software. Default: on for a new pool, unless it has GPUs on Ubuntu.
    pub secure_boot: Option<bool>,
    #[serde(default)]
    pub logging: Logging,
    /// Default: GKE's, 110.
    #[schemars(range(min = 8, max = 256))]
    pub max_pods_per_node: Option<u16>,
    /// Always off for flex-start and queued capacity.
    #[serde(default = "yes")]
    pub auto_repair: bool,
    /// False needs `cluster.channel: none`.
    #[serde(default = "yes")]
    pub auto_upgrade: bool,
    /// Default: on a reservation, no extra node and one unavailable. Else GKE's: the reverse.
    pub upgrade: Option<Upgrade>,
    /// The nodes' OAuth scopes, by their short names. Default: cloud-platform.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scopes: Vec<String>,
    /// Compute Engine metadata for the nodes.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub metadata: Labels,
    /// Kubernetes labels for the nodes.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub labels: Labels,
    /// GKE adds the GPU taint itself.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub taints: Vec<Taint>,
    /// Network tags for the nodes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub tags: Vec<String>,
}

impl NodePool {
    /// The stated GPUs, else those that the machine type implies.
    pub fn accelerator(&self) -> Option<Accelerator> {
        self.accelerator.clone().filter(|accelerator| !accelerator.is_tpu()).or_else(|| {
            catalog::built_in_gpus(&self.machine_type).map(|gpus| Accelerator {
                model: gpus.model.to_owned(),
                count: gpus.count,
                // The NCCL plugins need the newest driver.
                driver: if self.fabric().is_some() { Driver::Latest } else { Driver::Default },
            })
        })
    }

    pub fn tpus(&self) -> Option<Tpus> {
        catalog::tpus(&self.machine_type).or_else(|| self.accelerator.as_ref()?.tpus())
    }

    pub fn family(&self) -> Option<&'static Family> {
        let attached = || catalog::family_of_model(&self.accelerator.as_ref()?.model);
        catalog::machine(&self.machine_type).map(|machine| machine.family).or_else(attached)
    }

    fn placing(&self) -> Placing {
        self.family().map_or(Placing::Anywhere, |family| family.placing)
    }

    pub fn has_accelerators(&self) -> bool {
        self.accelerator().is_some() || self.tpus().is_some()
    }

    /// The nodes of its TPU slice, if that spans more than one.
    pub fn slice_hosts(&self) -> Option<u32> {
        self.tpus()?.hosts(self.topology.as_deref()?).filter(|hosts| *hosts > 1)
    }

    pub fn slice_count(&self) -> u8 {
        self.slices.unwrap_or(1)
    }

    /// The name of the GKE pool that is that slice. The first has the pool's own, so it stays as more come.
    pub fn slice_name(&self, number: u8) -> String {
        if number == 0 { self.name.to_string() } else { format!("{}-{number}", self.name) }
    }

    /// The inverse of `slice_name`.
    pub fn slice_number(&self, name: &str) -> Option<u8> {
        let number = match name.strip_prefix(&*self.name)? {
            "" => 0,
            suffix => suffix.strip_prefix('-')?.parse().ok()?,
        };
        (self.slice_name(number) == name).then_some(number)
    }

    /// For a pool that is made now. On Ubuntu it would keep the GPU driver from loading.
    pub fn has_secure_boot(&self) -> bool {
        let allows_it = self.image == NodeImage::CosContainerd || self.accelerator().is_none();
        self.secure_boot.unwrap_or(allows_it)
    }

    /// This pool with one of its capacity types, and the size that follows from that.
    pub fn bought(&self, capacity: &Capacity) -> Self {
        let from_zero = Nodes::Autoscaled { min: 0, max: self.nodes.max().max(1) };
        let nodes = if capacity.waits() { from_zero } else { self.nodes };
        Self { capacity: vec![capacity.clone()], nodes, ..self.clone() }
    }

    pub fn waits_for_capacity(&self) -> bool {
        self.capacity.first().is_some_and(Capacity::waits)
    }

    pub fn reservation(&self) -> Option<&crate::spec::capacity::Reservation> {
        self.capacity.first()?.reservation()
    }

    pub fn is_bought(&self, capacity: Capacity) -> bool {
        self.capacity.first() == Some(&capacity)
    }

    pub fn fabric(&self) -> Option<catalog::Fabric> {
        catalog::fabric(&self.machine_type).filter(|_| self.gpu_networks != Some(false))
    }

    pub fn local_ssds(&self) -> Option<LocalSsds> {
        let built_in = |count| LocalSsds { count, mode: SsdMode::Ephemeral };
        self.local_ssds.or(catalog::local_ssds(&self.machine_type).map(built_in))
    }

    pub fn traits(&self) -> NodeTraits {
        let ssds = LocalSsds::ephemeral(self.local_ssds, &self.machine_type);
        let max_pods = self.max_pods_per_node.map(u32::from);
        NodeTraits::new(&self.machine_type, ssds, max_pods, self.image_streaming)
    }

    /// For its first capacity type. None leaves it to GKE, which has its own way for nodes that wait.
    pub fn upgrade(&self) -> Option<Upgrade> {
        let is_reserved = self.reservation().is_some();
        let asked = self.upgrade.or(is_reserved.then(Upgrade::default));
        asked.filter(|_| !self.waits_for_capacity()).map(|asked| asked.completed(is_reserved))
    }

    pub fn disk_gb(&self) -> u32 {
        self.disk.size_gb.map_or(catalog::DEFAULT_DISK_GB, u32::from)
    }

    /// None leaves it to GKE.
    pub fn disk_type(&self) -> Option<&str> {
        self.disk.kind.as_deref().or_else(|| catalog::machine(&self.machine_type)?.family.boot_disk)
    }

    /// A compact placement policy. A reservation brings its own, if any.
    pub fn placement(&self) -> Option<Placement> {
        let implied = match self.placing() {
            Placing::Compact { max_distance, beyond_on_demand } if self.fabric().is_some() => {
                let applies = self.is_bought(Capacity::OnDemand)
                    || (beyond_on_demand && self.is_bought(Capacity::Spot));
                applies.then(|| Placement { max_distance, ..Placement::default() })
            }
            _ => None,
        };
        self.placement.clone().or(implied).filter(|placement| placement.compact)
    }

    /// The topology of its workload policy, if it needs one.
    pub fn workload_topology(&self) -> Option<&str> {
        match self.placing() {
            Placing::Domain { topology, .. } => Some(topology),
            Placing::SliceByPolicy => self.slice_hosts().and(self.topology.as_deref()),
            _ => None,
        }
    }

    pub fn zone_policy(&self) -> ZonePolicy {
        let together = self.has_accelerators() || self.placement().is_some();
        self.zone_policy.unwrap_or(if together { ZonePolicy::OneOf } else { ZonePolicy::Spread })
    }

    /// Whether a cluster can be made with this pool, and run GKE's own pods on it.
    pub fn can_come_first(&self) -> bool {
        self.taints.is_empty()
            && !self.has_accelerators()
            && self.capacity == [Capacity::OnDemand]
            && self.nodes.min() > 0
            && self.placement().is_none()
            && self.host_maintenance.is_none()
    }

    pub(super) fn fill_defaults(&mut self) {
        self.zone_policy = Some(self.zone_policy());
        self.accelerator = self.accelerator().or(self.accelerator.take());
        self.local_ssds = self.local_ssds();
        // With several capacity types, these follow the one that is obtained.
        if self.capacity.iter().any(|capacity| capacity.reservation().is_some()) {
            self.upgrade.get_or_insert_default();
        }
        if self.capacity.len() == 1 {
            self.upgrade = self.upgrade().or(self.upgrade);
            self.placement = self.placement().or(self.placement.take());
        }
        if catalog::fabric(&self.machine_type).is_some() {
            self.gpu_networks.get_or_insert(true);
        }
        if self.nodes == Nodes::default() {
            let max = self.slice_hosts().unwrap_or(1);
            let waits = self.waits_for_capacity();
            self.nodes = if waits { Nodes::Autoscaled { min: 0, max } } else { Nodes::Fixed(max) };
        }
    }

    /// Undoes `fill_defaults`.
    pub(super) fn drop_defaults(&mut self) {
        let full = self.clone();
        let clearings: [fn(&mut Self); 7] = [
            |pool| pool.upgrade = None,
            |pool| pool.zone_policy = None,
            |pool| pool.accelerator = None,
            |pool| pool.local_ssds = None,
            |pool| pool.placement = None,
            |pool| pool.gpu_networks = None,
            |pool| pool.nodes = Nodes::default(),
        ];
        for clear in clearings {
            let mut shorter = self.clone();
            clear(&mut shorter);
            let mut refilled = shorter.clone();
            refilled.fill_defaults();
            if refilled == full {
                *self = shorter;
            }
        }
    }
}

fn on_demand() -> Vec<Capacity> {
    vec![Capacity::OnDemand]
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
pub enum Nodes {
    Fixed(#[schemars(range(max = MAX_NODES))] u32),
    Autoscaled {
        #[schemars(range(max = MAX_NODES))]
        min: u32,
        #[schemars(range(min = 1, max = MAX_NODES))]
        max: u32,
    },
}

impl Default for Nodes {
    fn default() -> Self {
        Self::Fixed(1)
    }
}

impl Nodes {
    /// GKE sizes a pool by the zone. This is the least count for each that is within the bounds.
    pub fn per_zone(self, zones: usize) -> Option<u32> {
        let zones = u32::try_from(zones).ok()?.max(1);
        Some(self.min().div_ceil(zones)).filter(|each| *each <= self.max() / zones)
    }

    pub fn min(self) -> u32 {
        match self {
            Self::Fixed(min) | Self::Autoscaled { min, .. } => min,
        }
    }

    pub fn max(self) -> u32 {
        match self {
            Self::Fixed(max) | Self::Autoscaled { max, .. } => max,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ZonePolicy {
    /// All nodes in one zone: the first that has the machines.
    OneOf,
    /// Nodes in every one of the zones.
    Spread,
}
