//! GKE: clusters, node pools and their operations.

mod attachments;
mod autopilot;
mod capacity_rules;
mod cluster_rules;
mod clusters;
mod failures;
mod fleet;
mod local_ssds;
mod maintenance;
mod model;
mod operations;
mod pool_rules;
mod pools;
mod sizes;
mod supply;
mod upkeep;
mod view;

use std::collections::{BTreeMap, BTreeSet};

use keelway_sandbox_kubernetes::Endpoints;
use serde::{Deserialize, Serialize};

pub use failures::SHIELDED_VM;
pub use fleet::GATEWAY_ROUTES;
pub use model::ConditionCode;
pub use operations::{Handover, apply, settle};
pub use sizes::{add_node, get_instance_group, list_instance_groups};
pub use upkeep::{end_repairs, start_upkeep};

use crate::catalog::locations::{self, Region};
use crate::wire::{ApiError, Call, Code, Result, Route, names};
use model::{Cluster, NodePool};

/// The official clients send these retired parameters, empty.
const RETIRED: &[&str] = &["projectId", "zone", "clusterId", "nodePoolId", "operationId"];

#[rustfmt::skip]
pub const ROUTES: &[Route] = &[
    Route::new("GET /v1/projects/*/locations/*/serverConfig", clusters::server_config).query(RETIRED),
    Route::new("GET /v1/projects/*/locations/*/operations", operations::list).query(RETIRED),
    Route::new("GET /v1/projects/*/locations/*/operations/*", operations::get).query(RETIRED),
    Route::new("POST /v1/projects/*/locations/*/clusters", clusters::create),
    Route::new("GET /v1/projects/*/locations/*/clusters", clusters::list).query(RETIRED),
    Route::new("GET /v1/projects/*/locations/*/clusters/*:fetchClusterUpgradeInfo", maintenance::upgrade_info).query(&["version"]),
    Route::new("GET /v1/projects/*/locations/*/clusters/*", clusters::get).query(RETIRED),
    Route::new("PUT /v1/projects/*/locations/*/clusters/*", clusters::update),
    Route::new("DELETE /v1/projects/*/locations/*/clusters/*", clusters::delete).query(RETIRED),
    Route::new("POST /v1/projects/*/locations/*/clusters/*:setResourceLabels", clusters::set_labels),
    Route::new("POST /v1/projects/*/locations/*/clusters/*:setMaintenancePolicy", maintenance::set_policy),
    Route::new("POST /v1/projects/*/locations/*/clusters/*/nodePools", pools::create),
    Route::new("GET /v1/projects/*/locations/*/clusters/*/nodePools", pools::list).query(RETIRED),
    Route::new("GET /v1/projects/*/locations/*/clusters/*/nodePools/*", pools::get).query(RETIRED),
    Route::new("PUT /v1/projects/*/locations/*/clusters/*/nodePools/*", pools::update),
    Route::new("DELETE /v1/projects/*/locations/*/clusters/*/nodePools/*", pools::delete).query(RETIRED),
    Route::new("POST /v1/projects/*/locations/*/clusters/*/nodePools/*:setAutoscaling", pools::set_autoscaling),
    Route::new("POST /v1/projects/*/locations/*/clusters/*/nodePools/*:setSize", pools::set_size),
    Route::new("POST /v1/projects/*/locations/*/clusters/*/nodePools/*:setManagement", pools::set_management),
    Route::new("POST /v1beta1/projects/*/locations/*/clusters/*/nodePools", pools::create_beta),
    Route::new("GET /v1beta1/projects/*/locations/*/clusters/*/nodePools/*", pools::get_beta).query(RETIRED),
];

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Gke {
    clusters: BTreeMap<String, StoredCluster>,
    operations: BTreeMap<String, model::Operation>,
    /// The machines of each reservation.
    #[serde(default)]
    pub reserved: BTreeMap<String, u32>,
    /// Clusters whose Kubernetes side has yet to hear of a change.
    #[serde(skip)]
    stale: BTreeSet<String>,
    /// Clusters whose Kubernetes side is being told now.
    #[serde(skip)]
    handing_over: BTreeSet<String>,
}

#[derive(Clone, Serialize, Deserialize)]
struct StoredCluster {
    project: String,
    /// Without its pools and addresses, which a read fills in.
    resource: Cluster,
    pools: Vec<StoredPool>,
    /// The secondary range that GKE added to the subnet, and will take away.
    own_pod_range: Option<String>,
    running: Vec<operations::Work>,
    #[serde(skip)]
    endpoints: Option<Endpoints>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct StoredPool {
    resource: NodePool,
    /// Gives a new pool of an old name instance groups of other names, as on GKE.
    made: String,
    /// Running nodes by zone. Empty until the pool has been made.
    nodes: supply::Counts,
    /// Nodes that are wanted too, but met a stockout. It has no zeros.
    #[serde(default)]
    missing: supply::Counts,
}

/// A cluster that `kubectl` could reach.
pub struct Reachable<'a> {
    pub context: String,
    pub endpoints: &'a Endpoints,
    pub by_ip: bool,
}

