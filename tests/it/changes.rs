//! Later revisions: the backward pass, then the forward pass.

use serde_json::json;

use crate::harness::{Cloud, actions, eventually, spec};

#[test]
fn settings_change_in_place_and_the_queue_follows_the_pool() {
    let (cloud, mut spec) = (Cloud::embedded(), spec("tests/specs/every-kind.yaml"));
    cloud.store_secret("hunter2");
    cloud.deploy(&spec, &[]);
    spec["labels"]["team"] = json!("vision");
    spec["nodePools"][0]["nodes"] = json!(4);
    spec["nodePools"][1]["nodes"]["max"] = json!(3);
    spec["nodePools"][1]["labels"] = json!({});
    spec["nodePools"][0]["logging"] = json!("max-throughput");
    spec["nodePools"][2]["nodes"] = json!(2);
    spec["network"]["routing"] = json!("global");
    spec["network"]["secondaryRanges"]
        .as_array_mut()
        .unwrap()
        .push(json!({"name": "more", "cidr": "10.80.0.0/16"}));
    spec["cluster"]["maintenanceStart"] = json!("22:00");
    spec["cluster"]["autoscalingProfile"] = json!("optimize-utilization");
    spec["cluster"]["fleet"] = json!(true);
    spec["ray"][0]["workers"][0]["max"] = json!(3);
    spec["storage"]["volumes"][0]["size"] = json!("2Ti");

    let writes = cloud.writes_during(|| assert_eq!(cloud.deploy(&spec, &[])["revision"], 2));
    let deletes =
        writes.iter().filter(|it| it.method == "DELETE" && !it.path.contains("/keelway-probe-"));
    // A storage class cannot be edited, and holds nothing.
    assert!(deletes.clone().all(|call| call.path.contains("/storageclasses/")), "{writes:#?}");
    let queue = "/apis/kueue.x-k8s.io/v1beta2/clusterqueues/every-kind.vision";
    let groups = &cloud.kube("every-kind").get(queue).unwrap()["spec"]["resourceGroups"];
    assert_eq!(groups[0]["flavors"][1]["resources"][3]["nominalQuota"], "6");
    cloud.assert_no_changes(&spec);
}

#[test]
fn a_pool_is_dropped_or_replaced_only_with_consent() {
    let (cloud, mut spec) = (Cloud::embedded(), spec("examples/ray-kueue.yaml"));
    cloud.deploy(&spec, &[]);
    spec["nodePools"][1]["machineType"] = json!("g2-standard-48");
    let file = cloud.write("edited.json", &spec);
    let writes = cloud.writes_during(|| {
        cloud.keelway(&["deploy", file, "--yes"]).exits(1).says(&["--allow-replace pool/l4"]);
    });
    assert!(writes.is_empty(), "{writes:#?}");
    let consent = ["--allow-replace", "pool/l4", "--allow-replace", "ray/main"];
    let plan = cloud.json(&[&["plan", file], &consent[..]].concat());
    assert!(actions(&plan).contains(&"replace pool/l4".to_owned()), "{plan:#}");
    cloud.deploy(&spec, &consent);
    cloud.assert_no_changes(&spec);

    spec["nodePools"].as_array_mut().unwrap().pop();
    spec["ray"][0]["workers"] = json!([]);
    let file = cloud.write("edited.json", &spec);
    cloud.keelway(&["deploy", file, "--yes"]).exits(1).says(&["--allow-delete pool/l4"]);
    assert!(cloud.has("/nodePools/l4"));
    cloud.deploy(&spec, &["--allow-delete", "pool/l4", "--allow-replace", "ray/main"]);
    assert!(!cloud.has("/nodePools/l4"));
    let flavors = cloud.kube("ray-kueue").items("/apis/kueue.x-k8s.io/v1beta2/resourceflavors");
    assert_eq!(flavors.len(), 1);
    cloud.assert_no_changes(&spec);
}

#[test]
fn deletion_protection_beats_destroy() {
    let (cloud, mut spec) = (Cloud::embedded(), spec("examples/minimal.yaml"));
    spec["deletionProtection"] = json!(true);
    cloud.deploy(&spec, &[]);
    cloud.keelway(&["destroy", "minimal", "--yes"]).exits(1).says(&["deletionProtection"]);
    assert!(cloud.has("/clusters/minimal"));
}

#[test]
fn an_edit_of_rays_pods_takes_a_new_ray_cluster_and_frees_a_dropped_volume() {
    let (cloud, mut spec) = (Cloud::embedded(), spec("examples/ray-kueue.yaml"));
    cloud.deploy(&spec, &[]);
    spec["ray"][0]["version"] = json!("2.50.0");
    spec["storage"]["volumes"] = json!([]);
    let refused = cloud.keelway(&["deploy", cloud.write("edited.json", &spec), "--yes"]);
    refused.exits(1).says(&["--allow-replace ray/main"]);

    cloud.deploy(&spec, &["--allow-replace", "ray/main", "--allow-delete", "volume/shared"]);
    let heads = "/api/v1/namespaces/ray-kueue/pods?labelSelector=ray.io/node-type=head";
    let head = &cloud.kube("ray-kueue").items(heads)[0];
    assert_eq!(head["spec"]["containers"][0]["image"], "rayproject/ray:2.50.0-py311");
    cloud.assert_no_changes(&spec);
}

#[test]
fn the_pool_that_comes_with_the_cluster_is_recorded_with_it() {
    let (cloud, mut spec) = (Cloud::embedded(), spec("examples/minimal.yaml"));
    spec["nodePools"] = json!([{"name": "first", "machineType": "n2-standard-8"}]);
    let mut deploy = cloud.start(&["deploy", cloud.write("spec.json", &spec), "--yes"]);
    eventually("the cluster", || cloud.has("/clusters/minimal").then_some(()));
    deploy.signal("INT");
    deploy.wait().exits(130);

    spec["nodePools"][0]["name"] = json!("second");
    cloud.deploy(&spec, &["--allow-delete", "pool/first"]);
    assert!(cloud.has("/nodePools/second") && !cloud.has("/nodePools/first"));
}
