//! Whether pods fit their nodes, and where they may run.

mod imported;
mod ray_pods;

use serde_json::{Value, json};

use crate::harness::{Cloud, Ended, eventually, text, with};

const ZONE: &str = "us-central1-a";

fn pool(name: &str, machine: &str, mut more: Value) -> Value {
    (more["name"], more["machineType"], more["zones"]) =
        (json!(name), json!(machine), json!([ZONE]));
    more
}

fn base() -> Value {
    pool("base", "e2-standard-4", json!({}))
}

/// With one Ray cluster, `main`.
fn ray_on(pools: Value, mut ray: Value) -> Value {
    ray["name"] = json!("main");
    with(json!({"name": "demo", "nodePools": pools, "ray": [ray]}))
}

fn with_bucket(mut spec: Value) -> Value {
    spec["storage"] = json!({"buckets": [{"name": "acme-ml-data"}]});
    spec
}

/// In a project whose machine types can be looked up.
fn cloud() -> Cloud {
    let cloud = Cloud::embedded();
    cloud.enable("acme-ml", "container");
    let region = "compute/compute/v1/projects/acme-ml/regions/us-central1";
    cloud.google(reqwest::Method::GET, region, None);
    cloud
}

fn plan(cloud: &Cloud, spec: &Value) -> Ended {
    cloud.keelway(&["plan", cloud.write("spec.json", spec)])
}

/// `role` is head or worker.
fn running_pod(cloud: &Cloud, namespace: &str, role: &str) -> Value {
    let path = format!("/api/v1/namespaces/{namespace}/pods?labelSelector=ray.io/node-type={role}");
    eventually("a running pod", || {
        cloud.kube("demo").items(&path).into_iter().find(|pod| pod["status"]["phase"] == "Running")
    })
}

#[test]
fn a_worker_with_more_storage_than_a_node_has_is_refused_and_local_ssds_count() {
    let cloud = cloud();
    let workers = json!([{"pool": "cpu", "min": 1, "max": 2, "ephemeralStorage": "200Gi"}]);
    let on =
        |more| ray_on(json!([pool("cpu", "n2-standard-16", more)]), json!({"workers": workers}));
    let refusal = ["worker group cpu fits no node", "ephemeral storage", "200Gi", "49Gi"];
    cloud
        .keelway(&["deploy", cloud.write("spec.json", on(json!({}))), "--yes"])
        .exits(1)
        .says(&refusal);
    assert!(!cloud.has("/clusters/demo"));
    plan(&cloud, &on(json!({"localSsds": {"count": 2, "mode": "block"}}))).exits(1).says(&refusal);
    plan(&cloud, &on(json!({"disk": {"sizeGb": 500}}))).exits(0);
    cloud.deploy(&on(json!({"localSsds": {"count": 2}})), &[]);
    running_pod(&cloud, "demo", "worker");
    let raw = cloud.write("spec.json", on(json!({"localSsds": {"count": 2, "mode": "block"}})));
    cloud.keelway(&["plan", raw, "--allow-replace", "pool/cpu"]).exits(1).says(&refusal);
}

#[test]
fn the_ssds_that_come_with_a_machine_count() {
    let cloud = cloud();
    for (machine, fits, too_much) in
        [("a2-ultragpu-1g", "287Gi", "288Gi"), ("a3-highgpu-2g", "1250Gi", "1251Gi")]
    {
        let spec = |storage| {
            let workers = json!([{"pool": "gpu", "max": 1, "ephemeralStorage": storage}]);
            let gpu = pool("gpu", machine, json!({"capacity": ["spot"]}));
            ray_on(json!([base(), gpu]), json!({"workers": workers}))
        };
        plan(&cloud, &spec(fits)).exits(0);
        plan(&cloud, &spec(too_much)).exits(1).says(&[too_much, fits]);
    }
}

#[test]
fn sidecars_count_towards_what_a_pod_requests() {
    let cloud = cloud();
    let head = |size| ray_on(json!([base()]), json!({"head": size}));
    // Ray's autoscaler takes 500m of the node's 3920m, and the bucket's sidecar 250m and 5Gi.
    plan(&cloud, &head(json!({"cpu": "3421m"}))).exits(1).says(&["the head", "3921m", "3920m"]);
    plan(&cloud, &head(json!({"cpu": "3420m", "ephemeralStorage": "45Gi"}))).exits(0);
    plan(&cloud, &with_bucket(head(json!({"cpu": "3171m"})))).exits(1).says(&["3921m"]);
    let storage = with_bucket(head(json!({"ephemeralStorage": "45Gi"})));
    plan(&cloud, &storage).exits(1).says(&["50Gi", "49Gi", "sidecar"]);
    cloud.deploy(&with_bucket(head(json!({"cpu": "3170m", "ephemeralStorage": "44Gi"}))), &[]);
}

