//! Artifact Registry: Docker repositories, which hold no images.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::iam::policy::{self, SetPolicyRequest};
use super::long_running::{self, Work};
use crate::catalog::locations;
use crate::timeline::Delay;
use crate::wire::names::{self, Labels};
use crate::wire::{
    ApiError, Call, Code, Reply, Result, Route, enumeration, message, reply, require,
};
use crate::world::World;

/// Google takes either spelling, and Terraform's provider uses the second.
const ID_PARAMETER: &[&str] = &["repositoryId", "repository_id"];

const POLICY_VERSION: &str = "options.requestedPolicyVersion";

pub const ROUTES: &[Route] = &[
    Route::new("POST /v1/projects/*/locations/*/repositories", create).query(ID_PARAMETER),
    Route::new("GET /v1/projects/*/locations/*/repositories/*:getIamPolicy", get_policy)
        .query(&[POLICY_VERSION]),
    Route::new("POST /v1/projects/*/locations/*/repositories/*:setIamPolicy", set_policy),
    Route::new("GET /v1/projects/*/locations/*/repositories/*", get),
    Route::new("PATCH /v1/projects/*/locations/*/repositories/*", patch).query(&["updateMask"]),
    Route::new("DELETE /v1/projects/*/locations/*/repositories/*", delete),
    Route::new("GET /v1/projects/*/locations/*/operations/*", get_operation),
];

enumeration! {
    Format { Docker = 1 }
    Mode { StandardRepository = 1 }
}

message! {
    Repository {
        name: String,
        format: Format,
        mode: Mode,
        description: String,
        labels: Labels,
        registry_uri: String,
        kms_key_name: String,
        create_time: String,
        update_time: String,
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Registry {
    repositories: BTreeMap<String, Repository>,
}

fn not_found() -> ApiError {
    Code::NotFound.because("Requested entity was not found.")
}

impl Registry {
    pub fn inventory(&self) -> impl Iterator<Item = String> {
        self.repositories.keys().map(|name| full_name(name))
    }

    fn require_free(&self, name: &str) -> Result<()> {
        if self.repositories.contains_key(name) {
            return Err(Code::AlreadyExists.because("the repository already exists"));
        }
        Ok(())
    }

    pub fn add(&mut self, repository: Repository) -> Result<Value> {
        self.require_free(&repository.name)?;
        self.repositories.insert(repository.name.clone(), repository.clone());
        Ok(long_running::packed("google.devtools.artifactregistry.v1.Repository", repository))
    }

    pub fn remove(&mut self, name: &str) -> Result<Value> {
        self.repositories.remove(name).map(|_| long_running::empty()).ok_or_else(not_found)
    }

    fn find(&mut self, call: &Call) -> Result<&mut Repository> {
        let [_, _, id] = call.params();
        let name = format!("{}/repositories/{id}", parent_in(call));
        self.repositories.get_mut(&name).ok_or_else(not_found)
    }
}

pub fn full_name(name: &str) -> String {
    format!("//artifactregistry.googleapis.com/{name}")
}

fn get_policy(world: &mut World, call: &mut Call) -> Result<Reply> {
    let resource = full_name(&world.registry.find(call)?.name);
    let version = call.query_all(POLICY_VERSION).next().and_then(|text| text.parse().ok());
    reply(policy::read(world, &resource, version.unwrap_or(0))?)
}

fn set_policy(world: &mut World, call: &mut Call) -> Result<Reply> {
    let request: SetPolicyRequest = call.json()?;
    let resource = full_name(&world.registry.find(call)?.name);
    reply(request.write(world, &resource)?)
}

fn parent_in(call: &Call) -> String {
    let [project, location] = call.params();
    format!("projects/{project}/locations/{location}")
}

fn start(world: &mut World, call: &Call, work: Work) -> Result<Reply> {
    let name = format!("{}/operations/{:x}", parent_in(call), world.time.unique());
    long_running::start(world, name, Delay::Repository, work)
}

fn create(world: &mut World, call: &mut Call) -> Result<Reply> {
    let [project, location] = call.params();
    let asked: Repository = call.json()?;
    let id = ID_PARAMETER.iter().find_map(|name| call.query_all(name).next()).unwrap_or_default();
    require!(
        locations::region(&location).is_some() || matches!(&*location, "us" | "europe" | "asia"),
        "Location {location:?} is not a region or a multi-region."
    );
    require!(names::is_name(id, 63), "Invalid repository id {id:?}.");
    require!(asked.format == Format::Docker, "The repository's format must be given.");
    names::check_labels(&asked.labels)?;
    super::kms::require_use(
        world,
        &asked.kms_key_name,
        &project,
        "gcp-sa-artifactregistry",
        &location,
    )?;
    let repository = Repository {
        name: format!("{}/repositories/{id}", parent_in(call)),
        mode: Mode::StandardRepository,
        registry_uri: format!("{location}-docker.pkg.dev/{project}/{id}"),
        create_time: world.time.stamp(),
        update_time: world.time.stamp(),
        ..asked
    };
    world.registry.require_free(&repository.name)?;
    start(world, call, Work::CreateRepository(repository))
}

fn get(world: &mut World, call: &mut Call) -> Result<Reply> {
    reply(world.registry.find(call)?)
}

fn patch(world: &mut World, call: &mut Call) -> Result<Reply> {
    let asked: Repository = call.json()?;
    names::check_labels(&asked.labels)?;
    let stored = world.registry.find(call)?;
    let mut repository = Repository { update_time: world.time.stamp(), ..stored.clone() };
    // With no mask, every field that can change is replaced.
    let mask = call.query_all("updateMask").next().unwrap_or("labels,description");
    for path in mask.split(',') {
        match path {
            "labels" => repository.labels.clone_from(&asked.labels),
            "description" => repository.description.clone_from(&asked.description),
            _ => {
                return Err(ApiError::invalid(format!(
                    "Invalid path {path:?} in the update mask."
                )));
            }
        }
    }
    *stored = repository;
    reply(stored)
}

fn delete(world: &mut World, call: &mut Call) -> Result<Reply> {
    let name = world.registry.find(call)?.name.clone();
    start(world, call, Work::DeleteRepository(name))
}

fn get_operation(world: &mut World, call: &mut Call) -> Result<Reply> {
    let [_, _, id] = call.params();
    long_running::describe(world, &format!("{}/operations/{id}", parent_in(call)))
}
