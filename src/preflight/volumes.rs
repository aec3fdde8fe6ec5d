//! Whether each volume can grow as asked, and where a new one's instance and its addresses go.

use std::collections::BTreeMap;

use google_cloud_filestore_v1::model::Instance;
use ipnet::IpNet;

use crate::cloud::{Fault, Google};
use crate::record::{Check, Failure, Record};
use crate::resources::Kind;
use crate::resources::google::filestore::{self, Filestore};
use crate::resources::google::free_range::{self, Need};
use crate::resources::kubernetes::object::ObjectKind;
use crate::spec::{Share, Tier};
use crate::stages::parts::pools::asked_pools;
use crate::stages::{Inputs, Report, parts};

/// The CSI driver grows a zonal or regional share up to this size, or from 10Ti on, but not across.
const LOWER_BAND_GIB: u64 = 9984;

pub async fn check(google: &Google, record: &Record, report: &mut Report) {
    let choices = report.choices.clone();
    let inputs = Inputs { choices: &choices, ..Inputs::of(record) };
    report.choices.volume_locations.clear();
    for volume in &Vec::from_iter(inputs.spec.storage.shares()) {
        let at = parts::filestore::address(&inputs, &volume.name);
        let live = match inputs.inventory.contains_key(&at.id()) || at.instance.is_some() {
            true => report.settle(&at.id(), at.find(google).await).flatten(),
            false => None,
        };
        report.problems.extend(live.as_ref().and_then(|live| cannot_grow(&at, volume, live)));
        let location = choose_location(&inputs, &at, volume, live.is_some());
        report
            .choices
            .volume_locations
            .extend(location.map(|place| (volume.name.to_string(), place)));
    }
    for volume in inputs
        .spec
        .storage
        .volumes
        .iter()
        .filter(|volume| volume.existing.is_none() && volume.tier.holds_zone())
    {
        let is_begun = inputs.inventory.contains_key(&parts::volumes::holder(&inputs, volume).id);
        let earlier = parts::volumes::zone(&inputs, volume)
            .filter(|zone| is_begun && zone.region() == inputs.region());
        let zone = earlier.map_or_else(|| beside_accelerators(&inputs), |zone| zone.to_string());
        report.choices.volume_locations.insert(volume.name.to_string(), zone);
    }
    report.choices.filestore_ranges = choose_blocks(google, record, &inputs, report).await;
}

fn cannot_grow(at: &Filestore, volume: &Share, live: &Instance) -> Option<Failure> {
    let size = u64::try_from(live.file_shares.first()?.capacity_gb).ok()?;
    let has_bands = matches!(volume.tier, Tier::Zonal | Tier::Regional);
    let crosses = size <= LOWER_BAND_GIB && volume.gib() > LOWER_BAND_GIB;
    let reason = format!("a share of {size}Gi cannot grow past {LOWER_BAND_GIB}Gi in this tier");
    let remedy = format!(
        "write at most {LOWER_BAND_GIB}Gi, or add a volume of {} and copy the data to it",
        volume.size
    );
    (has_bands && crosses && filestore::tier(live) == Some(volume.tier))
        .then(|| Failure::new(&at.id(), reason, remedy))
}

/// Where Keelway makes the instance: beside the accelerators, if there are any. None leaves it to
/// the driver.
fn choose_location(
    inputs: &Inputs,
    at: &Filestore,
    volume: &Share,
    exists: bool,
) -> Option<String> {
    let entry = inputs.inventory.get(&at.id());
    let may_yet_exist =
        entry.is_some_and(|entry| entry.operation.is_some() || entry.unconfirmed.is_some());
    let near = if exists || may_yet_exist {
        let earlier = inputs.choices.volume_locations.get(&*volume.name);
        earlier.filter(|earlier| earlier.starts_with(&inputs.region()))?.clone()
    } else if inputs.inventory.contains_key(&inputs.volume(&volume.name).id())
        || at.instance.is_some()
    {
        // The driver is making one for the claim, or else it was lost, which an empty one would hide.
        return None;
    } else {
        beside_accelerators(inputs)
    };
    parts::filestore::location_near(inputs, volume, &near)
}

/// The zone of the first pool that has any, or else of the first pool. With no pools, the cluster's location.
fn beside_accelerators(inputs: &Inputs) -> String {
    let mut pools = asked_pools(inputs);
    pools.sort_by_key(|pool| !pool.has_accelerators());
    let zone = pools.iter().find_map(|pool| inputs.choices.zones.get(&*pool.name)?.first());
    zone.map_or(inputs.spec.location.to_string(), ToString::to_string)
}

/// A storage class cannot be changed, so one that exists keeps its block, or its lack of one.
async fn choose_blocks(
    google: &Google,
    record: &Record,
    inputs: &Inputs<'_>,
    report: &mut Report,
) -> BTreeMap<String, IpNet> {
    let network = inputs.network();
    let is_settled = |name: &&str| {
        let class = inputs.object_id(ObjectKind::StorageClass, &inputs.cluster_wide_name(name));
        let at = parts::filestore::address(inputs, name);
        let instance = inputs.inventory.get(&at.id());
        let has_moved = instance
            .is_some_and(|entry| entry.meta.edges.needs().all(|needed| *needed != network.id()));
        // Keelway's own instance comes before the class, and has taken its range from the block.
        let is_begun = instance.is_some() && inputs.choices.volume_locations.contains_key(*name);
        at.instance.is_some() || ((inputs.inventory.contains_key(&class) || is_begun) && !has_moved)
    };
    let shares = Vec::from_iter(inputs.spec.storage.shares());
    let names = shares.iter().map(|volume| &*volume.name);
    let (settled, new): (Vec<&str>, Vec<&str>) = names.partition(is_settled);
    let mut blocks = inputs.choices.filestore_ranges.clone();
    blocks.retain(|name, _| settled.contains(&name.as_str()));
    // On a Shared VPC, the range comes from the host's peering.
    if new.is_empty() || network.project != inputs.project() {
        return blocks;
    }
    let Some(taken) = report.settle(&network.id(), taken(google, record, inputs).await) else {
        return blocks;
    };
    match Need::Filestore.free(&taken).concat().first() {
        Some(block) => blocks.extend(new.into_iter().map(|name| (name.to_owned(), *block))),
        None => {
            let warning = "has no free block for Filestore, so Google chooses a range, which may overlap a GPU network";
            report.warn(Check::Ranges, format!("{} {warning}", network.id()));
        }
    }
    blocks
}

/// What the VPC has, and what the spec is to add.
async fn taken(google: &Google, record: &Record, inputs: &Inputs<'_>) -> Result<Vec<IpNet>, Fault> {
    let (spec, network) = (inputs.spec, inputs.network());
    let is_own = !spec.network.existing && !spec.cluster.existing;
    let secondary = spec.network.secondary_ranges.iter().map(|range| range.cidr.as_str());
    let planned = secondary.chain(is_own.then(|| spec.network.cidr()));
    let mut taken = free_range::parse(planned.chain(spec.cluster.control_plane_cidr.as_deref()));
    if !is_own || record.adopts() || inputs.inventory.contains_key(&network.id()) {
        taken.extend(free_range::survey(google, &network).await?.taken);
    }
    Ok(taken)
}
