//! What the service's last look for drift found.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ResourceId;
use crate::clock::Time;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum DriftState {
    Missing,
    Edited,
    /// It does not work, or something else has taken its name.
    Broken,
    /// It could not be read.
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DriftCheck {
    #[schemars(with = "String")]
    pub checked_at: Time,
    /// Empty if all is as the spec has it.
    pub found: BTreeMap<ResourceId, DriftState>,
}

impl DriftCheck {
    pub fn drifted(&self) -> impl Iterator<Item = (&ResourceId, &DriftState)> {
        self.found.iter().filter(|(_, state)| **state != DriftState::Unknown)
    }
}
