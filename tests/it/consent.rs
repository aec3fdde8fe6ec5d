//! What is done is what was agreed to.

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Cloud, Prompt, Shell, actions, event, eventually, spec, text, with};

fn with_buckets(buckets: Value) -> Value {
    with(json!({"storage": {"buckets": buckets}}))
}

fn gpus(nodes: u32) -> Value {
    let pool = json!({"name": "l4", "machineType": "g2-standard-24", "zones": ["us-central1-a"], "nodes": nodes});
    with(json!({"nodePools": [pool]}))
}

/// A GPU pod with no owner and no queue, once it runs.
fn run_notebook(cloud: &Cloud, name: &str) {
    let container =
        json!({"name": "main", "image": "busybox", "resources": {"limits": {"nvidia.com/gpu": 1}}});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": {
        "containers": [container], "tolerations": [{"key": "nvidia.com/gpu", "operator": "Exists"}],
    }});
    let (kube, pods) = (cloud.kube("minimal"), "/api/v1/namespaces/default/pods");
    kube.change(Method::POST, pods, Some(&pod));
    eventually("the pod", || {
        (kube.get(&format!("{pods}/{name}"))?["status"]["phase"] == "Running").then_some(())
    });
}

fn was_resized(cloud: &Cloud) -> bool {
    cloud.calls().iter().any(|call| call.path.ends_with(":setSize"))
}

/// Each as `KIND/NAME FIELD: FROM -> TO`.
fn changes(plan: &Value) -> Vec<String> {
    let lines = plan["changes"].as_array().unwrap().iter().flat_map(|item| {
        item["changes"].as_array().unwrap().iter().map(|change| {
            let (resource, field) = (text(&item["resource"]), text(&change["field"]));
            format!("{resource} {field}: {} -> {}", change["from"], change["to"])
        })
    });
    lines.collect()
}

/// As a command that was killed among its calls leaves it, with the record in the folder `state`.
fn leave_a_lease(cloud: &Cloud, spec: &Value) {
    let shell = cloud.with("KEELWAY_STATE", "state");
    shell.json(&["deploy", shell.write("spec.json", spec), "--yes"]);
    shell.json(&["stage", "apis", "spec.json"]);
    let path = cloud.path("state/deployments/acme-ml/minimal.json");
    let mut record: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
    record["stages"]["preflight"]["leasedUntil"] =
        json!(chrono::Utc::now() + chrono::TimeDelta::seconds(12));
    std::fs::write(path, record.to_string()).unwrap();
}

/// Sends a deploy that has to wait its turn, and stops following it.
fn queue(cloud: &Cloud, spec: &Value) {
    let shell = cloud.with("KEELWAY_STATE", "state");
    let mut deploy = shell.start(&["deploy", shell.write("queued.json", spec), "--yes"]);
    let status = eventually("its admission", || {
        Some(shell.json(&["status", "minimal"])).filter(|status| status["requestedRevision"] == 3)
    });
    assert_eq!(status["revision"], 2, "it was meant to wait");
    deploy.signal("KILL");
    deploy.wait();
}

#[test]
fn a_protection_that_waits_its_turn_already_holds() {
    let cloud = Cloud::embedded();
    let mut spec = with_buckets(json!([{"name": "acme-ml-scratch", "onDestroy": "delete"}]));
    leave_a_lease(&cloud, &spec);
    spec["deletionProtection"] = json!(true);
    queue(&cloud, &spec);
    let destroy = cloud.keelway(&["destroy", "minimal", "--yes", "--state", "state"]);
    destroy.exits(1).says(&["deletionProtection"]);
    assert!(cloud.has("/acme-ml-scratch") && cloud.has("/clusters/minimal"));
}

