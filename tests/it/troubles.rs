//! The ordinary troubles of real life, most of which have been reported against other deployers.

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Call, Cloud, eventually, spec, text, with};

fn gpus(nodes: u32) -> Value {
    with(
        json!({"nodePools": [{"name": "l4", "machineType": "g2-standard-24", "zones": ["us-central1-a"], "nodes": nodes}]}),
    )
}

fn posts(cloud: &Cloud, suffix: &str) -> Vec<Call> {
    cloud
        .calls()
        .into_iter()
        .filter(|it| it.method == "POST" && it.path.ends_with(suffix))
        .collect()
}

fn accepted(cloud: &Cloud, suffix: &str) -> usize {
    posts(cloud, suffix).iter().filter(|it| it.status == 200).count()
}

#[track_caller]
fn fails(cloud: &Cloud, spec: &Value, phrases: &[&str]) {
    let hasty = cloud.with("KEELWAY_PROPAGATION_WINDOW", "3s");
    hasty.keelway(&["deploy", cloud.write("spec.json", spec), "--yes"]).exits(1).says(phrases);
}

#[test]
fn only_needed_apis_are_enabled_and_a_refused_one_is_named_with_what_needs_it() {
    let cloud = Cloud::embedded();
    fails(
        &cloud,
        &with(json!({"apis": ["no-such-thing.googleapis.com"]})),
        &["no-such-thing.googleapis.com is needed for the spec's `apis`"],
    );
    cloud.deploy(&with(json!({})), &[]);
    let enabled = posts(&cloud, ":batchEnable").pop().unwrap().request["serviceIds"].to_string();
    assert_eq!(
        enabled.replace(".googleapis.com", ""),
        r#"["compute","container","iam","logging","monitoring"]"#
    );
}

#[test]
fn no_default_network_is_assumed() {
    let cloud = Cloud::embedded();
    fails(
        &cloud,
        &with(json!({"network": {"existing": true, "name": "absent"}})),
        &["network/absent", "does not exist"],
    );
    assert!(cloud.inventory().is_empty());
    cloud.deploy(&with(json!({})), &[]);
    assert!(
        cloud
            .calls()
            .iter()
            .all(|it| !it.path.contains("/default")
                && !it.request.to_string().contains("/default\""))
    );
}

#[test]
fn a_version_is_chosen_inside_its_channel_and_a_retry_keeps_it() {
    let cloud = Cloud::embedded();
    fails(
        &cloud,
        &with(json!({"cluster": {"channel": "stable", "version": "1.36"}})),
        &["has no version 1.36", "have: 1.35"],
    );
    cloud.fault(json!({"method": "POST", "path": "/clusters$", "status": 400}));
    fails(
        &cloud,
        &with(json!({"cluster": {"channel": "stable"}})),
        &["stage cluster", "keelway retry"],
    );
    assert_eq!(cloud.json(&["retry", "minimal"])["phase"], "ready");
    let asked = posts(&cloud, "/clusters");
    let versions: Vec<&str> =
        asked.iter().map(|it| text(&it.request["cluster"]["initialClusterVersion"])).collect();
    assert_eq!(versions, ["1.34.9-gke.1322000"; 2]);
}

#[test]
fn a_busy_cluster_is_waited_for() {
    let cloud = Cloud::embedded();
    cloud.fault(json!({"busy": {"cluster": "minimal", "seconds": 400}}));
    cloud.deploy(&gpus(1), &[]);
    cloud.calm();
    assert!(posts(&cloud, "/nodePools").iter().any(|it| it.status == 400));
}

#[test]
fn too_many_pool_operations_back_off_or_are_limited_and_each_pool_is_made_once() {
    let cloud = Cloud::embedded();
    let pools = |count| {
        with(
            json!({"nodePools": (0..count).map(|it| json!({"name": format!("p{it}"), "machineType": "e2-standard-4"})).collect::<Vec<_>>()}),
        )
    };
    cloud.fault(json!({"poolOperations": 3}));
    cloud.deploy(&pools(7), &[]);
    assert_eq!(accepted(&cloud, "/nodePools"), 6);
    let sent = posts(&cloud, "/nodePools").len();
    assert!(sent > 6);

    cloud.with("KEELWAY_OPERATIONS_AT_ONCE", "3").json(&[
        "deploy",
        cloud.write("spec.json", pools(13)),
        "--yes",
    ]);
    assert_eq!(posts(&cloud, "/nodePools").len(), sent + 6);
}

