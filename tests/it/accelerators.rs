//! Every accelerator family with every capacity type, and what each implies.

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Cloud, Shell, eventually, spec, text, with};

const KUEUE: &str = "/apis/kueue.x-k8s.io/v1beta2";
const CAPACITIES: [&str; 5] = ["on-demand", "spot", "reserved", "flex-start", "queued"];

/// A name, a machine type, a zone that has it, and a topology.
const FAMILIES: [(&str, &str, &str, &str); 15] = [
    ("t4", "n1-standard-8", "us-central1-a", ""),
    ("l4", "g2-standard-24", "us-central1-a", ""),
    ("a100", "a2-highgpu-2g", "us-central1-a", ""),
    ("a100-80", "a2-ultragpu-1g", "us-central1-a", ""),
    ("high", "a3-highgpu-8g", "us-central1-a", ""),
    ("mega", "a3-megagpu-8g", "us-central1-a", ""),
    ("ultra", "a3-ultragpu-8g", "us-central1-b", ""),
    ("a4", "a4-highgpu-8g", "us-central1-b", ""),
    ("g4", "g4-standard-48", "us-central1-b", ""),
    ("v5e", "ct5lp-hightpu-1t", "us-central1-a", ""),
    ("v5p", "ct5p-hightpu-4t", "us-central1-a", "2x2x2"),
    ("v6e", "ct6e-standard-4t", "us-central1-b", "2x4"),
    ("v7x", "tpu7x-standard-4t", "us-central1-c", "2x2x2"),
    ("a4x", "a4x-highgpu-4g", "us-east1-d", ""),
    ("v4", "ct4p-hightpu-4t", "us-central2-b", "2x2x2"),
];

fn pool((family, machine, _, topology): (&str, &str, &str, &str), capacity: &str) -> Value {
    let bought =
        if capacity == "reserved" { json!({"reservation": family}) } else { json!(capacity) };
    let mut pool = json!({"name": format!("{family}-{capacity}"), "machineType": machine, "capacity": [bought]});
    if family == "t4" {
        pool["accelerator"] = json!({"type": "nvidia-tesla-t4", "count": 1});
    }
    if !topology.is_empty() {
        pool["topology"] = json!(topology);
    }
    pool
}

pub fn deploy_the_table(cloud: &Cloud) {
    for region in ["us-central1", "us-east1", "us-central2"] {
        let mut pools = Vec::new();
        for family in FAMILIES.into_iter().filter(|it| it.2.starts_with(region)) {
            cloud.reserve(&format!("acme-ml/{}/{}", family.2, family.0), family.1, 2, None);
            pools.extend(CAPACITIES.map(|capacity| pool(family, capacity)));
        }
        let spec = with(json!({"name": region, "location": region, "nodePools": pools}));
        let status = cloud.deploy(&spec, &[]);
        for pool in pools {
            let obtained = &status["pools"][text(&pool["name"])]["obtained"];
            assert_eq!(obtained["capacity"], pool["capacity"][0], "{pool}");
        }
        cloud.assert_no_changes(&spec);
    }
}

#[test]
fn every_family_comes_up_on_every_capacity_type() {
    let cloud = Cloud::embedded();
    deploy_the_table(&cloud);
    let asked = cloud.pools_asked();
    assert_eq!(asked.len(), FAMILIES.len() * CAPACITIES.len());
    let named = |name: &str| asked.iter().find(|it| it["name"] == name).unwrap();
    let placed = |family: &str| {
        CAPACITIES.map(|it| named(&format!("{family}-{it}")).get("placementPolicy").is_some())
    };
    assert_eq!(placed("l4"), [false; 5]);
    assert_eq!(placed("mega"), [true, false, false, false, false]);
    assert_eq!(placed("ultra"), [true, true, false, false, false]);
    assert_eq!([placed("a4x"), placed("v6e")], [[true; 5]; 2]);
    let nics = |name| {
        named(name)["networkConfig"]["additionalNodeNetworkConfigs"].as_array().map_or(0, Vec::len)
    };
    assert_eq!(
        ["g4-spot", "high-spot", "mega-spot", "a4-spot", "a4x-spot"].map(nics),
        [0, 4, 8, 9, 5]
    );
    let config = &named("a4-reserved")["config"];
    assert_eq!(config["diskType"], "hyperdisk-balanced");
    assert_eq!(config["ephemeralStorageLocalSsdConfig"]["localSsdCount"], 32);
    assert_eq!(config["reservationAffinity"]["values"], json!(["a4"]));
    assert_eq!(named("a4-reserved")["locations"], json!(["us-central1-b"]));
}

