//! Which of Google's methods need which permissions.

use std::sync::LazyLock;

use crate::wire::Call;

/// An API, the end of a collection's path, and what its permissions start with. The method gives
/// the verb.
const COLLECTIONS: &str = "\
artifactregistry repositories artifactregistry.repositories
cloudkms cryptoKeys cloudkms.cryptoKeys
cloudkms keyRings cloudkms.keyRings
cloudtasks tasks cloudtasks.tasks
compute acceleratorTypes compute.acceleratorTypes
compute backendServices compute.backendServices
compute disks compute.disks
compute firewalls compute.firewalls
compute global/addresses compute.globalAddresses
compute global/operations compute.globalOperations
compute instanceGroupManagers compute.instanceGroupManagers
compute machineTypes compute.machineTypes
compute networkEndpointGroups compute.networkEndpointGroups
compute networks compute.networks
compute regions compute.regions
compute regions/*/operations compute.regionOperations
compute reservationBlocks compute.reservationBlocks
compute reservationSubBlocks compute.reservationSubBlocks
compute reservations compute.reservations
compute resourcePolicies compute.resourcePolicies
compute routers compute.routers
compute routes compute.routes
compute subnetworks compute.subnetworks
logging buckets logging.buckets
logging sinks logging.sinks
compute zones/*/operations compute.zoneOperations
container clusters container.clusters
container operations container.operations
file instances file.instances
file operations file.operations
iam keys iam.serviceAccountKeys
iam roles iam.roles
iam serviceAccounts iam.serviceAccounts
lustre instances lustre.instances
lustre operations lustre.operations
monitoring dashboards monitoring.dashboards
secretmanager secrets secretmanager.secrets
servicenetworking operations servicenetworking.operations
serviceusage operations serviceusage.operations";

/// An API, methods, the end of a path, and permissions, of which there may be none. A `*` is one
/// name. After `if` comes text that the request's body must hold.
const OTHERS: &str = r#"artifactregistry GET operations/* artifactregistry.repositories.get
cloudbilling GET billingInfo resourcemanager.projects.get
cloudbilling GET billingAccounts/* billing.accounts.get
binaryauthorization GET policy binaryauthorization.policy.get
binaryauthorization PUT policy binaryauthorization.policy.update
cloudbilling GET services|skus
cloudkms GET *:getIamPolicy cloudkms.cryptoKeys.getIamPolicy
cloudkms POST *:setIamPolicy cloudkms.cryptoKeys.setIamPolicy
cloudquotas GET quotaInfos/* cloudquotas.quotas.get
cloudresourcemanager GET projects/* resourcemanager.projects.get
cloudresourcemanager POST *:getEffectiveOrgPolicy orgpolicy.policy.get
cloudresourcemanager POST *:getIamPolicy resourcemanager.projects.getIamPolicy
cloudresourcemanager POST *:setIamPolicy resourcemanager.projects.setIamPolicy
cloudresourcemanager POST *:testIamPermissions
compute GET projects/* compute.projects.get
compute GET getXpnHost compute.projects.get
compute POST firewalls|routers|subnetworks compute.networks.updatePolicy
compute PATCH|DELETE firewalls/* compute.networks.updatePolicy
compute POST global/addresses compute.globalAddresses.createInternal compute.networks.use if "INTERNAL"
compute DELETE global/addresses/* compute.globalAddresses.deleteInternal
compute DELETE networkEndpointGroups/* compute.instances.use
compute POST global/operations/*/wait compute.globalOperations.get
compute POST regions/*/operations/*/wait compute.regionOperations.get
compute POST removePeering compute.networks.removePeering
compute POST setPrivateIpGoogleAccess compute.subnetworks.setPrivateIpGoogleAccess
connectgateway GET *:generateCredentials gkehub.gateway.generateCredentials gkehub.memberships.get
container GET serverConfig container.clusters.list
container GET *:fetchClusterUpgradeInfo container.clusters.get
container GET nodePools container.clusters.get
container GET nodePools/* container.clusters.get
container POST clusters|nodePools iam.serviceAccounts.actAs
container POST clusters gkehub.memberships.create if "fleet"
container POST nodePools container.clusters.update
container PUT|DELETE nodePools/* container.clusters.update
container POST *:setAutoscaling|*:setManagement|*:setSize container.clusters.update
container POST *:setMaintenancePolicy|*:setResourceLabels container.clusters.update
iam POST *:getIamPolicy iam.serviceAccounts.getIamPolicy
iam POST *:setIamPolicy iam.serviceAccounts.setIamPolicy
iamcredentials POST *:generateAccessToken iam.serviceAccounts.getAccessToken
iamcredentials POST *:generateIdToken iam.serviceAccounts.getOpenIdToken
artifactregistry GET *:getIamPolicy artifactregistry.repositories.getIamPolicy
artifactregistry POST *:setIamPolicy artifactregistry.repositories.setIamPolicy
logging POST *:getIamPolicy logging.views.getIamPolicy
logging POST *:setIamPolicy logging.views.setIamPolicy
logging POST entries:list
logging POST *:undelete logging.buckets.undelete
iap POST *:getIamPolicy iap.webServices.getIamPolicy
iap POST *:setIamPolicy iap.webServices.setIamPolicy
pubsub POST Publish|*:publish pubsub.topics.publish
secretmanager GET *:access secretmanager.versions.access
secretmanager POST *:addVersion secretmanager.versions.add
servicenetworking GET connections servicenetworking.services.get
servicenetworking POST connections servicenetworking.services.addPeering
servicenetworking POST connections/* servicenetworking.services.deleteConnection compute.networks.removePeering
serviceusage GET *:batchGet serviceusage.services.get
serviceusage POST *:batchEnable|*:generateServiceIdentity serviceusage.services.enable
serviceusage POST *:disable serviceusage.services.disable
storage GET serviceAccount resourcemanager.projects.get
storage POST CreateBucket storage.buckets.create
storage POST ListBuckets storage.buckets.list
storage GET v1/b storage.buckets.list
storage POST GetBucket storage.buckets.get
storage POST UpdateBucket storage.buckets.update
storage POST DeleteBucket storage.buckets.delete
storage POST GetIamPolicy storage.buckets.getIamPolicy
storage POST SetIamPolicy storage.buckets.setIamPolicy
storage POST GetObject storage.objects.get
storage POST ListObjects storage.objects.list
storage POST DeleteObject storage.objects.delete
storage POST o storage.objects.create storage.objects.delete
storage GET o/* storage.objects.get
storage DELETE o/* storage.objects.delete
storage POST managedFolders storage.managedFolders.create
storage PUT managedFolders/*/iam storage.managedFolders.setIamPolicy"#;