#[test]
fn a_create_whose_reply_is_lost_is_found_and_not_repeated() {
    let cloud = Cloud::embedded();
    let creates = ["/networks", "/serviceAccounts", "/clusters", "/nodePools"];
    for path in creates {
        cloud.fault(json!({"method": "POST", "path": format!("{path}$"), "dropReply": true}));
    }
    cloud.deploy(&gpus(1), &[]);
    cloud.calm();
    assert_eq!(creates.map(|it| accepted(&cloud, it)), [1; 4]);
}

#[test]
fn a_failed_cluster_stays_tracked_for_retry_and_destroy() {
    let cloud = Cloud::embedded();
    let spec = with(json!({"location": "us-central1-a"}));
    let stockout = json!({"stockout": {"zone": "us-central1-a", "machineType": "e2-standard-4"}});
    cloud.fault(stockout.clone());
    fails(&cloud, &spec, &["cluster/minimal", "STOCKOUT"]);
    cloud.destroy("minimal");
    assert!(cloud.inventory().is_empty());

    fails(&cloud, &spec, &["cluster/minimal"]);
    cloud.calm();
    assert_eq!(cloud.json(&["retry", "minimal"])["phase"], "ready");
}

#[test]
fn a_half_built_pool_is_removed_or_else_reported_as_billing() {
    let cloud = Cloud::embedded();
    cloud.fault(json!({"stockout": {"zone": "us-central1-a", "machineType": "g2-standard-24", "available": 1}}));
    fails(&cloud, &gpus(4), &["pool/l4", "Expected 4, running 1", "other zones"]);
    assert!(!cloud.has("/nodePools/l4"));
    cloud.calm();
    assert_eq!(cloud.json(&["retry", "minimal"])["phase"], "ready");

    // One that has worked may carry jobs, so it is made anew only on request.
    cloud.fault(json!({"stockout": {"zone": "us-central1-a", "machineType": "g2-standard-24"}}));
    fails(&cloud, &gpus(6), &["4 of 6 nodes started, and any that did are billing"]);
    cloud.calm();
    let writes = cloud.writes_during(|| {
        drop(cloud.keelway(&["retry", "minimal"]).exits(1).says(&["--allow-replace pool/l4"]))
    });
    assert!(writes.is_empty(), "{writes:#?}");
    cloud.deploy(&gpus(6), &["--allow-replace", "pool/l4"]);
}

#[test]
fn a_move_from_a_zone_to_its_region_is_a_replacement_that_needs_consent() {
    let cloud = Cloud::embedded();
    cloud.deploy(&with(json!({"location": "us-central1-a", "kueue": {}})), &[]);
    let regional = with(json!({"kueue": {}}));
    fails(&cloud, &regional, &["replace  cluster/minimal", "--allow-replace cluster/minimal"]);
    cloud.deploy(&regional, &["--allow-replace", "cluster/minimal"]);
    assert_eq!(cloud.inventory().iter().filter(|it| it.ends_with("/clusters/minimal")).count(), 1);
    cloud.assert_no_changes(&regional);
}

#[test]
fn a_new_account_or_api_that_does_not_work_yet_is_waited_for_and_a_lasting_403_is_reported() {
    let cloud = Cloud::embedded();
    for what in ["api", "account", "iam"] {
        cloud.fault(json!({"slow": {"what": what, "seconds": 150}}));
    }
    cloud.fault(json!({"method": "GET", "path": "/serviceAccounts/minimal-nodes", "status": 403, "skip": 4, "times": 2}));
    cloud.deploy(&with(json!({})), &[]);
    cloud.calm();
    assert_eq!(accepted(&cloud, "/serviceAccounts"), 1);

    cloud.fault(json!({"deny": "iam.serviceAccounts.create"}));
    fails(
        &cloud,
        &with(json!({"kueue": {}})),
        &["iam.serviceAccounts.create", "grant that permission"],
    );
    let waived = ["deploy", "spec.json", "--yes", "--waive", "permissions"];
    let hasty = cloud.with("KEELWAY_PROPAGATION_WINDOW", "3s");
    hasty.keelway(&waived).exits(1).says(&["stage accounts", "grant that permission"]);
}

