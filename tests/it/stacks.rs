//! The example of each Terraform stack, and the stacks' outputs.

use serde_json::{Value, json};

use crate::harness::{Cloud, eventually, repo, spec, text};
use crate::permissions::assert_covered;

/// Every output of the five stacks. docs/tfvars.md says where each is, or why it is not there.
const OUTPUTS: [&str; 17] = [
    "project_id",
    "cluster_name",
    "cluster_location",
    "private_cluster",
    "endpoint",
    "ca_certificate",
    "service_account",
    "gke_cluster_name",
    "gke_cluster_location",
    "kubernetes_namespace",
    "grafana_uri",
    "ray_dashboard_ip_address",
    "ray_dashboard_uri",
    "ray_cluster_uri",
    "gke-cluster-name",
    "cluster_prefix",
    "gpu_count",
];

/// Deploys each in turn, lets `look` see them all, and takes them away again.
fn with_examples(cloud: &Cloud, names: &[&str], look: impl FnOnce(&[Value])) {
    let specs: Vec<Value> = names.iter().map(|it| spec(&format!("examples/{it}.yaml"))).collect();
    let statuses: Vec<Value> = specs.iter().map(|spec| cloud.deploy(spec, &[])).collect();
    specs.iter().for_each(|spec| cloud.assert_no_changes(spec));
    assert_covered(&cloud.calls());
    look(&statuses);
    let looked = cloud.calls().len();
    specs.iter().rev().for_each(|spec| cloud.destroy(text(&spec["name"])));
    assert_covered(&cloud.calls()[looked..]);
    assert_eq!(cloud.inventory(), Default::default());
}

/// The label of the node that each chosen pod runs on.
fn nodes_of(cloud: &Cloud, cluster: &str, selector: &str, label: &str) -> Vec<String> {
    let kube = cloud.kube(cluster);
    eventually(selector, || {
        let pods = kube.items(&format!("/api/v1/pods?labelSelector={selector}"));
        let label = |pod: &Value| {
            let node = kube.get(&format!("/api/v1/nodes/{}", pod["spec"]["nodeName"].as_str()?))?;
            Some(text(&node["metadata"]["labels"][format!("cloud.google.com/{label}")]).to_owned())
        };
        pods.iter().map(label).collect::<Option<Vec<_>>>().filter(|it| !it.is_empty())
    })
}

#[test]
fn infrastructure() {
    let cloud = Cloud::embedded();
    with_examples(&cloud, &["infrastructure"], |statuses| {
        assert_eq!(statuses[0]["outputs"]["cluster"]["gpus"], 6);
        assert!(cloud.has("/nodePools/tpu") && cloud.has("/memberships/platform"));
    });
}

pub fn ray_on_autopilot(cloud: &Cloud) {
    with_examples(cloud, &["ray-application", "ray-cluster"], |statuses| {
        let workers = |ray: &str| format!("ray.io/cluster={ray},ray.io/node-type=worker");
        assert_eq!(nodes_of(cloud, "ray-app", &workers("main"), "gke-accelerator"), ["nvidia-l4"]);
        assert_eq!(
            nodes_of(cloud, "ray-app", &workers("embeddings"), "gke-tpu-topology"),
            ["2x4", "2x4"]
        );
        let services = cloud.kube("ray-app").items("/api/v1/namespaces/ray-app/services");
        assert!(services.iter().all(|it| it["spec"]["type"] != "LoadBalancer"));
        assert!(cloud.has(
            "roles/cloudsql.client/serviceAccount:ray-app-workloads@acme-ml.iam.gserviceaccount.com"
        ));
        assert_every_output_is_accounted_for(&statuses[0]);
    });
}

#[test]
fn ray_application_and_ray_cluster() {
    ray_on_autopilot(&Cloud::embedded());
}

fn assert_every_output_is_accounted_for(status: &Value) {
    let guide = std::fs::read_to_string(repo("docs/tfvars.md")).unwrap();
    let (_, table) = guide.split_once("## Outputs").unwrap();
    for output in OUTPUTS {
        let mut rows = table.lines().filter_map(|line| line.strip_prefix("| ")?.split_once(" | "));
        let (_, place) =
            rows.find(|(names, _)| names.contains(&format!("`{output}`"))).expect(output);
        match place.strip_prefix('`').and_then(|rest| rest.split('`').next()) {
            Some(path) => assert!(
                status.pointer(&path.replace(['.', '['], "/").replace(']', "")).is_some(),
                "{path}"
            ),
            None => assert!(place.starts_with("None: "), "{output} has no reason"),
        }
    }
}

#[test]
fn a3() {
    let cloud = Cloud::embedded();
    with_examples(&cloud, &["a3"], |_| {
        let calls = cloud.calls();
        let posted = |suffix: &str| {
            calls.iter().find(|it| it.method == "POST" && it.path.ends_with(suffix)).unwrap()
        };
        let (pool, policy) = (posted("/nodePools"), posted("/resourcePolicies"));
        assert!(pool.path.starts_with("/v1beta1/") && policy.path.starts_with("/compute/beta/"));
        assert_eq!(policy.request["groupPlacementPolicy"]["maxDistance"], 2);
        let pool = &pool.request["nodePool"];
        assert_eq!(pool["config"]["hostMaintenancePolicy"]["maintenanceInterval"], "PERIODIC");
        assert_eq!(pool["networkConfig"]["additionalNodeNetworkConfigs"][3]["network"], "a3-gpu-3");
        assert!(cloud.has("/firewalls/a3-internal-ingress-gpu-3"));
        let kube = cloud.kube("a3");
        assert_eq!(kube.items("/apis/networking.gke.io/v1/networks").len(), 4);
        assert!(
            kube.get("/apis/apps/v1/namespaces/kube-system/daemonsets/nccl-tcpx-installer")
                .is_some()
        );
    });
}

