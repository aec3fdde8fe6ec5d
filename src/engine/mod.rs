//! Handles one request, event or sweep at a time, and keeps nothing between them. It names no kind
//! of resource and no stage.
//!
//! Events only wake a handler. The record says what should exist; the cloud says what does.

mod admission;
mod adoption;
mod borrowers;
mod commit;
mod delivery;
mod destroy_retry;
mod drift_watch;
mod error;
mod expiry;
mod neighbours;
pub mod observations;
mod parts;
pub mod plan;
mod planning;
mod recovery;
mod retry_policy;
mod running_work;
mod single_stage;
mod stage_order;
mod step;
mod sweep;
mod timers;
mod waits;
mod write_lock;

pub use delivery::Prior;
pub use error::{EngineError, Refusal};
pub use parts::Engine;
pub use plan::{Action, Drift, Plan, PlanCost, PlanItem, Total};
pub use recovery::Recovery;
pub use stage_order::critical_path;
