//! `keelway run` and `test-network`.

use std::ops::ControlFlow;
use std::path::Path;

use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;

use super::args::Common;
use super::error::{CliError, Exit};
use super::job_args::{JobArgs, Launch, Whose};
use super::job_session::JobSession;
use super::output::Output;
use super::session::Access;
use super::signals::stop_signal;
use super::{files, render};
use crate::cloud::FaultClass;
use crate::ids::{Ids, RandomIds};
use crate::jobs::network_test::{self, Findings};
use crate::jobs::{JobStatus, Request, State, Submission, Update, follow, variable_pair};
use crate::spec::printable::one_line;
use crate::spec::{JobFile, Verbatim};
use crate::stages::profiles::Profile;

const NOTHING_RAN: &str = "This is a rehearsal, so no container really ran.";

fn launched(mut job: JobFile, whose: &Whose, launch: Launch) -> Result<JobFile, CliError> {
    for pair in &launch.env {
        let (key, value) = variable_pair("--env", "VALUE", pair)?;
        job.env.insert(key, Verbatim(value));
    }
    Ok(JobFile {
        team: whose.team.clone().or(job.team),
        pool: launch.pool.or(job.pool),
        nodes: launch.nodes.or(job.nodes),
        image: launch.image.or(job.image),
        priority: launch.priority.or(job.priority),
        timeout: launch.timeout.or(job.timeout),
        ..job
    })
}

fn read_job(path: &Path) -> Result<JobFile, CliError> {
    let (_, job) = files::parse(path, JobFile::parse)?;
    let beside = |folder: &String| path.with_file_name("").join(folder).display().to_string();
    Ok(JobFile { workdir: job.workdir.as_ref().map(beside), ..job })
}

pub async fn run(args: JobArgs, common: &Common, out: Output) -> Result<Exit, CliError> {
    let JobArgs { whose, launch, wait, .. } = args;
    let (is_dry, file) = (launch.dry_run, args.file.as_deref().map(read_job).transpose()?);
    let mut job = launched(file.unwrap_or_default(), &whose, launch)?;
    for pair in &args.secret {
        job.secrets.extend([variable_pair("--secret", "SECRET:ENTRY", pair)?]);
    }
    let job = JobFile {
        gpus: args.gpus.or(job.gpus),
        slices: args.slices.or(job.slices),
        cpu: args.cpu.or(job.cpu),
        memory: args.memory.or(job.memory),
        workdir: args.workdir.or(job.workdir),
        max_restarts: args.max_restarts.or(job.max_restarts),
        command: if args.command.is_empty() {
            job.command
        } else {
            args.command.into_iter().map(Verbatim).collect()
        },
        ..job
    };
    let request = Request::new(args.job.as_deref(), job)?;
    let (name, banner) = (&*request.name, if is_dry || wait { out.for_a_file() } else { out });
    JobSession::with(whose.name.as_deref(), common, Access::Cluster, banner, async |session| {
        let profile = &session.platform.profile_for_work(request.asked.team.as_deref()).await?;
        let submission = Submission::prepare(&session.platform, profile, &request).await?;
        if is_dry {
            return show(&submission, out);
        }
        send(session, profile, name, &submission, banner).await?;
        if !wait {
            let steps = [
                ("See where it stands", "jobs"),
                ("Read its output", "logs --follow"),
                ("Stop it", "cancel"),
            ];
            let steps = steps
                .map(|(what, verb)| format!("{what}: {}", session.command(verb, profile, name)));
            let rehearsal = if out.rehearsal {
                "\nThis is a rehearsal, so no container really runs."
            } else {
                ""
            };
            let (team, namespace) = (&profile.tenant.team, &profile.tenant.namespace);
            out.result(
                steps.join("\n") + rehearsal,
                json!({"name": name, "team": team, "namespace": namespace, "state": State::Queued}),
            );
            return Ok(Exit::Done);
        }
        // The job's exit status is still wanted when nobody reads its output.
        let status =
            await_end(session, profile, name, |update| _ = render::update(update, true, out))
                .await?;
        out.aside(render::job_state(&status));
        if out.rehearsal {
            out.aside(NOTHING_RAN);
        }
        out.json(&status);
        Ok(exit_of(&status))
    })
    .await
}

fn exit_of(status: &JobStatus) -> Exit {
    match status.state {
        State::Succeeded => Exit::Done,
        _ => status.exit_code.filter(|code| *code > 0).map_or(Exit::Failed, Exit::OfJob),
    }
}

