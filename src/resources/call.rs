//! The engine's calls to the cloud.

use async_trait::async_trait;
use std::collections::BTreeSet;

use super::{Erased, Observation, Observed, Owner};
use crate::cloud::{Fault, Route, Running};
use crate::ids::sha256;
use crate::record::{Locator, Operation, Record, ResourceId};

pub type Started = Result<Option<Operation>, Fault>;

/// The engine's whole view of the cloud, so that a simulation can stand in for it.
#[async_trait]
pub trait Operations: Send + Sync {
    async fn observe(&self, call: &Call) -> Result<Observed, Fault>;

    /// Starts the write and never waits for it to finish.
    async fn write(&self, call: &Call, write: &Write) -> Started;

    async fn poll(&self, operation: &Operation) -> Result<Running, Fault>;

    /// Returns when the operation ends, or sooner. None if its API cannot wait for one.
    async fn wait(&self, operation: &Operation) -> Option<Running>;
}

/// One resource, and on whose behalf it is read or written.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub locator: Locator,
    /// None for a resource that is borrowed or being removed.
    pub config: Option<serde_json::Value>,
    /// As its entry has it.
    pub cloud_id: Option<String>,
    /// The digests of differences that do not count.
    pub left_alone: BTreeSet<String>,
    /// Adopted PersistentVolumes, whose claims a deploy may not have got as far as marking.
    pub spared: Vec<String>,
    pub purpose: Purpose,
    /// The request consents to its deletion with the jobs that it runs.
    pub may_stop_jobs: bool,
    /// Its deletion was refused, and the request consents to force.
    pub forces: bool,
    /// How many calls on it the cloud has accepted in this stage.
    pub accepted: u32,
    /// It is read for drift, or is being repaired.
    pub repairs: bool,
    pub owner: Owner,
    pub route: Route,
    /// The same for a repeat of a write whose reply was lost, and different for any other.
    pub token: uuid::Uuid,
}

impl Call {
    /// One that only reads, and compares with nothing.
    pub fn new(record: &Record, id: &ResourceId, locator: &Locator) -> Self {
        let entry = record.inventory.get(id);
        Self {
            locator: locator.clone(),
            config: None,
            cloud_id: entry.and_then(|entry| entry.cloud_id.clone()),
            left_alone: entry.and_then(|entry| entry.adopted.clone()).unwrap_or_default(),
            spared: record.choices.adopted.spared_volumes.clone(),
            purpose: Purpose::Review,
            may_stop_jobs: record.may_stop_jobs_of(id),
            forces: false,
            accepted: 0,
            repairs: record.is_repair(),
            owner: Owner::of(record),
            route: Route::of(&record.spec().cluster),
            token: Self::token(record, ""),
        }
    }

    pub fn token(record: &Record, attempt: &str) -> uuid::Uuid {
        let mut token = [0; 16];
        token.copy_from_slice(
            &sha256(format!("{} {} {attempt}", record.uid, record.revision()))[..16],
        );
        uuid::Builder::from_random_bytes(token).into_uuid()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Reads only.
    Review,
    /// It is new or was just changed, so its readiness may be probed with a dry run.
    Settle,
    Remove,
}

#[derive(Clone)]
pub enum Write {
    Create,
    Update(Observation),
    Delete(Observation),
    /// Stop being one of a shared resource's users.
    Release(Observation),
    /// The next part of a task, with a word for it.
    Run(&'static str, Erased),
}

impl Write {
    pub fn doing(&self) -> &'static str {
        match self {
            Self::Create => "creating",
            Self::Update(_) => "updating",
            Self::Delete(_) => "deleting",
            Self::Release(_) => "releasing",
            Self::Run(what, _) => what,
        }
    }
}
