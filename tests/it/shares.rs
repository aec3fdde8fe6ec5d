//! Each team gets its share. These run on the stand-ins here, and on the real controllers in
//! `real_controllers.rs`.

pub mod jobs;
pub mod random;

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Cloud, actions, eventually, spec, text, with};
use jobs::{GPU, KUEUE, QUEUE, Team, job, pod, pool_of};

const RAY: &str = "/apis/ray.io/v1/namespaces/vision/rayclusters/tuning";
const HEAD: &str = "ray.io/node-type=head";
const WORKERS: &str = "ray.io/node-type=worker";

fn lab() -> Value {
    let mut spec = spec("examples/teams.yaml");
    spec["storage"] = json!({});
    spec["ray"][0]["workers"][0]["max"] = json!(4);
    spec
}

fn gpus(count: u64) -> Value {
    pod(json!({GPU: count, "cpu": 2, "memory": "4Gi"}))
}

/// As Ray's autoscaler does.
fn scale(team @ Team(kube, _): &Team, path: &str, workers: usize) {
    let mut groups = kube.get(path).unwrap()["spec"]["workerGroupSpecs"].clone();
    groups[0]["replicas"] = json!(workers);
    let surplus =
        team.pods(WORKERS).into_iter().skip(workers).map(|pod| pod["metadata"]["name"].clone());
    groups[0]["scaleStrategy"] = json!({"workersToDelete": Value::from_iter(surplus)});
    kube.change(Method::PATCH, path, Some(&json!({"spec": {"workerGroupSpecs": groups}})));
}

fn uids(pods: &[Value]) -> Vec<&str> {
    pods.iter().map(|pod| text(&pod["metadata"]["uid"])).collect()
}

pub fn a_team_takes_back_its_gpus_while_it_borrows_cores(cloud: &Cloud) {
    cloud.deploy(&lab(), &[]);
    let kube = cloud.kube("lab");
    let (vision, speech) = (Team(&kube, "vision"), Team(&kube, "speech"));
    vision.run("own", 3, gpus(2));
    vision.run("borrowed", 1, gpus(2));
    speech.run("cores", 3, pod(json!({"cpu": 6})));
    speech.run("train", 1, gpus(1));
    assert!(vision.obstacle("borrowed").is_some());
    assert_eq!([vision.obstacle("own"), speech.obstacle("cores")], [None, None]);

    // The GPU nodes have 96 cores, and the others 32.
    speech.submit(&job("wide", 6, pod(json!({"cpu": 6}))));
    assert!(speech.obstacle("wide").unwrap().contains("maximum capacity"));

    // Kueue would give no reason to one that equals another in line.
    let mut unlabelled = job("unlabelled", 2, gpus(2));
    unlabelled["metadata"]["labels"] = json!({});
    vision.submit(&unlabelled);
    assert!(vision.obstacle("unlabelled").unwrap().contains("insufficient unused quota"));
    let bare = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "bare"}, "spec": pod(json!({GPU: 2}))});
    kube.change(Method::POST, "/api/v1/namespaces/vision/pods", Some(&bare));
    assert!(vision.obstacle("bare").unwrap().contains("insufficient unused quota"));
}

