//! The only place that knows the sandbox. Everything else sees it as environment variables.

use std::collections::BTreeMap;
use std::fs::File;
use std::net::Ipv4Addr;
use std::path::Path;
use std::sync::Once;
use std::time::Duration;

use keelway_sandbox::{KubeMode, Options, Sandbox, StartError, read_env};
use serde_json::json;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;

use super::args::Common;
use super::error::{CliError, Exit};
use super::output::Output;
use super::sandbox_args::{Kube, SPEED, SandboxArgs};
use super::session::{Access, Session};
use super::signals::stop_signal;
use crate::clock::{Clock, SystemClock};
use crate::service::{Config, Service};
use crate::settings::Environment;
use crate::setup::Setup;
use crate::spec::printable::{shell_flag, shell_word};

const REHEARSAL: &str = "REHEARSAL: this runs against a local stand-in. Nothing is made in Google Cloud, and nothing is billed.";
/// A rehearsal's clusters move only while a command runs, so they get this long before it looks.
const CATCHING_UP: Duration = Duration::from_secs(1);

/// How long another command may take to start or stop its sandbox.
const HANDOVER_LIMIT: Duration = Duration::from_secs(30);
const HOST_POLL: Duration = Duration::from_millis(200);

type Variables = BTreeMap<String, String>;

pub async fn run_alone(args: SandboxArgs, out: Output) -> Result<Exit, CliError> {
    let SandboxArgs { dir, speed, latency, kube, upstream } = args;
    if !(speed.is_finite() && speed > 0.0) {
        return Err(CliError::usage(
            format!("--speed is {speed}"),
            "give a number above 0, such as 100",
        ));
    }
    let kube = match kube {
        Kube::Embedded => KubeMode::Embedded,
        Kube::Real => KubeMode::Real,
    };
    let (stop, env_file) = (stop_signal()?, dir.join("env"));
    let options = Options { dir, speed, latency, kube, upstream, service_port: None };
    let sandbox = Sandbox::start(options).await.map_err(CliError::failed)?;
    let word = shell_word(&env_file.to_string_lossy());
    let controllers = sandbox
        .controllers()
        .map(|(name, is_real)| (name, if is_real { "real" } else { "stand-in" }));
    let used = controllers.each_ref().map(|(name, which)| format!("{name}: {which}")).join(", ");
    let text = format!("Controllers: {used}.\nThe sandbox is running. In another shell: . {word}");
    out.result(text, json!({"env": env_file, "controllers": BTreeMap::from(controllers)}));
    stop.await;
    sandbox.stop().await;
    Ok(Exit::Done)
}

