//! The list prices that a deployment's last preflight read.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Item, Purchase, Usage};
use crate::clock::Time;

/// A month, as Google prices it.
pub const HOURS_IN_A_MONTH: u32 = 730;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Prices {
    pub currency: String,
    pub read_at: Time,
    /// By item: billionths of the currency, for an hour of one unit.
    pub rates: BTreeMap<String, u64>,
    /// The most for an hour that the preflight came to. A project's ceiling counts it.
    #[serde(default)]
    pub accepted: f64,
}

impl Prices {
    /// For an hour of one of them, or else the item that has no price.
    pub fn of(&self, usage: &Usage, purchase: Purchase) -> Result<f64, Item> {
        let part = |(item, quantity): (Item, u64)| match self.rates.get(&item.to_string()) {
            Some(rate) => Ok(*rate as f64 / 1e9 * quantity as f64 / item.meter.steps() as f64),
            None => Err(item),
        };
        usage.items(purchase).map(part).sum()
    }
}
