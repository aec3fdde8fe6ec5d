//! Upgrades, plans that people can review, and drift.

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Cloud, actions, eventually, spec, text};

const CLUSTER: &str = "container/v1/projects/acme-ml/locations/us-central1/clusters/ray-kueue";

/// Each as `STATE KIND/NAME`.
fn drift(cloud: &Cloud, name: &str) -> Vec<String> {
    let found = cloud.keelway(&["drift", name, "--output", "json"]).json();
    let line = |it: &Value| format!("{} {}", text(&it["state"]), text(&it["resource"]));
    let mut lines: Vec<String> = found["drift"].as_array().unwrap().iter().map(line).collect();
    lines.sort();
    lines
}

/// A call to GKE, and the wait for its operation.
fn edit(cloud: &Cloud, method: Method, path: &str, body: Option<Value>) {
    let operation = cloud.google(method, &format!("{CLUSTER}{path}"), body);
    let path = format!(
        "container/v1/projects/acme-ml/locations/us-central1/operations/{}",
        text(&operation["name"])
    );
    eventually("the operation", || {
        (cloud.google(Method::GET, &path, None)["status"] == "DONE").then_some(())
    });
}

#[test]
fn gke_is_upgraded_control_plane_first_and_one_minor_version_at_a_time() {
    let (cloud, mut spec) = (Cloud::embedded(), spec("examples/ray-kueue.yaml"));
    spec["cluster"] = json!({"version": "1.34"});
    cloud.deploy(&spec, &[]);
    spec["cluster"]["version"] = json!("1.36");
    cloud
        .keelway(&["plan", cloud.write("spec.json", &spec)])
        .exits(1)
        .says(&["cluster.version \"1.35\" first"]);

    spec["cluster"]["version"] = json!("1.35");
    let planned = cloud.keelway(&["plan", cloud.write("spec.json", &spec)]).exits(0);
    planned.says(&[
        "(can stop what runs there)",
        "interrupts: RayCluster ray-kueue/main, because of pool/l4",
    ]);
    let writes = cloud.writes_during(|| drop(cloud.deploy(&spec, &[])));
    let mut upgraded: Vec<&str> = writes
        .iter()
        .filter(|it| it.status == 200)
        .map(|it| it.path.rsplit('/').next().unwrap())
        .collect();
    upgraded[1..].sort_unstable();
    assert_eq!(upgraded, ["ray-kueue", "cpu", "l4"]);
    let cluster = cloud.google(Method::GET, CLUSTER, None);
    assert!(text(&cluster["currentMasterVersion"]).starts_with("1.35."));
    assert_eq!(cluster["currentNodeVersion"], cluster["currentMasterVersion"]);
    cloud.assert_no_changes(&spec);

    spec["cluster"]["version"] = json!("1.34");
    let writes = cloud.writes_during(|| {
        assert!(cloud.deploy(&spec, &[])["warnings"].to_string().contains("stays at 1.35"))
    });
    assert!(writes.is_empty(), "{writes:#?}");
}

pub fn kueue_is_upgraded_under_its_queues(cloud: &Cloud) {
    let mut spec = spec("examples/minimal.yaml");
    spec["kueue"] = json!({"version": "v0.8.4"});
    cloud.deploy(&spec, &[]);
    let kube = cloud.kube("minimal");
    let queue = |version| {
        kube.get(&format!("/apis/kueue.x-k8s.io/{version}/clusterqueues/minimal")).unwrap()
    };
    let before = queue("v1beta1");

    spec["kueue"] = json!({"version": "v0.19.2"});
    cloud.deploy(&spec, &[]);
    let controller =
        kube.get("/apis/apps/v1/namespaces/kueue-system/deployments/kueue-controller-manager");
    assert!(controller.unwrap()["spec"].to_string().contains(":v0.19.2"));
    assert_eq!(queue("v1beta2")["metadata"]["uid"], before["metadata"]["uid"]);
    cloud.assert_no_changes(&spec);
}

#[test]
fn kueue_is_upgraded_in_place() {
    kueue_is_upgraded_under_its_queues(&Cloud::embedded());
}

