//! `history` and `rollback`.

use serde_json::json;

use super::args::{Common, Expectations, Losses, RunArgs};
use super::error::{CliError, Exit};
use super::output::Output;
use super::session::{Access, Session};
use super::{change, render};
use crate::clock::to_the_minute;
use crate::record::{HistoryEntry, Record, Revision, RevisionOutcome};
use crate::spec::Spec;

const MOST_CHANGES_SHOWN: usize = 4;

pub async fn history(name: &str, common: &Common, out: Output) -> Result<Exit, CliError> {
    Session::with(common, None, Access::Read, out, async |session| {
        let record = session.find(name, common).await?;
        let entries = HistoryEntry::all(&session.setup.records.history(&record, usize::MAX).await?);
        let header = ["REVISION", "ACTION", "OUTCOME", "REQUESTED", "BY", "CHANGES"];
        let text = render::table(header, entries.iter().map(|entry| row(entry, out.verbose)));
        out.result(text.trim_end(), json!({"revisions": entries}));
        Ok(Exit::Done)
    })
    .await
}

fn row(entry: &HistoryEntry, verbose: bool) -> [String; 6] {
    let changes = entry.changes_in_words(if verbose { usize::MAX } else { MOST_CHANGES_SHOWN });
    [
        entry.revision.to_string(),
        entry.action.to_owned(),
        entry.outcome_in_words(),
        to_the_minute(entry.requested_at),
        entry.requested_by.clone(),
        changes.join("; "),
    ]
}

pub async fn revision(
    session: &Session,
    record: &Record,
    number: u64,
) -> Result<Revision, CliError> {
    let key = record.key();
    session.setup.records.revision(record, number).await?.ok_or_else(|| {
        let remedy = format!("see `keelway history {key}{}`", session.flags);
        CliError::usage(format!("{key} has no revision {number}"), remedy)
    })
}

pub async fn rollback(
    name: &str,
    to: Option<u64>,
    (losses, expected): (&Losses, &Expectations),
    run: RunArgs,
    common: &Common,
    out: Output,
) -> Result<Exit, CliError> {
    Session::with(common, None, Access::Change, out, async |session| {
        let record = session.find(name, common).await?;
        let remedy = format!(
            "choose one with --to from `keelway history {}{}`",
            record.key(),
            session.flags
        );
        let target = match to {
            Some(number) => revision(session, &record, number).await?,
            None => last_good(&record, session.setup.records.history(&record, usize::MAX).await?)
                .ok_or_else(|| {
                CliError::usage(
                    "no earlier revision of it reached ready with another spec",
                    &remedy,
                )
            })?,
        };
        if target.is_destroy() {
            return Err(CliError::usage(
                format!("revision {} is a destroy", target.number),
                remedy,
            ));
        }
        out.say(format!(
            "Rolling {} back to the spec of revision {}.",
            record.key(),
            target.number
        ));
        let spec = Spec { state: record.applied_spec().state.clone(), ..target.spec };
        let revision = expected.expect_revision.unwrap_or(record.latest_revision());
        let expected = Expectations { expect_revision: Some(revision), ..expected.clone() };
        let exit = change::deploy_spec(session, &spec, losses.consent(false), &expected, run, out).await?;
        if exit == Exit::Done {
            let get = format!("keelway get {}{}", record.key(), session.flags);
            out.say(format!("\nChange your spec's file too, or its next deploy undoes this. To print the spec:\n  {get}"));
        }
        Ok(exit)
    })
    .await
}

/// Since the last destroy. After a refused deploy that is the applied one, which nothing has changed.
fn last_good(record: &Record, history: Vec<Revision>) -> Option<Revision> {
    let latest = record.revisions.requested();
    let mut since_destroy = history.into_iter().rev().take_while(|it| !it.is_destroy());
    since_destroy.find(|revision| {
        let spec = Spec { state: latest.spec.state.clone(), ..revision.spec.clone() };
        revision.outcome == Some(RevisionOutcome::Ready) && spec != latest.spec
    })
}