#[test]
fn dropping_the_a3_pool_takes_its_networks_along() {
    let (cloud, mut spec) = (Cloud::embedded(), spec("examples/a3.yaml"));
    cloud.deploy(&spec, &[]);
    spec["nodePools"] = json!([]);
    cloud.deploy(&spec, &["--allow-delete", "pool/h100"]);
    assert!(cloud.inventory().iter().all(|it| !it.contains("-gpu-") && !it.contains("h100")));
    assert_eq!(
        cloud.kube("a3").items("/apis/apps/v1/namespaces/kube-system/daemonsets"),
        Vec::<Value>::new()
    );
    cloud.assert_no_changes(&spec);
}

#[test]
fn nemo() {
    let cloud = Cloud::embedded();
    with_examples(&cloud, &["nemo"], |statuses| {
        assert_eq!(
            statuses[0]["outputs"]["registries"],
            json!(["us-central1-docker.pkg.dev/acme-ml/nemo"])
        );
        let kube = cloud.kube("nemo");
        let queue = kube.get("/apis/kueue.x-k8s.io/v1beta2/clusterqueues/nemo").unwrap();
        assert_eq!(
            queue["spec"]["resourceGroups"][0]["flavors"][1]["resources"][3]["nominalQuota"],
            "16"
        );
        let board = kube.get("/apis/apps/v1/namespaces/nemo/deployments/tensorboard").unwrap();
        assert_eq!(board["spec"]["template"]["spec"]["serviceAccountName"], "tensorboard");
    });
}

/// The module's own variables, given straight to `deploy`.
pub fn ray_cluster_module(cloud: &Cloud) {
    cloud.deploy(&spec("examples/ray-kueue.yaml"), &[]);
    let (file, before) = (repo("tests/specs/ray-cluster.tfvars"), cloud.inventory());
    let input = [
        &file,
        "--set",
        "cluster_name=ray-kueue",
        "--set",
        "cluster_location=us-central1",
        "--name",
        "rag",
    ];
    cloud.keelway(&["validate", &file]).exits(2).says(&["--set cluster_name=VALUE"]);
    assert_eq!(cloud.json(&[&["deploy", "--yes"], &input[..]].concat())["phase"], "ready");
    cloud
        .keelway(&[&["plan", "--check"], &input[..]].concat())
        .exits(0)
        .says(&["note: autopilot_cluster"]);

    let ray = cloud
        .kube("ray-kueue")
        .get("/apis/ray.io/v1/namespaces/ray-kueue/rayclusters/rag")
        .unwrap();
    let worker = &ray["spec"]["workerGroupSpecs"][0]["template"]["spec"];
    assert_eq!(worker["nodeSelector"]["cloud.google.com/gke-nodepool"], "l4");
    assert_eq!(worker["containers"][0]["env"][0]["value"], "acme-ml:us-central1:pgvector-instance");
    cloud.destroy("rag");
    assert_eq!(cloud.inventory(), before);
}

#[test]
fn tfvars_are_deployed_directly() {
    ray_cluster_module(&Cloud::embedded());
}

#[test]
fn queued_pools_an_existing_node_account_and_no_channel() {
    let (cloud, mut spec) = (Cloud::embedded(), spec("examples/minimal.yaml"));
    cloud.deploy(&spec, &[]);
    spec["name"] = json!("manual");
    spec["cluster"] = json!({"channel": "none", "controlPlaneCidr": "172.16.0.0/28", "nodeAccount": "minimal-nodes@acme-ml.iam.gserviceaccount.com"});
    spec["nodePools"] = json!([
        {"name": "cpu", "machineType": "n2-standard-8", "autoUpgrade": false, "image": "ubuntu-containerd", "gvnic": true,
         "localSsds": {"count": 1, "mode": "scsi"}, "scopes": ["logging.write"], "metadata": {"team": "ml"}, "secureBoot": true},
        {"name": "l4", "machineType": "g2-standard-24", "capacity": ["queued"], "nodes": {"min": 0, "max": 4}},
    ]);
    let before = cloud.inventory();
    cloud.deploy(&spec, &[]);
    cloud.assert_no_changes(&spec);
    cloud.destroy("manual");
    assert_eq!(cloud.inventory(), before);
}

#[test]
fn attached_gpus_go_to_a_zone_that_has_them() {
    let (cloud, mut spec) = (Cloud::embedded(), spec("examples/minimal.yaml"));
    let gpus = json!({"type": "nvidia-tesla-t4", "count": 1});
    spec["location"] = json!("europe-west3");
    spec["nodePools"] =
        json!([{"name": "t4", "machineType": "n1-standard-8", "accelerator": gpus}]);
    cloud.deploy(&spec, &[]);
    assert_eq!(cloud.kube("minimal").items("/api/v1/nodes?labelSelector=topology.kubernetes.io/zone=europe-west3-b,cloud.google.com/gke-nodepool=t4").len(), 1);
}
