//! Finds an item's SKU by its description. Those are no contract, so a miss means "unknown".

use google_cloud_billing_v1::model;
use serde::{Deserialize, Serialize};

use crate::catalog::{self, Chip};
use crate::record::{HOURS_IN_A_MONTH, Item, Meter, Purchase};
use crate::spec::Tier;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Service<'a> {
    Compute,
    Tpu,
    Networking,
    Filestore,
    Gke,
    /// Each whose name has this word.
    Named(&'a str),
}

impl<'a> Service<'a> {
    /// Its id, or else the word.
    pub fn key(self) -> &'a str {
        match self {
            Self::Compute => "6F81-5844-456A",
            Self::Tpu => "E000-3F24-B8AA",
            Self::Networking => "E505-1604-58F8",
            Self::Filestore => "D97E-AB26-5D95",
            Self::Gke => "CCD8-9BF1-090E",
            Self::Named(word) => word,
        }
    }
}

pub fn services(meter: &Meter) -> Vec<Service<'_>> {
    match meter {
        Meter::Accelerator(model) if is_tpu(model) => vec![Service::Compute, Service::Tpu],
        Meter::Nat => vec![Service::Networking],
        Meter::Filestore(_) => vec![Service::Filestore],
        Meter::Capacity { service, .. } => vec![Service::Named(service)],
        Meter::ZonalCluster | Meter::RegionalCluster => vec![Service::Gke],
        Meter::Unknown(_) => Vec::new(),
        _ => vec![Service::Compute],
    }
}

fn is_tpu(model: &str) -> bool {
    catalog::family_of_model(model).is_some_and(|family| family.chip != Chip::Gpu)
}

#[derive(Serialize, Deserialize)]
pub struct Sku {
    /// In lower case.
    description: String,
    is_regional: bool,
    is_by_gib: bool,
    /// Billionths of the currency, for an hour of one unit.
    rate: u64,
}

impl Sku {
    /// None if it is for other regions, is free, or does not bill by time.
    pub fn in_region(sku: &model::Sku, region: &str) -> Option<Self> {
        let serves = |place: &str| sku.service_regions.iter().any(|served| served == place);
        if !serves(region) && !serves("global") {
            return None;
        }
        let expression = sku.pricing_info.first()?.pricing_expression.as_ref()?;
        let (is_by_gib, hours) = match &*expression.usage_unit {
            "h" => (false, 1),
            "mo" => (false, HOURS_IN_A_MONTH),
            "GiBy.h" | "GBy.h" => (true, 1),
            "GiBy.mo" | "GBy.mo" => (true, HOURS_IN_A_MONTH),
            _ => return None,
        };
        let nanos = |tier: &model::pricing_expression::TierRate| {
            let price = tier.unit_price.as_ref()?;
            let nanos = price.units.checked_mul(1_000_000_000)?.checked_add(price.nanos.into())?;
            u64::try_from(nanos).ok().filter(|nanos| *nanos > 0)
        };
        let rate = expression.tiered_rates.iter().find_map(nanos)?.div_ceil(hours.into());
        let description = sku.description.to_lowercase();
        Some(Self { description, is_regional: serves(region), is_by_gib, rate })
    }

    /// `usageType` calls flex-start and some Spot SKUs on-demand, so only the words tell.
    fn purchase(&self) -> Purchase {
        match &self.description {
            text if text.contains("dws defined duration") => Purchase::FlexStart,
            text if text.contains("spot") || text.contains("preemptible") => Purchase::Spot,
            _ => Purchase::OnDemand,
        }
    }

