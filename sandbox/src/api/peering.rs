//! Service Networking: a network's private connection to Google's services.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::long_running::{self, Work};
use super::{compute, projects, service_usage};
use crate::faults::Fault;
use crate::timeline::Delay;
use crate::wire::{ApiError, Call, Code, Reply, Result, Route, message, names, reply, require};
use crate::world::World;

#[rustfmt::skip]
pub const ROUTES: &[Route] = &[
    Route::new("GET /v1/services/servicenetworking.googleapis.com/connections", list).query(&["network"]),
    Route::new("POST /v1/services/servicenetworking.googleapis.com/connections", create),
    Route::new("POST /v1/services/servicenetworking.googleapis.com/connections/servicenetworking-googleapis-com", delete),
    Route::new("GET /v1/operations/*", get_operation),
];

pub const PEERING: &str = "servicenetworking-googleapis-com";

message! {
    Connection { network: String, reserved_peering_ranges: Vec<String>, peering: String, service: String }
    ConnectionList { connections: Vec<Connection> }
    DeleteRequest { consumer_network: String }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Peerings {
    ranges_by_network: BTreeMap<String, Vec<String>>,
}

fn full_name(network: &str) -> String {
    format!("//servicenetworking.googleapis.com/{network}/connections/{PEERING}")
}

impl Peerings {
    pub fn inventory(&self) -> impl Iterator<Item = String> {
        self.ranges_by_network.keys().map(|network| full_name(network))
    }

    /// The network's connection, if it has one, and on that range if one is given.
    pub fn user_of(&self, network: &str, range: Option<&String>) -> Option<String> {
        let ranges = self.ranges_by_network.get(network)?;
        range.is_none_or(|range| ranges.contains(range)).then(|| full_name(network))
    }

    /// False if the network has no connection.
    pub fn remove(&mut self, network: &str) -> bool {
        self.ranges_by_network.remove(network).is_some()
    }

    fn describe(&self, network: &str) -> Option<Connection> {
        let number = projects::number(names::project_of(network)).to_string();
        Some(Connection {
            network: compute::network_name(&number, names::last_segment(network)),
            reserved_peering_ranges: self.ranges_by_network.get(network)?.clone(),
            peering: PEERING.into(),
            service: "services/servicenetworking.googleapis.com".into(),
        })
    }
}

/// This API names a network by its project's number.
fn resolve(world: &mut World, given: &str) -> Result<String> {
    let (number, id) = (names::project_of(given), names::last_segment(given));
    require!(
        number.parse::<u64>().is_ok() && given == compute::network_name(number, id),
        "The network {given:?} must have the form projects/NUMBER/global/networks/NAME."
    );
    let project = projects::resolve(world, number)?;
    service_usage::require_enabled(world, &project, "servicenetworking")?;
    let network = compute::network_name(&project, id);
    world.compute.ready_network(&network).map_err(|error| ApiError::invalid(error.message))?;
    Ok(network)
}

fn start(world: &mut World, work: Work) -> Result<Reply> {
    let name = format!("operations/pssn.{:x}", world.time.unique());
    long_running::start(world, name, Delay::Peering, work)
}

fn list(world: &mut World, call: &mut Call) -> Result<Reply> {
    let network = resolve(world, &call.query_text("network"))?;
    reply(ConnectionList { connections: world.peerings.describe(&network).into_iter().collect() })
}

fn create(world: &mut World, call: &mut Call) -> Result<Reply> {
    let Connection { network, reserved_peering_ranges: ranges, .. } = call.json()?;
    let network = resolve(world, &network)?;
    require!(!ranges.is_empty(), "At least one allocated range must be given.");
    start(world, Work::Connect { network, ranges })
}

fn delete(world: &mut World, call: &mut Call) -> Result<Reply> {
    let network = resolve(world, &call.json::<DeleteRequest>()?.consumer_network)?;
    start(world, Work::Disconnect { network })
}

fn get_operation(world: &mut World, call: &mut Call) -> Result<Reply> {
    let [id] = call.params();
    long_running::describe(world, &format!("operations/{id}"))
}

/// A network takes one change to its peerings at a time.
fn require_turn(world: &World, name: &str) -> Result<()> {
    let other = world.faults.find(|fault| match fault {
        Fault::PeeringChange { network, times } if network == names::last_segment(name) => {
            Some(*times)
        }
        _ => None,
    });
    let Some((armed, _)) = other.filter(|(armed, times)| armed.times_fired() < *times) else {
        return Ok(());
    };
    armed.fire();
    Err(Code::FailedPrecondition.because(
        "There is a peering operation in progress on the local or peer network. Try again later.",
    ))
}

pub fn connect(world: &mut World, network: String, ranges: Vec<String>) -> Result<Value> {
    require_turn(world, &network)?;
    let allocated: Vec<_> =
        compute::peering_ranges(&world.compute, &network).map(|(_, name)| name).collect();
    if let Some(range) = ranges.iter().find(|range| !allocated.contains(range)) {
        let message = format!("Allocated IP range '{range}' not found in network.");
        return Err(Code::FailedPrecondition.because(message));
    }
    let current = world.peerings.ranges_by_network.entry(network.clone()).or_default();
    if current.iter().any(|range| !ranges.contains(range)) {
        return Err(Code::FailedPrecondition.because(
            "Cannot modify allocated ranges in CreateConnection. Please use UpdateConnection.",
        ));
    }
    *current = ranges;
    let connection = world.peerings.describe(&network).unwrap_or_default();
    Ok(long_running::packed("google.cloud.servicenetworking.v1.Connection", connection))
}

pub fn disconnect(world: &mut World, network: &str) -> Result<Value> {
    require_turn(world, network)?;
    let id = names::last_segment(network);
    let producer = world
        .faults
        .read(|fault| matches!(fault, Fault::Producer { network } if network == id).then_some(()));
    if producer.is_some() || world.filestore.uses_peering_of(network) || world.lustre.is_on(network)
    {
        return Err(Code::FailedPrecondition.because(
            "Failed to delete connection; Producer services (e.g. CloudSQL, Cloud Memstore, etc.) \
             are still using this connection.",
        ));
    }
    world.peerings.remove(network);
    Ok(long_running::empty())
}
