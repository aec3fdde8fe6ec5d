//! `keelway stage`.

use super::args::{Common, SpecArgs};
use super::change::{deploy_body, read_spec, request_for};
use super::drive::with_stakes;
use super::error::{CliError, Exit};
use super::output::Output;
use super::render::{self, Progress};
use super::session::{Access, Session};
use super::signals::stop_signal;
use crate::record::{Driver, Phase, Record, Request, RequestBody, Stage};
use crate::settings::Environment;

pub async fn stage(
    stage: Stage,
    args: &SpecArgs,
    common: &Common,
    out: Output,
) -> Result<Exit, CliError> {
    if common.topic.is_some() {
        return Err(CliError::usage(
            "a stage runs in this process, not in a service",
            "leave --topic out",
        ));
    }
    let spec = read_spec(&args.input, common, out)?;
    Session::with(common, Some(&spec), Access::Step, out, async |session| {
        let mut body = deploy_body(&spec, args.losses.consent(args.adopt), &args.expected);
        if let RequestBody::Deploy { consent, .. } = &mut body {
            consent.allow_interrupt |= build_allows_interrupt()?;
        }
        let request = request_for(Driver::Stepped, body);
        let record = run(session, stage, &request, out).await?;
        let failures =
            record.stages.get(&stage).map(|state| &state.failures[..]).unwrap_or_default();
        for failure in failures {
            out.say(format!("failed: stage {stage}, {failure}"));
        }
        match record.phase {
            _ if !failures.is_empty() => out.say(render::left_behind(&record, &session.flags)),
            Phase::Ready if stage == Stage::Verify => {
                out.say(render::outcome(&record, &session.flags, out.rehearsal))
            }
            _ => out.say(format!("Stage {stage} of {} is done.", record.key())),
        }
        out.json(record.status());
        Ok(if failures.is_empty() { Exit::Done } else { Exit::Failed })
    })
    .await
}

/// A build's substitution cannot add a flag. No other command takes consent from its environment.
fn build_allows_interrupt() -> Result<bool, CliError> {
    const VARIABLE: &str = "KEELWAY_STAGE_ALLOW_INTERRUPT";
    Environment::of_process().get(VARIABLE).map_or(Ok(false), |value| {
        let unclear =
            |_| CliError::usage(format!("{VARIABLE} is {value:?}"), "write true or false");
        value.to_lowercase().parse().map_err(unclear)
    })
}

async fn run(
    session: &Session,
    stage: Stage,
    request: &Request,
    out: Output,
) -> Result<Record, CliError> {
    let engine = session.engine(Driver::Stepped).await?;
    let key = request.body.key();
    if stage == Stage::Apis || session.setup.records.get(&key).await?.is_some() {
        session.prepare(&request.body).await?;
    }
    let (mut progress, mut last_seen) = (Progress::new(out), None);
    let show = |mut record: Record| {
        last_seen = Some(record.clone());
        record.stages.retain(|other, _| *other == stage);
        progress.show(&record, engine.clock.now());
    };
    let ended = tokio::select! {
        record = engine.run_stage(stage, request, show) => record.map_err(CliError::from),
        never = engine.records.send_heartbeats(&key, &*engine.clock) => match never {},
        () = stop_signal()? => {
            let what_now = "nothing is lost, and what exists is billing; run the stage again, or `keelway retry`";
            Err(CliError::Message(Exit::Interrupted, what_now.to_owned()))
        }
    };
    match ended {
        Err(error) => Err(with_stakes(session, &key, last_seen, error).await),
        ended => ended,
    }
}
