//! Ray clusters.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::requests::{CPU, MEMORY, STORAGE};
use super::{Iap, Labels, MAX_NODES, Name, Quantity, SecurityContext};

pub const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";
/// Where GKE mounts the GPU driver.
pub const DRIVER_FOLDER: &str = "/usr/local/nvidia/lib64";
/// That, and the folder that CUDA's images put on the path, since a pod's value replaces theirs.
pub const GPU_LIBRARY_PATH: &str = "/usr/local/nvidia/lib64:/usr/local/cuda/lib64";

/// A RayCluster, run by GKE's Ray operator.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Ray {
    pub name: Name,
    /// Run in this team's namespace, as its identity and under its queue.
    pub team: Option<Name>,
    /// A Ray release.
    #[serde(default = "ray_version")]
    pub version: String,
    /// For the head and every worker. Default: rayproject/ray at `version`, with CUDA for GPU workers.
    pub image: Option<String>,
    /// Kubernetes labels for the pods.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub labels: Labels,
    /// Environment variables for the head and every worker. Each replaces Keelway's and the image's.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub env: Labels,
    #[serde(default)]
    pub head: RayHead,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub workers: Vec<RayWorkers>,
    #[serde(default)]
    pub network_policy: RayNetworkPolicy,
    /// Replaces the Ray containers' own: unprivileged, as user 1000.
    pub security_context: Option<SecurityContext>,
    pub cloud_sql: Option<CloudSql>,
    /// Where browsers reach a Grafana of your own, as HOST[:PORT]. Ray itself looks for the Services grafana and frontend.
    pub grafana_host: Option<String>,
    /// Publish the dashboard behind IAP. Without this, it is reached by port-forward.
    pub iap: Option<Iap>,
}

fn ray_version() -> String {
    "2.49.2".to_owned()
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct RayHead {
    /// Default: 1.
    pub cpu: Option<Quantity>,
    /// Default: 6Gi.
    pub memory: Option<Quantity>,
    pub ephemeral_storage: Option<Quantity>,
    #[serde(default, skip_serializing_if = "FuseSidecar::is_unset")]
    pub fuse_sidecar: FuseSidecar,
}

/// A group of workers that Ray's autoscaler sizes between `min` and `max`.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RayWorkers {
    /// Default: the pool's name, or `workers`.
    pub name: Option<String>,
    /// The node pool to run on. Default: the first pool that has the `gpus` or `tpus`, else any
    /// untainted node.
    pub pool: Option<Name>,
    #[serde(default)]
    #[schemars(range(max = MAX_NODES))]
    pub min: u32,
    #[schemars(range(min = 1, max = MAX_NODES))]
    pub max: u32,
    /// For each worker. Default: all the GPUs of one of the pool's nodes.
    #[schemars(range(max = 16))]
    pub gpus: Option<u32>,
    /// TPU chips for each worker, which are all those of its node. `min` and `max` count slices.
    #[schemars(range(min = 1, max = 8))]
    pub tpus: Option<u32>,
    /// The GPU or TPU type. Default: any pool's; on Autopilot, nvidia-l4 or tpu-v5-lite-podslice.
    pub accelerator: Option<String>,
    /// The shape of a TPU slice. Default: any pool's; on Autopilot, a single node.
    pub topology: Option<String>,
    /// Default: a share of an accelerator's node, else 2.
    pub cpu: Option<Quantity>,
    /// Default: a share of an accelerator's node, else 4Gi.
    pub memory: Option<Quantity>,
    pub ephemeral_storage: Option<Quantity>,
    #[serde(default, skip_serializing_if = "FuseSidecar::is_unset")]
    pub fuse_sidecar: FuseSidecar,
}

impl RayWorkers {
    pub fn name(&self) -> &str {
        self.name.as_deref().or(self.pool.as_deref()).unwrap_or("workers")
    }
}

/// The requests and limits of the sidecar that mounts buckets. Default: GKE's, with no limits.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct FuseSidecar {
    /// GKE's request is 250m.
    pub cpu: Option<Quantity>,
    /// GKE's request is 256Mi.
    pub memory: Option<Quantity>,
    /// Files are staged here while they are written. GKE's request is 5Gi.
    pub ephemeral_storage: Option<Quantity>,
}

impl FuseSidecar {
    /// As the Terraform stack sized it.
    pub fn of_stack_head() -> Self {
        Self::sized(["1", "2Gi", "3Gi"])
    }

    pub fn of_stack_worker() -> Self {
        Self::sized(["2", "8Gi", "20Gi"])
    }

    fn sized(sizes: [&str; 3]) -> Self {
        let [cpu, memory, ephemeral_storage] = sizes.map(|size| size.parse().ok());
        Self { cpu, memory, ephemeral_storage }
    }

    pub fn is_unset(&self) -> bool {
        *self == Self::default()
    }

    /// For the pod. The driver makes each limit the request too.
    pub fn annotations(&self) -> Labels {
        let limits = [(CPU, &self.cpu), (MEMORY, &self.memory), (STORAGE, &self.ephemeral_storage)];
        let annotation = |(resource, limit): (&str, &Option<Quantity>)| {
            Some((format!("gke-gcsfuse/{resource}-limit"), limit.as_ref()?.to_string()))
        };
        limits.into_iter().filter_map(annotation).collect()
    }
}

/// Ray runs whatever it is sent, so by default only its own namespace may reach it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct RayNetworkPolicy {
    pub enabled: bool,
    /// Other namespaces that may reach the dashboard and client ports.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allow_namespaces: Vec<String>,
    /// Address ranges that may reach the dashboard and client ports.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allow_cidrs: Vec<String>,
}

impl Default for RayNetworkPolicy {
    fn default() -> Self {
        Self { enabled: true, allow_namespaces: Vec::new(), allow_cidrs: Vec::new() }
    }
}

/// A Cloud SQL instance in the project, which the pods may connect to.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct CloudSql {
    #[schemars(example = &"vectors")]
    pub instance: String,
    /// Default: the cluster's.
    pub region: Option<String>,
    /// A Kubernetes Secret of yours in the namespace, mounted at /etc/secret-volume if it exists.
    pub secret_name: Option<String>,
}