/// Runs `work` against the saved world, with the service beside it unless it only reads.
pub async fn rehearse(
    common: &Common,
    access: Access,
    out: Output,
    work: impl AsyncFnOnce(&Session) -> Result<Exit, CliError>,
) -> Result<Exit, CliError> {
    let dir = match common.state.as_deref() {
        Some(state) if state.contains("://") => {
            return Err(CliError::usage(
                "a rehearsal cannot use a real bucket",
                "give --state a folder, or leave it out",
            ));
        }
        Some(folder) => Path::new(folder).join("sandbox"),
        None => Environment::of_process().home()?.join("sandbox"),
    };
    if access != Access::Host {
        // A command may open more than one session.
        static BANNER: Once = Once::new();
        BANNER.call_once(|| out.say(REHEARSAL));
    }
    let listener = match access {
        Access::Watch | Access::Change | Access::Host => {
            Some(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.map_err(CliError::failed)?)
        }
        Access::Read | Access::Cluster | Access::Step | Access::Mend => None,
    };
    let service_port =
        listener.as_ref().and_then(|listener| Some(listener.local_addr().ok()?.port()));
    let options = || Options {
        dir: dir.clone(),
        speed: SPEED,
        latency: Duration::ZERO,
        kube: KubeMode::Embedded,
        upstream: None,
        service_port,
    };
    let give_up_at = SystemClock.now() + HANDOVER_LIMIT;
    let sandbox = loop {
        let error = match Sandbox::start(options()).await {
            Ok(sandbox) => break sandbox,
            Err(error @ StartError::AlreadyRunning(_)) => error,
            Err(error) => return Err(CliError::failed(error)),
        };
        // The other command may be starting or stopping.
        match live_env(&dir).await {
            // Reading beside another command does no harm, but work needs one that stays.
            Some(env)
                if !matches!(access, Access::Change | Access::Step)
                    || host_lock(&dir).is_none() =>
            {
                let session = session(&env.clone().into(), common, access, out)?;
                return as_guest(&Session { is_guest: true, ..session }, &dir, &env, work).await;
            }
            None if SystemClock.now() < give_up_at => SystemClock.sleep(HOST_POLL).await,
            _ => return Err(CliError::failed(error)),
        }
    };
    let _stays = (access == Access::Host).then(|| host_lock(&dir));
    if access == Access::Cluster {
        SystemClock.sleep(CATCHING_UP).await;
    }
    let env = Environment::from(sandbox.env().clone());
    let result = match (session(&env, common, access, out), listener) {
        (Ok(session), Some(listener)) => beside_service(&session, &env, listener, work).await,
        (Ok(session), None) => work(&session).await,
        (Err(error), _) => Err(error),
    };
    sandbox.stop().await;
    result
}

/// None while `keelway ui` runs this rehearsal.
fn host_lock(dir: &Path) -> Option<File> {
    File::create(dir.join("host.lock")).ok().filter(|file| file.try_lock().is_ok())
}

/// The variables of the sandbox that runs in `dir`. One that was killed leaves its file behind.
async fn live_env(dir: &Path) -> Option<Variables> {
    let env = read_env(dir).ok()?;
    TcpStream::connect(env.get("KEELWAY_SANDBOX_URL")?.strip_prefix("http://")?).await.ok()?;
    Some(env)
}

/// A sandbox that is started again has other ports, so calls to this one would be retried in vain.
async fn as_guest(
    session: &Session,
    dir: &Path,
    env: &Variables,
    work: impl AsyncFnOnce(&Session) -> Result<Exit, CliError>,
) -> Result<Exit, CliError> {
    let host_stops = async {
        while live_env(dir).await.as_ref() == Some(env) {
            SystemClock.sleep(HOST_POLL).await;
        }
        // Work that has all it needs gets time to end by itself, as the page's does each second.
        SystemClock.sleep(Duration::from_secs(2)).await;
    };
    tokio::select! {
        biased;
        result = work(session) => result,
        () = host_stops => Err(CliError::failed(
            "the other command that ran this rehearsal, such as `keelway ui --sandbox`, has stopped\n  \
             remedy: run this command again to carry on",
        )),
    }
}

fn session(
    env: &Environment,
    common: &Common,
    access: Access,
    out: Output,
) -> Result<Session, CliError> {
    let state = common.state.as_ref().map(|state| shell_flag("state", state)).unwrap_or_default();
    Ok(Session {
        setup: Setup::new(env, env.get("KEELWAY_STATE"))?,
        topic: env.get("KEELWAY_REQUEST_TOPIC").map(str::to_owned),
        flags: format!(" --sandbox{state}"),
        is_guest: false,
        access,
        out,
        project: Default::default(),
    })
}

async fn beside_service(
    session: &Session,
    env: &Environment,
    listener: TcpListener,
    work: impl AsyncFnOnce(&Session) -> Result<Exit, CliError>,
) -> Result<Exit, CliError> {
    let (stop, stopped) = oneshot::channel::<()>();
    let service = Service::new(&session.setup, Config::read(env, None)?).await?;
    let server = tokio::spawn(service.serve(listener, async { stopped.await.unwrap_or_default() }));
    let result = work(session).await;
    drop(stop);
    server.await.map_err(CliError::failed)?.map_err(CliError::failed)?;
    result
}
