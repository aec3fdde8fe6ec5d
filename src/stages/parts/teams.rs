//! What a team's members may do, in the cluster and in Google Cloud.

use std::collections::BTreeSet;

use super::compute_domains;
use crate::cloud::ClusterAt;
use crate::record::{Edge, ResourceId};
use crate::resources::google::iam::{Grant, Holder, MEMBER_ROLE};
use crate::resources::google::team_logs::{Filter, TeamLogs};
use crate::resources::kubernetes::k8s;
use crate::resources::{Desired, Ownership};
use crate::spec::Team;
use crate::stages::Inputs;

pub const RBAC: &str = "rbac.authorization.k8s.io";
const JOBS_ROLE: &str = "keelway-jobs";

/// Everyone in these teams, as RBAC knows them.
pub fn subjects<'a>(teams: impl Iterator<Item = &'a Team>) -> Vec<k8s::Subject> {
    let subject = |member: &String| {
        let (kind, email) = member.split_once(':')?;
        let kind = if kind == "group" { "Group" } else { "User" };
        Some(k8s!(Subject { api_group: RBAC, kind, name: email }))
    };
    let mut seen = BTreeSet::new();
    teams
        .flat_map(|team| &team.members)
        .filter(|member| seen.insert(*member))
        .filter_map(subject)
        .collect()
}

/// `inputs` are a team's.
pub fn access(inputs: &Inputs) -> Vec<Desired> {
    let subjects = subjects(inputs.team.into_iter());
    if subjects.is_empty() {
        return Vec::new();
    }
    let bind = |name: &str, kind: &str, role: &str| {
        let role_ref = k8s!(RoleRef { api_group: RBAC, kind, name: role });
        inputs.built_in(name, k8s!(RoleBinding { role_ref, subjects: subjects.clone() }))
    };
    let all = ["create", "delete", "get", "list", "patch", "update", "watch"];
    // Kubernetes' own `edit` knows no custom resources. Queues can only be read, or quota would mean nothing.
    let mut rules = vec![
        k8s!(PolicyRule {
            api_groups: ["ray.io"],
            resources: ["rayclusters", "rayjobs", "rayservices"],
            verbs: all
        }),
        k8s!(PolicyRule { api_groups: ["jobset.x-k8s.io"], resources: ["jobsets"], verbs: all }),
        k8s!(PolicyRule {
            api_groups: ["kueue.x-k8s.io"],
            resources: ["localqueues", "workloads"],
            verbs: ["get", "list", "watch"]
        }),
    ];
    rules.extend(compute_domains::are_needed(inputs).then(|| {
        k8s!(PolicyRule {
            api_groups: [compute_domains::GROUP],
            resources: ["computedomains"],
            verbs: all
        })
    }));
    let role = inputs.built_in(JOBS_ROLE, k8s!(Role { rules }));
    let jobs = bind(JOBS_ROLE, "Role", JOBS_ROLE).needs([role.id.clone()]);
    vec![role, jobs, bind("keelway-edit", "ClusterRole", "edit")]
}

fn members_of<'a>(teams: impl Iterator<Item = &'a Team>) -> BTreeSet<String> {
    teams.flat_map(|team| &team.members).map(|member| Grant::spelling_of(member)).collect()
}

pub fn project_grants(inputs: &Inputs) -> Vec<Desired> {
    let grant = |member| Grant::new(Holder::Project(inputs.project()), MEMBER_ROLE, member);
    let grants = members_of(inputs.spec.teams.iter()).into_iter().map(grant);
    grants.map(|grant| Desired::new(Ownership::Contribute, &grant, &())).collect()
}

/// `role` on a resource, for everyone in these teams.
pub fn grants<'a>(
    teams: impl Iterator<Item = &'a Team>,
    role: &str,
    on: Holder,
    (edge, its_id): (Edge, ResourceId),
) -> Vec<Desired> {
    let grant = |member| {
        let grant = Grant { is_listed: true, ..Grant::new(on.clone(), role, member) };
        Desired::new(Ownership::Contribute, &grant, &()).edge(edge, [its_id.clone()])
    };
    members_of(teams).into_iter().map(grant).collect()
}

/// None unless `inputs` are those of a team with members.
pub fn logs(inputs: &Inputs) -> Option<TeamLogs> {
    let team = inputs.team.filter(|team| !team.members.is_empty())?.name.to_string();
    Some(TeamLogs { project: inputs.project(), region: inputs.region(), team })
}

/// Its logs outlast its pods only in Cloud Logging.
pub fn log_access(inputs: &Inputs) -> Vec<Desired> {
    let Some(logs) = logs(inputs) else { return Vec::new() };
    let ClusterAt { location, name, .. } = inputs.cluster();
    let labels = [
        ("location", &*location),
        ("cluster_name", &name),
        ("namespace_name", inputs.namespace_name()),
    ];
    let terms = labels.map(|(key, value)| format!(" AND resource.labels.{key}={value:?}"));
    let copy = Desired::owned(
        &logs,
        &Filter(format!("resource.type=\"k8s_container\"{}", terms.concat())),
    );
    let readers = grants(
        inputs.team.into_iter(),
        "roles/logging.viewAccessor",
        Holder::Logs(logs),
        // Revoked first, or an undeleted bucket would bring them back.
        (Edge::Needs, copy.id.clone()),
    );
    [vec![copy], readers].concat()
}
