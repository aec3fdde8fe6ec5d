//! `google.longrunning` operations, for APIs whose work takes effect when its time is up.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{peering, registry};
use crate::timeline::{Delay, Job};
use crate::wire::{Code, Reply, Result, reply};
use crate::world::World;

pub type Operations = BTreeMap<String, Value>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Work {
    CreateRepository(registry::Repository),
    DeleteRepository(String),
    Lustre(String),
    Connect { network: String, ranges: Vec<String> },
    Disconnect { network: String },
}

/// A message as an operation carries it.
pub fn packed(kind: &str, message: impl Serialize) -> Value {
    let mut packed = json!(message);
    packed["@type"] = format!("type.googleapis.com/{kind}").into();
    packed
}

pub fn empty() -> Value {
    packed("google.protobuf.Empty", json!({}))
}

pub fn start(world: &mut World, name: String, delay: Delay, work: Work) -> Result<Reply> {
    let operation = json!({"name": name});
    world.long_running.insert(name.clone(), operation.clone());
    world.time.schedule(delay, Job::LongRunning { operation: name, work });
    reply(operation)
}

pub fn finish(world: &mut World, name: String, work: Work) {
    let outcome = match work {
        Work::CreateRepository(repository) => world.registry.add(repository),
        Work::DeleteRepository(name) => {
            world.iam.drop_policy(&registry::full_name(&name));
            world.registry.remove(&name)
        }
        Work::Lustre(instance) => world.lustre.settle(&instance),
        Work::Connect { network, ranges } => peering::connect(world, network, ranges),
        Work::Disconnect { network } => peering::disconnect(world, &network),
    };
    let mut operation = json!({"name": name, "done": true});
    match outcome {
        Ok(response) => operation["response"] = response,
        Err(error) => {
            operation["error"] = json!({"code": error.code as i32, "message": error.message});
        }
    }
    world.long_running.insert(name, operation);
}

pub fn describe(world: &World, name: &str) -> Result<Reply> {
    let missing = || Code::NotFound.because(format!("Operation {name} was not found."));
    reply(world.long_running.get(name).ok_or_else(missing)?)
}
