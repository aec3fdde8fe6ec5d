//! What a user asks for. Doc comments on these types become the JSON Schema's descriptions.

mod budget;
mod capacity;
mod changes;
mod cluster;
mod conform;
mod expiry;
mod findings;
pub(crate) mod gpu_ranges;
mod iap;
mod job;
mod maintenance;
mod manifests;
mod network;
mod nodes;
mod overlay;
pub(crate) mod path;
mod pools;
mod print;
pub(crate) mod printable;
mod problem;
#[cfg(test)]
mod properties;
mod ray;
mod read;
#[cfg(test)]
mod reference;
pub(crate) mod requests;
mod rules;
mod scalars;
mod schema;
mod security;
mod storage;
mod teams;
pub(crate) mod text;
pub(crate) mod tree;
mod warnings;
pub(crate) mod wording;
mod workloads;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use budget::Budget;
pub use capacity::*;
pub use changes::SpecChange;
pub use cluster::*;
pub use expiry::*;
pub use iap::*;
pub use job::*;
pub use maintenance::*;
pub use manifests::*;
pub use network::*;
pub use nodes::*;
pub use pools::*;
pub use print::{to_short_yaml, to_yaml};
pub use problem::Problem;
pub(crate) use problem::{Position, Problems};
pub use ray::*;
pub use read::{parse, parse_layers};
pub use scalars::*;
pub use schema::schema;
pub use security::*;
pub use storage::*;
pub use teams::*;
pub use text::MAX_BYTES;
pub use workloads::*;

pub type Labels = BTreeMap<String, String>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ApiVersion {
    #[default]
    #[serde(rename = "keelway/v1")]
    V1,
}

/// A machine-learning platform on GKE.
///
/// Service accounts, placement policies and addresses that the spec does not name are called
/// `DEPLOYMENT-PURPOSE`, shortened to fit. If this or another deployment already uses such a name,
/// the newer resource's name ends in eight hex digits. A resource keeps its name until it is
/// deleted.
///
/// A Kubernetes name has up to 63 lower-case letters, digits and hyphens, with no hyphen at either
/// end. An address range is in CIDR form and starts at its first address.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Spec {
    /// The version of the spec's format.
    #[serde(default)]
    pub api_version: ApiVersion,
    /// The deployment's name, unique in its project.
    pub name: Name,
    /// The Google Cloud project to deploy in.
    pub project: ProjectId,
    /// A region for a regional cluster, or a zone for a zonal one.
    pub location: Location,
    /// Up to 50 Google Cloud labels for the cluster, pools, buckets, volumes and registries. Keys
    /// and values have up to 63 lower-case letters, digits, `-` and `_`. A key starts with a
    /// letter, and not with `keelway-` or `goog-`.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    #[schemars(extend("maxProperties" = 50))]
    pub labels: Labels,
    /// Where the command line keeps the deployment's state, as `gs://BUCKET` or
    /// `gs://BUCKET/prefix`. By default, the bucket `keelway-records-PROJECT`.
    pub state: Option<String>,
    /// Up to 20 APIs to enable beside those that the spec needs, such as
    /// `aiplatform.googleapis.com`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 20))]
    pub apis: Vec<String>,
    /// The cluster's VPC and subnet.
    #[serde(default)]
    pub network: Network,
    /// The GKE cluster.
    #[serde(default)]
    pub cluster: Cluster,
    /// Up to 100 node pools.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100))]
    pub node_pools: Vec<NodePool>,
    /// The namespace and identity of workloads that belong to no team.
    pub workspace: Option<Workspace>,
    /// Buckets, volumes and image registries.
    #[serde(default)]
    pub storage: Storage,
    /// `kueue: {}` installs Kueue, which queues jobs.
    pub kueue: Option<Kueue>,
    /// Up to 100 Ray clusters.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100))]
    pub ray: Vec<Ray>,
    /// `tensorboard: {}` installs TensorBoard.
    pub tensorboard: Option<Tensorboard>,
    /// Grafana and dashboards.
    #[serde(default)]
    pub monitoring: Monitoring,
    /// Up to 50 teams that share the cluster. They need `kueue`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 50))]
    pub teams: Vec<Team>,
    /// Your own encryption key. By default, Google's keys are used.
    pub encryption: Option<Encryption>,
    /// A registry and path from which each image that Keelway installs or adds to a job is pulled,
    /// as `MIRROR/HOST/PATH`. An image that you name yourself is left as it is.
    /// `keelway images FILE` lists what to copy there. If any team has members, it cannot be one of
    /// `storage.registries`, since they can push there.
    pub image_mirror: Option<Mirror>,
    /// Up to 200 other Kubernetes objects to apply.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 200))]
    pub manifests: Vec<Manifest>,
    /// A limit on what the deployment may cost.
    pub budget: Option<Budget>,
    /// When to destroy the deployment automatically. By default, never.
    pub expiry: Option<Expiry>,
    /// While true, the deployment does not expire, and a destroy or an edit that would delete or
    /// replace the cluster is refused. Turn it off in a deploy of its own first.
    #[serde(default)]
    pub deletion_protection: bool,
}

