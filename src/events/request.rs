//! The events that callers publish.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{Content, Delivery, PubsubMessage, event_type};
use crate::import::{self, Source, Stack};
use crate::record::{Consent, Key, Request, RequestBody, ResourceId, Uid};
use crate::spec::{self, Name, Problem, ProjectId, Span, Spec};

pub const DEPLOY: &str = "deploy.requested";
pub const DESTROY: &str = "destroy.requested";
pub const EXTEND: &str = "extend.requested";

/// The data of keelway.deploy.requested.v1: a spec, or else a Terraform stack and its inputs.
#[serde_with::skip_serializing_none]
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct DeployData {
    #[schemars(with = "Option<Spec>")]
    spec: Option<Value>,
    /// The stack that `inputs` are for. Default: told from their names.
    stack: Option<Stack>,
    /// The stack's variables.
    inputs: Option<Map<String, Value>>,
    /// With `inputs`, the deployment's name. Default: as `keelway import` names it.
    name: Option<Name>,
    /// Means nothing. Changing it makes an intake object a new request.
    attempt: Option<u64>,
    #[serde(flatten)]
    consent: Consent,
    /// Refuse unless the deployment is at this revision. 0 means that it must not exist.
    expect_revision: Option<u64>,
}

/// The data of keelway.destroy.requested.v1.
#[serde_with::skip_serializing_none]
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct DestroyData {
    project: ProjectId,
    name: Name,
    /// Also delete buckets, volumes, registries and the disks of users' claims.
    #[serde(default)]
    delete_data: bool,
    /// Each as peering/NETWORK: remove it by force if Google says that a service still uses it.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    allow_delete: BTreeSet<ResourceId>,
    /// Refuse unless the deployment is at this revision.
    expect_revision: Option<u64>,
    /// Refuse unless the deployment has this uid.
    expect_uid: Option<Uid>,
}

/// The data of keelway.extend.requested.v1.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ExtendData {
    project: ProjectId,
    name: Name,
    /// Added to the time of expiry, or to the present if that has passed.
    by: Span,
    /// Refuse unless the deployment has this uid.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    expect_uid: Option<Uid>,
}

pub fn request_message(request: &Request) -> PubsubMessage {
    let (name, data) = match request.body.clone() {
        RequestBody::Deploy { spec, consent, expect_revision } => {
            let spec = Some(json!(spec));
            (DEPLOY, json!(DeployData { spec, consent, expect_revision, ..DeployData::default() }))
        }
        RequestBody::Destroy {
            key: Key { project, name },
            delete_data,
            allow_delete,
            expect_uid,
            expect_revision,
        } => (
            DESTROY,
            json!(DestroyData {
                project,
                name,
                delete_data,
                allow_delete,
                expect_revision,
                expect_uid
            }),
        ),
        RequestBody::Extend { key: Key { project, name }, by, expect_uid } => {
            (EXTEND, json!(ExtendData { project, name, by, expect_uid }))
        }
    };
    let key = request.body.key();
    PubsubMessage::event(&request.id.0, &request.source, &event_type(name), &key, &data)
}

/// A request that could be read.
pub struct Reading {
    pub body: RequestBody,
    /// What was left unused or changed of a stack's variables.
    pub notes: Vec<String>,
}

pub fn read_request(delivery: &Delivery) -> Result<Reading, String> {
    let body = match delivery.content.as_ref()? {
        Content::Event { ty, data } if *ty == event_type(DEPLOY) => {
            return read_data::<DeployData>(data)?.read();
        }
        Content::Event { ty, data } if *ty == event_type(DESTROY) => {
            let DestroyData {
                project,
                name,
                delete_data,
                allow_delete,
                expect_revision,
                expect_uid,
            } = read_data(data)?;
            RequestBody::Destroy {
                key: Key { project, name },
                delete_data,
                allow_delete,
                expect_uid,
                expect_revision,
            }
        }
        Content::Event { ty, data } if *ty == event_type(EXTEND) => {
            let ExtendData { project, name, by, expect_uid } = read_data(data)?;
            RequestBody::Extend { key: Key { project, name }, by, expect_uid }
        }
        Content::Event { ty, .. } => {
            let [deploy, destroy, extend] = [DEPLOY, DESTROY, EXTEND].map(event_type);
            return Err(format!(
                "the event's type is {ty:?}\n  remedy: send {deploy}, {destroy} or {extend}"
            ));
        }
        Content::Plain(data) => RequestBody::Deploy {
            spec: Box::new(spec::parse("message", data).map_err(in_words)?),
            consent: Consent::default(),
            expect_revision: None,
        },
        Content::Object(object) => {
            return Err(format!(
                "gs://{}/{} is not a request\n  remedy: write PROJECT/NAME.json in the bucket that KEELWAY_INTAKE_BUCKET names",
                object.bucket, object.name
            ));
        }
    };
    Ok(Reading { body, notes: Vec::new() })
}

/// An intake object holds a deploy event's data, for the deployment that it is named after.
pub fn read_object(key: &Key, bytes: &[u8]) -> Result<Reading, String> {
    let mut data: DeployData = read_data(bytes)?;
    if data.inputs.is_some() {
        data.name.get_or_insert_with(|| key.name.clone());
    }
    let reading = data.read()?;
    match reading.body.key() {
        other if other != *key => {
            Err(format!("the object {key}.json asks for {other}\n  remedy: name it {other}.json"))
        }
        _ => Ok(reading),
    }
}

impl DeployData {
    fn read(self) -> Result<Reading, String> {
        let Self { spec, stack, inputs, name, consent, expect_revision, .. } = self;
        let (spec, notes) = match (spec, inputs) {
            (Some(spec), None) if stack.is_none() && name.is_none() => {
                (spec::parse("data.spec", spec.to_string().as_bytes()).map_err(in_words)?, Vec::new())
            }
            (None, Some(inputs)) => {
                let source = Source { file: "inputs".to_owned(), bytes: format!("{:#}", json!(inputs)).into() };
                let name = name.map(|name| name.to_string());
                let options = import::Options { stack, name, sets: Vec::new() };
                let imported = import::import(&[source], &options).map_err(|problems| in_words(problems).replace("pass --set ", "set the input "))?;
                (imported.spec, imported.notes)
            }
            _ => return Err("the request does not say what to deploy\n  remedy: give either `spec`, or `stack` and `inputs`".to_owned()),
        };
        Ok(Reading {
            body: RequestBody::Deploy { spec: Box::new(spec), consent, expect_revision },
            notes,
        })
    }
}

fn read_data<T: DeserializeOwned>(data: &[u8]) -> Result<T, String> {
    serde_json::from_slice(data).map_err(|error| {
        format!(
            "the request does not fit its schema: {error}\n  remedy: see schemas/ for the fields"
        )
    })
}

fn in_words(problems: Vec<Problem>) -> String {
    problems.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")
}
