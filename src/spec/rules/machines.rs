//! Rules for a pool's hardware.

use super::hardware;
use super::names::{COMPUTE_NAME, Shape};
use crate::catalog::{self, Accelerators, Evidence, Placing};
use crate::spec::findings::Findings;
use crate::spec::wording::{closest, quote};
use crate::spec::{NodePool, Nodes, ZonePolicy, path};

static MACHINE_TYPE: Shape = Shape::new(
    "a machine type",
    "^[a-z][a-z0-9]{1,15}(-[a-z0-9]{1,15}){1,5}$",
    "write one such as n2-standard-8 or g2-standard-24, in lower case",
);
pub static ACCELERATOR_TYPE: Shape = Shape::new(
    "an accelerator type",
    "^(nvidia(-[a-z0-9]{1,15}){1,5}|tpu[a-z0-9]{0,12}(-[a-z0-9]{1,15}){0,5})$",
    "write one such as nvidia-tesla-t4 or tpu-v6e-slice, in lower case",
);
static DISK_TYPE: Shape = Shape::new(
    "a disk type",
    "^(pd|hyperdisk)(-[a-z]{1,15}){1,3}$",
    "write one such as pd-balanced, pd-ssd or hyperdisk-balanced, in lower case",
);

pub fn check(at: &str, pool: &NodePool, findings: &mut Findings) {
    let (machine, machine_at) = (&pool.machine_type, path::key(at, "machineType"));
    let (gpus_at, disk_at) = (path::key(at, "accelerator"), path::key(at, "disk.type"));
    let disk = pool.disk.kind.as_ref().filter(|kind| DISK_TYPE.check(&disk_at, kind, findings));
    let stated = pool.accelerator.as_ref();
    let gpus_known = stated.is_none_or(|stated| {
        ACCELERATOR_TYPE.check(&path::key(&gpus_at, "type"), &stated.model, findings)
    }) && findings.sound_in(&gpus_at, &["type", "count"]);
    if !findings.sound(&machine_at) || !MACHINE_TYPE.check(&machine_at, machine, findings) {
        return;
    }
    if let Some(kind) = disk {
        hardware::boot_disk(&disk_at, machine, kind, findings);
    }
    if gpus_known {
        hardware::attached_gpus(&gpus_at, pool, findings);
    }
    slice(at, pool, findings);
    placement(at, pool, findings);
    attachments(at, pool, findings);
    let is_documented =
        catalog::machine(machine).is_some_and(|known| known.evidence == Evidence::Documented);
    match (catalog::accelerators(machine), catalog::built_in_gpus(machine), stated) {
        (Accelerators::Tpus, _, None) if pool.tpus().is_none() && gpus_known => findings.report(
            &machine_at,
            format!("Keelway does not know which TPUs {machine} has"),
            format!("{}; if it is right, state its chips in `accelerator`, as {{type: tpu-v6e-slice, count: 4}}", spelling_check(machine)),
        ),
        (Accelerators::Tpus, _, Some(stated)) if !stated.is_tpu() => {
            findings.report(
                &gpus_at,
                format!("{machine} has TPUs, and cannot have GPUs"),
                "remove the GPUs",
            );
        }
        (Accelerators::Tpus, _, Some(_)) if is_documented => {
            findings.report(&gpus_at, format!("{machine} implies its TPUs"), "remove it");
        }
        (Accelerators::Never | Accelerators::Attachable | Accelerators::BuiltInGpus, _, Some(stated))
            if stated.is_tpu() =>
        {
            let remedy = "use a TPU machine type, such as ct6e-standard-4t";
            findings.report(&gpus_at, format!("{machine} cannot have TPUs"), remedy);
        }
        (Accelerators::Never, _, Some(_)) => findings.report(
            &gpus_at,
            format!("{machine} cannot have GPUs"),
            "attach them to an N1 machine, or use a G2, A2 or A3 type, which has its own",
        ),
        (_, Some(own), Some(stated))
            if gpus_known && is_documented && (own.model != stated.model || own.count != stated.count) =>
        {
            findings.report(
                &gpus_at,
                format!(
                    "{machine} comes with {} x {}, not {} x {}",
                    own.count, own.model, stated.count, stated.model
                ),
                "make the two agree, or leave the accelerator to the machine type",
            );
        }
        (Accelerators::BuiltInGpus, None, None) if gpus_known => findings.report(
            &machine_at,
            format!("Keelway does not know which GPUs {machine} has"),
            format!("{}; if it is right, state its GPUs in `accelerator`", spelling_check(machine)),
        ),
        _ => {}
    }
}

