//! `keelway stage`, as Cloud Build runs it.

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Cloud, send, spec, text};

fn done(status: &Value) -> Vec<&str> {
    let stages = status["stages"].as_object().unwrap().iter();
    stages.filter(|(_, it)| it["status"] != "pending").map(|(name, _)| name.as_str()).collect()
}

#[test]
fn the_build_files_steps_reach_ready_one_stage_each() {
    reach_ready("infra/cloudbuild-stages.yaml", "ray-kueue");
}

#[test]
fn a_users_copy_of_the_released_build_file_still_reaches_ready() {
    reach_ready("tests/released/cloudbuild-stages.yaml", "nemo");
}

fn reach_ready(build_file: &str, example: &str) {
    let cloud = Cloud::embedded();
    let _service = cloud.serve();
    let file = cloud.write("spec.json", spec(&format!("examples/{example}.yaml")));
    let (mut ran, mut status) = (Vec::new(), Value::Null);
    for step in spec(build_file)["steps"].as_array().unwrap() {
        let args = step["args"].as_array().unwrap().iter().map(text);
        cloud.json(
            &args
                .map(|it| match it {
                    "${_SPEC}" => file,
                    "${_STATE}" => &cloud.env["KEELWAY_STATE"],
                    it => it,
                })
                .collect::<Vec<_>>(),
        );
        assert_eq!(send(cloud.to_service(Method::POST, "/v1/sweep")).unwrap().1["woken"], 0);
        // A first deploy has nothing to remove.
        ran.extend(Some(text(&step["id"]).to_owned()).filter(|it| it != "removal"));
        ran.sort();
        status = cloud.json(&["status", example]);
        let mut touched = done(&status);
        touched.sort_unstable();
        assert_eq!(touched, ran);
    }
    assert_eq!((&status["phase"], &status["driver"]), (&json!("ready"), &json!("stepped")));
    assert!(!cloud.calls().iter().any(|it| ["pubsub", "cloudtasks"].contains(&&*it.api)));
}

#[test]
fn a_stage_out_of_turn_is_refused_and_a_cancelled_build_is_taken_over() {
    let (cloud, mut spec) = (Cloud::embedded(), spec("examples/minimal.yaml"));
    let _service = cloud.serve();
    let file = cloud.write("spec.json", &spec);
    cloud.keelway(&["stage", "network", file]).exits(1).says(&["keelway stage apis"]);
    cloud.json(&["stage", "apis", file]);
    spec["labels"] = json!({"team": "other"});
    let writes = cloud.writes_during(|| {
        cloud.keelway(&["stage", "cluster", file]).exits(1).says(&["preflight, network, accounts"]);
        cloud
            .keelway(&["stage", "preflight", cloud.write("other.json", &spec)])
            .exits(1)
            .says(&["not the spec"]);
        cloud
            .keelway(&["stage", "preflight", file, "--allow-delete", "pool/a"])
            .exits(1)
            .says(&["consent"]);
    });
    assert!(writes.is_empty(), "{writes:#?}");
    cloud.json(&["stage", "preflight", file]);
    for mut step in
        ["network", "fabric", "accounts", "storage"].map(|it| cloud.start(&["stage", it, file]))
    {
        step.wait().exits(0);
    }

    let about = json!({"project": "acme-ml", "name": "minimal", "revision": 1, "uid": cloud.json(&["status", "minimal"])["uid"]});
    let event = json!({"specversion": "1.0", "id": "1", "source": "/test", "type": "keelway.network.ready.v1", "data": about});
    assert_eq!(send(cloud.to_service(Method::POST, "/v1/events").json(&event)).unwrap().0, 204);
    assert_eq!(cloud.json(&["status", "minimal"])["stages"]["cluster"]["status"], "pending");
    cloud.keelway(&["list"]).exits(0).says(&["deploying", "stepped"]);

    let status = cloud.json(&["retry", "minimal"]);
    assert_eq!(
        json!([status["phase"], status["driver"], status["revision"]]),
        json!(["ready", "direct", 1])
    );
    cloud.keelway(&["stage", "cluster", file]).exits(1);
    cloud.keelway(&["retry", "minimal"]).exits(0).says(&["nothing to retry"]);

    cloud.json(&["stage", "apis", file]);
    cloud.destroy("minimal");
    assert!(cloud.inventory().is_empty());
}
