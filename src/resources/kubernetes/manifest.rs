//! Reading Kubernetes objects, and comparing them with what was applied.

use serde_json::{Map, Value};

use crate::cloud::{Collection, Fault, Kube};
use crate::resources::{Change, Health, Impact, Mark, ObservedState};
use crate::spec::{Mirror, mirrored, quantity_value};

pub const FIELD_MANAGER: &str = "keelway";

pub fn text<'a>(object: &'a Value, pointer: &str) -> Option<&'a str> {
    object.pointer(pointer)?.as_str()
}

pub fn labels(object: &Value) -> Option<&Map<String, Value>> {
    object.pointer("/metadata/labels")?.as_object()
}

pub fn annotation<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object.pointer("/metadata/annotations")?.get(key)?.as_str()
}

pub fn mark(object: &Value) -> Mark {
    Mark::from_labels(|key| labels(object)?.get(key)?.as_str())
}

/// `health` holds unless the object is being deleted.
pub fn observed_state(object: &Value, health: Health) -> ObservedState {
    let going = text(object, "/metadata/deletionTimestamp").map(|_| {
        Health::Changing(match object.pointer("/metadata/finalizers") {
            Some(finalizers) => format!("being deleted, held by {finalizers}"),
            None => "being deleted".to_owned(),
        })
    });
    ObservedState {
        mark: mark(object),
        cloud_id: text(object, "/metadata/uid").map(str::to_owned),
        health: going.unwrap_or(health),
        ..ObservedState::default()
    }
}

/// The condition of that type, if it is true.
pub fn holding<'a>(object: &'a Value, kind: &str) -> Option<&'a Value> {
    items(object, "/status/conditions")
        .find(|each| each["type"] == kind && each["status"] == "True")
}

/// Ready when the condition is true, else starting, in its controller's words if it has any.
pub fn condition(object: &Value, kind: &str, otherwise: &str) -> Health {
    let conditions = object.pointer("/status/conditions").and_then(Value::as_array);
    match conditions.into_iter().flatten().find(|condition| condition["type"] == kind) {
        Some(condition) if condition["status"] == "True" => Health::Ready,
        found => {
            let message = found
                .and_then(|condition| condition["message"].as_str())
                .filter(|message| !message.is_empty());
            Health::Starting(message.unwrap_or(otherwise).to_owned())
        }
    }
}

/// What a controller last complained of, which it tells only in events.
pub async fn last_warning(kube: &Kube, object: &Value) -> Result<Option<String>, Fault> {
    let events = Collection::new("v1", "Event", text(object, "/metadata/namespace"));
    let is_about = |event: &Value| {
        event["type"] == "Warning" && event["involvedObject"]["uid"] == object["metadata"]["uid"]
    };
    let events = kube.list_where(&events, is_about).await?;
    Ok(events.last().and_then(|event| text(event, "/message")).map(str::to_owned))
}

/// Ready once the current template, and no older one, has the pods that it asks for.
pub fn rollout(deployment: &Value) -> Health {
    let number = |pointer| deployment.pointer(pointer).and_then(Value::as_i64).unwrap_or(0);
    let expected = deployment.pointer("/spec/replicas").and_then(Value::as_i64).unwrap_or(1);
    let current = number("/status/observedGeneration") >= number("/metadata/generation")
        && number("/status/replicas") == number("/status/updatedReplicas");
    match number("/status/availableReplicas") {
        available if current && available >= expected.max(1) => Health::Ready,
        _ if !current => Health::Starting("rolling out".to_owned()),
        available => Health::Starting(format!("{available} of {expected} pods are available")),
    }
}

