//! The files in `schemas/`: a JSON Schema for each payload, and the documents that refer to them.

use schemars::schema_for;
use serde_json::{Map, Value, json};
use strum::IntoEnumIterator;

use super::access::RouteGroup;
use super::objects::IntakeResult;
use super::routes::MAX_BODY;
use crate::events::{
    About, DEPLOY, DESTROY, DeployData, DestroyData, EXTEND, ExtendData, Milestone, Recheck,
    event_type,
};
use crate::record::{Receipt, Status, Summary};

/// Each with its file's name.
pub fn documents() -> Vec<(String, Value)> {
    let schemas = [
        ("spec", crate::spec::schema()),
        ("job", crate::spec::JobFile::schema()),
        ("deploy-requested", schema_for!(DeployData).to_value()),
        ("destroy-requested", schema_for!(DestroyData).to_value()),
        ("extend-requested", schema_for!(ExtendData).to_value()),
        ("stage-event", schema_for!(About).to_value()),
        ("intake-recheck", schema_for!(Recheck).to_value()),
        ("intake-result", schema_for!(IntakeResult).to_value()),
        ("receipt", schema_for!(Receipt).to_value()),
        ("status", schema_for!(Status).to_value()),
        ("summary", schema_for!(Summary).to_value()),
    ];
    let schemas = schemas.map(|(name, schema)| (format!("{name}.schema.json"), schema));
    let apis = [("asyncapi.json".to_owned(), asyncapi()), ("openapi.json".to_owned(), openapi())];
    schemas.into_iter().chain(apis).collect()
}

fn schema(name: &str) -> Value {
    json!({"$ref": format!("./{name}.schema.json")})
}

fn info(description: &str) -> Value {
    json!({"title": "Keelway", "version": "v1", "description": description})
}

fn event(name: impl ToString, data: &str) -> (String, Value) {
    let (name, text) = (name.to_string(), json!({"type": "string"}));
    let headers = json!({
        "type": "object",
        "required": ["ce-specversion", "ce-id", "ce-source", "ce-type"],
        "properties": {
            "ce-specversion": {"const": "1.0"},
            "ce-type": {"const": event_type(&name)},
            "ce-id": text,
            "ce-source": text,
            "ce-subject": {"type": "string", "description": "PROJECT/NAME"},
            "ce-time": {"type": "string", "format": "date-time"},
        },
    });
    let message = json!({"name": event_type(&name), "headers": headers, "payload": schema(data)});
    (name, message)
}

fn asyncapi() -> Value {
    let plain = json!({"summary": "A spec in YAML or JSON, with no attributes.", "payload": schema("spec")});
    let requests = Map::from_iter([
        event(DEPLOY, "deploy-requested"),
        event(DESTROY, "destroy-requested"),
        event(EXTEND, "extend-requested"),
        ("spec".to_owned(), plain),
    ]);
    let stages: Map<String, Value> =
        Milestone::iter().map(|milestone| event(milestone, "stage-event")).collect();
    let timers = Map::from_iter([event(Recheck::NAME, "intake-recheck")]);
    let operation = |action: &str, channel: &str| json!({"action": action, "channel": {"$ref": format!("#/channels/{channel}")}});
    json!({
        "asyncapi": "3.0.0",
        "info": info("CloudEvents 1.0 on Pub/Sub. Headers are the message's attributes in binary mode; requests may also be structured."),
        "defaultContentType": "application/json",
        "channels": {
            "requests": {
                "address": "keelway-requests-{intake}",
                "parameters": {"intake": {"description": "The intake, which has its own publishers and projects."}},
                "messages": requests,
            },
            "stages": {
                "address": "keelway-stages",
                "description": "Only the service publishes here. Subscribe to follow progress.",
                "messages": stages,
            },
            "timers": {
                "address": null,
                "description": "Cloud Tasks posts these to the service, as it does copies of stage events.",
                "messages": timers,
            },
        },
        "operations": {
            "takeRequests": operation("receive", "requests"),
            "announceStages": operation("send", "stages"),
            "advanceStages": operation("receive", "stages"),
            "takeTimers": operation("receive", "timers"),
        },
    })
}

fn reply(description: &str, schema: &Value) -> Value {
    json!({"description": description, "content": {"application/json": {"schema": schema}}})
}

fn problem(description: &str) -> Value {
    reply(description, &json!({"$ref": "#/components/schemas/Problem"}))
}

