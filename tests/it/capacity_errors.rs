//! What follows from each way in which Google says that it has no machines for a pool.

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Cloud, Ended, Running, eventually, text, with};

const L4: &str = "g2-standard-24";
const TPU: &str = "ct6e-standard-4t";
const IN_GROUP: &str = "Google Compute Engine: Not all instances running in IGM after 35m7s. \
    Expected 2, running 0, transitioning 2. Current errors:";
const NO_TPUS: &str = "TPU: the nodes (in pool gpu) cannot be created now due to lack of capacity";

fn one_pool(fields: Value) -> Value {
    let mut pool = json!({"name": "gpu", "machineType": L4, "nodes": 2,
        "zones": ["us-central1-a", "us-central1-b"], "capacity": ["on-demand", "spot"]});
    pool.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    with(json!({"nodePools": [pool]}))
}

fn slice(zones: &[&str]) -> Value {
    let pool = json!({"name": "gpu", "machineType": TPU, "topology": "2x4", "zones": zones});
    with(json!({"location": "us-east5", "nodePools": [pool]}))
}

/// In the first zone, for machines that are not Spot. One of the two still starts.
fn fail_with(cloud: &Cloud, fields: Value) {
    let mut fault =
        json!({"zone": "us-central1-a", "machineType": L4, "available": 1, "spot": false});
    fault.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    cloud.fault(json!({"stockout": fault}));
}

fn deploy(cloud: &Cloud, spec: &Value) -> Ended {
    cloud.keelway(&[
        "deploy",
        cloud.write("spec.json", spec),
        "--yes",
        "--allow-delete",
        "pool/gpu",
    ])
}

/// Each attempt's outcome, and then what was obtained.
fn outcomes(cloud: &Cloud) -> String {
    let status = cloud.keelway(&["status", "minimal", "--output", "json"]).json();
    let pool = &status["pools"]["gpu"];
    let attempts = pool["attempts"].as_array().into_iter().flatten();
    let mut words: Vec<&str> = attempts.map(|attempt| text(&attempt["outcome"])).collect();
    if status["phase"] == "ready" {
        words.extend([text(&pool["obtained"]["capacity"]), text(&pool["obtained"]["zones"][0])]);
    }
    words.join(" ")
}

/// Every failure must come to `expected`. The pool is dropped between them, and the cluster stays.
#[track_caller]
fn each_comes_to(cloud: &Cloud, spec: &Value, failures: &[Value], expected: &str) {
    let mut misread = Vec::new();
    for failure in failures {
        fail_with(cloud, failure.clone());
        deploy(cloud, spec);
        let found = outcomes(cloud);
        misread.extend((found != expected).then(|| format!("{failure}: {found:?}")));
        cloud.calm();
        deploy(cloud, &with(json!({}))).exits(0);
    }
    assert!(misread.is_empty(), "expected {expected:?} of:\n{}", misread.join("\n"));
}

/// With a status code that says nothing of the cause.
fn quoted(error: &str) -> Value {
    json!({"message": format!("{IN_GROUP} {error}"), "code": 13})
}

#[test]
fn a_stockout_in_any_wording_moves_the_pool_to_its_next_zone() {
    let failures = [
        quoted(
            "The zone 'projects/p/zones/us-central1-a' does not have enough resources available to fulfill the request.",
        ),
        quoted("[ZONE_RESOURCE_POOL_EXHAUSTED_WITH_DETAILS]: Instance 'n' creation failed."),
        quoted("[INSUFFICIENT_CAPACITY]: Instance 'n' creation failed."),
        quoted("Instance 'n' creation failed: resource pool exhausted"),
        json!({"message": "Requested resource is exhausted: Zone 'us-central1-a' is not available. Please try another zone.", "code": 9}),
        json!({"message": "Not all instances are running.", "code": 13, "condition": "GCE_STOCKOUT"}),
        json!({"message": "Words that nobody has seen yet.", "code": 8}),
    ];
    let expected = "stockout on-demand us-central1-b";
    each_comes_to(&Cloud::embedded(), &one_pool(json!({})), &failures, expected);
}

#[test]
fn a_lack_of_quota_in_any_wording_moves_the_pool_to_its_next_capacity_type() {
    let failures = [
        json!({"message": "Insufficient regional quota to satisfy request: resource \"NVIDIA_L4_GPUS\"", "code": 7}),
        json!({"message": "Requested resource is exhausted: Quota 'NVIDIA_L4_GPUS' exceeded. Limit: 1.0"}),
        json!({"message": "Not all instances are running.", "condition": "GCE_QUOTA_EXCEEDED"}),
        json!({"message": "Insufficient quota to satisfy the request."}),
    ];
    each_comes_to(&Cloud::embedded(), &one_pool(json!({})), &failures, "quota spot us-central1-a");
}

