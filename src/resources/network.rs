//! A VPC with custom subnets.

use async_trait::async_trait;
use google_cloud_compute_v1::model::network_routing_config::RoutingMode;
use google_cloud_compute_v1::model::{self, NetworkRoutingConfig};
use serde::{Deserialize, Serialize};

use super::kind::{Context, Observed, Started};
use super::{Change, Kind, compute};
use crate::cloud::{Api, OrAbsent, short_name};
use crate::record::ResourceId;

#[derive(Serialize, Deserialize)]
pub struct Network {
    pub project: String,
    pub name: String,
}

#[derive(Default, Serialize, Deserialize)]
pub struct NetworkWant {
    pub mtu: Option<u16>,
    pub global_routing: bool,
    /// A network profile, such as us-central1-b-vpc-roce.
    pub profile: Option<String>,
}

impl NetworkWant {
    fn routing(&self) -> NetworkRoutingConfig {
        let mode = if self.global_routing { RoutingMode::Global } else { RoutingMode::Regional };
        NetworkRoutingConfig::new().set_routing_mode(mode)
    }
}

impl Network {
    pub fn path(&self) -> String {
        compute::network_path(&self.project, &self.name)
    }
}

#[async_trait]
impl Kind for Network {
    const KIND: &'static str = "network";
    type Want = NetworkWant;
    type Live = model::Network;

    fn id(&self) -> ResourceId {
        ResourceId::new(Self::KIND, &self.name)
    }

    fn api(&self) -> Option<Api> {
        Some(Api::Compute)
    }

    async fn observe(&self, cx: &Context, _: Option<&NetworkWant>) -> Observed<Self::Live> {
        let get = cx.google().networks().await?.get().set_project(&self.project);
        let live = get.set_network(&self.name).send().await.or_absent()?;
        Ok(live.map(|live| {
            let sighting = compute::sighting(live.id, live.description.as_deref());
            (live, sighting)
        }))
    }

    fn diff(&self, _: &Context, want: &NetworkWant, live: &Self::Live) -> Vec<Change> {
        let mode = live.routing_config.as_ref().and_then(|it| it.routing_mode.as_ref());
        let profile = live.network_profile.as_deref().map(short_name);
        Change::all([
            want.profile.as_deref().and_then(|it| Change::replacing("profile", profile, Some(it))),
            // The MTU can change only while no machine is attached.
            want.mtu.and_then(|mtu| Change::replacing("mtu", live.mtu, Some(mtu.into()))),
            Change::in_place(
                "globalRouting",
                mode == Some(&RoutingMode::Global),
                want.global_routing,
            ),
        ])
    }

    async fn update(&self, cx: &Context, want: &NetworkWant, _: &Self::Live) -> Started {
        let body = model::Network::new().set_routing_config(want.routing());
        let patch = cx.google().networks().await?.patch().set_project(&self.project);
        let patch = patch.set_network(&self.name).set_request_id(cx.call.token);
        compute::started(&self.project, patch.set_body(body).send().await)
    }

    async fn create(&self, cx: &Context, want: &NetworkWant) -> Started {
        let profile = |name| format!("projects/{}/global/networkProfiles/{name}", self.project);
        let body = model::Network::new()
            .set_or_clear_network_profile(want.profile.as_ref().map(profile))
            .set_name(&self.name)
            .set_description(cx.call.owner.description())
            .set_or_clear_mtu(want.mtu)
            .set_routing_config(want.routing())
            .set_auto_create_subnetworks(false);
        let insert = cx.google().networks().await?.insert().set_project(&self.project);
        let reply = insert.set_request_id(cx.call.token).set_body(body).send().await;
        compute::started(&self.project, reply)
    }

    async fn delete(&self, cx: &Context, _: &Self::Live) -> Started {
        let delete = cx.google().networks().await?.delete().set_project(&self.project);
        let reply = delete.set_network(&self.name).set_request_id(cx.call.token).send().await;
        compute::started(&self.project, reply)
    }
}
