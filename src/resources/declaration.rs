//! What a resource asks of its surroundings. The APIs to enable, preflight's permission check, the
//! service's project check and a plan's totals are all derived from these.

use std::collections::BTreeMap;

use crate::cloud::{Api, ClusterAt};
use crate::record::{Amount, Usage};

/// Each is a resource as IAM names it, and its verbs with spaces between them.
pub type Permissions = &'static [(&'static str, &'static str)];

pub const NETWORK_ADMIN: &str = "roles/compute.networkAdmin";
pub const SECURITY_ADMIN: &str = "roles/compute.securityAdmin";
/// `roles/container.clusterAdmin` reaches no Kubernetes object, and `developer` cannot write RBAC.
pub const GKE_ADMIN: &str = "roles/container.admin";

#[derive(Clone, Debug)]
pub struct Declaration {
    /// Where its calls go. None for a cluster's Kubernetes API.
    pub api: Option<Api>,
    /// Further APIs that must be enabled for it, without `.googleapis.com`.
    pub also_enables: Vec<&'static str>,
    pub checks: Vec<PermissionCheck>,
    pub references: Vec<Reference>,
    /// What Google charges for while it exists.
    pub bills: Option<String>,
    pub usage: Vec<Usage>,
    pub by_use: Option<String>,
    pub amounts: BTreeMap<String, Amount>,
}

/// Something that Keelway will act on, and so must be in a project that the requester may use.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reference {
    /// `project` is an id or a number, and empty if it cannot be told.
    InProject { what: String, project: String },
    /// Its name does not say whose it is.
    Bucket { name: String, is_existing: bool },
}

/// One permission that stands for a role. Together, the roles that a spec is told to get must cover
/// its deploy, changes and destroy. `tests/it/roles.rs` shows that they do.
#[derive(Clone, Copy, Debug)]
pub struct PermissionCheck {
    pub when: When,
    pub permission: &'static str,
    pub role: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum When {
    /// Only the project's policy can give it, and nothing can be made without it.
    ToCreate,
    /// It may not be needed, or may be granted elsewhere than on the project.
    Perhaps,
    /// RBAC can give it too, but not in a cluster that has yet to be made.
    InCluster,
    ToDestroy,
}

impl Declaration {
    /// There is no way to make one without saying where the resource is.
    pub fn of(api: Option<Api>, place: Reference) -> Self {
        let (also_enables, checks, bills, usage, by_use, amounts) = Default::default();
        Self { api, also_enables, checks, references: vec![place], bills, usage, by_use, amounts }
    }

    pub fn in_project(api: Api, project: &str) -> Self {
        Self::of(Some(api), Reference::project(project))
    }

    pub fn in_cluster(cluster: &ClusterAt) -> Self {
        Self::of(None, Reference::project(&cluster.project))
    }

    pub fn enables(mut self, apis: impl IntoIterator<Item = &'static str>) -> Self {
        self.also_enables.extend(apis);
        self
    }

    pub fn checks(mut self, when: When, permission: &'static str, role: &'static str) -> Self {
        self.checks.push(PermissionCheck { when, permission, role });
        self
    }

    /// Must be given everything else that it names which may be in another project. The service
    /// keeps a requester inside its own projects by these alone, and reads them from the spec
    /// before preflight has chosen anything.
    pub fn refers_to(mut self, others: impl IntoIterator<Item = Reference>) -> Self {
        self.references.extend(others);
        self
    }

    /// `what` is for people, and `usage` for the price.
    pub fn bills(self, what: impl Into<String>, usage: Vec<Usage>) -> Self {
        Self { bills: Some(what.into()), usage, ..self }
    }

    /// What goes by what is stored or sent, and so has no price for an hour.
    pub fn bills_by_use(self, what: &str) -> Self {
        let by_use = Some(what.to_owned());
        Self { bills: self.bills.or(by_use.clone()), by_use, ..self }
    }
}

impl Reference {
    pub fn new(what: impl ToString, project: &str) -> Self {
        Self::InProject { what: what.to_string(), project: project.to_owned() }
    }

    pub fn project(project: &str) -> Self {
        Self::new(format!("project {project}"), project)
    }

    pub fn network(project: &str) -> Self {
        Self::new(format!("the network of {project}"), project)
    }

    pub fn account(email: &str) -> Self {
        let project = match email.split_once('@') {
            Some((name, "developer.gserviceaccount.com")) => name.strip_suffix("-compute"),
            Some((name, "appspot.gserviceaccount.com" | "cloudbuild.gserviceaccount.com")) => {
                Some(name)
            }
            Some((_, domain)) => domain.strip_suffix(".iam.gserviceaccount.com"),
            None => None,
        };
        Self::new(format!("account {email}"), project.unwrap_or_default())
    }
}
