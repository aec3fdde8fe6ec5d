//! `keelway recover`.

use std::collections::BTreeSet;

use super::args::{Common, Input};
use super::error::{CliError, Exit};
use super::output::Output;
use super::session::{Access, Session};
use super::{change, render};
use crate::engine::Recovery;
use crate::record::{Class, Consent, Record, RequestBody};
use crate::spec::printable::{field, shell_flag};

pub async fn recover(
    input: &Input,
    yes: bool,
    common: &Common,
    out: Output,
) -> Result<Exit, CliError> {
    let spec = change::read_spec(input, common, out)?;
    Session::with(common, Some(&spec), Access::Mend, out, async |session| {
        let asks = change::must_ask(yes, out)?;
        let (spec, consent) = (Box::new(spec.clone()), Consent::default());
        let request =
            change::request(session, RequestBody::Deploy { spec, consent, expect_revision: None });
        let (key, records) = (request.body.key(), &session.setup.records);
        let vacancy = records.vacancy(&key).await?;
        // The lost record held the revision after the last archived one.
        let revision =
            records.archived(&key).await?.into_iter().max().unwrap_or(0).saturating_add(2);
        let engine = session.engine(request.driver).await?;
        let Recovery { mut record, plan, places } = engine.recover(&request, revision).await?;
        refuse_if_elsewhere(session, &record, places).await?;

        let ours = record
            .inventory
            .iter()
            .filter(|(_, it)| it.class != Class::Borrowed && !it.meta.hidden);
        let (major, minor): (Vec<_>, Vec<_>) =
            ours.partition(|(_, it)| out.verbose || it.meta.guarded);
        out.say(format!("These are of {key}, with the uid {}:", field(&record.uid)));
        major.iter().for_each(|(id, _)| out.say(format!("  {}", field(id))));
        if !minor.is_empty() {
            out.say(format!("  and {} more, which --verbose lists", minor.len()));
        }
        if !plan.items.is_empty() || !plan.problems.is_empty() {
            out.say("The cloud differs from the spec. Recovery changes none of this:");
            out.say(render::differences(&plan, out));
        }
        if asks && !change::confirm().await {
            return Err(CliError::failed("not confirmed; nothing was changed"));
        }
        session.prepare(&request.body).await?;
        record.place = records.place();
        if let Some(kept) = records.fill(vacancy, &record).await? {
            out.say(format!("The damaged record is kept as {}.", field(kept)));
        }
        record.warnings.iter().for_each(|warning| out.say(format!("warning: {}", field(warning))));
        out.say(format!("The record of {key} is recovered, as revision {revision}."));
        out.json(record.status());
        Ok(Exit::Done)
    })
    .await
}

/// Two records of one deployment would both drive it.
async fn refuse_if_elsewhere(
    session: &Session,
    record: &Record,
    places: BTreeSet<String>,
) -> Result<(), CliError> {
    let (key, mut open) = (record.key(), Vec::from_iter(places));
    let mut seen = BTreeSet::from([session.setup.records.place()]);
    while let Some(place) = open.pop() {
        let Some(records) =
            session.setup.records_at(&place).ok().filter(|_| seen.insert(place.clone()))
        else {
            continue;
        };
        if let Some(next) = records.moved_to(&key).await? {
            open.push(next);
        } else if records.get(&key).await.is_ok_and(|it| it.is_some_and(|it| it.uid == record.uid))
        {
            let remedy = format!(
                "add{} to its commands, or use `keelway move`",
                shell_flag("state", &place)
            );
            return Err(CliError::usage(
                format!("the record of {key} is not lost: it is in {place}"),
                remedy,
            ));
        } else {
            // Only a record that is absent, damaged or another's is known not to be the one.
            if records.get(&key).await.is_err() {
                records.vacancy(&key).await?;
            }
            session.out.aside(format!(
                "warning: its record was in {}, and is not there. If it still exists, as on \
                 another machine, never use it again",
                field(&place)
            ));
        }
    }
    Ok(())
}
