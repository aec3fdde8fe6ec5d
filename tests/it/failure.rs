//! Deployments that the cloud refuses.

use serde_json::json;

use crate::harness::{Cloud, eventually, repo, spec};

fn over_quota() -> serde_json::Value {
    let mut spec = spec("examples/ray-kueue.yaml");
    spec["nodePools"][1]["nodes"] = json!(200);
    spec
}

#[test]
fn a_failure_names_stage_resource_reason_and_remedy_and_can_be_destroyed() {
    let cloud = Cloud::embedded();
    let ended = cloud.keelway(&[
        "deploy",
        cloud.write("spec.json", over_quota()),
        "--yes",
        "--waive",
        "quota",
    ]);
    ended.exits(1).says(&["stage node-pools, pool/l4", "GCE_QUOTA_EXCEEDED", "remedy: ask for"]);

    let status = cloud.json(&["status", "ray-kueue"]);
    assert_eq!(status["phase"], "failed");
    assert_eq!(status["stages"]["tensorboard"]["status"], "done");
    assert_eq!(status["stages"]["ray"]["status"], "pending");

    cloud.json(&["destroy", "ray-kueue", "--yes", "--delete-data"]);
    assert!(cloud.inventory().is_empty());
}

#[test]
fn a_mended_spec_carries_on_from_a_failure() {
    let (cloud, mended) = (Cloud::embedded(), spec("examples/ray-kueue.yaml"));
    cloud
        .keelway(&["deploy", cloud.write("spec.json", over_quota()), "--yes", "--waive", "quota"])
        .exits(1);
    assert_eq!(cloud.deploy(&mended, &[])["revision"], 2);
    cloud.assert_no_changes(&mended);
}

#[test]
fn preflight_reports_every_problem_before_anything_billable() {
    let (cloud, mut spec) = (Cloud::embedded(), spec("examples/minimal.yaml"));
    spec["cluster"] = json!({"version": "1.20"});
    spec["nodePools"] = json!([{"name": "cpu", "machineType": "n2-standard-7"}, {"name": "small", "machineType": "e2-standard-4"}]);
    spec["ray"] = json!([{"name": "main", "workers": [{"pool": "small", "cpu": 8, "max": 1}]}]);
    let ended = cloud.keelway(&["deploy", cloud.write("spec.json", spec), "--yes"]).exits(1);
    ended.says(&[
        "stage preflight",
        "has no version 1.20",
        "offers n2-standard-7",
        "worker group small fits no node",
    ]);
    assert!(cloud.inventory().is_empty());
}

#[test]
fn preflight_waits_for_a_new_api_that_may_hide_another_problem() {
    let (cloud, mut spec) = (Cloud::embedded(), spec("examples/minimal.yaml"));
    spec["cluster"] = json!({"version": "1.20"});
    let file = cloud.write("spec.json", spec);
    cloud.fault(json!({"slow": {"what": "api", "seconds": 150}}));
    cloud.keelway(&["stage", "apis", file]).exits(0);
    cloud.fault(json!({"deny": "iam.serviceAccounts.create"}));
    let ended = cloud.keelway(&["stage", "preflight", file]).exits(1);
    ended.says(&["iam.serviceAccounts.create", "has no version 1.20"]);
}

#[test]
fn the_service_finishes_a_destroy_that_an_outage_defeated_and_logs_what_the_alert_looks_for() {
    let cloud = Cloud::embedded();
    let service = cloud.serve_in(&cloud.with("KEELWAY_PROPAGATION_WINDOW", "4s"));
    cloud.deploy(&spec("examples/minimal.yaml"), &[]);
    cloud.fault(
        json!({"method": "DELETE", "path": "/clusters/minimal$", "status": 503, "times": 100_000}),
    );
    let destroy = ["destroy", "minimal", "--yes", "--topic", &cloud.env["KEELWAY_REQUEST_TOPIC"]];
    cloud.keelway(&destroy).exits(1).says(&["the service tries again by itself"]);
    cloud.calm();
    eventually("the sweep to try again", || {
        (cloud.json(&["status", "minimal"])["phase"] == "destroyed").then_some(())
    });
    assert!(cloud.inventory().is_empty());

    let alerts = std::fs::read_to_string(repo("infra/service/alerts.tf")).unwrap();
    assert!(alerts.contains(r#"jsonPayload.message = \"deployment.failed\""#));
    let log = service.stdout();
    let mut entries =
        log.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    let failed = entries.find(|entry| entry["message"] == "deployment.failed").unwrap();
    assert_eq!(failed["deployment"], "acme-ml/minimal");
}
