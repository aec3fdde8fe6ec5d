//! The settings of a pool's nodes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::MAX_NODES;
use crate::catalog::{SliceRule, Tpus, hardware};

/// State this to attach GPUs to an N1 machine, to choose the driver, or for a GPU or TPU machine
/// type that Keelway does not know. It must agree with a known machine type. Other CPU families
/// take none.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Accelerator {
    /// The model, such as `nvidia-tesla-t4` or `tpu-v6e-slice`. N1 cannot take a GPU that comes
    /// only with its own machine type.
    #[serde(rename = "type")]
    #[schemars(example = &"nvidia-tesla-t4")]
    pub model: String,
    /// How many each node has, from 1 to 16. N1 takes 1, 2 or 4 (or 8 V100s), and the count limits
    /// its vCPUs.
    #[schemars(range(min = 1, max = 16))]
    pub count: u32,
    /// Which GPU driver GKE installs. By default, `latest` for a new pool with GPU networks, which
    /// need it, and otherwise `default`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub driver: Option<Driver>,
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Driver {
    Default,
    Latest,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Disk {
    /// The size in GB, from 12 to 65,535, and at least 15 from GKE 1.36.3. By default, GKE's 100.
    #[schemars(range(min = 12))]
    pub size_gb: Option<u16>,
    /// A type that the machine can boot from, such as `pd-balanced`. N4, C4, G4, A3 Ultra, A4 and
    /// TPU v6e are among those that take only `hyperdisk-balanced`. By default, the machine type's.
    #[serde(rename = "type")]
    pub kind: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Taint {
    /// The taint's key.
    pub key: String,
    /// The taint's value.
    #[serde(default)]
    pub value: String,
    /// What happens to pods that do not tolerate it.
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
    /// How many each node has. The machine type must take that number: `n2-standard-16` takes 2, 4,
    /// 8, 16 or 24, and E2 none.
    #[schemars(range(min = 1, max = 32))]
    pub count: u8,
    /// How the nodes use them.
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
    /// They are raw NVMe devices.
    Block,
    /// They are formatted and mounted under `/mnt/disks`. Only older machine families have SCSI.
    Scsi,
}

/// A Compute Engine placement policy, which keeps the nodes close together in one zone. E2, N1, T2A
/// and T2D take none, and a TPU slice is placed by its `topology`.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Placement {
    /// With `false`, the pool has no policy.
    pub compact: bool,
    /// The policy's name. By default, it is made from the deployment's name and the pool's.
    pub name: Option<String>,
    /// Use the existing policy called `name`. Keelway never changes or deletes it.
    pub existing: bool,
    /// The most switches between two nodes, from 1 to 3. By default, the nodes are as close as
    /// Google can place them.
    #[schemars(range(min = 1, max = 3))]
    pub max_distance: Option<u8>,
}

impl Default for Placement {
    fn default() -> Self {
        Self { compact: true, name: None, existing: false, max_distance: None }
    }
}

/// One of the two numbers must be above 0. The defaults on a reservation need no spare machine.
/// `flex-start` and `queued` pools ignore both.
#[serde_with::skip_serializing_none]
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Upgrade {
    /// How many extra nodes an upgrade makes first, in each zone. By default 1, but 0 on a
    /// reservation unless `maxUnavailable` is 0.
    #[schemars(range(max = MAX_NODES))]
    pub max_surge: Option<u32>,
    /// How many nodes may be down at once, in each zone. By default 0, but 1 on a reservation or if
    /// `maxSurge` is 0.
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
