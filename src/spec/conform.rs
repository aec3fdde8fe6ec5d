//! Checks a tree against the schema and gives each scalar its field's type.
//!
//! A value that does not fit is reported and set aside. Where the types need one, a stand-in takes
//! its place, so that the result always deserializes and the rules can judge the rest.

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;
use serde_json::{Map, Value};

use super::findings::Findings;
use super::manifests::FREE_FORM;
use super::path;
use super::schema::{choices, list, resolve, rule_of};
use super::tree::{self, Data, Entry, Node};
use super::wording::{closest, fold, quote};

type Schema = &'static Value;

/// What gcloud or Terraform calls a field, and its name here.
const SYNONYMS: [(&str, &str); 4] = [
    ("region", "location"),
    ("zone", "location"),
    ("spot", "capacity"),
    ("preemptible", "capacity"),
];

/// A cause and its remedy.
type Misfit = (String, String);

pub fn conform(schema: Schema, root: &Node, findings: &mut Findings) -> Option<Value> {
    findings.place("", root.at);
    Checker { findings, patterns: BTreeMap::new() }.value(schema, root, "")
}

struct Checker<'a> {
    findings: &'a mut Findings,
    patterns: BTreeMap<&'static str, Option<Regex>>,
}

impl Checker<'_> {
    fn value(&mut self, schema: Schema, node: &Node, at: &str) -> Option<Value> {
        let fitted = self.fit(resolve(schema), node, at);
        fitted.map_err(|misfit| self.refuse(at, misfit)).ok()
    }

    fn refuse(&mut self, at: &str, (cause, remedy): Misfit) {
        self.findings.report(at, cause, remedy);
        self.findings.set_aside(at);
    }

    fn fit(&mut self, schema: Schema, node: &Node, at: &str) -> Result<Value, Misfit> {
        let is_map = matches!(node.data, Data::Map(_));
        let forms = list(&schema["anyOf"]);
        let form = forms.iter().find(|form| (form["type"] == "object") == is_map).unwrap_or(schema);
        let choices = choices(form);
        match (form["type"].as_str(), &node.data) {
            (_, Data::Map(_)) if form.get(FREE_FORM).is_some() => Ok(self.free_form(node, at)),
            (Some("object"), Data::Map(entries)) => self.mapping(form, entries, at),
            (Some("array"), Data::List(items)) => self.items(form, items, at),
            (Some("object" | "array"), other) => Err(wrong_kind(schema, other)),
            (Some("boolean"), Data::Scalar { text, .. }) => boolean(text),
            (Some("integer"), Data::Scalar { text, .. }) => integer(schema, form, text),
            (Some("number"), Data::Scalar { text, .. }) => number(schema, text),
            (_, Data::Scalar { text, .. }) if choices.is_empty() => self.string(form, text),
            (_, Data::Scalar { text, .. }) => choice(schema, &choices, text),
            (_, other) => Err(wrong_kind(schema, other)),
        }
    }

    /// A key with no value is left out.
    fn free_form(&mut self, node: &Node, at: &str) -> Value {
        match &node.data {
            Data::Null => Value::Null,
            Data::Scalar { text, quoted } => tree::typed(text, *quoted),
            Data::List(items) => {
                let items = items.iter().enumerate();
                items.map(|(index, item)| self.free_form(item, &path::item(at, index))).collect()
            }
            Data::Map(entries) => {
                let mut values = Map::new();
                for Entry { key, at: key_at, node } in entries {
                    let here = path::key(at, key);
                    self.findings.place(&here, *key_at);
                    if values.insert(key.clone(), self.free_form(node, &here)).is_some() {
                        self.refuse(
                            &here,
                            ("this key is given twice".into(), "keep one of them".into()),
                        );
                    }
                }
                values.retain(|_, value| !value.is_null());
                values.into()
            }
        }
    }

    fn string(&mut self, schema: Schema, text: &str) -> Result<Value, Misfit> {
        let text = if schema.get("contentMediaType").is_some() { text } else { text.trim() };
        let Some(pattern) = schema["pattern"].as_str() else { return Ok(text.into()) };
        let shape = self.patterns.entry(pattern).or_insert_with(|| Regex::new(pattern).ok());
        let fits = |text: &str| shape.as_ref().is_some_and(|shape| shape.is_match(text));
        if fits(text) {
            return Ok(text.into());
        }
        // Quantities are the one kind that may be a number; in them, letter case changes the size.
        let mended = match schema["type"].is_array() {
            true => text.replace(' ', "").trim_end_matches('B').to_owned(),
            false => text.to_lowercase().replace(['_', ' '], "-"),
        };
        let remedy = match fits(&mended) {
            true => format!("write {mended}"),
            false => format!("write {}", expectation(schema)),
        };
        Err((format!("{} is not valid here", quote(text)), remedy))
    }

    fn items(&mut self, schema: Schema, items: &[Node], at: &str) -> Result<Value, Misfit> {
        within_limit(items.len(), &schema["maxItems"])?;
        let values = items.iter().enumerate().map(|(index, item)| {
            let at = path::item(at, index);
            self.findings.place(&at, item.at);
            self.value(&schema["items"], item, &at).unwrap_or_else(|| stand_in(&schema["items"]))
        });
        Ok(values.collect())
    }

    fn mapping(&mut self, schema: Schema, entries: &[Entry], at: &str) -> Result<Value, Misfit> {
        within_limit(entries.len(), &schema["maxProperties"])?;
        let required = || list(&schema["required"]).iter().filter_map(Value::as_str);
        let given: BTreeSet<_> = entries.iter().map(|entry| entry.key.as_str()).collect();
        let mut first_lines = BTreeMap::new();
        let mut values = Map::new();
        for Entry { key, at: key_at, node } in entries {
            let here = path::key(at, key);
            if let Some(line) = first_lines.get(key) {
                self.findings.place(&here, *key_at);
                let cause = format!("this key is given twice; the first is on line {line}");
                self.refuse(&here, (cause, "keep one of them".to_owned()));
                continue;
            }
            first_lines.insert(key, key_at.line);
            let field = schema["properties"].get(key).unwrap_or(&schema["additionalProperties"]);
            let at_value = field.is_object() && matches!(node.data, Data::Scalar { .. });
            self.findings.place(&here, if at_value { node.at } else { *key_at });
            if !field.is_object() {
                self.unknown_key(schema, key, at, &given);
            } else if matches!(node.data, Data::Null) && !required().any(|name| name == key) {
                self.blank(field, key, &here);
            } else if let Some(value) = self.value(field, node, &here) {
                values.insert(key.clone(), value);
            }
        }
        for key in required() {
            if !values.contains_key(key) {
                let field = &schema["properties"][key];
                let remedy = format!("add `{key}`: {}", expectation(resolve(field)));
                self.refuse(&path::key(at, key), ("this key is required".to_owned(), remedy));
                values.insert(key.to_owned(), stand_in(field));
            }
        }
        Ok(values.into())
    }

    /// A key with no value is harmless only where empty and absent mean the same.
    fn blank(&mut self, field: Schema, key: &str, at: &str) {
        let schema = resolve(field);
        let is_section = schema.get("properties").is_some();
        let remedy = match schema["type"].as_str() {
            Some("object") if is_section && field.get("default").is_none() => {
                match schema.get("required") {
                    None => format!("write `{key}: {{}}` for its defaults, or remove the key"),
                    Some(_) => format!("write {}, or remove the key", expectation(schema)),
                }
            }
            Some("object" | "array") => return,
            _ => format!("write {}, or remove the key", expectation(schema)),
        };
        self.refuse(at, ("this key has no value".to_owned(), remedy));
    }

    fn unknown_key(&mut self, schema: Schema, key: &str, parent: &str, given: &BTreeSet<&str>) {
        let at = path::key(parent, key);
        let synonym = SYNONYMS
            .iter()
            .find(|(other, ours)| *other == key && keys(schema).any(|key| key == *ours));
        let meant = closest(key, keys(schema)).or(synonym.map(|(_, ours)| *ours));
        let remedy = match meant {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => format!(
                "remove it or check its indentation; the keys here are {}",
                keys(schema).collect::<Vec<_>>().join(", ")
            ),
        };
        self.findings.report(&at, format!("unknown key {}", quote(key)), remedy);
        if let Some(meant) = meant.filter(|meant| !given.contains(meant)) {
            self.findings.set_aside(&path::key(parent, meant));
        }
    }
}

