//! Runs the `keelway` program as a user would. One binary, because each costs a link.
//!
//! Tests marked `ignore` need real parts; `scripts/test` installs those and runs them.
#![cfg(test)]

mod accelerators;
mod access;
mod adoption;
mod bad_input;
mod browser;
mod changes;
mod consent;
mod day_two;
mod default_store;
mod destroy;
mod direct;
mod discovery;
mod expiry;
mod failure;
mod fallback;
mod first_steps;
mod harness;
mod iap;
mod imports;
mod intake_bucket;
mod lifecycle;
mod limits;
mod load;
mod names;
mod neighbours;
mod networks;
mod page;
mod permissions;
mod preflight;
mod printed_text;
mod readiness;
mod real_clients;
mod real_events;
mod real_kubernetes;
mod real_tfvars;
mod records;
mod rehearsal;
mod samples;
mod service;
mod sharing;
mod stacks;
mod stepped;
mod store_failures;
mod teams;
mod terraform;
mod troubles;
mod upgrade;
mod user_data;
mod widening;
mod work;