#[test]
fn an_on_destroy_keep_holds_although_a_destroy_overtakes_it() {
    let cloud = Cloud::embedded();
    leave_a_lease(&cloud, &with_buckets(json!([{"name": "acme-ml-runs", "onDestroy": "delete"}])));
    queue(&cloud, &with_buckets(json!([{"name": "acme-ml-runs"}])));
    let status = cloud.json(&["destroy", "minimal", "--yes", "--state", "state"]);
    assert_eq!(status["receipt"]["kept"], json!(["bucket/acme-ml-runs"]));
    assert!(cloud.has("/acme-ml-runs"));
}

#[test]
fn an_edit_that_preflight_refuses_changes_nothing() {
    let (cloud, mut applied) = (Cloud::embedded(), gpus(1));
    applied["deletionProtection"] = json!(true);
    applied["storage"] = json!({"buckets": [{"name": "acme-ml-runs"}]});
    cloud.deploy(&applied, &[]);
    let before = cloud.json(&["get", "minimal"]);
    cloud
        .fault(json!({"quota": {"region": "us-central1", "metric": "NVIDIA_L4_GPUS", "limit": 4}}));
    let mut edit = gpus(8);
    edit["storage"] = json!({"buckets": [{"name": "acme-ml-runs", "onDestroy": "delete"}]});
    let file = cloud.write("edit.json", &edit);
    cloud.json(&["stage", "apis", file]);
    assert_eq!(cloud.json(&["get", "minimal"]), before);
    cloud.keelway(&["drift", "minimal", "--repair"]).exits(1).says(&["is deploying"]);
    cloud.keelway(&["stage", "preflight", file]).exits(1).says(&["Revision 1 still applies"]);

    let status = cloud.json(&["status", "minimal"]);
    let [outcome, requested, kept] =
        ["outcome", "requestedRevision", "appliedRevision"].map(|field| &status[field]);
    assert_eq!(json!([outcome, requested, kept]), json!(["refused", 2, 1]));
    assert_eq!(cloud.json(&["get", "minimal"]), before);
    cloud.keelway(&["drift", "minimal"]).exits(0);
    cloud.assert_no_changes(&applied);
    cloud.keelway(&["destroy", "minimal", "--yes"]).exits(1).says(&["deletionProtection"]);

    let router = "compute/compute/v1/projects/acme-ml/regions/us-central1/routers/minimal-nat";
    cloud.google(Method::DELETE, router, None);
    eventually("the router to go", || (!cloud.has("/routers/minimal-nat")).then_some(()));
    assert_eq!(cloud.json(&["drift", "minimal", "--repair"])["phase"], "ready");
    assert!(cloud.has("/routers/minimal-nat") && !was_resized(&cloud));
    assert_eq!(cloud.json(&["get", "minimal"]), before);
}

#[test]
fn what_a_refused_edit_would_protect_is_lifted_by_a_deploy_and_not_by_a_repair() {
    let (cloud, mut applied) = (Cloud::embedded(), gpus(1));
    applied["storage"] = json!({"buckets": [{"name": "acme-ml-runs", "onDestroy": "delete"}]});
    cloud.deploy(&applied, &[]);
    cloud
        .fault(json!({"quota": {"region": "us-central1", "metric": "NVIDIA_L4_GPUS", "limit": 4}}));
    let mut edit = gpus(8);
    edit["deletionProtection"] = json!(true);
    edit["storage"] = json!({"buckets": [{"name": "acme-ml-runs"}]});
    cloud.json(&["stage", "apis", cloud.write("edit.json", &edit)]);
    cloud.keelway(&["stage", "preflight", "edit.json"]).exits(1);
    let router = "compute/compute/v1/projects/acme-ml/regions/us-central1/routers/minimal-nat";
    cloud.google(Method::DELETE, router, None);
    eventually("the router to go", || (!cloud.has("/routers/minimal-nat")).then_some(()));
    assert_eq!(cloud.json(&["drift", "minimal", "--repair"])["deletionProtection"], true);

    assert_eq!(
        changes(&cloud.json(&["plan", cloud.write("spec.json", &applied)])),
        [
            r#"bucket/acme-ml-runs onDestroy: "keep" -> "delete""#,
            "spec/minimal deletionProtection: true -> false"
        ]
    );
    assert_eq!(cloud.deploy(&applied, &[])["deletionProtection"], false);
    cloud.json(&["destroy", "minimal", "--yes"]);
    assert!(cloud.inventory().is_empty());
}

