//! A small Kubernetes API server in this process.
//!
//! A test needs the real server for any of these:
//! - Schemas of built-in kinds: a misspelt field in a Deployment is accepted here.
//! - OpenAPI, table output, protobuf, strategic merge patch and JSON patch.
//! - RBAC, admission policies and resource quotas, which are only stored.
//! - The pods and status of DaemonSets and StatefulSets, and the claims of ephemeral volumes.

mod admission;
mod defaults;
mod delete;
mod discovery;
mod fields;
mod kinds;
mod read;
mod routes;
mod schema;
mod store;
mod validation;
mod write;

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use axum::response::Response;
use bytes::Bytes;
use http::request::Parts;
use serde_json::{Value, json};
use tokio::sync::Notify;

use self::kinds::Target;
use self::store::Store;
use self::write::{Options, Verb};
use crate::backend::{Backend, Objects, Part};
use crate::error::ApiResult;
use crate::manifests::Definition;
use crate::object::Object;
use crate::resource::{CRDS, NAMESPACES, Resource};
use crate::webhooks::Webhooks;

const SYSTEM_NAMESPACES: [&str; 4] = ["default", "kube-node-lease", "kube-public", "kube-system"];

#[derive(Clone)]
pub struct Embedded(Arc<Mutex<Server>>);

/// One request holds it at a time, which makes every request atomic.
struct Server {
    store: Store,
    webhooks: Arc<Webhooks>,
    /// The cluster's GKE version.
    version: String,
}

impl Embedded {
    pub fn open(dir: &Path, webhooks: Arc<Webhooks>, wake: Arc<Notify>) -> anyhow::Result<Self> {
        let store = Store::open(dir.join("objects"), wake)?;
        let mut server = Server { store, webhooks, version: String::new() };
        for name in SYSTEM_NAMESPACES {
            if server.store.find(NAMESPACES, "", name).is_none() {
                let namespace =
                    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
                server.write_own(NAMESPACES, Verb::Create, namespace)?;
            }
        }
        Ok(Self(Arc::new(Mutex::new(server))))
    }

    pub fn set_version(&self, version: &str) {
        version.clone_into(&mut self.lock().version);
    }

    /// Carries deletions on: of dependents, of a CRD's objects, and of what is in `namespaces`.
    pub fn collect_garbage(&self, namespaces: &[Arc<Value>]) -> ApiResult<()> {
        self.lock().collect_garbage(namespaces)
    }

    fn lock(&self) -> MutexGuard<'_, Server> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Server {
    fn target_of(&self, resource: Resource, object: &Value) -> ApiResult<Target> {
        let target = self.target(resource.group, resource.version, resource.plural)?;
        Ok(Target {
            namespace: object.namespace().to_owned(),
            name: object.name().to_owned(),
            ..target
        })
    }

    fn write_own(&mut self, resource: Resource, verb: Verb, object: Value) -> ApiResult<()> {
        let target = self.target_of(resource, &object)?;
        self.write(target, verb, object, &Options::own()).map(drop)
    }
}

#[async_trait]
impl Backend for Embedded {
    async fn serve(&self, head: &Parts, body: Bytes) -> ApiResult<Response> {
        routes::serve(self, head, &body)
    }

    async fn list(&self, resource: Resource) -> ApiResult<Objects> {
        let server = self.lock();
        let target = server.target_of(resource, &Value::Null)?;
        server
            .store
            .all(&target.kind.collection)
            .map(|object| server.convert(&target.kind, object, &target.version))
            .collect()
    }

    async fn create(&self, resource: Resource, object: Value) -> ApiResult<()> {
        self.lock().write_own(resource, Verb::Create, object)
    }

    async fn define(&self, definition: &Definition) -> ApiResult<()> {
        self.create(CRDS, definition.object().await?.clone()).await
    }

    async fn patch(
        &self,
        resource: Resource,
        object: &Value,
        part: Part,
        patch: Value,
    ) -> ApiResult<()> {
        let mut server = self.lock();
        let target = Target { part, ..server.target_of(resource, object)? };
        server.write(target, Verb::Merge, patch, &Options::own()).map(drop)
    }

    async fn delete(&self, resource: Resource, object: &Value, options: Value) -> ApiResult<()> {
        let mut server = self.lock();
        let target = server.target_of(resource, object)?;
        server.delete(&target, &options).map(drop)
    }
}
