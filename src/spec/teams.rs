//! Teams that share the cluster.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Name;

/// A team has a namespace, an identity and a Kueue queue with its part of the pools.
///
/// Each pool is divided at its maximum size. Fixed quotas come first, and the other teams get the
/// rest by `share`: in whole nodes if each is due at least one, and otherwise in whole GPUs or TPU
/// slices. An accelerator pool's cores and disk go with its accelerators. CPU pools are divided by
/// `share`. The plan shows what each team gets. On Autopilot, a team's queue has no limit.
///
/// A job may borrow quota that other teams leave idle, and is evicted when they need it. The
/// workspace has only what no team has, so it usually borrows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Team {
    /// The team's name, unique in the list and not `topology`.
    pub name: Name,
    /// A Kubernetes name other than the workspace's, another team's, `default` or a system
    /// namespace. One that exists is refused without `--adopt`, and none can pass from one team to
    /// another. By default, the team's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// Who may work in the namespace: up to 100 of `user:EMAIL`, `group:EMAIL` and
    /// `serviceAccount:EMAIL`. A group needs `cluster.securityGroup`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100))]
    pub members: Vec<String>,
    /// The team's weight when the pools are divided, from 0 to 10,000.
    #[serde(default = "one")]
    #[schemars(range(max = 10000))]
    pub share: u32,
    /// By pool name, a fixed number of GPUs, or of TPU chips in whole slices, in place of the
    /// team's share of that pool.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub quota: BTreeMap<String, u32>,
    /// Lift Pod Security for the team's pods, which can then reach the nodes and so every other
    /// team. By default, they are held to `baseline`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub privileged: bool,
}

fn one() -> u32 {
    1
}

impl Team {
    pub fn namespace(&self) -> &str {
        self.namespace.as_deref().unwrap_or(&self.name)
    }
}
