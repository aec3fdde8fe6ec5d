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
        ObjectKind::Role => &[&["rules"]],
        ObjectKind::RoleBinding => &[&["subjects"]],
        ObjectKind::NetworkPolicy => &[&["spec"]],
        ObjectKind::Service => &[&["spec", "externalIPs"]],
        ObjectKind::Ingress => &[&["spec", "rules"]],
        ObjectKind::ClusterQueue => &[&["spec", "resourceGroups"]],
        // A scope exempts the pods outside it.
        ObjectKind::ResourceQuota => &[&["spec", "scopeSelector"]],
        _ => &[],
    }
}

/// Each field that has something added, with its wanted and its live value.
fn widened<'a>(
    kind: ObjectKind,
    want: &'a Value,
    live: &'a Value,
) -> impl Iterator<Item = (&'static [&'static str], &'a Value, &'a Value)> {
    exact_fields(kind).iter().filter_map(move |keys| {
        let [want, live] = [want, live].map(|object| keys.iter().fold(object, |at, key| &at[*key]));
        has_additions(want, live).then_some((*keys, want, live))
    })
}

fn has_additions(want: &Value, live: &Value) -> bool {
    match (want, live) {
        (Value::Object(_), Value::Object(fields)) => {
            fields.iter().any(|(key, live)| has_additions(&want[key], live))
        }
        (Value::Array(wanted), Value::Array(found)) => {
            found.len() > wanted.len()
                || wanted.iter().zip(found).any(|(want, live)| has_additions(want, live))
        }
        // An empty object counts: as a selector, it selects everything.
        (Value::Null, _) => !(live.is_null() || *live == "" || *live == json!([])),
        _ => false,
    }
}

/// Adds a change for each widened field.
pub fn include(kind: ObjectKind, want: &Value, live: &Value, changes: &mut Vec<Change>) {
    for (keys, want, live) in widened(kind, want, live) {
        let field = keys.join(".");
        // An edit of the spec that already replaces the field takes the additions with it.
        let is_replaced = |change: &Change| {
            change.field.starts_with(&field) && has_additions(&change.to, &change.from)
        };
        if !changes.iter().any(is_replaced) {
            changes.extend(Change::in_place(&field, live, want));
        }
    }
    // A binding cannot be pointed at another role.
    let fixed = changes.iter_mut().filter(|change| change.field.starts_with("roleRef."));
    fixed.for_each(|change| change.impact = Impact::Replace);
}

/// The JSON merge patch that takes the additions out, if there are any.
pub fn removal(kind: ObjectKind, want: &Value, live: &Value) -> Option<Value> {
    let mut patch = Value::Null;
    for (keys, want, live) in widened(kind, want, live) {
        *keys.iter().fold(&mut patch, |at, key| &mut at[*key]) = overwriting(want, live);
    }
    (!patch.is_null()).then_some(patch)
}

/// A merge patch replaces a list whole, and drops a key that it sets to null.
fn overwriting(want: &Value, live: &Value) -> Value {
    let (Value::Object(_), Value::Object(fields)) = (want, live) else { return want.clone() };
    let added = fields.iter().filter(|(key, live)| has_additions(&want[*key], live));
    Map::from_iter(added.map(|(key, live)| (key.clone(), overwriting(&want[key], live)))).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_added_selector_or_label_is_taken_out_and_nothing_else_is_touched() {
        let ingress = json!([{"from": [{"podSelector": {}}]}]);
        let want =
            json!({"spec": {"podSelector": {"matchLabels": {"a": "1"}}, "ingress": ingress}});
        let mut live = want.clone();
        live["spec"]["egress"] = json!([]);
        assert_eq!(removal(ObjectKind::NetworkPolicy, &want, &live), None);

        live["spec"]["podSelector"]["matchLabels"]["b"] = json!("2");
        live["spec"]["ingress"][0]["from"][0]["namespaceSelector"] = json!({});
        let patch = json!({"podSelector": {"matchLabels": {"b": null}}, "ingress": ingress});
        assert_eq!(removal(ObjectKind::NetworkPolicy, &want, &live), Some(json!({"spec": patch})));
    }
}
