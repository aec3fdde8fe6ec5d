//! Preflight's checks, by the names that reports show and `--waive` takes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    clap::ValueEnum,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Check {
    Billing,
    Permissions,
    OrgPolicy,
    Machines,
    Quota,
    Reservation,
    Version,
    Ranges,
    Cluster,
    Location,
    Storage,
    Key,
    Images,
}

/// The worst of what a check came to counts, and later ones here are worse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum CheckResult {
    Passed,
    Warned,
    Unchecked,
    Waived,
    Failed,
}
