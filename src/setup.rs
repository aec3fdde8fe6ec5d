//! Puts an engine together from the real store, cloud and clock.

use std::sync::Arc;
use std::time::Duration;

use crate::bus::Bus;
use crate::clock::{Clock, SystemClock};
use crate::cloud::Google;
use crate::engine::Engine;
use crate::ids::RandomIds;
use crate::record::Driver;
use crate::resources::Provider;
use crate::settings::{Environment, SettingError, Timing};
use crate::store::{DefaultStore, Folder, Gcs, Records, Store};

#[derive(Clone)]
pub struct Setup {
    pub records: Records,
    /// What `records` are in, if no state was named.
    pub default_store: Option<Arc<DefaultStore>>,
    pub provider: Provider,
    pub clock: Arc<dyn Clock>,
    pub timing: Timing,
}

impl Setup {
    /// `state` is `gs://BUCKET[/PREFIX]` or a folder, or else the default. Nothing is called yet.
    pub fn new(env: &Environment, state: Option<&str>) -> Result<Self, SettingError> {
        let google = Arc::new(Google::new(env.clone()));
        let clock: Arc<dyn Clock> = Arc::new(SystemClock);
        let mut timing = Timing::read(env)?;
        let mut default_store = None;
        let store: Arc<dyn Store> = match state {
            Some(state) => {
                if !state.starts_with("gs://") {
                    timing.write_spacing = Duration::ZERO;
                }
                store_at(&google, state)?
            }
            None => {
                let store = DefaultStore::new(google.clone(), &env.home()?, timing.propagation);
                default_store.insert(Arc::new(store)).clone()
            }
        };
        let provider = Provider::new(google, store.clone(), clock.clone(), env)?;
        Ok(Self { records: Records::new(store), default_store, provider, clock, timing })
    }

    /// Those of another store.
    pub fn records_at(&self, state: &str) -> Result<Records, SettingError> {
        store_at(&self.provider.google, state).map(Records::new)
    }

    pub fn engine(&self, driver: Driver, bus: Arc<dyn Bus>) -> Engine {
        let provider = Arc::new(self.provider.clone());
        Engine {
            driver,
            records: self.records.clone(),
            bus,
            operations: provider.clone(),
            checks: provider,
            clock: self.clock.clone(),
            ids: Arc::new(RandomIds),
            timing: self.timing,
            write_locks: Default::default(),
            waits: Default::default(),
        }
    }
}

fn store_at(google: &Arc<Google>, state: &str) -> Result<Arc<dyn Store>, SettingError> {
    match state.split_once("://") {
        Some(("gs", path)) if !path.is_empty() => Ok(Arc::new(Gcs::new(google.clone(), path))),
        None if !state.is_empty() && !state.starts_with("gs:") => {
            Ok(Arc::new(Folder::new(state.into())))
        }
        _ => Err(SettingError {
            variable: "the state".to_owned(),
            problem: format!("is {state:?}"),
            remedy: "give gs://BUCKET or a folder".to_owned(),
        }),
    }
}
