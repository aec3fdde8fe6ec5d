//! The JSON Schema of a spec. The reader checks files against the same one that editors use.

use std::sync::LazyLock;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde_json::Value;

use super::Spec;

static SCHEMA: LazyLock<Value> = LazyLock::new(|| generate::<Spec>(false));

/// Only the spec's may have references, since `resolve` looks for them there.
pub(super) fn generate<T: schemars::JsonSchema>(is_inline: bool) -> Value {
    let settings = SchemaSettings::draft2020_12().with(|all| all.inline_subschemas = is_inline);
    let settings = settings.with_transform(RecursiveTransform(forbid_null));
    settings.into_generator().into_root_schema_for::<T>().to_value()
}

pub fn schema() -> Value {
    SCHEMA.clone()
}

pub(super) fn root() -> &'static Value {
    &SCHEMA
}

/// The definition that `schema` refers to, or else `schema` itself.
pub(super) fn resolve(schema: &'static Value) -> &'static Value {
    let target =
        schema["$ref"].as_str().and_then(|reference| SCHEMA.pointer(reference.strip_prefix('#')?));
    target.unwrap_or(schema)
}

/// A scalar type's own description. Where a schema has no references, a field's replaces that.
pub(super) fn rule_of(scalar: &'static Value) -> Option<&'static str> {
    let pattern = scalar.get("pattern")?;
    let mut types = SCHEMA["$defs"].as_object()?.values();
    types.find(|other| other["pattern"] == *pattern).unwrap_or(scalar)["description"].as_str()
}

pub(super) fn list(value: &'static Value) -> &'static [Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// An enum's values. Those with a description each have a branch of their own.
pub(super) fn choices(schema: &'static Value) -> Vec<&'static str> {
    let own = list(&schema["enum"]).iter().chain([&schema["const"]]).filter_map(Value::as_str);
    own.chain(list(&schema["oneOf"]).iter().flat_map(choices)).collect()
}

/// An optional field is left out, never null: `kueue:` alone would read as "no Kueue".
fn forbid_null(schema: &mut schemars::Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    if let Some(Value::Array(types)) = schema.get_mut("type") {
        types.retain(|kind| kind != "null");
        if let [only] = types.as_slice() {
            schema["type"] = only.clone();
        }
    }
    if let Some(Value::Array(choices)) = schema.get_mut("enum") {
        choices.retain(|choice| !choice.is_null());
    }
    if let Some([Value::Object(inner), null]) =
        schema.get("anyOf").and_then(Value::as_array).map(Vec::as_slice)
        && null["type"] == "null"
    {
        let inner = inner.clone();
        schema.remove("anyOf");
        schema.extend(inner);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::spec::JobFile;

    #[test]
    fn the_published_schema_matches_the_reader() {
        let schema = schema();
        assert_eq!(schema["required"], json!(["name", "project", "location"]));
        assert_eq!(schema["$defs"]["Quantity"]["type"], json!(["string", "number"]));
        assert!(!schema.to_string().contains("null"));
        assert!(!JobFile::schema().to_string().contains("null"));
    }

    #[test]
    fn a_job_files_remedy_gives_the_rule_and_not_the_fields_description() {
        let problems = JobFile::parse("job.yaml", b"timeout: soon").unwrap_err();
        assert!(problems[0].remedy.starts_with("write a duration such as"), "{problems:?}");
    }
}
