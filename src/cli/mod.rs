//! The command line.

mod args;
mod change;
mod colour;
mod drift;
mod drive;
mod error;
mod extend;
mod files;
mod history;
mod images;
mod init;
mod inspect;
mod job_args;
mod job_session;
mod jobs;
mod kubeconfig;
mod logging;
mod move_record;
mod offline;
mod open;
mod output;
mod recover;
#[cfg(test)]
mod reference;
#[cfg(feature = "sandbox")]
mod rehearsal;
mod render;
mod run_job;
#[cfg(feature = "sandbox")]
mod sandbox_args;
mod serve;
mod session;
mod signals;
mod stage;
mod start;
mod target;
mod ui;
mod usage;

use std::process::ExitCode;

use args::{Cli, Command, Common, Format, Named};
use error::{CliError, Exit};
use output::Output;
use target::Target;

/// Runs the `keelway` program with the process's own arguments and environment.
pub fn run() -> ExitCode {
    let Cli { command, common } = usage::parse();
    let out = Output { format: common.output, rehearsal: common.sandbox, verbose: common.verbose };
    logging::start(matches!(command, Command::Serve));
    // A debug build's frames for one preflight come close to tokio's own 2 MiB.
    let runtime =
        tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(8 << 20).build();
    let result = runtime.map_err(CliError::failed).and_then(|runtime| {
        let result = runtime.block_on(Box::pin(dispatch(command, &common, out)));
        runtime.shutdown_background();
        result
    });
    ExitCode::from(result.unwrap_or_else(|error| error.report(out)).code())
}

async fn dispatch(command: Command, common: &Common, out: Output) -> Result<Exit, CliError> {
    if out.format == Format::Markdown {
        if !matches!(command, Command::Plan { .. }) {
            return Err(CliError::usage(
                "only `plan` writes markdown",
                "give --output text or json",
            ));
        }
        console::set_colors_enabled(false);
    }
    let target = |named: Named| Target::new(named.name.as_deref(), common);
    match command {
        Command::Init(args) => init::init(&args, common, out),
        Command::Completions { shell } => offline::completions(shell),
        Command::Permissions => Ok(offline::permissions(out)),
        Command::Validate(input) => offline::validate(&input, common, out),
        Command::Images(input) => images::images(&input, common, out).await,
        Command::Import(input) => offline::import(&input, common, out),
        Command::Schemas { dir } => offline::schemas(&dir),
        Command::Plan { change, check } => change::plan(&change, check, common, out).await,
        Command::Deploy { change, run } => change::deploy(&change, run, common, out).await,
        // An unset variable in a script would look the same.
        Command::Destroy { named: Named { name: None }, delete_data: true, run, .. }
            if run.yes && !common.sandbox =>
        {
            Err(CliError::usage(
                "data is not deleted unasked for a deployment that is not named",
                "give NAME, or leave --yes out",
            ))
        }
        Command::Destroy { named, delete_data, allow_delete, run } => {
            let Target { name, common } = &target(named)?;
            change::destroy(name, delete_data, &allow_delete, run, common, out).await
        }
        Command::Drift { named, repair, losses, run } => {
            let Target { name, common } = &target(named)?;
            drift::drift(name, repair.then_some((&losses, run)), common, out).await
        }
        Command::Retry { named, reacquire, allowances, run } => {
            let Target { name, common } = &target(named)?;
            change::retry(name, &reacquire, &allowances, run, common, out).await
        }
        Command::Stage { stage, change } => stage::stage(stage, &change, common, out).await,
        Command::Status { named, watch } => {
            let Target { name, common } = &target(named)?;
            inspect::status(name, watch, common, out).await
        }
        Command::List => inspect::list(common, out).await,
        Command::Get { named, revision } => {
            let Target { name, common } = &target(named)?;
            inspect::get(name, revision, common, out).await
        }
        Command::History { named } => {
            let Target { name, common } = &target(named)?;
            history::history(name, common, out).await
        }
        Command::Rollback { named, to, losses, expected, run } => {
            let Target { name, common } = &target(named)?;
            history::rollback(name, to, (&losses, &expected), run, common, out).await
        }
        Command::Move { named, to } => {
            let Target { name, common } = &target(named)?;
            move_record::move_record(name, &to, common, out).await
        }
        Command::Recover { input, yes } => recover::recover(&input, yes, common, out).await,
        Command::Extend { named, by } => {
            let Target { name, common } = &target(named)?;
            extend::extend(name, by, common, out).await
        }
        Command::Run(args) => run_job::run(args, common, out).await,
        Command::Jobs { whose, job } => jobs::list(&whose, job.as_deref(), common, out).await,
        Command::Logs { whose, job, follow, rank } => {
            jobs::logs(&whose, &job, follow, rank, common, out).await
        }
        Command::Cancel { whose, job } => jobs::cancel(&whose, &job, common, out).await,
        Command::TestNetwork { whose, launch } => {
            run_job::test_network(&whose, launch, common, out).await
        }
        Command::Open { whose, site, port } => open::open(&whose, &site, port, common, out).await,
        Command::Kubeconfig { named, team } => {
            let Target { name, common } = &target(named)?;
            kubeconfig::kubeconfig(name, team.as_ref(), common, out).await
        }
        Command::Token => kubeconfig::token(common, out).await,
        Command::Ui { port, behind_iap } => ui::ui(port, behind_iap, common, out).await,
        Command::Serve => serve::serve(common).await,
        #[cfg(feature = "sandbox")]
        Command::Sandbox(args) => rehearsal::run_alone(args, out).await,
    }
}
