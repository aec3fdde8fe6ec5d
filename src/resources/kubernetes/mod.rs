//! Resources in a cluster.

pub mod client_secret;
mod crds;
pub mod jobset;
pub mod k8s;
pub mod kueue;
mod kueue_allow_list;
pub mod kueue_operator;
pub mod manifest;
pub mod namespace;
pub mod object;
pub mod operator;
pub mod operator_settings;
pub mod plugin;
pub mod sharing;
pub mod user_object;
pub mod user_volumes;
pub mod user_workloads;
pub mod volume;

use super::handler::Handler;
pub(crate) use k8s::build as k8s;

pub(super) const KINDS: &[Handler] = &[
    Handler::of::<client_secret::ClientSecret>(),
    Handler::of::<jobset::JobSet>(),
    Handler::of::<kueue_operator::Kueue>(),
    Handler::of::<namespace::Namespace>(),
    Handler::of::<object::Object>(),
    Handler::of::<plugin::Plugin>(),
    Handler::of::<user_object::UserObject>(),
    Handler::of::<volume::Volume>(),
];
