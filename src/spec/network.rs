//! The host network.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ProjectId;

/// By default the deployment gets a VPC of its own.
///
/// Keelway chooses the address ranges that the spec leaves open, clear of the VPC's subnets, peers
/// and allocations and of the GPU networks, which take a /19 each from `10.1.0.0` to `10.17.0.0`.
/// It looks first in `10.64.0.0/10` for pods, in `10.48.0.0/12` for the service peering, and in
/// `10.32.0.0/12` for each new Filestore volume's /20.
///
/// On a Shared VPC, Keelway checks that the project is attached and that the subnet and its ranges
/// exist. The host project must give GKE's service agent `roles/container.hostServiceAgentUser`,
/// and give it and the Google APIs agent `roles/compute.networkUser`. It must also provide NAT,
/// service peering for volumes, and the firewall rule for an IAP load balancer.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Network {
    /// Use a VPC and subnet that exist. Keelway never changes or deletes them. It needs `name`, and
    /// takes only `project`, `subnet`, `nat` and `gpuNetworks` beside it.
    pub existing: bool,
    /// The host project of a Shared VPC, from which Keelway only reads. It needs `existing` and
    /// `cluster.podRange`. By default, the VPC is in the deployment's project.
    pub project: Option<ProjectId>,
    /// The VPC's name, of up to 63 characters and not that of a GPU network. By default, the
    /// deployment's name.
    pub name: Option<String>,
    /// The name of the subnet, in the cluster's region. By default, the VPC's name.
    pub subnet: Option<String>,
    /// A new subnet's IPv4 range for nodes, from /8 to /29. By default, `10.128.0.0/20`.
    pub cidr: Option<String>,
    /// Up to 30 secondary ranges for a new subnet. One that you later remove from the spec stays on
    /// the subnet.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 30))]
    pub secondary_ranges: Vec<SecondaryRange>,
    /// Let nodes without an external address reach Google's APIs. Private nodes need it.
    pub private_google_access: bool,
    /// The VPC's MTU, from 1300 to 8896. By default, 1460.
    #[schemars(range(min = 1300, max = 8896))]
    pub mtu: Option<u16>,
    /// The VPC's dynamic routing mode.
    pub routing: Routing,
    /// Ingress to allow, beside the rules that GKE makes for the cluster.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub firewalls: Vec<Firewall>,
    /// Make a Cloud NAT, which is not possible on a Shared VPC. By default, on for a new network
    /// with private nodes. On an existing network, the plan warns if private nodes would have no
    /// NAT.
    pub nat: Option<bool>,
    /// Reserve a /16 and peer it with Google's services, such as Cloud SQL. A destroy fails while
    /// Google reports that the peering is in use.
    pub service_peering: bool,
    /// Up to 9 existing VPCs for the GPU nodes' extra NICs, in the NICs' order. By default, Keelway
    /// makes new ones.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 9))]
    pub gpu_networks: Vec<GpuNetwork>,
}

impl Default for Network {
    fn default() -> Self {
        Self {
            existing: false,
            project: None,
            name: None,
            subnet: None,
            cidr: None,
            secondary_ranges: Vec::new(),
            private_google_access: true,
            mtu: None,
            routing: Routing::Regional,
            firewalls: Vec::new(),
            nat: None,
            service_peering: false,
            gpu_networks: Vec::new(),
        }
    }
}

/// An existing VPC for the extra NICs of GPU nodes, in the same project as the cluster's VPC. A
/// Shared VPC needs these, since GKE wants every NIC's network in the host project, where Keelway
/// makes nothing. Keelway checks that they exist and suit the machines.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct GpuNetwork {
    /// The VPC's name.
    #[schemars(example = &"gpu-0")]
    pub name: String,
    /// Its subnets in the cluster's region: one, or in an RDMA network one for each NIC. An RDMA
    /// network serves one zone, so its pools must name only that zone.
    #[schemars(length(max = 8))]
    pub subnets: Vec<String>,
}

impl Network {
    /// The VPC and the subnet that are given for each extra NIC.
    pub fn given_nics(&self) -> impl Iterator<Item = (&String, &String)> {
        let all = self.gpu_networks.iter();
        all.flat_map(|vpc| vpc.subnets.iter().map(move |subnet| (&vpc.name, subnet)))
    }

    pub fn cidr(&self) -> &str {
        self.cidr.as_deref().unwrap_or("10.128.0.0/20")
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SecondaryRange {
    /// The name by which `cluster.podRange` or `cluster.serviceRange` refers to it.
    pub name: String,
    /// An IPv4 range from /8 to /29.
    #[schemars(example = &"10.64.0.0/14")]
    pub cidr: String,
}

/// How far Cloud Routers share the routes that they learn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Routing {
    Regional,
    Global,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Firewall {
    /// TCP, UDP and ICMP from `10.0.0.0/8`.
    Internal,
    /// Port 22 from IAP's tunnel.
    IapSsh,
    /// ICMP from anywhere.
    Ping,
}
