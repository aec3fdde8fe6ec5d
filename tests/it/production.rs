//! What a production cluster adds: upgrades, keys, mirrors, training storage, slices and manifests.

mod images;
mod keys;
mod maintenance;
mod manifests;
mod shared_vpc;
mod slices;
mod storage;

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Cloud, Ended, eventually, spec, with};
use crate::permissions::assert_covered;

const KEY: &str = "projects/acme-keys/locations/us-central1/keyRings/ml/cryptoKeys/platform";
const CLUSTER: &str = "container/v1/projects/acme-ml/locations/us-central1/clusters/minimal";
const COMPUTE: &str = "compute/compute/v1/projects";

fn make_key(cloud: &Cloud, project: &str) {
    cloud.enable(project, "cloudkms");
    let rings = format!("cloudkms/v1/projects/{project}/locations/us-central1/keyRings");
    cloud.google(Method::POST, &format!("{rings}?keyRingId=ml"), None);
    let path = format!("{rings}/ml/cryptoKeys?cryptoKeyId=platform");
    cloud.google(Method::POST, &path, Some(json!({"purpose": "ENCRYPT_DECRYPT"})));
}

fn make_disk(cloud: &Cloud, name: &str, zone: &str, mode: &str) {
    cloud.enable("acme-ml", "compute");
    let zone = format!("projects/acme-ml/zones/{zone}");
    let disk = json!({"name": name, "sizeGb": "500", "type": format!("{zone}/diskTypes/hyperdisk-ml"), "accessMode": mode});
    cloud.google(Method::POST, &format!("compute/compute/v1/{zone}/disks"), Some(disk));
}

/// What examples/production.yaml takes to exist.
pub fn prepare(cloud: &Cloud, key_project: &str) {
    make_key(cloud, key_project);
    make_disk(cloud, "llama-weights", "us-central1-a", "READ_ONLY_MANY");
}

fn plan(cloud: &Cloud, spec: &Value) -> Ended {
    cloud.keelway(&["plan", cloud.write("spec.json", spec)])
}

/// As someone else's change, once it has taken effect.
fn change_cluster(cloud: &Cloud, verb: &str, body: Value) {
    let operation = cloud.google(Method::POST, &format!("{CLUSTER}:{verb}"), Some(body));
    let path = format!(
        "container/v1/projects/acme-ml/locations/us-central1/operations/{}",
        crate::harness::text(&operation["name"])
    );
    eventually("the change", || {
        (cloud.google(Method::GET, &path, None)["status"] == "DONE").then_some(())
    });
}

pub fn the_example_comes_and_goes(cloud: &Cloud) {
    prepare(cloud, "acme-keys");
    let (spec, before, start) =
        (spec("examples/production.yaml"), cloud.inventory(), cloud.calls().len());
    cloud.deploy(&spec, &[]);
    cloud.assert_no_changes(&spec);
    cloud.keelway(&["drift", "training"]).exits(0);

    let pods = cloud.kube("training").items("/api/v1/namespaces/training/pods");
    let mounts = |role: &str| {
        let pod =
            pods.iter().find(|pod| pod["metadata"]["labels"]["ray.io/node-type"] == role).unwrap();
        let all = pod["spec"]["containers"][0]["volumeMounts"].as_array().unwrap().iter();
        let own = all.filter(|it| it["name"].to_string().contains("storage-"));
        json!(Vec::from_iter(own.map(|it| json!([it["mountPath"], it["readOnly"] == true]))))
    };
    let [scratch, runs, corpus] = [
        json!(["/mnt/scratch", false]),
        json!(["/data", false]),
        json!(["/buckets/acme-ml-corpus", true]),
    ];
    assert_eq!(mounts("head"), json!([scratch, runs, corpus]));
    assert_eq!(mounts("worker"), json!([scratch, ["/mnt/weights", true], runs, corpus]));
    assert_covered(&cloud.calls()[start..]);
    let run = [
        "run",
        "training",
        "--team",
        "vision",
        "--pool",
        "tpu",
        "--slices",
        "2",
        "--dry-run",
        "--",
        "true",
    ];
    let job = cloud.keelway(&run).exits(0);
    job.says(&[
        "tpu-1",
        "/mnt/scratch",
        "/mnt/weights",
        "enable-streaming-writes",
        "mirror/docker.io/library/python",
    ]);

    let start = cloud.calls().len();
    cloud.json(&["destroy", "training", "--yes"]);
    let left =
        |cloud: &Cloud| {
            let mut left = Vec::from_iter(cloud.inventory().difference(&before).cloned());
            left.retain(|name| !name.contains("/roles/storage.legacy") && !name.contains(KEY));
            Vec::from_iter(left.iter().map(|name| {
                name.rsplit('/').next().unwrap().replace(|c: char| c.is_ascii_digit(), "")
            }))
        };
    let kept = left(cloud);
    assert!(kept.iter().any(|name| name.starts_with("training-scratch-")), "{kept:?}");
    // The instance needs its network, with the peering and its range.
    let others = [
        "training-google-services",
        "training",
        "servicenetworking-googleapis-com",
        "acme-ml-corpus",
        "acme-ml-runs",
    ];
    assert_eq!(
        Vec::from_iter(kept.iter().filter(|name| !name.starts_with("training-scratch-"))),
        others
    );
    cloud.destroy("training");
    assert_eq!(left(cloud), [""; 0]);
    assert!(cloud.inventory().is_superset(&before));
    assert_covered(&cloud.calls()[start..]);
}

