//! Moves a record from the old default folder to its project's bucket.
//!
//! Each step can be repeated, and after any of them only one of the two places can be written:
//! 1. Copy the record as it is to `moved/`, and with it its revisions and the bundles.
//! 2. Freeze it in the folder.
//! 3. Store it as the bucket's record, unless that has a later one.
//! 4. Leave only a pointer in the folder.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::bucket::Buckets;
use super::legacy::{LegacyFolder, LocalRecord};
use crate::cloud::Google;
use crate::ids::digest;
use crate::record::{Phase, Record};
use crate::spec::printable::shell_flag;
use crate::store::records::record_name;
use crate::store::{Gcs, Records, Store, StoreError, Stored, copy_folder};

pub struct Move<'a> {
    legacy: &'a LegacyFolder,
    bucket: &'a Arc<Gcs>,
}

/// The folder and the bucket hold two deployments of one name, so the folder's record stays there.
pub struct Clash {
    pub error: StoreError,
    /// A command that would change that name could mean either.
    pub blocks: bool,
}

impl<'a> Move<'a> {
    pub fn new(legacy: &'a LegacyFolder, bucket: &'a Arc<Gcs>) -> Self {
        Self { legacy, bucket }
    }

    pub async fn clash(&self, local: &LocalRecord) -> Result<Option<Clash>, StoreError> {
        let (record, key) = (&local.record, local.record.key());
        let theirs = match stored(self.bucket, record).await {
            Err(error @ StoreError::Unreadable { .. }) => {
                return Ok(Some(Clash { error, blocks: true }));
            }
            stored => stored?,
        };
        let Some(Stored { record: theirs, .. }) = theirs else { return Ok(None) };
        let is_destroyed = record.phase == Phase::Destroyed;
        if (is_destroyed && record.kept().next().is_none())
            || is_copy(self.bucket, record, &theirs).await?
        {
            return Ok(None);
        }
        let flag = shell_flag("state", &self.legacy.folder.place());
        let error = StoreError::Unusable {
            place: self.legacy.folder.address(&record_name(&key)),
            reason: format!(
                "it is the record of another {key} (uid {}, {}) than the one in {} (uid {}, {})",
                record.uid,
                record.phase,
                self.bucket.place(),
                theirs.uid,
                theirs.phase
            ),
            remedy: format!(
                "`keelway status {key}{flag}` shows what it holds. If that still exists, change or \
                 destroy it with the same flag; if it is gone, delete this file"
            ),
        };
        Ok(Some(Clash { error, blocks: !is_destroyed }))
    }

    /// Returns what to tell the user.
    pub async fn carry_out(&self, local: LocalRecord) -> Result<String, StoreError> {
        let (key, place) = (local.record.key(), self.bucket.place());
        let copy = format!("moved/{key}/{}-{}.json", local.record.uid, digest(&local.bytes));
        self.bucket.write_once(&copy, local.bytes.clone()).await?;
        let theirs = stored(self.bucket, &local.record).await?;
        let is_latest =
            theirs.as_ref().is_none_or(|theirs| supersedes(&local.record, &theirs.record, &place));
        if is_latest {
            for folder in [&format!("revisions/{key}"), "bundles"] {
                copy_folder(&self.legacy.folder, &**self.bucket, folder).await?;
            }
        }
        self.legacy.freeze(&local, &place).await?;
        if is_latest {
            let summary = serde_json::to_string(&local.record.summary()).ok();
            let over = theirs.as_ref().map(|theirs| theirs.generation);
            match self.bucket.write(&record_name(&key), local.bytes.clone(), summary, over).await {
                // A lost reply, or another command that moved the same record.
                Err(StoreError::Conflict) if self.holds(&local).await? => {}
                result => result?,
            }
        }
        self.legacy.release(&key, &place).await?;
        let is_same = theirs.is_some_and(|theirs| theirs.record == local.record);
        Ok(match is_latest || is_same {
            true => format!("the record of {key} has moved to {place}"),
            false => format!(
                "{place} has another record of {key}, which holds. This machine's is kept as {}",
                self.bucket.address(&copy)
            ),
        })
    }

    async fn holds(&self, local: &LocalRecord) -> Result<bool, StoreError> {
        let theirs = stored(self.bucket, &local.record).await?;
        Ok(theirs.is_some_and(|theirs| theirs.record.uid == local.record.uid))
    }
}

/// For a record in a folder that was named. A backup of the old default folder has no pointers, so
/// the project's bucket is asked. A caller who may not read it cannot have moved it.
pub async fn refuse_if_moved(google: &Arc<Google>, record: &Record) -> Result<(), StoreError> {
    let was_in_default_folder =
        !record.place.contains("://") && Path::new(&record.place).ends_with("state");
    if !was_in_default_folder || !record.moves.is_empty() {
        return Ok(());
    }
    let key = record.key();
    let bucket = match Buckets::new(google.clone(), Duration::ZERO).find(&key.project).await {
        Ok(Some(bucket)) => Arc::new(bucket),
        Ok(None) | Err(StoreError::Unusable { .. }) => return Ok(()),
        Err(error) => return Err(error),
    };
    let theirs = match stored(&bucket, record).await {
        Err(StoreError::Unusable { .. }) => None,
        theirs => theirs?,
    };
    match theirs {
        Some(theirs) if is_copy(&bucket, record, &theirs.record).await? => {
            Err(StoreError::Unusable {
                place: format!("this copy of the record of {key}"),
                reason: format!(
                    "it has moved to {}, where it is {}",
                    bucket.place(),
                    theirs.record.phase
                ),
                remedy: "leave out --state and KEELWAY_STATE".to_owned(),
            })
        }
        _ => Ok(()),
    }
}

async fn stored(bucket: &Arc<Gcs>, local: &Record) -> Result<Option<Stored>, StoreError> {
    Records::new(bucket.clone()).load(&local.key()).await
}

/// Whether `local` is of the same deployment as `theirs`, or of one that went before it.
async fn is_copy(bucket: &Gcs, local: &Record, theirs: &Record) -> Result<bool, StoreError> {
    if shares_history(local, theirs) {
        return Ok(true);
    }
    // A clash is never copied there, so these are the deployments that the bucket has held.
    let folder = format!("moved/{}", local.key());
    let start = format!("{folder}/{}-", local.uid);
    Ok(bucket.list(&folder).await?.iter().any(|object| object.name.starts_with(&start)))
}

fn shares_history(local: &Record, theirs: &Record) -> bool {
    let last = local.requests.last().map(|request| &request.id);
    local.uid == theirs.uid || theirs.requests.iter().any(|request| Some(&request.id) == last)
}

/// An older copy got to the bucket first, and no request has been admitted there since.
fn supersedes(local: &Record, theirs: &Record, place: &str) -> bool {
    let would_revive = theirs.phase == Phase::Destroyed && local.phase != Phase::Destroyed;
    theirs.place != place
        && local.uid == theirs.uid
        && local.updated_at > theirs.updated_at
        && !would_revive
}
