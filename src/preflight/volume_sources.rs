//! Whether the cluster will be able to mount each volume.

use std::collections::BTreeMap;

use futures::future::join_all;

use crate::record::{Check, Failure, Record};
use crate::resources::google::peering::PEERING;
use crate::resources::{Call, Desired, Kind, Operations, Provider, Reach};
use crate::spec::wording::comma_list;
use crate::spec::{Volume, region_of};
use crate::stages::parts::pools::asked_pools;
use crate::stages::parts::{addons, volumes};
use crate::stages::{Inputs, Report};

pub async fn check(provider: &Provider, record: &Record, report: &mut Report) {
    let choices = report.choices.clone();
    let inputs = Inputs { choices: &choices, ..Inputs::of(record) };
    existing(provider, record, &inputs, report).await;
    lost(provider, record, &inputs, report).await;
    let is_new =
        |volume: &&Volume| !inputs.inventory.contains_key(&volumes::holder(&inputs, volume).id);
    for volume in
        inputs.spec.storage.volumes.iter().filter(|volume| volume.needs_peering()).filter(is_new)
    {
        peered(provider, &inputs, volume, report).await;
    }
    let Some(deployed) = record.deployed_spec().filter(|_| inputs.spec.makes_cluster()) else {
        return;
    };
    let had = addons::of(deployed, inputs.is_autopilot());
    for addon in addons::of(inputs.spec, inputs.is_autopilot()).into_keys() {
        if addon.needs_new_nodes() && !had.contains_key(&addon) {
            let warning = "reaches a node only when GKE makes it anew, which an exclusion puts off; upgrade the pools to have it sooner";
            report.warn(Check::Storage, format!("{} {warning}", addon.names().0));
        }
    }
}

/// An empty instance in its place would hide the loss, and its claims would keep the old address.
async fn lost(provider: &Provider, record: &Record, inputs: &Inputs<'_>, report: &mut Report) {
    let all = inputs.spec.storage.volumes.iter();
    for volume in all.filter(|volume| volume.existing.is_none() && volume.share().is_none()) {
        let Desired { id, locator, .. } = volumes::holder(inputs, volume);
        if !inputs.inventory.contains_key(&inputs.volume(&volume.name).id())
            || !inputs.inventory.get(&id).is_some_and(|entry| entry.was_ready)
        {
            continue;
        }
        let seen = provider.observe(&Call::new(record, &id, &locator)).await;
        if report.settle(&id, seen).is_some_and(|seen| seen.resource().is_none()) {
            let remedy = "give the volume another name to get an empty one, or remove it";
            report.problems.push(Failure::new(&id, "it is gone, and its data with it", remedy));
        }
    }
}

/// The plan reports one that is missing.
async fn existing(provider: &Provider, record: &Record, inputs: &Inputs<'_>, report: &mut Report) {
    let all = inputs
        .spec
        .storage
        .volumes
        .iter()
        .filter_map(|volume| Some((volume, volume.existing.as_ref()?)));
    let reads = Vec::from_iter(all.map(|(volume, existing)| async move {
        let holder = volumes::holder(inputs, volume);
        let seen = provider.observe(&Call::new(record, &holder.id, &holder.locator)).await;
        (holder.id, existing.place(), seen.map(|seen| seen.resource()?.state.volume.clone()))
    }));
    let (network, mut named) = (inputs.network().name, BTreeMap::new());
    for (id, place, source) in join_all(reads).await {
        let Some(source) = report.settle_for(Check::Storage, &id, source).flatten() else {
            continue;
        };
        if let Some((reason, remedy)) = source.objection {
            report.refuse(Check::Storage, Failure::new(&id, reason, remedy));
        }
        if let Reach::Network { name, .. } = source.reach
            && name != network
        {
            let remedy =
                format!("deploy on that network, with `network: {{existing: true, name: {name}}}`");
            report.refuse(
                Check::Storage,
                Failure::new(&id, "only its own VPC can reach it", remedy).gap(&network, name),
            );
        }
        if let Some(name) = source.unique_name
            && let Some(other) = named.insert(name.clone(), id.clone())
        {
            let reason =
                format!("it and {other} both have {name}, and a node can mount only one such");
            report.refuse(Check::Storage, Failure::new(&id, reason, "keep one of the volumes"));
        }
        if region_of(place) != inputs.region() {
            report.warn(
                Check::Storage,
                format!("{id} is in another region, so every read is slow and billed"),
            );
        }
    }
}

async fn peered(provider: &Provider, inputs: &Inputs<'_>, volume: &Volume, report: &mut Report) {
    let (id, network) = (volumes::holder(inputs, volume).id, inputs.network());
    if volumes::zone(inputs, volume).is_none() && asked_pools(inputs).is_empty() {
        let remedy = "add a pool for it to follow, or make it yourself and name it as `existing`";
        report.problems.push(Failure::new(
            &id,
            "it is zonal, and no pool of the spec gives it a zone",
            remedy,
        ));
    }
    if inputs.spec.network.service_peering {
        return;
    }
    let live = network.get(&provider.google).await;
    let Some(live) = report.read(Check::Storage, "the network's peerings", live).flatten() else {
        return;
    };
    if live.peerings.iter().all(|peering| peering.name.as_deref() != Some(PEERING)) {
        let reason = format!("it needs private service access, which {} lacks", network.id());
        let remedy = "have the network's owner run `gcloud services vpc-peerings connect`";
        return report.refuse(Check::Storage, Failure::new(&id, reason, remedy));
    }
    let ports = comma_list(volume.tier.peered_ports());
    report.warn(
        Check::Storage,
        format!("not checked: {} must let TCP {ports} in from its peered range", network.id()),
    );
}
