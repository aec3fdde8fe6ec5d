//! Taking over what the Terraform stacks built.

mod builder;
mod limits;
mod stacks;

use std::collections::BTreeSet;

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Call, Cloud, Kube, actions, eventually, spec, text, with};
use crate::permissions::assert_covered;

const INFRASTRUCTURE: &str = r#"
project_id = "acme-ml"
create_network = true
network_name = "ml-net"
subnetwork_name = "ml-subnet"
autopilot_cluster = false
cluster_name = "ml"
cluster_location = "us-central1"
"#;
const RAY: &str = r#"
project_id = "acme-ml"
cluster_name = "ml"
cluster_location = "us-central1"
gcs_bucket = "acme-ray"
create_gcs_bucket = true
enable_grafana_on_ray_dashboard = true
ray_dashboard_domain = "{IP_ADDRESS}.sslip.io"
ray_dashboard_members_allowlist = "user:ada@example.com"
"#;
const RAY_MODULE: &str = r#"
project_id = "acme-ml"
cluster_name = "ml"
cluster_location = "us-central1"
autopilot_cluster = false
namespace = "ai-on-gke"
google_service_account = "ray-sa"
gcs_bucket = "acme-ray"
grafana_host = ""
add_auth = true
domain = "{IP_ADDRESS}.sslip.io"
members_allowlist = ["user:ada@example.com"]
"#;
const A3: &str = r#"
project_id = "acme-ml"
resource_prefix = "ml"
region = "us-central1"
node_pools = [{ zone = "us-central1-a", node_count = 2 }]
"#;
const NEMO: &str = r#"
project_id = "acme-ml"
cluster_prefix = "ml"
zone = "us-central1-a"
nodepool_default_type = "e2-standard-4"
"#;
const RAY_CLUSTER: &str = "/apis/ray.io/v1/namespaces/ai-on-gke/rayclusters/ray-cluster-kuberay";

/// What a restart or an upgrade would change: the pools, the versions, and each pod and template.
fn running(cloud: &Cloud) -> BTreeSet<String> {
    let (kube, list) = (cloud.kube("ml"), "container/v1/projects/acme-ml/locations/-/clusters");
    let cluster = cloud.google(Method::GET, list, None)["clusters"][0].take();
    let settings = [
        "id",
        "currentMasterVersion",
        "releaseChannel",
        "controlPlaneEndpointsConfig",
        "nodePools",
    ];
    let objects = ["/api/v1/pods", "/apis/apps/v1/deployments", "/apis/ray.io/v1/rayclusters"]
        .into_iter()
        .filter_map(|path| kube.get(path))
        .flat_map(|list| list["items"].as_array().unwrap().clone())
        .map(|it| match it["spec"]["containers"] {
            Value::Null => json!([it["metadata"]["uid"], it["spec"]]),
            _ => json!([it["metadata"]["uid"], it["metadata"]["name"]]),
        });
    settings
        .into_iter()
        .map(|it| cluster[it].clone())
        .chain(objects)
        .map(|it| it.to_string())
        .collect()
}

/// Checks all that must hold for any stack. `additions` are parts of the names of what is new in
/// Google Cloud. Gives the status, and the writes.
#[track_caller]
fn adopt(cloud: &Cloud, tfvars: &str, additions: &[&str]) -> (Value, Vec<Call>) {
    let file = cloud.write("stack.tfvars", tfvars);
    let refuse = || {
        drop(
            cloud.keelway(&["deploy", file, "--yes"]).exits(1).says(&["already exists", "--adopt"]),
        )
    };
    let writes = cloud.writes_during(refuse);
    assert!(writes.is_empty(), "{writes:#?}");
    take_over(cloud, file, additions)
}

