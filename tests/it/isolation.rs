//! What a real API server lets a team's member do.

mod recipes;

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Cloud, Kube, eventually, spec, text, with};
use crate::shares::jobs::{GPU, KUEUE, QUEUE, Team, job, pod};

const PODS: &str = "/api/v1/namespaces/vision/pods";
const POLICIES: &str = "/apis/networking.k8s.io/v1/namespaces/vision/networkpolicies";
const MEMBER: &str = "vision-lead@example.com";

fn bare(name: &str, size: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": pod(size)})
}

/// `object` with `value` at that place, which has bars between its keys.
fn edited(object: &Value, place: &str, value: Value) -> Value {
    let mut object = object.clone();
    let mut at = &mut object;
    for key in place.split('|') {
        at = match key.parse::<usize>() {
            Ok(index) => &mut at[index],
            Err(_) => &mut at[key],
        };
    }
    *at = value;
    object
}

#[track_caller]
fn assert_refused(kube: &Kube, method: Method, path: &str, body: Option<&Value>, reason: &str) {
    let (status, reply) = kube.call(method, path, body);
    let is_for_it = reply["message"].as_str().is_some_and(|message| message.contains(reason));
    assert!(
        status == 403 && is_for_it,
        "{body:?} should be refused for {reason:?}: {status} {reply}"
    );
}

/// Nothing is stored.
fn try_pod(kube: &Kube, pod: &Value) -> (u16, Value) {
    kube.call(Method::POST, &format!("{PODS}?dryRun=All"), Some(pod))
}

fn ways_to_the_node(plain: &Value) -> Vec<Value> {
    let context = "spec|containers|0|securityContext";
    let ways = [
        ("spec|hostNetwork", json!(true)),
        ("spec|hostPID", json!(true)),
        ("spec|containers|0|ports", json!([{"containerPort": 80, "hostPort": 80}])),
        (context, json!({"privileged": true})),
        (context, json!({"capabilities": {"add": ["SYS_ADMIN"]}})),
        (context, json!({"capabilities": {"add": ["NET_ADMIN"]}})),
        (context, json!({"seccompProfile": {"type": "Unconfined"}})),
        ("spec|securityContext", json!({"sysctls": [{"name": "kernel.msgmax", "value": "1"}]})),
        ("spec|volumes", json!([{"name": "v", "hostPath": {"path": "/"}}])),
        ("spec|volumes", json!([{"name": "v", "hostPath": {"path": "/home/kubernetes/bin"}}])),
        ("spec|volumes", json!([{"name": "v", "nfs": {"server": "10.0.0.2", "path": "/share"}}])),
        ("spec|volumes", json!([{"name": "v", "csi": {"driver": "filestore.csi.storage.gke.io"}}])),
        ("metadata|annotations", json!({"devices.gke.io/container.main": "- path: /dev/sda"})),
    ];
    ways.into_iter().map(|(place, value)| edited(plain, place, value)).collect()
}

