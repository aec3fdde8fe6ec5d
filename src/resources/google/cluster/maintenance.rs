//! A cluster's maintenance policy. GKE takes it whole, so what others put there is written back.

use std::collections::BTreeMap;

use chrono::{NaiveDate, NaiveTime};
use google_cloud_container_v1::model::maintenance_exclusion_options::Scope;
use google_cloud_container_v1::model::maintenance_window::Policy;
use google_cloud_container_v1::model::{self as gke, MaintenancePolicy, TimeWindow};
use google_cloud_wkt::Timestamp;
use strum::VariantArray;

use crate::clock::{Time, between, in_brief, to_the_minute};
use crate::resources::Change;
use crate::spec::{Cluster, ExclusionScope, Weekday, Window};

/// Tells the spec's exclusions from those that others added.
const PREFIX: &str = "keelway-";

fn time_window(start: Time, end: Time) -> TimeWindow {
    let stamp = |time: Time| Timestamp::clamp(time.timestamp(), 0);
    TimeWindow::new().set_start_time(stamp(start)).set_end_time(stamp(end))
}

fn time_of(stamp: Option<Timestamp>) -> Time {
    stamp.and_then(|stamp| Time::from_timestamp(stamp.seconds(), 0)).unwrap_or_default()
}

fn recurring(window: &Window) -> Option<gke::RecurringTimeWindow> {
    // Any day in the past will do, since the rule names the days.
    let start = NaiveDate::from_ymd_opt(2024, 1, 1)?;
    let start = start.and_time(NaiveTime::parse_from_str(&window.start, "%H:%M").ok()?).and_utc();
    let days = Weekday::VARIANTS.iter().filter(|day| window.starts_on(**day));
    let days = Vec::from_iter(days.map(|day| format!("{:.2}", day.to_string())));
    let recurring =
        gke::RecurringTimeWindow::new().set_window(time_window(start, start + window.length()));
    Some(recurring.set_recurrence(format!("FREQ=WEEKLY;BYDAY={}", days.join(","))))
}

/// None leaves it as it is.
fn window(spec: &Cluster) -> Option<Policy> {
    let daily = |start| {
        Policy::DailyMaintenanceWindow(
            gke::DailyMaintenanceWindow::new().set_start_time(start).into(),
        )
    };
    let weekly = || {
        Some(Policy::RecurringWindow(
            recurring(spec.maintenance.as_ref()?.window.as_ref()?)?.into(),
        ))
    };
    spec.maintenance_start.as_ref().map(daily).or_else(weekly)
}

fn window_in_words(window: &Policy) -> String {
    match window {
        Policy::DailyMaintenanceWindow(daily) => daily.start_time.clone(),
        Policy::RecurringWindow(recurring) => {
            let times = recurring.window.clone().unwrap_or_default();
            let (start, end) = (time_of(times.start_time), time_of(times.end_time));
            format!(
                "{} for {}, {}",
                start.format("%H:%M"),
                in_brief(between(start, end)),
                recurring.recurrence
            )
        }
        _ => "a window of another form".to_owned(),
    }
}

/// Those that have not ended.
fn exclusions(spec: &Cluster, now: Time) -> BTreeMap<String, TimeWindow> {
    let all = spec.maintenance.iter().flat_map(|maintenance| &maintenance.exclusions);
    let found = all.filter_map(|exclusion| {
        let times = exclusion.times().filter(|times| now < times.end)?;
        let options = gke::MaintenanceExclusionOptions::new().set_scope(match exclusion.scope {
            ExclusionScope::NoUpgrades => Scope::NoUpgrades,
            ExclusionScope::NoMinorUpgrades => Scope::NoMinorUpgrades,
            ExclusionScope::NoMinorOrNodeUpgrades => Scope::NoMinorOrNodeUpgrades,
        });
        let window = time_window(times.start, times.end).set_maintenance_exclusion_options(options);
        Some((format!("{PREFIX}{}", exclusion.name), window))
    });
    found.collect()
}

fn exclusion_in_words(window: &TimeWindow) -> String {
    let scope = window.maintenance_exclusion_options().map(|options| options.scope.clone());
    let [from, to] =
        [window.start_time, window.end_time].map(|stamp| to_the_minute(time_of(stamp)));
    format!("{} from {from} to {to}", scope.unwrap_or(Scope::NoUpgrades))
}

pub fn for_new_cluster(spec: &Cluster, now: Time) -> Option<MaintenancePolicy> {
    let policy = mended(spec, MaintenancePolicy::new(), now, |_| true);
    (policy.window != Some(Default::default())).then_some(policy)
}

fn window_change(spec: &Cluster, live: &gke::MaintenanceWindow) -> Option<Change> {
    let field =
        if spec.maintenance_start.is_some() { "maintenanceStart" } else { "maintenance.window" };
    Change::in_place(
        field,
        live.policy.as_ref().map(window_in_words),
        Some(window_in_words(&window(spec)?)),
    )
}

/// By GKE's name for the exclusion. One that has ended is no difference.
fn exclusion_changes(
    spec: &Cluster,
    live: &gke::MaintenanceWindow,
    now: Time,
) -> BTreeMap<String, Change> {
    let wanted = exclusions(spec, now);
    let change = |name: &String| {
        let has =
            live.maintenance_exclusions.get(name).filter(|window| now < time_of(window.end_time));
        let field = format!("maintenance.exclusions[{}]", name.strip_prefix(PREFIX)?);
        let change = Change::in_place(
            &field,
            has.map(exclusion_in_words),
            wanted.get(name).map(exclusion_in_words),
        )?;
        // Adding one takes nothing from a cluster that is being adopted.
        Some((name.clone(), Change { is_harmless: has.is_none(), ..change }))
    };
    wanted.keys().chain(live.maintenance_exclusions.keys()).filter_map(change).collect()
}

pub fn changes(spec: &Cluster, live: &gke::Cluster, now: Time) -> Vec<Change> {
    let live = live.maintenance_policy.clone().and_then(|policy| policy.window).unwrap_or_default();
    window_change(spec, &live)
        .into_iter()
        .chain(exclusion_changes(spec, &live, now).into_values())
        .collect()
}

/// `live`, with its resource version, after the changes that it `minds`.
pub fn mended(
    spec: &Cluster,
    live: MaintenancePolicy,
    now: Time,
    minds: impl Fn(&Change) -> bool,
) -> MaintenancePolicy {
    let (mut new, mut wanted) = (live.window.clone().unwrap_or_default(), exclusions(spec, now));
    if window_change(spec, &new).is_some_and(|change| minds(&change)) {
        new.policy = window(spec);
    }
    for (name, _) in exclusion_changes(spec, &new, now).iter().filter(|(_, change)| minds(change)) {
        new.maintenance_exclusions.remove(name);
        new.maintenance_exclusions.extend(wanted.remove_entry(name));
    }
    // They would count against GKE's limits.
    new.maintenance_exclusions
        .retain(|name, window| !name.starts_with(PREFIX) || now < time_of(window.end_time));
    live.set_window(new)
}
