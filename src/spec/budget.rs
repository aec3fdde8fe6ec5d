//! A limit on what a deployment may cost.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Budget {
    /// A deploy is refused if an hour at the pools' maximum could cost more, in the billing account's currency.
    #[schemars(range(min = 0))]
    pub max_hourly: f64,
}
