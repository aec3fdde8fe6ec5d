//! Jobs and their output as text.

use std::ops::ControlFlow;

use super::table::table;
use crate::cli::output::Output;
use crate::clock::{Time, between, in_brief};
use crate::jobs::{JobStatus, Update};
use crate::spec::printable::{field, one_line};

pub fn jobs(all: &[JobStatus], now: Time) -> String {
    let row = |job: &JobStatus| {
        let age = job.created_at.map(|start| in_brief(between(start, now))).unwrap_or_default();
        let team = job.team.clone().unwrap_or("-".to_owned());
        [job.name.clone(), team, job.kind.clone(), job.state.to_string(), age, job.reason.clone()]
    };
    table(["JOB", "TEAM", "KIND", "STATE", "AGE", "REASON"], all.iter().map(row))
}

pub fn job_state(job: &JobStatus) -> String {
    one_line(format!("{} {}: {}", job.name, job.state, job.reason))
}

/// Only the job's own output goes to stdout.
pub fn update(update: Update, names_ranks: bool, out: Output) -> ControlFlow<()> {
    match update {
        Update::Status(status) => out.aside(job_state(status)),
        Update::Warning(warning) => out.aside(format!("warning: {warning}")),
        Update::Line(line) => {
            let source = line.rank.map_or(line.pod.clone(), |rank| rank.to_string());
            let source = if names_ranks { format!("[{source}] ") } else { String::new() };
            if !out.stream(format!("{source}{}", field(line.plain()))) {
                return ControlFlow::Break(());
            }
        }
    }
    ControlFlow::Continue(())
}
