//! When a deployment is destroyed without being asked.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Span;

/// The service destroys the deployment on time, and keeps its data as any destroy does.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Expiry {
    /// From the deployment's creation.
    pub after: Span,
    /// How long before that keelway.deployment.expiring.v1 is published. Default: 1h.
    pub notice: Option<Span>,
    /// The longest that running workloads put it off. Default: 24h.
    pub max_postponement: Option<Span>,
}

impl Expiry {
    pub fn notice(&self) -> Duration {
        let asked = self.notice.as_ref().map_or(Duration::from_hours(1), Span::duration);
        asked.min(self.after.duration())
    }

    pub fn max_postponement(&self) -> Duration {
        self.max_postponement.as_ref().map_or(Duration::from_hours(24), Span::duration)
    }
}
