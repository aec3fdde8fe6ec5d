//! What a machine type can be built with, and how Google sells it. From Compute Engine's
//! documentation and the tables of GKE's cluster autoscaler. Of what is not here, Google has the
//! last word.

use super::{HYPERDISK, family};

const BALANCED: &str = "pd-balanced";
const SSD: &str = "pd-ssd";
const STANDARD: &str = "pd-standard";

/// As the name of a predefined or custom machine type tells them.
pub fn vcpus(machine_type: &str) -> Option<u32> {
    machine_type.split('-').nth(2)?.parse().ok()
}

/// Its cores and MiB of memory, as far as its name tells. A new project cannot yet ask Compute Engine.
pub fn shape(machine_type: &str) -> Option<(u32, u32)> {
    let parts = Vec::from_iter(machine_type.split('-'));
    let [series, class, size] = parts[..] else { return None };
    let count = u32::from(size.trim_end_matches('g').parse::<u8>().ok()?);
    let (cores, mib) = match (series, class) {
        ("a2", "highgpu") => (12, 85 * 1024),
        ("a2", "megagpu") => (6, 85 * 1024),
        ("a2", "ultragpu") => (12, 170 * 1024),
        ("a3", "highgpu" | "megagpu" | "edgegpu") => (26, 234 * 1024),
        ("a3", "ultragpu") => (28, 369 * 1024),
        ("n1" | "c4" | "g4", "standard") => (1, 3840),
        ("n1", "highmem") => (1, 6656),
        ("n2", "highmem") if count == 128 => (1, 6912),
        ("e2" | "n2" | "n2d" | "n4" | "c2" | "c2d" | "c3" | "c3d" | "t2d" | "g2", "standard") => {
            (1, 4096)
        }
        ("e2" | "n2" | "n2d" | "n4" | "c2d" | "c3" | "c3d", "highmem") => (1, 8192),
        ("e2" | "n2" | "n2d", "highcpu") => (1, 1024),
        _ => return None,
    };
    Some((cores * count, mib * count))
}

pub fn attaches_hyperdisk_ml(machine_type: &str) -> bool {
    let series = "a2 a3 a4 a4x c3 c3d c4 c4a c4d g2 g4 n4 n4d ct5lp ct5p ct6e tpu7x";
    series.split(' ').any(|known| known == family(machine_type))
}

/// The types of disk that it boots from.
pub fn boot_disks(machine_type: &str) -> Option<&'static [&'static str]> {
    Some(match family(machine_type) {
        "a3" if machine_type.starts_with("a3-ultragpu") => &[HYPERDISK],
        "a4" | "a4x" | "c4" | "c4a" | "c4d" | "ct6e" | "g4" | "h4d" | "m4" | "n4" | "n4a"
        | "n4d" | "tpu7x" => &[HYPERDISK],
        "a3" | "c3" | "c3d" | "z3" => &[BALANCED, SSD, HYPERDISK],
        "h3" => &[BALANCED, HYPERDISK],
        "ct5lp" | "ct5p" | "g2" => &[BALANCED, SSD],
        "a2" | "c2" | "c2d" | "e2" | "n1" | "n2" | "n2d" | "t2a" | "t2d" => {
            &[BALANCED, SSD, STANDARD]
        }
        "ct4p" | "m1" | "m2" | "m3" => &[BALANCED, SSD, STANDARD, HYPERDISK],
        _ => return None,
    })
}

/// The counts in which an N1 machine takes this GPU, each with the most vCPUs that it allows.
pub fn attachable_counts(model: &str) -> Option<&'static [(u32, u32)]> {
    Some(match model.trim_end_matches("-vws") {
        "nvidia-tesla-t4" => &[(1, 48), (2, 48), (4, 96)],
        "nvidia-tesla-p4" => &[(1, 24), (2, 48), (4, 96)],
        "nvidia-tesla-p100" => &[(1, 16), (2, 32), (4, 96)],
        "nvidia-tesla-v100" => &[(1, 12), (2, 24), (4, 48), (8, 96)],
        _ => return None,
    })
}

pub fn has_compact_placement(machine_type: &str) -> bool {
    !matches!(family(machine_type), "e2" | "n1" | "t2a" | "t2d")
}

