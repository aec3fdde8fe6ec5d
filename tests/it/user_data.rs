//! Users' own claims: their data outlives them, is listed, and goes only with `--delete-data`.

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Cloud, Kube, actions, eventually, spec, text, with};

const DISK_DRIVER: &str = "pd.csi.storage.gke.io";
const FILESTORE_DRIVER: &str = "filestore.csi.storage.gke.io";
const VOLUMES: &str = "/api/v1/persistentvolumes";

/// Its claims bind without a pod.
fn add_class(kube: &Kube, name: &str, driver: &str, policy: &str, parameters: Value) {
    let class = json!({"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": name},
        "provisioner": driver, "reclaimPolicy": policy, "parameters": parameters, "volumeBindingMode": "Immediate"});
    kube.change(Method::POST, "/apis/storage.k8s.io/v1/storageclasses", Some(&class));
}

fn with_disk_class(cloud: &Cloud, cluster: &str) -> Kube {
    let kube = cloud.kube(cluster);
    add_class(&kube, "disk", DISK_DRIVER, "Delete", json!({}));
    kube
}

/// `claim` is `NAMESPACE/NAME`. Gives the name of its volume, which is that of its disk or instance.
fn add_claim_with(kube: &Kube, claim: &str, class: &str, owners: Value) -> String {
    let (namespace, name) = claim.split_once('/').unwrap();
    let claims = format!("/api/v1/namespaces/{namespace}/persistentvolumeclaims");
    let claim = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name, "ownerReferences": owners},
        "spec": {"storageClassName": class, "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "10Gi"}}}});
    kube.change(Method::POST, &claims, Some(&claim));
    eventually("the claim to bind", || {
        let claim = kube.get(&format!("{claims}/{name}"))?;
        (claim["status"]["phase"] == "Bound").then(|| text(&claim["spec"]["volumeName"]).to_owned())
    })
}

fn add_claim(kube: &Kube, claim: &str, class: &str) -> String {
    add_claim_with(kube, claim, class, json!([]))
}

/// Gives the pod, once it runs.
fn mount(kube: &Kube, claim: Option<&str>) -> Value {
    let pods = "/api/v1/namespaces/default/pods";
    let volume =
        claim.map(|claim| json!({"name": "data", "persistentVolumeClaim": {"claimName": claim}}));
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "notebook"},
        "spec": {"containers": [{"name": "main", "image": "busybox"}], "volumes": Vec::from_iter(volume)}});
    kube.change(Method::POST, pods, Some(&pod));
    eventually("the pod", || {
        kube.items(pods).into_iter().find(|pod| pod["status"]["phase"] == "Running")
    })
}

/// What the receipt says that it bills for, if it is kept.
fn kept_for(receipt: &Value, name: &str) -> Option<String> {
    let id = receipt["kept"].as_array().unwrap().iter().find(|id| text(id).ends_with(name))?;
    let mut charges = receipt["stillBilling"].as_array().unwrap().iter();
    Some(text(&charges.find(|charge| charge["resource"] == *id).unwrap()["for"]).to_owned())
}

fn destroy(cloud: &Cloud, name: &str, flags: &[&str]) -> Value {
    let status = cloud.json(&[&["destroy", name, "--yes"], flags].concat());
    assert_eq!(status["phase"], "destroyed");
    status["receipt"].clone()
}

fn await_refusal(cloud: &Cloud) {
    eventually("the fault", || cloud.calls().iter().any(|call| call.status == 429).then_some(()));
}

fn guest() -> Value {
    json!({"name": "guest", "project": "acme-ml", "location": "us-central1",
        "cluster": {"name": "minimal", "existing": true}, "workspace": {}})
}

fn with_filestore(cloud: &Cloud) -> (Value, Kube) {
    let spec = with(
        json!({"storage": {"volumes": [{"name": "shared", "size": "1Ti", "onDestroy": "delete"}]}}),
    );
    cloud.deploy(&spec, &[]);
    let kube = with_disk_class(cloud, "minimal");
    add_class(&kube, "files", FILESTORE_DRIVER, "Delete", json!({"network": "minimal"}));
    (spec, kube)
}

