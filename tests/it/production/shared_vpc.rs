use reqwest::Method;
use serde_json::{Value, json};

use super::{COMPUTE, plan};
use crate::harness::{Cloud, with};

#[test]
fn the_hosts_gpu_networks_are_checked_used_and_left() {
    let cloud = Cloud::embedded();
    cloud.enable("acme-host", "compute");
    cloud.enable("acme-ml", "compute");
    let post = |path: &str, body: Value| {
        cloud.google(Method::POST, &format!("{COMPUTE}/acme-host/{path}"), Some(body))
    };
    post("enableXpnHost", json!({}));
    post("enableXpnResource", json!({"xpnResource": {"id": "acme-ml", "type": "PROJECT"}}));
    let names = ["main", "gpu-0", "gpu-1", "gpu-2", "gpu-3", "small"];
    for name in names {
        post(
            "global/networks",
            json!({"name": name, "autoCreateSubnetworks": false, "mtu": if name == "small" { 1460 } else { 8244 }}),
        );
    }
    for (index, name) in names.into_iter().enumerate() {
        let mut subnet = json!({"name": name, "network": format!("projects/acme-host/global/networks/{name}"), "ipCidrRange": format!("10.{index}.0.0/20")});
        if name == "main" {
            subnet["secondaryIpRanges"] =
                json!([{"rangeName": "pods", "ipCidrRange": "10.64.0.0/14"}]);
        }
        post("regions/us-central1/subnetworks", subnet);
    }
    let before = cloud.inventory();
    let spec = |last: [&str; 2]| {
        let all = [["gpu-0"; 2], ["gpu-1"; 2], ["gpu-2"; 2], last]
            .map(|[vpc, subnet]| json!({"name": vpc, "subnets": [subnet]}));
        with(json!({
            "network": {"existing": true, "project": "acme-host", "name": "main", "gpuNetworks": all},
            "cluster": {"podRange": "pods"},
            "nodePools": [{"name": "h100", "machineType": "a3-highgpu-8g"}],
        }))
    };
    plan(&cloud, &spec(["small"; 2])).exits(1).says(&["network/small", "MTU"]);
    plan(&cloud, &spec(["gpu-3", "small"])).exits(1).says(&["it is not in network/gpu-3"]);
    let writes = cloud.writes_during(|| {
        cloud.deploy(&spec(["gpu-3"; 2]), &[]);
        cloud.assert_no_changes(&spec(["gpu-3"; 2]));
        cloud.destroy("minimal");
    });
    assert!(writes.iter().all(|call| !call.path.contains("acme-host")), "{writes:#?}");
    assert_eq!(
        cloud.pools_asked()[0]["networkConfig"]["additionalNodeNetworkConfigs"][3]["network"],
        "gpu-3"
    );
    assert_eq!(cloud.inventory(), before);
}
