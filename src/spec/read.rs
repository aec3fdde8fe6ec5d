//! From a file's bytes to a checked spec.

use super::conform::conform;
use super::findings::Findings;
use super::tree::{self, Data};
use super::{Problem, Spec, rules, schema, text};

const START: &str = "a spec is YAML or JSON with at least `name`, `project` and `location`";

/// Reads YAML or JSON and fills in the defaults, or gives every problem in line order.
pub fn parse(file: &str, bytes: &[u8]) -> Result<Spec, Vec<Problem>> {
    let text = text::decode(file, bytes).map_err(|problem| vec![*problem])?;
    let root = match tree::read(file, &text) {
        Ok(Some(root)) if matches!(root.data, Data::Map(_)) => root,
        _ if looks_like_tfvars(&text) => {
            let cause = "this looks like Terraform variables, not a spec";
            let remedy =
                "give the file the ending .tfvars, or turn it into a spec with `keelway import`";
            return Err(vec![Problem::new(file, None, "", cause, remedy)]);
        }
        Ok(Some(root)) => {
            let cause = format!("the file holds {}, not `key: value` pairs", root.data.kind());
            return Err(vec![Problem::new(file, Some(root.at), "", cause, START)]);
        }
        Ok(None) => return Err(vec![Problem::new(file, None, "", "the file is empty", START)]),
        Err(problem) => return Err(vec![*problem]),
    };
    let mut findings = Findings::new(file);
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

fn looks_like_tfvars(text: &str) -> bool {
    text.lines().filter_map(|line| line.split_once('=')).any(|(name, _)| {
        let name = name.trim_end();
        name.contains('_') && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    })
}

#[cfg(test)]
mod tests;
