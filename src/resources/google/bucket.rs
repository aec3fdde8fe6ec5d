//! A Cloud Storage bucket with uniform access that can never be made public.

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use google_cloud_gax::paginator::Paginator;
use google_cloud_storage::model::bucket::iam_config::UniformBucketLevelAccess;
use google_cloud_storage::model::bucket::{Encryption, HierarchicalNamespace, IamConfig};
use google_cloud_storage::model::{self, Object};
use google_cloud_wkt::FieldMask;
use serde::{Deserialize, Serialize};

use super::iam::{AllowedMembers, ExtraMembers, Holder};
use crate::cloud::{Api, Fault, FaultClass, OrAbsent, bucket_path, short_name};
use crate::record::ResourceId;
use crate::resources::mark::{own_labels, with_googles_labels};
use crate::resources::{
    Change, Context, Declaration, Found, Kind, Mark, ObservedState, Permissions, Purpose,
    Reference, Started, When,
};
use crate::spec::{KeyName, Labels};

/// What mounts a bucket in a pod.
pub const CSI_DRIVER: &str = "gcsfuse.csi.storage.gke.io";
/// Emptying goes in rounds, so that one delivery stays short.
const PAGES_PER_ROUND: usize = 5;
const DELETES_AT_ONCE: usize = 64;
const ENFORCED: &str = "enforced";

#[derive(Serialize, Deserialize)]
pub struct Bucket {
    pub name: String,
}

#[derive(Serialize, Deserialize)]
pub struct BucketConfig {
    pub project: String,
    /// Used only at creation: moving the cluster must not move the data.
    pub location: String,
    pub labels: Labels,
    pub key: Option<KeyName>,
    #[serde(default)]
    pub is_hierarchical: bool,
    /// None for one that was adopted, which stays as open as it was found.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub access: Option<AllowedMembers>,
}

impl BucketConfig {
    /// It holds for objects that are written from then on.
    fn key_change(&self, live: &model::Bucket) -> Option<Change> {
        let has = live.encryption.as_ref().map(|encryption| encryption.default_kms_key.as_str());
        Change::in_place("key", has, Some(self.key.as_deref()?))
    }

    fn encryption(&self, live: Option<Encryption>) -> Option<Encryption> {
        Some(live.unwrap_or_default().set_default_kms_key(self.key.as_deref()?))
    }
}

pub struct LiveBucket {
    bucket: model::Bucket,
    /// How its settings fall short of private.
    openings: Vec<Change>,
    extra_members: ExtraMembers,
}

fn private() -> IamConfig {
    IamConfig::new()
        .set_uniform_bucket_level_access(UniformBucketLevelAccess::new().set_enabled(true))
        .set_public_access_prevention(ENFORCED)
}

fn openings(bucket: &model::Bucket) -> Vec<Change> {
    let config = bucket.iam_config.clone().unwrap_or_default();
    let is_uniform = config.uniform_bucket_level_access.is_some_and(|access| access.enabled);
    Change::all([
        Change::in_place("publicAccessPrevention", &*config.public_access_prevention, ENFORCED),
        Change::in_place("uniformBucketLevelAccess", is_uniform, true),
    ])
}

impl Bucket {
    /// True once no object is left.
    async fn empty(&self, cx: &Context) -> Result<bool, Fault> {
        let client = cx.google().buckets().await?;
        let remove = async |object: Object| {
            let delete = client.delete_object().set_bucket(object.bucket).set_object(object.name);
            delete.set_generation(object.generation).send().await.or_absent().map(drop)
        };
        let list = client.list_objects().set_parent(bucket_path(&self.name));
        let mut pages = list.set_versions(true).by_page();
        for _ in 0..PAGES_PER_ROUND {
            let Some(page) = pages.next().await.transpose()? else { return Ok(true) };
            let objects = page.objects;
            let deletes: Vec<_> = objects.into_iter().map(&remove).collect();
            stream::iter(deletes).buffer_unordered(DELETES_AT_ONCE).try_collect::<()>().await?;
        }
        Ok(false)
    }
}

#[async_trait]
impl Kind for Bucket {
    const KIND: &'static str = "bucket";
    const PERMISSIONS: Permissions = &[
        ("storage.buckets", "create delete get update"),
        // To empty it.
        ("storage.objects", "delete list"),
    ];
    type Config = BucketConfig;
    type Live = LiveBucket;

    fn id(&self) -> ResourceId {
        ResourceId::new(Self::KIND, &self.name)
    }

    fn declare(&self, config: Option<&BucketConfig>) -> Declaration {
        let place = Reference::Bucket { name: self.name.clone(), is_existing: config.is_none() };
        Declaration::of(Some(Api::Storage), place)
            .checks(When::ToCreate, "storage.buckets.create", "roles/storage.admin")
            .bills_by_use("the objects in it")
    }

