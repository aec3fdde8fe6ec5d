//! Where records live: Cloud Storage or a local folder, both with compare-and-swap.

mod default;
mod folder;
#[cfg(test)]
mod formats;
mod gcs;
mod heartbeat;
mod history;
mod pointer;
mod receipts;
mod records;
mod replacement;
mod transfer;

use std::collections::BTreeSet;

use async_trait::async_trait;
use bytes::Bytes;

use crate::clock::Time;
use crate::spec::printable::field;
pub use default::{DefaultStore, Preparation, refuse_if_moved};
pub use folder::Folder;
pub use gcs::Gcs;
pub use records::{Listing, Records, Stored};
pub use transfer::Transfer;

const READS_AT_ONCE: usize = 16;

/// One version of an object. Generations are unique but not ordered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Generation(pub i64);

pub struct Object {
    pub bytes: Bytes,
    pub generation: Generation,
}

pub struct Listed {
    pub name: String,
    /// None where the store keeps no summaries.
    pub summary: Option<String>,
    /// None where only a read would tell.
    pub generation: Option<Generation>,
}

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    /// Also what a retry of our own write gets when the first attempt landed.
    #[error("another writer changed the record")]
    Conflict,
    #[error("{} did not answer: {}\n  remedy: try again; nothing was lost", field(.place), field(.reason))]
    Unavailable { place: String, reason: String },
    #[error("cannot use {}: {}\n  remedy: {remedy}", field(.place), field(.reason))]
    Unusable { place: String, reason: String, remedy: String },
    /// One object, in a store that works.
    #[error("cannot read {}: {}\n  remedy: {remedy}", field(.place), field(.reason))]
    Unreadable { place: String, reason: String, remedy: String },
}

#[async_trait]
pub trait Store: Send + Sync {
    /// As `--state` would name it.
    fn place(&self) -> String;

    /// Where one object is, for a message.
    fn address(&self, name: &str) -> String {
        format!("{}/{name}", self.place())
    }

    async fn read(&self, name: &str) -> Result<Option<Object>, StoreError>;

    /// Writes only over `expected`, where `None` means that the object must not exist.
    async fn write(
        &self,
        name: &str,
        bytes: Bytes,
        summary: Option<String>,
        expected: Option<Generation>,
    ) -> Result<(), StoreError>;

    /// An empty `folder` means everything.
    async fn list(&self, folder: &str) -> Result<Vec<Listed>, StoreError>;

    /// For a store of several parts: what those that can be read hold, and why the others cannot.
    async fn list_reachable(
        &self,
        folder: &str,
    ) -> Result<(Vec<Listed>, Vec<StoreError>), StoreError> {
        Ok((self.list(folder).await?, Vec::new()))
    }

    /// What has not been written since `time`. A store that keeps no times keeps everything.
    async fn written_before(
        &self,
        _folder: &str,
        _time: Time,
    ) -> Result<Vec<(String, Generation)>, StoreError> {
        Ok(Vec::new())
    }

    /// Deletes what `written_before` found, unless it has been written again.
    async fn delete(&self, _name: &str, _expected: Generation) -> Result<(), StoreError> {
        Ok(())
    }

    /// Writes an object that never changes. If another writer got there first, theirs stands.
    async fn write_once(&self, name: &str, bytes: Bytes) -> Result<(), StoreError> {
        match self.write(name, bytes, None, None).await {
            Err(StoreError::Conflict) => Ok(()),
            result => result,
        }
    }
}

/// For objects that never change.
async fn copy_folder(from: &dyn Store, to: &dyn Store, folder: &str) -> Result<(), StoreError> {
    let there = BTreeSet::from_iter(to.list(folder).await?.into_iter().map(|object| object.name));
    for listed in from.list(folder).await? {
        if !there.contains(&listed.name)
            && let Some(object) = from.read(&listed.name).await?
        {
            to.write_once(&listed.name, object.bytes).await?;
        }
    }
    Ok(())
}
