//! Whether the rights that Keelway asks for suffice, where the sandbox enforces them.

pub mod accounts;
mod publishers;
mod quota_project;

use std::collections::BTreeSet;

use regex::Regex;
use reqwest::Method;
use serde_json::{Value, json};

pub use accounts::{Account, custom_role};

use crate::harness::{Cloud, Shell, eventually, spec, text, with};
use crate::permissions::listed;

const SET_POLICY: &str = "resourcemanager.projects.setIamPolicy";

/// A spec, and an edit of it.
struct Example(Value, Value);

fn every_kind(cloud: &Cloud) -> Example {
    cloud.store_secret("hunter2");
    let first = spec("tests/specs/every-kind.yaml");
    let mut second = first.clone();
    second["labels"]["team"] = json!("platform");
    second["cluster"]["maintenanceStart"] = json!("07:00");
    second["nodePools"][0]["nodes"] = json!(3);
    second["nodePools"][1]["nodes"]["max"] = json!(3);
    second["nodePools"][1]["labels"]["purpose"] = json!("tuning");
    second["workspace"]["quota"]["requests.nvidia.com/gpu"] = json!(16);
    second["storage"]["volumes"][0]["size"] = json!("2Ti");
    second["teams"][0]["members"] = json!(["user:other@example.com"]);
    second["ray"][0]["iap"]["members"] = json!(["user:other@example.com"]);
    second["monitoring"] = json!({});
    second["network"]["firewalls"] = json!([]);
    Example(first, second)
}

fn minimal() -> Example {
    let edit = json!({"labels": {"team": "ml"}, "cluster": {"maintenanceStart": "07:00"}});
    Example(with(json!({})), with(edit))
}

/// With its key in its own project, where the roles under test are granted.
fn production(cloud: &Cloud) -> Example {
    crate::production::prepare(cloud, "acme-ml");
    let first = spec("examples/production.yaml").to_string().replace("acme-keys", "acme-ml");
    let first: Value = serde_json::from_str(&first).unwrap();
    let mut second = first.clone();
    second["storage"]["volumes"][0]["size"] = json!("36000Gi");
    second["cluster"]["maintenance"]["window"]["start"] = json!("03:00");
    second["manifests"][0]["data"]["learning-rate"] = json!("1e-4");
    Example(first, second)
}

/// What every-kind.yaml cannot also ask for.
fn fleet_and_reservation(cloud: &Cloud) -> Example {
    cloud.enable("acme-ml", "compute");
    let reservation = json!({"name": "held", "specificReservationRequired": true, "deploymentType": "DENSE",
        "specificReservation": {"count": 2, "instanceProperties": {"machineType": "a4-highgpu-8g"}}});
    let reservations = "compute/compute/v1/projects/acme-ml/zones/us-central1-a/reservations";
    cloud.google(Method::POST, reservations, Some(reservation));
    let pool = json!({"name": "b200", "machineType": "a4-highgpu-8g", "nodes": 1,
        "capacity": [{"reservation": "held", "block": "held-block-0001", "subBlock": "held-block-0001-subblock-0001"}]});
    let first = with(json!({"name": "fleet", "cluster": {"endpoint": "gateway"},
        "nodePools": [pool], "kueue": {}}));
    let mut second = first.clone();
    second["nodePools"][0]["labels"] = json!({"purpose": "training"});
    Example(first, second)
}

/// Makes a claim, whose disk a destroy has to find and delete.
fn add_users_disk(cloud: &Cloud, cluster: &str) {
    let kube = cloud.kube(cluster);
    let class = json!({"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass",
        "metadata": {"name": "disk"}, "provisioner": "pd.csi.storage.gke.io"});
    kube.change(Method::POST, "/apis/storage.k8s.io/v1/storageclasses", Some(&class));
    let claims = "/api/v1/namespaces/default/persistentvolumeclaims";
    let claim = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "notes"},
        "spec": {"storageClassName": "disk", "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "10Gi"}}}});
    kube.change(Method::POST, claims, Some(&claim));
    eventually("the claim to bind", || {
        (kube.get(&format!("{claims}/notes"))?["status"]["phase"] == "Bound").then_some(())
    });
}

#[track_caller]
fn deploy(shell: &Shell, spec: &Value) {
    let status = shell.json(&["deploy", shell.write("spec.json", spec), "--yes"]);
    assert_eq!(status["phase"], "ready");
    assert!(!status["warnings"].to_string().contains("could not check GPUS-"), "{status}");
}

