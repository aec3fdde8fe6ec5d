//! With no state named, records are kept in a bucket of the target project.

use std::path::PathBuf;

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Cloud, Shell, text, with};

const BUCKET: &str = "keelway-records-acme-ml";

/// A machine of its own, with no state named.
fn machine(cloud: &Cloud) -> Shell {
    let mut shell = Shell::new();
    let home = shell.env["HOME"].clone();
    shell.env.extend(cloud.env.clone());
    shell.without("KEELWAY_STATE").with("HOME", &home)
}

fn network(name: &str) -> Value {
    with(json!({"name": name, "cluster": {"mode": "none"}}))
}

fn deploy(shell: &Shell, spec: &Value, flags: &[&str]) -> Value {
    shell.json(&[&["deploy", shell.write("spec.json", spec), "--yes"], flags].concat())
}

fn old_folder(shell: &Shell) -> PathBuf {
    shell.path(".local/state/keelway/state")
}

/// As when the folder was the default.
fn deploy_locally(shell: &Shell, spec: &Value) -> Value {
    deploy(shell, spec, &["--state", old_folder(shell).to_str().unwrap()])
}

fn copy_old_folder(from: &Shell, to: PathBuf) {
    std::fs::create_dir_all(&to).unwrap();
    let paths = [old_folder(from).join("."), to].map(|path| path.display().to_string());
    from.start_program("cp", &["-R", &paths[0], &paths[1]]).wait().exits(0);
}

fn listed(shell: &Shell) -> Vec<String> {
    let line = |row: &Value| format!("{}/{}", text(&row["project"]), text(&row["name"]));
    shell.json(&["list"])["deployments"].as_array().unwrap().iter().map(line).collect()
}

fn writes_during(cloud: &Cloud, work: impl FnOnce()) -> Vec<String> {
    let paths = cloud.writes_during(work).into_iter().map(|call| call.path);
    paths.collect()
}

fn uploads(cloud: &Cloud) -> Vec<String> {
    let calls = cloud.calls().into_iter().filter(|call| call.path.contains("/upload/"));
    calls.map(|call| format!("{}?{}", call.path, call.query.unwrap_or_default())).collect()
}

#[test]
fn the_first_deploy_makes_a_private_versioned_bucket_that_a_colleague_finds() {
    let cloud = Cloud::embedded();
    let (mine, theirs) = (machine(&cloud), machine(&cloud));
    let spec = mine.write("spec.json", network("net"));
    let writes = writes_during(&cloud, || {
        mine.keelway(&["plan", spec]).exits(0).says(&[BUCKET, "private, versioned"]);
        assert_eq!(mine.json(&["plan", spec])["state"]["createsBucket"], true);
        assert_eq!(listed(&mine), [""; 0]);
        mine.keelway(&["status", "acme-ml/net"]).exits(2).says(&["no deployment"]);
        mine.keelway(&["deploy", spec]).exits(2).says(&["--yes"]);
        mine.keelway(&["stage", "network", spec]).exits(1).says(&["stage apis"]);
    });
    assert!(writes.is_empty() && uploads(&cloud).is_empty(), "{writes:#?}");
    assert!(!old_folder(&mine).exists());

    deploy(&mine, &network("net"), &[]);
    let made = cloud.calls().into_iter().find(|call| call.path.ends_with("/CreateBucket")).unwrap();
    let bucket = &made.response;
    assert_eq!((&bucket["bucketId"], &bucket["location"]), (&json!(BUCKET), &json!("US-CENTRAL1")));
    assert_eq!(made.request["bucket"]["project"], "projects/acme-ml");
    assert_eq!(bucket["versioning"]["enabled"], true);
    assert_eq!(
        bucket["iamConfig"],
        json!({"uniformBucketLevelAccess": {"enabled": true}, "publicAccessPrevention": "enforced"})
    );
    let rules = bucket["lifecycle"]["rule"].as_array().unwrap();
    assert!(!rules.is_empty() && rules.iter().all(|rule| rule["condition"]["isLive"] == false));
    assert!(!old_folder(&mine).exists());

    let mut other = network("other");
    other["project"] = json!("acme-lab");
    mine.keelway(&["stage", "apis", mine.write("other.json", other)]).exits(0);
    assert_eq!(listed(&mine), ["acme-lab/other", "acme-ml/net"]);
    assert_eq!(mine.json(&["status", "net"])["phase"], "ready");
    assert_eq!(mine.json(&["plan", spec, "--check"])["state"], Value::Null);

    theirs.keelway(&["status", "net"]).exits(2).says(&["PROJECT/NAME"]);
    assert_eq!(theirs.json(&["list", "--project", "acme-ml"])["deployments"][0]["name"], "net");
    assert_eq!(theirs.json(&["destroy", "acme-ml/net", "--yes"])["phase"], "destroyed");
    assert_eq!(mine.json(&["status", "net"])["phase"], "destroyed");
}

