//! Managed Lustre.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::long_running::{self, Work};
use super::{compute, kms};
use crate::catalog::locations;
use crate::timeline::Delay;
use crate::wire::names::{self, Labels};
use crate::wire::{
    ApiError, Call, Code, Int64, Reply, Result, Route, enumeration, message, page, reply, require,
};
use crate::world::{World, under};

#[rustfmt::skip]
pub const ROUTES: &[Route] = &[
    Route::new("GET /v1/projects/*/locations/*/instances", list).query(&["filter", "orderBy", "pageSize", "pageToken"]),
    Route::new("POST /v1/projects/*/locations/*/instances", create).query(&["instanceId", "requestId"]),
    Route::new("GET /v1/projects/*/locations/*/instances/*", get),
    Route::new("PATCH /v1/projects/*/locations/*/instances/*", patch).query(&["updateMask", "requestId"]),
    Route::new("DELETE /v1/projects/*/locations/*/instances/*", delete).query(&["force", "requestId"]),
    Route::new("GET /v1/projects/*/locations/*/operations/*", get_operation),
];

/// By MB/s for each TiB: the least size in GiB, which is the step too.
const STEPS: [(u64, u64); 4] = [(125, 72_000), (250, 36_000), (500, 18_000), (1000, 9000)];

enumeration! {
    State { Active, Creating, Deleting, Updating }
}

