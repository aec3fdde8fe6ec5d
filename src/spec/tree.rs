//! YAML or JSON text to a tree that remembers where each value stood.
//!
//! Scalars stay text until a field's type is known, so `1.30` is never rounded to 1.3 and `no` is
//! never turned into `false`.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Number, Value};
use serde_saphyr::granit_parser::{Event, Marker, Parser, ScalarStyle, ScanError, Tag};

use super::{MAX_BYTES, Position, Problem};

pub const MAX_DEPTH: usize = 32;
pub const MAX_VALUES: usize = 20_000;
const MAX_ALIASES: usize = 200;

#[derive(Clone, Debug)]
pub struct Node {
    pub at: Position,
    pub data: Data,
}

#[derive(Clone, Debug)]
pub enum Data {
    Null,
    Scalar {
        text: String,
        quoted: bool,
    },
    List(Vec<Node>),
    /// In the file's order, with any repeated keys.
    Map(Vec<Entry>),
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub key: String,
    pub at: Position,
    pub node: Node,
}

impl Data {
    /// What to call this in a message.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Null => "nothing",
            Self::Scalar { .. } => "a single value",
            Self::List(_) => "a list",
            Self::Map(_) => "a mapping",
        }
    }
}

/// A scalar whose field has no known type. As in kubectl, a leading zero makes a number octal.
pub fn typed(text: &str, quoted: bool) -> Value {
    let octal = || i64::from_str_radix(text.strip_prefix("0o").or(text.strip_prefix('0'))?, 8).ok();
    match text {
        _ if quoted => text.into(),
        "true" | "True" | "TRUE" => true.into(),
        "false" | "False" | "FALSE" => false.into(),
        _ => (octal().map(Value::from))
            .or_else(|| text.parse::<Number>().ok().map(Value::from))
            .unwrap_or_else(|| text.into()),
    }
}

/// The one document in `text`, or `None` if it holds only comments and blanks.
pub fn read(file: &str, text: &str) -> Result<Option<Node>, Box<Problem>> {
    let mut builder = Builder { file, ..Builder::default() };
    for event in Parser::new_from_str(text) {
        let (event, span) = event.map_err(|error| syntax(file, text, &error))?;
        builder.take(event, position(&span.start))?;
    }
    Ok(builder.root)
}

fn position(marker: &Marker) -> Position {
    Position { file: 0, line: marker.line().max(1), column: marker.col() + 1 }
}

fn syntax(file: &str, text: &str, error: &ScanError) -> Box<Problem> {
    let at = position(error.marker());
    let line = text.lines().nth(at.line - 1).unwrap_or_default();
    let any_line = |start| text.lines().any(|line| line.trim_start().starts_with(start));
    let remedy = if any_line("```") {
        "remove the ``` lines that came with the text when it was copied"
    } else if any_line("//") || any_line("/*") {
        "remove the // and /* comments; JSON has none, and YAML's start with #"
    } else if text.contains('\u{a0}') {
        "replace the file's non-breaking spaces (U+00A0) with ordinary ones"
    } else if text.trim_start().starts_with('{') {
        "check the brackets, quotes and commas on this line and the one before"
    } else if line.trim_start_matches(' ').starts_with('\t') {
        "indent with spaces, not tabs"
    } else {
        "check the indentation, colons, quotes and brackets on this line and the one before"
    };
    let cause = format!("not valid YAML or JSON: {}", error.info());
    Box::new(Problem::new(file, Some(at), "", cause, remedy))
}

/// What a value costs each time that it is used.
#[derive(Clone, Copy, Default)]
struct Weight {
    values: usize,
    bytes: usize,
    depth: usize,
}

impl Weight {
    fn of(node: &Node) -> Self {
        let own = Self { values: 1, ..Self::default() };
        let add = |sum: Self, (key, child): (usize, &Node)| {
            let child = Self::of(child);
            Self {
                values: sum.values + child.values,
                bytes: sum.bytes + child.bytes + key,
                depth: sum.depth.max(child.depth + 1),
            }
        };
        match &node.data {
            Data::Null => own,
            Data::Scalar { text, .. } => Self { bytes: text.len(), ..own },
            Data::List(items) => items.iter().map(|item| (0, item)).fold(own, add),
            Data::Map(entries) => {
                entries.iter().map(|entry| (entry.key.len(), &entry.node)).fold(own, add)
            }
        }
    }
}

/// A list or mapping whose end has not come yet.
struct Open {
    at: Position,
    anchor: usize,
    children: Vec<Node>,
}

#[derive(Default)]
struct Builder<'a> {
    file: &'a str,
    open: Vec<Open>,
    anchors: BTreeMap<usize, Node>,
    aliases: usize,
    spent: Weight,
    root: Option<Node>,
}

