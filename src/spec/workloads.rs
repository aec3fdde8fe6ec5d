//! What runs on the cluster: the workspace, Kueue, TensorBoard and monitoring.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Iap, Name, Quantity};

/// The namespace and identity of workloads that belong to no team. A deployment with a cluster gets
/// one whenever it has a bucket, a volume, Kueue, Ray, TensorBoard or Grafana.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Workspace {
    /// A Kubernetes name other than `kube-*`, `kueue-system` and `jobset-system`. A namespace that
    /// exists is used and left in place. By default, the deployment's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The identity that workloads run as.
    pub account: Account,
    /// The hard limits of a `ResourceQuota` for the namespace, such as
    /// `requests.nvidia.com/gpu: 8`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub quota: BTreeMap<String, Quantity>,
}

/// A Google service account and the Kubernetes one that acts as it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Account {
    /// The Google service account's id, of 6 to 30 characters. By default, it is made from the
    /// deployment's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<Name>,
    /// Use the project's existing service account called `name`. Keelway only adds its own grants.
    pub existing: bool,
    /// The Kubernetes service account.
    pub kubernetes: KubernetesAccount,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct KubernetesAccount {
    /// Its name. By default, the Google service account's id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Use one that exists in the namespace, with its Workload Identity annotation. Keelway never
    /// changes it. The Google service account must be `existing` too.
    pub existing: bool,
}

/// Keelway installs Kueue, and JobSet v0.12.0 for `keelway run`. The queues are sized from what the
/// pools' nodes can allocate. On Autopilot the limit is `workspace.quota`, or none.
///
/// Each accelerator pool and each tainted CPU pool has a resource flavour. Equal multi-host TPU
/// slices share one, and so do the other CPU pools. `queued` pools are tried last. From Kueue
/// v0.14, a second queue, `QUEUE-topology`, schedules by topology on the pools that support it, are
/// placed or reserved, have a minimum above zero and hold no team's quota.
///
/// A job whose pod fits no node is refused. From Kueue v0.19, a job whose pods are not all ready in
/// 4 hours (48 with a `flex-start` pool) is evicted, and after 10 evictions it is deactivated.
/// Kueue adds up whole pools, so an admitted job can still wait for a node with enough room.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Kueue {
    /// A Kueue release tag, `v0.8.0` or later. The v0.8 releases name a sidecar image that is gone,
    /// so Keelway installs a maintained build of it.
    pub version: String,
    /// The Kubernetes name of the `LocalQueue` that jobs give in their `kueue.x-k8s.io/queue-name`
    /// label.
    pub queue: String,
    /// The name of the `ClusterQueue` behind `queue`. By default, the deployment's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster_queue: Option<String>,
    /// Let a `LocalQueue` in any namespace use that `ClusterQueue`.
    pub all_namespaces: bool,
    /// Let a waiting job evict one of lower priority, or a newer one of equal priority.
    pub preemption: bool,
}

impl Kueue {
    /// The first minor release that queues single pods, and unlabelled work, by default.
    pub const QUEUES_PODS: u32 = 16;
    /// Kueue gives the LocalQueue of this name whatever names no queue.
    pub const DEFAULT_QUEUE: &str = "default";

    /// Whether `tag` is a release before v0.8.0.
    pub fn is_too_old(tag: &str) -> bool {
        Self::is_before(tag, 8)
    }

    /// Whether `tag` is a release before v0.`minor`.
    pub fn is_before(tag: &str, minor: u32) -> bool {
        let own = tag.strip_prefix("v0.").and_then(|rest| rest.split('.').next()?.parse().ok());
        own.is_some_and(|own: u32| own < minor)
    }
}

impl Default for Kueue {
    fn default() -> Self {
        Self {
            version: "v0.19.2".to_owned(),
            queue: "main".to_owned(),
            cluster_queue: None,
            all_namespaces: false,
            preemption: false,
        }
    }
}

/// TensorBoard shows logs from the first volume, or else the first bucket, and needs one of them.
/// It never uses a `hyperdisk-ml` volume, and uses a `readOnly` bucket only if there is no other.
/// It runs under an identity of its own that can only read the logs' storage. Unless it is
/// published, only its namespace and port-forwards can reach it.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Tensorboard {
    /// An image with `tensorboard` on its path.
    pub image: String,
    /// The folder to show in the volume or bucket, as a relative path without `..`.
    pub log_dir: String,
    /// Publish TensorBoard behind Identity-Aware Proxy.
    pub iap: Option<Iap>,
    /// Publish TensorBoard through an inverting proxy.
    pub proxy: Option<Proxy>,
}

impl Default for Tensorboard {
    fn default() -> Self {
        Self {
            image: "tensorflow/tensorflow:2.19.0".to_owned(),
            log_dir: "tensorboard".to_owned(),
            iap: None,
            proxy: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Proxy {
    /// The image of your inverting-proxy agent. It must forward to `tensorboard:6006`, and may
    /// write its URL to the ConfigMap `inverse-proxy-config`.
    #[schemars(example = &"us-docker.pkg.dev/acme-ml/images/inverse-proxy:1")]
    pub image: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Monitoring {
    /// `grafana: {}` installs Grafana.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grafana: Option<Grafana>,
    /// Make a Cloud Monitoring dashboard of the cluster's GPUs.
    pub gpu_dashboard: bool,
}

/// Grafana has a dashboard for the workspace's Ray clusters, which Ray's own pages embed. It asks
/// for no password, so unless it is published, only its namespace and port-forwards can reach it.
/// It reads managed Prometheus as the workspace's service account, which gets
/// `roles/monitoring.viewer`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Grafana {
    /// The Grafana image.
    pub image: String,
    /// Publish Grafana behind Identity-Aware Proxy. Its `members` can then query all the project's
    /// metrics.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub iap: Option<Iap>,
}

impl Default for Grafana {
    fn default() -> Self {
        Self { image: "grafana/grafana:11.6.0".to_owned(), iap: None }
    }
}
