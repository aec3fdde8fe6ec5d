//! Clients for Google Cloud and Kubernetes, and what their errors mean.

mod batch;
mod cluster_address;
mod credentials;
mod fault;
mod gcloud;
mod google;
mod iam_policy;
mod kubernetes;
mod operations;
mod pod_streams;
mod quota_project;
mod rate_quotas;
mod rest;
mod retry_budget;
mod route;
mod shortage;
mod token_bucket;

use std::time::Duration;

pub use batch::Batches;
pub use cluster_address::ClusterAt;
pub use fault::{Fault, FaultClass, OrAbsent};
pub use gcloud::delete_command;
pub use google::Google;
pub use iam_policy::{Edit, Membership, Outcomes, Policies};
pub use keelway_clients::Api;
pub use kubernetes::{Collection, Kube, Kubernetes};
pub use operations::{Running, with_conditions};
pub use pod_streams::LogRequest;
pub use rate_quotas::{Access, RateQuotas};
pub use rest::decode;
pub use retry_budget::{RetryBudget, Target};
pub use route::Route;
pub use shortage::Shortage;

/// For one attempt at one call.
const ATTEMPT_LIMIT: Duration = Duration::from_secs(20);
/// For one call with its retries. Longer troubles are the engine's to wait out.
pub const CALL_LIMIT: Duration = Duration::from_secs(30);

/// A bucket's name as the Storage API spells it.
pub fn bucket_path(bucket: &str) -> String {
    format!("projects/_/buckets/{bucket}")
}

/// The last part of a resource name or link.
pub fn short_name(link: &str) -> &str {
    link.rsplit('/').next().unwrap_or(link)
}
