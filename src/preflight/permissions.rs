//! Whether the caller may make what is new, and remove it again. Only the project's policy is
//! asked, so the lack of a right that can come from elsewhere is a warning.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::cloud::{Fault, Google};
use crate::record::{Check, Failure, Record, ResourceId};
use crate::resources::{
    Desired, GKE_ADMIN, Kind, Ownership, PermissionCheck, Permissions, When, handlers,
};
use crate::spec::wording::comma_list;
use crate::spec::{Endpoint, Spec};
use crate::stages::{self, Inputs, Report};

/// What preflight reads, and what tells it of running work.
const OF_PREFLIGHT: Permissions = &[
    ("binaryauthorization.policy", "get"),
    ("cloudquotas.quotas", "get"),
    ("compute.acceleratorTypes", "get"),
    ("compute.machineTypes", "get"),
    ("compute.projects", "get"),
    ("compute.regions", "get"),
    ("compute.reservationBlocks", "get"),
    ("compute.reservationSubBlocks", "get"),
    ("compute.reservations", "get"),
    ("compute.routers", "list"),
    ("container.clusters", "list"),
    ("container.deployments", "list"),
    ("container.jobs", "list"),
    ("container.nodes", "list"),
    ("container.pods", "list"),
    ("container.services", "proxy"),
    ("monitoring.dashboards", "list"),
    ("orgpolicy.policy", "get"),
    ("resourcemanager.projects", "get"),
];

/// All that Keelway may need in a target project.
pub fn all_permissions() -> BTreeSet<String> {
    let rows = handlers().flat_map(|handler| handler.permissions).chain(OF_PREFLIGHT);
    rows.flat_map(|(on, verbs)| verbs.split(' ').map(move |verb| format!("{on}.{verb}"))).collect()
}

/// What this revision will create, for all that the record shows.
pub fn to_be_made(inputs: &Inputs) -> impl Iterator<Item = Arc<Desired>> {
    to_be_added(inputs).into_iter().filter(|desired| desired.ownership == Ownership::Own)
}

/// With grants, and with what deployments share.
fn to_be_added(inputs: &Inputs) -> Vec<Arc<Desired>> {
    let is_new = |desired: &&Arc<Desired>| {
        desired.ownership != Ownership::Borrow && !inputs.inventory.contains_key(&desired.id)
    };
    stages::graph(inputs).iter().filter(is_new).cloned().collect()
}

/// With what any call to the cluster's Kubernetes API takes.
fn checks_of(desired: &Desired, spec: &Spec) -> Vec<PermissionCheck> {
    let Some(mut declared) = desired.declaration.clone() else { return Vec::new() };
    if declared.api.is_none() && spec.makes_cluster() {
        declared = declared.checks(When::InCluster, "container.namespaces.create", GKE_ADMIN);
    }
    if declared.api.is_none() && spec.cluster.endpoint == Endpoint::Gateway {
        declared =
            declared.checks(When::Perhaps, "gkehub.gateway.patch", "roles/gkehub.gatewayEditor");
    }
    declared.checks
}

/// Each permission once, for the first resource that needs it most.
fn all_checks(inputs: &Inputs) -> BTreeMap<&'static str, (PermissionCheck, ResourceId)> {
    let (cluster, new) = (inputs.cluster().id(), to_be_added(inputs));
    let is_cluster_new = new.iter().any(|desired| desired.id == cluster);
    let mut all = BTreeMap::new();
    for desired in new {
        for mut check in checks_of(&desired, inputs.spec) {
            if check.when == When::InCluster && is_cluster_new {
                check.when = When::ToCreate;
            }
            let kept = all.entry(check.permission).or_insert((check, desired.id.clone()));
            if check.when < kept.0.when {
                *kept = (check, desired.id.clone());
            }
        }
    }
    all
}

pub async fn check(google: &Google, record: &Record, report: &mut Report) {
    let needs = all_checks(&Inputs { choices: &report.choices, ..Inputs::of(record) });
    if needs.is_empty() {
        return;
    }
    let project = &record.spec().project;
    let lacking = lacking(google, project, needs.keys().copied().collect()).await;
    let mut advice: BTreeMap<(When, &str), BTreeSet<&str>> = BTreeMap::new();
    for permission in report.read(Check::Permissions, "permissions", lacking).unwrap_or_default() {
        let Some((PermissionCheck { when, role, .. }, id)) = needs.get(permission) else {
            continue;
        };
        // What is adopted may exist already.
        let when = if record.adopts() { When::Perhaps.max(*when) } else { *when };
        if when != When::ToCreate {
            advice.entry((when, role)).or_default().insert(permission);
            continue;
        }
        let remedy = format!(
            "grant that permission in {project} to the account that runs Keelway, as {role} does"
        );
        let problem = Failure::new(id, format!("the caller lacks {permission}"), remedy);
        report.refuse(Check::Permissions, problem.gap(permission, "no role with it"));
    }
    for ((when, role), permissions) in advice {
        let consequence = match when {
            When::ToDestroy => "which a destroy may need",
            When::InCluster => "so it needs the same from the cluster's RBAC",
            When::ToCreate | When::Perhaps => "which this deploy may need",
        };
        let permissions = comma_list(permissions);
        let warning =
            format!("in {project} the caller lacks {permissions}, {consequence}; {role} has that");
        report.warn(Check::Permissions, warning);
    }
}

pub async fn lacking(
    google: &Google,
    project: &str,
    mut permissions: Vec<&'static str>,
) -> Result<Vec<&'static str>, Fault> {
    let test = google.projects().await?.test_iam_permissions();
    let test =
        test.set_resource(format!("projects/{project}")).set_permissions(permissions.clone());
    let granted = test.send().await?.permissions;
    permissions.retain(|permission| !granted.iter().any(|granted| granted == permission));
    Ok(permissions)
}
