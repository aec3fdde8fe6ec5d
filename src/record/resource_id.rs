//! The name by which users know a resource.

use std::str::FromStr;

use derive_more::Display;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// `KIND/NAME`, as plans show it and consent flags take it.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, Display,
)]
#[serde(try_from = "String")]
pub struct ResourceId(String);

impl ResourceId {
    pub fn of_team(kind: &str, team: Option<&str>, name: &str) -> Self {
        team.map_or_else(|| Self::new(kind, name), |team| Self(format!("{kind}/{team}.{name}")))
    }

    pub fn new(kind: &str, name: &str) -> Self {
        Self(format!("{kind}/{name}"))
    }

    pub fn kind(&self) -> &str {
        self.0.split('/').next().unwrap_or_default()
    }
}

impl TryFrom<String> for ResourceId {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.split_once('/') {
            Some((kind, name)) if !kind.is_empty() && !name.is_empty() => Ok(Self(text)),
            _ => Err(format!("{text:?} is not KIND/NAME, such as pool/l4")),
        }
    }
}

impl FromStr for ResourceId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.to_owned().try_into()
    }
}
