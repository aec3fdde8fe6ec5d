//! Everything that exists in the simulated cloud.

use std::collections::BTreeMap;
use std::ops::Bound;

use serde::{Deserialize, Serialize};

use crate::api::{
    binary_authorization, compute, container, dashboards, delivery, filestore, iam, kms, logging,
    long_running, lustre, peering, projects, rate_quotas, registry, secrets, service_usage,
    storage, tasks,
};
use crate::faults::Faults;
use crate::timeline::{Job, Time, Timeline};

/// The project that hosts the deployer itself, and what it is made with.
pub mod service {
    pub const PROJECT: &str = "keelway-service";
    pub const STATE_BUCKET: &str = "keelway-service-state";
    pub const INTAKE_BUCKET: &str = "keelway-service-intake";
    pub const INTAKE_TOPIC: &str = "projects/keelway-service/topics/keelway-intake";
    pub const REQUEST_TOPIC: &str = "projects/keelway-service/topics/keelway-requests";
    pub const STAGE_TOPIC: &str = "projects/keelway-service/topics/keelway-stages";
    pub const TASK_QUEUE: &str =
        "projects/keelway-service/locations/us-central1/queues/keelway-timers";
    pub const REQUEST_ACCOUNT: &str = "keelway-requests@keelway-service.iam.gserviceaccount.com";
    pub const EVENT_ACCOUNT: &str = "keelway-events@keelway-service.iam.gserviceaccount.com";
    pub const SWEEP_ACCOUNT: &str = "keelway-sweep@keelway-service.iam.gserviceaccount.com";
    pub const INTAKE_ACCOUNT: &str = "keelway-intake@keelway-service.iam.gserviceaccount.com";
    pub const READER_ACCOUNT: &str = "keelway-reader@keelway-service.iam.gserviceaccount.com";
}

/// Unless a map says otherwise, it is keyed by relative resource name, with the project's id.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct World {
    pub time: Timeline,
    pub projects: projects::Projects,
    pub usage: service_usage::Usage,
    pub iam: iam::Iam,
    pub compute: compute::Compute,
    pub gke: container::Gke,
    pub filestore: filestore::Filestore,
    #[serde(default)]
    pub lustre: lustre::Lustre,
    #[serde(default)]
    pub kms: kms::Kms,
    #[serde(default)]
    pub image_policies: binary_authorization::Policies,
    pub peerings: peering::Peerings,
    pub registry: registry::Registry,
    #[serde(default)]
    pub logging: logging::Logging,
    pub dashboards: dashboards::Dashboards,
    pub secrets: secrets::Secrets,
    pub long_running: long_running::Operations,
    pub storage: storage::Storage,
    pub tasks: tasks::Tasks,
    pub outbox: delivery::Outbox,
    #[serde(skip)]
    pub faults: Faults,
    #[serde(skip)]
    pub rate_quotas: rate_quotas::Counts,
}

impl World {
    pub fn new(now: Time, speed: f64) -> Self {
        let mut world = Self::default();
        world.resume(now, speed);
        projects::create(&mut world, service::PROJECT);
        for api in ["pubsub", "cloudtasks", "storage", "iam"] {
            let api = format!("{api}.googleapis.com");
            service_usage::enable(&mut world, service::PROJECT, &api, now);
        }
        storage::create_service_buckets(&mut world);
        world
    }

    /// Takes up again the work that was under way when the world was saved.
    pub fn resume(&mut self, now: Time, speed: f64) {
        self.time.now = now;
        self.time.speed = speed;
        self.outbox.resume();
        self.gke.resume();
    }

    /// Runs every job due by `now`, in order. True if there was one.
    pub fn advance(&mut self, now: Time) -> bool {
        let mut changed = false;
        while let Some(jobs) = self.time.take_due(now) {
            jobs.into_iter().for_each(|job| self.run(job));
            changed = true;
        }
        self.time.now = now;
        changed
    }

    fn run(&mut self, job: Job) {
        match job {
            Job::EnableApis { operation } => service_usage::finish(self, &operation),
            Job::Compute { operation } => compute::finish(self, &operation),
            Job::Gke { cluster, operation } => container::apply(self, &cluster, &operation),
            Job::CreateShare { instance } => self.filestore.finish_create(&instance),
            Job::DeleteShare { instance, operation } => {
                self.filestore.finish_delete(&instance, &operation);
            }
            Job::LongRunning { operation, work } => long_running::finish(self, operation, work),
            Job::Deliver { id } => self.outbox.release(id),
            Job::FreeTaskName { task } => self.tasks.free_name(&task),
        }
    }

    /// The full name of every lasting resource, sorted, and each grant as
    /// `RESOURCE/iamPolicy/ROLE/MEMBER`. It leaves out objects, operations, tasks, messages and
    /// what every project starts with.
    pub fn inventory(&self) -> Vec<String> {
        let mut names: Vec<String> = (self.usage.inventory())
            .chain(self.iam.inventory())
            .chain(self.compute.inventory())
            .chain(self.gke.inventory())
            .chain(self.filestore.inventory())
            .chain(self.lustre.inventory())
            .chain(self.kms.inventory())
            .chain(self.peerings.inventory())
            .chain(self.registry.inventory())
            .chain(self.logging.inventory())
            .chain(self.dashboards.inventory())
            .chain(self.secrets.inventory())
            .chain(self.storage.inventory())
            .chain(crate::api::pubsub::inventory())
            .chain([format!("//cloudtasks.googleapis.com/{}", service::TASK_QUEUE)])
            .collect();
        names.sort();
        names.dedup();
        names
    }
}

/// The entries whose keys start with `prefix`, without a walk over the others.
pub fn under<'a, T>(
    map: &'a BTreeMap<String, T>,
    prefix: &str,
) -> impl Iterator<Item = (&'a String, &'a T)> + use<'a, T> {
    let prefix = prefix.to_owned();
    map.range::<str, _>((Bound::Included(prefix.as_str()), Bound::Unbounded))
        .take_while(move |(key, _)| key.starts_with(&prefix))
}
