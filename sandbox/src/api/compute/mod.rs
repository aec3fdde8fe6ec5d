//! Compute Engine: networking, disks, placement policies, and what each zone offers.

mod addresses;
mod balancers;
mod disks;
mod endpoint_groups;
mod firewalls;
mod leaks;
mod networks;
mod offerings;
mod operations;
mod placement;
mod ranges;
mod reservations;
mod routers;
mod routes;
mod service_balancers;
mod shared_vpc;
mod subnetworks;

use std::collections::{BTreeMap, BTreeSet};

use keelway_sandbox_kubernetes::Attachments;
use regex::Regex;
use serde::{Deserialize, Serialize};

pub use addresses::peering_ranges;
pub use balancers::{delete_balancer, ensure_balancer};
pub use disks::create_disk;
pub use leaks::{Leak, leak};
pub use networks::create_default_network;
pub use operations::finish;
pub use placement::policy_name;
pub use ranges::free_range;
pub use service_balancers::{delete_service_balancer, ensure_service_balancer};
pub use subnetworks::{Subnetwork, add_pod_range, check_free, ranges_in_use, remove_range};

use crate::catalog::locations::{self, Region};
use crate::wire::{ApiError, Call, Code, Result, Route, message, names};

const WRITE: &[&str] = &["requestId"];
const LIST: &[&str] = &["maxResults", "pageToken", "returnPartialSuccess"];

#[rustfmt::skip]
pub const ROUTES: &[Route] = &[
    Route::new("POST /compute/v1/projects/*/global/networks", networks::insert).query(WRITE),
    Route::new("GET /compute/v1/projects/*/global/networks/*", networks::get),
    Route::new("PATCH /compute/v1/projects/*/global/networks/*", networks::patch).query(WRITE),
    Route::new("DELETE /compute/v1/projects/*/global/networks/*", networks::delete).query(WRITE),
    Route::new("POST /compute/v1/projects/*/global/networks/*/removePeering", networks::remove_peering).query(WRITE),
    Route::new("GET /compute/v1/projects/*/global/routes", routes::list).query(&["filter", "maxResults", "pageToken"]),
    Route::new("POST /compute/v1/projects/*/regions/*/subnetworks", subnetworks::insert).query(WRITE),
    Route::new("GET /compute/v1/projects/*/regions/*/subnetworks/*", subnetworks::get),
    Route::new("PATCH /compute/v1/projects/*/regions/*/subnetworks/*", subnetworks::patch).query(WRITE),
    Route::new("DELETE /compute/v1/projects/*/regions/*/subnetworks/*", subnetworks::delete).query(WRITE),
    Route::new("POST /compute/v1/projects/*/regions/*/subnetworks/*/setPrivateIpGoogleAccess", subnetworks::set_google_access).query(WRITE),
    Route::new("POST /compute/v1/projects/*/regions/*/routers", routers::insert).query(WRITE),
    Route::new("GET /compute/v1/projects/*/regions/*/routers", routers::list).query(LIST),
    Route::new("GET /compute/v1/projects/*/regions/*/routers/*", routers::get),
    Route::new("PATCH /compute/v1/projects/*/regions/*/routers/*", routers::patch).query(WRITE),
    Route::new("DELETE /compute/v1/projects/*/regions/*/routers/*", routers::delete).query(WRITE),
    Route::new("POST /compute/v1/projects/*/global/firewalls", firewalls::insert).query(WRITE),
    Route::new("GET /compute/v1/projects/*/global/firewalls", firewalls::list).query(LIST),
    Route::new("GET /compute/v1/projects/*/global/firewalls/*", firewalls::get),
    Route::new("PATCH /compute/v1/projects/*/global/firewalls/*", firewalls::patch).query(WRITE),
    Route::new("DELETE /compute/v1/projects/*/global/firewalls/*", firewalls::delete).query(WRITE),
    Route::new("POST /compute/v1/projects/*/global/addresses", addresses::insert).query(WRITE),
    Route::new("GET /compute/v1/projects/*/global/addresses", addresses::list).query(LIST),
    Route::new("GET /compute/v1/projects/*/global/addresses/*", addresses::get),
    Route::new("DELETE /compute/v1/projects/*/global/addresses/*", addresses::delete).query(WRITE),
    Route::new("GET /compute/v1/projects/*/global/backendServices/*", balancers::get_backend_service),
    Route::new("GET /compute/v1/projects/*/aggregated/networkEndpointGroups", endpoint_groups::list_everywhere).query(LIST),
    Route::new("DELETE /compute/v1/projects/*/zones/*/networkEndpointGroups/*", endpoint_groups::delete).query(WRITE),
    Route::new("POST /compute/beta/projects/*/regions/*/resourcePolicies", placement::insert).query(WRITE),
    Route::new("GET /compute/beta/projects/*/regions/*/resourcePolicies/*", placement::get),
    Route::new("DELETE /compute/beta/projects/*/regions/*/resourcePolicies/*", placement::delete).query(WRITE),
    Route::new("POST /compute/v1/projects/*/zones/*/disks", disks::insert).query(WRITE),
    Route::new("GET /compute/v1/projects/*/aggregated/disks", disks::list_everywhere).query(&["filter", "maxResults", "pageToken"]),
    Route::new("GET /compute/v1/projects/*/zones/*/disks/*", disks::get),
    Route::new("GET /compute/v1/projects/*/regions/*/disks/*", disks::get),
    Route::new("DELETE /compute/v1/projects/*/zones/*/disks/*", disks::delete).query(WRITE),
    Route::new("DELETE /compute/v1/projects/*/regions/*/disks/*", disks::delete).query(WRITE),
    Route::new("GET /compute/v1/projects/*/getXpnHost", shared_vpc::get_host),
    Route::new("POST /compute/v1/projects/*/enableXpnHost", shared_vpc::enable_host).query(WRITE),
    Route::new("POST /compute/v1/projects/*/enableXpnResource", shared_vpc::attach).query(WRITE),
    Route::new("GET /compute/v1/projects/*/global/operations/*", operations::get_global),
    Route::new("GET /compute/v1/projects/*/regions/*/operations/*", operations::get_regional),
    Route::new("GET /compute/v1/projects/*/zones/*/operations/*", operations::get_zonal),
    Route::new("POST /compute/v1/projects/*/global/operations/*/wait", operations::get_global),
    Route::new("POST /compute/v1/projects/*/regions/*/operations/*/wait", operations::get_regional),
    Route::new("POST /compute/v1/projects/*/zones/*/reservations", reservations::insert),
    Route::new("GET /compute/v1/projects/*/zones/*/reservations/*", reservations::get),
    Route::new(
        "GET /compute/v1/projects/*/zones/*/reservations/*/reservationBlocks/*",
        reservations::get_block,
    ),
    Route::new(
        "GET /compute/v1/projects/*/zones/*/reservations/*/reservationBlocks/*/reservationSubBlocks/*",
        reservations::get_sub_block,
    ),
    Route::new("GET /compute/v1/projects/*", offerings::get_project),
    Route::new("GET /compute/v1/projects/*/regions/*", offerings::get_region),
    Route::new("GET /compute/v1/projects/*/zones/*/machineTypes/*", offerings::get_machine),
    Route::new("GET /compute/v1/projects/*/zones/*/acceleratorTypes/*", offerings::get_accelerator),
    Route::new("GET /compute/v1/projects/*/zones/*/instanceGroupManagers", super::container::list_instance_groups).query(&["maxResults", "pageToken"]),
    Route::new("GET /compute/v1/projects/*/zones/*/instanceGroupManagers/*", super::container::get_instance_group),
];

