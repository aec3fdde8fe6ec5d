//! The API server's service proxy, and the one thing that answers behind it: a Ray head's job API.
//! It sits before the backend, so both modes have it.
//!
//! A job is `RUNNING` until it is stopped or its head's pod goes. Network policies apply to these
//! calls and to nothing else in the sandbox.

use std::sync::Arc;

use axum::Json;
use axum::response::{IntoResponse, Response};
use http::request::Parts;
use http::{Method, StatusCode};
use serde_json::{Value, json};

use crate::backend::{Backend, Part};
use crate::error::{ApiResult, Reason};
use crate::object::{Object, digest};
use crate::resource::{NETWORK_POLICIES, PODS, SERVICES};
use crate::selector::Selector;

/// A head's jobs are kept on its pod, so that they end with it and outlast a restart of the sandbox.
const JOBS: &str = "sandbox.keelway.dev/ray-jobs";
const DASHBOARD_PORT: u64 = 8265;

pub struct ProxyCall<'a> {
    namespace: &'a str,
    service: &'a str,
    /// A number or a name.
    port: &'a str,
    path: &'a str,
}

impl<'a> ProxyCall<'a> {
    pub fn of(path: &'a str) -> Option<Self> {
        let (target, path) = path.strip_prefix("/api/v1/namespaces/")?.split_once("/proxy/")?;
        let (namespace, service) = target.split_once("/services/")?;
        let (service, port) = service.split_once(':').unwrap_or((service, ""));
        Some(Self { namespace, service, port, path })
    }

    pub async fn serve(
        &self,
        backend: &dyn Backend,
        head: &Parts,
        body: &[u8],
    ) -> ApiResult<Response> {
        let pod = self.reach(backend).await?;
        let stored = pod.annotation(JOBS).and_then(|jobs| serde_json::from_str(jobs).ok());
        let mut jobs: Vec<Value> = stored.unwrap_or_default();
        let segments: Vec<&str> = self.path.split('/').collect();
        let outcome = match (&head.method, segments.as_slice()) {
            (&Method::GET, ["api", "jobs", ""]) => return Ok(Json(jobs).into_response()),
            (&Method::POST, ["api", "jobs", ""]) => submit(&mut jobs, body),
            (&Method::POST, ["api", "jobs", id, "stop"]) => stop(&mut jobs, id),
            _ => Err((StatusCode::NOT_FOUND, "404: Not Found".to_owned())),
        };
        if outcome.is_ok() {
            let patch = json!({"metadata": {"annotations": {JOBS: json!(jobs).to_string()}}});
            backend.patch(PODS, &pod, Part::Object, patch).await?;
        }
        Ok(outcome.map(Json).into_response())
    }

    /// The head's pod, if the call gets as far as its dashboard.
    async fn reach(&self, backend: &dyn Backend) -> ApiResult<Arc<Value>> {
        let Self { namespace, service: name, port, .. } = *self;
        let unavailable = |cause: String| Reason::ServiceUnavailable.because(cause);
        let services = backend.list(SERVICES).await?;
        let service = services.iter().find(|service| service.is(namespace, name));
        let service = service
            .ok_or_else(|| Reason::NotFound.because(format!("services {name:?} not found")))?;
        let is_asked = |offered: &&Value| {
            offered.text("/name") == port || port.parse() == Ok(offered.count("/port"))
        };
        let offered = service.items("/spec/ports").iter().find(is_asked).ok_or_else(|| {
            unavailable(format!("no service port {port} found for service {name:?}"))
        })?;
        let selector = Selector::of(&json!({"matchLabels": service.at("/spec/selector")}));
        let serves = |pod: &Arc<Value>| {
            pod.namespace() == namespace && selector.matches_labels(pod) && pod.holds("Ready")
        };
        let pod = backend.list(PODS).await?.into_iter().find(serves).ok_or_else(|| {
            unavailable(format!("no endpoints available for service \"{name}:{port}\""))
        })?;
        let number = offered.count("/port");
        let failure = if !admits_control_plane(&backend.list(NETWORK_POLICIES).await?, &pod, number)
        {
            "i/o timeout"
        } else if pod.label("ray.io/node-type") != Some("head") || number != DASHBOARD_PORT {
            "connect: connection refused"
        } else {
            return Ok(pod);
        };
        let ip = pod.text("/status/podIP");
        Err(unavailable(format!(
            "error trying to reach service: dial tcp {ip}:{number}: {failure}"
        )))
    }
}

/// GKE's control plane reaches a pod from the Konnectivity agent, which network policies apply to.
fn admits_control_plane(policies: &[Arc<Value>], pod: &Value, port: u64) -> bool {
    let agent = json!({"metadata": {"labels": {"k8s-app": "konnectivity-agent"}}});
    let system = json!({"metadata": {"labels": {"kubernetes.io/metadata.name": "kube-system"}}});
    let is_agent = |peer: &Value| {
        peer["namespaceSelector"].is_object()
            && Selector::of(&peer["namespaceSelector"]).matches_labels(&system)
            && Selector::of(&peer["podSelector"]).matches_labels(&agent)
    };
    let admits = |rule: &Value| {
        let (peers, ports) = (rule.items("/from"), rule.items("/ports"));
        (peers.is_empty() || peers.iter().any(is_agent))
            && (ports.is_empty() || ports.iter().any(|open| open["port"] == port))
    };
    let isolates = |policy: &&Arc<Value>| {
        policy.namespace() == pod.namespace()
            && Selector::of(policy.at("/spec/podSelector")).matches_labels(pod)
            && (policy.items("/spec/policyTypes").is_empty()
                || policy.lists("/spec/policyTypes", "Ingress"))
    };
    let isolating: Vec<_> = policies.iter().filter(isolates).collect();
    isolating.is_empty()
        || isolating.iter().any(|policy| policy.items("/spec/ingress").iter().any(admits))
}

/// Ray words its refusals as plain text.
type Answer = Result<Value, (StatusCode, String)>;

fn submit(jobs: &mut Vec<Value>, body: &[u8]) -> Answer {
    let request: Value = serde_json::from_slice(body).unwrap_or_default();
    let Some(entrypoint) = request["entrypoint"].as_str() else {
        return Err((StatusCode::BAD_REQUEST, "entrypoint must be a string".to_owned()));
    };
    let generated = format!("raysubmit_{:08x}", digest((entrypoint, jobs.len())));
    let id = request["submission_id"].as_str().unwrap_or(&generated);
    if jobs.iter().any(|job| job["submission_id"] == id) {
        let message = format!("Job with submission_id {id} already exists.");
        return Err((StatusCode::BAD_REQUEST, message));
    }
    jobs.push(json!({
        "type": "SUBMISSION", "job_id": format!("{:02x}000000", jobs.len() + 1),
        "submission_id": id, "status": "RUNNING", "entrypoint": entrypoint,
    }));
    Ok(json!({"job_id": id, "submission_id": id}))
}

fn stop(jobs: &mut [Value], id: &str) -> Answer {
    let job = jobs.iter_mut().find(|job| job["submission_id"] == id || job["job_id"] == id);
    let job = job.ok_or_else(|| (StatusCode::NOT_FOUND, format!("Job {id} does not exist")))?;
    let stopped = job["status"] == "RUNNING";
    *job.member("status") = "STOPPED".into();
    Ok(json!({"stopped": stopped}))
}
