//! Keeps what was read of Cloud Billing: in memory, and in a folder for the next command.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::clock::{Clock, Time};
use crate::cloud::Fault;

/// The catalogue itself may be this much behind.
const FRESH_FOR: Duration = Duration::from_hours(12);
/// So that those who waited for a read do not each repeat its failure.
const FAILURE_STANDS: Duration = Duration::from_secs(5);

#[derive(Serialize, Deserialize)]
pub struct Reading<T> {
    /// A rehearsal's samples must never pass for Google's prices.
    endpoint: Option<String>,
    pub at: Time,
    pub value: T,
}

/// With when it ends.
type Slot<T> = tokio::sync::Mutex<Option<(Time, Result<Arc<Reading<T>>, Fault>)>>;

pub struct Cache<T> {
    folder: Option<PathBuf>,
    endpoint: Option<String>,
    clock: Arc<dyn Clock>,
    slots: Mutex<BTreeMap<String, Arc<Slot<T>>>>,
}

impl<T: Serialize + DeserializeOwned> Cache<T> {
    pub fn new(folder: Option<PathBuf>, endpoint: Option<String>, clock: Arc<dyn Clock>) -> Self {
        Self { folder, endpoint, clock, slots: Mutex::default() }
    }

    /// `name` must be fit for a file.
    pub async fn get(
        &self,
        name: &str,
        read: impl Future<Output = Result<T, Fault>>,
    ) -> Result<Arc<Reading<T>>, Fault> {
        let slot = {
            let mut slots = self.slots.lock().unwrap_or_else(PoisonError::into_inner);
            slots.entry(name.to_owned()).or_default().clone()
        };
        let mut held = slot.lock().await;
        let now = self.clock.now();
        if let Some((_, result)) = held.as_ref().filter(|(until, _)| now < *until) {
            return result.clone();
        }
        let path = self.folder.as_ref().map(|folder| folder.join(format!("{name}.json")));
        let result = match path.as_deref().and_then(|path| self.load(path, now)) {
            Some(reading) => Ok(Arc::new(reading)),
            None => read.await.map(|value| {
                let reading = Reading { endpoint: self.endpoint.clone(), at: now, value };
                if let Some(Err(error)) = path.map(|path| save(&path, &reading)) {
                    tracing::debug!(%error, "the prices were not cached");
                }
                Arc::new(reading)
            }),
        };
        let until = match &result {
            Ok(reading) => reading.at + FRESH_FOR,
            Err(_) => self.clock.now() + FAILURE_STANDS,
        };
        held.insert((until, result)).1.clone()
    }

    fn load(&self, path: &Path, now: Time) -> Option<Reading<T>> {
        let reading: Reading<T> = serde_json::from_slice(&std::fs::read(path).ok()?).ok()?;
        let is_fresh = (reading.at..reading.at + FRESH_FOR).contains(&now);
        (is_fresh && reading.endpoint == self.endpoint).then_some(reading)
    }
}

/// A file that is cut short does not parse, and so is read anew.
fn save(path: &Path, reading: &impl Serialize) -> io::Result<()> {
    path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    std::fs::File::create(path)?.write_all(&serde_json::to_vec(reading)?)
}
