//! What each team gets, and what keeps it from getting that.

use crate::record::{Failure, Record, ResourceId};
use crate::resources::Kind;
use crate::resources::kubernetes::namespace::Namespace;
use crate::resources::kubernetes::object::ObjectKind;
use crate::spec::{Kueue, Ray};
use crate::stages::isolation::pod_security;
use crate::stages::parts::pods::GPU;
use crate::stages::queues::shares::Supply;
use crate::stages::queues::{Flavors, has_default_queue, shares, supplies};
use crate::stages::{Inputs, Report};

pub fn check(record: &Record, report: &mut Report) {
    let choices = report.choices.clone();
    let inputs = Inputs { choices: &choices, ..Inputs::of(record) };
    report.problems.extend(inputs.tenants().filter_map(|tenant| handed_over(&tenant)));
    report.problems.extend(ray_in_default_queue(&inputs));
    report.problems.extend(inputs.spec.ray.iter().filter_map(|ray| unconfined(&inputs, ray)));
    if inputs.choices.existing_cluster.is_some() {
        report.problems.extend(unmet_quotas(&inputs));
    }
    if !inputs.spec.teams.is_empty() {
        describe_shares(&inputs, report);
        report.warnings.extend(inputs.tenants().flat_map(|tenant| gaps(&tenant)));
    }
}

fn describe_shares(inputs: &Inputs, report: &mut Report) {
    let all = supplies::all(inputs);
    let has_accelerators = all.iter().any(|supply| supply.whole.accelerators > 0);
    let flavors = Flavors::of(inputs, &all);
    if has_accelerators && !flavors.have_own_cores {
        report.warnings.push(
            "a team that borrows cores cannot take back its accelerators, unless Kueue is v0.19.2 or later and Keelway installed it".to_owned(),
        );
    }
    let portions = shares::divide(&inputs.spec.teams, &all);
    for (team, portions) in inputs.spec.teams.iter().zip(portions.iter().skip(1)) {
        let own = supplies::accelerators_of(&inputs.of_team(Some(&team.name)));
        let mut pools = Vec::from_iter(
            all.iter().map(|Supply { pool, resource, .. }| (pool.stated_name(), *resource)),
        );
        pools.dedup();
        let mut parts = Vec::from_iter(pools.into_iter().filter_map(|(pool, resource)| {
            let count = own.get(pool).filter(|count| **count > 0)?;
            Some(format!(
                "{count} {} in pool {pool}",
                if resource == GPU { "GPUs" } else { "TPU chips" }
            ))
        }));
        let asks_for_none = team.share == 0
            || all.iter().all(|supply| {
                supply.resource.is_empty() || team.quota.contains_key(supply.pool.stated_name())
            });
        if parts.is_empty() && has_accelerators && !asks_for_none {
            let warning = "gets no GPUs or TPUs of its own, as there are too few to go round, and can only borrow";
            report.warnings.push(format!("team/{} {warning}", team.name));
        }
        // None are known before the machines can be looked up.
        let millicpus = flavors.general.part_of(portions).general[0];
        parts.extend((millicpus > 0).then(|| format!("{:.1} cores", millicpus as f64 / 1000.0)));
        report.notes.extend(
            (!parts.is_empty()).then(|| format!("Team {} gets {}", team.name, parts.join(", "))),
        );
    }
}

fn gaps(tenant: &Inputs) -> Vec<String> {
    let Some(team) = tenant.team else { return Vec::new() };
    let cluster = &tenant.spec.cluster;
    let has_groups = team.members.iter().any(|member| member.starts_with("group:"));
    let gaps = [
        (
            has_groups && cluster.security_group.is_none() && !cluster.existing,
            "its `group:` members get no rights in the cluster without cluster.securityGroup",
        ),
        (
            !has_default_queue(tenant),
            "this Kueue does not queue its work without the label, so such work is refused accelerators",
        ),
    ];
    gaps.into_iter()
        .filter(|(holds, _)| *holds)
        .map(|(_, gap)| format!("team/{}: {gap}", team.name))
        .collect()
}

fn unconfined(inputs: &Inputs, ray: &Ray) -> Option<Failure> {
    let tenant = inputs.of_team(ray.team.as_ref());
    let team = tenant.team.filter(|team| !team.privileged)?;
    ray.security_context.as_ref().filter(|context| !pod_security::allows(context))?;
    let reason = format!(
        "its securityContext goes beyond Pod Security's baseline, so team {} could start none of its pods",
        team.name
    );
    let remedy = "remove that setting, or give the team `privileged: true`";
    Some(Failure::new(&tenant.object_id(ObjectKind::RayCluster, &ray.name), reason, remedy))
}

/// Kueue would take the Ray cluster as a whole, and refuses one that autoscales.
fn ray_in_default_queue(inputs: &Inputs) -> Option<Failure> {
    let takes_all = inputs.spec.kueue.as_ref()?.queue == Kueue::DEFAULT_QUEUE
        && inputs.choices.own_kueue.is_none();
    let is_new = |id: &ResourceId| !inputs.inventory.get(id).is_some_and(|entry| entry.was_ready);
    let mut rays =
        inputs.spec.ray.iter().map(|ray| inputs.object_id(ObjectKind::RayCluster, &ray.name));
    let id = rays.find(|id| takes_all && is_new(id) && inputs.choices.adopted.kueue.is_none())?;
    let reason = "a queue called `default` takes every Ray cluster, and the cluster's own Kueue would refuse this one";
    Some(Failure::new(&id, reason, "give kueue.queue another name"))
}

/// The removal of its old holder would delete it under the new one.
fn handed_over(tenant: &Inputs) -> Option<Failure> {
    let (id, name) = (tenant.namespace().id(), tenant.namespace_name());
    let (holder, _) = tenant.inventory.iter().find(|(other, entry)| {
        **other != id && entry.locator.kind == Namespace::KIND && entry.locator.at["name"] == name
    })?;
    let reason = format!("the namespace {name} belongs to {holder}, and cannot change hands");
    Some(Failure::new(&id, reason, "keep the old name, or choose another namespace"))
}

fn unmet_quotas(inputs: &Inputs) -> Vec<Failure> {
    let mut problems = Vec::new();
    for team in &inputs.spec.teams {
        let given = supplies::accelerators_of(&inputs.of_team(Some(&team.name)));
        for (pool, asked) in &team.quota {
            let given = given.get(pool).copied().unwrap_or(0);
            let reason = format!("pool {pool} does not have its quota, in whole GPUs or slices");
            let remedy = "check the pool's name and size, and the other teams' quotas";
            let failure = Failure::new(&ResourceId::new("team", &team.name), reason, remedy);
            problems.extend((given != u64::from(*asked)).then(|| failure.gap(asked, given)));
        }
    }
    problems
}
