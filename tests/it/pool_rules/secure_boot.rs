//! Projects whose organisation allows only machines with Secure Boot.

use serde_json::{Value, json};

use super::{demo, live_pool, pool};
use crate::harness::Cloud;

const CONSTRAINT: &str = "constraints/compute.requireShieldedVm";

fn enforce(cloud: &Cloud) {
    cloud.fault(json!({"orgPolicy": {"constraint": CONSTRAINT, "enforced": true}}));
}

fn refused(cloud: &Cloud, spec: &Value, flags: &[&str], pool: &str) {
    let deploy = [&["deploy", cloud.write("spec.json", spec), "--yes"], flags].concat();
    cloud.keelway(&deploy).exits(1).says(&[CONSTRAINT, pool, "secureBoot: true"]);
}

#[test]
fn a_new_cluster_starts_with_secure_boot_or_is_refused_before_it_exists() {
    let cloud = Cloud::embedded();
    enforce(&cloud);
    refused(
        &cloud,
        &demo(&[pool("l4", "g2-standard-8", json!({"image": "ubuntu-containerd"}))]),
        &[],
        "pool/l4",
    );
    refused(
        &cloud,
        &demo(&[pool("first", "e2-standard-4", json!({"secureBoot": false}))]),
        &[],
        "pool/first",
    );
    assert!(!cloud.has("/clusters/demo"));

    let spec = demo(&[pool("l4", "g2-standard-8", json!({}))]);
    cloud.deploy(&spec, &[]);
    let shielding = live_pool(&cloud, "system")["config"]["shieldedInstanceConfig"].take();
    assert_eq!(shielding["enableSecureBoot"], true);
    // GKE makes a default pool, without Secure Boot, only for a cluster that names none.
    let creation = cloud.calls().into_iter().find(|call| call.request["cluster"].is_object());
    let first_pools = creation.unwrap().request["cluster"]["nodePools"].take();
    assert_eq!((&first_pools[0]["name"], &first_pools[1]), (&json!("system"), &Value::Null));
    cloud.assert_no_changes(&spec);
}

#[test]
fn a_running_pool_stays_but_is_not_grown_or_given_up_for_one_that_cannot_start() {
    let cloud = Cloud::embedded();
    let spec = |machine, more| demo(&[pool("l4", machine, more)]);
    cloud.deploy(&spec("g2-standard-8", json!({"secureBoot": false})), &[]);
    enforce(&cloud);
    cloud.deploy(&spec("g2-standard-8", json!({"labels": {"a": "b"}})), &[]);
    let consent = ["--allow-replace", "pool/l4"];
    refused(&cloud, &spec("g2-standard-8", json!({"nodes": 2})), &[], "pool/l4");
    refused(&cloud, &spec("g2-standard-12", json!({"secureBoot": false})), &consent, "pool/l4");
    assert_eq!(live_pool(&cloud, "l4")["config"]["machineType"], "g2-standard-8");
    cloud.deploy(&spec("g2-standard-12", json!({})), &consent);
}
