//! From a file's bytes to a checked spec.

use super::conform::conform;
use super::findings::Findings;
use super::tree::{self, Data, Node};
use super::{Problem, Spec, overlay, rules, schema, text};

const START: &str = "a spec is YAML or JSON with at least `name`, `project` and `location`";

/// Reads YAML or JSON and fills in the defaults, or gives every problem in line order.
pub fn parse(file: &str, bytes: &[u8]) -> Result<Spec, Vec<Problem>> {
    parse_layers(&[(file, bytes)])
}

/// Each file with its name. The later ones are merged over the first.
pub fn parse_layers(files: &[(&str, &[u8])]) -> Result<Spec, Vec<Problem>> {
    let mut merged: Option<Node> = None;
    for (number, (file, bytes)) in files.iter().enumerate() {
        match (&mut merged, mapping(file, bytes).map_err(|problem| vec![*problem])?) {
            (None, None) => break,
            (None, root) => merged = root,
            (Some(_), None) => {}
            (Some(base), Some(mut over)) => {
                overlay::number(&mut over, number);
                overlay::merge(base, over).map_err(|at| {
                    let remedy = "give it one, such as [] for an empty list, or remove the key";
                    vec![Problem::new(file, Some(at), "", "this key has no value", remedy)]
                })?;
            }
        }
    }
    let Some(root) = merged else {
        let file = files.first().map_or("", |(file, _)| file);
        return Err(vec![Problem::new(file, None, "", "the file is empty", START)]);
    };
    let mut findings = Findings::new(files.iter().map(|(file, _)| *file));
    match conform(schema::root(), &root, &mut findings).map(serde_json::from_value::<Spec>) {
        Some(Ok(spec)) => {
            rules::check(&spec, &mut findings);
            if findings.is_empty() {
                return Ok(spec.with_defaults());
            }
        }
        Some(Err(error)) => findings.report("", error.to_string(), "see docs/spec.md"),
        None => {}
    }
    Err(findings.into_problems())
}

/// None if the file is empty.
fn mapping(file: &str, bytes: &[u8]) -> Result<Option<Node>, Box<Problem>> {
    let text = text::decode(file, bytes)?;
    match tree::read(file, &text) {
        Ok(Some(root)) if matches!(root.data, Data::Map(_)) => Ok(Some(root)),
        _ if looks_like_tfvars(&text) => {
            let cause = "this looks like Terraform variables, not a spec";
            let remedy =
                "give the file the ending .tfvars, or turn it into a spec with `keelway import`";
            Err(Problem::new(file, None, "", cause, remedy).into())
        }
        Ok(Some(root)) => {
            let cause = format!("the file holds {}, not `key: value` pairs", root.data.kind());
            Err(Problem::new(file, Some(root.at), "", cause, START).into())
        }
        empty_or_wrong => empty_or_wrong,
    }
}

fn looks_like_tfvars(text: &str) -> bool {
    text.lines().filter_map(|line| line.split_once('=')).any(|(name, _)| {
        let name = name.trim_end();
        name.contains('_') && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    })
}

#[cfg(test)]
mod tests;
