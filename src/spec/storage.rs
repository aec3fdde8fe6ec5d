//! Buckets, volumes and image registries.

use std::ops::RangeInclusive;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Location, Name, ProjectId, Quantity, Zone};

/// Hex digits that follow the usual name of a bucket of records, if another project has that name.
pub const RECORDS_BUCKET_SUFFIX: usize = 12;

/// The usual name of the bucket in which a project's records are kept by default.
pub fn records_bucket(project: &str) -> String {
    format!("keelway-records-{project}")
}

pub fn is_records_bucket(name: &str, project: &str) -> bool {
    let is_suffix = |digits: &str| {
        digits.len() == RECORDS_BUCKET_SUFFIX
            && digits.bytes().all(|digit| digit.is_ascii_hexdigit())
    };
    let rest = name.strip_prefix(&records_bucket(project));
    rest.is_some_and(|rest| rest.is_empty() || rest.strip_prefix('-').is_some_and(is_suffix))
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Storage {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub buckets: Vec<Bucket>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub volumes: Vec<Volume>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub registries: Vec<Registry>,
}

/// An Artifact Registry repository for container images, in the cluster's region.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Registry {
    pub name: Name,
    #[serde(default)]
    pub on_destroy: OnDestroy,
}

/// A bucket that the workspace may read and write. Ray pods mount the first at /data and the
/// others at /buckets/NAME.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Bucket {
    /// Unique across all of Google Cloud.
    pub name: String,
    /// Use a bucket that exists. Keelway only adds its own grant.
    #[serde(default)]
    pub existing: bool,
    /// The teams that may use it too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub teams: Vec<Name>,
    /// The teams that may only read it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub readers: Vec<Name>,
    /// Nobody gets more than the right to read it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub read_only: bool,
    /// Real folders, which are renamed in one step. It cannot be turned on later.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub hierarchical: bool,
    /// Tunes its mounts for one use.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profile: Option<BucketProfile>,
    #[serde(default)]
    pub on_destroy: OnDestroy,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum BucketProfile {
    /// Many files, read again and again.
    Training,
    /// Large files, written once and renamed.
    Checkpointing,
    /// Large files, read once from start to end.
    Serving,
}

/// A file system, claimed in the workspace. Pods mount it at /mnt/NAME.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Volume {
    pub name: Name,
    /// Required for a new one.
    pub size: Option<Quantity>,
    #[serde(default)]
    pub tier: VolumeTier,
    /// For a new Lustre volume, in MB/s for each TiB. Default: the most.
    pub throughput: Option<u16>,
    /// Use one that exists. Keelway never resizes or deletes it.
    pub existing: Option<ExistingVolume>,
    /// The teams that may use it too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub teams: Vec<Name>,
    #[serde(default)]
    pub on_destroy: OnDestroy,
}

/// An `instance` with its `location`, or a `disk` with its `zone`.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct ExistingVolume {
    pub instance: Option<String>,
    pub location: Option<Location>,
    pub disk: Option<String>,
    pub zone: Option<Zone>,
    /// Default: the deployment's.
    pub project: Option<ProjectId>,
}

impl ExistingVolume {
    pub fn name(&self) -> &str {
        self.instance.as_deref().or(self.disk.as_deref()).unwrap_or_default()
    }

    pub fn place(&self) -> &str {
        self.location.as_deref().or(self.zone.as_deref()).unwrap_or_default()
    }
}

/// A volume whose Filestore instance is made for the deployment.
#[derive(PartialEq)]
pub struct Share {
    pub name: Name,
    pub size: Quantity,
    pub tier: Tier,
    pub on_destroy: OnDestroy,
}

impl Share {
    pub fn gib(&self) -> u64 {
        gib(&self.size)
    }
}

/// Rounded up, as the CSI driver does.
fn gib(size: &Quantity) -> u64 {
    (size.value() / f64::from(1 << 30)).ceil() as u64
}

impl Storage {
    pub fn shares(&self) -> impl Iterator<Item = Share> {
        self.volumes.iter().filter_map(Volume::share)
    }
}

impl Volume {
    pub fn gib(&self) -> u64 {
        self.size.as_ref().map_or(0, gib)
    }

    pub fn share(&self) -> Option<Share> {
        let (size, tier) = (self.size.clone()?, self.tier.of_filestore()?);
        let (name, on_destroy) = (self.name.clone(), self.on_destroy);
        self.existing.is_none().then_some(Share { name, size, tier, on_destroy })
    }

    /// Zero for a tier that offers no choice.
    pub fn throughput(&self) -> u16 {
        self.throughput.or(self.tier.throughputs().last().copied()).unwrap_or(0)
    }

    /// Whether it is made behind the network's peering with Google's services.
    pub fn needs_peering(&self) -> bool {
        self.existing.is_none() && !self.tier.peered_ports().is_empty()
    }

    /// The sizes of a new one in GiB, and their step near its own. None if Keelway makes none.
    pub fn sizes(&self) -> Option<(RangeInclusive<u64>, u64)> {
        let is_large = self.gib() >= 10_240;
        Some(match self.tier {
            VolumeTier::BasicHdd => (100..=65_434, 1),
            VolumeTier::BasicSsd => (2560..=65_434, 1),
            VolumeTier::Zonal => (1024..=102_400, if is_large { 2560 } else { 256 }),
            VolumeTier::Regional => (1024..=102_400, if is_large { 2560 } else { 1 }),
            VolumeTier::Enterprise => (1024..=10_240, 256),
            VolumeTier::Lustre => {
                let step = 9_000_000 / u64::from(self.throughput().max(1));
                (step..=7_632_000, step)
            }
            VolumeTier::HyperdiskMl => return None,
        })
    }
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum VolumeTier {
    /// Filestore, from 100Gi.
    #[default]
    BasicHdd,
    /// Filestore, from 2.5Ti.
    BasicSsd,
    /// Filestore, from 1Ti.
    Zonal,
    /// Filestore, from 1Ti.
    Regional,
    /// Filestore, from 1Ti.
    Enterprise,
    /// Managed Lustre, from 9000Gi.
    Lustre,
    /// An existing disk that many nodes read.
    HyperdiskMl,
}

impl VolumeTier {
    pub fn of_filestore(self) -> Option<Tier> {
        Some(match self {
            Self::BasicHdd => Tier::BasicHdd,
            Self::BasicSsd => Tier::BasicSsd,
            Self::Zonal => Tier::Zonal,
            Self::Regional => Tier::Regional,
            Self::Enterprise => Tier::Enterprise,
            Self::Lustre | Self::HyperdiskMl => return None,
        })
    }

    /// It is attached to nodes of its zone, and only read.
    pub fn is_disk(self) -> bool {
        self == Self::HyperdiskMl
    }

    /// Whether accelerators must stay in its zone. From another, it is out of reach or of no use for its speed.
    pub fn holds_zone(self) -> bool {
        self.of_filestore().is_none()
    }

    pub fn takes_key(self) -> bool {
        !matches!(self, Self::BasicHdd | Self::BasicSsd)
    }

    pub fn throughputs(self) -> &'static [u16] {
        if self == Self::Lustre { &[125, 250, 500, 1000] } else { &[] }
    }

    /// The TCP ports on which its servers and the nodes call each other.
    pub fn peered_ports(self) -> &'static [u16] {
        if self == Self::Lustre { &[988, 6988] } else { &[] }
    }
}

/// Of Filestore.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Tier {
    BasicHdd,
    BasicSsd,
    Zonal,
    Regional,
    Enterprise,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum OnDestroy {
    #[default]
    Keep,
    Delete,
}
