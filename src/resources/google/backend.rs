//! The backend service that GKE makes for an Ingress. It is ready once Google itself says that IAP
//! guards it. Keelway changes only who may pass.

use async_trait::async_trait;

use super::backend_service::Backend;
use super::iam::{AllowedMembers, ExtraMembers, Holder};
use crate::cloud::Api;
use crate::record::ResourceId;
use crate::resources::kubernetes::manifest;
use crate::resources::{
    Change, Context, Declaration, Found, Health, Kind, ObservedState, Permissions, Started, When,
};

#[async_trait]
impl Kind for Backend {
    const KIND: &'static str = "backend";
    const PERMISSIONS: Permissions = &[("compute.backendServices", "get")];
    /// None behind an adopted Ingress.
    type Config = Option<AllowedMembers>;
    type Live = ExtraMembers;

    fn id(&self) -> ResourceId {
        ResourceId::new(Self::KIND, &self.service)
    }

    fn declare(&self, _: Option<&Self::Config>) -> Declaration {
        Declaration::in_project(Api::Compute, &self.cluster.project).enables(["iap"]).checks(
            When::Perhaps,
            "compute.backendServices.get",
            "roles/compute.viewer",
        )
    }

    async fn observe(&self, cx: &Context, config: Option<&Self::Config>) -> Found<ExtraMembers> {
        let ingress = self.get(cx, "networking.k8s.io/v1", "Ingress", &self.ingress).await?;
        let Some(ingress) = ingress else { return Ok(None) };
        let guarded = self
            .find(cx)
            .await?
            .map(|service| service.iap.and_then(|iap| iap.enabled) == Some(true));
        let health = match guarded {
            Some(true) => Health::Ready,
            unguarded => {
                let state =
                    unguarded.map_or("GKE is making the load balancer", |_| "IAP is not on yet");
                let warning =
                    manifest::last_warning(&cx.kube(&self.cluster).await?, &ingress).await?;
                Health::Starting(
                    warning.map_or(state.to_owned(), |warning| format!("{state}: {warning}")),
                )
            }
        };
        let mark = manifest::observed_state(&ingress, Health::Ready).mark;
        let allowed = config.and_then(Option::as_ref).filter(|_| health == Health::Ready);
        let extra = ExtraMembers::find(cx, Holder::Backend(self.clone()), allowed).await?;
        Ok(Some((extra, ObservedState { mark, health, ..ObservedState::default() })))
    }

    fn diff(&self, _: &Context, _: &Self::Config, extra: &ExtraMembers) -> Vec<Change> {
        Change::all([extra.change()])
    }

    async fn update(&self, cx: &Context, _: &Self::Config, extra: &ExtraMembers) -> Started {
        extra.remove(cx, Holder::Backend(self.clone())).await.map(|()| None)
    }
}
