//! Whether the caller may make what is new. Rights that can come from elsewhere than the project,
//! such as from a subnet or from Kubernetes' own roles, are left out.

use std::collections::BTreeMap;

use super::Review;
use crate::cloud::{ClusterAt, Fault, Google};
use crate::record::{Check, Failure, Record, ResourceId};
use crate::resources::account::Account;
use crate::resources::address::Address;
use crate::resources::bucket::Bucket;
use crate::resources::dashboard::Dashboard;
use crate::resources::firewall::Firewall;
use crate::resources::nat::Nat;
use crate::resources::network::Network;
use crate::resources::peering::Peering;
use crate::resources::placement::Policy;
use crate::resources::pool::Pool;
use crate::resources::registry::Registry;
use crate::resources::subnet::Subnet;
use crate::resources::{Claim, Kind, Wanted};
use crate::stages::{Inputs, all_wanted};

const NETWORK_ADMIN: &str = "roles/compute.networkAdmin";
const CLUSTER_ADMIN: &str = "roles/container.clusterAdmin";

/// A kind, a permission that making one takes, and a role that has it.
const TO_CREATE: &[(&str, &str, &str)] = &[
    (Account::KIND, "iam.serviceAccounts.create", "roles/iam.serviceAccountAdmin"),
    (Address::KIND, "compute.globalAddresses.create", NETWORK_ADMIN),
    (Bucket::KIND, "storage.buckets.create", "roles/storage.admin"),
    (ClusterAt::KIND, "container.clusters.create", CLUSTER_ADMIN),
    (Dashboard::KIND, "monitoring.dashboards.create", "roles/monitoring.dashboardEditor"),
    (Firewall::KIND, "compute.firewalls.create", "roles/compute.securityAdmin"),
    (Nat::KIND, "compute.routers.create", NETWORK_ADMIN),
    (Network::KIND, "compute.networks.create", NETWORK_ADMIN),
    (Peering::KIND, "servicenetworking.services.addPeering", NETWORK_ADMIN),
    (Policy::KIND, "compute.resourcePolicies.create", "roles/compute.admin"),
    (Pool::KIND, "container.clusters.update", CLUSTER_ADMIN),
    (Registry::KIND, "artifactregistry.repositories.create", "roles/artifactregistry.admin"),
    (Subnet::KIND, "compute.subnetworks.create", NETWORK_ADMIN),
];

/// A new account of the nodes has no roles, and no policy of its own.
const FOR_NEW_NODE_ACCOUNT: [(&str, &str); 2] = [
    ("iam.serviceAccounts.actAs", "roles/iam.serviceAccountUser"),
    ("resourcemanager.projects.setIamPolicy", "roles/resourcemanager.projectIamAdmin"),
];

/// What this revision will create, for all that the record shows.
pub fn to_be_made(inputs: &Inputs) -> impl Iterator<Item = Wanted> {
    let wanted = all_wanted(inputs).into_iter();
    wanted.filter(|it| it.claim == Claim::Own && !inputs.inventory.contains_key(&it.id))
}

pub async fn check(google: &Google, record: &Record, review: &mut Review) {
    let inputs = Inputs { choices: &review.choices, ..Inputs::of(record) };
    let mut needs: BTreeMap<&str, (ResourceId, &str)> = BTreeMap::new();
    for wanted in to_be_made(&inputs) {
        let own = TO_CREATE.iter().filter(|(kind, ..)| *kind == wanted.locator.kind);
        let more =
            FOR_NEW_NODE_ACCOUNT.into_iter().filter(|_| wanted.id == inputs.node_account().id());
        for (permission, role) in own.map(|(_, permission, role)| (*permission, *role)).chain(more)
        {
            needs.entry(permission).or_insert((wanted.id.clone(), role));
        }
    }
    if needs.is_empty() {
        return;
    }
    let project = &record.spec().project;
    let lacking = lacking(google, project, needs.keys().copied().collect()).await;
    for permission in review.read(Check::Permissions, "permissions", lacking).unwrap_or_default() {
        let Some((id, role)) = needs.get(permission) else { continue };
        let remedy = format!(
            "grant that permission in {project} to the account that runs Keelway, as {role} does"
        );
        let problem = Failure::new(id, format!("the caller lacks {permission}"), remedy)
            .gap(permission, "no role with it");
        match record.adopts() {
            // It may exist already.
            true => review.warn(Check::Permissions, problem.in_brief()),
            false => review.refuse(Check::Permissions, problem),
        }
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
    permissions.retain(|it| !granted.iter().any(|granted| granted == it));
    Ok(permissions)
}
