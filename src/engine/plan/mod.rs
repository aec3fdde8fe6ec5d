//! The plan: what a revision would do, worked out from the record, the graph and what was read.
//! Nothing here does I/O.

mod build;
pub mod consent;
pub mod decide;
mod drift;
mod model;
pub mod removal_order;
mod removals;
mod review;
mod settings;

#[cfg(test)]
pub use build::KEPT_FOR_DATA;
pub use build::Observations;
pub use drift::Drift;
pub use model::{Action, Plan, PlanCost, PlanItem, Total};
pub use removals::Removals;
