//! Keelway's own colours. Until `for_terminal` they are markers with a secret of this process, so
//! that no other text can ask for a colour, or for anything else of a terminal.

use std::fmt::Display;
use std::sync::LazyLock;

use crate::ids::{Ids, RandomIds};
use crate::spec::printable;

/// Stands for the start of an ANSI sequence.
static MARKER: LazyLock<String> = LazyLock::new(|| RandomIds.fresh());

pub struct Styled<T>(T);

pub fn style<T: Display>(text: T) -> Styled<T> {
    Styled(text)
}

impl<T: Display> Styled<T> {
    pub fn dim(self) -> String {
        self.with_code(2)
    }

    pub fn red(self) -> String {
        self.with_code(31)
    }

    pub fn green(self) -> String {
        self.with_code(32)
    }

    pub fn yellow(self) -> String {
        self.with_code(33)
    }

    pub fn cyan(self) -> String {
        self.with_code(36)
    }

    fn with_code(self, code: u8) -> String {
        match console::colors_enabled() {
            true => format!("{marker}{code}m{}{marker}0m", self.0, marker = *MARKER),
            false => self.0.to_string(),
        }
    }
}

/// Every word for people passes through here on its way out.
pub fn for_terminal(text: impl Display) -> String {
    printable::escape(text.to_string().trim_end()).replace(&*MARKER, "\u{1b}[")
}