#[test]
fn every_change_that_decides_a_later_deletion_is_a_line_beside_the_others() {
    let (cloud, mut spec) = (Cloud::embedded(), with_buckets(json!([{"name": "acme-ml-runs"}])));
    let topic = ["--topic", &cloud.env["KEELWAY_REQUEST_TOPIC"]];
    let plan = |spec: &Value| {
        cloud.json(&[&["plan", cloud.write("spec.json", spec)][..], &topic].concat())
    };
    spec["deletionProtection"] = json!(true);
    assert_eq!(changes(&plan(&spec)), ["spec/minimal deletionProtection: false -> true"]);
    cloud.deploy(&spec, &[]);

    spec["deletionProtection"] = json!(false);
    spec["expiry"] = json!({"after": "72h"});
    spec["storage"]["buckets"] = json!([
        {"name": "acme-ml-runs", "onDestroy": "delete"},
        {"name": "acme-ml-new", "onDestroy": "delete"},
    ]);
    let plan = plan(&spec);
    assert!(actions(&plan).contains(&"create bucket/acme-ml-new".to_owned()));
    assert_eq!(
        changes(&plan),
        [
            r#"bucket/acme-ml-new onDestroy: "keep" -> "delete""#,
            r#"bucket/acme-ml-runs onDestroy: "keep" -> "delete""#,
            "spec/minimal deletionProtection: true -> false",
            r#"spec/minimal expiry: null -> {"after":"72h"}"#,
        ]
    );
}

#[test]
fn a_yes_to_a_destroy_does_not_cover_a_bucket_that_came_meanwhile() {
    let cloud = Cloud::embedded();
    cloud.deploy(&with_buckets(json!([{"name": "acme-ml-first"}])), &[]);
    let destroy = ["destroy", "minimal", "--delete-data"];
    let prompt = Prompt::open(&cloud, &destroy);
    cloud
        .deploy(&with_buckets(json!([{"name": "acme-ml-first"}, {"name": "acme-ml-second"}])), &[]);
    let writes = cloud.writes_during(|| assert!(prompt.answer("y", 1).contains("plan again")));
    assert!(writes.is_empty(), "{writes:#?}");

    let prompt = Prompt::open(&cloud, &destroy);
    assert!(prompt.screen().contains("bucket/acme-ml-second"));
    prompt.answer("y", 0);
    assert!(cloud.inventory().is_empty());
}

#[test]
fn the_plan_of_a_destroy_shows_what_a_deploy_under_way_has_yet_to_make() {
    let cloud = Cloud::embedded();
    let file = cloud.write("spec.json", with_buckets(json!([{"name": "acme-ml-late"}])));
    cloud.json(&["stage", "apis", file]);
    let screen = Prompt::open(&cloud, &["destroy", "minimal", "--delete-data"]).answer("n", 1);
    assert!(screen.contains("delete   bucket/acme-ml-late  (if the deploy under way"), "{screen}");
}

#[test]
fn the_plan_of_a_destroy_does_not_promise_to_keep_what_a_deploy_under_way_gives_up() {
    let cloud = Cloud::embedded();
    cloud.deploy(&with_buckets(json!([{"name": "acme-ml-runs"}])), &[]);
    let edit = with_buckets(json!([{"name": "acme-ml-runs", "onDestroy": "delete"}]));
    cloud.json(&["stage", "apis", cloud.write("spec.json", edit)]);
    let screen = Prompt::open(&cloud, &["destroy", "minimal"]).answer("y", 0);
    assert!(screen.contains("delete   bucket/acme-ml-runs  (if the deploy under way"), "{screen}");
    assert!(cloud.has("/acme-ml-runs"), "that deploy was never applied");
}

