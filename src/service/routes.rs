//! The routes. Pub/Sub takes any status but a 2xx as a nack and slows the whole subscription, so a
//! delivery that can never succeed is acknowledged, and only an outage answers 503.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Path, Query, Request, State};
use axum::http::header::RETRY_AFTER;
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::{Next, from_fn_with_state, map_response};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use serde::Deserialize;
use serde_json::json;
use tracing::Instrument;

use super::access::{Projects, RouteGroup, Sender};
use super::printable::printable_reply;
use super::problem::Problem;
use super::{Service, logs, page};
use crate::engine::EngineError;
use crate::events::{Content, Delivery, Recheck, StageEvent};
use crate::record::{Key, RequestId, Summary};
use crate::spec::MAX_BYTES;
use crate::spec::printable::shell_flag;
use crate::store::StoreError;

/// Room for the largest spec in base64, inside its envelope.
pub const MAX_BODY: usize = 2 * MAX_BYTES;
/// Terraform's provider gives a try 15 seconds.
const LONGEST_HOLD: Duration = Duration::from_secs(12);

type Shared = State<Arc<Service>>;
type Allowed = Extension<Projects>;
type Reply = Result<Response, Problem>;

pub fn router(service: Arc<Service>) -> Router {
    let behind = |group: RouteGroup, routes: Router<Arc<Service>>| {
        routes.route_layer(from_fn_with_state((service.clone(), group), guard))
    };
    let source = page::Source::new(service.engine.clock.clone(), false);
    let flags = shell_flag("state", &service.config.state);
    source.read_from(service.engine.records.clone(), service.provider.clone(), flags);
    let reads = page::router(source)
        .route("/v1/requests/{id}", get(receipt))
        .route("/v1/deployments", get(deployments))
        .route("/v1/deployments/{project}/{name}", get(deployment))
        .route("/v1/intake/{project}/{name}", get(intake));
    Router::new()
        .merge(behind(RouteGroup::Requests, Router::new().route("/v1/requests", post(request))))
        .merge(behind(RouteGroup::Events, Router::new().route("/v1/events", post(event))))
        .merge(behind(RouteGroup::Sweep, Router::new().route("/v1/sweep", post(sweep))))
        .merge(behind(RouteGroup::Reads, reads))
        .route("/health", get(async || "ok"))
        .route("/health/live", get(liveness))
        .layer(DefaultBodyLimit::max(MAX_BODY))
        .layer(map_response(printable_reply))
        .with_state(service)
}

/// Runs before the body is read.
async fn guard(
    State((service, group)): State<(Arc<Service>, RouteGroup)>,
    mut request: Request,
    next: Next,
) -> Response {
    let trace = logs::trace_of(request.headers(), service.config.own_project());
    let answer = async {
        match service.admit_caller(group, request.headers()).await {
            Ok((sender, projects)) => {
                request.extensions_mut().insert(sender);
                request.extensions_mut().insert(projects);
                next.run(request).await
            }
            Err(problem) => {
                tracing::warn!(reason = problem.1, "turned a caller away");
                problem.into_response()
            }
        }
    };
    answer.instrument(tracing::info_span!("request", trace)).await
}

/// Fails only for what a new instance would not have. A restart cannot mend an outage at Google.
async fn liveness(State(service): Shared) -> Reply {
    if service.provider.google.are_credentials_broken_here().await {
        let cause = "this instance gets no token from its metadata server";
        tracing::error!(cause, "not live");
        return Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, cause));
    }
    Ok("ok".into_response())
}

async fn request(
    State(service): Shared,
    Extension(allowed): Allowed,
    Extension(sender): Extension<Sender>,
    headers: HeaderMap,
    body: Bytes,
) -> Reply {
    let delivery = Delivery::read(&headers, &body);
    if let Ok(Content::Object(object)) = &delivery.content
        && let Some(key) = service.intake_key(object)
    {
        return acknowledge(service.follow_object(&key, None).await);
    }
    Ok(Json(service.take(&delivery, sender, &allowed).await?).into_response())
}

