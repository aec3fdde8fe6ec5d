//! What users run, and what it leaves for a teardown: balancers, disks, Jobs and Workloads.

use super::*;

const JOBS: &str = "/apis/batch/v1/namespaces/default/jobs";
const WORKLOADS: &str = "/apis/kueue.x-k8s.io/v1beta2/workloads";
const KUEUE: &str = "kueue.x-k8s.io/v1beta2";
const CONTROLLER: &str =
    "/apis/apps/v1/namespaces/kueue-system/deployments/kueue-controller-manager";

fn job(name: &str, labels: Value) -> Value {
    let container = json!({"name": "c", "image": "i", "resources": {"requests": {"cpu": "500m"}}});
    let template = json!({"spec": {"restartPolicy": "Never", "containers": [container]}});
    let spec = json!({"parallelism": 2, "template": template});
    object("batch/v1", "Job", name, json!({"metadata": {"labels": labels}, "spec": spec}))
}

fn queued(name: &str) -> Value {
    job(name, json!({"kueue.x-k8s.io/queue-name": "l"}))
}

impl Rig {
    async fn until_count(&self, path: &str, count: usize) -> Value {
        self.until(path, |list| list["items"].as_array().is_some_and(|it| it.len() == count)).await
    }

    async fn until_workload(&self, job: &str, done: impl Fn(&Value) -> bool) -> Value {
        let prefix = format!("job-{job}-");
        let wanted = |each: &&Value| each.name().starts_with(&prefix) && done(each);
        let find = |list: &Value| list.items("/items").iter().find(wanted).cloned();
        find(&self.until(WORKLOADS, |list| find(list).is_some()).await).unwrap()
    }

    /// With room for one of the jobs.
    async fn with_queues() -> Self {
        let rig = Self::start().await;
        rig.install_kueue().await;
        let flavor = json!({"name": "f", "resources": [{"name": "cpu", "nominalQuota": 1}]});
        let groups = json!([{"coveredResources": ["cpu"], "flavors": [flavor]}]);
        let on_pool = json!({"spec": {"nodeLabels": {"pool": "cpu"}}});
        rig.apply(&object(KUEUE, "ResourceFlavor", "f", on_pool)).await;
        rig.apply(&queue(json!({"namespaceSelector": {}, "resourceGroups": groups}))).await;
        rig.apply(&object(KUEUE, "LocalQueue", "l", json!({"spec": {"clusterQueue": "q"}}))).await;
        rig
    }
}

#[tokio::test]
async fn a_load_balancer_comes_and_goes_with_its_service() {
    let rig = Rig::start().await;
    let path = "/api/v1/namespaces/default/services/web";
    let spec = json!({"spec": {"type": "LoadBalancer", "ports": [{"port": 80}]}});
    rig.apply(&object("v1", "Service", "web", spec)).await;
    let built = rig.until(path, |it| !it.items("/status/loadBalancer/ingress").is_empty()).await;
    assert!(built.lists("/metadata/finalizers", "service.kubernetes.io/load-balancer-cleanup"));
    assert_eq!(rig.google.made.lock().unwrap().len(), 1);
    rig.delete(path).await;
    rig.until_gone(path).await;
    assert!(rig.google.made.lock().unwrap().is_empty());
}

#[tokio::test]
async fn a_claim_of_the_default_class_has_a_disk_until_its_pod_has_gone() {
    let rig = Rig::start().await;
    let spec =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "5Gi"}}});
    let claim =
        rig.apply(&object("v1", "PersistentVolumeClaim", "data", json!({"spec": spec}))).await;
    let volumes = json!([{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]);
    let spec = json!({"containers": [{"name": "c", "image": "i"}], "volumes": volumes});
    rig.until("/api/v1/namespaces/default/serviceaccounts/default", |it| it.name() == "default")
        .await;
    rig.apply(&object("v1", "Pod", "user", json!({"spec": spec}))).await;
    rig.until(&format!("{PODS}/user"), |pod| pod.holds("Ready")).await;
    rig.delete(CLAIM).await;
    tokio::time::sleep(Duration::from_millis(200)).await;
    let disk = format!("projects/project/zones/us-central1-a/disks/pvc-{}", claim.uid());
    assert!(rig.google.made.lock().unwrap().contains(&disk));
    rig.until_count("/api/v1/persistentvolumeclaims", 1).await;
    rig.delete(&format!("{PODS}/user")).await;
    rig.until_count("/api/v1/persistentvolumes", 0).await;
    assert!(rig.google.made.lock().unwrap().is_empty());
}

