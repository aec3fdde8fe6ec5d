//! Resource Manager. Any project id exists, with no organisation policy.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::iam::policy::{self, GetPolicyRequest, SetPolicyRequest};
use crate::access::Target;
use crate::faults::Fault;
use crate::wire::{Call, Code, Reply, Result, Route, message, names, reply, require};
use crate::world::World;

pub const ROUTES: &[Route] = &[
    Route::new("GET /v3/projects/*", get),
    Route::new("POST /v3/projects/*:testIamPermissions", test_permissions),
    Route::new("POST /v1/projects/*:getEffectiveOrgPolicy", effective_org_policy),
    Route::new("POST /v1/projects/*:getIamPolicy", get_policy),
    Route::new("POST /v1/projects/*:setIamPolicy", set_policy),
    Route::new("POST /v3/projects/*:getIamPolicy", get_policy),
    Route::new("POST /v3/projects/*:setIamPolicy", set_policy),
];

/// The caller, who owns every project.
pub const OWNER: &str = "user:rehearsal@example.com";

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Projects {
    ids_by_number: BTreeMap<u64, String>,
}

message! {
    Permissions { permissions: Vec<String> }
    PolicyQuery { constraint: String }
}

/// Twelve digits from an FNV-1a hash, so that a project has one number in every sandbox.
pub fn number(id: &str) -> u64 {
    let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
    100_000_000_000 + id.bytes().fold(0xcbf2_9ce4_8422_2325, step) % 900_000_000_000
}

pub fn full_name(id: &str) -> String {
    format!("//cloudresourcemanager.googleapis.com/projects/{id}")
}

pub fn create(world: &mut World, id: &str) {
    if world.projects.ids_by_number.insert(number(id), id.to_owned()).is_none() {
        world.iam.grant(&full_name(id), "roles/owner", OWNER);
    }
}

/// None for a number that no project has.
pub fn id_of(world: &World, given: &str) -> Option<String> {
    match given.parse() {
        Ok(number) => world.projects.ids_by_number.get(&number).cloned(),
        Err(_) => Some(given.to_owned()),
    }
}

/// The id of the project with this id or number.
pub fn resolve(world: &mut World, given: &str) -> Result<String> {
    if given.parse::<u64>().is_ok() {
        return id_of(world, given).ok_or_else(|| {
            Code::PermissionDenied
                .because(format!("Project '{given}' not found or permission denied."))
        });
    }
    require!(names::is_name(given, 30), "Invalid project id {given:?}.");
    create(world, given);
    Ok(given.to_owned())
}

fn get(_: &mut World, call: &mut Call) -> Result<Reply> {
    let [id] = call.params();
    reply(json!({
        "name": format!("projects/{}", number(&id)),
        "projectId": id,
        "displayName": id,
        "state": "ACTIVE",
    }))
}

fn effective_org_policy(world: &mut World, call: &mut Call) -> Result<Reply> {
    let PolicyQuery { constraint: asked } = call.json()?;
    require!(asked.starts_with("constraints/"), "Invalid constraint {asked:?}.");
    let set = world.faults.read(|fault| match fault {
        Fault::OrgPolicy { constraint, allow, enforced } if *constraint == asked => {
            Some((allow, *enforced))
        }
        _ => None,
    });
    let (kind, policy) = match set {
        Some((_, Some(true))) => ("booleanPolicy", json!({"enforced": true})),
        Some((_, Some(false))) => ("booleanPolicy", json!({})),
        None if asked == super::container::SHIELDED_VM => ("booleanPolicy", json!({})),
        None => ("listPolicy", json!({"allValues": "ALLOW"})),
        Some((allowed, None)) if allowed.is_empty() => ("listPolicy", json!({"allValues": "DENY"})),
        Some((allowed, None)) => ("listPolicy", json!({"allowedValues": allowed})),
    };
    reply(json!({"constraint": asked, kind: policy}))
}

fn test_permissions(world: &mut World, call: &mut Call) -> Result<Reply> {
    let mut asked: Permissions = call.json()?;
    require!(asked.permissions.len() <= 100, "At most 100 permissions can be tested at once.");
    for permission in &asked.permissions {
        require!(
            permission.split('.').count() == 3 && !permission.contains(['*', '/']),
            "Permission {permission} is not valid for this resource."
        );
    }
    let [id] = call.params();
    asked.permissions.retain(|asked| call.caller.holds(world, asked, &Target::project(&id)));
    reply(asked)
}

fn get_policy(world: &mut World, call: &mut Call) -> Result<Reply> {
    let [id] = call.params();
    let request: GetPolicyRequest = call.json()?;
    reply(policy::read(world, &full_name(&id), request.version())?)
}

fn set_policy(world: &mut World, call: &mut Call) -> Result<Reply> {
    let [id] = call.params();
    reply(call.json::<SetPolicyRequest>()?.write(world, &full_name(&id))?)
}
