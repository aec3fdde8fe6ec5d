//! What runs on the cluster: the workspace, Kueue, TensorBoard and monitoring.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Iap, Name, Quantity};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Workspace {
    /// Default: the deployment's name. One that already exists is used and left in place.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    pub account: Account,
    /// Hard limits for the namespace, such as `requests.nvidia.com/gpu: 8`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub quota: BTreeMap<String, Quantity>,
}

/// A Google service account and the Kubernetes one that acts as it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Account {
    /// The account's id: 6 to 30 characters. Default: derived from the deployment's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<Name>,
    /// The Google service account exists in the project. Keelway only adds its own grants.
    pub existing: bool,
    pub kubernetes: KubernetesAccount,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct KubernetesAccount {
    /// Default: the Google service account's id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// It exists in the namespace, annotated for Workload Identity. Keelway never changes it.
    pub existing: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Kueue {
    /// A release tag.
    pub version: String,
    /// The LocalQueue that jobs name in their `kueue.x-k8s.io/queue-name` label.
    pub queue: String,
    /// The ClusterQueue behind it. Default: the deployment's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster_queue: Option<String>,
    /// Let LocalQueues of any namespace use the ClusterQueue.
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

/// Shows the `tensorboard` folder of the first volume, or else of the first bucket.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Tensorboard {
    /// An image with `tensorboard` on its path.
    pub image: String,
    /// The folder to show, relative to the root of the volume or bucket.
    pub log_dir: String,
    /// Publish it behind IAP. Without this or `proxy`, it is reached by port-forward.
    pub iap: Option<Iap>,
    /// Publish it through an inverting proxy.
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
    /// Your agent. It forwards to tensorboard:6006, and writes its URL to the ConfigMap inverse-proxy-config.
    #[schemars(example = &"us-docker.pkg.dev/acme-ml/images/inverse-proxy:1")]
    pub image: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Monitoring {
    /// Present means installed, with a dashboard for Ray on managed Prometheus.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grafana: Option<Grafana>,
    /// A Cloud Monitoring dashboard of the cluster's GPUs.
    pub gpu_dashboard: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Grafana {
    pub image: String,
    /// Publish it behind IAP. Without this, it is reached by port-forward.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub iap: Option<Iap>,
}

impl Default for Grafana {
    fn default() -> Self {
        Self { image: "grafana/grafana:11.6.0".to_owned(), iap: None }
    }
}
