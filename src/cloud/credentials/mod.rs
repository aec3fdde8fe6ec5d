//! Who Keelway is to Google: a given access token, or Application Default Credentials.

mod key_file;
mod renewing;
mod source;
mod token;

use google_cloud_auth::credentials::{
    CacheableResource, Credentials, CredentialsProvider, EntityTag,
};
use google_cloud_auth::errors::CredentialsError;
use http::header::AUTHORIZATION;
use http::{Extensions, HeaderMap};
use serde_json::Value;

use super::{Fault, FaultClass, quota_project};
use crate::settings::Environment;
use renewing::{BrokenMetadataServer, Renewing};
use source::Source;
use token::{bearer_headers, causes, unusable};

const NONE_FOUND: &str =
    "there is no saved login or credentials file, and no metadata server gave a token";

/// Fetches a token at once, so that missing credentials are reported before any other call.
pub async fn sign_in(env: &Environment) -> Result<Credentials, Fault> {
    let quota_project = env.get(quota_project::VARIABLE);
    let (token, source) = (env.get("CLOUDSDK_AUTH_ACCESS_TOKEN"), Source::new(env.clone()));
    let is_last_resort = token.is_none() && source.is_metadata_server();
    let credentials: Credentials = match token {
        Some(token) => GivenToken(bearer_headers(token, quota_project).map_err(missing)?).into(),
        None => Renewing::new(source).map_err(missing)?.into(),
    };
    let first = credentials.headers(Extensions::new()).await;
    first.map_err(|error| match is_last_resort {
        true => {
            tracing::warn!(cause = cause_of(&error), "the metadata server gave no token");
            unauthenticated(NONE_FOUND)
        }
        false => missing(error),
    })?;
    Ok(credentials)
}

pub async fn headers(credentials: &Credentials) -> Result<HeaderMap, Fault> {
    match credentials.headers(Extensions::new()).await {
        Ok(CacheableResource::New { data, .. }) => Ok(data),
        Ok(CacheableResource::NotModified) => Err(missing(unusable("they give no token"))),
        Err(error) if error.is_transient() => Err(Fault::caused_by(FaultClass::Transient, &error)),
        Err(error) => Err(missing(error)),
    }
}

pub async fn bearer_token(credentials: &Credentials) -> Result<String, Fault> {
    headers(credentials)
        .await?
        .get(AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "))
        .map(str::to_owned)
        .ok_or_else(|| missing(unusable("they give no bearer token")))
}

/// Whether there is no token for a cause that lies with this machine, and not with Google.
pub async fn is_broken_here(credentials: &Credentials) -> bool {
    let error = credentials.headers(Extensions::new()).await.err();
    error.is_some_and(|error| causes(&error).any(|cause| cause.is::<BrokenMetadataServer>()))
}

fn missing(error: CredentialsError) -> Fault {
    unauthenticated(&cause_of(&error))
}

fn unauthenticated(cause: &str) -> Fault {
    Fault::new(FaultClass::Unauthenticated, format!("no usable Google Cloud credentials: {cause}"))
}

/// What Google answered, or else the root cause: the other layers just say that there is no token.
fn cause_of(error: &CredentialsError) -> String {
    let layers = Vec::from_iter(causes(error).map(ToString::to_string));
    let body =
        layers.iter().find_map(|layer| Some(layer.split_once("body=<")?.1.rsplit_once('>')?.0));
    let Some(body) = body else { return layers.last().cloned().unwrap_or_default() };
    let reply: Value = serde_json::from_str(body).unwrap_or_default();
    let texts = [&reply["error_description"], &reply["error"]["message"], &reply["error"]];
    let text = texts.into_iter().find_map(Value::as_str).unwrap_or(body);
    format!("the request for a token was refused: {text}")
}

#[derive(Debug)]
struct GivenToken(HeaderMap);

impl CredentialsProvider for GivenToken {
    async fn headers(
        &self,
        _: Extensions,
    ) -> Result<CacheableResource<HeaderMap>, CredentialsError> {
        Ok(CacheableResource::New { entity_tag: EntityTag::new(), data: self.0.clone() })
    }

    async fn universe_domain(&self) -> Option<String> {
        None
    }
}