    async fn observe(&self, cx: &Context, config: Option<&BucketConfig>) -> Found<Self::Live> {
        let get = cx.google().buckets().await?.get_bucket().set_name(bucket_path(&self.name));
        let live = get.send().await.or_absent().map_err(|fault| match fault.class {
            // Waiting for IAM to catch up would not help with another organisation's bucket.
            FaultClass::Denied if cx.call.purpose == Purpose::Review => Fault::new(
                FaultClass::Invalid,
                fault.reason,
            )
            .with_remedy(
                "bucket names are global: choose another, or get storage.buckets.get on this one",
            ),
            _ => fault,
        })?;
        let Some(bucket) = live else { return Ok(None) };
        let mut mark = Mark::from_cloud_labels(&bucket.labels);
        // Its name is global, and a deployment's is not.
        if let (Mark::Deployment { name, uid, .. }, Some(config)) = (&mut mark, config)
            && **name == *cx.call.owner.key.name
            && *uid != cx.call.owner.uid
            && cx.google().project_number(&config.project).await? != short_name(&bucket.project)
        {
            *name = format!("{name} of {}", bucket.project);
        }
        let state = ObservedState {
            mark,
            // A bucket has no id but its name, so its birth tells it from a successor.
            cloud_id: bucket.create_time.map(String::from),
            ..ObservedState::default()
        };
        let access = config.and_then(|config| config.access.as_ref());
        let access = access.filter(|_| state.mark != Mark::None);
        let openings = access.map(|_| openings(&bucket)).unwrap_or_default();
        let extra_members =
            ExtraMembers::find(cx, Holder::Bucket(self.name.clone()), access).await?;
        Ok(Some((LiveBucket { bucket, openings, extra_members }, state)))
    }

    fn diff(&self, cx: &Context, config: &BucketConfig, live: &Self::Live) -> Vec<Change> {
        let labels = cx.call.owner.labels(&config.labels);
        let labels = Change::harmless("labels", own_labels(&live.bucket.labels), labels);
        let has_folders = live.bucket.hierarchical_namespace.as_ref().is_some_and(|it| it.enabled);
        let folders =
            Change::replacing("hierarchical", has_folders, has_folders || config.is_hierarchical);
        let own = [labels, live.extra_members.change(), config.key_change(&live.bucket), folders];
        [Change::all(own), live.openings.clone()].concat()
    }

    async fn create(&self, cx: &Context, config: &BucketConfig) -> Started {
        let bucket = model::Bucket::new()
            .set_project(format!("projects/{}", config.project))
            .set_location(&config.location)
            .set_labels(cx.call.owner.labels(&config.labels))
            .set_or_clear_encryption(config.encryption(None))
            .set_or_clear_hierarchical_namespace(
                config.is_hierarchical.then(|| HierarchicalNamespace::new().set_enabled(true)),
            )
            .set_iam_config(private());
        let create = cx.google().buckets().await?.create_bucket().set_parent("projects/_");
        create.set_bucket_id(&self.name).set_bucket(bucket).send().await?;
        Ok(None)
    }

    async fn update(&self, cx: &Context, config: &BucketConfig, live: &Self::Live) -> Started {
        // Cloud Storage takes one change a second to a bucket.
        if live.extra_members.change().is_some() {
            let holder = Holder::Bucket(self.name.clone());
            return live.extra_members.remove(cx, holder).await.map(|()| None);
        }
        let labels = with_googles_labels(cx.call.owner.labels(&config.labels), &live.bucket.labels);
        let mut bucket = model::Bucket::new().set_name(bucket_path(&self.name)).set_labels(labels);
        let mut paths = vec!["labels"];
        if !live.openings.is_empty() {
            bucket = bucket.set_iam_config(private());
            paths.push("iam_config");
        }
        if config.key_change(&live.bucket).is_some_and(|change| cx.minds(&change)) {
            bucket =
                bucket.set_or_clear_encryption(config.encryption(live.bucket.encryption.clone()));
            paths.push("encryption");
        }
        let update = cx.google().buckets().await?.update_bucket().set_bucket(bucket);
        update.set_update_mask(FieldMask::default().set_paths(paths)).send().await?;
        Ok(None)
    }

    async fn delete(&self, cx: &Context, _: &Self::Live) -> Started {
        if !self.empty(cx).await? {
            let remedy = format!("empty it: gcloud storage rm --recursive 'gs://{}/**'", self.name);
            return Err(Fault::new(FaultClass::Busy, "deleting its objects").with_remedy(remedy));
        }
        let delete = cx.google().buckets().await?.delete_bucket().set_name(bucket_path(&self.name));
        // A pod that is still running may have written since it was emptied.
        delete.send().await.map(|()| None).map_err(|error| match Fault::from(error) {
            fault if fault.reason.contains("not empty") => {
                Fault::new(FaultClass::Lagging, fault.reason)
            }
            fault => fault,
        })
    }
}
