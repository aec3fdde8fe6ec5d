//! What someone has added to the fields of a Kubernetes object that say who may do what.
//!
//! Elsewhere an added field is no difference. Here it can widen a right, and an apply would leave
//! it, since it belongs to whoever added it.

use serde_json::{Map, Value, json};

use super::ObjectKind;
use crate::resources::{Change, Impact};

/// Each as the keys that lead to it. The server adds no defaults to what Keelway writes there.
fn exact_fields(kind: ObjectKind) -> &'static [&'static [&'static str]] {
    match kind {
        ObjectKind::Role | ObjectKind::ClusterRole => &[&["rules"]],
        ObjectKind::RoleBinding | ObjectKind::ClusterRoleBinding => &[&["subjects"]],
        ObjectKind::NetworkPolicy => &[&["spec"]],
        ObjectKind::Service => &[&["spec", "externalIPs"]],
        ObjectKind::Ingress => &[&["spec", "rules"]],
        ObjectKind::ClusterQueue => &[&["spec", "resourceGroups"]],
        // Each of these exempts requests.
        ObjectKind::ValidatingAdmissionPolicy => &[&["spec", "matchConditions"]],
        ObjectKind::ValidatingAdmissionPolicyBinding => &[&["spec", "matchResources"]],
        // A scope exempts the pods outside it.
        ObjectKind::ResourceQuota => &[&["spec", "scopeSelector"]],
        _ => &[],
    }
}

/// Each field that has something added, with its wanted and its live value.
fn widened<'a>(
    kind: ObjectKind,
    desired: &'a Value,
    live: &'a Value,
) -> impl Iterator<Item = (&'static [&'static str], &'a Value, &'a Value)> {
    exact_fields(kind).iter().filter_map(move |keys| {
        let [desired, live] =
            [desired, live].map(|object| keys.iter().fold(object, |at, key| &at[*key]));
        has_additions(desired, live).then_some((*keys, desired, live))
    })
}

fn has_additions(desired: &Value, live: &Value) -> bool {
    match (desired, live) {
        (Value::Object(_), Value::Object(fields)) => {
            fields.iter().any(|(key, live)| has_additions(&desired[key], live))
        }
        (Value::Array(expected), Value::Array(found)) => {
            found.len() > expected.len()
                || expected.iter().zip(found).any(|(desired, live)| has_additions(desired, live))
        }
        // An empty object counts: as a selector, it selects everything.
        (Value::Null, _) => !(live.is_null() || *live == "" || *live == json!([])),
        _ => false,
    }
}

/// Adds a change for each widened field.
pub fn include(kind: ObjectKind, desired: &Value, live: &Value, changes: &mut Vec<Change>) {
    for (keys, desired, live) in widened(kind, desired, live) {
        let field = keys.join(".");
        // An edit of the spec that already replaces the field takes the additions with it.
        let is_replaced = |change: &Change| {
            change.field.starts_with(&field) && has_additions(&change.to, &change.from)
        };
        if !changes.iter().any(is_replaced) {
            changes.extend(Change::in_place(&field, live, desired));
        }
    }
    // A binding cannot be pointed at another role.
    let fixed = changes.iter_mut().filter(|change| change.field.starts_with("roleRef."));
    fixed.for_each(|change| change.impact = Impact::Replace);
}

/// The JSON merge patch that takes the additions out, if there are any.
pub fn removal(kind: ObjectKind, desired: &Value, live: &Value) -> Option<Value> {
    let mut patch = Value::Null;
    for (keys, desired, live) in widened(kind, desired, live) {
        *keys.iter().fold(&mut patch, |at, key| &mut at[*key]) = overwriting(desired, live);
    }
    (!patch.is_null()).then_some(patch)
}

/// A merge patch replaces a list whole, and drops a key that it sets to null.
fn overwriting(desired: &Value, live: &Value) -> Value {
    let (Value::Object(_), Value::Object(fields)) = (desired, live) else { return desired.clone() };
    let added = fields.iter().filter(|(key, live)| has_additions(&desired[*key], live));
    Map::from_iter(added.map(|(key, live)| (key.clone(), overwriting(&desired[key], live)))).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_added_selector_or_label_is_taken_out_and_nothing_else_is_touched() {
        let ingress = json!([{"from": [{"podSelector": {}}]}]);
        let desired =
            json!({"spec": {"podSelector": {"matchLabels": {"a": "1"}}, "ingress": ingress}});
        let mut live = desired.clone();
        live["spec"]["egress"] = json!([]);
        assert_eq!(removal(ObjectKind::NetworkPolicy, &desired, &live), None);

        live["spec"]["podSelector"]["matchLabels"]["b"] = json!("2");
        live["spec"]["ingress"][0]["from"][0]["namespaceSelector"] = json!({});
        let patch = json!({"podSelector": {"matchLabels": {"b": null}}, "ingress": ingress});
        assert_eq!(
            removal(ObjectKind::NetworkPolicy, &desired, &live),
            Some(json!({"spec": patch}))
        );
    }
}