#[test]
fn etag_conflicts_and_rate_limits_pass() {
    let cloud = Cloud::embedded();
    cloud.fault(json!({"path": ":setIamPolicy$", "status": 409, "times": 3}));
    cloud.fault(json!({"api": "compute", "path": ".", "status": 429, "skip": 12, "times": 6}));
    cloud.fault(json!({"path": "/upload/", "status": 429, "skip": 5, "times": 3}));
    cloud.deploy(&with(json!({})), &[]);
    cloud.calm();
}

#[test]
fn identity_bindings_wait_for_the_cluster_and_queues_for_kueues_webhook() {
    let cloud = Cloud::embedded();
    cloud.fault(json!({"slow": {"what": "kueueWebhook", "seconds": 300}}));
    cloud.deploy(&with(json!({"kueue": {}})), &[]);
    let calls = cloud.calls();
    let binding = calls
        .iter()
        .position(|it| it.request.to_string().contains("workloadIdentityUser"))
        .unwrap();
    assert!(
        calls[..binding]
            .iter()
            .any(|it| it.path.ends_with("/clusters/minimal") && it.response["status"] == "RUNNING")
    );

    let refused = |it: &&Call| {
        it.method == "PATCH" && it.path.contains("/kueue.x-k8s.io/") && it.status >= 500
    };
    let refused: Vec<&Call> = calls.iter().filter(refused).collect();
    assert!(
        !refused.is_empty()
            && refused.iter().all(|it| it.query.as_ref().unwrap().contains("dryRun"))
    );
}

#[test]
fn a_private_control_plane_is_reached_by_dns_and_its_allow_list_is_never_widened() {
    let cloud = Cloud::embedded();
    cloud.deploy(
        &with(json!({"cluster": {"authorizedNetworks": ["10.1.0.0/16"]}, "kueue": {}})),
        &[],
    );
    let cluster = cloud.google(
        Method::GET,
        "container/v1/projects/acme-ml/locations/us-central1/clusters/minimal",
        None,
    );
    let ip = &cluster["controlPlaneEndpointsConfig"]["ipEndpointsConfig"];
    assert_ne!(ip["enablePublicEndpoint"], true);
    assert_eq!(ip["authorizedNetworksConfig"]["cidrBlocks"], json!([{"cidrBlock": "10.1.0.0/16"}]));
}

#[test]
fn a_gpu_queue_admits_a_job_that_also_asks_for_cores() {
    let (cloud, mut spec) = (Cloud::embedded(), gpus(1));
    spec["kueue"] = json!({});
    cloud.deploy(&spec, &[]);
    let kube = cloud.kube("minimal");
    kube.run_job("minimal", "train", json!({"nvidia.com/gpu": 1, "memory": "1Gi"}), None);
    let workload = &kube.items("/apis/kueue.x-k8s.io/v1beta2/workloads")[0];
    let flavors =
        json!({"cpu": "minimal.l4", "memory": "minimal.l4", "nvidia.com/gpu": "minimal.l4"});
    assert_eq!(workload["status"]["admission"]["podSetAssignments"][0]["flavors"], flavors);
}

#[test]
fn iap_uses_googles_own_client_and_no_retired_api() {
    let cloud = Cloud::embedded();
    let iap = json!({"domain": "ray.example.com", "members": ["user:a@example.com"]});
    cloud.deploy(
        &with(json!({"ray": [{"name": "main", "head": {"cpu": 1, "memory": "2Gi"}, "iap": iap}]})),
        &[],
    );
    let config = &cloud.kube("minimal").items("/apis/cloud.google.com/v1/backendconfigs")[0];
    assert_eq!(config["spec"]["iap"], json!({"enabled": true}));
    assert!(cloud.calls().iter().all(|it| !it.path.contains("/brands")));
}

