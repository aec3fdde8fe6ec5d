//! How many calls a large spec makes, also while Google refuses them.

use std::time::{Duration, Instant};

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Call, Cloud, eventually, text, with};

const PROJECT: &str = "cloudresourcemanager/v3/projects/acme-ml";
/// Twenty polls, as at Google.
const MINUTE: Duration = Duration::from_secs(4);

/// Each team is slow to verify on a busy machine, so the tests have few teams with many members.
fn teams(count: usize, members: usize) -> Value {
    let team = |team: usize| {
        let members = (0..members).map(|member| format!("user:m{member}@t{team}.example.com"));
        json!({"name": format!("t{team}"), "members": Vec::from_iter(members)})
    };
    let names = Vec::from_iter((0..count).map(|team| format!("t{team}")));
    with(json!({
        "kueue": {},
        "teams": Vec::from_iter((0..count).map(team)),
        "storage": {"buckets": [{"name": "acme-ml-data", "teams": names}]},
    }))
}

fn calls_during(cloud: &Cloud, work: impl FnOnce()) -> Vec<Call> {
    let before = cloud.calls().len();
    work();
    cloud.calls().split_off(before)
}

/// Reads, then writes.
fn policy_calls(calls: &[Call], api: &str) -> [usize; 2] {
    ["getiampolicy", "setiampolicy"].map(|verb| {
        let is_it = |call: &&Call| call.api == api && call.path.to_lowercase().ends_with(verb);
        calls.iter().filter(is_it).count()
    })
}

fn viewers(cloud: &Cloud) -> usize {
    cloud.inventory().iter().filter(|name| name.contains("/roles/container.clusterViewer/")).count()
}

fn assert_within_quota(calls: &[Call]) {
    let over = calls.iter().find(|call| call.response.to_string().contains("Quota exceeded"));
    assert!(over.is_none(), "{over:?}");
}

#[test]
fn many_teams_and_250_members_take_one_write_of_each_policy() {
    let (cloud, spec) = (Cloud::embedded(), teams(10, 25));
    let deploy = calls_during(&cloud, || drop(cloud.deploy(&spec, &[])));
    assert_eq!(viewers(&cloud), 250);
    let plan = calls_during(&cloud, || cloud.assert_no_changes(&spec));
    let drift = calls_during(&cloud, || drop(cloud.json(&["drift", "minimal"])));
    let destroy = calls_during(&cloud, || cloud.destroy("minimal"));
    assert!(cloud.inventory().is_empty());

    let all = [deploy, plan, drift, destroy];
    // The plan, each try at preflight and the step look; then the write's own read, and a look after it.
    let project = all.each_ref().map(|calls| policy_calls(calls, "cloudresourcemanager"));
    let bucket = all.each_ref().map(|calls| policy_calls(calls, "storage"));
    println!("project {project:?}, bucket {bucket:?}");
    assert_eq!(project.map(|[_, writes]| writes), [1, 0, 0, 1]);
    // Once for the members, and once for the teams' accounts, which come later.
    assert_eq!(bucket.map(|[_, writes]| writes), [2, 0, 0, 0]);
    assert_eq!([project[1][0], project[2][0]], [1, 1]);
    assert!(project.iter().chain(&bucket).all(|[reads, _]| *reads <= 25), "{project:?} {bucket:?}");
    all.iter().for_each(|calls| assert_within_quota(calls));
}

#[test]
fn refused_conflicting_and_unanswered_writes_of_250_members_stay_few_and_lose_nothing() {
    let (cloud, spec) = (Cloud::embedded(), teams(5, 50));
    let write = json!({"api": "cloudresourcemanager", "path": ":setIamPolicy$"});
    let fault = |more: Value| {
        let mut fault = write.clone();
        fault.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        cloud.fault(fault);
    };
    fault(json!({"status": 429, "times": 100_000}));
    // On a busy machine, two conflicts in a row can outlast the sandbox's short window.
    let patient = cloud.with("KEELWAY_PROPAGATION_WINDOW", "2m");
    let mut deploy = patient.start(&["deploy", cloud.write("spec.json", &spec), "--yes"]);
    let writes = || policy_calls(&cloud.calls(), "cloudresourcemanager")[1];
    eventually("a refused write", || (writes() > 0).then_some(()));
    let refused = calls_during(&cloud, || std::thread::sleep(MINUTE));
    let [reads, writes] = policy_calls(&refused, "cloudresourcemanager");
    println!("{reads} reads and {writes} writes in a minute");
    assert!(reads + writes <= 60, "{reads} reads and {writes} writes");

    // Someone else's grant, made while the deploy is paused, survives it.
    deploy.signal("STOP");
    cloud.calm();
    let mut policy = cloud.google(Method::POST, &format!("{PROJECT}:getIamPolicy"), None);
    let theirs =
        json!({"role": "roles/container.clusterViewer", "members": ["user:x@example.com"]});
    policy["bindings"].as_array_mut().unwrap().push(theirs);
    cloud.google(Method::POST, &format!("{PROJECT}:setIamPolicy"), Some(json!({"policy": policy})));
    fault(json!({"status": 409, "times": 2}));
    fault(json!({"dropReply": true}));
    deploy.signal("CONT");
    deploy.wait().exits(0);
    cloud.calm();
    assert_eq!(viewers(&cloud), 251);
    cloud.destroy("minimal");
    assert_eq!(viewers(&cloud), 1);
}