fn show(submission: &Submission, out: Output) -> Result<Exit, CliError> {
    submission.notes.iter().for_each(|note| out.aside(format!("note: {}", one_line(note))));
    let objects = submission.objects();
    out.unmarked().result(serde_saphyr::to_string(&objects).map_err(CliError::failed)?, objects);
    Ok(Exit::Done)
}

async fn send(
    session: &JobSession<'_>,
    profile: &Profile,
    name: &str,
    submission: &Submission,
    out: Output,
) -> Result<(), CliError> {
    let style = ProgressStyle::with_template("Shipping {wide_bar} {bytes} of {total_bytes}");
    let progress =
        ProgressBar::no_length().with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    let sent = submission.send(&session.platform, &progress).await;
    progress.finish_and_clear();
    sent?;
    out.say(one_line(format!(
        "{name} is in the queue of {}: {}.",
        profile.tenant, submission.summary
    )));
    let a_team = session.platform.tenants.iter().find_map(|tenant| tenant.team.as_ref());
    if let (None, Some(team)) = (&profile.tenant.team, a_team) {
        let how = format!("To use a team's quota, name one, as in --team {team}");
        out.aside(one_line(format!("note: the workspace belongs to no team. {how}")));
    }
    submission.notes.iter().for_each(|note| out.aside(format!("note: {}", one_line(note))));
    Ok(())
}

async fn await_end(
    session: &JobSession<'_>,
    profile: &Profile,
    name: &str,
    mut see: impl FnMut(Update),
) -> Result<JobStatus, CliError> {
    let mut listener = |update: Update| {
        see(update);
        ControlFlow::Continue(())
    };
    let (reader, stop) = (session.log_reader(profile, name, None), stop_signal()?);
    let [logs, cancel] =
        ["logs --follow", "cancel"].map(|verb| session.command(verb, profile, name));
    let goes_on =
        format!("{name} goes on, and bills while it runs.\nFollow it: {logs}\nStop it: {cancel}");
    tokio::select! {
        ended = follow(&reader, session.session.setup.timing.poll, &mut listener) => match ended {
            Ok(Some(status)) => Ok(status),
            Ok(None) => Err(CliError::failed(goes_on)),
            Err(fault) if fault.class == FaultClass::NotFound => Err(fault.into()),
            Err(fault) => Err(CliError::failed(format!("{fault}\n{goes_on}"))),
        },
        () = stop => Err(CliError::Message(Exit::Interrupted, goes_on)),
    }
}

pub async fn test_network(
    whose: &Whose,
    launch: Launch,
    common: &Common,
    out: Output,
) -> Result<Exit, CliError> {
    let is_dry = launch.dry_run;
    let mut job = launched(JobFile { nodes: Some(2), ..JobFile::default() }, whose, launch)?;
    if job.nodes == Some(1) {
        return Err(CliError::usage("one node uses no network", "give --nodes 2 or more"));
    }
    network_test::prepare(&mut job);
    let name = &format!("test-network-{:.4}", RandomIds.fresh());
    JobSession::with(whose.name.as_deref(), common, Access::Cluster, out.for_a_file(), async |session| {
        let profile = &session.platform.profile_for_work(whose.team.as_deref()).await?;
        job.pool = Some(network_test::pool(profile, job.pool.as_deref())?);
        let submission = Submission::prepare(&session.platform, profile, &Request::new(Some(name), job)?).await?;
        if is_dry {
            return show(&submission, out);
        }
        send(session, profile, name, &submission, out.for_a_file()).await?;
        let mut findings = Findings::default();
        let status = await_end(session, profile, name, |update| match update {
            Update::Line(line) => findings.read(line.plain()),
            update => _ = render::update(update, true, out),
        })
        .await?;
        let (is_fast, verdict) = findings.verdict(submission.plugin);
        let (text, passed) = match findings.bus_bandwidth.filter(|_| status.state == State::Succeeded) {
            Some(figure) => {
                let text = format!("Bus bandwidth: {figure} GB/s, in an all-reduce of 1 GiB over {} GPUs.\n{verdict}", submission.gpus);
                (text, is_fast || submission.plugin.is_none())
            }
            None if out.rehearsal && status.state == State::Succeeded => (format!("{NOTHING_RAN} Nothing was measured."), true),
            None => {
                let last = String::from_iter(findings.last_lines.iter().map(|line| format!("\n  | {}", one_line(line))));
                let all = session.command("logs", profile, name);
                (format!("Nothing was measured. {}{last}\nAll its output: {all}", render::job_state(&status)), false)
            }
        };
        let mut document = json!(findings);
        (document["job"], document["fastTransport"]) = (json!(status), is_fast.into());
        out.result(text, document);
        Ok(if passed { Exit::Done } else { Exit::Failed })
    })
    .await
}
