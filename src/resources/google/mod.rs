//! Resources of Google Cloud.

pub mod address;
pub mod artifact_registry;
mod backend;
pub mod backend_service;
pub mod bucket;
pub mod cluster;
mod compute;
pub mod dashboard;
pub mod disk;
pub mod filestore;
pub mod filestore_instance;
pub mod firewall;
pub mod free_range;
mod gke;
pub mod iam;
pub mod key_access;
mod leftovers;
pub mod lustre;
pub mod nat;
pub mod network;
pub mod peering;
pub mod placement;
pub mod pool;
pub mod subnet;
pub mod team_logs;
pub mod user_data;

use super::handler::Handler;

pub(super) const KINDS: &[Handler] = &[
    Handler::of::<address::Address>(),
    Handler::of::<artifact_registry::Registry>(),
    Handler::of::<backend_service::Backend>(),
    Handler::of::<bucket::Bucket>(),
    Handler::of::<cluster::Cluster>(),
    Handler::of::<dashboard::Dashboard>(),
    Handler::of::<disk::Disk>(),
    Handler::of::<filestore::Filestore>(),
    Handler::of::<filestore_instance::FilestoreInstance>(),
    Handler::of::<firewall::Firewall>(),
    Handler::of::<iam::Account>(),
    Handler::of::<iam::Grant>(),
    Handler::of::<key_access::KeyAccess>(),
    Handler::of::<lustre::Lustre>(),
    Handler::of::<nat::Nat>(),
    Handler::of::<network::Network>(),
    Handler::of::<peering::Peering>(),
    Handler::of::<placement::Policy>(),
    Handler::of::<pool::Pool>(),
    Handler::of::<subnet::Subnet>(),
    Handler::of::<team_logs::TeamLogs>(),
];