#[test]
fn stopping_running_work_takes_consent_that_yes_does_not_give() {
    let cloud = Cloud::embedded();
    cloud.deploy(&gpus(3), &[]);
    run_notebook(&cloud, "notebook");
    let file = cloud.write("fewer.json", gpus(2));
    let plan = cloud.json(&["plan", file]);
    assert_eq!(
        plan["interruptions"],
        json!([{"what": "Pod default/notebook", "cause": "pool/l4"}])
    );
    let refusal = ["would stop Pod default/notebook", "--allow-interrupt"];
    cloud.keelway(&["deploy", file, "--yes"]).exits(1).says(&refusal);
    cloud.json(&["stage", "apis", file]);
    cloud.keelway(&["stage", "preflight", file]).exits(1).says(&refusal);
    cloud.keelway(&["retry", "minimal"]).exits(1).says(&refusal);
    let _service = cloud.serve();
    cloud.publish(event("unasked", "deploy"), json!({"spec": gpus(2)}));
    assert_eq!(cloud.ended("minimal", 3)["outcome"], "refused");
    assert!(!was_resized(&cloud));

    cloud.publish(event("asked", "deploy"), json!({"spec": gpus(2), "allowInterrupt": true}));
    assert_eq!(cloud.ended("minimal", 4)["outcome"], "ready");
    run_notebook(&cloud, "another");
    cloud.deploy(&gpus(1), &["--allow-interrupt"]);
    cloud.assert_no_changes(&gpus(1));
}

#[test]
fn a_yes_covers_the_work_that_was_listed_and_no_other() {
    let cloud = Cloud::embedded();
    cloud.deploy(&gpus(2), &[]);
    let _service = cloud.serve();
    run_notebook(&cloud, "first");
    let file = cloud.write("fewer.json", gpus(1));
    let deploy = ["deploy", file, "--topic", &cloud.env["KEELWAY_REQUEST_TOPIC"]];
    let prompts = [Prompt::open(&cloud, &deploy), Prompt::open(&cloud, &["destroy", "minimal"])];
    run_notebook(&cloud, "second");
    for prompt in prompts {
        assert!(prompt.screen().contains("Pod default/first"));
        assert!(prompt.answer("y", 1).contains("would now also interrupt Pod default/second"));
    }
    assert!(!was_resized(&cloud));
    Prompt::open(&cloud, &deploy).answer("y", 0);
    cloud.assert_no_changes(&gpus(1));
}

#[test]
fn work_that_starts_after_preflight_is_not_stopped() {
    let cloud = Cloud::embedded();
    cloud.deploy(&gpus(3), &[]);
    // With nothing running, it takes no consent.
    cloud.deploy(&gpus(2), &[]);
    let file = cloud.write("fewer.json", gpus(1));
    let up_to_the_pools = |shell: &Shell| {
        for stage in ["apis", "preflight", "network", "fabric", "accounts", "cluster"] {
            shell.json(&["stage", stage, file]);
        }
    };
    up_to_the_pools(&cloud);
    run_notebook(&cloud, "late");
    let writes = cloud.writes_during(|| {
        cloud.keelway(&["stage", "node-pools", file]).exits(1).says(&["Pod default/late"]);
    });
    assert!(writes.is_empty(), "{writes:#?}");

    // As the build file passes its substitution on.
    let build = spec("infra/cloudbuild-stages.yaml");
    let (variable, value) = text(&build["steps"][0]["env"][0]).split_once('=').unwrap();
    assert_eq!(
        (value, text(&build["substitutions"]["_ALLOW_INTERRUPT"])),
        ("${_ALLOW_INTERRUPT}", "false")
    );
    cloud
        .with(variable, "maybe")
        .keelway(&["stage", "apis", file])
        .exits(2)
        .says(&["true or false"]);
    up_to_the_pools(&cloud.with(variable, "true"));
    cloud.json(&["stage", "node-pools", file]);
}