#[test]
fn a_plan_has_totals_and_names_only_the_work_that_it_would_stop() {
    let (cloud, mut spec) = (Cloud::embedded(), spec("examples/ray-kueue.yaml"));
    spec["ray"][0]["workers"] = json!([]);
    cloud.deploy(&spec, &[]);
    let kube = cloud.kube("ray-kueue");
    kube.run_job("ray-kueue", "train", json!({"nvidia.com/gpu": 1}), None);
    kube.run_job("ray-kueue", "count", json!({}), None);
    let plan = |spec: &Value, flags: &[&str]| {
        cloud.json(&[&["plan", cloud.write("spec.json", spec)], flags].concat())
    };

    spec["nodePools"][1]["nodes"]["max"] = json!(4);
    let grown = plan(&spec, &[]);
    assert_eq!(
        grown["totals"]["nvidia-l4"],
        json!({"before": {"min": 2, "max": 4}, "after": {"min": 2, "max": 8}})
    );
    assert_eq!(grown["totals"]["nodes"]["after"], json!({"min": 2, "max": 7}));
    assert_eq!(grown["interruptions"], json!([]));

    spec["nodePools"][1]["machineType"] = json!("g2-standard-48");
    let replaced = plan(&spec, &["--allow-replace", "pool/l4"]);
    assert_eq!(
        replaced["interruptions"],
        json!([{"what": "Job ray-kueue/train", "cause": "pool/l4"}])
    );
}

#[test]
fn a_component_is_removed_but_a_queue_with_running_jobs_needs_consent() {
    let (cloud, mut spec) = (Cloud::embedded(), spec("examples/ray-kueue.yaml"));
    cloud.deploy(&spec, &[]);
    let kube = cloud.kube("ray-kueue");
    kube.run_job("ray-kueue", "train", json!({}), None);
    spec.as_object_mut().unwrap().retain(|field, _| field != "kueue" && field != "tensorboard");
    let refused = cloud.keelway(&["deploy", cloud.write("spec.json", &spec), "--yes"]).exits(1);
    refused.says(&["would stop Job ray-kueue/train", "--allow-delete cluster-queue/ray-kueue"]);

    // If it cannot see what is running, it still stops nothing.
    cloud.fault(json!({"path": "/api/v1/nodes$", "status": 503, "times": 1000}));
    let mut blind = cloud.start(&["deploy", "spec.json", "--yes"]);
    let queue = "/apis/kueue.x-k8s.io/v1beta2/clusterqueues/ray-kueue";
    eventually("the queue to drain", || {
        blind.stdout().contains("cluster-queue/ray-kueue: being deleted").then_some(())
    });
    blind.signal("INT");
    blind.wait().exits(130);
    cloud.calm();
    assert!(
        kube.get(queue).is_some()
            && kube.get("/apis/batch/v1/namespaces/ray-kueue/jobs/train").is_some()
    );

    cloud.deploy(&spec, &["--allow-delete", "cluster-queue/ray-kueue"]);
    assert!(kube.get("/apis/kueue.x-k8s.io/v1beta2").is_none());
    assert!(kube.get("/apis/apps/v1/namespaces/ray-kueue/deployments/tensorboard").is_none());
    assert!(kube.get("/apis/ray.io/v1/namespaces/ray-kueue/rayclusters/main").is_some());
    cloud.assert_no_changes(&spec);
}