fn reserved(cloud: &Cloud) -> Value {
    cloud.reserve("acme-ml/us-central1-a/block", L4, 2, None);
    one_pool(json!({"zones": ["us-central1-a"], "capacity": [{"reservation": "block"}, "spot"]}))
}

#[test]
fn a_reservation_that_is_full_gone_or_not_begun_gives_way() {
    let failures = [
        "Specified reservation 'block' does not have available resources for the request.",
        "No available resources in specified reservations 'block'",
        "Specified reservations [block] are fully consumed.",
        "Zone does not currently have sufficient capacity for the requested resources",
        "Specified reservation 'block' does not exist.",
        "Specified reservations [block] do not exist. (when acting as 'a@cloudservices.gserviceaccount.com')",
        "Could not find the given reservation with the following name: block",
        "There is no automatic reservation matching the instance.",
        "Cannot insert instance to a reservation with status: CREATING, as it requires reservation to be in READY state.",
    ];
    let cloud = Cloud::embedded();
    each_comes_to(&cloud, &reserved(&cloud), &failures.map(quoted), "stockout spot us-central1-a");
}

#[test]
fn a_reservation_that_neither_preflight_nor_gke_has_seen_is_taken_for_a_mistake() {
    let cloud = Cloud::embedded();
    let spec = reserved(&cloud);
    cloud.fault(json!({"deny": "compute.reservations.get"}));
    fail_with(&cloud, quoted("Specified reservation 'block' does not exist."));
    deploy(&cloud, &spec).exits(1).says(&["reservation block is in none of the pool's zones"]);
    assert_eq!(cloud.pools_asked().len(), 1);
    assert!(!cloud.has("/nodePools/gpu"));
}

#[test]
fn what_no_other_choice_would_mend_fails_at_once_and_leaves_no_node() {
    let cloud = Cloud::embedded();
    let spec = reserved(&cloud);
    let cases = [
        ("[IP_SPACE_EXHAUSTED_WITH_DETAILS]: Instance 'n' creation failed.", 8, "maxPodsPerNode"),
        (
            "requested resource is exhausted: IP space of 'projects/p/regions/r/subnetworks/s' is exhausted.",
            8,
            "maxPodsPerNode",
        ),
        ("Reservation block is incorrect for the requested resources", 8, "reservation that fits"),
        (
            "All cluster resources were brought up, but 1 node is unhealthy.",
            13,
            "what the reason names",
        ),
    ];
    for (tries, (message, code, remedy)) in (1..).zip(cases) {
        fail_with(&cloud, json!({"message": message, "code": code}));
        deploy(&cloud, &spec).exits(1).says(&[message, remedy]);
        assert_eq!(cloud.pools_asked().len(), tries, "{message}");
        assert!(!cloud.has("/nodePools/gpu"), "{message}");
        cloud.calm();
    }
    assert_eq!(cloud.json(&["retry", "minimal"])["phase"], "ready");
}

#[test]
fn a_tpu_pool_that_gke_keeps_queued_is_deleted_also_when_nothing_is_left_to_try() {
    let cloud = Cloud::embedded();
    let reserved = format!("{NO_TPUS} in your reservation.");
    cloud.fault(json!({"stockout": {"zone": "us-east5-a", "machineType": TPU}}));
    cloud.fault(json!({"stockout": {"zone": "us-east5-b", "machineType": TPU, "message": reserved, "code": 13}}));
    deploy(&cloud, &slice(&["us-east5-a", "us-east5-b"]))
        .exits(1)
        .says(&["none of its nodes is left"]);
    assert_eq!(outcomes(&cloud), "stockout stockout");
    assert!(!cloud.has("/nodePools/gpu"));
}

#[test]
fn a_tpu_pool_that_was_queued_while_nobody_watched_holds_up_no_later_deploy() {
    let cloud = Cloud::with_flags(&["--speed", "100"]);
    cloud.fault(json!({"stockout": {"zone": "us-east5-a", "machineType": TPU}}));
    let spec = cloud.write("spec.json", slice(&["us-east5-a"]));
    let mut first = cloud.start(&["deploy", spec, "--yes"]);
    eventually("the pool's creation", || cloud.pools_asked().pop());
    first.signal("INT");
    first.wait().exits(130);
    let path = "container/v1/projects/acme-ml/locations/us-east5/clusters/minimal/nodePools/gpu";
    let pool = eventually("the failure", || {
        Some(cloud.google(Method::GET, path, None)).filter(|pool| pool["conditions"].is_array())
    });
    assert_eq!(pool["status"], "PROVISIONING");
    let moved = slice(&["us-east5-b"]);
    cloud.keelway(&["plan", cloud.write("spec.json", &moved)]).exits(0).says(&["never worked"]);
    cloud.deploy(&moved, &[]);
}

