//! Stand-ins for the controllers of a GKE cluster.
//!
//! They take turns in one task. Each looks at everything and keeps no queue, so a restart loses
//! nothing. The task sleeps until an object changes or a delay runs out.

mod addons;
mod autopilot;
mod autoscaler;
mod binder;
mod deployments;
mod disks;
mod filestore;
mod fit;
mod flavors;
mod fuse;
mod ingress;
mod job_sets;
mod jobs;
mod kubelet;
mod kuberay;
mod lifecycle;
mod networks;
mod nodes;
mod operators;
mod pass;
mod pods;
mod preemption;
mod queued;
mod queues;
mod scheduler;
mod services;
mod timers;
mod workloads;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, watch};

use self::pass::Pass;
use self::timers::Timers;
use crate::backend::Backend;
use crate::cluster::Shared;
use crate::embedded::Embedded;
use crate::error::ApiResult;
use crate::manifests::Manifests;
use crate::real::{Controller, Managers};
use crate::webhooks::Webhooks;
use crate::{Attachments, ClusterView, GoogleSide};

/// Lets a burst of changes share one pass.
const PAUSE: Duration = Duration::from_millis(25);

pub struct StandIns {
    backend: Arc<dyn Backend>,
    /// Present when the control plane's own controllers need standing in for as well.
    embedded: Option<Embedded>,
    google: Arc<dyn GoogleSide>,
    manifests: Arc<Manifests>,
    webhooks: Arc<Webhooks>,
    view: watch::Receiver<Arc<ClusterView>>,
    managers: Managers,
    timers: Timers,
    orders: filestore::Orders,
    /// As Google was last told.
    attachments: Option<Attachments>,
}

impl StandIns {
    pub fn new(
        shared: &Shared,
        dir: &Path,
        backend: Arc<dyn Backend>,
        embedded: Option<Embedded>,
        webhooks: Arc<Webhooks>,
        view: watch::Receiver<Arc<ClusterView>>,
    ) -> Self {
        let programs = shared.installation.as_ref().map(|found| found.controllers.clone());
        Self {
            managers: Managers::new(programs.unwrap_or_default(), dir),
            backend,
            embedded,
            google: shared.options.google.clone(),
            manifests: shared.manifests.clone(),
            webhooks,
            view,
            timers: Timers::new(shared.options.speed),
            orders: filestore::Orders::default(),
            attachments: None,
        }
    }

    /// Gives the cluster what it has before its first caller arrives.
    pub async fn prepare(&mut self) -> ApiResult<()> {
        let view = self.view.borrow().clone();
        let pass = &mut Pass::new(&*self.backend, &view, &mut self.timers);
        addons::define_gke(pass, &self.manifests).await?;
        addons::storage(pass).await?;
        nodes::run(pass).await?;
        operators::resume(pass, &self.webhooks, &mut self.managers).await?;
        match &self.embedded {
            Some(server) => lifecycle::prepare(pass, server).await,
            None => Ok(()),
        }
    }

    pub async fn run(mut self, wake: Arc<Notify>) {
        loop {
            self.take_turns().await;
            match self.timers.finish_pass() {
                Some(due) => drop(tokio::time::timeout_at(due, wake.notified()).await),
                None => wake.notified().await,
            }
            tokio::time::sleep(PAUSE).await;
        }
    }

    async fn take_turns(&mut self) {
        let view = self.view.borrow().clone();
        let pass = &mut Pass::new(&*self.backend, &view, &mut self.timers);
        let mut outcomes = vec![
            nodes::run(pass).await,
            addons::storage(pass).await,
            operators::run(pass, &self.webhooks, &mut self.managers, &*self.google).await,
            queues::run(pass, &self.webhooks).await,
            workloads::run(pass, &self.webhooks).await,
            job_sets::run(pass, &self.webhooks).await,
            match self.managers.has(Controller::KubeRay) {
                true => operators::run_kuberay(pass, &mut self.managers, &self.manifests).await,
                false => kuberay::run(pass).await,
            },
            networks::run(pass).await,
            ingress::run(pass, &*self.google).await,
            services::run(pass, &*self.google).await,
        ];
        if let Some(server) = &self.embedded {
            outcomes.extend([
                lifecycle::run(pass, server).await,
                deployments::run(pass).await,
                jobs::run(pass).await,
                binder::run(pass).await,
                scheduler::run(pass).await,
            ]);
        }
        outcomes.extend([
            filestore::run(pass, &*self.google, &mut self.orders).await,
            disks::attach(pass, &*self.google, &mut self.attachments).await,
            disks::run(pass, &*self.google).await,
            autoscaler::run(pass, &*self.google).await,
            autopilot::run(pass).await,
            kubelet::run(pass, &*self.google).await,
            addons::define_gke(pass, &self.manifests).await,
            addons::define_ray(pass, &self.manifests).await,
        ]);
        for error in outcomes.into_iter().filter_map(Result::err) {
            tracing::debug!(%error, cluster = view.name, "a stand-in will try again");
            self.timers.retry();
        }
    }
}
