//! What Google offers. The tables are small samples, not a source of facts.

pub mod locations;
pub mod machines;
pub mod metrics;
pub mod roles;
pub mod services;
pub mod skus;
pub mod versions;