pub fn ray_gives_up_only_borrowed_workers_and_gets_as_many_as_fit(cloud: &Cloud) {
    let mut spec = lab();
    spec["ray"]
        .as_array_mut()
        .unwrap()
        .push(json!({"name": "shared", "workers": [{"pool": "l4", "max": 2}]}));
    cloud.deploy(&spec, &[]);
    let kube = cloud.kube("lab");
    let (vision, speech, workspace) =
        (Team(&kube, "vision"), Team(&kube, "speech"), Team(&kube, "lab"));
    let head = vision.running(HEAD, 1);
    scale(&vision, RAY, 4);
    let four = vision.running(WORKERS, 4);
    speech.run("one", 1, gpus(1));
    let three = vision.running(WORKERS, 3);
    assert!(uids(&three).iter().all(|uid| uids(&four).contains(uid)));

    // A deploy in that state waits for nothing.
    spec["ray"][1]["workers"][0]["max"] = json!(3);
    assert_eq!(cloud.deploy(&spec, &[])["warnings"], json!([]));
    cloud.assert_no_changes(&spec);

    scale(&vision, RAY, 0);
    eventually("no workers", || vision.pods(WORKERS).is_empty().then_some(()));
    speech.run("two", 1, gpus(1));
    scale(&vision, RAY, 4);
    vision.running(WORKERS, 3);

    // The workspace has no quota of its own, so its Ray has to wait too.
    scale(&workspace, "/apis/ray.io/v1/namespaces/lab/rayclusters/shared", 1);
    let worker = eventually("a worker", || workspace.pods(WORKERS).pop());
    assert!(workspace.obstacle(text(&worker["metadata"]["name"])).is_some());

    // With every core lent out, the head is still the last to go.
    vision.run("cores", 3, pod(json!({"cpu": "7700m"})));
    speech.run("cores", 1, pod(json!({"cpu": "7500m"})));
    assert!(vision.obstacle("cores").is_some());
    assert_eq!(uids(&vision.running(HEAD, 1)), uids(&head));
    let autoscaler = head[0]["spec"]["containers"].as_array().unwrap().last().unwrap();
    assert_eq!(autoscaler["securityContext"]["allowPrivilegeEscalation"], false);
}

pub fn a_job_gets_the_pool_that_it_selects_and_its_teams_own_first(cloud: &Cloud) {
    let pools = json!([
        {"name": "scratch", "machineType": "n2-standard-16", "localSsds": {"count": 2}},
        {"name": "apart", "machineType": "n2-standard-32", "taints": [{"key": "apart", "value": "yes", "effect": "NoSchedule"}]},
        {"name": "l4", "machineType": "g2-standard-8", "nodes": 2},
        {"name": "t4", "machineType": "n1-standard-8", "nodes": 2, "accelerator": {"type": "nvidia-tesla-t4", "count": 1}},
    ]);
    let teams = json!([{"name": "a", "quota": {"l4": 0, "t4": 2}}, {"name": "b"}]);
    let ray = json!([{"name": "main", "team": "a", "workers": [{"gpus": 1, "max": 1}]}]);
    cloud.deploy(&with(json!({"location": "us-central1-a", "nodePools": pools, "kueue": {}, "teams": teams, "ray": ray})), &[]);
    let kube = cloud.kube("minimal");
    let (a, b) = (Team(&kube, "a"), Team(&kube, "b"));
    assert_eq!(pool_of(&a.run("any", 1, gpus(1))), "t4");
    let ray = kube.get("/apis/ray.io/v1/namespaces/a/rayclusters/main").unwrap();
    assert_eq!(pool_of(&ray["spec"]["workerGroupSpecs"][0]["template"]), "t4");

    let mut selecting = gpus(1);
    selecting["nodeSelector"] = json!({"cloud.google.com/gke-accelerator": "nvidia-tesla-t4"});
    assert_eq!(pool_of(&b.run("chosen", 1, selecting)), "t4");
    b.run("disk", 1, pod(json!({"cpu": 1, "ephemeral-storage": "400Gi"})));

    b.submit(&job("wide", 3, pod(json!({"cpu": 8}))));
    assert!(b.obstacle("wide").is_some(), "the tainted pool's cores are not for it");
    let mut tolerant = pod(json!({"cpu": 8}));
    tolerant["tolerations"] = json!([{"key": "apart", "operator": "Exists"}]);
    assert_eq!(pool_of(&b.run("tolerant", 3, tolerant)), "apart");
}

