//! A sample of Cloud Billing's catalogue. Its prices are samples too.

use super::locations::REGIONS;

pub const COMPUTE: &str = "6F81-5844-456A";
const TPU: &str = "E000-3F24-B8AA";
const NETWORKING: &str = "E505-1604-58F8";
const FILESTORE: &str = "D97E-AB26-5D95";
const GKE: &str = "CCD8-9BF1-090E";
/// A sample too.
const LUSTRE: &str = "5A4D-B000-0001";
pub const SERVICES: [(&str, &str); 6] = [
    (COMPUTE, "Compute Engine"),
    (TPU, "Cloud TPU"),
    (NETWORKING, "Networking"),
    (FILESTORE, "Cloud Filestore"),
    (GKE, "Kubernetes Engine"),
    (LUSTRE, "Google Cloud Managed Lustre"),
];

pub struct Sku {
    pub description: String,
    pub regions: Vec<&'static str>,
    pub unit: &'static str,
    pub usd: f64,
    /// Its first tier is free.
    pub has_allowance: bool,
}

/// For an hour of a core, and of a GiB.
const FAMILIES: [(&str, f64, f64); 18] = [
    ("E2", 0.021_811_59, 0.002_923_53),
    ("N1 Predefined", 0.031_611, 0.004_237),
    ("N2", 0.031_611, 0.004_237),
    ("N2D AMD", 0.027_502, 0.003_686),
    ("N4", 0.031_19, 0.003_54),
    ("C2D AMD", 0.029_563, 0.003_959),
    ("C3", 0.034_65, 0.003_938),
    ("C3D", 0.029_563, 0.003_959),
    ("C4", 0.034_65, 0.003_938),
    ("C4A Arm", 0.030_86, 0.003_51),
    ("T2A Arm", 0.0249, 0.0034),
    ("T2D AMD", 0.027_502, 0.003_686),
    ("A2", 0.031_611, 0.004_237),
    ("A3", 0.025_498, 0.002_22),
    ("A3Plus", 0.026_924, 0.002_344),
    ("A3Ultra", 0.025_498, 0.002_22),
    ("G2", 0.024_988_212, 0.002_927_448),
    ("G4", 0.048_91, 0.005_87),
];

const GPUS: [(&str, f64); 8] = [
    ("Nvidia Tesla T4 GPU", 0.35),
    ("Nvidia L4 GPU", 0.560_040_239),
    ("Nvidia Tesla A100 GPU", 2.933_908),
    ("Nvidia Tesla A100 80GB GPU", 3.928_08),
    ("Nvidia H100 80GB GPU", 9.796_550_569),
    ("Nvidia H100 80GB Plus GPU", 10.344_276),
    ("H200 141GB GPU", 8.903_36),
    ("RTX 6000 96GB", 1.095_65),
];
const TPUS: [(&str, f64); 4] = [("TpuV5e", 1.2), ("TpuV5p", 4.2), ("TpuV6e", 2.7), ("TPU7x", 12.0)];

/// Shares of the price on demand.
const SPOT: f64 = 0.4;
const FLEX_START: f64 = 0.4288;

