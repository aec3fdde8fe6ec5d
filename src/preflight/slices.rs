//! Which of a pool's slices stay when it is to have fewer.

use std::collections::BTreeMap;

use super::work::interruptions::{self, Disturbance};
use crate::record::{Record, ResourceId};
use crate::resources::google::pool::Pool;
use crate::resources::{Kind, Provider};
use crate::spec::NodePool;
use crate::stages::Report;
use crate::stages::parts::pools::slice_numbers;

pub async fn choose(provider: &Provider, record: &Record, report: &mut Report) {
    let mut chosen = BTreeMap::new();
    for pool in &record.spec().node_pools {
        let mut numbers = Vec::from_iter(slice_numbers(&report.choices, pool));
        if numbers.len() > pool.slice_count().into() {
            put_dearest_first(provider, record, pool, &mut numbers, report).await;
            numbers.truncate(pool.slice_count().into());
        }
        chosen.extend(
            (numbers != [0]).then(|| (pool.name.to_string(), numbers.into_iter().collect())),
        );
    }
    report.choices.slices = chosen;
}

/// Those that the request gives up come last, so that the choice is the one that its plan showed.
async fn put_dearest_first(
    provider: &Provider,
    record: &Record,
    pool: &NodePool,
    numbers: &mut [u8],
    report: &mut Report,
) {
    let id = |number: &u8| ResourceId::new(Pool::KIND, &pool.slice_name(*number));
    let all = numbers.iter().map(|number| (id(number), Disturbance::Removal)).collect();
    let work = match interruptions::find(provider, record, &all).await {
        Ok(found) => found.interruptions,
        Err(fault) => {
            report.warnings.push(format!(
                "could not tell which slices of pool/{} are idle: {}",
                pool.name, fault.reason
            ));
            Vec::new()
        }
    };
    numbers.sort_by_key(|number| {
        let id = id(number);
        let is_given_up =
            record.consent().is_some_and(|consent| consent.allow_delete.contains(&id));
        let is_busy = work.iter().any(|found| found.cause == id && found.is_work);
        let is_ready = record.inventory.get(&id).is_some_and(|entry| entry.was_ready);
        (is_given_up, !is_busy, !is_ready, *number)
    });
}
