//! The cores, memory and disk of a job's container.

use super::error::{JobError, refused};
use crate::resources::kubernetes::k8s;
use crate::spec::requests::{CPU, MEMORY, STORAGE, in_words, thousandths};
use crate::spec::{JobFile, Quantity, quantity_value};
use crate::stages::parts::mounts::Source;
use crate::stages::profiles::{Pool, Profile};

/// In thousandths of a byte, like every amount here.
const MIB: u64 = 1000 << 20;
/// What GKE's own pods take on each node, in cores and memory.
const SYSTEM: [u64; 2] = [400, 700 * MIB];
/// What the sidecar that mounts buckets takes.
const FUSE_SIDECAR: [u64; 2] = [250, 256 * MIB];
const WITHOUT_ACCELERATORS: [u64; 2] = [1000, 4096 * MIB];

/// For a pod with `part` of a node's accelerators: how many, and out of how many.
///
/// It has limits because a node that runs short evicts the pod, which counts as a disruption: a
/// job that leaks would restart for ever.
pub fn on_pool(
    profile: &Profile,
    asked: &JobFile,
    pool: &Pool,
    part: Option<(u32, u32)>,
) -> Result<k8s::ResourceRequirements, JobError> {
    let has_buckets = profile.mounts.iter().any(|mount| matches!(mount.source, Source::Bucket(_)));
    let node = [pool.node.millicpus, pool.node.memory_mib.saturating_mul(MIB)];
    let amount = |index: usize, resource: &str, stated: &Option<Quantity>| {
        let room = node[index].saturating_sub(SYSTEM[index]);
        let room = part.map_or(room, |(own, all)| room / u64::from(all) * u64::from(own));
        let room = room.saturating_sub(if has_buckets { FUSE_SIDECAR[index] } else { 0 });
        let room = if resource == MEMORY { room / MIB * MIB } else { room };
        let usual = room / 10 * 9;
        match stated.as_ref().map(|stated| (stated, thousandths(stated.value()))) {
            None if part.is_some() => Ok(in_words(resource, usual)),
            None => Ok(in_words(resource, usual.min(WITHOUT_ACCELERATORS[index]))),
            Some((stated, amount)) if amount <= room => Ok(stated.to_string()),
            Some((stated, _)) => {
                let beside = part
                    .filter(|(own, all)| own < all)
                    .map(|(own, all)| format!(" beside {own} of its {all} GPUs"));
                Err(refused(
                    format!(
                        "a pod with {stated} of {resource} fits no node of pool {}{}",
                        pool.shape.name,
                        beside.unwrap_or_default()
                    ),
                    format!("give at most --{resource} {}", in_words(resource, room)),
                ))
            }
        }
    };
    let (cpu, memory) = (amount(0, CPU, &asked.cpu)?, amount(1, MEMORY, &asked.memory)?);
    let disk = format!("{}Gi", pool.node.disk_gib.max(1));
    Ok(k8s!(ResourceRequirements {
        requests: k8s::quantities([(CPU, &*cpu), (MEMORY, &memory), (STORAGE, "100Mi")]),
        limits: k8s::quantities([(MEMORY, memory), (STORAGE, disk)]),
    }))
}

/// Autopilot fills in what is left out.
pub fn on_autopilot(asked: &JobFile) -> k8s::ResourceRequirements {
    let stated = [(CPU, &asked.cpu), (MEMORY, &asked.memory)];
    k8s::resources(
        stated.into_iter().filter_map(|(resource, amount)| Some((resource, amount.as_deref()?))),
    )
}

/// Kueue knows nothing of a namespace's quota, and would admit a job of which only some pods are ever made.
pub fn fit_namespace(
    profile: &Profile,
    resources: &mut k8s::ResourceRequirements,
    pods: u32,
) -> Result<(), JobError> {
    let (requests, limits) =
        (resources.requests.get_or_insert_default(), resources.limits.get_or_insert_default());
    for (key, most) in &profile.limits {
        let (resource, amount) = match key.strip_prefix("limits.") {
            Some(resource) => {
                // Such a quota refuses a pod without that limit.
                if let Some(request) = requests.get(resource) {
                    limits.entry(resource.to_owned()).or_insert(request.clone());
                }
                (resource, limits.get(resource))
            }
            None => {
                let resource = key.trim_start_matches("requests.");
                (resource, requests.get(resource))
            }
        };
        let each =
            amount.and_then(|amount| quantity_value(&amount.0)).unwrap_or(f64::from(key == "pods"));
        if each * f64::from(pods) > most.value() {
            let smaller = in_words(resource, thousandths(most.value() * 0.99) / u64::from(pods));
            let flag =
                [CPU, MEMORY].contains(&resource).then(|| format!("give --{resource} {smaller}"));
            return Err(refused(
                format!(
                    "it asks for {} of {key}, and its namespace's quota is {most}",
                    in_words(resource, thousandths(each * f64::from(pods)))
                ),
                format!(
                    "{}, or have `workspace.quota` raised",
                    flag.unwrap_or(format!("ask for at most {most}"))
                ),
            ));
        }
    }
    Ok(())
}
