//! Node pools.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Accelerator, Capacity, Disk, Driver, HostMaintenance, Labels, LocalSsds, Logging, MAX_NODES,
    Name, NodeImage, Placement, Span, SsdMode, Taint, Upgrade, Zone, yes,
};
use crate::catalog::{self, Family, NodeTraits, Placing, Tpus};

/// A GKE node pool.
///
/// `nodes`, `zones`, `labels`, `taints`, `tags`, `image`, `imageStreaming`, `gvnic`, `logging`,
/// `autoRepair`, `autoUpgrade` and `upgrade` change in place. Any other change to the nodes, the
/// zone of a `one-of` pool and the size of a multi-host TPU slice replace the pool, which needs
/// `--allow-replace`. Removing `disk`, `gvnic`, `metadata`, `maxPodsPerNode`, `hostMaintenance`,
/// `secureBoot`, ephemeral `localSsds`, or `upgrade` without a reservation leaves the nodes as they
/// are.
///
/// A new Standard cluster needs an untainted CPU pool with at least one node, only on-demand
/// capacity, and no `placement` or `hostMaintenance`. If the spec has none, Keelway adds a pool
/// named `system` of one to three `e2-standard-4` nodes, and no pool of yours may have that name.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NodePool {
    /// The pool's name, of up to 39 characters and unique among the pools.
    pub name: Name,
    /// A Compute Engine machine type. The GPU and TPU types that Keelway knows imply their
    /// accelerators, disks, networks and placement.
    #[schemars(example = &"n2-standard-8")]
    pub machine_type: String,
    /// The shape of a TPU slice, such as `4x4`. With several hosts it implies `nodes`, which may
    /// also be `{min: 0, max: HOSTS}`. By default, each node is a slice of its own.
    pub topology: Option<String>,
    /// How many slices of a multi-host `topology` to make, from 1 (the default) to 64. Each is a
    /// GKE pool with `nodes` nodes, and all are in one zone: `NAME`, `NAME-1` and so on. Raising
    /// the number leaves running slices alone. Lowering it removes idle ones first, and needs
    /// `--allow-delete` for each. It needs a `name` of up to 36 characters, and no `queued`
    /// capacity. A spec has at most 200 GKE pools.
    #[schemars(range(min = 1, max = 64))]
    pub slices: Option<u8>,
    /// A fixed number, or `{min: 0, max: 4}` to autoscale. Both are totals over all zones, up to
    /// 65,000. If it is left out, a `flex-start` or `queued` pool autoscales from zero.
    #[serde(default)]
    pub nodes: Nodes,
    /// Zones in the cluster's region. By default, a zonal cluster's own zone, or else Keelway
    /// chooses among those that offer the machine.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub zones: Vec<Zone>,
    /// How the nodes are divided among the zones. By default, `one-of` with accelerators or
    /// placement, and otherwise `spread`.
    pub zone_policy: Option<ZonePolicy>,
    /// Up to 8 capacity types, which are tried in order until one has the machines.
    #[serde(default = "on_demand")]
    #[schemars(length(max = 8))]
    pub capacity: Vec<Capacity>,
    /// How long each attempt at a zone and capacity type may take. By default, until GKE gives up,
    /// or at most 110 minutes.
    pub capacity_timeout: Option<Span>,
    /// The GPUs or TPUs of each node. By default, those of the machine type.
    pub accelerator: Option<Accelerator>,
    /// The nodes' boot disk.
    #[serde(default)]
    pub disk: Disk,
    /// The nodes' local SSDs. By default, those of the machine type, as ephemeral storage.
    pub local_ssds: Option<LocalSsds>,
    /// Give the nodes' extra NICs their own networks, and install Google's NCCL plugin, which needs
    /// `image: cos-containerd`. By default, on where the machine has such NICs. Pools share the
    /// networks, but A4X cannot share them with A3 Ultra or A4, and only one deployment on a
    /// cluster can have them. A new one that would overlap a range in use is refused. Pods select
    /// them as `vpc1` and so on (A3 High and Mega), or as `gvnic-1`, `rdma-0` and so on, and in a
    /// further zone `c` as `rdma-c-0` and so on.
    pub gpu_networks: Option<bool>,
    /// A placement policy. By default, A3 and A4 pools with GPU networks get compact placement on
    /// demand, and A3 Ultra and A4 also on Spot. A4X and multi-host TPU 7x get a workload policy. A
    /// reservation brings its own policy, if it has one.
    pub placement: Option<Placement>,
    /// How often Compute Engine maintains the hosts. Google must allow `periodic` for the project.
    /// By default, GKE decides.
    pub host_maintenance: Option<HostMaintenance>,
    /// The nodes' operating system.
    #[serde(default)]
    pub image: NodeImage,
    /// Start containers before their images are fully pulled.
    #[serde(default)]
    pub image_streaming: bool,
    /// Use Google's virtual NIC even where GKE would not.
    #[serde(default)]
    pub gvnic: bool,
    /// Boot only signed software, as the organisation policy `compute.requireShieldedVm` demands.
    /// By default it is on for a new pool, except with GPUs on Ubuntu, where the driver would not
    /// load, and a running pool stays as it is.
    pub secure_boot: Option<bool>,
    /// Which logging agent the nodes run.
    #[serde(default)]
    pub logging: Logging,
    /// The most pods on a node, from 8 to 256. By default, 110.
    #[schemars(range(min = 8, max = 256))]
    pub max_pods_per_node: Option<u16>,
    /// Let GKE repair unhealthy nodes. It is always off for `flex-start` and `queued` capacity.
    #[serde(default = "yes")]
    pub auto_repair: bool,
    /// Let GKE upgrade the nodes. `false` needs `cluster.channel: none`.
    #[serde(default = "yes")]
    pub auto_upgrade: bool,
    /// How many nodes an upgrade replaces at once.
    pub upgrade: Option<Upgrade>,
    /// The nodes' OAuth scopes, each as what follows `/auth/`. By default, `cloud-platform`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scopes: Vec<String>,
    /// Compute Engine metadata for the nodes.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub metadata: Labels,
    /// Kubernetes labels for the nodes, of up to 1,024 characters in all. The keys that GKE sets,
    /// such as `cloud.google.com/gke-spot`, are reserved. So are the domains `kubernetes.io` and
    /// `k8s.io`, except `node-restriction.kubernetes.io`.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub labels: Labels,
    /// Kubernetes taints for the nodes. GKE adds the GPU and TPU taints itself.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub taints: Vec<Taint>,
    /// Up to 64 network tags for the nodes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub tags: Vec<String>,
}

