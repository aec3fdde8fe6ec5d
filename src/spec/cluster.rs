//! The cluster.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Maintenance, Name};

/// With `existing: true`, only `name`, `endpoint`, `membership` and `nodeAccount` apply, and the
/// cluster's own mode counts. Any other `cluster` or `network` setting that differs from its
/// default is refused, except `network.gpuNetworks`. Keelway adds `nodePools` to that cluster. It
/// checks that the cluster has Workload Identity and the add-ons that the spec needs, and prints
/// the command for each that is missing.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Cluster {
    /// The cluster's name. By default, the deployment's name.
    pub name: Option<Name>,
    /// The kind of cluster.
    pub mode: ClusterMode,
    /// Use a cluster that exists. Keelway never changes its settings or deletes it.
    pub existing: bool,
    /// Give the nodes no external address.
    pub private_nodes: bool,
    /// How Keelway reaches the control plane.
    pub endpoint: Endpoint,
    /// IPv4 ranges that may call the control plane's IP endpoints. A public range needs
    /// `endpoint: public-ip`. By default, any address may.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub authorized_networks: Vec<String>,
    /// The name of the subnet's secondary range for pods. By default, Keelway chooses a free /14,
    /// or a /17 on Autopilot; in an existing VPC it chooses at random.
    pub pod_range: Option<String>,
    /// The name of the subnet's secondary range for Services. By default, GKE's own range.
    pub service_range: Option<String>,
    /// A /28 for the control plane's internal address. By default, that address comes from the
    /// subnet.
    pub control_plane_cidr: Option<String>,
    /// Join the project's fleet, which `endpoint: gateway` implies. Turning it off later does not
    /// leave the fleet.
    pub fleet: bool,
    /// The id of an existing cluster's fleet membership, for `endpoint: gateway`. By default, the
    /// one that GKE reports.
    pub membership: Option<String>,
    /// The email of an existing service account for the nodes. By default, Keelway makes one.
    /// Either gets `roles/container.defaultNodeServiceAccount` and `roles/artifactregistry.reader`,
    /// and for image streaming or Autopilot `roles/serviceusage.serviceUsageConsumer`.
    pub node_account: Option<String>,
    /// The release channel. Autopilot takes neither `extended` nor `none`.
    pub channel: Channel,
    /// A GKE version, such as `1.35`, `1.35.1` or `1.35.1-gke.1000`. By default, the channel's.
    pub version: Option<String>,
    /// Short for a daily `maintenance.window` of four hours that starts at this time, as `HH:MM` in
    /// UTC. Give only one of the two.
    pub maintenance_start: Option<String>,
    /// When GKE may upgrade the cluster.
    pub maintenance: Option<Maintenance>,
    /// Enforce the project's Binary Authorization policy, which Keelway never writes. The plan
    /// names the images that the policy's patterns and its rule for the cluster would refuse, but
    /// does not read attestations or rules for namespaces. By default, it is off on a new cluster
    /// and otherwise left as it is.
    pub binary_authorization: Option<bool>,
    /// How eagerly the autoscaler removes nodes. By default, GKE decides.
    pub autoscaling_profile: Option<AutoscalingProfile>,
    /// The group `gke-security-groups@DOMAIN`, with the teams' groups as its members. Without it, a
    /// team's `group:` members get no rights in the cluster.
    pub security_group: Option<String>,
    /// Have GKE label the bill by namespace, and so by team. By default, on.
    pub cost_allocation: Option<bool>,
    /// GKE's add-ons.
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
    /// No cluster: only the network, and any buckets and registries.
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
    /// The internal address. Keelway must run inside the VPC.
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

/// An add-on that is left out is turned on if the spec needs it, and otherwise left as it is.
/// `false` is refused for one that the spec needs. On Autopilot, all but `ray` are always on.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Addons {
    /// The KubeRay operator with its logs and metrics, which Ray clusters need.
    pub ray: Option<bool>,
    /// The Cloud Storage FUSE driver, which buckets need.
    pub gcs_fuse: Option<bool>,
    /// The Filestore driver, which Filestore volumes need.
    pub filestore: Option<bool>,
    /// Managed Service for Prometheus, which Grafana needs.
    pub managed_prometheus: Option<bool>,
}
