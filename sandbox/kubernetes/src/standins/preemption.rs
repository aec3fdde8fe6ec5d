//! Whom Kueue evicts for a workload. It takes quota back only for one that then borrows nothing.

use std::cmp::Reverse;

use serde_json::Value;

use super::flavors::{Fit, Request};
use crate::object::Object;

pub fn priority(workload: &Value) -> i64 {
    workload.at("/spec/priority").as_i64().unwrap_or(0)
}

/// The `podSetAssignments` and those of `holders` that must go, or why it waits.
pub fn make_room<'a>(
    request: &Request,
    holders: Vec<&'a Value>,
) -> Result<(Vec<Value>, Vec<&'a Value>), String> {
    let as_it_is = request.assign(&holders);
    let avoids_borrowing =
        request.queue.text("/spec/flavorFungibility/preference") == "PreemptionOverBorrowing";
    let evicting = match &as_it_is {
        Ok(fit) if !(fit.borrows && avoids_borrowing) => None,
        Ok(_) => evict(request, &holders, false),
        Err(_) => evict(request, &holders, false).or_else(|| evict(request, &holders, true)),
    };
    match evicting {
        Some((fit, victims)) => Ok((fit.assignments, victims)),
        None => as_it_is.map(|fit| (fit.assignments, Vec::new())),
    }
}

fn queue_of(workload: &Value) -> &str {
    workload.text("/status/admission/clusterQueue")
}

/// Other queues' work first, then the lowest priority, then the last admitted.
fn evict<'a>(
    request: &Request,
    holders: &[&'a Value],
    may_borrow: bool,
) -> Option<(Fit, Vec<&'a Value>)> {
    let is_own = |holder: &Value| queue_of(holder) == request.queue.name();
    let mut candidates = holders.to_vec();
    candidates.retain(|holder| {
        let policy = if is_own(holder) { "withinClusterQueue" } else { "reclaimWithinCohort" };
        let allowed = match request.queue.at("/spec/preemption")[policy].as_str() {
            Some("Any") => true,
            Some("Never") | None => false,
            Some(_) => priority(holder) < priority(request.workload),
        };
        allowed && (is_own(holder) || !may_borrow)
    });
    candidates.sort_by_key(|holder| {
        let admitted = holder.condition("QuotaReserved").text("/lastTransitionTime");
        (is_own(holder), priority(holder), Reverse(admitted))
    });
    let fit_beside =
        |staying: &[&Value]| request.assign(staying).ok().filter(|fit| may_borrow || !fit.borrows);
    let (mut staying, mut victims) = (holders.to_vec(), Vec::new());
    for candidate in candidates {
        if !is_own(candidate) && !request.is_borrower(candidate, &staying) {
            continue;
        }
        staying.retain(|holder| holder.uid() != candidate.uid());
        victims.push(candidate);
        let Some(mut fit) = fit_beside(&staying) else { continue };
        // Those that need not have gone come back.
        victims.reverse();
        victims.retain(|victim| {
            staying.push(victim);
            let found = fit_beside(&staying).map(|still| fit = still);
            found.is_none() && staying.pop().is_some()
        });
        return Some((fit, victims));
    }
    None
}
