//! A right that Keelway grants, and that someone widens by hand, is drift.

use google_cloud_storage::model::Bucket;
use google_cloud_wkt::FieldMask;
use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Cloud, text, with};

const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1/namespaces/vision";
const ACT_AS: &str = "roles/iam.workloadIdentityUser";

fn lab() -> Value {
    let iap = json!({"domain": "board.example.com", "members": ["user:a@example.com"]});
    with(json!({
        "kueue": {},
        "teams": [{"name": "vision", "members": ["user:a@example.com"]}, {"name": "speech"}],
        "storage": {"buckets": [{"name": "acme-ml-images", "teams": ["vision"]}]},
        "tensorboard": {"iap": iap},
        "network": {"firewalls": ["iap-ssh"]},
    }))
}

/// Each `RESOURCE FIELD` that has drifted, which is then repaired.
fn repair(cloud: &Cloud) -> Vec<String> {
    let found = cloud.keelway(&["drift", "minimal", "--output", "json"]).exits(3).json();
    let mut fields = Vec::new();
    for drift in found["drift"].as_array().unwrap() {
        let line =
            |change: &Value| format!("{} {}", text(&drift["resource"]), text(&change["field"]));
        fields.extend(drift["changes"].as_array().unwrap().iter().map(line));
    }
    cloud.keelway(&["drift", "minimal", "--repair"]).exits(0);
    cloud.keelway(&["drift", "minimal"]).exits(0);
    fields.sort();
    fields
}

fn grant(cloud: &Cloud, on: &str, binding: Value) {
    let options = json!({"options": {"requestedPolicyVersion": 3}});
    let mut policy = cloud.google(Method::POST, &format!("{on}:getIamPolicy"), Some(options));
    let others = policy["bindings"].as_array().cloned().unwrap_or_default();
    policy["bindings"] = others.into_iter().chain([binding]).collect();
    policy["version"] = json!(3);
    cloud.google(Method::POST, &format!("{on}:setIamPolicy"), Some(json!({"policy": policy})));
}

fn account(name: &str) -> String {
    format!("iam/v1/projects/acme-ml/serviceAccounts/{name}@acme-ml.iam.gserviceaccount.com")
}

pub fn additions_to_objects_are_taken_out(cloud: &Cloud) {
    cloud.deploy(&lab(), &[]);
    let kube = cloud.kube("minimal");
    let paths = [
        format!("{RBAC}/rolebindings/keelway-edit"),
        format!("{RBAC}/roles/keelway-jobs"),
        "/apis/networking.k8s.io/v1/namespaces/minimal/networkpolicies/tensorboard".to_owned(),
        "/apis/networking.k8s.io/v1/namespaces/minimal/ingresses/tensorboard-iap".to_owned(),
        "/api/v1/namespaces/minimal/services/tensorboard".to_owned(),
    ];
    let read = || {
        let fields = |object: Value| ["subjects", "rules", "spec"].map(|key| object[key].clone());
        paths.each_ref().map(|path| fields(kube.get(path).unwrap()))
    };
    let before = read();
    let (mut subjects, mut rules) = (before[0][0].clone(), before[1][1].clone());
    let intruder =
        json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "User", "name": "x@example.com"});
    subjects.as_array_mut().unwrap().push(intruder);
    rules[2]["verbs"].as_array_mut().unwrap().push(json!("update"));
    let anywhere = json!([{"from": [{"podSelector": {}, "namespaceSelector": {}}]}]);
    let backend = json!({"service": {"name": "tensorboard", "port": {"number": 6006}}});
    let unguarded =
        json!({"http": {"paths": [{"path": "/", "pathType": "Prefix", "backend": backend}]}});
    let patches = [
        json!({"subjects": subjects}),
        json!({"rules": rules}),
        json!({"spec": {"ingress": anywhere, "podSelector": {"matchLabels": {"no": "pod"}}}}),
        json!({"spec": {"rules": [unguarded]}}),
        json!({"spec": {"externalIPs": ["203.0.113.7"]}}),
    ];
    for (path, patch) in paths.iter().zip(&patches) {
        kube.change(Method::PATCH, path, Some(patch));
    }
    let expected = [
        "ingress/tensorboard-iap spec.rules",
        "network-policy/tensorboard spec",
        "role-binding/vision.keelway-edit subjects",
        "role/vision.keelway-jobs rules[2].verbs",
        "service/tensorboard spec.externalIPs",
    ];
    assert_eq!(repair(cloud), expected);
    assert_eq!(read(), before);
}

#[test]
fn a_subject_rule_peer_or_route_added_to_an_object_is_drift_and_is_taken_out() {
    additions_to_objects_are_taken_out(&Cloud::embedded());
}

#[test]
#[ignore = "needs a real control plane"]
fn a_real_api_server_gives_up_the_additions_too() {
    additions_to_objects_are_taken_out(&Cloud::real());
}

