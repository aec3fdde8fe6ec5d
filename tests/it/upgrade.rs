//! Deployments that the released build made, with the sandbox's world as that build left it.

use serde_json::{Value, json};

use crate::harness::{Cloud, Shell, actions, repo, text};

const FIXTURE: &str = "tests/records/format-1-live";

fn released() -> (Cloud, Shell) {
    let shell = Shell::new();
    let world = std::fs::read(repo(&format!("{FIXTURE}/sandbox.json"))).unwrap();
    for (name, content) in serde_json::from_slice::<serde_json::Map<_, _>>(&world).unwrap() {
        let path = shell.path("cloud").join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content.to_string()).unwrap();
    }
    shell.start_program("cp", &["-R", &repo(&format!("{FIXTURE}/state")), "state"]).wait().exits(0);
    // The sandbox's stand-in for Kueue's release has changed since, which a real release does not.
    std::fs::remove_dir_all(shell.path("state/bundles")).unwrap();
    let cloud = Cloud::in_shell(shell, &[]);
    let shell = cloud.with("KEELWAY_STATE", "state");
    (cloud, shell)
}

/// Plans it, deploys it with one more node, and destroys it. Returns the first plan's actions.
fn change_and_destroy(cloud: &Cloud, shell: &Shell, name: &str) -> Vec<String> {
    let mut spec = shell.json(&["get", name]);
    spec["deletionProtection"] = json!(false);
    spec["nodePools"][0]["nodes"] = json!(1);
    let planned = actions(&shell.json(&["plan", shell.write("spec.json", &spec)]));
    spec["nodePools"][0]["nodes"] = json!(2);
    let before = cloud.inventory();
    let writes = cloud.writes_during(|| {
        assert_eq!(
            shell.json(&["deploy", shell.write("spec.json", &spec), "--yes"])["phase"],
            "ready"
        );
    });
    let deletes =
        writes.iter().filter(|call| call.method == "DELETE" && !call.path.contains("probe"));
    assert_eq!(deletes.map(|call| &call.path).collect::<Vec<_>>(), [""; 0], "{name}");
    assert!(before.is_subset(&cloud.inventory()), "{name}");
    shell.keelway(&["plan", "spec.json", "--check"]).exits(0);
    let record =
        std::fs::read(shell.path(&format!("state/deployments/acme-ml/{name}.json"))).unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&record).unwrap()["format"], 2);
    assert_eq!(shell.json(&["destroy", name, "--yes", "--delete-data"])["phase"], "destroyed");
    planned
}

#[test]
fn each_is_planned_changed_and_destroyed_with_nothing_replaced() {
    let (cloud, shell) = released();
    let outcomes =
        ["ready", "half-way", "failed", "refused", "destroying", "destroyed"].map(|name| {
            let status = shell.json(&["status", name]);
            json!([status["outcome"], status["appliedRevision"]])
        });
    assert_eq!(
        json!(outcomes),
        json!([
            ["ready", 1],
            [null, 1],
            ["failed", 1],
            ["failed", 2],
            ["failed", 2],
            ["destroyed", 2]
        ])
    );
    shell.keelway(&["drift", "ready"]).exits(0);
    shell.keelway(&["destroy", "waiting", "--yes"]).exits(1).says(&["deletionProtection"]);
    let resumed = shell.json(&["retry", "waiting"]);
    assert_eq!(json!([resumed["phase"], resumed["deletionProtection"]]), json!(["ready", true]));
    assert_eq!(shell.json(&["retry", "destroying"])["kept"], json!(["bucket/acme-ml-destroying"]));
    shell.json(&["destroy", "destroying", "--yes", "--delete-data"]);

    for name in ["ready", "refused"] {
        let planned = change_and_destroy(&cloud, &shell, name);
        // What keeps teams apart, what Kueue and Ray are given since, and what jobs need.
        let made = [
            "admission-policy",
            "network-policy/",
            "logs/",
            "grant/",
            "local-queue/vision.default",
            "jobset/",
            "config-map/",
            "cluster-role",
        ];
        let edited =
            ["spec/refused", "cluster/", "team/", "kueue/", "flavor/", "cluster-queue/", "ray/"];
        let is_among = |line: &str, action, kinds: &[&str]| {
            kinds.iter().any(|kind| line.starts_with(&format!("{action} {kind}")))
        };
        let is_expected =
            |line: &String| is_among(line, "create", &made) || is_among(line, "update", &edited);
        assert!(planned.iter().all(is_expected), "{name}: {planned:?}");
    }
    for name in ["half-way", "failed", "waiting", "destroyed"] {
        let planned = change_and_destroy(&cloud, &shell, name);
        let adds = |line: &String| line.starts_with("create") || line.starts_with("update");
        assert!(planned.iter().all(adds), "{name}: {planned:?}");
        assert!(!planned.contains(&"create filestore/home".to_owned()), "{planned:?}");
    }
    assert_eq!(cloud.inventory(), Default::default());
}

