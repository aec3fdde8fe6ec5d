//! Reaches a GKE cluster's Kubernetes API with the caller's Google token.

use std::collections::HashMap;
use std::hash::Hash;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use kube::api::{
    DeleteParams, GetParams, ListParams, Patch, PatchParams, PostParams, Preconditions,
};
use kube::core::{ApiResource, DynamicObject, GroupVersionKind, Request, Resource};
use serde_json::Value;
use tokio::sync::OnceCell;

use super::{ATTEMPT_LIMIT, ClusterAt, Fault, FaultClass, Google, OrAbsent, Route};
use crate::clock::{Clock, Time};
use crate::settings::Environment;
use crate::spec::Endpoint;

/// Well inside the time that a token from the credentials' cache has left.
const CONNECTION_LIFE: Duration = Duration::from_secs(60);
/// Each keeps sockets and their buffers. With more clusters than this at work, a step pays
/// for a new connection: one read of the cluster and a handshake.
const MOST_CONNECTED: usize = 128;
const PAGE: u32 = 500;
/// After that, a stream that says nothing is taken for broken.
const LONGEST_SILENCE: Duration = Duration::from_mins(10);

struct Cached {
    expires: Time,
    kube: Arc<OnceCell<Kube>>,
}

struct Connections<K>(HashMap<K, Cached>);

impl<K: Clone + Eq + Hash> Connections<K> {
    /// Empty if it is new, or took the place of one that expired or failed.
    fn slot(&mut self, key: K, now: Time) -> Arc<OnceCell<Kube>> {
        self.0.retain(|_, slot| now < slot.expires && !slot.kube.get().is_some_and(Kube::failed));
        if self.0.len() >= MOST_CONNECTED
            && !self.0.contains_key(&key)
            && let Some((oldest, _)) = self.0.iter().min_by_key(|(_, slot)| slot.expires)
        {
            self.0.remove(&oldest.clone());
        }
        let fresh = || Cached { expires: now + CONNECTION_LIFE, kube: Arc::default() };
        self.0.entry(key).or_insert_with(fresh).kube.clone()
    }
}

pub struct Kubernetes {
    google: Arc<Google>,
    clock: Arc<dyn Clock>,
    /// Trusted for DNS endpoints and the gateway in place of the system's roots, as behind an inspecting proxy.
    ca_file: Option<PathBuf>,
    connections: Mutex<Connections<(ClusterAt, Route, Duration)>>,
}

impl Kubernetes {
    pub fn new(google: Arc<Google>, clock: Arc<dyn Clock>, env: &Environment) -> Self {
        let ca_file = env.get("KEELWAY_CLUSTER_CA_FILE").map(PathBuf::from);
        Self { google, clock, ca_file, connections: Mutex::new(Connections(HashMap::new())) }
    }

    /// `NotFound` if the cluster is gone, and with it everything that was in it.
    pub async fn connect(&self, at: &ClusterAt, route: &Route) -> Result<Kube, Fault> {
        self.connect_with(at, route, ATTEMPT_LIMIT).await
    }

    /// For logs and forwarded ports, which may be quiet for long.
    pub async fn connect_for_streams(&self, at: &ClusterAt, route: &Route) -> Result<Kube, Fault> {
        self.connect_with(at, route, LONGEST_SILENCE).await
    }

    async fn connect_with(
        &self,
        at: &ClusterAt,
        route: &Route,
        read_limit: Duration,
    ) -> Result<Kube, Fault> {
        let cell = (self.connections.lock().unwrap_or_else(PoisonError::into_inner))
            .slot((at.clone(), route.clone(), read_limit), self.clock.now());
        cell.get_or_try_init(|| self.open(at, route, read_limit)).await.cloned()
    }

    async fn gateway_url(&self, membership: &str) -> Result<String, Fault> {
        let client = self.google.gateway(membership.split('/').nth(3).unwrap_or("global")).await?;
        // A missing membership must not read as a cluster that is gone.
        let reply = client.generate_credentials().set_name(membership).send().await.or_absent()?;
        reply.map(|reply| reply.endpoint).ok_or_else(|| {
            Fault::new(FaultClass::Invalid, format!("{membership} does not exist"))
                .with_remedy("check cluster.membership: gcloud container fleet memberships list")
        })
    }

