//! The Compute resources that a pool names and then holds: more networks, a placement or workload
//! policy, and a reservation.

use std::collections::BTreeSet;

use super::model::{NodeNetwork, NodePool, is_on};
use super::{Gke, StoredCluster, cluster_rules, pool_rules};
use crate::api::compute;
use crate::catalog::locations;
use crate::wire::{ApiError, Result, names, require};
use crate::world::World;

const MOST_NETWORKS: usize = 8;

impl StoredCluster {
    fn region(&self) -> &'static str {
        locations::region_of(&self.resource.location).map_or("", |region| region.name)
    }

    /// Under a Shared VPC, the host.
    fn network_project(&self) -> &str {
        names::project_of(&self.resource.network_config.network)
    }

    fn subnet_of(&self, extra: &NodeNetwork) -> String {
        compute::subnet_name(self.network_project(), self.region(), &extra.subnetwork)
    }

    fn policy_of(&self, pool: &NodePool) -> Option<String> {
        let id = names::last_segment(&pool.placement_policy.policy_name);
        (!id.is_empty()).then(|| compute::policy_name(&self.project, self.region(), id))
    }
}

impl Gke {
    /// A pool that holds this subnet or placement policy.
    pub fn pool_using(&self, resource: &str) -> Option<String> {
        self.clusters.iter().find_map(|(name, cluster)| {
            let pool = cluster.pools.iter().map(|pool| &pool.resource).find(|pool| {
                let subnets = pool.extra_networks().iter().map(|extra| cluster.subnet_of(extra));
                subnets.chain(cluster.policy_of(pool)).any(|held| held == resource)
            })?;
            Some(format!("//container.googleapis.com/{name}/nodePools/{}", pool.name))
        })
    }
}

/// A workload policy gives a TPU pool its topology.
pub fn check_policy(world: &World, cluster: &StoredCluster, pool: &mut NodePool) -> Result<()> {
    let machine = pool_rules::machine_of(&pool.config)?;
    let policy = cluster.policy_of(pool).map(|name| world.compute.ready_policy(&name));
    let policy = policy.transpose().map_err(cluster_rules::as_bad_request)?;
    let topology = policy.and_then(|policy| policy.accelerator_topology());
    let is_compact = pool.placement_policy.r#type != Default::default();
    match (machine.family(), topology) {
        ("a4x" | "tpu7x", _) if is_compact => {
            let why = format!(
                "Machine type {} takes a workload policy, not compact placement.",
                machine.name
            );
            return Err(ApiError::invalid(why));
        }
        ("tpu7x", Some(topology)) => pool.placement_policy.tpu_topology = topology.to_owned(),
        ("a4x", _) if machine.name.contains("highgpu") => {
            require!(
                topology == Some("1x72"),
                "A4X requires a workload policy with topology 1x72."
            );
        }
        _ => {
            require!(
                topology.is_none(),
                "Machine type {} has no accelerator topology.",
                machine.name
            );
        }
    }
    Ok(())
}

pub fn check_reservation(world: &World, cluster: &StoredCluster, pool: &NodePool) -> Result<()> {
    for name in pool.locations.iter().filter_map(|zone| pool.reservation(&cluster.project, zone)) {
        let found = world.compute.reservation(&name).map_err(cluster_rules::as_bad_request)?;
        require!(
            found.is_for(&pool.config.machine_type, &cluster.project),
            "Reservation {name} cannot be used by these machines of this project."
        );
        let own = cluster.policy_of(pool);
        require!(
            found.policy().is_none_or(|its| own.as_deref().map(names::last_segment) == Some(its)),
            "The machines of reservation {name} have another placement policy."
        );
    }
    Ok(())
}

pub fn check_networks(world: &World, cluster: &StoredCluster, pool: &NodePool) -> Result<()> {
    let extras = pool.extra_networks();
    if extras.is_empty() {
        return Ok(());
    }
    let own = &cluster.resource.network_config;
    require!(
        own.enable_multi_networking,
        "Additional node networks require multi-networking to be enabled on the cluster."
    );
    require!(is_on(&pool.config.gvnic), "Additional node networks require gVNIC.");
    let (mut attached, mut rdma) = (vec![own.network.clone()], BTreeSet::new());
    for extra in extras {
        let network = compute::network_name(cluster.network_project(), &extra.network);
        let subnet = cluster.subnet_of(extra);
        cluster_rules::usable_subnet(world, &cluster.project, cluster.region(), &network, &subnet)?;
        if let Some(zone) = world.compute.ready_network(&network)?.rdma_zone() {
            require!(pool.locations == [zone], "Network {network:?} serves only zone {zone}.");
            require!(rdma.insert(subnet), "Each RDMA interface needs a subnet of its own.");
            continue;
        }
        require!(!attached.contains(&network), "A node cannot be on network {network:?} twice.");
        attached.push(network);
    }
    require!(
        attached.len() - 1 <= MOST_NETWORKS,
        "A node pool may have {MOST_NETWORKS} additional networks."
    );
    let machine = pool_rules::machine_of(&pool.config)?;
    require!(
        rdma.is_empty() || rdma.len() == machine.rdma_nics(),
        "Machine type {} has {} RDMA interfaces.",
        machine.name,
        machine.rdma_nics()
    );
    Ok(())
}
