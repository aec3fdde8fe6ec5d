//! When Google has no machines for a pool's first choice.

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Cloud, actions, eventually, text, with};

const L4: &str = "g2-standard-24";

fn one_pool(machine: &str, fields: Value) -> Value {
    let mut pool = json!({"name": "gpu", "machineType": machine, "nodes": 2, "zones": ["us-central1-a", "us-central1-b"]});
    pool.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    with(json!({"nodePools": [pool]}))
}

/// One machine is still to be had, so the pool is half built.
fn stock_out(cloud: &Cloud, machine: &str, letter: char, spot: Option<bool>) {
    let zone = format!("us-central1-{letter}");
    cloud.fault(
        json!({"stockout": {"zone": zone, "machineType": machine, "available": 1, "spot": spot}}),
    );
}

fn brief(source: &Value) -> String {
    format!(
        "{} {}",
        text(&source["capacity"]),
        text(&source["zones"][0]).replace("us-central1-", "")
    )
}

/// Each attempt, and then what was obtained.
fn story(status: &Value) -> Vec<String> {
    let pool = &status["pools"]["gpu"];
    let attempts = pool["attempts"].as_array().unwrap().iter();
    let attempts = attempts.map(|it| format!("{} {}", brief(it), text(&it["outcome"])));
    attempts.chain(pool["obtained"].as_object().map(|_| brief(&pool["obtained"]))).collect()
}

#[test]
fn a_stocked_out_pool_moves_with_its_rdma_network_and_stays_there_until_it_is_reacquired() {
    let (cloud, machine) = (Cloud::embedded(), "a3-ultragpu-8g");
    let mut spec = one_pool(machine, json!({}));
    spec["kueue"] = json!({});
    stock_out(&cloud, machine, 'a', None);
    assert_eq!(story(&cloud.deploy(&spec, &[])), ["on-demand a stockout", "on-demand b"]);
    let vpcs = cloud
        .calls()
        .into_iter()
        .filter(|it| it.is_write() && it.path.contains("/global/networks"));
    let last_two: Vec<String> = vpcs.rev().take(2).map(|it| it.method).collect();
    assert_eq!(last_two, ["POST", "DELETE"], "the old VPC frees its quota for the new one");
    cloud.calm();
    let kube = cloud.kube("minimal");
    let is_only_in = |letter: char| {
        let rdma: Vec<String> =
            cloud.inventory().into_iter().filter(|it| it.contains("-rdma-")).collect();
        assert_eq!(rdma.len(), 9, "{rdma:?}");
        assert!(rdma.iter().all(|it| it.contains(&format!("-rdma-{letter}"))), "{rdma:?}");
        let parameters = kube.get("/apis/networking.gke.io/v1/gkenetworkparamsets/rdma-0").unwrap();
        assert_eq!(parameters["spec"]["vpc"], format!("minimal-rdma-{letter}"));
        let nodes = kube.items("/api/v1/nodes?labelSelector=cloud.google.com/gke-nodepool=gpu");
        let zone = format!("us-central1-{letter}");
        assert!(
            nodes.iter().all(|it| it["metadata"]["labels"]["topology.kubernetes.io/zone"] == zone)
        );
        nodes.len()
    };
    assert_eq!(is_only_in('b'), 2);
    cloud
        .keelway(&["status", "minimal"])
        .exits(0)
        .says(&["obtained on-demand in us-central1-b", "GCE_STOCKOUT"]);
    cloud.assert_no_changes(&spec);
    cloud.keelway(&["drift", "minimal"]).exits(0);

    spec["nodePools"][0]["nodes"] = json!(3);
    assert_eq!(story(&cloud.deploy(&spec, &[])), ["on-demand a stockout", "on-demand b"]);
    assert_eq!(is_only_in('b'), 3);

    cloud
        .keelway(&["retry", "minimal", "--reacquire", "nope"])
        .exits(2)
        .says(&["name one of: gpu"]);
    kube.run_job("minimal", "train", json!({"nvidia.com/gpu": 8}), None);
    let reacquire = ["retry", "minimal", "--reacquire", "gpu", "--allow-interrupt"];
    cloud.keelway(&reacquire[..4]).exits(1).says(&["would stop Job minimal/train"]);
    assert_eq!(story(&cloud.json(&reacquire)), ["on-demand a"]);
    assert_eq!(is_only_in('a'), 3);
    cloud.assert_no_changes(&spec);
    cloud.destroy("minimal");
    assert!(cloud.inventory().is_empty());
}

