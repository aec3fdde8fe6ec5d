//! The bridge between GKE's clusters and their Kubernetes APIs.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use keelway_sandbox_kubernetes::{
    Attachments, BalancerRequest, ContainerOutput, DiskRequest, Fleet, GoogleSide, KubeAccount,
    KubeCall, KubeFault, ScaleUpFailure, ServiceBalancerRequest, ShareRequest, ShareState,
};

use super::log::Entry;
use super::state::State;
use super::{files, kubeconfig};
use crate::access::{Caller, Target};
use crate::api::container::{self, Gke, Handover};
use crate::api::{compute, filestore, oauth};
use crate::faults::{Effect, Lag};

const API: &str = "kubernetes";

#[derive(Clone)]
pub struct ControlPlanes {
    pub state: Arc<State>,
    pub fleet: Fleet,
    pub kubeconfig: PathBuf,
}

impl ControlPlanes {
    pub async fn hand_over(self, handover: Handover) {
        let outcome = match &handover.view {
            Some(view) => {
                self.fleet.sync(view.clone()).await.map(Some).map_err(|error| format!("{error:#}"))
            }
            None => {
                self.fleet.remove(&handover.id).await;
                self.state.attach_disks(&handover.id, Attachments::new());
                Ok(None)
            }
        };
        if let Err(cause) = &outcome {
            tracing::warn!("a sandbox cluster has no Kubernetes API: {cause}");
        }
        // Under the lock, so that whoever sees the operation done finds the context too.
        let written = self.state.change(|world| {
            container::settle(world, &handover, outcome);
            self.write_kubeconfig(&world.gke)
        });
        if let Err(error) = written {
            tracing::warn!("{error:#}");
        }
    }

    pub fn write_kubeconfig(&self, gke: &Gke) -> anyhow::Result<()> {
        files::replace(
            &self.kubeconfig,
            kubeconfig::render(gke, self.fleet.public_ca_pem()).as_bytes(),
        )
    }
}

impl GoogleSide for State {
    fn log(&self, call: KubeCall) {
        self.log.write(&Entry {
            api: API,
            method: &call.method,
            path: &call.path,
            query: call.query.as_deref(),
            status: call.status,
            permissions: call.permissions.as_deref(),
            request: &call.request,
            response: &call.response,
        });
    }

    fn fault(&self, method: &str, path: &str) -> Option<KubeFault> {
        Some(match self.visit(|world| world.faults.intercept(API, method, path))? {
            Effect::Refuse(status, _) => KubeFault::Refuse(status),
            Effect::DropReply => KubeFault::DropReply,
        })
    }

    fn account(&self, token: &str) -> Option<KubeAccount> {
        self.visit(|world| oauth::account_for_clusters(world, token))
    }

    fn allows(&self, account: Option<&KubeAccount>, project: &str, permission: &str) -> bool {
        let caller =
            account.map_or(Caller::Owner, |account| Caller::Account(account.email.clone()));
        self.visit(|world| caller.holds(world, permission, &Target::project(project)))
    }

    fn kueue_warm_up(&self) -> Option<Duration> {
        self.visit(|world| world.faults.lag(Lag::KueueWebhook)).map(|delay| delay.at(1.0))
    }

    fn ensure_share(&self, request: &ShareRequest) -> ShareState {
        self.change(|world| filestore::ensure_share(world, request))
    }

    fn delete_share(&self, project: &str, location: &str, instance: &str) -> bool {
        self.change(|world| filestore::delete_share(world, project, location, instance))
    }

    fn ensure_balancer(&self, request: &BalancerRequest) -> Result<String, String> {
        self.change(|world| compute::ensure_balancer(world, request)).map_err(|error| error.message)
    }

    fn delete_balancer(&self, project: &str, name: &str) {
        self.change(|world| compute::delete_balancer(world, project, name));
    }

    fn ensure_service_balancer(&self, request: &ServiceBalancerRequest) -> Result<String, String> {
        let outcome = self.change(|world| compute::ensure_service_balancer(world, request));
        outcome.map_err(|error| error.message)
    }

    fn delete_service_balancer(&self, name: &str) {
        self.change(|world| compute::delete_service_balancer(world, name));
    }

    fn create_disk(&self, request: &DiskRequest) {
        self.change(|world| compute::create_disk(world, request));
    }

    fn delete_disk(&self, name: &str) {
        self.change(|world| world.compute.delete_disk(name));
    }

    fn attach_disks(&self, cluster_id: &str, attachments: Attachments) {
        self.change(|world| world.compute.attach_disks(cluster_id, attachments));
    }

    fn add_node(&self, cluster_id: &str, pool: &str) -> Option<ScaleUpFailure> {
        self.change(|world| container::add_node(world, cluster_id, pool))
    }

    fn store_output(&self, output: ContainerOutput) {
        self.change(|world| world.logging.entries.store(world.time.now, output));
    }
}
