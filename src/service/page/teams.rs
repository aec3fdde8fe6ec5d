//! Each team's share against its use, and the jobs that wait. These come from the cluster.

use maud::{Markup, html};

use super::layout::command;
use crate::clock::Time;
use crate::jobs::{JobError, Platform, Share, TenantUse, use_by_tenant};
use crate::record::Record;
use crate::resources::Provider;

const MOST_JOBS: usize = 5;

pub struct Usage {
    read_at: Time,
    tenants: Result<Vec<TenantUse>, String>,
}

pub fn has_queues(record: &Record) -> bool {
    record.outputs.queue.is_some() && !record.is_destroy()
}

pub async fn read(provider: Provider, record: Record, now: Time) -> Usage {
    let read = async {
        Ok(use_by_tenant(&Platform::of_record(&provider, &record.as_applied()).await?).await?)
    };
    let tenants = read.await.map_err(|error| match error {
        JobError::Refused { cause, .. } => cause,
        JobError::Cloud(fault) => fault.reason,
    });
    Usage { read_at: now, tenants }
}

pub fn teams(record: &Record, usage: Option<&Usage>, flags: &str) -> Markup {
    let jobs = command(&format!("keelway jobs {}{flags}", record.key()));
    html! {
        h3 {
            "Quota in use "
            @if let Some(usage) = usage { span.quiet { "as of " (usage.read_at.format("%H:%M:%S UTC")) } }
        }
        @match usage.map(|usage| &usage.tenants) {
            None => p.quiet { "The cluster has not answered yet." },
            Some(Err(reason)) => p.warning.lines { "The cluster could not be read: " (reason) },
            Some(Ok(tenants)) => dl {
                @for tenant in tenants.iter().filter(|one| is_worth_showing(one, tenants.len())) { (row(tenant)) }
            },
        }
        p { "For all jobs: " (jobs) }
    }
}

/// Beside teams, the workspace usually has nothing.
fn is_worth_showing(one: &TenantUse, tenants: usize) -> bool {
    tenants == 1 || one.tenant.team.is_some() || !one.shares.is_empty() || !one.waiting.is_empty()
}

fn row(TenantUse { tenant, shares, waiting }: &TenantUse) -> Markup {
    html! {
        dt { (tenant.team.as_deref().unwrap_or("workspace")) }
        dd {
            @if shares.is_empty() { "It has no quota, and uses none." }
            @for one in shares { (share(one)) }
            @for job in waiting.iter().take(MOST_JOBS) {
                span.note { strong { (job.name) } " is " (job.state) ": " (job.reason) }
            }
            @if waiting.len() > MOST_JOBS { span.note { "and " (waiting.len() - MOST_JOBS) " more wait" } }
        }
    }
}

fn share(Share { pool, unit, quota, used }: &Share) -> Markup {
    let rounded = |amount: f64| (amount * 10.0).round() / 10.0;
    html! {
        label.share {
            @if let Some(quota) = quota { meter max=(quota.max(*used)) value=(used) {} " " }
            (rounded(*used))
            @if let Some(quota) = quota { " of " (rounded(*quota)) }
            " " (unit)
            @if let Some(pool) = pool { " in pool " (pool) }
            @if let Some(borrowed) = quota.map(|quota| rounded(used - quota)).filter(|over| *over > 0.0) { ", " (borrowed) " borrowed" }
        }
    }
}