impl Builder<'_> {
    fn refuse(&self, at: Position, cause: impl Into<String>, remedy: &str) -> Box<Problem> {
        Box::new(Problem::new(self.file, Some(at), "", cause, remedy))
    }

    fn take(&mut self, event: Event<'_>, at: Position) -> Result<(), Box<Problem>> {
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                self.check_tag(tag.as_deref(), at)?;
                let quoted = !matches!(style, ScalarStyle::Plain { .. })
                    || tag.is_some_and(|tag| tag.suffix() == "str");
                let data = match &*value {
                    "" | "~" | "null" | "Null" | "NULL" if !quoted => Data::Null,
                    _ => Data::Scalar { text: value.into_owned(), quoted },
                };
                let node = Node { at, data };
                self.spend(Weight::of(&node), at)?;
                self.finish(node, anchor_id)
            }
            Event::SequenceStart { anchor_id, tag, .. }
            | Event::MappingStart { anchor_id, tag, .. } => {
                self.check_tag(tag.as_deref(), at)?;
                self.open.push(Open { at, anchor: anchor_id, children: Vec::new() });
                self.spend(Weight { values: 1, ..Weight::default() }, at)
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some(Open { at, anchor, children }) = self.open.pop() else { return Ok(()) };
                let data = match event {
                    Event::SequenceEnd { .. } => Data::List(children),
                    _ => Data::Map(self.pair(children)?),
                };
                self.finish(Node { at, data }, anchor)
            }
            Event::Alias { anchor_id, .. } => self.alias(anchor_id, at),
            _ => Ok(()),
        }
    }

    fn check_tag(&self, tag: Option<&Tag>, at: Position) -> Result<(), Box<Problem>> {
        match tag {
            Some(tag) if !tag.is_yaml_core_schema() => Err(self.refuse(
                at,
                "YAML tags, which start with `!`, are not supported",
                "write the value itself, in quotes if it starts with `!`",
            )),
            _ => Ok(()),
        }
    }

    fn alias(&mut self, anchor: usize, at: Position) -> Result<(), Box<Problem>> {
        const WRITE_OUT: &str = "write the value out";
        self.aliases += 1;
        if self.aliases > MAX_ALIASES {
            let cause = format!("the file uses more than the limit of {MAX_ALIASES} aliases");
            return Err(self.refuse(at, cause, WRITE_OUT));
        }
        let Some(node) = self.anchors.get(&anchor).cloned() else {
            return Err(self.refuse(at, "this alias is inside the value it names", WRITE_OUT));
        };
        self.spend(Weight::of(&node), at)?;
        self.finish(Node { at, data: node.data }, 0)
    }

    fn spend(&mut self, weight: Weight, at: Position) -> Result<(), Box<Problem>> {
        self.spent.values += weight.values;
        self.spent.bytes += weight.bytes;
        let cause = if self.open.len() + weight.depth > MAX_DEPTH {
            format!("values are nested deeper than the limit of {MAX_DEPTH} levels")
        } else if self.spent.values > MAX_VALUES {
            format!("with aliases expanded, the file is over the limit of {MAX_VALUES} values")
        } else if self.spent.bytes > MAX_BYTES {
            "with aliases expanded, the file is over the limit of 1 MiB".to_owned()
        } else {
            return Ok(());
        };
        Err(self.refuse(at, cause, "check that this is the right file, or simplify it"))
    }

    fn finish(&mut self, node: Node, anchor: usize) -> Result<(), Box<Problem>> {
        if anchor != 0 {
            self.anchors.insert(anchor, node.clone());
        }
        if let Some(parent) = self.open.last_mut() {
            parent.children.push(node);
        } else if !matches!(node.data, Data::Null) {
            if self.root.is_some() {
                let remedy = "keep one document in each file";
                return Err(self.refuse(node.at, "a second document starts here", remedy));
            }
            self.root = Some(node);
        }
        Ok(())
    }

    /// Pairs keys with values, and applies `<<` merges: the first to give a key wins.
    fn pair(&self, children: Vec<Node>) -> Result<Vec<Entry>, Box<Problem>> {
        let (mut entries, mut merged) = (Vec::new(), Vec::new());
        let mut children = children.into_iter();
        while let (Some(key), Some(node)) = (children.next(), children.next()) {
            let Data::Scalar { text, quoted } = key.data else {
                let cause = format!("expected a key, found {}", key.data.kind());
                let remedy = "write `key: value`, and fill in any {{ template }} first";
                return Err(self.refuse(key.at, cause, remedy));
            };
            match node.data {
                _ if quoted || text != "<<" => entries.push(Entry { key: text, at: key.at, node }),
                Data::List(sources) => merged.extend(sources),
                _ => merged.push(node),
            }
        }
        let mut given: BTreeSet<_> = entries.iter().map(|entry| entry.key.clone()).collect();
        for source in merged {
            let Data::Map(more) = source.data else {
                return Err(self.refuse(source.at, "`<<` merges mappings only", "name a mapping"));
            };
            entries.extend(more.into_iter().filter(|entry| given.insert(entry.key.clone())));
        }
        Ok(entries)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(text: &str) -> String {
        read("f", text).unwrap_err().to_string()
    }

    #[test]
    fn limits_are_named() {
        assert!(refusal(&format!("{}{}", "[".repeat(33), "]".repeat(33))).contains("32 levels"));
        assert!(refusal(&format!("- &a x\n{}", "- *a\n".repeat(201))).contains("200 aliases"));
        let mut bomb = "- &a0 [x, x]\n".to_owned();
        for level in 0..9 {
            bomb += &format!("- &a{} [{}]\n", level + 1, format!("*a{level},").repeat(9));
        }
        assert!(refusal(&bomb).contains("20000 values"));
        let long = format!("- &a {}\n{}", "x".repeat(100_000), "- *a\n".repeat(11));
        assert!(refusal(&long).contains("1 MiB"));
    }

    #[test]
    fn what_cannot_be_one_plain_tree_is_refused() {
        assert!(refusal("a: 1\n---\nb: 2\n").starts_with("f:3:1: a second document"));
        assert!(refusal("a: &a [*a]").contains("alias"));
        assert!(refusal("a: !env HOME").contains("tags"));
        assert!(refusal("a: {{ b }}").contains("template"));
        assert!(refusal("a:\n\tb: 1\n").contains("not tabs"));
        assert!(refusal("```yaml\na: 1\n```\n").contains("remove the ```"));
        assert!(refusal("a: 1\nb:\u{a0}2\nc: 3\n").contains("non-breaking"));
        assert!(read("f", "---\na: 1\n---\n").unwrap().is_some());
    }
}