#[test]
fn the_example_deploys_plans_no_change_and_leaves_only_its_data() {
    the_example_comes_and_goes(&Cloud::embedded());
}

#[test]
fn what_google_would_refuse_is_refused_by_validate() {
    let shell = crate::harness::Shell::new();
    let exclude = |all: Value| json!({"cluster": {"maintenance": {"exclusions": all}}});
    let days =
        |name: &str, from: &str, until: &str| json!({"name": name, "from": from, "until": until});
    let volume = |volume: Value| json!({"storage": {"volumes": [volume]}});
    let object = |kind: &str, more: Value| {
        let mut object =
            json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "a", "namespace": "b"}});
        object.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        json!({"manifests": [object]})
    };
    let cases = [
        (exclude(json!([days("a", "2027-01-01", "2027-04-01")])), "it lasts 91 days"),
        (exclude(json!([days("a", "2027-02-30", "2027-03-01")])), "there is no day 2027-02-30"),
        (exclude(json!([days("a", "2027-03-02", "2027-03-01")])), "ends before it begins"),
        (
            exclude(json!([
                days("a", "2027-01-01", "2027-03-01"),
                days("b", "2027-03-02", "2027-05-01")
            ])),
            "under 48 hours",
        ),
        (
            json!({"cluster": {"maintenance": {"window": {"start": "02:00", "duration": "3h"}}}}),
            "from 4 to 24 hours",
        ),
        (
            json!({"encryption": {"key": KEY.replace("us-central1", "global")}}),
            "name a key in us-central1",
        ),
        (
            json!({"encryption": {"key": KEY}, "storage": {"volumes": [{"name": "a", "size": "1Ti"}]}}),
            "cannot take encryption.key",
        ),
        (volume(json!({"name": "a", "tier": "lustre", "size": "10Ti"})), "write 9000Gi or 18000Gi"),
        (
            volume(json!({"name": "a", "tier": "lustre", "size": "9000Gi", "throughput": 300})),
            "125, 250, 500 or 1000",
        ),
        (volume(json!({"name": "a"})), "needs its size"),
        (volume(json!({"name": "a", "tier": "hyperdisk-ml", "size": "1Ti"})), "would stay empty"),
        (
            volume(json!({"name": "a", "existing": {"disk": "d", "zone": "us-central1-a"}})),
            "tier: hyperdisk-ml",
        ),
        (
            volume(
                json!({"name": "a", "size": "2Ti", "existing": {"instance": "i", "location": "us-central1-a"}}),
            ),
            "never changes or deletes",
        ),
        (
            json!({"nodePools": [{"name": "a", "machineType": "g2-standard-4", "slices": 2}]}),
            "only TPU slices",
        ),
        (
            object("ConfigMap", json!({"metadata": {"name": "../a", "namespace": "b"}})),
            "not an object's name",
        ),
        (object("ConfigMap", json!({"metadata": {"name": "a"}})), "lives in a namespace"),
        (object("Secret", json!({"data": {"token": "not base64!"}})), "move it to `stringData`"),
    ];
    for (fields, cause) in cases {
        shell
            .keelway(&["validate", shell.write("spec.json", with(fields))])
            .exits(2)
            .says(&[cause]);
    }
}
