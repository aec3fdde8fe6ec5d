//! Users' own Kubernetes objects.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// On a schema whose values are not checked, and take the types that YAML gives them.
pub(super) const FREE_FORM: &str = "x-kubernetes-preserve-unknown-fields";
/// What is shown in place of a Secret's value.
pub const HIDDEN: &str = "(hidden)";
pub const SECRET_FIELDS: [&str; 2] = ["data", "stringData"];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Manifest(pub Value);

impl Manifest {
    pub fn text(&self, pointer: &str) -> Option<&str> {
        self.0.pointer(pointer)?.as_str()
    }

    pub fn api_version(&self) -> &str {
        self.text("/apiVersion").unwrap_or_default()
    }

    /// Empty for the core one.
    pub fn group(&self) -> &str {
        self.api_version().split_once('/').map_or("", |(group, _)| group)
    }

    pub fn kind(&self) -> &str {
        self.text("/kind").unwrap_or_default()
    }

    /// As kubectl takes it, such as `deployment.apps`.
    pub fn full_kind(&self) -> String {
        full_kind(self.group(), self.kind())
    }

    pub fn namespace(&self) -> Option<&str> {
        self.text("/metadata/namespace")
    }

    pub fn name(&self) -> &str {
        self.text("/metadata/name").unwrap_or_default()
    }

    /// Unique in a cluster.
    pub fn path(&self) -> String {
        object_path(&self.full_kind(), self.namespace(), self.name())
    }

    pub fn is_secret(&self) -> bool {
        self.full_kind() == "secret"
    }

    /// Fit to be shown.
    pub fn masked(&self) -> Value {
        let mut shown = self.0.clone();
        for field in SECRET_FIELDS.iter().filter(|_| self.is_secret()) {
            let values = shown.get_mut(field).and_then(Value::as_object_mut).into_iter().flatten();
            values.for_each(|(_, value)| *value = HIDDEN.into());
        }
        shown
    }

    /// So that what `kubectl get` prints can be pasted.
    pub(super) fn drop_servers_fields(&mut self) {
        let fields = [
            ("", "status"),
            ("/metadata", "creationTimestamp generation managedFields resourceVersion uid"),
            (
                "/metadata/annotations",
                "kubectl.kubernetes.io/last-applied-configuration deployment.kubernetes.io/revision",
            ),
        ];
        for (parent, names) in fields {
            if let Some(Value::Object(parent)) = self.0.pointer_mut(parent) {
                parent.retain(|name, _| names.split(' ').all(|dropped| dropped != name));
            }
        }
    }
}

pub fn full_kind(group: &str, kind: &str) -> String {
    format!("{}.{group}", kind.to_lowercase()).trim_end_matches('.').to_owned()
}

pub fn object_path(full_kind: &str, namespace: Option<&str>, name: &str) -> String {
    Vec::from_iter([full_kind].into_iter().chain(namespace).chain([name])).join("/")
}

impl JsonSchema for Manifest {
    fn schema_name() -> Cow<'static, str> {
        "Manifest".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "object",
            "required": ["apiVersion", "kind", "metadata"],
            "properties": {
                "apiVersion": {"type": "string", "examples": ["v1"]},
                "kind": {"type": "string", "examples": ["ConfigMap"]},
                "metadata": {"type": "object", "required": ["name"], "properties": {"name": {"type": "string"}}},
            },
            FREE_FORM: true,
        })
    }
}
