//! Reads `.tfvars` and `.tfvars.json`. No message here repeats a value: it may be a secret.

use std::ops::Range;

use hcl_edit::Span;
use hcl_edit::expr::{Expression, ObjectKey};
use hcl_edit::parser;
use hcl_edit::structure::Structure;
use hcl_edit::template::Element;

use super::variable::{Fields, Value, Variable};
use crate::spec::text::{self, Lines};
use crate::spec::tree::{self, Data, MAX_DEPTH, MAX_VALUES, Node};
use crate::spec::{Position, Problem, Problems, path};

const MAX_KEYS: usize = 5_000;

pub fn read(file: &str, bytes: &[u8]) -> Result<Fields, Vec<Problem>> {
    let text = text::decode(file, bytes).map_err(|problem| vec![*problem])?;
    let mut reader = Reader::new(Some(file), &text);
    let fields = if text.trim_start().starts_with('{') { reader.json() } else { reader.body() };
    match reader.problems.is_empty() {
        true => Ok(fields),
        false => Err(reader.problems.sorted_by(|problem| (problem.line, problem.column))),
    }
}

/// One of the files under `defaults/`.
pub fn defaults(text: &str) -> Fields {
    Reader::new(None, text).body()
}

/// A list, map or quoted string from the command line, or `None` if it is not a literal one.
pub fn literal(source: &str, path: &str, text: &str) -> Option<Value> {
    let expression = parser::parse_expr(text).ok()?;
    let mut reader = Reader { placed: false, ..Reader::new(Some(source), text) };
    let variable = reader.expression(path.to_owned(), &expression, 0);
    reader.problems.is_empty().then_some(variable.value)
}

struct Reader<'a> {
    file: Option<&'a str>,
    text: &'a str,
    lines: Lines<'a>,
    /// Whether the text's lines are ones that the user can look up.
    placed: bool,
    values: usize,
    problems: Problems,
}

impl<'a> Reader<'a> {
    fn new(file: Option<&'a str>, text: &'a str) -> Self {
        let lines = Lines::new(text);
        Self { file, text, lines, placed: file.is_some(), values: 0, problems: Problems::default() }
    }

    fn report(&mut self, at: Option<Position>, path: &str, cause: &str, remedy: &str) {
        self.problems.push(Problem::new(self.file.unwrap_or_default(), at, path, cause, remedy));
    }

    fn position(&self, span: Option<Range<usize>>) -> Option<Position> {
        span.filter(|_| self.placed).map(|span| self.lines.position(span.start))
    }

    fn body(&mut self) -> Fields {
        const FORM: &str = "a tfvars file holds `name = value` lines, each name once, with text in straight double quotes";
        let mut fields = Fields::new();
        // Counted first, as the parser's time grows with the square of an object's size.
        if self.text.split(['=', ':']).filter(|part| !part.is_empty()).count() > MAX_KEYS {
            let cause = format!("the file is over the limit of {MAX_KEYS} assignments");
            self.report(None, "", &cause, "check that this is the right file, or simplify it");
            return fields;
        }
        // The parser keeps some hundred bytes for each value.
        if self.text.matches(',').count() > MAX_VALUES {
            let cause = format!("the file is over the limit of {MAX_VALUES} values");
            self.report(None, "", &cause, "check that this is the right file, or simplify it");
            return fields;
        }
        let body = match parser::parse_body(self.text) {
            Ok(body) => body,
            Err(error) => {
                let at = self.lines.position(error.location().offset());
                self.report(Some(at), "", &format!("not valid HCL: {}", error.message()), FORM);
                return fields;
            }
        };
        for structure in &body {
            match structure {
                Structure::Attribute(attribute) => {
                    let name = attribute.key.as_str();
                    let variable = self.expression(path::key("", name), &attribute.value, 1);
                    fields.insert(name.to_owned(), variable);
                }
                Structure::Block(block) => {
                    let (at, name) = (self.position(block.span()), block.ident.as_str());
                    self.report(at, &path::key("", name), "this is a block, not a value", FORM);
                }
            }
        }
        fields
    }

    fn expression(&mut self, path: String, expression: &Expression, depth: usize) -> Variable {
        self.values += 1;
        if self.values > MAX_VALUES || depth > MAX_DEPTH {
            if self.problems.is_empty() {
                let cause = format!("over the limit of {MAX_VALUES} values or {MAX_DEPTH} levels");
                let at = self.position(expression.span());
                self.report(at, "", &cause, "check that this is the right file, or simplify it");
            }
            return Variable::absent(path);
        }
        let at = self.position(expression.span());
        let value = match expression {
            Expression::Null(_) => Value::Null,
            Expression::Bool(flag) => Value::Text(flag.value().to_string()),
            Expression::String(text) => Value::Text(text.value().clone()),
            Expression::HeredocTemplate(heredoc)
                if heredoc.template.iter().all(Element::is_literal) =>
            {
                let parts = heredoc.template.iter().filter_map(Element::as_literal);
                Value::Text(parts.map(|part| part.as_str()).collect())
            }
            // As written, so that 1.30 keeps its zero.
            Expression::Number(number) => {
                let written = number.span().and_then(|span| self.text.get(span));
                Value::Text(written.map_or_else(|| number.value().to_string(), str::to_owned))
            }
            Expression::Array(items) => Value::List(
                (items.iter().enumerate())
                    .map(|(index, item)| self.expression(path::item(&path, index), item, depth + 1))
                    .collect(),
            ),
            Expression::Object(object) => {
                let mut fields = Fields::new();
                for (key, value) in object.iter() {
                    let name = match key {
                        ObjectKey::Ident(name) => name.as_str().to_owned(),
                        ObjectKey::Expression(Expression::String(name)) => name.value().clone(),
                        ObjectKey::Expression(_) => {
                            let at = self.position(key.span());
                            self.report(at, &path, "this key is not plain", "put it in quotes");
                            continue;
                        }
                    };
                    let field = self.expression(path::key(&path, &name), value.expr(), depth + 1);
                    fields.insert(name, field);
                }
                Value::Map(fields)
            }
            _ => {
                let remedy = "write true, false, a number, a list, a map, or text in double quotes";
                self.report(at, &path, "this is an expression, not a plain value", remedy);
                Value::Null
            }
        };
        Variable { path, file: self.file.map(str::to_owned), at, value }
    }

    fn json(&mut self) -> Fields {
        match tree::read(self.file.unwrap_or_default(), self.text) {
            Ok(root) => match root.map(|root| self.node(String::new(), root).value) {
                Some(Value::Map(fields)) => fields,
                _ => Fields::new(),
            },
            Err(problem) => {
                self.problems.push(*problem);
                Fields::new()
            }
        }
    }

    fn node(&mut self, path: String, node: Node) -> Variable {
        let value = match node.data {
            Data::Null => Value::Null,
            Data::Scalar { text, .. } => Value::Text(text),
            Data::List(items) => Value::List(
                (items.into_iter().enumerate())
                    .map(|(index, item)| self.node(path::item(&path, index), item))
                    .collect(),
            ),
            Data::Map(entries) => {
                let mut fields = Fields::new();
                for entry in entries {
                    let field = self.node(path::key(&path, &entry.key), entry.node);
                    if let Some(first) = fields.insert(entry.key, field) {
                        let cause = "this key is given twice";
                        self.report(Some(entry.at), &first.path, cause, "keep one of them");
                    }
                }
                Value::Map(fields)
            }
        };
        Variable { path, file: self.file.map(str::to_owned), at: Some(node.at), value }
    }
}