    fn is_named(&self, meter: &Meter, name: &str) -> bool {
        let mut text = self.description.as_str();
        for word in ["spot ", "preemptible ", "dws defined duration "] {
            text = text.strip_prefix(word).unwrap_or(text);
        }
        let rest = match meter {
            // A tier's other name and its place follow in no set form.
            Meter::Filestore(_) | Meter::Capacity { .. } => return text.starts_with(name),
            Meter::Accelerator(model) if is_tpu(model) || model.contains("h200") => {
                text.split_once(name).map(|(_, rest)| rest)
            }
            _ => text.strip_prefix(name),
        };
        let goes_on_plainly = |rest: &str| {
            rest.is_empty()
                || [" in ", " running", " attached to "].iter().any(|word| rest.starts_with(word))
        };
        rest.is_some_and(goes_on_plainly) && !OTHER_TERMS.iter().any(|term| text.contains(term))
    }
}

/// The same hardware, sold in another way.
const OTHER_TERMS: [&str; 6] =
    ["commitment", "premium", "sole tenancy", "custom", "reserved", "calendar mode"];

/// Of several that fit, the region's own holds over a global one, and then the dearest.
pub fn rate<'a>(item: &Item, skus: impl Iterator<Item = &'a Sku>) -> Option<u64> {
    let Item { meter, purchase, .. } = item;
    let names = names(meter);
    let is_by_gib = matches!(
        meter,
        Meter::Memory(_)
            | Meter::LocalSsd(_)
            | Meter::Disk(_)
            | Meter::Filestore(_)
            | Meter::Capacity { .. }
    );
    skus.filter(|sku| sku.is_by_gib == is_by_gib)
        .filter(|sku| names.iter().any(|name| sku.is_named(meter, name)))
        .filter(|sku| sku.purchase() == *purchase)
        .map(|sku| (sku.is_regional, sku.rate))
        .max()
        .map(|(_, rate)| rate)
}

/// What its description may begin with, in lower case.
fn names(meter: &Meter) -> Vec<String> {
    let of_series = |series: &str, part: &str| {
        let series = series_name(series);
        vec![format!("{series} instance {part}"), format!("{series} {part}")]
    };
    let fixed: &[&str] = match meter {
        Meter::Cores(series) => return of_series(series, "core"),
        Meter::Memory(series) => return of_series(series, "ram"),
        Meter::LocalSsd(series) if series.starts_with("c4") => {
            return vec![format!("{series} instance local ssd")];
        }
        Meter::Capacity { sku, .. } => return vec![sku.to_lowercase()],
        Meter::LocalSsd(_) => &["ssd backed local storage"],
        Meter::Accelerator(model) => accelerator_names(model),
        Meter::Disk(kind) => match kind.as_str() {
            "pd-standard" => &["storage pd capacity"],
            "pd-balanced" => &["balanced pd capacity"],
            "pd-ssd" => &["ssd backed pd capacity"],
            "regional pd-standard" => &["regional storage pd capacity"],
            "regional pd-balanced" => &["regional balanced pd capacity"],
            "regional pd-ssd" => &["regional ssd backed pd capacity"],
            "hyperdisk-balanced" => &["hyperdisk balanced capacity"],
            "hyperdisk-ml" => &["hyperdisk ml capacity"],
            _ => &[],
        },
        Meter::Filestore(Tier::BasicHdd) => &["filestore capacity basic hdd"],
        Meter::Filestore(Tier::BasicSsd) => &["filestore capacity basic ssd"],
        Meter::Filestore(Tier::Zonal) => &["filestore capacity zonal and high scale"],
        Meter::Filestore(Tier::Regional | Tier::Enterprise) => {
            &["filestore capacity regional and enterprise"]
        }
        Meter::Nat => &["networking cloud nat gateway uptime"],
        Meter::ZonalCluster => &["zonal kubernetes clusters"],
        Meter::RegionalCluster => &["regional kubernetes clusters"],
        Meter::Unknown(_) => &[],
    };
    fixed.iter().map(ToString::to_string).collect()
}

fn series_name(series: &str) -> &str {
    match series {
        "n1" => "n1 predefined",
        "n2d" => "n2d amd",
        "c2d" => "c2d amd",
        "t2d" => "t2d amd",
        "t2a" => "t2a arm",
        "c4a" => "c4a arm",
        "c2" => "compute optimized",
        "a3-megagpu" => "a3plus",
        "a3-ultragpu" => "a3ultra",
        other => other,
    }
}

