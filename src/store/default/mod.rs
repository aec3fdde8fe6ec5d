//! The store of a command that names none: a bucket in each target project. It reads records that
//! are still in the folder that used to be the default, and moves them before it writes.

mod bucket;
mod known;
mod legacy;
mod moving;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures::future::join_all;
use serde::Serialize;

use super::records::record_name;
use super::{Gcs, Generation, Listed, Object, Store, StoreError};
use crate::cloud::Google;
use crate::record::Key;
use crate::spec::printable::shell_flag;
use crate::spec::{ProjectId, records_bucket};
use bucket::Buckets;
use known::KnownProjects;
use legacy::LegacyFolder;
pub use moving::refuse_if_moved;
use moving::{Clash, Move};

/// The folders whose next part is a project. The other objects belong to the selected project.
const BY_PROJECT: [&str; 4] = ["deployments", "revisions", "early-destroys", "heartbeats"];

const MOVE_ATTEMPTS: u32 = 10;

pub struct DefaultStore {
    buckets: Buckets,
    found: Mutex<BTreeMap<ProjectId, Arc<Gcs>>>,
    legacy: LegacyFolder,
    known: KnownProjects,
    /// The project of the deployment that the command is about.
    selected: OnceLock<ProjectId>,
}

/// What `prepare` would do.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Preparation {
    pub place: String,
    pub creates_bucket: bool,
    /// The deployments whose records leave this machine's folder.
    pub moves: Vec<String>,
}

impl DefaultStore {
    pub fn new(google: Arc<Google>, home: &Path, propagation: Duration) -> Self {
        Self {
            buckets: Buckets::new(google, propagation),
            found: Mutex::default(),
            legacy: LegacyFolder::new(home.join("state")),
            known: KnownProjects::new(home.join("projects")),
            selected: OnceLock::new(),
        }
    }

    pub fn select(&self, project: &ProjectId) {
        self.selected.get_or_init(|| project.clone());
    }

    /// None if the project's bucket is ready for writing. It only reads.
    pub async fn preparation(
        &self,
        project: &ProjectId,
    ) -> Result<Option<Preparation>, StoreError> {
        let bucket = self.bucket_to_read(project).await?;
        let mut moves = Vec::new();
        for local in self.legacy.unmoved(project).await? {
            let stays = match &bucket {
                Some(bucket) => Move::new(&self.legacy, bucket).clash(&local).await?.is_some(),
                None => false,
            };
            moves.extend((!stays).then(|| local.record.key().to_string()));
        }
        let (place, creates_bucket) = (self.place_of(project), bucket.is_none());
        let is_needed = creates_bucket || !moves.is_empty();
        Ok(is_needed.then_some(Preparation { place, creates_bucket, moves }))
    }

    /// Makes the bucket of `key`'s project in `region` if there is none, and moves that project's
    /// records into it. Returns what the user should know of them.
    pub async fn prepare(&self, key: &Key, region: &str) -> Result<Vec<String>, StoreError> {
        let project = &key.project;
        let bucket = match self.bucket_to_read(project).await? {
            Some(bucket) => bucket,
            None => match self.buckets.create(project, region).await {
                Ok(bucket) => self.keep(project, bucket),
                Err(error) => return Err(self.with_way_around(key, error).await),
            },
        };
        let mut notes = Vec::from_iter(self.known.add(project).await.err().map(|error| {
            format!("this machine will find it only as {key}, not by its name alone: {error}")
        }));
        let mut attempt = 1;
        loop {
            match self.move_all(key, &bucket, &mut notes).await {
                // Another command on this machine is moving them too.
                Err(StoreError::Conflict) if attempt < MOVE_ATTEMPTS => attempt += 1,
                result => return result.map(|()| notes),
            }
        }
    }

    async fn move_all(
        &self,
        key: &Key,
        bucket: &Arc<Gcs>,
        notes: &mut Vec<String>,
    ) -> Result<(), StoreError> {
        let moving = Move::new(&self.legacy, bucket);
        for local in self.legacy.unmoved(&key.project).await? {
            match moving.clash(&local).await? {
                Some(clash) if clash.blocks && local.record.key() == *key => {
                    return Err(clash.error);
                }
                Some(_) => {}
                None => notes.push(moving.carry_out(local).await?),
            }
        }
        Ok(())
    }

    /// There is no bucket, and the record is where it always was, so it is safe to go on there.
    async fn with_way_around(&self, key: &Key, error: StoreError) -> StoreError {
        let local = self.legacy.read(&key.project, &record_name(key)).await;
        match error {
            StoreError::Unusable { place, reason, remedy } if matches!(local, Ok(Some(_))) => {
                let flag = shell_flag("state", &self.legacy.folder.place());
                let remedy = format!("{remedy}. To leave the record on this machine, add{flag}");
                StoreError::Unusable { place, reason, remedy }
            }
            error => error,
        }
    }

    /// The records on this machine that other deployments' records of the same name hide.
    pub async fn hidden(
        &self,
        project: Option<&ProjectId>,
    ) -> Result<Vec<(Key, Clash)>, StoreError> {
        let mut hidden = Vec::new();
        let projects = self.legacy.projects().await?;
        for project in projects.iter().filter(|each| project.is_none_or(|only| only == *each)) {
            for local in self.legacy.unmoved(project).await? {
                let Some(bucket) = self.bucket_to_read(project).await? else { break };
                let clash = Move::new(&self.legacy, &bucket).clash(&local).await?;
                hidden.extend(clash.map(|clash| (local.record.key(), clash)));
            }
        }
        Ok(hidden)
    }

