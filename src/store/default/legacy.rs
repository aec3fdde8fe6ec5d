//! The folder that used to be the default store. A record that has moved leaves a pointer there.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use bytes::Bytes;

use crate::record::{Key, Record};
use crate::spec::ProjectId;
use crate::store::pointer::Pointer;
use crate::store::records::record_name;
use crate::store::{Folder, Generation, Listed, Object, Store, StoreError};

/// A record whose move has not ended.
pub struct LocalRecord {
    pub record: Record,
    pub bytes: Bytes,
    pub generation: Generation,
}

pub struct LegacyFolder {
    pub folder: Folder,
    /// The objects whose latest reading came from here, for a message that must name the file.
    read_here: Mutex<BTreeSet<String>>,
}

impl LegacyFolder {
    pub fn new(root: PathBuf) -> Self {
        Self { folder: Folder::new(root), read_here: Mutex::default() }
    }

    /// Those with a record that has not moved.
    pub async fn projects(&self) -> Result<BTreeSet<ProjectId>, StoreError> {
        let listed = self.list("deployments").await?;
        Ok(listed.iter().filter_map(key_of).map(|key| key.project).collect())
    }

    /// Without pointers.
    pub async fn list(&self, folder: &str) -> Result<Vec<Listed>, StoreError> {
        let mut kept = Vec::new();
        for object in self.folder.list(folder).await? {
            if self.content(&object.name).await?.is_some() {
                kept.push(object);
            }
        }
        Ok(kept)
    }

    /// What lies beside records counts only while the project has one here.
    pub async fn read(
        &self,
        project: &ProjectId,
        name: &str,
    ) -> Result<Option<Object>, StoreError> {
        let is_record = name.starts_with("deployments/");
        if !is_record && self.list(&format!("deployments/{project}")).await?.is_empty() {
            return Ok(None);
        }
        self.content(name).await
    }

    /// A record that cannot be opened is left out, and so stays here. Reading it says why.
    pub async fn unmoved(&self, project: &ProjectId) -> Result<Vec<LocalRecord>, StoreError> {
        let mut found = Vec::new();
        for listed in self.folder.list(&format!("deployments/{project}")).await? {
            if let Some(Object { bytes, generation }) = self.content(&listed.name).await?
                && let Ok(record) = Record::open(&bytes)
                && record_name(&record.key()) == listed.name
            {
                found.push(LocalRecord { record, bytes, generation });
            }
        }
        Ok(found)
    }

    /// From here on no build can use the record in this folder, though it is still there.
    pub async fn freeze(&self, local: &LocalRecord, place: &str) -> Result<(), StoreError> {
        let pending = Some(String::from_utf8_lossy(&local.bytes).into_owned());
        self.point(&local.record.key(), place, pending, local.generation).await
    }

    /// Only after `freeze`, and once the bucket has the record.
    pub async fn release(&self, key: &Key, place: &str) -> Result<(), StoreError> {
        match self.folder.read(&record_name(key)).await? {
            Some(frozen) if Pointer::read(&frozen.bytes).is_some() => {
                self.point(key, place, None, frozen.generation).await
            }
            _ => Ok(()),
        }
    }

    pub fn note_read(&self, name: &str, is_from_here: bool) {
        match is_from_here {
            true => self.read_here().insert(name.to_owned()),
            false => self.read_here().remove(name),
        };
    }

    pub fn address_if_read(&self, name: &str) -> Option<String> {
        self.read_here().contains(name).then(|| self.folder.address(name))
    }

    fn read_here(&self) -> MutexGuard<'_, BTreeSet<String>> {
        self.read_here.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn content(&self, name: &str) -> Result<Option<Object>, StoreError> {
        let Some(object) = self.folder.read(name).await? else { return Ok(None) };
        Ok(match serde_json::from_slice(&object.bytes) {
            Ok(Pointer { pending, .. }) => {
                pending.map(|text| Object { bytes: text.into(), ..object })
            }
            Err(_) => Some(object),
        })
    }

    async fn point(
        &self,
        key: &Key,
        place: &str,
        pending: Option<String>,
        over: Generation,
    ) -> Result<(), StoreError> {
        let bytes = Pointer { pending, ..Pointer::to(place) }.bytes();
        self.folder.write(&record_name(key), bytes, None, Some(over)).await
    }
}

fn key_of(object: &Listed) -> Option<Key> {
    Key::of_file(object.name.strip_prefix("deployments/")?)
}
