//! A deployment's latest revisions.

use maud::{Markup, html};
use serde_json::Value;

use super::layout::command;
use crate::clock::to_the_minute;
use crate::record::{HistoryEntry, Record};
use crate::spec::HIDDEN;
use crate::store::{Records, StoreError};

const MOST_REVISIONS: usize = 5;
const MOST_CHANGES: usize = 4;
const LONGEST_CHANGE: usize = 240;

pub type History = Result<Vec<HistoryEntry>, StoreError>;

pub async fn read(records: Records, record: Record) -> History {
    // The oldest that is shown needs earlier ones to be compared with.
    let mut entries = HistoryEntry::all(&records.history(&record, 2 * MOST_REVISIONS).await?);
    // People put tokens in free text, and more of them may see the page than the spec.
    for change in entries.iter_mut().flat_map(|entry| &mut entry.changes) {
        let is_free_text = |part| ["env", "metadata", "manifests"].contains(&part);
        if change.field.split(['.', '[']).any(is_free_text) {
            [&mut change.from, &mut change.to].into_iter().for_each(hide);
        }
    }
    Ok(entries)
}

fn hide(value: &mut Value) {
    match value {
        Value::Null => {}
        Value::Object(fields) => fields.values_mut().for_each(hide),
        _ => *value = HIDDEN.into(),
    }
}

pub fn history(record: &Record, history: Option<&History>, flags: &str) -> Markup {
    html! {
        h3 { "History" }
        @match history {
            None => p.quiet { "It is being read." },
            Some(Err(error)) => p.warning.lines { (error) },
            Some(Ok(entries)) => {
                dl {
                    @for entry in entries.iter().rev().take(MOST_REVISIONS) {
                        dt { "Revision " (entry.revision) }
                        dd {
                            (entry.action) ", " (entry.outcome_in_words()) " "
                            span.quiet { (to_the_minute(entry.requested_at)) @if !entry.requested_by.is_empty() { ", by " (entry.requested_by) } }
                            @for change in entry.changes_in_words(MOST_CHANGES) {
                                span.note { (console::truncate_str(&change, LONGEST_CHANGE, "...")) }
                            }
                        }
                    }
                }
                @if entries.len() > MOST_REVISIONS {
                    p { "For all of them: " (command(&format!("keelway history {}{flags}", record.key()))) }
                }
            }
        }
    }
}
