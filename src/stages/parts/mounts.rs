//! The buckets and volumes that a tenant's pods mount.

use serde::{Deserialize, Serialize};

use super::pools::asked_pools;
use crate::catalog::hardware;
use crate::spec::{Bucket, BucketProfile, Volume};
use crate::stages::Inputs;

/// A bucket or a volume, and where a pod sees it.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Mount {
    pub path: String,
    pub source: Source,
    pub read_only: bool,
    /// Those of a bucket's profile.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<String>,
    /// The only ones whose nodes can mount it. None for any node.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pools: Option<Vec<String>>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Source {
    Bucket(String),
    Volume(String),
}

/// Volumes first, then buckets.
pub fn of(inputs: &Inputs) -> Vec<Mount> {
    let storage = &inputs.spec.storage;
    let volumes = storage.volumes.iter().filter(|volume| inputs.is_among(&volume.teams));
    let volumes = volumes.map(|volume| Mount {
        path: format!("/mnt/{}", volume.name),
        source: Source::Volume(volume.name.to_string()),
        read_only: volume.tier.is_disk(),
        options: Vec::new(),
        pools: volume.tier.is_disk().then(|| pools_for_disk(inputs, volume)),
    });
    let of_bucket = |bucket: &Bucket, is_first: bool, may_write: bool| Mount {
        path: if is_first { "/data".to_owned() } else { format!("/buckets/{}", bucket.name) },
        source: Source::Bucket(bucket.name.clone()),
        read_only: bucket.read_only || !may_write,
        options: tuning(bucket),
        pools: None,
    };
    let own = storage.buckets.iter().filter(|bucket| inputs.is_among(&bucket.teams)).enumerate();
    let own = own.map(|(place, bucket)| of_bucket(bucket, place == 0, true));
    let read = storage
        .buckets
        .iter()
        .filter(|bucket| inputs.team.is_some() && inputs.is_among(&bucket.readers));
    volumes.chain(own).chain(read.map(|bucket| of_bucket(bucket, false, false))).collect()
}

/// Those of a pod that may land on any of `pools`, or with none on any node.
pub fn within_reach(mounts: &[Mount], pools: &[&str]) -> Vec<Mount> {
    let covers = |able: &Vec<String>| {
        !pools.is_empty() && pools.iter().all(|pool| able.iter().any(|it| it == pool))
    };
    mounts.iter().filter(|mount| mount.pools.as_ref().is_none_or(covers)).cloned().collect()
}

/// Those whose machines can attach it, and that are wholly in its zone as far as that is known.
pub fn pools_for_disk(inputs: &Inputs, volume: &Volume) -> Vec<String> {
    let zone = volume.existing.as_ref().and_then(|existing| existing.zone.as_ref());
    let own =
        asked_pools(inputs).into_iter().map(|pool| (pool.name.to_string(), pool.machine_type));
    let others = inputs.choices.existing_cluster.iter().flat_map(|cluster| &cluster.pools);
    let all = own.chain(others.map(|pool| (pool.name.clone(), pool.machine_type.clone())));
    let can = |(name, machine): &(String, String)| {
        let mut zones = inputs.choices.zones.get(name).into_iter().flatten();
        hardware::attaches_hyperdisk_ml(machine) && zones.all(|its| Some(its) == zone)
    };
    all.filter(can).map(|(name, _)| name).collect()
}

/// Cloud Storage FUSE's options. GKE's own profiles are storage classes, which inline volumes cannot use.
fn tuning(bucket: &Bucket) -> Vec<String> {
    let Some(profile) = bucket.profile else { return Vec::new() };
    let own: &[&str] = match profile {
        // The cache stays within the 5Gi that GKE's sidecar asks for.
        BucketProfile::Training => &[
            "file-cache:max-size-mb:4096",
            "file-cache:cache-file-for-range-read:true",
            "metadata-cache:stat-cache-max-size-mb:-1",
        ],
        BucketProfile::Checkpointing => &[
            "write:enable-streaming-writes:true",
            "file-system:rename-dir-limit:200000",
            // One rank looks for a file that another is about to write.
            "metadata-cache:negative-ttl-secs:0",
        ],
        BucketProfile::Serving => &["enable-buffered-read"],
    };
    // With these, what others write stays unseen.
    let lasting = ["metadata-cache:ttl-secs:-1", "file-system:kernel-list-cache-ttl-secs:-1"];
    let is_fixed = bucket.read_only && profile != BucketProfile::Checkpointing;
    own.iter().chain(lasting.iter().filter(|_| is_fixed)).map(ToString::to_string).collect()
}
