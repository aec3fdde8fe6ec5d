//! Which pool a job runs on, and in what shape.

use std::time::Duration;

use super::error::{JobError, refused};
use super::request::Request;
use super::sizing;
use crate::catalog::{self, Chip, FAMILIES, NcclPlugin};
use crate::resources::kubernetes::k8s;
use crate::spec::wording::{closest, one_of, quote};
use crate::stages::parts::pods::{GPU, TPU};
use crate::stages::profiles::{FastNetwork, Pool, Profile};
use crate::stages::queues::supplies::hosts;

/// How long GKE lets queued nodes live.
pub const LONGEST_QUEUED_RUN: Duration = Duration::from_hours(7 * 24);

pub struct Placement<'a> {
    /// None on Autopilot.
    pub pool: Option<&'a Pool>,
    /// The pools that its pods may land on. Empty for any.
    pub pool_names: Vec<&'a str>,
    /// On Autopilot.
    pub gpu_model: Option<&'static str>,
    /// In each slice.
    pub hosts: u32,
    pub slices: u32,
    /// The resource, and how many each pod has.
    pub accelerators: Option<(&'static str, u32)>,
    pub resources: k8s::ResourceRequirements,
}

impl<'a> Placement<'a> {
    pub fn pods(&self) -> u32 {
        self.hosts.saturating_mul(self.slices)
    }

    pub fn count(&self, resource: &str) -> u32 {
        self.accelerators.filter(|(own, _)| *own == resource).map_or(0, |(_, count)| count)
    }

    pub fn total_accelerators(&self) -> u64 {
        self.accelerators.map_or(0, |(_, count)| u64::from(count) * u64::from(self.pods()))
    }

    /// Only a pod that has all of its node's GPUs can have their NICs.
    pub fn network(&self) -> Option<&'a FastNetwork> {
        self.pool.filter(|pool| pool.shape.gpu_count() == self.count(GPU))?.network.as_ref()
    }

    pub fn needs_compute_domain(&self) -> bool {
        self.hosts > 1 && self.network().is_some_and(|network| network.plugin == NcclPlugin::GibArm)
    }

    pub fn choose(profile: &'a Profile, request: &Request) -> Result<Self, JobError> {
        let mut placement =
            if profile.is_autopilot { on_autopilot(request)? } else { on_pools(profile, request)? };
        let (pods, resources) = (placement.pods(), &mut placement.resources);
        for bounds in [&mut resources.requests, &mut resources.limits] {
            bounds.get_or_insert_default().extend(k8s::quantities(placement.accelerators));
        }
        sizing::fit_namespace(profile, resources, pods)?;
        Ok(placement)
    }
}

fn resource_of(pool: &Pool) -> Option<(&'static str, u32)> {
    let tpus = pool.shape.tpus().map(|tpus| (TPU, tpus.chips));
    tpus.or(pool.shape.gpus.as_ref().map(|gpus| (GPU, gpus.count)))
}

fn names<'a>(pools: impl IntoIterator<Item = &'a Pool>) -> String {
    let mut names = Vec::from_iter(pools.into_iter().map(|pool| pool.shape.stated_name()));
    names.dedup();
    one_of(names)
}

/// Of equal slices, only the first.
fn candidates<'a>(profile: &'a Profile, request: &Request) -> Result<Vec<&'a Pool>, JobError> {
    let (asked, all) = (&request.asked, &profile.pools);
    if let Some(name) = &asked.pool {
        let is_it = |pool: &&Pool| pool.shape.name == *name || pool.shape.stated_name() == name;
        let found = all.iter().find(is_it).map(|pool| vec![pool]);
        return found.ok_or_else(|| {
            let near = closest(name, all.iter().map(|pool| &*pool.shape.name));
            refused(
                format!("there is no pool {}", quote(name)),
                format!("give --pool {}", near.map_or(names(all), str::to_owned)),
            )
        });
    }
    let has_accelerators = all.iter().any(|pool| resource_of(pool).is_some());
    let (wanted, sort): (&[Option<&str>], _) = match (asked.gpus, asked.slices) {
        (Some(1..), _) => (&[Some(GPU)], "GPU"),
        (_, Some(_)) => (&[Some(TPU)], "TPU"),
        (None, None) if has_accelerators => (&[Some(GPU), Some(TPU)], "accelerator"),
        _ => (&[None], "untainted CPU"),
    };
    let suits = |pool: &&Pool| {
        let resource = resource_of(pool).map(|(resource, _)| resource);
        wanted.contains(&resource)
            && pool.group == pool.shape.name
            && (resource.is_some() || !pool.shape.is_tainted())
    };
    let found = Vec::from_iter(all.iter().filter(suits));
    match found.is_empty() {
        true => Err(refused(
            format!("the cluster has no {sort} pool"),
            format!("give --pool {} in place of --gpus or --slices", names(all)),
        )),
        false => Ok(found),
    }
}

fn on_pools<'a>(profile: &'a Profile, request: &Request) -> Result<Placement<'a>, JobError> {
    let (mut fits, mut causes, mut remedies) = (Vec::new(), Vec::new(), Vec::new());
    let candidates = candidates(profile, request)?;
    for pool in &candidates {
        match on_pool(profile, request, pool) {
            Ok(placement) => fits.push(placement),
            Err(JobError::Refused { cause, remedy }) if candidates.len() > 1 => {
                causes.push(cause);
                remedies.push(format!("with --pool {}, {remedy}", pool.shape.name));
            }
            Err(error) => return Err(error),
        }
    }
    match &fits[..] {
        [] => Err(refused(causes.join("; "), remedies.join("; or "))),
        // CPU pools share one quota, and the scheduler chooses among them.
        [first, _, ..] if first.accelerators.is_some() => Err(refused(
            "more than one pool fits this job",
            format!(
                "give --pool {}, or --gpus 0 for no accelerator",
                names(fits.iter().filter_map(|fit| fit.pool))
            ),
        )),
        _ => Ok(fits.swap_remove(0)),
    }
}

