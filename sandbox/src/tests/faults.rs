use keelway_sandbox_kubernetes::ServiceBalancerRequest;

use super::gke::{add_pool, l4, operation, with_cluster};
use super::*;
use crate::faults::{self, Effect};

const PROJECT: &str = "/cloudresourcemanager/v3/projects/acme";

impl Cloud {
    fn arm(&mut self, fault: Value) {
        faults::add(&mut self.world, fault.to_string().as_bytes()).unwrap();
    }

    fn fired(&self) -> Vec<Value> {
        self.world.faults.list().iter().map(|fault| fault["fired"].clone()).collect()
    }

    fn pool(&mut self, id: &str) -> Value {
        self.get(&format!("{MAIN}/nodePools/{id}")).unwrap()
    }
}

fn stockout(machine: &str, available: u32) -> Value {
    json!({"stockout": {"zone": "us-central1-a", "machineType": machine, "available": available}})
}

#[test]
fn a_malformed_fault_is_refused_with_its_cause_and_the_forms() {
    let mut cloud = Cloud::bare();
    for (fault, words) in [
        (json!([]), "expected a map"),
        (json!({}), "Expected one fault"),
        (json!({"deny": "a.b.c", "poolOperations": 1}), "Expected one fault"),
        (json!({"outage": {}}), "unknown variant"),
        (json!({"path": "(", "status": 500}), "not a regex"),
        (json!({"path": "a", "status": 200}), "400 to 599"),
        (json!({"path": "a", "status": 500, "dropReply": true}), "either"),
        (json!({"path": "a", "status": 500, "api": "gke"}), "container"),
        (json!({"busy": {"cluster": "main", "second": 1}}), "unknown field"),
        (json!({"quota": {"region": "us-central1", "metric": "L4", "limit": 1}}), "NVIDIA_L4_GPUS"),
        (stockout("g9-standard-4", 0), "no machine type"),
    ] {
        let outcome = faults::add(&mut cloud.world, fault.to_string().as_bytes());
        assert_refused(outcome.clone(), 400, words);
        assert_refused(outcome, 400, "Post one of");
    }
    assert!(cloud.fired().is_empty());
}

#[test]
fn a_call_fault_skips_then_fires_so_many_times() {
    let mut cloud = Cloud::bare();
    cloud.arm(
        json!({"api": "iam", "method": "GET", "path": "b$", "skip": 1, "times": 2, "status": 429}),
    );
    let faults = &cloud.world.faults;
    for (api, method, path) in [("file", "GET", "/b"), ("iam", "PUT", "/b"), ("iam", "GET", "/b/c")]
    {
        assert_eq!(faults.intercept(api, method, path), None);
    }
    let hit = Some(Effect::Refuse(429, None));
    assert_eq!(
        [(); 4].map(|()| faults.intercept("iam", "GET", "/a/b")),
        [None, hit.clone(), hit, None]
    );
    assert_eq!(cloud.fired(), [2]);
    assert_refused::<()>(Err(faults::refusal("compute", 429, None)), 429, "rateLimitExceeded");
    assert_refused::<()>(Err(faults::refusal("iam", 429, None)), 429, "RESOURCE_EXHAUSTED");
}

#[test]
fn a_stockout_leaves_the_pool_with_the_nodes_that_started() {
    let mut cloud = with_cluster();
    cloud.arm(stockout("g2-standard-24", 1));
    for (id, status, running) in [("some", "RUNNING_WITH_ERROR", 1), ("none", "ERROR", 0)] {
        let mut pool = l4(id, 4);
        pool["locations"] = json!(["us-central1-a"]);
        let started = add_pool(&mut cloud, pool).unwrap();
        cloud.wait(600);
        let ended = operation(&mut cloud, &started);
        assert!(ended["error"]["message"].as_str().unwrap().contains("[GCE_STOCKOUT]"));
        let pool = cloud.pool(id);
        assert_eq!(pool["status"], status);
        assert_eq!(pool["conditions"][0]["code"], "GCE_STOCKOUT");
        let link = pool["instanceGroupUrls"][0].as_str().unwrap();
        let group = cloud.get(&link.replace("https://www.googleapis.com", "/compute")).unwrap();
        assert_eq!(group["targetSize"], 4);
        assert_eq!(group["currentActions"]["none"], running);
    }
    assert_eq!(cloud.fired(), [2]);
    faults::clear(&mut cloud.world);
    cloud.finish("POST", &format!("{MAIN}/nodePools/some:setSize"), json!({"nodeCount": 4}));
    assert_eq!(cloud.pool("some")["status"], "RUNNING");
}

