//! Keelway turns one request into a machine-learning platform on GKE.
//!
//! Its interfaces are the command line, the spec, the events and the service's routes. The library
//! exports only the program's entry point.

mod adopt;
mod bus;
mod catalog;
mod cli;
mod clock;
mod cloud;
mod engine;
mod events;
mod ids;
mod import;
mod jobs;
mod preflight;
mod price;
mod record;
#[cfg(test)]
#[path = "../tests/reference/mod.rs"]
mod reference;
mod resources;
mod service;
mod settings;
mod setup;
#[cfg(test)]
#[path = "../tests/simulation/mod.rs"]
mod simulation;
mod spec;
mod stages;
mod store;

pub use cli::run;
