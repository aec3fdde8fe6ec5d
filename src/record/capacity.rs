//! Where a pool's nodes come from, what else may be tried, and what has been.

use std::fmt;

use derive_more::Display;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::spec::{Capacity, Zone};

/// One way to get a pool's nodes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Source {
    pub capacity: Capacity,
    pub zones: Vec<Zone>,
    /// The reservation's placement policy, which its machines must have too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy: Option<String>,
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let zones: Vec<&str> = self.zones.iter().map(|zone| &**zone).collect();
        write!(f, "{} in {}", self.capacity, zones.join(", "))
    }
}

/// A source that gave no nodes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, Display)]
#[display("{source}: {outcome}: {reason}")]
pub struct Attempt {
    #[serde(flatten)]
    pub source: Source,
    pub outcome: AttemptOutcome,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum AttemptOutcome {
    /// Preflight showed that it could not work.
    Skipped,
    Stockout,
    Quota,
    Timeout,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CapacityChoice {
    /// Another machine type starts again from the first choice.
    pub machine_type: String,
    pub current: Source,
    /// In the order in which they are tried.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub untried: Vec<Source>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attempts: Vec<Attempt>,
}

impl CapacityChoice {
    /// The current source has failed too, and there was no other.
    pub fn is_exhausted(&self) -> bool {
        self.attempts.iter().any(|attempt| attempt.source == self.current)
    }
}
