//! What holds each volume's data.

use std::net::Ipv4Addr;

use super::filestore;
use crate::record::Teardown;
use crate::resources::google::cluster::addons::Addon;
use crate::resources::google::disk::{Disk, Scope};
use crate::resources::google::filestore_instance::FilestoreInstance;
use crate::resources::google::key_access::Agent;
use crate::resources::google::lustre::{self, Lustre, LustreConfig};
use crate::resources::{Desired, Kind, VolumeSource, google};
use crate::spec::{Volume, VolumeTier, Zone};
use crate::stages::Inputs;

/// None for one that every cluster has.
pub fn driver(volume: &Volume) -> Option<Addon> {
    match volume.tier {
        VolumeTier::Lustre => Some(Addon::Lustre),
        tier => tier.of_filestore().map(|_| Addon::Filestore),
    }
}

/// Who encrypts a new one.
pub fn agent(volume: &Volume) -> Option<Agent> {
    let is_lustre = volume.tier == VolumeTier::Lustre;
    volume.existing.is_none().then_some(if is_lustre {
        lustre::AGENT
    } else {
        google::filestore::AGENT
    })
}

pub fn holder(inputs: &Inputs, volume: &Volume) -> Desired {
    let Some(existing) = &volume.existing else {
        return volume.share().map_or_else(
            || new_lustre(inputs, volume),
            |share| filestore::instance(inputs, &share),
        );
    };
    let project = existing.project.as_ref().unwrap_or(&inputs.spec.project).to_string();
    let (name, place) = (existing.name().to_owned(), existing.place().to_owned());
    let full_name = format!("projects/{project}/locations/{place}/instances/{name}");
    match volume.tier {
        VolumeTier::HyperdiskMl => {
            Desired::borrowed(&Disk { project, scope: Scope::Zone(place), name })
        }
        VolumeTier::Lustre => {
            let at = Lustre { project, name, volume: String::new(), zone: Some(place) };
            Desired::borrowed(&at).known_as(Some(lustre_name(&at)))
        }
        _ => Desired::borrowed(&FilestoreInstance { project, location: place, name })
            .known_as(Some(full_name)),
    }
}

/// The same for the deployment that made it and for one that calls it existing.
fn lustre_name(at: &Lustre) -> String {
    format!("lustre/{}/{}", at.project, at.name)
}

fn new_lustre(inputs: &Inputs, volume: &Volume) -> Desired {
    let name = filestore::address(inputs, &volume.name).instance_id();
    let at =
        Lustre { project: inputs.project(), name, volume: volume.name.to_string(), zone: None };
    let config = LustreConfig {
        zone: inputs
            .choices
            .volume_locations
            .get(&*volume.name)
            .cloned()
            .unwrap_or(inputs.region()),
        network: inputs.network().path(),
        gib: volume.gib(),
        throughput: volume.throughput(),
        key: inputs.spec.key().cloned(),
        labels: inputs.spec.labels.clone(),
    };
    let summary =
        format!("{}Gi at {} MB/s for each TiB, in {}", config.gib, config.throughput, config.zone);
    Desired::owned(&at, &config)
        .known_as(Some(lustre_name(&at)))
        .needs([inputs.network().id()])
        .needs(inputs.spec.network.service_peering.then(|| inputs.peering_id()))
        .torn_down(Teardown::Beside)
        .retained(volume.on_destroy.into())
        .guarded()
        .starting_slowly()
        .described(summary)
}

/// None for one that serves a region, or whose place the driver chooses.
pub fn zone(inputs: &Inputs, volume: &Volume) -> Option<Zone> {
    let chosen = || inputs.choices.volume_locations.get(&*volume.name).map(String::as_str);
    volume.existing.as_ref().map(|existing| existing.place()).or_else(chosen)?.parse().ok()
}

/// As it was when a stage last read its holder.
pub fn address(inputs: &Inputs, volume: &Volume) -> Option<Ipv4Addr> {
    inputs
        .inventory
        .get(&holder(inputs, volume).id)?
        .outputs
        .get(VolumeSource::ADDRESS)?
        .parse()
        .ok()
}
