//! A real API server with the real CRDs, and the real scheduler.

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Cloud, Kube, eventually, spec, text};
use crate::lifecycle::there_and_back;

const PODS: &str = "/api/v1/namespaces/ray-kueue/pods";
const RAY: &str = "/apis/ray.io/v1/namespaces/ray-kueue/rayclusters";
const POOL: &str = "cloud.google.com/gke-nodepool";

fn pod(kube: &Kube, selector: &str) -> Option<Value> {
    kube.items(&format!("{PODS}?labelSelector={selector}")).pop()
}

fn pool_of(kube: &Kube, selector: &str) -> String {
    let node = eventually(selector, || Some(pod(kube, selector)?["spec"].get("nodeName")?.clone()));
    let node = kube.get(&format!("/api/v1/nodes/{}", text(&node))).unwrap();
    text(&node["metadata"]["labels"][POOL]).to_owned()
}

#[test]
#[ignore = "needs a real control plane"]
fn every_object_passes_strict_validation() {
    let cloud = Cloud::real();
    there_and_back(&cloud);
    let calls = cloud.calls();
    let writes = calls.iter().filter(|it| it.api == "kubernetes" && it.is_write());
    let mut kinds = Vec::new();
    for call in writes.filter(|call| call.method != "DELETE") {
        assert!(call.query.as_ref().unwrap().contains("fieldValidation=Strict"), "{call:?}");
        assert!(![400, 422].contains(&call.status), "{call:?}");
        kinds.extend(call.request["kind"].as_str().filter(|_| call.status < 300));
    }
    for kind in [
        "RayCluster",
        "ClusterQueue",
        "NetworkPolicy",
        "Deployment",
        "BackendConfig",
        "Network",
        "PodMonitoring",
    ] {
        assert!(kinds.contains(&kind), "no {kind} was written");
    }
}

#[test]
#[ignore = "needs a real control plane"]
fn the_scheduler_binds_the_example_but_not_a_worker_with_a_wrong_selector() {
    let cloud = Cloud::real();
    cloud.deploy(&spec("examples/ray-kueue.yaml"), &[]);
    let kube = cloud.kube("ray-kueue");
    assert_eq!(pool_of(&kube, "ray.io/node-type=head"), "cpu");
    assert_eq!(pool_of(&kube, "app.kubernetes.io/name=tensorboard"), "cpu");
    assert_eq!(pool_of(&kube, "ray.io/node-type=worker"), "l4");
    let worker = pod(&kube, "ray.io/node-type=worker").unwrap();
    assert_eq!(worker["spec"]["containers"][0]["resources"]["limits"]["nvidia.com/gpu"], "2");

    let mut copy = kube.get(&format!("{RAY}/main")).unwrap();
    copy["metadata"] = json!({"name": "wrong"});
    copy["spec"]["workerGroupSpecs"][0]["template"]["spec"]["nodeSelector"][POOL] = json!("h100");
    let strictly = format!("{RAY}?fieldValidation=Strict");
    let mut misspelt = copy.clone();
    misspelt["spec"]["workerGroupSpecs"][0]["template"]["spec"]["nodeSelecter"] = json!({});
    assert_eq!(kube.call(Method::POST, &strictly, Some(&misspelt)).0, 400);

    kube.change(Method::POST, &strictly, Some(&copy));
    let stuck = eventually("the scheduler's verdict", || {
        let pod = pod(&kube, "ray.io/cluster=wrong,ray.io/node-type=worker")?;
        (pod["status"]["conditions"][0]["reason"] == "Unschedulable").then_some(pod)
    });
    assert_eq!(stuck["status"]["phase"], "Pending");
    assert!(text(&stuck["status"]["conditions"][0]["message"]).contains("node affinity/selector"));
}

#[test]
#[ignore = "needs a real control plane"]
fn the_scheduler_binds_gpu_and_tpu_workers_on_autopilot() {
    crate::stacks::ray_on_autopilot(&Cloud::real());
}

#[test]
#[ignore = "needs a real control plane"]
fn a_kueue_that_serves_only_the_older_api_gets_its_queues() {
    let (cloud, mut spec) = (Cloud::real(), spec("examples/nemo.yaml"));
    spec["kueue"]["version"] = json!("v0.8.4");
    cloud.deploy(&spec, &[]);
    let kube = cloud.kube("nemo");
    assert!(kube.get("/apis/kueue.x-k8s.io/v1beta2").is_none());
    assert!(
        kube.get("/apis/kueue.x-k8s.io/v1beta1/namespaces/nemo/localqueues/a3-queue").is_some()
    );
    cloud.assert_no_changes(&spec);
}

#[test]
#[ignore = "needs a real control plane"]
fn kueue_is_upgraded_between_real_releases() {
    let cloud = Cloud::real();
    crate::day_two::kueue_is_upgraded_under_its_queues(&cloud);

    let mut older = spec("examples/minimal.yaml");
    older["kueue"] = json!({"version": "v0.8.4"});
    let refused = cloud.keelway(&["deploy", cloud.write("older.json", &older), "--yes"]);
    refused.exits(1).says(&["kueue.x-k8s.io/v1beta2, which this release lacks"]);
    let path = "/apis/apps/v1/namespaces/kueue-system/deployments/kueue-controller-manager";
    assert!(cloud.kube("minimal").get(path).unwrap()["spec"].to_string().contains(":v0.19.2"));
}

#[test]
#[ignore = "needs a real control plane"]
fn a_destroy_clears_load_balancers_and_keeps_disks() {
    crate::destroy::clears_what_users_made(&Cloud::real());
}

#[test]
#[ignore = "needs a real control plane"]
fn running_jobs_do_not_wedge_a_guests_destroy() {
    crate::destroy::is_not_wedged_by_jobs(&Cloud::real());
}

#[test]
#[ignore = "needs a real control plane"]
fn an_a3_ultra_spec_passes() {
    crate::accelerators::an_a3_ultra_cluster_comes_and_goes(&Cloud::real());
}

#[test]
#[ignore = "needs a real control plane"]
fn a_multi_host_v6e_spec_passes() {
    crate::accelerators::a_tpu_slice_takes_rays_workers_and_a_jobset(&Cloud::real());
}

#[test]
#[ignore = "needs a real control plane"]
fn teams_pass_the_real_crds() {
    crate::teams::two_teams_come_and_one_goes(&Cloud::real());
}

#[test]
#[ignore = "needs a real control plane"]
fn a_queue_that_is_broken_on_purpose_fails_verify() {
    crate::readiness::a_broken_queue_fails_verify(&Cloud::real());
}

#[test]
#[ignore = "needs a real control plane"]
fn the_example_jobs_pass_the_real_crds_and_are_bound() {
    crate::readiness::the_example_jobs_find_their_pools(&Cloud::real());
}

#[test]
#[ignore = "needs a real control plane"]
fn the_production_example_comes_and_goes() {
    crate::production::the_example_comes_and_goes(&Cloud::real());
}
