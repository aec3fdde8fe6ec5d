//! `keelway drift`.

use serde_json::json;

use super::args::{Common, Losses, RunArgs};
use super::error::{CliError, Exit};
use super::output::Output;
use super::session::{Access, Session};
use super::{change, render};
use crate::record::DriftState;
use crate::record::{Consent, Driver, RequestBody, RevisionOutcome};

pub async fn drift(
    name: &str,
    repair: Option<(&Losses, RunArgs)>,
    common: &Common,
    out: Output,
) -> Result<Exit, CliError> {
    let access = if repair.is_some() { Access::Change } else { Access::Read };
    Session::with(common, None, access, out, async |session| {
        let record = session.find(name, common).await?;
        let key = record.key();
        // A later revision that has not passed preflight has changed nothing.
        let applied = record.revisions.applied();
        let is_ready = applied.is_some_and(|applied| applied.outcome == Some(RevisionOutcome::Ready));
        // A repair would take over from someone's deploy.
        if !is_ready || (repair.is_some() && record.phase.is_in_flight()) {
            return Err(CliError::failed(format!(
                "{key} is {}, and only a ready deployment can have drifted\n  remedy: see `keelway status {key}{}`",
                record.phase, session.flags
            )));
        }
        let found = session.engine(Driver::Direct).await?.drift(&record.as_applied()).await?;
        let text = render::drift(&key, &found);
        let has_drifted = found.iter().any(|drift| drift.state != DriftState::Unknown);
        if let Some((losses, run)) = repair.filter(|_| has_drifted) {
            out.say(format!("{text}\n"));
            let (spec, expect_revision) = (Box::new(record.applied_spec().clone()), Some(record.latest_revision()));
            let consent = Consent { repair: true, ..losses.consent(false) };
            let body = RequestBody::Deploy { spec, consent, expect_revision };
            return change::repair(session, body, true, run, out).await;
        }
        let hint = format!("\nTo put it back: keelway drift {key} --repair{}", session.flags);
        out.result(text + if has_drifted { &hint } else { "" }, json!({"drift": found}));
        Ok(match () {
            () if has_drifted => Exit::Differences,
            () if found.is_empty() => Exit::Done,
            () => Exit::Failed,
        })
    })
    .await
}
