//! Allow policies: etags, conditions, and which roles and members are accepted.

use std::collections::BTreeSet;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::access::Target;
use crate::catalog::roles;
use crate::faults::Lag;
use crate::wire::{ApiError, Code, Result, base64_field, is_default, message, require};
use crate::world::World;

// Buckets take these over gRPC and everything else as JSON, so they have both forms.
#[derive(Clone, PartialEq, prost::Message, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    #[prost(int32, tag = "1")]
    #[serde(skip_serializing_if = "is_default")]
    version: i32,
    #[prost(bytes = "bytes", tag = "3")]
    #[serde(with = "base64_field", skip_serializing_if = "is_default")]
    etag: Bytes,
    #[prost(message, repeated, tag = "4")]
    #[serde(skip_serializing_if = "is_default")]
    bindings: Vec<Binding>,
}

#[derive(Clone, PartialEq, prost::Message, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Binding {
    #[prost(string, tag = "1")]
    role: String,
    #[prost(string, repeated, tag = "2")]
    members: Vec<String>,
    #[prost(message, optional, tag = "3")]
    #[serde(skip_serializing_if = "is_default")]
    condition: Option<Condition>,
}

#[derive(Clone, PartialEq, prost::Message, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Condition {
    #[prost(string, tag = "1")]
    expression: String,
    #[prost(string, tag = "2")]
    title: String,
    #[prost(string, tag = "3")]
    #[serde(skip_serializing_if = "is_default")]
    description: String,
}

#[derive(Clone, PartialEq, prost::Message, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct PolicyOptions {
    #[prost(int32, tag = "1")]
    pub requested_policy_version: i32,
}

message! {
    GetPolicyRequest { options: Option<PolicyOptions> }
    SetPolicyRequest { policy: Option<Policy>, update_mask: String }
}

impl GetPolicyRequest {
    pub fn version(&self) -> i32 {
        self.options.as_ref().map_or(0, |options| options.requested_policy_version)
    }
}

