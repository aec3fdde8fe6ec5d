//! Starting and stopping a sandbox.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use chrono::Utc;
use keelway_sandbox_kubernetes::{Fleet, FleetOptions, KubeMode};
use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tokio::task::{JoinHandle, JoinSet};

use super::control_planes::ControlPlanes;
use super::courier::Courier;
use super::env::{self, Env};
use super::files::{self, WorldFile};
use super::line::Line;
use super::log::Log;
use super::pins;
use super::server::Server;
use super::signer::Signer;
use super::state::State;
use crate::world::World;

const SAVE_EVERY: Duration = Duration::from_millis(500);
/// A large world is saved less often, so that saving takes a small share of the time.
const PAUSE_PER_SAVE: u32 = 30;
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
const DRAIN_LIMIT: Duration = Duration::from_secs(1);
const LONGEST_NAP: Duration = Duration::from_secs(60);

#[derive(Clone, Debug)]
pub struct Options {
    /// Holds the saved world, and the files that the sandbox offers.
    pub dir: PathBuf,
    /// Divides every duration; at 1, operations take as long as in real life.
    pub speed: f64,
    /// Added to every call, to Google, to Kubernetes or to the service. Speed does not shorten it.
    pub latency: Duration,
    pub kube: KubeMode,
    /// Real CRDs and release bundles, under `crds/` and `bundles/`.
    pub upstream: Option<PathBuf>,
    /// Where pushes and tasks go. With `None` the sandbox picks a free port and names it as `PORT`.
    pub service_port: Option<u16>,
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("a sandbox is already running in {}; stop it, or choose another folder", .0.display())]
    AlreadyRunning(PathBuf),
    #[error("the sandbox did not start: {0}")]
    Failed(String),
}

impl From<anyhow::Error> for StartError {
    fn from(error: anyhow::Error) -> Self {
        Self::Failed(format!("{error:#}"))
    }
}

/// A running sandbox. Call [`Sandbox::stop`]: dropping it skips the last save.
pub struct Sandbox {
    dir: PathBuf,
    env: Env,
    planes: ControlPlanes,
    world_file: Arc<WorldFile>,
    background: JoinSet<()>,
    server: JoinHandle<()>,
    /// The server runs until this is dropped.
    keep_serving: oneshot::Sender<()>,
    lock: File,
}

impl Sandbox {
    /// Carries on from the world saved in the folder, if there is one. Writes `env` last.
    pub async fn start(options: Options) -> Result<Self, StartError> {
        let (dir, lock) = prepare(&options)?;
        match lock.try_lock() {
            Ok(()) => Ok(Self::run(Options { dir, ..options }, lock).await?),
            Err(TryLockError::WouldBlock) => Err(StartError::AlreadyRunning(dir)),
            Err(TryLockError::Error(error)) => Err(StartError::Failed(format!(
                "cannot lock {}: {error}; choose a folder on a local disk",
                dir.display()
            ))),
        }
    }

    async fn run(options: Options, lock: File) -> anyhow::Result<Self> {
        let Options { dir, speed, latency, kube, upstream, service_port } = options;
        files::remove(&dir.join(files::ENV)).context("cannot remove the last run's env file")?;
        let listener = listen().await?;
        let service_port = match service_port {
            Some(port) => port,
            None => listen().await?.local_addr()?.port(),
        };
        let service_url = env::service_url(service_port);
        let mut env = env::variables(&dir, listener.local_addr()?, service_port, speed);

        let world_file = Arc::new(WorldFile::new(&dir));
        let mut world = world_file.load()?.unwrap_or_else(|| World::new(Utc::now(), speed));
        world.resume(Utc::now(), speed);
        world.outbox.service_url.clone_from(&service_url);
        let log = Log::open(&dir.join(files::REQUESTS)).context("cannot open the request log")?;
        let state = Arc::new(State::new(world, log, Signer::new(&dir)));
        let courier = Courier::new(state.clone(), latency)?;

        let fleet = Fleet::start(FleetOptions {
            dir: dir.join("kubernetes"),
            mode: kube,
            upstream,
            token: env::TOKEN.to_owned(),
            speed,
            latency,
            google: state.clone(),
        })
        .await?;
        env.extend([pins::variable(&fleet)]);
        let planes = ControlPlanes { state, fleet, kubeconfig: dir.join(files::KUBECONFIG) };
        // Saved clusters answer again, on new ports, before anyone is told where the sandbox is.
        let saved = planes.state.visit(|world| world.gke.take_handovers());
        futures::future::join_all(saved.into_iter().map(|news| planes.clone().hand_over(news)))
            .await;

        let mut background = JoinSet::new();
        background.spawn(drive(planes.clone(), courier.clone()));
        background.spawn(courier.sweep(service_url, speed));
        background.spawn(keep_saving(world_file.clone(), planes.state.clone()));
        let (keep_serving, stopped) = oneshot::channel();
        let routes = Server { state: planes.state.clone(), fleet: planes.fleet.clone(), latency };
        let server = tokio::spawn(serve(listener, routes, stopped));
        let sandbox = Self { dir, env, planes, world_file, background, server, keep_serving, lock };
        if let Err(error) = sandbox.publish_files() {
            sandbox.stop().await;
            return Err(error);
        }
        Ok(sandbox)
    }

