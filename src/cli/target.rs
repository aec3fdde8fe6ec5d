//! The deployment that a command is about: the one that it names, or else that of keelway.yaml.

use std::path::Path;

use super::args::{Common, SPEC_FILE};
use super::error::CliError;
use super::files;
use super::start::check_state;
use crate::record::Key;
use crate::settings::Environment;

pub struct Target {
    /// NAME or PROJECT/NAME.
    pub name: String,
    /// With the `state` of keelway.yaml, if that is this deployment's spec.
    pub common: Common,
}

impl Target {
    pub fn new(name: Option<&str>, common: &Common) -> Result<Self, CliError> {
        let mut common = common.clone();
        if let Some(name) = name {
            let is_chosen =
                common.sandbox || Environment::of_process().get("KEELWAY_STATE").is_some();
            if common.state.is_none() && !is_chosen {
                let spec =
                    files::read_spec(Path::new(SPEC_FILE), &common).ok().map(|(_, spec)| spec);
                let own =
                    spec.filter(|spec| *spec.name == *name || Key::of(spec).to_string() == name);
                common.state = own.and_then(|spec| spec.state);
            }
            return Ok(Self { name: name.to_owned(), common });
        }
        if !Path::new(SPEC_FILE).exists() {
            return Err(CliError::usage(
                format!("no deployment is named, and there is no {SPEC_FILE} here"),
                "give NAME or PROJECT/NAME, as `keelway list` shows",
            ));
        }
        let (_, spec) = files::read_spec(Path::new(SPEC_FILE), &common)?;
        if !common.sandbox && spec.state.is_some() {
            check_state(&common, spec.state.as_deref())?;
            common.state.clone_from(&spec.state);
        }
        Ok(Self { name: Key::of(&spec).to_string(), common })
    }
}