fn keeps_and_later_deletes(cloud: &Cloud) {
    let (spec, kube) = with_filestore(cloud);
    add_class(&kube, "regional", DISK_DRIVER, "Delete", json!({"replication-type": "regional-pd"}));
    let claims = [
        ("default/home", "disk"),
        ("minimal/database", "regional"),
        ("default/files", "files"),
        ("minimal/more", "minimal.shared"),
        ("default/shared", "minimal.shared"),
    ];
    let made = claims.map(|(claim, class)| (claim, add_claim(&kube, claim, class)));
    mount(&kube, Some("home"));
    let assert_kept = |receipt: &Value| {
        for (claim, name) in &made {
            let charge = kept_for(receipt, name).unwrap_or_else(|| panic!("{claim}: {receipt}"));
            assert!(charge.contains(name) && charge.ends_with(claim), "{charge}");
            assert!(cloud.has(name), "{claim}");
        }
        assert_eq!(receipt["kept"].as_array().unwrap().len(), made.len() + 1, "{receipt}");
        assert_eq!(receipt["remaining"], json!([]));
        assert_eq!(cloud.inventory().len(), made.len() + 1, "the network stays too");
    };

    let planned = format!("keep     disk/us-central1/{}", made[1].1);
    cloud.keelway(&["destroy", "minimal", "--yes"]).exits(0).says(&[&planned]);
    assert_kept(&cloud.json(&["status", "minimal"])["receipt"]);
    let spec =
        json!({"name": spec["name"], "project": spec["project"], "location": spec["location"]});
    assert_eq!(cloud.deploy(&spec, &[])["kept"].as_array().unwrap().len(), made.len());
    cloud.assert_no_changes(&spec);
    assert_kept(&destroy(cloud, "minimal", &[]));

    assert_eq!(destroy(cloud, "minimal", &["--delete-data"])["stillBilling"], json!([]));
    assert!(cloud.inventory().is_empty());
    let mut calls = cloud.calls();
    // The test itself makes claims.
    calls.retain(|call| !(call.api == "kubernetes" && call.method == "POST"));
    crate::permissions::assert_covered(&calls);
}

#[test]
fn a_destroy_keeps_and_lists_users_disks_and_instances_until_data_is_deleted() {
    keeps_and_later_deletes(&Cloud::embedded());
}

#[test]
#[ignore = "needs a real control plane"]
fn users_data_is_kept_on_a_real_control_plane() {
    keeps_and_later_deletes(&Cloud::real());
}

#[test]
fn delete_data_takes_an_attached_disk_but_never_what_the_user_retains_or_brought() {
    let cloud = Cloud::embedded();
    let (_, kube) = with_filestore(&cloud);
    add_class(&kube, "retained", DISK_DRIVER, "Retain", json!({}));
    add_class(&kube, "retained-files", FILESTORE_DRIVER, "Retain", json!({"network": "minimal"}));
    let disks = "projects/acme-ml/zones/us-central1-a/disks";
    cloud.google(
        Method::POST,
        &format!("compute/compute/v1/{disks}"),
        Some(json!({"name": "weights"})),
    );
    let brought = json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "weights"},
        "spec": {"storageClassName": "brought", "capacity": {"storage": "10Gi"}, "accessModes": ["ReadWriteOnce"],
            "persistentVolumeReclaimPolicy": "Delete", "csi": {"driver": DISK_DRIVER, "volumeHandle": format!("{disks}/weights")}}});
    kube.change(Method::POST, VOLUMES, Some(&brought));
    let going =
        [add_claim(&kube, "default/home", "disk"), add_claim(&kube, "default/files", "files")];
    let staying = ["retained", "retained-files", "brought"]
        .map(|class| add_claim(&kube, &format!("default/{class}"), class));
    mount(&kube, Some("home"));

    let receipt = destroy(&cloud, "minimal", &["--delete-data"]);
    assert!(!going.iter().any(|name| cloud.has(name)));
    for name in &staying {
        assert!(cloud.has(name) && receipt["stillBilling"].to_string().contains(name), "{name}");
    }
    assert_eq!(receipt["remaining"], json!([]));
    assert_eq!(cloud.inventory().len(), staying.len() + 1, "the network stays too");

    let instance = cloud.inventory().into_iter().find(|name| name.contains("/instances/")).unwrap();
    cloud.google(Method::DELETE, &instance.replace("//file.googleapis.com", "file/v1"), None);
    eventually("the instance to go", || (!cloud.has(&staying[1])).then_some(()));
    destroy(&cloud, "minimal", &["--delete-data"]);
    assert_eq!(cloud.inventory().len(), 2);
}

#[test]
fn an_ephemeral_volume_is_scratch() {
    let cloud = Cloud::embedded();
    cloud.deploy(&spec("examples/minimal.yaml"), &[]);
    let kube = with_disk_class(&cloud, "minimal");
    let uid = &mount(&kube, None)["metadata"]["uid"];
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "name": "notebook", "uid": uid, "controller": true});
    add_claim_with(&kube, "default/notebook-scratch", "disk", json!([pod]));
    assert_eq!(destroy(&cloud, "minimal", &[])["kept"], json!([]));
    assert!(cloud.inventory().is_empty());
}

