//! What the handlers of one instance share.

use std::sync::{Arc, Mutex};

use super::{Config, Verifier};
use crate::bus::{GoogleBus, Timers, Topic};
use crate::clock::Time;
use crate::cloud::Fault;
use crate::engine::Engine;
use crate::record::Driver;
use crate::resources::Provider;
use crate::setup::Setup;
use crate::spec::MAX_BYTES;
use crate::store::{Gcs, Store};

pub struct Service {
    pub(super) config: Config,
    pub(super) engine: Engine,
    pub(super) provider: Provider,
    pub(super) timers: Arc<Timers>,
    pub(super) intake: Option<Box<dyn Store>>,
    /// None if tokens are not checked.
    pub(super) verifier: Option<Verifier>,
    pub(super) next_pruning: Mutex<Option<Time>>,
}

impl Service {
    /// Fails if there are no credentials.
    pub async fn new(setup: &Setup, config: Config) -> Result<Self, Fault> {
        let google = setup.provider.google.clone();
        google.access_token().await?;
        let timers = Arc::new(Timers {
            google: google.clone(),
            queue: config.task_queue.clone(),
            service_url: config.service_url.clone(),
            account: config.task_account.clone(),
        });
        let topic = Topic::connect(&google, &config.stage_topic).await?;
        let store = |bucket: &String| {
            Box::new(Gcs::new(google.clone(), bucket).reading_at_most(MAX_BYTES)) as Box<dyn Store>
        };
        let verifier = |url: &String| Verifier::new(url, &config.service_url, setup.clock.clone());
        Ok(Self {
            engine: setup
                .engine(Driver::Service, Arc::new(GoogleBus { topic, timers: timers.clone() })),
            intake: config.intake_bucket.as_ref().map(store),
            verifier: config.keys_url.as_ref().map(verifier),
            next_pruning: Default::default(),
            config,
            provider: setup.provider.clone(),
            timers,
        })
    }
}