#[test]
#[ignore = "needs a real control plane"]
fn a_member_works_within_the_quota_and_the_namespace_and_is_told_why_not_beyond() {
    let (cloud, mut spec) = (Cloud::real(), spec("examples/teams.yaml"));
    cloud.deploy(&spec, &[]);
    let admin = cloud.kube("lab");
    let member = admin.as_user(MEMBER);
    let (vision, gpus) = (Team(&member, "vision"), |count: u64| pod(json!({GPU: count, "cpu": 1})));
    let running = vision.run("all", 4, gpus(2));
    let logs = json!({"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview",
        "spec": {"resourceAttributes": {"namespace": "vision", "verb": "get", "resource": "pods", "subresource": "log"}}});
    let reviewed = member.call(
        Method::POST,
        "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
        Some(&logs),
    );
    assert_eq!(reviewed.1["status"]["allowed"], true);

    let (post, patch) = (
        |path: &str, body: &Value, reason| {
            assert_refused(&member, Method::POST, path, Some(body), reason)
        },
        |path: &str, body: Value, reason| {
            assert_refused(&member, Method::PATCH, path, Some(&body), reason)
        },
    );
    member.change(Method::POST, PODS, Some(&bare("waiting", json!({GPU: 1}))));
    patch(
        &format!("{PODS}/waiting"),
        json!({"spec": {"schedulingGates": null}}),
        "only Kueue may take",
    );
    vision.submit(&job("waiting", 1, gpus(1)));
    patch(
        &format!("{}/waiting", vision.jobs()),
        json!({"spec": {"suspend": false}}),
        "only Kueue may start",
    );
    let unlabelled = json!({"metadata": {"labels": {QUEUE: null}}});
    let (status, reply) =
        member.call(Method::PATCH, &format!("{}/waiting", vision.jobs()), Some(&unlabelled));
    assert!(status == 403 || reply["metadata"]["labels"][QUEUE] == "default", "{reply}");
    let owners = &running["metadata"]["ownerReferences"];
    post(
        PODS,
        &edited(&bare("owned", json!({GPU: 1})), "metadata|ownerReferences", owners.clone()),
        "only a controller",
    );
    post(
        &vision.jobs(),
        &edited(&job("owned", 1, gpus(1)), "metadata|ownerReferences", owners.clone()),
        "only a controller",
    );
    let placed = edited(
        &job("placed", 1, gpus(1)),
        "spec|template|spec|nodeName",
        running["spec"]["nodeName"].clone(),
    );
    post(&vision.jobs(), &placed, "name its node");
    post(&vision.jobs(), &job("large", 1, gpus(4)), "does not fit a node");
    post(
        &vision.jobs(),
        &job("greedy", 1, pod(json!({GPU: 1, "memory": "70Gi"}))),
        "more of a node's memory",
    );
    post(&vision.jobs(), &job("wide", 1, pod(json!({"cpu": 9}))), "7910m of CPU");
    assert_eq!(try_pod(&member, &bare("exact", json!({"cpu": "7910m"}))).0, 201);
    let queue = json!({"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "LocalQueue", "metadata": {"name": "theirs"}, "spec": {"clusterQueue": "lab.speech"}});
    post(&format!("{KUEUE}/namespaces/vision/localqueues"), &queue, "cannot create");
    post(&Team(&member, "speech").jobs(), &job("theirs", 1, gpus(1)), "cannot create");
    patch("/api/v1/namespaces/vision", json!({"metadata": {"labels": null}}), "cannot patch");

    assert_refused(
        &member,
        Method::DELETE,
        &format!("{POLICIES}/keelway-team"),
        None,
        "keeps teams apart",
    );
    let own = json!({"metadata": {"name": "own"}, "spec": {"podSelector": {}, "ingress": [{}]}});
    post(POLICIES, &edited(&own, "spec|egress", json!([{}])), "egress");
    member.change(Method::POST, POLICIES, Some(&own));
    let service = json!({"metadata": {"name": "theirs"}, "spec": {"ports": [{"port": 80}], "externalIPs": ["10.0.0.9"]}});
    post("/api/v1/namespaces/vision/services", &service, "externalIPs");
    let plain = bare("plain", json!({"cpu": 1}));
    for way in ways_to_the_node(&plain) {
        let (status, reply) = try_pod(&member, &way);
        assert!(
            status == 403
                && ["PodSecurity", "privileged: true"]
                    .iter()
                    .any(|reason| text(&reply["message"]).contains(reason)),
            "{way}: {reply}"
        );
    }

    let mut ray = crate::harness::spec("examples/jobs/rayjob.yaml");
    ray["metadata"]["labels"][QUEUE] = json!("main");
    member.change(Method::POST, "/apis/ray.io/v1/namespaces/vision/rayjobs?dryRun=All", Some(&ray));

    let tuning = "/apis/ray.io/v1/namespaces/vision/rayclusters/tuning";
    let mut groups = admin.get(tuning).unwrap()["spec"]["workerGroupSpecs"].clone();
    groups[0]["replicas"] = json!(1);
    member.change(Method::PATCH, tuning, Some(&json!({"spec": {"workerGroupSpecs": groups}})));
    groups[0]["template"]["metadata"]["labels"] = json!({});
    patch(tuning, json!({"spec": {"workerGroupSpecs": groups}}), "must be queued");

    spec["teams"][0]["privileged"] = json!(true);
    cloud.deploy(&spec, &[]);
    let privileged = &ways_to_the_node(&plain)[3];
    eventually("the lifted policy", || (try_pod(&member, privileged).0 == 201).then_some(()));
    patch(
        &format!("{PODS}/waiting"),
        json!({"spec": {"schedulingGates": null}}),
        "only Kueue may take",
    );
    cloud.assert_no_changes(&spec);
}

#[test]
#[ignore = "needs a real control plane"]
fn each_gpu_recipe_is_accepted_and_gives_no_other_way_to_the_node() {
    let cloud = Cloud::real();
    let pools = [("high", "a3-highgpu-8g"), ("mega", "a3-megagpu-8g"), ("ultra", "a3-ultragpu-8g")];
    let pools = pools.map(|(name, machine)| json!({"name": name, "machineType": machine, "nodes": 2, "capacity": ["spot"]}));
    let teams = json!([{"name": "vision", "members": [format!("user:{MEMBER}")]}]);
    cloud.deploy(
        &with(json!({"nodePools": pools, "kueue": {}, "teams": teams})),
        &["--waive", "quota"],
    );
    let member = cloud.kube("minimal").as_user(MEMBER);
    let (tcpx, tcpxo) = (recipes::tcpx(), recipes::tcpxo());
    // A4 has A3 Ultra's pod, and A4X the same with four GPUs.
    for recipe in
        [&tcpx, &tcpxo, &recipes::rdma("a3-ultragpu-8g", 8), &recipes::rdma("a3-ultragpu-8g", 4)]
    {
        let (status, reply) = try_pod(&member, recipe);
        assert_eq!(status, 201, "{reply}");
    }
    let sidecar =
        |field: &str, value| edited(&tcpxo, &format!("spec|initContainers|0|{field}"), value);
    let mut ways = ways_to_the_node(&edited(
        &recipes::rdma("a3-ultragpu-8g", 8),
        "spec|containers|0|volumeMounts",
        json!([]),
    ));
    ways.extend([
        sidecar("image", json!("busybox")),
        sidecar("command", json!(["/bin/sh", "-c", "/fts/entrypoint_rxdm_container.sh; id"])),
        sidecar("command", json!(["/bin/sh", "-c", "/fts/entrypoint_rxdm_container.sh --a\nid"])),
        sidecar("env", json!([{"name": "LD_PRELOAD", "value": "/run/own.so"}])),
        sidecar("startupProbe", json!({"exec": {"command": ["sh", "-c", "id"]}})),
        sidecar("volumeMounts|1|mountPath", json!("/fts")),
        edited(&tcpxo, "spec|containers|0|volumeMounts|1|name", json!("proc-sys")),
        edited(&tcpxo, "spec|shareProcessNamespace", json!(true)),
        edited(
            &tcpxo,
            "metadata|annotations|devices.gke.io/container.tcpxo-daemon",
            json!("- path: /dev/sda"),
        ),
        // It must fit a node, or either of two policies may be the one that refuses it.
        edited(
            &edited(&tcpx, "spec|containers|0|resources", json!({})),
            "spec|nodeSelector",
            json!({}),
        ),
    ]);
    for way in ways {
        assert_refused(
            &member,
            Method::POST,
            &format!("{PODS}?dryRun=All"),
            Some(&way),
            "privileged: true",
        );
    }
    member.change(Method::POST, PODS, Some(&tcpxo));
    let exec = format!("{PODS}/tcpxo/exec?container=tcpxo-daemon&command=sh&stdout=true");
    assert_refused(&member, Method::POST, &exec, None, "nothing else may run");
}

#[test]
#[ignore = "needs a real control plane"]
fn a_job_that_could_land_where_it_cannot_run_is_refused() {
    let cloud = Cloud::real();
    let slice = |name| json!({"name": name, "machineType": "ct5lp-hightpu-4t", "topology": "2x4"});
    let pools = json!([
        {"name": "small", "machineType": "g2-standard-8", "nodes": 1},
        {"name": "large", "machineType": "g2-standard-32", "nodes": 1, "labels": {"tier": "fast"}},
        slice("one"), slice("two"),
    ]);
    cloud.deploy(&with(json!({"location": "us-central1-a", "nodePools": pools, "kueue": {}})), &[]);
    let (kube, jobs) = (cloud.kube("minimal"), "/apis/batch/v1/namespaces/minimal/jobs?dryRun=All");
    let on = |job: &Value, place: &str, value| {
        edited(job, &format!("spec|template|spec|{place}"), value)
    };
    let of_pool = |job: &Value, pool: &str| {
        on(job, "nodeSelector", json!({"cloud.google.com/gke-nodepool": pool}))
    };
    let (wide, narrow) =
        (job("wide", 1, pod(json!({GPU: 1, "cpu": 20}))), job("narrow", 1, pod(json!({GPU: 1}))));
    let tpus = job("slice", 2, pod(json!({"google.com/tpu": 4})));
    assert_refused(&kube, Method::POST, jobs, Some(&wide), "does not fit a node");
    assert_refused(
        &kube,
        Method::POST,
        jobs,
        Some(&on(&narrow, "nodeSelector", json!({"tier": "fast"}))),
        "select a pool",
    );
    assert_refused(&kube, Method::POST, jobs, Some(&tpus), "different TPU slices");
    let term = json!({"matchExpressions": [{"key": "cloud.google.com/gke-nodepool", "operator": "In", "values": ["large"]}]});
    let affine = on(
        &wide,
        "affinity|nodeAffinity|requiredDuringSchedulingIgnoredDuringExecution|nodeSelectorTerms",
        json!([term]),
    );
    for accepted in [narrow, affine, of_pool(&wide, "large"), of_pool(&tpus, "two")] {
        kube.change(Method::POST, jobs, Some(&accepted));
    }
}