#[test]
fn what_a_capacity_type_cannot_have_is_refused_offline_by_its_rule() {
    let shell = Shell::new();
    let verdict = |pool: &Value| {
        let file = shell.write("spec.json", with(json!({"nodePools": [pool]})));
        shell.keelway(&["validate", file])
    };
    for family in FAMILIES {
        for capacity in ["flex-start", "queued"] {
            let mut fixed = pool(family, capacity);
            fixed["nodes"] = json!(2);
            verdict(&fixed).exits(2).says(&[&format!("a {capacity} pool autoscales from zero")]);

            let mut placed = pool(family, capacity);
            placed["placement"] = json!({});
            let rule = match (family.0, capacity) {
                ("ultra" | "a4", "flex-start") => {
                    verdict(&placed).exits(0);
                    continue;
                }
                ("a4x" | "v7x", _) => "take a workload policy",
                (name, _) if name.starts_with('v') => "placed by its topology",
                (_, "queued") => "queued GPU nodes cannot have compact placement",
                _ => "compact placement only on A3 Ultra and A4",
            };
            verdict(&placed).exits(2).says(&[rule]);
        }
    }
}

#[test]
fn a_tpu_generation_that_needs_a_workload_policy_is_never_given_compact_placement() {
    let cloud = Cloud::embedded();
    let pool = json!({"name": "tpu", "machineType": "tpu7x-standard-4t", "topology": "2x2x2"});
    cloud.deploy(&with(json!({"nodePools": [pool]})), &[]);
    assert_eq!(cloud.pools_asked()[0]["placementPolicy"], json!({"policyName": "minimal-tpu"}));
    let path =
        "compute/compute/beta/projects/acme-ml/regions/us-central1/resourcePolicies/minimal-tpu";
    let policy = &cloud.google(Method::GET, path, None)["workloadPolicy"];
    assert_eq!(*policy, json!({"type": "HIGH_THROUGHPUT", "acceleratorTopology": "2x2x2"}));
}

#[test]
fn a_machine_that_is_not_in_the_catalogue_works_with_stated_fields_and_a_warning() {
    let cloud = Cloud::embedded();
    let pool = json!({"name": "new", "machineType": "a4x-maxgpu-4g-metal", "accelerator": {"type": "nvidia-gb300", "count": 4}, "disk": {"type": "hyperdisk-balanced"}});
    let spec = with(json!({"nodePools": [pool], "kueue": {}}));
    let warning = "Keelway does not know a4x-maxgpu-4g-metal";
    cloud.keelway(&["validate", cloud.write("spec.json", &spec)]).exits(0).says(&[warning]);
    let status = cloud.deploy(&spec, &[]);
    assert!(status["warnings"].to_string().contains(warning));
    assert_eq!(status["outputs"]["cluster"]["gpus"], 4);
    assert_eq!(cloud.pools_asked()[0]["config"]["diskType"], "hyperdisk-balanced");
}

#[test]
fn a_shared_reservation_is_found_in_its_zone_and_its_placement_policy_is_used() {
    let cloud = Cloud::embedded();
    cloud.enable("acme-ml", "compute");
    let policy = json!({"name": "theirs", "groupPlacementPolicy": {"collocation": "COLLOCATED"}});
    let path = "compute/compute/beta/projects/acme-ml/regions/us-central1/resourcePolicies";
    cloud.google(Method::POST, path, Some(policy));
    cloud.reserve("acme-owner/us-central1-c/block", "a3-highgpu-8g", 2, Some("theirs"));
    let capacity = json!([{"reservation": "block", "project": "acme-owner"}]);
    let spec = with(
        json!({"nodePools": [{"name": "h100", "machineType": "a3-highgpu-8g", "nodes": 2, "capacity": capacity}]}),
    );
    cloud.deploy(&spec, &[]);
    let asked = &cloud.pools_asked()[0];
    assert_eq!(asked["locations"], json!(["us-central1-c"]));
    assert_eq!(asked["placementPolicy"]["policyName"], "theirs");
    assert_eq!(
        asked["config"]["reservationAffinity"]["values"],
        json!(["projects/acme-owner/reservations/block"])
    );
    // It is full now, but with this pool's own nodes.
    cloud.assert_no_changes(&spec);
    cloud.destroy("minimal");
    assert_eq!(cloud.inventory().len(), 2, "only the policy and the reservation stay");
}

#[test]
fn a_queued_pool_is_used_last_and_behind_an_admission_check() {
    let cloud = Cloud::embedded();
    let pools = json!([
        {"name": "later", "machineType": "g2-standard-24", "capacity": ["queued"], "nodes": {"min": 0, "max": 4}},
        {"name": "now", "machineType": "g2-standard-4"},
    ]);
    cloud.deploy(&with(json!({"nodePools": pools, "kueue": {}})), &[]);
    let kube = cloud.kube("minimal");
    kube.run_job("minimal", "small", json!({"nvidia.com/gpu": 1}), None);
    let mut job = kube.get("/apis/batch/v1/namespaces/minimal/jobs/small").unwrap();
    let container = &mut job["spec"]["template"]["spec"]["containers"][0];
    container["resources"]["limits"]["nvidia.com/gpu"] = json!(2);
    let job = json!({"apiVersion": "batch/v1", "kind": "Job",
        "metadata": {"name": "large", "labels": {"kueue.x-k8s.io/queue-name": "main"}},
        "spec": {"template": {"spec": {"restartPolicy": "Never", "containers": [{"name": "main", "image": "busybox", "resources": {"limits": container["resources"]["limits"]}}]}}}});
    kube.change(Method::POST, "/apis/batch/v1/namespaces/minimal/jobs", Some(&job));
    let held = eventually("its quota", || {
        let mut all = kube.items(&format!("{KUEUE}/workloads")).into_iter();
        all.find(|it| it["status"]["admission"].to_string().contains("minimal.later"))
    });
    assert!(!held["status"]["conditions"].to_string().contains("Admitted"));
    let config = &kube.items(&format!("{KUEUE}/provisioningrequestconfigs"))[0];
    assert_eq!(config["spec"]["provisioningClassName"], "queued-provisioning.gke.io");
}

