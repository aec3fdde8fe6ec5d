use reqwest::Method;
use serde_json::{Value, json};

use super::plan;
use crate::harness::{Cloud, event, text, with};

fn object(kind: &str, namespace: &str, name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": namespace}})
}

const TYPED: &str = r"
name: minimal
project: acme-ml
location: us-central1
manifests:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web, namespace: tools, creationTimestamp: null, resourceVersion: '7'}
    spec:
      replicas: 1
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          containers: [{name: web, image: nginx, resources: {requests: {cpu: 0.1}}}]
          volumes: [{name: token, secret: {secretName: token, defaultMode: 0440}}]
    status: {replicas: 9}
  - {apiVersion: v1, kind: Secret, metadata: {name: token, namespace: tools}, stringData: {token: hunter2}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: tools}}
";

#[test]
fn objects_are_applied_compared_and_removed_and_a_secret_is_never_shown() {
    let cloud = Cloud::embedded();
    let run = |args: &[&str], code: i32| {
        let ended = cloud.keelway(&[args, &["--verbose"]].concat()).exits(code);
        let said = format!("{}{}", ended.stdout, ended.stderr);
        assert!(["hunter", "aHVudGVy"].iter().all(|secret| !said.contains(secret)), "{said}");
        ended
    };
    run(&["deploy", cloud.write("a.yaml", TYPED), "--yes"], 0);
    run(&["plan", "a.yaml", "--check"], 0);
    run(&["validate", "a.yaml", "--output", "json"], 0).says(&["(hidden)"]);
    let (kube, web) = (cloud.kube("minimal"), "/apis/apps/v1/namespaces/tools/deployments/web");
    assert_eq!(
        kube.get(web).unwrap()["spec"]["template"]["spec"]["volumes"][0]["secret"]["defaultMode"],
        0o440
    );
    kube.change(Method::PATCH, web, Some(&json!({"spec": {"replicas": 2}})));
    run(&["drift", "minimal"], 3).says(&["manifest/deployment.apps/tools/web", "spec.replicas"]);

    let rotated = cloud.write("b.yaml", TYPED.replace("hunter2", "hunter3"));
    for format in ["text", "json", "markdown"] {
        run(&["plan", rotated, "--output", format], 0).says(&["secret/tools/token"]);
    }
    run(&["deploy", rotated, "--yes"], 0);
    run(&["history", "minimal"], 0).says(&["manifests[secret/tools/token].data"]);
    run(&["status", "minimal", "--output", "json"], 0);
    assert_eq!(
        kube.get("/api/v1/namespaces/tools/secrets/token").unwrap()["data"]["token"],
        "aHVudGVyMw=="
    );

    let none = with(json!({}));
    plan(&cloud, &none).exits(1).says(&["--allow-delete manifest/namespace/tools"]);
    cloud.deploy(&none, &["--allow-delete", "manifest/namespace/tools"]);
    assert!(kube.get("/api/v1/namespaces/tools").is_none());
}

#[test]
fn a_manifest_takes_over_nothing_and_gives_a_publisher_no_more_rights() {
    let cloud = Cloud::embedded();
    let spec = |manifest: Value| with(json!({"workspace": {}, "manifests": [manifest]}));
    let account = object("ServiceAccount", "minimal", "minimal-workloads");
    plan(&cloud, &spec(account.clone())).exits(1).says(&["Keelway makes this object itself"]);
    let settings = object("ConfigMap", "minimal", "settings");
    cloud.deploy(&spec(settings.clone()), &[]);
    for (manifest, reason) in
        [(account, "Keelway made this object"), (settings, "belongs to deployment minimal")]
    {
        let guest = with(
            json!({"name": "guest", "cluster": {"name": "minimal", "existing": true}, "manifests": [manifest]}),
        );
        cloud
            .keelway(&["deploy", cloud.write("guest.json", guest), "--yes", "--adopt"])
            .exits(1)
            .says(&[reason]);
    }

    let _service = cloud.serve();
    let mut binding = object("RoleBinding", "minimal", "admin");
    binding["apiVersion"] = json!("rbac.authorization.k8s.io/v1");
    for (id, manifest) in [("rights", binding), ("system", object("ConfigMap", "kube-system", "a"))]
    {
        cloud.publish(event(id, "deploy"), json!({"spec": spec(manifest)}));
        assert!(text(&cloud.receipt(id)["reason"]).contains("is beyond what the service applies"));
    }
    cloud.publish(event("own", "deploy"), json!({"spec": spec(object("Secret", "minimal", "a"))}));
    assert_eq!(cloud.receipt("own")["outcome"], "accepted");
    assert_eq!(cloud.ended("minimal", 2)["phase"], "ready");
}