#[track_caller]
fn take_over(cloud: &Cloud, file: &str, additions: &[&str]) -> (Value, Vec<Call>) {
    let (before, was_running, start) = (cloud.inventory(), running(cloud), cloud.calls().len());
    let plan = || drop(cloud.keelway(&["plan", file, "--adopt"]).exits(0).says(&["to adopt"]));
    let writes = cloud.writes_during(plan);
    assert!(writes.is_empty(), "{writes:#?}");

    let mut status = Value::Null;
    let writes = cloud.writes_during(|| status = cloud.json(&["deploy", file, "--yes", "--adopt"]));
    assert_eq!(status["phase"], "ready");
    assert_covered(&cloud.calls()[start..]);
    for call in &writes {
        let only_labels = call.api != "container" || call.path.ends_with(":setResourceLabels");
        assert!(call.method != "DELETE" && only_labels, "{call:#?}");
    }
    let (after, is_running) = (cloud.inventory(), running(cloud));
    assert_eq!(was_running.difference(&is_running).collect::<Vec<_>>(), [""; 0]);
    assert!(before.is_subset(&after));
    let twins =
        after.difference(&before).filter(|it| !additions.iter().any(|part| it.contains(part)));
    assert_eq!(twins.collect::<Vec<_>>(), [""; 0]);

    cloud.keelway(&["plan", file, "--check"]).exits(0);
    cloud.keelway(&["plan", file, "--check", "--adopt"]).exits(0);
    cloud.keelway(&["drift", text(&status["name"])]).exits(0);
    (status, writes)
}

fn imported(cloud: &Cloud) -> Value {
    serde_saphyr::from_str(&cloud.keelway(&["import", "stack.tfvars"]).exits(0).stdout).unwrap()
}

fn names(kube: &Kube, path: &str) -> Vec<String> {
    kube.items(path).iter().map(|it| text(&it["metadata"]["name"]).to_owned()).collect()
}

fn pools(cloud: &Cloud) -> Vec<String> {
    let pools = cloud.inventory().into_iter();
    pools.filter_map(|it| Some(it.split_once("/nodePools/")?.1.to_owned())).collect()
}

#[track_caller]
fn assert_is_refused_to_others(cloud: &Cloud) {
    let deploy = ["deploy", "stack.tfvars", "--yes", "--adopt"];
    let writes = cloud.writes_during(|| {
        let here = "whose record is in gs://keelway-service-state";
        cloud.keelway(&[&deploy[..], &["--name", "rival"]].concat()).exits(1).says(&[here]);
        cloud.with("KEELWAY_STATE", "elsewhere").keelway(&deploy).exits(1).says(&[here]);
    });
    assert!(writes.is_empty(), "{writes:#?}");
}

#[test]
fn the_infrastructure_stack_is_adopted_whole() {
    let cloud = Cloud::embedded();
    stacks::infrastructure(&cloud);
    let (status, _) =
        adopt(&cloud, INFRASTRUCTURE, &["artifactregistry.reader/serviceAccount:tf-gke-"]);
    let cluster = &status["outputs"]["cluster"];
    assert_eq!(cluster["nodeAccount"], "tf-gke-ml-x7k2@acme-ml.iam.gserviceaccount.com");
    assert!(text(&cluster["getCredentials"]).contains("fleet memberships"));
    assert_is_refused_to_others(&cloud);

    let mut spec = imported(&cloud);
    let mut guest = self::spec("examples/minimal.yaml");
    guest["location"] = spec["location"].clone();
    guest["cluster"] = json!({"name": "ml", "existing": true});
    guest["nodePools"] = json!([spec["nodePools"][1]]);
    let plan = ["plan", cloud.write("guest.json", guest), "--adopt"];
    let said = ["pool/gpu-pool", "belongs to deployment ml, whose record is in"];
    cloud.keelway(&plan).exits(1).says(&said).says(&["gs://keelway-service-state"]);
    cloud.with("KEELWAY_STATE", "elsewhere").keelway(&plan).exits(1).says(&said);

    spec["nodePools"][0]["nodes"]["max"] = json!(12);
    let writes = cloud.writes_during(|| drop(cloud.deploy(&spec, &[])));
    let paths: Vec<&str> = writes.iter().filter_map(|it| it.path.rsplit('/').next()).collect();
    assert_eq!(paths, ["cpu-pool:setAutoscaling"]);

    cloud.destroy("ml");
    assert_eq!(cloud.inventory(), Default::default());
}

