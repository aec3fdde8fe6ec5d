//! A state store that fails in mid-deploy.

use serde_json::json;

use crate::harness::{Cloud, Ended, eventually, repo};

const BILLING: [&str; 3] =
    ["Still billing:", "cluster/minimal: its control plane", "run the same command again"];

#[track_caller]
fn assert_safe_advice(ended: &Ended, state: &str) {
    assert!(ended.stderr.contains(&format!("keelway destroy acme-ml/minimal --state {state}")));
    assert_eq!(ended.stderr.matches("--state").count(), 1, "{}", ended.stderr);
}

/// Every write opens the folder's lock, so each fails while that cannot be opened.
#[test]
fn a_folder_that_stops_taking_writes_says_what_is_billing_and_the_advice_works() {
    let cloud = Cloud::with_flags(&["--speed", "30"]);
    let shell = cloud.with("KEELWAY_LEASE", "4s");
    let deploy = ["deploy", &repo("examples/minimal.yaml"), "--yes", "--state", "state"];
    let mut running = shell.start(&deploy);
    eventually("the cluster", || cloud.has("/clusters/minimal").then_some(()));
    let lock = cloud.path("state/lock");
    eventually("the lock", || std::fs::remove_file(&lock).and(std::fs::create_dir(&lock)).ok());
    assert_safe_advice(&running.wait().exits(1).says(&BILLING), "state");
    let destroy = ["destroy", "minimal", "--yes", "--state", "state"];
    assert_safe_advice(&shell.keelway(&destroy).exits(1).says(&BILLING), "state");

    std::fs::remove_dir(lock).unwrap();
    assert_eq!(shell.json(&deploy)["phase"], "ready");
    shell.json(&destroy);
    assert!(cloud.inventory().is_empty());
}

#[test]
fn a_bucket_that_can_no_longer_be_read_says_what_was_last_known_to_bill() {
    let cloud = Cloud::with_flags(&["--speed", "30"]);
    let state = &cloud.env["KEELWAY_STATE"];
    let mut running =
        cloud.start(&["deploy", &repo("examples/minimal.yaml"), "--yes", "--state", state]);
    eventually("the cluster", || running.stdout().contains("cluster/minimal: ").then_some(()));
    cloud.fault(json!({"path": "/storage/v1/b/", "status": 403, "times": 1000}));
    assert_safe_advice(&running.wait().exits(1).says(&BILLING), state);
}
