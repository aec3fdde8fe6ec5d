//! Whether a Ray pod could ever start: on some node, and under its namespace's quota.

use serde_json::Value;

use super::pod::{self, Role};
use super::workers::{self, Placement};
use crate::record::PoolShape;
use crate::spec::Ray;
use crate::spec::requests::{CPU, MEMORY, Requests, STORAGE, in_words, thousandths};
use crate::stages::parts::allocatable::allocatable;
use crate::stages::queues::shares::Supply;
use crate::stages::queues::supplies;
use crate::stages::{Inputs, node_pools};

#[derive(PartialEq)]
pub struct Misfit {
    pub reason: String,
    pub remedy: String,
    /// There is no pool of the kind that it asks for, whatever its size.
    pub lacks_pool: bool,
    pub is_head: bool,
}

struct Pod {
    /// Such as "the head".
    name: String,
    role: Role,
    placement: Placement,
    template: Value,
    requests: Requests,
}

pub fn misfits(inputs: &Inputs, ray: &Ray) -> Vec<Misfit> {
    let inputs = &inputs.of_team(ray.team.as_ref());
    let workers = ray.workers.iter().map(|group| {
        (format!("worker group {}", group.name()), Role::Worker, Placement::of(inputs, group))
    });
    let head = ("the head".to_owned(), Role::Head, Placement::of_head(&ray.head));
    let misfit = |(name, role, placement): (String, Role, Placement)| {
        let template = pod::template(inputs, ray, role, &placement);
        let requests = pod::requests(&template, role);
        let pod = Pod { name, role, placement, template, requests };
        pod.on_nodes(inputs).or_else(|| pod.under_quota(inputs))
    };
    workers.chain([head]).filter_map(misfit).chain(beyond_the_queues(inputs, ray)).collect()
}

/// What its head takes of its queue's quota, if it is queued.
pub fn head_requests(inputs: &Inputs, ray: &Ray) -> Option<Requests> {
    let template = pod::template(inputs, ray, Role::Head, &Placement::of_head(&ray.head));
    pod::queue(inputs, Role::Head).map(|_| pod::requests(&template, Role::Head))
}

/// The workers that it always has, with its head, must fit what all the queues have together.
fn beyond_the_queues(inputs: &Inputs, ray: &Ray) -> Option<Misfit> {
    pod::queue(inputs, Role::Worker).filter(|_| !inputs.is_autopilot())?;
    let mut needs = Vec::from_iter(head_requests(inputs, ray).map(|head| (None, head, 1)));
    for group in &ray.workers {
        let placement = Placement::of(inputs, group);
        let requests =
            pod::requests(&pod::template(inputs, ray, Role::Worker, &placement), Role::Worker);
        let pods = u64::from(group.min) * u64::from(placement.hosts);
        let own_flavor = placement.accelerators.is_some()
            || placement
                .pool
                .as_ref()
                .is_some_and(|pool| pool.is_tainted() && !has_accelerators(pool));
        needs.push((placement.pool.filter(|_| own_flavor), requests, pods));
    }
    let all = supplies::all(inputs);
    let is_in = |supply: &Supply, pool: &Option<PoolShape>| match pool {
        Some(pool) => supplies::share_a_flavor(&supply.pool, pool),
        None => !supply.pool.is_tainted(),
    };
    let reason = needs.iter().find_map(|(pool, ..)| {
        let own = || all.iter().filter(|supply| is_in(supply, pool));
        let resource = own().next()?.resource;
        let has = [
            (resource, own().map(|supply| supply.whole.accelerators * 1000).sum::<u64>()),
            (CPU, own().map(|supply| supply.whole.general[0]).sum()),
            (MEMORY, own().map(|supply| supply.whole.general[1].saturating_mul(1000 << 20)).sum()),
        ];
        has.into_iter().find_map(|(resource, has)| {
            let here = needs.iter().filter(|(other, ..)| own().any(|supply| is_in(supply, other)));
            let asked = here.map(|(_, requests, pods)| requests.get(resource).saturating_mul(*pods)).fold(0, u64::saturating_add);
            let [asked_text, has_text] = [asked, has].map(|amount| in_words(resource, amount));
            let reason = format!("its workers' `min` takes {asked_text} of {}, and all the queues together have {has_text}", noun(resource));
            (has > 0 && asked > has).then_some(reason)
        })
    })?;
    let remedy = "lower `min`, or let the pool have more nodes".to_owned();
    Some(Misfit { reason, remedy, lacks_pool: false, is_head: false })
}

fn has_accelerators(pool: &PoolShape) -> bool {
    pool.gpus.is_some() || pool.tpus().is_some()
}

impl Pod {
    fn on_nodes(&self, inputs: &Inputs) -> Option<Misfit> {
        let (name, lacks_pool) = (&self.name, self.placement.misfit.is_some());
        let cause = self.placement.misfit.clone().or_else(|| self.lack_of_room(inputs))?;
        let mut remedy = format!("change what {name} asks for, or add a pool that fits it");
        if cause.contains(noun(STORAGE)) {
            remedy += "; a pool's `disk.sizeGb` or `localSsds` gives more for `ephemeralStorage`";
        }
        Some(Misfit {
            reason: format!("{name} fits no node: {cause}"),
            remedy,
            lacks_pool,
            is_head: self.role == Role::Head,
        })
    }

