//! A Cloud Router with one NAT, through which private nodes pull images.

use async_trait::async_trait;
use google_cloud_compute_v1::model::router_nat::{
    NatIpAllocateOption, SourceSubnetworkIpRangesToNat,
};
use google_cloud_compute_v1::model::{Router, RouterNat};
use serde::{Deserialize, Serialize};

use super::compute;
use crate::cloud::{Api, OrAbsent, short_name};
use crate::record::{Amount, Meter, ResourceId, Usage};
use crate::resources::{
    Change, Context, Declaration, Found, Kind, NETWORK_ADMIN, Permissions, Started, When,
};

#[derive(Serialize, Deserialize)]
pub struct Nat {
    pub project: String,
    pub region: String,
    /// Of the router and of its NAT.
    pub name: String,
}

#[derive(Serialize, Deserialize)]
pub struct NatConfig {
    pub network: String,
    /// For the price alone.
    #[serde(skip)]
    pub nodes: Amount,
}

/// Further nodes add nothing to a gateway's price.
const MOST_BILLED_NODES: u64 = 32;

impl Nat {
    fn gateway(&self) -> RouterNat {
        RouterNat::new()
            .set_name(&self.name)
            .set_nat_ip_allocate_option(NatIpAllocateOption::AutoOnly)
            .set_source_subnetwork_ip_ranges_to_nat(
                SourceSubnetworkIpRangesToNat::AllSubnetworksAllIpRanges,
            )
    }
}

#[async_trait]
impl Kind for Nat {
    const KIND: &'static str = "nat";
    const PERMISSIONS: Permissions = &[("compute.routers", "create delete get update")];
    type Config = NatConfig;
    type Live = Router;

    fn id(&self) -> ResourceId {
        ResourceId::new(Self::KIND, &self.name)
    }

    fn declare(&self, config: Option<&NatConfig>) -> Declaration {
        let Amount { min, max } = config.map(|config| config.nodes).unwrap_or_default();
        let count = Amount { min: min.min(MOST_BILLED_NODES), max: max.min(MOST_BILLED_NODES) };
        let uptime = Usage { count, ..Usage::one("node behind it", &self.region, Meter::Nat, 1) };
        Declaration::in_project(Api::Compute, &self.project)
            .checks(When::ToCreate, "compute.routers.create", NETWORK_ADMIN)
            .bills("its addresses and traffic", vec![uptime])
            .bills_by_use("its addresses and traffic")
    }

    async fn observe(&self, cx: &Context, _: Option<&NatConfig>) -> Found<Router> {
        let get = cx.google().routers().await?.get().set_project(&self.project);
        let live = get.set_region(&self.region).set_router(&self.name).send().await;
        Ok(live.or_absent()?.map(|live| {
            let state = compute::observed_state(live.id, live.description.as_deref());
            (live, state)
        }))
    }

    fn diff(&self, _: &Context, config: &NatConfig, live: &Router) -> Vec<Change> {
        let network = live.network.as_deref().map(short_name);
        Change::all([
            Change::replacing("network", network, Some(&config.network)),
            Change::in_place("hasGateway", !live.nats.is_empty(), true),
        ])
    }

    async fn create(&self, cx: &Context, config: &NatConfig) -> Started {
        let body = Router::new()
            .set_name(&self.name)
            .set_description(cx.call.owner.description())
            .set_network(compute::network_path(&self.project, &config.network))
            .set_nats([self.gateway()]);
        let insert = cx.google().routers().await?.insert();
        compute::start!(cx, &self.project, insert.set_region(&self.region).set_body(body))
    }

    async fn update(&self, cx: &Context, _: &NatConfig, _: &Router) -> Started {
        let body = Router::new().set_nats([self.gateway()]);
        let patch = cx.google().routers().await?.patch();
        compute::start!(
            cx,
            &self.project,
            patch.set_region(&self.region).set_router(&self.name).set_body(body)
        )
    }

    async fn delete(&self, cx: &Context, _: &Router) -> Started {
        let delete = cx.google().routers().await?.delete();
        compute::start!(cx, &self.project, delete.set_region(&self.region).set_router(&self.name))
    }
}
