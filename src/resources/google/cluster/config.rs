//! What a cluster should be like.

use serde::{Deserialize, Serialize};

use super::addons::Addons;
use crate::resources::google::pool::PoolConfig;
use crate::spec::{self, KeyName, Labels};

#[derive(Serialize, Deserialize)]
pub struct ClusterConfig {
    /// Its name, mode and add-ons are not read from here.
    pub spec: spec::Cluster,
    /// Full names, which can point into a Shared VPC's host.
    pub network: String,
    pub subnet: String,
    pub labels: Labels,
    /// Exact. None only in a plan that could not ask GKE.
    pub version: Option<String>,
    pub upgrade_to: Option<String>,
    pub addons: Addons,
    /// For its secrets, and on Autopilot its boot disks.
    pub key: Option<KeyName>,
    pub multi_networking: bool,
    pub fleet: bool,
    pub nodes: ClusterNodes,
}

#[derive(Serialize, Deserialize)]
pub enum ClusterNodes {
    /// Made with the cluster, which spares a default pool. After that it is a pool like any other.
    FirstPool(Box<PoolConfig>),
    Autopilot {
        account: String,
    },
}