pub fn a_job_spans_slices_and_a_teams_ray_is_tied_to_none(cloud: &Cloud) {
    let mut spec = spec("examples/tpu.yaml");
    let slice = spec["nodePools"]
        .as_array()
        .unwrap()
        .iter()
        .find(|pool| pool["topology"] == "4x4")
        .unwrap();
    let slices = ["one", "two"]
        .map(|name| json!({"name": name, "machineType": slice["machineType"], "topology": "4x4"}));
    spec["nodePools"] = json!(slices);
    spec["teams"] = json!([{"name": "a"}, {"name": "b"}]);
    spec["ray"] = json!([{"name": "main", "team": "b", "workers": [{"tpus": 4, "max": 1}]}]);
    cloud.deploy(&spec, &[]);
    let kube = cloud.kube(text(&spec["name"]));
    let ray = kube.get("/apis/ray.io/v1/namespaces/b/rayclusters/main").unwrap();
    let selector = &ray["spec"]["workerGroupSpecs"][0]["template"]["spec"]["nodeSelector"];
    assert_eq!(selector["cloud.google.com/gke-tpu-topology"], "4x4");
    assert!(selector.get("cloud.google.com/gke-nodepool").is_none(), "{selector}");

    let mut set = crate::harness::spec("examples/jobs/jobset.yaml");
    set["metadata"]["name"] = json!("both");
    set["spec"]["replicatedJobs"][0]["replicas"] = json!(2);
    kube.change(Method::POST, "/apis/jobset.x-k8s.io/v1alpha2/namespaces/a/jobsets", Some(&set));
    assert_eq!(Team(&kube, "a").obstacle("both"), None);
}

pub fn a_queue_called_default_takes_the_workspaces_ray_pod_by_pod(cloud: &Cloud) {
    let spec = with(
        json!({"kueue": {"queue": "default"}, "ray": [{"name": "main", "workers": [{"min": 1, "max": 1}]}]}),
    );
    cloud.deploy(&spec, &[]);
    let kube = cloud.kube("minimal");
    let workspace = Team(&kube, "minimal");
    assert_eq!(workspace.running(WORKERS, 1)[0]["metadata"]["labels"][QUEUE], "default");
    assert_eq!(workspace.workloads().len(), 2);
    cloud.assert_no_changes(&spec);
}

pub fn kueue_is_set_up_for_its_cluster_and_keeps_what_others_add(cloud: &Cloud) {
    const MAP: &str = "/api/v1/namespaces/kueue-system/configmaps/kueue-manager-config";
    const FILE: &str = "controller_manager_config.yaml";
    let cpu = json!({"name": "cpu", "machineType": "n2-standard-8", "nodes": {"min": 1, "max": 3}});
    let mut spec = with(json!({"nodePools": [cpu], "kueue": {}}));
    cloud.deploy(&spec, &[]);
    let kube = cloud.kube("minimal");
    let configuration =
        || serde_json::from_str::<Value>(text(&kube.get(MAP).unwrap()["data"][FILE])).unwrap();
    let controller = || {
        let path = "/apis/apps/v1/namespaces/kueue-system/deployments/kueue-controller-manager";
        kube.get(path).unwrap()["spec"]["template"]["spec"].clone()
    };
    let mut edited = configuration();
    let waiting = &edited["waitForPodsReady"];
    assert_eq!(
        json!([waiting["timeout"], waiting["requeuingStrategy"]["backoffLimitCount"]]),
        json!(["4h", 10])
    );
    assert_eq!(controller()["containers"][0]["resources"]["limits"]["memory"], "4Gi");
    assert!(controller()["affinity"].to_string().contains("gke-spot"));

    (edited["resources"], edited["clientConnection"]["qps"]) = (json!({}), json!(77));
    kube.change(Method::PATCH, MAP, Some(&json!({"data": {FILE: edited.to_string()}})));
    cloud.keelway(&["drift", "minimal"]).exits(3).says(&["kueue/minimal"]);
    spec["nodePools"][0]["nodes"]["max"] = json!(250);
    cloud.deploy(&spec, &[]);
    assert_eq!(configuration()["clientConnection"]["qps"], 77);
    assert_eq!(configuration()["resources"]["transformations"].as_array().unwrap().len(), 4);
    let resources = controller()["containers"][0]["resources"].clone();
    assert_eq!(
        resources,
        json!({"limits": {"memory": "8Gi"}, "requests": {"cpu": "1024m", "memory": "2Gi"}})
    );
    cloud.assert_no_changes(&spec);
    Team(&kube, "minimal").run("after", 1, pod(json!({"cpu": 1})));
}

