//! What a node can allocate to pods, by the formulas that GKE publishes.

use serde::{Deserialize, Serialize};

use super::hardware;

const EVICTION_MIB: u64 = 100;
const USUAL_MAX_PODS: u32 = 110;

/// What bears on that, beside a node's cores, memory and boot disk.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct NodeTraits {
    /// The local SSDs that back ephemeral storage in place of the boot disk.
    ssds: u8,
    ssd_gib: u32,
    shared_core: bool,
    many_pods: bool,
    image_streaming: bool,
}

impl NodeTraits {
    pub fn new(machine_type: &str, ssds: u8, max_pods: Option<u32>, image_streaming: bool) -> Self {
        Self {
            ssds,
            ssd_gib: u32::from(ssds) * hardware::ssd_gib(machine_type),
            shared_core: matches!(machine_type, "e2-micro" | "e2-small" | "e2-medium"),
            many_pods: max_pods.is_some_and(|most| most > USUAL_MAX_PODS),
            image_streaming,
        }
    }

    pub fn is_plain(&self) -> bool {
        *self == Self::default()
    }
}

/// What is left of one node after GKE's reservations and eviction thresholds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Allocatable {
    pub millicpus: u64,
    pub memory_mib: u64,
    pub disk_gib: u64,
}

impl Allocatable {
    pub fn of(cpus: u32, memory_mib: u32, boot_disk_gb: u32, traits: NodeTraits) -> Self {
        let (millicpus, memory_mib) = (u64::from(cpus) * 1000, u64::from(memory_mib));
        let cpu_bands = [(1000, 600), (1000, 100), (2000, 50), (u64::MAX, 25)];
        let system_cpu = if traits.shared_core { 1060 } else { reserved(millicpus, &cpu_bands) };
        let pods_cpu = if traits.many_pods { 400 } else { 0 };

        let memory_bands =
            [(4096, 2500), (4096, 2000), (8192, 1000), (114_688, 600), (u64::MAX, 200)];
        let system_memory = reserved(memory_mib, &memory_bands);
        let image_cache = if traits.image_streaming { system_memory.div_ceil(25) } else { 0 };

        let (boot, ssd) = (u64::from(boot_disk_gb), u64::from(traits.ssd_gib));
        let disk_gib = match u64::from(traits.ssds) {
            0 => boot - boot / 10 - (boot / 2).min(6 + boot * 35 / 100).min(100),
            count => ssd.saturating_sub(ssd.div_ceil(10) + 25 + 25 * count.min(3)),
        };
        Self {
            millicpus: millicpus.saturating_sub(system_cpu + pods_cpu),
            memory_mib: memory_mib.saturating_sub(system_memory + image_cache + EVICTION_MIB),
            disk_gib,
        }
    }
}

/// Each band is a width, and the hundredths of a percent that GKE keeps of it.
fn reserved(total: u64, bands: &[(u64, u64)]) -> u64 {
    let (mut left, mut reserved) = (total, 0);
    for (width, rate) in bands {
        let part = left.min(*width);
        reserved += part * rate;
        left -= part;
    }
    reserved.div_ceil(10_000)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn allocatable_follows_gkes_reservation_bands() {
        // 60 + 10 + 10 + 10 millicores; 1024 + 819.2 + 819.2 + 983.04 + 100 MiB; 41 + 10 GB.
        let expected = Allocatable { millicpus: 7910, memory_mib: 29022, disk_gib: 49 };
        assert_eq!(Allocatable::of(8, 32768, 100, NodeTraits::default()), expected);
        assert_eq!(Allocatable::of(0, 0, 0, NodeTraits::default()), Allocatable::default());
    }

    #[test]
    fn local_ssds_take_the_place_of_the_boot_disk() {
        let disk = |(machine, ssds)| {
            Allocatable::of(0, 0, 500, NodeTraits::new(machine, ssds, None, false)).disk_gib
        };
        let nodes = [("n2-standard-8", 1), ("n2-standard-8", 2), ("a4x-highgpu-4g", 4)];
        assert_eq!(nodes.map(disk), [287, 600, 10_700]);
    }
}
