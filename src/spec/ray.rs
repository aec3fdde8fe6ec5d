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

/// A Ray cluster, run by GKE's KubeRay operator. KubeRay does not restart pods. So a worker group's
/// `min` and `max`, a new group and `networkPolicy` change in place, but any edit that changes a
/// pod replaces the Ray cluster, which needs `--allow-replace`.
///
/// Keelway refuses a head or worker that fits no node, under any of its pool's capacity types, or
/// that `workspace.quota` could never admit. If that was already true of a running Ray cluster, it
/// only warns. More than 2,048 cores or less than 100 MB of memory is refused as a wrong unit.
///
/// A pod's requests include the bucket sidecar, its init containers and, on the head, Ray's
/// autoscaler (`500m` and `512Mi`). A node offers at most its cores and memory less GKE's
/// reservations, which are larger on shared-core E2, above 110 `maxPodsPerNode` and with
/// `imageStreaming`. A boot disk of 100 GB leaves `49Gi` of ephemeral storage. Ephemeral local SSDs
/// count in its place, less a tenth and `50Gi` to `100Gi`. The operating system and GKE's own pods
/// take a little more.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Ray {
    /// The Ray cluster's name, unique in the list.
    pub name: Name,
    /// Run in this team's namespace, as its identity, with its storage and under its queue. This
    /// needs Kueue v0.16 or later, which queues each pod by itself: the Ray cluster gets as many
    /// workers as fit, and loses only the borrowing workers when quota is taken back. The head has
    /// a priority above any job's, and workers without `pool` go to a pool in which the team has
    /// quota. By default, it runs in the workspace, where its workers are queued too if there are
    /// teams.
    pub team: Option<Name>,
    /// A Ray release, as `X.Y.Z`.
    #[serde(default = "ray_version")]
    pub version: String,
    /// The image of the head and every worker. By default, `rayproject/ray` at `version`, with CUDA
    /// for GPU workers.
    pub image: Option<String>,
    /// Kubernetes labels for the pods. Keys under `ray.io/` are reserved.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub labels: Labels,
    /// Environment variables for the head and every worker, which override the image's and
    /// Keelway's. Values are literal and are stored in the deployment's state, so put no secret
    /// here. GPU workers get `LD_LIBRARY_PATH=/usr/local/nvidia/lib64:/usr/local/cuda/lib64` to
    /// find the driver; if your image needs other folders, set the whole path here.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub env: Labels,
    /// The head pod.
    #[serde(default)]
    pub head: RayHead,
    /// The worker groups.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub workers: Vec<RayWorkers>,
    /// Who may reach the Ray cluster.
    #[serde(default)]
    pub network_policy: RayNetworkPolicy,
    /// The Ray containers' security context, which replaces the default as a whole. By default,
    /// they run unprivileged as user 1000.
    pub security_context: Option<SecurityContext>,
    /// A Cloud SQL instance that the pods may connect to.
    pub cloud_sql: Option<CloudSql>,
    /// Where browsers reach a Grafana of your own, as `HOST` or `HOST:PORT`, in place of
    /// `monitoring.grafana`. Ray itself looks for the Services `grafana` and `frontend`.
    pub grafana_host: Option<String>,
    /// Publish the dashboard behind Identity-Aware Proxy. By default, it is reached by
    /// port-forward.
    pub iap: Option<Iap>,
}

fn ray_version() -> String {
    "2.49.2".to_owned()
}

/// On a Standard cluster, a new head never runs on Spot, preemptible or flex-start nodes, since its
/// loss ends every job.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct RayHead {
    /// The head's cores. By default, `1`.
    pub cpu: Option<Quantity>,
    /// The head's memory. By default, `6Gi`.
    pub memory: Option<Quantity>,
    /// The head's ephemeral storage. By default, it requests none.
    pub ephemeral_storage: Option<Quantity>,
    /// The size of the sidecar that mounts buckets.
    #[serde(default, skip_serializing_if = "FuseSidecar::is_unset")]
    pub fuse_sidecar: FuseSidecar,
}

/// A group of workers that Ray's autoscaler sizes between `min` and `max`.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RayWorkers {
    /// A Kubernetes name, unique in this Ray cluster and not `head`. By default, the name in
    /// `pool`, or else `workers`.
    pub name: Option<String>,
    /// A pool of this spec, or any pool of an existing cluster. By default, workers with `gpus` or
    /// `tpus` run on the first pool that has them, and others on any untainted node.
    pub pool: Option<Name>,
    /// The fewest workers, or with a multi-host TPU topology the fewest slices.
    #[serde(default)]
    #[schemars(range(max = MAX_NODES))]
    pub min: u32,
    /// The most workers or slices, at least 1.
    #[schemars(range(min = 1, max = MAX_NODES))]
    pub max: u32,
    /// The GPUs of each worker, no more than a node has. By default, all those of a node of `pool`,
    /// or none without `pool`.
    #[schemars(range(max = 16))]
    pub gpus: Option<u32>,
    /// The TPU chips of each worker, which must be all those of a node. By default, those of a node
    /// of `pool`.
    #[schemars(range(min = 1, max = 8))]
    pub tpus: Option<u32>,
    /// The GPU or TPU model, in place of `pool`. It needs `gpus` or `tpus`. By default any pool's,
    /// or on Autopilot `nvidia-l4` or `tpu-v5-lite-podslice`.
    pub accelerator: Option<String>,
    /// The shape of a TPU slice, in place of `pool`. It needs `tpus`. By default any pool's, or on
    /// Autopilot a single node.
    pub topology: Option<String>,
    /// The cores of each worker. By default `2`, or on a pool with accelerators three quarters of
    /// the worker's share of the node.
    pub cpu: Option<Quantity>,
    /// The memory of each worker. By default `4Gi`, or on a pool with accelerators three quarters
    /// of the worker's share of the node.
    pub memory: Option<Quantity>,
    /// The ephemeral storage of each worker. By default, it requests none. On Autopilot, a CPU or
    /// GPU pod with more than `10Gi`, counting the sidecar's, asks for a node with local SSDs.
    pub ephemeral_storage: Option<Quantity>,
    /// The size of the sidecar that mounts buckets.
    #[serde(default, skip_serializing_if = "FuseSidecar::is_unset")]
    pub fuse_sidecar: FuseSidecar,
}

impl RayWorkers {
    pub fn name(&self) -> &str {
        self.name.as_deref().or(self.pool.as_deref()).unwrap_or("workers")
    }
}

/// The Cloud Storage FUSE sidecar, which mounts buckets. Each value is both its request and its
/// limit.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct FuseSidecar {
    /// The sidecar's cores. By default it requests `250m`, with no limit.
    pub cpu: Option<Quantity>,
    /// The sidecar's memory. By default it requests `256Mi`, with no limit.
    pub memory: Option<Quantity>,
    /// The storage in which files are staged while they are written. A pod is evicted at the sum of
    /// its containers' storage limits. By default it requests `5Gi`, with no limit.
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
    /// Make the network policy. With `false`, anything may reach Ray, and the two lists are
    /// refused.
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

/// A Cloud SQL instance in the project. The pods get the variable
/// `CLOUDSQL_INSTANCE_CONNECTION_NAME`, and their identity gets `roles/cloudsql.client`.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct CloudSql {
    /// The instance's name.
    #[schemars(example = &"vectors")]
    pub instance: String,
    /// The instance's region. By default, the cluster's.
    pub region: Option<String>,
    /// A Kubernetes Secret of yours in the pods' namespace, which is mounted at
    /// `/etc/secret-volume` if it exists.
    pub secret_name: Option<String>,
}
