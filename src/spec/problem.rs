//! One thing wrong with an input, and how to put it right.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::printable::{field, one_line};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Problem {
    pub file: String,
    /// From 1, like the column.
    pub line: Option<usize>,
    pub column: Option<usize>,
    /// Such as `nodePools[0].name`. Empty when the problem is with the whole file.
    pub path: String,
    pub cause: String,
    pub remedy: String,
    /// The text of that line, where it may be shown.
    #[serde(skip)]
    pub excerpt: Option<String>,
}

/// A place in a file, counted from 1 in characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Position {
    /// Among those that are merged, from 0.
    pub file: usize,
    pub line: usize,
    pub column: usize,
}

impl Problem {
    pub(crate) fn new(
        file: &str,
        at: Option<Position>,
        path: &str,
        cause: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Self {
        Self {
            file: file.to_owned(),
            line: at.map(|at| at.line),
            column: at.map(|at| at.column),
            path: path.to_owned(),
            cause: cause.into(),
            remedy: remedy.into(),
            excerpt: None,
        }
    }
}

/// Of one input, however many it has.
const MOST_REPORTED: usize = 100;

/// Problems as they are found. Past the limit they are only counted.
#[derive(Default)]
pub(crate) struct Problems {
    reported: Vec<Problem>,
    left_out: usize,
}

impl Problems {
    pub fn push(&mut self, problem: Problem) {
        match self.reported.len() < MOST_REPORTED {
            true => self.reported.push(problem),
            false => self.left_out += 1,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.reported.is_empty()
    }

    /// In the order of `key`, and then one that says how many were left out.
    pub fn sorted_by<K: Ord>(mut self, key: impl FnMut(&Problem) -> K) -> Vec<Problem> {
        self.reported.sort_by_key(key);
        if let Some(last) = self.reported.last().filter(|_| self.left_out > 0) {
            let cause = format!("{} more problems are not shown", self.left_out);
            let remedy = format!("mend these {MOST_REPORTED}, then check it again");
            self.reported.push(Problem::new(&last.file, None, "", cause, remedy));
        }
        self.reported
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&one_line(&self.file))?;
        for number in [self.line, self.column].into_iter().flatten() {
            write!(f, ":{number}")?;
        }
        if !self.path.is_empty() {
            write!(f, ": {}", one_line(&self.path))?;
        }
        write!(f, ": {}\n  remedy: {}", field(&self.cause), field(&self.remedy))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shows_only_what_is_known() {
        let at = Some(Position { file: 0, line: 3, column: 7 });
        let placed = Problem::new("a.yaml", at, "name", "bad", "mend it");
        assert_eq!(placed.to_string(), "a.yaml:3:7: name: bad\n  remedy: mend it");
        let whole = Problem::new("a.yaml", None, "", "bad", "mend it");
        assert_eq!(whole.to_string(), "a.yaml: bad\n  remedy: mend it");
    }
}
