//! A revision's stages as bars on one time axis.

use maud::{Markup, html};

use crate::clock::{Time, between, in_brief};
use crate::engine::critical_path;
use crate::record::Record;

/// In percent, so that a stage that took no time still shows.
const NARROWEST: f64 = 0.6;
const MOST_NOTES: usize = 4;

pub fn timeline(record: &Record, now: Time) -> Markup {
    let end = record.finished_at.unwrap_or(now);
    let whole = between(record.started_at, end);
    let percent =
        |from, to| 100.0 * between(from, to).as_secs_f64() / whole.as_secs_f64().max(0.001);
    let critical = critical_path(record, end);
    html! {
        h3 { "Stages " span.quiet { "◆ marks the critical path" } }
        ol.timeline {
            @for (stage, state) in &record.stages {
                @let start = state.started_at.filter(|_| !state.is_idle);
                @let span = start.map(|start| (start, state.finished_at.unwrap_or(end)));
                @let is_critical = critical.contains(stage) && !state.is_idle;
                @let notes = state.waiting();
                li.(state.status).critical[is_critical].idle[state.is_idle] {
                    span { (stage) @if is_critical { " ◆" } }
                    @if state.is_idle {
                        span { "nothing to do" }
                    } @else {
                        svg role="img" aria-label=(state.status) {
                            @if let Some((start, end)) = span {
                                @let width = percent(start, end).clamp(NARROWEST, 100.0);
                                @let left = percent(record.started_at, start).min(100.0 - width);
                                rect x=(format!("{left:.1}%")) width=(format!("{width:.1}%")) height="100%" rx="2" {}
                            }
                        }
                        span.took {
                            @match span {
                                Some(_) if !state.failures.is_empty() => "failed",
                                Some((start, end)) => (in_brief(between(start, end))),
                                None if record.phase.is_in_flight() => "waiting",
                                None => "not run",
                            }
                        }
                    }
                    @for note in notes.iter().take(MOST_NOTES) { span.note { (note) } }
                    @if notes.len() > MOST_NOTES { span.note { "and " (notes.len() - MOST_NOTES) " more" } }
                }
            }
        }
    }
}
