use keelway_sandbox_kubernetes::DiskRequest;

use super::*;

fn network() -> Value {
    json!({"name": "vpc", "autoCreateSubnetworks": false})
}

fn add_subnet(cloud: &mut Cloud, name: &str, range: &str) -> Result<Value> {
    let subnet = json!({"name": name, "network": "global/networks/vpc", "ipCidrRange": range});
    cloud.call("POST", &format!("{REGIONAL}/subnetworks"), subnet)
}

fn with_subnet() -> Cloud {
    let mut cloud = Cloud::new();
    cloud.finish("POST", &format!("{GLOBAL}/networks"), network());
    add_subnet(&mut cloud, "nodes", "10.4.0.0/20").unwrap();
    cloud.wait(60);
    cloud
}

#[test]
fn a_repeated_request_id_gets_the_first_operation_and_a_repeated_name_a_conflict() {
    let mut cloud = Cloud::new();
    let url = format!("{GLOBAL}/networks?requestId={}", uuid::Uuid::new_v4());
    let first = cloud.call("POST", &url, network()).unwrap();
    assert_eq!(cloud.call("POST", &url, network()).unwrap(), first);
    assert_refused(
        cloud.call("POST", &format!("{GLOBAL}/networks"), network()),
        409,
        "alreadyExists",
    );
    assert_refused(add_subnet(&mut cloud, "nodes", "10.0.0.0/20"), 400, "resourceNotReady");
}

#[test]
fn ranges_must_be_well_formed_and_apart() {
    let mut cloud = with_subnet();
    assert_refused(add_subnet(&mut cloud, "other", "10.4.8.0/24"), 400, "conflicts");
    assert_refused(add_subnet(&mut cloud, "other", "10.9.0.1/24"), 400, "CIDR");
}

#[test]
fn a_patch_needs_the_current_fingerprint() {
    let mut cloud = with_subnet();
    let url = format!("{REGIONAL}/subnetworks/nodes");
    let mut patch =
        json!({"secondaryIpRanges": [{"rangeName": "pods", "ipCidrRange": "10.8.0.0/14"}]});
    assert_refused(cloud.call("PATCH", &url, patch.clone()), 400, "fingerprint");
    patch["fingerprint"] = cloud.get(&url).unwrap()["fingerprint"].clone();
    cloud.finish("PATCH", &url, patch.clone());
    assert_eq!(cloud.get(&url).unwrap()["secondaryIpRanges"], patch["secondaryIpRanges"]);
    assert_refused(cloud.call("PATCH", &url, patch), 412, "conditionNotMet");
}

#[test]
fn deleting_a_network_in_use_fails_on_the_operation() {
    let mut cloud = with_subnet();
    let url = format!("{GLOBAL}/networks/vpc");
    let started = cloud.finish("DELETE", &url, Value::Null);
    let ended =
        cloud.get(&format!("{GLOBAL}/operations/{}", started["name"].as_str().unwrap())).unwrap();
    assert_eq!(ended["status"], "DONE");
    assert_eq!(ended["error"]["errors"][0]["code"], "RESOURCE_IN_USE_BY_ANOTHER_RESOURCE");
    cloud.finish("DELETE", &format!("{REGIONAL}/subnetworks/nodes"), Value::Null);
    cloud.finish("DELETE", &url, Value::Null);
    assert_refused(cloud.get(&url), 404, "notFound");
}

#[test]
fn two_nats_cannot_serve_one_subnet() {
    let mut cloud = with_subnet();
    let router = |name: &str| {
        let nat = json!({
            "name": "nat",
            "natIpAllocateOption": "AUTO_ONLY",
            "sourceSubnetworkIpRangesToNat": "ALL_SUBNETWORKS_ALL_IP_RANGES",
        });
        json!({"name": name, "network": "projects/acme/global/networks/vpc", "nats": [nat]})
    };
    let url = format!("{REGIONAL}/routers");
    cloud.finish("POST", &url, router("first"));
    assert_refused(cloud.call("POST", &url, router("second")), 400, "already serves");
}

#[test]
fn gke_adds_a_free_pod_range_and_takes_it_away() {
    let mut cloud = with_subnet();
    let before = cloud.world.inventory();
    let subnet = format!("{REGIONAL}/subnetworks/nodes");
    cloud.finish("POST", CLUSTERS, cluster(json!({"network": "vpc", "subnetwork": "nodes"})));
    cloud.finish("DELETE", &subnet, Value::Null);
    assert_eq!(cloud.get(&subnet).unwrap()["secondaryIpRanges"][0]["ipCidrRange"], "10.8.0.0/14");
    cloud.finish("DELETE", &format!("{CLUSTERS}/main"), Value::Null);
    assert_eq!(cloud.get(&subnet).unwrap().get("secondaryIpRanges"), None);
    assert_eq!(cloud.world.inventory(), before);
}

#[test]
fn an_accelerator_is_offered_only_in_its_zones() {
    let mut cloud = Cloud::new();
    let url =
        |zone| format!("/compute/compute/v1/projects/acme/zones/{zone}/acceleratorTypes/nvidia-l4");
    assert_eq!(cloud.get(&url("us-central1-a")).unwrap()["name"], "nvidia-l4");
    assert!(cloud.get(&url("us-central1-f")).is_err());
}

#[test]
fn disks_are_listed_by_scope_and_an_attached_one_cannot_be_deleted() {
    let mut cloud = Cloud::new();
    let names = ["zones/us-central1-a/disks/pvc-1", "regions/us-central1/disks/pvc-2"];
    let names = names.map(|name| format!("projects/acme/{name}"));
    for name in names.clone() {
        let (description, labels) = Default::default();
        let request = DiskRequest { name, size_gib: 10, description, labels };
        api::compute::create_disk(&mut cloud.world, &request);
    }
    let project = "/compute/compute/v1/projects/acme";
    cloud.finish("POST", &format!("{project}/zones/us-central1-a/disks"), json!({"name": "boot"}));
    let listed = cloud.get(&format!("{project}/aggregated/disks?filter=name+eq+pvc-.*")).unwrap();
    assert_eq!(listed["items"]["zones/us-central1-a"]["disks"].as_array().unwrap().len(), 1);
    assert_eq!(listed["items"]["regions/us-central1"]["disks"][0]["sizeGb"], "10");

    let machine = "projects/acme/zones/us-central1-a/instances/node".to_owned();
    cloud.world.compute.attach_disks("one", [(names[0].clone(), [machine].into())].into());
    cloud.restart();
    let [zonal, regional] = names.map(|name| format!("/compute/compute/v1/{name}"));
    assert_refused(cloud.call("DELETE", &zonal, Value::Null), 400, "already being used by");
    cloud.world.compute.attach_disks("one", Default::default());
    assert!(cloud.deletes(&zonal) && cloud.deletes(&regional));
}
