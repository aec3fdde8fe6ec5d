//! Where words go. A closed pipe must not stop a deployment, so write errors are dropped.

use std::fmt::Display;
use std::io::{Write, stderr, stdout};

use serde::Serialize;
use serde_json::{Value, json};

use super::args::Format;
use super::colour::for_terminal;
use crate::spec::printable;

#[derive(Clone, Copy)]
pub struct Output {
    pub format: Format,
    pub rehearsal: bool,
    pub verbose: bool,
}

impl Output {
    /// Keeps remarks off stdout, which is to be saved or read by a program.
    pub fn for_a_file(self) -> Self {
        Self { format: Format::Json, ..self }
    }

    /// For a spec or a kubeconfig, which must read back and so never gets a rehearsal's mark.
    pub fn unmarked(self) -> Self {
        Self { rehearsal: false, ..self }
    }

    /// For people: on stdout, unless that is kept for a document.
    pub fn say(self, text: impl Display) {
        match self.format {
            Format::Text => drop(writeln!(stdout(), "{}", for_terminal(text))),
            Format::Json | Format::Markdown => self.aside(text),
        }
    }

    /// Like `say`. False once nobody reads it.
    pub fn stream(self, text: impl Display) -> bool {
        match self.format {
            Format::Text => writeln!(stdout(), "{}", for_terminal(text)).is_ok(),
            Format::Json | Format::Markdown => writeln!(stderr(), "{}", for_terminal(text)).is_ok(),
        }
    }

    pub fn aside(self, text: impl Display) {
        writeln!(stderr(), "{}", for_terminal(text)).ok();
    }

    /// The one document of `--output json`.
    pub fn json(self, document: impl Serialize) {
        let mut document = json!(document);
        if let (true, Value::Object(fields)) = (self.rehearsal, &mut document) {
            fields.insert("rehearsal".to_owned(), true.into());
        }
        if self.format == Format::Json {
            writeln!(stdout(), "{}", printable::escape(&format!("{document:#}"))).ok();
        }
    }

    /// A command's result, in the one form that was asked for.
    pub fn result(self, text: impl Display, document: impl Serialize) {
        match self.format {
            Format::Text | Format::Markdown => drop(writeln!(stdout(), "{}", for_terminal(text))),
            Format::Json => self.json(document),
        }
    }
}