#[test]
fn a_bucket_of_that_name_in_another_project_is_never_read_or_written() {
    let cloud = Cloud::embedded();
    let mut stranger = network("stranger");
    (stranger["project"], stranger["storage"]) =
        (json!("stranger"), json!({"buckets": [{"name": BUCKET}]}));
    cloud.deploy(&stranger, &[]);
    let before = cloud.calls().len();
    deploy(&machine(&cloud), &network("net"), &[]);
    assert_eq!(machine(&cloud).json(&["status", "acme-ml/net"])["phase"], "ready");
    let theirs = format!("/b/{BUCKET}/");
    assert!(cloud.calls()[before..].iter().all(|call| !call.path.contains(&theirs)));
    assert!(uploads(&cloud).last().unwrap().contains(&format!("/b/{BUCKET}-")));
}

#[test]
fn the_storage_api_is_turned_on_by_the_deploy_and_not_by_the_plan() {
    let cloud = Cloud::embedded();
    let off = "serviceusage/v1/projects/acme-ml/services/storage.googleapis.com:disable";
    cloud.google(Method::POST, off, Some(json!({})));
    let mine = machine(&cloud);
    let plan = || drop(mine.json(&["plan", mine.write("spec.json", network("net"))]));
    assert!(writes_during(&cloud, plan).is_empty());
    assert_eq!(deploy(&mine, &network("net"), &[])["phase"], "ready");
    assert!(cloud.has(BUCKET));
}

#[test]
fn without_the_right_to_make_the_bucket_nothing_is_made_and_old_records_stay_usable() {
    let cloud = Cloud::embedded();
    let mine = machine(&cloud);
    deploy_locally(&mine, &network("old"));
    let before = cloud.inventory();
    cloud.fault(json!({"deny": "storage.buckets.create"}));
    let new = ["deploy", mine.write("new.json", network("new")), "--yes"];
    mine.keelway(&new).exits(1).says(&["storage.buckets.create", "roles/storage.admin"]);
    assert_eq!(cloud.inventory(), before);

    cloud.fault(json!({"deny": "storage.buckets.list"}));
    assert_eq!(listed(&mine), ["acme-ml/old"]);
    let folder = old_folder(&mine).display().to_string();
    mine.keelway(&["destroy", "old", "--yes"]).exits(1).says(&[&format!("--state {folder}")]);
    assert_eq!(mine.json(&["destroy", "old", "--yes", "--state", &folder])["phase"], "destroyed");
}

#[test]
fn a_project_that_is_out_of_reach_hides_no_other_and_can_be_forgotten() {
    let cloud = Cloud::embedded();
    let mine = machine(&cloud);
    deploy(&mine, &network("net"), &[]);
    let known = mine.write(".local/state/keelway/projects/acme-gone", "");
    cloud.fault(json!({"path": "/ListBuckets$", "status": 403, "times": 1}));
    mine.keelway(&["list"]).exits(1).says(&["rm ", ".local/state/keelway/projects/acme-"]);
    std::fs::remove_file(mine.path(known)).unwrap();
    assert_eq!(listed(&mine), ["acme-ml/net"]);
}

#[test]
fn old_records_move_with_their_revisions_and_no_stale_copy_rebuilds_them() {
    let cloud = Cloud::embedded();
    let (mine, second) = (machine(&cloud), machine(&cloud));
    let mut spec = network("net");
    for team in ["a", "b", "c"] {
        spec["labels"] = json!({"team": team});
        deploy_locally(&mine, &spec);
    }
    deploy_locally(&mine, &network("neighbour"));
    copy_old_folder(&mine, old_folder(&second));
    copy_old_folder(&mine, mine.path("backup"));

    let file = mine.write("spec.json", &spec);
    assert_eq!(listed(&mine), ["acme-ml/neighbour", "acme-ml/net"]);
    mine.keelway(&["plan", file, "--check"]).exits(0).says(&["2 records will move"]);
    assert!(!cloud.has(BUCKET));
    assert_eq!(deploy(&mine, &spec, &[])["revision"], 3);
    for name in ["revisions%2Facme-ml%2Fnet%2F1.json", "deployments%2Facme-ml%2Fneighbour.json"] {
        cloud.google(Method::GET, &format!("storage/v1/b/{BUCKET}/o/{name}"), None);
    }
    let folder = old_folder(&mine).display().to_string();
    mine.keelway(&["status", "net", "--state", &folder]).exits(1).says(&["has moved to", BUCKET]);
    assert_eq!(machine(&cloud).json(&["destroy", "acme-ml/net", "--yes"])["phase"], "destroyed");

    let before = cloud.inventory();
    copy_old_folder(&second, old_folder(&mine));
    for shell in [&mine, &second] {
        assert_eq!(shell.json(&["status", "net"])["phase"], "destroyed");
        assert_eq!(shell.json(&["retry", "net"])["phase"], "destroyed");
        shell.keelway(&["drift", "net", "--repair"]).exits(1).says(&["is destroyed"]);
    }
    for state in ["backup", &folder] {
        for command in [&["drift", "net", "--repair"][..], &["deploy", file, "--yes"]] {
            let ended = mine.keelway(&[command, &["--state", state]].concat());
            ended.exits(1).says(&["has moved to", "where it is destroyed"]);
        }
    }
    assert_eq!(cloud.inventory(), before);

    let ended = second.keelway(&["destroy", "neighbour", "--yes"]).exits(0);
    ended.says(&[&format!("kept as gs://{BUCKET}/moved/acme-ml/net/")]);
    assert_eq!(second.json(&["status", "net"])["phase"], "destroyed");
}