#[test]
fn drift_in_google_cloud_and_in_kubernetes_is_reported_and_repaired() {
    let (cloud, spec) = (Cloud::embedded(), spec("examples/ray-kueue.yaml"));
    cloud.deploy(&spec, &[]);
    cloud.keelway(&["drift", "ray-kueue"]).exits(0).says(&["No drift"]);
    let kube = cloud.kube("ray-kueue");
    let bounds =
        json!({"autoscaling": {"enabled": true, "totalMinNodeCount": 1, "totalMaxNodeCount": 9}});
    edit(&cloud, Method::POST, "/nodePools/cpu:setAutoscaling", Some(bounds));
    edit(&cloud, Method::DELETE, "/nodePools/l4", None);
    cloud.google(
        Method::DELETE,
        "compute/compute/v1/projects/acme-ml/regions/us-central1/routers/ray-kueue-nat",
        None,
    );
    eventually("the NAT to go", || (!cloud.has("/routers/ray-kueue-nat")).then_some(()));
    kube.change(
        Method::DELETE,
        "/apis/kueue.x-k8s.io/v1beta2/namespaces/ray-kueue/localqueues/main",
        None,
    );
    let scaled = json!({"spec": {"replicas": 0}});
    kube.change(
        Method::PATCH,
        "/apis/apps/v1/namespaces/ray-kueue/deployments/tensorboard",
        Some(&scaled),
    );
    let hooks = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/kueue-validating-webhook-configuration";
    kube.change(Method::DELETE, hooks, None);

    let writes = cloud.writes_during(|| {
        let expected = [
            "edited deployment/tensorboard",
            "edited kueue/ray-kueue",
            "edited pool/cpu",
            "missing local-queue/main",
            "missing nat/ray-kueue-nat",
            "missing pool/l4",
        ];
        assert_eq!(drift(&cloud, "ray-kueue"), expected);
        cloud.keelway(&["drift", "ray-kueue"]).exits(3).says(&["\"max\":9", "--repair"]);
    });
    assert!(writes.is_empty(), "{writes:#?}");
    assert_eq!(cloud.json(&["drift", "ray-kueue", "--repair"])["phase"], "ready");
    cloud.keelway(&["drift", "ray-kueue"]).exits(0);
    assert!(cloud.has("/nodePools/l4") && kube.get(hooks).is_some());

    cloud.fault(json!({"deny": "compute.routers.get"}));
    cloud.keelway(&["drift", "ray-kueue"]).exits(1).says(&["unknown", "nat/ray-kueue-nat"]);
}

#[test]
fn server_defaults_autoscaled_sizes_and_automatic_upgrades_are_not_drift() {
    let (cloud, mut spec) = (Cloud::embedded(), spec("examples/ray-kueue.yaml"));
    spec["cluster"] = json!({"version": "1.35"});
    spec["nodePools"]
        .as_array_mut()
        .unwrap()
        .push(json!({"name": "a100", "machineType": "a2-ultragpu-1g"}));
    cloud.deploy(&spec, &[]);
    let before = cloud.google(Method::GET, CLUSTER, None);
    assert_eq!(
        cloud.google(Method::GET, &format!("{CLUSTER}/nodePools/a100"), None)["config"]["ephemeralStorageLocalSsdConfig"]
            ["localSsdCount"],
        1
    );
    edit(&cloud, Method::POST, "/nodePools/l4:setSize", Some(json!({"nodeCount": 2})));
    cloud.fault(json!({"autoUpgrade": {"cluster": "ray-kueue"}}));
    eventually("the upgrade", || {
        let now = cloud.google(Method::GET, CLUSTER, None);
        (now["status"] == "RUNNING" && now["currentNodeVersion"] != before["currentNodeVersion"])
            .then_some(())
    });
    assert_eq!(drift(&cloud, "ray-kueue"), [""; 0]);
    assert_eq!(actions(&cloud.json(&["plan", "spec.json"])), [""; 0]);
}

#[test]
fn a_plan_of_an_unedited_spec_reads_once_and_beside_its_checks() {
    let (cloud, spec) = (Cloud::embedded(), spec("examples/ray-kueue.yaml"));
    cloud.deploy(&spec, &[]);
    let earlier = cloud.calls().len();
    cloud.assert_no_changes(&spec);
    let paths: Vec<String> = cloud.calls().into_iter().skip(earlier).map(|it| it.path).collect();
    let places = |end: &str| -> Vec<usize> {
        (0..paths.len()).filter(|&index| paths[index].ends_with(end)).collect()
    };
    let (network, quotas) = (places("/networks/ray-kueue"), places("/v1/projects/acme-ml"));
    assert!(matches!((&network[..], &quotas[..]), ([n], [q]) if n < q), "{paths:#?}");
}

#[test]
fn a_cluster_that_was_deleted_outside_is_rebuilt_on_its_data() {
    let (cloud, spec) = (Cloud::embedded(), spec("examples/ray-kueue.yaml"));
    cloud.deploy(&spec, &[]);
    let everything = cloud.inventory();
    edit(&cloud, Method::DELETE, "", None);
    assert!(drift(&cloud, "ray-kueue").contains(&"missing cluster/ray-kueue".to_owned()));
    cloud.json(&["drift", "ray-kueue", "--repair"]);
    assert_eq!(cloud.inventory(), everything);
}

