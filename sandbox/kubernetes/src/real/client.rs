//! The backend that passes everything to a real kube-apiserver.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use futures::stream;
use http::Method;
use http::header::{ACCEPT, CONTENT_TYPE, RETRY_AFTER, USER_AGENT, WARNING};
use http::request::Parts;
use reqwest::{Certificate, RequestBuilder};
use serde_json::Value;
use tokio::sync::Notify;
use tokio::task::JoinHandle;

use crate::backend::{Backend, Objects, Part};
use crate::error::{ApiError, ApiResult, Reason};
use crate::manifests::Definition;
use crate::object::Object;
use crate::resource::{CRDS, Resource};

const TIMEOUT: Duration = Duration::from_secs(90);

pub struct Client {
    http: reqwest::Client,
    url: String,
    token: String,
    wake: Arc<Notify>,
    /// Stand-ins always list afresh; these only say when it is worth it.
    watches: Mutex<HashMap<Resource, JoinHandle<()>>>,
}

impl Client {
    pub fn new(
        url: String,
        token: String,
        ca_pem: &str,
        wake: Arc<Notify>,
    ) -> reqwest::Result<Self> {
        let http = reqwest::Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .user_agent("sandbox")
            .tls_certs_only([Certificate::from_pem(ca_pem.as_bytes())?])
            .build()?;
        Ok(Self { http, url, token, wake, watches: Mutex::default() })
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.url)).bearer_auth(&self.token)
    }

    async fn write(&self, request: RequestBuilder) -> ApiResult<()> {
        // Only the metadata comes back, which for a CRD saves megabytes.
        send(request.header(ACCEPT, metadata_only(""))).await.map(drop)
    }

    /// Wakes the stand-ins at each change after `revision`, and when the watch ends, so that their
    /// next list starts another.
    fn watch(&self, resource: Resource, revision: &str) {
        let mut watches = self.watches.lock().unwrap_or_else(PoisonError::into_inner);
        if watches.get(&resource).is_some_and(|watch| !watch.is_finished()) {
            return;
        }
        let path = format!("{}?watch=true&resourceVersion={revision}", path(resource, "", ""));
        let request = self.request(Method::GET, &path).header(ACCEPT, metadata_only(""));
        let wake = self.wake.clone();
        let watch = tokio::spawn(async move {
            if let Ok(mut answer) = request.send().await {
                while let Ok(Some(_)) = answer.chunk().await {
                    wake.notify_one();
                }
            }
            wake.notify_one();
        });
        watches.insert(resource, watch);
    }
}

/// As `kubectl --as` sends, which is how a test acts as a team's member.
pub fn is_impersonation(header: &http::HeaderName) -> bool {
    header.as_str().starts_with("impersonate-")
}

#[async_trait]
impl Backend for Client {
    async fn serve(&self, head: &Parts, body: Bytes) -> ApiResult<Response> {
        let mut request = self.request(
            head.method.clone(),
            head.uri.path_and_query().map_or("/", |path| path.as_str()),
        );
        for (name, value) in head.headers.iter().filter(|(name, _)| {
            [ACCEPT, CONTENT_TYPE, USER_AGENT].contains(name) || is_impersonation(name)
        }) {
            request = request.header(name, value);
        }
        let answer = request.body(body).send().await.map_err(unreachable)?;
        if head.method != Method::GET {
            // No watch can follow a kind that was not served when it was last listed.
            self.wake.notify_one();
        }
        let mut response = Response::new(Body::empty());
        *response.status_mut() = answer.status();
        for (name, value) in answer
            .headers()
            .iter()
            .filter(|(name, _)| [CONTENT_TYPE, RETRY_AFTER, WARNING].contains(name))
        {
            response.headers_mut().append(name, value.clone());
        }
        let watching = head
            .uri
            .query()
            .unwrap_or_default()
            .split('&')
            .any(|pair| matches!(pair, "watch=true" | "watch=1"));
        *response.body_mut() = if watching {
            Body::from_stream(stream::try_unfold(answer, |mut answer| async move {
                reqwest::Result::Ok(answer.chunk().await?.map(|chunk| (chunk, answer)))
            }))
        } else {
            answer.bytes().await.map_err(unreachable)?.into()
        };
        Ok(response)
    }

    async fn list(&self, resource: Resource) -> ApiResult<Objects> {
        let path = path(resource, "", "");
        let mut request = self.request(Method::GET, &path);
        if resource == CRDS {
            request = request.header(ACCEPT, metadata_only("List"));
        }
        let mut list: Value = serde_json::from_slice(&send(request).await?)
            .map_err(|error| Reason::InternalError.because(error.to_string()))?;
        let objects = list.items_mut("/items").iter_mut().map(|item| {
            // The items of a built-in kind's list do not say what they are.
            item.default_to("/apiVersion", resource.api_version());
            item.default_to("/kind", resource.kind);
            Arc::new(item.take())
        });
        let objects = objects.collect();
        self.watch(resource, list.text("/metadata/resourceVersion"));
        Ok(objects)
    }

    async fn create(&self, resource: Resource, object: Value) -> ApiResult<()> {
        self.write(
            self.request(Method::POST, &path(resource, object.namespace(), "")).json(&object),
        )
        .await
    }

    async fn define(&self, definition: &Definition) -> ApiResult<()> {
        let request = self
            .request(Method::POST, &path(CRDS, "", ""))
            .header(CONTENT_TYPE, "application/yaml");
        self.write(request.body(definition.yaml.clone())).await
    }

    async fn patch(
        &self,
        resource: Resource,
        object: &Value,
        part: Part,
        patch: Value,
    ) -> ApiResult<()> {
        let suffix = if part == Part::Status { "/status" } else { "" };
        let request = self
            .request(Method::PATCH, &(path(resource, object.namespace(), object.name()) + suffix));
        self.write(
            request.header(CONTENT_TYPE, "application/merge-patch+json").body(patch.to_string()),
        )
        .await
    }

    async fn delete(&self, resource: Resource, object: &Value, options: Value) -> ApiResult<()> {
        self.write(
            self.request(Method::DELETE, &path(resource, object.namespace(), object.name()))
                .json(&options),
        )
        .await
    }
}

fn path(resource: Resource, namespace: &str, name: &str) -> String {
    let root = if resource.group.is_empty() { "api" } else { "apis" };
    let scope =
        if namespace.is_empty() { String::new() } else { format!("/namespaces/{namespace}") };
    format!("/{root}/{}{scope}/{}/{name}", resource.api_version(), resource.plural)
        .trim_end_matches('/')
        .to_owned()
}

fn metadata_only(suffix: &str) -> String {
    format!("application/json;as=PartialObjectMetadata{suffix};g=meta.k8s.io;v=v1,application/json")
}

async fn send(request: RequestBuilder) -> ApiResult<Bytes> {
    let answer = request.timeout(TIMEOUT).send().await.map_err(unreachable)?;
    let status = answer.status();
    let body = answer.bytes().await.map_err(unreachable)?;
    if status.is_success() {
        return Ok(body);
    }
    Err(serde_json::from_slice(&body).unwrap_or_else(|_| match status {
        http::StatusCode::NOT_FOUND => ApiError::no_route(),
        _ => Reason::InternalError.because(format!("kube-apiserver answered {status}")),
    }))
}

fn unreachable(error: reqwest::Error) -> ApiError {
    Reason::ServiceUnavailable.because(format!("kube-apiserver does not answer: {error}"))
}
