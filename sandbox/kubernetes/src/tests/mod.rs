//! A fleet in embedded mode, used as a client would: over TLS, through its front.
//!
//! With `SANDBOX_TEST_KUBE=real`, those in `work` run on a real control plane; give them
//! `--test-threads 1`. `SANDBOX_TEST_UPSTREAM` names a folder to use as `--upstream`.

mod gke;
mod work;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::Method;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::object::Object;
use crate::*;

const QUEUES: &str = "/apis/kueue.x-k8s.io/v1beta2/clusterqueues";
const FLAVORS: &str = "/apis/kueue.x-k8s.io/v1beta2/resourceflavors";
const CLAIM: &str = "/api/v1/namespaces/default/persistentvolumeclaims/data";
const PODS: &str = "/api/v1/namespaces/default/pods";

#[derive(Default)]
struct Google {
    calls: Mutex<Vec<KubeCall>>,
    shares: Mutex<BTreeMap<String, ShareRequest>>,
    balancers: Mutex<BTreeMap<String, BalancerRequest>>,
    grown: Mutex<Vec<String>>,
    /// Disks and the load balancers of Services.
    made: Mutex<BTreeSet<String>>,
    warm_up: Mutex<Option<Duration>>,
}

impl GoogleSide for Google {
    fn log(&self, call: KubeCall) {
        self.calls.lock().unwrap().push(call);
    }

    fn ensure_share(&self, request: &ShareRequest) -> ShareState {
        match self.shares.lock().unwrap().insert(request.instance.clone(), request.clone()) {
            None => ShareState::Creating,
            Some(_) => ShareState::Ready {
                location: request.zone.clone(),
                ip: "10.0.0.2".into(),
                share: "vol1".into(),
            },
        }
    }

    fn delete_share(&self, _: &str, _: &str, instance: &str) -> bool {
        self.shares.lock().unwrap().remove(instance).is_none()
    }

    fn ensure_balancer(&self, request: &BalancerRequest) -> Result<String, String> {
        self.balancers.lock().unwrap().insert(request.name.clone(), request.clone());
        Ok("198.18.0.1".into())
    }

    fn delete_balancer(&self, _: &str, name: &str) {
        self.balancers.lock().unwrap().remove(name);
    }

    fn fault(&self, _: &str, _: &str) -> Option<KubeFault> {
        None
    }

    fn account(&self, _: &str) -> Option<crate::KubeAccount> {
        None
    }

    fn allows(&self, _: Option<&crate::KubeAccount>, _: &str, _: &str) -> bool {
        true
    }

    fn kueue_warm_up(&self) -> Option<Duration> {
        self.warm_up.lock().unwrap().take()
    }

    fn ensure_service_balancer(&self, request: &ServiceBalancerRequest) -> Result<String, String> {
        self.made.lock().unwrap().insert(request.name.clone());
        Ok("198.18.0.2".into())
    }

    fn delete_service_balancer(&self, name: &str) {
        self.made.lock().unwrap().remove(name);
    }

    fn create_disk(&self, request: &crate::DiskRequest) {
        self.made.lock().unwrap().insert(request.name.clone());
    }

    fn attach_disks(&self, _: &str, _: crate::Attachments) {}

    fn delete_disk(&self, name: &str) {
        self.made.lock().unwrap().remove(name);
    }

    fn store_output(&self, _: crate::ContainerOutput) {}

    fn add_node(&self, _: &str, pool: &str) -> Option<crate::ScaleUpFailure> {
        self.grown.lock().unwrap().push(pool.to_owned());
        None
    }
}

fn view(gpu_nodes: u32) -> ClusterView {
    let pool = |name: &str, nodes, gpus: &str, taints| PoolView {
        name: name.into(),
        labels: [("pool".into(), name.into())].into(),
        taints,
        allocatable: [("cpu", "4"), ("memory", "16Gi"), ("nvidia.com/gpu", gpus)]
            .map(|(name, amount)| (name.into(), amount.into()))
            .into(),
        nodes_by_zone: [("us-central1-a".into(), nodes)].into(),
        autoscale_to: Some(2),
    };
    let taint = TaintView {
        key: "nvidia.com/gpu".into(),
        value: "present".into(),
        effect: "NoSchedule".into(),
    };
    ClusterView {
        id: "one".into(),
        project: "project".into(),
        location: "us-central1".into(),
        name: "cluster".into(),
        version: "1.34.1-gke.1".into(),
        dns_endpoint_open: true,
        ip_endpoint_open: true,
        ray_operator: true,
        filestore_csi: true,
        lustre_csi: false,
        gcs_fuse_csi: true,
        load_balancing: true,
        managed_prometheus: true,
        multi_networking: false,
        gateway_path: None,
        zones: vec!["us-central1-a".into()],
        network: "projects/project/global/networks/default".into(),
        node_subnets: Vec::new(),
        autopilot: None,
        pools: vec![pool("cpu", 1, "0", vec![]), pool("gpu", gpu_nodes, "1", vec![taint])],
    }
}