#[test]
fn a_pool_whose_labels_were_overwritten_is_still_ours() {
    let (cloud, spec) = (Cloud::embedded(), spec("examples/ray-kueue.yaml"));
    cloud.deploy(&spec, &[]);
    edit(
        &cloud,
        Method::PUT,
        "/nodePools/l4",
        Some(json!({"resourceLabels": {"labels": {"cost": "x"}}})),
    );
    assert_eq!(drift(&cloud, "ray-kueue"), ["edited pool/l4"]);

    // One that someone makes in its place is not.
    let mut pool = cloud.google(Method::GET, &format!("{CLUSTER}/nodePools/cpu"), None);
    edit(&cloud, Method::DELETE, "/nodePools/cpu", None);
    pool = json!({"name": "cpu", "initialNodeCount": 1, "management": pool["management"].take(), "config": {"machineType": "n2-standard-8"}});
    edit(&cloud, Method::POST, "/nodePools", Some(json!({"nodePool": pool})));
    assert_eq!(drift(&cloud, "ray-kueue"), ["broken pool/cpu", "edited pool/l4"]);
}

#[test]
fn a_change_in_place_keeps_rays_workers_and_one_that_evicts_says_so() {
    let (cloud, mut spec) = (Cloud::embedded(), spec("examples/ray-kueue.yaml"));
    spec["nodePools"][1]["nodes"] = json!(2);
    spec["nodePools"][1]["zones"] = json!(["us-central1-a"]);
    cloud.deploy(&spec, &[]);
    let (kube, ray) =
        (cloud.kube("ray-kueue"), "/apis/ray.io/v1/namespaces/ray-kueue/rayclusters/main");
    let mut groups = kube.get(ray).unwrap()["spec"]["workerGroupSpecs"].take();
    groups[0]["replicas"] = json!(2);
    kube.change(Method::PATCH, ray, Some(&json!({"spec": {"workerGroupSpecs": groups}})));
    spec["ray"][0]["workers"][0]["max"] = json!(4);
    spec["kueue"] = json!({"clusterQueue": "renamed"});
    let plan = actions(&cloud.json(&["plan", cloud.write("spec.json", &spec)]));
    assert!(plan.contains(&"replace local-queue/main".to_owned()), "{plan:?}");
    cloud.deploy(&spec, &[]);
    assert_eq!(kube.get(ray).unwrap()["spec"]["workerGroupSpecs"][0]["replicas"], 2);

    let edits = [
        ("/ray/0/workers/0", json!({"max": 1})),
        (
            "/nodePools/1",
            json!({"zones": ["us-central1-a", "us-central1-b"], "zonePolicy": "spread"}),
        ),
        (
            "/nodePools/0",
            json!({"taints": [{"key": "drain", "value": "yes", "effect": "NoExecute"}]}),
        ),
    ];
    for (place, fields) in edits {
        let mut edited = spec.clone();
        edited
            .pointer_mut(place)
            .unwrap()
            .as_object_mut()
            .unwrap()
            .extend(fields.as_object().unwrap().clone());
        cloud
            .keelway(&["plan", cloud.write("edited.json", &edited)])
            .says(&["(can stop what runs there)", "interrupts: RayCluster ray-kueue/main"]);
    }
}

#[test]
fn a_deleted_filestore_instance_is_reported_and_made_anew_only_with_consent() {
    let (cloud, mut spec) = (Cloud::embedded(), spec("examples/minimal.yaml"));
    spec["storage"] = json!({"volumes": [{"name": "shared", "size": "1Ti"}]});
    cloud.deploy(&spec, &[]);
    let instance = || {
        cloud
            .inventory()
            .into_iter()
            .find_map(|it| Some(it.strip_prefix("//file.googleapis.com/")?.to_owned()))
    };
    cloud.google(Method::DELETE, &format!("file/v1/{}", instance().unwrap()), None);
    eventually("the instance to go", || instance().is_none().then_some(()));
    assert_eq!(drift(&cloud, "minimal"), ["broken volume/shared", "missing filestore/shared"]);
    cloud
        .keelway(&["drift", "minimal", "--repair"])
        .exits(1)
        .says(&["--allow-replace volume/shared"]);
    cloud.deploy(&spec, &["--allow-replace", "volume/shared"]);
    assert!(instance().is_some());
}
