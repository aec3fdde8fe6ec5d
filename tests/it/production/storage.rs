use reqwest::Method;
use serde_json::{Value, json};

use super::{make_disk, plan};
use crate::harness::{Cloud, actions, eventually, text, with};

fn on_gpus(volumes: Value) -> Value {
    with(
        json!({"nodePools": [{"name": "l4", "machineType": "g2-standard-4"}], "storage": {"volumes": volumes}}),
    )
}

fn instance(cloud: &Cloud, api: &str) -> Value {
    cloud.google(Method::GET, &format!("{api}/v1/projects/acme-ml/locations/-/instances"), None)["instances"][0].take()
}

#[test]
fn lustre_is_priced_grows_holds_the_gpus_zone_and_is_lent_as_it_is() {
    let cloud = Cloud::embedded();
    let sized = |size: &str| {
        on_gpus(
            json!([{"name": "fast", "tier": "lustre", "size": size}, {"name": "home", "size": "1Ti"}]),
        )
    };
    let first = cloud.json(&["plan", cloud.write("spec.json", sized("9000Gi"))]);
    let line = first["cost"]["lines"]
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["resource"] == "lustre/fast")
        .unwrap();
    assert!((line["each"].as_f64().unwrap() - 9000.0 * 0.6 / 730.0).abs() < 0.001, "{line}");

    let stockout = json!({"zone": "us-central1-a", "machineType": "g2-standard-4"});
    cloud.fault(json!({"stockout": stockout}));
    cloud.keelway(&["deploy", "spec.json", "--yes"]).exits(1).says(&["got no capacity"]);
    assert!(cloud.pools_asked().iter().all(|pool| pool["locations"] == json!(["us-central1-a"])));
    cloud.calm();
    cloud.deploy(&sized("18000Gi"), &[]);
    cloud.deploy(&sized("9000Gi"), &[]);
    let (fast, home) = (instance(&cloud, "lustre"), instance(&cloud, "file"));
    assert_eq!(fast["capacityGib"], "18000");

    let existing = |live: &Value| {
        let parts = Vec::from_iter(text(&live["name"]).split('/'));
        json!({"instance": parts[5], "location": parts[3]})
    };
    let volumes = json!([{"name": "a", "tier": "lustre", "existing": existing(&fast)}, {"name": "b", "existing": existing(&home)}]);
    let mut guest =
        with(json!({"name": "guest", "storage": {"volumes": volumes}, "ray": [{"name": "main"}]}));
    plan(&cloud, &guest).exits(1).says(&["only its own VPC can reach it"]);
    guest["cluster"] = json!({"name": "minimal", "existing": true});
    guest.as_object_mut().unwrap().remove("ray");
    let writes = cloud.writes_during(|| {
        cloud.deploy(&guest, &[]);
        cloud.assert_no_changes(&guest);
        let volumes =
            Value::from(cloud.kube("minimal").items("/api/v1/persistentvolumes")).to_string();
        assert_eq!(volumes.matches(text(&fast["filesystem"])).count(), 2, "{volumes}");
        cloud.destroy("guest");
    });
    assert!(writes.iter().all(|call| !["lustre", "file"].contains(&&*call.api)), "{writes:#?}");
    cloud.destroy("minimal");
    assert_eq!(cloud.inventory(), Default::default());
}

#[test]
fn the_gpus_go_where_the_disk_is_and_it_outlasts_them() {
    let cloud = Cloud::embedded();
    for (name, mode) in
        [("full", "READ_ONLY_MANY"), ("newer", "READ_ONLY_MANY"), ("filling", "READ_WRITE_SINGLE")]
    {
        make_disk(&cloud, name, "us-central1-b", mode);
    }
    let spec = |disk: &str| {
        on_gpus(
            json!([{"name": "weights", "tier": "hyperdisk-ml", "existing": {"disk": disk, "zone": "us-central1-b"}}]),
        )
    };
    plan(&cloud, &spec("filling")).exits(1).says(&["--access-mode READ_ONLY_MANY"]);
    plan(&cloud, &spec("missing")).exits(1).says(&["it does not exist"]);
    let mut elsewhere = spec("full");
    elsewhere["nodePools"][0]["zones"] = json!(["us-central1-a"]);
    plan(&cloud, &elsewhere).exits(1).says(&["no pool can mount it"]);

    let before = cloud.inventory();
    assert_eq!(
        cloud.deploy(&spec("full"), &[])["pools"]["l4"]["obtained"]["zones"],
        json!(["us-central1-b"])
    );
    cloud.deploy(&spec("newer"), &["--allow-replace", "volume/weights"]);
    let volumes = cloud.kube("minimal").items("/api/v1/persistentvolumes");
    let [volume] = &volumes[..] else { panic!("{volumes:#?}") };
    assert_eq!(
        volume["spec"]["csi"]["volumeHandle"],
        "projects/acme-ml/zones/us-central1-b/disks/newer"
    );
    cloud.destroy("minimal");
    assert_eq!(cloud.inventory(), before);
}

#[test]
fn a_bucket_becomes_read_only_and_never_hierarchical() {
    let cloud = Cloud::embedded();
    let mut spec = with(json!({"storage": {"buckets": [{"name": "acme-data"}]}}));
    cloud.deploy(&spec, &[]);
    spec["storage"]["buckets"][0]["readOnly"] = json!(true);
    let changes = actions(&cloud.json(&["plan", cloud.write("spec.json", &spec)]));
    assert!(
        changes.iter().any(|it| it.starts_with("delete grant/acme-data/storage.objectUser")),
        "{changes:?}"
    );
    cloud.deploy(&spec, &[]);
    let roles = Vec::from_iter(
        cloud.inventory().into_iter().filter(|name| name.contains("/roles/storage.object")),
    );
    assert!(matches!(&roles[..], [only] if only.contains("objectViewer")), "{roles:?}");
    spec["storage"]["buckets"][0]["hierarchical"] = json!(true);
    plan(&cloud, &spec).exits(1).says(&["would replace it, and it holds data"]);
}

#[test]
fn a_volume_is_neither_called_existing_by_its_maker_nor_made_anew_once_lost() {
    let cloud = Cloud::embedded();
    let spec = |volume: Value| with(json!({"storage": {"volumes": [volume]}}));
    let own = spec(json!({"name": "fast", "tier": "lustre", "size": "9000Gi"}));
    cloud.deploy(&own, &[]);
    let live = instance(&cloud, "lustre");
    let parts = Vec::from_iter(text(&live["name"]).split('/'));
    let existing = json!({"instance": parts[5], "location": parts[3]});
    plan(&cloud, &spec(json!({"name": "fast", "tier": "lustre", "existing": existing})))
        .exits(1)
        .says(&["made it as lustre/fast"]);

    cloud.google(Method::DELETE, &format!("lustre/v1/{}", text(&live["name"])), None);
    let said = || Some(plan(&cloud, &own)).filter(|ended| ended.stdout.contains("it is gone"));
    eventually("the loss", said).exits(1);
}
