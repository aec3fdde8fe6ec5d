//! IAM: service accounts, and the allow policies of every kind of resource.

mod accounts;
pub mod agents;
pub mod keys;
pub mod policy;
mod roles;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

pub use accounts::{create_compute_default_account, is_visible, locate_account, unique_id};
pub use roles::is_granted;

use super::{oauth, projects};
use crate::timeline::Time;
use crate::wire::Route;

pub const ROUTES: &[Route] = &[
    Route::new("POST /v1/projects/*/serviceAccounts", accounts::create),
    Route::new("GET /v1/projects/*/serviceAccounts", accounts::list)
        .query(&["pageSize", "pageToken"]),
    Route::new("GET /v1/projects/*/serviceAccounts/*", accounts::get),
    Route::new("PATCH /v1/projects/*/serviceAccounts/*", accounts::patch),
    Route::new("DELETE /v1/projects/*/serviceAccounts/*", accounts::delete),
    Route::new("POST /v1/projects/*/serviceAccounts/*:getIamPolicy", accounts::get_policy)
        .query(&["options.requestedPolicyVersion"]),
    Route::new("POST /v1/projects/*/serviceAccounts/*:setIamPolicy", accounts::set_policy),
    Route::new("POST /v1/projects/*/serviceAccounts/*/keys", keys::create),
    Route::new("POST /v1/projects/*/roles", roles::create),
];

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Iam {
    /// By email address.
    accounts: BTreeMap<String, accounts::Account>,
    /// By full resource name.
    policies: BTreeMap<String, policy::Stored>,
    /// What reads of a policy still see, and until when.
    #[serde(skip)]
    lagging: BTreeMap<String, (policy::Stored, Time)>,
    /// Each `PROJECT.svc.id.goog` that a cluster has used. Google never deletes one.
    pub workload_pools: BTreeSet<String>,
    /// The permissions of each.
    #[serde(default)]
    custom_roles: BTreeMap<String, Vec<String>>,
    /// By key id.
    #[serde(default)]
    keys: BTreeMap<String, keys::Key>,
    #[serde(default)]
    pub tokens: BTreeMap<String, oauth::AccessToken>,
    /// The service agents that were asked for.
    #[serde(default)]
    agents: BTreeSet<String>,
}

impl Iam {
    /// A grant that Google makes itself.
    pub fn grant(&mut self, resource: &str, role: &str, member: &str) {
        self.policies.entry(resource.to_owned()).or_default().add(role, member);
    }

    pub fn has_grant(&self, resource: &str, role: &str, member: &str) -> bool {
        self.policies
            .get(resource)
            .is_some_and(|policy| policy.grants().any(|it| it == (role, member)))
    }

    pub fn drop_policy(&mut self, resource: &str) {
        self.policies.remove(resource);
        self.lagging.remove(resource);
    }

    pub fn catch_up(&mut self) {
        self.lagging.clear();
    }

    pub fn inventory(&self) -> impl Iterator<Item = String> {
        let grants = self.policies.iter().flat_map(|(resource, policy)| {
            // Left out so that merely reading a project does not change the inventory.
            let made = policy.grants().filter(|&grant| grant != ("roles/owner", projects::OWNER));
            made.map(move |(role, member)| format!("{resource}/iamPolicy/{role}/{member}"))
        });
        let roles = self.custom_roles.keys().map(|name| format!("//iam.googleapis.com/{name}"));
        self.accounts.values().map(accounts::Account::full_name).chain(grants).chain(roles)
    }
}
