//! A Kubernetes object of the deployment's own, written by server-side apply.

mod as_found;
pub mod kinds;
pub mod ray_defaults;
pub mod ray_pods;
mod stuck;
mod widening;

use std::borrow::Cow;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::manifest::{self, FIELD_MANAGER};
use super::{kueue, user_workloads};
use crate::cloud::{ClusterAt, Collection, Fault, FaultClass, Kube, OrAbsent};
use crate::ids::json_digest;
use crate::record::ResourceId;
use crate::resources::{
    Change, Context, Declaration, Found, GKE_ADMIN, Health, Impact, Kind, Output, Permissions,
    Purpose, Started, When,
};
use crate::spec::{Labels, quantity_value};
pub use kinds::{BuiltIn, ObjectKind};

/// A digest of the applied manifest. Comparing fields cannot show one that the spec has dropped.
const APPLIED: &str = "keelway-applied";

#[derive(Serialize, Deserialize)]
pub struct Object {
    pub cluster: ClusterAt,
    pub kind: ObjectKind,
    pub namespace: Option<String>,
    pub name: String,
    /// Sets its id apart from that of its namesakes in other namespaces.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub team: Option<String>,
}

impl Object {
    pub const CERTIFICATE_STATUS: Output<Self, String> = Output::named("certificate");
    /// Why a Ray cluster waits for room in its queue.
    pub const QUEUED: Output<Self, String> = Output::named("queued");

    /// In the best API version that the cluster serves.
    pub async fn get(&self, kube: &Kube) -> Result<Option<Value>, Fault> {
        for api_version in self.kind.names().1 {
            let collection =
                Collection::new(api_version, &self.kind.to_string(), self.namespace.as_deref());
            if let Some(live) = kube.get(&collection, &self.name).await? {
                return Ok(Some(live));
            }
        }
        Ok(None)
    }

    /// The jobs that Kueue would keep it for, if they may be stopped. Otherwise it waits for them to end.
    async fn holders(&self, cx: &Context) -> Result<Vec<Value>, Fault> {
        if self.kind != ObjectKind::ClusterQueue || !cx.call.may_stop_jobs {
            return Ok(Vec::new());
        }
        let workloads = user_workloads::admitted(&cx.kube(&self.cluster).await?).await?;
        Ok(workloads
            .iter()
            .filter(|workload| user_workloads::queue_of(workload) == Some(&self.name))
            .map(user_workloads::job_of)
            .collect())
    }

    fn desired_of<'a>(&self, body: &'a Value, live: &Value) -> Cow<'a, Value> {
        match self.kind {
            ObjectKind::RayCluster => Cow::Owned(ray_defaults::as_running(body, live).0),
            _ => Cow::Borrowed(body),
        }
    }

    /// `body` with the name and the mark.
    fn manifest(&self, cx: &Context, body: &Value) -> Value {
        let mut manifest = body.clone();
        let metadata = &mut manifest["metadata"];
        metadata["name"] = json!(self.name);
        if let Some(namespace) = &self.namespace {
            metadata["namespace"] = json!(namespace);
        }
        for (key, value) in cx.call.owner.labels(&Labels::new()) {
            metadata["labels"][key] = json!(value);
        }
        manifest
    }

    async fn apply(&self, cx: &Context, body: &Value, live: &Value) -> Started {
        let kube = cx.kube(&self.cluster).await?;
        let mut manifest = self.manifest(cx, body);
        manifest["kind"] = json!(self.kind);
        manifest["metadata"]["annotations"][APPLIED] = json!(json_digest(body));
        if self.kind == ObjectKind::RayCluster {
            ray_pods::stamp(body, &mut manifest);
            ray_pods::keep_sizes(&mut manifest, live);
        }
        for api_version in self.kind.names().1 {
            kueue::respell(&mut manifest, api_version);
            manifest["apiVersion"] = json!(api_version);
            match kube.apply(FIELD_MANAGER, &manifest).await {
                Err(fault)
                    if fault.class == FaultClass::NotFound
                        && !fault.reason.contains("namespace") => {}
                result => return result.map(|()| None),
            }
        }
        let reason = format!("the cluster does not serve {} yet", self.kind);
        Err(Fault::new(FaultClass::NotFound, reason)
            .with_remedy("check that its operator is installed and running, then deploy again"))
    }
}

#[async_trait]
impl Kind for Object {
    const KIND: &'static str = "object";
    const PERMISSIONS: Permissions = kinds::PERMISSIONS;
    /// A JSON object: the manifest without its type, name and namespace.
    type Config = Value;
    type Live = Value;

    fn id(&self) -> ResourceId {
        ResourceId::of_team(self.kind.id_kind(), self.team.as_deref(), &self.name)
    }

    fn declare(&self, _: Option<&Value>) -> Declaration {
        let declared = Declaration::in_cluster(&self.cluster);
        match self.kind {
            ObjectKind::RoleBinding => {
                declared.checks(When::InCluster, "container.clusterRoles.bind", GKE_ADMIN)
            }
            _ => declared,
        }
    }

