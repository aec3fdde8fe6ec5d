//! A cluster's endpoints: who may call, and what the request log keeps.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, HttpBody, to_bytes};
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures::StreamExt;
use http::header::AUTHORIZATION;
use http::request::Parts;
use http::{StatusCode, Uri};
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::backend::Backend;
use crate::error::{ApiResult, Reason, usual_refusal};
use crate::object::Object;
use crate::permissions::{self, Needs};
use crate::ray_jobs::ProxyCall;
use crate::real::is_impersonation;
use crate::{ClusterView, GoogleSide, KubeAccount, KubeCall, KubeFault, pod_streams, warden};

/// The API server's own limit on a request.
const LARGEST_REQUEST: usize = 3 << 20;
const LARGEST_LOGGED: usize = 32 << 10;

#[derive(Clone, Copy)]
pub enum Endpoint {
    Dns,
    Ip,
    /// Connect Gateway, which shares the DNS endpoint's port and certificate.
    Gateway,
}

#[derive(Clone)]
pub struct Front {
    pub backend: Arc<dyn Backend>,
    pub google: Arc<dyn GoogleSide>,
    pub token: String,
    pub latency: Duration,
    /// Whether the backend can judge by RBAC what IAM does not allow.
    pub has_rbac: bool,
    /// Closes when the cluster stops.
    pub view: watch::Receiver<Arc<ClusterView>>,
}

impl Front {
    pub fn router(self, endpoint: Endpoint) -> Router {
        Router::new().fallback(move |request: Request| self.clone().answer(endpoint, request))
    }

    async fn answer(mut self, endpoint: Endpoint, request: Request) -> Response {
        if !self.latency.is_zero() {
            tokio::time::sleep(self.latency).await;
        }
        let (mut head, body) = request.into_parts();
        let (view, called) = (self.view.borrow().clone(), head.uri.clone());
        let endpoint = match (endpoint, behind_gateway(&view, &called)) {
            (Endpoint::Dns, Some(inner)) => {
                head.uri = inner;
                Endpoint::Gateway
            }
            _ => endpoint,
        };
        let body = to_bytes(body, LARGEST_REQUEST).await;
        let path = called.path();
        let request = body.as_ref().map_or(Value::Null, |body| loggable(path, body));
        let needs = permissions::needs(endpoint, &head, body.as_deref().unwrap_or_default());
        let admitted = self.admit(endpoint, &head);
        let fault =
            admitted.is_ok().then(|| self.google.fault(head.method.as_str(), path)).flatten();
        let answer = match (admitted, &fault, body) {
            (Err(refusal), ..) => Err(refusal),
            (_, Some(KubeFault::Refuse(status)), _) => Ok(usual_refusal(*status)),
            (Ok(account), _, Ok(body)) => {
                match self.authorize(account.as_ref(), &view, &mut head, needs.as_ref()).await {
                    Ok(()) => self.serve(account.as_ref(), &view, &mut head, body).await,
                    Err(refusal) => Err(refusal),
                }
            }
            (.., Err(_)) => Err(Reason::RequestEntityTooLarge
                .because(format!("Request entity too large: limit is {LARGEST_REQUEST}"))),
        };
        let (answer, body) = answer.into_response().into_parts();
        let (response, body) = if body.size_hint().exact().is_some() {
            let bytes = to_bytes(body, usize::MAX).await.unwrap_or_default();
            (loggable(path, &bytes), Body::from(bytes))
        } else {
            // A watch, which must not outlive its cluster.
            let stopped = async move { while self.view.changed().await.is_ok() {} };
            (Value::Null, Body::from_stream(body.into_data_stream().take_until(stopped)))
        };
        self.google.log(KubeCall {
            method: head.method.to_string(),
            path: path.to_owned(),
            query: head.uri.query().filter(|query| !query.is_empty()).map(String::from),
            status: answer.status.as_u16(),
            permissions: needs
                .map(|needs| needs.always.into_iter().chain(needs.if_absent).collect()),
            request,
            response,
        });
        if fault == Some(KubeFault::DropReply) {
            // A body that fails at once ends the connection before the head has been sent.
            let broken = Err::<Bytes, _>(std::io::Error::other("a fault dropped the reply"));
            return Response::new(Body::from_stream(futures::stream::iter([broken])));
        }
        Response::from_parts(answer, body)
    }

    async fn serve(
        &self,
        account: Option<&KubeAccount>,
        view: &ClusterView,
        head: &mut Parts,
        body: Bytes,
    ) -> ApiResult<Response> {
        if let Some((mut review, permission)) = permissions::access_review(head, &body) {
            let allowed = self.google.allows(account, &view.project, &permission);
            if allowed || !self.leave_to_rbac(account, head) {
                *review.member("status") = json!({"allowed": allowed});
                return Ok((StatusCode::CREATED, axum::Json(review)).into_response());
            }
        }
        if let Some(answer) = pod_streams::serve(&*self.backend, head).await {
            return answer;
        }
        if let Some(call) = ProxyCall::of(head.uri.path()) {
            return call.serve(&*self.backend, head, &body).await;
        }
        warden::review(&*self.backend, view, head, &body).await?;
        self.backend.serve(head, body).await
    }

