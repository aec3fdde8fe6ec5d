//! A persistent disk. Keelway never makes one. It mounts an existing volume's, and records one that is
//! about to lose a user's claim, so that it can be listed, and deleted when asked.

use async_trait::async_trait;
use google_cloud_compute_v1::model::{self, disk::AccessMode, disk::Status};
use google_cloud_gax::paginator::Paginator;
use serde::{Deserialize, Serialize};

use super::compute;
use crate::cloud::{Api, Fault, Google, OrAbsent, short_name};
use crate::record::{Operation, ResourceId};
use crate::resources::{
    Context, Declaration, Found, Health, Kind, ObservedState, Permissions, Reach, Started,
    VolumeSource,
};

pub const CSI_DRIVER: &str = "pd.csi.storage.gke.io";
const SHARED_TYPE: &str = "hyperdisk-ml";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Disk {
    pub project: String,
    pub scope: Scope,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Scope {
    Zone(String),
    Region(String),
}

impl Disk {
    /// From a link, or from the handle that the CSI driver gives a volume.
    pub fn at(link: &str) -> Option<Self> {
        let parts: Vec<&str> = link.split('/').collect();
        let [.., "projects", project, collection, location, "disks", name] = parts[..] else {
            return None;
        };
        let scope = match collection {
            "zones" => Scope::Zone(location.to_owned()),
            "regions" => Scope::Region(location.to_owned()),
            _ => return None,
        };
        Some(Self { project: project.to_owned(), scope, name: name.to_owned() })
    }

    fn source(&self, live: &model::Disk) -> VolumeSource {
        let (Self { project, name, .. }, zone) = (self, self.location());
        let objection = match live.r#type.as_deref().map(short_name).unwrap_or_default() {
            SHARED_TYPE if live.access_mode == Some(AccessMode::ReadOnlyMany) => None,
            SHARED_TYPE => Some((
                "it is still set for one writer".to_owned(),
                format!(
                    "detach it, then: gcloud compute disks update {name} --zone {zone} --project {project} --access-mode READ_ONLY_MANY"
                ),
            )),
            other => Some((
                format!("it is a {other} disk"),
                format!("make a {SHARED_TYPE} disk from a snapshot of it"),
            )),
        };
        VolumeSource {
            driver: CSI_DRIVER,
            handle: format!("projects/{project}/zones/{zone}/disks/{name}"),
            gib: live.size_gb.unwrap_or_default(),
            reach: Reach::Zone(zone.to_owned()),
            objection,
            ..VolumeSource::default()
        }
    }

    pub fn location(&self) -> &str {
        let (Scope::Zone(location) | Scope::Region(location)) = &self.scope;
        location
    }
}

/// The disks that any cluster of the project has made for claims, which it names after their volumes.
pub async fn of_claims(google: &Google, project: &str) -> Result<Vec<(Disk, model::Disk)>, Fault> {
    let list = google.disks().await?.aggregated_list().set_project(project);
    let (mut pages, mut found) = (list.set_filter("name eq .*pvc-.*").by_page(), Vec::new());
    while let Some(page) = pages.next().await.transpose()? {
        let disks = page.items.into_values().flat_map(|scope| scope.disks);
        found.extend(disks.filter_map(|live| Some((Disk::at(live.self_link.as_ref()?)?, live))));
    }
    Ok(found)
}

#[async_trait]
impl Kind for Disk {
    const KIND: &'static str = "disk";
    const PERMISSIONS: Permissions =
        &[("compute.disks", "delete get"), ("compute.zoneOperations", "get")];
    type Config = ();
    type Live = ();

    fn id(&self) -> ResourceId {
        ResourceId::new(Self::KIND, &format!("{}/{}", self.location(), self.name))
    }

    fn declare(&self, _: Option<&()>) -> Declaration {
        Declaration::in_project(Api::Compute, &self.project)
    }

    /// It bears no mark, so only its recorded id tells it from a later disk of its name.
    async fn observe(&self, cx: &Context, _: Option<&()>) -> Found<()> {
        let Self { project, scope, name } = self;
        let reply = match scope {
            Scope::Zone(zone) => {
                let get = cx.google().disks().await?.get().set_project(project);
                get.set_zone(zone).set_disk(name).send().await
            }
            Scope::Region(region) => {
                let get = cx.google().region_disks().await?.get().set_project(project);
                get.set_region(region).set_disk(name).send().await
            }
        };
        Ok(reply.or_absent()?.map(|live| {
            let health = match live.status {
                Some(Status::Deleting) => Health::Changing("Compute Engine is deleting it".into()),
                _ => Health::Ready,
            };
            (
                (),
                ObservedState { health, ..compute::observed_state(live.id, None) }
                    .serving(self.source(&live)),
            )
        }))
    }

    /// Compute Engine refuses while it is attached, and names the machine.
    async fn delete(&self, cx: &Context, _: &()) -> Started {
        let (Self { project, scope, name }, token) = (self, cx.call.token);
        match scope {
            Scope::Zone(zone) => {
                let delete = cx.google().disks().await?.delete().set_project(project);
                let delete = delete.set_zone(zone).set_disk(name).set_request_id(token);
                let (project, zone) = (project.clone(), zone.clone());
                let operation = delete.send().await?.name;
                Ok(operation.map(|name| Operation::ComputeZonal { project, zone, name }))
            }
            Scope::Region(region) => {
                let delete = cx.google().region_disks().await?.delete().set_project(project);
                let delete = delete.set_region(region).set_disk(name).set_request_id(token);
                compute::started(project, delete.send().await)
            }
        }
    }
}
