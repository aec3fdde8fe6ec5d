//! A strict stand-in for Google Cloud on loopback.
//!
//! The model (`world`, `api`) is synchronous and does no I/O: it is told the time, answers
//! calls, and leaves work in queues. `runtime` connects it to sockets, files and the clock.
//!
//! Its rules come from Google's documentation and API definitions, and the wording of its errors is
//! approximate. `tests/it/recordings` compares it with recorded replies of GKE; it has not been
//! compared with a live project. It shares no code with Keelway, so that one mistake cannot be on
//! both sides of a test.

mod access;
mod api;
mod catalog;
mod faults;
mod runtime;
#[cfg(test)]
mod tests;
mod timeline;
mod wire;
mod world;

pub use keelway_sandbox_kubernetes::KubeMode;
pub use runtime::{Options, Sandbox, StartError, read_env};
