//! A network's private connection to Google's services. It bears no mark, and is known as ours by
//! the range that it uses.

use async_trait::async_trait;
use google_cloud_compute_v1::model::NetworksRemovePeeringRequest;
use http::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::compute;
use super::leftovers::{self, Leftovers};
use super::network::Network;
use crate::cloud::{Api, Fault, FaultClass};
use crate::record::ResourceId;
use crate::resources::kind::standard;
use crate::resources::{
    Context, Declaration, Found, Kind, Mark, NETWORK_ADMIN, ObservedState, Permissions, Purpose,
    Started, When,
};

const CONNECTIONS: &str = "v1/services/servicenetworking.googleapis.com/connections";
/// What Compute calls the connection's side in the network.
pub const PEERING: &str = "servicenetworking-googleapis-com";

#[derive(Serialize, Deserialize)]
pub struct Peering {
    pub project: String,
    pub network: String,
    /// The name of the reserved address range.
    pub range: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Connections {
    connections: Vec<Value>,
}

impl Peering {
    fn vpc(&self) -> Network {
        Network { project: self.project.clone(), name: self.network.clone() }
    }

    /// All else of ours has left it by now. What is still there would keep it, and may need the peering.
    async fn require_empty_network(&self, cx: &Context) -> Result<(), Fault> {
        let network = self.vpc();
        let mut holders = network.get(cx.google()).await?.unwrap_or_default().subnetworks;
        holders.extend(Leftovers::find(cx.google(), &self.project, &network.path()).await?.others);
        if holders.is_empty() {
            return Ok(());
        }
        Err(leftovers::held_by(
            FaultClass::Invalid,
            "it is not removed by force while its network",
            &holders,
        ))
    }

    /// This API knows a project only by its number.
    async fn network_path(&self, cx: &Context) -> Result<String, Fault> {
        Ok(compute::network_path(&cx.google().project_number(&self.project).await?, &self.network))
    }
}

async fn post(cx: &Context, path: &str, body: Value) -> Started {
    let operation =
        cx.google().rest(Api::ServiceNetworking, Method::POST, path, Some(&body)).await?;
    standard(operation, Api::ServiceNetworking)
}

#[async_trait]
impl Kind for Peering {
    const KIND: &'static str = "peering";
    const PERMISSIONS: Permissions = &[
        ("compute.networks", "removePeering"),
        ("servicenetworking.operations", "get"),
        ("servicenetworking.services", "addPeering deleteConnection get"),
    ];
    type Config = ();
    type Live = ();

    fn id(&self) -> ResourceId {
        ResourceId::new(Self::KIND, &self.network)
    }

    fn declare(&self, _: Option<&()>) -> Declaration {
        Declaration::in_project(Api::ServiceNetworking, &self.project).checks(
            When::ToCreate,
            "servicenetworking.services.addPeering",
            NETWORK_ADMIN,
        )
    }

    async fn observe(&self, cx: &Context, _: Option<&()>) -> Found<()> {
        // Service Networking does not answer a plain 404 for a network that is not there.
        let Some(network) = self.vpc().get(cx.google()).await? else { return Ok(None) };
        // Once it is cut, it holds nothing, whatever the producer still lists.
        let is_peered =
            network.peerings.iter().any(|peering| peering.name.as_deref() == Some(PEERING));
        if cx.call.purpose == Purpose::Remove && !is_peered {
            return Ok(None);
        }
        let path = format!("{CONNECTIONS}?network={}", self.network_path(cx).await?);
        let found: Connections =
            cx.google().rest(Api::ServiceNetworking, Method::GET, &path, None).await?;
        Ok(found.connections.first().map(|connection| {
            let ranges = connection["reservedPeeringRanges"].as_array();
            let is_ours = ranges.is_some_and(|ranges| ranges.contains(&json!(self.range)));
            let mark = if is_ours { cx.call.owner.mark() } else { Mark::None };
            ((), ObservedState { mark, ..ObservedState::default() })
        }))
    }

    async fn create(&self, cx: &Context, _: &()) -> Started {
        let network = self.network_path(cx).await?;
        post(cx, CONNECTIONS, json!({"network": network, "reservedPeeringRanges": [self.range]}))
            .await
    }

    async fn delete(&self, cx: &Context, _: &()) -> Started {
        if cx.call.forces {
            self.require_empty_network(cx).await?;
            let remove = cx.google().networks().await?.remove_peering().set_project(&self.project);
            let remove = remove.set_network(&self.network).set_request_id(cx.call.token);
            let body = NetworksRemovePeeringRequest::new().set_name(PEERING);
            return compute::started(&self.project, remove.set_body(body).send().await);
        }
        let body = json!({"consumerNetwork": self.network_path(cx).await?});
        post(cx, &format!("{CONNECTIONS}/{PEERING}"), body).await
    }
}