#[test]
fn an_adopted_secret_stays_as_it_is_until_the_spec_gives_it_a_new_value() {
    let cloud = Cloud::embedded();
    cloud.deploy(&with(json!({})), &[]);
    let secret = |token: &str| {
        let mut secret = object("Secret", "default", "login");
        secret["data"] = json!({"token": token});
        secret
    };
    let (kube, secrets) = (cloud.kube("minimal"), "/api/v1/namespaces/default/secrets");
    let token = || kube.get(&format!("{secrets}/login")).unwrap()["data"]["token"].take();
    let spec = |token| {
        let cluster = json!({"name": "minimal", "existing": true});
        with(json!({"name": "guest", "cluster": cluster, "manifests": [secret(token)]}))
    };
    kube.change(Method::POST, secrets, Some(&secret("b25l")));
    cloud.deploy(&spec("dHdv"), &["--adopt"]);
    assert_eq!(token(), "b25l");
    cloud.deploy(&spec("c2l4"), &[]);
    assert_eq!(token(), "c2l4");
    cloud.assert_no_changes(&spec("c2l4"));
}

fn with_job(more: Value) -> Value {
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "a", "image": "busybox"}]});
    let mut job = object("Job", "default", "once");
    job["apiVersion"] = json!("batch/v1");
    job["metadata"]["labels"] = json!({"kueue.x-k8s.io/queue-name": "main"});
    job["metadata"]["annotations"] = more;
    job["spec"] = json!({"suspend": true, "template": {"spec": pod}});
    with(json!({"manifests": [job]}))
}

#[test]
fn a_job_is_never_stopped_or_run_again_unasked() {
    let (cloud, mut spec) = (Cloud::embedded(), with_job(json!({})));
    cloud.deploy(&spec, &[]);
    let (kube, job) = (cloud.kube("minimal"), "/apis/batch/v1/namespaces/default/jobs/once");
    kube.change(Method::PATCH, job, Some(&json!({"spec": {"suspend": false}})));
    cloud.assert_no_changes(&spec);
    cloud.deploy(&with_job(json!({"note": "new"})), &[]);
    assert_eq!(kube.get(job).unwrap()["spec"]["suspend"], false);

    spec["manifests"][0]["spec"]["template"]["spec"]["containers"][0]["image"] = json!("alpine");
    plan(&cloud, &spec).exits(1).says(&["--allow-replace manifest/job.batch/default/once"]);
    spec["manifests"][0]["spec"]["ttlSecondsAfterFinished"] = json!(60);
    plan(&cloud, &spec).exits(2).says(&["would run it again"]);
}

#[test]
fn a_guests_namespace_is_kept_listed_and_taken_up_again() {
    let cloud = Cloud::embedded();
    cloud.deploy(&with(json!({})), &[]);
    let tools = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "tools"}});
    let cluster = json!({"name": "minimal", "existing": true});
    let guest = with(json!({"name": "guest", "cluster": cluster, "manifests": [tools]}));
    let is_there = || cloud.kube("minimal").get("/api/v1/namespaces/tools").is_some();
    cloud.deploy(&guest, &[]);
    cloud.keelway(&["destroy", "guest", "--yes"]).exits(0).says(&["manifest/namespace/tools"]);
    assert!(is_there());
    cloud.deploy(&guest, &[]);
    cloud.assert_no_changes(&guest);
    cloud.destroy("guest");
    assert!(!is_there());
}