#[test]
fn a_pool_whose_creation_met_a_change_of_peerings_is_made_again_in_its_place() {
    let cloud = Cloud::embedded();
    let message =
        "There is a peering operation in progress on the local or peer network. Try again later.";
    fail_with(&cloud, json!({"message": message, "code": 9}));
    let spec = cloud.write("spec.json", one_pool(json!({})));
    let mut deploy = cloud.start(&["deploy", spec, "--yes"]);
    eventually("a second try", || {
        (deploy.has_ended() || cloud.pools_asked().len() > 1).then_some(())
    });
    cloud.calm();
    deploy.wait().exits(0);
    assert_eq!(outcomes(&cloud), "on-demand us-central1-a");
}

/// Starts a deploy that does not learn how the pool's operation ends until the faults are cleared.
fn deploy_unaware(cloud: &Cloud, failure: Value) -> Running {
    fail_with(cloud, failure);
    cloud.fault(
        json!({"api": "container", "path": "/operations/", "status": 503, "times": 100_000}),
    );
    let patient = cloud.with("KEELWAY_PROPAGATION_WINDOW", "2m");
    let asked = cloud.pools_asked().len();
    let running =
        patient.start(&["deploy", cloud.write("spec.json", one_pool(json!({}))), "--yes"]);
    eventually("the pool's creation", || (cloud.pools_asked().len() > asked).then_some(()));
    let path = "container/v1/projects/acme-ml/locations/us-central1/clusters/minimal/nodePools/gpu";
    eventually("its failure", || {
        cloud.google(Method::GET, path, None)["conditions"].is_array().then_some(())
    });
    running
}

#[test]
fn a_half_built_pool_that_runs_work_goes_only_with_consent() {
    for message in ["IP space of 's' is exhausted.", "[GCE_STOCKOUT]: Instance creation failed."] {
        let cloud = Cloud::embedded();
        cloud.deploy(&with(json!({})), &[]);
        let mut running = deploy_unaware(&cloud, json!({"message": message}));
        let (kube, pods) = (cloud.kube("minimal"), "/api/v1/namespaces/default/pods");
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "train"}, "spec": {
            "nodeSelector": {"cloud.google.com/gke-nodepool": "gpu"}, "tolerations": [{"operator": "Exists"}],
            "containers": [{"name": "main", "image": "busybox"}]}});
        kube.change(Method::POST, pods, Some(&pod));
        eventually("the pod", || {
            (kube.get(&format!("{pods}/train"))?["status"]["phase"] == "Running").then_some(())
        });
        cloud.google(Method::DELETE, "faults", None);
        running.wait().exits(1).says(&["stays billing", "default/train", message]);
        assert!(cloud.has("/nodePools/gpu"));
        cloud.keelway(&["retry", "minimal"]).exits(1).says(&["--allow-interrupt"]);
        assert_eq!(cloud.json(&["retry", "minimal", "--allow-interrupt"])["phase"], "ready");
    }
}

#[test]
fn a_failed_pool_is_removed_although_it_cannot_be_read_at_first() {
    let cloud = Cloud::embedded();
    cloud.deploy(&with(json!({})), &[]);
    let mut running = deploy_unaware(&cloud, json!({"message": "Internal error.", "code": 13}));
    running.signal("STOP");
    cloud.google(Method::DELETE, "faults", None);
    cloud.fault(json!({"method": "GET", "path": "/nodePools/gpu$", "status": 503, "times": 4}));
    running.signal("CONT");
    running.wait().exits(1).says(&["was removed: Internal error."]);
    cloud.calm();
    assert!(!cloud.has("/nodePools/gpu"));
}

#[test]
fn status_shows_a_stockout_while_gke_is_still_trying() {
    let cloud = Cloud::embedded();
    fail_with(&cloud, json!({"retrySeconds": 100_000}));
    let deploy = cloud.start(&["deploy", cloud.write("spec.json", one_pool(json!({}))), "--yes"]);
    let news = "pool/gpu: the zone is out of these machines (a stockout), and GKE is still trying";
    eventually(news, || deploy.stdout().contains(news).then_some(()));
    cloud.keelway(&["status", "minimal"]).exits(0).says(&[news]);
}
