//! When a cluster may be upgraded, and until when its version is supported.

use chrono::{Datelike, Months, NaiveDate, NaiveTime, TimeDelta};
use serde_json::json;

use super::cluster_in;
use super::model::{Cluster, MaintenancePolicy, OperationType, RecurringWindow, TimeWindow};
use super::operations::{self, Change};
use crate::catalog::versions::{self, Channel};
use crate::timeline::{Delay, Time};
use crate::wire::{Call, Code, Reply, Result, message, reply, require};
use crate::world::World;

const DAYS: [&str; 7] = ["MO", "TU", "WE", "TH", "FR", "SA", "SU"];

message! {
    SetRequest { name: String, maintenance_policy: MaintenancePolicy }
}

/// Checks a cluster's policy, and gives it its duration and version.
pub fn complete(cluster: &mut Cluster) -> Result<()> {
    check_exclusions(cluster)?;
    let policy = &mut cluster.maintenance_policy;
    if let Some(RecurringWindow { window, recurrence }) = &policy.window.recurring_window {
        require!(
            policy.window.daily_maintenance_window.is_none(),
            "A policy has one form of window."
        );
        require!(
            window.end_time - window.start_time >= TimeDelta::hours(4),
            "A window must last at least 4 hours."
        );
        let days = recurrence.strip_prefix("FREQ=WEEKLY;BYDAY=");
        require!(
            recurrence == "FREQ=DAILY"
                || days.is_some_and(|days| days.split(',').all(|day| DAYS.contains(&day))),
            "The sandbox takes only FREQ=DAILY and FREQ=WEEKLY;BYDAY=..., not {recurrence:?}."
        );
    }
    if let Some(daily) = &mut policy.window.daily_maintenance_window {
        let start = &daily.start_time;
        require!(
            NaiveTime::parse_from_str(start, "%H:%M").is_ok(),
            "The maintenance window's start time {start:?} must have the form HH:MM."
        );
        daily.duration = "PT4H0M0S".into();
    }
    let hash = crc32c::crc32c(json!(policy.window).to_string().as_bytes());
    policy.resource_version = format!("{hash:08x}");
    Ok(())
}

fn check_exclusions(cluster: &Cluster) -> Result<()> {
    let window = &cluster.maintenance_policy.window;
    require!(
        window.maintenance_exclusions.len() <= 20,
        "A cluster has at most 20 maintenance exclusions."
    );
    let mut total = Vec::new();
    for (name, TimeWindow { start_time, end_time, maintenance_exclusion_options }) in
        &window.maintenance_exclusions
    {
        require!(start_time < end_time, "Exclusion {name} must end after it starts.");
        if maintenance_exclusion_options.clone().unwrap_or_default() == Default::default() {
            require!(
                *end_time - *start_time <= TimeDelta::days(90),
                "Exclusion {name} is longer than 90 days."
            );
            total.push(*start_time..*end_time);
        } else {
            require!(
                cluster.channel() != Channel::Unspecified,
                "The scope of exclusion {name} needs a release channel."
            );
        }
    }
    require!(total.len() <= 3, "A cluster has at most 3 exclusions of the scope NO_UPGRADES.");
    let open_hours = |day: Time| match &window.recurring_window {
        _ if total.iter().any(|times| times.contains(&day)) => 0,
        Some(RecurringWindow { window, recurrence }) => {
            let name = DAYS[day.weekday().num_days_from_monday() as usize];
            let applies =
                recurrence.split_once("BYDAY=").is_none_or(|(_, days)| days.contains(name));
            (window.end_time - window.start_time).num_hours() * i64::from(applies)
        }
        None if window.daily_maintenance_window.is_some() => 4,
        None => 24,
    };
    for times in &total {
        for first in -92..90 {
            let hours: i64 =
                (first..first + 92).map(|day| open_hours(times.start + TimeDelta::days(day))).sum();
            require!(
                hours >= 48,
                "The maintenance policy must allow 48 hours of maintenance in any 92 days."
            );
        }
    }
    Ok(())
}

/// The days are samples: each minor version has four months more than the one before.
pub fn upgrade_info(world: &mut World, call: &mut Call) -> Result<Reply> {
    let minor =
        versions::numbers(&world.gke.cluster(&cluster_in(call))?.resource.current_master_version).0;
    let day = |more: u32| {
        let months = Months::new(4 * minor.saturating_sub(33) + more);
        NaiveDate::from_ymd_opt(2026, 8, 3).and_then(|first| first.checked_add_months(months))
    };
    reply(
        json!({"endOfStandardSupportTimestamp": day(0), "endOfExtendedSupportTimestamp": day(10)}),
    )
}

pub fn set_policy(world: &mut World, call: &mut Call) -> Result<Reply> {
    let name = cluster_in(call);
    let maintenance_policy = call.json::<SetRequest>()?.maintenance_policy;
    let stored = world.gke.cluster(&name)?;
    operations::require_idle(stored, None)?;
    let given = &maintenance_policy.resource_version;
    if !given.is_empty() && *given != stored.resource.maintenance_policy.resource_version {
        return Err(Code::FailedPrecondition
            .because("The maintenance policy's resourceVersion is not the current one."));
    }
    let mut cluster = Cluster { maintenance_policy, ..stored.resource.clone() };
    complete(&mut cluster)?;
    let change = Change::UpdateCluster(Box::new(cluster));
    operations::start(world, &name, OperationType::SetMaintenancePolicy, Delay::GkeSetting, change)
}
