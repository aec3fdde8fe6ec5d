//! What the Google side of the sandbox and its Kubernetes side tell each other.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// From a pod's binding to its readiness, at speed 1.
pub const POD_START: Duration = Duration::from_secs(8);

/// Which Kubernetes API each cluster gets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum KubeMode {
    /// A small API server in this process.
    #[default]
    Embedded,
    /// kube-apiserver, etcd, the controller manager and the scheduler from `PATH`.
    Real,
}

#[derive(Clone)]
pub struct FleetOptions {
    /// Holds certificates, saved objects and etcd's data; a restart carries on from it.
    pub dir: PathBuf,
    pub mode: KubeMode,
    /// Real CRDs and release bundles, under `crds/` and `bundles/`.
    pub upstream: Option<PathBuf>,
    /// The owner's bearer token. The endpoints ask the Google side about any other.
    pub token: String,
    /// Divides every delay that the stand-ins imitate.
    pub speed: f64,
    /// Added to every call from outside.
    pub latency: Duration,
    pub google: Arc<dyn GoogleSide>,
}

/// A GKE cluster, as far as its Kubernetes API shows it.
#[derive(Clone, Debug, PartialEq)]
pub struct ClusterView {
    /// GKE's unique id. A recreated cluster has a new one, and starts empty.
    pub id: String,
    pub project: String,
    pub location: String,
    pub name: String,
    pub version: String,
    /// When false, the endpoint refuses callers.
    pub dns_endpoint_open: bool,
    pub ip_endpoint_open: bool,
    pub ray_operator: bool,
    pub filestore_csi: bool,
    pub lustre_csi: bool,
    pub gcs_fuse_csi: bool,
    pub load_balancing: bool,
    pub managed_prometheus: bool,
    pub multi_networking: bool,
    /// For a fleet member: the path under which the DNS address plays Connect Gateway.
    pub gateway_path: Option<String>,
    pub zones: Vec<String>,
    /// The relative name of the cluster's network.
    pub network: String,
    /// The short names of each network and subnet that some node is on.
    pub node_subnets: Vec<(String, String)>,
    pub autopilot: Option<AutopilotView>,
    pub pools: Vec<PoolView>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct AutopilotView {
    /// A zone for each model of GPU and TPU that the region offers.
    pub zone_by_accelerator: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PoolView {
    pub name: String,
    /// Every label that GKE puts on the pool's nodes, except host name and zone.
    pub labels: BTreeMap<String, String>,
    pub taints: Vec<TaintView>,
    /// One node's allocatable resources, as Kubernetes quantities.
    pub allocatable: BTreeMap<String, String>,
    /// Running nodes in each of the pool's zones.
    pub nodes_by_zone: BTreeMap<String, u32>,
    /// The total that the autoscaler may grow the pool to; `None` for a fixed size.
    pub autoscale_to: Option<u32>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TaintView {
    pub key: String,
    pub value: String,
    /// Kubernetes' spelling, such as `NoSchedule`.
    pub effect: String,
}

/// Where a cluster answers. Both addresses are `127.0.0.1:PORT` and speak TLS.
#[derive(Clone, Debug, PartialEq)]
pub struct Endpoints {
    /// Its certificate comes from the stand-in for a public CA.
    pub dns: String,
    /// Its certificate comes from the cluster's own CA.
    pub ip: String,
    pub cluster_ca_pem: String,
}

/// One answered Kubernetes call, for the request log.
#[derive(Clone, Debug)]
pub struct KubeCall {
    pub method: String,
    pub path: String,
    pub query: Option<String>,
    pub status: u16,
    /// What it can need of IAM, if IAM has a permission for it.
    pub permissions: Option<Vec<String>>,
    pub request: Value,
    pub response: Value,
}

/// A service account that calls a cluster.
#[derive(Clone, Debug)]
pub struct KubeAccount {
    pub email: String,
    /// What Kubernetes knows it as: its email or its number.
    pub user: String,
}

/// What a fault does to a Kubernetes call.
#[derive(Clone, Debug, PartialEq)]
pub enum KubeFault {
    /// With this HTTP status.
    Refuse(u16),
    /// The call is carried out, and its connection then dropped.
    DropReply,
}

/// What the Filestore CSI driver asks the Filestore API for.
#[derive(Clone, Debug)]
pub struct ShareRequest {
    pub project: String,
    pub zone: String,
    pub instance: String,
    /// The storage class's `tier` parameter, as written there.
    pub tier: String,
    pub network: String,
    pub private_service_access: bool,
    /// The block in which the driver finds a range for the instance.
    pub reserved_cidr: Option<String>,
    pub capacity_gib: u64,
    /// Empty for Google's own.
    pub key: String,
    pub labels: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ShareState {
    Creating,
    Ready { location: String, ip: String, share: String },
    Refused(String),
}

/// What the persistent disk CSI driver asks Compute Engine for.
#[derive(Clone, Debug)]
pub struct DiskRequest {
    /// Its relative resource name, in a zone or a region.
    pub name: String,
    pub size_gib: u64,
    pub description: String,
    pub labels: BTreeMap<String, String>,
}

/// For each disk that a cluster has attached, the machines. All go by relative resource name.
pub type Attachments = BTreeMap<String, BTreeSet<String>>;

/// What the Ingress controller asks Compute Engine for.
#[derive(Clone, Debug, PartialEq)]
pub struct BalancerRequest {
    pub project: String,
    pub name: String,
    pub network: String,
    /// The name of a global address to use.
    pub address: Option<String>,
    pub backends: Vec<BackendRequest>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct BackendRequest {
    pub name: String,
    /// The zones that get a network endpoint group of the same name.
    pub endpoint_zones: Vec<String>,
    /// With IAP on, the id of its OAuth client, which is empty for Google's own.
    pub iap_client: Option<String>,
}

/// What a Service of type LoadBalancer asks Compute Engine for.
#[derive(Clone, Debug, PartialEq)]
pub struct ServiceBalancerRequest {
    pub project: String,
    pub location: String,
    pub name: String,
    pub network: String,
    /// `NAMESPACE/NAME`.
    pub service: String,
    /// The network tag of the cluster's nodes.
    pub node_tag: String,
    pub protocol: String,
    pub ports: Vec<String>,
}

/// What a container has printed, for Cloud Logging.
#[derive(Clone, Debug)]
pub struct ContainerOutput {
    /// Those of the resource type `k8s_container`.
    pub resource: BTreeMap<String, String>,
    pub pod_labels: BTreeMap<String, String>,
    pub lines: Vec<String>,
}

/// Why the autoscaler got no node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScaleUpFailure {
    Stockout,
    Quota,
}

/// What the cluster's own controllers do in Google Cloud. No method blocks or calls back.
pub trait GoogleSide: Send + Sync {
    fn log(&self, call: KubeCall);
    /// Asked once for each call from outside.
    fn fault(&self, method: &str, path: &str) -> Option<KubeFault>;
    fn account(&self, token: &str) -> Option<KubeAccount>;
    /// With no account, it is the owner who calls.
    fn allows(&self, account: Option<&KubeAccount>, project: &str, permission: &str) -> bool;
    /// Asked when Kueue starts: how long it takes at speed 1, if not the usual time.
    fn kueue_warm_up(&self) -> Option<Duration>;
    /// Starts the instance unless it exists, and grows it if it is smaller than asked.
    fn ensure_share(&self, request: &ShareRequest) -> ShareState;
    /// Starts deleting the instance; true once it is gone.
    fn delete_share(&self, project: &str, location: &str, instance: &str) -> bool;
    /// Makes or updates a load balancer. Gives its IP address, or Compute's refusal.
    fn ensure_balancer(&self, request: &BalancerRequest) -> Result<String, String>;
    fn delete_balancer(&self, project: &str, name: &str);
    /// Makes the load balancer unless it exists. Gives its IP address, or Compute's refusal.
    fn ensure_service_balancer(&self, request: &ServiceBalancerRequest) -> Result<String, String>;
    fn delete_service_balancer(&self, name: &str);
    fn create_disk(&self, request: &DiskRequest);
    /// By relative resource name.
    fn delete_disk(&self, name: &str);
    /// Replaces all that the cluster had attached.
    fn attach_disks(&self, cluster_id: &str, attachments: Attachments);
    /// The autoscaler asks for one more node; a later `ClusterView` shows it.
    fn add_node(&self, cluster_id: &str, pool: &str) -> Option<ScaleUpFailure>;
    fn store_output(&self, output: ContainerOutput);
}
