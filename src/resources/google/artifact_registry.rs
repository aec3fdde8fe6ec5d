//! An Artifact Registry repository for container images.

use async_trait::async_trait;
use google_cloud_artifactregistry_v1::model::{Repository, repository};
use google_cloud_wkt::FieldMask;
use serde::{Deserialize, Serialize};

use crate::cloud::{Api, OrAbsent};
use crate::record::ResourceId;
use crate::resources::kind::standard;
use crate::resources::mark::{own_labels, with_googles_labels};
use crate::resources::{
    Change, Context, Declaration, Found, Kind, Mark, ObservedState, Permissions, Started, When,
};
use crate::spec::{KeyName, Labels};

#[derive(Clone, Serialize, Deserialize)]
pub struct Registry {
    pub project: String,
    pub region: String,
    pub name: String,
}

#[derive(Serialize, Deserialize)]
pub struct RegistryConfig {
    pub labels: Labels,
    pub key: Option<KeyName>,
}

impl Registry {
    fn parent(&self) -> String {
        format!("projects/{}/locations/{}", self.project, self.region)
    }

    pub fn path(&self) -> String {
        format!("{}/repositories/{}", self.parent(), self.name)
    }

    pub fn image_prefix(&self) -> String {
        format!("{}-docker.pkg.dev/{}/{}", self.region, self.project, self.name)
    }
}

#[async_trait]
impl Kind for Registry {
    const KIND: &'static str = "registry";
    const PERMISSIONS: Permissions =
        &[("artifactregistry.repositories", "create delete get update")];
    type Config = RegistryConfig;
    type Live = Repository;

    fn id(&self) -> ResourceId {
        ResourceId::new(Self::KIND, &self.name)
    }

    fn declare(&self, _: Option<&RegistryConfig>) -> Declaration {
        Declaration::in_project(Api::ArtifactRegistry, &self.project)
            .checks(
                When::ToCreate,
                "artifactregistry.repositories.create",
                "roles/artifactregistry.admin",
            )
            .bills_by_use("the images in it")
    }

    async fn observe(&self, cx: &Context, _: Option<&RegistryConfig>) -> Found<Repository> {
        let get = cx.google().registries().await?.get_repository().set_name(self.path());
        Ok(get.send().await.or_absent()?.map(|live| {
            let (mark, cloud_id) =
                (Mark::from_cloud_labels(&live.labels), live.create_time.map(String::from));
            (live, ObservedState { mark, cloud_id, ..ObservedState::default() })
        }))
    }

    fn diff(&self, cx: &Context, config: &RegistryConfig, live: &Repository) -> Vec<Change> {
        Change::all([
            config
                .key
                .as_deref()
                .and_then(|key| Change::replacing("key", &*live.kms_key_name, key)),
            Change::harmless(
                "labels",
                own_labels(&live.labels),
                cx.call.owner.labels(&config.labels),
            ),
        ])
    }

    async fn create(&self, cx: &Context, config: &RegistryConfig) -> Started {
        let body = Repository::new()
            .set_format(repository::Format::Docker)
            .set_kms_key_name(config.key.as_deref().unwrap_or_default())
            .set_labels(cx.call.owner.labels(&config.labels));
        let create = cx.google().registries().await?.create_repository().set_parent(self.parent());
        let operation = create.set_repository_id(&self.name).set_repository(body).send().await?;
        standard(operation, Api::ArtifactRegistry)
    }

    async fn update(&self, cx: &Context, config: &RegistryConfig, live: &Repository) -> Started {
        let labels = with_googles_labels(cx.call.owner.labels(&config.labels), &live.labels);
        let update = cx.google().registries().await?.update_repository();
        let update =
            update.set_repository(Repository::new().set_name(self.path()).set_labels(labels));
        update.set_update_mask(FieldMask::default().set_paths(["labels"])).send().await?;
        Ok(None)
    }

    async fn delete(&self, cx: &Context, _: &Repository) -> Started {
        let delete = cx.google().registries().await?.delete_repository().set_name(self.path());
        standard(delete.send().await?, Api::ArtifactRegistry)
    }
}
