//! The backend service that GKE makes for an Ingress. It is ready once Google itself says that IAP
//! guards it. Keelway changes only who may pass.

use async_trait::async_trait;
use google_cloud_compute_v1::model::BackendService;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::grant::{AllowedMembers, ExtraMembers, Holder};
use super::kind::{Context, Observed, Started};
use super::{Change, Health, Kind, Sighting, manifest};
use crate::cloud::{Api, ClusterAt, Collection, Fault, FaultClass, OrAbsent};
use crate::record::ResourceId;

#[derive(Clone, Serialize, Deserialize)]
pub struct Backend {
    pub cluster: ClusterAt,
    pub namespace: String,
    /// It has one port.
    pub service: String,
    pub ingress: String,
}

impl Backend {
    async fn get(
        &self,
        cx: &Context,
        api_version: &str,
        kind: &str,
        name: &str,
    ) -> Result<Option<Value>, Fault> {
        let Some(kube) = cx.kube(&self.cluster).await.or_absent()? else { return Ok(None) };
        kube.get(&Collection::new(api_version, kind, Some(&self.namespace)), name).await
    }

    /// It has the name of the Service's endpoint group.
    async fn find(&self, cx: &Context) -> Result<Option<BackendService>, Fault> {
        let service = self.get(cx, "v1", "Service", &self.service).await?.unwrap_or_default();
        let status = manifest::annotation(&service, "cloud.google.com/neg-status");
        let status: Value = status.and_then(|it| serde_json::from_str(it).ok()).unwrap_or_default();
        let groups = status["network_endpoint_groups"].as_object();
        let Some(name) = groups.and_then(|it| it.values().next()?.as_str()) else {
            return Ok(None);
        };
        let get = cx.google().backend_services().await?.get().set_project(&self.cluster.project);
        get.set_backend_service(name).send().await.or_absent()
    }

    /// What holds its IAP policy, or `NotFound`.
    pub(super) async fn iap_path(&self, cx: &Context) -> Result<String, Fault> {
        let id = self.find(cx).await?.and_then(|backend| backend.id).ok_or_else(|| {
            Fault::new(FaultClass::NotFound, format!("{} has no backend service", self.service))
        })?;
        let project = cx.google().project_number(&self.cluster.project).await?;
        Ok(format!("projects/{project}/iap_web/compute/services/{id}"))
    }
}

#[async_trait]
impl Kind for Backend {
    const KIND: &'static str = "backend";
    /// None behind an adopted Ingress.
    type Want = Option<AllowedMembers>;
    type Live = ExtraMembers;

    fn id(&self) -> ResourceId {
        ResourceId::new(Self::KIND, &self.service)
    }

    fn api(&self) -> Option<Api> {
        Some(Api::Compute)
    }

    async fn observe(&self, cx: &Context, want: Option<&Self::Want>) -> Observed<ExtraMembers> {
        let ingress = self.get(cx, "networking.k8s.io/v1", "Ingress", &self.ingress).await?;
        let Some(ingress) = ingress else { return Ok(None) };
        let guarded =
            self.find(cx).await?.map(|it| it.iap.and_then(|iap| iap.enabled) == Some(true));
        let health = match guarded {
            Some(true) => Health::Ready,
            unguarded => {
                let state =
                    unguarded.map_or("GKE is making the load balancer", |_| "IAP is not on yet");
                let warning =
                    manifest::last_warning(&cx.kube(&self.cluster).await?, &ingress).await?;
                Health::Starting(warning.map_or(state.to_owned(), |it| format!("{state}: {it}")))
            }
        };
        let mark = manifest::sighting(&ingress, Health::Ready).mark;
        let allowed = want.and_then(Option::as_ref).filter(|_| health == Health::Ready);
        let extra = ExtraMembers::find(cx, Holder::Backend(self.clone()), allowed).await?;
        Ok(Some((extra, Sighting { mark, health, ..Sighting::default() })))
    }

    fn diff(&self, _: &Context, _: &Self::Want, extra: &ExtraMembers) -> Vec<Change> {
        Change::all([extra.change()])
    }

    async fn update(&self, cx: &Context, _: &Self::Want, extra: &ExtraMembers) -> Started {
        extra.remove(cx, Holder::Backend(self.clone())).await.map(|()| None)
    }

    async fn create(&self, _: &Context, _: &Self::Want) -> Started {
        Err(self.cannot("made except through its Ingress"))
    }
}
