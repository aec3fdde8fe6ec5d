//! What a deployment publishes in its cluster, so that the job commands need no record.
//!
//! Builds of other versions read these. A field may be added with a default; another layout takes another `KEY`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::catalog::{Allocatable, NcclPlugin};
use crate::record::PoolShape;
use crate::spec::{Mirror, Quantity};
use crate::stages::parts::mounts::Mount;

pub const KEY: &str = "v1";
/// No member can write there, so none can pass their namespace off as another team's.
pub const TENANTS_NAMESPACE: &str = "kube-public";

/// Of the ConfigMap that lists the tenants.
pub fn tenants_name(deployment: &str) -> String {
    format!("keelway-teams.{deployment}")
}

/// Of the ConfigMap in each tenant's namespace.
pub fn profile_name(deployment: &str) -> String {
    format!("keelway-jobs.{deployment}")
}

/// A team, or the workspace.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Tenant {
    pub team: Option<String>,
    pub namespace: String,
    pub cluster_queue: Option<String>,
}

impl std::fmt::Display for Tenant {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.team {
            Some(team) => write!(f, "team {team}"),
            None => write!(f, "the workspace"),
        }
    }
}

/// What one tenant's jobs can have.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Profile {
    /// From the list of tenants, since members can edit the profile.
    #[serde(skip)]
    pub tenant: Tenant,
    pub pools: Vec<Pool>,
    pub service_account: String,
    /// None without Kueue.
    pub queue: Option<Queue>,
    pub mounts: Vec<Mount>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image_mirror: Option<Mirror>,
    /// A mounted one that Keelway made, and that no other team can use.
    pub workdir_bucket: Option<String>,
    /// The project or the log view in which its containers' logs are read.
    pub logs: String,
    pub is_autopilot: bool,
    /// Its namespace's ResourceQuota.
    pub limits: BTreeMap<String, Quantity>,
    pub sites: Vec<Site>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Queue {
    pub name: String,
    pub has_timeouts: bool,
    pub admits_compute_domains: bool,
    /// After that, Kueue evicts a job whose pods have not all started.
    pub hours_to_start: Option<u64>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pool {
    #[serde(flatten)]
    pub shape: PoolShape,
    pub node: Allocatable,
    /// The first of the equal slices that share its flavour, or else itself.
    pub group: String,
    /// A team's own accelerators in it.
    pub quota: Option<u64>,
    /// The LocalQueue that places its jobs by topology.
    pub topology_queue: Option<String>,
    pub network: Option<FastNetwork>,
}

#[derive(Serialize, Deserialize)]
pub struct FastNetwork {
    pub plugin: NcclPlugin,
    /// Each with its pod network.
    pub interfaces: Vec<(String, String)>,
}

/// Something that `keelway open` can open.
#[derive(Serialize, Deserialize)]
pub struct Site {
    pub name: String,
    pub service: String,
    pub port: u16,
}