    /// Its URL, and the certificates to trust in PEM, unless those are the system's.
    pub async fn locate(
        &self,
        at: &ClusterAt,
        route: &Route,
    ) -> Result<(String, Option<Vec<u8>>), Fault> {
        let gone = || Fault::new(FaultClass::NotFound, format!("{} does not exist", at.path()));
        let cluster = at.get(&self.google).await?.ok_or_else(gone)?;
        let (address, reached_by) = route.address(at, &cluster)?;
        let url = match reached_by {
            Endpoint::Gateway => self.gateway_url(&address).await?,
            _ => format!("https://{address}"),
        };
        let roots = match (reached_by, &self.ca_file) {
            (Endpoint::Dns | Endpoint::Gateway, None) => None,
            (Endpoint::Dns | Endpoint::Gateway, Some(file)) => {
                Some(tokio::fs::read(file).await.map_err(|error| {
                    Fault::new(FaultClass::Invalid, format!("{}: {error}", file.display()))
                        .with_remedy("point KEELWAY_CLUSTER_CA_FILE at a PEM file, or unset it")
                })?)
            }
            _ => {
                let encoded = cluster.master_auth.unwrap_or_default().cluster_ca_certificate;
                Some(BASE64_STANDARD.decode(encoded).map_err(malformed)?)
            }
        };
        Ok((url, roots))
    }

    async fn open(
        &self,
        at: &ClusterAt,
        route: &Route,
        read_limit: Duration,
    ) -> Result<Kube, Fault> {
        let (url, roots) = self.locate(at, route).await?;
        let mut config = kube::Config::new(url.parse().map_err(malformed)?);
        if let Some(roots) = roots {
            let certificates = pem::parse_many(roots).map_err(malformed)?;
            config.root_cert =
                Some(certificates.into_iter().map(pem::Pem::into_contents).collect());
        }
        config.auth_info.token = Some(self.google.access_token().await?.into());
        config.connect_timeout = Some(ATTEMPT_LIMIT / 2);
        config.read_timeout = Some(read_limit);
        config.write_timeout = Some(ATTEMPT_LIMIT);
        // kube would retry for minutes, writes included. The engine retries instead.
        config.default_retry = false;
        Ok(Kube { client: config.try_into()?, failed: Arc::default() })
    }
}

fn malformed(error: impl std::fmt::Display) -> Fault {
    Fault::new(FaultClass::Invalid, format!("cannot form a Kubernetes call: {error}"))
}

fn labelled(labels: &str) -> ListParams {
    let label_selector = (!labels.is_empty()).then(|| labels.to_owned());
    ListParams { label_selector, ..ListParams::default() }
}

/// The objects of one kind, in one namespace or across the cluster.
pub struct Collection(Request);

impl Collection {
    pub fn new(api_version: &str, kind: &str, namespace: Option<&str>) -> Self {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind));
        Self(Request::new(DynamicObject::url_path(&resource, namespace)))
    }

    /// Where a whole manifest belongs, and its name there.
    pub fn of(manifest: &Value) -> (Self, &str) {
        let text = |pointer| manifest.pointer(pointer).and_then(Value::as_str);
        let (api_version, kind) = (text("/apiVersion"), text("/kind"));
        let collection = Self::new(
            api_version.unwrap_or_default(),
            kind.unwrap_or_default(),
            text("/metadata/namespace"),
        );
        (collection, text("/metadata/name").unwrap_or_default())
    }
}

#[derive(Clone)]
pub struct Kube {
    pub(super) client: kube::Client,
    /// Set by an outage, after which the cluster's address and the token are fetched again.
    failed: Arc<AtomicBool>,
}

impl Kube {
    fn failed(&self) -> bool {
        self.failed.load(Ordering::Relaxed)
    }

    async fn send(
        &self,
        request: Result<http::Request<Vec<u8>>, impl std::fmt::Display>,
    ) -> Result<Value, Fault> {
        let reply = self.client.request(request.map_err(malformed)?).await.map_err(Fault::from);
        if reply.as_ref().is_err_and(|fault| fault.class == FaultClass::Transient) {
            self.failed.store(true, Ordering::Relaxed);
        }
        reply
    }

    pub async fn get(&self, of: &Collection, name: &str) -> Result<Option<Value>, Fault> {
        self.send(of.0.get(name, &GetParams::default())).await.or_absent()
    }