fn accelerator_names(model: &str) -> &'static [&'static str] {
    match model {
        "nvidia-tesla-t4" => &["nvidia tesla t4 gpu"],
        "nvidia-tesla-p4" => &["nvidia tesla p4 gpu"],
        "nvidia-tesla-p100" => &["nvidia tesla p100 gpu"],
        "nvidia-tesla-v100" => &["nvidia tesla v100 gpu"],
        "nvidia-l4" => &["nvidia l4 gpu"],
        "nvidia-tesla-a100" => &["nvidia tesla a100 gpu"],
        "nvidia-a100-80gb" => &["nvidia tesla a100 80gb gpu"],
        "nvidia-h100-80gb" => &["nvidia h100 80gb gpu"],
        "nvidia-h100-mega-80gb" => {
            &["nvidia h100 80gb plus gpu", "nvidia h100 80gb mega gpu", "nvidia h100 mega 80gb gpu"]
        }
        "nvidia-h200-141gb" => &["h200 141gb gpu"],
        "nvidia-b200" => &["a4 nvidia b200 (1 gpu slice)"],
        "nvidia-rtx-pro-6000" => &["rtx 6000 96gb"],
        "tpu-v5-lite-podslice" => &["tpuv5e"],
        "tpu-v5p-slice" => &["tpuv5p"],
        "tpu-v6e-slice" => &["tpuv6e"],
        "tpu7x" => &["tpu7x"],
        _ => &[],
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn sku(description: &str, region: &str, unit: &str, nanos: &[i64]) -> Option<Sku> {
        let tier = |nanos: &i64| json!({"unitPrice": {"units": nanos / 1_000_000_000, "nanos": nanos % 1_000_000_000}});
        let expression =
            json!({"usageUnit": unit, "tieredRates": Vec::from_iter(nanos.iter().map(tier))});
        let sku = json!({"description": description, "serviceRegions": [region], "pricingInfo": [{"pricingExpression": expression}]});
        Sku::in_region(&serde_json::from_value(sku).unwrap(), "asia-northeast1")
    }

    #[test]
    fn the_order_of_look_alikes_and_duplicates_makes_no_difference() {
        let mut all = Vec::from_iter(
            [
                ("N2 Instance Core running in Japan", "asia-northeast1", 40),
                ("N2 Instance Core running in Tokyo", "asia-northeast1", 41),
                ("N2 Instance Core running in Tokyo", "us-central1", 90),
                ("N2 Instance Core running in the world", "global", 91),
                ("N2D AMD Instance Core running in Japan", "asia-northeast1", 92),
                ("N2 Custom Instance Core running in Japan", "asia-northeast1", 93),
                ("Sole Tenancy Premium for N2 Instance Core running", "asia-northeast1", 94),
                ("Spot Preemptible N2 Instance Core running in Japan", "asia-northeast1", 95),
            ]
            .into_iter()
            .filter_map(|(description, region, nanos)| sku(description, region, "h", &[nanos])),
        );
        let item =
            |purchase| Item { meter: Meter::Cores("n2".into()), purchase, region: String::new() };
        for turn in 0..2 * all.len() {
            all.rotate_left(1);
            if turn == all.len() {
                all.reverse();
            }
            let rates = [Purchase::OnDemand, Purchase::Spot, Purchase::FlexStart];
            assert_eq!(rates.map(|it| rate(&item(it), all.iter())), [Some(41), Some(95), None]);
        }
    }

    #[test]
    fn a_rate_is_that_of_the_first_tier_that_costs_something() {
        let rate = |unit, nanos| sku("x", "global", unit, nanos).map(|it| it.rate);
        assert_eq!(rate("GiBy.mo", &[0, 7_300_000_000, 730]), Some(10_000_000));
        assert_eq!([rate("h", &[0]), rate("h", &[-5]), rate("GiBy", &[5])], [None; 3]);
    }
}
