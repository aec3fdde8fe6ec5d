//! What a deployment bills now, and what its destroy kept or has yet to remove.

use maud::{Markup, html};

use super::layout::command;
use crate::record::{Class, Phase, Record, ResourceId, Retention};

pub fn billing(record: &Record, flags: &str, is_rehearsal: bool) -> Markup {
    let (cost, receipt) = (record.cost_now(), record.destroy_receipt());
    let bills = cost.hourly.is_some_and(|hourly| hourly.max > 0.0);
    let total = cost.total(is_rehearsal).filter(|_| bills);
    html! {
        div {
            @if let Some(receipt) = receipt.as_ref().filter(|receipt| !receipt.remaining.is_empty()) {
                h3 { "Not removed yet" }
                (names(&receipt.remaining))
            }
            (kept(record, flags))
            @if let Some(receipt) = receipt.filter(|receipt| !receipt.still_billing.is_empty()) {
                h3 { "Still billing" }
                dl { @for charge in &receipt.still_billing { dt { (charge.resource) } dd { (charge.what) } } }
            }
        }
        div {
            @if let Some(total) = total {
                details {
                    summary { "Billing now: " (total) "." }
                    ul {
                        @for line in &cost.lines { li { (line.resource) ", " (line.what) ": " (line.hourly) " an hour" } }
                        @for other in &cost.unpriced { li { (other.resource) ", " (other.what) ": not in the sum" } }
                    }
                }
            }
        }
    }
}

fn kept(record: &Record, flags: &str) -> Markup {
    let all = record.inventory.iter().filter(|(_, entry)| entry.class == Class::Kept);
    let those = |are_users: bool| {
        let is_users = |retention| matches!(retention, Retention::Retain | Retention::Unknown);
        let those = all.clone().filter(|(_, entry)| is_users(entry.meta.retention) == are_users);
        Vec::from_iter(those.map(|(id, _)| id))
    };
    let (own, users) = (those(false), those(true));
    html! {
        @if !own.is_empty() {
            h3 { "Kept" }
            (names(&own))
            @if record.phase == Phase::Destroyed {
                p { "To delete them: " (command(&format!("keelway destroy {} --delete-data{flags}", record.key()))) }
            }
        }
        @if !users.is_empty() {
            h3 { "Kept, and yours to remove" }
            (names(&users))
        }
    }
}

fn names(ids: &[&ResourceId]) -> Markup {
    html! { p { @for id in ids { span.label { (id) } " " } } }
}
