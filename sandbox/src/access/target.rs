//! What a call is about, which decides the policies that count for it.

use crate::api::iam::{self, policy};
use crate::api::{projects, storage};
use crate::wire::Call;
use crate::world::World;

#[derive(Default)]
pub struct Target {
    /// None if the call names none, as when it polls an operation. Any project's policy then counts.
    pub project: Option<String>,
    /// The full names of what lies in the project and has a policy, such as a bucket.
    pub resources: Vec<String>,
    /// The roles whose members a write of the project's policy would change.
    pub changed_roles: Vec<String>,
}

impl Target {
    pub fn project(id: &str) -> Self {
        Self { project: Some(id.to_owned()), ..Self::default() }
    }

    /// `project` is the one in the call's path.
    pub fn of(world: &World, api: &str, path: &str, project: Option<&str>, call: &Call) -> Self {
        let account = call.params.iter().find_map(|email| iam::locate_account(world, email));
        match (api, project, account) {
            ("storage", None, _) => storage::target(world, path, call),
            ("iam" | "iamcredentials", _, Some((project, account))) => {
                Self { resources: vec![account], ..Self::project(&project) }
            }
            ("cloudresourcemanager", Some(id), _) if path.ends_with(":setIamPolicy") => Self {
                changed_roles: policy::changed_roles(world, &projects::full_name(id), &call.body),
                ..Self::project(id)
            },
            _ => project.map(Self::project).unwrap_or_default(),
        }
    }
}