#[test]
fn a_move_that_stops_at_any_write_loses_nothing_and_leaves_one_place_to_write() {
    let cloud = Cloud::embedded();
    let mine = machine(&cloud);
    let (spec, folder) = (network("net"), old_folder(&mine).display().to_string());
    let uid = deploy_locally(&mine, &spec)["uid"].clone();
    for (skip, is_frozen) in [(0, false), (1, true)] {
        cloud.fault(json!({"path": "/upload/", "status": 403, "skip": skip}));
        mine.keelway(&["deploy", "spec.json", "--yes"]).exits(1);
        cloud.calm();
        assert_eq!(mine.json(&["status", "net"])["uid"], uid);
        mine.keelway(&["status", "net", "--state", &folder]).exits(is_frozen.into());
    }
    let record = old_folder(&mine).join("deployments/acme-ml/net.json");
    let frozen = std::fs::read(&record).unwrap();
    cloud.fault(json!({"path": "/upload/", "dropReply": true, "skip": 1}));
    assert_eq!(deploy(&mine, &spec, &[])["uid"], uid);
    cloud.calm();
    assert_eq!(machine(&cloud).json(&["destroy", "acme-ml/net", "--yes"])["uid"], uid);

    // As if it had been killed before its last step.
    std::fs::write(&record, frozen).unwrap();
    deploy(&mine, &network("other"), &[]);
    assert_eq!(mine.json(&["status", "net"])["phase"], "destroyed");
}

#[test]
fn a_later_copy_takes_the_place_of_an_older_one_that_moved_first() {
    let cloud = Cloud::embedded();
    let (mine, stale) = (machine(&cloud), machine(&cloud));
    deploy_locally(&mine, &network("net"));
    copy_old_folder(&mine, old_folder(&stale));
    mine.json(&["destroy", "net", "--yes", "--state", old_folder(&mine).to_str().unwrap()]);
    deploy(&stale, &network("one"), &[]);
    deploy(&mine, &network("two"), &[]);
    assert_eq!(stale.json(&["status", "net"])["phase"], "destroyed");
}

#[test]
fn another_deployment_of_the_same_name_is_neither_overwritten_nor_forgotten() {
    let cloud = Cloud::embedded();
    let mine = machine(&cloud);
    let mut local = network("net");
    (local["network"], local["location"]) = (json!({"name": "elsewhere"}), json!("europe-west4"));
    let uid = deploy_locally(&mine, &local)["uid"].clone();
    let theirs = deploy(&machine(&cloud), &network("net"), &[])["uid"].clone();

    let folder = old_folder(&mine).display().to_string();
    let said = ["another acme-ml/net", text(&uid), &format!("--state {folder}")];
    mine.keelway(&["list"]).exits(0).says(&said);
    mine.keelway(&["status", "net"]).exits(0).says(&said);
    mine.keelway(&["destroy", "net", "--yes"]).exits(1).says(&said);
    assert_eq!(mine.json(&["destroy", "net", "--yes", "--state", &folder])["uid"], uid);
    assert!(!cloud.has("/networks/elsewhere") && cloud.has("/networks/net"));
    assert_eq!(mine.json(&["destroy", "net", "--yes"])["uid"], theirs);
}

#[test]
fn no_spec_may_name_the_bucket_of_its_projects_records() {
    let shell = Shell::new();
    let spec = with(json!({"storage": {"buckets": [{"name": BUCKET, "existing": true}]}}));
    shell.keelway(&["validate", shell.write("spec.json", spec)]).exits(2).says(&["records"]);
}

#[test]
fn a_destroyed_namesake_in_the_bucket_does_not_pass_for_this_machines_deployment() {
    let cloud = Cloud::embedded();
    let (mine, theirs) = (machine(&cloud), machine(&cloud));
    let mut local = network("net");
    (local["network"], local["location"]) = (json!({"name": "elsewhere"}), json!("europe-west4"));
    deploy_locally(&mine, &local);
    deploy(&theirs, &network("net"), &[]);
    theirs.json(&["destroy", "net", "--yes"]);
    mine.keelway(&["destroy", "net", "--yes"]).exits(1).says(&["another acme-ml/net", "--state"]);
}
