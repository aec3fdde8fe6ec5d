//! Why a job waits, whoever made it.

use reqwest::Method;
use serde_json::json;

use super::user::User;
use crate::harness::{Cloud, spec, text};
use crate::shares::jobs::{GPU, Team, job, pod};

#[test]
fn each_wait_has_its_reason() {
    let (cloud, mut lab) = (Cloud::embedded(), spec("examples/teams.yaml"));
    lab["storage"] = json!({});
    lab["nodePools"][1]["zones"] = json!(["us-central1-a"]);
    let user = User::of(&cloud, &lab);
    cloud.fault(json!({"stockout": {"zone": "us-central1-a", "machineType": "g2-standard-24"}}));
    user.start("starved", "--team speech");
    user.sees("starved", "starting", "a stockout");
    cloud.calm();

    user.start("typo", "--team speech --gpus 0 --image gcr.io/kubebuilder/trian");
    user.sees("typo", "starting", "the image gcr.io/kubebuilder/trian cannot be pulled");
    user.types("logs typo").exits(0).says(&["has printed nothing yet"]);

    let vision = Team(&user.kube, "vision");
    vision.run("by-hand", 1, pod(json!({"cpu": 1})));
    vision.submit(&job("too-wide", 5, pod(json!({GPU: 2}))));
    user.sees("too-wide", "queued", "maximum capacity");
    let mut mounting = pod(json!({"cpu": 1}));
    mounting["volumes"] = json!([{"name": "settings", "configMap": {"name": "absent"}}]);
    let bare = json!({"metadata": {"name": "bare"}, "spec": mounting});
    user.kube.change(Method::POST, "/api/v1/namespaces/vision/pods", Some(&bare));
    user.sees("bare", "starting", "configmap \"absent\" not found");

    let all = user.types("jobs --team vision --output json").exits(0).json();
    let rows = all["jobs"]
        .as_array()
        .unwrap()
        .iter()
        .map(|job| ["kind", "name", "team", "state"].map(|key| text(&job[key])).join(" "));
    let mut rows = Vec::from_iter(rows);
    rows.sort();
    assert_eq!(
        rows,
        [
            "Job by-hand vision running",
            "Job too-wide vision queued",
            "Pod bare vision starting",
            "RayCluster tuning vision running"
        ]
    );
    let crashing = json!({"name": "main", "state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": {"terminated": {"exitCode": 1}}});
    user.report(
        &vision.running("job-name=by-hand", 1)[0],
        json!({"containerStatuses": [crashing]}),
    );
    user.sees("by-hand", "starting", "keeps crashing");
    user.types("logs by-hand").exits(0).says(&["no container really ran"]);
    user.types("cancel tuning").exits(2).says(&["is a Ray cluster"]);
    for name in ["by-hand", "bare"] {
        user.types(&format!("cancel {name}")).exits(0);
        user.sees(name, "cancelled", "");
    }
    user.start("typo", "--team vision --gpus 0");
    user.types("cancel typo").exits(2).says(&["--team vision or speech"]);
}
