//! The problems found so far in one file, or in those that are merged.

use std::collections::{BTreeMap, BTreeSet};

use super::{Position, Problem, Problems, path};

#[derive(Default)]
pub struct Findings {
    files: Vec<String>,
    problems: Problems,
    places: BTreeMap<String, Position>,
    /// Paths whose value was unusable, and is a stand-in or a default in the typed spec.
    set_aside: BTreeSet<String>,
    /// Those paths and all their parents.
    unsound: BTreeSet<String>,
}

impl Findings {
    pub fn new<'a>(files: impl IntoIterator<Item = &'a str>) -> Self {
        Self { files: files.into_iter().map(str::to_owned).collect(), ..Self::default() }
    }

    pub fn place(&mut self, path: &str, at: Position) {
        self.places.insert(path.to_owned(), at);
    }

    /// Reports at the value's place, or at its nearest parent's if the file leaves it out.
    /// Says nothing of a value that was set aside: the user did not write what stands there.
    pub fn report(&mut self, path: &str, cause: impl Into<String>, remedy: impl Into<String>) {
        if !self.is_set_aside(path) {
            let at =
                path::ancestors(path).chain([""]).find_map(|ancestor| self.places.get(ancestor));
            let file = self.files.get(at.map_or(0, |at| at.file)).map_or("", String::as_str);
            self.problems.push(Problem::new(file, at.copied(), path, cause, remedy));
        }
    }

    pub fn set_aside(&mut self, path: &str) {
        self.set_aside.insert(path.to_owned());
        self.unsound.extend(path::ancestors(path).map(str::to_owned));
    }

    fn is_set_aside(&self, path: &str) -> bool {
        path::ancestors(path).any(|ancestor| self.set_aside.contains(ancestor))
    }

    /// Whether all of this value is as the user meant it, so that a rule may judge others by it.
    pub fn sound(&self, path: &str) -> bool {
        !self.unsound.contains(path) && !self.is_set_aside(path)
    }

    /// Like `sound` for some fields of a mapping.
    pub fn sound_in(&self, parent: &str, keys: &[&str]) -> bool {
        keys.iter().all(|key| self.sound(&path::key(parent, key)))
    }

    pub fn is_written(&self, path: &str) -> bool {
        self.places.contains_key(path)
    }

    pub fn is_empty(&self) -> bool {
        self.problems.is_empty()
    }

    pub fn into_problems(self) -> Vec<Problem> {
        let place = |problem: &Problem| self.files.iter().position(|file| *file == problem.file);
        self.problems.sorted_by(|problem| (place(problem), problem.line, problem.column))
    }
}
