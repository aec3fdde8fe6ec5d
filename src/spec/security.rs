//! A container's security context, in Kubernetes' own words.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// These fields mean what they do in a Kubernetes container's `securityContext`.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct SecurityContext {
    /// Let a process gain more privileges than its parent.
    pub allow_privilege_escalation: Option<bool>,
    /// The container's Linux capabilities.
    pub capabilities: Option<Capabilities>,
    /// Run the container privileged, which Autopilot does not allow.
    pub privileged: Option<bool>,
    /// How `/proc` is mounted.
    pub proc_mount: Option<ProcMount>,
    /// Mount the root file system read-only. `/tmp`, `/home/ray/.cache` and `/home/ray/.ray` stay
    /// writable.
    pub read_only_root_filesystem: Option<bool>,
    /// The group id to run as.
    pub run_as_group: Option<u32>,
    /// Refuse to start as root.
    pub run_as_non_root: Option<bool>,
    /// The user id to run as.
    pub run_as_user: Option<u32>,
    /// The container's SELinux context.
    pub se_linux_options: Option<SeLinuxOptions>,
    /// The container's seccomp profile.
    pub seccomp_profile: Option<SeccompProfile>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Capabilities {
    /// The capabilities to drop, such as `ALL`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub drop: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ProcMount {
    Default,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct SeLinuxOptions {
    /// The SELinux level.
    pub level: Option<String>,
    /// The SELinux role.
    pub role: Option<String>,
    /// The SELinux type.
    #[serde(rename = "type")]
    pub kind: Option<String>,
    /// The SELinux user.
    pub user: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SeccompProfile {
    /// The kind of profile.
    #[serde(rename = "type")]
    pub kind: Seccomp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Seccomp {
    RuntimeDefault,
    Unconfined,
}
