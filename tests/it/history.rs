//! Going back, moving a record, and losing one.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{Cloud, Shell, spec, text, with};

fn sized(max: u32) -> Value {
    with(
        json!({"nodePools": [{"name": "cpu", "machineType": "e2-standard-4", "nodes": {"min": 1, "max": max}}]}),
    )
}

fn deploy(shell: &Shell, spec: &Value) -> Value {
    shell.json(&["deploy", shell.write("keelway.yaml", spec), "--yes"])
}

fn record(cloud: &Cloud, folder: &str, name: &str) -> std::path::PathBuf {
    cloud.path(&format!("{folder}/deployments/acme-ml/{name}.json"))
}

#[test]
fn a_deployment_is_changed_rolled_back_moved_lost_recovered_and_destroyed() {
    let cloud = Cloud::embedded();
    let laptop = cloud.with("KEELWAY_STATE", "laptop").with("USER", "dev");
    deploy(&laptop, &sized(2));
    laptop.keelway(&["rollback", "minimal", "--yes"]).exits(2).says(&["no earlier revision"]);
    let mut more = sized(3);
    more["nodePools"]
        .as_array_mut()
        .unwrap()
        .push(json!({"name": "l4", "machineType": "g2-standard-4"}));
    deploy(&laptop, &more);

    laptop.keelway(&["rollback", "minimal", "--yes"]).exits(1).says(&["--allow-delete pool/l4"]);
    let back = laptop.json(&["rollback", "minimal", "--yes", "--allow-delete", "pool/l4"]);
    assert_eq!(json!([back["revision"], back["phase"]]), json!([3, "ready"]));
    assert_eq!(
        laptop.json(&["get", "minimal"]),
        laptop.json(&["get", "minimal", "--revision", "1"])
    );
    laptop.keelway(&["get", "minimal", "--revision", "7"]).exits(2).says(&["keelway history"]);

    let (bucket, topic) = (&cloud.env["KEELWAY_STATE"], &cloud.env["KEELWAY_REQUEST_TOPIC"]);
    let moving = ["move", "minimal", "--to", bucket, "--topic", topic];
    laptop.keelway(&moving).exits(0).says(&["is now in"]);
    laptop.keelway(&moving).exits(0);
    laptop.keelway(&["destroy", "minimal", "--yes"]).exits(1).says(&["has moved to", bucket]);
    laptop.keelway(&["recover", "keelway.yaml", "--yes"]).exits(1).says(&["has moved to"]);
    let service = cloud.serve();
    assert_eq!(cloud.deploy(&sized(4), &["--topic", topic])["driver"], "service");
    drop(service);
    let history = cloud.json(&["history", "minimal"])["revisions"].take();
    let row = |it: &Value| {
        json!([it["revision"], it["outcome"], it["changes"].as_array().unwrap().len()])
    };
    assert_eq!(
        json!(Vec::from_iter(history.as_array().unwrap().iter().map(row))),
        json!([[1, "ready", 0], [2, "ready", 2], [3, "ready", 2], [4, "ready", 1]])
    );
    cloud.keelway(&["history", "minimal"]).says(&["dev", "nodePools[cpu].nodes.max: 2 -> 4"]);

    // The marks name the laptop's folder, whose pointer leads to a record that is whole.
    let other = cloud.with("KEELWAY_STATE", "other");
    other.keelway(&["recover", "spec.json", "--yes"]).exits(2).says(&["is not lost", bucket]);
    let object = format!("storage/v1/b/{}/o/deployments%2Facme-ml%2Fminimal.json", &bucket[5..]);
    let uid = cloud.json(&["status", "minimal"])["uid"].take();
    cloud.google(reqwest::Method::DELETE, &object, None);
    let writes = cloud.writes_during(|| {
        let found = cloud.json(&["recover", "spec.json", "--yes"]);
        assert_eq!(
            json!([found["phase"], found["uid"], found["revision"]]),
            json!(["ready", uid, 5])
        );
    });
    assert!(writes.is_empty(), "{writes:#?}");
    cloud.keelway(&["recover", "spec.json", "--yes"]).exits(1).says(&["nothing to recover"]);
    cloud.assert_no_changes(&sized(4));
    cloud.destroy("minimal");
    assert_eq!(cloud.inventory(), Default::default());
}

