//! One running cluster: its backend, stand-ins and endpoints, put together.

use std::path::Path;
use std::sync::Arc;

use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;

use crate::backend::Backend;
use crate::embedded::Embedded;
use crate::front::{Endpoint, Front};
use crate::manifests::Manifests;
use crate::pki::Authority;
use crate::real::{ControlPlane, Installation};
use crate::standins::StandIns;
use crate::webhooks::Webhooks;
use crate::{ClusterView, Endpoints, FleetOptions, files, tls};

/// What the clusters of a fleet have in common.
pub struct Shared {
    pub options: FleetOptions,
    pub public_ca: Authority,
    pub manifests: Arc<Manifests>,
    /// Present in real mode.
    pub installation: Option<Installation>,
}

/// Dropping it ends its tasks and its processes.
pub struct Cluster {
    pub endpoints: Endpoints,
    view: watch::Sender<Arc<ClusterView>>,
    wake: Arc<Notify>,
    tasks: JoinSet<()>,
    control_plane: Option<ControlPlane>,
}

impl Cluster {
    pub async fn start(shared: &Shared, dir: &Path, view: ClusterView) -> anyhow::Result<Self> {
        std::fs::create_dir_all(dir)?;
        let ca = Authority::open(&dir.join("ca.json"), "Keelway sandbox cluster CA")?;
        let webhooks = Arc::new(Webhooks::new(&ca)?);
        let wake = Arc::new(Notify::new());
        let (backend, embedded, control_plane): (Arc<dyn Backend>, _, _) =
            match &shared.installation {
                Some(installation) => {
                    let (plane, client) = ControlPlane::start(
                        installation,
                        dir,
                        &view.id,
                        webhooks.clone(),
                        wake.clone(),
                    )
                    .await?;
                    (Arc::new(client), None, Some(plane))
                }
                None => {
                    let server = Embedded::open(dir, webhooks.clone(), wake.clone())?;
                    (Arc::new(server.clone()), Some(server), None)
                }
            };
        let (view, viewer) = watch::channel(Arc::new(view));
        let mut stand_ins =
            StandIns::new(shared, dir, backend.clone(), embedded, webhooks, viewer.clone());
        stand_ins.prepare().await?;
        let mut tasks = JoinSet::new();
        tasks.spawn(stand_ins.run(wake.clone()));

        let front = Front {
            backend,
            google: shared.options.google.clone(),
            token: shared.options.token.clone(),
            latency: shared.options.latency,
            has_rbac: control_plane.is_some(),
            view: viewer,
        };
        // The same ports as last time, so that a kubeconfig outlives a restart.
        let saved = dir.join("ports.json");
        let mut ports: [u16; 2] = files::load(&saved)?.unwrap_or_default();
        for (port, (endpoint, issuer)) in
            ports.iter_mut().zip([(Endpoint::Dns, &shared.public_ca), (Endpoint::Ip, &ca)])
        {
            let listener = tls::listen(*port).await?;
            *port = listener.local_addr()?.port();
            let acceptor = tls::acceptor(&issuer.issue([])?)?;
            tasks.spawn(tls::serve(
                listener,
                move |stream| acceptor.accept(stream),
                front.clone().router(endpoint),
            ));
        }
        files::save(&saved, &ports)?;
        let [dns, ip] = ports.map(|port| format!("127.0.0.1:{port}"));
        let endpoints = Endpoints { dns, ip, cluster_ca_pem: ca.pem };
        Ok(Self { endpoints, view, wake, tasks, control_plane })
    }

    pub fn update(&self, view: ClusterView) {
        if **self.view.borrow() != view {
            self.view.send_replace(Arc::new(view));
            self.wake.notify_one();
        }
    }

    pub async fn stop(mut self) {
        drop(self.view);
        self.tasks.shutdown().await;
        if let Some(plane) = self.control_plane {
            plane.stop().await;
        }
    }
}
