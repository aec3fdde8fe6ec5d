//! What preflight chose or found. It is stored so that a retry or a later revision builds on the
//! same answers.

use std::collections::{BTreeMap, BTreeSet};

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use super::{CapacityChoice, Locator, Meta, Prices, ResourceId};
use crate::catalog::{self, NodeTraits, Tpus};
use crate::spec::{Accelerator, Endpoint, NodePool, Taint, TaintEffect, Zone};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Choices {
    pub project_number: Option<String>,
    /// The exact GKE version that the spec's channel and version came to.
    pub version: Option<String>,
    /// The spec's `cluster.version` when `version` was chosen. The choice stands until that is edited.
    pub version_pin: Option<String>,
    /// What such an edit asks of a running cluster and its pools.
    pub upgrade_to: Option<String>,
    /// By pool name.
    pub zones: BTreeMap<String, Vec<Zone>>,
    /// By pool name. Its current zones are those in `zones`.
    #[serde(rename = "sourcing", skip_serializing_if = "BTreeMap::is_empty")]
    pub capacity: BTreeMap<String, CapacityChoice>,
    /// Preflight could not confirm that the spec's reservations exist.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub reservations_unread: bool,
    /// By volume name: the block from which the instances of its storage class take their ranges.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub filestore_ranges: BTreeMap<String, IpNet>,
    /// By volume name: where Keelway makes its instance. Without one, the cluster's driver makes it.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub volume_locations: BTreeMap<String, String>,
    /// By the spec's name for a pool: the numbers of its slices. Without an entry, they count from zero.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub slices: BTreeMap<String, BTreeSet<u8>>,
    /// What the names of each zone's RDMA pod networks start with. Jobs name them, so they stay.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub rdma_names: BTreeMap<Zone, String>,
    /// The names that were derived from the spec, by what each is for.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub names: BTreeMap<String, String>,
    /// By machine type.
    pub machines: BTreeMap<String, Machine>,
    /// By pool name. Stored, so that a build which counts more corrects a quota and shows no drift.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub node_traits: BTreeMap<String, NodeTraits>,
    /// By pool name: each node label with a prefix that a spec has set, to tell it from GKE's own.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub prefixed_labels: BTreeMap<String, BTreeSet<String>>,
    pub existing_cluster: Option<ExistingCluster>,
    /// The release of Kueue that runs with Keelway's settings. None if it is someone else's, or adopted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub own_kueue: Option<String>,
    #[serde(skip_serializing_if = "Adopted::is_empty")]
    pub adopted: Adopted,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prices: Option<Prices>,
}

/// Where what was adopted departs from what Keelway would have built.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Adopted {
    /// The name that each has, by the id that Keelway would have given it.
    pub names: BTreeMap<ResourceId, String>,
    /// What no spec asks for, but goes with the rest.
    pub extras: BTreeMap<ResourceId, Extra>,
    /// Stands in for the `system` pool.
    pub default_pool: Option<NodePool>,
    /// The email of an account that the workspace already acts as, and that stays someone else's.
    pub workload_account: Option<String>,
    /// The full name of each volume's Filestore instance.
    pub instances: BTreeMap<String, String>,
    /// The PersistentVolumes that the cluster came with and whose data is now ours to keep.
    pub spared_volumes: Vec<String>,
    pub kueue: Option<FoundVersion>,
}

impl Adopted {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Extra {
    pub locator: Locator,
    #[serde(rename = "ties")]
    pub meta: Meta,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FoundVersion {
    pub live: String,
    /// What the spec said then. `live` stands until that is edited.
    pub pin: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Machine {
    pub cpus: u32,
    pub memory_mib: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ExistingCluster {
    pub network: String,
    /// The VPC's project, which is another under a Shared VPC.
    pub network_project: String,
    pub autopilot: bool,
    /// The Ray add-on already sends Ray's metrics to managed Prometheus.
    pub collects_ray_metrics: bool,
    /// The endpoint that is open, which need not be the one that the spec prefers.
    pub endpoint: Endpoint,
    /// The pools that are not this deployment's.
    pub pools: Vec<PoolShape>,
}

/// What queues and Ray need to know of a pool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PoolShape {
    pub name: String,
    /// The spec's name for it, if it is one of that pool's `slices`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slice_of: Option<String>,
    pub machine_type: String,
    pub max_nodes: u32,
    pub disk_gb: u32,
    pub gpus: Option<Accelerator>,
    /// Only for a machine type that is not in the catalogue.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stated_tpus: Option<Accelerator>,
    pub topology: Option<String>,
    /// Its nodes start only for a ProvisioningRequest.
    pub queued: bool,
    /// Its nodes are Spot, preemptible or flex-start.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub interruptible: bool,
    #[serde(default, skip_serializing_if = "NodeTraits::is_plain")]
    pub traits: NodeTraits,
    /// Without the one that GKE adds for accelerators.
    pub taints: Vec<Taint>,
}

impl PoolShape {
    /// The name by which a spec or a job asks for it.
    pub fn stated_name(&self) -> &str {
        self.slice_of.as_ref().unwrap_or(&self.name)
    }

    pub fn gpu_count(&self) -> u32 {
        self.gpus.as_ref().map_or(0, |gpus| gpus.count)
    }

    pub fn tpus(&self) -> Option<Tpus> {
        catalog::tpus(&self.machine_type).or_else(|| self.stated_tpus.as_ref()?.tpus())
    }

    /// Whether only pods with a toleration run there.
    pub fn is_tainted(&self) -> bool {
        let repels = self.taints.iter().any(|taint| taint.effect != TaintEffect::PreferNoSchedule);
        repels || self.is_arm() || self.gpus.is_some() || self.tpus().is_some()
    }

    pub fn is_arm(&self) -> bool {
        catalog::machine(&self.machine_type).is_some_and(|machine| machine.family.arm)
    }
}