    fn publish_files(&self) -> anyhow::Result<()> {
        let Self { dir, planes, .. } = self;
        files::replace(&dir.join(files::PUBLIC_CA), planes.fleet.public_ca_pem().as_bytes())?;
        planes.state.visit(|world| planes.write_kubeconfig(&world.gke))?;
        files::replace(&dir.join(files::ENV), env::render(&self.env).as_bytes())
    }

    /// The same pairs as the `env` file.
    pub fn env(&self) -> &BTreeMap<String, String> {
        &self.env
    }

    /// Each Kubernetes controller's program, and whether it runs in place of its stand-in.
    pub fn controllers(&self) -> [(String, bool); 3] {
        self.planes.fleet.controllers()
    }

    /// Removes `env`, stops listeners and child processes, and saves the world.
    pub async fn stop(mut self) {
        if let Err(error) = files::remove(&self.dir.join(files::ENV)) {
            tracing::warn!("the sandbox's env file was not removed: {error}");
        }
        drop(self.keep_serving);
        if tokio::time::timeout(DRAIN_LIMIT, &mut self.server).await.is_err() {
            self.server.abort();
        }
        self.background.shutdown().await;
        self.planes.fleet.stop().await;
        save(self.world_file, self.planes.state).await;
        // Closing alone would not do: a child process that is just starting shares the handle.
        if let Err(error) = self.lock.unlock() {
            tracing::warn!("the sandbox's folder was not unlocked: {error}");
        }
    }
}

/// The folder's absolute path, and its lock file.
fn prepare(Options { dir, speed, .. }: &Options) -> anyhow::Result<(PathBuf, File)> {
    ensure!((0.01..=1e6).contains(speed), "the speed is {speed}; give one from 0.01 to 1000000");
    let open = |dir: &Path| {
        fs::create_dir_all(dir)?;
        std::io::Result::Ok((dir.canonicalize()?, File::create(dir.join(files::LOCK))?))
    };
    open(dir).with_context(|| {
        format!("cannot use {}; choose a folder that can be written", dir.display())
    })
}

async fn listen() -> anyhow::Result<TcpListener> {
    let bound = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await;
    bound.context("cannot listen on 127.0.0.1; check that the loopback interface is up")
}

async fn serve(listener: TcpListener, server: Server, stopped: oneshot::Receiver<()>) {
    let routes = server.into_router().into_make_service_with_connect_info::<Line>();
    let serving = axum::serve(listener, routes);
    if let Err(error) = serving.with_graceful_shutdown(async { drop(stopped.await) }).await {
        tracing::warn!("the sandbox stopped answering: {error}");
    }
}

/// Runs jobs as they fall due, and starts the work that they leave.
async fn drive(planes: ControlPlanes, courier: Courier) {
    let mut work = JoinSet::new();
    loop {
        let (attempts, handovers, next) = planes.state.visit(|world| {
            (world.outbox.take_ready(), world.gke.take_handovers(), world.time.next_due())
        });
        for attempt in attempts {
            work.spawn(courier.clone().deliver(attempt));
        }
        for handover in handovers {
            work.spawn(planes.clone().hand_over(handover));
        }
        let nap = next.map_or(LONGEST_NAP, |next| (next - Utc::now()).to_std().unwrap_or_default());
        tokio::select! {
            () = tokio::time::sleep(nap) => {}
            () = planes.state.changed.notified() => {}
            Some(_) = work.join_next() => {}
        }
    }
}

async fn keep_saving(file: Arc<WorldFile>, state: Arc<State>) {
    let mut pause = SAVE_EVERY;
    loop {
        tokio::time::sleep(pause).await;
        let started = Instant::now();
        save(file.clone(), state.clone()).await;
        pause = (started.elapsed() * PAUSE_PER_SAVE).clamp(SAVE_EVERY, LONGEST_PAUSE);
    }
}

async fn save(file: Arc<WorldFile>, state: Arc<State>) {
    if let Err(error) = tokio::task::spawn_blocking(move || file.save(&state)).await {
        tracing::warn!("the sandbox's world was not saved: {error}");
    }
}
