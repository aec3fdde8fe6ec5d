//! What the API server passes on to a pod's kubelet: its log, and a forwarded port.

use axum::body::to_bytes;
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::extract::{FromRequestParts, Query};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use chrono::{DateTime, SecondsFormat, TimeDelta, Utc};
use http::request::Parts;
use serde::Deserialize;
use serde_json::Value;

use crate::backend::Backend;
use crate::containers;
use crate::error::{ApiResult, Reason};
use crate::object::Object;
use crate::real::is_impersonation;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Parameters {
    container: Option<String>,
    timestamps: bool,
    since_time: Option<DateTime<Utc>>,
    ports: u16,
}

/// None unless the call is for one of those.
pub async fn serve(backend: &dyn Backend, head: &mut Parts) -> Option<ApiResult<Response>> {
    let path = head.uri.path().to_owned();
    let (pod, part @ ("log" | "portforward")) = path.rsplit_once('/')? else { return None };
    matches!(pod.split('/').collect::<Vec<_>>()[..], ["", "api", "v1", "namespaces", _, "pods", _])
        .then_some(())?;
    // Read as the caller, whose right to the pod stands for that to its streams.
    let mut read = http::Request::get(pod).body(()).ok()?.into_parts().0;
    let as_caller = head.headers.iter().filter(|(name, _)| is_impersonation(name));
    read.headers.extend(as_caller.map(|(name, value)| (name.clone(), value.clone())));
    let answer = backend.serve(&read, Bytes::new()).await.into_response();
    if !answer.status().is_success() {
        return Some(Ok(answer));
    }
    let pod = to_bytes(answer.into_body(), usize::MAX).await.ok()?;
    let pod: Value = serde_json::from_slice(&pod).ok()?;
    let Ok(Query(parameters)) = Query::<Parameters>::try_from_uri(&head.uri) else {
        return Some(Err(Reason::BadRequest.because("the query is malformed")));
    };
    Some(match part {
        "log" => log(&pod, &parameters),
        _ => Ok(forward(pod, parameters.ports, head).await),
    })
}

/// Even a followed one ends at once, as a real one does when its kubelet restarts.
fn log(pod: &Value, parameters: &Parameters) -> ApiResult<Response> {
    let (name, all) = (pod.name(), pod.items("/spec/containers"));
    let refuse = |cause: String| Err(Reason::BadRequest.because(cause));
    let container = match (&parameters.container, all) {
        (Some(asked), _) if all.iter().any(|each| each.text("/name") == asked) => asked,
        (Some(asked), _) => {
            return refuse(format!("container {asked} is not valid for pod {name}"));
        }
        (None, [only]) => only.text("/name"),
        (None, _) => return refuse(format!("a container name must be specified for pod {name}")),
    };
    let Some(started) = containers::started(pod) else {
        return refuse(format!("container {container:?} in pod {name:?} is waiting to start"));
    };
    let lines = (0..).map(|index| started + TimeDelta::microseconds(index));
    let lines = lines.zip(containers::output(pod));
    let lines = lines.filter(|(time, _)| parameters.since_time.is_none_or(|since| *time >= since));
    let printed = |(time, line): (DateTime<Utc>, String)| match parameters.timestamps {
        true => format!("{} {line}\n", time.to_rfc3339_opts(SecondsFormat::Nanos, true)),
        false => format!("{line}\n"),
    };
    Ok(lines.map(printed).collect::<String>().into_response())
}

async fn forward(pod: Value, port: u16, head: &mut Parts) -> Response {
    match WebSocketUpgrade::from_request_parts(head, &()).await {
        Ok(upgrade) => upgrade.protocols(["v4.channel.k8s.io"]).on_upgrade(async move |socket| {
            answer_http(socket, &pod, port).await.ok();
        }),
        Err(refusal) => refusal.into_response(),
    }
}

/// A frame starts with its channel: 0 for data, 1 for errors. Each channel first names its port.
async fn answer_http(mut socket: WebSocket, pod: &Value, port: u16) -> Result<(), axum::Error> {
    let frame = |channel: u8, bytes: &[u8]| Message::binary([&[channel], bytes].concat());
    for channel in [0, 1] {
        socket.send(frame(channel, &port.to_le_bytes())).await?;
    }
    socket.recv().await.transpose()?;
    let page = format!("sandbox: no container really ran at {}:{port}\n", pod.name());
    let head = format!("content-length: {}\r\nconnection: close", page.len());
    socket.send(frame(0, format!("HTTP/1.1 200 OK\r\n{head}\r\n\r\n{page}").as_bytes())).await?;
    socket.send(Message::Close(None)).await
}
