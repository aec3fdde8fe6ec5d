//! What a container does in place of running. Its variables can tell it what to print, when to end and how.

use std::time::Duration;

use chrono::{DateTime, Utc};
use serde_json::Value;

use crate::object::Object;

const NOTICE: &str = "sandbox: no container really ran";
const USUAL_TIME: Duration = Duration::from_mins(10);

/// Of the pod's first container.
fn variable<'a>(pod: &'a Value, name: &str) -> Option<&'a str> {
    let mut variables = pod.items("/spec/containers").first()?.items("/env").iter();
    variables.find(|variable| variable["name"] == name)?["value"].as_str()
}

pub fn started(pod: &Value) -> Option<DateTime<Utc>> {
    pod.text("/status/startTime").parse().ok()
}

pub fn output(pod: &Value) -> Vec<String> {
    let own = variable(pod, "SANDBOX_OUTPUT").unwrap_or_default().lines();
    [NOTICE].into_iter().chain(own).map(str::to_owned).collect()
}

/// How long it runs at speed 1, and its exit code. Only a JobSet's pods end by themselves.
pub fn ending(pod: &Value) -> Option<(Duration, u8)> {
    pod.label("jobset.sigs.k8s.io/jobset-name")?;
    let seconds = variable(pod, "SANDBOX_SECONDS").and_then(|text| text.parse().ok());
    let code = variable(pod, "SANDBOX_EXIT_CODE").and_then(|text| text.parse().ok());
    Some((seconds.map_or(USUAL_TIME, Duration::from_secs), code.unwrap_or(0)))
}
