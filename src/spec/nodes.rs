//! The settings of a pool's nodes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::MAX_NODES;
use crate::catalog::{SliceRule, Tpus, hardware};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Accelerator {
    /// Such as nvidia-tesla-t4.
    #[serde(rename = "type")]
    #[schemars(example = &"nvidia-tesla-t4")]
    pub model: String,
    /// On each node.
    #[schemars(range(min = 1, max = 16))]
    pub count: u32,
    #[serde(default)]
    pub driver: Driver,
}

impl Accelerator {
    pub fn is_tpu(&self) -> bool {
        self.model.starts_with("tpu")
    }

    /// Those of a machine type that is not in the catalogue.
    pub fn tpus(&self) -> Option<Tpus> {
        let tpus = Tpus { model: self.model.clone(), chips: self.count, slices: SliceRule::Any };
        self.is_tpu().then_some(tpus)
    }
}

/// Which GPU driver GKE installs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Driver {
    #[default]
    Default,
    Latest,
}

/// The boot disk. What is left out is GKE's default for the machine type.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Disk {
    #[schemars(range(min = 12))]
    pub size_gb: Option<u16>,
    /// Such as pd-balanced or hyperdisk-balanced.
    #[serde(rename = "type")]
    pub kind: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Taint {
    pub key: String,
    #[serde(default)]
    pub value: String,
    #[serde(default)]
    pub effect: TaintEffect,
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
)]
pub enum TaintEffect {
    #[default]
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct LocalSsds {
    /// On each node.
    #[schemars(range(min = 1, max = 32))]
    pub count: u8,
    #[serde(default)]
    pub mode: SsdMode,
}

impl LocalSsds {
    /// How many back a node's ephemeral storage. With none stated, those of its machine type do.
    pub fn ephemeral(stated: Option<Self>, machine_type: &str) -> u8 {
        match stated {
            Some(Self { count, mode: SsdMode::Ephemeral }) => count,
            Some(_) => 0,
            None => hardware::bundled_ssds(machine_type).unwrap_or(0),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum SsdMode {
    /// They back the pods' ephemeral storage.
    #[default]
    Ephemeral,
    /// Raw NVMe devices.
    Block,
    /// Formatted and mounted under /mnt/disks. Only older machine families have SCSI.
    Scsi,
}

/// A Compute Engine placement policy, which keeps the nodes close together in one zone.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Placement {
    /// False means no policy.
    pub compact: bool,
    /// The policy. Default: the deployment's name and the pool's.
    pub name: Option<String>,
    /// Use a policy that exists. Keelway never changes or deletes it.
    pub existing: bool,
    /// The most switches between two nodes. Default: as close as Google can.
    #[schemars(range(min = 1, max = 3))]
    pub max_distance: Option<u8>,
}

impl Default for Placement {
    fn default() -> Self {
        Self { compact: true, name: None, existing: false, max_distance: None }
    }
}

/// How many nodes GKE replaces at once when it upgrades a pool.
#[serde_with::skip_serializing_none]
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Upgrade {
    /// Extra nodes in each zone, made before the old ones go. Default: 0 on a reservation, else 1.
    #[schemars(range(max = MAX_NODES))]
    pub max_surge: Option<u32>,
    /// Nodes in each zone that may be down meanwhile. Default: 1 on a reservation, else 0.
    #[schemars(range(max = MAX_NODES))]
    pub max_unavailable: Option<u32>,
}

impl Upgrade {
    /// With both numbers. A reservation may have no machine to spare, and one must be above zero.
    pub(super) fn completed(self, is_reserved: bool) -> Self {
        let surges = !is_reserved || self.max_unavailable == Some(0);
        let max_surge = self.max_surge.unwrap_or(surges.into());
        let max_unavailable =
            self.max_unavailable.unwrap_or((is_reserved || max_surge == 0).into());
        Self { max_surge: Some(max_surge), max_unavailable: Some(max_unavailable) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum HostMaintenance {
    AsNeeded,
    Periodic,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum NodeImage {
    #[default]
    CosContainerd,
    UbuntuContainerd,
}

/// Which logging agent the nodes run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Logging {
    #[default]
    Default,
    MaxThroughput,
}
