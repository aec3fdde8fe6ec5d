//! The kinds of Kubernetes object that Keelway applies.
//!
//! One that no CRD defines must also be listed in `sandbox/kubernetes/src/embedded/kinds.rs`.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::resources::kubernetes::{k8s, kueue, manifest};
use crate::resources::{Health, Permissions};

#[derive(
    Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display, strum::EnumIter,
)]
pub enum ObjectKind {
    AdmissionCheck,
    BackendConfig,
    ClusterQueue,
    ClusterRole,
    ClusterRoleBinding,
    ConfigMap,
    Deployment,
    #[serde(rename = "GKENetworkParamSet")]
    #[strum(to_string = "GKENetworkParamSet")]
    GkeNetworkParamSet,
    Ingress,
    LocalQueue,
    ManagedCertificate,
    Network,
    NetworkPolicy,
    PodMonitoring,
    ProvisioningRequestConfig,
    RayCluster,
    ResourceFlavor,
    ResourceQuota,
    Role,
    RoleBinding,
    Service,
    ServiceAccount,
    StorageClass,
    Topology,
    ValidatingAdmissionPolicy,
    ValidatingAdmissionPolicyBinding,
    WorkloadPriorityClass,
}

const ADMISSION: &[&str] = &["admissionregistration.k8s.io/v1"];
const RBAC: &[&str] = &["rbac.authorization.k8s.io/v1"];

/// Custom resources, and whatever else IAM has no name for, are `thirdPartyObjects`.
pub const PERMISSIONS: Permissions = &[
    ("container.backendConfigs", "create delete get update"),
    ("container.clusterRoleBindings", "create delete get update"),
    ("container.clusterRoles", "create delete get update"),
    ("container.configMaps", "create delete get update"),
    ("container.deployments", "create delete get update"),
    ("container.events", "list"),
    ("container.ingresses", "create delete get update"),
    ("container.managedCertificates", "create delete get update"),
    ("container.networkPolicies", "create delete get update"),
    ("container.resourceQuotas", "create delete get update"),
    ("container.roleBindings", "create delete get update"),
    ("container.roles", "create delete get update"),
    ("container.serviceAccounts", "create delete get update"),
    ("container.services", "create delete get update"),
    ("container.storageClasses", "create delete get update"),
    ("container.thirdPartyObjects", "create delete get update"),
];

impl ObjectKind {
    pub fn id_kind(self) -> &'static str {
        self.names().0
    }

    /// The KIND of KIND/NAME, and the API versions that Keelway can write, best first.
    pub fn names(self) -> (&'static str, &'static [&'static str]) {
        match self {
            Self::AdmissionCheck => ("admission-check", kueue::API_VERSIONS),
            Self::ProvisioningRequestConfig => ("provisioning-config", kueue::API_VERSIONS),
            Self::WorkloadPriorityClass => ("priority-class", kueue::API_VERSIONS),
            Self::Topology => ("topology", kueue::API_VERSIONS),
            Self::ValidatingAdmissionPolicy => ("admission-policy", ADMISSION),
            Self::ValidatingAdmissionPolicyBinding => ("admission-policy-binding", ADMISSION),
            Self::BackendConfig => ("backend-config", &["cloud.google.com/v1"]),
            Self::ConfigMap => ("config-map", &["v1"]),
            Self::GkeNetworkParamSet => ("pod-network-parameters", &["networking.gke.io/v1"]),
            Self::Ingress => ("ingress", &["networking.k8s.io/v1"]),
            Self::ManagedCertificate => ("certificate", &["networking.gke.io/v1"]),
            Self::Network => ("pod-network", &["networking.gke.io/v1"]),
            Self::PodMonitoring => ("pod-monitoring", &["monitoring.googleapis.com/v1"]),
            Self::Role => ("role", RBAC),
            Self::RoleBinding => ("role-binding", RBAC),
            Self::ClusterRole => ("cluster-role", RBAC),
            Self::ClusterRoleBinding => ("cluster-role-binding", RBAC),
            Self::ClusterQueue => ("cluster-queue", kueue::API_VERSIONS),
            Self::Deployment => ("deployment", &["apps/v1"]),
            Self::LocalQueue => ("local-queue", kueue::API_VERSIONS),
            Self::NetworkPolicy => ("network-policy", &["networking.k8s.io/v1"]),
            Self::RayCluster => ("ray", &["ray.io/v1"]),
            Self::ResourceFlavor => ("flavor", kueue::API_VERSIONS),
            Self::ResourceQuota => ("quota", &["v1"]),
            Self::Service => ("service", &["v1"]),
            Self::ServiceAccount => ("service-account", &["v1"]),
            Self::StorageClass => ("storage-class", &["storage.k8s.io/v1"]),
        }
    }

    pub fn health(self, live: &Value) -> Health {
        match self {
            Self::AdmissionCheck | Self::ClusterQueue | Self::LocalQueue => {
                manifest::condition(live, "Active", "Kueue has not activated it yet")
            }
            Self::Deployment => manifest::rollout(live),
            // Workers may wait long for GPUs; the head is what users connect to. KubeRay before
            // 1.3 sets no conditions.
            Self::RayCluster
                if live["status"]["state"] == "ready" && live["status"]["conditions"].is_null() =>
            {
                Health::Ready
            }
            Self::RayCluster => manifest::condition(live, "HeadPodReady", "its head is not ready"),
            _ => Health::Ready,
        }
    }
}

/// An object whose type says its kind.
pub trait BuiltIn: Serialize {
    const KIND: ObjectKind;

    /// Without its type, which is added as it is applied.
    fn body(&self) -> Value {
        let mut body = serde_json::json!(self);
        if let Some(fields) = body.as_object_mut() {
            fields.retain(|key, value| match &**key {
                "apiVersion" | "kind" => false,
                "metadata" => *value != serde_json::json!({}),
                _ => true,
            });
        }
        body
    }
}

macro_rules! built_in {
    ($($kind:ident)*) => {$(
        impl BuiltIn for k8s::$kind {
            const KIND: ObjectKind = ObjectKind::$kind;
        }
    )*};
}

built_in!(ClusterRole ClusterRoleBinding ConfigMap Deployment Ingress NetworkPolicy ResourceQuota Role RoleBinding Service ServiceAccount StorageClass ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding);