fn keeps_a_dropped_teams_disk(cloud: &Cloud) {
    let mut spec = with(json!({"kueue": {}, "teams": [{"name": "vision"}, {"name": "speech"}]}));
    cloud.deploy(&spec, &[]);
    let kube = with_disk_class(cloud, "minimal");
    let [dropped, other] =
        ["speech/data", "vision/data"].map(|claim| add_claim(&kube, claim, "disk"));

    spec["teams"] = json!([{"name": "vision"}]);
    let consent = ["--allow-delete", "team/speech"];
    let plan = cloud.json(&[&["plan", cloud.write("spec.json", &spec)], &consent[..]].concat());
    let kept: Vec<String> =
        actions(&plan).into_iter().filter(|line| line.contains("disk/")).collect();
    assert!(
        matches!(&kept[..], [line] if line.starts_with("keep") && line.ends_with(&dropped)),
        "{kept:?}"
    );
    let namespace = "/namespaces/speech$";
    cloud.fault(json!({"method": "DELETE", "path": namespace, "status": 429, "times": 100_000}));
    let killed = cloud.start(&[&["deploy", "spec.json", "--yes"], &consent[..]].concat());
    await_refusal(cloud);
    drop(killed);
    cloud.calm();
    let recorded = cloud.keelway(&["status", "minimal", "--output", "json"]).json()["kept"].clone();
    let status = cloud.deploy(&spec, &consent);
    assert_eq!(recorded, status["kept"], "it was recorded before its claim could go");
    assert_eq!(status["kept"], json!([kept[0].strip_prefix("keep ")]));
    assert!(kube.get("/api/v1/namespaces/speech").is_none());
    eventually("its volume to go", || {
        kube.get(&format!("{VOLUMES}/{dropped}")).is_none().then_some(())
    });
    assert!(cloud.has(&dropped));
    let untouched = kube.get(&format!("{VOLUMES}/{other}")).unwrap();
    assert_eq!(untouched["spec"]["persistentVolumeReclaimPolicy"], "Delete");
    cloud.assert_no_changes(&spec);
    cloud.destroy("minimal");
    assert!(cloud.inventory().is_empty());
}

#[test]
fn a_dropped_team_leaves_its_disks() {
    keeps_a_dropped_teams_disk(&Cloud::embedded());
}

#[test]
#[ignore = "needs a real control plane"]
fn a_dropped_team_leaves_its_disks_on_a_real_control_plane() {
    keeps_a_dropped_teams_disk(&Cloud::real());
}

#[test]
fn a_guest_keeps_the_disks_of_its_namespace_and_deletes_only_the_very_ones_that_it_recorded() {
    let cloud = Cloud::embedded();
    cloud.deploy(&spec("examples/minimal.yaml"), &[]);
    cloud.deploy(&guest(), &[]);
    let kube = with_disk_class(&cloud, "minimal");
    let [first, second, hosts] = ["guest/first", "guest/second", "default/hosts"]
        .map(|claim| add_claim(&kube, claim, "disk"));
    let destroyed = cloud.keelway(&["destroy", "guest", "--yes"]).exits(0);
    assert!(!destroyed.says(&["from claim guest/first"]).stdout.contains("default/hosts"));
    let receipt = cloud.json(&["status", "guest"])["receipt"].clone();
    assert_eq!(
        [&first, &second, &hosts].map(|name| kept_for(&receipt, name).is_some()),
        [true, true, false]
    );

    let disk = cloud.inventory().into_iter().find(|name| name.ends_with(&second)).unwrap();
    let disk = disk.replace("//compute.googleapis.com", "compute/compute/v1");
    cloud.google(Method::DELETE, &disk, None);
    eventually("the disk to go", || (!cloud.has(&second)).then_some(()));
    cloud.google(Method::POST, disk.rsplit_once('/').unwrap().0, Some(json!({"name": second})));
    assert_eq!(destroy(&cloud, "guest", &["--delete-data"])["kept"], json!([]));
    assert_eq!([&first, &second, &hosts].map(|name| cloud.has(name)), [false, true, true]);
}

#[test]
fn a_manifests_namespace_that_is_dropped_leaves_its_disks() {
    let cloud = Cloud::embedded();
    let tools = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "tools"}});
    cloud.deploy(&with(json!({"manifests": [tools]})), &[]);
    let kube = with_disk_class(&cloud, "minimal");
    let disk = add_claim(&kube, "tools/cache", "disk");
    cloud.deploy(&with(json!({})), &["--allow-delete", "manifest/namespace/tools"]);
    assert!(kube.get("/api/v1/namespaces/tools").is_none());
    assert!(kept_for(&destroy(&cloud, "minimal", &[]), &disk).is_some() && cloud.has(&disk));
    destroy(&cloud, "minimal", &["--delete-data"]);
    assert!(!cloud.has(&disk));
}

