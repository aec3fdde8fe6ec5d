//! Workload Identity. It waits for the cluster, because the identity pool appears only with the
//! project's first one.

use crate::cloud::Membership;
use crate::resources::google::bucket::Bucket;
use crate::resources::google::iam::{Account, AllowedMembers, Grant, Holder};
use crate::resources::kubernetes::k8s;
use crate::resources::{Desired, Kind, Ownership};
use crate::spec;
use crate::stages::Inputs;

const ACT_AS_ROLE: &str = "roles/iam.workloadIdentityUser";
const BUCKET_ROLE: &str = "roles/storage.objectUser";
pub const BUCKET_READER_ROLE: &str = "roles/storage.objectViewer";

pub fn kubernetes_account(inputs: &Inputs, name: &str, acts_as: Option<&Account>) -> Desired {
    let annotations =
        acts_as.map(|account| k8s::map([("iam.gke.io/gcp-service-account", &account.email())]));
    inputs.built_in(name, k8s!(ServiceAccount { metadata: k8s!(ObjectMeta { annotations }) }))
}

fn acting_as(inputs: &Inputs, name: &str) -> Membership {
    let (project, namespace) = (&inputs.spec.project, inputs.namespace_name());
    let member = format!("serviceAccount:{project}.svc.id.goog[{namespace}/{name}]");
    Membership::new(ACT_AS_ROLE, &member)
}

/// Lets the Kubernetes service account `name` act as `account`.
pub fn binding(inputs: &Inputs, name: &str, account: &Account) -> Desired {
    let Membership { role, member } = acting_as(inputs, name);
    let binding = Grant::new(Holder::Account(account.clone()), &role, member);
    Desired::new(Ownership::Contribute, &binding, &()).within(account.id())
}

/// For an account that only the Kubernetes service account `name` may act as.
pub fn sole_user(inputs: &Inputs, name: &str) -> AllowedMembers {
    AllowedMembers::only([acting_as(inputs, name)])
}

/// What the workspace and its `teams` get.
pub fn users_role(bucket: &spec::Bucket) -> &'static str {
    if bucket.read_only { BUCKET_READER_ROLE } else { BUCKET_ROLE }
}

/// What the workspace or the team has on it, if anything.
pub fn bucket_role(tenant: &Inputs, bucket: &spec::Bucket) -> Option<&'static str> {
    let writes = tenant.is_among(&bucket.teams).then_some(users_role(bucket));
    writes.or(tenant.is_among(&bucket.readers).then_some(BUCKET_READER_ROLE))
}

/// Users may give anyone a role on their data, but not the public, and not one of `accounts`.
pub fn bucket_members(
    inputs: &Inputs,
    bucket: &spec::Bucket,
    accounts: &[Account],
) -> AllowedMembers {
    let granted = inputs.tenants().filter_map(|tenant| {
        Some(Membership::new(bucket_role(&tenant, bucket)?, &tenant.workload_account().member()))
    });
    AllowedMembers::only(granted).among(accounts.iter().map(Account::member))
}

pub fn bucket_access(bucket: &str, role: &str, account: &Account) -> Desired {
    let grant = grant(Holder::Bucket(bucket.to_owned()), role, account);
    grant.within(Bucket { name: bucket.to_owned() }.id())
}

/// Revoked before the account goes, or it would linger in the policy as a deleted member.
pub fn grant(on: Holder, role: &str, to: &Account) -> Desired {
    let grant = Grant::new(on, role, to.member());
    Desired::new(Ownership::Contribute, &grant, &()).needs([to.id()])
}