impl SetPolicyRequest {
    pub fn write(self, world: &mut World, resource: &str) -> Result<Policy> {
        let mask: Vec<_> = self.update_mask.split_terminator(',').map(str::to_owned).collect();
        write(world, resource, self.policy, &mask)
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Stored {
    bindings: Vec<Binding>,
    revision: u64,
}

impl Stored {
    fn etag(&self) -> Bytes {
        Bytes::copy_from_slice(&(0x0706 << 48 | self.revision).to_be_bytes())
    }

    pub fn grants(&self) -> impl Iterator<Item = (&str, &str)> {
        self.bindings.iter().flat_map(|binding| {
            binding.members.iter().map(|member| (binding.role.as_str(), member.as_str()))
        })
    }

    pub fn roles_of(&self, member: &str, target: &Target) -> Vec<&str> {
        let applies = |binding: &&Binding| {
            binding.members.iter().any(|each| each == member)
                && binding.condition.as_ref().is_none_or(|condition| condition.is_met(target))
        };
        self.bindings.iter().filter(applies).map(|binding| binding.role.as_str()).collect()
    }

    pub fn add(&mut self, role: &str, member: &str) {
        let mut bindings = self.bindings.clone();
        bindings.push(Binding { role: role.into(), members: vec![member.into()], condition: None });
        self.replace(bindings);
    }

    pub fn rename(&mut self, member: &str, new_name: &str) {
        let members = self.bindings.iter_mut().flat_map(|binding| &mut binding.members);
        for found in members.filter(|found| *found == member) {
            new_name.clone_into(found);
            self.revision += 1;
        }
    }

    /// Google merges, sorts and drops empty bindings, so a client cannot rely on its own order.
    fn replace(&mut self, bindings: Vec<Binding>) {
        self.bindings.clear();
        for new in bindings.into_iter().filter(|binding| !binding.members.is_empty()) {
            let same = |old: &&mut Binding| old.role == new.role && old.condition == new.condition;
            match self.bindings.iter_mut().find(same) {
                Some(old) => old.members.extend(new.members),
                None => self.bindings.push(new),
            }
        }
        for binding in &mut self.bindings {
            binding.members.sort();
            binding.members.dedup();
        }
        self.bindings.sort_by(|a, b| a.role.cmp(&b.role));
        self.revision += 1;
    }
}

impl Condition {
    /// The sandbox understands only a limit on the roles that may be granted. No other is ever met.
    fn is_met(&self, target: &Target) -> bool {
        let start = "api.getAttribute('iam.googleapis.com/modifiedGrantsByRole', []).hasOnly(";
        let list = self.expression.strip_prefix(start).and_then(|rest| rest.strip_suffix(')'));
        let allowed = list.and_then(|list| serde_json::from_str(&list.replace('\'', "\"")).ok());
        allowed.is_some_and(|allowed: Vec<String>| {
            target.changed_roles.iter().all(|role| allowed.contains(role))
        })
    }
}

/// The roles whose grants this request to set a policy would change. None for one with a stale
/// etag, which fails for that reason.
pub fn changed_roles(world: &World, resource: &str, request: &[u8]) -> Vec<String> {
    let request: SetPolicyRequest = serde_json::from_slice(request).unwrap_or_default();
    let asked = request.policy.unwrap_or_default();
    let stored = world.iam.policies.get(resource).cloned().unwrap_or_default();
    if !asked.etag.is_empty() && asked.etag != stored.etag() {
        return Vec::new();
    }
    let [before, after] = [stored.bindings, asked.bindings].map(|bindings| {
        let grants = bindings.into_iter().flat_map(|Binding { role, members, condition }| {
            let expression = condition.map(|condition| condition.expression);
            members.into_iter().map(move |member| (role.clone(), member, expression.clone()))
        });
        grants.collect::<BTreeSet<_>>()
    });
    before.symmetric_difference(&after).map(|(role, ..)| role.clone()).collect()
}

fn has_conditions(bindings: &[Binding]) -> bool {
    bindings.iter().any(|binding| binding.condition.is_some())
}

fn check_version(version: i32) -> Result<()> {
    require!(matches!(version, 0 | 1 | 3), "Invalid policy version {version}: use 1 or 3.");
    Ok(())
}

pub fn read(world: &World, resource: &str, version: i32) -> Result<Policy> {
    let older = world.iam.lagging.get(resource).filter(|(_, until)| world.time.now < *until);
    show(older.map(|(older, _)| older).or(world.iam.policies.get(resource)), version)
}

fn show(stored: Option<&Stored>, version: i32) -> Result<Policy> {
    check_version(version)?;
    let stored = stored.cloned().unwrap_or_default();
    let etag = stored.etag();
    let mut bindings = stored.bindings;
    if version < 3 {
        for binding in &mut bindings {
            if let Some(condition) = binding.condition.take() {
                let hash = crc32c::crc32c(condition.expression.as_bytes());
                binding.role = format!("{}_withcond_{hash:08x}", binding.role);
            }
        }
    }
    Ok(Policy { version: if has_conditions(&bindings) { 3 } else { 1 }, etag, bindings })
}

pub fn write(
    world: &mut World,
    resource: &str,
    policy: Option<Policy>,
    mask: &[String],
) -> Result<Policy> {
    let policy = policy.ok_or_else(|| ApiError::invalid("The request has no policy."))?;
    check_version(policy.version)?;
    for path in mask {
        require!(
            matches!(path.as_str(), "bindings" | "etag" | "version" | "auditConfigs"),
            "Invalid path {path:?} in the update mask."
        );
    }
    let mut stored = world.iam.policies.get(resource).cloned().unwrap_or_default();
    if !policy.etag.is_empty() && policy.etag != stored.etag() {
        return Err(Code::Aborted.because(
            "There were concurrent policy changes. Please retry the whole read-modify-write with \
             exponential backoff.",
        ));
    }
    // Without an etag, a version 1 write goes through and erases the conditions.
    let guards_conditions = !policy.etag.is_empty() && has_conditions(&stored.bindings);
    require!(
        policy.version == 3 || !(guards_conditions || has_conditions(&policy.bindings)),
        "Specified policy version ({}) must be at least 3 based on the policy's contents.",
        policy.version
    );
    if mask.is_empty() || mask.iter().any(|path| path == "bindings") {
        check_bindings(world, resource, &stored, &policy.bindings)?;
        if let Some(lag) = world.faults.lag(Lag::Iam) {
            world.iam.lagging.insert(resource.to_owned(), (stored.clone(), world.time.after(lag)));
        }
        stored.replace(policy.bindings);
        world.iam.policies.insert(resource.to_owned(), stored);
    }
    show(world.iam.policies.get(resource), 3)
}

fn check_bindings(world: &World, resource: &str, old: &Stored, bindings: &[Binding]) -> Result<()> {
    let principals: usize = bindings.iter().map(|binding| binding.members.len()).sum();
    require!(principals <= 1500, "The policy has {principals} principals; the limit is 1500.");
    for Binding { role, members, .. } in bindings {
        require!(
            (roles::exists(role) && role_fits(role, resource))
                || world.iam.custom_roles.contains_key(role),
            "Role {role} is not supported for this resource."
        );
        for member in members {
            if !old.grants().any(|(_, known)| known == member) {
                check_member(world, member)?;
            }
        }
    }
    Ok(())
}

fn role_fits(role: &str, resource: &str) -> bool {
    if resource.starts_with("//storage.") {
        role.starts_with("roles/storage.")
    } else if resource.starts_with("//iap.") {
        role.starts_with("roles/iap.")
    } else if resource.starts_with("//artifactregistry.") {
        role.starts_with("roles/artifactregistry.")
    } else if resource.starts_with("//cloudkms.") {
        role.starts_with("roles/cloudkms.")
    } else if resource.starts_with("//logging.") {
        role == "roles/logging.viewAccessor"
    } else if resource.starts_with("//iam.") {
        role.starts_with("roles/iam.") || !role.contains('.')
    } else {
        !role.starts_with("roles/storage.legacy")
    }
}

fn check_member(world: &World, member: &str) -> Result<()> {
    let check_pool = |pool: &str| {
        require!(
            world.iam.workload_pools.contains(pool),
            "Identity Pool does not exist ({pool}). Please check that you specified a valid \
             resource name as returned in the `name` attribute in the configuration API."
        );
        Ok(())
    };
    let unknown = || ApiError::invalid(format!("The member {member} is of an unknown type."));
    match member.split_once(':').unwrap_or((member, "")) {
        ("serviceAccount", id) => match id.split_once('[') {
            Some((pool, subject)) if subject.contains('/') && subject.ends_with(']') => {
                check_pool(pool)
            }
            Some(_) => Err(unknown()),
            None => {
                require!(
                    super::is_visible(world, id) || super::agents::exists(world, id),
                    "Service account {id} does not exist."
                );
                Ok(())
            }
        },
        ("principal" | "principalSet", id) => {
            let (_, rest) = id.split_once("/workloadIdentityPools/").ok_or_else(unknown)?;
            check_pool(rest.split('/').next().unwrap_or_default())
        }
        // The sandbox has no directory, so only this top-level domain has no users.
        ("user" | "group", id) if id.ends_with(".invalid") => {
            Err(ApiError::invalid(format!("User {id} does not exist.")))
        }
        ("user" | "group", id) if id.contains('@') => Ok(()),
        ("domain" | "projectOwner" | "projectEditor" | "projectViewer", id) if !id.is_empty() => {
            Ok(())
        }
        ("allUsers" | "allAuthenticatedUsers", "") => Ok(()),
        _ => Err(unknown()),
    }
}
