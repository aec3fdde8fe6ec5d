use std::collections::BTreeSet;

use reqwest::Method;
use serde_json::{Value, json};

use super::{CLUSTER, plan};
use crate::harness::{Cloud, text, with};

const MIRROR: &str = "us-docker.pkg.dev/acme-ml/mirror";

fn platform() -> Value {
    with(json!({
        "nodePools": [{"name": "h100", "machineType": "a3-megagpu-8g", "nodes": 2}],
        "storage": {"buckets": [{"name": "acme-data"}]},
        "kueue": {}, "tensorboard": {}, "monitoring": {"grafana": {"image": "example.com/own:1"}},
        "ray": [{"name": "main"}],
    }))
}

#[test]
fn every_image_that_is_sent_is_listed_and_comes_from_the_mirror() {
    let (cloud, mut spec) = (Cloud::embedded(), platform());
    // A mirror that comes later reaches what is installed already.
    cloud.deploy(&spec, &[]);
    spec["imageMirror"] = json!(format!("{MIRROR}/"));
    let writes =
        cloud.writes_during(|| drop(cloud.deploy(&spec, &["--allow-replace", "ray/main"])));
    cloud.assert_no_changes(&spec);
    let job = cloud
        .keelway(&["run", "minimal", "--nodes", "2", "--dry-run", "--output", "json", "--", "true"])
        .exits(0)
        .json();
    let sent = format!("{job}{}", Value::from_iter(writes.into_iter().map(|call| call.request)));
    let pattern = regex::Regex::new(r#""image":"([^"]+)""#).unwrap();
    let sent = BTreeSet::from_iter(pattern.captures_iter(&sent).map(|found| found[1].to_owned()));

    let listed = cloud.json(&["images", "spec.json"])["images"].take();
    let listed = BTreeSet::from_iter(
        listed.as_array().unwrap().iter().map(|it| text(&it["image"]).to_owned()),
    );
    assert!(sent.is_subset(&listed), "{sent:#?} {listed:#?}");
    let unsent =
        Vec::from_iter(listed.difference(&sent).map(|image| image.rsplit('/').next().unwrap()));
    assert_eq!(unsent, ["own:1", "python:3.12", "pause:3.10"]);
    assert_eq!(
        Vec::from_iter(listed.iter().filter(|image| !image.starts_with(MIRROR))),
        ["example.com/own:1"]
    );
    cloud
        .keelway(&["images", "spec.json"])
        .says(&[&format!("python:3.12 {MIRROR}/docker.io/library/python:3.12")]);
}

#[test]
fn preflight_names_what_the_policy_would_refuse_and_never_writes_it() {
    let (cloud, mut spec) =
        (Cloud::embedded(), with(json!({"kueue": {}, "cluster": {"binaryAuthorization": true}})));
    cloud.enable("acme-ml", "binaryauthorization");
    let policy = json!({
        "globalPolicyEvaluationMode": "ENABLE",
        "admissionWhitelistPatterns": [{"namePattern": format!("{MIRROR}/**")}],
        "defaultAdmissionRule": {"evaluationMode": "ALWAYS_DENY", "enforcementMode": "ENFORCED_BLOCK_AND_AUDIT_LOG"},
    });
    cloud.google(Method::PUT, "binaryauthorization/v1/projects/acme-ml/policy", Some(policy));
    plan(&cloud, &spec).exits(1).says(&[
        "it refuses",
        "registry.k8s.io/kueue/kueue",
        "jobs must give --image",
    ]);
    spec["imageMirror"] = json!(MIRROR);
    let writes = cloud.writes_during(|| drop(cloud.deploy(&spec, &[])));
    assert!(writes.iter().all(|call| call.api != "binaryauthorization"));
    let mode =
        || cloud.google(Method::GET, CLUSTER, None)["binaryAuthorization"]["evaluationMode"].take();
    assert_eq!(mode(), "PROJECT_SINGLETON_POLICY_ENFORCE");
    spec["cluster"]["binaryAuthorization"] = json!(false);
    cloud.deploy(&spec, &[]);
    assert_eq!(mode(), "DISABLED");
}
