//! What Keelway changes in an operator's bundle, to suit the cluster.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::k8s;
use super::manifest::{text, use_mirror};
use crate::ids::json_digest;
use crate::resources::mark::UID_LABEL;
use crate::spec::Mirror;

/// On the controller's pods, so that new settings restart it.
const DIGEST: &str = "keelway-settings";
const FILE: &str = "controller_manager_config.yaml";

#[derive(Serialize, Deserialize)]
pub struct Settings {
    /// None leaves the bundle's.
    pub resources: Option<k8s::ResourceRequirements>,
    pub affinity: Option<k8s::Affinity>,
    /// Merged into its configuration file.
    pub configuration: Value,
    /// The mutating webhooks that are to leave Keelway's own objects alone.
    pub exempt_from: Vec<String>,
    /// By mutating webhook: in CEL, the only requests that it is to see.
    pub conditions: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mirror: Option<Mirror>,
}

impl Settings {
    /// They change nothing but where its images come from.
    pub fn mirroring(mirror: Option<Mirror>) -> Self {
        let (exempt_from, conditions) = Default::default();
        Self {
            resources: None,
            affinity: None,
            configuration: json!({}),
            exempt_from,
            conditions,
            mirror,
        }
    }

    pub fn digest(&self) -> String {
        json_digest(&json!(self))
    }

    pub fn digest_in(controller: &Value) -> Option<&str> {
        controller["spec"]["template"]["metadata"]["annotations"][DIGEST].as_str()
    }

    pub fn configures(object: &Value) -> bool {
        object["kind"] == "ConfigMap" && object["data"].get(FILE).is_some()
    }

    pub fn is_in(&self, config_map: &Value) -> bool {
        let live = configuration(config_map);
        let mut merged = live.clone();
        merge(&mut merged, &self.configuration);
        merged == live
    }

    /// What someone has added to the `live` configuration stays.
    pub fn apply_to(&self, object: &mut Value, live: Option<&Value>) {
        match text(object, "/kind") {
            Some("Deployment") => self.size_and_place(&mut object["spec"]["template"]),
            Some("MutatingWebhookConfiguration") => {
                object["webhooks"]
                    .as_array_mut()
                    .into_iter()
                    .flatten()
                    .for_each(|hook| self.narrow(hook));
            }
            _ if Self::configures(object) && self.configuration != json!({}) => {
                let base = live.map(configuration).filter(Value::is_object);
                let mut merged = base.unwrap_or_else(|| configuration(object));
                merge(&mut merged, &self.configuration);
                object["data"][FILE] = format!("{merged:#}").into();
            }
            _ => {}
        }
    }

    fn narrow(&self, hook: &mut Value) {
        let name = text(hook, "/name").unwrap_or_default().to_owned();
        if self.exempt_from.contains(&name) {
            let others = k8s::label(UID_LABEL, "DoesNotExist", [""; 0]);
            hook["objectSelector"] = json!({"matchExpressions": [others]});
        }
        if let Some(expression) = self.conditions.get(&name) {
            hook["matchConditions"] = json!([{"name": "keelway", "expression": expression}]);
        }
    }

    fn size_and_place(&self, pod: &mut Value) {
        pod["metadata"]["annotations"][DIGEST] = self.digest().into();
        use_mirror(pod, self.mirror.as_ref());
        if let Some(affinity) = &self.affinity {
            pod["spec"]["affinity"] = json!(affinity);
        }
        let mut containers = pod["spec"]["containers"].as_array_mut().into_iter().flatten();
        if let Some(resources) = &self.resources
            && let Some(manager) = containers.find(|container| container["name"] == "manager")
        {
            manager["resources"] = json!(resources);
        }
    }
}

fn configuration(config_map: &Value) -> Value {
    serde_saphyr::from_str(config_map["data"][FILE].as_str().unwrap_or_default())
        .unwrap_or_default()
}

fn merge(into: &mut Value, ours: &Value) {
    match (&mut *into, ours) {
        (Value::Object(fields), Value::Object(ours)) => {
            ours.iter()
                .for_each(|(key, ours)| merge(fields.entry(key).or_insert(Value::Null), ours));
        }
        // Someone's own transformations and mappings, of other resources than ours.
        (Value::Array(items), Value::Array(ours)) => {
            let key = |item: &Value| item.get("input").or(item.get("name")).cloned();
            items.retain(|item| ours.iter().all(|own| key(own) != key(item)));
            items.splice(..0, ours.iter().cloned());
        }
        _ => *into = ours.clone(),
    }
}
