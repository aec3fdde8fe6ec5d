//! Plans, records and progress as text for people.

mod cost;
mod jobs;
mod markdown;
mod outcome;
mod plan;
mod problem;
mod progress;
mod store;
mod table;

use std::collections::BTreeSet;

pub use self::table::table;
use super::colour::style;
use crate::clock::{Time, between, in_brief, to_the_minute};
use crate::record::{Key, Record, Stage, StageRecord, StageStatus, Summary};
use crate::spec::printable::one_line;
pub use crate::spec::wording::count;
pub use jobs::{job_state, jobs, update};
pub use markdown::markdown;
pub use outcome::{abandoned, left_behind, outcome};
pub use plan::{differences, drift, plan};
pub use problem::problem;
pub use progress::Progress;
pub use store::at_stake;

const NOTHING_TO_DO: &str = "nothing to do";

/// One row of the table of stages.
fn stage_row(stage: Stage, state: &StageRecord, now: Time) -> String {
    if state.is_idle {
        return format!("{stage:<12} {}", style(NOTHING_TO_DO).dim());
    }
    let elapsed =
        state.started_at.map(|start| in_brief(between(start, state.finished_at.unwrap_or(now))));
    let status = style(format!("{:<8}", state.status));
    let status = match state.status {
        StageStatus::Pending => status.dim(),
        StageStatus::Running => status.cyan(),
        StageStatus::Done => status.green(),
        StageStatus::Failed => status.red(),
    };
    let row =
        format!("{stage:<12} {status} {:>6}  {}", elapsed.unwrap_or_default(), waiting(state));
    row.trim_end().to_owned()
}

fn waiting(state: &StageRecord) -> String {
    const MOST_SHOWN: usize = 3;
    let mut lines = state.waiting();
    if lines.len() > MOST_SHOWN {
        let more = lines.split_off(MOST_SHOWN).len();
        lines.push(format!("and {more} more"));
    }
    one_line(lines.join("; "))
}

pub fn stages(record: &Record, now: Time) -> String {
    let now = record.finished_at.unwrap_or(now);
    let rows =
        record.stages.iter().map(|(stage, state)| format!("  {}\n", stage_row(*stage, state, now)));
    format!(
        "{}: {}, revision {}\n{}",
        record.key(),
        record.summary().state(),
        record.revision(),
        rows.collect::<String>()
    )
}

pub fn list(deployments: &[Summary], abandoned: &BTreeSet<Key>) -> String {
    let row = |summary: &Summary| {
        let updated = to_the_minute(summary.updated_at);
        let drifted = if summary.has_drifted { ", drifted" } else { "" };
        let phase = format!("{}{drifted}", summary.state());
        let stopped = if abandoned.contains(&summary.key) { ", not running" } else { "" };
        let driver = format!("{}{stopped}", summary.driver);
        let hourly = summary.cost.as_ref().map_or("unknown".to_owned(), ToString::to_string);
        [
            summary.key.to_string(),
            summary.location.clone(),
            phase,
            summary.revision.to_string(),
            driver,
            updated,
            hourly,
        ]
    };
    table::table(
        ["DEPLOYMENT", "LOCATION", "PHASE", "REVISION", "DRIVER", "UPDATED", "AN HOUR"],
        deployments.iter().map(row),
    )
}