#[track_caller]
fn destroy(shell: &Shell, spec: &Value) {
    let status = shell.json(&["destroy", text(&spec["name"]), "--yes", "--delete-data"]);
    assert_eq!(status["phase"], "destroyed");
}

/// Not one call may be refused, since Keelway goes on without some of its reads.
fn deploy_change_and_destroy(cloud: &Cloud, shell: &Shell, Example(first, second): &Example) {
    let (before, start, name) = (cloud.inventory(), cloud.calls().len(), text(&first["name"]));
    deploy(shell, first);
    add_users_disk(cloud, name);
    let subnet =
        format!("compute/compute/v1/projects/acme-ml/regions/us-central1/subnetworks/{name}");
    let off = json!({"privateIpGoogleAccess": false});
    cloud.google(Method::POST, &format!("{subnet}/setPrivateIpGoogleAccess"), Some(off));
    let has_access = || cloud.google(Method::GET, &subnet, None)["privateIpGoogleAccess"] == true;
    eventually("the outside edit", || (!has_access()).then_some(()));
    deploy(shell, second);
    assert!(has_access());
    if name == "every-kind" {
        let guest = spec("tests/specs/guest.yaml");
        deploy(shell, &guest);
        destroy(shell, &guest);
    }
    cloud.fault(json!({"leak": {"cluster": name}}));
    destroy(shell, first);
    cloud.calm();
    let mut left = cloud.inventory();
    left.retain(|name| !name.contains("/keelway-records-") && !name.contains("EncrypterDecrypter"));
    assert_eq!(left, before);
    let refused = cloud.calls().into_iter().skip(start).filter(|call| {
        // No role in a project reaches its billing account, which only tells the currency.
        call.status == 403
            && !call.response.to_string().contains("SERVICE_DISABLED")
            && !call.path.contains("/billingAccounts/")
    });
    let refused: BTreeSet<String> =
        refused.map(|call| format!("{} {} {}", call.method, call.path, call.response)).collect();
    assert!(refused.is_empty(), "{refused:#?}");
}

/// With the rights that infra/service and infra/target give it.
fn installed_account(cloud: &Cloud) -> Account<'_> {
    let account = Account::new(cloud, "keelway-service", "keelway");
    let own = ["roles/storage.objectUser", "roles/pubsub.publisher", "roles/cloudtasks.enqueuer"];
    account.grant("keelway-service", &own);
    let permissions = listed("permissions.txt");
    let mut unconditional: Vec<&str> = permissions.iter().map(String::as_str).collect();
    unconditional.retain(|permission| *permission != SET_POLICY);
    account.grant("acme-ml", &[&custom_role(cloud, "acme-ml", "keelway", &unconditional)]);
    let expression = format!(
        "api.getAttribute('iam.googleapis.com/modifiedGrantsByRole', []).hasOnly({})",
        json!(listed("grantable-roles.txt"))
    );
    let granter = custom_role(cloud, "acme-ml", "keelwayGranter", &[SET_POLICY]);
    account.grant_if("acme-ml", &granter, json!({"title": "grantable", "expression": expression}));
    account
}

fn through_the_service(cloud: &Cloud, example: &Example) {
    let _service = cloud.serve_in(&installed_account(cloud).shell());
    let publisher = cloud.with("KEELWAY_TOPIC", &cloud.env["KEELWAY_REQUEST_TOPIC"]);
    deploy_change_and_destroy(cloud, &publisher, example);
}

#[test]
fn the_installed_permissions_suffice_for_every_kind() {
    let cloud = Cloud::embedded();
    through_the_service(&cloud, &every_kind(&cloud));
}

#[test]
fn the_installed_permissions_suffice_for_a_fleet_and_a_reservation() {
    let cloud = Cloud::embedded();
    through_the_service(&cloud, &fleet_and_reservation(&cloud));
    assert!(cloud.calls().iter().any(|call| call.path.contains("/reservationSubBlocks/")));
}

#[test]
fn the_installed_permissions_suffice_for_a_production_cluster() {
    let cloud = Cloud::embedded();
    through_the_service(&cloud, &production(&cloud));
}

