//! Runs a pod's command on this machine, with only the variables that its kubelet would give it.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::harness::{Running, Shell, text};

/// As Kubernetes does: `$$` is `$`, and `$(NAME)` is that variable if there is one.
fn expanded(word: &str, variables: &BTreeMap<String, String>) -> String {
    let reference = regex::Regex::new(r"\$\$|\$\(([^)]*)\)").unwrap();
    let replace = |found: &regex::Captures| match found.get(1) {
        None => "$".to_owned(),
        Some(name) => variables.get(name.as_str()).cloned().unwrap_or(found[0].to_owned()),
    };
    reference.replace_all(word, replace).into_owned()
}

/// In `shell`'s folder. Its variables stand for the image's, but those of `overrides` have the last word.
pub fn start(shell: &Shell, pod: &Value, wrapper: &[&str], overrides: &[(&str, &str)]) -> Running {
    let (container, mut own) = (&pod["spec"]["containers"][0], BTreeMap::new());
    for variable in container["env"].as_array().unwrap() {
        let value = match variable["valueFrom"]["fieldRef"]["fieldPath"].as_str() {
            Some(path) => {
                let (map, key) = path
                    .trim_start_matches("metadata.")
                    .trim_end_matches("']")
                    .split_once("['")
                    .unwrap();
                text(&pod["metadata"][map][key]).to_owned()
            }
            None => expanded(variable["value"].as_str().unwrap_or_default(), &own),
        };
        own.insert(text(&variable["name"]).to_owned(), value);
    }
    let words = ["command", "args"].into_iter().flat_map(|key| container[key].as_array().unwrap());
    let words = Vec::from_iter(words.map(|word| expanded(text(word), &own)));
    let words = Vec::from_iter(wrapper.iter().copied().chain(words.iter().map(String::as_str)));
    let mut shell = shell.clone();
    shell.env.extend(own);
    overrides
        .iter()
        .fold(shell, |shell, (name, value)| shell.with(name, value))
        .start_program(words[0], &words[1..])
}
