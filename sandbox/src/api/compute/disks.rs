//! Zonal and regional persistent disks. Those of claims outlive a cluster that is deleted first.

use std::collections::BTreeMap;

use keelway_sandbox_kubernetes::{Attachments, DiskRequest};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use super::operations::{self, Kind, Target, Verb};
use super::{Compute, filter_on, find, invalid, link, new_name};
use crate::catalog::locations;
use crate::wire::names::Labels;
use crate::wire::{ApiError, Call, Int64, Reply, Result, enumeration, message, page, reply};
use crate::world::{World, under};

enumeration! {
    Status { Ready }
    AccessMode { ReadWriteSingle, ReadOnlyMany }
}

message! {
    Disk {
        kind: String,
        id: Int64,
        name: String,
        description: String,
        creation_timestamp: String,
        size_gb: Int64,
        r#type: String,
        access_mode: AccessMode,
        status: Status,
        zone: String,
        region: String,
        labels: Labels,
        users: Vec<String>,
        self_link: String,
    }
}

/// An older world has only their names.
pub fn load<'de, D: Deserializer<'de>>(
    input: D,
) -> std::result::Result<BTreeMap<String, Disk>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Saved {
        Whole(BTreeMap<String, Disk>),
        Names(Vec<String>),
    }
    Ok(match Saved::deserialize(input)? {
        Saved::Whole(disks) => disks,
        Saved::Names(names) => {
            let disk = |(name, id): (String, u64)| {
                let disk = placed(&name, Disk { id: Int64(id), ..Disk::default() });
                (name, disk)
            };
            names.into_iter().zip(1..).map(disk).collect()
        }
    })
}

/// `projects/PROJECT/zones/ZONE`, or the same for a region, and the disk's own name.
fn split(name: &str) -> (&str, &str) {
    name.rsplit_once("/disks/").unwrap_or_default()
}

fn placed(name: &str, mut disk: Disk) -> Disk {
    let (scope, own_name) = split(name);
    *if scope.contains("/zones/") { &mut disk.zone } else { &mut disk.region } = link(scope);
    Disk {
        kind: "compute#disk".into(),
        name: own_name.to_owned(),
        status: Status::Ready,
        self_link: link(name),
        ..disk
    }
}

fn store(world: &mut World, name: &str, disk: Disk) -> Int64 {
    let (id, creation_timestamp) = (Int64(world.time.unique()), world.time.stamp());
    let disk = placed(name, Disk { id, creation_timestamp, ..disk });
    world.compute.disks.insert(name.to_owned(), disk);
    id
}

/// For a cluster's CSI driver.
pub fn create_disk(world: &mut World, request: &DiskRequest) {
    let disk = Disk {
        description: request.description.clone(),
        size_gb: Int64(request.size_gib),
        labels: request.labels.clone(),
        ..Disk::default()
    };
    store(world, &request.name, disk);
}

impl Compute {
    pub fn delete_disk(&mut self, name: &str) {
        self.disks.remove(name);
    }

    pub fn attach_disks(&mut self, cluster_id: &str, attachments: Attachments) {
        self.attachments.insert(cluster_id.to_owned(), attachments);
        self.attachments.retain(|_, attachments| !attachments.is_empty());
    }

    /// The machines that a disk is attached to.
    pub(super) fn users_of_disk(&self, name: &str) -> impl Iterator<Item = &String> {
        self.attachments.values().filter_map(move |cluster| cluster.get(name)).flatten()
    }

    fn shown_disk(&self, name: &str) -> Result<Disk> {
        let users = self.users_of_disk(name).map(|machine| link(machine)).collect();
        Ok(Disk { users, ..find(&self.disks, name)?.clone() })
    }
}

/// Serves the zonal and the regional routes, which a location's name tells apart.
fn name_in(call: &Call) -> String {
    let [project, location, id] = call.params();
    let scope = if locations::region(&location).is_some() { "regions" } else { "zones" };
    format!("projects/{project}/{scope}/{location}/disks/{id}")
}

pub fn insert(world: &mut World, call: &mut Call) -> Result<Reply> {
    let [project, zone] = call.params();
    let disk: Disk = call.json()?;
    locations::region_of_zone(&zone).ok_or_else(|| invalid("zone", &zone, "Unknown zone."))?;
    operations::start(world, call, Verb::Insert, |world| {
        let collection = format!("projects/{project}/zones/{zone}/disks");
        let name = new_name(&world.compute.disks, &collection, &disk.name)?;
        Ok(Target { kind: Kind::Disk, id: store(world, &name, disk), name })
    })
}

pub fn get(world: &mut World, call: &mut Call) -> Result<Reply> {
    reply(world.compute.shown_disk(&name_in(call))?)
}

pub fn delete(world: &mut World, call: &mut Call) -> Result<Reply> {
    let name = name_in(call);
    operations::start(world, call, Verb::Delete, |world| {
        world.compute.require_ready(&name)?;
        let id = find(&world.compute.disks, &name)?.id;
        if let Some(user) = world.compute.users_of_disk(&name).next() {
            let message = format!("The disk resource '{name}' is already being used by '{user}'");
            return Err(ApiError::invalid(message).legacy("resourceInUseByAnotherResource"));
        }
        Ok(Target { kind: Kind::Disk, id, name })
    })
}

pub fn list_everywhere(world: &mut World, call: &mut Call) -> Result<Reply> {
    let [project] = call.params();
    let (prefix, wanted) = (format!("projects/{project}/"), filter_on("name", call)?);
    let found =
        under(&world.compute.disks, &prefix).filter(|(_, disk)| wanted.is_match(&disk.name));
    let size = call.query_number("maxResults")?.unwrap_or(0);
    let names = found.map(|(name, _)| (name, name));
    let (names, token) = page(names, &call.query_text("pageToken"), size, 5)?;
    let mut scopes: BTreeMap<&str, Vec<Disk>> = BTreeMap::new();
    for name in names {
        let scope = split(name).0.strip_prefix(&prefix).unwrap_or_default();
        scopes.entry(scope).or_default().push(world.compute.shown_disk(name)?);
    }
    let items: Value =
        scopes.into_iter().map(|(scope, disks)| (scope, json!({"disks": disks}))).collect();
    let mut list = json!({"kind": "compute#diskAggregatedList", "items": items});
    if !token.is_empty() {
        list["nextPageToken"] = token.into();
    }
    reply(list)
}
