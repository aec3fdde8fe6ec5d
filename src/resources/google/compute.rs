//! What the Compute Engine kinds have in common.

use google_cloud_compute_v1::model;
use http::Method;
use reqwest::Url;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::cloud::{Api, Fault, FaultClass, Google, short_name};
use crate::record::Operation;
use crate::resources::{Mark, ObservedState, Started};

pub fn observed_state(id: Option<u64>, description: Option<&str>) -> ObservedState {
    ObservedState {
        mark: Mark::from_description(description.unwrap_or_default()),
        cloud_id: id.map(|id| id.to_string()),
        ..ObservedState::default()
    }
}

pub fn started(project: &str, reply: Result<model::Operation, impl Into<Fault>>) -> Started {
    let model::Operation { name, region, .. } = reply.map_err(Into::into)?;
    let region = region.as_deref().map(|link| short_name(link).to_owned());
    Ok(name.map(|name| Operation::Compute { project: project.to_owned(), region, name }))
}

/// Sends one of the client's write requests. The call's token makes a repeat harmless.
macro_rules! start {
    ($cx:expr, $project:expr, $request:expr) => {{
        let request = $request.set_project($project).set_request_id($cx.call.token);
        compute::started($project, request.send().await)
    }};
}
pub(super) use start;

pub fn network_path(project: &str, network: &str) -> String {
    format!("projects/{project}/global/networks/{network}")
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page<T> {
    items: Option<T>,
    next_page_token: Option<String>,
}

/// The `items` of each page of a list that Google's client cannot make.
pub async fn pages<T: DeserializeOwned>(
    google: &Google,
    project: &str,
    collection: &str,
    query: &[(&str, &str)],
) -> Result<Vec<T>, Fault> {
    let (mut token, mut pages) = (None::<String>, Vec::new());
    loop {
        let mut pairs = query.to_vec();
        pairs.extend(token.as_deref().map(|token| ("pageToken", token)));
        // Only for its encoding of the query.
        let url = Url::parse_with_params("https://compute/", pairs);
        let url = url.map_err(|error| Fault::caused_by(FaultClass::Invalid, &error))?;
        let encoded = url.query().filter(|text| !text.is_empty()).map(|text| format!("?{text}"));
        let path =
            format!("compute/v1/projects/{project}/{collection}{}", encoded.unwrap_or_default());
        let page: Page<T> = google.rest(Api::Compute, Method::GET, &path, None).await?;
        pages.extend(page.items);
        token = page.next_page_token.filter(|token| !token.is_empty());
        if token.is_none() {
            return Ok(pages);
        }
    }
}
