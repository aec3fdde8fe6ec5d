//! What counts as running work, and which of it a change would stop.

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Cloud, Kube, eventually, spec, text, with};

const PODS: &str = "/api/v1/namespaces/default/pods";
const POOL: &str = "cloud.google.com/gke-nodepool";

/// Each interruption as `WHAT: PODS work|idle`.
fn stopped(cloud: &Cloud, spec: &Value) -> Vec<String> {
    let plan = cloud.keelway(&["plan", cloud.write("edit.json", spec), "--output", "json"]).json();
    let line = |found: &Value| {
        let what = text(&found["what"]);
        let state = if plan["needsConsent"].to_string().contains(what) { "work" } else { "idle" };
        format!("{what}: {} {state}", plan["interruptedPods"][what].as_array().unwrap().len())
    };
    plan["interruptions"].as_array().unwrap().iter().map(line).collect()
}

fn edited(spec: &Value, place: &str, fields: Value) -> Value {
    let mut spec = spec.clone();
    let edited = spec.pointer_mut(place).unwrap().as_object_mut().unwrap();
    edited.extend(fields.as_object().unwrap().clone());
    spec
}

fn pod_spec(pool: &str, tolerations: Value) -> Value {
    let containers = json!([{"name": "main", "image": "busybox"}]);
    json!({"nodeSelector": {POOL: pool}, "tolerations": tolerations, "containers": containers})
}

fn run_pod(kube: &Kube, name: &str, spec: Value) {
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec});
    kube.change(Method::POST, PODS, Some(&pod));
}

fn await_running(kube: &Kube, path: &str, count: usize) {
    eventually("the pods", || {
        let running =
            kube.items(path).into_iter().filter(|pod| pod["status"]["phase"] == "Running");
        (running.count() == count).then_some(())
    });
}

fn ray_jobs(namespace: &str) -> String {
    format!("/api/v1/namespaces/{namespace}/services/main-head-svc:8265/proxy/api/jobs/")
}

fn submit_ray_job(kube: &Kube, namespace: &str) {
    let job = json!({"entrypoint": "python train.py", "submission_id": "train"});
    kube.change(Method::POST, &ray_jobs(namespace), Some(&job));
}

fn stop_ray_job(kube: &Kube, namespace: &str) {
    kube.change(Method::POST, &format!("{}train/stop", ray_jobs(namespace)), None);
}

fn lists_pods_under_their_owners(cloud: &Cloud) {
    let pools = json!([
        {"name": "cpu", "machineType": "n2-standard-8", "nodes": 1},
        {"name": "l4", "machineType": "g2-standard-24", "nodes": {"min": 2, "max": 4}},
    ]);
    let storage = json!({"buckets": [{"name": "acme-ml-logs"}]});
    let spec =
        with(json!({"nodePools": pools, "kueue": {}, "storage": storage, "tensorboard": {}}));
    cloud.deploy(&spec, &[]);
    let (cpu, l4) = ("/nodePools/0", "/nodePools/1");
    assert_eq!(stopped(cloud, &edited(&spec, cpu, json!({"imageStreaming": true}))), [""; 0]);

    let kube = cloud.kube("minimal");
    let on_gpus = pod_spec("l4", json!([{"key": "nvidia.com/gpu", "operator": "Exists"}]));
    let labels = json!({"app": "serve"});
    let template = json!({"metadata": {"labels": labels}, "spec": on_gpus});
    let deployment = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "serve"},
        "spec": {"replicas": 2, "selector": {"matchLabels": labels}, "template": template}});
    kube.change(Method::POST, "/apis/apps/v1/namespaces/default/deployments", Some(&deployment));
    run_pod(&kube, "hardy", pod_spec("l4", json!([{"operator": "Exists"}])));
    run_pod(&kube, "notebook", pod_spec("cpu", json!([])));
    await_running(&kube, PODS, 4);

    let after = |fields| stopped(cloud, &edited(&spec, l4, fields));
    let (serve, hardy) = ("Deployment default/serve: 2 work", "Pod default/hardy: 1 work");
    assert_eq!(after(json!({"nodes": 1})), [serve, hardy]);
    assert_eq!(after(json!({"nodes": {"min": 1, "max": 2}})), [""; 0], "it has only two nodes");
    assert_eq!(after(json!({"taints": [{"key": "drain", "effect": "NoExecute"}]})), [serve]);
    let remade = edited(&spec, cpu, json!({"imageStreaming": true}));
    assert_eq!(stopped(cloud, &remade), ["Pod default/notebook: 1 work"]);
}

#[test]
fn a_plan_lists_the_pods_that_it_could_stop_under_their_owners_and_no_others() {
    lists_pods_under_their_owners(&Cloud::embedded());
}

#[test]
#[ignore = "needs a real control plane"]
fn pods_of_real_controllers_are_listed_under_their_owners() {
    lists_pods_under_their_owners(&Cloud::real());
}

