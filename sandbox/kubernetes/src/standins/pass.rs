//! One look at the cluster. A write that fails only asks for another pass, so that one bad object
//! does not hold up the rest.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::timers::Timers;
use crate::backend::{Backend, Objects, Part};
use crate::error::{ApiResult, Reason};
use crate::object::{Object, digest, now, satisfies};
use crate::resource::{EVENTS, PODS, Resource};
use crate::{ClusterView, warden};

pub struct Pass<'a> {
    pub backend: &'a dyn Backend,
    pub view: &'a ClusterView,
    pub timers: &'a mut Timers,
    listed: HashMap<Resource, Objects>,
}

impl<'a> Pass<'a> {
    pub fn new(backend: &'a dyn Backend, view: &'a ClusterView, timers: &'a mut Timers) -> Self {
        Self { backend, view, timers, listed: HashMap::new() }
    }

    /// Empty if the cluster does not serve the resource.
    pub async fn list(&mut self, resource: Resource) -> ApiResult<Objects> {
        if let Some(objects) = self.listed.get(&resource) {
            return Ok(objects.clone());
        }
        let objects = match self.backend.list(resource).await {
            Err(error) if error.reason == Reason::NotFound => Vec::new(),
            other => other?,
        };
        self.listed.insert(resource, objects.clone());
        Ok(objects)
    }

    pub async fn find(
        &mut self,
        resource: Resource,
        namespace: &str,
        name: &str,
    ) -> ApiResult<Option<std::sync::Arc<Value>>> {
        Ok(self.list(resource).await?.into_iter().find(|object| object.is(namespace, name)))
    }

    /// Gives the reason if the server refuses.
    pub async fn create(&mut self, resource: Resource, mut object: Value) -> Option<String> {
        object["apiVersion"] = resource.api_version().into();
        object["kind"] = resource.kind.into();
        if resource == PODS
            && let Err(refusal) = warden::review_pod(self.view, &object)
        {
            return Some(refusal.message);
        }
        let outcome = self.backend.create(resource, object).await;
        self.wrote(resource, outcome)
    }

    /// Merges `patch` in, if that changes anything and nobody has changed the object since it was listed.
    pub async fn patch(&mut self, resource: Resource, object: &Value, mut patch: Value) {
        if !satisfies(object, &patch) {
            patch
                .slot("/metadata/resourceVersion")
                .clone_from(object.at("/metadata/resourceVersion"));
            let outcome = self.backend.patch(resource, object, Part::Object, patch).await;
            self.wrote(resource, outcome);
        }
    }

    pub async fn set_status(&mut self, resource: Resource, object: &Value, status: Value) {
        if !satisfies(&object["status"], &status) {
            let patch = json!({"metadata": {"uid": object.uid()}, "status": status});
            let outcome = self.backend.patch(resource, object, Part::Status, patch).await;
            self.wrote(resource, outcome);
        }
    }

    pub async fn set_finalizer(
        &mut self,
        resource: Resource,
        object: &Value,
        finalizer: &str,
        wanted: bool,
    ) {
        if object.lists("/metadata/finalizers", finalizer) == wanted
            || (wanted && object.deleting())
        {
            return;
        }
        let others =
            object.items("/metadata/finalizers").iter().filter(|each| *each != finalizer).cloned();
        let finalizers: Vec<_> = others.chain(wanted.then(|| finalizer.into())).collect();
        self.patch(resource, object, json!({"metadata": {"finalizers": finalizers}})).await;
    }

    pub async fn delete(&mut self, resource: Resource, object: &Value) {
        if !object.deleting() {
            self.delete_with(resource, object, json!({})).await;
        }
    }

    pub async fn delete_with(&mut self, resource: Resource, object: &Value, mut options: Value) {
        options["preconditions"] = json!({"uid": object.uid()});
        let outcome = self.backend.delete(resource, object, options).await;
        self.wrote(resource, outcome);
    }

    /// Records a Warning event on a namespaced object, once for each message.
    pub async fn warn(
        &mut self,
        object: &Value,
        component: &str,
        reason: &str,
        message: &str,
    ) -> ApiResult<()> {
        self.record("Warning", object, component, reason, message).await
    }

    pub async fn record(
        &mut self,
        kind: &str,
        object: &Value,
        component: &str,
        reason: &str,
        message: &str,
    ) -> ApiResult<()> {
        let name = format!("{}.{:08x}", object.name(), digest((object.uid(), reason, message)));
        if self.find(EVENTS, object.namespace(), &name).await?.is_none() {
            let event = json!({
                "metadata": {"name": name, "namespace": object.namespace()},
                "involvedObject": {
                    "apiVersion": object["apiVersion"], "kind": object.kind(), "name": object.name(),
                    "namespace": object.namespace(), "uid": object.uid(),
                },
                "type": kind, "reason": reason, "message": message, "source": {"component": component},
                "count": 1, "firstTimestamp": now(), "lastTimestamp": now(),
            });
            self.create(EVENTS, event).await;
        }
        Ok(())
    }

    /// Takes note of a write, and gives the reason if it failed.
    pub fn wrote(&mut self, resource: Resource, outcome: ApiResult<()>) -> Option<String> {
        self.listed.remove(&resource);
        let error = outcome.err()?;
        tracing::debug!(%error, cluster = self.view.name, "a stand-in's write will be tried again");
        self.timers.retry();
        Some(error.message)
    }
}