#[test]
fn a_replaced_cluster_leaves_its_disks_and_a_network_that_data_needs_is_not_replaced() {
    let cloud = Cloud::embedded();
    let mut spec =
        with(json!({"cluster": {"addons": {"filestore": true}}, "apis": ["file.googleapis.com"]}));
    cloud.deploy(&spec, &[]);
    let kube = with_disk_class(&cloud, "minimal");
    add_class(&kube, "files", FILESTORE_DRIVER, "Delete", json!({"network": "minimal"}));
    let made =
        [add_claim(&kube, "default/home", "disk"), add_claim(&kube, "default/files", "files")];
    let consent = ["--allow-replace", "cluster/minimal"];

    let mut on_new_network = spec.clone();
    on_new_network["network"] = json!({"mtu": 8896});
    let file = cloud.write("edit.json", &on_new_network);
    let refused = cloud.keelway(&[&["deploy", file, "--yes"], &consent[..]].concat());
    refused.exits(1).says(&["network/minimal", "data that is kept needs it", &made[1]]);

    spec["cluster"]["privateNodes"] = json!(false);
    let kept = cloud.deploy(&spec, &consent)["kept"].to_string();
    assert!(made.iter().all(|name| cloud.has(name) && kept.contains(name)), "{kept}");
    cloud.destroy("minimal");
    assert!(cloud.inventory().is_empty());
}

#[test]
fn what_a_cluster_with_a_dead_api_leaves_is_found_and_never_deleted() {
    let cloud = Cloud::embedded();
    let (_, kube) = with_filestore(&cloud);
    let made =
        [add_claim(&kube, "default/home", "disk"), add_claim(&kube, "default/files", "files")];
    cloud.fault(json!({"api": "kubernetes", "path": ".", "status": 503, "times": 100_000}));
    let hasty = cloud.with("KEELWAY_PROPAGATION_WINDOW", "2s");
    let receipt = &hasty.json(&["destroy", "minimal", "--yes", "--delete-data"])["receipt"];
    for name in &made {
        let charge = kept_for(receipt, name).unwrap_or_else(|| panic!("{name}: {receipt}"));
        assert!(charge.contains("from claim default/") && cloud.has(name), "{charge}");
    }
    assert_eq!(cloud.inventory().len(), made.len() + 1, "the network stays too");
}

#[test]
fn a_claim_made_after_the_plan_is_kept_although_data_is_deleted() {
    let cloud = Cloud::embedded();
    cloud.deploy(&spec("examples/minimal.yaml"), &[]);
    let kube = with_disk_class(&cloud, "minimal");
    let shown = add_claim(&kube, "default/shown", "disk");
    cloud.fault(json!({"api": "kubernetes", "method": "PATCH", "path": "/persistentvolumes/", "status": 429, "times": 100_000}));
    let mut destroying = cloud.start(&["destroy", "minimal", "--yes", "--delete-data"]);
    await_refusal(&cloud);
    let late = add_claim(&kube, "default/late", "disk");
    cloud.calm();
    eventually("the destroy to end", || destroying.has_ended().then_some(()));
    assert_eq!([&shown, &late].map(|name| cloud.has(name)), [false, true]);
    assert!(kept_for(&cloud.json(&["status", "minimal"])["receipt"], &late).is_some());
    cloud.destroy("minimal");
    assert!(cloud.inventory().is_empty());
}

#[test]
fn an_expiry_keeps_users_disks() {
    let cloud = Cloud::embedded();
    let (_service, topic) = (cloud.serve(), ["--topic", &cloud.env["KEELWAY_REQUEST_TOPIC"]]);
    cloud.deploy(&with(json!({"expiry": {"after": "1d"}})), &topic);
    let disk = add_claim(&with_disk_class(&cloud, "minimal"), "default/home", "disk");
    let file = cloud.write("spec.json", with(json!({"expiry": {"after": "1s"}})));
    cloud.json(&[&["deploy", file, "--yes", "--no-wait"], &topic[..]].concat());
    let status = cloud.ended("minimal", 3);
    assert_eq!(status["phase"], "destroyed");
    assert!(cloud.has(&disk) && kept_for(&status["receipt"], &disk).is_some());
}

#[test]
fn without_the_right_to_list_disks_a_destroy_still_ends_and_names_them() {
    let cloud = Cloud::embedded();
    cloud.deploy(&with(json!({})), &[]);
    let disk = add_claim(&with_disk_class(&cloud, "minimal"), "default/data", "disk");
    cloud.fault(json!({"deny": "compute.disks.list"}));
    let receipt = destroy(&cloud, "minimal", &[]);
    assert!(receipt["stillBilling"].to_string().contains(&disk), "{receipt:#}");
    assert!(cloud.has(&disk) && !cloud.has("/clusters/minimal"));
}