    /// Spares the download of a megabyte of CRD.
    pub async fn get_metadata(&self, of: &Collection, name: &str) -> Result<Option<Value>, Fault> {
        self.send(of.0.get_metadata(name, &GetParams::default())).await.or_absent()
    }

    /// What a Service answers to a GET of `path`, through the API server's proxy.
    pub async fn get_from_service(
        &self,
        namespace: &str,
        service: &str,
        port: u64,
        path: &str,
    ) -> Result<Value, Fault> {
        let url = format!("/api/v1/namespaces/{namespace}/services/{service}:{port}/proxy{path}");
        self.send(http::Request::get(url).body(Vec::new())).await
    }

    /// Empty also when the kind is not served.
    pub async fn list(&self, of: &Collection) -> Result<Vec<Value>, Fault> {
        self.list_where(of, |_| true).await
    }

    /// `labels` is a selector, and may be empty.
    pub async fn select(&self, of: &Collection, labels: &str) -> Result<Vec<Value>, Fault> {
        self.pages(of, labelled(labels), |_| true, usize::MAX).await
    }

    /// Holds one page at a time, beside the objects that are wanted.
    pub async fn list_where(
        &self,
        of: &Collection,
        is_wanted: impl Fn(&Value) -> bool,
    ) -> Result<Vec<Value>, Fault> {
        self.pages(of, ListParams::default(), is_wanted, usize::MAX).await
    }

    /// Reads no further than the first that is wanted. `labels` is a selector, and may be empty.
    pub async fn find(
        &self,
        of: &Collection,
        labels: &str,
        is_wanted: impl Fn(&Value) -> bool,
    ) -> Result<Option<Value>, Fault> {
        Ok(self.pages(of, labelled(labels), is_wanted, 1).await?.into_iter().next())
    }

    async fn pages(
        &self,
        of: &Collection,
        params: ListParams,
        is_wanted: impl Fn(&Value) -> bool,
        enough: usize,
    ) -> Result<Vec<Value>, Fault> {
        let (mut wanted, mut params) = (Vec::new(), params.limit(PAGE));
        loop {
            let mut page = match self.send(of.0.list(&params)).await.or_absent() {
                Ok(Some(page)) => page,
                Ok(None) => return Ok(Vec::new()),
                // The first page was accepted, so the token has expired (410). A new list will do.
                Err(fault)
                    if fault.class == FaultClass::Invalid && params.continue_token.is_some() =>
                {
                    return Err(Fault::new(FaultClass::Transient, fault.reason));
                }
                Err(fault) => return Err(fault),
            };
            if let Some(Value::Array(items)) = page.get_mut("items").map(Value::take) {
                wanted.extend(items.into_iter().filter(&is_wanted));
            }
            match page["metadata"]["continue"].as_str().filter(|token| !token.is_empty()) {
                Some(token) if wanted.len() < enough => params = params.continue_token(token),
                _ => return Ok(wanted),
            }
        }
    }

