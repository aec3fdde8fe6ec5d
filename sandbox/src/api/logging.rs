//! Cloud Logging: log buckets, who may read them, the sinks that fill them, and their entries.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::iam::policy::{self, GetPolicyRequest, SetPolicyRequest};
use super::log_entries::Entries;
use crate::access::Target;
use crate::catalog::locations;
use crate::wire::{ApiError, Call, Code, Reply, Result, Route, message, page, reply, require};
use crate::world::World;

pub const ROUTES: &[Route] = &[
    Route::new("POST /v2/projects/*/locations/*/buckets", create_bucket).query(&["bucketId"]),
    Route::new("GET /v2/projects/*/locations/*/buckets/*", get_bucket),
    Route::new("DELETE /v2/projects/*/locations/*/buckets/*", delete_bucket),
    Route::new("POST /v2/projects/*/locations/*/buckets/*:undelete", undelete_bucket),
    Route::new("POST /v2/projects/*/locations/*/buckets/*/views/_AllLogs:getIamPolicy", get_policy),
    Route::new("POST /v2/projects/*/locations/*/buckets/*/views/_AllLogs:setIamPolicy", set_policy),
    Route::new("POST /v2/projects/*/sinks", create_sink),
    Route::new("GET /v2/projects/*/sinks/*", get_sink),
    Route::new("PUT /v2/projects/*/sinks/*", replace_sink),
    Route::new("DELETE /v2/projects/*/sinks/*", delete_sink),
    Route::new("POST /v2/entries:list", list_entries),
];

/// Google may return far fewer than were asked for.
const PAGE: usize = 3;
const ACTIVE: &str = "ACTIVE";
/// A deleted bucket stays so for a week, and keeps its name.
const DELETE_REQUESTED: &str = "DELETE_REQUESTED";

message! {
    Bucket { name: String, description: String, lifecycle_state: String }
    Sink { name: String, description: String, destination: String, filter: String }
    Query { resource_names: Vec<String>, filter: String, order_by: String, page_size: usize, page_token: String }
    Page { entries: Vec<Value>, next_page_token: String }
}

/// Each by its full path.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Logging {
    buckets: BTreeMap<String, Bucket>,
    sinks: BTreeMap<String, Sink>,
    #[serde(default)]
    pub entries: Entries,
}

impl Logging {
    pub fn inventory(&self) -> impl Iterator<Item = String> {
        let buckets = self.buckets.values().filter(|bucket| bucket.lifecycle_state == ACTIVE);
        let names = buckets.map(|bucket| &bucket.name).chain(self.sinks.keys());
        names.map(|name| format!("//logging.googleapis.com/{name}"))
    }

    fn bucket(&mut self, call: &Call) -> Result<&mut Bucket> {
        let [project, location, id] = call.params();
        let name = format!("projects/{project}/locations/{location}/buckets/{id}");
        self.buckets.get_mut(&name).ok_or_else(|| not_found(&name))
    }

    fn bucket_in(&mut self, state: &str, call: &Call) -> Result<&mut Bucket> {
        let bucket = self.bucket(call)?;
        if bucket.lifecycle_state != state {
            let cause = format!("The bucket must be in state {state} for this.");
            return Err(Code::FailedPrecondition.because(cause));
        }
        Ok(bucket)
    }
}

fn not_found(name: &str) -> ApiError {
    Code::NotFound.because(format!("{name} does not exist"))
}

fn is_id(id: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte);
    (1..=100).contains(&id.len()) && id.bytes().all(is_allowed)
}

fn create_bucket(world: &mut World, call: &mut Call) -> Result<Reply> {
    let ([project, location], asked) = (call.params(), call.json::<Bucket>()?);
    let id = call.query_all("bucketId").next().unwrap_or_default();
    require!(is_id(id), "Invalid bucket id {id:?}.");
    require!(locations::region(&location).is_some(), "Location {location:?} is not supported.");
    let name = format!("projects/{project}/locations/{location}/buckets/{id}");
    if world.logging.buckets.contains_key(&name) {
        return Err(Code::AlreadyExists.because(format!("Bucket {id} already exists.")));
    }
    let bucket = Bucket { name: name.clone(), lifecycle_state: ACTIVE.into(), ..asked };
    reply(world.logging.buckets.entry(name).or_insert(bucket))
}

fn get_bucket(world: &mut World, call: &mut Call) -> Result<Reply> {
    reply(world.logging.bucket(call)?)
}