/// Makes a test of each, for a cloud that `$cloud` gives.
macro_rules! on_each_cloud {
    ([$($attribute:tt)*] $cloud:expr) => {
        crate::shares::on_each_cloud!(@each ($($attribute)*) $cloud;
            a_team_takes_back_its_gpus_while_it_borrows_cores
            ray_gives_up_only_borrowed_workers_and_gets_as_many_as_fit
            a_job_gets_the_pool_that_it_selects_and_its_teams_own_first
            a_job_spans_slices_and_a_teams_ray_is_tied_to_none
            a_queue_called_default_takes_the_workspaces_ray_pod_by_pod
            kueue_is_set_up_for_its_cluster_and_keeps_what_others_add
        );
    };
    (@each ($($attribute:tt)*) $cloud:expr; $name:ident $($rest:ident)*) => {
        #[test]
        $($attribute)*
        fn $name() {
            crate::shares::$name(&$cloud);
        }
        crate::shares::on_each_cloud!(@each ($($attribute)*) $cloud; $($rest)*);
    };
    (@each $attribute:tt $cloud:expr;) => {};
}
pub(crate) use on_each_cloud;

mod on_stand_ins {
    use crate::harness::Cloud;

    on_each_cloud!([] Cloud::embedded());

    #[test]
    fn three_teams_come_and_go() {
        super::random::each_gets_its_share_and_what_is_admitted_runs(&Cloud::embedded(), 1, 40);
    }
}

#[test]
fn a_plan_shows_what_each_team_gets_and_warns_of_one_that_gets_nothing() {
    let cloud = Cloud::embedded();
    cloud.enable("acme-ml", "compute");
    let teams =
        json!([{"name": "a"}, {"name": "b"}, {"name": "c", "members": ["group:c@example.com"]}]);
    let pools =
        json!([{"name": "h100", "machineType": "a3-megagpu-8g", "nodes": 16, "placement": {}}]);
    let spec =
        with(json!({"location": "us-central1-a", "nodePools": pools, "kueue": {}, "teams": teams}));
    let file = cloud.write("nodes.json", &spec);
    let shown = [
        "Team a gets 48 GPUs in pool h100",
        "Team c gets 40 GPUs in pool h100",
        "cluster.securityGroup",
    ];
    cloud.keelway(&["plan", file, "--waive", "quota"]).exits(0).says(&shown);
    let topology = |plan: &Value| actions(plan).iter().any(|action| action.contains("topology"));
    assert!(
        !topology(&cloud.json(&["plan", file, "--waive", "quota"])),
        "the teams have all those GPUs"
    );
    let mut without = spec.clone();
    without["teams"] = json!([]);
    assert!(topology(&cloud.json(&[
        "plan",
        cloud.write("alone.json", without),
        "--waive",
        "quota"
    ])));

    let mut slice = crate::harness::spec("examples/tpu.yaml");
    slice["teams"] = teams;
    let warnings = cloud.json(&["plan", cloud.write("slice.json", slice)])["warnings"].to_string();
    assert_eq!(warnings.matches("gets no GPUs or TPUs of its own").count(), 2, "{warnings}");
}

