//! Processes, a sandbox, and ways to look into it.

mod cloud;
mod kube;
mod process;
mod storage;
mod stub;
mod terminal;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde_json::Value;

pub use cloud::{Call, Cloud, event, service_account};
pub use kube::Kube;
pub use process::{Ended, Running, Shell};
pub use stub::stub;
pub use terminal::Prompt;

const PATIENCE: Duration = Duration::from_secs(300);

pub fn repo(path: &str) -> String {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path).display().to_string()
}

/// A spec of this repository, as JSON that a test can edit.
pub fn spec(path: &str) -> Value {
    serde_saphyr::from_str(&std::fs::read_to_string(repo(path)).unwrap()).unwrap()
}

/// The minimal example with these fields.
pub fn with(fields: Value) -> Value {
    let mut spec = spec("examples/minimal.yaml");
    spec.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    spec
}

/// The place of a real part, as `scripts/test` exports it.
pub fn part(variable: &str) -> PathBuf {
    std::env::var_os(variable).unwrap_or_else(|| panic!("{variable} is set by scripts/test")).into()
}

#[track_caller]
pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// A plan's changes, each as `ACTION KIND/NAME`.
pub fn actions(plan: &Value) -> Vec<String> {
    let line = |it: &Value| format!("{} {}", text(&it["action"]), text(&it["resource"]));
    plan["changes"].as_array().unwrap().iter().map(line).collect()
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string"))
}

/// The status and the body, which is a JSON string if it is not JSON.
pub fn send(request: reqwest::RequestBuilder) -> Option<(u16, Value)> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async {
        let reply = request.send().await.ok()?;
        let (status, body) = (reply.status().as_u16(), reply.text().await.ok()?);
        Some((status, serde_json::from_str(&body).unwrap_or(body.into())))
    })
}

pub fn with_headers(request: reqwest::RequestBuilder, headers: &Value) -> reqwest::RequestBuilder {
    headers
        .as_object()
        .unwrap()
        .iter()
        .fold(request, |it, (name, value)| it.header(name, text(value)))
}

/// No pool, because a connection cannot outlive the runtime of its `send`.
pub fn client(roots: impl IntoIterator<Item = reqwest::Certificate>) -> reqwest::Client {
    let builder = reqwest::Client::builder().no_proxy().pool_max_idle_per_host(0);
    builder.tls_certs_only(roots).timeout(Duration::from_secs(60)).build().unwrap()
}
