//! When GKE may upgrade the cluster.

use std::time::Duration;

use chrono::{NaiveTime, TimeDelta};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Day, Name, Span};
use crate::clock::Time;

/// The shortest window that GKE can use.
pub const LEAST_WINDOW: Duration = Duration::from_hours(4);

/// Both settings change in place.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Maintenance {
    /// When GKE may upgrade. By default, at any time.
    pub window: Option<Window>,
    /// Up to 20 periods in which GKE holds back upgrades.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 20))]
    pub exclusions: Vec<Exclusion>,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Window {
    /// The days on which the window starts, in UTC. By default, every day.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub days: Vec<Weekday>,
    /// When the window starts, as `HH:MM` in UTC.
    #[schemars(example = &"02:00")]
    pub start: String,
    /// How long the window lasts, from `4h` to `24h`. By default, `4h`.
    pub duration: Option<Span>,
}

impl Window {
    pub fn length(&self) -> Duration {
        self.duration.as_ref().map_or(LEAST_WINDOW, Span::duration)
    }

    pub fn starts_on(&self, day: Weekday) -> bool {
        self.days.is_empty() || self.days.contains(&day)
    }
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "UPPERCASE")]
pub enum Weekday {
    Mon,
    Tue,
    Wed,
    Thu,
    Fri,
    Sat,
    Sun,
}

/// Days on which GKE holds back automatic upgrades. A scope other than `no-upgrades` needs a
/// release channel, and lasts at most until the version's support ends. `keelway status` shows when
/// each exclusion and that support end, as of the last deploy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Exclusion {
    /// On the cluster, the exclusion is called `keelway-NAME`. Exclusions with other names are left
    /// there.
    pub name: Name,
    /// The first day that is covered, in UTC.
    pub from: Day,
    /// The last day that is covered, in UTC.
    pub until: Day,
    /// Which upgrades are held back.
    #[serde(default)]
    pub scope: ExclusionScope,
}

impl Exclusion {
    /// From the start of its first day to the end of its last.
    pub fn times(&self) -> Option<std::ops::Range<Time>> {
        let start_of = |day: &Day| Some(day.date()?.and_time(NaiveTime::MIN).and_utc());
        Some(start_of(&self.from)?..start_of(&self.until)? + TimeDelta::days(1))
    }
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[allow(clippy::enum_variant_names)]
pub enum ExclusionScope {
    /// Nothing is upgraded. GKE allows three of these, of up to 90 days each, and they must leave
    /// it 48 hours for maintenance in any 92 days.
    #[default]
    NoUpgrades,
    /// Patches still reach the control plane and the nodes.
    NoMinorUpgrades,
    /// Patches still reach the control plane, but not the nodes.
    NoMinorOrNodeUpgrades,
}