#[test]
fn a_cluster_that_does_not_say_what_runs_counts_as_busy() {
    let cloud = Cloud::embedded();
    cloud.deploy(&gpus(2), &[]);
    cloud.fault(json!({"path": "/api/v1/pods$", "status": 503, "times": 1000}));
    let refused = cloud.keelway(&["deploy", cloud.write("fewer.json", gpus(1)), "--yes"]);
    refused.exits(1).says(&["could not check what is running", "--allow-interrupt"]);
    assert!(!was_resized(&cloud));
    cloud.deploy(&gpus(1), &["--allow-interrupt"]);
}

#[test]
fn deletion_protection_beats_every_edit_that_deletes_the_cluster() {
    let (cloud, mut spec) = (Cloud::embedded(), with(json!({"deletionProtection": true})));
    cloud.deploy(&spec, &[]);
    let (mut moved, mut renamed) = (spec.clone(), spec.clone());
    moved["location"] = json!("us-central1-a");
    renamed["cluster"] = json!({"name": "other"});
    let mut unprotected = moved.clone();
    unprotected["deletionProtection"] = json!(false);
    let consent = ["--allow-replace", "cluster/minimal", "--allow-delete", "cluster/minimal"];
    let writes = cloud.writes_during(|| {
        for edit in [&moved, &renamed, &unprotected] {
            let deploy = ["deploy", cloud.write("edit.json", edit), "--yes"];
            let refused = cloud.keelway(&[&deploy[..], &consent].concat()).exits(1);
            refused.says(&[
                "cluster/minimal: the change would delete it, and it has deletionProtection",
            ]);
        }
    });
    assert!(writes.is_empty(), "{writes:#?}");

    spec["deletionProtection"] = json!(false);
    cloud.deploy(&spec, &[]);
    cloud.deploy(&unprotected, &consent);
}

#[test]
fn a_reservation_that_can_never_serve_is_refused_and_a_full_one_falls_back() {
    let cloud = Cloud::embedded();
    cloud.reserve("acme-ml/us-central1-a/small", "g2-standard-24", 1, None);
    cloud.reserve("acme-ml/us-central1-a/large", "g2-standard-48", 2, None);
    let pool = |capacity: Value| {
        let mut spec = gpus(2);
        spec["nodePools"][0]["capacity"] = capacity;
        spec
    };
    let typo = json!({"reservation": "typo"});
    for (capacity, reason) in [
        (json!([typo, "spot"]), "reservation typo is in none of the pool's zones"),
        (json!(["spot", typo]), "reservation typo is in none of the pool's zones"),
        (json!([{"reservation": "large"}, "spot"]), "reservation large is for another machine"),
    ] {
        let file = cloud.write("spec.json", pool(capacity));
        cloud.keelway(&["deploy", file, "--yes"]).exits(1).says(&[reason]);
        assert!(!cloud.has("/clusters/minimal"));
    }
    // Where preflight may not read it, GKE's answer counts.
    cloud.fault(json!({"deny": "compute.reservations.get"}));
    let unread =
        cloud.keelway(&["deploy", cloud.write("spec.json", pool(json!([typo, "spot"]))), "--yes"]);
    unread.exits(1).says(&["reservation typo is in none of the pool's zones"]);
    assert!(!cloud.has("/nodePools/l4"));
    cloud.calm();

    let status = cloud.deploy(&pool(json!([{"reservation": "small"}, "spot"])), &[]);
    assert_eq!(status["pools"]["l4"]["obtained"]["capacity"], "spot");
    assert_eq!(status["pools"]["l4"]["attempts"][0]["outcome"], "skipped");

    let mut larger = pool(json!([{"reservation": "small"}, "spot"]));
    larger["nodePools"][0]["machineType"] = json!("g2-standard-48");
    let plan = ["plan", cloud.write("spec.json", larger), "--allow-replace", "pool/l4"];
    cloud.keelway(&plan).exits(1).says(&["reservation small is for another machine"]);
}
