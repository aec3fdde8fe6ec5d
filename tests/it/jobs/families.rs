//! A job on each family of the catalogue.

use std::collections::BTreeSet;

use reqwest::Method;
use serde_json::{Value, json};

use super::user::{User, template, variable};
use crate::harness::{Cloud, Kube, eventually, text, with};

const DRA: &str = "/apis/resource.k8s.io/v1";
const DOMAINS: &str = "/apis/resource.nvidia.com/v1beta1";
const CHANNELS: &str = "compute-domain-default-channel.nvidia.com";

/// A pool's name, machine type and zone, the topology of its TPUs, and a job's pods there.
type Row = (&'static str, &'static str, &'static str, &'static str, usize);

/// Team `a` has all pools but those called `free`, which therefore have a topology queue.
const POOLS: [Row; 19] = [
    ("t4", "n1-standard-8", "us-central1-a", "", 2),
    ("l4", "g2-standard-4", "us-central1-a", "", 2),
    ("a100", "a2-highgpu-2g", "us-central1-a", "", 2),
    ("a100-80", "a2-ultragpu-1g", "us-central1-a", "", 2),
    ("high", "a3-highgpu-8g", "us-central1-a", "", 2),
    ("mega", "a3-megagpu-8g", "us-central1-a", "", 2),
    ("ultra", "a3-ultragpu-8g", "us-central1-b", "", 2),
    ("free", "a3-megagpu-8g", "us-central1-b", "", 2),
    ("a4", "a4-highgpu-8g", "us-central1-a", "", 2),
    ("g4", "g4-standard-48", "us-central1-b", "", 2),
    ("one-host", "ct5lp-hightpu-8t", "us-central1-a", "", 1),
    ("v5e", "ct5lp-hightpu-4t", "us-central1-a", "4x4", 4),
    ("v5p", "ct5p-hightpu-4t", "us-central1-a", "2x2x2", 2),
    ("v6e", "ct6e-standard-4t", "us-central1-b", "4x4", 8),
    ("v6e-twin", "ct6e-standard-4t", "us-central1-b", "4x4", 0),
    ("v7x", "tpu7x-standard-4t", "us-central1-c", "2x2x2", 2),
    ("a4x", "a4x-highgpu-4g", "us-east1-d", "", 2),
    ("free", "a4x-highgpu-4g", "us-east1-d", "", 2),
    ("v4", "ct4p-hightpu-4t", "us-central2-b", "2x2x2", 2),
];

fn pools_in(region: &str) -> impl Iterator<Item = Row> {
    POOLS.into_iter().filter(move |pool| pool.2.starts_with(region))
}

pub fn deploy(cloud: &Cloud, region: &str) -> User {
    let pool = |(name, machine, zone, topology, pods): Row| {
        let mut pool = json!({"name": name, "machineType": machine, "zones": [zone]});
        match topology {
            "" => pool["nodes"] = json!(pods),
            _ => pool["topology"] = json!(topology),
        }
        if name == "t4" {
            pool["accelerator"] = json!({"type": "nvidia-tesla-t4", "count": 1});
        }
        pool
    };
    let quota =
        if pools_in(region).any(|pool| pool.0 == "free") { json!({"free": 0}) } else { json!({}) };
    let spec = with(json!({
        "name": region, "location": region, "kueue": {},
        "nodePools": Value::from_iter(pools_in(region).map(pool)),
        "teams": [{"name": "a", "quota": quota}],
        "storage": {"buckets": [{"name": format!("acme-ml-{region}"), "teams": ["a"]}]},
    }));
    User::of(cloud, &spec)
}

pub fn flags(pool: &str) -> String {
    let (_, machine, .., pods) = POOLS.into_iter().find(|row| row.0 == pool).unwrap();
    let size = match pool {
        "v6e" => "--slices 2".to_owned(),
        _ if machine.starts_with("ct") || machine.starts_with("tpu") => String::new(),
        _ => format!("--nodes {pods}"),
    };
    format!("--pool {pool} {size} {}", if pool == "free" { "" } else { "--team a" })
}