#[test]
fn a_stockout_fails_a_new_cluster_and_a_resize() {
    let mut cloud = Cloud::new();
    cloud.arm(stockout("e2-standard-4", 0));
    cloud.add_cluster();
    assert_eq!(cloud.get(MAIN).unwrap()["status"], "ERROR");

    let mut cloud = with_cluster();
    cloud.arm(stockout("e2-standard-4", 0));
    cloud.finish("POST", &format!("{MAIN}/nodePools/cpu:setSize"), json!({"nodeCount": 2}));
    assert_eq!(cloud.pool("cpu")["status"], "RUNNING_WITH_ERROR");
    assert_eq!(cloud.get(MAIN).unwrap()["currentNodeCount"], 5);
}

#[test]
fn a_lowered_quota_is_listed_and_enforced() {
    let mut cloud = with_cluster();
    cloud.arm(json!({"quota": {"region": "us-central1", "metric": "CPUS", "limit": 12}}));
    cloud.arm(json!({"quota": {"region": "us-central1", "metric": "NVIDIA_L4_GPUS", "limit": 5}}));
    let quotas = cloud.get(REGIONAL).unwrap()["quotas"].take();
    assert!(
        quotas
            .as_array()
            .unwrap()
            .contains(&json!({"metric": "CPUS", "limit": 12.0, "usage": 12.0}))
    );
    add_pool(&mut cloud, l4("gpu", 1)).unwrap();
    add_pool(&mut cloud, json!({"name": "more", "initialNodeCount": 1})).unwrap();
    cloud.wait(600);
    for id in ["gpu", "more"] {
        assert_eq!(cloud.pool(id)["conditions"][0]["code"], "GCE_QUOTA_EXCEEDED");
    }
    assert_eq!(cloud.fired(), [2, 2]);
}

#[test]
fn a_denied_permission_fails_its_test_and_its_calls() {
    let mut cloud = with_cluster();
    cloud.arm(json!({"deny": "container.clusters.update"}));
    cloud.arm(json!({"deny": "compute.networks.get"}));
    let asked = json!({"permissions": ["container.clusters.update", "container.clusters.get"]});
    let held = cloud.call("POST", &format!("{PROJECT}:testIamPermissions"), asked).unwrap();
    assert_eq!(held["permissions"], json!(["container.clusters.get"]));
    assert_refused(add_pool(&mut cloud, l4("gpu", 1)), 403, "container.clusters.update");
    assert_refused(cloud.get(&format!("{GLOBAL}/networks/default")), 403, "forbidden");
    cloud.get(MAIN).unwrap();
    assert_eq!(cloud.fired(), [2, 1]);
}

#[test]
fn gkes_own_operations_wait_for_the_cluster_and_then_keep_it_busy() {
    let mut cloud = Cloud::new();
    cloud.arm(json!({"busy": {"cluster": "main", "seconds": 5000}}));
    cloud.arm(json!({"autoUpgrade": {"cluster": "main"}}));
    cloud.add_cluster();
    assert_eq!(cloud.fired(), [1, 0]);
    assert_refused(add_pool(&mut cloud, l4("gpu", 1)), 400, "incompatible operation");
    cloud.wait(5000);
    cloud.wait(420);
    assert_eq!(cloud.get(MAIN).unwrap()["currentMasterVersion"], "1.35.8-gke.1036000");
    assert_eq!(cloud.pool("cpu")["version"], "1.35.8-gke.1036000");

    cloud.arm(json!({"busy": {"cluster": "main", "seconds": 5000}}));
    faults::clear(&mut cloud.world);
    cloud.wait(0);
    cloud.arm(json!({"poolOperations": 1}));
    add_pool(&mut cloud, l4("one", 1)).unwrap();
    assert_refused(add_pool(&mut cloud, l4("two", 1)), 429, "concurrent operations");
}

