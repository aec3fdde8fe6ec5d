//! Live progress: a table that redraws on a terminal, and a line for each change elsewhere.

use std::collections::BTreeMap;
use std::io::{IsTerminal, stderr, stdout};

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use super::{NOTHING_TO_DO, stage_row, waiting};
use crate::cli::colour::for_terminal;
use crate::cli::output::Output;
use crate::clock::{Time, between, in_brief};
use crate::record::{Record, Stage, StageStatus};

pub struct Progress {
    out: Output,
    table: Option<MultiProgress>,
    rows: BTreeMap<Stage, ProgressBar>,
    said: BTreeMap<Stage, String>,
}

impl Progress {
    pub fn new(out: Output) -> Self {
        let can_redraw = stdout().is_terminal() && stderr().is_terminal();
        let table = can_redraw.then(MultiProgress::new).filter(|table| !table.is_hidden());
        Self { out, table, rows: BTreeMap::new(), said: BTreeMap::new() }
    }

    pub fn show(&mut self, record: &Record, now: Time) {
        match self.table.clone() {
            Some(table) => self.redraw(&table, record, now),
            None => self.print_changes(record, now),
        }
    }

    /// Prints above the table, if there is one.
    pub fn say(&self, text: String) {
        match &self.table {
            Some(table) => table.suspend(|| self.out.say(text)),
            None => self.out.say(text),
        }
    }

    fn redraw(&mut self, table: &MultiProgress, record: &Record, now: Time) {
        for (position, (stage, state)) in record.stages.iter().enumerate() {
            let row = self.rows.entry(*stage).or_insert_with(|| {
                let style = ProgressStyle::with_template("  {wide_msg}");
                let style = style.unwrap_or_else(|_| ProgressStyle::default_spinner());
                table.insert(position, ProgressBar::no_length().with_style(style))
            });
            row.set_message(for_terminal(stage_row(*stage, state, now)));
        }
    }

    fn print_changes(&mut self, record: &Record, now: Time) {
        let mut changes = Vec::new();
        for (stage, state) in &record.stages {
            let Some(started) = state.started_at else { continue };
            let at = state.finished_at.unwrap_or(now);
            let news = match state.status {
                StageStatus::Done if state.is_idle => NOTHING_TO_DO.to_owned(),
                StageStatus::Done => format!("done in {}", in_brief(between(started, at))),
                StageStatus::Failed => format!("failed after {}", in_brief(between(started, at))),
                StageStatus::Pending | StageStatus::Running => waiting(state),
            };
            if !news.is_empty() && self.said.insert(*stage, news.clone()).as_ref() != Some(&news) {
                changes.push((at, *stage, news));
            }
        }
        changes.sort();
        for (at, stage, news) in changes {
            self.out.say(format!(
                "[{:>6}] {stage:<12} {news}",
                in_brief(between(record.started_at, at))
            ));
        }
    }
}

/// Leaves the table on the screen as it last stood.
impl Drop for Progress {
    fn drop(&mut self) {
        self.rows.values().for_each(ProgressBar::abandon);
    }
}