    /// What the nearest pool lacks, and why each pool that has the room is ruled out.
    fn lack_of_room(&self, inputs: &Inputs) -> Option<String> {
        if let Some(pool) = &self.placement.pool {
            return self.too_small(inputs, pool);
        }
        let mut pools = node_pools::shapes(inputs);
        pools.retain(|pool| pool.max_nodes > 0);
        let (open, closed): (Vec<_>, Vec<_>) =
            pools.iter().partition(|pool| self.exclusion(inputs, pool).is_none());
        // With no untainted pool, GKE may be making nodes by itself.
        if pools.iter().all(|pool| pool.queued || pool.is_tainted())
            || open.iter().any(|pool| self.shortages(inputs, pool).is_empty())
        {
            return None;
        }
        let nearest = open.into_iter().min_by_key(|pool| self.shortages(inputs, pool).len());
        let excluded = closed
            .into_iter()
            .filter(|pool| nearest.is_none() || self.shortages(inputs, pool).is_empty());
        let causes = nearest.and_then(|pool| self.too_small(inputs, pool)).into_iter();
        let causes = causes.chain(excluded.filter_map(|pool| self.exclusion(inputs, pool)));
        Some(causes.collect::<Vec<_>>().join("; "))
    }

    /// For a pod that names no pool, and so tolerates no taint.
    fn exclusion(&self, inputs: &Inputs, pool: &PoolShape) -> Option<String> {
        let name = &pool.name;
        if pool.queued {
            Some(workers::queued_pool(inputs, name))
        } else if pool.is_tainted() {
            Some(format!("pool {name} is tainted, and takes only workers that name it as `pool`"))
        } else {
            (self.role == Role::Head && pool.interruptible).then(|| {
                format!("pool {name} can have Spot or flex-start nodes, which a head stays off")
            })
        }
    }

    /// Each resource of which a node has too little, with what it has.
    fn shortages(&self, inputs: &Inputs, pool: &PoolShape) -> Vec<(&'static str, u64)> {
        let node = allocatable(inputs, pool);
        let is_known = node.millicpus > 0;
        let has = [
            is_known.then_some((CPU, node.millicpus)),
            is_known.then_some((MEMORY, node.memory_mib.saturating_mul(1000 << 20))),
            (pool.disk_gb > 0).then_some((STORAGE, node.disk_gib.saturating_mul(1000 << 30))),
        ];
        has.into_iter().flatten().filter(|(name, has)| self.requests.get(name) > *has).collect()
    }

    fn too_small(&self, inputs: &Inputs, pool: &PoolShape) -> Option<String> {
        let shortages = self.shortages(inputs, pool);
        let (asked, has): (Vec<_>, Vec<_>) =
            shortages.iter().map(|(name, has)| (self.asked(name), in_words(name, *has))).unzip();
        let (asked, has, pool) = (asked.join(" and "), has.join(" and "), &pool.name);
        (!shortages.is_empty())
            .then(|| format!("it asks for {asked}, but a node of pool {pool} has {has} for pods"))
    }

    fn asked(&self, resource: &str) -> String {
        let own = Requests::of_container(&self.template["spec"]["containers"][0]).get(resource);
        let [own, total] = [own, self.requests.get(resource)].map(|sum| in_words(resource, sum));
        let sidecars =
            if own == total { String::new() } else { format!(" ({total} with sidecars)") };
        format!("{own} of {}{sidecars}", noun(resource))
    }

    fn under_quota(&self, inputs: &Inputs) -> Option<Misfit> {
        let quota = &inputs.spec.workspace.as_ref().filter(|_| inputs.team.is_none())?.quota;
        let annotations = &self.template["metadata"]["annotations"];
        // Autopilot gives every container its limits.
        let has_sidecar = annotations["gke-gcsfuse/volumes"] == "true" && !inputs.is_autopilot();
        let (cause, remedy) = quota.iter().find_map(|(key, most)| {
            let resource = match key.split_once('.') {
                Some(("requests", resource) | ("limits", resource @ (CPU | MEMORY))) => resource,
                _ => key.as_str(),
            };
            let is_unlimited = annotations[format!("gke-gcsfuse/{resource}-limit")].is_null();
            if key.starts_with("limits.") && resource != key && has_sidecar && is_unlimited {
                let cause = format!("{key} demands a limit, and the bucket's sidecar has none");
                return Some((cause, format!("set its `fuseSidecar.{resource}`")));
            }
            (self.requests.get(resource) > thousandths(most.value())).then(|| {
                let cause = format!("it asks for {}, but {key} is {most}", self.asked(resource));
                (cause, "raise the quota, or ask for less".to_owned())
            })
        })?;
        let reason = format!("workspace.quota would never admit {}: {cause}", self.name);
        Some(Misfit { reason, remedy, lacks_pool: false, is_head: self.role == Role::Head })
    }
}

fn noun(resource: &str) -> &str {
    match resource {
        CPU => "CPU",
        STORAGE => "ephemeral storage",
        other => other,
    }
}