#[test]
fn a_pod_that_the_namespaces_quota_could_never_admit_is_refused() {
    let cloud = cloud();
    let under = |quota: Value, head: Value| {
        let mut spec = with_bucket(ray_on(json!([base()]), json!({"head": head})));
        spec["workspace"] = json!({"quota": quota});
        plan(&cloud, &spec)
    };
    under(json!({"cpu": "1500m"}), json!({})).exits(1).says(&["1750m", "1500m", "workspace.quota"]);
    under(json!({"requests.cpu": "1750m"}), json!({})).exits(0);
    under(json!({"limits.memory": "1Ti"}), json!({})).exits(1).says(&["fuseSidecar"]);
    under(json!({"limits.memory": "1Ti"}), json!({"fuseSidecar": {"memory": "1Gi"}})).exits(0);
}

/// In millicores, MiB or GiB, rounded down.
fn amount(quantity: &Value, unit: &str) -> u64 {
    let quantity = text(quantity);
    let (digits, suffix) = quantity.split_at(quantity.find(char::is_alphabetic).unwrap());
    let size = |unit| ["Mi", "Gi", "Ti"].iter().position(|each| *each == unit).unwrap_or(0) * 10;
    (digits.parse::<u64>().unwrap() << size(suffix)) >> size(unit)
}

#[test]
fn a_queues_quota_is_what_the_nodes_can_allocate() {
    let cloud = cloud();
    let pools = [
        pool("scratch", "n2-standard-16", json!({"localSsds": {"count": 2}})),
        pool("dense", "n2-standard-16", json!({"maxPodsPerNode": 200, "imageStreaming": true})),
        pool("shared", "e2-medium", json!({})),
        pool("h100", "a3-highgpu-1g", json!({"capacity": ["spot"]})),
    ];
    cloud.deploy(&with(json!({"name": "demo", "nodePools": pools, "kueue": {}})), &[]);
    let kube = cloud.kube("demo");
    let queue = kube.get("/apis/kueue.x-k8s.io/v1beta2/clusterqueues/demo").unwrap();
    let nodes = kube.items("/api/v1/nodes");
    let flavors = queue["spec"]["resourceGroups"][0]["flavors"].as_array().unwrap();
    for (flavor, has_gpus) in flavors.iter().zip([false, true]) {
        let own = || {
            nodes.iter().filter(|node| {
                node["status"]["allocatable"].get("nvidia.com/gpu").is_some() == has_gpus
            })
        };
        for (quota, unit) in flavor["resources"].as_array().unwrap().iter().zip(["m", "Mi", "Gi"]) {
            let name = text(&quota["name"]);
            if has_gpus && name == "memory" {
                assert_eq!(quota["nominalQuota"], "0");
                continue;
            }
            let has: u64 =
                own().map(|node| amount(&node["status"]["allocatable"][name], unit)).sum();
            let given = amount(&quota["nominalQuota"], unit);
            let rounding = 2 * own().count() as u64;
            assert!((has - rounding..=has).contains(&given), "{name}: {given} of {has}");
        }
    }
    kube.run_job("demo", "big", json!({"ephemeral-storage": "400Gi"}), None);
}

#[test]
fn a_refusal_says_which_pools_were_ruled_out_and_why() {
    let cloud = cloud();
    let queued = json!({"capacity": ["queued"], "nodes": {"min": 0, "max": 2}});
    let cases = [
        (pool("later", "g2-standard-12", queued.clone()), json!({"gpus": 1}), "queued pool later"),
        (
            pool("later", "ct5lp-hightpu-4t", queued.clone()),
            json!({"tpus": 4}),
            "queued pool later",
        ),
        (pool("later", "n2-standard-16", queued), json!({"cpu": 8}), "queued pool later"),
        (
            pool("later", "g2-standard-12", json!({"capacity": ["spot", "queued"]})),
            json!({"gpus": 1}),
            "pool later may fall back to queued",
        ),
        (
            pool("own", "n2-standard-16", json!({"taints": [{"key": "own"}]})),
            json!({"cpu": 8}),
            "pool own is tainted",
        ),
    ];
    for (other, mut group, reason) in cases {
        group["max"] = json!(1);
        let spec = ray_on(json!([base(), other]), json!({"workers": [group]}));
        let refusal = plan(&cloud, &spec).exits(1).says(&[reason]);
        assert!(!format!("{}{}", refusal.stdout, refusal.stderr).contains("no pool has"));
    }
    let preferred = json!({"taints": [{"key": "own", "effect": "PreferNoSchedule"}]});
    let pools = json!([base(), pool("own", "n2-standard-16", preferred)]);
    plan(&cloud, &ray_on(pools, json!({"workers": [{"cpu": 8, "max": 1}]}))).exits(0);
}