fn on_pool<'a>(
    profile: &'a Profile,
    request: &Request,
    pool: &'a Pool,
) -> Result<Placement<'a>, JobError> {
    let (asked, name, resource) = (&request.asked, &pool.shape.name, resource_of(pool));
    let group = profile.pools.iter().filter(|other| other.group == pool.group);
    let mut pool_names = Vec::from_iter(group.map(|other| &*other.shape.name));
    if pool.shape.max_nodes == 0 {
        return Err(refused(
            format!("pool {name} can have no nodes"),
            "have its `nodes` raised in the spec",
        ));
    }
    if pool.shape.gpus.is_none() && asked.gpus.is_some_and(|gpus| gpus > 0 || resource.is_some()) {
        return Err(refused(format!("pool {name} has no GPUs"), "leave --gpus out"));
    }
    let (hosts, slices, count) = match resource {
        Some((TPU, chips)) => {
            let (hosts, slices) = slices(request, pool, pool_names.len())?;
            (hosts, slices, chips)
        }
        _ if asked.slices.is_some() => {
            return Err(refused(
                format!("pool {name} has no TPUs"),
                "give --nodes in place of --slices",
            ));
        }
        _ => (nodes(request, pool)?, 1, gpus(request, pool)?),
    };
    if pool.shape.queued && request.timeout().is_some_and(|timeout| timeout > LONGEST_QUEUED_RUN) {
        return Err(refused(
            format!("the queued nodes of pool {name} live for 7 days at most"),
            "give --timeout 7d",
        ));
    }
    if resource.is_none() && asked.pool.is_none() {
        pool_names.clear();
    }
    Ok(Placement {
        pool: Some(pool),
        pool_names,
        gpu_model: None,
        hosts,
        slices,
        accelerators: resource.map(|(resource, _)| (resource, count)),
        resources: sizing::on_pool(profile, asked, pool, resource.map(|(_, all)| (count, all)))?,
    })
}

fn nodes(request: &Request, pool: &Pool) -> Result<u32, JobError> {
    match (request.asked.nodes.unwrap_or(1), pool.shape.max_nodes) {
        (nodes, most) if nodes > most => Err(refused(
            format!("it asks for {nodes} nodes, and pool {} can have {most}", pool.shape.name),
            format!("give --nodes {most}"),
        )),
        (nodes, _) => Ok(nodes),
    }
}

fn gpus(request: &Request, pool: &Pool) -> Result<u32, JobError> {
    let (name, on_node) = (&pool.shape.name, pool.shape.gpu_count());
    match request.asked.gpus.unwrap_or(on_node) {
        0 if on_node > 0 => Err(refused(
            format!("pool {name} is only for jobs with GPUs"),
            "leave out --pool, or give --gpus 1",
        )),
        gpus if gpus > on_node => {
            let total = gpus.saturating_mul(request.asked.nodes.unwrap_or(1));
            let nodes = total.div_ceil(on_node.max(1)).min(pool.shape.max_nodes);
            Err(refused(
                format!(
                    "--gpus is for each node, and {gpus} fit no node of pool {name}, which has {on_node}"
                ),
                format!("give --nodes {nodes} --gpus {on_node}"),
            ))
        }
        gpus => Ok(gpus),
    }
}

/// The hosts of one, and how many. `most` is how many equal ones the cluster has.
fn slices(request: &Request, pool: &Pool, most: usize) -> Result<(u32, u32), JobError> {
    let (name, hosts, slices) =
        (&pool.shape.name, hosts(&pool.shape), request.asked.slices.unwrap_or(1));
    if request.asked.nodes.is_some_and(|nodes| nodes != hosts) {
        return Err(refused(
            format!("a job takes whole slices, and the hosts in one of pool {name} number {hosts}"),
            "leave --nodes out",
        ));
    }
    if slices as usize > most {
        let cause = match hosts {
            1 => format!("the slices of pool {name} have one host, and such slices cannot join"),
            _ => {
                format!("it asks for {slices} slices, and the cluster has {most} like pool {name}")
            }
        };
        return Err(refused(cause, format!("give --slices {most}")));
    }
    Ok((hosts, slices))
}

fn on_autopilot<'a>(request: &Request) -> Result<Placement<'a>, JobError> {
    let asked = &request.asked;
    let models =
        || FAMILIES.iter().filter(|family| family.chip == Chip::Gpu).map(|family| family.model);
    let family = asked
        .pool
        .as_deref()
        .and_then(catalog::family_of_model)
        .filter(|family| family.chip == Chip::Gpu);
    let gpus = asked.gpus.unwrap_or(u32::from(asked.pool.is_some()));
    if asked.slices.is_some()
        || family.is_some() != (gpus > 0)
        || family.is_some() != asked.pool.is_some()
    {
        let remedy = format!(
            "for GPUs give --pool {}; for CPUs give no --pool, --gpus or --slices",
            one_of(models())
        );
        return Err(refused(
            "an Autopilot cluster has no pools, so a job names a model of GPU or nothing",
            remedy,
        ));
    }
    Ok(Placement {
        pool: None,
        pool_names: Vec::new(),
        gpu_model: family.map(|family| family.model),
        hosts: asked.nodes.unwrap_or(1),
        slices: 1,
        accelerators: family.map(|_| (GPU, gpus)),
        resources: sizing::on_autopilot(asked),
    })
}
