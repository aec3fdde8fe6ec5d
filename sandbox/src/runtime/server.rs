//! One port for JSON over HTTP/1.1 and gRPC over cleartext HTTP/2.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::extract::{self, ConnectInfo, Request};
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use bytes::Bytes;
use http::header::{AUTHORIZATION, CONTENT_TYPE, HOST};
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use http_body_util::{BodyExt, Full};
use keelway_sandbox_kubernetes::Fleet;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde_json::{Value, json};

use super::env::TOKEN;
use super::line::Line;
use super::log::Entry;
use super::signer::JWKS_PATH;
use super::state::State;
use crate::access::Caller;
use crate::api::oauth::{self, TOKEN_PATH};
use crate::api::{self, Api};
use crate::faults::{self, Effect};
use crate::timeline::Delay;
use crate::wire::{ApiError, Call, Code, Content, Reply, Result, reply};
use crate::world::World;

const LARGEST_BODY: usize = 128 << 20;
const WAIT_TICK: std::time::Duration = std::time::Duration::from_millis(25);
/// What the log calls the routes that no fault can touch.
const OWN_API: &str = "sandbox";
const QUOTA_PROJECT: HeaderName = HeaderName::from_static("x-goog-user-project");
const GRPC_ESCAPED: &AsciiSet = &CONTROLS.add(b'%');

#[derive(Clone)]
pub struct Server {
    pub state: Arc<State>,
    pub fleet: Fleet,
    pub latency: Duration,
}

impl Server {
    pub fn into_router(self) -> axum::Router {
        axum::Router::new().fallback(handle).with_state(self)
    }

    fn answer_google(&self, api: &Api, path: &str, head: &Parts, call: &mut Call) -> Result<Reply> {
        let token = header(head, &AUTHORIZATION).strip_prefix("Bearer ").unwrap_or_default();
        let answer = |world: &mut World| {
            if token != TOKEN {
                let account = oauth::account_for_apis(world, token).map(Caller::Account);
                call.caller = account.ok_or_else(|| {
                    Code::Unauthenticated.because(
                        "Request had invalid authentication credentials. The sandbox accepts only \
                         the CLOUDSDK_AUTH_ACCESS_TOKEN in its env file, and its own accounts' tokens.",
                    )
                })?;
            }
            api.answer(world, &head.method, path, call)
        };
        if head.method == Method::GET || is_wait(path) {
            self.state.visit(answer)
        } else {
            self.state.change(answer)
        }
    }

    /// Compute holds the call until the operation is done, or for two minutes.
    async fn answer_wait(
        &self,
        api: &Api,
        path: &str,
        head: &Parts,
        call: &mut Call,
    ) -> Result<Reply> {
        let limit = self.state.visit(|world| world.time.after(Delay::LongestWait));
        loop {
            let reply = self.answer_google(api, path, head, call)?;
            if reply.json["status"] == "DONE" || self.state.visit(|world| world.time.now) >= limit {
                return Ok(reply);
            }
            call.is_held = true;
            tokio::time::sleep(WAIT_TICK).await;
        }
    }

    /// The routes that need no token: Google's public keys and token endpoint, and the sandbox's own.
    async fn answer_open(&self, method: &Method, path: &str, call: &Call) -> Result<Reply> {
        match (method, path, path.strip_prefix("/bundles/")) {
            (&Method::GET, JWKS_PATH, _) => {
                reply(self.state.signer.jwks().await.map_err(internal)?)
            }
            (&Method::POST, TOKEN_PATH, _) => {
                self.state.change(|world| oauth::exchange(world, call))
            }
            (&Method::GET, "/inventory", _) => reply(self.state.visit(|world| world.inventory())),
            (&Method::GET, "/durations", _) => {
                reply(self.state.visit(|world| world.time.durations()))
            }
            (&Method::GET, "/faults", _) => reply(self.state.visit(|world| world.faults.list())),
            (&Method::POST, "/faults", _) => {
                self.state.change(|world| faults::add(world, &call.body))?;
                reply(json!({}))
            }
            (&Method::DELETE, "/faults", _) => {
                self.state.change(faults::clear);
                reply(json!({}))
            }
            (&Method::GET, _, Some(file)) => {
                let missing =
                    || Code::NotFound.because(format!("The sandbox has no bundle {file}."));
                let bundle = self.fleet.bundle(file).ok_or_else(missing)?;
                Ok(Reply::media(
                    vec![(CONTENT_TYPE.to_string(), "application/yaml".into())],
                    bundle,
                ))
            }
            _ => Err(api::no_route(method, path)),
        }
    }
}

fn is_wait(path: &str) -> bool {
    path.starts_with("/compute/") && path.contains("/operations/") && path.ends_with("/wait")
}

fn internal(error: anyhow::Error) -> ApiError {
    Code::Internal.because(format!("The sandbox failed: {error:#}."))
}

fn header<'a>(head: &'a Parts, name: &HeaderName) -> &'a str {
    head.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