#[test]
fn a_member_that_google_refuses_is_named_and_the_others_get_their_role() {
    let (cloud, mut spec) = (Cloud::embedded(), teams(1, 30));
    spec["teams"][0]["members"][7] = json!("user:gone@example.invalid");
    cloud.keelway(&["deploy", cloud.write("spec.json", &spec), "--yes"]).exits(1);
    let status = cloud.keelway(&["status", "minimal", "--output", "json"]).json();
    let failed = status["stages"]
        .as_object()
        .unwrap()
        .values()
        .filter_map(|stage| stage["failures"].as_array())
        .flatten()
        .map(|failure| text(&failure["resource"]));
    assert_eq!(
        Vec::from_iter(failed),
        [
            "project/container.clusterViewer",
            "acme-ml-data/storage.objectUser",
            "t0/logging.viewAccessor"
        ]
        .map(|role| format!("grant/{role}/user:gone@example.invalid"))
    );
    assert_eq!(viewers(&cloud), 29);
    assert_eq!(policy_calls(&cloud.calls(), "cloudresourcemanager")[1], 3);
}

#[test]
fn ninety_nine_refused_pools_back_off_together_and_are_made_once_the_errors_end() {
    let cloud = Cloud::embedded();
    let pool = |index| json!({"name": format!("p{index}"), "machineType": "e2-standard-4", "nodes": {"min": 0, "max": 1}});
    let mut pools = Vec::from_iter((0..100).map(pool));
    pools[0]["nodes"]["min"] = json!(1);
    let spec = with(json!({"location": "us-central1-a", "nodePools": pools}));
    cloud.fault(json!({"method": "POST", "path": "/nodePools$", "status": 429, "times": 100_000}));
    let mut deploy = cloud.start(&["deploy", cloud.write("spec.json", &spec), "--yes"]);
    let creates = || cloud.calls().iter().filter(|call| call.path.ends_with("/nodePools")).count();
    eventually("each first attempt", || (creates() >= 99).then_some(()));
    let start = Instant::now();
    let refused = calls_during(&cloud, || {
        std::thread::sleep(MINUTE * 2);
        eventually("a retry", || (creates() > 99).then_some(()));
    });
    let calls = refused.iter().filter(|call| call.api == "container").count();
    let minutes = start.elapsed().div_duration_f64(MINUTE);
    println!("{calls} calls in {minutes:.1} minutes");
    // A read and a write for each retry: 10 under way, 10 at once, and 20 a minute.
    let retries = 20.0 + (20.0 * minutes).ceil();
    assert!(calls as f64 <= 2.0 * retries, "{calls} calls in {minutes} minutes");

    cloud.calm();
    deploy.wait().exits(0);
    assert_eq!(cloud.pools_asked().len(), 99);
    assert_within_quota(&cloud.calls());
}

#[test]
fn the_routes_of_a_projects_other_networks_are_not_read() {
    let cloud = Cloud::embedded();
    cloud.enable("acme-ml", "compute");
    for number in 0..30 {
        let network = json!({"name": format!("other-{number}"), "autoCreateSubnetworks": false});
        let networks = "compute/compute/v1/projects/acme-ml/global/networks";
        cloud.google(Method::POST, networks, Some(network));
    }
    let calls = calls_during(&cloud, || drop(cloud.deploy(&with(json!({})), &[])));
    let lists = Vec::from_iter(calls.iter().filter(|call| call.path.ends_with("/global/routes")));
    assert!(!lists.is_empty());
    assert!(lists.iter().all(|call| call.response["nextPageToken"].is_null()), "{lists:#?}");
}