pub fn an_a3_ultra_cluster_comes_and_goes(cloud: &Cloud) {
    let mut spec = with(
        json!({"kueue": {}, "ray": [{"name": "main", "head": {"memory": "2Gi"}, "workers": [{"pool": "h200", "min": 1, "max": 1}]}], "nodePools": [
            {"name": "h200", "machineType": "a3-ultragpu-8g", "nodes": 2},
            {"name": "later", "machineType": "a3-ultragpu-8g", "capacity": ["queued"]},
        ]}),
    );
    assert_eq!(cloud.deploy(&spec, &[])["outputs"]["topologyQueue"], "main-topology");
    cloud.assert_no_changes(&spec);
    let kube = cloud.kube("minimal");
    let parameters = kube.items("/apis/networking.gke.io/v1/gkenetworkparamsets");
    let modes: Vec<String> = parameters
        .iter()
        .map(|it| format!("{} {}", text(&it["metadata"]["name"]), text(&it["spec"]["deviceMode"])))
        .collect();
    assert_eq!((modes.len(), &*modes[0], &*modes[8]), (9, "gvnic-1 NetDevice", "rdma-7 RDMA"));
    assert!(
        kube.get("/apis/apps/v1/namespaces/kube-system/daemonsets/nccl-rdma-installer").is_some()
    );
    let flavor = kube.get(&format!("{KUEUE}/resourceflavors/minimal.h200.topology")).unwrap();
    assert!(
        kube.get(&format!("{KUEUE}/topologies/{}", text(&flavor["spec"]["topologyName"])))
            .is_some()
    );
    kube.run_job("minimal", "train", json!({"nvidia.com/gpu": 8}), None);

    let writes: Vec<String> =
        cloud.calls().into_iter().filter(|it| it.is_write()).map(|it| it.path).collect();
    let first = |namespace: &str| writes.iter().position(|it| it.contains(namespace)).unwrap();
    assert!(first("jobset-system/deployments") < first("kueue-system"));

    // With no multi-host pool left, the topology queue goes. JobSet stays for `keelway run`.
    spec["nodePools"][0] = json!({"name": "l4", "machineType": "g2-standard-24"});
    spec["ray"] = json!([]);
    cloud.deploy(&spec, &["--allow-delete", "pool/h200", "--allow-delete", "ray/main"]);
    assert!(kube.items(&format!("{KUEUE}/topologies")).is_empty());
    assert!(
        kube.get("/apis/apps/v1/namespaces/jobset-system/deployments/jobset-controller-manager")
            .is_some()
    );
    cloud.destroy("minimal");
    assert!(cloud.inventory().is_empty());
}

pub fn a_tpu_slice_takes_rays_workers_and_a_jobset(cloud: &Cloud) {
    let mut spec = spec("examples/tpu.yaml");
    spec["ray"] = json!([{"name": "main", "head": {"memory": "2Gi"}, "workers": [{"pool": "v6e", "min": 1, "max": 1}]}]);
    cloud.deploy(&spec, &[]);
    cloud.assert_no_changes(&spec);
    let kube = cloud.kube("tpu");
    eventually("a worker on each host", || {
        let pods = kube.items("/api/v1/namespaces/tpu/pods?labelSelector=ray.io/node-type=worker");
        let hosts: std::collections::BTreeSet<_> =
            pods.iter().filter_map(|it| it["spec"]["nodeName"].as_str()).collect();
        (hosts.len() == 4).then_some(())
    });
    let pod = json!({"spec": {"restartPolicy": "Never", "containers": [{"name": "main", "image": "busybox"}]}});
    let jobset = json!({"apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet", "metadata": {"name": "train"},
        "spec": {"replicatedJobs": [{"name": "slice", "template": {"spec": {"template": pod}}}]}});
    kube.change(
        Method::POST,
        "/apis/jobset.x-k8s.io/v1alpha2/namespaces/tpu/jobsets",
        Some(&jobset),
    );
}

#[test]
fn a3_ultra_gets_rdma_jobset_and_a_topology_queue() {
    an_a3_ultra_cluster_comes_and_goes(&Cloud::embedded());
}

#[test]
fn the_accelerator_examples_deploy() {
    let cloud = Cloud::embedded();
    a_tpu_slice_takes_rays_workers_and_a_jobset(&cloud);
    let status = cloud.deploy(&spec("examples/b200.yaml"), &[]);
    assert_eq!(status["pools"]["b200"]["obtained"]["capacity"], "spot");
    assert_eq!(cloud.deploy(&spec("examples/h100.yaml"), &[])["outputs"]["cluster"]["gpus"], 16);
}
