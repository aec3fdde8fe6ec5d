//! A real control plane on loopback: kube-apiserver, the controller manager and the scheduler for
//! each cluster, on one etcd.

mod client;
mod control_plane;
mod installation;
mod managers;
mod process;
mod tunnel;

pub use client::is_impersonation;
pub use control_plane::ControlPlane;
pub use installation::Installation;
pub use managers::{Controller, Managers, Programs};
