//! A reply may be read in a terminal or a browser, and JSON and HTML escape only what would break
//! their own syntax.

use axum::body::{Body, to_bytes};
use axum::http::header::CONTENT_LENGTH;
use axum::response::Response;

use crate::spec::printable::escape;

pub async fn printable_reply(reply: Response) -> Response {
    let (mut head, body) = reply.into_parts();
    let bytes = to_bytes(body, usize::MAX).await.unwrap_or_default();
    head.headers.remove(CONTENT_LENGTH);
    Response::from_parts(head, Body::from(escape(&String::from_utf8_lossy(&bytes)).into_owned()))
}
