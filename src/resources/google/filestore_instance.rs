//! A Filestore instance that Keelway did not make: an existing volume's, or one that a cluster made
//! for a user's claim.

use async_trait::async_trait;
use google_cloud_filestore_v1::model::Instance;
use serde::{Deserialize, Serialize};

use super::filestore;
use crate::cloud::{Api, OrAbsent};
use crate::record::ResourceId;
use crate::resources::{
    Context, Declaration, Found, Kind, ObservedState, Permissions, Started, When,
};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct FilestoreInstance {
    pub project: String,
    pub location: String,
    pub name: String,
}

impl FilestoreInstance {
    /// Filestore may name the project by its number, so that is given apart.
    pub fn of(project: &str, live: &Instance) -> Option<Self> {
        let parts: Vec<&str> = live.name.split('/').collect();
        let [.., location, "instances", name] = parts[..] else { return None };
        Some(Self { project: project.into(), location: location.into(), name: name.into() })
    }

    fn path(&self) -> String {
        format!("projects/{}/locations/{}/instances/{}", self.project, self.location, self.name)
    }
}

/// An instance has no id, so its creation time tells it from a later one of its name.
pub fn cloud_id(live: &Instance) -> Option<String> {
    live.create_time.map(|time| format!("{}.{:09}", time.seconds(), time.nanos()))
}

#[async_trait]
impl Kind for FilestoreInstance {
    const KIND: &'static str = "filestore-instance";
    const PERMISSIONS: Permissions = &[("file.instances", "delete get")];
    type Config = ();
    type Live = Instance;

    /// The location sets it apart from a volume of the spec.
    fn id(&self) -> ResourceId {
        ResourceId::new(filestore::Filestore::KIND, &format!("{}/{}", self.location, self.name))
    }

    fn declare(&self, _: Option<&()>) -> Declaration {
        Declaration::in_project(Api::File, &self.project).checks(
            When::Perhaps,
            "file.instances.get",
            "roles/file.viewer",
        )
    }

    async fn observe(&self, cx: &Context, _: Option<&()>) -> Found<Instance> {
        let get = cx.google().filestore().await?.get_instance().set_name(self.path());
        Ok(get.send().await.or_absent()?.map(|live| {
            let (cloud_id, health) = (cloud_id(&live), filestore::health(&live));
            let state = ObservedState { cloud_id, health, ..ObservedState::default() }
                .serving(filestore::source(&live));
            (live, state)
        }))
    }

    async fn delete(&self, cx: &Context, live: &Instance) -> Started {
        filestore::delete(cx.google(), live).await
    }
}
