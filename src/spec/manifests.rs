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
            "description": "\
                A whole Kubernetes object, which states its own namespace. It is applied in the \
                last stage of a deploy, checked for drift, and deleted when it leaves the spec. \
                An object that already exists and is not one of this deployment's manifests is \
                refused, and so is one of Keelway's own.\n\n\
                Deleting or replacing a Namespace, PersistentVolume, PersistentVolumeClaim, \
                CustomResourceDefinition, StatefulSet, Pod, Job or JobSet needs \
                `--allow-delete` or `--allow-replace`. On an existing cluster, those that hold \
                data are kept until `keelway destroy --delete-data`. A job runs once, so \
                `ttlSecondsAfterFinished` is refused. If it is queued, Kueue decides its \
                `suspend`.\n\n\
                A Secret's values stay out of plans, logs and the status page, but whoever may \
                read the deployment's state can read them, and `keelway get` prints them.\n\n\
                The Keelway service, unlike the command line, applies only these kinds, and \
                only in the workspace or a team's namespace: ConfigMap, Secret, Service, \
                ServiceAccount, PersistentVolumeClaim, Deployment, Job, JobSet, NetworkPolicy \
                and PodMonitoring.",
            "type": "object",
            "required": ["apiVersion", "kind", "metadata"],
            "properties": {
                "apiVersion": {
                    "type": "string",
                    "description": "The object's API version.",
                    "examples": ["v1"],
                },
                "kind": {
                    "type": "string",
                    "description": "The object's kind.",
                    "examples": ["ConfigMap"],
                },
                "metadata": {
                    "type": "object",
                    "description": "\
                        The object's metadata. Label and annotation keys that start with \
                        `keelway-` are reserved.",
                    "required": ["name"],
                    "properties": {"name": {"type": "string", "description": "The object's name."}},
                },
            },
            FREE_FORM: true,
        })
    }
}
