//! Why an operation that GKE accepted fails, and how it says so.
//!
//! The texts for stockouts, spent quota and full reservations are an assumption, from public
//! reports.

use super::model::{
    CanonicalCode, Cluster, Condition, ConditionCode, NodePool, Operation, OperationError,
    OperationType,
};
use super::{StoredCluster, StoredPool};
use crate::catalog::machines;
use crate::faults::{Fault, Faults};
use crate::wire::Code;

pub const SHIELDED_VM: &str = "constraints/compute.requireShieldedVm";
const LACK_OF_CAPACITY: &str = "due to lack of capacity";

fn precondition(message: String) -> Condition {
    Condition { canonical_code: CanonicalCode::FailedPrecondition, message, ..Condition::default() }
}

/// Compute enforces the policy, so GKE learns of it only when it starts a machine.
pub fn check_secure_boot(faults: &Faults, project: &str, pool: &NodePool) -> Result<(), Condition> {
    let shielded = pool.config.shielded_instance_config.as_ref();
    if shielded.is_some_and(|config| config.enable_secure_boot) {
        return Ok(());
    }
    let enforced = faults.read(|fault| match fault {
        Fault::OrgPolicy { constraint, enforced, .. } if constraint == SHIELDED_VM => *enforced,
        _ => None,
    });
    if enforced != Some(true) {
        return Ok(());
    }
    Err(precondition(format!(
        "Google Compute Engine: Not all instances running in IGM. Current errors: \
         [CONDITION_NOT_MET]: Instance creation failed: Constraint {SHIELDED_VM} violated for \
         project projects/{project}. Secure Boot is not enabled in the 'shielded_instance_config' \
         field."
    )))
}

/// A block that was asked for and is taken has become no secondary range.
pub fn check_pod_range(cluster: &Cluster) -> Result<(), Condition> {
    match &cluster.ip_allocation_policy {
        Some(policy) if policy.cluster_secondary_range_name.is_empty() => {
            Err(precondition(format!(
                "Retry budget exhausted (80 attempts): Requested CIDR {} for pods is not available \
                 in network {:?} for cluster",
                policy.cluster_ipv4_cidr_block, cluster.network
            )))
        }
        _ => Ok(()),
    }
}

fn has_tpus(pool: &StoredPool) -> bool {
    machines::machine(&pool.resource.config.machine_type).is_some_and(|found| found.tpus.is_some())
}

pub fn tpu_shortage(pool: &StoredPool, is_reserved: bool) -> Option<Condition> {
    let place = if is_reserved { " in your reservation" } else { "" };
    has_tpus(pool).then(|| Condition {
        code: ConditionCode::GceStockout,
        canonical_code: CanonicalCode::ResourceExhausted,
        message: format!(
            "TPU: the nodes (in pool {}) cannot be created now {LACK_OF_CAPACITY}{place}. They \
             will be created asynchronously once capacity is available.",
            pool.resource.name
        ),
    })
}

/// GKE keeps the request for a new TPU pool queued, although its operation has failed.
pub fn stays_queued(pool: &StoredPool, failure: &Condition) -> bool {
    has_tpus(pool) && failure.message.contains(LACK_OF_CAPACITY)
}

pub fn stockout_met<'a>(
    faults: &'a Faults,
    cluster: &StoredCluster,
    pool_id: Option<&str>,
) -> Option<&'a Fault> {
    let mut pools =
        cluster.pools.iter().filter(|pool| pool_id.is_none_or(|id| id == pool.resource.name));
    let (pool, zone) = pools.find_map(|pool| Some((pool, pool.missing.keys().next()?)))?;
    let found =
        faults.find(|fault| super::supply::limits(fault, &pool.resource, zone).then_some(fault));
    found.map(|(_, fault)| fault)
}

/// Puts a stockout in its fault's own words, and gives the status code that goes with them.
pub fn reword(
    faults: &Faults,
    cluster: &StoredCluster,
    pool_id: Option<&str>,
    failure: &mut Condition,
) -> Option<i32> {
    if failure.code != ConditionCode::GceStockout {
        return None;
    }
    let Fault::Stockout { message, code, condition, .. } = stockout_met(faults, cluster, pool_id)?
    else {
        return None;
    };
    if message.is_none() && code.is_none() {
        return None;
    }
    *failure = Condition {
        code: condition.unwrap_or_default(),
        canonical_code: CanonicalCode::Unspecified,
        message: message.clone().unwrap_or_else(|| failure.message.clone()),
    };
    Some(code.unwrap_or(Code::ResourceExhausted as i32))
}

pub fn report(operation: &mut Operation, failure: Condition, code: Option<i32>) {
    let usual = match failure.canonical_code {
        CanonicalCode::ResourceExhausted => Code::ResourceExhausted,
        CanonicalCode::FailedPrecondition => Code::FailedPrecondition,
        CanonicalCode::Internal | CanonicalCode::Unspecified => Code::Internal,
    };
    let message = failure.message.clone();
    operation.status_message.clone_from(&message);
    operation.error = Some(OperationError { code: code.unwrap_or(usual as i32), message });
    let has_hint = usual != Code::Internal || failure.code != ConditionCode::Unspecified;
    *conditions_of(operation) = Vec::from_iter(has_hint.then_some(failure));
}

pub fn conditions_of(operation: &mut Operation) -> &mut Vec<Condition> {
    match operation.operation_type {
        OperationType::CreateCluster => &mut operation.cluster_conditions,
        _ => &mut operation.nodepool_conditions,
    }
}
