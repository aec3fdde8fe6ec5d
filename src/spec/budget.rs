//! A limit on what a deployment may cost.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Budget {
    /// A deploy is refused if an hour at the pools' maximum size could cost more than this, at list
    /// prices in the billing account's currency, or if that cost is not known. What is billed by
    /// use, such as buckets and traffic, is not counted.
    #[schemars(range(min = 0))]
    pub max_hourly: f64,
}
