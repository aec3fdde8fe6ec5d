//! An object from the spec's `manifests`. It is marked by annotations, since Kueue and a destroy take
//! what has Keelway's labels for Keelway's own work.

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::kueue::QUEUE_LABEL;
use super::manifest::{self, FIELD_MANAGER, annotation};
use super::namespace::{LiveNamespace, Namespace};
use super::sharing;
use crate::cloud::{ClusterAt, Collection, Fault, FaultClass, Kube, OrAbsent};
use crate::ids::json_digest;
use crate::record::ResourceId;
use crate::resources::mark::NAME_LABEL;
use crate::resources::{
    Change, Context, Declaration, Found, Health, Impact, Kind, Mark, ObservedState, Permissions,
    Started,
};
use crate::spec::{
    HIDDEN, Labels, Manifest, SECRET_FIELDS, full_kind, object_path, quantity_value,
};

/// A digest of what was applied. Comparing fields cannot show one that the spec has dropped.
const APPLIED: &str = "keelway-manifest";

#[derive(Serialize, Deserialize)]
pub struct UserObject {
    cluster: ClusterAt,
    /// With no version, so that moving to another is an edit of the same object.
    group: String,
    kind: String,
    namespace: Option<String>,
    name: String,
}

pub struct LiveObject {
    collection: Collection,
    object: Value,
    as_namespace: Option<LiveNamespace>,
}

fn refusal(reason: String, remedy: &str) -> Fault {
    Fault::new(FaultClass::Invalid, reason).with_remedy(remedy)
}

impl UserObject {
    pub fn of(cluster: ClusterAt, manifest: &Manifest) -> Self {
        let [group, kind, name] =
            [manifest.group(), manifest.kind(), manifest.name()].map(str::to_owned);
        Self { cluster, group, kind, namespace: manifest.namespace().map(str::to_owned), name }
    }

    /// A namespace is removed with the same care for its work and data as one of Keelway's own.
    pub fn as_namespace(&self) -> Option<Namespace> {
        let (cluster, name) = (self.cluster.clone(), self.name.clone());
        (full_kind(&self.group, &self.kind) == "namespace").then_some(Namespace {
            cluster,
            name,
            team: None,
        })
    }

    async fn apply(&self, cx: &Context, wanted: &Manifest, mut object: Value) -> Started {
        let kube = cx.kube(&self.cluster).await?;
        let collection = self.collection(&kube, Some(wanted)).await?.ok_or_else(|| {
            let reason =
                format!("the cluster does not serve {} in {}", self.kind, wanted.api_version());
            Fault::new(FaultClass::NotFound, reason)
                .with_remedy("check both, and that its operator is installed")
        })?;
        for (key, value) in marks(cx, wanted) {
            object["metadata"]["annotations"][key] = value.into();
        }
        let applied = kube.apply_in(&collection, FIELD_MANAGER, &object).await;
        applied.map(|()| None).map_err(|fault| without_values(fault, wanted))
    }

    /// None while the cluster does not serve its kind.
    async fn collection(
        &self,
        kube: &Kube,
        wanted: Option<&Manifest>,
    ) -> Result<Option<Collection>, Fault> {
        let version = wanted.and_then(|manifest| manifest.api_version().rsplit('/').next());
        let found =
            kube.discover((&self.group, version, &self.kind), self.namespace.as_deref()).await?;
        let Some((collection, is_namespaced)) = found else { return Ok(None) };
        let (lives, remedy) = match is_namespaced {
            _ if is_namespaced == self.namespace.is_some() => return Ok(Some(collection)),
            _ if wanted.is_none() => return Ok(None),
            true => ("lives in a namespace", "add `metadata.namespace`"),
            false => ("has no namespace", "remove `metadata.namespace`"),
        };
        Err(refusal(format!("a {} {lives}", self.kind), remedy))
    }
}

/// Whether Keelway made it for its own purposes, for this deployment or another.
fn is_keelways(live: &Value) -> bool {
    let has_label = |key| manifest::labels(live).is_some_and(|labels| labels.contains_key(key));
    has_label(NAME_LABEL)
        || has_label(sharing::SHARED)
        || annotation(live, super::operator::APPLIED).is_some()
}

fn marks(cx: &Context, wanted: &Manifest) -> Labels {
    cx.call.owner.labels(&Labels::from([(APPLIED.to_owned(), json_digest(&wanted.0))]))
}

/// As the server will store it.
fn stored_form(wanted: &Manifest) -> Value {
    let mut stored = wanted.0.clone();
    let fields = stored.as_object_mut().filter(|_| wanted.is_secret());
    if let Some(Value::Object(plain)) = fields.and_then(|fields| fields.remove("stringData")) {
        for (key, value) in plain {
            stored["data"][key] = BASE64_STANDARD.encode(value.as_str().unwrap_or_default()).into();
        }
    }
    stored
}

/// Whether queued work runs is for Kueue to say, and applying `suspend` again would stop it.
fn form_over(wanted: &Manifest, live: &Value) -> Value {
    let mut form = stored_form(wanted);
    let is_queued = manifest::labels(live).is_some_and(|labels| labels.contains_key(QUEUE_LABEL));
    if let (true, Some(stated)) = (is_queued, form.pointer_mut("/spec/suspend")) {
        *stated = (live["spec"]["suspend"] == true).into();
    }
    form
}

