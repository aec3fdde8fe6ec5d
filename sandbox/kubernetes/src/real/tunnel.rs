//! The far end of every connection that kube-apiserver opens, except to etcd.
//!
//! The API server reaches webhooks and aggregated APIs through an HTTP CONNECT proxy, as it does on
//! GKE. Being that proxy needs no privileged port, and nothing that a cluster is told can make it
//! call off this host.

use std::io;
use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, Path, State};
use axum::middleware::map_response;
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Json, Router};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::HeaderValue;
use http::header::CONNECTION;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

use crate::error::Reason;
use crate::object::Object;
use crate::tls;
use crate::webhooks::{Operator, Server, Webhooks, kueue};

const LONGEST_HEAD: usize = 4096;

pub async fn serve(listener: TcpListener, acceptor: TlsAcceptor, webhooks: Arc<Webhooks>) {
    let router = Router::new()
        .route("/apis/visibility.kueue.x-k8s.io/{version}", get(visibility))
        .route("/convert", post(convert))
        .route("/{webhook}", post(review).get(|| async { http::StatusCode::NOT_FOUND }))
        .layer(DefaultBodyLimit::disable())
        .layer(map_response(close))
        .with_state(webhooks.clone());
    tls::serve(listener, move |stream| connect(stream, acceptor.clone(), webhooks.clone()), router)
        .await;
}

async fn connect(
    stream: TcpStream,
    acceptor: TlsAcceptor,
    webhooks: Arc<Webhooks>,
) -> io::Result<TlsStream<TlsStream<TcpStream>>> {
    let mut stream = acceptor.accept(stream).await?;
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") && head.len() < LONGEST_HEAD {
        head.push(stream.read_u8().await?);
    }
    // CONNECT 127.96.0.7:443 HTTP/1.1
    let head = String::from_utf8_lossy(&head);
    let server = head.split([' ', ':']).nth(1).and_then(|ip| webhooks.server_at(ip));
    let manager = match server {
        Some(Server::Manager(port)) => TcpStream::connect(("127.0.0.1", port)).await.ok(),
        _ => None,
    };
    if server != Some(Server::StandIn) && manager.is_none() {
        // The API server ends its error with this status line.
        stream
            .write_all(b"HTTP/1.1 503 connect: connection refused\r\nContent-Length: 0\r\n\r\n")
            .await?;
        stream.shutdown().await?;
        return Err(io::ErrorKind::ConnectionRefused.into());
    }
    stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    stream.flush().await?;
    if let Some(mut manager) = manager {
        tokio::spawn(async move { tokio::io::copy_bidirectional(&mut stream, &mut manager).await });
        return Err(io::Error::other("the real controller has this connection"));
    }
    acceptor.accept(stream).await
}

/// A kept connection would go on answering after its operator has stopped.
async fn close(mut response: Response) -> Response {
    response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    response
}

async fn visibility(Path(version): Path<String>) -> Json<Value> {
    Json(kueue::visibility(&format!("visibility.kueue.x-k8s.io/{version}")))
}

async fn convert(Json(mut review): Json<Value>) -> Json<Value> {
    let wanted = review.text("/request/desiredAPIVersion").to_owned();
    for object in review.items_mut("/request/objects") {
        kueue::convert(object, &wanted);
    }
    answer(
        &review,
        json!({"result": {"status": "Success"}, "convertedObjects": review.at("/request/objects")}),
    )
}

async fn review(
    State(webhooks): State<Arc<Webhooks>>,
    Path(webhook): Path<String>,
    Json(review): Json<Value>,
) -> Json<Value> {
    let object = review.at("/request/object");
    let mut response = json!({"allowed": true});
    if webhook.starts_with("mutate") {
        let mut mutated = object.clone();
        if review.text("/request/operation") != "CREATE" {
            return answer(&review, response);
        }
        kueue::mutate(&mut mutated, review.text("/request/namespace"), &webhooks);
        let changed = mutated.entries("").filter(|(key, value)| object[key] != **value);
        let patch: Value = changed
            .map(|(key, value)| json!({"op": "add", "path": format!("/{key}"), "value": value}))
            .collect();
        response = json!({"allowed": true, "patchType": "JSONPatch", "patch": STANDARD.encode(patch.to_string())});
    } else if let Some(Err(problems)) =
        webhooks.release(Operator::Kueue).map(|release| kueue::validate(object, release))
    {
        response =
            json!({"allowed": false, "status": Reason::Forbidden.because(problems).to_status()});
    }
    answer(&review, response)
}

fn answer(review: &Value, mut response: Value) -> Json<Value> {
    response["uid"] = review.at("/request/uid").clone();
    Json(json!({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response}))
}