message! {
    /// Of a subnet or a firewall rule. Nothing is logged either way.
    LogConfig { enable: Option<bool> }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Compute {
    networks: BTreeMap<String, networks::Network>,
    subnetworks: BTreeMap<String, Subnetwork>,
    routers: BTreeMap<String, routers::Router>,
    firewalls: BTreeMap<String, firewalls::Firewall>,
    addresses: BTreeMap<String, addresses::Address>,
    policies: BTreeMap<String, placement::ResourcePolicy>,
    #[serde(default)]
    reservations: BTreeMap<String, reservations::Reservation>,
    balancers: BTreeMap<String, balancers::Balancer>,
    backend_services: BTreeMap<String, balancers::BackendService>,
    /// Those that no load balancer has.
    #[serde(default)]
    endpoint_groups: BTreeMap<String, endpoint_groups::EndpointGroup>,
    #[serde(default)]
    service_balancers: BTreeMap<String, service_balancers::ServiceBalancer>,
    #[serde(default, deserialize_with = "disks::load")]
    disks: BTreeMap<String, disks::Disk>,
    /// By cluster id.
    #[serde(default)]
    attachments: BTreeMap<String, Attachments>,
    /// Shared VPC's host projects, by id.
    hosts: BTreeSet<String>,
    host_by_project: BTreeMap<String, String>,
    operations: BTreeMap<String, operations::Stored>,
    /// The operation that each request id started.
    requests: BTreeMap<String, String>,
    /// Resources with an operation under way.
    busy: BTreeSet<String>,
}

impl Compute {
    pub fn inventory(&self) -> impl Iterator<Item = String> {
        let names = self
            .networks
            .keys()
            .chain(self.subnetworks.keys())
            .chain(self.routers.keys())
            .chain(self.firewalls.keys())
            .chain(self.addresses.keys())
            .chain(self.policies.keys())
            .chain(self.reservations.keys())
            .chain(self.disks.keys())
            .chain(self.endpoint_groups.keys())
            .chain(service_balancers::parts(self))
            .chain(balancers::parts(self));
        names.map(|name| format!("//compute.googleapis.com/{name}"))
    }

    pub fn network_count(&self, project: &str) -> u64 {
        crate::world::under(&self.networks, &format!("projects/{project}/")).count() as u64
    }

    fn require_ready(&self, name: &str) -> Result<()> {
        if self.busy.contains(name) {
            let message = format!("The resource '{name}' is not ready");
            return Err(ApiError::invalid(message).legacy("resourceNotReady"));
        }
        Ok(())
    }

    pub fn ready_network(&self, name: &str) -> Result<&networks::Network> {
        self.require_ready(name)?;
        find(&self.networks, name)
    }

    pub fn ready_subnetwork(&self, name: &str) -> Result<&Subnetwork> {
        self.require_ready(name)?;
        find(&self.subnetworks, name)
    }
}

const LINK_PREFIX: &str = "https://www.googleapis.com/compute/v1/";

pub fn link(name: &str) -> String {
    format!("{LINK_PREFIX}{name}")
}

/// The relative name behind a URL, or behind a path that may leave out the project.
pub fn relative(project: &str, reference: &str) -> String {
    match reference.find("projects/") {
        Some(start) => reference[start..].to_owned(),
        None => format!("projects/{project}/{reference}"),
    }
}

/// Other APIs also take a network's bare name.
pub fn network_name(project: &str, reference: &str) -> String {
    if reference.contains('/') {
        return relative(project, reference);
    }
    format!("projects/{project}/global/networks/{reference}")
}

/// As [`network_name`], for a subnet.
pub fn subnet_name(project: &str, region: &str, reference: &str) -> String {
    if reference.contains('/') {
        return relative(project, reference);
    }
    format!("projects/{project}/regions/{region}/subnetworks/{reference}")
}

pub fn not_found(name: &str) -> ApiError {
    Code::NotFound.because(format!("The resource '{name}' was not found")).legacy("notFound")
}

fn find<'a, T>(map: &'a BTreeMap<String, T>, name: &str) -> Result<&'a T> {
    map.get(name).ok_or_else(|| not_found(name))
}

