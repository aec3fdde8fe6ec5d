//! Three teams submit, finish and cancel jobs of mixed shapes, in an order that a seed gives.

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::{Value, json};

use super::jobs::{GPU, Team, holds, job, pod};
use crate::harness::{Cloud, eventually, with};

const TEAMS: [&str; 3] = ["a", "b", "c"];

/// A job's pool, its pods, and each pod's GPUs and millicores. Each pod fills a node.
const SHAPES: [(&str, u64, u64, u64); 7] = [
    ("l4", 1, 2, 20_000),
    ("l4", 2, 2, 4000),
    ("l4", 3, 2, 8000),
    ("t4", 1, 1, 2000),
    ("t4", 3, 1, 6000),
    ("cpu", 1, 0, 7900),
    ("cpu", 4, 0, 7900),
];

struct Submitted {
    team: &'static str,
    name: String,
    pool: &'static str,
    pods: u64,
    /// GPUs, or else millicores.
    takes: u64,
}

fn share(pool: &str) -> u64 {
    match pool {
        "l4" => 4,
        "t4" => 2,
        _ => 23_730,
    }
}

pub fn each_gets_its_share_and_what_is_admitted_runs(cloud: &Cloud, seed: u8, steps: usize) {
    let nodes =
        |name, machine, count| json!({"name": name, "machineType": machine, "nodes": count});
    let mut t4 = nodes("t4", "n1-standard-8", 6);
    t4["accelerator"] = json!({"type": "nvidia-tesla-t4", "count": 1});
    let pools = [nodes("cpu", "n2-standard-8", 9), nodes("l4", "g2-standard-24", 6), t4];
    let teams = TEAMS.map(|name| json!({"name": name}));
    cloud.deploy(
        &with(
            json!({"location": "us-central1-a", "nodePools": pools, "kueue": {}, "teams": teams}),
        ),
        &[],
    );
    let kube = cloud.kube("minimal");
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]);
    let mut pick = |bound: usize| random.next_u32() as usize % bound;
    let (mut open, mut reclaims) = (Vec::<Submitted>::new(), 0);
    let is_admitted = |job: &Submitted| {
        Team(&kube, job.team).workload(&job.name).is_some_and(|found| holds(&found, "Admitted"))
    };
    for step in 0..steps {
        if open.len() > 3 && pick(10) < 3 {
            let ending = open.remove(pick(open.len()));
            match is_admitted(&ending) && pick(2) == 0 {
                true => Team(&kube, ending.team).finish(&ending.name),
                false => Team(&kube, ending.team).cancel(&ending.name),
            }
        } else {
            let (team, (pool, pods, gpus, cores)) = (TEAMS[pick(3)], SHAPES[pick(SHAPES.len())]);
            let mut spec = pod(if gpus > 0 {
                json!({GPU: gpus, "cpu": format!("{cores}m"), "memory": "8Gi"})
            } else {
                json!({"cpu": format!("{cores}m")})
            });
            let model = if pool == "l4" { "nvidia-l4" } else { "nvidia-tesla-t4" };
            if gpus > 0 {
                spec["nodeSelector"] = json!({"cloud.google.com/gke-accelerator": model});
            }
            let name = format!("job-{step}");
            Team(&kube, team).submit(&job(&name, pods, spec));
            eventually("its workload", || Team(&kube, team).workload(&name));
            open.push(Submitted {
                team,
                name,
                pool,
                pods,
                takes: pods * if gpus > 0 { gpus } else { cores },
            });
        }
        eventually(&format!("a fair state after step {step} of seed {seed}"), || {
            let (admitted, waiting): (Vec<_>, Vec<_>) =
                open.iter().partition(|job| is_admitted(job));
            let is_starved = |job: &&Submitted| {
                let own = admitted
                    .iter()
                    .filter(|other| (other.team, other.pool) == (job.team, job.pool));
                own.map(|other| other.takes).sum::<u64>() + job.takes <= share(job.pool)
            };
            let runs = |job: &&Submitted| {
                let pods = Team(&kube, job.team).pods(&format!("job-name={}", job.name));
                pods.iter().filter(|pod| pod["status"]["phase"] == "Running").count() as u64
                    == job.pods
            };
            (!waiting.iter().any(is_starved) && admitted.iter().all(runs)).then_some(())
        });
        let evicted = |team| {
            Team(&kube, team)
                .workloads()
                .iter()
                .filter(|found: &&Value| holds(found, "Evicted"))
                .count()
        };
        reclaims += TEAMS.map(evicted).iter().sum::<usize>();
    }
    assert!(reclaims > 0, "seed {seed} never had quota taken back");
}
