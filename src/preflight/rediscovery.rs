//! Reads back from the cloud the choices that a lost record held.

use ipnet::IpNet;

use crate::cloud::{Fault, FaultClass, Google, short_name};
use crate::record::{CapacityChoice, Choices, Record, Source};
use crate::resources::google::free_range::Need;
use crate::resources::google::pool::LivePool;
use crate::spec::Capacity;
use crate::stages::parts::pools::asked_pools;
use crate::stages::{Inputs, fallback, parts};

pub async fn choices(google: &Google, record: &Record) -> Result<Choices, Fault> {
    let (inputs, mut choices) = (Inputs::of(record), record.choices.clone());
    for read in
        [pools(google, &inputs, &mut choices).await, volumes(google, &inputs, &mut choices).await]
    {
        // Nothing can have been made with an API that is off.
        read.or_else(|fault| match fault.class {
            FaultClass::ApiDisabled { .. } => Ok(()),
            _ => Err(fault),
        })?;
    }
    Ok(choices)
}

async fn pools(google: &Google, inputs: &Inputs<'_>, choices: &mut Choices) -> Result<(), Fault> {
    if !inputs.spec.has_cluster() {
        return Ok(());
    }
    let all = inputs.cluster().get(google).await?.map(|cluster| cluster.node_pools);
    let all = Vec::from_iter(all.into_iter().flatten().map(LivePool::new));
    for pool in inputs.spec.node_pools.iter().filter(|pool| pool.slices.is_some()) {
        let numbers = all.iter().filter_map(|live| pool.slice_number(&live.pool.name));
        choices.slices.insert(pool.name.to_string(), numbers.collect());
    }
    let mut found = Vec::new();
    for pool in asked_pools(&Inputs { choices, ..inputs.of_team(None) }) {
        let Some(live) = all.iter().find(|live| live.pool.name == *pool.name) else { continue };
        let zones = Vec::from_iter(live.pool.locations.iter().filter_map(|zone| zone.parse().ok()));
        let bought = pool.capacity.iter().find(|capacity| is_bought(live, capacity));
        let Some(capacity) = bought.or(pool.capacity.first()).cloned() else { continue };
        let policy = live.pool.placement_policy.as_ref().map(|policy| policy.policy_name.clone());
        // Only a reservation's own policy is a choice. Preflight has looked that up.
        let reserved = choices.capacity.get(&*pool.name).and_then(|it| it.current.policy.clone());
        let policy = reserved.filter(|name| policy.as_deref().map(short_name) == Some(name));
        choices.zones.insert(pool.name.to_string(), zones.clone());
        let current = Source { capacity, zones, policy };
        let (machine_type, untried, attempts) = (pool.machine_type, Vec::new(), Vec::new());
        found.push((pool.name, CapacityChoice { machine_type, current, untried, attempts }));
    }
    for (name, choice) in found {
        fallback::choose(inputs.spec, choices, &name, choice);
    }
    Ok(())
}

fn is_bought(live: &LivePool, capacity: &Capacity) -> bool {
    match capacity {
        Capacity::Reserved(reservation) => live.reservation() == Some(&reservation.reference()),
        Capacity::Spot => live.config.spot,
        Capacity::FlexStart => live.is_flex_start(),
        Capacity::Queued => live.is_queued(),
        Capacity::OnDemand => {
            !live.shape().interruptible && !live.is_queued() && live.reservation().is_none()
        }
    }
}

async fn volumes(google: &Google, inputs: &Inputs<'_>, choices: &mut Choices) -> Result<(), Fault> {
    for volume in Vec::from_iter(inputs.spec.storage.shares()) {
        let (at, name) = (parts::filestore::address(inputs, &volume.name), volume.name.to_string());
        let Some(live) = at.find(google).await? else { continue };
        let is_keelways = short_name(&live.name) == at.instance_id();
        match live.name.split('/').nth(3).filter(|_| is_keelways) {
            Some(location) => choices.volume_locations.insert(name.clone(), location.to_owned()),
            None => choices.volume_locations.remove(&name),
        };
        let range = live.networks.first().and_then(|it| it.reserved_ip_range.parse::<IpNet>().ok());
        let block =
            range.and_then(|it| IpNet::new(it.addr(), Need::Filestore.prefix_length()).ok());
        match block.filter(|_| inputs.network().project == inputs.project()) {
            Some(block) => choices.filestore_ranges.insert(name, block.trunc()),
            None => choices.filestore_ranges.remove(&name),
        };
    }
    Ok(())
}
