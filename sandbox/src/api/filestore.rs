//! Filestore. Instances are made through its API or by a cluster's CSI driver, and outlive the cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use keelway_sandbox_kubernetes::{ShareRequest, ShareState};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{compute, service_usage};
use crate::catalog::locations;
use crate::timeline::{Delay, Job};
use crate::wire::names::{self, Labels};
use crate::wire::{
    ApiError, Call, Code, Int64, Reply, Result, Route, enumeration, message, page, reply, require,
};
use crate::world::{World, under};

pub const ROUTES: &[Route] = &[
    Route::new("GET /v1/projects/*/locations/*/instances", list).query(&[
        "filter",
        "pageSize",
        "pageToken",
        "orderBy",
    ]),
    Route::new("POST /v1/projects/*/locations/*/instances", create).query(&["instanceId"]),
    Route::new("GET /v1/projects/*/locations/*/instances/*", get),
    Route::new("DELETE /v1/projects/*/locations/*/instances/*", delete).query(&["force"]),
    Route::new("POST /v1/projects/*/locations/*/instances/*/snapshots", add_snapshot)
        .query(&["snapshotId"]),
    Route::new("GET /v1/projects/*/locations/*/operations/*", get_operation),
];

const SHARE: &str = "vol1";
const PEERING: &str = "filestore-peer";
/// Where Filestore looks first for a range. Like Google's, it is no promise.
const USUAL_SPACE: Ipv4Net = Ipv4Net::new_assert(Ipv4Addr::new(10, 96, 0, 0), 11);
const DOCKER: Ipv4Net = Ipv4Net::new_assert(Ipv4Addr::new(172, 17, 0, 0), 16);
/// Zonal and regional instances have a lower band of sizes, which ends here, and an upper one.
const LOWER_BAND_GIB: u64 = 10_239;

enumeration! {
    State { Creating, Ready, Deleting }
    ConnectMode { DirectPeering = 1, PrivateServiceAccess = 2 }
    AddressMode { ModeIpv4 = 1 }
    Tier { Standard = 1, Premium = 2, BasicHdd = 3, BasicSsd = 4, Enterprise = 6, Zonal = 7, Regional = 8 }
    Protocol { NfsV3 = 1 }
}

