//! Custom roles, and what the policies grant an account.
//!
//! Not modelled: grants through groups, folders or `projectOwner:`, and which permissions a custom
//! role may hold.

use super::projects;
use crate::access::Target;
use crate::catalog::roles;
use crate::wire::{Call, Code, Reply, Result, message, reply, require};
use crate::world::{World, under};

message! {
    CreateRequest { role_id: String, role: Role }
    Role { name: String, title: String, included_permissions: Vec<String> }
}

pub fn create(world: &mut World, call: &mut Call) -> Result<Reply> {
    let [project] = call.params();
    let CreateRequest { role_id, role } = call.json()?;
    require!(
        (3..=64).contains(&role_id.len())
            && role_id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.".contains(&byte)),
        "The role id {role_id:?} must have 3 to 64 letters, digits, underscores and periods."
    );
    let name = format!("projects/{project}/roles/{role_id}");
    if world.iam.custom_roles.contains_key(&name) {
        return Err(Code::AlreadyExists.because(format!("A role named {role_id} already exists.")));
    }
    world.iam.custom_roles.insert(name.clone(), role.included_permissions.clone());
    reply(Role { name, ..role })
}

pub fn is_granted(world: &World, email: &str, permission: &str, target: &Target) -> bool {
    let (iam, member) = (&world.iam, format!("serviceAccount:{email}"));
    let mut policies: Vec<_> = match &target.project {
        Some(id) => iam.policies.get(&projects::full_name(id)).into_iter().collect(),
        None => under(&iam.policies, &projects::full_name("")).map(|(_, found)| found).collect(),
    };
    policies.extend(target.resources.iter().filter_map(|name| iam.policies.get(name)));
    let mut held = policies.iter().flat_map(|policy| policy.roles_of(&member, target));
    held.any(|role| match iam.custom_roles.get(role) {
        Some(included) => included.iter().any(|each| each == permission),
        None => roles::includes(role, permission),
    })
}