/// The server respells amounts, so that 0.5 comes back as 500m.
fn is_respelt(change: &Change) -> bool {
    let amount = |value: &Value| value.as_f64().or_else(|| quantity_value(value.as_str()?));
    !change.field.starts_with("data.")
        && amount(&change.to).is_some_and(|to| amount(&change.from) == Some(to))
}

/// An API server's refusal may quote what it was sent.
fn without_values(mut fault: Fault, wanted: &Manifest) -> Fault {
    let forms = [&wanted.0, &stored_form(wanted)]
        .map(|form| SECRET_FIELDS.map(|field| form[field].clone()));
    let values =
        forms.iter().flatten().filter_map(Value::as_object).flat_map(|entries| entries.values());
    for value in
        values.filter_map(Value::as_str).filter(|value| wanted.is_secret() && value.len() > 3)
    {
        fault.reason = fault.reason.replace(value, HIDDEN);
    }
    fault
}

#[async_trait]
impl Kind for UserObject {
    const KIND: &'static str = "manifest";
    /// For the kinds that the service accepts. Others need the caller's own rights.
    const PERMISSIONS: Permissions = &[
        ("container.configMaps", "create delete get update"),
        ("container.deployments", "create delete get update"),
        ("container.jobs", "create delete get update"),
        ("container.networkPolicies", "create delete get update"),
        ("container.persistentVolumeClaims", "create delete get update"),
        ("container.secrets", "create delete get update"),
        ("container.serviceAccounts", "create delete get update"),
        ("container.services", "create delete get update"),
        ("container.thirdPartyObjects", "create delete get update"),
    ];
    type Config = Manifest;
    type Live = LiveObject;

    fn id(&self) -> ResourceId {
        let kind = full_kind(&self.group, &self.kind);
        ResourceId::new(Self::KIND, &object_path(&kind, self.namespace.as_deref(), &self.name))
    }

    fn declare(&self, _: Option<&Manifest>) -> Declaration {
        Declaration::in_cluster(&self.cluster)
    }

    async fn observe(&self, cx: &Context, wanted: Option<&Manifest>) -> Found<LiveObject> {
        let Some(kube) = cx.kube(&self.cluster).await.or_absent()? else { return Ok(None) };
        let Some(collection) = self.collection(&kube, wanted).await? else { return Ok(None) };
        let Some(object) = kube.get(&collection, &self.name).await? else { return Ok(None) };
        if is_keelways(&object) {
            let reason = "Keelway made this object, for this deployment or another".to_owned();
            return wanted.map_or(Ok(None), |_| Err(refusal(reason, "give yours another name")));
        }
        let mark = Mark::from_labels(|key| annotation(&object, key));
        let mut state = ObservedState { mark, ..manifest::observed_state(&object, Health::Ready) };
        let as_namespace = match self.as_namespace() {
            Some(it) => Some(it.with_data(cx, object.clone(), true, &mut state).await?),
            None => None,
        };
        Ok(Some((LiveObject { collection, object, as_namespace }, state)))
    }

    fn diff(
        &self,
        cx: &Context,
        wanted: &Manifest,
        LiveObject { object, .. }: &LiveObject,
    ) -> Vec<Change> {
        let is_applied = annotation(object, APPLIED) == Some(&json_digest(&wanted.0));
        // What a webhook made of it is as close as applying can get.
        if is_applied && cx.call.accepted > 0 {
            return Vec::new();
        }
        let mut changes = manifest::differences(&form_over(wanted, object), object, "");
        changes.retain(|change| !is_respelt(change));
        for change in &mut changes {
            if wanted.is_secret() {
                (change.from, change.to) = (HIDDEN.into(), HIDDEN.into());
            }
            // Kubernetes lets neither be edited.
            let is_fixed = matches!(&*wanted.full_kind(), "job.batch" | "pod");
            if is_fixed && !is_applied && change.field.starts_with("spec.") {
                change.impact = Impact::Replace;
            }
        }
        if annotation(object, NAME_LABEL).is_none() {
            changes.extend(Change::marking(&Mark::None));
        } else if changes.is_empty() || wanted.is_secret() {
            // Hidden values all look alike, so a new one could pass for what adoption let stand.
            changes.extend(Change::in_place("applied", is_applied, true));
        }
        changes
    }

    async fn create(&self, cx: &Context, wanted: &Manifest) -> Started {
        self.apply(cx, wanted, stored_form(wanted)).await
    }

    async fn update(&self, cx: &Context, wanted: &Manifest, live: &LiveObject) -> Started {
        if annotation(&live.object, NAME_LABEL).is_some() {
            return self.apply(cx, wanted, form_over(wanted, &live.object)).await;
        }
        // What is adopted stays as it was found.
        let patch = json!({"metadata": {"annotations": marks(cx, wanted)}});
        cx.kube(&self.cluster)
            .await?
            .merge(&live.collection, &self.name, &patch)
            .await
            .map(|()| None)
    }

    async fn delete(&self, cx: &Context, live: &LiveObject) -> Started {
        if let Some((namespace, live)) = self.as_namespace().zip(live.as_namespace.as_ref()) {
            return namespace.delete(cx, live).await;
        }
        cx.kube(&self.cluster).await?.delete(&live.collection, &live.object).await.map(|()| None)
    }
}