#[test]
fn every_zone_is_tried_before_the_next_capacity_type_and_placement_follows() {
    let (cloud, machine) = (Cloud::embedded(), "a3-highgpu-8g");
    let spec = one_pool(machine, json!({"capacity": ["on-demand", "spot"]}));
    stock_out(&cloud, machine, 'a', None);
    stock_out(&cloud, machine, 'b', Some(false));
    let expected = ["on-demand a stockout", "on-demand b stockout", "spot a stockout", "spot b"];
    assert_eq!(story(&cloud.deploy(&spec, &[])), expected);
    let placed: Vec<bool> =
        cloud.pools_asked().iter().map(|it| it.get("placementPolicy").is_some()).collect();
    assert_eq!(placed, [true, true, false, false]);
    assert!(!cloud.has("/resourcePolicies/minimal-gpu"));
    cloud.assert_no_changes(&spec);
}

#[test]
fn with_every_choice_stocked_out_it_fails_and_leaves_no_accelerator_node() {
    let (cloud, spec) =
        (Cloud::embedded(), one_pool(L4, json!({"capacity": ["on-demand", "spot"]})));
    stock_out(&cloud, L4, 'a', None);
    stock_out(&cloud, L4, 'b', None);
    cloud.keelway(&["deploy", cloud.write("spec.json", &spec), "--yes"]).exits(1).says(&[
        "on-demand in us-central1-a: stockout",
        "on-demand in us-central1-b: stockout",
        "spot in us-central1-a: stockout",
        "spot in us-central1-b: stockout",
    ]);
    // The sandbox has L4s in a third zone, which the spec did not allow.
    assert_eq!(cloud.pools_asked().len(), 4);
    assert!(!cloud.has("/nodePools/gpu"));
    cloud.calm();
    assert_eq!(story(&cloud.json(&["retry", "minimal"])), ["on-demand a"]);
}

#[test]
fn a_pool_with_no_zones_tries_those_that_offer_it_and_then_waits_in_the_queue() {
    let cloud = Cloud::embedded();
    let mut spec =
        one_pool("a2-ultragpu-1g", json!({"zones": [], "capacity": ["on-demand", "queued"]}));
    spec["kueue"] = json!({});
    stock_out(&cloud, "a2-ultragpu-1g", 'a', None);
    stock_out(&cloud, "a2-ultragpu-1g", 'c', None);
    let expected = ["on-demand a stockout", "on-demand c stockout", "queued a"];
    assert_eq!(story(&cloud.deploy(&spec, &[])), expected);
    let queue =
        cloud.kube("minimal").get("/apis/kueue.x-k8s.io/v1beta2/clusterqueues/minimal").unwrap();
    let checks = &queue["spec"]["admissionChecksStrategy"]["admissionChecks"];
    assert_eq!(checks[0]["onFlavors"], json!(["minimal.gpu"]));
    cloud.assert_no_changes(&spec);
}

#[test]
fn a_pool_that_is_not_up_within_its_timeout_is_given_up() {
    let cloud = Cloud::with_flags(&["--speed", "40"]);
    let spec = one_pool(L4, json!({"capacityTimeout": "1s"}));
    cloud
        .keelway(&["deploy", cloud.write("spec.json", &spec), "--yes"])
        .exits(1)
        .says(&["raise its capacityTimeout"]);
    assert_eq!(
        story(&cloud.json(&["status", "minimal"])),
        ["on-demand a timeout", "on-demand b timeout"]
    );
    assert!(!cloud.has("/nodePools/gpu"));
    assert_eq!(
        story(&cloud.deploy(&one_pool(L4, json!({"capacityTimeout": "2m"})), &[])),
        ["on-demand a"]
    );
}

#[test]
fn a_lack_of_quota_skips_the_other_zones_of_that_capacity_type() {
    let (cloud, spec) =
        (Cloud::embedded(), one_pool(L4, json!({"capacity": ["on-demand", "spot"]})));
    cloud
        .fault(json!({"quota": {"region": "us-central1", "metric": "NVIDIA_L4_GPUS", "limit": 3}}));
    assert_eq!(story(&cloud.deploy(&spec, &["--waive", "quota"])), ["on-demand a quota", "spot a"]);
    cloud.destroy("minimal");
    assert_eq!(story(&cloud.deploy(&spec, &[])), ["on-demand a skipped", "spot a"]);
    assert_eq!(cloud.pools_asked().len(), 3);
}

