//! Teams that share the cluster.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Name;

/// A namespace, an identity and a queue with its part of the pools. It needs `kueue`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Team {
    pub name: Name,
    /// Default: the team's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// Who may work in the namespace. Each is user:EMAIL, group:EMAIL or serviceAccount:EMAIL.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100))]
    pub members: Vec<String>,
    /// Its weight when the pools are divided.
    #[serde(default = "one")]
    #[schemars(range(max = 10000))]
    pub share: u32,
    /// By pool: a fixed number of GPUs or TPU chips, in place of its share of that pool.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub quota: BTreeMap<String, u32>,
    /// Lift Pod Security for its pods, which can then reach the nodes and so every other team.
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
