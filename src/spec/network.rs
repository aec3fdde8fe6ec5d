//! The host network.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ProjectId;

/// By default, a VPC of the deployment's own, with NAT for private nodes.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Network {
    /// Use a VPC and subnet that exist. Keelway never changes or deletes them.
    pub existing: bool,
    /// The host project of a Shared VPC. Keelway only reads from it.
    pub project: Option<ProjectId>,
    /// The VPC. Default: the deployment's name.
    pub name: Option<String>,
    /// The subnet, in the cluster's region. Default: the VPC's name.
    pub subnet: Option<String>,
    /// A new subnet's range for nodes. Default: 10.128.0.0/20.
    pub cidr: Option<String>,
    /// A new subnet's named ranges, such as for pods and services.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 30))]
    pub secondary_ranges: Vec<SecondaryRange>,
    /// Nodes without an external address can reach Google's APIs.
    pub private_google_access: bool,
    /// Default: Google's, 1460.
    #[schemars(range(min = 1300, max = 8896))]
    pub mtu: Option<u16>,
    pub routing: Routing,
    /// Ingress to allow, beside the rules that GKE makes for the cluster.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub firewalls: Vec<Firewall>,
    /// Make a Cloud NAT. Default: on a new network with private nodes.
    pub nat: Option<bool>,
    /// Reserve a /16 and peer it with Google's services, such as Cloud SQL.
    pub service_peering: bool,
    /// Existing VPCs for the GPU nodes' extra NICs, in the NICs' order and in the network's project. Default: new ones.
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct GpuNetwork {
    #[schemars(example = &"gpu-0")]
    pub name: String,
    /// In the cluster's region: one, or for RDMA one for each NIC.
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
    pub name: String,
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
    /// TCP, UDP and ICMP from 10.0.0.0/8.
    Internal,
    /// SSH through IAP's tunnel.
    IapSsh,
    /// ICMP from anywhere.
    Ping,
}
