//! Keeps accelerators in the zone of their data, and a pool's slices in the zone of each other.

use crate::record::{Check, Failure, Record, ResourceId};
use crate::resources::Kind;
use crate::resources::google::pool::Pool;
use crate::spec::{NodePool, Volume, Zone, ZonePolicy};
use crate::stages::parts::pools::{asked_pools, stated_name};
use crate::stages::parts::{mounts, volumes};
use crate::stages::{Inputs, Report};

const CROSSING: &str = "reads from there are slower, and billed as traffic between zones";

fn id(pool: &NodePool) -> ResourceId {
    ResourceId::new(Pool::KIND, &pool.name)
}

fn follows_data(pool: &NodePool) -> bool {
    pool.has_accelerators() && pool.zone_policy() == ZonePolicy::OneOf
}

/// The zonal ones, those that hold accelerators to their zone first.
fn zonal<'a>(inputs: &Inputs<'a>) -> Vec<(&'a Volume, Zone)> {
    let all = inputs.spec.storage.volumes.iter();
    let mut found =
        Vec::from_iter(all.filter_map(|volume| Some((volume, volumes::zone(inputs, volume)?))));
    found.sort_by_key(|(volume, _)| (!volume.tier.is_disk(), !volume.tier.holds_zone()));
    found
}

/// Narrows or orders the zones that a pool could use, by what exists. A pool that runs stays where it is.
pub fn narrow(inputs: &Inputs, pool: &NodePool, usable: &mut Vec<Zone>) {
    let zone_of = |pool: &NodePool| {
        inputs
            .choices
            .zones
            .get(&*pool.name)?
            .first()
            .filter(|_| inputs.inventory.contains_key(&id(pool)))
            .cloned()
    };
    let exists = |(volume, _): &(&Volume, Zone)| {
        volume.existing.is_some()
            || inputs.inventory.contains_key(&volumes::holder(inputs, volume).id)
    };
    let of_slices = || {
        let is_sibling =
            |other: &NodePool| stated_name(inputs, &other.name) == stated_name(inputs, &pool.name);
        asked_pools(inputs).into_iter().filter(is_sibling).find_map(|other| zone_of(&other))
    };
    let of_data =
        || zonal(inputs).into_iter().filter(exists).find(|(_, zone)| usable.contains(zone));
    let of_slices =
        (pool.slice_count() > 1).then(of_slices).flatten().filter(|zone| usable.contains(zone));
    let anchor = of_slices
        .map(|zone| (zone, true))
        .or_else(|| of_data().map(|(volume, zone)| (zone, volume.tier.holds_zone())));
    let Some((anchor, holds)) = anchor.filter(|_| follows_data(pool)) else { return };
    usable.sort_by_key(|zone| *zone != anchor);
    if holds && zone_of(pool).is_none_or(|own| own == anchor) {
        usable.truncate(1);
    }
}

/// Once all zones are chosen: takes other zones out of the fallbacks, or says what they would cost.
pub fn check(record: &Record, report: &mut Report) {
    let choices = report.choices.clone();
    let inputs = Inputs { choices: &choices, ..Inputs::of(record) };
    let (data, mut notes) = (zonal(&inputs), Vec::new());
    for pool in asked_pools(&inputs).iter().filter(|pool| pool.has_accelerators()) {
        let Some(choice) = report.choices.capacity.get_mut(&*pool.name) else { continue };
        let (zones, name) = (choice.current.zones.clone(), stated_name(&inputs, &pool.name));
        let is_there = |zone: &Zone| zones == [zone.clone()];
        let holder = data.iter().find(|(volume, zone)| volume.tier.holds_zone() && is_there(zone));
        if let Some((volume, zone)) = holder {
            notes.push(format!("Pool {name} stays in {zone}, where volume {} is", volume.name));
        }
        if holder.is_some() || pool.slice_count() > 1 {
            choice.untried.retain(|source| source.zones == zones);
        }
        let may_move = choice.untried.iter().any(|source| source.zones != zones)
            && !record.inventory.contains_key(&id(pool));
        for (Volume { name: volume, tier, .. }, zone) in &data {
            if is_there(zone) {
                let note = || {
                    format!(
                        "If pool {name} falls back to another zone, volume {volume} stays in {zone}: {CROSSING}"
                    )
                };
                notes.extend(may_move.then(note));
            } else if !tier.is_disk() {
                let warning = format!(
                    "pool/{name} has nodes outside {zone}, the zone of volume {volume}: {CROSSING}"
                );
                if !report.warnings.contains(&warning) {
                    report.warnings.push(warning);
                }
            }
        }
    }
    notes.dedup();
    report.notes.extend(notes);
    for (volume, zone) in data.iter().filter(|(volume, _)| volume.tier.is_disk()) {
        disk(&inputs, volume, zone, report);
    }
}

fn disk(inputs: &Inputs, volume: &Volume, zone: &Zone, report: &mut Report) {
    let (id, able) = (inputs.volume(&volume.name).id(), mounts::pools_for_disk(inputs, volume));
    let unable = asked_pools(inputs)
        .into_iter()
        .filter(|pool| pool.has_accelerators() && !able.contains(&pool.name.to_string()));
    let needs = format!("only machines that take Hyperdisk ML, in {zone}, can attach it");
    if able.is_empty() {
        let remedy =
            format!("give such a pool `zones: [{zone}]`, or make the disk where the pool is");
        return report.refuse(
            Check::Storage,
            Failure::new(&id, format!("no pool can mount it: {needs}"), remedy),
        );
    }
    for pool in unable {
        report.warn(Check::Storage, format!("{id} is not mounted on pool/{}: {needs}", pool.name));
    }
}