    fn found(&self) -> MutexGuard<'_, BTreeMap<ProjectId, Arc<Gcs>>> {
        self.found.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn keep(&self, project: &ProjectId, bucket: Gcs) -> Arc<Gcs> {
        self.found().entry(project.clone()).or_insert(Arc::new(bucket)).clone()
    }

    /// That there is none is not remembered, since a colleague may make it at any time.
    async fn bucket(&self, project: &ProjectId) -> Result<Option<Arc<Gcs>>, StoreError> {
        let found = self.found().get(project).cloned();
        match found {
            Some(bucket) => Ok(Some(bucket)),
            None => Ok(self.buckets.find(project).await?.map(|bucket| self.keep(project, bucket))),
        }
    }

    /// The folder may still hold records of a project that the caller has long since left. Those
    /// stay readable. Nothing is written without `prepare`, which must reach the project.
    async fn bucket_to_read(&self, project: &ProjectId) -> Result<Option<Arc<Gcs>>, StoreError> {
        let bucket = self.bucket(project).await;
        let is_only_local = matches!(bucket, Err(StoreError::Unusable { .. }))
            && !self.known.all().await?.contains(project)
            && self.legacy.projects().await?.contains(project);
        if is_only_local { Ok(None) } else { bucket }
    }

    fn place_of(&self, project: &ProjectId) -> String {
        let found = self.found().get(project).map(|bucket| bucket.place());
        found.unwrap_or_else(|| format!("gs://{}", records_bucket(project)))
    }

    fn project_of(&self, name: &str) -> Option<ProjectId> {
        let mut parts = name.split('/');
        match parts.next().is_some_and(|folder| BY_PROJECT.contains(&folder)) {
            true => parts.next()?.parse().ok(),
            false => self.selected.get().cloned(),
        }
    }

    async fn list_in(&self, project: &ProjectId, folder: &str) -> Result<Vec<Listed>, StoreError> {
        let mut all = match self.bucket_to_read(project).await? {
            Some(bucket) => bucket.list(folder).await?,
            None => Vec::new(),
        };
        let in_bucket: BTreeSet<String> = all.iter().map(|object| object.name.clone()).collect();
        let local = self.legacy.list(folder).await?;
        all.extend(local.into_iter().filter(|object| !in_bucket.contains(&object.name)));
        all.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(all)
    }

    /// The project is not the one that the command is about, so it may be of no interest any more.
    fn out_of_reach(&self, project: &ProjectId, error: StoreError) -> StoreError {
        match error {
            StoreError::Unusable { place, reason, remedy }
                if self.selected.get() != Some(project) =>
            {
                let forget = self.known.how_to_forget(project);
                let remedy =
                    format!("{remedy}; or, if you are done with that project, run: {forget}");
                StoreError::Unreadable { place, reason, remedy }
            }
            error => error,
        }
    }
}

#[async_trait]
impl Store for DefaultStore {
    fn place(&self) -> String {
        match self.selected.get() {
            Some(project) => self.place_of(project),
            None => "the projects that this machine has deployed to".to_owned(),
        }
    }

    fn address(&self, name: &str) -> String {
        let place = self.project_of(name).map(|project| self.place_of(&project));
        self.legacy
            .address_if_read(name)
            .unwrap_or_else(|| format!("{}/{name}", place.unwrap_or_default()))
    }

    async fn read(&self, name: &str) -> Result<Option<Object>, StoreError> {
        let Some(project) = self.project_of(name) else { return Ok(None) };
        // In this order, so that a record that is moved meanwhile is found in one or the other.
        let local = self.legacy.read(&project, name).await?;
        let stored = match self.bucket_to_read(&project).await? {
            Some(bucket) => bucket.read(name).await?,
            None => None,
        };
        self.legacy.note_read(name, stored.is_none() && local.is_some());
        Ok(stored.or(local))
    }

    async fn write(
        &self,
        name: &str,
        bytes: Bytes,
        summary: Option<String>,
        expected: Option<Generation>,
    ) -> Result<(), StoreError> {
        let bucket = match self.project_of(name) {
            Some(project) => self.bucket(&project).await?,
            None => None,
        };
        let bucket = bucket.ok_or_else(|| StoreError::Unusable {
            place: self.place(),
            reason: "the bucket has not been made yet".to_owned(),
            remedy: "run `keelway deploy` or `keelway stage apis` first".to_owned(),
        })?;
        bucket.write(name, bytes, summary, expected).await
    }

    async fn list(&self, folder: &str) -> Result<Vec<Listed>, StoreError> {
        let (listed, failures) = self.list_reachable(folder).await?;
        failures.into_iter().next().map_or(Ok(listed), Err)
    }

    async fn list_reachable(
        &self,
        folder: &str,
    ) -> Result<(Vec<Listed>, Vec<StoreError>), StoreError> {
        if let Some(project) = self.project_of(folder) {
            return Ok((self.list_in(&project, folder).await?, Vec::new()));
        }
        let mut projects = self.known.all().await?;
        projects.extend(self.legacy.projects().await?);
        projects.extend(self.selected.get().cloned());
        let folders: Vec<_> =
            projects.iter().map(|project| (project, format!("{folder}/{project}"))).collect();
        let lists: Vec<_> =
            folders.iter().map(|(project, folder)| self.list_in(project, folder)).collect();
        let (mut listed, mut failures) = (Vec::new(), Vec::new());
        for (project, list) in projects.iter().zip(join_all(lists).await) {
            match list {
                Ok(found) => listed.extend(found),
                // An outage passes, and the caller can try again.
                Err(error @ StoreError::Unavailable { .. }) => return Err(error),
                Err(error) => failures.push(self.out_of_reach(project, error)),
            }
        }
        Ok((listed, failures))
    }
}