fn options(dir: &TempDir, google: Arc<Google>) -> FleetOptions {
    FleetOptions {
        latency: Duration::ZERO,
        dir: dir.path().into(),
        mode: std::env::var("SANDBOX_TEST_KUBE")
            .map_or(KubeMode::Embedded, |mode| serde_json::from_value(mode.into()).unwrap()),
        upstream: std::env::var_os("SANDBOX_TEST_UPSTREAM").map(Into::into),
        token: "token".into(),
        speed: 1000.0,
        google,
    }
}

fn trusting(pem: &str) -> reqwest::Client {
    let root = reqwest::Certificate::from_pem(pem.as_bytes()).unwrap();
    reqwest::Client::builder().no_proxy().tls_certs_only([root]).build().unwrap()
}

struct Rig {
    fleet: Fleet,
    google: Arc<Google>,
    endpoints: Endpoints,
    http: reqwest::Client,
    dir: TempDir,
}

impl Rig {
    async fn start() -> Self {
        Self::open(TempDir::new().unwrap()).await
    }

    async fn open(dir: TempDir) -> Self {
        let google = Arc::new(Google::default());
        let fleet = Fleet::start(options(&dir, google.clone())).await.unwrap();
        let endpoints = fleet.sync(view(0)).await.unwrap();
        Self { http: trusting(fleet.public_ca_pem()), fleet, google, endpoints, dir }
    }

    async fn call(&self, method: Method, path: &str, body: Value) -> (u16, Value) {
        let kind = if method == Method::PATCH { "apply-patch+yaml" } else { "json" };
        let request = self.http.request(method, format!("https://{}{path}", self.endpoints.dns));
        let request =
            request.bearer_auth("token").header("content-type", format!("application/{kind}"));
        let answer = request.body(body.to_string()).send().await.unwrap();
        (answer.status().as_u16(), answer.json().await.unwrap())
    }

    async fn get(&self, path: &str) -> Value {
        self.call(Method::GET, path, json!({})).await.1
    }

    async fn delete(&self, path: &str) {
        assert_eq!(self.call(Method::DELETE, path, json!({})).await.0, 200);
    }

    async fn try_apply(&self, object: &Value, query: &str) -> (u16, Value) {
        let version = object.text("/apiVersion");
        let root = format!("/{}/{version}", if version == "v1" { "api" } else { "apis" });
        let served = self
            .until(&root, |list| {
                list.items("/resources").iter().any(|each| each["kind"] == object.kind())
            })
            .await;
        let resource =
            served.items("/resources").iter().find(|each| each["kind"] == object.kind()).unwrap();
        let scope = match object.namespace() {
            _ if resource["namespaced"] == false => String::new(),
            "" => "/namespaces/default".to_owned(),
            namespace => format!("/namespaces/{namespace}"),
        };
        let (plural, name) = (resource.text("/name"), object.name());
        let path = format!(
            "{root}{scope}/{plural}/{name}?fieldManager=test&force=true&fieldValidation=Strict{query}"
        );
        self.call(Method::PATCH, &path, object.clone()).await
    }

    async fn apply(&self, object: &Value) -> Value {
        let (status, answer) = self.try_apply(object, "").await;
        assert!(status < 300, "{answer}");
        answer
    }

