//! What `ready` proves, and what status says until then.

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Call, Cloud, eventually, spec, text, with};

const QUEUE: &str = "/apis/kueue.x-k8s.io/v1beta2/clusterqueues/minimal";
const JOBS: &str = "/apis/batch/v1/namespaces/minimal/jobs";

fn probes(calls: Vec<Call>) -> Vec<Value> {
    let is_it = |it: &Call| it.method == "PATCH" && it.path.contains("/jobs/keelway-probe-");
    calls.into_iter().filter(is_it).map(|it| it.request).collect()
}

fn sized(nodes: u32) -> Value {
    let pool =
        json!({"name": "cpu", "machineType": "n2-standard-8", "nodes": {"min": 1, "max": nodes}});
    with(json!({"kueue": {}, "nodePools": [pool]}))
}

#[test]
fn a_new_or_changed_queue_is_probed_and_a_full_one_is_no_failure() {
    let cloud = Cloud::embedded();
    let deploy = |spec: &Value| probes(cloud.writes_during(|| drop(cloud.deploy(spec, &[]))));
    let first = deploy(&sized(2));
    let pod = &first[0]["spec"]["template"]["spec"];
    assert_eq!((first.len(), pod["schedulingGates"].as_array().unwrap().len()), (1, 1));
    assert_eq!(
        pod["containers"][0]["resources"]["requests"],
        json!({"cpu": "1m", "memory": "1Mi"})
    );
    let kube = cloud.kube("minimal");
    assert!(kube.items(JOBS).is_empty());

    let mut labelled = sized(2);
    labelled["labels"] = json!({"team": "vision"});
    assert!(deploy(&labelled).is_empty());
    assert_eq!(deploy(&sized(3)).len(), 1);

    for name in ["one", "two"] {
        kube.run_job("minimal", name, json!({"memory": "20Gi"}), None);
    }
    let shrink = cloud.writes_during(|| drop(cloud.deploy(&sized(1), &["--allow-interrupt"])));
    assert!(probes(shrink).is_empty(), "a probe could have had a job evicted");
}

pub fn a_broken_queue_fails_verify(cloud: &Cloud) {
    let file = cloud.write("spec.json", sized(2));
    let stages = "apis preflight network fabric accounts storage cluster node-pools workspace kueue queues ray tensorboard";
    for stage in stages.split(' ') {
        cloud.keelway(&["stage", stage, file]).exits(0);
    }
    let kube = cloud.kube("minimal");
    let elsewhere = json!({"matchLabels": {"kubernetes.io/metadata.name": "elsewhere"}});
    kube.change(Method::PATCH, QUEUE, Some(&json!({"spec": {"namespaceSelector": elsewhere}})));
    let impatient = cloud.with("KEELWAY_PROPAGATION_WINDOW", "5s");
    impatient.keelway(&["stage", "verify", file]).exits(1).says(&[
        "stage verify, probe/minimal.main: queue main in minimal has not admitted a test job",
        "namespace doesn't match ClusterQueue selector",
    ]);
    assert_eq!(cloud.json(&["status", "minimal"])["phase"], "failed");
    assert_eq!(cloud.json(&["retry", "minimal"])["phase"], "ready");
    assert!(kube.items(JOBS).is_empty());
}

#[test]
fn a_queue_that_is_broken_on_purpose_fails_verify_with_the_reason() {
    a_broken_queue_fails_verify(&Cloud::embedded());
}

#[test]
fn status_gives_the_clusters_reason_for_what_is_stuck() {
    let cloud = Cloud::embedded();
    let spec = with(json!({
        "nodePools": [{"name": "cpu", "machineType": "n2-standard-8", "nodes": 1}],
        "storage": {"buckets": [{"name": "acme-ml-logs"}]},
        "tensorboard": {"image": "gcr.io/kubebuilder/gone:1"},
        "ray": [{"name": "one", "head": {"cpu": 5}}, {"name": "two", "head": {"cpu": 5}}],
    }));
    let _deploy = cloud.start(&["deploy", cloud.write("spec.json", spec), "--yes"]);
    eventually("both reasons", || {
        let status = cloud.keelway(&["status", "minimal"]).stdout;
        ["deployment/tensorboard: ImagePullBackOff", "Unschedulable: 0/1 nodes are available"]
            .iter()
            .all(|it| status.contains(it))
            .then_some(())
    });
}

#[test]
fn a_pending_certificate_is_reported_and_does_not_block() {
    let iap = json!({"domain": "ray.example.com", "members": ["user:ml@example.com"]});
    let status =
        Cloud::embedded().deploy(&with(json!({"ray": [{"name": "main", "iap": iap}]})), &[]);
    assert!(text(&status["warnings"][0]).contains("https://ray.example.com is Provisioning"));
}

/// The sandbox runs no RayJob or JobSet, so each of their pod templates goes through the queue as a Job.
#[track_caller]
fn pools_of(cloud: &Cloud, cluster: &str, namespace: &str, file: &str) -> Vec<String> {
    let (kube, job) = (cloud.kube(cluster), spec(&format!("examples/jobs/{file}.yaml")));
    let create = |object: &Value, query: &str| {
        let (version, plural) =
            (text(&object["apiVersion"]), text(&object["kind"]).to_lowercase() + "s");
        let path = format!(
            "/apis/{version}/namespaces/{namespace}/{plural}?fieldValidation=Strict{query}"
        );
        let (status, made) = kube.call(Method::POST, &path, Some(object));
        assert_eq!(status, 201, "{made}");
        made
    };
    create(&job, "&dryRun=All");
    let ray = &job["spec"]["rayClusterSpec"];
    let parts = match text(&job["kind"]) {
        "Job" => vec![job["spec"].clone()],
        "JobSet" => vec![job["spec"]["replicatedJobs"][0]["template"]["spec"].clone()],
        _ => [&ray["headGroupSpec"], &ray["workerGroupSpecs"][0]]
            .map(|it| json!({"template": it["template"]}))
            .into(),
    };
    let mut pools = Vec::new();
    for mut part in parts {
        part["template"]["spec"]["restartPolicy"] = json!("Never");
        let made = create(
            &json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": job["metadata"], "spec": part}),
            "",
        );
        let pods = format!(
            "/api/v1/namespaces/{namespace}/pods?labelSelector=job-name={}",
            text(&made["metadata"]["name"])
        );
        let nodes = eventually(file, || {
            let bound: Vec<Value> = kube
                .items(&pods)
                .iter()
                .filter_map(|it| it["spec"].get("nodeName").cloned())
                .collect();
            (bound.len() as u64 == made["spec"]["parallelism"].as_u64().unwrap()).then_some(bound)
        });
        for node in nodes {
            let node = kube.get(&format!("/api/v1/nodes/{}", text(&node))).unwrap();
            pools.push(
                text(&node["metadata"]["labels"]["cloud.google.com/gke-nodepool"]).to_owned(),
            );
        }
    }
    pools
}

pub fn the_example_jobs_find_their_pools(cloud: &Cloud) {
    cloud.deploy(&spec("examples/ray-kueue.yaml"), &[]);
    assert_eq!(pools_of(cloud, "ray-kueue", "ray-kueue", "job"), ["l4"]);
    assert_eq!(pools_of(cloud, "ray-kueue", "ray-kueue", "rayjob"), ["cpu", "l4"]);
    cloud.destroy("ray-kueue");
    cloud.deploy(&spec("examples/tpu.yaml"), &[]);
    assert_eq!(pools_of(cloud, "tpu", "tpu", "jobset"), ["v6e"; 4]);
}
