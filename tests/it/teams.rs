//! Teams on one cluster.

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Cloud, Kube, actions, eventually, spec, text, with};

const KUEUE: &str = "/apis/kueue.x-k8s.io/v1beta2";
const RAY: &str = "/apis/ray.io/v1/namespaces/vision/rayclusters/tuning";

fn gpus(kube: &Kube, queue: &str) -> Value {
    let queue = kube.get(&format!("{KUEUE}/clusterqueues/{queue}")).unwrap();
    assert_eq!(queue["spec"]["cohortName"], "lab");
    assert_eq!(queue["spec"]["preemption"]["reclaimWithinCohort"], "Any");
    queue["spec"]["resourceGroups"][1]["flavors"][0]["resources"][0]["nominalQuota"].clone()
}

pub fn two_teams_come_and_one_goes(cloud: &Cloud) {
    let mut spec = spec("examples/teams.yaml");
    let outputs = cloud.deploy(&spec, &[])["outputs"].clone();
    cloud.assert_no_changes(&spec);
    let kube = cloud.kube("lab");
    assert_eq!(["lab", "lab.vision", "lab.speech"].map(|it| gpus(&kube, it)), ["0", "6", "2"]);
    assert_eq!(outputs["teams"][0]["quota"], json!({"l4": 6}));
    assert_eq!(outputs["priorityClasses"], json!(["lab-low", "lab-high"]));

    let bindings = "/apis/rbac.authorization.k8s.io/v1/namespaces/speech/rolebindings";
    let edit = kube.get(&format!("{bindings}/keelway-edit")).unwrap();
    assert_eq!(edit["subjects"][0]["name"], "speech-lead@example.com");
    let last_policy = cloud.calls().into_iter().rfind(|it| it.path.ends_with("/SetIamPolicy"));
    let bucket = last_policy.unwrap().request.to_string();
    assert!(
        bucket.contains("lab-team-vision@") && !bucket.contains("lab-team-speech@"),
        "{bucket}"
    );
    let volumes = kube.items("/api/v1/persistentvolumes");
    assert_eq!(volumes.len(), 3);
    assert!(
        volumes.iter().all(
            |it| it["spec"]["csi"]["volumeHandle"] == volumes[0]["spec"]["csi"]["volumeHandle"]
        )
    );

    let ray = kube.get(RAY).unwrap();
    assert_eq!(ray["metadata"]["labels"]["kueue.x-k8s.io/queue-name"], "main");
    assert_eq!(
        ray["spec"]["headGroupSpec"]["template"]["spec"]["serviceAccountName"],
        "lab-team-vision"
    );
    assert_eq!(outputs["ray"][0]["namespace"], "vision");

    // The second is beyond its own two GPUs.
    for name in ["own", "borrowed"] {
        kube.run_job("speech", name, json!({"nvidia.com/gpu": 2}), Some("shared"));
    }
    spec["teams"].as_array_mut().unwrap().pop();
    spec["storage"]["volumes"][0]["teams"] = json!(["vision"]);
    let refused = cloud.keelway(&["deploy", cloud.write("one.json", &spec), "--yes"]).exits(1);
    refused.says(&["--allow-delete team/speech", "Job speech/borrowed"]);
    cloud.deploy(&spec, &["--allow-delete", "team/speech"]);
    assert!(kube.get("/api/v1/namespaces/speech").is_none());
    assert_eq!(gpus(&kube, "lab.vision"), "8");
    assert_eq!(kube.items("/api/v1/persistentvolumes").len(), 2);
    cloud.assert_no_changes(&spec);
    cloud.destroy("lab");
    assert!(cloud.inventory().is_empty());
}

#[test]
fn each_team_gets_its_share_its_storage_and_its_people_and_goes_only_with_consent() {
    let cloud = Cloud::embedded();
    two_teams_come_and_one_goes(&cloud);
    let mut calls = cloud.calls();
    // The test itself submits jobs.
    calls.retain(|it| !(it.api == "kubernetes" && it.method == "POST"));
    crate::permissions::assert_covered(&calls);
}

