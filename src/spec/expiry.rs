//! When a deployment is destroyed without being asked.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Span;

/// The Keelway service destroys the deployment on time, and keeps its data as any destroy does. A
/// deploy with `expiry` therefore needs `--topic` or `--sandbox`.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Expiry {
    /// How long after its creation the deployment is destroyed. An update does not restart the
    /// clock, but `keelway extend` moves the time.
    pub after: Span,
    /// How long before the destroy the event `keelway.deployment.expiring.v1` is published. By
    /// default `1h`, and never more than `after`.
    pub notice: Option<Span>,
    /// The longest that running workloads delay the destroy. By default, `24h`. With `0s` they do
    /// not delay it.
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