message! {
    Instance {
        name: String,
        state: State,
        tier: Tier,
        protocol: Protocol,
        create_time: String,
        kms_key_name: String,
        labels: Labels,
        file_shares: [FileShare; 1],
        networks: [Attachment; 1],
    }
    FileShare { name: String, capacity_gb: Int64 }
    Attachment { network: String, modes: Vec<AddressMode>, connect_mode: ConnectMode, reserved_ip_range: String, ip_addresses: [String; 1] }
    InstanceList { instances: Vec<Instance>, next_page_token: String }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Filestore {
    instances: BTreeMap<String, Instance>,
    /// Whether each is done.
    operations: BTreeMap<String, bool>,
    /// By instance, the operation that is making it.
    #[serde(default)]
    creations: BTreeMap<String, String>,
    /// The instances that have snapshots.
    #[serde(default)]
    snapshotted: BTreeSet<String>,
}

fn key(project: &str, location: &str, instance: &str) -> String {
    format!("projects/{project}/locations/{location}/instances/{instance}")
}

impl Filestore {
    pub fn finish_create(&mut self, name: &str) {
        if let Some(instance) = self.instances.get_mut(name) {
            instance.state = State::Ready;
        }
        self.operations.extend(self.creations.remove(name).map(|operation| (operation, true)));
    }

    pub fn finish_delete(&mut self, name: &str, operation: &str) {
        self.instances.remove(name);
        self.snapshotted.remove(name);
        self.operations.insert(operation.to_owned(), true);
    }

    pub fn user_of(&self, network: &str) -> Option<String> {
        self.on_network(network)
            .next()
            .map(|instance| format!("//file.googleapis.com/{}", instance.name))
    }

    pub fn uses_peering_of(&self, network: &str) -> bool {
        self.on_network(network)
            .any(|instance| instance.networks[0].connect_mode == ConnectMode::PrivateServiceAccess)
    }

    /// The range of each instance that peers with the network directly, and that peering's name.
    pub fn peered_ranges(&self, network: &str) -> impl Iterator<Item = (Ipv4Net, String)> {
        let attachments = self.on_network(network).map(|instance| &instance.networks[0]);
        let direct = attachments.filter(|each| each.connect_mode == ConnectMode::DirectPeering);
        direct.filter_map(|each| Some((each.reserved_ip_range.parse().ok()?, PEERING.to_owned())))
    }

    fn on_network(&self, network: &str) -> impl Iterator<Item = &Instance> {
        self.instances.values().filter(move |instance| {
            let project = names::project_of(&instance.name);
            compute::network_name(project, &instance.networks[0].network) == network
        })
    }

    pub fn inventory(&self) -> impl Iterator<Item = String> {
        self.instances.keys().map(|name| format!("//file.googleapis.com/{name}"))
    }

    fn find(&self, name: &str) -> Result<&Instance> {
        let missing = || Code::NotFound.because(format!("Resource '{name}' was not found"));
        self.instances.get(name).ok_or_else(missing)
    }
}

pub fn ensure_share(world: &mut World, request: &ShareRequest) -> ShareState {
    ensure(world, request).unwrap_or_else(|error| ShareState::Refused(error.message))
}

fn ensure(world: &mut World, request: &ShareRequest) -> Result<ShareState> {
    let ShareRequest { project, zone, capacity_gib, .. } = request;
    service_usage::require_enabled(world, project, "file")?;
    let region = locations::region_of_zone(zone)
        .ok_or_else(|| ApiError::invalid(format!("Location {zone} is not found.")))?;
    let tier = serde_json::from_value(json!(request.tier.to_uppercase().replace('-', "_")));
    let tier = tier.unwrap_or(Tier::Unspecified);
    let location = if is_regional(tier) { region.name } else { zone.as_str() };
    // Only the driver can make a basic HDD instance under 1 TiB.
    check_size(tier, *capacity_gib, 100)?;
    let name = key(project, location, &request.instance);
    let Some(instance) = world.filestore.instances.get_mut(&name) else {
        make_for_claim(world, request, name, tier)?;
        return Ok(ShareState::Creating);
    };
    if instance.state != State::Ready {
        return Ok(ShareState::Creating);
    }
    let Int64(capacity) = &mut instance.file_shares[0].capacity_gb;
    require!(
        !matches!(tier, Tier::Zonal | Tier::Regional)
            || *capacity > LOWER_BAND_GIB
            || *capacity_gib <= LOWER_BAND_GIB,
        "Volume expansion not supported beyond the small {} band.",
        request.tier
    );
    *capacity = (*capacity).max(*capacity_gib);
    let ip = instance.networks[0].ip_addresses[0].clone();
    let share = instance.file_shares[0].name.clone();
    Ok(ShareState::Ready { location: location.to_owned(), ip, share })
}

fn is_regional(tier: Tier) -> bool {
    matches!(tier, Tier::Regional | Tier::Enterprise)
}

fn is_basic(tier: Tier) -> bool {
    !is_regional(tier) && tier != Tier::Zonal
}

fn check_size(tier: Tier, gib: u64, least_hdd: u64) -> Result<()> {
    let sizes = match tier {
        Tier::Standard | Tier::BasicHdd => least_hdd..=65_433,
        Tier::Premium | Tier::BasicSsd => 2560..=65_433,
        Tier::Zonal | Tier::Regional => 1024..=102_400,
        Tier::Enterprise => 1024..=10_240,
        Tier::Unspecified => return Err(ApiError::invalid("Invalid tier.")),
    };
    let (least, most) = (sizes.start(), sizes.end());
    require!(sizes.contains(&gib), "Tier {tier:?} takes from {least} to {most} GiB, not {gib}.");
    let step = match tier {
        Tier::Zonal | Tier::Regional if gib > LOWER_BAND_GIB => 2560,
        Tier::Zonal | Tier::Enterprise => 256,
        _ => 1,
    };
    require!(gib.is_multiple_of(step), "The capacity must be a multiple of {step} GiB.");
    Ok(())
}

fn prefix_length(tier: Tier) -> u8 {
    if is_basic(tier) { 29 } else { 26 }
}

/// The driver picks from the class's block, and keeps clear only of other instances.
fn make_for_claim(
    world: &mut World,
    request: &ShareRequest,
    name: String,
    tier: Tier,
) -> Result<()> {
    let mut attachment = Attachment { network: request.network.clone(), ..Attachment::default() };
    if request.private_service_access {
        attachment.connect_mode = ConnectMode::PrivateServiceAccess;
    } else if let Some(block) = &request.reserved_cidr {
        let block =
            block.parse().map_err(|_| ApiError::invalid(format!("Invalid CIDR {block:?}.")))?;
        let network = compute::network_name(&request.project, &request.network);
        let others: Vec<_> = world.filestore.peered_ranges(&network).collect();
        let range = compute::free_range(Some(block), prefix_length(tier), &others);
        attachment.reserved_ip_range = range.ok_or_else(|| none_free(tier))?.to_string();
    }
    let share = FileShare { name: SHARE.to_owned(), capacity_gb: Int64(request.capacity_gib) };
    let (labels, file_shares, networks) = (request.labels.clone(), [share], [attachment]);
    make(
        world,
        Instance {
            name,
            tier,
            labels,
            file_shares,
            networks,
            kms_key_name: request.key.clone(),
            ..Instance::default()
        },
    )
}

fn none_free(tier: Tier) -> ApiError {
    ApiError::invalid(format!("No /{} is free for the instance.", prefix_length(tier)))
}

fn create(world: &mut World, call: &mut Call) -> Result<Reply> {
    let [project, location] = call.params();
    let name = key(&project, &location, &call.query_text("instanceId"));
    let instance = Instance { name: name.clone(), ..call.json()? };
    let (tier, [share]) = (instance.tier, &instance.file_shares);
    check_size(tier, share.capacity_gb.0, 1024)?;
    let is_zone = locations::region_of_zone(&location).is_some();
    let fits = if is_regional(tier) { locations::region(&location).is_some() } else { is_zone };
    require!(fits, "Tier {tier:?} is not available in location {location}.");
    let is_plain =
        |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit() || letter == '_';
    require!(
        share.name.starts_with(|first: char| first.is_ascii_lowercase())
            && share.name.chars().all(is_plain)
            && share.name.len() <= if is_basic(tier) { 16 } else { 63 },
        "Invalid file share name {:?}.",
        share.name
    );
    require!(instance.networks[0].modes == [AddressMode::ModeIpv4], "The modes must be MODE_IPV4.");
    if world.filestore.instances.contains_key(&name) {
        return Err(Code::AlreadyExists.because(format!("Resource '{name}' already exists")));
    }
    make(world, instance)?;
    let operation =
        format!("projects/{project}/locations/{location}/operations/{}", world.time.operation_id());
    world.filestore.operations.insert(operation.clone(), false);
    world.filestore.creations.insert(name, operation.clone());
    reply(json!({"name": operation, "done": false}))
}

fn make(world: &mut World, mut instance: Instance) -> Result<()> {
    let (name, tier) = (instance.name.clone(), instance.tier);
    let id = name.rsplit('/').next().unwrap_or_default();
    require!(names::is_name(id, 63), "Invalid instance id {id:?}.");
    names::check_labels(&instance.labels)?;
    let (key, location) = (&instance.kms_key_name, name.split('/').nth(3).unwrap_or_default());
    require!(
        key.is_empty() || !is_basic(tier),
        "Basic tiers do not support customer-managed keys."
    );
    super::kms::require_use(world, key, names::project_of(&name), "cloud-filer", location)?;
    let [attachment] = &mut instance.networks;
    let range = connect(world, names::project_of(&name), attachment, tier)?;
    attachment.reserved_ip_range = range.to_string();
    attachment.ip_addresses = [range.hosts().nth(1).unwrap_or(range.addr()).to_string()];
    (instance.state, instance.create_time) = (State::Creating, world.time.stamp());
    world.filestore.instances.insert(name.clone(), instance);
    world.time.schedule(Delay::CreateShare, Job::CreateShare { instance: name });
    Ok(())
}

/// The range that it gets.
fn connect(
    world: &World,
    project: &str,
    attachment: &mut Attachment,
    tier: Tier,
) -> Result<Ipv4Net> {
    let network = compute::network_name(project, &attachment.network);
    world.compute.ready_network(&network)?;
    let owner = names::project_of(&network);
    require!(
        world.compute.may_use_networks_of(project, owner),
        "Network {network} is not shared with project {project}."
    );
    let (asked, length) = (&attachment.reserved_ip_range, prefix_length(tier));
    if attachment.connect_mode == ConnectMode::PrivateServiceAccess {
        require!(
            world.peerings.user_of(&network, None).is_some(),
            "Network {network} has no private service access connection."
        );
        require!(
            !asked.contains('/'),
            "With private service access, the range is an allocation's name."
        );
    } else {
        require!(owner == project, "A Shared VPC network needs PRIVATE_SERVICE_ACCESS.");
        attachment.connect_mode = ConnectMode::DirectPeering;
    }
    let taken = compute::ranges_in_use(world, &network);
    let Ok(range) = asked.parse::<Ipv4Net>() else {
        let mut spaces = [Some(USUAL_SPACE), None].into_iter();
        let range = spaces.find_map(|space| compute::free_range(space, length, &taken));
        return range.ok_or_else(|| none_free(tier));
    };
    require!(
        range.prefix_len() == length && range.trunc() == range,
        "The reserved range must be a /{length}."
    );
    compute::check_free(&world.compute, &network, "reservedIpRange", asked)?;
    let is_clear = |other: &Ipv4Net| !other.contains(&range) && !range.contains(other);
    require!(
        taken.iter().map(|(other, _)| other).chain([&DOCKER]).all(is_clear),
        "The reserved range {range} overlaps with one that is in use."
    );
    Ok(range)
}

/// True once the instance is gone.
pub fn delete_share(world: &mut World, project: &str, location: &str, instance: &str) -> bool {
    let started = start_delete(world, &key(project, location, instance), false);
    started.is_err_and(|error| error.code == Code::NotFound)
}

fn start_delete(world: &mut World, name: &str, force: bool) -> Result<String> {
    let instance = world.filestore.find(name)?.clone();
    if !force && world.filestore.snapshotted.contains(name) {
        let message = format!(
            "Resource '{name}' has nested resources. If the API supports cascading delete, set 'force' to true."
        );
        return Err(Code::FailedPrecondition.because(message));
    }
    if instance.state != State::Ready {
        let message = format!("Unable to queue the operation: another is running on '{name}'.");
        return Err(Code::Aborted.because(message));
    }
    world
        .filestore
        .instances
        .insert(name.to_owned(), Instance { state: State::Deleting, ..instance });
    let parent = name.rsplit_once("/instances/").unwrap_or_default().0;
    let operation = format!("{parent}/operations/{}", world.time.operation_id());
    world.filestore.operations.insert(operation.clone(), false);
    let job = Job::DeleteShare { instance: name.to_owned(), operation: operation.clone() };
    world.time.schedule(Delay::DeleteShare, job);
    Ok(operation)
}

/// Reads `labels.KEY=VALUE` terms joined by `AND`. A value of `*` asks only for the key.
fn label_filter(filter: &str) -> Result<Vec<(&str, &str)>> {
    let terms = filter.split(" AND ").filter(|term| !term.is_empty());
    let parsed = terms.map(|term| {
        let (key, value) = term.trim().strip_prefix("labels.")?.split_once(['=', ':'])?;
        let [key, value] = [key, value].map(|text| text.trim().trim_matches('"'));
        (!value.contains(' ') && !key.ends_with('!')).then_some((key, value))
    });
    parsed.collect::<Option<_>>().ok_or_else(|| {
        ApiError::invalid(format!(
            "The sandbox filters only by labels.KEY=VALUE, not by {filter:?}."
        ))
    })
}

fn list(world: &mut World, call: &mut Call) -> Result<Reply> {
    let [project, location] = call.params();
    require!(
        matches!(&*call.query_text("orderBy"), "" | "name"),
        "The sandbox orders only by name."
    );
    let filter = call.query_text("filter");
    let wanted = label_filter(&filter)?;
    let mut prefix = format!("projects/{project}/locations/");
    if location != "-" {
        prefix = key(&project, &location, "");
    }
    let found = under(&world.filestore.instances, &prefix).filter(|(_, instance)| {
        (wanted.iter()).all(|(key, value)| {
            instance.labels.get(*key).is_some_and(|v| v == value || *value == "*")
        })
    });
    let size = call.query_number("pageSize")?.unwrap_or(0);
    let (instances, next_page_token) = page(found, &call.query_text("pageToken"), size, 5)?;
    reply(InstanceList { instances: instances.into_iter().cloned().collect(), next_page_token })
}

fn get(world: &mut World, call: &mut Call) -> Result<Reply> {
    let [project, location, instance] = call.params();
    reply(world.filestore.find(&key(&project, &location, &instance))?)
}

fn delete(world: &mut World, call: &mut Call) -> Result<Reply> {
    let [project, location, instance] = call.params();
    let force = call.query_text("force") == "true";
    let operation = start_delete(world, &key(&project, &location, &instance), force)?;
    reply(json!({"name": operation, "done": false}))
}

/// Only that the instance has one is kept.
fn add_snapshot(world: &mut World, call: &mut Call) -> Result<Reply> {
    let [project, location, instance] = call.params();
    let name = key(&project, &location, &instance);
    let tier = world.filestore.find(&name)?.tier;
    require!(names::is_name(&call.query_text("snapshotId"), 63), "Invalid snapshot id.");
    require!(
        matches!(tier, Tier::Zonal | Tier::Regional | Tier::Enterprise),
        "Basic tiers have no snapshots."
    );
    world.filestore.snapshotted.insert(name);
    let operation =
        format!("projects/{project}/locations/{location}/operations/{}", world.time.operation_id());
    world.filestore.operations.insert(operation.clone(), true);
    reply(json!({"name": operation, "done": false}))
}

fn get_operation(world: &mut World, call: &mut Call) -> Result<Reply> {
    let [project, location, id] = call.params();
    let name = format!("projects/{project}/locations/{location}/operations/{id}");
    let empty = json!({"@type": "type.googleapis.com/google.protobuf.Empty"});
    match world.filestore.operations.get(&name) {
        Some(true) => reply(json!({"name": name, "done": true, "response": empty})),
        Some(false) => reply(json!({"name": name, "done": false})),
        None => Err(Code::NotFound.because(format!("Resource '{name}' was not found"))),
    }
}
