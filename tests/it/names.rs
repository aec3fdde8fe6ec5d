//! No two things get one name in the cloud.

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Cloud, actions, text, with};

const NAME: &str = "research-platform-shared";
/// What the names of both `recsys` and `video` are shortened to.
const SHARED: &str = "research-platform-shared--8485";
const RECORD: &str = "state/deployments/acme-ml/research-platform-shared.json";

fn platform(teams: &[&str]) -> Value {
    let bucket = |team: &str| {
        let named = Vec::from_iter(teams.iter().filter(|name| **name == team));
        json!({"name": format!("acme-ml-{team}"), "teams": named})
    };
    with(json!({
        "name": NAME,
        "kueue": {},
        "teams": Value::from_iter(teams.iter().map(|name| json!({"name": name}))),
        "storage": {"buckets": [bucket("recsys"), bucket("video")]},
    }))
}

fn accounts(status: &Value) -> Vec<&str> {
    let teams = status["outputs"]["teams"].as_array().unwrap().iter();
    teams.map(|team| text(&team["googleServiceAccount"]).split('@').next().unwrap()).collect()
}

/// The buckets that an account may use, then the namespaces whose pods may act as it.
fn reach(cloud: &Cloud, account: &str) -> [Vec<String>; 2] {
    let mut inventory = cloud.inventory();
    inventory.retain(|name| !name.contains("/deleted:"));
    let grants = || inventory.iter().filter(|name| name.contains(&format!("{account}@")));
    ["/buckets/", "svc.id.goog["].map(|before| {
        let name = |grant: &String| Some(grant.split_once(before)?.1.split('/').next()?.to_owned());
        grants().filter_map(name).collect()
    })
}

fn assert_apart(cloud: &Cloud, recsys: &str, video: &str) {
    assert_eq!(reach(cloud, recsys), [["acme-ml-recsys"], ["recsys"]]);
    assert_eq!(reach(cloud, video), [["acme-ml-video"], ["video"]]);
}

#[test]
fn teams_whose_names_are_shortened_alike_get_an_account_each_and_keep_it() {
    let cloud = Cloud::embedded();
    assert_eq!(accounts(&cloud.deploy(&platform(&["video"]), &[])), [SHARED]);
    let both = platform(&["recsys", "video"]);
    let status = cloud.deploy(&both, &[]);
    let [recsys, video] = accounts(&status)[..] else { panic!("{status}") };
    assert_eq!(video, SHARED);
    assert_apart(&cloud, recsys, video);
    cloud.assert_no_changes(&both);

    let alone = platform(&["recsys"]);
    assert_eq!(accounts(&cloud.deploy(&alone, &["--allow-delete", "team/video"])), [recsys]);
    cloud.assert_no_changes(&alone);
}

/// Leaves what a build that stored no names made of both teams: `video` uses the account of `recsys`.
fn share_the_account(cloud: &Cloud, own: &str) {
    let path = |name: &str| {
        format!("iam/v1/projects/acme-ml/serviceAccounts/{name}@acme-ml.iam.gserviceaccount.com")
    };
    let mut policy = cloud.google(Method::POST, &format!("{}:getIamPolicy", path(SHARED)), None);
    let pods = format!("serviceAccount:acme-ml.svc.id.goog[video/{SHARED}]");
    policy["bindings"][0]["members"].as_array_mut().unwrap().push(json!(pods));
    cloud.google(
        Method::POST,
        &format!("{}:setIamPolicy", path(SHARED)),
        Some(json!({"policy": policy})),
    );
    let member = format!("serviceAccount:{SHARED}@acme-ml.iam.gserviceaccount.com");
    cloud.grant_on_bucket("acme-ml-video", "roles/storage.objectUser", &member);
    cloud.google(Method::DELETE, &path(own), None);
    let pods_account = format!("/api/v1/namespaces/video/serviceaccounts/{own}");
    cloud.kube(NAME).change(Method::DELETE, &pods_account, None);

    let mut record: Value =
        serde_json::from_slice(&std::fs::read(cloud.path(RECORD)).unwrap()).unwrap();
    record["choices"].as_object_mut().unwrap().remove("names");
    for kind in ["account", "service-account"] {
        record["inventory"].as_object_mut().unwrap().remove(&format!("{kind}/{own}")).unwrap();
    }
    cloud.write(RECORD, record.to_string().replace(own, SHARED));
}

#[test]
fn teams_that_already_share_an_account_are_parted_and_its_user_keeps_it() {
    let cloud = Cloud::embedded();
    let state = ["--state", "state"];
    let status = cloud.deploy(&platform(&["recsys", "video"]), &state);
    let video = accounts(&status)[1];
    share_the_account(&cloud, video);
    assert_eq!(reach(&cloud, SHARED), [["acme-ml-recsys", "acme-ml-video"], ["recsys", "video"]]);

    // The order in the spec does not decide.
    let spec = platform(&["video", "recsys"]);
    let plan = cloud.json(&["plan", cloud.write("spec.json", &spec), state[0], state[1]]);
    let mut changes = actions(&plan);
    changes.retain(|change| !change.starts_with("update "));
    changes.sort();
    let expected = [
        format!("create account/{video}"),
        format!("create grant/acme-ml-video/storage.objectUser/{video}"),
        format!("create grant/{video}/iam.workloadIdentityUser/video/{video}"),
        format!("create service-account/{video}"),
        format!("delete grant/acme-ml-video/storage.objectUser/{SHARED}"),
        format!("delete grant/{SHARED}/iam.workloadIdentityUser/video/{SHARED}"),
    ];
    assert_eq!(changes, expected);
    assert_eq!(accounts(&cloud.deploy(&spec, &state)), [video, SHARED]);
    assert_apart(&cloud, SHARED, video);
    cloud.keelway(&["drift", NAME, state[0], state[1]]).exits(0);
}

#[test]
fn a_name_that_another_deployment_has_is_avoided() {
    let cloud = Cloud::embedded();
    cloud.deploy(&with(json!({"name": "lab-team-gpu"})), &[]);
    let lab = with(json!({"name": "lab", "kueue": {}, "teams": [{"name": "gpu-nodes"}]}));
    let status = cloud.deploy(&lab, &[]);
    assert!(accounts(&status)[0].starts_with("lab-team-gpu-nodes-"), "{status}");
    cloud.destroy("lab-team-gpu");
    cloud.assert_no_changes(&lab);
}

#[test]
fn a_name_that_the_spec_gives_and_a_fixed_one_cannot_be_the_same() {
    let cloud = Cloud::embedded();
    let pool =
        json!({"name": "h100", "machineType": "a3-highgpu-8g", "nodes": {"min": 0, "max": 1}});
    let spec = with(json!({"network": {"name": "minimal-gpu-0"}, "nodePools": [pool]}));
    let refused = cloud.keelway(&["deploy", cloud.write("spec.json", spec), "--yes"]).exits(1);
    refused.says(&["network/minimal-gpu-0", "two things of the spec would have this name"]);
    assert!(cloud.inventory().is_empty());
}