fn asks_rays_head(cloud: &Cloud) {
    let mut spec = spec("examples/ray-kueue.yaml");
    spec["ray"][0]["workers"] = json!([{"pool": "l4", "gpus": 1, "min": 2, "max": 4}]);
    cloud.deploy(&spec, &[]);
    let kube = cloud.kube("ray-kueue");
    await_running(&kube, "/api/v1/namespaces/ray-kueue/pods?labelSelector=ray.io/cluster", 3);
    let lowered = |max: u32| edited(&spec, "/ray/0/workers/0", json!({"min": 1, "max": max}));
    let (idle, busy) = ("RayCluster ray-kueue/main: 2 idle", "RayCluster ray-kueue/main: 2 work");
    assert_eq!(stopped(cloud, &lowered(1)), [idle]);

    submit_ray_job(&kube, "ray-kueue");
    assert_eq!(stopped(cloud, &lowered(1)), [busy]);
    assert_eq!(stopped(cloud, &lowered(2)), [""; 0], "it has only two workers");
    let mut with_another_group = lowered(1);
    let groups = with_another_group["ray"][0]["workers"].as_array_mut().unwrap();
    groups.push(json!({"pool": "cpu", "max": 1}));
    assert_eq!(stopped(cloud, &with_another_group), [busy]);
    stop_ray_job(&kube, "ray-kueue");
    assert_eq!(stopped(cloud, &lowered(1)), [idle]);

    cloud.fault(json!({"deny": "container.services.proxy"}));
    assert_eq!(stopped(cloud, &lowered(1)), [busy]);
    let planned = cloud.keelway(&["plan", cloud.write("edit.json", lowered(1))]);
    planned.says(&["counts as busy", "container.services.proxy"]);
}

#[test]
fn a_ray_cluster_is_work_while_it_has_a_job_or_its_head_does_not_say() {
    asks_rays_head(&Cloud::embedded());
}

#[test]
#[ignore = "needs a real control plane"]
fn rays_head_is_asked_on_a_real_control_plane() {
    asks_rays_head(&Cloud::real());
}

#[test]
fn a_cut_quota_lists_only_the_jobs_that_no_longer_fit_it() {
    let cloud = Cloud::embedded();
    let pools = json!([
        {"name": "cpu", "machineType": "n2-standard-8", "nodes": 1},
        {"name": "l4", "machineType": "g2-standard-48", "nodes": 1},
    ]);
    let teams = |vision: u32| {
        let team = |name: &str, gpus: u32| json!({"name": name, "quota": {"l4": gpus}});
        let teams = [team("vision", vision), team("speech", 4 - vision)];
        with(json!({"nodePools": pools, "kueue": {}, "teams": teams}))
    };
    cloud.deploy(&teams(3), &[]);
    let kube = cloud.kube("minimal");
    kube.run_job("vision", "train", json!({"nvidia.com/gpu": 2}), None);
    kube.run_job("vision", "count", json!({}), None);
    assert_eq!(stopped(&cloud, &teams(2)), [""; 0]);
    assert_eq!(stopped(&cloud, &teams(1)), ["Job vision/train: 1 work"]);
}

#[test]
fn expiry_waits_for_a_notebook_and_for_a_ray_job_on_a_groups_minimum() {
    let cloud = Cloud::embedded();
    let (_service, topic) = (cloud.serve(), ["--topic", &cloud.env["KEELWAY_REQUEST_TOPIC"]]);
    let pools = json!([{"name": "cpu", "machineType": "n2-standard-16", "nodes": 1}]);
    let ray = json!([{"name": "main", "workers": [{"pool": "cpu", "min": 1, "max": 2}]}]);
    let storage = json!({"buckets": [{"name": "acme-ml-logs"}]});
    let mut spec = with(json!({"nodePools": pools, "kueue": {}, "ray": ray, "storage": storage,
        "tensorboard": {}, "expiry": {"after": "1d"}}));
    cloud.deploy(&spec, &topic);
    let kube = cloud.kube("minimal");
    run_pod(&kube, "notebook", pod_spec("cpu", json!([])));
    await_running(&kube, PODS, 1);
    submit_ray_job(&kube, "minimal");

    spec["expiry"] = json!({"after": "1s"});
    cloud.deploy(&spec, &topic);
    let await_held_by = |work: Value| {
        eventually("the postponement", || {
            let status = cloud.json(&["status", "minimal"]);
            assert_eq!(status["phase"], "ready");
            (status["expiry"]["heldBy"] == work).then_some(())
        })
    };
    await_held_by(json!(["Pod default/notebook", "RayCluster minimal/main"]));
    kube.change(Method::DELETE, &format!("{PODS}/notebook"), None);
    await_held_by(json!(["RayCluster minimal/main"]));
    stop_ray_job(&kube, "minimal");
    assert_eq!(cloud.ended("minimal", 3)["phase"], "destroyed");
    let mut calls = cloud.calls();
    // The test itself submits work.
    calls.retain(|call| !(call.api == "kubernetes" && call.method == "POST"));
    crate::permissions::assert_covered(&calls);
}
