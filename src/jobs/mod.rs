//! Jobs on a deployment's cluster: making them, and seeing how they fare. It needs no record.

mod cancel;
mod cloud_logs;
mod error;
mod fast_network;
mod follow;
mod job;
mod listing;
mod log_line;
mod log_reader;
mod manifests;
pub mod network_test;
mod placement;
mod platform;
mod request;
mod shares;
mod sites;
mod sizing;
mod startup;
mod status;
mod submit;
mod waiting;
mod workdir;

pub use cancel::cancel;
pub use error::JobError;
pub use follow::follow;
pub use listing::{find, list};
pub use log_reader::{LogReader, Update};
pub use platform::{DEPLOY_THE_TEAM, Platform};
pub use request::{Request, variable_pair};
pub use shares::{Share, TenantUse, use_by_tenant};
pub use sites::Destination;
pub use status::{JobStatus, State};
pub use submit::Submission;
