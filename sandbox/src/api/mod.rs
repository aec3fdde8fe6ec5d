//! Google's APIs, one module each, and the way from a request to its handler.
//!
//! A handler is a plain function from the world and a call to a reply. It does no I/O and reads no
//! clock; later work goes on the timeline as a `Job`. To add a resource:
//! 1. Add its routes to its API's table. Declare its messages with `message!`, which refuses fields
//!    that are not listed.
//! 2. Add its permissions to `access/methods.rs`, and any new role to `catalog/roles.txt`.
//! 3. List it in `World::inventory`, or no test can see it leak.
//! 4. For a new API, add its path to `runtime/env.rs`.

pub mod billing;
pub mod binary_authorization;
pub mod compute;
pub mod container;
pub mod credentials;
pub mod dashboards;
pub mod delivery;
pub mod filestore;
pub mod iam;
pub mod iap;
pub mod kms;
pub mod log_entries;
pub mod logging;
pub mod long_running;
pub mod lustre;
pub mod oauth;
pub mod peering;
pub mod projects;
pub mod pubsub;
pub mod quotas;
pub mod rate_quotas;
pub mod registry;
pub mod secrets;
pub mod service_usage;
pub mod storage;
pub mod tasks;

use http::Method;

use crate::access::{self, Target};
use crate::wire::{ApiError, Call, Code, Reply, Result, Route, require};
use crate::world::World;

pub struct Api {
    /// As in its host name and discovery document.
    pub name: &'static str,
    routes: &'static [Route],
}

const PUBSUB: Api = Api { name: "pubsub", routes: pubsub::ROUTES };
const STORAGE: Api = Api { name: "storage", routes: storage::ROUTES };

/// Several APIs have the same paths, so each is served under `/NAME`.
const PREFIXED: &[Api] = &[
    Api { name: "artifactregistry", routes: registry::ROUTES },
    Api { name: "binaryauthorization", routes: binary_authorization::ROUTES },
    Api { name: "cloudbilling", routes: billing::ROUTES },
    Api { name: "cloudkms", routes: kms::ROUTES },
    Api { name: "cloudquotas", routes: quotas::ROUTES },
    Api { name: "cloudresourcemanager", routes: projects::ROUTES },
    Api { name: "cloudtasks", routes: tasks::ROUTES },
    Api { name: "compute", routes: compute::ROUTES },
    Api { name: "connectgateway", routes: container::GATEWAY_ROUTES },
    Api { name: "container", routes: container::ROUTES },
    Api { name: "file", routes: filestore::ROUTES },
    Api { name: "iam", routes: iam::ROUTES },
    Api { name: "iamcredentials", routes: credentials::ROUTES },
    Api { name: "iap", routes: iap::ROUTES },
    Api { name: "logging", routes: logging::ROUTES },
    Api { name: "lustre", routes: lustre::ROUTES },
    Api { name: "monitoring", routes: dashboards::ROUTES },
    Api { name: secrets::API, routes: secrets::ROUTES },
    Api { name: "servicenetworking", routes: peering::ROUTES },
    Api { name: "serviceusage", routes: service_usage::ROUTES },
    PUBSUB,
];

pub fn names() -> impl Iterator<Item = &'static str> {
    PREFIXED.iter().map(|api| api.name).chain([STORAGE.name])
}

pub fn is_grpc(path: &str) -> bool {
    path.starts_with("/google.")
}

/// The API that serves `path`, and the path as Google would see it.
pub fn locate(path: &str) -> Option<(&'static Api, &str)> {
    if path.starts_with("/google.pubsub.") {
        return Some((&PUBSUB, path));
    }
    if ["/google.storage.", "/storage/", "/upload/storage/"].iter().any(|p| path.starts_with(p)) {
        return Some((&STORAGE, path));
    }
    PREFIXED.iter().find_map(|api| {
        let rest = path.strip_prefix('/')?.strip_prefix(api.name)?;
        rest.starts_with('/').then_some((api, rest))
    })
}

pub fn no_route(method: &Method, path: &str) -> ApiError {
    // Still a 404, but with a code that a client can tell from a missing resource.
    Code::Unimplemented.because(format!("The sandbox has no route {method} {path}."))
}

impl Api {
    pub fn answer(
        &self,
        world: &mut World,
        method: &Method,
        path: &str,
        call: &mut Call,
    ) -> Result<Reply> {
        let found =
            self.routes.iter().find_map(|route| Some((route, route.matches(method, path)?)));
        let (route, params) = found.ok_or_else(|| no_route(method, path))?;
        call.params = params;
        for (name, _) in &call.query {
            require!(route.takes(name), "Unknown name {name:?}: Cannot bind query parameter.");
        }
        call.permissions = access::permissions(self.name, method.as_str(), path, call);
        let mut project = None;
        if let Some(given) = call.params.first_mut().filter(|_| route.starts_with_project())
            && !(self.name == "iam" && given == "-")
        {
            *given = projects::resolve(world, given)?;
            let id = project.insert(given.clone());
            let consumer = service_usage::consumer(world, self.name, id, call)?;
            service_usage::require_enabled(world, &consumer, self.name)?;
            if !call.is_held {
                rate_quotas::charge(world, self.name, id, method, path)?;
            }
        }
        let target = Target::of(world, self.name, path, project.as_deref(), call);
        access::authorize(world, self.name, call, &target)?;
        (route.handler)(world, call)
    }
}