fn guarded(group: RouteGroup, summary: &str, mut responses: Value) -> Value {
    responses["401"] = problem("No valid ID token.");
    responses["403"] = problem(&format!("{} does not allow it.", group.variable()));
    if responses.get("503").is_none() {
        responses["503"] = problem("An outage. Try again.");
    }
    json!({"summary": summary, "responses": responses})
}

fn delivery(group: RouteGroup, summary: &str, mut responses: Value) -> Value {
    responses["413"] = json!({"description": format!("The body is over {MAX_BODY} bytes.")});
    let mut operation = guarded(group, summary, responses);
    operation["requestBody"] = json!({
        "description": "A message of asyncapi.json: wrapped by a push or by Eventarc, unwrapped, or as a binary or structured CloudEvent.",
        "required": true,
        "content": {"application/json": {}, "application/cloudevents+json": {}, "*/*": {}},
    });
    json!({"post": operation})
}

fn openapi() -> Value {
    let parameter = |name: &str, place: &str| json!({"name": name, "in": place, "required": place == "path", "schema": {"type": "string"}});
    let key = json!([parameter("project", "path"), parameter("name", "path")]);
    let object = |field: &str, schema: Value| json!({"type": "object", "required": [field], "properties": {field: schema}});
    let list = object("deployments", json!({"type": "array", "items": schema("summary")}));
    let page =
        |description: &str| json!({"description": description, "content": {"text/html": {}}});
    let paths = json!({
        "/": {"get": guarded(RouteGroup::Reads, "The status page", json!({
            "200": page("The deployments in the caller's projects, and rejected requests."),
        }))},
        "/deployments/{project}/{name}": {
            "parameters": key,
            "get": guarded(RouteGroup::Reads, "A deployment's part of the status page", json!({
                "200": page("Its stages, pools, outputs and errors."),
                "404": page("There is no such deployment."),
            })),
        },
        "/v1/requests": delivery(RouteGroup::Requests, "Take a request", json!({
            "200": reply("Accepted or rejected. Either way, do not send it again.", &schema("receipt")),
            "204": {"description": "A notification from the intake bucket was dealt with."},
        })),
        "/v1/events": delivery(RouteGroup::Events, "Advance one stage", json!({"204": {"description": "Done, or nothing to do."}})),
        "/v1/sweep": {"post": guarded(RouteGroup::Sweep, "Make up for lost events", json!({
            "200": reply("How many deployments were woken.", &object("woken", json!({"type": "integer"}))),
        }))},
        "/v1/requests/{id}": {
            "parameters": [parameter("id", "path"), parameter("source", "query")],
            "get": guarded(RouteGroup::Reads, "What became of a request", json!({
                "200": reply("The latest request with this id.", &schema("receipt")),
                "404": problem("None has arrived."),
            })),
        },
        "/v1/deployments": {"get": guarded(RouteGroup::Reads, "List deployments", json!({
            "200": reply("Those in the caller's projects.", &list),
        }))},
        "/v1/deployments/{project}/{name}": {
            "parameters": key,
            "get": guarded(RouteGroup::Reads, "A deployment's status", json!({
                "200": reply("As `keelway status` prints it.", &schema("status")),
                "404": problem("There is no such deployment."),
            })),
        },
        "/v1/intake/{project}/{name}": {
            "parameters": key,
            "get": guarded(RouteGroup::Reads, "Wait for an intake object's result", json!({
                "200": reply("Its current content has been carried out, or refused.", &schema("intake-result")),
                "503": problem("Still under way, or an outage. Ask again."),
            })),
        },
        "/health": {"get": {"summary": "A probe", "security": [], "responses": {"200": {"description": "It is serving."}}}},
        "/health/live": {"get": {"summary": "A liveness probe", "security": [], "responses": {
            "200": {"description": "A restart would not help."},
            "503": problem("This instance gets no token from its metadata server."),
        }}},
    });
    json!({
        "openapi": "3.1.0",
        "info": info("The service's routes."),
        "security": [{"idToken": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"idToken": {
                "type": "http",
                "scheme": "bearer",
                "bearerFormat": "JWT",
                "description": "A Google ID token with an email, whose audience is the service's URL.",
            }},
            "schemas": {"Problem": object("error", json!({"type": "string"}))},
        },
    })
}