/// The local SSDs that are part of the machine type. GKE makes them its ephemeral storage.
pub fn bundled_ssds(machine_type: &str) -> Option<u8> {
    let parts: Vec<&str> = machine_type.split('-').collect();
    let gpus = |size: &str| size.strip_suffix('g')?.parse::<u8>().ok();
    let by_vcpus: &[(u32, u8)] = match parts[..] {
        ["a2", "ultragpu", size] => return gpus(size),
        ["a3", "highgpu" | "megagpu" | "edgegpu", size] => return gpus(size)?.checked_mul(2),
        ["a3", "ultragpu", "8g"] | ["a4", "highgpu", "8g"] => return Some(32),
        ["a4x", "highgpu", "4g"] | ["a4x", "maxgpu", "4g", "metal"] => return Some(4),
        ["c3", _, _, "lssd"] => &[(4, 1), (8, 2), (22, 4), (44, 8), (88, 16), (176, 32)],
        ["c3d", _, _, "lssd"] => {
            &[(8, 1), (16, 1), (30, 2), (60, 4), (90, 8), (180, 16), (360, 32)]
        }
        ["c4", _, _, "lssd"] => &[
            (4, 1),
            (8, 1),
            (16, 2),
            (24, 4),
            (32, 5),
            (48, 8),
            (96, 16),
            (144, 24),
            (192, 32),
            (288, 48),
        ],
        ["c4a", _, _, "lssd"] => &[(4, 1), (8, 2), (16, 4), (32, 6), (48, 10), (64, 14), (72, 16)],
        ["c4d", _, _, "lssd"] => {
            &[(8, 1), (16, 1), (32, 2), (48, 4), (64, 6), (96, 8), (192, 16), (384, 32)]
        }
        ["z3", _, _, "standardlssd"] => &[(14, 1), (22, 2), (44, 3), (88, 6), (176, 12)],
        ["z3", _, _, "highlssd"] => &[(8, 1), (16, 2), (22, 3), (32, 4), (44, 6), (88, 12)],
        _ => return None,
    };
    let vcpus = vcpus(machine_type)?;
    by_vcpus.iter().find(|(size, _)| *size == vcpus).map(|(_, count)| *count)
}

pub fn ssd_gib(machine_type: &str) -> u32 {
    if matches!(family(machine_type), "a4x" | "z3") { 3000 } else { 375 }
}

/// Each number of local SSDs that it can have, other than none.
pub fn ssd_counts(machine_type: &str) -> Option<Vec<u8>> {
    if let Some(count) = bundled_ssds(machine_type) {
        return Some(vec![count]);
    }
    let gpus =
        crate::catalog::built_in_gpus(machine_type).and_then(|gpus| u8::try_from(gpus.count).ok());
    let (least, most) = match (family(machine_type), vcpus(machine_type)) {
        _ if machine_type.ends_with("-nolssd") => return Some(Vec::new()),
        _ if machine_type.contains("lssd") => return None,
        ("e2" | "n4" | "n4a" | "n4d" | "t2a" | "t2d" | "h3" | "m2" | "m4", _)
        | ("c3" | "c3d" | "c4" | "c4a" | "c4d", _)
        | ("ct4p" | "ct5lp" | "ct5p" | "ct6e" | "tpu7x", _) => return Some(Vec::new()),
        ("n1", _) => return Some((1..=8).chain([16, 24]).collect()),
        ("g2", _) => return Some(vec![gpus?]),
        ("g4", _) => return Some(vec![gpus? * 4]),
        ("a2", _) => (gpus?.min(8), 8),
        ("n2", Some(..=10)) | ("n2d", Some(..=16)) => (1, 24),
        ("n2", Some(..=20)) | ("n2d", Some(..=48)) => (2, 24),
        ("n2", Some(..=40)) | ("n2d", Some(..=80)) => (4, 24),
        ("n2", Some(..=80)) | ("n2d", Some(_)) => (8, 24),
        ("n2", Some(_)) => (16, 24),
        ("c2", Some(..=8)) | ("c2d", Some(..=16)) => (1, 8),
        ("c2", Some(..=16)) | ("c2d", Some(..=32)) => (2, 8),
        ("c2", Some(..=30)) | ("c2d", Some(..=56)) => (4, 8),
        ("c2" | "c2d", Some(_)) => (8, 8),
        _ => return None,
    };
    Some([1, 2, 4, 8, 16, 24].into_iter().filter(|count| (least..=most).contains(count)).collect())
}

/// How Google sells a machine type that it does not sell on demand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum SoldThrough {
    #[strum(to_string = "a reservation")]
    Reservation,
    #[strum(to_string = "Spot or flex-start")]
    SpotOrFlexStart,
    #[strum(to_string = "a reservation, Spot or flex-start")]
    ReservationSpotOrFlexStart,
}

pub fn sold_through(machine_type: &str) -> Option<SoldThrough> {
    match machine_type.split('-').collect::<Vec<_>>()[..] {
        ["a4x", ..] => Some(SoldThrough::Reservation),
        ["a4", ..] | ["a3", "ultragpu", ..] => Some(SoldThrough::ReservationSpotOrFlexStart),
        ["a3", "highgpu", "1g" | "2g" | "4g", ..] => Some(SoldThrough::SpotOrFlexStart),
        _ => None,
    }
}