impl NodePool {
    /// The stated GPUs, else those that the machine type implies, with a new pool's driver.
    pub fn accelerator(&self) -> Option<Accelerator> {
        let stated = self.accelerator.clone().filter(|accelerator| !accelerator.is_tpu());
        let mut gpus = stated.or_else(|| {
            let built_in = catalog::built_in_gpus(&self.machine_type)?;
            Some(Accelerator { model: built_in.model.into(), count: built_in.count, driver: None })
        })?;
        // The NCCL plugins need the newest driver.
        let needed = if self.fabric().is_some() { Driver::Latest } else { Driver::Default };
        gpus.driver.get_or_insert(needed);
        Some(gpus)
    }

    /// Whether a running pool keeps its driver, so that a default never costs it its nodes.
    pub fn leaves_driver_open(&self) -> bool {
        self.fabric().is_some() && self.accelerator.as_ref().is_some_and(|it| it.driver.is_none())
    }

    /// This running pool, without the settings that `edit` leaves as they are by not stating them.
    pub fn as_stated_by(&self, edit: &Self) -> Self {
        let mut pool = Self { secure_boot: edit.secure_boot.and(self.secure_boot), ..self.clone() };
        if let Some(gpus) = pool.accelerator.as_mut().filter(|_| edit.leaves_driver_open()) {
            gpus.driver = None;
        }
        pool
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
        if !self.leaves_driver_open() {
            self.accelerator = self.accelerator().or(self.accelerator.take());
            if let Some(tpus) = &mut self.accelerator {
                tpus.driver.get_or_insert(Driver::Default);
            }
        }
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
        /// The fewest nodes. GKE's autoscaler adds nodes only for waiting pods, so when you raise
        /// this, Keelway grows the pool to it, unless the zones are so uneven that matching the
        /// largest would pass `max`.
        #[schemars(range(max = MAX_NODES))]
        min: u32,
        /// The most nodes, at least 1.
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
    /// All nodes are in one zone: the first that has the machines.
    OneOf,
    /// Nodes are in every zone. GKE starts the same number in each, so `nodes` that no such number
    /// meets is refused, never rounded.
    Spread,
}
