//! The resources that the stand-ins read and write.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Resource {
    pub group: &'static str,
    pub version: &'static str,
    pub plural: &'static str,
    pub kind: &'static str,
}

impl Resource {
    pub const fn new(
        group: &'static str,
        version: &'static str,
        plural: &'static str,
        kind: &'static str,
    ) -> Self {
        Self { group, version, plural, kind }
    }

    pub fn api_version(self) -> String {
        api_version(self.group, self.version)
    }

    pub fn collection(self) -> String {
        collection(self.group, self.plural)
    }
}

pub fn api_version(group: &str, version: &str) -> String {
    if group.is_empty() { version.to_owned() } else { format!("{group}/{version}") }
}

/// A resource's name whatever its version, such as `pods` or `deployments.apps`.
pub fn collection(group: &str, plural: &str) -> String {
    if group.is_empty() { plural.to_owned() } else { format!("{plural}.{group}") }
}

const fn v1(group: &'static str, plural: &'static str, kind: &'static str) -> Resource {
    Resource::new(group, "v1", plural, kind)
}

pub const KUEUE_GROUP: &str = "kueue.x-k8s.io";
const GKE_NETWORKING: &str = "networking.gke.io";
const ADMISSION: &str = "admissionregistration.k8s.io";

pub const API_SERVICES: Resource = v1("apiregistration.k8s.io", "apiservices", "APIService");
pub const BACKEND_CONFIGS: Resource = v1("cloud.google.com", "backendconfigs", "BackendConfig");
pub const CERTIFICATES: Resource = v1(GKE_NETWORKING, "managedcertificates", "ManagedCertificate");
pub const CLAIMS: Resource = v1("", "persistentvolumeclaims", "PersistentVolumeClaim");
pub const CONFIG_MAPS: Resource = v1("", "configmaps", "ConfigMap");
pub const CRDS: Resource =
    v1("apiextensions.k8s.io", "customresourcedefinitions", "CustomResourceDefinition");
pub const CSI_DRIVERS: Resource = v1("storage.k8s.io", "csidrivers", "CSIDriver");
pub const DEPLOYMENTS: Resource = v1("apps", "deployments", "Deployment");
pub const EVENTS: Resource = v1("", "events", "Event");
pub const INGRESSES: Resource = v1("networking.k8s.io", "ingresses", "Ingress");
pub const JOB_SETS: Resource = Resource::new("jobset.x-k8s.io", "v1alpha2", "jobsets", "JobSet");
pub const JOBS: Resource = v1("batch", "jobs", "Job");
pub const MUTATING_WEBHOOKS: Resource =
    v1(ADMISSION, "mutatingwebhookconfigurations", "MutatingWebhookConfiguration");
pub const NAMESPACES: Resource = v1("", "namespaces", "Namespace");
pub const NETWORK_PARAMETERS: Resource =
    v1(GKE_NETWORKING, "gkenetworkparamsets", "GKENetworkParamSet");
pub const NETWORK_POLICIES: Resource = v1("networking.k8s.io", "networkpolicies", "NetworkPolicy");
pub const NETWORKS: Resource = v1(GKE_NETWORKING, "networks", "Network");
pub const NODES: Resource = v1("", "nodes", "Node");
pub const PODS: Resource = v1("", "pods", "Pod");
pub const RAY_CLUSTERS: Resource = v1("ray.io", "rayclusters", "RayCluster");
pub const SECRETS: Resource = v1("", "secrets", "Secret");
pub const SERVICE_ACCOUNTS: Resource = v1("", "serviceaccounts", "ServiceAccount");
pub const SERVICES: Resource = v1("", "services", "Service");
pub const STORAGE_CLASSES: Resource = v1("storage.k8s.io", "storageclasses", "StorageClass");
pub const VALIDATING_WEBHOOKS: Resource =
    v1(ADMISSION, "validatingwebhookconfigurations", "ValidatingWebhookConfiguration");
pub const VOLUMES: Resource = v1("", "persistentvolumes", "PersistentVolume");
