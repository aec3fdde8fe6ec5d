//! One definition for each kind of resource and each task. Plan, deploy and destroy all come from these.

pub mod bundles;
mod call;
mod declaration;
mod desired;
pub mod google;
mod graph;
mod handler;
mod kind;
pub mod kubernetes;
pub mod mark;
mod observation;
mod output;
mod provider;
mod registry;
mod task;
pub mod tasks;
mod volume_source;

pub use call::{Call, Operations, Purpose, Started, Write};
pub use declaration::*;
pub use desired::{Desired, Fallback, Ownership};
pub use graph::{Graph, StageWork};
pub use kind::{Found, Kind};
pub use kubernetes::manifest::differences;
pub use mark::{Mark, Owner};
pub use observation::*;
pub use output::Output;
pub use provider::{Context, Provider};
pub use registry::{handlers, least_time};
pub use task::Task;
pub use volume_source::{Reach, VolumeSource};
