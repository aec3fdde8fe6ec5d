use reqwest::Method;
use serde_json::{Value, json};

use super::plan;
use crate::harness::{Cloud, eventually, with};

fn spec(slices: u8) -> Value {
    let pool = json!({"name": "tpu", "machineType": "ct5lp-hightpu-4t", "topology": "2x4", "slices": slices});
    with(
        json!({"nodePools": [pool], "kueue": {}, "teams": [{"name": "vision", "quota": {"tpu": 8}}, {"name": "speech"}]}),
    )
}

#[test]
fn only_the_slices_that_come_or_go_are_touched_and_a_busy_one_stays() {
    let cloud = Cloud::embedded();
    let touched = |spec: &Value, flags: &[&str]| {
        let writes = cloud.writes_during(|| drop(cloud.deploy(spec, flags)));
        let on_pools =
            writes.iter().filter(|call| call.path.contains("/nodePools") && call.status == 200);
        let line = |call: &crate::harness::Call| {
            let name = call.request["nodePool"]["name"].as_str().or(call.path.rsplit('/').next());
            format!("{} {}", call.method, name.unwrap())
        };
        Vec::from_iter(std::collections::BTreeSet::from_iter(on_pools.map(line)))
    };
    assert_eq!(touched(&spec(1), &[]), ["POST tpu"]);
    assert_eq!(touched(&spec(3), &[]), ["POST tpu-1", "POST tpu-2"]);
    let teams = cloud.json(&["status", "minimal"])["outputs"]["teams"].take();
    assert_eq!(json!([teams[0]["quota"], teams[1]["quota"]]), json!([{"tpu": 8}, {"tpu": 16}]));
    let run = |slices: &str| {
        cloud.keelway(&[
            "run",
            "minimal",
            "--team",
            "speech",
            "--pool",
            "tpu",
            "--slices",
            slices,
            "--dry-run",
            "--",
            "true",
        ])
    };
    run("3").exits(0);
    run("4").exits(2).says(&["give --slices 3"]);

    let (kube, pods) = (cloud.kube("minimal"), "/api/v1/namespaces/default/pods");
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "train"}, "spec": {
        "nodeSelector": {"cloud.google.com/gke-nodepool": "tpu-2"}, "tolerations": [{"operator": "Exists"}],
        "containers": [{"name": "main", "image": "busybox"}]}});
    kube.change(Method::POST, pods, Some(&pod));
    eventually("the pod", || {
        (kube.get(&format!("{pods}/train"))?["status"]["phase"] == "Running").then_some(())
    });
    plan(&cloud, &spec(1))
        .exits(1)
        .says(&["--allow-delete pool/tpu\n", "--allow-delete pool/tpu-1"]);
    let consent = ["--allow-delete", "pool/tpu", "--allow-delete", "pool/tpu-1"];
    assert_eq!(touched(&spec(1), &consent), ["DELETE tpu", "DELETE tpu-1"]);
    cloud.assert_no_changes(&spec(1));
    assert_eq!(touched(&spec(2), &[]), ["POST tpu"]);
}
