//! Builds Google's clients. The crate that builds a client compiles every call of that API, which
//! takes minutes, so this one does nothing else and seldom changes.

use std::error::Error;
use std::time::Duration;

use futures::future::BoxFuture;
use google_cloud_auth::credentials::Credentials;
use google_cloud_compute_v1::client as compute;
use google_cloud_gax::exponential_backoff::{ExponentialBackoff, ExponentialBackoffBuilder};
use google_cloud_gax::retry_policy::{Aip194Strict, RetryPolicyExt};
use google_cloud_storage::retry_policy::RetryableErrors;
use serde::{Deserialize, Serialize};

/// An API as gcloud's endpoint overrides name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "UPPERCASE")]
pub enum Api {
    ArtifactRegistry,
    BinaryAuthorization,
    CloudBilling,
    CloudKms,
    CloudQuotas,
    CloudResourceManager,
    CloudTasks,
    Compute,
    ConnectGateway,
    Container,
    #[serde(rename = "filestore")]
    File,
    Iam,
    Iap,
    Logging,
    Lustre,
    Monitoring,
    Pubsub,
    SecretManager,
    ServiceNetworking,
    ServiceUsage,
    Storage,
}

impl Api {
    /// What comes before `.googleapis.com`.
    pub fn name(self) -> String {
        self.to_string().to_lowercase()
    }
}

pub type BuildError = Box<dyn Error + Send + Sync>;

pub struct Options {
    pub credentials: Credentials,
    /// None for the API's usual one.
    pub endpoint: Option<String>,
    pub attempts: u32,
    /// For one attempt, where the client can limit that.
    pub attempt_limit: Duration,
    /// For a call with all its attempts.
    pub call_limit: Duration,
}

pub trait Client: Sized {
    fn connect(options: Options) -> BoxFuture<'static, Result<Self, BuildError>>;
}

macro_rules! clients {
    ($($name:ident: $client:ty, $api:ident, $wire:ident, $retry:ident $(, $timeout:ident)?;)*) => {$(
        impl Client for $client {
            fn connect(options: Options) -> BoxFuture<'static, Result<Self, BuildError>> {
                let retry = $retry.with_time_limit(options.call_limit);
                let mut builder = Self::builder()
                    .with_credentials(options.credentials)
                    .with_retry_policy(retry.with_attempt_limit(options.attempts))
                    .with_backoff_policy(short_backoff())
                    $(.$timeout(options.attempt_limit))?;
                if let Some(endpoint) = options.endpoint {
                    builder = builder.with_endpoint(endpoint);
                }
                Box::pin(async move { Ok(builder.build().await?) })
            }
        }
    )*};
}

