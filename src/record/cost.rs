//! What resources cost, line by line. What has no price is listed, and never counted as zero.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Amount, Class, HOURS_IN_A_MONTH, Meta, Prices, Purchase, Record, ResourceId, Usage};
use crate::clock::Time;
use crate::spec::printable::one_line;
use crate::spec::wording::money;

/// At the pools' minimum, and at their maximum.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Bounds {
    pub min: f64,
    pub max: f64,
}

/// List prices, without discounts or tax.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Cost {
    /// This and the sums are null if no prices could be read.
    pub currency: Option<String>,
    #[schemars(with = "Option<String>")]
    pub prices_read_at: Option<Time>,
    /// The sum of `lines`.
    pub hourly: Option<Bounds>,
    pub monthly: Option<Bounds>,
    pub lines: Vec<CostLine>,
    pub unpriced: Vec<Unpriced>,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct CostLine {
    pub resource: ResourceId,
    pub what: String,
    pub count: Amount,
    pub capacity: Option<Purchase>,
    /// For an hour of one of them.
    pub each: f64,
    /// The dearest that the pool could fall back to. `hourly.max` goes by it.
    pub fallback: Option<DearestFallback>,
    pub hourly: Bounds,
}

#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct DearestFallback {
    pub capacity: Purchase,
    pub each: f64,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Unpriced {
    pub resource: ResourceId,
    pub what: String,
    /// It bills by what is stored or sent. If false, its price was not found.
    pub by_use: bool,
}

/// Which capacity types count.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    InUse,
    WithFallbacks,
}

impl Bounds {
    pub fn new(min: f64, max: f64) -> Self {
        let round = |amount: f64| (amount * 1e6).round() / 1e6;
        Self { min: round(min), max: round(max) }
    }
}

impl Cost {
    pub fn of<'a>(
        resources: impl Iterator<Item = (&'a ResourceId, &'a Meta)>,
        prices: Option<&Prices>,
        reach: Reach,
    ) -> Self {
        let mut cost = Self::default();
        for (id, meta) in resources {
            meta.usage.iter().for_each(|usage| cost.add(id, usage, prices, reach));
            let by_use = meta.by_use.iter().map(|what| (what, true));
            let is_told = !meta.usage.is_empty() || meta.by_use.is_some();
            let untold = meta.bills.iter().filter(|_| !is_told).map(|what| (what, false));
            cost.unpriced.extend(by_use.chain(untold).map(|(what, by_use)| Unpriced {
                resource: id.clone(),
                what: what.clone(),
                by_use,
            }));
        }
        cost.lines.sort_by(|one, other| other.hourly.max.total_cmp(&one.hourly.max));
        if let Some(prices) = prices {
            let add = |(min, max), line: &CostLine| (min + line.hourly.min, max + line.hourly.max);
            let ((min, max), hours) = (cost.lines.iter().fold((0.0, 0.0), add), HOURS_IN_A_MONTH);
            cost.hourly = Some(Bounds::new(min, max));
            cost.monthly = Some(Bounds::new(min * f64::from(hours), max * f64::from(hours)));
            (cost.currency, cost.prices_read_at) =
                (Some(prices.currency.clone()), Some(prices.read_at));
        }
        cost
    }

    fn add(&mut self, id: &ResourceId, usage: &Usage, prices: Option<&Prices>, reach: Reach) {
        let mut price = |purchase: Purchase| {
            let what = match prices.map(|prices| prices.of(usage, purchase)) {
                Some(Ok(each)) => return Some(each),
                Some(Err(item)) => format!("{} (no price for {item})", usage.what),
                None => usage.what.clone(),
            };
            self.unpriced.push(Unpriced { resource: id.clone(), what, by_use: false });
            None
        };
        let Some((in_use, others)) = usage.ways().split_first() else { return };
        let Some(each) = price(*in_use) else { return };
        let others = others.iter().filter(|_| reach == Reach::WithFallbacks);
        let fallback = others
            .filter_map(|way| Some(DearestFallback { capacity: *way, each: price(*way)? }))
            .filter(|fallback| fallback.each > each)
            .max_by(|one, other| one.each.total_cmp(&other.each));
        let (dearest, count) = (fallback.map_or(each, |fallback| fallback.each), usage.count);
        self.lines.push(CostLine {
            resource: id.clone(),
            what: usage.what.clone(),
            count,
            capacity: usage.purchases.first().copied(),
            each,
            fallback,
            hourly: Bounds::new(each * count.min as f64, dearest * count.max as f64),
        });
    }

    /// What bills by the hour, at a price that is not known.
    pub fn missing(&self) -> impl Iterator<Item = &Unpriced> {
        self.unpriced.iter().filter(|unpriced| !unpriced.by_use)
    }
}

impl Record {
    /// What it pays for, kept data included.
    pub fn billed(&self) -> impl Iterator<Item = (&ResourceId, &Meta)> {
        let ours = self.inventory.iter().filter(|(_, entry)| entry.class != Class::Borrowed);
        ours.map(|(id, entry)| (id, &entry.meta))
    }

    pub fn cost_now(&self) -> Cost {
        let mut cost = Cost::of(self.billed(), self.choices.prices.as_ref(), Reach::InUse);
        for (resource, all) in &self.left_billing {
            let unpriced = |what: &String| Unpriced {
                resource: resource.clone(),
                what: what.clone(),
                by_use: false,
            };
            cost.unpriced.extend(all.iter().map(unpriced));
        }
        cost
    }
}

impl fmt::Display for Bounds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (min, max) = (money(self.min), money(self.max));
        if min == max { f.write_str(&min) } else { write!(f, "{min} to {max}") }
    }
}

impl Cost {
    /// Without a capital or a full stop. None without prices.
    pub fn total(&self, is_rehearsal: bool) -> Option<String> {
        let least = if self.missing().next().is_some() { "at least " } else { "" };
        let (hourly, monthly) = (self.hourly?, self.monthly?);
        let currency = one_line(self.currency.as_ref()?);
        let prices = if is_rehearsal { "sample" } else { "list" };
        Some(format!(
            "{least}{hourly} {currency} an hour, or {monthly} a month, at {prices} prices"
        ))
    }
}