#[test]
fn the_ray_application_is_adopted_with_its_pods_untouched() {
    let cloud = Cloud::embedded();
    stacks::platform_for_ray(&cloud);
    let platform = cloud.inventory();
    stacks::ray_application(&cloud);
    let (status, _) = adopt(&cloud, RAY, &["storage.objectUser", "iap.httpsResourceAccessor"]);
    assert_eq!(status["outputs"]["ray"][0]["service"], "ray-cluster-kuberay-head-svc");
    let (kube, space) = (cloud.kube("ml"), "namespaces/ai-on-gke");
    let policies = format!("/apis/networking.k8s.io/v1/{space}/networkpolicies");
    assert_eq!(
        names(&kube, &policies),
        [
            "ray-cluster.control-plane",
            "ray-cluster.load-balancer",
            "terraform-kuberay-allow-cluster-network-policy",
            "terraform-kuberay-head-namespace-network-policy"
        ]
    );
    let lists = [
        (format!("/apis/ray.io/v1/{space}/rayclusters"), 1),
        (format!("/apis/networking.k8s.io/v1/{space}/ingresses"), 1),
        (format!("/apis/networking.gke.io/v1/{space}/managedcertificates"), 1),
        (format!("/apis/cloud.google.com/v1/{space}/backendconfigs"), 1),
        (format!("/apis/apps/v1/{space}/deployments"), 1),
        (format!("/api/v1/{space}/resourcequotas"), 1),
        (format!("/api/v1/{space}/secrets"), 2),
        (format!("/api/v1/{space}/services"), 2),
    ];
    for (path, count) in &lists {
        assert_eq!(kube.items(path).len(), *count, "{path}");
    }
    assert_is_refused_to_others(&cloud);

    cloud.destroy("ml-ai-on-gke");
    let left: Vec<String> = cloud.inventory().difference(&platform).cloned().collect();
    assert!(
        matches!(&left[..], [grant] if grant.ends_with("iap.httpsResourceAccessor/user:ada@example.com")),
        "{left:#?}"
    );
    assert!(status["warnings"].to_string().contains("iap.httpsResourceAccessor"));
    for path in lists.iter().map(|it| &it.0).chain([&policies]) {
        eventually(path, || kube.items(path).is_empty().then_some(()));
    }
}

#[test]
fn an_edit_of_an_adopted_ray_clusters_pods_takes_a_replacement() {
    let cloud = Cloud::embedded();
    stacks::platform_for_ray(&cloud);
    stacks::ray_application(&cloud);
    cloud.json(&["deploy", cloud.write("stack.tfvars", RAY), "--yes", "--adopt"]);
    let mut spec = imported(&cloud);
    spec["ray"][0]["head"]["cpu"] = json!("3");
    let consent = ["--allow-replace", "ray/ray-cluster-kuberay"];
    cloud
        .keelway(&["deploy", cloud.write("spec.json", &spec), "--yes"])
        .exits(1)
        .says(&[&consent.join(" ")]);

    cloud.deploy(&spec, &consent);
    let ray = cloud.kube("ml").get(RAY_CLUSTER).unwrap();
    assert_eq!(
        ray["spec"]["headGroupSpec"]["template"]["spec"]["containers"][0]["resources"]["limits"]["cpu"],
        "3"
    );
    let service =
        cloud.kube("ml").get("/api/v1/namespaces/ai-on-gke/services/ray-cluster-iap").unwrap();
    assert_eq!(service["spec"]["selector"]["ray.io/cluster"], "ray-cluster-kuberay");
    cloud.assert_no_changes(&spec);
}

#[test]
fn the_a3_stack_is_adopted_with_its_default_pool() {
    let cloud = Cloud::embedded();
    stacks::a3(&cloud, "a3-highgpu-8g");
    let (status, _) = adopt(&cloud, A3, &["ml-nodes@", "/dashboards/ml-gpus"]);
    assert!(text(&status["outputs"]["workspace"]["googleServiceAccount"]).contains("-compute@"));
    assert!(status["warnings"].to_string().contains("DaemonSet fixup-nvidia-driver-installer"));
    cloud.destroy("ml");
    assert_eq!(cloud.inventory(), Default::default());
}

#[test]
fn a_cluster_that_was_only_borrowed_is_adopted_like_any_other() {
    let cloud = Cloud::embedded();
    stacks::a3(&cloud, "a3-highgpu-8g");
    let cluster = json!({"name": "ml", "existing": true});
    cloud.deploy(&with(json!({"name": "ml", "cluster": cluster, "workspace": {}})), &[]);
    cloud.json(&[
        "deploy",
        cloud.write("stack.tfvars", A3),
        "--yes",
        "--adopt",
        "--allow-delete",
        "namespace/ml",
    ]);
    assert_eq!(pools(&cloud), ["default-pool", "np-0"]);
    cloud.destroy("ml");
    assert_eq!(cloud.inventory(), Default::default());
}

