//! Whether the rights that infra/target grants cover the calls that Keelway made.

use std::collections::BTreeSet;

use regex::Regex;
use serde_json::{Value, json};

use crate::harness::{Call, repo};

/// A pattern for `API METHOD PATH`, then `=>` and the permissions that the call needs or implies.
/// In a pattern, `*` is one name and `~` is any text.
const GOOGLE: &str = "
artifactregistry GET ~/(repositories|operations)/* => artifactregistry.repositories.get
artifactregistry POST ~/repositories => artifactregistry.repositories.create
artifactregistry PATCH ~/repositories/* => artifactregistry.repositories.update
artifactregistry DELETE ~/repositories/* => artifactregistry.repositories.delete
cloudbilling GET ~/billingInfo => resourcemanager.projects.get
cloudquotas GET ~/quotaInfos/* => cloudquotas.quotas.get
cloudresourcemanager POST ~:getEffectiveOrgPolicy => orgpolicy.policy.get
cloudresourcemanager GET /v3/projects/* => resourcemanager.projects.get
cloudresourcemanager POST ~:testIamPermissions =>
cloudresourcemanager POST ~:getIamPolicy => resourcemanager.projects.getIamPolicy
cloudresourcemanager POST ~:setIamPolicy => resourcemanager.projects.setIamPolicy
compute GET ~/(getXpnHost|projects/*) => compute.projects.get
compute GET ~/reservations/* => compute.reservations.get
compute GET ~/regions/* => compute.regions.get
compute GET ~/acceleratorTypes/* => compute.acceleratorTypes.get
compute GET ~/machineTypes/* => compute.machineTypes.get
compute GET ~/instanceGroupManagers/* => compute.instanceGroupManagers.get
compute GET ~/global/backendServices/* => compute.backendServices.get
compute GET ~/global/operations/* => compute.globalOperations.get
compute GET ~/regions/*/operations/* => compute.regionOperations.get
compute GET ~/zones/*/operations/* => compute.zoneOperations.get
compute GET ~/aggregated/disks => compute.disks.list
compute GET ~/disks/* => compute.disks.get
compute DELETE ~/disks/* => compute.disks.delete
compute GET ~/global/addresses/* => compute.globalAddresses.get
compute POST ~/global/addresses => compute.globalAddresses.create
compute POST ~/global/addresses => compute.globalAddresses.createInternal compute.networks.use
compute DELETE ~/global/addresses/* => compute.globalAddresses.delete
compute DELETE ~/global/addresses/* => compute.globalAddresses.deleteInternal
compute GET ~/firewalls/* => compute.firewalls.get
compute POST ~/firewalls => compute.firewalls.create compute.networks.updatePolicy
compute PATCH ~/firewalls/* => compute.firewalls.update compute.networks.updatePolicy
compute DELETE ~/firewalls/* => compute.firewalls.delete compute.networks.updatePolicy
compute GET ~/networks/* => compute.networks.get
compute POST ~/networks => compute.networks.create
compute PATCH ~/networks/* => compute.networks.update compute.networks.updatePolicy
compute DELETE ~/networks/* => compute.networks.delete
compute GET ~/resourcePolicies/* => compute.resourcePolicies.get
compute POST ~/resourcePolicies => compute.resourcePolicies.create
compute DELETE ~/resourcePolicies/* => compute.resourcePolicies.delete
compute GET ~/routers => compute.routers.list
compute GET ~/routers/* => compute.routers.get
compute POST ~/routers => compute.routers.create compute.networks.updatePolicy
compute PATCH ~/routers/* => compute.routers.update compute.networks.updatePolicy
compute DELETE ~/routers/* => compute.routers.delete
compute GET ~/subnetworks/* => compute.subnetworks.get
compute POST ~/subnetworks => compute.subnetworks.create compute.networks.updatePolicy
compute PATCH ~/subnetworks/* => compute.subnetworks.update
compute DELETE ~/subnetworks/* => compute.subnetworks.delete
connectgateway GET ~:generateCredentials => gkehub.gateway.generateCredentials
connectgateway GET ~:generateCredentials => gkehub.memberships.get gkehub.gateway.get
connectgateway GET ~:generateCredentials => gkehub.gateway.patch gkehub.gateway.delete
container GET ~/serverConfig => container.clusters.list
container GET ~/operations/* => container.operations.get
container GET ~/(clusters|nodePools)/* => container.clusters.get
container POST ~/clusters => container.clusters.create gkehub.memberships.create
container POST ~/(clusters|nodePools) => iam.serviceAccounts.actAs compute.subnetworks.use
container POST ~/nodePools => container.clusters.update
container PUT ~/(clusters|nodePools)/* => container.clusters.update
container POST ~/clusters/*:set(ResourceLabels|MaintenancePolicy) => container.clusters.update
container POST ~/nodePools/*:set(Autoscaling|Size|Management) => container.clusters.update
container DELETE ~/nodePools/* => container.clusters.update
container DELETE ~/clusters/* => container.clusters.delete gkehub.memberships.delete
file GET ~/instances => file.instances.list
file GET ~/instances/* => file.instances.get
file GET ~/operations/* => file.operations.get
file DELETE ~/instances/* => file.instances.delete
iam GET ~/serviceAccounts/* => iam.serviceAccounts.get
iam POST ~/serviceAccounts => iam.serviceAccounts.create
iam PATCH ~/serviceAccounts/* => iam.serviceAccounts.update
iam DELETE ~/serviceAccounts/* => iam.serviceAccounts.delete
iam POST ~/serviceAccounts/*:getIamPolicy => iam.serviceAccounts.getIamPolicy
iam POST ~/serviceAccounts/*:setIamPolicy => iam.serviceAccounts.setIamPolicy
iap POST ~/services/*:getIamPolicy => iap.webServices.getIamPolicy
iap POST ~/services/*:setIamPolicy => iap.webServices.setIamPolicy
monitoring GET ~/dashboards/* => monitoring.dashboards.get
monitoring GET ~/dashboards => monitoring.dashboards.list
monitoring POST ~/dashboards => monitoring.dashboards.create
monitoring PATCH ~/dashboards/* => monitoring.dashboards.update
monitoring DELETE ~/dashboards/* => monitoring.dashboards.delete
secretmanager GET ~/versions/*:access => secretmanager.versions.access
servicenetworking GET ~/operations/* => servicenetworking.operations.get
servicenetworking GET ~/connections => servicenetworking.services.get
servicenetworking POST ~/connections => servicenetworking.services.addPeering
servicenetworking POST ~/connections/* => servicenetworking.services.deleteConnection
servicenetworking POST ~/connections/* => compute.networks.removePeering
serviceusage GET ~/operations/* => serviceusage.operations.get
serviceusage GET ~/services:batchGet => serviceusage.services.get
serviceusage POST ~/services:batchEnable => serviceusage.services.enable
storage POST ~/GetBucket => storage.buckets.get
storage POST ~/CreateBucket => storage.buckets.create
storage POST ~/UpdateBucket => storage.buckets.update
storage POST ~/DeleteBucket => storage.buckets.delete
storage POST ~/GetIamPolicy => storage.buckets.getIamPolicy
storage POST ~/SetIamPolicy => storage.buckets.setIamPolicy
storage POST ~/ListObjects => storage.objects.list
storage POST ~/DeleteObject => storage.objects.delete
kubernetes GET ~/apis/*/* => container.clusters.connect
kubernetes GET ~/services/~/proxy/~ => container.services.proxy
kubernetes PATCH ~/clusterroles/* => container.clusterRoles.escalate
kubernetes PATCH ~/roles/* => container.roles.escalate
kubernetes PATCH ~/(cluster)?rolebindings/* => container.clusterRoles.bind container.roles.bind
";

/// Calls that need nothing in a target: Keelway's own store, bus and bundles, then the tests' own.
const SKIPPED: &str = "
(bundles|cloudtasks|oauth2|pubsub|sandbox) ~
storage * (/upload)?/storage/v1/~
secretmanager POST ~(/secrets|:addVersion)
compute POST ~/(enableXpn(Host|Resource)|reservations)
";

/// The Kubernetes resources that IAM has a name for, spelt its way.
const BUILT_IN: &str = "
apiServices backendConfigs clusterRoleBindings clusterRoles configMaps customResourceDefinitions
daemonSets deployments events ingresses jobs managedCertificates mutatingWebhookConfigurations
namespaces networkPolicies nodes persistentVolumeClaims persistentVolumes pods
resourceQuotas roleBindings
roles secrets serviceAccounts services storageClasses validatingWebhookConfigurations
";

/// The API groups whose other resources IAM calls `thirdPartyObjects`.
const CUSTOM: [&str; 6] = [
    "gateway.networking.k8s.io",
    "jobset.x-k8s.io",
    "kueue.x-k8s.io",
    "monitoring.googleapis.com",
    "networking.gke.io",
    "ray.io",
];

/// Captures the group, the resource and the name.
const KUBERNETES_PATH: &str =
    r"/(?:api/v1|apis/([^/]+)/[^/]+)/(?:namespaces/[^/]+/)?([a-z]+)(/[^/]+)?$";

/// Panics on a call that has no row, or that needs what infra/target does not give.
pub fn assert_covered(calls: &[Call]) {
    let gaps = gaps(calls);
    assert!(gaps.is_empty(), "infra/target does not cover: {gaps:#?}");
}

fn gaps(calls: &[Call]) -> BTreeSet<String> {
    let (granted, grantable) = (listed("permissions.txt"), listed("grantable-roles.txt"));
    let skipped: Vec<Regex> = SKIPPED.trim().lines().map(pattern).collect();
    let rows = GOOGLE.trim().lines().map(|row| row.split_once(" =>").unwrap());
    let rows: Vec<(Regex, &str)> = rows.map(|(call, needs)| (pattern(call), needs)).collect();
    let kubernetes_path = Regex::new(KUBERNETES_PATH).unwrap();

    let mut gaps = BTreeSet::new();
    for (index, call) in calls.iter().enumerate() {
        let line = format!("{} {} {}", call.api, call.method, call.path);
        if skipped.iter().any(|it| it.is_match(&line)) || is_on_own_bucket(call) {
            continue;
        }
        let mut needs: Vec<String> = Vec::new();
        for (row, permissions) in &rows {
            if row.is_match(&line) {
                needs.push(permissions.to_string());
            }
        }
        needs.extend(kubernetes_needs(call, &kubernetes_path));
        if needs.is_empty() {
            gaps.insert(format!("{line} has no row"));
        }
        for permission in needs.join(" ").split_whitespace() {
            if !granted.contains(permission) {
                gaps.insert(format!("{line} needs {permission}"));
            }
        }
        for role in changed_project_roles(call, &calls[..index]) {
            if !grantable.contains(&role) {
                gaps.insert(format!("{line} changes {role}"));
            }
        }
    }
    gaps
}

fn listed(file: &str) -> BTreeSet<String> {
    let text = std::fs::read_to_string(repo(&format!("infra/target/{file}"))).unwrap();
    let entries = text.lines().map(|line| line.split('#').next().unwrap().trim());
    entries.filter(|it| !it.is_empty()).map(str::to_owned).collect()
}

fn pattern(row: &str) -> Regex {
    Regex::new(&format!("^{}$", row.replace('*', "[^/: ]+").replace('~', ".*"))).unwrap()
}

fn is_on_own_bucket(call: &Call) -> bool {
    call.api == "storage" && call.request.to_string().contains("/buckets/keelway-service-")
}

fn kubernetes_needs(call: &Call, path: &Regex) -> Option<String> {
    if call.api != "kubernetes" {
        return None;
    }
    let parts = path.captures(&call.path)?;
    let group = parts.get(1).map_or("", |it| it.as_str());
    let resource = match BUILT_IN.split_whitespace().find(|it| it.eq_ignore_ascii_case(&parts[2])) {
        Some(name) => name,
        None if CUSTOM.contains(&group) => "thirdPartyObjects",
        None => return None,
    };
    let verbs = match (call.method.as_str(), parts.get(3).is_some()) {
        ("GET", true) => "get",
        ("GET", false) => "list",
        // An apply creates what is not there.
        ("PATCH", true) => "create update",
        ("DELETE", true) => "delete",
        _ => return None,
    };
    let needs: Vec<String> =
        verbs.split(' ').map(|it| format!("container.{resource}.{it}")).collect();
    Some(format!("container.clusters.connect {}", needs.join(" ")))
}

/// The roles whose members differ from those in the policy that was read for this write.
fn changed_project_roles(call: &Call, earlier: &[Call]) -> Vec<String> {
    if call.api != "cloudresourcemanager" || !call.path.ends_with(":setIamPolicy") {
        return Vec::new();
    }
    let (path, policy) = (call.path.replace(":set", ":get"), &call.request["policy"]);
    let read = earlier.iter().rfind(|it| it.path == path && it.response["etag"] == policy["etag"]);
    let before = read.map(|it| grants(&it.response)).unwrap_or_default();
    let after = grants(policy);
    before.symmetric_difference(&after).map(|grant| grant.0.clone()).collect()
}

fn grants(policy: &Value) -> BTreeSet<(String, String)> {
    let mut grants = BTreeSet::new();
    for binding in policy["bindings"].as_array().into_iter().flatten() {
        for member in binding["members"].as_array().into_iter().flatten() {
            grants.insert((binding["role"].as_str().unwrap().to_owned(), member.to_string()));
        }
    }
    grants
}

#[test]
fn an_unknown_call_a_missing_permission_and_another_role_are_each_found() {
    let call = |api: &str, method: &str, path: &str, request: Value| Call {
        api: api.to_owned(),
        method: method.to_owned(),
        path: path.to_owned(),
        query: None,
        status: 200,
        request,
        response: Value::Null,
    };
    assert_covered(&[call("compute", "POST", "/compute/v1/projects/p/global/networks", json!({}))]);

    let owner = json!({"policy": {"bindings": [{"role": "roles/owner", "members": ["user:a"]}]}});
    let found = gaps(&[
        call("cloudresourcemanager", "POST", "/v3/projects/p:setIamPolicy", owner),
        call("compute", "POST", "/compute/v1/projects/p/zones/z/instances", json!({})),
        call("kubernetes", "GET", "/api/v1/secrets", Value::Null),
    ]);
    let expected = [
        "cloudresourcemanager POST /v3/projects/p:setIamPolicy changes roles/owner",
        "compute POST /compute/v1/projects/p/zones/z/instances has no row",
        "kubernetes GET /api/v1/secrets needs container.secrets.list",
    ];
    assert_eq!(found.iter().map(String::as_str).collect::<Vec<_>>(), expected);
}