    async fn until(&self, path: &str, done: impl Fn(&Value) -> bool) -> Value {
        for _ in 0..1500 {
            let found = self.get(path).await;
            if done(&found) {
                return found;
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        panic!("{path} stayed {}", self.get(path).await);
    }

    async fn until_gone(&self, path: &str) {
        self.until(path, |answer| answer["code"] == 404).await;
    }

    fn kueue(&self, tag: &str) -> Vec<Value> {
        let bundle = self.fleet.bundle(&format!("kueue-{tag}.yaml")).unwrap();
        let documents = std::str::from_utf8(&bundle).unwrap().split("\n---\n");
        documents.map(|document| serde_saphyr::from_str(document).unwrap()).collect()
    }

    async fn install_kueue(&self) {
        for object in self.kueue("v0.19.2") {
            self.apply(&object).await;
        }
        let secret = "/api/v1/namespaces/kueue-system/secrets/kueue-webhook-server-cert";
        self.until(secret, |secret| secret["data"]["tls.crt"].is_string()).await;
        self.until_webhook(true).await;
    }

    async fn until_webhook(&self, up: bool) {
        let deadline = std::time::Instant::now() + Duration::from_secs(30);
        loop {
            let probe = queue(json!({"stopPolicy": "None"}));
            let (status, answer) = self.try_apply(&probe, "&dryRun=All").await;
            if (status != 500) == up {
                return;
            }
            assert!(std::time::Instant::now() < deadline, "the webhook stayed at {answer}");
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }
}

fn object(api_version: &str, kind: &str, name: &str, mut rest: Value) -> Value {
    crate::object::merge(
        &mut rest,
        json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}}),
    );
    rest
}

fn queue(spec: Value) -> Value {
    object("kueue.x-k8s.io/v1beta2", "ClusterQueue", "q", json!({"spec": spec}))
}

fn deployment(image: &str) -> Value {
    let template = json!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "web", "image": image}]}});
    object(
        "apps/v1",
        "Deployment",
        "web",
        json!({"spec": {"selector": {"matchLabels": {"app": "web"}}, "template": template}}),
    )
}

fn class(parameters: Value) -> Value {
    let rest = json!({"provisioner": "filestore.csi.storage.gke.io", "parameters": parameters, "allowVolumeExpansion": true});
    object("storage.k8s.io/v1", "StorageClass", "files", rest)
}

fn claim(size: &str) -> Value {
    let spec = json!({"accessModes": ["ReadWriteMany"], "storageClassName": "files", "resources": {"requests": {"storage": size}}});
    object("v1", "PersistentVolumeClaim", "data", json!({"spec": spec}))
}

fn ray_cluster(pool: &str) -> Value {
    let container =
        |limits: Value| json!([{"name": "ray", "image": "ray:2", "resources": {"limits": limits}}]);
    let worker = json!({"nodeSelector": {"pool": pool}, "containers": container(json!({"nvidia.com/gpu": 1}))});
    let spec = json!({
        "headGroupSpec": {"template": {"spec": {"containers": container(json!({"cpu": 1}))}}},
        "workerGroupSpecs": [{"groupName": "l4", "replicas": 0, "minReplicas": 1, "maxReplicas": 2, "template": {"spec": worker}}],
    });
    object("ray.io/v1", "RayCluster", "ray", json!({"spec": spec}))
}

#[tokio::test]
async fn an_endpoint_wants_its_own_authority_the_token_and_to_be_open() {
    let rig = Rig::start().await;
    let own = trusting(&rig.endpoints.cluster_ca_pem);
    let url = format!("https://{}/version", rig.endpoints.ip);
    assert!(rig.http.get(&url).send().await.is_err());
    assert_eq!(own.get(&url).bearer_auth("token").send().await.unwrap().status(), 200);
    assert_eq!(own.get(&url).bearer_auth("other").send().await.unwrap().status(), 401);
    rig.fleet.sync(ClusterView { ip_endpoint_open: false, ..view(0) }).await.unwrap();
    assert_eq!(own.get(&url).bearer_auth("token").send().await.unwrap().status(), 403);
    assert_eq!(rig.get("/version").await["gitVersion"], "v1.34.1-gke.1");
}

#[tokio::test]
async fn the_log_has_outside_calls_only_and_no_secret_data() {
    let rig = Rig::start().await;
    let secret =
        rig.apply(&object("v1", "Secret", "s", json!({"stringData": {"key": "hunter2"}}))).await;
    let calls = rig.google.calls.lock().unwrap();
    let log = format!("{calls:?}");
    assert_eq!(calls.iter().map(|call| call.method.as_str()).collect::<Vec<_>>(), ["GET", "PATCH"]);
    assert!(!log.contains("hunter2") && !log.contains(secret.text("/data/key")), "{log}");
}

