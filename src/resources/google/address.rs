//! A global address: one for a load balancer, or a range for Google's services to peer from.

use std::net::IpAddr;

use async_trait::async_trait;
use google_cloud_compute_v1::model::{self, address};
use serde::{Deserialize, Serialize};

use super::compute;
use super::free_range::{self, Need};
use super::network::Network;
use crate::cloud::{Api, Fault, Google, OrAbsent, short_name};
use crate::record::ResourceId;
use crate::resources::{
    Change, Context, Declaration, Found, Health, Kind, NETWORK_ADMIN, Output, Permissions, Started,
    When,
};

#[derive(Serialize, Deserialize)]
pub struct Address {
    pub project: String,
    pub name: String,
}

#[derive(Default, Serialize, Deserialize)]
pub struct AddressConfig {
    /// The network of a peering range. None for an external address.
    pub peering_in: Option<String>,
    /// A range that the network is yet to get.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clear_of: Option<String>,
}

impl Address {
    pub const IP: Output<Self, IpAddr> = Output::named("address");

    pub async fn get(&self, google: &Google) -> Result<Option<model::Address>, Fault> {
        let get = google.addresses().await?.get().set_project(&self.project);
        get.set_address(&self.name).send().await.or_absent()
    }
}

#[async_trait]
impl Kind for Address {
    const KIND: &'static str = "address";
    const PERMISSIONS: Permissions = &[
        ("compute.globalAddresses", "create createInternal delete deleteInternal get list"),
        ("compute.globalOperations", "get"),
        ("compute.networks", "use"),
        ("compute.routes", "list"),
    ];
    type Config = AddressConfig;
    type Live = model::Address;

    fn id(&self) -> ResourceId {
        ResourceId::new(Self::KIND, &self.name)
    }

    fn declare(&self, config: Option<&AddressConfig>) -> Declaration {
        let declared = Declaration::in_project(Api::Compute, &self.project).checks(
            When::ToCreate,
            "compute.globalAddresses.create",
            NETWORK_ADMIN,
        );
        match config.is_some_and(|config| config.peering_in.is_none()) {
            true => declared.bills_by_use("an external address, and any load balancer on it"),
            false => declared,
        }
    }

    async fn observe(&self, cx: &Context, _: Option<&AddressConfig>) -> Found<Self::Live> {
        Ok(self.get(cx.google()).await?.map(|live| {
            let mut state = compute::observed_state(live.id, live.description.as_deref());
            Self::IP.set(&mut state, live.address.as_ref().and_then(|ip| ip.parse().ok()));
            if live.address.is_none() {
                state.health = Health::Changing("it is being reserved".into());
            }
            (live, state)
        }))
    }

    fn diff(&self, _: &Context, config: &AddressConfig, live: &Self::Live) -> Vec<Change> {
        let network = live.network.as_deref().map(short_name);
        Change::all([Change::replacing("network", network, config.peering_in.as_deref())])
    }

    async fn create(&self, cx: &Context, config: &AddressConfig) -> Started {
        let body =
            model::Address::new().set_name(&self.name).set_description(cx.call.owner.description());
        let body = match &config.peering_in {
            None => body.set_address_type(address::AddressType::External),
            Some(name) => {
                let network = Network { project: self.project.clone(), name: name.clone() };
                let range =
                    free_range::choose(cx, &network, Need::Peering, config.clear_of.as_deref())
                        .await?;
                body.set_address_type(address::AddressType::Internal)
                    .set_purpose(address::Purpose::VpcPeering)
                    .set_address(range.addr().to_string())
                    .set_prefix_length(range.prefix_len())
                    .set_network(network.path())
            }
        };
        let insert = cx.google().addresses().await?.insert();
        compute::start!(cx, &self.project, insert.set_body(body))
    }

    async fn delete(&self, cx: &Context, _: &Self::Live) -> Started {
        let delete = cx.google().addresses().await?.delete();
        compute::start!(cx, &self.project, delete.set_address(&self.name))
    }
}
