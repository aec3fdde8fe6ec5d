//! The Filestore instance that is made for a volume.

use crate::record::{ResourceId, Teardown};
use crate::resources::google::filestore::{Creation, Filestore, FilestoreConfig};
use crate::resources::{Desired, Kind, Ownership};
use crate::spec::{Share, Tier};
use crate::stages::Inputs;

/// Under this, only the cluster's driver can make a basic HDD instance.
const LEAST_GIB: u64 = 1024;

/// Kept data outlives the choices of the deployment that adopted it, so its entry is asked first.
fn adopted_instance(inputs: &Inputs, volume: &str) -> Option<String> {
    match inputs.inventory.get(&ResourceId::new(Filestore::KIND, volume)) {
        Some(entry) => entry.locator.at["instance"].as_str().map(str::to_owned),
        None => inputs.choices.adopted.instances.get(volume).cloned(),
    }
}

pub fn address(inputs: &Inputs, volume: &str) -> Filestore {
    Filestore {
        project: inputs.project(),
        deployment: inputs.spec.name.to_string(),
        volume: volume.to_owned(),
        instance: adopted_instance(inputs, volume),
    }
}

/// As a storage class spells it.
pub fn tier_name(tier: Tier) -> &'static str {
    match tier {
        Tier::BasicHdd => "basic_hdd",
        Tier::BasicSsd => "basic_ssd",
        Tier::Zonal => "zonal",
        Tier::Regional => "regional",
        Tier::Enterprise => "enterprise",
    }
}

/// Where Keelway would make it, given a zone or its region. None if only the driver can.
pub fn location_near(inputs: &Inputs, volume: &Share, near: &str) -> Option<String> {
    match volume.tier {
        Tier::Regional | Tier::Enterprise => Some(inputs.region()),
        _ => (volume.gib() >= LEAST_GIB && near != inputs.region()).then(|| near.to_owned()),
    }
}

fn creation(inputs: &Inputs, volume: &Share) -> Option<Creation> {
    let chosen = inputs.choices.volume_locations.get(&*volume.name)?;
    let location = location_near(inputs, volume, chosen)?;
    let network = inputs.network();
    Some(Creation {
        location,
        gib: volume.gib(),
        labels: inputs.spec.labels.clone(),
        shared_network: (network.project != inputs.project()).then(|| network.path()),
        block: inputs.choices.filestore_ranges.get(&*volume.name).copied(),
        position: inputs.spec.storage.shares().position(|other| other == *volume)?,
    })
}

/// It is `Own` if Keelway makes it, and otherwise the driver makes it for the claim.
pub fn instance(inputs: &Inputs, volume: &Share) -> Desired {
    let (at, network, creation) =
        (address(inputs, &volume.name), inputs.network(), creation(inputs, volume));
    let ownership = if creation.is_some() { Ownership::Own } else { Ownership::OwnIndirectly };
    let config = FilestoreConfig {
        network: network.name.clone(),
        tier: volume.tier,
        size: volume.size.clone(),
        key: inputs.spec.key().cloned(),
        creation,
        region: inputs.region(),
        gib: volume.gib(),
    };
    // So that it is not deleted under a deployment that calls it existing.
    let made = |creation: &Creation| {
        format!(
            "projects/{}/locations/{}/instances/{}",
            at.project,
            creation.location,
            at.instance_id()
        )
    };
    let name = at.instance.clone().or_else(|| config.creation.as_ref().map(made));
    Desired::new(ownership, &at, &config)
        .known_as(name.or_else(|| Filestore::INSTANCE.of(&at, inputs.inventory)))
        .needs([network.id()])
        // Its deletion starts once GKE has accepted the cluster's, unless its claim never bound:
        // the driver could then make the instance again.
        .torn_down(Teardown::Beside)
        .retained(volume.on_destroy.into())
        .guarded()
        .starting_slowly()
        .described(format!("{}, {}", volume.size, tier_name(volume.tier).replace('_', "-")))
}
