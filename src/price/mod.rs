//! Prices from Cloud Billing's catalogue. Keelway has none of its own.

mod cache;
mod ceilings;
mod list;
mod skus;

pub use ceilings::{CEILINGS, Ceilings};
pub use list::{CURRENCY, PriceList};
