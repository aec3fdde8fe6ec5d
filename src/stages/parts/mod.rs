//! What more than one stage builds from.

pub mod addons;
pub mod admission;
pub mod allocatable;
pub mod compute_domains;
pub mod controllers;
pub mod filestore;
pub mod iap;
pub mod identity;
pub mod images;
pub mod monitoring;
pub mod mounts;
pub mod peers;
pub mod pods;
pub mod pools;
pub mod priorities;
pub mod teams;
pub mod volumes;
pub mod web;
