//! `keelway move`.

use serde_json::json;

use super::args::Common;
use super::error::{CliError, Exit};
use super::output::Output;
use super::session::{Access, Session};
use crate::ids::{Ids, RandomIds};
use crate::record::{Driver, Key, Record, Summary};
use crate::spec::printable::{field, shell_flag};
use crate::store::{Stored, Transfer, refuse_if_moved};

pub async fn move_record(
    name: &str,
    to: &str,
    common: &Common,
    out: Output,
) -> Result<Exit, CliError> {
    if common.sandbox {
        return Err(CliError::usage(
            "a rehearsal's record belongs to no real store",
            "leave it where it is",
        ));
    }
    // The pointer is read from other folders than this one.
    let to = match to.contains(':') || to.is_empty() {
        true => to.to_owned(),
        false => std::path::absolute(to).map_err(CliError::failed)?.display().to_string(),
    };
    Session::with(common, None, Access::Mend, out, async |session| {
        if session.topic.is_some() && !to.starts_with("gs://") {
            let remedy =
                "give its bucket with --to gs://BUCKET, or leave out --topic and KEELWAY_TOPIC";
            return Err(CliError::usage("a service keeps no record in a folder", remedy));
        }
        let (key, target) = (session.key_of(name, common).await?, session.setup.records_at(&to)?);
        session.open(&key).await?;
        let transfer = Transfer { key: &key, from: &session.setup.records, to: &target };
        if !transfer.finish().await? {
            let Stored { record, generation } = movable(session, &key).await?;
            transfer.begin(record, generation, RandomIds.fresh()).await?;
            if !transfer.finish().await? {
                return Err(CliError::failed("another command has moved it meanwhile"));
            }
        }
        let (place, topic) = (target.place(), session.topic.iter());
        let flags = shell_flag("state", &place)
            + &String::from_iter(topic.map(|it| shell_flag("topic", it)));
        let text = format!(
            "The record of {key} is now in {}. From here on, add{flags} to its commands, \
             and change `state` in its spec if that has one.",
            field(&place)
        );
        out.result(text, json!({"deployment": key.to_string(), "state": place}));
        Ok(Exit::Done)
    })
    .await
}

/// The record as its new store is to have it.
async fn movable(session: &Session, key: &Key) -> Result<Stored, CliError> {
    let records = &session.setup.records;
    let absent = || {
        CliError::usage(
            format!("{} has no deployment {key}", records.place()),
            "see `keelway list`",
        )
    };
    let region = records.get(key).await?.ok_or_else(absent)?.spec().location.clone();
    session.prepare_in(key, region.region()).await?;
    let Stored { mut record, generation } = records.load(key).await?.ok_or_else(absent)?;
    if session.setup.default_store.is_none() && !records.place().starts_with("gs://") {
        refuse_if_moved(&session.setup.provider.google, &record).await?;
    }
    let refusal = match &record {
        record if record.phase.is_in_flight() => Some((
            format!("{key} is {}", record.phase),
            "let that end, or end it with `keelway retry`",
        )),
        record if record.expiry().is_some() && session.topic.is_none() => Some((
            format!("{key} has an expiry, which only a service carries out"),
            "add that service's --topic, or deploy it without `expiry` first",
        )),
        _ => None,
    };
    if let Some((cause, remedy)) = refusal {
        return Err(CliError::failed(format!("{cause}, so nothing was moved\n  remedy: {remedy}")));
    }
    for other in records.list(None).await?.deployments.iter().filter(|it| depends(&record, it)) {
        session.out.aside(format!(
            "warning: {key} and {} share resources, and only records in one store protect each \
             other's. Move that one too",
            other.key
        ));
    }
    record.driver = if session.topic.is_some() { Driver::Service } else { Driver::Direct };
    // That object speaks to the service of the old store.
    record.intake_object = None;
    Ok(Stored { record, generation })
}

fn depends(record: &Record, other: &Summary) -> bool {
    let own = record.summary();
    let mut prints = record.inventory.iter().map(|(id, entry)| entry.fingerprint(id));
    let uses_others = !own.borrows.is_empty() && other.key.project == own.key.project;
    other.key != own.key
        && (uses_others
            || prints.any(|it| other.borrows.contains(&it) || other.contributes.contains(&it)))
}
