//! JobSet, the operator for jobs that span several nodes.

use super::operator::{Operator, Product};

pub const VERSION: &str = "v0.12.0";
pub const API_VERSION: &str = "jobset.x-k8s.io/v1alpha2";
/// Has JobSet give each of its Jobs one value of a node label to itself.
pub const EXCLUSIVE: &str = "alpha.jobset.sigs.k8s.io/exclusive-topology";

pub type JobSet = Operator<JobSetProduct>;

pub struct JobSetProduct;

impl Product for JobSetProduct {
    const NAME: &'static str = "jobset";
    const NAMESPACE: &'static str = "jobset-system";
    const CONTROLLER: &'static str = "jobset-controller-manager";
    const API_VERSIONS: &'static [&'static str] = &[API_VERSION];
    const MAIN_KIND: &'static str = "JobSet";
}