fn slice(at: &str, pool: &NodePool, findings: &mut Findings) {
    let (topology_at, nodes_at) = (path::key(at, "topology"), path::key(at, "nodes"));
    let Some(topology) = &pool.topology else { return };
    let Some(tpus) = pool.tpus() else {
        if catalog::accelerators(&pool.machine_type) != Accelerators::Tpus {
            findings.report(&topology_at, "only TPU machines have a topology", "remove it");
        }
        return;
    };
    match tpus.hosts(topology) {
        None => findings.report(
            &topology_at,
            format!("{} nodes cannot form {}", pool.machine_type, quote(topology)),
            format!(
                "one node is {}; larger slices take -4t machines and are {}",
                tpus.single_host(),
                tpus.slices.in_words()
            ),
        ),
        Some(hosts @ 2..) => {
            let whole = [Nodes::Fixed(hosts), Nodes::Autoscaled { min: 0, max: hosts }];
            if findings.is_written(&nodes_at)
                && findings.sound(&nodes_at)
                && !whole.contains(&pool.nodes)
            {
                let remedy = format!("leave `nodes` out, or write {{min: 0, max: {hosts}}}");
                findings.report(&nodes_at, format!("a {topology} slice is {hosts} nodes"), remedy);
            }
        }
        Some(_) => {}
    }
}

fn placement(at: &str, pool: &NodePool, findings: &mut Findings) {
    let key = |key| path::key(at, key);
    let is_placed =
        pool.capacity.iter().any(|capacity| pool.bought(capacity).placement().is_some());
    let together = is_placed
        || pool.slice_hosts().is_some()
        || pool.workload_topology().is_some()
        || pool.fabric().is_some_and(|fabric| fabric.rdma_nics > 0);
    if let Some(Placing::Domain { nodes, .. }) = pool.family().map(|family| family.placing)
        && pool.nodes.max() > nodes
    {
        let cause = format!("the pool is one NVLink domain, which has {nodes} nodes");
        findings.report(&key("nodes"), cause, "add a pool for each further domain");
    }
    if together && pool.zone_policy() == ZonePolicy::Spread && pool.zones.len() != 1 {
        let cause = "nodes with compact placement or RDMA, or in one TPU slice, share a zone";
        findings.report(&key("zonePolicy"), cause, "use `one-of`, or name exactly one zone");
    }
    let Some(placement) = &pool.placement else { return };
    COMPUTE_NAME.check_given(&key("placement.name"), &placement.name, findings);
    let names_policy = placement.name.is_some() || placement.existing;
    let (cause, remedy) = match placement.compact {
        false if names_policy || placement.max_distance.is_some() => {
            ("with `compact: false` there is no policy", "remove its other settings")
        }
        false if pool.workload_topology().is_some() => {
            ("these nodes always need a workload policy", "remove it")
        }
        true if pool.workload_topology().is_some() && !placement.existing => (
            "these nodes take a workload policy, not compact placement",
            "remove it, or name an existing workload policy",
        ),
        true if pool.tpus().is_some() && pool.workload_topology().is_none() => {
            ("a TPU slice is placed by its topology", "remove it")
        }
        true if !catalog::hardware::has_compact_placement(&pool.machine_type) => (
            "this machine family has no compact placement",
            "remove it, or use one such as N2 or G2",
        ),
        true if placement.existing && placement.name.is_none() => {
            ("an existing policy needs its name", "add `name`")
        }
        true if placement.existing && placement.max_distance.is_some() => {
            ("Keelway never changes an existing policy", "remove `maxDistance`")
        }
        _ => return,
    };
    findings.report(&key("placement"), cause, remedy);
}

fn attachments(at: &str, pool: &NodePool, findings: &mut Findings) {
    let machine = &pool.machine_type;
    let has_fabric = catalog::fabric(machine).is_some();
    if pool.gpu_networks == Some(true) && !has_fabric {
        let cause = format!("Keelway knows of no extra NICs on {machine}");
        findings.report(&path::key(at, "gpuNetworks"), cause, "remove it, or use a3-highgpu-8g");
    }
    hardware::local_ssds(&path::key(at, "localSsds"), pool, findings);
}

fn spelling_check(machine: &str) -> String {
    let known = catalog::machine_types();
    let meant = closest(machine, known.iter().map(String::as_str));
    format!(
        "check the machine type{}",
        meant.map(|meant| format!(" (did you mean {meant}?)")).unwrap_or_default()
    )
}
