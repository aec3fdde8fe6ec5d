//! The deployment that a command is about: the one that it names, or else that of a spec's file.

use std::path::Path;

use super::args::{Common, SPEC_FILE};
use super::error::CliError;
use super::files;
use super::output::Output;
use super::start::check_state;
use crate::record::Key;
use crate::settings::Environment;
use crate::spec::Spec;
use crate::spec::printable::shell_flag;

/// A deployment's name has no dot.
const SPEC_ENDINGS: [&str; 3] = [".yaml", ".yml", ".json"];

pub struct Target {
    /// NAME or PROJECT/NAME.
    pub name: String,
    /// With the `state` of this deployment's spec, if its file was read.
    pub common: Common,
}

impl Target {
    pub fn new(name: Option<&str>, common: &Common) -> Result<Self, CliError> {
        let mut common = common.clone();
        let file = name.filter(|name| SPEC_ENDINGS.iter().any(|ending| name.ends_with(ending)));
        if let Some(name) = name.filter(|_| file.is_none()) {
            let own = spec_with_own_state(&common)
                .filter(|spec| *spec.name == *name || Key::of(spec).to_string() == name);
            // That store may hold the same name in another project.
            let name = own.as_ref().map_or(name.to_owned(), |spec| Key::of(spec).to_string());
            common.state = common.state.or(own.and_then(|spec| spec.state));
            return Ok(Self { name, common });
        }
        if file.is_none() && !has_spec_file() {
            return Err(CliError::usage(
                format!("no deployment is named, and there is no {SPEC_FILE} here"),
                "give NAME or PROJECT/NAME, as `keelway list` shows",
            ));
        }
        let (_, spec) = files::read_spec(Path::new(file.unwrap_or(SPEC_FILE)), &common)?;
        if !common.sandbox && spec.state.is_some() {
            check_state(&common, spec.state.as_deref())?;
            common.state.clone_from(&spec.state);
        }
        Ok(Self { name: Key::of(&spec).to_string(), common })
    }
}

pub fn has_spec_file() -> bool {
    Path::new(SPEC_FILE).exists()
}

/// That of keelway.yaml, if it has a `state` and the command was told of no other.
fn spec_with_own_state(common: &Common) -> Option<Spec> {
    let is_set = Environment::of_process().get("KEELWAY_STATE").is_some();
    if common.sandbox || common.state.is_some() || is_set {
        return None;
    }
    let (_, spec) = files::read_spec(Path::new(SPEC_FILE), common).ok()?;
    spec.state.is_some().then_some(spec)
}

/// For a command that shows a whole store, which would leave out this folder's deployment.
pub fn note_other_store(command: &str, common: &Common, out: Output) {
    if let Some(state) = spec_with_own_state(common).and_then(|spec| spec.state) {
        let flag = shell_flag("state", &state);
        out.aside(format!(
            "note: {SPEC_FILE} names its own store. To see that: keelway {command}{flag}"
        ));
    }
}