/// Hands the table of clients to the macro `$then`. A row has an accessor's name, the client, its
/// API, how it talks, what it retries, and whether it can limit one attempt.
#[macro_export]
macro_rules! with_clients {
    ($then:ident) => {
        $then! {
            accelerator_types: compute::AcceleratorTypes, Compute, Rest, Aip194Strict, with_attempt_timeout;
            addresses: compute::GlobalAddresses, Compute, Rest, Aip194Strict, with_attempt_timeout;
            backend_services: compute::BackendServices, Compute, Rest, Aip194Strict, with_attempt_timeout;
            billing: google_cloud_billing_v1::client::CloudBilling, CloudBilling, Rest, Aip194Strict, with_attempt_timeout;
            binary_authorization: google_cloud_binaryauthorization_v1::client::BinauthzManagementServiceV1, BinaryAuthorization, Rest, Aip194Strict, with_attempt_timeout;
            buckets: google_cloud_storage::client::StorageControl, Storage, Grpc, RetryableErrors, with_attempt_timeout;
            catalog: google_cloud_billing_v1::client::CloudCatalog, CloudBilling, Rest, Aip194Strict, with_attempt_timeout;
            compute_projects: compute::Projects, Compute, Rest, Aip194Strict, with_attempt_timeout;
            container: google_cloud_container_v1::client::ClusterManager, Container, Rest, Aip194Strict, with_attempt_timeout;
            dashboards: google_cloud_monitoring_dashboard_v1::client::DashboardsService, Monitoring, Rest, Aip194Strict, with_attempt_timeout;
            disks: compute::Disks, Compute, Rest, Aip194Strict, with_attempt_timeout;
            filestore: google_cloud_filestore_v1::client::CloudFilestoreManager, File, Rest, Aip194Strict, with_attempt_timeout;
            firewalls: compute::Firewalls, Compute, Rest, Aip194Strict, with_attempt_timeout;
            global_operations: compute::GlobalOperations, Compute, Rest, Aip194Strict, with_attempt_timeout;
            iam: google_cloud_iam_admin_v1::client::Iam, Iam, Rest, Aip194Strict, with_attempt_timeout;
            iap: google_cloud_iap_v1::client::IdentityAwareProxyAdminService, Iap, Rest, Aip194Strict, with_attempt_timeout;
            instance_groups: compute::InstanceGroupManagers, Compute, Rest, Aip194Strict, with_attempt_timeout;
            keys: google_cloud_kms_v1::client::KeyManagementService, CloudKms, Rest, Aip194Strict, with_attempt_timeout;
            lustre: google_cloud_lustre_v1::client::Lustre, Lustre, Rest, Aip194Strict, with_attempt_timeout;
            machine_types: compute::MachineTypes, Compute, Rest, Aip194Strict, with_attempt_timeout;
            network_endpoint_groups: compute::NetworkEndpointGroups, Compute, Rest, Aip194Strict, with_attempt_timeout;
            networks: compute::Networks, Compute, Rest, Aip194Strict, with_attempt_timeout;
            objects: google_cloud_storage::client::Storage, Storage, Rest, RetryableErrors;
            projects: google_cloud_resourcemanager_v3::client::Projects, CloudResourceManager, Rest, Aip194Strict, with_attempt_timeout;
            pubsub: google_cloud_pubsub::client::BasePublisher, Pubsub, Grpc, RetryableErrors;
            quotas: google_cloud_api_cloudquotas_v1::client::CloudQuotas, CloudQuotas, Rest, Aip194Strict, with_attempt_timeout;
            region_disks: compute::RegionDisks, Compute, Rest, Aip194Strict, with_attempt_timeout;
            region_operations: compute::RegionOperations, Compute, Rest, Aip194Strict, with_attempt_timeout;
            regions: compute::Regions, Compute, Rest, Aip194Strict, with_attempt_timeout;
            registries: google_cloud_artifactregistry_v1::client::ArtifactRegistry, ArtifactRegistry, Rest, Aip194Strict, with_attempt_timeout;
            reservations: compute::Reservations, Compute, Rest, Aip194Strict, with_attempt_timeout;
            routers: compute::Routers, Compute, Rest, Aip194Strict, with_attempt_timeout;
            secrets: google_cloud_secretmanager_v1::client::SecretManagerService, SecretManager, Rest, Aip194Strict, with_attempt_timeout;
            services: google_cloud_api_serviceusage_v1::client::ServiceUsage, ServiceUsage, Rest, Aip194Strict, with_attempt_timeout;
            subnetworks: compute::Subnetworks, Compute, Rest, Aip194Strict, with_attempt_timeout;
            tasks: google_cloud_tasks_v2::client::CloudTasks, CloudTasks, Rest, Aip194Strict, with_attempt_timeout;
            zone_operations: compute::ZoneOperations, Compute, Rest, Aip194Strict, with_attempt_timeout;
        }
    };
}

with_clients!(clients);
// Each region has a host of its own, so this one has no accessor.
clients! {
    gateway: google_cloud_gkeconnect_gateway_v1::client::GatewayControl, ConnectGateway, Rest, Aip194Strict, with_attempt_timeout;
}

fn short_backoff() -> ExponentialBackoff {
    ExponentialBackoffBuilder::new()
        .with_initial_delay(Duration::from_millis(500))
        .with_maximum_delay(Duration::from_secs(4))
        .clamp()
}