fn keys(schema: Schema) -> impl Iterator<Item = &'static str> {
    schema["properties"].as_object().into_iter().flat_map(Map::keys).map(String::as_str)
}

fn within_limit(count: usize, limit: &Value) -> Result<(), Misfit> {
    match limit.as_u64() {
        Some(limit) if count as u64 > limit => Err((
            format!("{count} entries are more than the limit of {limit}"),
            format!("keep at most {limit}"),
        )),
        _ => Ok(()),
    }
}

fn boolean(text: &str) -> Result<Value, Misfit> {
    match text.trim().to_lowercase().as_str() {
        "true" | "yes" | "on" => Ok(true.into()),
        "false" | "no" | "off" => Ok(false.into()),
        _ => Err((format!("{} is not true or false", quote(text)), "write true or false".into())),
    }
}

fn bounds(schema: Schema) -> (u64, u64) {
    let bound = |name: &str| schema[name].as_u64();
    (bound("minimum").unwrap_or(0), bound("maximum").unwrap_or(u32::MAX.into()))
}

fn integer(schema: Schema, form: Schema, text: &str) -> Result<Value, Misfit> {
    let (least, most) = bounds(form);
    // Tools that hold every number as a float write 3 as 3.0.
    let digits = text.trim().strip_suffix(".0").unwrap_or(text.trim());
    let cause = match digits.parse::<i128>() {
        Ok(number) => match u64::try_from(number) {
            Ok(number) if (least..=most).contains(&number) => return Ok(number.into()),
            _ => format!("{number} is out of range"),
        },
        Err(_) => format!("{} is not a whole number", quote(text)),
    };
    Err((cause, format!("write {}", expectation(schema))))
}