async fn event(State(service): Shared, headers: HeaderMap, body: Bytes) -> Reply {
    let delivery = Delivery::read(&headers, &body);
    acknowledge(if let Some(event) = StageEvent::read(&delivery) {
        service.engine.deliver(&event).await
    } else if let Some(Recheck { key, absent_after }) = Recheck::read(&delivery) {
        service.follow_object(&key, absent_after).await
    } else {
        tracing::warn!("dropped something that is not a stage event");
        Ok(())
    })
}

fn acknowledge(result: Result<(), EngineError>) -> Reply {
    match result {
        // The sweep comes back to it once the record is mended or this build is replaced.
        Err(EngineError::Store(error @ StoreError::Unreadable { .. })) => {
            tracing::error!(%error, "dropped an event")
        }
        result => result?,
    }
    Ok(StatusCode::NO_CONTENT.into_response())
}

async fn sweep(State(service): Shared) -> Reply {
    let listing = service.engine.records.list(None).await?;
    let woken = service.engine.sweep(&listing).await;
    let in_use = service.sweep_objects(&listing.deployments).await?;
    service.prune_receipts(&in_use).await;
    // The alert on a silent sweep counts this message.
    tracing::info!(woken, "swept");
    Ok(Json(json!({"woken": woken})).into_response())
}

#[derive(Deserialize)]
struct FromSource {
    source: Option<String>,
}

async fn receipt(
    State(service): Shared,
    Extension(allowed): Allowed,
    Path(id): Path<String>,
    Query(from): Query<FromSource>,
) -> Reply {
    let mut receipts = service.engine.records.receipts(&RequestId(id)).await?;
    receipts.retain(|receipt| {
        allowed.has_all(&receipt.projects)
            && from.source.as_ref().is_none_or(|source| *source == receipt.source)
    });
    match receipts.pop() {
        Some(latest) => Ok(Json(latest).into_response()),
        None => Err(Problem::new(StatusCode::NOT_FOUND, "no request with that id has arrived")),
    }
}

async fn deployments(State(service): Shared, Extension(allowed): Allowed) -> Reply {
    let found = service.engine.records.list(None).await?.deployments.into_iter();
    let found: Vec<Summary> =
        found.filter(|summary| allowed.has(&summary.key.project)).map(Summary::for_users).collect();
    Ok(Json(json!({"deployments": found})).into_response())
}

async fn deployment(
    State(service): Shared,
    Extension(allowed): Allowed,
    Path(key): Path<Key>,
) -> Reply {
    may_read(&allowed, &key)?;
    match service.engine.records.get(&key).await? {
        Some(record) => Ok(Json(record.status()).into_response()),
        None => Err(Problem::new(StatusCode::NOT_FOUND, format!("there is no deployment {key}"))),
    }
}

/// Terraform can wait only by trying again after a 5xx.
async fn intake(
    State(service): Shared,
    Extension(allowed): Allowed,
    Path(key): Path<Key>,
) -> Reply {
    may_read(&allowed, &key)?;
    let (clock, poll) = (&service.engine.clock, service.engine.timing.poll);
    let last_look = clock.now() + LONGEST_HOLD;
    loop {
        if let Some(result) = service.object_result(&key).await? {
            return Ok(Json(result).into_response());
        }
        if clock.now() >= last_look || service.engine.waits.stop.is_cancelled() {
            let problem =
                Problem::new(StatusCode::SERVICE_UNAVAILABLE, format!("{key} is under way"));
            return Ok(([(RETRY_AFTER, "5")], problem).into_response());
        }
        clock.sleep_until(last_look.min(clock.now() + poll)).await;
    }
}

fn may_read(allowed: &Projects, key: &Key) -> Result<(), Problem> {
    let remedy = "have the service's operator add it to your entry in KEELWAY_READ_CALLERS";
    let refusal = format!("you may not read about project {}\n  remedy: {remedy}", key.project);
    allowed.has(&key.project).then_some(()).ok_or(Problem::new(StatusCode::FORBIDDEN, refusal))
}