/// The CRD of NVIDIA's DRA driver.
pub fn define_compute_domains(kube: &Kube) {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "computedomains.resource.nvidia.com"},
        "spec": {"group": "resource.nvidia.com", "scope": "Namespaced", "names": {"kind": "ComputeDomain", "plural": "computedomains"},
            "versions": [{"name": "v1beta1", "served": true, "storage": true, "schema": schema}]},
    });
    kube.change(
        Method::POST,
        "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
        Some(&crd),
    );
    eventually("the CRD", || kube.get(DOMAINS));
}

/// What that driver then does, where the API server knows of devices.
fn offer_channels(kube: &Kube) {
    if kube.get(DRA).is_none() {
        return;
    }
    let make = |path: &str, name: &Value, spec: Value| {
        kube.change(
            Method::POST,
            &format!("{DRA}/{path}"),
            Some(&json!({"metadata": {"name": name}, "spec": spec})),
        );
    };
    make("deviceclasses", &json!(CHANNELS), json!({}));
    for node in kube.items("/api/v1/nodes") {
        let name = &node["metadata"]["name"];
        let pool = json!({"name": name, "generation": 1, "resourceSliceCount": 1});
        make(
            "resourceslices",
            name,
            json!({"driver": "compute-domain.nvidia.com", "nodeName": name, "pool": pool, "devices": [{"name": "channel-0"}]}),
        );
    }
    for domain in kube.items(&format!("{DOMAINS}/computedomains")) {
        let path =
            format!("namespaces/{}/resourceclaimtemplates", text(&domain["metadata"]["namespace"]));
        let claim = json!({"devices": {"requests": [{"name": "channel", "exactly": {"deviceClassName": CHANNELS}}]}});
        make(
            &path,
            &domain["spec"]["channel"]["resourceClaimTemplate"]["name"],
            json!({"spec": claim}),
        );
    }
}

/// Gives the user, with a job called after each pool running there.
pub fn each_is_admitted_and_bound(cloud: &Cloud, region: &str) -> User {
    let user = deploy(cloud, region);
    let jobs = || pools_in(region).filter(|pool| pool.4 > 0);
    if region == "us-east1" {
        user.types(&format!("run {} -- true", flags("a4x")))
            .exits(2)
            .says(&["DRA driver", "--nodes 1"]);
        define_compute_domains(&user.kube);
    }
    jobs().for_each(|(pool, ..)| user.start(pool, &flags(pool)));
    if region == "us-east1" {
        offer_channels(&user.kube);
    }
    for (pool, .., count) in jobs() {
        user.sees(pool, "running", "");
        let pods = user.pods(if pool == "free" { region } else { "a" }, pool, count);
        let node = |pod: &Value| {
            user.kube.get(&format!("/api/v1/nodes/{}", text(&pod["spec"]["nodeName"]))).unwrap()
        };
        let nodes = Vec::from_iter(pods.iter().map(node));
        let label = |node: &Value, key: &str| text(&node["metadata"]["labels"][key]).to_owned();
        assert_eq!(
            BTreeSet::from_iter(nodes.iter().map(|node| label(node, "kubernetes.io/hostname")))
                .len(),
            count
        );
        assert!(
            nodes.iter().all(|node| label(node, "cloud.google.com/gke-nodepool").starts_with(pool)),
            "{pool}"
        );
        assert!(!json!(pods).to_string().contains("privileged"), "{pool}");
    }
    user
}

fn interfaces(pod: &Value) -> String {
    let listed =
        pod["metadata"]["annotations"]["networking.gke.io/interfaces"].as_str().unwrap_or("[]");
    let all: Vec<Value> = serde_json::from_str(listed).unwrap();
    Vec::from_iter(
        all.iter()
            .map(|each| format!("{}={}", text(&each["interfaceName"]), text(&each["network"]))),
    )
    .join(" ")
}

