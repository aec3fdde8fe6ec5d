//! How a cluster mounts what holds a volume's data. Each kind of storage reports one, so that claims,
//! preflight and network policies need to know none of them.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct VolumeSource {
    /// The CSI driver, and what it is told.
    pub driver: &'static str,
    pub handle: String,
    pub attributes: BTreeMap<String, String>,
    pub gib: i64,
    pub reach: Reach,
    /// No node can mount two that have the same.
    pub unique_name: Option<String>,
    /// Why it cannot serve, and the remedy.
    pub objection: Option<(String, String)>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Reach {
    /// It has no address yet.
    #[default]
    Nowhere,
    /// Read and written over a VPC, which has this short name.
    Network { name: String, address: Ipv4Addr },
    /// Attached to nodes of a zone, which only read it.
    Zone(String),
}

impl VolumeSource {
    /// The output in which a record keeps its address.
    pub const ADDRESS: &str = "address";
}