    /// The first of `api_versions` that the cluster serves.
    pub async fn served<'a>(&self, api_versions: &[&'a str]) -> Result<Option<&'a str>, Fault> {
        for api_version in api_versions {
            let discovery = http::Request::get(format!("/apis/{api_version}")).body(Vec::new());
            if self.send(discovery).await.or_absent()?.is_some() {
                return Ok(Some(api_version));
            }
        }
        Ok(None)
    }

    /// Where the cluster serves a kind, and whether that is in namespaces. With no `version`, any will do.
    pub async fn discover(
        &self,
        kind: (&str, Option<&str>, &str),
        namespace: Option<&str>,
    ) -> Result<Option<(Collection, bool)>, Fault> {
        let get = async |path: &str| {
            let reply = self.send(http::Request::get(path).body(Vec::new())).await.or_absent();
            reply.map(Option::unwrap_or_default)
        };
        let listed = |reply: &Value, key: &str| reply[key].as_array().cloned().unwrap_or_default();
        let (group, version, kind) = kind;
        let root = if group.is_empty() { "/api".to_owned() } else { format!("/apis/{group}") };
        let versions = match version.or(group.is_empty().then_some("v1")) {
            Some(version) => vec![version.to_owned()],
            None => {
                let all = listed(&get(&root).await?, "versions").into_iter();
                all.filter_map(|each| Some(each["version"].as_str()?.to_owned())).collect()
            }
        };
        for version in versions {
            for resource in listed(&get(&format!("{root}/{version}")).await?, "resources") {
                let plural = resource["name"].as_str().filter(|name| !name.contains('/'));
                let Some(plural) = plural.filter(|_| resource["kind"] == kind) else { continue };
                let found = ApiResource::from_gvk_with_plural(
                    &GroupVersionKind::gvk(group, &version, kind),
                    plural,
                );
                let request = Request::new(DynamicObject::url_path(&found, namespace));
                return Ok(Some((Collection(request), resource["namespaced"] == true)));
            }
        }
        Ok(None)
    }

    /// Like `apply`, for a kind that was discovered.
    pub async fn apply_in(
        &self,
        of: &Collection,
        manager: &str,
        manifest: &Value,
    ) -> Result<(), Fault> {
        self.apply_with(of, PatchParams::apply(manager), manifest).await
    }

    /// Gives it as stored. A name that is taken is a `Conflict`.
    pub async fn create(&self, manifest: &Value) -> Result<Value, Fault> {
        self.post(PostParams::default(), manifest).await
    }

    /// Passes through admission, and stores nothing.
    pub async fn rehearse_create(&self, manifest: &Value) -> Result<Value, Fault> {
        self.post(PostParams { dry_run: true, field_manager: None }, manifest).await
    }

    async fn post(&self, params: PostParams, manifest: &Value) -> Result<Value, Fault> {
        self.send(Collection::of(manifest).0.0.create(&params, manifest.to_string().into())).await
    }

    /// Server-side apply. A field that the server does not know is an error. The call does not
    /// hold on to `manifest`, which for a CRD takes megabytes.
    pub fn apply(
        &self,
        manager: &str,
        manifest: &Value,
    ) -> impl Future<Output = Result<(), Fault>> + use<'_> {
        self.apply_with(&Collection::of(manifest).0, PatchParams::apply(manager), manifest)
    }

    /// Passes through admission, webhooks included, and stores nothing.
    pub async fn rehearse_apply(&self, manager: &str, manifest: &Value) -> Result<(), Fault> {
        self.apply_with(
            &Collection::of(manifest).0,
            PatchParams::apply(manager).dry_run(),
            manifest,
        )
        .await
    }

    fn apply_with(
        &self,
        of: &Collection,
        params: PatchParams,
        manifest: &Value,
    ) -> impl Future<Output = Result<(), Fault>> + use<'_> {
        let name = Collection::of(manifest).1;
        let params = params.force().validation_strict();
        let request = of.0.patch_metadata(name, &params, &Patch::Apply(manifest));
        async move { self.send(request).await.map(drop) }
    }

    pub async fn merge(&self, of: &Collection, name: &str, patch: &Value) -> Result<(), Fault> {
        let params = PatchParams::default().validation_strict();
        self.send(of.0.patch(name, &params, &Patch::Merge(patch))).await.map(drop)
    }

    /// Deletes the very object that was read, never a successor of the same name.
    pub async fn delete(&self, of: &Collection, live: &Value) -> Result<(), Fault> {
        let text = |pointer| live.pointer(pointer).and_then(Value::as_str);
        let uid = text("/metadata/uid").map(str::to_owned);
        let params =
            DeleteParams::background().preconditions(Preconditions { uid, resource_version: None });
        let name = text("/metadata/name").unwrap_or_default();
        self.send(of.0.delete(name, &params)).await.or_absent().map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_connection_makes_room_and_none_outlives_its_time() {
        let mut connections = Connections(HashMap::new());
        let at = |millis: usize| Time::UNIX_EPOCH + Duration::from_millis(millis as u64);
        let slots: Vec<_> =
            (0..=MOST_CONNECTED).map(|index| connections.slot(index, at(index))).collect();
        let now = at(MOST_CONNECTED);
        assert_eq!(connections.0.len(), MOST_CONNECTED);
        assert!(Arc::ptr_eq(&connections.slot(1, now), &slots[1]));
        assert!(!Arc::ptr_eq(&connections.slot(0, now), &slots[0]));
        assert!(!Arc::ptr_eq(&connections.slot(9, now + CONNECTION_LIFE), &slots[9]));
    }
}
