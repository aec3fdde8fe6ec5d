//! The cluster.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Maintenance, Name};

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Cluster {
    /// Default: the deployment's name.
    pub name: Option<Name>,
    pub mode: ClusterMode,
    /// Use a cluster that exists. Keelway never changes its settings or deletes it.
    pub existing: bool,
    /// Nodes get no external address.
    pub private_nodes: bool,
    /// How Keelway reaches the control plane.
    pub endpoint: Endpoint,
    /// Ranges that may call the control plane's IP endpoint. Empty allows any.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub authorized_networks: Vec<String>,
    /// The subnet's secondary range for pods. Default: GKE adds one.
    pub pod_range: Option<String>,
    /// The subnet's secondary range for services. Default: GKE's own.
    pub service_range: Option<String>,
    /// A /28 for the control plane's internal address. Default: one from the subnet.
    pub control_plane_cidr: Option<String>,
    /// Join the project's fleet, which `endpoint: gateway` implies.
    pub fleet: bool,
    /// For an existing cluster and `endpoint: gateway`. Default: the membership that GKE reports.
    pub membership: Option<String>,
    /// The email of an existing service account for the nodes. Default: a new one.
    pub node_account: Option<String>,
    pub channel: Channel,
    /// A GKE version or its prefix, such as "1.35". Default: the channel's own.
    pub version: Option<String>,
    /// When GKE's daily four hours of maintenance start, as HH:MM in UTC. Default: any time.
    pub maintenance_start: Option<String>,
    /// When GKE may upgrade it, and when not.
    pub maintenance: Option<Maintenance>,
    /// Run only the images that the project's Binary Authorization policy admits. Default: as it is.
    pub binary_authorization: Option<bool>,
    /// How eagerly the autoscaler removes nodes. Default: GKE's.
    pub autoscaling_profile: Option<AutoscalingProfile>,
    /// gke-security-groups@DOMAIN, with the teams' groups in it. Without it, `group:` members get no rights in the cluster.
    pub security_group: Option<String>,
    /// GKE labels the bill by namespace, and so by team. Default: on.
    pub cost_allocation: Option<bool>,
    pub addons: Addons,
}

impl Default for Cluster {
    fn default() -> Self {
        Self {
            name: None,
            mode: ClusterMode::Standard,
            existing: false,
            private_nodes: true,
            endpoint: Endpoint::Dns,
            authorized_networks: Vec::new(),
            pod_range: None,
            service_range: None,
            control_plane_cidr: None,
            fleet: false,
            membership: None,
            node_account: None,
            channel: Channel::Regular,
            version: None,
            maintenance_start: None,
            maintenance: None,
            binary_authorization: None,
            autoscaling_profile: None,
            security_group: None,
            cost_allocation: None,
            addons: Addons::default(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ClusterMode {
    Standard,
    /// GKE makes a node for each pod that needs one. It is regional and has no `nodePools`.
    Autopilot,
    /// No cluster: a network alone.
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum AutoscalingProfile {
    Balanced,
    OptimizeUtilization,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Endpoint {
    /// The DNS endpoint, guarded by IAM. A new cluster gets no public IP endpoint.
    Dns,
    /// Connect Gateway, through a fleet membership. A new cluster gets no public endpoint.
    Gateway,
    /// The internal address; Keelway must run inside the VPC.
    PrivateIp,
    /// The public address.
    PublicIp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Channel {
    Rapid,
    Regular,
    Stable,
    Extended,
    /// No channel, so that pools may turn `autoUpgrade` off. Google is retiring this.
    None,
}

/// GKE add-ons. One that is left out is turned on if the spec needs it, and otherwise left alone.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Addons {
    /// The KubeRay operator, with its logs and metrics.
    pub ray: Option<bool>,
    /// The driver that mounts buckets.
    pub gcs_fuse: Option<bool>,
    /// The driver that makes and mounts volumes.
    pub filestore: Option<bool>,
    pub managed_prometheus: Option<bool>,
}
