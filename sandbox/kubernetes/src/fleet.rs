//! Every cluster of one sandbox.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, ensure};
use bytes::Bytes;
use tokio::sync::Mutex;

use crate::cluster::{Cluster, Shared};
use crate::manifests::Manifests;
use crate::pki::Authority;
use crate::real::{Controller, Installation};
use crate::{ClusterView, Endpoints, FleetOptions, KubeMode};

/// Locked while its cluster starts or stops, which leaves the others free to.
type Slot = Arc<Mutex<Option<Cluster>>>;

/// The Kubernetes APIs of a sandbox's clusters. Dropping the last clone ends them all.
#[derive(Clone)]
pub struct Fleet(Arc<Inner>);

struct Inner {
    clusters: Mutex<HashMap<String, Slot>>,
    shared: Shared,
    stopped: AtomicBool,
}

impl Fleet {
    /// Checks the options. No cluster answers until it is given to [`Fleet::sync`].
    pub async fn start(options: FleetOptions) -> anyhow::Result<Fleet> {
        ensure!(options.speed > 0.0, "the speed must be above zero, not {}", options.speed);
        let manifests = Arc::new(Manifests::load(options.upstream.as_deref())?);
        let installation = match options.mode {
            KubeMode::Embedded => None,
            KubeMode::Real => Some(Installation::find(&options.dir, options.upstream.is_some())?),
        };
        std::fs::create_dir_all(&options.dir)
            .with_context(|| format!("cannot create {}", options.dir.display()))?;
        let public_ca =
            Authority::open(&options.dir.join("public-ca.json"), "Keelway sandbox public CA")?;
        Ok(Self(Arc::new(Inner {
            clusters: Mutex::default(),
            shared: Shared { options, public_ca, manifests, installation },
            stopped: AtomicBool::new(false),
        })))
    }

    /// Starts the cluster's API, or has a running one follow `view`.
    pub async fn sync(&self, view: ClusterView) -> anyhow::Result<Endpoints> {
        let slot = self.slot(&view.id).await;
        let mut slot = slot.lock().await;
        ensure!(!self.0.stopped.load(Ordering::SeqCst), "the sandbox has stopped");
        if let Some(cluster) = &*slot {
            cluster.update(view);
            return Ok(cluster.endpoints.clone());
        }
        let failure = format!("cannot start the Kubernetes API of cluster {}", view.name);
        let cluster =
            Cluster::start(&self.0.shared, &self.dir_of(&view.id), view).await.context(failure)?;
        Ok(slot.insert(cluster).endpoints.clone())
    }

    /// Stops the cluster and forgets its objects.
    pub async fn remove(&self, id: &str) {
        let slot = self.slot(id).await;
        let mut slot = slot.lock().await;
        if let Some(cluster) = slot.take() {
            cluster.stop().await;
        }
        let dir = self.dir_of(id);
        if !dir.exists() {
            return;
        }
        if let Some(installation) = &self.0.shared.installation
            && let Err(error) = installation.forget(id).await
        {
            tracing::warn!(%error, id, "cannot clear a removed cluster from etcd");
        }
        if let Err(error) = std::fs::remove_dir_all(dir) {
            tracing::warn!(%error, id, "cannot delete a removed cluster's files");
        }
    }

    /// The authority behind every DNS endpoint's certificate.
    pub fn public_ca_pem(&self) -> &str {
        &self.0.shared.public_ca.pem
    }

    /// A release bundle by file name, such as `kueue-v0.19.2.yaml`.
    pub fn bundle(&self, file: &str) -> Option<Bytes> {
        self.0.shared.manifests.bundle(file)
    }

    /// Each controller's program, and whether it runs in place of its stand-in.
    pub fn controllers(&self) -> [(String, bool); 3] {
        let found = self.0.shared.installation.as_ref().map(|found| &found.controllers);
        let is_real = |controller| found.is_some_and(|found| found.contains_key(&controller));
        Controller::ALL.map(|controller| (controller.program(), is_real(controller)))
    }

    /// The bundles that stand in for a default release, and so lack its published digest.
    pub fn substitute_bundles(&self) -> Vec<(&'static str, Bytes)> {
        let files = self.0.shared.manifests.substitutes();
        files.filter_map(|file| Some((file, self.bundle(file)?))).collect()
    }

    /// Stops every cluster and waits for its processes. Objects were saved as they changed.
    pub async fn stop(&self) {
        self.0.stopped.store(true, Ordering::SeqCst);
        let slots: Vec<Slot> = self.0.clusters.lock().await.values().cloned().collect();
        for slot in slots {
            if let Some(cluster) = slot.lock().await.take() {
                cluster.stop().await;
            }
        }
        if let Some(installation) = &self.0.shared.installation {
            installation.stop().await;
        }
    }

    async fn slot(&self, id: &str) -> Slot {
        self.0.clusters.lock().await.entry(id.to_owned()).or_default().clone()
    }

    fn dir_of(&self, id: &str) -> PathBuf {
        let name = format!("cluster-{}", id.replace(['/', '\\'], "_"));
        self.0.shared.options.dir.join(name)
    }
}
