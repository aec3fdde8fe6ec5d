//! Rules for teams, and for what names one.

use super::common::{each, members, unique};
use super::names::{KUBERNETES_NAME, Shape};
use super::workloads;
use crate::catalog::{self, Accelerators};
use crate::spec::findings::Findings;
use crate::spec::wording::closest;
use crate::spec::{Kueue, Name, Registry, Spec, Team, path};

static MEMBER: Shape = Shape::new(
    "a member",
    r"^(user|group|serviceAccount):[-+._'A-Za-z0-9]+@[-.A-Za-z0-9]+\.[A-Za-z]+$",
    "write user:EMAIL, group:EMAIL or serviceAccount:EMAIL",
);

static SECURITY_GROUP: Shape = Shape::new(
    "the group that GKE looks in",
    r"^gke-security-groups@[-.a-z0-9]+\.[a-z]+$",
    "write gke-security-groups@DOMAIN, and make the teams' groups its members",
);

pub fn check(spec: &Spec, findings: &mut Findings) {
    if !spec.teams.is_empty() && spec.kueue.is_none() && findings.sound("kueue") {
        findings.report("teams", "teams share the cluster through Kueue", "add `kueue: {}`");
    }
    SECURITY_GROUP.check_given("cluster.securityGroup", &spec.cluster.security_group, findings);
    let teams = || each("teams", &spec.teams);
    unique(teams().map(|(at, team)| (path::key(&at, "name"), &*team.name)), findings);
    for (index, (at, team)) in teams().enumerate() {
        namespace(spec, &at, team, &spec.teams[..index], findings);
        members(&path::key(&at, "members"), &team.members, &MEMBER, findings);
        if &*team.name == "topology" {
            let cause = "the queue that schedules by topology has this name";
            findings.report(&path::key(&at, "name"), cause, "choose another name");
        }
        for pool in team.quota.keys() {
            let at = path::key(&path::key(&at, "quota"), pool);
            quota(spec, &at, pool, &spec.teams[..=index], findings);
        }
    }
    for (at, bucket) in each("storage.buckets", &spec.storage.buckets) {
        let [writers, readers] = ["teams", "readers"].map(|key| path::key(&at, key));
        named(
            spec,
            each(&writers, &bucket.teams).chain(each(&readers, &bucket.readers)).collect(),
            findings,
        );
    }
    for (at, volume) in each("storage.volumes", &spec.storage.volumes) {
        named(spec, each(&path::key(&at, "teams"), &volume.teams).collect(), findings);
    }
    mirror(spec, findings);
    for (at, ray) in each("ray", &spec.ray) {
        let (at, Some(team)) = (path::key(&at, "team"), &ray.team) else { continue };
        known(spec, &at, team, findings);
        queued_ray(spec, &at, findings);
    }
}

/// Whoever can push there chooses what runs in kube-system.
fn mirror(spec: &Spec, findings: &mut Findings) {
    let Some(mirror) = spec.image_mirror.as_ref().map(|mirror| mirror.of("")) else { return };
    let is_in = |registry: &Registry| {
        let (region, project) = (spec.location.region(), &spec.project);
        mirror.starts_with(&format!("{region}-docker.pkg.dev/{project}/{}/", registry.name))
    };
    if spec.storage.registries.iter().any(is_in)
        && spec.teams.iter().any(|team| !team.members.is_empty())
    {
        let cause = "teams' members can push to this registry, and so could replace the cluster's own software";
        findings.report("imageMirror", cause, "use a registry that is not in `storage.registries`");
    }
}

fn namespace(spec: &Spec, at: &str, team: &Team, earlier: &[Team], findings: &mut Findings) {
    let at = path::key(at, if team.namespace.is_some() { "namespace" } else { "name" });
    let name = team.namespace();
    let is_taken = |other: &Team| other.name != team.name && other.namespace() == name;
    let whose = match () {
        () if !KUBERNETES_NAME.check(&at, name, findings) => return,
        () if name == "default"
            || workloads::is_reserved(name)
            || name.starts_with("gke-")
            || name.starts_with("gmp-") =>
        {
            "the cluster's own"
        }
        () if name == spec.namespace() && findings.sound("name") => "the workspace's",
        () if earlier.iter().any(is_taken) => "another team's",
        () => return,
    };
    let remedy = "give the team another `namespace`";
    findings.report(&at, format!("the namespace {name} is {whose}"), remedy);
}

/// The last of `teams` is the one that is checked.
fn quota(spec: &Spec, at: &str, name: &str, teams: &[Team], findings: &mut Findings) {
    if !findings.sound("nodePools") {
        return;
    }
    let Some(pool) = spec.node_pools.iter().find(|pool| *pool.name == *name) else {
        if !spec.cluster.existing {
            let remedy =
                suggestion(name, spec.node_pools.iter().map(|pool| &*pool.name), "nodePools");
            findings.report(at, format!("no pool is named {name}"), remedy);
        }
        return;
    };
    let (chips, gpus) =
        (pool.tpus().map(|tpus| tpus.chips), pool.accelerator().map(|gpus| gpus.count));
    let Some(each) = chips.or(gpus).map(u64::from) else {
        // Such a machine type is misspelt or new, and has been reported.
        if matches!(
            catalog::accelerators(&pool.machine_type),
            Accelerators::BuiltInGpus | Accelerators::Tpus
        ) {
            return;
        }
        let remedy = "remove it; cores and memory are divided by `share`";
        return findings.report(at, format!("pool {name} has no GPUs or TPUs"), remedy);
    };
    let fixed =
        || teams.iter().filter_map(|team| team.quota.get(name)).map(|count| u64::from(*count));
    let (own, sum) = (fixed().next_back().unwrap_or(0), fixed().sum::<u64>());
    let nodes = pool.slice_hosts().unwrap_or(pool.nodes.max());
    let total = each * u64::from(nodes) * u64::from(pool.slice_count());
    let slice = each * u64::from(pool.slice_hosts().unwrap_or(1));
    if chips.is_some() && !own.is_multiple_of(slice) {
        let cause = format!("a slice of pool {name} has {slice} chips, and cannot be divided");
        findings.report(at, cause, format!("write a multiple of {slice}"));
    } else if sum > total {
        let cause = format!("the teams' quotas come to {sum}, and pool {name} has {total}");
        findings.report(at, cause, "lower them, or let the pool have more nodes");
    }
}

fn named(spec: &Spec, names: Vec<(String, &Name)>, findings: &mut Findings) {
    unique(names.iter().map(|(at, name)| (at.clone(), &***name)), findings);
    names.iter().for_each(|(at, name)| known(spec, at, name, findings));
}

fn known(spec: &Spec, at: &str, name: &Name, findings: &mut Findings) {
    if findings.sound("teams") && spec.teams.iter().all(|team| team.name != *name) {
        let remedy = suggestion(name, spec.teams.iter().map(|team| &*team.name), "teams");
        findings.report(at, format!("no team is named {name}"), remedy);
    }
}

fn suggestion<'a>(name: &str, known: impl Iterator<Item = &'a str>, list: &str) -> String {
    match closest(name, known) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None => format!("name one from `{list}`"),
    }
}

fn queued_ray(spec: &Spec, at: &str, findings: &mut Findings) {
    let Some(Kueue { version, .. }) = &spec.kueue else { return };
    if Kueue::is_before(version, Kueue::QUEUES_PODS) {
        let cause = format!("Kueue {version} cannot queue the pods of a Ray cluster");
        findings.report(
            at,
            cause,
            format!("use v0.{}.0 or later, or remove `team`", Kueue::QUEUES_PODS),
        );
    }
}