fn invalid(field: &str, value: &str, why: &str) -> ApiError {
    ApiError::invalid(format!("Invalid value for field '{field}': '{value}'. {why}"))
        .legacy("invalid")
}

fn known_region(name: &str) -> Result<&'static Region> {
    locations::region(name).ok_or_else(|| invalid("region", name, "Unknown region."))
}

/// The name that a new member of `collection` will have, if it is valid and free.
fn new_name<T>(map: &BTreeMap<String, T>, collection: &str, id: &str) -> Result<String> {
    if !names::is_name(id, 63) {
        let rule = "Must be a match of regex '(?:[a-z](?:[-a-z0-9]{0,61}[a-z0-9])?)'";
        return Err(invalid("resource.name", id, rule));
    }
    let name = format!("{collection}/{id}");
    if map.contains_key(&name) {
        let message = format!("The resource '{name}' already exists");
        return Err(Code::AlreadyExists.because(message).legacy("alreadyExists"));
    }
    Ok(name)
}

/// The network that a new resource names.
fn parent_network(compute: &Compute, project: &str, reference: &str) -> Result<String> {
    let name = relative(project, reference);
    if !name.starts_with(&format!("projects/{project}/global/networks/")) {
        return Err(invalid("resource.network", reference, "The URL is malformed."));
    }
    compute.ready_network(&name)?;
    Ok(name)
}

/// A list's `filter`, whose expression must match the whole of that field.
fn filter_on(field: &str, call: &mut Call) -> Result<Regex> {
    let (filter, form) = (call.query_text("filter"), format!("{field} eq "));
    let expression = if filter.is_empty() { Some(".*") } else { filter.strip_prefix(&form) };
    let pattern = expression.map(|expression| format!("^(?:{})$", expression.trim_matches('"')));
    pattern.and_then(|pattern| Regex::new(&pattern).ok()).ok_or_else(|| {
        invalid("filter", &filter, &format!("The sandbox filters only by: {form}REGEX"))
    })
}
