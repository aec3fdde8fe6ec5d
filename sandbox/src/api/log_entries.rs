//! What containers have printed, and the part of Logging's query language that finds it.

use std::collections::{BTreeMap, VecDeque};

use keelway_sandbox_kubernetes::ContainerOutput;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::timeline::Time;
use crate::wire::{ApiError, Result};

const MOST_KEPT: usize = 2000;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Entries {
    stored: VecDeque<Value>,
    count: u64,
}

impl Entries {
    pub fn store(&mut self, now: Time, output: ContainerOutput) {
        let spell =
            |(key, value): (String, String)| (format!("k8s-pod/{}", key.replace('.', "_")), value);
        let labels: BTreeMap<String, String> = output.pod_labels.into_iter().map(spell).collect();
        for line in output.lines {
            self.count += 1;
            let mut entry = json!({
                "insertId": format!("{:016}", self.count), "timestamp": now, "labels": labels,
                "resource": {"type": "k8s_container", "labels": output.resource},
            });
            match serde_json::from_str(&line) {
                Ok(Value::Object(fields)) => entry["jsonPayload"] = fields.into(),
                _ => entry["textPayload"] = line.into(),
            }
            self.stored.push_back(entry);
        }
        self.stored.drain(..self.stored.len().saturating_sub(MOST_KEPT));
    }

    /// Oldest first. `filter` is comparisons with AND between them.
    pub fn matching(&self, filter: &str) -> Result<Vec<&Value>> {
        let mut found = Vec::from_iter(&self.stored);
        for term in filter.split(" AND ").filter(|term| !term.is_empty()) {
            let unknown = || ApiError::invalid(format!("The sandbox cannot read the term {term}."));
            let (path, value) = term.split_once('=').ok_or_else(unknown)?;
            let value: String = serde_json::from_str(value).map_err(|_| unknown())?;
            if path == "timestamp>" {
                let since: Time = value.parse().map_err(|_| unknown())?;
                found.retain(|entry| {
                    Time::deserialize(&entry["timestamp"]).is_ok_and(|time| time >= since)
                });
            } else {
                let keys = || path.split('.').map(|key| key.trim_matches('"'));
                found.retain(|entry| *keys().fold(*entry, |at, key| &at[key]) == *value);
            }
        }
        Ok(found)
    }
}
