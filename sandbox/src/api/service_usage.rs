//! Service Usage: which APIs a project has enabled.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{compute, iam, projects};
use crate::access::{Caller, Target};
use crate::catalog::services;
use crate::faults::Lag;
use crate::timeline::{Delay, Job, Time};
use crate::wire::{Call, Code, Reply, Result, Route, message, names, reply, require};
use crate::world::World;

pub const ROUTES: &[Route] = &[
    Route::new("GET /v1/projects/*/services:batchGet", batch_get).query(&["names"]),
    Route::new("POST /v1/projects/*/services:batchEnable", batch_enable),
    Route::new("POST /v1/projects/*/services/*:disable", disable),
    Route::new(
        "POST /v1beta1/projects/*/services/*:generateServiceIdentity",
        iam::agents::generate,
    ),
    Route::new("GET /v1/operations/*", get_operation),
];

/// Google's own, to which gcloud's OAuth client belongs.
const GCLOUD_PROJECT: &str = "764086051850";

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Usage {
    /// When each enabled service starts to answer.
    enabled: BTreeMap<String, Time>,
    /// Those that were ever disabled.
    #[serde(default)]
    turned_off: BTreeSet<String>,
    operations: BTreeMap<String, Operation>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Operation {
    project: String,
    services: Vec<String>,
    done: bool,
}

message! {
    BatchEnable { service_ids: Vec<String> }
}

fn key(project: &str, service: &str) -> String {
    format!("projects/{project}/services/{service}")
}

impl Usage {
    fn is_enabled(&self, project: &str, service: &str) -> bool {
        services::is_on_from_the_start(service) || self.enabled.contains_key(&key(project, service))
    }

    fn describe(&self, project: &str, service: &str) -> Value {
        let parent = format!("projects/{}", projects::number(project));
        json!({
            "name": format!("{parent}/services/{service}"),
            "parent": parent,
            "config": {"name": service},
            "state": if self.is_enabled(project, service) { "ENABLED" } else { "DISABLED" },
        })
    }

    pub fn inventory(&self) -> impl Iterator<Item = String> {
        self.enabled.keys().map(|name| format!("//serviceusage.googleapis.com/{name}"))
    }
}

/// The project in which `api` must be enabled for this call about `project`. Cloud Quotas goes by
/// the client and not by the resource.
pub fn consumer(world: &mut World, api: &str, project: &str, call: &Call) -> Result<String> {
    if api != "cloudquotas" {
        return Ok(project.to_owned());
    }
    let refusal = |message: String, reason, consumer: &str| {
        let service = format!("{api}.googleapis.com");
        let metadata = json!({"consumer": format!("projects/{consumer}"), "service": service});
        Err(Code::PermissionDenied.because(message).with_info(reason, "googleapis.com", metadata))
    };
    match (&call.quota_project, &call.caller) {
        (Some(named), caller) => {
            let named = projects::resolve(world, named)?;
            if caller.holds(world, "serviceusage.services.use", &Target::project(&named)) {
                return Ok(named);
            }
            let message = format!(
                "Caller does not have required permission to use project {named}. Grant the caller \
                 the roles/serviceusage.serviceUsageConsumer role, or a custom role with the \
                 serviceusage.services.use permission, and then retry."
            );
            refusal(message, "USER_PROJECT_DENIED", &named)
        }
        (None, Caller::Account(email)) => {
            Ok(iam::locate_account(world, email).map(|(project, _)| project).unwrap_or_default())
        }
        (None, Caller::Owner) => {
            let message = format!(
                "Your application is authenticating by using local Application Default \
                 Credentials. The {api}.googleapis.com API requires a quota project, which is not \
                 set by default."
            );
            refusal(message, "SERVICE_DISABLED", GCLOUD_PROJECT)
        }
    }
}

pub fn require_enabled(world: &World, project: &str, api: &str) -> Result<()> {
    let service = format!("{api}.googleapis.com");
    let since = world.usage.enabled.get(&key(project, &service));
    if services::is_on_from_the_start(&service) || since.is_some_and(|t| *t <= world.time.now) {
        return Ok(());
    }
    let number = projects::number(project);
    let message = format!(
        "{service} has not been used in project {number} before or it is disabled. Enable it, \
         then retry. If you enabled this API recently, wait a few minutes for the action to \
         propagate to our systems and retry."
    );
    let metadata = json!({"consumer": format!("projects/{number}"), "service": service});
    Err(Code::PermissionDenied.because(message).with_info(
        "SERVICE_DISABLED",
        "googleapis.com",
        metadata,
    ))
}

/// For an API that answers without being enabled, as it does in a project with Google's defaults.
pub fn require_not_turned_off(world: &World, project: &str, api: &str) -> Result<()> {
    match world.usage.turned_off.contains(&key(project, &format!("{api}.googleapis.com"))) {
        true => require_enabled(world, project, api),
        false => Ok(()),
    }
}

/// Turns a service on, with what Google makes in a project when that happens.
pub fn enable(world: &mut World, project: &str, service: &str, answers_from: Time) {
    if world.usage.is_enabled(project, service) {
        return;
    }
    world.usage.enabled.insert(key(project, service), answers_from);
    if let Some(needed) = services::dependency(service) {
        enable(world, project, needed, answers_from);
    }
    match service {
        "compute.googleapis.com" => {
            compute::create_default_network(world, project);
            iam::create_compute_default_account(world, project);
        }
        "container.googleapis.com" => {
            let number = projects::number(project);
            let agent = format!(
                "serviceAccount:service-{number}@container-engine-robot.iam.gserviceaccount.com"
            );
            world.iam.grant(&projects::full_name(project), "roles/container.serviceAgent", &agent);
        }
        _ => {}
    }
}

pub fn finish(world: &mut World, id: &str) {
    let Some(operation) = world.usage.operations.get_mut(id) else { return };
    operation.done = true;
    let Operation { project, services, .. } = operation.clone();
    let answers_from =
        world.time.after(world.faults.lag(Lag::Api).unwrap_or(Delay::ApiPropagation));
    for service in services {
        enable(world, &project, &service, answers_from);
    }
}

fn require_known(service: &str) -> Result<()> {
    if services::exists(service) {
        return Ok(());
    }
    let message = format!("Not found or permission denied for service(s): {service}.");
    Err(Code::PermissionDenied.because(message).with_info(
        "SERVICE_CONFIG_NOT_FOUND_OR_PERMISSION_DENIED",
        "serviceusage.googleapis.com",
        json!({"services": service}),
    ))
}

fn batch_get(world: &mut World, call: &mut Call) -> Result<Reply> {
    let [project] = call.params();
    let parents = [project.clone(), projects::number(&project).to_string()];
    let mut found = Vec::new();
    for name in call.query_all("names") {
        let service = names::last_segment(name);
        require!(
            parents.iter().any(|parent| key(parent, service) == name),
            "The name {name:?} must have the form {}.",
            key(&project, "SERVICE")
        );
        require_known(service)?;
        found.push(world.usage.describe(&project, service));
    }
    require!((1..=30).contains(&found.len()), "A single request can get from 1 to 30 services.");
    reply(json!({"services": found}))
}

fn batch_enable(world: &mut World, call: &mut Call) -> Result<Reply> {
    let [project] = call.params();
    let services = call.json::<BatchEnable>()?.service_ids;
    require!(
        (1..=20).contains(&services.len()),
        "A single request can enable from 1 to 20 services."
    );
    services.iter().try_for_each(|service| require_known(service))?;
    let id = format!("acf.p2-{}-{:x}", projects::number(&project), world.time.unique());
    let done = services.iter().all(|service| world.usage.is_enabled(&project, service));
    if !done {
        world.time.schedule(Delay::EnableApis, Job::EnableApis { operation: id.clone() });
    }
    world.usage.operations.insert(id.clone(), Operation { project, services, done });
    describe_operation(&world.usage, &id)
}

fn disable(world: &mut World, call: &mut Call) -> Result<Reply> {
    let [project, service] = call.params();
    require_known(&service)?;
    world.usage.enabled.remove(&key(&project, &service));
    world.usage.turned_off.insert(key(&project, &service));
    reply(json!({"name": "operations/noop.DONE_OPERATION", "done": true}))
}

fn get_operation(world: &mut World, call: &mut Call) -> Result<Reply> {
    let [id] = call.params();
    describe_operation(&world.usage, &id)
}

fn describe_operation(usage: &Usage, id: &str) -> Result<Reply> {
    let name = format!("operations/{id}");
    let Some(Operation { project, services, done }) = usage.operations.get(id) else {
        return Err(Code::NotFound.because(format!("Operation {name} was not found.")));
    };
    if !done {
        return reply(json!({"name": name}));
    }
    let services: Vec<_> =
        services.iter().map(|service| usage.describe(project, service)).collect();
    let kind = "type.googleapis.com/google.api.serviceusage.v1.BatchEnableServicesResponse";
    reply(json!({"name": name, "done": true, "response": {"@type": kind, "services": services}}))
}
