//! Inventory entries for the disks and Filestore instances behind users' claims.

use google_cloud_compute_v1::model::Disk as LiveDisk;
use google_cloud_filestore_v1::model::{Instance, network_config::ConnectMode};
use serde_json::Value;

use super::disk::{self, Disk};
use super::filestore::{Instances, VOLUME_LABEL};
use super::filestore_instance::{self, FilestoreInstance};
use super::network::Network;
use super::peering::Peering;
use crate::clock::Time;
use crate::cloud::{ClusterAt, Fault, FaultClass, Google, short_name};
use crate::record::{
    Class, Edge, Entry, Inventory, Item, Meter, Purchase, ResourceId, Retention, Usage,
};
use crate::resources::kubernetes::user_volumes::{Store, UserVolume};
use crate::resources::mark::NAME_LABEL;
use crate::resources::{Desired, Kind};
use crate::spec::{Tier, region_of};

const YOURS: &str = "; Keelway never deletes it";

/// What is about to lose its claims.
#[derive(Clone, Copy, PartialEq)]
pub enum Losing {
    Cluster,
    /// Its cluster stays, and reclaims scratch volumes by itself.
    Namespace,
}

#[derive(Default)]
pub struct UserData {
    pub entries: Inventory,
    /// What still bills and can have no entry, such as a volume of another driver.
    pub unrecorded: Vec<String>,
    /// The PersistentVolumes whose data has become the record's to delete.
    pub taken_over: Vec<Value>,
}

impl UserData {
    pub async fn find(
        google: &Google,
        cluster: &ClusterAt,
        losing: Losing,
        volumes: &[UserVolume],
    ) -> Result<Self, Fault> {
        let outlives = |volume: &&UserVolume| {
            losing == Losing::Cluster || volume.retention() != Retention::Delete
        };
        let volumes: Vec<&UserVolume> = volumes.iter().filter(outlives).collect();
        let has = |is_it: fn(&Store) -> bool| volumes.iter().any(|volume| is_it(&volume.store));
        let (mut found, mut disks, mut instances) =
            (Self::default(), Vec::new(), Instances::default());
        if has(|store| matches!(store, Store::Disk(_) | Store::NamedDisk(_))) {
            disks = unless_denied(disk::of_claims(google, &cluster.project).await)?;
        }
        if has(|store| matches!(store, Store::Filestore { .. })) {
            instances = unless_denied(Instances::list(google, &cluster.project).await)?;
        }
        for volume in volumes {
            let claim = &volume.claim;
            let only_disk = |is_it: &dyn Fn(&Disk) -> bool| {
                let mut matching = disks.iter().filter(|(at, _)| is_it(at));
                let (at, live) = matching.next().filter(|_| matching.next().is_none())?;
                Some(of_disk(cluster, at, live, claim, volume.retention()))
            };
            let (name, entry) = match &volume.store {
                Store::Disk(disk) => (&disk.name, only_disk(&|at| at == disk)),
                Store::NamedDisk(name) => (name, only_disk(&|at| at.name == *name)),
                Store::Filestore { location, name, .. } => match instances.named(location, name)? {
                    // Such as a second way into a volume of the spec, which has its own entry.
                    Some(live)
                        if instances.is_a_volumes(live)
                            && !(volume.is_provisioned && volume.has_claim) =>
                    {
                        continue;
                    }
                    Some(live) => {
                        (name, of_instance(cluster, live, claim, retention_of(volume, live)))
                    }
                    None => (name, None),
                },
                Store::Other(handle) => (handle, None),
            };
            let Some((id, entry)) = entry else {
                found.unrecorded.push(format!("{name}, from claim {claim}{YOURS}"));
                continue;
            };
            if entry.meta.retention == Retention::Keep {
                found.taken_over.push(volume.object.clone());
            }
            found.entries.insert(id, entry);
        }
        Ok(found)
    }
}

/// Without the right to list them they are still protected, and named in the receipt.
fn unless_denied<T: Default>(listed: Result<T, Fault>) -> Result<T, Fault> {
    match listed {
        Err(fault) if fault.class == FaultClass::Denied => Ok(T::default()),
        listed => listed,
    }
}

