use super::*;

const PROJECT: &str = "/cloudresourcemanager/v3/projects/acme";
const ACCOUNTS: &str = "/iam/v1/projects/acme/serviceAccounts";
const EMAIL: &str = "worker@acme.iam.gserviceaccount.com";

fn read(cloud: &mut Cloud, version: u8) -> Value {
    let options = json!({"options": {"requestedPolicyVersion": version}});
    cloud.call("POST", &format!("{PROJECT}:getIamPolicy"), options).unwrap()
}

fn write(cloud: &mut Cloud, policy: &Value) -> Result<Value> {
    cloud.call("POST", &format!("{PROJECT}:setIamPolicy"), json!({"policy": policy}))
}

fn grant(cloud: &mut Cloud, role: &str, member: &str) -> Result<Value> {
    let mut policy = read(cloud, 3);
    policy["bindings"].as_array_mut().unwrap().push(json!({"role": role, "members": [member]}));
    write(cloud, &policy)
}

#[test]
fn a_new_account_is_briefly_invisible_and_leaves_a_tombstone() {
    let mut cloud = Cloud::new();
    let (url, member) = (format!("{ACCOUNTS}/{EMAIL}"), format!("serviceAccount:{EMAIL}"));
    assert_refused(cloud.call("POST", ACCOUNTS, json!({"accountId": "short"})), 400, "6 to 30");
    cloud.call("POST", ACCOUNTS, json!({"accountId": "worker"})).unwrap();
    assert_refused(cloud.call("POST", ACCOUNTS, json!({"accountId": "worker"})), 409, "exists");
    assert_refused(cloud.get(&url), 404, "Unknown service account");
    assert_refused(grant(&mut cloud, "roles/viewer", &member), 400, "does not exist");
    cloud.wait(10);
    grant(&mut cloud, "roles/viewer", &member).unwrap();
    cloud.finish("DELETE", &url, Value::Null);
    let leaked = format!("/iamPolicy/roles/viewer/deleted:{member}?uid=");
    assert!(cloud.world.inventory().iter().any(|name| name.contains(&leaked)));
    grant(&mut cloud, "roles/viewer", "user:a@example.com")
        .expect("a tombstone may be written back");
}

#[test]
fn a_stale_etag_and_an_unknown_role_are_refused() {
    let mut cloud = Cloud::new();
    let stale = read(&mut cloud, 3);
    grant(&mut cloud, "roles/viewer", "user:a@example.com").unwrap();
    assert_refused(write(&mut cloud, &stale), 409, "ABORTED");
    assert_refused(grant(&mut cloud, "roles/storage.typo", "user:a@example.com"), 400, "typo");
}

#[test]
fn conditions_need_version_3() {
    let mut cloud = Cloud::new();
    let condition = json!({"title": "t", "expression": "true"});
    let binding =
        json!({"role": "roles/viewer", "members": ["user:a@example.com"], "condition": condition});
    assert_refused(write(&mut cloud, &json!({"bindings": [binding]})), 400, "at least 3");
    write(&mut cloud, &json!({"version": 3, "bindings": [binding]})).unwrap();
    let old_style = read(&mut cloud, 1);
    assert!(old_style["bindings"][0]["role"].as_str().unwrap().contains("_withcond_"));
    assert_refused(write(&mut cloud, &old_style), 400, "at least 3");
    assert_eq!(read(&mut cloud, 3)["bindings"], json!([binding]));
}

#[test]
fn a_workload_identity_can_be_bound_once_a_cluster_has_used_its_pool() {
    let mut cloud = Cloud::new();
    let member = "serviceAccount:acme.svc.id.goog[ml/ray]";
    assert_refused(grant(&mut cloud, "roles/viewer", member), 400, "Identity Pool does not exist");
    cloud.add_cluster();
    cloud.finish("DELETE", &format!("{CLUSTERS}/main"), Value::Null);
    grant(&mut cloud, "roles/viewer", member).unwrap();
}

#[test]
fn a_project_has_600_reads_a_minute_whatever_its_writes_and_other_projects_do() {
    let mut cloud = Cloud::new();
    (1..600).for_each(|_| drop(read(&mut cloud, 3)));
    let policy = read(&mut cloud, 3);
    assert_refused(cloud.get(PROJECT), 429, "Read requests per minute");
    write(&mut cloud, &policy).unwrap();
    cloud.get("/cloudresourcemanager/v3/projects/other-project").unwrap();
    cloud.wait(60);
    cloud.get(PROJECT).unwrap();
}
