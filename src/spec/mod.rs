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
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Spec {
    #[serde(default)]
    pub api_version: ApiVersion,
    /// The deployment's name, unique in its project.
    pub name: Name,
    pub project: ProjectId,
    /// A region or a zone.
    pub location: Location,
    /// Google Cloud labels for the cluster, its pools, buckets, volumes and registries.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    #[schemars(extend("maxProperties" = 50))]
    pub labels: Labels,
    /// Where the command line keeps the record, as `gs://BUCKET`. Default: a bucket in the project.
    pub state: Option<String>,
    /// APIs to enable beside those that the spec needs, such as aiplatform.googleapis.com.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 20))]
    pub apis: Vec<String>,
    #[serde(default)]
    pub network: Network,
    #[serde(default)]
    pub cluster: Cluster,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100))]
    pub node_pools: Vec<NodePool>,
    /// The namespace and identity that workloads run under. Made whenever something needs it.
    pub workspace: Option<Workspace>,
    #[serde(default)]
    pub storage: Storage,
    /// Present means installed.
    pub kueue: Option<Kueue>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100))]
    pub ray: Vec<Ray>,
    /// Present means installed.
    pub tensorboard: Option<Tensorboard>,
    #[serde(default)]
    pub monitoring: Monitoring,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 50))]
    pub teams: Vec<Team>,
    pub encryption: Option<Encryption>,
    /// A registry that has a copy of each image that Keelway installs, under that image's whole name.
    pub image_mirror: Option<Mirror>,
    /// Any other Kubernetes objects, applied, compared and removed like Keelway's own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 200))]
    pub manifests: Vec<Manifest>,
    pub budget: Option<Budget>,
    pub expiry: Option<Expiry>,
    /// While true, destroy is refused and nothing expires.
    #[serde(default)]
    pub deletion_protection: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Encryption {
    /// An existing Cloud KMS key in the cluster's region, for secrets, boot disks, buckets, volumes and registries.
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
