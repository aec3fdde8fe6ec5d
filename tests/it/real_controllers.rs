//! The teams' and the jobs' stories on the real Kueue, JobSet and KubeRay.

use reqwest::Method;
use serde_json::json;

use crate::harness::{Cloud, eventually, spec};
use crate::jobs::{families, life};
use crate::shares::jobs::{KUEUE, holds, pod};
use crate::shares::{on_each_cloud, random};

fn cloud() -> Cloud {
    with_real(&["kueue-manager", "jobset-manager", "kuberay-manager"])
}

fn for_jobs() -> Cloud {
    with_real(&["kueue-manager", "jobset-manager"])
}

fn with_real(programs: &[&str]) -> Cloud {
    let path = std::env::var_os("PATH").unwrap();
    for program in programs {
        let is_found = std::env::split_paths(&path).any(|folder| folder.join(program).exists());
        assert!(is_found, "{program} is not on PATH, so its stand-in would run");
    }
    Cloud::real()
}

on_each_cloud!(
    [#[ignore = "needs the real controllers"]]
    cloud()
);

#[test]
#[ignore = "needs the real controllers"]
fn three_teams_come_and_go() {
    random::each_gets_its_share_and_what_is_admitted_runs(&cloud(), 1, 40);
}

#[test]
#[ignore = "needs the real controllers"]
fn the_default_queue_leaves_alone_what_it_would_break() {
    let (cloud, mut lab) = (cloud(), spec("examples/teams.yaml"));
    lab["storage"] = json!({});
    cloud.deploy(&lab, &[]);
    let kube = cloud.kube("lab");
    let job = json!({"apiVersion": "ray.io/v1", "kind": "RayJob", "metadata": {"name": "visitor"},
        "spec": {"entrypoint": "true", "clusterSelector": {"ray.io/cluster": "tuning"}}});
    let (_, made) =
        kube.call(Method::POST, "/apis/ray.io/v1/namespaces/vision/rayjobs?dryRun=All", Some(&job));
    assert_eq!(json!([made["kind"], made["spec"]["suspend"]]), json!(["RayJob", null]), "{made}");

    // It was there before its namespace had that queue.
    let (deployments, labels) = ("/apis/apps/v1/namespaces/lab/deployments", json!({"app": "web"}));
    let mut template = json!({"metadata": {"labels": labels}, "spec": pod(json!({"cpu": 1}))});
    template["spec"]["restartPolicy"] = json!("Always");
    let web = json!({"metadata": {"name": "web"}, "spec": {"selector": {"matchLabels": labels}, "template": template}});
    kube.change(Method::POST, deployments, Some(&web));
    let web = format!("{deployments}/web");
    eventually("its pod", || (kube.get(&web)?["status"]["readyReplicas"] == 1).then_some(()));
    let queue = json!({"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "LocalQueue", "metadata": {"name": "default"}, "spec": {"clusterQueue": "lab"}});
    kube.change(Method::POST, &format!("{KUEUE}/namespaces/lab/localqueues"), Some(&queue));
    eventually("the queue", || {
        kube.get(&format!("{KUEUE}/namespaces/lab/localqueues/default"))
            .filter(|queue| holds(queue, "Active"))
    });
    kube.change(Method::PATCH, &web, Some(&json!({"spec": {"replicas": 2}})));
}

#[test]
#[ignore = "needs the real controllers"]
fn run_a_job_to_its_end() {
    life::jobs_tells_the_truth_at_each_step(&for_jobs());
}

#[test]
#[ignore = "needs the real controllers"]
fn run_on_most_families() {
    families::each_is_admitted_and_bound(&for_jobs(), "us-central1");
}

#[test]
#[ignore = "needs the real controllers"]
fn run_on_a4x() {
    families::each_is_admitted_and_bound(&for_jobs(), "us-east1");
}

#[test]
#[ignore = "needs the real controllers"]
fn run_on_tpu_v4() {
    families::each_is_admitted_and_bound(&for_jobs(), "us-central2");
}
