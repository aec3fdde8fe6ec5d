//! Opens a command's session: on the real cloud, or in a rehearsal.

use std::sync::OnceLock;

use super::args::Common;
use super::error::{CliError, Exit};
use super::output::Output;
use super::session::{Access, Session};
use crate::record::Key;
use crate::settings::Environment;
use crate::setup::Setup;
use crate::spec::Spec;
use crate::spec::printable::shell_flag;

impl Session {
    /// Runs `work` in a session. `spec` is the one that the command was given, if any.
    pub async fn with(
        common: &Common,
        spec: Option<&Spec>,
        access: Access,
        out: Output,
        work: impl AsyncFnOnce(&Self) -> Result<Exit, CliError>,
    ) -> Result<Exit, CliError> {
        if common.sandbox {
            return rehearse(common, access, out, work).await;
        }
        let env = Environment::of_process();
        let spec_state = spec.and_then(|spec| spec.state.as_deref());
        let given = common.state.as_deref().or(env.get("KEELWAY_STATE"));
        check_state(common, spec_state)?;
        let topic = common.topic.as_deref().or(env.get("KEELWAY_TOPIC")).map(str::to_owned);
        let state = given.or(spec_state);
        if let Some(topic) = topic.as_ref().filter(|_| access == Access::Change) {
            check_topic(topic, state)?;
        }
        let flag = common.state.as_deref().or(spec_state);
        let flags = [("state", flag), ("topic", common.topic.as_deref())].into_iter();
        let flags = flags.filter_map(|(name, value)| Some(shell_flag(name, value?))).collect();
        let setup = Setup::new(&env, state)?;
        let project = OnceLock::new();
        let session = Self { setup, topic, flags, is_guest: false, access, out, project };
        common.project.iter().for_each(|project| session.select(project));
        if let Some(spec) = spec {
            session.open(&Key::of(spec)).await?;
        }
        work(&session).await
    }
}

pub fn check_state(common: &Common, of_spec: Option<&str>) -> Result<(), CliError> {
    let env = Environment::of_process();
    let given = common.state.as_deref().or(env.get("KEELWAY_STATE"));
    match given.zip(of_spec) {
        Some((given, of_spec)) if given.trim_end_matches('/') != of_spec.trim_end_matches('/') => {
            Err(CliError::usage(
                format!(
                    "the spec keeps its record in {of_spec}, but --state or KEELWAY_STATE says {given}"
                ),
                "make them agree; two records of one deployment would clash",
            ))
        }
        _ => Ok(()),
    }
}

fn check_topic(topic: &str, state: Option<&str>) -> Result<(), CliError> {
    if !matches!(topic.split('/').collect::<Vec<_>>()[..], ["projects", _, "topics", _]) {
        return Err(CliError::usage(
            format!("{topic:?} is not a topic's full name"),
            "give projects/PROJECT/topics/TOPIC",
        ));
    }
    if !state.is_some_and(|state| state.starts_with("gs://")) {
        let remedy = "name the service's bucket with --state gs://BUCKET";
        return Err(CliError::usage(
            "--topic follows the service's record, so it must find it",
            remedy,
        ));
    }
    Ok(())
}

#[cfg(feature = "sandbox")]
use super::rehearsal::rehearse;

#[cfg(not(feature = "sandbox"))]
async fn rehearse(
    _: &Common,
    _: Access,
    _: Output,
    _: impl AsyncFnOnce(&Session) -> Result<Exit, CliError>,
) -> Result<Exit, CliError> {
    Err(CliError::usage("this build has no sandbox", "build Keelway with its default features"))
}
