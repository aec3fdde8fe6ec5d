//! Kubernetes control planes for the sandbox's GKE clusters.
//!
//! A [`Fleet`] gives each cluster a `front` (TLS, token, log), a `backend` (`embedded` or `real`)
//! and the `standins` that play the controllers which neither backend has.

mod backend;
mod cluster;
mod containers;
mod contract;
mod embedded;
mod error;
mod files;
mod fleet;
mod front;
mod manifests;
mod names;
mod object;
mod permissions;
mod pki;
mod pod_streams;
mod quantity;
mod ray_jobs;
mod real;
mod resource;
mod selector;
mod standins;
#[cfg(test)]
mod tests;
mod tls;
mod warden;
mod webhooks;

pub use contract::*;
pub use fleet::Fleet;
