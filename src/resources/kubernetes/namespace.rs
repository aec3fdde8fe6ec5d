//! A namespace. The deployments that use one share it, but a team's is that team's alone.

use std::collections::BTreeSet;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::k8s;
use super::manifest::{self, FIELD_MANAGER};
use super::sharing::{self, SHARED, mark, user_label};
use super::user_volumes::{self, UserVolume};
use super::user_workloads::{delete_all, is_going, name};
use crate::cloud::{ClusterAt, Collection, Fault, FaultClass, Kube, OrAbsent};
use crate::record::{ResourceId, Retention};
use crate::resources::google::user_data::{Losing, UserData};
use crate::resources::{
    Change, Context, Declaration, Found, GKE_ADMIN, Health, Impact, Kind, Mark, ObservedState,
    Owner, Permissions, Purpose, Started, When,
};
use crate::spec::Labels;

/// On a team's: `baseline` or `privileged`, as the spec has it.
pub const POD_SECURITY_LABEL: &str = "keelway-pod-security";
pub const BASELINE: &str = "baseline";

#[derive(Serialize, Deserialize)]
pub struct Namespace {
    pub cluster: ClusterAt,
    pub name: String,
    /// A team's goes by `team/NAME` in plans and consent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub team: Option<String>,
}

pub struct LiveNamespace {
    object: Value,
    /// The names of the PersistentVolumes that users' claims in it had when its data was recorded.
    seen_volumes: BTreeSet<String>,
    /// Those of them whose data the record takes over.
    taken_over: Vec<Value>,
}

pub(super) fn namespaces() -> Collection {
    Collection::new("v1", "Namespace", None)
}

impl Namespace {
    pub fn id_of_team(team: &str) -> ResourceId {
        ResourceId::new("team", team)
    }

    pub fn path(&self) -> String {
        format!("{}/namespaces/{}", self.cluster.path(), self.name)
    }

    /// Applied under a field manager of its own, which leaves the other users' labels alone.
    pub(super) async fn join(&self, cx: &Context, of_team: &Labels) -> Started {
        let labels = match self.team {
            Some(_) => cx.call.owner.labels(of_team),
            None => k8s::map([(SHARED, "true"), (&user_label(cx), &cx.call.owner.key.name)]),
        };
        let metadata = k8s!(ObjectMeta { name: self.name.clone(), labels });
        let manifest = json!(k8s!(Namespace { metadata }));
        let manager = format!("{FIELD_MANAGER}-{}", cx.call.owner.uid);
        cx.kube(&self.cluster).await?.apply(&manager, &manifest).await.map(|()| None)
    }

    pub(super) async fn leave(&self, cx: &Context) -> Started {
        let patch = sharing::membership(cx, false);
        cx.kube(&self.cluster).await?.merge(&namespaces(), &self.name, &patch).await.map(|()| None)
    }

    /// Puts the data of its claims in `state`, if this is a removal that `goes` as far as deleting it.
    pub(super) async fn with_data(
        &self,
        cx: &Context,
        object: Value,
        goes: bool,
        state: &mut ObservedState,
    ) -> Result<LiveNamespace, Fault> {
        let mut live =
            LiveNamespace { object, seen_volumes: BTreeSet::new(), taken_over: Vec::new() };
        if cx.call.purpose == Purpose::Remove && goes && !is_going(&live.object) {
            let volumes = self.volumes(cx, &cx.kube(&self.cluster).await?).await?;
            let data =
                UserData::find(cx.google(), &self.cluster, Losing::Namespace, &volumes).await?;
            (state.user_data, state.leaves) = (data.entries, data.unrecorded);
            live.seen_volumes = volumes.iter().map(|volume| name(&volume.object).into()).collect();
            live.taken_over = data.taken_over;
        }
        Ok(live)
    }

    async fn volumes(&self, cx: &Context, kube: &Kube) -> Result<Vec<UserVolume>, Fault> {
        user_volumes::read(kube, Some(&self.name), &cx.call.spared).await
    }
}

