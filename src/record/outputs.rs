//! What a ready deployment tells its users.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::spec::Spec;
use crate::spec::wording::count;

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Outputs {
    pub network: Option<NetworkOutput>,
    pub cluster: Option<ClusterOutput>,
    pub workspace: Option<WorkspaceOutput>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub teams: Vec<TeamOutput>,
    /// For a job's kueue.x-k8s.io/priority-class label, lowest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub priority_classes: Vec<String>,
    /// The LocalQueue, in the workspace and in each team's namespace.
    pub queue: Option<String>,
    /// The LocalQueue that schedules by the data centre's topology.
    pub topology_queue: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ray: Vec<ServiceOutput>,
    pub tensorboard: Option<ServiceOutput>,
    pub grafana: Option<ServiceOutput>,
    /// The console's page.
    pub gpu_dashboard: Option<String>,
    /// What the names of their images start with.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub registries: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub buckets: Vec<String>,
    /// Claims in the workspace's namespace.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub volumes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterOutput {
    pub name: String,
    pub location: String,
    pub private_nodes: bool,
    /// The host or fleet membership at which Keelway reaches it.
    pub endpoint: Option<String>,
    /// The account of this deployment's nodes.
    pub node_account: Option<String>,
    /// With every pool at its maximum.
    pub gpus: u64,
    /// The command that points kubectl at it.
    pub get_credentials: String,
    /// For the version that it ran at the last deploy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub support: Option<Support>,
    /// The last day of each of the spec's maintenance exclusions.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub exclusions: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Support {
    /// Such as 1.35.
    pub version: String,
    /// The day after which GKE upgrades it, whatever any exclusion says.
    pub ends: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WorkspaceOutput {
    pub namespace: String,
    pub service_account: String,
    pub google_service_account: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TeamOutput {
    pub name: String,
    #[serde(flatten)]
    pub workspace: WorkspaceOutput,
    /// GPUs or TPU chips, by pool.
    pub quota: BTreeMap<String, u64>,
    /// The log view in which its members read their containers' logs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub logs: Option<String>,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ServiceOutput {
    pub name: String,
    /// A team's. Otherwise it is in the workspace.
    pub namespace: Option<String>,
    pub service: String,
    pub port: u16,
    /// Behind IAP.
    pub url: Option<String>,
    /// What the URL's domain must point at.
    pub address: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NetworkOutput {
    pub project: String,
    pub name: String,
    pub subnet: String,
}

impl ServiceOutput {
    /// Where a Service's port is forwarded to. Ray's dashboard looks for Grafana on 3000.
    pub fn local_port(port: u16) -> u16 {
        if port == 80 { 3000 } else { port }
    }
}

impl TeamOutput {
    /// `spec` tells which pools have TPUs.
    pub fn describe(&self, spec: &Spec) -> String {
        let WorkspaceOutput { namespace, service_account, .. } = &self.workspace;
        let quotas = self.quota.iter().map(|(name, number)| {
            let mut pools = spec.node_pools.iter().filter(|pool| pool.tpus().is_some());
            let has_tpus = pools.any(|pool| {
                *pool.name == **name || pool.slices.and(pool.slice_number(name)).is_some()
            });
            let unit = if has_tpus { "TPU chip" } else { "GPU" };
            format!(", quota of {} in pool {name}", count(*number as usize, unit))
        });
        format!(
            "namespace {namespace}, service account {service_account}{}",
            String::from_iter(quotas)
        )
    }
}