#[tokio::test]
async fn objects_and_a_live_kueue_survive_a_restart_but_not_a_removal() {
    let rig = Rig::start().await;
    rig.install_kueue().await;
    let before = rig.apply(&object("v1", "ConfigMap", "kept", json!({}))).await;
    rig.fleet.stop().await;
    let rig = Rig::open(rig.dir).await;
    assert_eq!(rig.get("/api/v1/namespaces/default/configmaps/kept").await, before);
    rig.apply(&deployment("web:1")).await;
    rig.fleet.remove("one").await;
    let rig = Rig::open(rig.dir).await;
    assert_eq!(rig.get("/api/v1/namespaces/default/configmaps/kept").await["code"], 404);
}

#[tokio::test]
async fn bad_writes_are_refused() {
    let rig = Rig::start().await;
    rig.apply(&class(json!({"tier": "standard"}))).await;
    let mut misspelt = ray_cluster("gpu");
    misspelt["spec"]["rayVerison"] = "2".into();
    let cases = [
        (object("v1", "ConfigMap", "Upper", json!({})), 422),
        (object("v1", "ConfigMap", "c", json!({"metadata": {"namespace": "absent"}})), 404),
        (object("v1", "ConfigMap", "c", json!({"metadata": {"labels": {"a": "not valid"}}})), 422),
        (class(json!({"tier": "premium"})), 422),
        (claim("1TB"), 400),
        (misspelt, 500),
    ];
    for (object, status) in cases {
        assert_eq!(rig.try_apply(&object, "").await.0, status, "{object}");
    }
    let stale = json!({"preconditions": {"uid": "another"}});
    assert_eq!(
        rig.call(Method::DELETE, "/apis/storage.k8s.io/v1/storageclasses/files", stale).await.0,
        409
    );
}

#[tokio::test]
async fn a_list_comes_in_pages() {
    let rig = Rig::start().await;
    let first = rig.get("/api/v1/namespaces?limit=3").await;
    let second = rig
        .get(&format!("/api/v1/namespaces?limit=3&continue={}", first.text("/metadata/continue")))
        .await;
    assert_eq!((first.items("/items").len(), second["items"][0].name()), (3, "kube-system"));
    assert!(second.at("/metadata/continue").is_null());
}

#[tokio::test]
async fn a_deployment_rolls_out_and_goes_with_its_namespace() {
    let rig = Rig::start().await;
    let path = "/apis/apps/v1/namespaces/team/deployments/web";
    let in_team = |image| {
        object(
            "apps/v1",
            "Deployment",
            "web",
            json!({"metadata": {"namespace": "team"}, "spec": deployment(image)["spec"]}),
        )
    };
    rig.apply(&object("v1", "Namespace", "team", json!({}))).await;
    rig.apply(&in_team("web:1")).await;
    let available = rig.until(path, |found| found.holds("Available")).await;
    assert_eq!(rig.apply(&in_team("web:1")).await, available);
    assert_eq!(rig.apply(&in_team("web:2")).await["metadata"]["generation"], 2);
    let images = |pods: &Value| {
        pods.items("/items")
            .iter()
            .map(|pod| pod["spec"]["containers"][0]["image"].clone())
            .collect::<Vec<_>>()
    };
    rig.until("/api/v1/pods", |pods| images(pods) == ["web:2"]).await;
    rig.delete("/api/v1/namespaces/team").await;
    rig.until_gone("/api/v1/namespaces/team").await;
    assert!(images(&rig.get("/api/v1/pods").await).is_empty());
}

#[tokio::test]
async fn kueue_fails_closed_until_its_controller_runs() {
    let rig = Rig::start().await;
    for object in rig.kueue("v0.19.2").iter().filter(|object| object.kind() != "Deployment") {
        rig.apply(object).await;
    }
    for object in [deployment("web:1"), queue(json!({}))] {
        let (status, answer) = rig.try_apply(&object, "&dryRun=All").await;
        assert_eq!(status, 500);
        assert!(answer.text("/message").contains("failed calling webhook"), "{answer}");
    }
    rig.install_kueue().await;
    rig.apply(&deployment("web:1")).await;
    assert_eq!(rig.get(&format!("{QUEUES}/q")).await["code"], 404);
    assert!(rig.kueue("v0.8.4").iter().all(|object| !object.to_string().contains("v1beta2")));
}