#[test]
fn teams_join_a_running_cluster_with_an_older_kueue_and_the_workspace_borrows() {
    let cloud = Cloud::embedded();
    let mut spec = with(json!({"kueue": {"version": "v0.8.4"}}));
    cloud.deploy(&spec, &[]);
    let kube = cloud.kube("minimal");
    kube.run_job("minimal", "earlier", json!({}), None);
    spec["teams"] = json!([{"name": "vision"}]);
    let plan = cloud.json(&["plan", cloud.write("spec.json", &spec)]);
    assert!(actions(&plan).contains(&"create team/vision".to_owned()));
    assert_eq!(plan["interruptions"][0]["what"], "Job minimal/earlier", "it becomes a borrower");
    cloud.keelway(&["deploy", "spec.json", "--yes"]).exits(1).says(&["--allow-interrupt"]);
    cloud.deploy(&spec, &["--allow-interrupt"]);
    cloud.assert_no_changes(&spec);
    let queue = kube.get("/apis/kueue.x-k8s.io/v1beta1/clusterqueues/minimal.vision").unwrap();
    assert_eq!(queue["spec"]["cohort"], "minimal");
    kube.run_job("minimal", "later", json!({}), None);

    spec["teams"] = json!([{"name": "renamed", "namespace": "vision"}]);
    let renamed =
        cloud.keelway(&["plan", cloud.write("spec.json", &spec), "--allow-delete", "team/vision"]);
    renamed.exits(1).says(&["belongs to team/vision, and cannot change hands"]);
    let guest = json!({"name": "guest", "cluster": {"name": "minimal", "existing": true}, "kueue": {}, "teams": [{"name": "minimal"}]});
    cloud
        .keelway(&["plan", cloud.write("guest.json", with(guest))])
        .exits(1)
        .says(&["team/minimal: it is a deployment's workspace"]);
}

#[test]
fn what_kueue_writes_into_a_teams_ray_cluster_is_no_drift_and_survives_a_resize() {
    let (cloud, mut spec) = (Cloud::embedded(), spec("examples/teams.yaml"));
    spec["storage"] = json!({});
    cloud.deploy(&spec, &[]);
    let kube = cloud.kube("lab");
    let mut groups = kube.get(RAY).unwrap()["spec"]["workerGroupSpecs"].clone();
    let added = json!({"key": "of-the-flavour", "operator": "Exists"});
    groups[0]["template"]["spec"]["tolerations"].as_array_mut().unwrap().push(added);
    kube.change(Method::PATCH, RAY, Some(&json!({"spec": {"workerGroupSpecs": groups}})));
    cloud.keelway(&["drift", "lab"]).exits(0);

    spec["ray"][0]["workers"][0]["max"] = json!(3);
    cloud.deploy(&spec, &[]);
    let group = kube.get(RAY).unwrap()["spec"]["workerGroupSpecs"][0].clone();
    assert_eq!(group["maxReplicas"], 3);
    assert_eq!(
        text(&group["template"]["spec"]["tolerations"].as_array().unwrap().last().unwrap()["key"]),
        "of-the-flavour"
    );

    spec["ray"][0]["workers"].as_array_mut().unwrap().push(json!({"max": 1}));
    cloud
        .keelway(&["plan", cloud.write("more.json", &spec)])
        .exits(1)
        .says(&["--allow-replace ray/tuning"]);
}

/// The sandbox's Kueue queues no Ray cluster, so the test writes what the real one would.
#[test]
fn a_teams_ray_cluster_that_waits_for_room_is_a_warning() {
    let (cloud, mut spec) = (Cloud::embedded(), spec("examples/teams.yaml"));
    spec["storage"] = json!({});
    cloud.deploy(&spec, &[]);
    let kube = cloud.kube("lab");
    kube.run_job("speech", "large", json!({"nvidia.com/gpu": 2}), None);
    kube.change(Method::PATCH, RAY, Some(&json!({"spec": {"suspend": true}})));
    let ray = eventually("the suspension", || {
        kube.get(RAY).filter(|it| it["status"]["state"] != "ready")
    });
    let owner = json!({"apiVersion": "ray.io/v1", "kind": "RayCluster", "name": "tuning", "uid": ray["metadata"]["uid"]});
    let pod = json!({"spec": {"containers": [{"name": "ray", "resources": {"requests": {"nvidia.com/gpu": 1}}}]}});
    let workload = json!({"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "Workload",
        "metadata": {"name": "tuning", "ownerReferences": [owner]},
        "spec": {"queueName": "main", "podSets": [{"name": "l4", "count": 8, "template": pod}]}});
    kube.change(Method::POST, &format!("{KUEUE}/namespaces/vision/workloads"), Some(&workload));
    spec["labels"] = json!({"edited": "yes"});
    let status = cloud.deploy(&spec, &["--allow-interrupt"]);
    assert!(
        status["warnings"]
            .to_string()
            .contains("ray/tuning is not running, as it waits in its queue"),
        "{status}"
    );
}