message! {
    Instance {
        name: String,
        filesystem: String,
        capacity_gib: Int64,
        per_unit_storage_throughput: Int64,
        network: String,
        kms_key: String,
        labels: Labels,
        state: State,
        mount_point: String,
        create_time: String,
    }
    InstanceList { instances: Vec<Instance>, next_page_token: String }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Lustre(BTreeMap<String, Instance>);

impl Lustre {
    pub fn inventory(&self) -> impl Iterator<Item = String> {
        self.0.keys().map(|name| format!("//lustre.googleapis.com/{name}"))
    }

    pub fn is_on(&self, network: &str) -> bool {
        self.0.values().any(|instance| instance.network == network)
    }

    /// Ends the operation that runs on it.
    pub fn settle(&mut self, name: &str) -> Result<Value> {
        let instance = self.find(name)?;
        if instance.state == State::Deleting {
            self.0.remove(name);
            return Ok(long_running::empty());
        }
        instance.state = State::Active;
        Ok(long_running::packed("google.cloud.lustre.v1.Instance", instance))
    }

    fn find(&mut self, name: &str) -> Result<&mut Instance> {
        self.0
            .get_mut(name)
            .ok_or_else(|| Code::NotFound.because(format!("Resource '{name}' was not found")))
    }

    fn idle(&mut self, name: &str) -> Result<Instance> {
        let busy = || {
            Code::Aborted
                .because(format!("Unable to queue the operation: another is running on '{name}'."))
        };
        Some(self.find(name)?.clone())
            .filter(|instance| instance.state == State::Active)
            .ok_or_else(busy)
    }
}

fn parent_in(call: &Call) -> String {
    let [project, location] = call.params();
    format!("projects/{project}/locations/{location}")
}

fn name_in(call: &Call) -> String {
    format!("{}/instances/{}", parent_in(call), call.params::<3>()[2])
}

fn check(instance: &Instance) -> Result<()> {
    let (Int64(gib), Int64(throughput)) =
        (instance.capacity_gib, instance.per_unit_storage_throughput);
    let found = STEPS.into_iter().find(|(offered, _)| *offered == throughput);
    let (_, step) =
        found.ok_or_else(|| ApiError::invalid(format!("Invalid throughput {throughput}.")))?;
    require!(gib > 0 && gib.is_multiple_of(step), "The capacity must be a multiple of {step} GiB.");
    names::check_labels(&instance.labels)
}

fn start(world: &mut World, call: &Call, instance: Instance, delay: Delay) -> Result<Reply> {
    let operation = format!("{}/operations/{}", parent_in(call), world.time.operation_id());
    let work = Work::Lustre(instance.name.clone());
    world.lustre.0.insert(instance.name.clone(), instance);
    long_running::start(world, operation, delay, work)
}

fn create(world: &mut World, call: &mut Call) -> Result<Reply> {
    let ([project, zone], id) = (call.params(), call.query_text("instanceId"));
    let (name, asked) = (name_in(call) + &id, call.json::<Instance>()?);
    let Instance { filesystem, network, .. } = &asked;
    require!(locations::region_of_zone(&zone).is_some(), "Location {zone} is not a zone.");
    require!(names::is_name(&id, 63), "Invalid instance id {id:?}.");
    require!(
        names::is_name(filesystem, 8) && !filesystem.contains('-'),
        "Invalid file system name {filesystem:?}."
    );
    check(&asked)?;
    require!(
        *network == compute::network_name(&project, network),
        "The network must be given by its full name."
    );
    require!(
        world.compute.may_use_networks_of(&project, names::project_of(network)),
        "Network {network} is not shared with project {project}."
    );
    let range = compute::peering_ranges(&world.compute, network).next();
    let Some((range, _)) = range.filter(|_| world.peerings.user_of(network, None).is_some()) else {
        let message = format!("Network {network} has no private service access connection.");
        return Err(Code::FailedPrecondition.because(message));
    };
    kms::require_use(world, &asked.kms_key, &project, "gcp-sa-lustre", &zone)?;
    if world.lustre.0.contains_key(&name) {
        return Err(Code::AlreadyExists.because(format!("Resource '{name}' already exists")));
    }
    // Each has a /23.
    let address = Ipv4Addr::from(u32::from(range.addr()) + 512 * world.lustre.0.len() as u32 + 3);
    let (mount_point, create_time) = (format!("{address}@tcp:/{filesystem}"), world.time.stamp());
    let instance = Instance { name, state: State::Creating, mount_point, create_time, ..asked };
    start(world, call, instance, Delay::CreateLustre)
}

fn patch(world: &mut World, call: &mut Call) -> Result<Reply> {
    let (asked, mut instance) = (call.json::<Instance>()?, world.lustre.idle(&name_in(call))?);
    for path in call.query_all("updateMask").flat_map(|mask| mask.split(',')) {
        match path {
            "labels" => instance.labels.clone_from(&asked.labels),
            "capacity_gib" | "capacityGib" => {
                require!(
                    asked.capacity_gib.0 >= instance.capacity_gib.0,
                    "The capacity cannot be decreased."
                );
                instance.capacity_gib = asked.capacity_gib;
            }
            _ => return Err(ApiError::invalid(format!("The field {path:?} cannot be updated."))),
        }
    }
    check(&instance)?;
    start(world, call, Instance { state: State::Updating, ..instance }, Delay::UpdatePool)
}

fn delete(world: &mut World, call: &mut Call) -> Result<Reply> {
    let instance = world.lustre.idle(&name_in(call))?;
    start(world, call, Instance { state: State::Deleting, ..instance }, Delay::DeleteShare)
}

fn get(world: &mut World, call: &mut Call) -> Result<Reply> {
    reply(world.lustre.find(&name_in(call))?)
}

fn list(world: &mut World, call: &mut Call) -> Result<Reply> {
    require!(call.query_text("filter").is_empty(), "The sandbox does not filter instances.");
    let parent = parent_in(call);
    let prefix = parent.strip_suffix('-').map_or(format!("{parent}/"), str::to_owned);
    let size = call.query_number("pageSize")?.unwrap_or(0);
    let (instances, next_page_token) =
        page(under(&world.lustre.0, &prefix), &call.query_text("pageToken"), size, 5)?;
    reply(InstanceList { instances: instances.into_iter().cloned().collect(), next_page_token })
}

fn get_operation(world: &mut World, call: &mut Call) -> Result<Reply> {
    long_running::describe(
        world,
        &format!("{}/operations/{}", parent_in(call), call.params::<3>()[2]),
    )
}