const VERBS: [(&str, &str, &str); 5] = [
    ("GET", "/*", "get"),
    ("GET", "", "list"),
    ("POST", "", "create"),
    ("PATCH|PUT", "/*", "update"),
    ("DELETE", "/*", "delete"),
];

struct Rule {
    api: &'static str,
    methods: &'static str,
    path_end: String,
    in_body: &'static str,
    permissions: Vec<String>,
}

static RULES: LazyLock<Vec<Rule>> = LazyLock::new(|| {
    let mut rules = Vec::new();
    for line in COLLECTIONS.lines() {
        let [api, path, prefix] = line.split(' ').collect::<Vec<_>>()[..] else { continue };
        rules.extend(VERBS.map(|(methods, member, verb)| Rule {
            api,
            methods,
            path_end: format!("{path}{member}"),
            in_body: "",
            permissions: vec![format!("{prefix}.{verb}")],
        }));
    }
    for line in OTHERS.lines() {
        let (line, in_body) = line.split_once(" if ").unwrap_or((line, ""));
        let words: Vec<&'static str> = line.split(' ').collect();
        let [api, methods, path, ref permissions @ ..] = words[..] else { continue };
        let permissions = permissions.iter().map(ToString::to_string).collect();
        rules.push(Rule { api, methods, path_end: path.to_owned(), in_body, permissions });
    }
    rules
});

impl Rule {
    fn applies(&self, api: &str, method: &str, path: &str, body: &[u8]) -> bool {
        let fits = |wanted: &str, segment: &str| match wanted.strip_prefix('*') {
            Some("") => !segment.contains(':'),
            Some(verb) => segment.ends_with(verb),
            None => wanted == segment,
        };
        let mut segments = self.path_end.rsplit('/').zip(path.rsplit('/'));
        self.api == api
            && self.methods.split('|').any(|each| each == method)
            && segments.all(|(choices, segment)| choices.split('|').any(|one| fits(one, segment)))
            && memchr::memmem::find(body, self.in_body.as_bytes()).is_some()
    }
}

/// None for a method that is not listed.
pub fn permissions(api: &str, method: &str, path: &str, call: &Call) -> Option<Vec<String>> {
    let rules = RULES.iter().filter(|rule| rule.applies(api, method, path, &call.body));
    rules.map(|rule| rule.permissions.clone()).reduce(|some, more| [some, more].concat())
}