fn number(schema: Schema, text: &str) -> Result<Value, Misfit> {
    match text.trim().parse::<f64>() {
        Ok(number) if number.is_finite() && number >= 0.0 => Ok(number.into()),
        _ => Err((
            format!("{} is not an amount", quote(text)),
            format!("write {}", expectation(schema)),
        )),
    }
}

fn choice(schema: Schema, choices: &[&'static str], text: &str) -> Result<Value, Misfit> {
    let folded = fold(text);
    if let Some(choice) = choices.iter().find(|choice| fold(choice) == folded) {
        return Ok((*choice).into());
    }
    let remedy = match closest(text, choices.iter().copied()) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None => format!("write {}", expectation(schema)),
    };
    Err((format!("{} is not one of the choices", quote(text)), remedy))
}

fn wrong_kind(schema: Schema, found: &Data) -> Misfit {
    let cause = match found {
        Data::Null => "the value is missing".to_owned(),
        // It may be a secret, put where its reference belongs.
        Data::Scalar { .. } if schema["properties"].get("secret").is_some() => {
            "a single value does not fit here".to_owned()
        }
        Data::Scalar { text, .. } => format!("the single value {} does not fit here", quote(text)),
        other => format!("{} does not fit here", other.kind()),
    };
    (cause, format!("write {}", expectation(schema)))
}

/// What fits, in words.
fn expectation(schema: Schema) -> String {
    let (forms, choices) = (list(&schema["anyOf"]), choices(schema));
    if !forms.is_empty() {
        return forms.iter().map(expectation).collect::<Vec<_>>().join(", or ");
    }
    if !choices.is_empty() {
        return choices.join(" or ");
    }
    match (schema["type"].as_str(), rule_of(schema)) {
        (Some("boolean"), _) => "true or false".to_owned(),
        (Some("integer"), _) => {
            let (least, most) = bounds(schema);
            format!("a whole number from {least} to {most}")
        }
        (Some("number"), _) => {
            "a number such as 1500 or 12.5, with no sign, unit or comma".to_owned()
        }
        (Some("array"), _) => "a list, as `[a, b]` or as lines that start with `- `".to_owned(),
        (Some("object"), _) if keys(schema).next().is_none() => "`key: value` pairs".to_owned(),
        (Some("object"), _) => {
            format!("a mapping with keys from: {}", keys(schema).collect::<Vec<_>>().join(", "))
        }
        (_, Some(rule)) => rule.to_owned(),
        _ => match schema["examples"][0].as_str() {
            Some(example) => format!("a value such as {example}"),
            None => "some text".to_owned(),
        },
    }
}

/// Any value that deserializes.
fn stand_in(schema: Schema) -> Value {
    let schema = resolve(schema);
    match schema["type"].as_str() {
        Some("integer" | "number") => bounds(schema).0.into(),
        Some("array") => Value::Array(Vec::new()),
        Some("object") => {
            let required = list(&schema["required"]).iter().filter_map(Value::as_str);
            required.map(|key| (key, stand_in(&schema["properties"][key]))).collect()
        }
        _ => {
            let example = schema["examples"][0].as_str();
            example.or(choices(schema).first().copied()).unwrap_or_default().into()
        }
    }
}
