//! The routes that Compute makes by itself: to the internet, to each subnet range, and to peers.

use std::collections::BTreeMap;

use super::{filter_on, link, subnetworks};
use crate::wire::{Call, Reply, Result, message, page, reply};
use crate::world::{World, under};

message! {
    RouteList { kind: String, items: Vec<Route>, next_page_token: String }
    Route {
        kind: String,
        name: String,
        network: String,
        dest_range: String,
        next_hop_gateway: String,
        next_hop_network: String,
        next_hop_peering: String,
    }
}

pub fn list(world: &mut World, call: &mut Call) -> Result<Reply> {
    let [project] = call.params();
    let (mut routes, wanted) = (BTreeMap::new(), filter_on("network", call)?);
    let prefix = format!("projects/{project}/");
    let networks = under(&world.compute.networks, &prefix);
    for (network, _) in networks.filter(|(network, _)| wanted.is_match(&link(network))) {
        let mut add = |prefix: &str, dest_range: String, hop: Route| {
            let hash = crc32c::crc32c(format!("{network} {dest_range}").as_bytes());
            let (kind, name) = ("compute#route".into(), format!("{prefix}-route-{hash:08x}"));
            routes.insert(
                name.clone(),
                Route { kind, name, network: link(network), dest_range, ..hop },
            );
        };
        let gateway = link(&format!("projects/{project}/global/gateways/default-internet-gateway"));
        add("default", "0.0.0.0/0".into(), Route { next_hop_gateway: gateway, ..Route::default() });
        for (_, subnet) in subnetworks::of_network(&world.compute, network) {
            for range in subnet.ranges() {
                add(
                    "default",
                    range.clone(),
                    Route { next_hop_network: link(network), ..Route::default() },
                );
            }
        }
        for (range, peering) in world.filestore.peered_ranges(network) {
            add(
                "peering",
                range.to_string(),
                Route { next_hop_peering: peering, ..Route::default() },
            );
        }
    }
    let size = call.query_number("maxResults")?.unwrap_or(0);
    let (items, next_page_token) =
        page(routes.into_iter(), &call.query_text("pageToken"), size, 10)?;
    reply(RouteList { kind: "compute#routeList".into(), items, next_page_token })
}
