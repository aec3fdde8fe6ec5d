//! Buckets, Filestore volumes and image registries.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Name, Quantity};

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
    #[serde(default)]
    pub on_destroy: OnDestroy,
}

/// A Filestore share, claimed in the workspace. Ray pods mount it at /mnt/NAME.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Volume {
    pub name: Name,
    pub size: Quantity,
    #[serde(default)]
    pub tier: Tier,
    /// The teams that may use it too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub teams: Vec<Name>,
    #[serde(default)]
    pub on_destroy: OnDestroy,
}

impl Volume {
    /// Rounded up, as the CSI driver does.
    pub fn gib(&self) -> u64 {
        (self.size.value() / f64::from(1 << 30)).ceil() as u64
    }
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Tier {
    /// From 100Gi.
    #[default]
    BasicHdd,
    /// From 2.5Ti.
    BasicSsd,
    /// From 1Ti.
    Zonal,
    /// From 1Ti.
    Regional,
    /// From 1Ti.
    Enterprise,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum OnDestroy {
    #[default]
    Keep,
    Delete,
}
