//! GKE's limits on maintenance windows and exclusions.

use std::ops::Range;
use std::time::Duration;

use chrono::{Datelike, TimeDelta};
use strum::VariantArray;

use super::common::{each, unique};
use super::names::Shape;
use crate::clock::Time;
use crate::spec::findings::Findings;
use crate::spec::{
    Channel, Cluster, Exclusion, ExclusionScope, LEAST_WINDOW, Weekday, Window, path,
};

static TIME: Shape =
    Shape::new("a time of day", "^([01][0-9]|2[0-3]):[0-5][0-9]$", "write one such as 05:00");

const WINDOW: &str = "cluster.maintenance.window";
const EXCLUSIONS: &str = "cluster.maintenance.exclusions";
const DAY: Duration = Duration::from_hours(24);
/// Of the scope `no-upgrades`: how many, and how long.
const MOST_TOTAL: usize = 3;
const LONGEST_TOTAL_DAYS: i64 = 90;
/// GKE must be left this long in any period of that many days.
const LEAST_LEFT: Duration = Duration::from_hours(48);
const PERIOD_DAYS: i64 = 92;
const SCOPED: &str = "`scope: no-minor-or-node-upgrades`, which also keeps nodes running";

pub fn check(cluster: &Cluster, findings: &mut Findings) {
    TIME.check_given("cluster.maintenanceStart", &cluster.maintenance_start, findings);
    let Some(maintenance) = &cluster.maintenance else { return };
    if let Some(window) = &maintenance.window {
        self::window(cluster, window, findings);
    }
    let all = || each(EXCLUSIONS, &maintenance.exclusions);
    unique(all().map(|(at, exclusion)| (path::key(&at, "name"), &*exclusion.name)), findings);
    let total = all().filter_map(|(at, exclusion)| total_span(cluster, &at, exclusion, findings));
    let total = Vec::from_iter(total);
    if total.len() > MOST_TOTAL {
        let cause = format!("GKE allows {MOST_TOTAL} exclusions of the scope no-upgrades");
        findings.report(EXCLUSIONS, cause, format!("remove those that are over, or use {SCOPED}"));
    } else if findings.sound(WINDOW)
        && let Some(start) = too_little_left(cluster, maintenance.window.as_ref(), &total)
    {
        let cause = format!(
            "they leave GKE under 48 hours for maintenance in the {PERIOD_DAYS} days from {}",
            start.date_naive()
        );
        findings.report(
            EXCLUSIONS,
            cause,
            format!("shorten them, widen the window, or use {SCOPED}"),
        );
    }
}

fn window(cluster: &Cluster, window: &Window, findings: &mut Findings) {
    if cluster.maintenance_start.is_some() {
        let cause = "`cluster.maintenanceStart` gives a window too";
        findings.report(WINDOW, cause, "remove `cluster.maintenanceStart`");
    }
    TIME.check(&path::key(WINDOW, "start"), &window.start, findings);
    if !(LEAST_WINDOW..=DAY).contains(&window.length()) {
        let (at, cause) = (path::key(WINDOW, "duration"), "a window lasts from 4 to 24 hours");
        findings.report(&at, cause, "write from 4h to 24h, and add days for more");
    }
}

/// Checks one exclusion. Gives its times if it is sound and keeps out all upgrades.
fn total_span(
    cluster: &Cluster,
    at: &str,
    exclusion: &Exclusion,
    findings: &mut Findings,
) -> Option<Range<Time>> {
    for (key, day) in [("from", &exclusion.from), ("until", &exclusion.until)] {
        if day.date().is_none() {
            findings.report(&path::key(at, key), format!("there is no day {day}"), "correct it");
        }
    }
    let times = exclusion.times().filter(|_| findings.sound(at))?;
    let days = (times.end - times.start).num_days();
    let (key, cause, remedy) = match exclusion.scope {
        _ if days < 1 => {
            ("until", "it ends before it begins".into(), "correct one of the days".into())
        }
        ExclusionScope::NoUpgrades if days > LONGEST_TOTAL_DAYS => (
            "until",
            format!("it lasts {days} days, and GKE allows no-upgrades {LONGEST_TOTAL_DAYS}"),
            format!("shorten it, or use {SCOPED}"),
        ),
        ExclusionScope::NoUpgrades => return Some(times),
        scope if cluster.channel == Channel::None => (
            "scope",
            format!("{scope} needs a release channel"),
            "remove `scope`, or choose a `cluster.channel`".into(),
        ),
        _ => return None,
    };
    findings.report(&path::key(at, key), cause, remedy);
    None
}

/// The start of the first such period.
fn too_little_left(
    cluster: &Cluster,
    window: Option<&Window>,
    excluded: &[Range<Time>],
) -> Option<Time> {
    let on = |day: Time| {
        let weekday = Weekday::VARIANTS[day.weekday().num_days_from_monday() as usize];
        match window {
            _ if excluded.iter().any(|times| times.contains(&day)) => Duration::ZERO,
            Some(window) => window.length() * u32::from(window.starts_on(weekday)),
            None if cluster.maintenance_start.is_some() => LEAST_WINDOW,
            None => DAY,
        }
    };
    let days = |from: Time, offsets: Range<i64>| offsets.map(move |n| from + TimeDelta::days(n));
    let starts =
        excluded.iter().flat_map(|times| days(times.start, -PERIOD_DAYS..LONGEST_TOTAL_DAYS));
    starts.filter(|start| days(*start, 0..PERIOD_DAYS).map(on).sum::<Duration>() < LEAST_LEFT).min()
}
