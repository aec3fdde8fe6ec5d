//! How two specs differ, in their own field names.

use std::collections::BTreeSet;
use std::fmt;

use serde::Serialize;
use serde_json::{Value, json};

use super::{HIDDEN, Manifest, Spec};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SpecChange {
    /// Such as `nodePools[l4].nodes.max`. What has a name goes by it, and not by its place.
    pub field: String,
    /// Null where the field is left out.
    pub from: Value,
    pub to: Value,
}

impl fmt::Display for SpecChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.from, &self.to) {
            (Value::Null, Value::Object(_)) => write!(f, "{}: added", self.field),
            (Value::Object(_), Value::Null) => write!(f, "{}: removed", self.field),
            (Value::Null, to) => write!(f, "{}: unset -> {to}", self.field),
            (from, Value::Null) => write!(f, "{}: {from} -> unset", self.field),
            (from, to) => write!(f, "{}: {from} -> {to}", self.field),
        }
    }
}

impl Spec {
    pub fn changes_since(&self, earlier: &Self) -> Vec<SpecChange> {
        let mut changes = Vec::new();
        compare("", &earlier.shown(), &self.shown(), &mut changes);
        for new in &self.manifests {
            let is_hidden_edit = |old: &Manifest| old != new && old.masked() == new.masked();
            changes.extend(earlier.manifests.iter().any(is_hidden_edit).then(|| SpecChange {
                field: format!("manifests[{}].data", new.path()),
                from: HIDDEN.into(),
                to: HIDDEN.into(),
            }));
        }
        changes
    }

    /// For a comparison that people see: with a name on each manifest, and no Secret's values.
    pub fn shown(&self) -> Value {
        let mut shown = json!(self);
        for (index, manifest) in self.manifests.iter().enumerate() {
            shown["manifests"][index] = manifest.masked();
            shown["manifests"][index]["name"] = manifest.path().into();
        }
        shown
    }
}

fn compare(field: &str, from: &Value, to: &Value, changes: &mut Vec<SpecChange>) {
    if from == to {
        return;
    }
    let count = changes.len();
    if let (Value::Object(old), Value::Object(new)) = (from, to) {
        for key in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
            let path = if field.is_empty() { key.clone() } else { format!("{field}.{key}") };
            compare(&path, &from[key], &to[key], changes);
        }
    } else if let (Some(old), Some(new)) = (by_name(from), by_name(to)) {
        let find = |all: &[(&str, &Value)], name: &str| {
            all.iter()
                .find(|(its, _)| *its == name)
                .map_or(Value::Null, |(_, item)| (*item).clone())
        };
        for name in old.iter().chain(&new).map(|(name, _)| *name).collect::<BTreeSet<_>>() {
            compare(&format!("{field}[{name}]"), &find(&old, name), &find(&new, name), changes);
        }
        if changes.len() == count {
            let [from, to] = [old, new].map(|all| all.into_iter().map(|(name, _)| name).collect());
            changes.push(SpecChange { field: field.to_owned(), from, to });
        }
    } else {
        changes.push(SpecChange { field: field.to_owned(), from: from.clone(), to: to.clone() });
    }
}

/// None unless it is a list of named things, or left out.
fn by_name(value: &Value) -> Option<Vec<(&str, &Value)>> {
    match value {
        Value::Null => Some(Vec::new()),
        Value::Array(items) => {
            items.iter().map(|item| Some((item["name"].as_str()?, item))).collect()
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use crate::spec::parse;

    fn changes(from: &str, to: &str) -> Vec<String> {
        let spec = |pools: &str| {
            let text = format!("{{name: a, project: acme-ml, location: us-east1, {pools}}}");
            parse("f", text.as_bytes()).unwrap()
        };
        spec(to).changes_since(&spec(from)).iter().map(ToString::to_string).collect()
    }

    #[test]
    fn a_pool_goes_by_its_name_wherever_it_stands() {
        let pool = |name: &str, nodes: u32| {
            format!("{{name: {name}, machineType: e2-standard-4, nodes: {nodes}}}")
        };
        let pools = |all: &[String]| format!("nodePools: [{}]", all.join(", "));
        let before = pools(&[pool("one", 1), pool("two", 1)]);
        assert_eq!(
            changes(&before, &pools(&[pool("two", 3), pool("new", 1)])),
            ["nodePools[new]: added", "nodePools[one]: removed", "nodePools[two].nodes: 1 -> 3"]
        );
        assert_eq!(
            changes(&before, &pools(&[pool("two", 1), pool("one", 1)])),
            [r#"nodePools: ["one","two"] -> ["two","one"]"#]
        );
        assert_eq!(changes(&before, &before), [""; 0]);
    }
}
