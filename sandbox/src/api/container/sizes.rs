//! How many nodes run: instance groups, their failures and the autoscaler.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use keelway_sandbox_kubernetes::ScaleUpFailure;

use super::model::{Condition, NodePool};
use super::supply::{self, Counts};
use super::{Gke, StoredCluster, StoredPool};
use crate::api::compute;
use crate::faults::Faults;
use crate::wire::{Call, Reply, Result, message, names, page, reply};
use crate::world::{World, under};

message! {
    GroupList { kind: String, items: Vec<Value>, next_page_token: String }
}

impl StoredPool {
    pub(super) fn size(&self) -> u32 {
        self.nodes.values().sum()
    }

    /// The nodes that the zone's instance group is meant to have.
    pub(super) fn target(&self, zone: &str) -> Option<u32> {
        Some(self.nodes.get(zone)? + self.missing.get(zone).unwrap_or(&0))
    }
}

impl StoredCluster {
    fn group_name(
        &self,
        StoredPool { resource: pool, made, .. }: &StoredPool,
        zone: &str,
    ) -> String {
        let hash =
            crc32c::crc32c(format!("{}/{}/{zone}/{made}", self.resource.id, pool.name).as_bytes());
        let (project, cluster, pool) = (&self.project, &self.resource.name, &pool.name);
        format!(
            "projects/{project}/zones/{zone}/instanceGroupManagers/gke-{cluster:.20}-{pool:.16}-{hash:08x}-grp"
        )
    }

    /// As v1 shows it.
    pub(super) fn describe_pool(&self, pool: &StoredPool) -> NodePool {
        let groups = pool.nodes.keys().map(|zone| compute::link(&self.group_name(pool, zone)));
        let mut shown = NodePool { instance_group_urls: groups.collect(), ..pool.resource.clone() };
        shown.config.host_maintenance_policy = None;
        shown.network_config.pod_ipv4_cidr_block = self.resource.pod_block();
        shown
    }
}

/// The zone's instance groups, by name.
fn instance_groups<'a>(
    gke: &'a Gke,
    project: &str,
    zone: &'a str,
) -> impl Iterator<Item = (String, Sizes)> + use<'a> {
    under(&gke.clusters, &format!("projects/{project}/")).flat_map(move |(_, cluster)| {
        cluster.pools.iter().filter_map(move |pool| {
            let sizes = Sizes { target: pool.target(zone)?, running: *pool.nodes.get(zone)? };
            Some((cluster.group_name(pool, zone), sizes))
        })
    })
}

struct Sizes {
    target: u32,
    running: u32,
}

fn describe_group(name: &str, Sizes { target, running }: &Sizes) -> Value {
    let (zone, id) = name.split_once("/instanceGroupManagers/").unwrap_or_default();
    json!({
        "kind": "compute#instanceGroupManager",
        "name": id,
        "zone": compute::link(zone),
        "instanceGroup": compute::link(&format!("{zone}/instanceGroups/{id}")),
        "targetSize": target,
        "currentActions": {"none": running, "creating": target - running},
        "status": {"isStable": running == target},
        "selfLink": compute::link(name),
    })
}

pub fn get_instance_group(world: &mut World, call: &mut Call) -> Result<Reply> {
    let [project, zone, id] = call.params();
    let name = format!("projects/{project}/zones/{zone}/instanceGroupManagers/{id}");
    let found = instance_groups(&world.gke, &project, &zone).find(|(each, _)| *each == name);
    let (_, sizes) = found.ok_or_else(|| compute::not_found(&name))?;
    reply(describe_group(&name, &sizes))
}

pub fn list_instance_groups(world: &mut World, call: &mut Call) -> Result<Reply> {
    let [project, zone] = call.params();
    let groups: BTreeMap<_, _> = instance_groups(&world.gke, &project, &zone).collect();
    let groups = groups.iter().map(|(name, sizes)| (name, describe_group(name, sizes)));
    let size = call.query_number("maxResults")?.unwrap_or(0);
    let (items, next_page_token) = page(groups, &call.query_text("pageToken"), size, 500)?;
    reply(GroupList { kind: "compute#instanceGroupManagerList".into(), items, next_page_token })
}

impl Gke {
    /// Runs these nodes in place of the pool's present ones: none if the quota is too small, and
    /// in a stockout as many as there are machines for.
    pub(super) fn run_nodes(
        &mut self,
        faults: &Faults,
        cluster_name: &str,
        pool_id: &str,
        mut nodes: Counts,
    ) -> std::result::Result<(), Condition> {
        let Ok(pool) = self.cluster(cluster_name).and_then(|cluster| cluster.pool(pool_id)) else {
            return Ok(());
        };
        self.check_quota(faults, cluster_name, pool, &nodes)?;
        let missing = self.shortfall(faults, cluster_name, pool, &nodes);
        for (zone, count) in &mut nodes {
            *count -= missing.get(zone).unwrap_or(&0);
        }
        let Some(pool) = self.clusters.get_mut(cluster_name).and_then(|c| c.pool_mut(pool_id))
        else {
            return Ok(());
        };
        (pool.nodes, pool.missing) = (nodes, missing);
        supply::stockout(names::project_of(cluster_name), pool).map_or(Ok(()), Err)
    }
}

/// Grows an autoscaled pool in the emptiest zone that has stock, within its limit and the quota.
pub fn add_node(world: &mut World, cluster_id: &str, pool_id: &str) -> Option<ScaleUpFailure> {
    let (gke, faults) = (&world.gke, &world.faults);
    let (name, cluster) = gke.clusters.iter().find(|(_, c)| c.resource.id == cluster_id)?;
    let pool = cluster.pool(pool_id).ok()?;
    let limit = pool.resource.autoscale_to().filter(|limit| pool.size() < *limit)?;
    // The hosts of a TPU slice come all at once.
    let step = pool.resource.topology().map_or(1, |_| limit - pool.size());
    let mut zones: Vec<_> = pool.nodes.iter().collect();
    zones.retain(|(zone, _)| !pool.missing.contains_key(*zone));
    zones.sort_by_key(|(_, count)| **count);
    let mut options = zones.into_iter().map(|(zone, count)| {
        let mut nodes = pool.nodes.clone();
        nodes.insert(zone.clone(), count + step);
        nodes
    });
    let Some(nodes) = options.find(|nodes| gke.shortfall(faults, name, pool, nodes).is_empty())
    else {
        return Some(ScaleUpFailure::Stockout);
    };
    if gke.check_quota(faults, name, pool, &nodes).is_err() {
        return Some(ScaleUpFailure::Quota);
    }
    let name = name.clone();
    world.gke.clusters.get_mut(&name)?.pool_mut(pool_id)?.nodes = nodes;
    world.gke.stale.insert(name);
    None
}
