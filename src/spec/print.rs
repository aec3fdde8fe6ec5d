//! Writing YAML.

use serde::{Serialize, Serializer};
use serde_json::Value;

use super::tree::{self, Data, Node};
use super::{Network, NodePool, Spec, printable, schema};

pub fn to_yaml(value: &impl Serialize) -> Result<String, String> {
    let mut options = serde_saphyr::SerializerOptions::default();
    options.compact_list_indent = false;
    options.prefer_block_scalars = false;
    let yaml =
        serde_saphyr::to_string_with_options(value, options).map_err(|error| error.to_string())?;
    if printable::escape(&yaml) == yaml {
        return Ok(yaml);
    }
    // YAML reads an escape only in double quotes, and in JSON every string has them.
    let json = serde_json::to_string_pretty(value).map_err(|error| error.to_string())?;
    Ok(format!("{}\n", printable::escape(&json)))
}

/// The spec as a person would write it: in field order, without the values that are defaults.
pub fn to_short_yaml(spec: &Spec) -> Result<String, String> {
    // A JSON value would sort the keys; the tree keeps their order.
    let json = serde_json::to_string(&without_derived(spec)).map_err(|error| error.to_string())?;
    let mut root = tree::read("", &json).map_err(|problem| problem.cause)?;
    if let Some(root) = &mut root {
        drop_defaults(schema::root(), root);
    }
    to_yaml(&root)
}

/// Undoes `Spec::with_defaults`.
fn without_derived(spec: &Spec) -> Spec {
    let mut short = spec.clone();
    short.cluster.name.take_if(|name| *name == spec.name);
    short.network.name.take_if(|name| **name == *spec.name && !spec.network.existing);
    short.network.subnet.take_if(|name| name == spec.network_name());
    short.network.cidr.take_if(|cidr| cidr == Network::default().cidr());
    if let Some(mut workspace) = short.workspace.take() {
        workspace.namespace.take_if(|name| **name == *spec.name);
        if workspace != Default::default() || !short.has_workspace() {
            short.workspace = Some(workspace);
        }
    }
    short.node_pools.iter_mut().for_each(NodePool::drop_defaults);
    for group in short.ray.iter_mut().flat_map(|ray| &mut ray.workers) {
        let name = group.name.take();
        group.name = name.filter(|name| name != group.name());
    }
    short
}

fn drop_defaults(schema: &'static Value, node: &mut Node) {
    let schema = schema::resolve(schema);
    match &mut node.data {
        Data::List(items) => {
            items.iter_mut().for_each(|item| drop_defaults(&schema["items"], item))
        }
        Data::Map(entries) => entries.retain_mut(|entry| {
            let field = &schema["properties"][&entry.key];
            let value = serde_json::to_value(&entry.node).ok();
            drop_defaults(field, &mut entry.node);
            // The version stays, so that the file keeps its meaning under a later one.
            entry.key == "apiVersion" || value.as_ref() != field.get("default")
        }),
        Data::Null | Data::Scalar { .. } => {}
    }
}

impl Serialize for Node {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.data {
            Data::Null => serializer.serialize_none(),
            Data::Scalar { text, quoted } => tree::typed(text, *quoted).serialize(serializer),
            Data::List(items) => serializer.collect_seq(items),
            Data::Map(entries) => {
                serializer.collect_map(entries.iter().map(|entry| (&entry.key, &entry.node)))
            }
        }
    }
}
