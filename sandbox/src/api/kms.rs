//! Cloud KMS: symmetric keys, and which service agents may use them.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::iam::policy::{self, SetPolicyRequest};
use super::projects;
use crate::wire::{
    ApiError, Call, Code, Reply, Result, Route, enumeration, message, names, reply, require,
};
use crate::world::World;

const POLICY_VERSION: &str = "options.requestedPolicyVersion";
const USER_ROLE: &str = "roles/cloudkms.cryptoKeyEncrypterDecrypter";

#[rustfmt::skip]
pub const ROUTES: &[Route] = &[
    Route::new("POST /v1/projects/*/locations/*/keyRings", create_ring).query(&["keyRingId"]),
    Route::new("POST /v1/projects/*/locations/*/keyRings/*/cryptoKeys", create).query(&["cryptoKeyId"]),
    Route::new("GET /v1/projects/*/locations/*/keyRings/*/cryptoKeys/*:getIamPolicy", get_policy).query(&[POLICY_VERSION]),
    Route::new("POST /v1/projects/*/locations/*/keyRings/*/cryptoKeys/*:setIamPolicy", set_policy),
    Route::new("GET /v1/projects/*/locations/*/keyRings/*/cryptoKeys/*", get),
    Route::new("POST /v1/projects/*/locations/*/keyRings/*/cryptoKeys/*/cryptoKeyVersions/1:destroy", destroy),
];

enumeration! {
    Purpose { EncryptDecrypt = 1, AsymmetricSign = 5 }
    State { Enabled, DestroyScheduled }
}

message! {
    Key { name: String, purpose: Purpose, primary: Version }
    Version { name: String, state: State }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Kms {
    rings: BTreeSet<String>,
    keys: BTreeMap<String, Key>,
}

fn full_name(key: &str) -> String {
    format!("//cloudkms.googleapis.com/{key}")
}

fn not_found(name: &str) -> ApiError {
    Code::NotFound.because(format!("{name} not found."))
}

impl Kms {
    pub fn inventory(&self) -> impl Iterator<Item = String> {
        self.keys.keys().map(|name| full_name(name))
    }

    fn find(&mut self, call: &Call) -> Result<&mut Key> {
        let name = format!("{}/cryptoKeys/{}", ring_in(call), call.params::<4>()[3]);
        self.keys.get_mut(&name).ok_or_else(|| not_found(&name))
    }
}

/// What a service asks before it makes something with `key` at `location`. An empty key passes.
pub fn require_use(
    world: &World,
    key: &str,
    project: &str,
    agent: &str,
    location: &str,
) -> Result<()> {
    if key.is_empty() {
        return Ok(());
    }
    let its = key.split('/').nth(3).unwrap_or_default();
    let is_near = location.to_lowercase().strip_prefix(its).is_some_and(|rest| rest.len() < 3);
    require!(is_near, "The key's location {its} does not match the resource's, {location}.");
    let member = format!(
        "serviceAccount:service-{}@{agent}.iam.gserviceaccount.com",
        projects::number(project)
    );
    let found = world
        .kms
        .keys
        .get(key)
        .filter(|_| world.iam.has_grant(&full_name(key), USER_ROLE, &member));
    let Some(Key { purpose, primary, .. }) = found else {
        return Err(Code::FailedPrecondition.because(format!(
            "Permission 'cloudkms.cryptoKeyVersions.useToEncrypt' denied on resource '{key}' (or it may not exist)."
        )));
    };
    require!(*purpose == Purpose::EncryptDecrypt, "The key {key} is not for symmetric encryption.");
    require!(primary.state == State::Enabled, "{} is not enabled.", primary.name);
    Ok(())
}

fn ring_in(call: &Call) -> String {
    let [project, location, ring] = call.params();
    format!("projects/{project}/locations/{location}/keyRings/{ring}")
}

fn create_ring(world: &mut World, call: &mut Call) -> Result<Reply> {
    let name = ring_in(call) + &call.query_text("keyRingId");
    require!(!names::last_segment(&name).is_empty(), "The key ring needs an id.");
    if !world.kms.rings.insert(name.clone()) {
        return Err(Code::AlreadyExists.because(format!("KeyRing {name} already exists.")));
    }
    reply(json!({"name": name}))
}

fn create(world: &mut World, call: &mut Call) -> Result<Reply> {
    let (ring, Key { purpose, .. }) = (ring_in(call), call.json()?);
    world.kms.rings.get(&ring).ok_or_else(|| not_found(&ring))?;
    require!(purpose != Purpose::Unspecified, "CryptoKey.purpose is required.");
    let name = format!("{ring}/cryptoKeys/{}", call.query_text("cryptoKeyId"));
    let primary = Version { name: format!("{name}/cryptoKeyVersions/1"), state: State::Enabled };
    reply(world.kms.keys.entry(name.clone()).or_insert(Key { name, purpose, primary }))
}

fn get(world: &mut World, call: &mut Call) -> Result<Reply> {
    reply(world.kms.find(call)?)
}

fn destroy(world: &mut World, call: &mut Call) -> Result<Reply> {
    let version = &mut world.kms.find(call)?.primary;
    version.state = State::DestroyScheduled;
    reply(version)
}

fn get_policy(world: &mut World, call: &mut Call) -> Result<Reply> {
    let resource = full_name(&world.kms.find(call)?.name);
    reply(policy::read(world, &resource, call.query_number(POLICY_VERSION)?.unwrap_or(0))?)
}

fn set_policy(world: &mut World, call: &mut Call) -> Result<Reply> {
    let request: SetPolicyRequest = call.json()?;
    let resource = full_name(&world.kms.find(call)?.name);
    reply(request.write(world, &resource)?)
}