/// Whether a removal would delete it, and not only leave it.
fn goes_with(mark: &Mark, owner: &Owner) -> bool {
    match mark {
        Mark::Shared { used_by_others, .. } => !used_by_others,
        mark => mark.is_of(owner),
    }
}

#[async_trait]
impl Kind for Namespace {
    const KIND: &'static str = "namespace";
    const PERMISSIONS: Permissions = &[("container.namespaces", "create delete get update")];
    /// A team's own labels.
    type Config = Labels;
    type Live = LiveNamespace;

    fn id(&self) -> ResourceId {
        match &self.team {
            Some(team) => Self::id_of_team(team),
            None => ResourceId::new(Self::KIND, &self.name),
        }
    }

    fn declare(&self, _: Option<&Labels>) -> Declaration {
        Declaration::in_cluster(&self.cluster).checks(
            When::InCluster,
            "container.namespaces.create",
            GKE_ADMIN,
        )
    }

    async fn observe(&self, cx: &Context, _: Option<&Labels>) -> Found<LiveNamespace> {
        let Some(kube) = cx.kube(&self.cluster).await.or_absent()? else { return Ok(None) };
        let Some(object) = kube.get(&namespaces(), &self.name).await? else { return Ok(None) };
        let owner = Some(manifest::mark(&object)).filter(|mark| *mark != Mark::None);
        let mark = owner.filter(|_| self.team.is_some()).unwrap_or_else(|| mark(cx, &object));
        let mut state = ObservedState { mark, ..manifest::observed_state(&object, Health::Ready) };
        let goes = goes_with(&state.mark, &cx.call.owner);
        Ok(Some((self.with_data(cx, object, goes, &mut state).await?, state)))
    }

    fn diff(&self, cx: &Context, labels: &Labels, live: &LiveNamespace) -> Vec<Change> {
        let had_none =
            labels.keys().all(|key| live.object["metadata"]["labels"].get(key).is_none());
        let mut labels =
            manifest::differences(&json!({"metadata": {"labels": labels}}), &live.object, "");
        labels.iter_mut().for_each(|change| change.is_new = had_none);
        // Pods that run stay, but their job may be unable to make the next one.
        let confines = |change: &&mut Change| {
            change.field.ends_with(POD_SECURITY_LABEL) && change.to == BASELINE
        };
        labels.iter_mut().filter(confines).for_each(|change| change.impact = Impact::Restart);
        match self.team {
            Some(_) => {
                [Change::all([Change::marking(&manifest::mark(&live.object))]), labels].concat()
            }
            None => sharing::diff(cx, &live.object),
        }
    }

    async fn create(&self, cx: &Context, labels: &Labels) -> Started {
        self.join(cx, labels).await
    }

    async fn update(&self, cx: &Context, labels: &Labels, _: &LiveNamespace) -> Started {
        self.join(cx, labels).await
    }

    /// Its claims go with it, so none may have data that is not recorded and protected.
    async fn delete(&self, cx: &Context, live: &LiveNamespace) -> Started {
        let kube = cx.kube(&self.cluster).await?;
        let volumes = self.volumes(cx, &kube).await?;
        let is_new = |volume: &&UserVolume| {
            volume.retention() != Retention::Delete
                && !live.seen_volumes.contains(name(&volume.object))
        };
        if let Some(volume) = volumes.iter().find(is_new) {
            let reason = format!("claim {} has only just got its volume", volume.claim);
            return Err(Fault::new(FaultClass::Conflict, reason));
        }
        user_volumes::protect(&kube, &volumes).await?;
        kube.delete(&namespaces(), &live.object).await?;
        // They would outlast the data that they point to.
        delete_all(&kube, &live.taken_over).await.map(|()| None)
    }

    async fn release(&self, cx: &Context, _: &LiveNamespace) -> Started {
        self.leave(cx).await
    }
}
