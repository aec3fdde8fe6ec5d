//! The address ranges of the GPU networks. No other range that a node is in may overlap them.

use std::collections::BTreeSet;

use ipnet::IpNet;

use super::{NodePool, Spec};
use crate::catalog::Fabric;

/// Of each sort: one for each GPU.
const MOST_NICS: u8 = 8;

/// One of a GPU node's extra NICs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Nic {
    GpuDirect(u8),
    /// The second ordinary NIC of a machine with RDMA.
    Gvnic,
    Rdma(u8),
}

impl Nic {
    pub fn all_of(pool: &NodePool) -> Vec<Self> {
        match pool.fabric() {
            None => Vec::new(),
            Some(Fabric { gvnics, rdma_nics: 0, .. }) => (0..gvnics).map(Self::GpuDirect).collect(),
            Some(Fabric { rdma_nics, .. }) => {
                [Self::Gvnic].into_iter().chain((0..rdma_nics).map(Self::Rdma)).collect()
            }
        }
    }

    /// Among a node's extra NICs.
    pub fn place(self) -> usize {
        match self {
            Self::GpuDirect(index) => index.into(),
            Self::Gvnic => 0,
            Self::Rdma(index) => 1 + usize::from(index),
        }
    }

    pub fn range(self) -> String {
        let second_byte = match self {
            Self::GpuDirect(index) => 1 + index,
            Self::Gvnic => 9,
            Self::Rdma(index) => 10 + index,
        };
        format!("10.{second_byte}.0.0/19")
    }
}

pub fn overlap(one: &IpNet, other: &IpNet) -> bool {
    one.contains(other) || other.contains(one)
}

/// Those of any machine, since its pool may come later.
pub fn all() -> Vec<IpNet> {
    let indexed = (0..MOST_NICS).flat_map(|index| [Nic::GpuDirect(index), Nic::Rdma(index)]);
    indexed.chain([Nic::Gvnic]).filter_map(|nic| nic.range().parse().ok()).collect()
}

/// Of those that Keelway makes.
pub fn of(spec: &Spec) -> Vec<IpNet> {
    let pools = spec.node_pools.iter().filter(|_| spec.network.gpu_networks.is_empty());
    let nics: BTreeSet<Nic> = pools.flat_map(Nic::all_of).collect();
    nics.into_iter().filter_map(|nic| nic.range().parse().ok()).collect()
}
