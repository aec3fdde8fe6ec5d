//! Predefined IAM roles.

const CONTENTS: &str = include_str!("roles.txt");

const BASIC: [&str; 4] = ["owner", "editor", "viewer", "browser"];

const BY_SERVICE: &[(&str, &str)] = &[
    ("aiplatform", "admin user viewer"),
    ("artifactregistry", "admin reader repoAdmin writer"),
    ("autoscaling", "metricsWriter"),
    ("bigquery", "admin dataEditor dataViewer jobUser user"),
    ("binaryauthorization", "policyViewer"),
    ("cloudkms", "admin cryptoKeyEncrypterDecrypter"),
    ("cloudsql", "admin client instanceUser"),
    ("cloudtasks", "admin enqueuer viewer"),
    ("cloudtrace", "agent"),
    (
        "compute",
        "admin loadBalancerAdmin networkAdmin networkUser networkViewer securityAdmin serviceAgent \
         storageAdmin viewer",
    ),
    (
        "container",
        "admin clusterAdmin clusterViewer defaultNodeServiceAccount developer \
         hostServiceAgentUser nodeServiceAccount serviceAgent viewer",
    ),
    ("file", "editor viewer"),
    ("gkehub", "admin editor gatewayAdmin gatewayEditor gatewayReader viewer"),
    (
        "iam",
        "securityReviewer serviceAccountAdmin serviceAccountTokenCreator serviceAccountUser \
         workloadIdentityUser",
    ),
    ("iap", "admin httpsResourceAccessor"),
    ("logging", "admin logWriter viewAccessor viewer"),
    ("lustre", "admin"),
    ("monitoring", "admin dashboardEditor editor metricWriter viewer"),
    ("pubsub", "admin editor publisher subscriber viewer"),
    ("resourcemanager", "projectIamAdmin"),
    ("run", "admin invoker"),
    ("secretmanager", "admin secretAccessor viewer"),
    ("serviceusage", "serviceUsageAdmin serviceUsageConsumer serviceUsageViewer"),
    ("stackdriver", "resourceMetadata.writer"),
    (
        "storage",
        "admin bucketViewer insightsCollectorService legacyBucketOwner legacyBucketReader \
         legacyBucketWriter legacyObjectOwner legacyObjectReader objectAdmin objectCreator \
         objectUser objectViewer",
    ),
];

pub fn exists(role: &str) -> bool {
    let Some(role) = role.strip_prefix("roles/") else { return false };
    let Some((service, name)) = role.split_once('.') else { return BASIC.contains(&role) };
    BY_SERVICE
        .iter()
        .any(|(known, names)| *known == service && names.split_whitespace().any(|n| n == name))
}

/// A role whose contents are not listed includes nothing.
pub fn includes(role: &str, permission: &str) -> bool {
    let [service, resource, verb] = permission.split('.').collect::<Vec<_>>()[..] else {
        return false;
    };
    let has = |list: &str, word: &str| list == "*" || list.split(',').any(|each| each == word);
    let lines = CONTENTS.lines().skip_while(|line| *line != role).skip(1);
    lines.map_while(|line| line.strip_prefix("  ")).any(|line| {
        matches!(line.split(' ').collect::<Vec<_>>()[..], [of, resources, verbs]
            if of == service && has(resources, resource) && has(verbs, verb))
    })
}
