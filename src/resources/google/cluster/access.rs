//! Who can reach the control plane.

use std::collections::BTreeSet;

use google_cloud_container_v1::model as gke;
use google_cloud_container_v1::model::control_plane_endpoints_config::{
    DNSEndpointConfig, IPEndpointsConfig,
};
use google_cloud_container_v1::model::master_authorized_networks_config::CidrBlock;
use serde::Serialize;

use crate::spec::{Cluster, Endpoint};

#[derive(PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Access {
    dns: bool,
    public_ip: bool,
    /// None allows any address.
    authorized_networks: Option<BTreeSet<String>>,
}

impl Access {
    pub fn desired(config: &Cluster) -> Self {
        let public_ip = config.endpoint == Endpoint::PublicIp;
        // GKE refuses a private-only IP endpoint without authorised networks, even an empty list.
        let restricted = !public_ip || !config.authorized_networks.is_empty();
        let ranges = config.authorized_networks.iter().cloned();
        Self {
            dns: config.endpoint == Endpoint::Dns,
            public_ip,
            authorized_networks: restricted.then(|| ranges.collect()),
        }
    }

    pub fn of(live: &gke::Cluster) -> Self {
        let config = live.control_plane_endpoints_config.clone().unwrap_or_default();
        let ip = config.ip_endpoints_config.unwrap_or_default();
        let authorized = ip.authorized_networks_config.filter(|networks| networks.enabled);
        Self {
            dns: config.dns_endpoint_config.and_then(|dns| dns.allow_external_traffic)
                == Some(true),
            public_ip: ip.enable_public_endpoint == Some(true),
            authorized_networks: authorized.map(|networks| {
                networks.cidr_blocks.into_iter().map(|block| block.cidr_block).collect()
            }),
        }
    }

    pub fn config(&self) -> gke::ControlPlaneEndpointsConfig {
        let ranges = self.authorized_networks.iter().flatten();
        let authorized = gke::MasterAuthorizedNetworksConfig::new()
            .set_enabled(self.authorized_networks.is_some())
            .set_cidr_blocks(ranges.map(|range| CidrBlock::new().set_cidr_block(range)));
        // Global access to the private endpoint stays off: the DNS endpoint answers from anywhere.
        let ip = IPEndpointsConfig::new()
            .set_enabled(true)
            .set_enable_public_endpoint(self.public_ip)
            .set_authorized_networks_config(authorized);
        gke::ControlPlaneEndpointsConfig::new()
            .set_dns_endpoint_config(DNSEndpointConfig::new().set_allow_external_traffic(self.dns))
            .set_ip_endpoints_config(ip)
    }
}