#[test]
fn a_ray_cluster_that_could_never_be_admitted_is_refused() {
    let (cloud, mut spec) = (Cloud::embedded(), lab());
    cloud.enable("acme-ml", "compute");
    spec["ray"][0]["workers"] = json!([{"pool": "l4", "min": 5, "max": 5}]);
    let plan = cloud.keelway(&["plan", cloud.write("gpus.json", &spec)]);
    plan.exits(1).says(&["`min` takes 10 of nvidia.com/gpu", "together have 8"]);
    spec["ray"][0]["workers"] = json!([{"cpu": "4", "min": 8, "max": 8}]);
    eventually("the machines", || {
        cloud
            .keelway(&["plan", cloud.write("cores.json", &spec)])
            .stdout
            .contains("cores.")
            .then_some(())
    });
    cloud
        .keelway(&["plan", cloud.write("cores.json", &spec)])
        .exits(1)
        .says(&["`min` takes 33500m", "Team speech gets 2 GPUs in pool l4, 7.9 cores"]);
}

#[test]
fn a_finished_workload_does_not_hide_why_a_ray_cluster_waits() {
    let (cloud, mut spec) = (Cloud::embedded(), lab());
    cloud.deploy(&spec, &[]);
    let kube = cloud.kube("lab");
    kube.change(Method::PATCH, RAY, Some(&json!({"spec": {"suspend": true}})));
    let ray = eventually("the suspension", || {
        kube.get(RAY).filter(|ray| ray["status"]["state"] != "ready")
    });
    Team(&kube, "speech").run("large", 1, gpus(2));
    let owner = json!({"apiVersion": "ray.io/v1", "kind": "RayCluster", "name": "tuning", "uid": ray["metadata"]["uid"]});
    let workloads = format!("{KUEUE}/namespaces/vision/workloads");
    for (name, queue) in [("earlier", "none"), ("later", "main")] {
        let sets = json!([{"name": "l4", "count": 8, "template": {"spec": gpus(1)}}]);
        let workload = json!({"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "Workload",
            "metadata": {"name": name, "ownerReferences": [owner]}, "spec": {"queueName": queue, "podSets": sets}});
        kube.change(Method::POST, &workloads, Some(&workload));
    }
    eventually("the first one's end", || {
        let ended = json!({"status": {"conditions": [{"type": "Finished", "status": "True"}]}});
        kube.change(Method::PATCH, &format!("{workloads}/earlier/status"), Some(&ended));
        std::thread::sleep(std::time::Duration::from_millis(200));
        jobs::holds(&kube.get(&format!("{workloads}/earlier"))?, "Finished").then_some(())
    });
    spec["labels"] = json!({"edited": "yes"});
    let warnings = cloud.deploy(&spec, &["--allow-interrupt"])["warnings"].to_string();
    assert!(warnings.contains("ray/tuning is not running, as it waits in its queue"), "{warnings}");
}

#[test]
fn a_ray_cluster_that_is_queued_as_a_whole_is_made_anew_and_its_work_needs_consent() {
    let (cloud, spec) = (Cloud::embedded(), lab());
    cloud.deploy(&spec, &[]);
    let kube = cloud.kube("lab");
    let vision = Team(&kube, "vision");
    scale(&vision, RAY, 1);
    vision.running(WORKERS, 1);
    let whole =
        json!({"labels": {QUEUE: "main"}, "annotations": {"kueue.x-k8s.io/elastic-job": "true"}});
    kube.change(Method::PATCH, RAY, Some(&json!({"metadata": whole})));
    let (file, before) = (cloud.write("spec.json", &spec), kube.get(RAY).unwrap());
    let refused = cloud.keelway(&["deploy", file, "--yes"]).exits(1);
    refused.says(&["pod by pod", "RayCluster vision/tuning", "--allow-interrupt"]);

    let mut edited = spec.clone();
    edited["ray"][0]["env"] = json!({"MODE": "fast"});
    let plan = cloud.keelway(&["plan", cloud.write("edited.json", edited)]);
    plan.exits(1).says(&["--allow-replace ray/tuning"]);

    cloud.deploy(&spec, &["--allow-interrupt"]);
    let after = kube.get(RAY).unwrap();
    assert_ne!(after["metadata"]["uid"], before["metadata"]["uid"]);
    assert_eq!(after["metadata"]["labels"][QUEUE], Value::Null);
    cloud.assert_no_changes(&spec);
}
