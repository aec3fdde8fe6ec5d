//! `keelway jobs`, `logs` and `cancel`.

use std::ops::ControlFlow;

use serde_json::json;

use super::args::{Common, Format, SPEC_FILE};
use super::error::{CliError, Exit};
use super::job_args::Whose;
use super::job_session::JobSession;
use super::output::Output;
use super::render;
use super::session::Access;
use super::target::has_spec_file;
use crate::jobs::{self, State, Update};
use crate::spec::Name;
use crate::spec::wording::quote;

fn no_such_job(session: &JobSession, job: &str) -> CliError {
    let key = &session.platform.key;
    CliError::usage(
        format!("you have no job {} in {key}", quote(job)),
        format!("see `keelway jobs {key}{}`", session.session.flags),
    )
}

/// A lone argument of `verb` is taken for the job, which leaves the deployment to keelway.yaml.
fn require_deployment(whose: &Whose, verb: &str, job: &str) -> Result<(), CliError> {
    if whose.name.is_some() || has_spec_file() {
        return Ok(());
    }
    Err(CliError::usage(
        format!("only {} is named, and there is no {SPEC_FILE} here", quote(job)),
        format!("name a deployment and a job: keelway {verb} NAME JOB"),
    ))
}

/// A lone argument is a deployment, or else a job of keelway.yaml's.
pub async fn list(
    whose: &Whose,
    job: Option<&str>,
    common: &Common,
    out: Output,
) -> Result<Exit, CliError> {
    match (list_of(whose, job, common, out).await, &whose.name, job) {
        (Err(error @ CliError::Message(Exit::BadInput, _)), Some(lone), None)
            if has_spec_file() && lone.parse::<Name>().is_ok() =>
        {
            let whose = Whose { name: None, team: whose.team.clone() };
            list_of(&whose, Some(lone), common, out).await.map_err(|_| error)
        }
        (result, ..) => result,
    }
}

async fn list_of(
    whose: &Whose,
    job: Option<&str>,
    common: &Common,
    out: Output,
) -> Result<Exit, CliError> {
    JobSession::with(whose.name.as_deref(), common, Access::Cluster, out, async |session| {
        let (platform, now) = (&session.platform, session.session.setup.clock.now());
        let found =
            jobs::list(platform, &platform.profiles(whose.team.as_deref()).await?, job, now)
                .await?;
        let text = match job {
            Some(job) if found.is_empty() => return Err(no_such_job(session, job)),
            None if found.is_empty() => format!("No jobs in {}.", platform.key),
            _ => render::jobs(&found, now),
        };
        out.result(text, json!({"jobs": found}));
        Ok(Exit::Done)
    })
    .await
}

pub async fn logs(
    whose: &Whose,
    name: &str,
    follow: bool,
    rank: Option<u64>,
    common: &Common,
    out: Output,
) -> Result<Exit, CliError> {
    require_deployment(whose, "logs", name)?;
    JobSession::with(
        whose.name.as_deref(),
        common,
        Access::Cluster,
        out.for_a_file(),
        async |session| {
            let profiles = session.platform.profiles(whose.team.as_deref()).await?;
            let (mut lines, mut count) = (Vec::new(), 0);
            let mut listener = |update: Update| {
                count += usize::from(matches!(update, Update::Line(_)));
                match update {
                    Update::Line(line) if out.format == Format::Json => lines.push(line),
                    update => return render::update(update, rank.is_none(), out),
                }
                ControlFlow::Continue(())
            };
            let found = jobs::find(&session.platform, &profiles, name).await?;
            if let Some((profile, job)) = &found {
                let reader = session.log_reader(profile, name, rank);
                match reader.read_past(job, &mut listener).await? {
                    ControlFlow::Break(()) => {}
                    _ if follow => {
                        jobs::follow(&reader, session.session.setup.timing.poll, &mut listener)
                            .await?
                            .iter()
                            .for_each(|end| out.aside(render::job_state(end)))
                    }
                    _ => reader.read_present(job, &mut listener).await?,
                }
            }
            // A job that was deleted may have been any tenant's.
            for profile in profiles.iter().filter(|_| found.is_none()) {
                if session
                    .log_reader(profile, name, rank)
                    .read_deleted(&mut listener)
                    .await?
                    .is_break()
                {
                    break;
                }
            }
            match (count, found) {
                (0, None) => return Err(no_such_job(session, name)),
                (0, Some(_)) => out.aside(format!(
                    "note: {name} has printed nothing yet; `keelway jobs {} {name}{}` says how far it is",
                    session.platform.key, session.session.flags
                )),
                _ => {}
            }
            out.json(json!({"lines": lines}));
            Ok(Exit::Done)
        },
    )
    .await
}

pub async fn cancel(
    whose: &Whose,
    name: &str,
    common: &Common,
    out: Output,
) -> Result<Exit, CliError> {
    require_deployment(whose, "cancel", name)?;
    JobSession::with(whose.name.as_deref(), common, Access::Cluster, out, async |session| {
        let (platform, now) = (&session.platform, session.session.setup.clock.now());
        let profiles = platform.profiles(whose.team.as_deref()).await?;
        let (profile, job) = jobs::find(platform, &profiles, name).await?.ok_or_else(|| no_such_job(session, name))?;
        let before = jobs::cancel(platform, &profile.tenant.namespace, &job, now).await?;
        let text = match before {
            Some(state) => format!("{name} had already ended: {state}."),
            None => format!("{name} of {} is cancelled, and its quota is free.", profile.tenant),
        };
        out.result(text, json!({"name": name, "team": profile.tenant.team, "state": before.unwrap_or(State::Cancelled)}));
        Ok(Exit::Done)
    })
    .await
}