#[test]
fn a_keep_that_was_waiting_its_turn_outlasts_a_destroy() {
    let (cloud, shell) = released();
    let path = shell.path("state/deployments/acme-ml/failed.json");
    let read = |path| serde_json::from_slice::<Value>(&std::fs::read(path).unwrap()).unwrap();
    let mut record = read(path.clone());
    record["next"] = read(shell.path("state/deployments/acme-ml/waiting.json"))["next"].take();
    record["next"]["ask"]["spec"] = record["spec"].clone();
    record["spec"]["storage"]["buckets"][0]["onDestroy"] = json!("delete");
    record["inventory"]["bucket/acme-ml-failed"]["retention"] = json!("delete");
    std::fs::write(path, record.to_string()).unwrap();
    assert_eq!(
        shell.json(&["destroy", "failed", "--yes"])["kept"],
        json!(["bucket/acme-ml-failed"])
    );
    assert!(cloud.has("/acme-ml-failed"));
}

#[test]
fn its_own_file_lifts_the_protection_of_one_that_fails_preflight() {
    let (cloud, shell) = released();
    let path = shell.path("state/deployments/acme-ml/ready.json");
    let mut record: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
    let mut file = record["spec"].clone();
    file["nodePools"][0].as_object_mut().unwrap().remove("secureBoot").unwrap();
    record["spec"]["deletionProtection"] = json!(true);
    std::fs::write(path, record.to_string()).unwrap();
    shell.keelway(&["destroy", "ready", "--yes"]).exits(1).says(&["deletionProtection"]);
    cloud.fault(json!({"billing": false}));
    shell.keelway(&["deploy", shell.write("spec.json", &file), "--yes"]).exits(1);
    assert_eq!(shell.json(&["status", "ready"])["deletionProtection"], false);
}

#[test]
fn a_pod_range_that_gke_chose_stays_until_a_gpu_network_needs_its_addresses() {
    let (_cloud, shell) = released();
    let mut spec = shell.json(&["get", "ready"]);
    let pool = json!({"name": "h100", "machineType": "a3-megagpu-8g", "nodes": 1});
    spec["nodePools"].as_array_mut().unwrap().push(pool);
    let plan = shell.keelway(&["plan", shell.write("spec.json", &spec)]);
    plan.exits(1).says(&["pod range 10.4.0.0/14 overlaps 10.4.0.0/19", "cluster.podRange"]);

    spec["network"]["secondaryRanges"] = json!([{"name": "pods", "cidr": "10.64.0.0/14"}]);
    spec["cluster"]["podRange"] = json!("pods");
    let plan = ["plan", shell.write("spec.json", &spec), "--allow-replace", "cluster/ready"];
    shell.keelway(&plan).exits(0);
}

#[test]
fn a_running_head_is_kept_and_warned_of_when_it_could_land_on_spot() {
    let (_cloud, shell) = released();
    let mut spec = shell.json(&["get", "ready"]);
    let cheap = json!({"name": "cheap", "machineType": "n2-standard-16", "capacity": ["spot"]});
    spec["nodePools"].as_array_mut().unwrap().push(cheap);
    spec["ray"][0]["head"]["fuseSidecar"] =
        json!({"cpu": 1, "memory": "2Gi", "ephemeralStorage": "3Gi"});
    let plan = shell.json(&["plan", shell.write("spec.json", &spec)]);
    let ray =
        plan["changes"].as_array().unwrap().iter().find(|item| item["resource"] == "ray/main");
    let mut changes = ray.unwrap()["changes"].as_array().unwrap().iter();
    let is_for_later_pods = |change: &Value| {
        text(&change["field"]).starts_with("spec.autoscalerOptions")
            && change["impact"] == "in-place"
    };
    assert!(changes.all(is_for_later_pods), "{plan:#}");
    let warnings = plan["warnings"].to_string();
    assert!(warnings.contains("head can still land on Spot"), "{warnings}");
    assert!(warnings.contains("without their `fuseSidecar` limits"), "{warnings}");
}
