//! The life of a GKE operation.
//!
//! It is started by a call, applied when its time is up, and settled once the cluster's
//! Kubernetes side has been told. So whoever sees it done also finds the nodes there.

use keelway_sandbox_kubernetes::{ClusterView, Endpoints};
use serde::{Deserialize, Serialize};

use super::model::{
    CanonicalCode, Cluster, Condition, ConditionCode, NodePool, Operation, OperationStatus,
    OperationType, Status,
};
use super::{Gke, StoredCluster, failures, link, list_prefix, not_found, upkeep, view};
use crate::api::{compute, projects};
use crate::faults::{Fault, Faults};
use crate::timeline::{Delay, Job, Timeline};
use crate::wire::{Call, Code, Reply, Result, message, names, reply};
use crate::world::{World, under};

const MAX_PER_CLUSTER: usize = 100;

message! {
    OperationList { operations: Vec<Operation> }
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Change {
    CreateCluster,
    UpdateCluster(Box<Cluster>),
    DeleteCluster,
    CreatePool(String),
    UpdatePool {
        pool: Box<NodePool>,
        resize: bool,
    },
    DeletePool(String),
    Repair,
    /// To this version.
    AutoUpgrade(String),
}

impl Change {
    fn pool(&self) -> Option<&str> {
        match self {
            Self::CreatePool(id) | Self::DeletePool(id) => Some(id),
            Self::UpdatePool { pool, .. } => Some(&pool.name),
            Self::CreateCluster
            | Self::UpdateCluster(_)
            | Self::DeleteCluster
            | Self::Repair
            | Self::AutoUpgrade(_) => None,
        }
    }

    fn status_meanwhile(&self) -> Status {
        match self {
            Self::CreateCluster | Self::CreatePool(_) => Status::Provisioning,
            Self::UpdateCluster(_)
            | Self::UpdatePool { .. }
            | Self::Repair
            | Self::AutoUpgrade(_) => Status::Reconciling,
            Self::DeleteCluster | Self::DeletePool(_) => Status::Stopping,
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Work {
    pub operation: String,
    pub change: Change,
    applied: bool,
    failure: Option<Condition>,
    /// The failure's status code, if a fault has named one.
    #[serde(default)]
    code: Option<i32>,
}

/// News for the Kubernetes side, and the operations that end when it has arrived.
pub struct Handover {
    cluster: String,
    operations: Vec<String>,
    pub id: String,
    /// `None` when the cluster is to go.
    pub view: Option<ClusterView>,
}

pub fn new_etag(time: &mut Timeline) -> String {
    format!("{:x}", time.unique())
}

pub fn check_etag(given: &str, current: &str) -> Result<()> {
    if given.is_empty() || given == current {
        return Ok(());
    }
    Err(Code::Aborted
        .because("The etag does not match: the resource has changed since it was read."))
}

/// Operations on different pools may overlap; one on the cluster itself runs alone.
pub(super) fn require_idle(cluster: &StoredCluster, pool: Option<&str>) -> Result<()> {
    let clashes =
        |work: &&Work| pool.zip(work.change.pool()).is_none_or(|(ours, theirs)| ours == theirs);
    if let Some(work) = cluster.running.iter().find(clashes) {
        let id = names::last_segment(&work.operation);
        let message = match work.change {
            Change::CreateCluster | Change::DeleteCluster => {
                "Cluster is currently being created, deleted, updated or repaired and cannot be updated.".into()
            }
            Change::UpdateCluster(_) => {
                format!("Operation {id} is currently operating on the cluster. Please wait and try again once it is done.")
            }
            _ => format!("Cluster is running incompatible operation {id}."),
        };
        return Err(Code::FailedPrecondition.because(message));
    }
    Ok(())
}

pub(super) fn require_pool_idle(world: &World, cluster: &StoredCluster, pool: &str) -> Result<()> {
    require_idle(cluster, Some(pool))?;
    let lowered = world.faults.find(|fault| match fault {
        Fault::PoolOperations(most) => Some(*most),
        _ => None,
    });
    if cluster.running.len() < lowered.map_or(MAX_PER_CLUSTER, |(_, most)| most) {
        return Ok(());
    }
    if let Some((armed, _)) = lowered {
        armed.fire();
    }
    Err(Code::ResourceExhausted
        .because("The cluster has exceeded its concurrent operations quota."))
}

pub fn start(
    world: &mut World,
    name: &str,
    kind: OperationType,
    delay: Delay,
    change: Change,
) -> Result<Reply> {
    let cluster = world.gke.clusters.get_mut(name).ok_or_else(|| not_found(name))?;
    let mut target = format!("clusters/{}", cluster.resource.name);
    match change.pool().and_then(|id| cluster.pool_mut(id)) {
        Some(pool) => {
            target = format!("{target}/nodePools/{}", pool.resource.name);
            pool.resource.status = change.status_meanwhile();
        }
        None => cluster.resource.status = change.status_meanwhile(),
    }
    let id = world.time.operation_id();
    let (project, location) = (&cluster.project, &cluster.resource.location);
    let number = projects::number(project).to_string();
    let resource = Operation {
        zone: location.clone(),
        location: location.clone(),
        operation_type: kind,
        status: OperationStatus::Running,
        self_link: link(&number, location, &format!("operations/{id}")),
        target_link: link(&number, location, &target),
        start_time: world.time.stamp(),
        name: id.clone(),
        ..Operation::default()
    };
    let operation = format!("projects/{project}/locations/{location}/operations/{id}");
    world.gke.operations.insert(operation.clone(), resource.clone());
    world.time.schedule(delay, Job::Gke { cluster: name.to_owned(), operation: operation.clone() });
    cluster.running.push(Work { operation, change, applied: false, failure: None, code: None });
    reply(resource)
}

pub fn apply(world: &mut World, name: &str, operation: &str) {
    let gke = &mut world.gke;
    let Some(work) = gke.work(name, operation) else { return };
    // It has met a stockout already, and has now given up.
    if work.failure.is_some() {
        work.applied = true;
        gke.stale.insert(name.to_owned());
        return;
    }
    let change = work.change.clone();
    let pool = change.pool().map(str::to_owned);
    let mut failure = gke.make(&world.faults, name, change, new_etag(&mut world.time)).err();
    let failed = gke.clusters.get(name).filter(|_| failure.is_some());
    let code = failed.zip(failure.as_mut()).and_then(|(cluster, failure)| {
        failures::reword(&world.faults, cluster, pool.as_deref(), failure)
    });
    let stockout =
        failed.and_then(|cluster| failures::stockout_met(&world.faults, cluster, pool.as_deref()));
    let mut is_over = true;
    if let Some(Fault::Stockout { retry_seconds: Some(seconds), .. }) = stockout
        && let Some(shown) = gke.operations.get_mut(operation)
    {
        failures::conditions_of(shown).extend(failure.clone());
        let job = Job::Gke { cluster: name.to_owned(), operation: operation.to_owned() };
        world.time.schedule(Delay::Seconds(*seconds), job);
        is_over = false;
    }
    if let Some(work) = gke.work(name, operation) {
        (work.applied, work.failure, work.code) = (is_over, failure, code);
    }
    gke.stale.insert(name.to_owned());
}

impl Gke {
    fn work(&mut self, name: &str, operation: &str) -> Option<&mut Work> {
        self.clusters.get_mut(name)?.running.iter_mut().find(|work| work.operation == operation)
    }

    fn make(
        &mut self,
        faults: &Faults,
        name: &str,
        change: Change,
        etag: String,
    ) -> std::result::Result<(), Condition> {
        if let Change::UpdatePool { pool, .. } = &change {
            self.check_surge(name, pool)?;
        }
        let Some(cluster) = self.clusters.get_mut(name) else { return Ok(()) };
        match change {
            Change::CreateCluster => {
                failures::check_pod_range(&cluster.resource)?;
                let ids: Vec<_> =
                    cluster.pools.iter().map(|pool| pool.resource.name.clone()).collect();
                // One pool's failure does not keep the others from starting.
                let outcomes: Vec<_> =
                    ids.iter().map(|id| self.start_nodes(faults, name, id)).collect();
                return outcomes.into_iter().collect();
            }
            Change::CreatePool(id) => return self.start_nodes(faults, name, &id),
            Change::UpdateCluster(new) => {
                cluster.resource = Cluster { status: Status::Reconciling, etag, ..*new };
            }
            Change::UpdatePool { pool: new, resize } => {
                let Ok(old) = cluster.pool(&new.name) else { return Ok(()) };
                let count = |zone: &String| {
                    old.target(zone).filter(|_| !resize).unwrap_or(new.initial_node_count)
                };
                let nodes = new.locations.iter().map(|zone| (zone.clone(), count(zone))).collect();
                let outcome = self.run_nodes(faults, name, &new.name, nodes);
                // A stockout comes only after the instance groups have been changed.
                if outcome.as_ref().is_err_and(|failure| failure.code != ConditionCode::GceStockout)
                {
                    return outcome;
                }
                if let Some(pool) = self.clusters.get_mut(name).and_then(|c| c.pool_mut(&new.name))
                {
                    pool.resource = NodePool { status: Status::Reconciling, etag, ..*new };
                }
                return outcome;
            }
            Change::AutoUpgrade(version) => {
                for pool in cluster.pools.iter_mut().map(|pool| &mut pool.resource) {
                    if pool.management.as_ref().is_some_and(|managed| managed.auto_upgrade) {
                        pool.version.clone_from(&version);
                        pool.etag.clone_from(&etag);
                    }
                }
                cluster.resource.current_master_version = version;
                cluster.resource.etag = etag;
            }
            Change::DeletePool(id) => cluster.pools.retain(|pool| pool.resource.name != id),
            Change::DeleteCluster | Change::Repair => {}
        }
        Ok(())
    }

    fn start_nodes(
        &mut self,
        faults: &Faults,
        name: &str,
        id: &str,
    ) -> std::result::Result<(), Condition> {
        let Ok(pool) = self.cluster(name).and_then(|cluster| cluster.pool(id)) else {
            return Ok(());
        };
        failures::check_secure_boot(faults, names::project_of(name), &pool.resource)?;
        let NodePool { locations, initial_node_count, .. } = &pool.resource;
        let nodes = locations.iter().map(|zone| (zone.clone(), *initial_node_count)).collect();
        self.run_nodes(faults, name, id, nodes)
    }

    /// At most one at a time for each cluster, so that news cannot overtake older news.
    pub fn take_handovers(&mut self) -> Vec<Handover> {
        let ready: Vec<_> =
            self.stale.extract_if(.., |name| !self.handing_over.contains(name)).collect();
        let handover = |name: String| {
            let cluster = self.clusters.get(&name)?;
            let applied = || cluster.running.iter().filter(|work| work.applied);
            let going = applied().any(|work| matches!(work.change, Change::DeleteCluster));
            self.handing_over.insert(name.clone());
            Some(Handover {
                cluster: name,
                operations: applied().map(|work| work.operation.clone()).collect(),
                id: cluster.resource.id.clone(),
                view: (!going).then(|| view::of_cluster(cluster)),
            })
        };
        ready.into_iter().filter_map(handover).collect()
    }
}

/// Ends a handover, with where the cluster now answers or why it does not.
pub fn settle(
    world: &mut World,
    handover: &Handover,
    outcome: std::result::Result<Option<Endpoints>, String>,
) {
    world.gke.handing_over.remove(&handover.cluster);
    let Some(mut cluster) = world.gke.clusters.remove(&handover.cluster) else { return };
    let broken =
        outcome.map(|endpoints| cluster.endpoints = endpoints).err().map(|cause| Condition {
            code: ConditionCode::Unspecified,
            canonical_code: CanonicalCode::Internal,
            message: format!("The sandbox could not run the cluster's Kubernetes API: {cause}"),
        });
    let ended =
        cluster.running.extract_if(.., |work| handover.operations.contains(&work.operation));
    for Work { operation, change, failure, code, .. } in ended.collect::<Vec<_>>() {
        let failure = failure.or_else(|| broken.clone());
        if matches!(change, Change::CreateCluster) && cluster.resource.has_workload_identity() {
            world.iam.workload_pools.insert(format!("{}.svc.id.goog", cluster.project));
        }
        set_statuses(&mut cluster, &change, failure.as_ref());
        if let Some(operation) = world.gke.operations.get_mut(&operation) {
            (operation.status, operation.end_time) = (OperationStatus::Done, world.time.stamp());
            if let Some(failure) = failure {
                failures::report(operation, failure, code);
            }
        }
    }
    if handover.view.is_some() {
        world.gke.clusters.insert(handover.cluster.clone(), cluster);
    } else {
        leave_network(world, &cluster);
    }
    upkeep::start_upkeep(world);
}

fn leave_network(
    world: &mut World,
    StoredCluster { project, resource, own_pod_range, .. }: &StoredCluster,
) {
    let Cluster { name, id, locations, network_config, .. } = resource;
    if let Some(range) = own_pod_range {
        compute::remove_range(world, &network_config.subnetwork, range);
    }
    let leaks = world
        .faults
        .read(|fault| matches!(fault, Fault::Leak { cluster } if cluster == name).then_some(()));
    if let (Some(()), Some(zone)) = (leaks, locations.first()) {
        let network = &network_config.network;
        compute::leak(
            world,
            &compute::Leak { project, zone, network, cluster: name, cluster_id: id },
        );
    }
}

fn set_statuses(cluster: &mut StoredCluster, change: &Change, failure: Option<&Condition>) {
    let status = |exists: bool| if exists { Status::Running } else { Status::Error };
    let message = failure.map(|failure| failure.message.clone()).unwrap_or_default();
    let creates_cluster = matches!(change, Change::CreateCluster);
    if change.pool().is_none() {
        let exists = !(creates_cluster && failure.is_some());
        cluster.resource.status = status(exists);
        cluster.resource.status_message = if exists { String::new() } else { message.clone() };
        cluster.resource.conditions = failure.filter(|_| !exists).cloned().into_iter().collect();
    }
    for pool in &mut cluster.pools {
        if creates_cluster || change.pool() == Some(&pool.resource.name) {
            // A pool that could not be made stays; a failed change leaves a working pool as it was.
            let whole = !pool.nodes.is_empty() && pool.missing.is_empty();
            let partly = !whole && pool.size() > 0;
            let queued = matches!(change, Change::CreatePool(_))
                && failure.is_some_and(|failure| failures::stays_queued(pool, failure));
            pool.resource.status = match (queued, partly) {
                (true, _) => Status::Provisioning,
                (false, true) => Status::RunningWithError,
                (false, false) => status(whole),
            };
            pool.resource.status_message = if whole { String::new() } else { message.clone() };
            pool.resource.conditions = failure.filter(|_| !whole).cloned().into_iter().collect();
        }
    }
}

pub fn get(world: &mut World, call: &mut Call) -> Result<Reply> {
    let [project, location, id] = call.params();
    let name = format!("projects/{project}/locations/{location}/operations/{id}");
    reply(world.gke.operations.get(&name).ok_or_else(|| not_found(&name))?)
}

pub fn list(world: &mut World, call: &mut Call) -> Result<Reply> {
    let found = under(&world.gke.operations, &list_prefix(call)?);
    reply(OperationList { operations: found.map(|(_, operation)| operation.clone()).collect() })
}