#[tokio::test]
async fn a_job_leaves_its_pods_unless_a_policy_says_otherwise() {
    let rig = Rig::start().await;
    for (policy, left) in [(json!("Background"), 0), (json!("Foreground"), 0), (Value::Null, 2)] {
        let path = format!("{JOBS}/plain");
        rig.apply(&job("plain", json!({}))).await;
        rig.until(&path, |job| job.count("/status/ready") == 2).await;
        rig.call(Method::DELETE, &path, json!({"propagationPolicy": policy})).await;
        rig.until_gone(&path).await;
        let pods = rig.until_count("/api/v1/pods", left).await;
        assert!(pods.items("/items").iter().all(|pod| !pod.deleting()));
    }
    for path in [
        "/apis/networking.k8s.io/v1/ingresses",
        "/apis/batch/v1/jobs",
        "/apis/ray.io/v1/rayclusters",
    ] {
        rig.until_count(path, 0).await;
    }
}

#[tokio::test]
async fn kueue_admits_what_fits_and_admitted_work_holds_its_queue() {
    let rig = Rig::with_queues().await;
    assert_eq!(rig.apply(&queued("one")).await["spec"]["suspend"], true);
    let one = rig.until_workload("one", |it| it.holds("Admitted")).await;
    let assignment =
        json!({"name": "main", "count": 2, "flavors": {"cpu": "f"}, "resourceUsage": {"cpu": "1"}});
    assert_eq!(
        one["status"]["admission"],
        json!({"clusterQueue": "q", "podSetAssignments": [assignment]})
    );
    let pods = rig.until_count(PODS, 2).await;
    assert_eq!(pods["items"][0]["spec"]["nodeSelector"]["pool"], "cpu");

    rig.apply(&queued("two")).await;
    let waits =
        |it: &Value| it.condition("QuotaReserved").text("/message").contains("1 more needed");
    rig.until_workload("two", waits).await;
    // The orphaned Workload gives its quota up.
    rig.delete(&format!("{JOBS}/one")).await;
    rig.until_workload("two", |it| it.holds("Admitted")).await;

    let path = format!("{QUEUES}/q");
    rig.delete(&path).await;
    let held = rig.until(&path, |it| it.condition("Active")["reason"] == "Terminating").await;
    assert_eq!(held.count("/status/admittedWorkloads"), 1);
    rig.call(
        Method::DELETE,
        &format!("{JOBS}/two?propagationPolicy=Foreground"),
        json!({"propagationPolicy": "Foreground"}),
    )
    .await;
    rig.until_gone(&path).await;
}

#[tokio::test]
async fn a_workload_outlasts_its_job_while_kueue_is_down() {
    let rig = Rig::with_queues().await;
    rig.apply(&queued("one")).await;
    rig.until_count(PODS, 2).await;
    rig.delete(CONTROLLER).await;
    rig.until_webhook(false).await;
    rig.call(Method::DELETE, &format!("{JOBS}/one"), json!({"propagationPolicy": "Background"}))
        .await;
    rig.until_workload("one", |it| it.deleting()).await;
    tokio::time::sleep(Duration::from_millis(200)).await;
    rig.until_count(WORKLOADS, 1).await;

    *rig.google.warm_up.lock().unwrap() = Some(Duration::from_secs(700));
    let start = std::time::Instant::now();
    rig.install_kueue().await;
    assert!(start.elapsed() >= Duration::from_millis(700));
    rig.until_count(WORKLOADS, 0).await;
}

#[tokio::test]
async fn a_ray_head_lists_its_jobs_to_a_control_plane_that_its_policies_admit() {
    let rig = Rig::start().await;
    let jobs = "/api/v1/namespaces/default/services/main-head-svc:8265/proxy/api/jobs/";
    assert_eq!(rig.get(jobs).await["code"], 404);
    let template = json!({"spec": {"containers": [{"name": "c", "image": "i"}]}});
    let spec = json!({"headGroupSpec": {"rayStartParams": {}, "template": template}});
    rig.apply(&object("ray.io/v1", "RayCluster", "main", json!({"spec": spec}))).await;
    rig.until(jobs, |list| *list == json!([])).await;
    let request = json!({"entrypoint": "python train.py", "submission_id": "train"});
    assert_eq!(rig.call(Method::POST, jobs, request).await.0, 200);
    assert_eq!(rig.get(jobs).await[0]["status"], "RUNNING");
    rig.call(Method::POST, &format!("{jobs}train/stop"), json!({})).await;
    assert_eq!(rig.get(jobs).await[0]["status"], "STOPPED");

    let policy = |name: &str, peer: Value| {
        let spec = json!({"podSelector": {}, "ingress": [{"from": [peer]}]});
        object("networking.k8s.io/v1", "NetworkPolicy", name, json!({"spec": spec}))
    };
    rig.apply(&policy("neighbours", json!({"podSelector": {}}))).await;
    assert_eq!(rig.get(jobs).await["code"], 503);
    rig.apply(&policy("everyone", json!({"namespaceSelector": {}}))).await;
    assert_eq!(rig.get(jobs).await[0]["submission_id"], "train");
}