#[test]
fn gpu_networks_that_the_machines_do_not_need_go_with_the_rest() {
    let cloud = Cloud::embedded();
    stacks::a3(&cloud, "a2-highgpu-1g");
    let tfvars = A3.replace("node_count", r#"machine_type = "a2-highgpu-1g", node_count"#);
    adopt(&cloud, &tfvars, &["ml-nodes@", "/dashboards/ml-gpus"]);

    // One that someone deletes is not made again.
    let rule = "compute/compute/v1/projects/acme-ml/global/firewalls/ml-internal-ingress-gpu-3";
    cloud.google(Method::DELETE, rule, None);
    eventually(rule, || (!cloud.has("/ml-internal-ingress-gpu-3")).then_some(()));
    cloud.keelway(&["drift", "ml", "--repair"]).exits(0);
    cloud.keelway(&["drift", "ml"]).exits(0);
    assert!(!cloud.has("/ml-internal-ingress-gpu-3"));

    cloud.destroy("ml");
    assert_eq!(cloud.inventory(), Default::default());
}

#[test]
fn the_ray_application_is_adopted_with_the_autopilot_cluster_that_it_made() {
    let cloud = Cloud::embedded();
    stacks::autopilot_for_ray(&cloud);
    stacks::ray_application(&cloud);
    let additions = [
        "storage.objectUser",
        "iap.httpsResourceAccessor",
        "artifactregistry.reader",
        "serviceUsageConsumer",
    ];
    adopt(&cloud, &format!("{RAY}create_cluster = true\n"), &additions);
    cloud.destroy("ml-ai-on-gke");
    let left = Vec::from_iter(cloud.inventory());
    assert!(
        matches!(&left[..], [grant] if grant.contains("iap.httpsResourceAccessor")),
        "{left:#?}"
    );
}

#[test]
fn the_ray_cluster_module_is_adopted_without_what_it_was_given() {
    let cloud = Cloud::embedded();
    stacks::platform_for_ray(&cloud);
    stacks::ray_application(&cloud);
    // None of its names clashes with Keelway's.
    let file = cloud.write("stack.tfvars", RAY_MODULE);
    cloud.keelway(&["plan", file]).exits(0).says(&["beside ray/ray-cluster-kuberay", "--adopt"]);
    take_over(&cloud, file, &["storage.objectUser", "iap.httpsResourceAccessor"]);
    cloud.destroy("ml-ai-on-gke-ray-cluster");
    let kube = cloud.kube("ml");
    assert_eq!(kube.get(RAY_CLUSTER), None);
    assert!(!cloud.has("/ray-dashboard-address-q4z9"));
    assert!(
        cloud.has("/buckets/acme-ray")
            && cloud.has("/serviceAccounts/ray-sa@acme-ml.iam.gserviceaccount.com")
    );
    assert_eq!(names(&kube, "/api/v1/namespaces/ai-on-gke/resourcequotas"), ["ray-resource-quota"]);
}

#[test]
fn the_nemo_stack_is_adopted_and_its_data_outlives_a_destroy() {
    let cloud = Cloud::embedded();
    stacks::nemo(&cloud);
    let (_, writes) = adopt(&cloud, NEMO, &["ml-nodes@"]);
    let mut crds = writes.iter().filter(|it| it.path.contains("customresourcedefinitions"));
    assert!(crds.all(|it| it.path.ends_with(".jobset.x-k8s.io")), "its Kueue is left as it is");
    let kube = cloud.kube("ml");
    assert_eq!(names(&kube, "/apis/kueue.x-k8s.io/v1beta1/resourceflavors"), ["a3-pool", "ml"]);
    assert!(
        !names(&kube, "/apis/storage.k8s.io/v1/storageclasses")
            .contains(&"ml.cluster-filestore".into())
    );
    assert_eq!(
        kube.items("/api/v1/persistentvolumes")[0]["spec"]["persistentVolumeReclaimPolicy"],
        "Retain"
    );

    let instances =
        || cloud.inventory().into_iter().filter(|it| it.starts_with("//file.")).collect::<Vec<_>>();
    let data = instances();
    assert_eq!(cloud.json(&["destroy", "ml", "--yes"])["phase"], "destroyed");
    assert_eq!((data.len(), instances()), (1, data.clone()));
    let plan = cloud.json(&["plan", "stack.tfvars"]);
    assert!(actions(&plan).iter().all(|it| !it.contains("filestore/")), "{plan:#}");
    cloud.destroy("ml");
    assert_eq!(cloud.inventory(), Default::default());
}

#[test]
fn data_outlives_a_destroy_after_an_adoption_that_failed_half_way() {
    let cloud = Cloud::embedded();
    stacks::nemo(&cloud);
    fail_to_adopt_the_volume_and_destroy(&cloud);
}

#[test]
fn data_outlives_a_failed_adoption_on_a_cluster_that_was_ours_already() {
    let cloud = Cloud::embedded();
    stacks::nemo(&cloud);
    cloud.write("stack.tfvars", NEMO);
    let mut spec = imported(&cloud);
    spec["storage"]["volumes"] = json!([]);
    spec.as_object_mut().unwrap().remove("tensorboard");
    cloud.deploy(&spec, &["--adopt"]);
    fail_to_adopt_the_volume_and_destroy(&cloud);
}

fn fail_to_adopt_the_volume_and_destroy(cloud: &Cloud) {
    cloud.fault(
        json!({"method": "PATCH", "path": "/persistentvolumes/", "status": 400, "times": 100}),
    );
    let deploy = ["deploy", cloud.write("stack.tfvars", NEMO), "--yes", "--adopt"];
    cloud.keelway(&deploy).exits(1);
    let status = cloud.keelway(&["status", "ml", "--output", "json"]).json();
    let failures =
        status["stages"].as_object().unwrap().values().flat_map(|it| it["failures"].get(0));
    let failed: Vec<&Value> = failures.map(|it| &it["resource"]).collect();
    assert_eq!(failed, ["volume/cluster-filestore"]);
    assert_eq!(cloud.json(&["destroy", "ml", "--yes"])["phase"], "destroyed");
    assert!(cloud.inventory().iter().any(|it| it.starts_with("//file.")));
}

#[test]
fn an_adopted_kueue_is_upgraded_and_removed_by_edits() {
    let cloud = Cloud::embedded();
    stacks::nemo(&cloud);
    cloud.json(&["deploy", cloud.write("stack.tfvars", NEMO), "--yes", "--adopt"]);
    let (kube, mut spec) = (cloud.kube("ml"), imported(&cloud));
    let controller = "/apis/apps/v1/namespaces/kueue-system/deployments/kueue-controller-manager";
    let image =
        || Some(kube.get(controller)?["spec"]["template"]["spec"]["containers"][0]["image"].take());
    assert_eq!(image(), Some(json!("registry.k8s.io/kueue/kueue:v0.5.2")));
    spec["kueue"]["version"] = json!("v0.14.0");
    cloud.deploy(&spec, &[]);
    assert_eq!(image(), Some(json!("registry.k8s.io/kueue/kueue:v0.14.0")));
    spec.as_object_mut().unwrap().remove("kueue");
    cloud.deploy(&spec, &[]);
    assert_eq!(image(), None);
}

#[test]
fn what_another_deployment_made_is_never_adopted() {
    let (cloud, mut spec) = (Cloud::embedded(), spec("examples/minimal.yaml"));
    cloud.deploy(&spec, &[]);
    let said =
        ["cluster/minimal", "deployment minimal", "whose record is in gs://keelway-service-state"];
    let deploy = ["deploy", "spec.json", "--yes", "--adopt"];
    let writes = cloud.writes_during(|| {
        cloud.with("KEELWAY_STATE", "elsewhere").keelway(&deploy).exits(1).says(&said);
        (spec["name"], spec["cluster"]["name"]) = (json!("rival"), json!("minimal"));
        cloud.write("spec.json", &spec);
        cloud.keelway(&deploy).exits(1).says(&said);
    });
    assert!(writes.is_empty(), "{writes:#?}");
}
