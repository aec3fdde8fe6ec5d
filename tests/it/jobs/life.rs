//! A job from its queue to its end. `real_controllers.rs` runs these on the real Kueue and JobSet.

use serde_json::json;

use super::user::{AT_ONCE, FOR_EVER, User, lab};
use crate::harness::{Cloud, eventually};
use crate::shares::jobs::Team;

fn is_preempted_and_disrupted_and_succeeds(user: &User) {
    user.start("first", "--team speech");
    user.sees("first", "running", "1 pod runs");
    user.start("train", "--team vision --nodes 4");
    user.sees("train", "queued", "it is number 1 in line; the quota is held by team speech");
    user.start("urgent", "--team vision --nodes 4 --priority high");
    user.sees("urgent", "queued", "number 1 in line; the quota is held by team speech");
    user.sees("train", "queued", "number 2 in line");
    user.types("cancel urgent").exits(0).says(&["cancelled"]);
    user.sees("urgent", "cancelled", "");

    user.finish("speech", "first", 1);
    user.sees("train", "running", "4 pods run");
    user.start("own", "--team speech");
    user.sees(
        "train",
        "queued",
        "it was preempted, and it is number 1 in line; the quota is held by team speech",
    );
    user.sees("own", "running", "");
    user.types("cancel own").exits(0);
    assert_eq!(user.sees("train", "running", "4 pods run")["restarts"], 0);

    let shutdown =
        json!({"type": "DisruptionTarget", "status": "True", "reason": "TerminationByKubelet"});
    user.report(
        &user.pods("vision", "train", 4)[2],
        json!({"phase": "Failed", "conditions": [shutdown]}),
    );
    user.sees("train", "running", "4 pods run (restarted after 1 disruption)");
    user.start("next", "--team vision");
    user.sees("next", "queued", "the quota is held by train");
    user.types("cancel next").exits(0);
    user.finish("vision", "train", 4);

    // The pods of its first two starts are gone.
    let logs = user.types("logs train --rank 2").exits(0);
    assert_eq!(logs.stdout, "sandbox: no container really ran\n".repeat(3));
    user.types("logs own").exits(0).says(&["[0] sandbox: no container"]);
    user.types("cancel train").exits(0).says(&["had already ended: succeeded"]);
}

fn spends_its_restarts_on_errors(user: &User) {
    let line = format!(
        "run --team speech --job broken --max-restarts 1 --wait {AT_ONCE} --env SANDBOX_EXIT_CODE=42 -- false"
    );
    user.types(&line)
        .exits(42)
        .says(&["broken failed: its pod exited with 42 (restarted after 1 error)"]);
    let again = user
        .types(&format!("run --team speech --job broken --wait {AT_ONCE} --output json -- true"))
        .exits(0);
    assert_eq!(json!([again.json()["state"], again.json()["restarts"]]), json!(["succeeded", 0]));
}

fn is_stopped_at_its_timeout(user: &User) {
    user.types(&format!("run --team speech --job slow --timeout 5s --wait {FOR_EVER} -- sleep 1d"))
        .exits(1)
        .says(&["slow failed: it reached its timeout"]);
    eventually("its pods to go", || {
        Team(&user.kube, "speech").pods("keelway-job=slow").is_empty().then_some(())
    });
}

pub fn jobs_tells_the_truth_at_each_step(cloud: &Cloud) {
    let user = User::of(cloud, &lab());
    is_preempted_and_disrupted_and_succeeds(&user);
    spends_its_restarts_on_errors(&user);
    is_stopped_at_its_timeout(&user);
    let all = user.types("jobs --team speech --output json").exits(0).json();
    let states = all["jobs"]
        .as_array()
        .unwrap()
        .iter()
        .map(|job| format!("{} {}", job["name"], job["state"]).replace('"', ""));
    let mut states = Vec::from_iter(states);
    states.sort();
    assert_eq!(states, ["broken succeeded", "first succeeded", "own cancelled", "slow failed"]);
}

#[test]
fn on_the_stand_ins() {
    jobs_tells_the_truth_at_each_step(&Cloud::embedded());
}