    async fn observe(&self, cx: &Context, _: Option<&Value>) -> Found<Value> {
        let Some(kube) = cx.kube(&self.cluster).await.or_absent()? else { return Ok(None) };
        let Some(live) = self.get(&kube).await? else { return Ok(None) };
        let mut state = manifest::observed_state(&live, self.kind.health(&live));
        match (self.kind, &mut state.health) {
            (ObjectKind::Deployment | ObjectKind::RayCluster, Health::Starting(reason))
                if cx.call.purpose != Purpose::Remove =>
            {
                // Only an explanation, so a failure to get it must not hide the state.
                match stuck::reason(&kube, &live).await {
                    Ok(Some(cause)) if kueue::is_for_lack_of_room(&cause) => {
                        state.health = Health::Ready;
                        Self::QUEUED.set(&mut state, Some(cause));
                    }
                    Ok(Some(cause)) => *reason = cause,
                    _ => {}
                }
            }
            (ObjectKind::ManagedCertificate, _) => {
                let status = manifest::text(&live, "/status/certificateStatus");
                let status = status.unwrap_or("Provisioning").to_owned();
                Self::CERTIFICATE_STATUS.set(&mut state, Some(status));
            }
            _ => {}
        }
        // Its deletion has begun, and is not done until the jobs that hold it are told to go.
        if cx.call.purpose == Purpose::Remove
            && user_workloads::is_going(&live)
            && !self.holders(cx).await?.is_empty()
        {
            state.health = Health::Ready;
        }
        Ok(Some((live, state)))
    }

    fn diff(&self, cx: &Context, body: &Value, live: &Value) -> Vec<Change> {
        let body = &*self.desired_of(body, live);
        if manifest::annotation(live, APPLIED).is_none() {
            return as_found::diff(self.kind, body, live);
        }
        let mut desired = self.manifest(cx, body);
        kueue::respell(&mut desired, manifest::text(live, "/apiVersion").unwrap_or_default());
        let mut changes = manifest::differences(&desired, live, "");
        widening::include(self.kind, body, live, &mut changes);
        let (applied, digest) = (manifest::annotation(live, APPLIED), json_digest(body));
        if applied != Some(&digest) {
            changes.iter_mut().for_each(|change| change.is_new = change.from.is_null());
        }
        if changes.is_empty() {
            changes.extend(Change::in_place("manifest digest", applied, Some(&digest)));
        }
        match self.kind {
            ObjectKind::StorageClass
            | ObjectKind::Topology
            | ObjectKind::Network
            | ObjectKind::GkeNetworkParamSet => {
                changes.iter_mut().for_each(|change| change.impact = Impact::Replace);
            }
            ObjectKind::ResourceFlavor if !live["spec"]["topologyName"].is_null() => {
                let fixed = changes.iter_mut().filter(|change| {
                    change.field.starts_with("spec.")
                        && !change.field.starts_with("spec.nodeTaints")
                });
                fixed.for_each(|change| change.impact = Impact::Replace);
            }
            // What runs beyond the new quota is borrowed, and may be evicted.
            ObjectKind::ClusterQueue if body["spec"].get("cohortName").is_some() => {
                let amount = |value: &Value| value.as_str().and_then(quantity_value);
                let is_any_cut = !kueue::cut_quotas(live, body).is_empty();
                let cuts = changes.iter_mut().filter(|change| match &change.to {
                    // With a flavour added or dropped, the whole list is one change.
                    Value::Array(_) => {
                        is_any_cut && change.field.starts_with("spec.resourceGroups")
                    }
                    to => {
                        change.field.ends_with(".nominalQuota") && amount(to) < amount(&change.from)
                    }
                });
                cuts.for_each(|change| change.impact = Impact::Restart);
            }
            ObjectKind::LocalQueue => {
                let moves = changes.iter_mut().filter(|change| change.field == "spec.clusterQueue");
                moves.for_each(|change| change.impact = Impact::Replace);
            }
            ObjectKind::RayCluster => {
                let shrinks = changes.iter_mut().filter(|change| ray_pods::stops_workers(change));
                shrinks.for_each(|change| change.impact = Impact::Restart);
                if let Some(requeueing) = ray_pods::requeueing(live) {
                    // The rest is what Kueue wrote into it.
                    changes = vec![Change { is_new: true, ..requeueing }];
                }
                changes.extend(ray_pods::stale_groups(body, live));
            }
            _ => {}
        }
        changes
    }

    async fn create(&self, cx: &Context, body: &Value) -> Started {
        self.apply(cx, body, &Value::Null).await
    }

    async fn update(&self, cx: &Context, body: &Value, live: &Value) -> Started {
        let body = &*self.desired_of(body, live);
        if manifest::annotation(live, APPLIED).is_none()
            && as_found::is_only_marked(cx, self.kind, body, live)
        {
            let (kube, patch) = (cx.kube(&self.cluster).await?, as_found::marking(cx, body));
            return kube.merge(&Collection::of(live).0, &self.name, &patch).await.map(|()| None);
        }
        if ray_pods::requeueing(live).is_some() {
            return self.delete(cx, live).await;
        }
        self.apply(cx, body, live).await?;
        if let Some(patch) = widening::removal(self.kind, body, live) {
            let kube = cx.kube(&self.cluster).await?;
            kube.merge(&Collection::of(live).0, &self.name, &patch).await?;
        }
        Ok(None)
    }

    async fn delete(&self, cx: &Context, live: &Value) -> Started {
        let kube = cx.kube(&self.cluster).await?;
        kube.delete(&Collection::of(live).0, live).await?;
        // In this order, since a queue that is being deleted admits nothing new.
        user_workloads::delete_all(&kube, &self.holders(cx).await?).await.map(|()| None)
    }
}