/// Each entry with its class, and what preflight chose.
fn substance(path: &std::path::Path) -> Value {
    let record: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    let entries = record["inventory"].as_object().unwrap().iter();
    // Nothing tells who granted a person a role in the project.
    let entries =
        entries.filter(|(id, _)| !id.starts_with("grant/project/container.clusterViewer"));
    let classes = Vec::from_iter(entries.map(|(id, it)| format!("{id} {}", text(&it["class"]))));
    json!([classes, record["uid"], record["choices"]["zones"], record["outputs"]])
}

#[test]
fn a_damaged_record_is_rebuilt_as_it_was() {
    for example in ["teams", "nemo"] {
        let cloud = Cloud::embedded();
        let (shell, spec) =
            (cloud.with("KEELWAY_STATE", "state"), spec(&format!("examples/{example}.yaml")));
        let name = text(&deploy(&shell, &spec)["name"]).to_owned();
        let path = record(&cloud, "state", &name);
        let before = substance(&path);
        fs::write(&path, "{\"format\": 2, \"uid").unwrap();
        shell.keelway(&["status", &name]).exits(1).says(&["keelway recover"]);
        let ended =
            shell.keelway(&["recover", "keelway.yaml", "--yes"]).exits(0).says(&["is kept as"]);
        assert!(!ended.stdout.contains("differs"), "{}", ended.stdout);
        assert_eq!(substance(&path), before, "{example}");
        shell.json(&["destroy", &name, "--yes", "--delete-data"]);
        // Nothing tells who granted a person a role in the project, and recovery says so.
        for left in cloud.inventory() {
            assert!(left.contains("clusterViewer/user:"), "{left}");
            let said = format!("{}{}", ended.stdout, ended.stderr);
            let member = left.rsplit('/').next().unwrap();
            assert!(said.contains(&format!("{member} may be someone else's")), "{said}");
        }
    }
}

#[test]
fn recovery_keeps_a_fallback_and_takes_nothing_of_others() {
    let cloud = Cloud::embedded();
    let shell = cloud.with("KEELWAY_STATE", "state");
    let mut spec = with(
        json!({"nodePools": [{"name": "l4", "machineType": "g2-standard-4", "capacity": ["spot", "on-demand"]}]}),
    );
    shell
        .keelway(&["recover", shell.write("keelway.yaml", &spec), "--yes"])
        .exits(1)
        .says(&["bears the mark"]);
    for zone in ["a", "b", "c"] {
        cloud.fault(json!({"stockout": {"zone": format!("us-central1-{zone}"), "machineType": "g2-standard-4", "spot": true}}));
    }
    let obtained = deploy(&shell, &spec)["pools"]["l4"]["obtained"].take();
    assert_eq!(obtained["capacity"], "on-demand");
    cloud.deploy(&with(json!({"name": "theirs", "cluster": {"mode": "none"}, "storage": {"buckets": [{"name": "acme-theirs"}]}})), &[]);

    fs::remove_file(record(&cloud, "state", "minimal")).unwrap();
    spec["storage"] = json!({"buckets": [{"name": "acme-theirs"}]});
    let found = shell.json(&["recover", shell.write("keelway.yaml", &spec), "--yes"]);
    assert_eq!(
        json!([found["phase"], found["pools"]["l4"]["obtained"]]),
        json!(["failed", obtained])
    );
    shell.json(&["destroy", "minimal", "--yes", "--delete-data"]);
    assert!(cloud.has("/acme-theirs"));
    cloud.destroy("theirs");
    assert_eq!(cloud.inventory(), Default::default());
}

#[test]
fn a_namesakes_bucket_in_another_project_is_not_recovered() {
    let cloud = Cloud::embedded();
    let mut spec =
        with(json!({"cluster": {"mode": "none"}, "storage": {"buckets": [{"name": "acme-data"}]}}));
    cloud.deploy(&spec, &[]);
    spec["project"] = json!("acme-dev");
    let ended = cloud.keelway(&["recover", cloud.write("dev.json", &spec), "--yes"]).exits(1);
    assert!(!ended.stdout.contains("bucket/acme-data"));
    assert_eq!(cloud.json(&["list"])["deployments"].as_array().unwrap().len(), 1);
}
