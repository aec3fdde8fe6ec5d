//! Cloud Storage: single objects over JSON; buckets and listings over gRPC.

mod buckets;
mod folders;
mod media;
mod multipart;
mod notifications;
mod objects;
pub mod proto;
mod view;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

pub use buckets::create_service_buckets;
pub use folders::target;

use crate::timeline::Time;
use crate::wire::{ApiError, Blob, Code, Result, Route, require};

pub const ROUTES: &[Route] = &[
    Route::new("POST /upload/storage/v1/b/*/o", media::upload).query(&[
        "uploadType",
        "name",
        "ifGenerationMatch",
    ]),
    Route::new("GET /storage/v1/projects/*/serviceAccount", crate::api::iam::agents::of_storage),
    Route::new("GET /storage/v1/b", buckets::list_json).query(&["project", "pageToken"]),
    Route::new("GET /storage/v1/b/*/o/*", media::read).query(&["generation", "ifGenerationMatch"]),
    Route::new("DELETE /storage/v1/b/*/o/*", objects::delete_json),
    Route::new("POST /storage/v1/b/*/managedFolders", folders::create),
    Route::new("PUT /storage/v1/b/*/managedFolders/*/iam", folders::set_policy),
    Route::new("POST /google.storage.v2.Storage/GetBucket", buckets::get),
    Route::new("POST /google.storage.v2.Storage/ListBuckets", buckets::list),
    Route::new("POST /google.storage.v2.Storage/CreateBucket", buckets::create),
    Route::new("POST /google.storage.v2.Storage/UpdateBucket", buckets::update),
    Route::new("POST /google.storage.v2.Storage/DeleteBucket", buckets::delete),
    Route::new("POST /google.storage.v2.Storage/ListObjects", objects::list),
    Route::new("POST /google.storage.v2.Storage/GetObject", objects::get),
    Route::new("POST /google.storage.v2.Storage/DeleteObject", objects::delete),
    Route::new("POST /google.storage.control.v2.StorageControl/GetIamPolicy", buckets::get_policy),
    Route::new("POST /google.storage.control.v2.StorageControl/SetIamPolicy", buckets::set_policy),
];

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Storage {
    /// By bucket id, which is global.
    buckets: BTreeMap<String, StoredBucket>,
}

#[derive(Clone, Serialize, Deserialize)]
struct StoredBucket {
    resource: proto::Bucket,
    objects: BTreeMap<String, StoredObject>,
    #[serde(default)]
    managed_folders: BTreeSet<String>,
}

#[derive(Clone, Serialize, Deserialize)]
struct StoredObject {
    resource: proto::Object,
    content: Blob,
    written: Time,
}

const BUCKET_PREFIX: &str = "projects/_/buckets/";

fn full_name(id: &str) -> String {
    format!("//storage.googleapis.com/{BUCKET_PREFIX}{id}")
}

fn bucket_id(name: &str) -> Result<&str> {
    name.strip_prefix(BUCKET_PREFIX).ok_or_else(|| {
        ApiError::invalid(format!("The bucket name {name:?} must start with {BUCKET_PREFIX}."))
    })
}

fn check_precondition(wanted: Option<i64>, actual: i64) -> Result<()> {
    if wanted.is_none_or(|wanted| wanted == actual) {
        return Ok(());
    }
    Err(ApiError::condition_not_met(
        "At least one of the pre-conditions you specified did not hold.",
    ))
}

fn check_storage_class(storage_class: &str) -> Result<()> {
    require!(
        matches!(storage_class, "STANDARD" | "NEARLINE" | "COLDLINE" | "ARCHIVE"),
        "Invalid storage class {storage_class:?}."
    );
    Ok(())
}

impl Storage {
    pub fn inventory(&self) -> impl Iterator<Item = String> {
        self.buckets.keys().map(|id| full_name(id))
    }

    fn bucket(&mut self, id: &str) -> Result<&mut StoredBucket> {
        let missing =
            || Code::NotFound.because("The specified bucket does not exist.").legacy("notFound");
        self.buckets.get_mut(id).ok_or_else(missing)
    }
}

impl StoredBucket {
    /// The live object. A `generation` of 0 stands for whichever that is.
    fn object(
        &self,
        name: &str,
        generation: i64,
        must_match: Option<i64>,
    ) -> Result<&StoredObject> {
        let object = (self.objects.get(name))
            .filter(|object| generation == 0 || generation == object.resource.generation)
            .ok_or_else(|| {
                let message = format!("No such object: {}/{name}", self.resource.bucket_id);
                Code::NotFound.because(message).legacy("notFound")
            })?;
        check_precondition(must_match, object.resource.generation)?;
        Ok(object)
    }
}
