//! Which calls need which permission. Needs that depend on a request's body are left out.

use std::sync::LazyLock;

use regex::Regex;

/// An API, the end of a collection's path, and what its permissions start with. The method gives
/// the verb.
const COLLECTIONS: &str = "\
artifactregistry /repositories artifactregistry.repositories
compute /acceleratorTypes compute.acceleratorTypes
compute /backendServices compute.backendServices
compute /disks compute.disks
compute /firewalls compute.firewalls
compute /global/addresses compute.globalAddresses
compute /global/operations compute.globalOperations
compute /instanceGroupManagers compute.instanceGroupManagers
compute /machineTypes compute.machineTypes
compute /networks compute.networks
compute /regions compute.regions
compute /regions/*/operations compute.regionOperations
compute /reservations compute.reservations
compute /resourcePolicies compute.resourcePolicies
compute /routers compute.routers
compute /subnetworks compute.subnetworks
compute /zones/*/operations compute.zoneOperations
container /clusters container.clusters
container /operations container.operations
file /instances file.instances
file /operations file.operations
iam /serviceAccounts iam.serviceAccounts
monitoring /dashboards monitoring.dashboards
servicenetworking /operations servicenetworking.operations
serviceusage /operations serviceusage.operations";

/// An API, methods, the end of a path, and a permission. A `*` is one name.
const OTHERS: &str = "\
cloudbilling GET /billingInfo resourcemanager.projects.get
cloudquotas GET /quotaInfos/* cloudquotas.quotas.get
cloudresourcemanager POST :getEffectiveOrgPolicy orgpolicy.policy.get
cloudresourcemanager GET /projects/* resourcemanager.projects.get
cloudresourcemanager POST :getIamPolicy resourcemanager.projects.getIamPolicy
cloudresourcemanager POST :setIamPolicy resourcemanager.projects.setIamPolicy
compute GET /(getXpnHost|projects/*) compute.projects.get
compute POST /(firewalls|routers|subnetworks) compute.networks.updatePolicy
compute PATCH|DELETE /firewalls/* compute.networks.updatePolicy
compute POST /setPrivateIpGoogleAccess compute.subnetworks.setPrivateIpGoogleAccess
connectgateway GET :generateCredentials gkehub.gateway.generateCredentials
container GET /serverConfig container.clusters.list
container GET /nodePools(/*)? container.clusters.get
container POST /(clusters|nodePools) iam.serviceAccounts.actAs
container POST|PUT|DELETE /nodePools(/*)? container.clusters.update
container POST :set[A-Za-z]+ container.clusters.update
iam POST :getIamPolicy iam.serviceAccounts.getIamPolicy
iam POST :setIamPolicy iam.serviceAccounts.setIamPolicy
iap POST :getIamPolicy iap.webServices.getIamPolicy
iap POST :setIamPolicy iap.webServices.setIamPolicy
secretmanager GET :access secretmanager.versions.access
servicenetworking GET /connections servicenetworking.services.get
servicenetworking POST /connections servicenetworking.services.addPeering
servicenetworking POST /connections/* servicenetworking.services.deleteConnection
serviceusage GET :batchGet serviceusage.services.get
serviceusage POST :batchEnable serviceusage.services.enable
storage POST /CreateBucket storage.buckets.create
storage POST /ListBuckets storage.buckets.list
storage POST /GetBucket storage.buckets.get
storage POST /UpdateBucket storage.buckets.update
storage POST /DeleteBucket storage.buckets.delete
storage POST /GetIamPolicy storage.buckets.getIamPolicy
storage POST /SetIamPolicy storage.buckets.setIamPolicy
storage POST /GetObject storage.objects.get
storage POST /ListObjects storage.objects.list
storage POST /DeleteObject storage.objects.delete";

const VERBS: [(&str, &str, &str); 5] = [
    ("GET", "/*", "get"),
    ("GET", "", "list"),
    ("POST", "", "create"),
    ("PATCH|PUT", "/*", "update"),
    ("DELETE", "/*", "delete"),
];

/// The API groups whose objects IAM calls `thirdPartyObjects`.
const CUSTOM_GROUPS: [&str; 4] =
    ["kueue.x-k8s.io", "jobset.x-k8s.io", "monitoring.googleapis.com", "ray.io"];

struct Need {
    api: &'static str,
    methods: &'static str,
    path: String,
    permission: String,
}

static NEEDS: LazyLock<Vec<Need>> =
    LazyLock::new(|| {
        let collections = COLLECTIONS.lines().filter_map(words).flat_map(|[api, path, prefix]| {
            VERBS.map(|(methods, member, verb)| Need {
                api,
                methods,
                path: format!("{path}{member}"),
                permission: format!("{prefix}.{verb}"),
            })
        });
        let others = OTHERS.lines().filter_map(words).map(|[api, methods, path, permission]| {
            Need { api, methods, path: path.into(), permission: permission.into() }
        });
        collections.chain(others).collect()
    });

fn words<const N: usize>(line: &str) -> Option<[&str; N]> {
    line.split(' ').collect::<Vec<_>>().try_into().ok()
}

pub fn needs(api: &str, method: &str, path: &str, permission: &str) -> bool {
    if api == "kubernetes" {
        // A path spells `configMaps` in lower case.
        return of_kubernetes(method, path).is_some_and(|it| it.eq_ignore_ascii_case(permission));
    }
    NEEDS.iter().any(|need| {
        need.permission == permission
            && need.api == api
            && need.methods.split('|').any(|each| each == method)
            && Regex::new(&format!("{}$", need.path.replace('*', "[^/]+")))
                .is_ok_and(|end| end.is_match(path))
    })
}

fn of_kubernetes(method: &str, path: &str) -> Option<String> {
    // Connect Gateway puts a path of its own in front.
    let segments: Vec<_> =
        path.split('/').skip_while(|it| !matches!(*it, "api" | "apis")).collect();
    let (group, rest) = match segments.as_slice() {
        ["api", _, rest @ ..] => ("", rest),
        ["apis", group, _, rest @ ..] => (*group, rest),
        _ => return None,
    };
    let (resource, named) = match rest {
        ["namespaces", _, resource, name @ ..] | [resource, name @ ..] => {
            (*resource, !name.is_empty())
        }
        [] => return None,
    };
    let verb = match method {
        _ if matches!(rest, ["namespaces", _, "services", _, "proxy", ..]) => "proxy",
        "GET" if named => "get",
        "GET" => "list",
        "POST" => "create",
        "DELETE" => "delete",
        _ => "update",
    };
    let resource = if CUSTOM_GROUPS.contains(&group) { "thirdPartyObjects" } else { resource };
    Some(format!("container.{resource}.{verb}"))
}
