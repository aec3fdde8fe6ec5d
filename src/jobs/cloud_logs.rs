//! A job's output as Cloud Logging has kept it.

use std::time::Duration;

use http::Method;
use serde_json::{Value, json};

use super::job::{INDEX_LABEL, LogSource, rank};
use super::log_line::Line;
use super::platform::Platform;
use crate::clock::Clock;
use crate::cloud::{Api, Fault, FaultClass};
use crate::resources::kubernetes::manifest::{items, text};
use crate::stages::profiles::Profile;

const ATTEMPTS: u32 = 8;

/// Logging's name for a pod's label.
fn label_key(key: &str) -> String {
    format!("k8s-pod/{}", key.replace('.', "_"))
}

pub struct CloudLogs<'a> {
    platform: &'a Platform,
    /// None after the last page.
    query: Option<Value>,
    hosts: Option<u64>,
}

impl<'a> CloudLogs<'a> {
    /// With `only`, lines of other ranks may still come.
    pub fn new(
        platform: &'a Platform,
        profile: &Profile,
        job: &str,
        source: &LogSource,
        only: Option<u64>,
    ) -> Self {
        let (cluster, of_resource) =
            (&platform.cluster, |key: &str| format!("resource.labels.{key}"));
        let of_pod = |key: &str| format!("labels.{}", json!(label_key(key)));
        let mut terms = vec![
            ("resource.type".to_owned(), "k8s_container".to_owned()),
            (of_resource("location"), cluster.location.clone()),
            (of_resource("cluster_name"), cluster.name.clone()),
            (of_resource("namespace_name"), profile.tenant.namespace.clone()),
            // Names get used again.
            ("timestamp>".to_owned(), source.since.to_rfc3339()),
            source
                .label
                .as_ref()
                .map_or((of_resource("pod_name"), job.to_owned()), |(key, value)| {
                    (of_pod(key), value.clone())
                }),
        ];
        terms.extend(source.container.clone().map(|name| (of_resource("container_name"), name)));
        let index =
            only.zip(source.hosts.filter(|hosts| *hosts > 1)).map(|(rank, hosts)| rank % hosts);
        terms.extend(index.map(|index| (of_pod(INDEX_LABEL), index.to_string())));
        let filter =
            Vec::from_iter(terms.iter().map(|(field, value)| format!("{field}={}", json!(value))))
                .join(" AND ");
        let query = json!({"resourceNames": [profile.logs], "filter": filter, "orderBy": "timestamp asc", "pageSize": 1000});
        Self { platform, query: Some(query), hosts: source.hosts }
    }

    /// A page may be empty and still not be the last.
    pub async fn next_page(&mut self, clock: &dyn Clock) -> Result<Option<Vec<Line>>, Fault> {
        let Some(mut query) = self.query.take() else { return Ok(None) };
        let (google, mut attempt) = (&self.platform.provider.google, 1);
        let page: Value = loop {
            match google.rest(Api::Logging, Method::POST, "v2/entries:list", Some(&query)).await {
                // A project has 60 of these calls a minute.
                Err(fault)
                    if attempt < ATTEMPTS
                        && matches!(fault.class, FaultClass::Busy | FaultClass::Transient) =>
                {
                    clock.sleep(Duration::from_millis(500 << attempt)).await;
                    attempt += 1;
                }
                Err(fault) if fault.class == FaultClass::Denied => {
                    return Err(fault.with_remedy("be a member of the job's team, or get roles/logging.viewAccessor and roles/logging.viewer"));
                }
                reply => break reply?,
            }
        };
        if let Some(token) = text(&page, "/nextPageToken").filter(|token| !token.is_empty()) {
            query["pageToken"] = token.into();
            self.query = Some(query);
        }
        Ok(Some(items(&page, "/entries").map(|entry| self.line(entry)).collect()))
    }

    fn line(&self, entry: &Value) -> Line {
        // Logging takes apart a line that is JSON.
        let structured = entry.get("jsonPayload").map(Value::to_string);
        let printed =
            text(entry, "/textPayload").map(str::to_owned).or(structured).unwrap_or_default();
        Line {
            pod: text(entry, "/resource/labels/pod_name").unwrap_or_default().to_owned(),
            rank: rank(|key| entry["labels"][label_key(key)].as_str(), self.hosts),
            time: text(entry, "/timestamp").and_then(|time| time.parse().ok()),
            text: printed.trim_end_matches('\n').to_owned(),
        }
    }
}
