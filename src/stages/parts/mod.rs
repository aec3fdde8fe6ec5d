//! What more than one stage builds from.

pub mod admission;
pub mod allocatable;
pub mod compute_domains;
pub mod controllers;
pub mod filestore;
pub mod iap;
pub mod identity;
pub mod monitoring;
pub mod peers;
pub mod pods;
pub mod pools;
pub mod priorities;
pub mod teams;
pub mod web;