fn retention_of(volume: &UserVolume, live: &Instance) -> Retention {
    let label = |key: &str| live.labels.get(key).map_or("", String::as_str);
    let keelways_class = format!("{}.{}", label(NAME_LABEL), label(VOLUME_LABEL));
    match (&volume.store, volume.retention()) {
        // Its other shares may be anyone's.
        (Store::Filestore { is_multishare: true, .. }, _) => Retention::Retain,
        // That class says Retain, which was not the user's choice.
        (_, Retention::Retain)
            if volume.is_provisioned
                && volume.object["spec"]["storageClassName"] == keelways_class =>
        {
            Retention::Keep
        }
        (_, retention) => retention,
    }
}

/// What users' claims are mostly made of.
pub fn usual_items(region: &str) -> impl Iterator<Item = Item> {
    let disks = ["pd-standard", "pd-balanced", "pd-ssd", "hyperdisk-balanced"];
    let tiers = [Tier::BasicHdd, Tier::BasicSsd, Tier::Zonal, Tier::Regional, Tier::Enterprise];
    let meters = disks.map(|kind| Meter::Disk(kind.to_owned())).into_iter();
    let meters = meters.chain(tiers.map(Meter::Filestore));
    meters.map(|meter| Item { meter, purchase: Purchase::OnDemand, region: region.to_owned() })
}

pub fn of_disk(
    cluster: &ClusterAt,
    at: &Disk,
    live: &LiveDisk,
    claim: &str,
    retention: Retention,
) -> (ResourceId, Entry) {
    let size = live.size_gb.unwrap_or_default();
    let what = format!("the {size} GB disk {} in {}", at.name, at.location());
    let (id, mut entry) = entry(cluster, at, &what, claim, retention);
    let region = region_of(at.location());
    let copies = if region == at.location() { "regional " } else { "" };
    let meter =
        Meter::Disk(format!("{copies}{}", short_name(live.r#type.as_deref().unwrap_or_default())));
    entry.meta.usage = vec![Usage::one(format!("{size} GB"), region, meter, size.unsigned_abs())];
    entry.cloud_id = live.id.map(|id| id.to_string());
    entry.meta.created_at = live.creation_timestamp.as_ref().and_then(|time| time.parse().ok());
    (id, entry)
}

pub fn of_instance(
    cluster: &ClusterAt,
    live: &Instance,
    claim: &str,
    retention: Retention,
) -> Option<(ResourceId, Entry)> {
    let at = FilestoreInstance::of(&cluster.project, live)?;
    let size: i64 = live.file_shares.iter().map(|share| share.capacity_gb).sum();
    let what = format!("the {size} GiB Filestore instance {} in {}", at.name, at.location);
    let (id, mut entry) = entry(cluster, &at, &what, claim, retention);
    let usage = |tier| {
        let (what, region) = (format!("{size} GiB"), region_of(&at.location));
        Usage::one(what, region, Meter::Filestore(tier), size.unsigned_abs())
    };
    entry.meta.usage = Vec::from_iter(super::filestore::tier(live).map(usage));
    (entry.cloud_id, entry.meta.known_as) =
        (filestore_instance::cloud_id(live), Some(live.name.clone()));
    entry.meta.created_at = live
        .create_time
        .and_then(|time| Time::from_timestamp(time.seconds(), u32::try_from(time.nanos()).ok()?));
    for attachment in &live.networks {
        let network = short_name(&attachment.network);
        entry.meta.edges.add(Edge::Needs, [ResourceId::new(Network::KIND, network)]);
        if attachment.connect_mode == ConnectMode::PrivateServiceAccess {
            entry.meta.edges.add(Edge::Needs, [ResourceId::new(Peering::KIND, network)]);
        }
    }
    Some((id, entry))
}

fn entry<K: Kind>(
    cluster: &ClusterAt,
    at: &K,
    what: &str,
    claim: &str,
    retention: Retention,
) -> (ResourceId, Entry) {
    let (class, note) = match retention {
        Retention::Delete => (Class::Owned, ", as scratch"),
        Retention::Keep => (Class::Kept, ""),
        Retention::Retain | Retention::Leave => (Class::Kept, YOURS),
        Retention::Unknown => {
            (Class::Kept, "; Keelway could not read its reclaim policy, so it never deletes it")
        }
    };
    let desired = Desired::borrowed(at).retained(retention).edge(Edge::DeleteAfter, [cluster.id()]);
    let mut entry = desired.entry(class);
    (entry.was_ready, entry.meta.bills) = (true, Some(format!("{what}, from claim {claim}{note}")));
    (at.id(), entry)
}
