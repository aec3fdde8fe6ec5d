//! What a Compute Engine machine type implies.

mod allocatable;
mod families;
pub mod hardware;
#[cfg(test)]
mod reference;
mod tpus;

pub use allocatable::{Allocatable, NodeTraits};
pub use families::{FAMILIES, HYPERDISK};
pub use tpus::{SliceRule, Tpus, tpus, tpus_of_model};

/// The size of a boot disk that is left to GKE.
pub const DEFAULT_DISK_GB: u32 = 100;

#[derive(Debug)]
pub struct Family {
    pub name: &'static str,
    /// As Compute Engine and the nodes' labels call its accelerator.
    pub model: &'static str,
    pub chip: Chip,
    pub machines: Machines,
    /// None leaves it to GKE.
    pub boot_disk: Option<&'static str>,
    /// Zero leaves it to GKE.
    pub ssds_per_gpu: u8,
    pub fabric: Option<Fabric>,
    pub placing: Placing,
    /// Its nodes are labelled with their block and host, which Kueue can schedule by.
    pub topology_aware: bool,
    pub arm: bool,
    pub quota: Option<Quota>,
    /// A regional metric.
    pub spot_quota: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Chip {
    Gpu,
    Tpu(SliceRule),
}

#[derive(Debug)]
pub enum Machines {
    AttachedToN1,
    Own(&'static [Series]),
}

#[derive(Debug)]
pub struct Series {
    pub prefix: &'static str,
    /// The rest of a machine type's name, and its accelerators.
    pub sizes: &'static [(&'static str, u32, Evidence)],
}

/// Only a fact with a primary source may cause a refusal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Evidence {
    Documented,
    Indirect,
}

/// How a full node's GPUs reach those of other nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fabric {
    /// Of a full node.
    pub gpus: u8,
    /// Beside the host's, each in a VPC of its own.
    pub gvnics: u8,
    /// All in one VPC, which is tied to a zone.
    pub rdma_nics: u8,
    pub mtu: u16,
    pub nccl_plugin: NcclPlugin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum NcclPlugin {
    Tcpx,
    Tcpxo,
    Gib,
    GibArm,
}

/// How the nodes are kept close together.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Placing {
    Anywhere,
    /// For nodes with a `Fabric`. `beyond_on_demand`: Spot gets it too, and flex-start may.
    Compact {
        max_distance: Option<u8>,
        beyond_on_demand: bool,
    },
    /// One NVLink domain, through a workload policy.
    Domain {
        topology: &'static str,
        nodes: u32,
    },
    Slice,
    /// Through a workload policy. GKE accepts compact placement for these, and then fails.
    SliceByPolicy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Quota {
    /// In a Compute Engine region's own list.
    Regional(&'static str),
    /// In the project's list, for all regions together.
    Global(&'static str),
    /// In the Cloud Quotas API. These names have no primary source.
    PerFamily { id: &'static str, dimension: &'static str, family: &'static str },
}

impl Quota {
    /// A number with this quota's unit.
    pub fn amount(self, number: u64) -> String {
        let (Self::Regional(metric) | Self::Global(metric) | Self::PerFamily { id: metric, .. }) =
            self;
        let units = [("GPU", "GPU"), ("TPU", "TPU chip"), ("CPU", "core"), ("NETWORK", "network")];
        match units.iter().find(|(word, _)| metric.contains(word)) {
            Some((_, unit)) => format!("{number} {unit}{}", if number == 1 { "" } else { "s" }),
            None => format!("{number} GB"),
        }
    }
}

/// A machine type that comes with accelerators.
#[derive(Clone, Copy, Debug)]
pub struct Machine {
    pub family: &'static Family,
    pub count: u32,
    pub evidence: Evidence,
}

pub fn machine(machine_type: &str) -> Option<Machine> {
    FAMILIES.iter().find_map(|family| {
        let Machines::Own(all) = family.machines else { return None };
        all.iter().find_map(|series| {
            let size = machine_type.strip_prefix(series.prefix)?.strip_prefix('-')?;
            let &(_, count, evidence) = series.sizes.iter().find(|(name, ..)| *name == size)?;
            Some(Machine { family, count, evidence })
        })
    })
}

/// Every machine type that comes with accelerators.
pub fn machine_types() -> Vec<String> {
    let series = FAMILIES.iter().flat_map(|family| match family.machines {
        Machines::Own(all) => all,
        _ => &[],
    });
    let types = series.flat_map(|series| {
        series.sizes.iter().map(|(size, ..)| format!("{}-{size}", series.prefix))
    });
    types.collect()
}

pub fn family_of_model(model: &str) -> Option<&'static Family> {
    FAMILIES.iter().find(|family| family.model == model)
}

/// The GPUs on one node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gpus {
    pub model: &'static str,
    pub count: u32,
}

/// The GPUs that come with a machine type.
pub fn built_in_gpus(machine_type: &str) -> Option<Gpus> {
    let machine = machine(machine_type).filter(|machine| machine.family.chip == Chip::Gpu)?;
    Some(Gpus { model: machine.family.model, count: machine.count })
}

pub fn fabric(machine_type: &str) -> Option<Fabric> {
    let machine = machine(machine_type)?;
    machine.family.fabric.filter(|fabric| u32::from(fabric.gpus) == machine.count)
}

/// Those that come with a full node.
pub fn local_ssds(machine_type: &str) -> Option<u8> {
    let count = fabric(machine_type)?.gpus * machine(machine_type)?.family.ssds_per_gpu;
    (count > 0).then_some(count)
}

/// What a machine family can carry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Accelerators {
    Never,
    /// N1.
    Attachable,
    BuiltInGpus,
    Tpus,
    /// Newer than this table: Google has the last word.
    Unknown,
}

