//! What a resource bills by the hour, in the terms that Google prices.

use derive_more::Display;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::spec::{Capacity, Tier};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Amount {
    pub min: u64,
    pub max: u64,
}

/// One line of a price.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    pub what: String,
    pub region: String,
    pub count: Amount,
    /// What one of them consists of, each in its meter's steps.
    pub parts: Vec<(Meter, u64)>,
    /// The one in use, then those that a fallback could take. Empty if there is one way to buy it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub purchases: Vec<Purchase>,
}

/// What a SKU counts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
#[serde(rename_all = "camelCase")]
pub enum Meter {
    /// Of a machine series, in thousandths.
    #[display("{_0} cores")]
    Cores(String),
    /// Of a machine series, in MiB.
    #[display("{_0} memory")]
    Memory(String),
    /// A GPU or a TPU chip, by its model.
    #[display("{_0}")]
    Accelerator(String),
    /// On a machine series. This and the next two are in GiB.
    #[display("{_0} local SSD")]
    LocalSsd(String),
    #[display("{_0} disks")]
    Disk(String),
    #[display("{_0:?} Filestore")]
    Filestore(Tier),
    /// In GiB, by a word of its service's name and the start of its SKU's description.
    #[display("{sku}")]
    Capacity { service: String, sku: String },
    #[display("NAT")]
    Nat,
    #[display("a zonal cluster")]
    ZonalCluster,
    #[display("a regional cluster")]
    RegionalCluster,
    /// No SKU is known for it.
    #[display("{_0}")]
    Unknown(String),
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Purchase {
    OnDemand,
    Spot,
    FlexStart,
    Reservation,
}

/// What one price is for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Display)]
#[display("{meter}, {purchase}, in {region}")]
pub struct Item {
    pub meter: Meter,
    pub purchase: Purchase,
    pub region: String,
}

impl Amount {
    pub const ONE: Self = Self { min: 1, max: 1 };
}

impl Meter {
    /// How many of its steps a SKU's unit has.
    pub fn steps(&self) -> u64 {
        match self {
            Self::Cores(_) => 1000,
            Self::Memory(_) => 1024,
            _ => 1,
        }
    }
}

impl From<&Capacity> for Purchase {
    fn from(capacity: &Capacity) -> Self {
        match capacity {
            Capacity::OnDemand => Self::OnDemand,
            Capacity::Spot => Self::Spot,
            Capacity::FlexStart | Capacity::Queued => Self::FlexStart,
            Capacity::Reserved(_) => Self::Reservation,
        }
    }
}

impl Usage {
    pub fn one(what: impl Into<String>, region: &str, meter: Meter, quantity: u64) -> Self {
        let (what, region, parts) = (what.into(), region.to_owned(), vec![(meter, quantity)]);
        Self { what, region, count: Amount::ONE, parts, purchases: Vec::new() }
    }

    /// The first is the one in use.
    pub fn ways(&self) -> &[Purchase] {
        if self.purchases.is_empty() { &[Purchase::OnDemand] } else { &self.purchases }
    }

    /// Each with its quantity.
    pub fn items(&self, purchase: Purchase) -> impl Iterator<Item = (Item, u64)> {
        // A contract's own price is in no catalogue.
        let purchase =
            if purchase == Purchase::Reservation { Purchase::OnDemand } else { purchase };
        self.parts.iter().map(move |(meter, quantity)| {
            (Item { meter: meter.clone(), purchase, region: self.region.clone() }, *quantity)
        })
    }
}
