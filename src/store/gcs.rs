//! A store in a Cloud Storage bucket.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::{Bytes, BytesMut};
use google_cloud_gax::paginator::ItemPaginator;
use google_cloud_storage::model;

use super::{Generation, Listed, Object, Store, StoreError};
use crate::clock::Time;
use crate::cloud::{Fault, FaultClass, Google, OrAbsent, bucket_path};
use crate::spec::printable::shell_word;

const SUMMARY: &str = "keelway-summary";
/// Cloud Storage allows 8 KiB of metadata. Without a summary, a listing reads the record.
const LONGEST_SUMMARY: usize = 7000;

pub struct Gcs {
    google: Arc<Google>,
    bucket: String,
    /// Empty, or ends in a slash.
    prefix: String,
    longest_read: usize,
}

impl Gcs {
    /// `path` is what follows `gs://`.
    pub fn new(google: Arc<Google>, path: &str) -> Self {
        let (bucket, prefix) = match path.trim_end_matches('/').split_once('/') {
            Some((bucket, prefix)) => (bucket, format!("{prefix}/")),
            None => (path.trim_end_matches('/'), String::new()),
        };
        Self { google, bucket: bucket.to_owned(), prefix, longest_read: usize::MAX }
    }

    /// For a bucket that others write to: a read stops soon after this many bytes.
    pub fn reading_at_most(self, longest_read: usize) -> Self {
        Self { longest_read, ..self }
    }

    fn error(&self, fault: Fault) -> StoreError {
        let (place, reason) = (self.place(), fault.reason.clone());
        let remedy = match fault.class {
            FaultClass::Conflict => return StoreError::Conflict,
            FaultClass::Transient | FaultClass::Busy => {
                return StoreError::Unavailable { place, reason };
            }
            // A new, empty bucket would know nothing of what the old one's deployments made.
            FaultClass::NotFound => format!(
                "check the name, and restore the bucket if it was deleted. Only if it never held \
                 a record, create it: gcloud storage buckets create {}",
                shell_word(&format!("gs://{}", self.bucket))
            ),
            FaultClass::Denied => "get roles/storage.objectUser on the bucket".to_owned(),
            _ => fault.remedy(),
        };
        StoreError::Unusable { place, reason, remedy }
    }

    async fn download(&self, name: &str) -> Result<Option<Object>, Fault> {
        let path = format!("{}{name}", self.prefix);
        let read = self.google.objects().await?.read_object(bucket_path(&self.bucket), path);
        let reply = match read.send().await.map_err(Fault::from) {
            // A mistyped bucket must not read as one with no records.
            Err(fault) if fault.reason.contains("bucket does not exist") => return Err(fault),
            reply => reply.or_absent()?,
        };
        let Some(mut reply) = reply else { return Ok(None) };
        let mut bytes = BytesMut::new();
        while bytes.len() <= self.longest_read
            && let Some(chunk) = reply.next().await
        {
            bytes.extend_from_slice(&chunk?);
        }
        let generation = Generation(reply.object().generation);
        Ok(Some(Object { bytes: bytes.freeze(), generation }))
    }

    async fn upload(
        &self,
        name: &str,
        bytes: Bytes,
        summary: Option<String>,
        expected: Option<Generation>,
    ) -> Result<(), Fault> {
        let summary = summary.filter(|summary| summary.len() <= LONGEST_SUMMARY);
        let path = format!("{}{name}", self.prefix);
        let write =
            self.google.objects().await?.write_object(bucket_path(&self.bucket), path, bytes);
        let write = write
            .set_if_generation_match(expected.map_or(0, |generation| generation.0))
            .set_metadata(summary.map(|summary| (SUMMARY, summary)));
        Box::pin(write.send_buffered()).await?;
        Ok(())
    }

    /// Goes through every page, and keeps only what `pick` makes of each name and object.
    async fn walk<T>(
        &self,
        folder: &str,
        pick: impl Fn(String, model::Object) -> Option<T>,
    ) -> Result<Vec<T>, Fault> {
        let list = self.google.buckets().await?.list_objects();
        let slash = if folder.is_empty() { "" } else { "/" };
        let mut objects = list
            .set_parent(bucket_path(&self.bucket))
            .set_prefix(format!("{}{folder}{slash}", self.prefix))
            .by_item();
        let mut listed = Vec::new();
        while let Some(object) = objects.next().await.transpose()? {
            let name = object.name.strip_prefix(&self.prefix).unwrap_or(&object.name).to_owned();
            listed.extend(pick(name, object));
        }
        Ok(listed)
    }

    /// The object client has no timeout of its own for an attempt.
    async fn bounded<T>(
        &self,
        call: impl Future<Output = Result<T, Fault>>,
    ) -> Result<T, StoreError> {
        let timed_out = |_| Err(Fault::new(FaultClass::Transient, "the call timed out"));
        let result = tokio::time::timeout(crate::cloud::CALL_LIMIT, call).await;
        result.unwrap_or_else(timed_out).map_err(|fault| self.error(fault))
    }
}

#[async_trait]
impl Store for Gcs {
    fn place(&self) -> String {
        format!("gs://{}/{}", self.bucket, self.prefix).trim_end_matches('/').to_owned()
    }

    async fn read(&self, name: &str) -> Result<Option<Object>, StoreError> {
        self.bounded(self.download(name)).await
    }

    async fn write(
        &self,
        name: &str,
        bytes: Bytes,
        summary: Option<String>,
        expected: Option<Generation>,
    ) -> Result<(), StoreError> {
        self.bounded(self.upload(name, bytes, summary, expected)).await
    }

    async fn list(&self, folder: &str) -> Result<Vec<Listed>, StoreError> {
        let describe = |name, mut object: model::Object| {
            let generation = Some(Generation(object.generation));
            Some(Listed { name, summary: object.metadata.remove(SUMMARY), generation })
        };
        self.walk(folder, describe).await.map_err(|fault| self.error(fault))
    }

    async fn written_before(
        &self,
        folder: &str,
        time: Time,
    ) -> Result<Vec<(String, Generation)>, StoreError> {
        // Each write makes a new generation, with a time of creation of its own.
        let if_old = |name, object: model::Object| {
            let is_old = object.create_time?.seconds() < time.timestamp();
            is_old.then_some((name, Generation(object.generation)))
        };
        self.walk(folder, if_old).await.map_err(|fault| self.error(fault))
    }

    async fn delete(&self, name: &str, expected: Generation) -> Result<(), StoreError> {
        let delete = async {
            let delete = self.google.buckets().await?.delete_object();
            let delete = delete.set_bucket(bucket_path(&self.bucket));
            let delete = delete.set_object(format!("{}{name}", self.prefix));
            delete.set_if_generation_match(expected.0).send().await.or_absent().map(drop)
        };
        match self.bounded(delete).await {
            Err(StoreError::Conflict) => Ok(()),
            result => result,
        }
    }
}
