//! The same stories with the real clients, against the sandbox, in real time.
//!
//! A seed gives the same rates of mishaps each time, but not the same interleaving.

use std::sync::Arc;
use std::time::Duration;

use keelway_sandbox::{KubeMode, Options, Sandbox};

use super::seeds::{Tally, run_seeds, story};
use super::specs::FOREIGN_BUCKETS;
use super::world::{Backend, World};
use crate::settings::{Environment, Timing};
use crate::setup::Setup;
use crate::store::Gcs;

/// What Google makes by itself, the APIs, and the service's own project.
const NOT_OURS: [&str; 6] = [
    "/keelway-service",
    "//serviceusage.",
    "/networks/default",
    "/subnetworks/default",
    "-compute@developer.",
    "@container-engine-robot.",
];

async fn run(seed: u64) -> Tally {
    let dir = tempfile::tempdir().unwrap();
    let options = Options {
        dir: dir.path().to_owned(),
        speed: 200.0,
        latency: Duration::ZERO,
        kube: KubeMode::Embedded,
        upstream: None,
        service_port: None,
    };
    let sandbox = Sandbox::start(options).await.unwrap();
    let env = Environment::from(sandbox.env().clone());
    let state = env.get("KEELWAY_STATE").unwrap();
    let setup = Setup::new(&env, Some(state)).unwrap();
    let provider = Arc::new(setup.provider);
    let backend = Backend {
        clock: setup.clock,
        store: Arc::new(Gcs::new(provider.google.clone(), state.trim_start_matches("gs://"))),
        cloud: provider.clone(),
        checks: provider,
        is_running: Box::new(|_| false),
        timing: Timing {
            lease: Duration::from_secs(6),
            propagation: Duration::from_secs(60),
            ..setup.timing
        },
    };
    let tally = World::run(backend, seed, story).await;

    let inventory = format!("{}/inventory", env.get("KEELWAY_SANDBOX_URL").unwrap());
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let mut left: Vec<String> = client.get(inventory).send().await.unwrap().json().await.unwrap();
    left.retain(|it| !NOT_OURS.iter().any(|part| it.contains(part)));
    left.retain(|it| {
        it.contains("@acme-ml.") || !FOREIGN_BUCKETS.iter().any(|bucket| it.contains(bucket))
    });
    assert!(left.is_empty(), "{left:#?} leaked");
    sandbox.stop().await;
    tally
}

#[test]
#[ignore = "takes minutes"]
fn against_the_sandbox() {
    // A story mostly waits.
    run_seeds(0..4, crate::simulation::cores() * 2, |seed| {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
        runtime.unwrap().block_on(Box::pin(run(seed)))
    });
}
