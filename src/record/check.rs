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
    /// The project's billing account
    Billing,
    /// The caller's right to enable the APIs, make each new resource and fill a new cluster
    Permissions,
    /// Organisation policies on locations, external addresses and Shielded VMs
    OrgPolicy,
    /// Whether the pool's zones offer its machine type and GPUs
    Machines,
    /// Accelerators, cores, boot disks and VPCs of all pools together, but not local SSDs
    Quota,
    /// A reservation's zone, machine type, state and free machines
    Reservation,
    /// The GKE version in its release channel, and the size of an upgrade
    Version,
    /// Enough addresses for nodes and pods, and no overlap with the GPU networks
    Ranges,
    /// An existing cluster's mode, Workload Identity and add-ons
    Cluster,
    /// The region of a volume or bucket that an earlier destroy kept
    Location,
    /// Existing volumes, and whether the pools can reach them
    Storage,
    /// Whether the encryption key exists and can encrypt
    Key,
    /// Images that Binary Authorization would refuse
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
