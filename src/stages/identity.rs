//! Workload Identity. It waits for the cluster, because the identity pool appears only with the
//! project's first one.

use serde_json::json;

use super::{Inputs, accounts};
use crate::resources::account::Account;
use crate::resources::bucket::Bucket;
use crate::resources::grant::{AllowedMembers, Grant, Holder, Membership};
use crate::resources::object::ObjectKind;
use crate::resources::{Claim, Kind, Wanted};
use crate::spec::Name;

const ACT_AS_ROLE: &str = "roles/iam.workloadIdentityUser";
/// What the workspace and a team get on their buckets.
pub const BUCKET_ROLE: &str = "roles/storage.objectUser";

pub fn kubernetes_account(inputs: &Inputs, name: &str, acts_as: Option<&Account>) -> Wanted {
    let body = acts_as.map_or(json!({}), |account| {
        json!({"metadata": {"annotations": {"iam.gke.io/gcp-service-account": account.email()}}})
    });
    inputs.workspace_object(ObjectKind::ServiceAccount, name, &body)
}

fn acting_as(inputs: &Inputs, name: &str) -> Membership {
    let (project, namespace) = (&inputs.spec.project, inputs.namespace_name());
    let member = format!("serviceAccount:{project}.svc.id.goog[{namespace}/{name}]");
    Membership::new(ACT_AS_ROLE, &member)
}

/// Lets the Kubernetes service account `name` act as `account`.
pub fn binding(inputs: &Inputs, name: &str, account: &Account) -> Wanted {
    let Membership { role, member } = acting_as(inputs, name);
    let binding = Grant { on: Holder::Account(account.clone()), role, member };
    Wanted::new(Claim::Contribute, &binding, &()).within(account.id())
}

/// For an account that only the Kubernetes service account `name` may act as.
pub fn sole_user(inputs: &Inputs, name: &str) -> AllowedMembers {
    AllowedMembers::only([acting_as(inputs, name)])
}

/// Users may give anyone a role on their data, but not the public, and not one of `accounts`.
pub fn bucket_members(inputs: &Inputs, teams: &[Name], accounts: &[Account]) -> AllowedMembers {
    let named = inputs.tenants().filter(|tenant| tenant.is_among(teams));
    let granted =
        named.map(|tenant| Membership::new(BUCKET_ROLE, &tenant.workload_account().member()));
    AllowedMembers::only(granted).among(accounts.iter().map(Account::member))
}

pub fn bucket_access(bucket: &str, role: &str, account: &Account) -> Wanted {
    let grant = accounts::grant(Holder::Bucket(bucket.to_owned()), role, account);
    grant.within(Bucket { name: bucket.to_owned() }.id())
}
