//! The commands that only read records.

use serde_json::json;

use super::args::Common;
use super::error::{CliError, Exit};
use super::output::Output;
use super::session::{Access, Session};
use super::target::note_other_store;
use super::{drive, history, render};
use crate::record::{Phase, Summary};
use crate::setup::Setup;
use crate::spec::printable::one_line;

pub async fn status(
    name: &str,
    watch: bool,
    common: &Common,
    out: Output,
) -> Result<Exit, CliError> {
    // A rehearsal moves only while a service runs beside it, so watching starts one if none is there.
    let access = if watch { Access::Watch } else { Access::Read };
    Session::with(common, None, access, out, async |session| {
        let mut record = session.find(name, common).await?;
        if watch && record.phase.is_in_flight() {
            record = drive::watch(session, &record.key(), out).await?;
        }
        let now = session.setup.clock.now();
        let outcome = match session.setup.records.is_abandoned(&record.summary(), now).await {
            true => render::abandoned(&record, &session.flags),
            false => render::outcome(&record, &session.flags, out.rehearsal),
        };
        let text = [render::stages(&record, now), outcome];
        out.result(text.join("\n"), record.status());
        Ok(if watch && record.phase == Phase::Failed { Exit::Failed } else { Exit::Done })
    })
    .await
}

pub async fn list(common: &Common, out: Output) -> Result<Exit, CliError> {
    note_other_store("list", common, out);
    Session::with(common, None, Access::Read, out, async |session| {
        let listing = session.setup.records.list(common.project.as_ref()).await?;
        let text = match &listing.deployments[..] {
            [] if session.setup.default_store.is_some() && common.project.is_none() => format!(
                "No deployments in {}. To look in another, add --project.",
                session.setup.records.place()
            ),
            [] => format!("No deployments in {}.", one_line(session.setup.records.place())),
            found => {
                let Setup { records, clock, .. } = &session.setup;
                render::list(found, &records.abandoned(found, clock.now()).await)
            }
        };
        let found = Vec::from_iter(listing.deployments.into_iter().map(Summary::for_users));
        out.result(text, json!({"deployments": found}));
        if let Some(store) = &session.setup.default_store {
            for (_, clash) in store.hidden(common.project.as_ref()).await? {
                out.aside(format!("warning: {}", clash.error));
            }
        }
        listing.unreadable.iter().for_each(|error| out.aside(format!("error: {error}")));
        Ok(if listing.unreadable.is_empty() { Exit::Done } else { Exit::Failed })
    })
    .await
}

pub async fn get(
    name: &str,
    revision: Option<u64>,
    common: &Common,
    out: Output,
) -> Result<Exit, CliError> {
    Session::with(common, None, Access::Read, out.for_a_file(), async |session| {
        let record = session.find(name, common).await?;
        let spec = match revision {
            Some(number) => history::revision(session, &record, number).await?.spec,
            None => record.applied_spec().clone(),
        };
        let yaml = crate::spec::to_yaml(&spec).map_err(CliError::failed)?;
        out.unmarked().result(yaml, spec);
        Ok(Exit::Done)
    })
    .await
}
