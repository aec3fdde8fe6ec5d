//! What a pool's nodes bill for.

use super::config::PoolConfig;
use crate::catalog::{self, hardware};
use crate::record::{Amount, Meter, Purchase, Usage};

impl PoolConfig {
    pub fn usage(&self, region: &str) -> Vec<Usage> {
        let pool = &self.spec;
        let count = Amount { min: pool.nodes.min().into(), max: pool.nodes.max().into() };
        let mut purchases: Vec<Purchase> = Vec::new();
        for purchase in pool.capacity.iter().chain(&self.capacities).map(Purchase::from) {
            purchases.extend((!purchases.contains(&purchase)).then_some(purchase));
        }
        let (what, parts) = (pool.machine_type.clone(), self.parts());
        let disk = Meter::Disk(self.boot_disk().to_owned());
        vec![
            Usage { what, region: region.to_owned(), count, parts, purchases },
            Usage { count, ..Usage::one("boot disk", region, disk, pool.disk_gb().into()) },
        ]
    }

    pub fn boot_disk(&self) -> &str {
        let usual = || hardware::boot_disks(&self.spec.machine_type)?.first().copied();
        self.spec.disk_type().or_else(usual).unwrap_or("pd-balanced")
    }

    fn parts(&self) -> Vec<(Meter, u64)> {
        let (pool, name) = (&self.spec, self.spec.machine_type.as_str());
        let gpus = pool.accelerator().map(|gpus| (gpus.model, gpus.count));
        let tpus = pool.tpus().map(|tpus| (tpus.model, tpus.chips));
        let is_all_in = tpus.is_some() || catalog::family(name) == "a4";
        let chips = gpus.or(tpus).map(|(model, count)| (Meter::Accelerator(model), count.into()));
        let mut parts = Vec::from_iter(chips);
        if is_all_in {
            return parts;
        }
        let asked = self.machine.map(|machine| (machine.cpus, machine.memory_mib));
        let shape = asked.or_else(|| hardware::shape(name));
        let Some((cores, memory_mib)) = shape.filter(|_| !name.contains("custom")) else {
            return vec![(Meter::Unknown("this machine type".to_owned()), 1)];
        };
        let dearer = ["a3-megagpu", "a3-ultragpu"].into_iter().find(|it| name.starts_with(it));
        let series = || dearer.unwrap_or(catalog::family(name)).to_owned();
        let millicores = match name {
            "e2-micro" => 250,
            "e2-small" => 500,
            "e2-medium" => 1000,
            _ => u64::from(cores) * 1000,
        };
        parts.push((Meter::Cores(series()), millicores));
        parts.push((Meter::Memory(series()), memory_mib.into()));
        let ssds = hardware::bundled_ssds(name).or(pool.local_ssds().map(|ssds| ssds.count));
        let gib = u64::from(ssds.unwrap_or(0)) * u64::from(hardware::ssd_gib(name));
        parts.extend((gib > 0).then(|| (Meter::LocalSsd(series()), gib)));
        parts
    }
}