#[tokio::test]
async fn a_queue_is_active_with_its_flavor_and_keeps_it_from_going() {
    let rig = Rig::start().await;
    rig.install_kueue().await;
    let (queue_path, flavor_path) = (format!("{QUEUES}/q"), format!("{FLAVORS}/f"));
    let group = json!({"coveredResources": ["cpu"], "flavors": [{"name": "f", "resources": [{"name": "cpu", "nominalQuota": 4}]}]});
    assert_eq!(rig.try_apply(&queue(json!({"resourceGroups": [group, group]})), "").await.0, 403);
    rig.apply(&queue(json!({"cohortName": "all", "resourceGroups": [group]}))).await;
    assert_eq!(rig.get(&queue_path.replace("v1beta2", "v1beta1")).await["spec"]["cohort"], "all");
    rig.until(&queue_path, |queue| queue.condition("Active")["reason"] == "FlavorNotFound").await;
    rig.apply(&object("kueue.x-k8s.io/v1beta2", "ResourceFlavor", "f", json!({}))).await;
    rig.apply(&object(
        "kueue.x-k8s.io/v1beta2",
        "LocalQueue",
        "l",
        json!({"spec": {"clusterQueue": "q"}}),
    ))
    .await;
    rig.until("/apis/kueue.x-k8s.io/v1beta2/namespaces/default/localqueues/l", |queue| {
        queue.holds("Active")
    })
    .await;
    rig.delete(&flavor_path).await;
    tokio::time::sleep(Duration::from_millis(200)).await;
    assert!(rig.get(&flavor_path).await.deleting());
    rig.delete(&queue_path).await;
    rig.until_gone(&flavor_path).await;
}

#[tokio::test]
async fn a_ray_worker_grows_its_pool_and_the_cluster_becomes_ready() {
    let rig = Rig::start().await;
    let path = "/apis/ray.io/v1/namespaces/default/rayclusters/ray";
    rig.apply(&ray_cluster("gpu")).await;
    let waiting = rig.until(path, |ray| ray.holds("HeadPodReady")).await;
    assert!(!waiting.holds("RayClusterProvisioned"));
    assert_eq!(*rig.google.grown.lock().unwrap(), ["gpu"]);
    rig.fleet.sync(view(1)).await.unwrap();
    let ready = rig.until(path, |ray| ray.text("/status/state") == "ready").await;
    assert_eq!(ready.count("/status/readyWorkerReplicas"), 1);
    rig.delete(path).await;
    rig.until(PODS, |pods| pods.items("/items").is_empty()).await;
    rig.until_gone("/api/v1/namespaces/default/services/ray-head-svc").await;
    rig.fleet.sync(ClusterView { ray_operator: false, ..view(1) }).await.unwrap();
    rig.until_gone("/apis/ray.io/v1").await;
}

#[tokio::test]
async fn a_worker_with_a_wrong_selector_stays_pending_and_grows_nothing() {
    let rig = Rig::start().await;
    rig.apply(&ray_cluster("absent")).await;
    rig.until("/apis/ray.io/v1/namespaces/default/rayclusters/ray", |ray| {
        ray.holds("HeadPodReady")
    })
    .await;
    let workers = rig.get(&format!("{PODS}?labelSelector=ray.io/node-type%3Dworker")).await;
    assert!(
        workers["items"][0].condition("PodScheduled").text("/message").contains("didn't match")
    );
    assert!(rig.google.grown.lock().unwrap().is_empty());
}