#[test]
fn propagation_takes_as_long_as_a_fault_says() {
    let mut cloud = Cloud::new();
    for what in ["api", "account", "iam"] {
        cloud.arm(json!({"slow": {"what": what, "seconds": 900}}));
    }
    let accounts = "/iam/v1/projects/acme/serviceAccounts";
    let account = format!("{accounts}/worker@acme.iam.gserviceaccount.com");
    let dashboard = "/monitoring/v1/projects/acme/dashboards/none";
    let (get, set) = (format!("{PROJECT}:getIamPolicy"), format!("{PROJECT}:setIamPolicy"));
    let old = cloud.call("POST", &get, json!({})).unwrap();
    let new = cloud.call("POST", &set, json!({"policy": old})).unwrap();
    cloud.call("POST", accounts, json!({"accountId": "worker"})).unwrap();
    cloud.finish("POST", ENABLE, json!({"serviceIds": ["monitoring.googleapis.com"]}));
    assert_refused(cloud.get(dashboard), 403, "SERVICE_DISABLED");
    assert_refused(cloud.get(&account), 404, "Unknown");
    assert_eq!(cloud.call("POST", &get, json!({})).unwrap(), old);
    assert_refused(cloud.call("POST", &set, json!({"policy": old})), 409, "ABORTED");
    cloud.wait(400);
    assert_refused(cloud.get(dashboard), 404, "NOT_FOUND");
    assert_eq!(cloud.call("POST", &get, json!({})).unwrap(), new);
    let patch = json!({"serviceAccount": {"description": "ours"}, "updateMask": "description"});
    cloud.call("PATCH", &account, patch).unwrap();
    assert_eq!(cloud.get(&account).unwrap()["description"], "ours");
}

#[test]
fn the_firewall_rule_of_a_service_holds_the_network() {
    let mut cloud = Cloud::new();
    let network = format!("{GLOBAL}/networks/net");
    let asked = json!({"name": "net", "autoCreateSubnetworks": false});
    cloud.finish("POST", &format!("{GLOBAL}/networks"), asked);
    let request = ServiceBalancerRequest {
        project: "acme".into(),
        location: "us-central1-a".into(),
        name: "a1".into(),
        network: "projects/acme/global/networks/net".into(),
        service: "default/web".into(),
        node_tag: "gke-main-1-node".into(),
        protocol: "tcp".into(),
        ports: vec!["80".into()],
    };
    api::compute::ensure_service_balancer(&mut cloud.world, &request).unwrap();
    cloud.restart();
    let parts =
        |cloud: &Cloud| cloud.world.inventory().iter().filter(|it| it.ends_with("a1")).count();
    assert_eq!(parts(&cloud), 3);
    let rules = cloud.get(&format!("{GLOBAL}/firewalls")).unwrap();
    assert!(rules["items"][0]["description"].as_str().unwrap().contains("default/web"));
    assert!(!cloud.deletes(&network));
    api::compute::delete_service_balancer(&mut cloud.world, "a1");
    assert!(parts(&cloud) == 0 && cloud.deletes(&network));
}

#[test]
fn a_stockout_can_show_on_an_operation_that_still_runs() {
    let mut cloud = with_cluster();
    let mut fault = stockout("g2-standard-24", 0);
    fault["stockout"]["retrySeconds"] = json!(2100);
    cloud.arm(fault);
    let mut pool = l4("gpu", 1);
    pool["locations"] = json!(["us-central1-a"]);
    let started = add_pool(&mut cloud, pool).unwrap();
    for (seconds, status, has_error) in [(600, "RUNNING", false), (2100, "DONE", true)] {
        cloud.wait(seconds);
        let seen = operation(&mut cloud, &started);
        assert_eq!((&seen["status"], seen["error"].is_object()), (&json!(status), has_error));
        assert_eq!(seen["nodepoolConditions"].as_array().unwrap().len(), 1);
        assert_eq!(seen["nodepoolConditions"][0]["code"], "GCE_STOCKOUT");
    }
}