#[test]
fn each_pod_has_its_familys_network() {
    let cloud = Cloud::embedded();
    let user = each_is_admitted_and_bound(&cloud, "us-central1");
    let set = |flags: &str| user.dry_run(&format!("{flags} -- true")).remove(0);
    let pod = |pool: &str| template(&set(&flags(pool))).clone();
    assert_eq!(interfaces(&pod("high")), "eth0=default eth1=vpc1 eth2=vpc2 eth3=vpc3 eth4=vpc4");
    assert!(interfaces(&pod("mega")).ends_with("eth7=vpc7 eth8=vpc8"));
    assert!(interfaces(&pod("ultra")).starts_with("eth0=default eth2=rdma-0 "));
    assert!(interfaces(&pod("a4")).ends_with("eth9=rdma-a-7"), "in a further zone");
    assert_eq!(interfaces(&pod("g4")), "");
    for (pool, version) in [("high", ":v2.0.12"), ("mega", ":v1.0.21")] {
        let sidecar = &pod(pool)["spec"]["initContainers"][0];
        assert!(text(&sidecar["image"]).ends_with(version) && sidecar["restartPolicy"] == "Always");
    }
    assert!(
        pod("mega")["spec"]["affinity"]["podAffinity"].to_string().contains("gce-topology-block")
    );
    assert_eq!(
        set(&flags("free"))["metadata"]["labels"]["kueue.x-k8s.io/queue-name"],
        "main-topology"
    );
    assert!(
        pod("free")["metadata"]["annotations"]["kueue.x-k8s.io/podset-preferred-topology"]
            .is_string()
    );
    assert_eq!(variable(&pod("v6e"), "MEGASCALE_NUM_SLICES").unwrap(), "2");
    assert_eq!(variable(&pod("v5p"), "MEGASCALE_NUM_SLICES"), None);

    let half = "--team a --pool mega --nodes 2 --gpus 4";
    user.types(&format!("run --dry-run {half} -- true")).exits(0).says(&["SLOW network"]);
    assert_eq!(interfaces(template(&set(half))), "");
    for (flags, words) in [
        ("--pool v6e --slices 3", "give --slices 2"),
        ("--pool one-host --slices 2", "cannot join"),
        ("--pool v5e --nodes 3", "leave --nodes out"),
        ("--slices 1", "give --pool one-host, v5e, v5p, v6e or v7x"),
    ] {
        user.types(&format!("run --team a {flags} -- true")).exits(2).says(&[words]);
    }
    assert_eq!(
        set("--team a --slices 2")["spec"]["replicatedJobs"][0]["replicas"],
        2,
        "only one pool fits"
    );
}

#[test]
fn a4x_gets_a_compute_domain_that_goes_with_its_job() {
    let cloud = Cloud::embedded();
    let user = each_is_admitted_and_bound(&cloud, "us-east1");
    let domains = || user.kube.items(&format!("{DOMAINS}/namespaces/a/computedomains"));
    let (domain, pod) = (&domains()[0]["spec"], &user.pods("a", "a4x", 2)[0]["spec"]);
    assert_eq!(domain["numNodes"], 2);
    assert_eq!(
        pod["resourceClaims"][0]["resourceClaimTemplateName"],
        domain["channel"]["resourceClaimTemplate"]["name"]
    );
    assert_eq!(
        pod["containers"][0]["resources"]["claims"][0]["name"],
        pod["resourceClaims"][0]["name"]
    );
    user.types("cancel a4x").exits(0);
    eventually("the domain to go", || domains().is_empty().then_some(()));
    assert_eq!(user.dry_run("--team a --pool a4x -- true").len(), 1, "one node needs none");
}

#[test]
#[ignore = "needs a real control plane"]
fn each_passes_the_real_crd_and_the_teams_policies() {
    each_is_admitted_and_bound(&Cloud::real(), "us-central1");
}