#[test]
fn an_existing_clusters_prerequisites_are_checked_before_any_write() {
    let cloud = Cloud::embedded();
    cloud.deploy(&with(json!({})), &[]);
    let guest = with(
        json!({"name": "guest", "cluster": {"name": "minimal", "existing": true}, "ray": [{"name": "main"}]}),
    );
    let writes = cloud.writes_during(|| {
        fails(&cloud, &guest, &["lacks the Ray operator", "RayOperator=ENABLED"])
    });
    assert!(writes.is_empty(), "{writes:#?}");
}

#[test]
fn crds_are_applied_on_the_server_and_the_addons_are_left_alone() {
    let cloud = Cloud::embedded();
    let writes = cloud.writes_during(|| drop(cloud.deploy(&spec("examples/ray-kueue.yaml"), &[])));
    let crds: Vec<&Call> =
        writes.iter().filter(|it| it.path.contains("/customresourcedefinitions")).collect();
    let is_ours =
        |path: &str| [".kueue.x-k8s.io", ".jobset.x-k8s.io"].iter().any(|it| path.ends_with(it));
    assert!(!crds.is_empty() && crds.iter().all(|it| it.method == "PATCH" && is_ours(&it.path)));
    let stored =
        cloud.kube("ray-kueue").items("/apis/apiextensions.k8s.io/v1/customresourcedefinitions");
    assert!(!json!(stored).to_string().contains("last-applied-configuration"));
}

#[test]
fn the_real_service_finishes_on_sweeps_alone() {
    let cloud = Cloud::embedded();
    let _service = cloud.serve();
    cloud.fault(json!({"api": "cloudtasks", "path": ".", "status": 403, "times": 100_000}));
    cloud.fault(json!({"api": "pubsub", "path": ".", "status": 403, "times": 100_000}));
    let post =
        |path| crate::harness::send(cloud.to_service(Method::POST, path).json(&gpus(1))).unwrap().0;
    assert_eq!(post("/v1/requests"), 503);
    eventually("the sweeps to finish it", || {
        assert_eq!(post("/v1/sweep"), 200);
        (cloud.json(&["status", "minimal"])["phase"] == "ready").then_some(())
    });
    cloud.calm();
}

#[test]
fn an_update_or_destroy_in_mid_flight_takes_over() {
    let cloud = Cloud::embedded();
    let _service = cloud.serve();
    let topic = ["--topic", &cloud.env["KEELWAY_REQUEST_TOPIC"]];
    let send = |spec: &Value| {
        cloud.json(
            &[&["deploy", cloud.write("spec.json", spec), "--yes", "--no-wait"], &topic[..]]
                .concat(),
        )
    };
    cloud.fault(json!({"busy": {"cluster": "minimal", "seconds": 200}}));
    send(&gpus(1));
    eventually("the pool", || cloud.has("/nodePools/l4").then_some(()));
    let mut larger = gpus(1);
    larger["nodePools"][0]["machineType"] = json!("g2-standard-48");
    cloud.deploy(&larger, &[&topic[..], &["--allow-replace", "pool/l4"]].concat());
    cloud.assert_no_changes(&larger);

    larger["kueue"] = json!({});
    send(&larger);
    assert_eq!(
        cloud.json(&[&["destroy", "minimal", "--yes"], &topic[..]].concat())["phase"],
        "destroyed"
    );
    assert!(cloud.inventory().is_empty());
}

#[test]
fn two_deployments_come_and_go_in_one_project_at_the_same_time() {
    let cloud = Cloud::embedded();
    let specs = ["one", "two"].map(|name| with(json!({"name": name, "kueue": {}})));
    let files = [cloud.write("one.json", &specs[0]), cloud.write("two.json", &specs[1])];
    for mut deploy in files.map(|it| cloud.start(&["deploy", it, "--yes"])) {
        deploy.wait().exits(0);
    }
    specs.iter().for_each(|it| cloud.assert_no_changes(it));
    for mut destroy in ["one", "two"].map(|it| cloud.start(&["destroy", it, "--yes"])) {
        destroy.wait().exits(0);
    }
    assert!(cloud.inventory().is_empty());
}