impl Gke {
    pub fn resume(&mut self) {
        self.stale = self.clusters.keys().cloned().collect();
    }

    pub fn inventory(&self) -> impl Iterator<Item = String> {
        self.clusters.iter().flat_map(|(name, cluster)| {
            let pools = cluster.pools.iter();
            let pools = pools.map(move |pool| format!("{name}/nodePools/{}", pool.resource.name));
            let membership = cluster.resource.fleet.as_ref().map(|fleet| fleet.membership.clone());
            pools
                .chain([name.clone()])
                .map(|name| format!("//container.googleapis.com/{name}"))
                .chain(membership)
        })
    }

    /// A cluster on the subnet, or on that one of its secondary ranges.
    pub fn user_of(&self, subnet: &str, range: Option<&str>) -> Option<String> {
        let uses = |cluster: &Cluster| {
            let policy = cluster.ip_allocation_policy.as_ref();
            let ranges = policy
                .map(|p| [&*p.cluster_secondary_range_name, &*p.services_secondary_range_name]);
            cluster.network_config.subnetwork == subnet
                && range.is_none_or(|range| ranges.is_some_and(|ranges| ranges.contains(&range)))
        };
        let (name, _) = self.clusters.iter().find(|(_, cluster)| uses(&cluster.resource))?;
        Some(format!("//container.googleapis.com/{name}"))
    }

    pub fn reachable(&self) -> impl Iterator<Item = Reachable<'_>> {
        self.clusters.values().filter_map(
            |StoredCluster { project, resource, endpoints, .. }| {
                Some(Reachable {
                    context: format!("gke_{project}_{}_{}", resource.location, resource.name),
                    endpoints: endpoints.as_ref()?,
                    by_ip: resource.ip_endpoint_open(),
                })
            },
        )
    }

    fn cluster(&self, name: &str) -> Result<&StoredCluster> {
        self.clusters.get(name).ok_or_else(|| not_found(name))
    }

    /// A cluster whose pools are its owner's to see and change.
    fn standard_cluster(&self, name: &str) -> Result<&StoredCluster> {
        let cluster = self.cluster(name)?;
        autopilot::refuse_pools(&cluster.resource)?;
        Ok(cluster)
    }
}

impl StoredCluster {
    fn pool(&self, id: &str) -> Result<&StoredPool> {
        let found = self.pools.iter().find(|pool| pool.resource.name == id);
        found.ok_or_else(|| {
            Code::NotFound.because(format!("Not found: node pool {id:?} not found."))
        })
    }

    fn pool_mut(&mut self, id: &str) -> Option<&mut StoredPool> {
        self.pools.iter_mut().find(|pool| pool.resource.name == id)
    }
}

fn not_found(name: &str) -> ApiError {
    let is_zonal = name.split('/').nth(3).is_some_and(|place| locations::region(place).is_none());
    let name = if is_zonal { &name.replace("/locations/", "/zones/") } else { name };
    Code::NotFound.because(format!("Not found: {name}."))
}

fn region_of(location: &str) -> Result<&'static Region> {
    let unknown = || ApiError::invalid(format!("Location {location:?} does not exist."));
    locations::region_of(location).ok_or_else(unknown)
}

fn cluster_in(call: &Call) -> String {
    let [project, location, id] = call.params();
    format!("projects/{project}/locations/{location}/clusters/{id}")
}

/// What the names in a list start with; the location `-` stands for all.
fn list_prefix(call: &Call) -> Result<String> {
    let [project, location] = call.params();
    if location == "-" {
        return Ok(format!("projects/{project}/"));
    }
    region_of(&location)?;
    Ok(format!("projects/{project}/locations/{location}/"))
}

/// GKE's links say `zones` for a zonal cluster.
fn link(project: &str, location: &str, rest: &str) -> String {
    let kind = if locations::region(location).is_some() { "locations" } else { "zones" };
    format!("https://container.googleapis.com/v1/projects/{project}/{kind}/{location}/{rest}")
}

fn project_region(cluster_name: &str) -> (&str, Option<&'static str>) {
    let location = cluster_name.split('/').nth(3).unwrap_or_default();
    (names::project_of(cluster_name), locations::region_of(location).map(|region| region.name))
}
