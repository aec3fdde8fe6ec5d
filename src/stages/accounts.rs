//! Service accounts, their project roles, and Google's agents' use of the key.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::definition::CLEARED;
use super::parts::identity::{self, grant};
use super::parts::{teams, volumes};
use super::{Definition, Inputs, tensorboard};
use crate::cloud::Api;
use crate::events::Milestone;
use crate::record::{Edge, ResourceId};
use crate::resources::google::iam::{Account, AccountConfig, AllowedMembers, Holder};
use crate::resources::google::key_access::Agent;
use crate::resources::{Desired, Kind, When};

pub const STAGE: Definition =
    Definition::new(CLEARED, Milestone::AccountsReady, Duration::from_mins(20), desired);

/// Enough to write logs and metrics, and to pull the project's own images.
const NODE_ROLES: [&str; 2] =
    ["roles/container.defaultNodeServiceAccount", "roles/artifactregistry.reader"];

fn desired(inputs: &Inputs) -> Vec<Desired> {
    let spec = inputs.spec;
    let owned = |account: &Account, purpose: &str, users: Option<AllowedMembers>| {
        let users = users.filter(|_| !is_adopted(inputs, &account.id()));
        let config = AccountConfig { display_name: format!("{purpose} of {}", spec.name), users };
        Desired { changes_access: true, ..Desired::owned(account, &config) }
    };
    let project_role = |role, to: &Account| grant(Holder::Project(inputs.project()), role, to);
    let (mut accounts, mut grants) = (Vec::new(), Vec::new());
    if spec.has_nodes() {
        let nodes = inputs.node_account();
        accounts.push(match spec.cluster.node_account {
            Some(_) => Desired::borrowed(&nodes),
            // Whoever makes pools must be let act as it, which its users may grant here.
            // A new one has no roles, and no policy of its own.
            None => owned(&nodes, "Nodes", None).declaring(|declared| {
                declared
                    .checks(
                        When::ToCreate,
                        "iam.serviceAccounts.actAs",
                        "roles/iam.serviceAccountUser",
                    )
                    .checks(
                        When::ToCreate,
                        "resourcemanager.projects.setIamPolicy",
                        "roles/resourcemanager.projectIamAdmin",
                    )
            }),
        });
        grants.extend(NODE_ROLES.map(|role| project_role(role, &nodes)));
        if spec.streams_images() {
            // Without it, a pod whose image is streamed does not start.
            grants.push(project_role("roles/serviceusage.serviceUsageConsumer", &nodes));
        }
    }
    if spec.has_workspace() && spec.monitoring.grafana.is_some() {
        let viewer = project_role("roles/monitoring.viewer", &inputs.workload_account());
        grants.push(viewer.declaring(|declared| declared.enables(["monitoring"])));
    }
    for tenant in inputs.tenants().filter(|_| spec.has_workspace()) {
        let (own, team) = (tenant.workload_account(), tenant.team.map(|team| &team.name));
        let purpose = team.map_or("Workloads".to_owned(), |name| format!("Team {name}"));
        let users = identity::sole_user(&tenant, &tenant.kubernetes_account());
        accounts.push(match is_existing(&tenant) {
            true => Desired::borrowed(&own),
            false => owned(&own, &purpose, Some(users)),
        });
        if spec.ray.iter().any(|ray| ray.cloud_sql.is_some() && ray.team.as_ref() == team) {
            let client = project_role("roles/cloudsql.client", &own);
            grants.push(client.declaring(|declared| declared.enables(["sqladmin"])));
        }
    }
    if let Some(account) = tensorboard::google_account(inputs) {
        let users = identity::sole_user(inputs, tensorboard::WEB.name);
        accounts.push(owned(&account, "TensorBoard", Some(users)));
    }
    grants.extend(teams::project_grants(inputs));
    // Each waits for the accounts of them all, so that the project's policy is written once.
    let named: BTreeSet<ResourceId> =
        grants.iter().flat_map(|grant| grant.meta.edges.needs()).cloned().collect();
    let grants = grants.into_iter().map(|grant| grant.edge(Edge::CreateAfter, named.clone()));
    accounts.into_iter().chain(grants).chain(key_users(inputs)).collect()
}

/// For what the cluster's stage and later ones make.
fn key_users(inputs: &Inputs) -> impl Iterator<Item = Desired> {
    let spec = inputs.spec;
    let for_secrets =
        spec.makes_cluster().then_some(Agent::new(Api::Container, "container-engine-robot"));
    let for_disks = spec.has_nodes().then_some(Agent::new(Api::Compute, "compute-system"));
    let agents = for_secrets
        .into_iter()
        .chain(for_disks)
        .chain(spec.storage.volumes.iter().filter_map(volumes::agent));
    let all = agents.filter_map(|agent| inputs.key_access(agent));
    BTreeMap::from_iter(all.map(|access| (access.id.clone(), access))).into_values()
}

fn is_existing(tenant: &Inputs) -> bool {
    let workspace = tenant.spec.workspace.as_ref();
    tenant.team.is_none()
        && (workspace.is_some_and(|workspace| workspace.account.existing)
            || tenant.choices.adopted.workload_account == Some(tenant.workload_account().email()))
}

/// Who had access to it before it was adopted is not known, so nobody there counts as added.
pub(super) fn is_adopted(inputs: &Inputs, id: &ResourceId) -> bool {
    inputs.inventory.get(id).is_some_and(|entry| entry.adopted.is_some())
}

/// The accounts that Keelway makes for pods.
pub(super) fn of_workloads(inputs: &Inputs) -> Vec<Account> {
    let tenants =
        inputs.tenants().filter(|tenant| inputs.spec.has_workspace() && !is_existing(tenant));
    let all =
        tenants.map(|tenant| tenant.workload_account()).chain(tensorboard::google_account(inputs));
    all.filter(|account| !is_adopted(inputs, &account.id())).collect()
}