fn view_of(bucket: &Bucket) -> String {
    format!("//logging.googleapis.com/{}/views/_AllLogs", bucket.name)
}

fn delete_bucket(world: &mut World, call: &mut Call) -> Result<Reply> {
    let bucket = world.logging.bucket_in(ACTIVE, call)?;
    bucket.lifecycle_state = DELETE_REQUESTED.into();
    reply(json!({}))
}

fn undelete_bucket(world: &mut World, call: &mut Call) -> Result<Reply> {
    world.logging.bucket_in(DELETE_REQUESTED, call)?.lifecycle_state = ACTIVE.into();
    reply(json!({}))
}

fn get_policy(world: &mut World, call: &mut Call) -> Result<Reply> {
    let request: GetPolicyRequest = call.json()?;
    let view = view_of(world.logging.bucket(call)?);
    reply(policy::read(world, &view, request.version())?)
}

fn set_policy(world: &mut World, call: &mut Call) -> Result<Reply> {
    let request: SetPolicyRequest = call.json()?;
    let view = view_of(world.logging.bucket_in(ACTIVE, call)?);
    reply(request.write(world, &view)?)
}

fn checked_sink(call: &mut Call) -> Result<Sink> {
    let sink: Sink = call.json()?;
    require!(is_id(&sink.name), "Invalid sink name {:?}.", sink.name);
    let destination = &sink.destination;
    require!(
        destination.starts_with("logging.googleapis.com/projects/"),
        "Invalid destination {destination:?}."
    );
    Ok(sink)
}

fn create_sink(world: &mut World, call: &mut Call) -> Result<Reply> {
    let ([project], sink) = (call.params(), checked_sink(call)?);
    let name = format!("projects/{project}/sinks/{}", sink.name);
    if world.logging.sinks.contains_key(&name) {
        return Err(Code::AlreadyExists.because(format!("Sink {} already exists", sink.name)));
    }
    reply(world.logging.sinks.entry(name).or_insert(sink))
}

fn sink_name(call: &Call) -> String {
    let [project, id] = call.params();
    format!("projects/{project}/sinks/{id}")
}

fn get_sink(world: &mut World, call: &mut Call) -> Result<Reply> {
    let name = sink_name(call);
    reply(world.logging.sinks.get(&name).ok_or_else(|| not_found(&name))?)
}

fn replace_sink(world: &mut World, call: &mut Call) -> Result<Reply> {
    let name = sink_name(call);
    let stored = world.logging.sinks.get_mut(&name).ok_or_else(|| not_found(&name))?;
    *stored = checked_sink(call)?;
    reply(stored)
}

fn delete_sink(world: &mut World, call: &mut Call) -> Result<Reply> {
    let name = sink_name(call);
    world.logging.sinks.remove(&name).ok_or_else(|| not_found(&name))?;
    reply(json!({}))
}

/// Of one project or one view, so its permission depends on the body.
fn list_entries(world: &mut World, call: &mut Call) -> Result<Reply> {
    let query: Query = call.json()?;
    require!(matches!(&*query.order_by, "" | "timestamp asc"), "The sandbox lists oldest first.");
    let [name] = &query.resource_names[..] else {
        return Err(ApiError::invalid("The sandbox takes exactly one resource name."));
    };
    let mut target = Target::project(name.split('/').nth(1).unwrap_or_default());
    let (permission, scope) = match name.strip_suffix("/views/_AllLogs") {
        Some(bucket) => {
            target.resources.push(format!("//logging.googleapis.com/{name}"));
            let sink = world.logging.sinks.values().find(|sink| sink.destination.ends_with(bucket));
            ("logging.views.access", sink.ok_or_else(|| not_found(name))?.filter.clone())
        }
        None => {
            let project = name.trim_start_matches("projects/");
            ("logging.logEntries.list", format!("resource.labels.project_id={project:?}"))
        }
    };
    if !call.caller.holds(world, permission, &target) {
        return Err(Code::PermissionDenied.because("Permission denied for all log views."));
    }
    let found = world.logging.entries.matching(&format!("{scope} AND {}", query.filter))?;
    let keyed = found.into_iter().map(|entry| (entry["insertId"].to_string(), entry.clone()));
    let (entries, next_page_token) = page(keyed, &query.page_token, query.page_size, PAGE)?;
    reply(Page { entries, next_page_token })
}