#[tokio::test]
async fn a_claim_makes_grows_and_deletes_its_share_once_no_pod_uses_it() {
    let rig = Rig::start().await;
    rig.apply(&class(json!({"tier": "standard", "network": "net", "labels": "a=b,c=d"}))).await;
    let instance = format!("pvc-{}", rig.apply(&claim("1024Gi")).await.uid());
    let spec = json!({"containers": [{"name": "c", "image": "i"}], "volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]});
    rig.apply(&object("v1", "Pod", "user", json!({"spec": spec}))).await;
    rig.until(&format!("{PODS}/user"), |pod| pod.holds("Ready")).await;
    rig.apply(&claim("2Ti")).await;
    rig.until(CLAIM, |claim| claim.text("/status/capacity/storage") == "2Ti").await;
    let share = rig.google.shares.lock().unwrap()[&instance].clone();
    assert_eq!(
        (share.capacity_gib, share.network.as_str(), share.labels["c"].as_str()),
        (2048, "net", "d")
    );
    rig.delete(CLAIM).await;
    tokio::time::sleep(Duration::from_millis(200)).await;
    assert!(rig.get(CLAIM).await.deleting());
    rig.delete(&format!("{PODS}/user")).await;
    rig.until_gone(&format!("/api/v1/persistentvolumes/{instance}")).await;
    assert!(rig.google.shares.lock().unwrap().is_empty());
}

#[tokio::test]
async fn a_retained_volume_is_released_and_keeps_its_share() {
    let rig = Rig::start().await;
    let mut retaining = class(json!({}));
    retaining["reclaimPolicy"] = "Retain".into();
    rig.apply(&retaining).await;
    rig.apply(&claim("1Ti")).await;
    let bound = rig.until(CLAIM, |claim| claim.text("/status/phase") == "Bound").await;
    rig.delete(CLAIM).await;
    let volume = format!("/api/v1/persistentvolumes/{}", bound.text("/spec/volumeName"));
    rig.until(&volume, |volume| volume.text("/status/phase") == "Released").await;
    assert_eq!(rig.google.shares.lock().unwrap().len(), 1);
}

#[tokio::test]
async fn a_claim_binds_the_volume_it_names_unless_it_gets_the_default_class() {
    let rig = Rig::start().await;
    let (modes, size) = (json!(["ReadWriteMany"]), json!({"storage": "1Ti"}));
    for (name, class) in [("classless", json!(null)), ("data", json!(""))] {
        let csi = json!({"driver": "filestore.csi.storage.gke.io", "volumeHandle": name});
        let volume = json!({"accessModes": modes, "capacity": size, "csi": csi});
        let claim = json!({"accessModes": modes, "resources": {"requests": size}, "volumeName": name, "storageClassName": class});
        rig.apply(&object("v1", "PersistentVolume", name, json!({"spec": volume}))).await;
        rig.apply(&object("v1", "PersistentVolumeClaim", name, json!({"spec": claim}))).await;
    }
    rig.until(CLAIM, |claim| claim.text("/status/phase") == "Bound").await;
    assert_eq!(rig.get(&CLAIM.replace("data", "classless")).await["status"]["phase"], "Pending");
}

#[tokio::test]
async fn a_namespace_lingers_while_an_aggregated_api_is_unavailable() {
    let rig = Rig::start().await;
    let spec = json!({"service": {"namespace": "kueue-system", "name": "kueue-visibility-server"}});
    rig.apply(&object(
        "apiregistration.k8s.io/v1",
        "APIService",
        "v1.example.com",
        json!({"spec": spec}),
    ))
    .await;
    rig.apply(&object("v1", "Namespace", "team", json!({}))).await;
    rig.delete("/api/v1/namespaces/team").await;
    tokio::time::sleep(Duration::from_millis(200)).await;
    assert_eq!(rig.get("/api/v1/namespaces/team").await["status"]["phase"], "Terminating");
    rig.delete("/apis/apiregistration.k8s.io/v1/apiservices/v1.example.com").await;
    rig.until_gone("/api/v1/namespaces/team").await;
}

#[tokio::test]
async fn an_unknown_class_parameter_is_a_warning_on_the_claim() {
    let rig = Rig::start().await;
    rig.apply(&class(json!({"teir": "standard"}))).await;
    rig.apply(&claim("1Ti")).await;
    let path = "/api/v1/namespaces/default/events?fieldSelector=involvedObject.name%3Ddata,reason%3DProvisioningFailed";
    let events = rig.until(path, |events| !events.items("/items").is_empty()).await;
    assert!(events["items"][0].text("/message").contains("invalid parameter \"teir\""));
}

#[tokio::test]
async fn a_bucket_mounts_only_with_the_sidecar_annotation() {
    let rig = Rig::start().await;
    let spec = json!({"containers": [{"name": "c", "image": "i"}], "volumes": [{"name": "v", "csi": {"driver": "gcsfuse.csi.storage.gke.io"}}]});
    rig.apply(&object("v1", "Pod", "without", json!({"spec": spec}))).await;
    rig.apply(&object(
        "v1",
        "Pod",
        "with",
        json!({"spec": spec, "metadata": {"annotations": {"gke-gcsfuse/volumes": "true"}}}),
    ))
    .await;
    rig.until(&format!("{PODS}/with"), |pod| pod.holds("Ready")).await;
    assert!(!rig.get(&format!("{PODS}/without")).await.holds("Ready"));
}

#[tokio::test]
async fn a_bad_upstream_folder_is_refused_at_the_start() {
    let dir = TempDir::new().unwrap();
    let options =
        FleetOptions { upstream: Some(dir.path().into()), ..options(&dir, Arc::default()) };
    assert!(Fleet::start(options).await.err().unwrap().to_string().contains("has no crds/kuberay"));
}
