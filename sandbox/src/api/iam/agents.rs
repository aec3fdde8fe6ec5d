//! Google's own accounts in a project. They are named for its number, and no API lists them.

use serde_json::json;

use crate::api::{long_running, projects};
use crate::wire::{ApiError, Call, Reply, Result, reply};
use crate::world::World;

/// By service: those that exist only once they are asked for.
const ON_REQUEST: [(&str, &str); 4] = [
    ("artifactregistry", "gcp-sa-artifactregistry"),
    ("file", "cloud-filer"),
    ("lustre", "gcp-sa-lustre"),
    ("storage", "gs-project-accounts"),
];

pub fn exists(world: &World, email: &str) -> bool {
    let Some((name, domain)) = email.split_once('@') else { return false };
    if ON_REQUEST.iter().any(|(_, own)| domain.starts_with(own)) {
        return world.iam.agents.contains(email);
    }
    let numbered = |text: &str| text.len() == 12 && text.parse::<u64>().is_ok();
    name.strip_prefix("service-").is_some_and(numbered)
        || (numbered(name) && domain == "cloudservices.gserviceaccount.com")
}

fn make(world: &mut World, project: &str, api: &str) -> Result<String> {
    let found = ON_REQUEST.iter().find(|(own, _)| *own == api);
    let (_, domain) =
        found.ok_or_else(|| ApiError::invalid(format!("The sandbox knows no agent of {api}.")))?;
    let email = format!("service-{}@{domain}.iam.gserviceaccount.com", projects::number(project));
    world.iam.agents.insert(email.clone());
    Ok(email)
}

pub fn generate(world: &mut World, call: &mut Call) -> Result<Reply> {
    let [project, service] = call.params();
    let email = make(world, &project, service.trim_end_matches(".googleapis.com"))?;
    let response = long_running::packed(
        "google.api.serviceusage.v1beta1.ServiceIdentity",
        json!({"email": email}),
    );
    reply(json!({"name": "operations/finished.DONE_OPERATION", "done": true, "response": response}))
}

pub fn of_storage(world: &mut World, call: &mut Call) -> Result<Reply> {
    let [project] = call.params();
    reply(
        json!({"kind": "storage#serviceAccount", "email_address": make(world, &project, "storage")?}),
    )
}