/// Where `live` lacks something that `desired` sets. What the server adds is no difference.
pub fn differences(desired: &Value, live: &Value, path: &str) -> Vec<Change> {
    let same = match (desired, live) {
        (Value::Object(fields), Value::Object(_) | Value::Null) => {
            let field = |(key, value): (&String, &Value)| {
                differences(value, &live[key], format!("{path}.{key}").trim_start_matches('.'))
            };
            return fields.iter().flat_map(field).collect();
        }
        (Value::Array(expected), Value::Array(found)) if expected.len() == found.len() => {
            let item = |(i, (desired, live))| differences(desired, live, &format!("{path}[{i}]"));
            return expected.iter().zip(found).enumerate().flat_map(item).collect();
        }
        // An apply cannot remove an entry that someone else added to a keyed list, such as a sidecar.
        (Value::Array(expected), Value::Array(found))
            if !expected.is_empty()
                && expected.len() < found.len()
                && expected.iter().all(|item| list_key(item).is_some()) =>
        {
            let item = |(i, desired): (usize, &Value)| {
                let live = found.iter().find(|other| list_key(other) == list_key(desired));
                differences(desired, live.unwrap_or(&Value::Null), &format!("{path}[{i}]"))
            };
            return expected.iter().enumerate().flat_map(item).collect();
        }
        (Value::String(desired), Value::String(live)) if holds_quantities(path) => {
            desired == live
                || quantity_value(desired)
                    .is_some_and(|amount| Some(amount) == quantity_value(live))
        }
        // The server drops empty values.
        (_, Value::Null) => {
            desired.is_null()
                || *desired == ""
                || *desired == false
                || *desired == 0
                || *desired == Value::Array(vec![])
        }
        _ => desired == live,
    };
    let change = || Change {
        field: path.into(),
        from: live.clone(),
        to: desired.clone(),
        impact: Impact::InPlace,
        is_harmless: false,
        is_new: false,
    };
    (!same).then(change).into_iter().collect()
}

fn list_key(item: &Value) -> Option<&Value> {
    ["mountPath", "containerPort", "targetPort", "name"].iter().find_map(|key| item.get(key))
}

/// The server respells these: 1024Gi comes back as 1Ti.
fn holds_quantities(path: &str) -> bool {
    [".requests.", ".limits.", ".hard.", ".nominalQuota"].iter().any(|part| path.contains(part))
}

/// Calls `visit` with the image of each container, at any depth.
pub fn visit_images(object: &mut Value, visit: &mut impl FnMut(&mut String)) {
    let Value::Object(fields) = object else {
        return object
            .as_array_mut()
            .into_iter()
            .flatten()
            .for_each(|item| visit_images(item, visit));
    };
    for (key, value) in fields {
        if !matches!(key.as_str(), "containers" | "initContainers") {
            visit_images(value, visit);
            continue;
        }
        for container in value.as_array_mut().into_iter().flatten() {
            if let Some(Value::String(image)) = container.get_mut("image") {
                visit(image);
            }
        }
    }
}

pub fn use_mirror(object: &mut Value, mirror: Option<&Mirror>) {
    visit_images(object, &mut |image| *image = mirrored(mirror, image));
}

pub fn items<'a>(object: &'a Value, pointer: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    object.pointer(pointer).and_then(Value::as_array).into_iter().flatten()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn fields(desired: Value, live: Value) -> Vec<String> {
        differences(&desired, &live, "").into_iter().map(|change| change.field).collect()
    }

    #[test]
    fn server_defaults_and_respelt_quantities_are_no_difference() {
        let desired =
            json!({"spec": {"ports": [{"port": 1}], "hard": {"memory": "1024Gi"}, "x": []}});
        let live =
            json!({"spec": {"ports": [{"port": 1, "protocol": "TCP"}], "hard": {"memory": "1Ti"}}});
        assert_eq!(fields(desired, live), [""; 0]);
    }

    #[test]
    fn an_added_container_is_no_difference_but_an_added_rule_is() {
        let desired =
            json!({"containers": [{"name": "a", "image": "1"}], "from": [{"ipBlock": "a"}]});
        let containers = json!([{"name": "sidecar"}, {"name": "a", "image": "1"}]);
        let live = json!({"containers": containers, "from": [{"ipBlock": "a"}, {"ipBlock": "b"}]});
        assert_eq!(fields(desired, live), ["from"]);
    }

    #[test]
    fn a_changed_or_missing_value_is_named_by_its_path() {
        let desired = json!({"spec": {"ports": [{"port": 1}], "version": "1.10", "a": {"b": "c"}}});
        let live = json!({"spec": {"ports": [{"port": 2}], "version": "1.1"}});
        let mut found = fields(desired, live);
        found.sort();
        assert_eq!(found, ["spec.a.b", "spec.ports[0].port", "spec.version"]);
    }
}