/// A Cloud KMS key encrypts the cluster's secrets, boot disks, buckets, volumes and registries. It
/// does not cover anything `existing`, local SSDs or the teams' copies of their logs, and
/// `keelway validate` names those. Disks that users claim follow their storage class. New volumes
/// of Filestore's basic tiers take no key, and are refused.
///
/// Keelway gives each service agent `roles/cloudkms.cryptoKeyEncrypterDecrypter` on the key, so
/// whoever deploys needs `cloudkms.cryptoKeys.get`, `getIamPolicy` and `setIamPolicy` on it. A
/// destroy leaves these grants, since kept data would be unreadable without them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Encryption {
    /// An existing key in the cluster's region.
    pub key: KeyName,
}

impl Spec {
    pub fn key(&self) -> Option<&KeyName> {
        self.encryption.as_ref().map(|encryption| &encryption.key)
    }

    /// One of Keelway's own images, as it is pulled.
    pub fn image(&self, image: &str) -> String {
        mirrored(self.image_mirror.as_ref(), image)
    }

    /// The image of a field whose default is `usual`. One that the user chose stays as written.
    pub fn image_or(&self, given: &str, usual: &str) -> String {
        if given == usual { self.image(given) } else { given.to_owned() }
    }

    pub fn cluster_name(&self) -> &Name {
        self.cluster.name.as_ref().unwrap_or(&self.name)
    }

    pub fn network_name(&self) -> &str {
        self.network.name.as_deref().unwrap_or(&self.name)
    }

    pub fn subnet_name(&self) -> &str {
        self.network.subnet.as_deref().unwrap_or(self.network_name())
    }

    pub fn makes_nat(&self) -> bool {
        self.network.nat.unwrap_or(!self.network.existing && self.cluster.private_nodes)
    }

    pub fn has_cluster(&self) -> bool {
        self.cluster.mode != ClusterMode::None
    }

    pub fn makes_cluster(&self) -> bool {
        self.has_cluster() && !self.cluster.existing
    }

    /// False for a network alone, and for a guest that only uses an existing cluster's pools.
    pub fn has_nodes(&self) -> bool {
        self.makes_cluster() || !self.node_pools.is_empty()
    }

    pub fn streams_images(&self) -> bool {
        self.cluster.mode == ClusterMode::Autopilot
            || self.node_pools.iter().any(|pool| pool.image_streaming)
    }

    pub fn joins_fleet(&self) -> bool {
        self.cluster.fleet || self.cluster.endpoint == Endpoint::Gateway
    }

    pub fn has_workspace(&self) -> bool {
        let runs_something = self.workspace.is_some()
            || self.kueue.is_some()
            || self.tensorboard.is_some()
            || self.monitoring.grafana.is_some()
            || !self.ray.is_empty()
            || !self.storage.buckets.is_empty()
            || !self.storage.volumes.is_empty();
        self.has_cluster() && runs_something
    }

    /// What is behind IAP, each by the name that its objects start with.
    pub fn published(&self) -> Vec<(&str, &Iap)> {
        let rays = self.ray.iter().map(|ray| (&*ray.name, &ray.iap));
        let tensorboard =
            self.tensorboard.iter().map(|tensorboard| ("tensorboard", &tensorboard.iap));
        let grafana = self.monitoring.grafana.iter().map(|grafana| ("grafana", &grafana.iap));
        let all = rays.chain(tensorboard).chain(grafana);
        all.filter_map(|(name, iap)| Some((name, iap.as_ref()?))).collect()
    }

    pub fn namespace(&self) -> &str {
        let named = self.workspace.as_ref().and_then(|workspace| workspace.namespace.as_deref());
        named.unwrap_or(&self.name)
    }

    /// Whether `edit` asks for nothing new of this stored spec, whose defaults may be older.
    pub fn is_restated_by(&self, edit: &Self) -> bool {
        let mut stored = self.clone();
        for (pool, edited) in stored.node_pools.iter_mut().zip(&edit.node_pools) {
            *pool = pool.as_stated_by(edited);
        }
        self == edit || stored.with_defaults() == *edit
    }

    /// Fills in the defaults that follow from other fields. The record keeps this form, so that a
    /// later build with other defaults changes nothing that is deployed.
    pub fn with_defaults(mut self) -> Self {
        self.cluster.name = Some(self.cluster_name().clone());
        if !self.cluster.existing {
            self.network.subnet = Some(self.subnet_name().to_owned());
            self.network.name = Some(self.network_name().to_owned());
            self.network.service_peering |=
                !self.network.existing && self.storage.volumes.iter().any(Volume::needs_peering);
        }
        self.manifests.iter_mut().for_each(Manifest::drop_servers_fields);
        if self.has_workspace() {
            let namespace = self.namespace().to_owned();
            self.workspace.get_or_insert_default().namespace = Some(namespace);
        }
        for pool in &mut self.node_pools {
            pool.capacity.iter_mut().for_each(|entry| *entry = entry.expanded(&self.project));
            pool.fill_defaults();
        }
        for ray in &mut self.ray {
            for group in &mut ray.workers {
                group.name = Some(group.name().to_owned());
            }
        }
        self
    }
}

/// The most nodes that a GKE cluster can have.
const MAX_NODES: u32 = 65_000;

fn yes() -> bool {
    true
}
