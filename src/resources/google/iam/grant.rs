//! One member in one role of an IAM policy.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Holder;
use crate::cloud::{Edit, Membership, short_name};
use crate::record::ResourceId;
use crate::resources::{
    Context, Declaration, Found, Kind, ObservedState, Permissions, Reference, Started, When,
};

#[derive(Serialize, Deserialize)]
pub struct Grant {
    pub on: Holder,
    pub role: String,
    pub member: String,
    /// It is someone whom the spec lists, and not one of the deployment's accounts.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_listed: bool,
}

/// The least with which a team's member can find the cluster and reach its endpoint.
pub const MEMBER_ROLE: &str = "roles/container.clusterViewer";

impl Grant {
    pub fn new(on: Holder, role: &str, member: String) -> Self {
        Self { on, role: role.to_owned(), member, is_listed: false }
    }

    /// So that an edit of letter case alone is not one member leaving and another joining.
    pub fn spelling_of(member: &str) -> String {
        let parts = member.split_once(':');
        parts.map_or(member.to_owned(), |(kind, who)| format!("{kind}:{}", who.to_lowercase()))
    }

    fn membership(&self) -> Membership {
        Membership::new(&self.role, &self.member)
    }
}

#[async_trait]
impl Kind for Grant {
    const KIND: &'static str = "grant";
    const PERMISSIONS: Permissions = &[
        ("artifactregistry.repositories", "getIamPolicy setIamPolicy"),
        ("iam.serviceAccounts", "getIamPolicy setIamPolicy"),
        ("iap.webServices", "getIamPolicy setIamPolicy"),
        ("logging.views", "getIamPolicy setIamPolicy"),
        ("resourcemanager.projects", "getIamPolicy setIamPolicy"),
        ("storage.buckets", "getIamPolicy setIamPolicy"),
    ];
    type Config = ();
    type Live = ();

    fn id(&self) -> ResourceId {
        let on = match &self.on {
            Holder::Project(_) => "project",
            Holder::Account(account) => &account.name,
            Holder::Bucket(bucket) => bucket,
            Holder::Registry(registry) => &registry.name,
            Holder::Logs(logs) => &logs.team,
            Holder::Key(key) => short_name(key),
            Holder::Backend(backend) => {
                return ResourceId::new(
                    Self::KIND,
                    &format!("{}/{}", backend.service, self.member),
                );
            }
        };
        // serviceAccount:NAME@..., or serviceAccount:POOL[NAMESPACE/NAME].
        let member = match self.member.split_once('[') {
            Some((_, workload)) => workload.trim_end_matches(']'),
            // People of different domains may have one name.
            None if self.is_listed || self.role == MEMBER_ROLE => &self.member,
            None => self.member.split([':', '@']).nth(1).unwrap_or(&self.member),
        };
        ResourceId::new(Self::KIND, &format!("{on}/{}/{member}", short_name(&self.role)))
    }

    fn declare(&self, _: Option<&()>) -> Declaration {
        let (place, permission, role) = match &self.on {
            Holder::Project(project) => (
                Reference::project(project),
                "resourcemanager.projects.setIamPolicy",
                "roles/resourcemanager.projectIamAdmin",
            ),
            Holder::Account(account) => (
                Reference::account(&account.email()),
                "iam.serviceAccounts.setIamPolicy",
                "roles/iam.serviceAccountAdmin",
            ),
            Holder::Bucket(name) => (
                Reference::Bucket { name: name.clone(), is_existing: false },
                "storage.buckets.setIamPolicy",
                "roles/storage.admin",
            ),
            Holder::Backend(backend) => (
                Reference::project(&backend.cluster.project),
                "iap.webServices.setIamPolicy",
                "roles/iap.admin",
            ),
            Holder::Registry(registry) => (
                Reference::project(&registry.project),
                "artifactregistry.repositories.setIamPolicy",
                "roles/artifactregistry.admin",
            ),
            Holder::Key(key) => (
                Reference::project(key.project()),
                "cloudkms.cryptoKeys.setIamPolicy",
                "roles/cloudkms.admin",
            ),
            Holder::Logs(logs) => (
                Reference::project(&logs.project),
                "logging.views.setIamPolicy",
                "roles/logging.admin",
            ),
        };
        // A Kubernetes service account has no address.
        let account = self.member.strip_prefix("serviceAccount:").filter(|who| !who.ends_with(']'));
        Declaration::of(Some(self.on.api()), place)
            .enables(matches!(self.on, Holder::Account(_)).then_some("iamcredentials"))
            .refers_to(account.map(Reference::account))
            // The grant may be there already.
            .checks(When::Perhaps, permission, role)
    }

    fn retried_with(&self) -> Value {
        json!(self.on)
    }

    async fn observe(&self, cx: &Context, _: Option<&()>) -> Found<()> {
        let policy = self.on.policy(cx).await?;
        Ok(policy
            .filter(|policy| self.membership().is_in(policy))
            .map(|_| ((), ObservedState::default())))
    }

    async fn create(&self, cx: &Context, _: &()) -> Started {
        self.on.edit(cx, vec![Edit::Add(self.membership())]).await.map(|()| None)
    }

    async fn delete(&self, cx: &Context, _: &()) -> Started {
        self.on.edit(cx, vec![Edit::Remove(self.membership())]).await.map(|()| None)
    }
}