async fn handle(
    extract::State(server): extract::State<Server>,
    ConnectInfo(line): ConnectInfo<Line>,
    request: Request,
) -> Response {
    let (head, body) = request.into_parts();
    let (full_path, query) = (head.uri.path(), head.uri.query());
    let body = axum::body::to_bytes(body, LARGEST_BODY).await;
    let mut call = Call::new(query.unwrap_or_default(), header(&head, &CONTENT_TYPE), Bytes::new());
    call.origin = format!("http://{}", header(&head, &HOST));
    call.quota_project = Some(header(&head, &QUOTA_PROJECT).to_owned()).filter(|id| !id.is_empty());
    let google = api::locate(full_path);
    let own = match full_path {
        JWKS_PATH | TOKEN_PATH => "oauth2",
        path if path.starts_with("/bundles/") => "bundles",
        _ => OWN_API,
    };
    let (api, path) = google.map_or((own, full_path), |(api, path)| (api.name, path));
    if api != OWN_API && !server.latency.is_zero() {
        tokio::time::sleep(server.latency).await;
    }
    let fault = match api {
        OWN_API => None,
        _ => server.state.visit(|world| world.faults.intercept(api, head.method.as_str(), path)),
    };
    let answer = async {
        call.body = body.map_err(|error| {
            ApiError::invalid(format!("The request's body was not read: {error}."))
        })?;
        if let Some(Effect::Refuse(status, message)) = &fault {
            return Err(faults::refusal(api, *status, message.clone()));
        }
        let reply = match google {
            Some((api, path)) if is_wait(path) => {
                server.answer_wait(api, path, &head, &mut call).await?
            }
            Some((api, path)) => server.answer_google(api, path, &head, &mut call)?,
            None => server.answer_open(&head.method, full_path, &call).await?,
        };
        Result::Ok((encode(&server.state, &reply.json, reply.content).await?, reply.json))
    };
    let outcome = answer.await;
    let refusal = outcome.as_ref().err().map(ApiError::body).unwrap_or_default();
    let permissions = call.permissions.take();
    server.state.log.write(&Entry {
        api,
        method: head.method.as_str(),
        path,
        query,
        status: outcome
            .as_ref()
            .map_or_else(|error| error.status, |(sent, _)| sent.status().as_u16()),
        permissions: permissions.as_deref(),
        request: &logged_request(api, call),
        response: outcome.as_ref().map_or(&refusal, |(_, logged)| logged),
    });
    if fault == Some(Effect::DropReply) {
        line.cut();
    }
    match outcome {
        Ok((sent, _)) => sent,
        Err(error) if api::is_grpc(path) => grpc_refusal(&error),
        Err(error) => {
            (StatusCode::from_u16(error.status).unwrap_or_default(), Json(refusal)).into_response()
        }
    }
}

/// A request that was refused unread is logged as it came, if it is JSON and can hold no secret.
fn logged_request(api: &str, Call { understood, body, .. }: Call) -> Value {
    match understood {
        Some(request) => request,
        None if body.is_empty() || api == api::secrets::API => Value::Null,
        None => serde_json::from_slice(&body).unwrap_or_else(|_| json!({"size": body.len()})),
    }
}

async fn encode(state: &State, json: &Value, content: Content) -> Result<Response> {
    Ok(match content {
        Content::Json => Json(json).into_response(),
        Content::Nothing => StatusCode::NO_CONTENT.into_response(),
        Content::IdToken(claims) => {
            let token = state.signer.sign(&claims).await.map_err(internal)?;
            Json(json!({"token": token})).into_response()
        }
        Content::Media { headers, bytes } => (header_map(headers), bytes).into_response(),
        Content::Proto(message) => {
            let frame = [&[0], &(message.len() as u32).to_be_bytes()[..], &message].concat();
            let trailers = header_map([("grpc-status".into(), "0".into())]);
            let body = Full::new(Bytes::from(frame))
                .with_trailers(async { Some(Ok::<_, Infallible>(trailers)) });
            ([(CONTENT_TYPE, "application/grpc")], Body::new(body)).into_response()
        }
    })
}

fn grpc_refusal(error: &ApiError) -> Response {
    let mut headers = header_map([
        (CONTENT_TYPE.to_string(), "application/grpc".into()),
        ("grpc-status".into(), (error.code as i32).to_string()),
        ("grpc-message".into(), utf8_percent_encode(&error.message, GRPC_ESCAPED).to_string()),
    ]);
    let details = error.status_details().map(|status| BASE64_STANDARD_NO_PAD.encode(status));
    headers.extend(header_map(details.map(|text| ("grpc-status-details-bin".to_owned(), text))));
    (headers, Body::empty()).into_response()
}

fn header_map(pairs: impl IntoIterator<Item = (String, String)>) -> HeaderMap {
    let parse = |(name, value): (String, String)| {
        Some((HeaderName::try_from(name).ok()?, HeaderValue::try_from(value).ok()?))
    };
    pairs.into_iter().filter_map(parse).collect()
}