#[test]
fn a_member_or_source_added_in_google_cloud_is_drift_and_is_taken_out() {
    let cloud = Cloud::embedded();
    cloud.deploy(&lab(), &[]);
    let runs_nodes =
        json!({"role": "roles/iam.serviceAccountUser", "members": ["user:ci@example.com"]});
    grant(&cloud, &account("minimal-nodes"), runs_nodes);
    let before = cloud.inventory();

    let speech = "serviceAccount:acme-ml.svc.id.goog[speech/minimal-team-speech]";
    grant(&cloud, &account("minimal-team-vision"), json!({"role": ACT_AS, "members": [speech]}));
    let signer = json!({"role": "roles/iam.serviceAccountTokenCreator", "members": ["user:x@example.com"],
        "condition": {"title": "always", "expression": "true"}});
    grant(&cloud, &account("minimal-workloads"), signer);
    let iap = cloud.calls().into_iter().find(|call| call.api == "iap").unwrap().path;
    let everyone = json!({"role": "roles/iap.httpsResourceAccessor", "members": ["allUsers"]});
    grant(&cloud, &format!("iap{}", iap.trim_end_matches(":getIamPolicy")), everyone);
    let firewall = "compute/compute/v1/projects/acme-ml/global/firewalls/minimal-iap-ssh";
    let rule = cloud.google(Method::GET, firewall, None);
    cloud.google(Method::PATCH, firewall, Some(json!({"sourceTags": ["any"], "priority": 1})));

    let expected = [
        "account/minimal-team-vision extraMembers",
        "account/minimal-workloads extraMembers",
        "backend/tensorboard-iap extraMembers",
        "firewall/minimal-iap-ssh priority",
        "firewall/minimal-iap-ssh sourceTags",
    ];
    assert_eq!(repair(&cloud), expected);
    assert_eq!(cloud.inventory(), before);
    assert_eq!(cloud.google(Method::GET, firewall, None), rule);
}

#[test]
fn another_deployments_use_of_an_account_is_no_drift() {
    let cloud = Cloud::embedded();
    let host = with(json!({"workspace": {}}));
    cloud.deploy(&host, &[]);
    let workspace = json!({"account": {"name": "minimal-workloads", "existing": true}});
    let cluster = json!({"name": "minimal", "existing": true});
    cloud.deploy(&with(json!({"name": "guest", "cluster": cluster, "workspace": workspace})), &[]);
    cloud.keelway(&["drift", "minimal"]).exits(0);
    cloud.deploy(&host, &[]);
    assert!(cloud.has("[guest/minimal-workloads]"));
}

#[test]
fn a_bucket_opened_to_the_public_or_another_team_is_closed_and_its_users_own_grants_stay() {
    let (cloud, bucket) = (Cloud::embedded(), "acme-ml-images");
    cloud.deploy(&lab(), &[]);
    cloud.grant_on_bucket(bucket, "roles/storage.objectViewer", "user:analyst@example.com");
    let before = cloud.inventory();

    let path = format!("projects/_/buckets/{bucket}");
    let settings = || {
        cloud.with_buckets(async |client| {
            client.get_bucket().set_name(&path).send().await.unwrap().iam_config
        })
    };
    let private = settings();
    cloud.with_buckets(async |client| {
        let update = client.update_bucket().set_bucket(Bucket::new().set_name(&path));
        update.set_update_mask(FieldMask::default().set_paths(["iam_config"])).send().await.unwrap()
    });
    let team = |name| format!("serviceAccount:minimal-team-{name}@acme-ml.iam.gserviceaccount.com");
    cloud.grant_on_bucket(bucket, "roles/storage.objectViewer", "allUsers");
    cloud.grant_on_bucket(bucket, "roles/storage.objectUser", &team("speech"));
    cloud.grant_on_bucket(bucket, "roles/storage.admin", &team("vision"));

    let fields = ["extraMembers", "publicAccessPrevention", "uniformBucketLevelAccess"];
    assert_eq!(repair(&cloud), fields.map(|field| format!("bucket/{bucket} {field}")));
    assert_eq!((cloud.inventory(), settings()), (before, private));
}

#[test]
fn an_edit_leaves_a_member_that_a_deployment_in_another_store_needs() {
    let (cloud, mut host) = (Cloud::embedded(), with(json!({"workspace": {}})));
    cloud.deploy(&host, &[]);
    let workspace = json!({"account": {"name": "minimal-workloads", "existing": true}});
    let cluster = json!({"name": "minimal", "existing": true});
    let guest = with(json!({"name": "guest", "cluster": cluster, "workspace": workspace}));
    cloud.deploy(&guest, &["--state", "elsewhere"]);
    host["cluster"] = json!({"maintenanceStart": "22:00"});
    cloud.deploy(&host, &[]);
    assert!(cloud.has("[guest/minimal-workloads]"));
    cloud.keelway(&["drift", "minimal"]).exits(3).says(&["[guest/minimal-workloads]"]);
}
