//! Merges one file's tree over another's. Each value remembers the file that it came from.

use std::collections::{BTreeMap, BTreeSet};

use super::Position;
use super::tree::{Data, Entry, Node};

/// Gives every place in `node` the number of its file.
pub fn number(node: &mut Node, file: usize) {
    node.at.file = file;
    match &mut node.data {
        Data::List(items) => items.iter_mut().for_each(|item| number(item, file)),
        Data::Map(entries) => entries.iter_mut().for_each(|entry| {
            entry.at.file = file;
            number(&mut entry.node, file);
        }),
        Data::Null | Data::Scalar { .. } => {}
    }
}

/// Mappings merge by key, and lists of named things by name. Anything else replaces. What `over`
/// repeats stays repeated, for the checks to find. Fails at a key with no value that would
/// replace one, since that could mean "remove" as well as "leave".
pub fn merge(base: &mut Node, over: Node) -> Result<(), Position> {
    match (&mut base.data, over.data) {
        (Data::Map(entries), Data::Map(others)) => {
            let mut places = places(entries.iter().map(|entry| entry.key.clone()));
            for other in others {
                match places.remove(&other.key).map(|place| &mut entries[place]) {
                    Some(_) if matches!(other.node.data, Data::Null) => return Err(other.at),
                    Some(entry) => merge_entry(entry, other)?,
                    None => entries.push(other),
                }
            }
        }
        (Data::List(items), Data::List(others)) if are_named(items) && are_named(&others) => {
            let mut places = places(items.iter().filter_map(name));
            for other in others {
                match name(&other).and_then(|name| places.remove(&name)) {
                    Some(place) => merge(&mut items[place], other)?,
                    None => items.push(other),
                }
            }
        }
        (_, data) => *base = Node { at: over.at, data },
    }
    Ok(())
}

fn merge_entry(entry: &mut Entry, other: Entry) -> Result<(), Position> {
    merge(&mut entry.node, other.node)?;
    if entry.node.at.file == other.at.file {
        entry.at = other.at;
    }
    Ok(())
}

/// Of each name's first use.
fn places(names: impl Iterator<Item = String>) -> BTreeMap<String, usize> {
    let mut seen = BTreeSet::new();
    names.zip(0..).filter(|(name, _)| seen.insert(name.clone())).collect()
}

fn are_named(items: &[Node]) -> bool {
    !items.is_empty() && items.iter().all(|item| name(item).is_some())
}

/// A group of Ray workers with no name has its pool's.
fn name(item: &Node) -> Option<String> {
    let Data::Map(entries) = &item.data else { return None };
    let value = |key: &str| entries.iter().find(|entry| entry.key == key);
    match &value("name").or_else(|| value("pool"))?.node.data {
        Data::Scalar { text, .. } => Some(text.trim().to_owned()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::spec::{Spec, parse_layers};

    const BASE: &str =
        "name: dev\nproject: acme-ml\nlocation: us-central1\nlabels: {a: b}\nnodePools:
  - {name: cpu, machineType: e2-standard-4, tags: [x]}
  - {name: l4, machineType: g2-standard-24, nodes: {min: 0, max: 2}}\n";

    fn read(overlays: &[&str]) -> Result<Spec, String> {
        let names = ["one.yaml", "two.yaml"].into_iter();
        let files = [("base.yaml", BASE)].into_iter().chain(names.zip(overlays.iter().copied()));
        let files = Vec::from_iter(files.map(|(name, text)| (name, text.as_bytes())));
        parse_layers(&files).map_err(|all| all.iter().map(ToString::to_string).collect())
    }

    #[test]
    fn named_things_merge_and_other_lists_replace() {
        let one = "name: prod\nlabels: {c: d}\nnodePools: [{name: l4, nodes: {max: 8}}, {name: cpu, tags: [y]}]";
        let two =
            "nodePools: [{name: big, machineType: n2-standard-8}, {name: l4, nodes: {min: 1}}]";
        let spec = json!(read(&[one, two,]).unwrap());
        let pools = &spec["nodePools"];
        assert_eq!(
            json!([
                spec["name"],
                spec["labels"],
                pools[0]["tags"],
                pools[1]["nodes"],
                pools[2]["name"]
            ]),
            json!(["prod", {"a": "b", "c": "d"}, ["y"], {"min": 1, "max": 8}, "big"])
        );
        assert!(read(&["nodePools: []"]).unwrap().node_pools.is_empty());
        assert_eq!(read(&["# nothing yet\n"]), read(&[]));
    }

    #[test]
    fn a_problem_names_the_file_and_line_that_it_came_from() {
        let problem = |overlays: &[&str]| read(overlays).unwrap_err();
        let nodes = "nodePools:\n  - name: l4\n    nodes: {max: many}";
        assert!(
            problem(&["name: prod", nodes]).starts_with("two.yaml:3:18: nodePools[1].nodes.max")
        );
        assert!(
            problem(&["\nnodePools: [{name: l44}]"])
                .starts_with("one.yaml:2:13: nodePools[2].machineType")
        );
        assert!(
            problem(&["name: a\nname: b"])
                .starts_with("one.yaml:2:1: name: this key is given twice")
        );
        assert!(problem(&["\nnodePools:"]).starts_with("one.yaml:2:1: this key has no value"));
        assert!(problem(&["cluster: {mode: autopilot}"]).starts_with("base.yaml:5:1"));
        assert!(problem(&["[a]"]).starts_with("one.yaml:1:1: the file holds a list"));
    }
}