    async fn authorize(
        &self,
        account: Option<&KubeAccount>,
        view: &ClusterView,
        head: &mut Parts,
        needs: Option<&Needs>,
    ) -> ApiResult<()> {
        let refuse = |cause: String| {
            let user = account.map_or("rehearsal@example.com", |account| &account.user);
            Err(Reason::Forbidden.because(format!("forbidden: User {user:?} {cause}.")))
        };
        if account.is_some() && head.headers.keys().any(is_impersonation) {
            return refuse("cannot impersonate".to_owned());
        }
        let Some(Needs { always, if_absent }) = needs else {
            return account.map_or(Ok(()), |_| refuse("cannot do that through IAM".to_owned()));
        };
        let lacks = |permission: &&String| !self.google.allows(account, &view.project, permission);
        let lacking = match (always.iter().find(lacks), if_absent.iter().find(lacks)) {
            (None, Some(create)) if self.is_absent(head.uri.path()).await => Some(create),
            (lacking, _) => lacking,
        };
        match lacking {
            // The first is the right to reach the cluster at all.
            Some(name) if always.first() == Some(name) || !self.leave_to_rbac(account, head) => {
                refuse(format!("requires one of [{name:?}] permission(s)"))
            }
            _ => Ok(()),
        }
    }

    /// Has the backend take the call as the account's own, if it can.
    fn leave_to_rbac(&self, account: Option<&KubeAccount>, head: &mut Parts) -> bool {
        let user = account.filter(|_| self.has_rbac).and_then(|account| account.user.parse().ok());
        user.map(|user| head.headers.insert("impersonate-user", user)).is_some()
    }

    async fn is_absent(&self, path: &str) -> bool {
        let Ok(get) = http::Request::get(path).body(()) else { return true };
        let answer = self.backend.serve(&get.into_parts().0, Bytes::new()).await;
        answer.into_response().status() == StatusCode::NOT_FOUND
    }

    /// The account that calls, unless it is the owner.
    fn admit(&self, endpoint: Endpoint, head: &Parts) -> ApiResult<Option<KubeAccount>> {
        if self.view.has_changed().is_err() {
            return Err(Reason::ServiceUnavailable.because("the cluster has stopped"));
        }
        let (open, name) = match endpoint {
            Endpoint::Dns => (self.view.borrow().dns_endpoint_open, "DNS"),
            Endpoint::Ip => (self.view.borrow().ip_endpoint_open, "IP"),
            Endpoint::Gateway => (true, "gateway"),
        };
        if !open {
            return Err(Reason::Forbidden.because(format!(
                "the cluster's {name} endpoint does not allow external traffic"
            )));
        }
        let header = head.headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok());
        match header.and_then(|value| value.strip_prefix("Bearer ")) {
            Some(token) if token == self.token => Ok(None),
            other => (other.and_then(|token| self.google.account(token)).map(Some))
                .ok_or_else(|| Reason::Unauthorized.because("Unauthorized")),
        }
    }
}

/// What a call through Connect Gateway asks of the cluster.
fn behind_gateway(view: &ClusterView, uri: &Uri) -> Option<Uri> {
    let inner = uri.path_and_query()?.as_str().strip_prefix(view.gateway_path.as_ref()?)?;
    inner.parse().ok().filter(|_| inner.starts_with('/'))
}

/// A body as the log keeps it: whole if it is small JSON, and never with a Secret's data.
fn loggable(path: &str, body: &Bytes) -> Value {
    if body.is_empty() {
        return Value::Null;
    }
    let parsed = (body.len() <= LARGEST_LOGGED).then(|| serde_json::from_slice(body).ok());
    let Some(mut value) = parsed.flatten() else {
        return json!({"abridged": true, "bytes": body.len()});
    };
    if path.split('/').any(|segment| segment == "secrets") {
        redact(&mut value);
    }
    value
}

fn redact(value: &mut Value) {
    // kubectl copies the data into its annotation, and a JSON patch carries it as `value`.
    const SECRET: [&str; 4] =
        ["data", "stringData", "value", "kubectl.kubernetes.io/last-applied-configuration"];
    match value {
        Value::Object(members) => {
            members.retain(|key, _| !SECRET.contains(&key.as_str()));
            members.values_mut().for_each(redact);
        }
        Value::Array(items) => items.iter_mut().for_each(redact),
        _ => {}
    }
}