/// The first word of a machine type: `g2` for `g2-standard-24`.
pub fn family(machine_type: &str) -> &str {
    machine_type.split_once('-').map_or(machine_type, |(family, _)| family)
}

pub fn has_scsi(machine_type: &str) -> bool {
    matches!(family(machine_type), "n1" | "n2" | "n2d" | "c2" | "c2d" | "m1" | "a2")
}

pub fn accelerators(machine_type: &str) -> Accelerators {
    match family(machine_type) {
        "e2" | "n2" | "n2d" | "n4" | "c2" | "c2d" | "c3" | "c3d" | "c4" | "c4a" | "c4d" | "t2a"
        | "t2d" | "m1" | "m2" | "m3" | "m4" | "h3" | "z3" => Accelerators::Never,
        "n1" => Accelerators::Attachable,
        "g2" | "g4" | "a2" | "a3" | "a4" | "a4x" => Accelerators::BuiltInGpus,
        other if other.starts_with("ct") || other.starts_with("tpu") => Accelerators::Tpus,
        _ => Accelerators::Unknown,
    }
}

/// The regional metric of its cores. Machines with built-in accelerators need none, and newer
/// families have theirs in the Cloud Quotas API.
pub fn cpu_quota(machine_type: &str) -> Option<&'static str> {
    Some(match family(machine_type) {
        "e2" | "n1" => "CPUS",
        "n2" => "N2_CPUS",
        "n2d" => "N2D_CPUS",
        "c2" => "C2_CPUS",
        "c2d" => "C2D_CPUS",
        "c3" => "C3_CPUS",
        "t2a" => "T2A_CPUS",
        "t2d" => "T2D_CPUS",
        "m1" => "M1_CPUS",
        "m2" => "M2_CPUS",
        "m3" => "M3_CPUS",
        _ => return None,
    })
}

/// The regional metric of a boot disk, where its type is stated or GKE's default is known.
pub fn disk_quota(machine_type: &str, disk_type: Option<&str>) -> Option<&'static str> {
    let is_older = matches!(family(machine_type), "e2" | "n1" | "n2" | "n2d" | "c2" | "c2d" | "a2");
    match disk_type.or(is_older.then_some("pd-balanced"))? {
        "pd-balanced" | "pd-ssd" => Some("SSD_TOTAL_GB"),
        "pd-standard" => Some("DISKS_TOTAL_GB"),
        HYPERDISK => Some("HDB_TOTAL_GB"),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_quota_has_its_unit() {
        for family in FAMILIES {
            let unit = if family.chip == Chip::Gpu { "2 GPUs" } else { "2 TPU chips" };
            for quota in family.quota.into_iter().chain(family.spot_quota.map(Quota::Regional)) {
                assert_eq!(quota.amount(2), unit, "{quota:?}");
            }
        }
        assert_eq!(Quota::Regional(cpu_quota("n2-standard-8").unwrap()).amount(1), "1 core");
        assert_eq!(Quota::Regional(disk_quota("n2-standard-8", None).unwrap()).amount(9), "9 GB");
        assert_eq!(Quota::Global("NETWORKS").amount(5), "5 networks");
    }

    #[test]
    fn gpu_machines_imply_their_gpus() {
        assert_eq!(built_in_gpus("g2-standard-24"), Some(Gpus { model: "nvidia-l4", count: 2 }));
        assert_eq!(built_in_gpus("a4x-highgpu-4g-nolssd").map(|gpus| gpus.count), Some(4));
        assert_eq!(built_in_gpus("a2-megagpu-16g").map(|gpus| gpus.count), Some(16));
        for other in ["n1-standard-16", "g2-standard-25", "ct6e-standard-4t", "g2", ""] {
            assert_eq!(built_in_gpus(other), None, "{other}");
        }
    }

    #[test]
    fn only_a_full_node_has_the_extra_nics() {
        assert_eq!(fabric("a3-highgpu-8g").map(|fabric| fabric.gvnics), Some(4));
        assert_eq!(fabric("a3-highgpu-4g"), None);
        assert_eq!(["a3-megagpu-8g", "a4-highgpu-8g"].map(local_ssds), [Some(16), Some(32)]);
    }

    #[test]
    fn an_unknown_family_is_not_refused_gpus() {
        assert_eq!(accelerators("n2-standard-8"), Accelerators::Never);
        assert_eq!(accelerators("ct6e-standard-4t"), Accelerators::Tpus);
        assert_eq!(accelerators("q9-standard-8"), Accelerators::Unknown);
    }
}
