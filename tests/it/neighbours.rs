//! What another deployment, or an earlier one of the same name, still depends on.

use serde_json::{Value, json};

use crate::harness::{Cloud, eventually, with};

fn guest(fields: Value) -> Value {
    let mut guest = with(fields);
    (guest["name"], guest["cluster"]) =
        (json!("guest"), json!({"name": "minimal", "existing": true}));
    guest
}

#[track_caller]
fn assert_destroy_is_refused(cloud: &Cloud, flags: &[&str], phrases: &[&str]) {
    let writes = cloud.writes_during(|| {
        let destroy = [&["destroy", "acme-ml/minimal", "--yes"], flags].concat();
        cloud.keelway(&destroy).exits(1).says(phrases);
    });
    assert!(writes.is_empty(), "{writes:#?}");
}

#[test]
fn a_bucket_that_another_projects_deployment_uses_is_not_deleted() {
    let cloud = Cloud::embedded();
    cloud.deploy(&with(json!({"storage": {"buckets": [{"name": "acme-ml-data"}]}})), &[]);
    let borrowed = json!({"buckets": [{"name": "acme-ml-data", "existing": true}]});
    cloud.deploy(&with(json!({"name": "far", "project": "acme-lab", "storage": borrowed})), &[]);
    let reason = "bucket/acme-ml-data: deployment acme-lab/far uses it";
    assert_destroy_is_refused(&cloud, &["--delete-data"], &[reason]);
}

#[test]
fn a_guest_counts_from_its_admission_and_so_does_one_that_cannot_be_read() {
    let cloud = Cloud::embedded();
    let state = ["--state", "state"];
    cloud.deploy(&with(json!({})), &state);
    let file = cloud.write("guest.json", guest(json!({"kueue": {}})));
    cloud.json(&[&["stage", "apis", file][..], &state].concat());
    assert_destroy_is_refused(
        &cloud,
        &state,
        &["cluster/minimal: deployment acme-ml/guest uses it"],
    );

    let path = cloud.path("state/deployments/acme-ml/guest.json");
    let whole = std::fs::read(&path).unwrap();
    std::fs::write(&path, &whole[..200]).unwrap();
    assert_destroy_is_refused(&cloud, &state, &["cannot tell whether", "guest.json", "damaged"]);

    std::fs::write(&path, whole).unwrap();
    for name in ["guest", "minimal"] {
        cloud.json(&[&["destroy", name, "--yes"][..], &state].concat());
    }
    assert!(cloud.inventory().is_empty());
}

#[test]
fn a_guest_cannot_move_onto_a_cluster_that_is_being_destroyed() {
    let cloud = Cloud::embedded();
    cloud.deploy(&with(json!({})), &[]);
    cloud.fault(json!({"method": "DELETE", "path": "/clusters/minimal$", "status": 400}));
    cloud.keelway(&["destroy", "minimal", "--yes"]).exits(1);
    let deploy =
        cloud.keelway(&["deploy", cloud.write("guest.json", guest(json!({"kueue": {}}))), "--yes"]);
    deploy.exits(1).says(&["cluster/minimal: deployment acme-ml/minimal is deleting it"]);
}

#[test]
fn a_hosts_network_stays_for_a_destroyed_guests_volume_and_goes_after_it() {
    let cloud = Cloud::embedded();
    cloud.deploy(&with(json!({"cluster": {"addons": {"filestore": true}}})), &[]);
    cloud.deploy(&guest(json!({"storage": {"volumes": [{"name": "data", "size": "1Ti"}]}})), &[]);
    cloud.json(&["destroy", "guest", "--yes"]);

    let destroy = cloud.keelway(&["destroy", "minimal", "--yes", "--delete-data"]).exits(0);
    destroy.says(&["keep     network/minimal  (the data that acme-ml/guest keeps needs it)"]);
    assert_eq!(cloud.json(&["status", "minimal"])["kept"], json!(["network/minimal"]));
    assert_eq!(cloud.inventory().len(), 2, "the network and the Filestore instance");
    cloud.destroy("guest");
    cloud.destroy("minimal");
    assert!(cloud.inventory().is_empty());
}

#[test]
fn kept_data_in_another_region_is_not_taken_up_unasked() {
    let cloud = Cloud::embedded();
    let storage = json!({"buckets": [{"name": "acme-ml-runs"}], "volumes": [{"name": "home", "size": "1Ti"}]});
    let mut spec = with(json!({"storage": storage}));
    cloud.deploy(&spec, &[]);
    cloud.json(&["destroy", "minimal", "--yes"]);

    spec["location"] = json!("europe-west4");
    let writes = cloud.writes_during(|| {
        cloud.keelway(&["deploy", cloud.write("spec.json", &spec), "--yes"]).exits(1).says(&[
            "filestore/home: its data is in us-central1",
            "bucket/acme-ml-runs stays in us-central1",
        ]);
    });
    assert!(writes.is_empty(), "{writes:#?}");

    spec["storage"]["volumes"][0]["name"] = json!("home-eu");
    assert_eq!(cloud.deploy(&spec, &[])["kept"], json!(["filestore/home"]));
    assert!(
        cloud
            .inventory()
            .iter()
            .any(|name| name.contains("file.") && name.contains("europe-west4"))
    );
}

#[test]
fn a_bucket_that_is_being_deleted_cannot_be_borrowed_from_another_project() {
    let cloud = Cloud::embedded();
    cloud.deploy(&with(json!({"storage": {"buckets": [{"name": "acme-ml-data"}]}})), &[]);
    cloud.fault(json!({"path": "DeleteBucket$", "status": 400}));
    cloud.keelway(&["destroy", "minimal", "--yes", "--delete-data"]).exits(1);
    let borrowed = json!({"buckets": [{"name": "acme-ml-data", "existing": true}]});
    let far = with(json!({"name": "far", "project": "acme-lab", "storage": borrowed}));
    let deploy = cloud.keelway(&["deploy", cloud.write("far.json", far), "--yes"]);
    deploy.exits(1).says(&["bucket/acme-ml-data: deployment acme-ml/minimal is deleting it"]);
}

#[test]
fn a_protected_guest_whose_cluster_is_gone_can_still_be_removed() {
    let cloud = Cloud::embedded();
    cloud.deploy(&with(json!({})), &[]);
    cloud.deploy(&guest(json!({"workspace": {}, "deletionProtection": true})), &[]);
    let cluster = "container/v1/projects/acme-ml/locations/us-central1/clusters/minimal";
    cloud.google(reqwest::Method::DELETE, cluster, None);
    eventually("the cluster to go", || (!cloud.has("/clusters/minimal")).then_some(()));

    let file = cloud.write("guest.json", guest(json!({"workspace": {}})));
    cloud.keelway(&["deploy", file, "--yes"]).exits(1).says(&["it lifts deletionProtection"]);
    cloud.destroy("guest");
    cloud.destroy("minimal");
    assert!(cloud.inventory().is_empty());
}