#[test]
fn a_pool_that_has_worked_is_never_moved_without_consent() {
    let cloud = Cloud::embedded();
    cloud.deploy(&one_pool(L4, json!({})), &[]);
    stock_out(&cloud, L4, 'a', None);
    let larger = cloud.write("larger.json", one_pool(L4, json!({"nodes": 4})));
    cloud.keelway(&["deploy", larger, "--yes"]).exits(1).says(&["3 of 4 nodes"]);
    assert_eq!(cloud.pools_asked().len(), 1);

    let moved =
        cloud.write("moved.json", one_pool(L4, json!({"zones": ["us-central1-b"], "nodes": 4})));
    let plan = cloud
        .keelway(&["plan", moved, "--output", "json"])
        .exits(1)
        .says(&["--allow-replace pool/gpu"]);
    assert_eq!(actions(&plan.json()), ["replace pool/gpu"]);
}

#[test]
fn a_pool_that_came_up_while_no_one_watched_is_not_given_up_for_a_failed_resize() {
    let cloud = Cloud::with_flags(&["--speed", "100"]);
    let mut deploy =
        cloud.start(&["deploy", cloud.write("spec.json", one_pool(L4, json!({}))), "--yes"]);
    eventually("the pool's creation", || cloud.pools_asked().pop());
    deploy.signal("INT");
    deploy.wait().exits(130);
    let path = "container/v1/projects/acme-ml/locations/us-central1/clusters/minimal/nodePools/gpu";
    eventually("its nodes", || {
        (cloud.google(Method::GET, path, None)["status"] == "RUNNING").then_some(())
    });
    stock_out(&cloud, L4, 'a', None);
    let larger = cloud.write("larger.json", one_pool(L4, json!({"nodes": 4})));
    cloud.keelway(&["deploy", larger, "--yes"]).exits(1).says(&["3 of 4 nodes"]);
    assert_eq!(cloud.pools_asked().len(), 1);
}

#[test]
fn a_replaced_pool_may_go_back_to_a_zone_that_was_once_out() {
    let cloud = Cloud::embedded();
    stock_out(&cloud, L4, 'a', None);
    cloud.deploy(&one_pool(L4, json!({})), &[]);
    cloud.calm();
    let out = json!({"zone": "us-central1-b", "machineType": L4, "available": 0});
    cloud.fault(json!({"stockout": out}));
    let spec = one_pool(L4, json!({"disk": {"sizeGb": 321}}));
    let status = cloud.deploy(&spec, &["--allow-replace", "pool/gpu"]);
    assert_eq!(story(&status), ["on-demand b stockout", "on-demand a"]);
    cloud.assert_no_changes(&spec);
}

#[test]
fn a_reservation_that_may_not_be_read_is_sought_zone_by_zone() {
    let cloud = Cloud::embedded();
    cloud.enable("acme-ml", "compute");
    cloud.reserve("acme-owner/us-central1-b/block", L4, 2, None);
    cloud.fault(json!({"deny": "compute.reservations.get"}));
    let spec =
        one_pool(L4, json!({"capacity": [{"reservation": "block", "project": "acme-owner"}]}));
    let status = cloud.deploy(&spec, &[]);
    assert_eq!(status["pools"]["gpu"]["attempts"][0]["zones"], json!(["us-central1-a"]));
    assert_eq!(status["pools"]["gpu"]["obtained"]["zones"], json!(["us-central1-b"]));
}

#[test]
fn rdma_pools_that_move_together_keep_the_usual_pod_networks() {
    let (cloud, machine) = (Cloud::embedded(), "a3-ultragpu-8g");
    let mut spec = one_pool(machine, json!({}));
    let mut second = spec["nodePools"][0].clone();
    second["name"] = json!("second");
    spec["nodePools"].as_array_mut().unwrap().push(second);
    stock_out(&cloud, machine, 'a', None);
    cloud.deploy(&spec, &[]);
    let sets = cloud.kube("minimal").items("/apis/networking.gke.io/v1/gkenetworkparamsets");
    let last = sets.last().unwrap();
    assert_eq!((sets.len(), text(&last["metadata"]["name"])), (9, "rdma-7"));
    assert_eq!(last["spec"]["vpc"], "minimal-rdma-b");
    cloud.assert_no_changes(&spec);
}
