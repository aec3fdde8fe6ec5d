//! A VPC with custom subnets.

use async_trait::async_trait;
use google_cloud_compute_v1::model::network_routing_config::RoutingMode;
use google_cloud_compute_v1::model::{self, NetworkRoutingConfig};
use serde::{Deserialize, Serialize};

use super::compute;
use super::leftovers::Leftovers;
use crate::cloud::{Api, Fault, Google, OrAbsent, short_name};
use crate::record::ResourceId;
use crate::resources::{
    Change, Context, Declaration, Found, Kind, NETWORK_ADMIN, Permissions, Purpose, Reference,
    Started, When,
};

#[derive(Serialize, Deserialize)]
pub struct Network {
    pub project: String,
    pub name: String,
}

#[derive(Default, Serialize, Deserialize)]
pub struct NetworkConfig {
    pub mtu: Option<u16>,
    pub global_routing: bool,
    /// A network profile, such as us-central1-b-vpc-roce.
    pub profile: Option<String>,
}

impl NetworkConfig {
    fn routing(&self) -> NetworkRoutingConfig {
        let mode = if self.global_routing { RoutingMode::Global } else { RoutingMode::Regional };
        NetworkRoutingConfig::new().set_routing_mode(mode)
    }
}

impl Network {
    pub fn path(&self) -> String {
        compute::network_path(&self.project, &self.name)
    }

    pub fn is_at(&self, link: &str) -> bool {
        link.ends_with(&self.path())
    }

    pub async fn get(&self, google: &Google) -> Result<Option<model::Network>, Fault> {
        let get = google.networks().await?.get().set_project(&self.project);
        get.set_network(&self.name).send().await.or_absent()
    }
}

pub struct LiveNetwork {
    network: model::Network,
    leftovers: Leftovers,
}

#[async_trait]
impl Kind for Network {
    const KIND: &'static str = "network";
    const PERMISSIONS: Permissions = &[
        ("compute.networks", "create delete get update"),
        // To delete the firewall rules and endpoint groups that GKE leaves in it.
        ("compute.firewalls", "delete list"),
        ("compute.instances", "use"),
        ("compute.networkEndpointGroups", "delete list"),
    ];
    type Config = NetworkConfig;
    type Live = LiveNetwork;

    fn id(&self) -> ResourceId {
        ResourceId::new(Self::KIND, &self.name)
    }

    fn declare(&self, _: Option<&NetworkConfig>) -> Declaration {
        Declaration::of(Some(Api::Compute), Reference::network(&self.project)).checks(
            When::ToCreate,
            "compute.networks.create",
            NETWORK_ADMIN,
        )
    }

    async fn observe(&self, cx: &Context, _: Option<&NetworkConfig>) -> Found<Self::Live> {
        let Some(network) = self.get(cx.google()).await? else { return Ok(None) };
        let mut state = compute::observed_state(network.id, network.description.as_deref());
        let mut leftovers = Leftovers::default();
        // While it has a subnet, someone's cluster may be running there, and need what GKE made.
        if cx.call.purpose == Purpose::Remove && network.subnetworks.is_empty() {
            leftovers = Leftovers::find(cx.google(), &self.project, &self.path()).await?;
            state.dependents = leftovers.gkes_ids();
        }
        Ok(Some((LiveNetwork { network, leftovers }, state)))
    }

    fn diff(&self, _: &Context, config: &NetworkConfig, live: &Self::Live) -> Vec<Change> {
        let live = &live.network;
        let mode = live.routing_config.as_ref().and_then(|routing| routing.routing_mode.as_ref());
        let profile = live.network_profile.as_deref().map(short_name);
        Change::all([
            config
                .profile
                .as_deref()
                .and_then(|wanted| Change::replacing("profile", profile, Some(wanted))),
            // The MTU can change only while no machine is attached.
            config.mtu.and_then(|mtu| Change::replacing("mtu", live.mtu, Some(mtu.into()))),
            Change::in_place(
                "globalRouting",
                mode == Some(&RoutingMode::Global),
                config.global_routing,
            ),
        ])
    }

    async fn update(&self, cx: &Context, config: &NetworkConfig, _: &Self::Live) -> Started {
        let body = model::Network::new().set_routing_config(config.routing());
        let patch = cx.google().networks().await?.patch();
        compute::start!(cx, &self.project, patch.set_network(&self.name).set_body(body))
    }

    async fn create(&self, cx: &Context, config: &NetworkConfig) -> Started {
        let profile = |name| format!("projects/{}/global/networkProfiles/{name}", self.project);
        let body = model::Network::new()
            .set_or_clear_network_profile(config.profile.as_ref().map(profile))
            .set_name(&self.name)
            .set_description(cx.call.owner.description())
            .set_or_clear_mtu(config.mtu)
            .set_routing_config(config.routing())
            .set_auto_create_subnetworks(false);
        let insert = cx.google().networks().await?.insert();
        compute::start!(cx, &self.project, insert.set_body(body))
    }

    async fn delete(&self, cx: &Context, live: &Self::Live) -> Started {
        if live.leftovers.has_gkes() {
            return live.leftovers.delete_gkes(cx.google(), &self.project).await;
        }
        live.leftovers.require_no_others()?;
        let delete = cx.google().networks().await?.delete();
        compute::start!(cx, &self.project, delete.set_network(&self.name))
    }
}