/// A description before its place, the unit, and the price in us-central1.
type Row = (String, &'static str, f64);

fn machines() -> Vec<Row> {
    let mut rows = Vec::new();
    for (family, core, gib) in FAMILIES {
        for (part, unit, usd) in [("Core", "h", core), ("Ram", "GiBy.h", gib)] {
            let plain = format!("{family} Instance {part} running");
            rows.extend([
                (format!("Spot Preemptible {plain}"), unit, usd * SPOT),
                (format!("DWS Defined Duration {family} {part} running"), unit, usd * FLEX_START),
                // What a careless match would take for the plain one.
                (format!("{family} Custom Instance {part} running"), unit, usd * 1.05),
                (format!("{family} Sole Tenancy Instance {part} running"), unit, usd * 1.1),
                (format!("Sole Tenancy Premium for {plain}"), unit, usd * 0.1),
                (format!("Commitment v1: {plain}"), unit, usd * 0.63),
                (plain, unit, usd),
            ]);
        }
    }
    for (name, usd) in GPUS {
        rows.extend(bought(name, usd));
        rows.push((format!("Reserved {name} in Calendar Mode"), "h", usd * 0.5));
        rows.push((format!("Commitment v1: {name} running"), "h", usd * 0.63));
    }
    // It has no price on demand.
    rows.push(("Spot Preemptible A4 Nvidia B200 (1 gpu slice) running".into(), "h", 4.9542));
    rows.push(("DWS Defined Duration A4 Nvidia B200 (1 gpu slice) running".into(), "h", 8.055));
    rows
}

fn bought(name: &str, usd: f64) -> [Row; 3] {
    [
        (format!("{name} running"), "h", usd),
        (format!("{name} attached to Spot Preemptible VMs running"), "h", usd * SPOT),
        (format!("{name} attached to DWS Defined Duration VMs running"), "h", usd * FLEX_START),
    ]
}

const DISKS: [(&str, f64); 12] = [
    ("Storage PD Capacity", 0.04),
    ("Balanced PD Capacity", 0.1),
    ("SSD backed PD Capacity", 0.17),
    ("Regional Storage PD Capacity", 0.08),
    ("Regional Balanced PD Capacity", 0.2),
    ("Regional SSD backed PD Capacity", 0.34),
    ("Hyperdisk Balanced Capacity", 0.08),
    ("Hyperdisk Balanced Capacity Confidential Mode", 0.13),
    ("Hyperdisk ML Capacity", 0.08),
    ("SSD backed Local Storage", 0.08),
    ("SSD backed Local Storage attached to Spot Preemptible VMs", 0.032),
    ("DWS Defined Duration SSD backed Local Storage", 0.08),
];

const SHARES: [(&str, f64); 5] = [
    ("Filestore Capacity Basic HDD (Standard)", 0.16),
    ("Filestore Capacity Basic SSD (Premium)", 0.3),
    ("Filestore Capacity Zonal and High Scale", 0.25),
    ("Filestore Capacity Regional and Enterprise", 0.45),
    ("Filestore Instance Capacity Zonal", 0.12),
];

const FAST_SHARES: [(&str, f64); 4] = [
    ("Managed Lustre Capacity 125-Perf", 0.145),
    ("Managed Lustre Capacity 250-Perf", 0.21),
    ("Managed Lustre Capacity 500-Perf", 0.34),
    ("Managed Lustre Capacity 1000-Perf", 0.6),
];

const EVERYWHERE: [(&str, &str, &str, f64); 6] = [
    (NETWORKING, "Networking Cloud Nat Gateway Uptime", "h", 0.0014),
    (NETWORKING, "Networking Cloud Nat Data Processing", "GiBy", 0.045),
    (NETWORKING, "Networking Cloud NAT IP Usage", "h", 0.005),
    (GKE, "Zonal Kubernetes Clusters", "h", 0.1),
    (GKE, "Regional Kubernetes Clusters", "h", 0.1),
    (GKE, "Extended Period Kubernetes Clusters", "h", 0.5),
];

/// What a description calls the place, its regions, and its prices over those of the Americas.
const PLACES: [(&str, &str, f64); 4] = [
    ("Americas", "us-", 1.0),
    ("EMEA", "europe-", 1.1009),
    ("APAC", "asia-", 1.2),
    // Two SKUs can serve one region.
    ("Tokyo", "asia-northeast1", 1.28),
];

pub fn of_service(service: &str) -> Vec<Sku> {
    let monthly = |(name, usd): (&str, f64)| (name.to_owned(), "GiBy.mo", usd);
    let rows: Vec<Row> = match service {
        COMPUTE => machines().into_iter().chain(DISKS.map(monthly)).collect(),
        TPU => TPUS.into_iter().flat_map(|(name, usd)| bought(name, usd)).collect(),
        FILESTORE => SHARES.map(monthly).into(),
        LUSTRE => FAST_SHARES.map(monthly).into(),
        _ => Vec::new(),
    };
    let mut skus = Vec::new();
    for (place, start, factor) in PLACES {
        let names = REGIONS.iter().map(|region| region.name);
        let regions = Vec::from_iter(names.filter(|name| name.starts_with(start)));
        skus.extend(rows.iter().map(|(name, unit, usd)| Sku {
            description: format!("{name} in {place}"),
            regions: regions.clone(),
            unit,
            usd: usd * factor,
            has_allowance: name == "Storage PD Capacity",
        }));
    }
    let global = EVERYWHERE.into_iter().filter(|(its, ..)| *its == service);
    skus.extend(global.map(|(_, name, unit, usd)| Sku {
        description: name.to_owned(),
        regions: vec!["global"],
        unit,
        usd,
        has_allowance: false,
    }));
    skus
}
