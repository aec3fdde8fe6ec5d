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

/// The pods of Ray clusters and of `keelway run` mount the first bucket that they may use at
/// `/data`, the others at `/buckets/NAME`, and each volume at `/mnt/NAME`. The workspace may use
/// all of them, and a team only those that name it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Storage {
    /// Cloud Storage buckets.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub buckets: Vec<Bucket>,
    /// File systems and disks that many pods can mount.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub volumes: Vec<Volume>,
    /// Artifact Registry repositories.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub registries: Vec<Registry>,
}

/// An Artifact Registry repository for container images, in the cluster's region.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Registry {
    /// The repository's name.
    pub name: Name,
    /// What happens to the repository when the deployment is destroyed or the spec drops it.
    #[serde(default)]
    pub on_destroy: OnDestroy,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Bucket {
    /// The bucket's name, without `gs://` and unique across Google Cloud.
    pub name: String,
    /// Use a bucket that exists. Keelway only adds its own grants, and never deletes it.
    #[serde(default)]
    pub existing: bool,
    /// The teams that may use it beside the workspace.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub teams: Vec<Name>,
    /// The teams that may only read it. Their pods mount it at `/buckets/NAME`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub readers: Vec<Name>,
    /// Give the workspace and the teams only the right to read it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub read_only: bool,
    /// Give a new bucket a hierarchical namespace, in which a folder is renamed in one step. It
    /// cannot be turned on in place later.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub hierarchical: bool,
    /// Tune the bucket's mounts for one use. On a `readOnly` bucket, `training` and `serving` cache
    /// listings for a pod's life, so it does not see what others write meanwhile.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profile: Option<BucketProfile>,
    /// What happens to the bucket when the deployment is destroyed or the spec drops it.
    #[serde(default)]
    pub on_destroy: OnDestroy,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum BucketProfile {
    /// For many files that are read again and again. Each pod has a file cache of 4 GiB.
    Training,
    /// For large files that are written once and renamed. Writes are streamed, and a missing file
    /// is never cached. Use it with `hierarchical: true`.
    Checkpointing,
    /// For large files that are read from start to end. Reads are buffered.
    Serving,
}

/// A new zonal volume of `1Ti` or more is made at the same time as the cluster, in the
/// accelerators' zone or else the first pool's. A smaller one is made after the cluster. A new
/// volume is writable only by root, so each Ray head gives its top folder to Ray's user.
///
/// A `lustre` or `hyperdisk-ml` volume holds the accelerator pools to its zone, so after a stockout
/// they try only other capacity types. Filestore lets them move to another zone, and the plan says
/// what that costs.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Volume {
    /// The name of the volume and of its claim.
    pub name: Name,
    /// The size of a new volume, which needs one within its tier's limits. A Filestore volume only
    /// grows: a smaller size changes nothing. A `zonal` or `regional` one cannot grow from below
    /// `10Ti` past `9984Gi`.
    pub size: Option<Quantity>,
    /// The kind of storage.
    #[serde(default)]
    pub tier: VolumeTier,
    /// A new Lustre volume's MB/s for each TiB: 125, 250, 500 or 1000 (the default). Its size then
    /// goes in steps of `72000Gi`, `36000Gi`, `18000Gi` or `9000Gi`.
    pub throughput: Option<u16>,
    /// Use storage that exists, in place of `size`. Keelway never resizes or deletes it.
    pub existing: Option<ExistingVolume>,
    /// The teams that may use it beside the workspace.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub teams: Vec<Name>,
    /// What happens to the volume when the deployment is destroyed or the spec drops it.
    #[serde(default)]
    pub on_destroy: OnDestroy,
}

/// Give an `instance` with its `location`, or a `disk` with its `zone`. A Lustre instance or a disk
/// must be in a zone of the cluster's region.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct ExistingVolume {
    /// The name of a Filestore instance, or with `tier: lustre` of a Managed Lustre instance.
    pub instance: Option<String>,
    /// The instance's zone or region.
    pub location: Option<Location>,
    /// The name of a disk, with `tier: hyperdisk-ml`.
    pub disk: Option<String>,
    /// The disk's zone.
    pub zone: Option<Zone>,
    /// The project that has it. By default, the deployment's.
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
    /// Filestore, from `100Gi` to `63.9Ti`.
    #[default]
    BasicHdd,
    /// Filestore, from `2.5Ti` to `63.9Ti`.
    BasicSsd,
    /// Filestore, from `1Ti` to `100Ti`, in steps of `256Gi`, and of `2.5Ti` from `10Ti`.
    Zonal,
    /// Filestore, from `1Ti` to `100Ti`, in steps of `2.5Ti` from `10Ti`.
    Regional,
    /// Filestore, from `1Ti` to `10Ti`, in steps of `256Gi`.
    Enterprise,
    /// Managed Lustre, from `9000Gi`. In a VPC that Keelway makes, a new volume brings the service
    /// peering and a firewall rule for its ports.
    Lustre,
    /// An `existing` Hyperdisk ML disk, read-only. Only pods on pools whose machines can attach it
    /// mount it, so Autopilot cannot use it.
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