/// Shows that the proofs above can fail for what only Kubernetes asks.
#[test]
fn kueue_is_not_installed_without_the_rights_to_create_escalate_and_bind() {
    let cloud = Cloud::embedded();
    let (all, local) = (listed("permissions.txt"), cloud.with("KEELWAY_STATE", "state"));
    for (name, lacking) in [
        ("nocreate", "container.customResourceDefinitions.create"),
        ("noescalate", "container.clusterRoles.escalate"),
        ("nobind", "container.clusterRoles.bind"),
    ] {
        // A cluster for each, since a refused install leaves the objects that it did apply.
        deploy(&local, &with(json!({"name": name})));
        let file = cloud.write("kueue.json", with(json!({"name": name, "kueue": {}})));
        let others: Vec<&str> =
            all.iter().map(String::as_str).filter(|permission| *permission != lacking).collect();
        let account = Account::new(&cloud, "acme-ci", name);
        account.grant("acme-ml", &[&custom_role(&cloud, "acme-ml", name, &others)]);
        let shell = local.with("CLOUDSDK_AUTH_ACCESS_TOKEN", &account.token());
        let refusal = format!("requires one of [{lacking:?}]");
        shell.keelway(&["deploy", file, "--yes"]).exits(1).says(&[&refusal]);
    }
}

/// Starts with no role at all, and grants each that a plan names until it names no more.
fn with_recommended_roles(cloud: &Cloud, example: &Example) -> BTreeSet<String> {
    let account = Account::new(cloud, "acme-ci", "deployer");
    let shell = account.shell().without("KEELWAY_STATE");
    let (role, mut granted) = (Regex::new(r"roles/\w+\.\w+").unwrap(), BTreeSet::new());
    loop {
        let plan =
            shell.keelway(&["plan", shell.write("spec.json", &example.0), "--output", "json"]);
        let report: Value = serde_json::from_str(&plan.stdout).unwrap_or_default();
        let advice = format!("{} {} {}", report["problems"], report["warnings"], plan.stderr);
        let named = role.find_iter(&advice).map(|found| found.as_str());
        let new: Vec<&str> = named.filter(|role| granted.insert(role.to_string())).collect();
        if new.is_empty() {
            break;
        }
        account.grant("acme-ml", &new);
    }
    deploy_change_and_destroy(cloud, &shell, example);
    granted
}

#[test]
fn the_recommended_roles_suffice_for_every_kind() {
    let cloud = Cloud::embedded();
    with_recommended_roles(&cloud, &every_kind(&cloud));
}

#[test]
fn the_recommended_roles_suffice_for_a_fleet_and_a_reservation() {
    let cloud = Cloud::embedded();
    with_recommended_roles(&cloud, &fleet_and_reservation(&cloud));
}

#[test]
fn the_fewer_roles_that_the_least_spec_is_told_to_get_suffice_for_it() {
    let roles = with_recommended_roles(&Cloud::embedded(), &minimal());
    for unneeded in ["roles/compute.admin", "roles/iap.admin", "roles/artifactregistry.admin"] {
        assert!(!roles.contains(unneeded), "{roles:#?}");
    }
}

#[test]
fn a_caller_who_could_make_a_cluster_but_not_fill_it_is_refused_before_anything_is_made() {
    let cloud = Cloud::embedded();
    let account = Account::new(&cloud, "acme-ci", "deployer");
    account.grant("acme-ml", &FOR_ALL_BUT_KUBERNETES);
    let shell = account.shell().with("KEELWAY_STATE", "state");
    let (file, mut before) =
        (cloud.write("spec.json", with(json!({"kueue": {}}))), cloud.inventory());
    for (role, lacking) in [
        ("roles/container.clusterAdmin", "container.namespaces.create"),
        ("roles/container.developer", "container.clusterRoles.escalate"),
    ] {
        account.grant("acme-ml", &[role]);
        before.extend(cloud.inventory().into_iter().filter(|name| name.contains(role)));
        let ended = shell.keelway(&["deploy", file, "--yes"]).exits(1);
        assert_eq!(cloud.inventory(), before);
        ended.says(&[lacking, "roles/container.admin"]);
    }
}

pub const FOR_ALL_BUT_KUBERNETES: [&str; 5] = [
    "roles/compute.admin",
    "roles/iam.serviceAccountAdmin",
    "roles/iam.serviceAccountUser",
    "roles/resourcemanager.projectIamAdmin",
    "roles/serviceusage.serviceUsageAdmin",
];
