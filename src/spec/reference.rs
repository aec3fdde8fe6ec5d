//! The generated part of docs/spec.md: a section for each mapping of the schema.

use std::collections::BTreeMap;

use serde_json::Value;

use super::JobFile;
use super::schema::{choices, list, resolve, root};
use crate::reference::{keep_current, table};

type Schema = &'static Value;

#[derive(Default)]
struct Reference {
    /// The section of each type that has one, by its definition.
    headings: Vec<(Schema, String)>,
    /// Scalars and other types that have a description and no fields.
    values: BTreeMap<&'static str, &'static str>,
}

fn description(schema: Schema) -> &'static str {
    schema["description"].as_str().unwrap_or_default()
}

/// The form of `schema` that is a mapping with known keys.
fn mapping(schema: Schema) -> Option<Schema> {
    let is_free_form = schema.get(super::manifests::FREE_FORM).is_some();
    [schema]
        .into_iter()
        .chain(list(&schema["anyOf"]))
        .find(|form| form["properties"].is_object() && !is_free_form)
}

fn plain_type(schema: Schema) -> String {
    match &choices(schema)[..] {
        [] => schema["type"].as_str().unwrap_or("string").to_owned(),
        choices => format!("`{}`", choices.join("`, `")),
    }
}

fn link(heading: &str) -> String {
    let anchor = heading.replace(['[', ']', '.'], "").replace(' ', "-").to_lowercase();
    format!("[mapping](#{anchor})")
}

impl Reference {
    /// A field's type in words. A mapping that is new is added to `headings`.
    fn type_of(&mut self, field: Schema, path: &str) -> String {
        let schema = resolve(field);
        if let Some(form) = mapping(schema) {
            if !self.headings.iter().any(|(known, _)| *known == schema) {
                self.headings.push((schema, path.to_owned()));
            }
            let (_, heading) = self.headings.iter().find(|(known, _)| *known == schema).unwrap();
            let others = list(&schema["anyOf"]).iter().filter(|other| *other != form);
            let others = Vec::from_iter(others.map(plain_type));
            return [others, vec![link(heading)]].concat().join(", or ");
        }
        match (schema["type"].as_str(), field["$ref"].as_str()) {
            _ if !choices(schema).is_empty() => plain_type(schema),
            (_, Some(reference)) => {
                let name = reference.rsplit('/').next().unwrap();
                self.values.insert(name, description(schema));
                format!("[{name}](#values)")
            }
            (Some("array"), _) => {
                format!("list of {}", self.type_of(&schema["items"], &format!("{path}[]")))
            }
            (Some("object"), _) => {
                format!("map to {}", self.type_of(&schema["additionalProperties"], path))
            }
            _ => plain_type(schema),
        }
    }

    fn section(&mut self, schema: Schema, heading: &str, prefix: &str) -> String {
        let form = mapping(schema).unwrap();
        let is_required = |name: &str| list(&form["required"]).iter().any(|other| other == name);
        let mut fields = Vec::from_iter(form["properties"].as_object().unwrap());
        fields.sort_by_key(|(name, _)| (*name != "name", !is_required(name)));
        let rows = Vec::from_iter(fields.into_iter().map(|(name, field)| {
            let default = match &field["default"] {
                _ if is_required(name) => "required".to_owned(),
                Value::Null | Value::Object(_) => String::new(),
                Value::Array(items) if items.is_empty() => String::new(),
                value => format!(
                    "`{}`",
                    value
                        .as_str()
                        .filter(|text| !text.is_empty())
                        .map_or(value.to_string(), str::to_owned)
                ),
            };
            let own = resolve(resolve(field).get("items").unwrap_or(field));
            let variants =
                list(&own["oneOf"]).iter().filter(|variant| !description(variant).is_empty());
            let variants = variants
                .map(|variant| format!(" `{}`: {}", choices(variant)[0], description(variant)));
            let meaning = description(field).to_owned() + &String::from_iter(variants);
            [format!("`{name}`"), self.type_of(field, &format!("{prefix}{name}")), default, meaning]
        }));
        let level = if heading.contains('.') { "###" } else { "##" };
        let fields = table(["Field", "Type", "Default", "Meaning"], rows);
        format!("{level} {heading}\n\n{}\n\n{fields}", description(schema))
            .replace("\n\n\n\n", "\n\n")
    }
}

#[test]
fn the_spec_has_every_field() {
    let mut reference = Reference::default();
    let mut text = reference.section(root(), "Top level", "");
    let mut sections = BTreeMap::new();
    while let Some((schema, path)) = reference.headings.get(sections.len()).cloned() {
        sections.insert(path.clone(), reference.section(schema, &path, &format!("{path}.")));
    }
    text.extend(sections.into_values());
    text += &reference.section(Box::leak(Box::new(JobFile::schema())), "A job file", "");
    let values = reference.values.iter().map(|(name, rule)| [name.to_string(), rule.to_string()]);
    text += &format!("## Values\n\n{}", table(["Type", "Is"], values));
    keep_current("docs/spec.md", &text);
}
