//! Why Kueue has not admitted a job.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::Value;

use super::job::{Job, time_at};
use crate::resources::kubernetes::kueue::{self, QuotaKey};
use crate::resources::kubernetes::manifest::{holding, items, text};
use crate::resources::kubernetes::user_workloads::name;

const MOST_NAMED: usize = 3;

/// The queues of one namespace.
pub struct Queues<'a> {
    /// By Workload.
    places: HashMap<&'a str, Place<'a>>,
    holders: BTreeMap<QuotaKey<'a>, BTreeSet<&'a str>>,
}

struct Place<'a> {
    number: usize,
    /// Kueue says nothing to one behind an equal Workload, so this may be what that one was told.
    told: &'a str,
}

fn told(workload: &Value) -> Option<&str> {
    let mut conditions = items(workload, "/status/conditions");
    text(conditions.find(|condition| condition["type"] == "QuotaReserved")?, "/message")
}

/// From "insufficient unused quota for RESOURCE in flavor FLAVOR, 2 more needed".
fn shortages(told: &str) -> impl Iterator<Item = QuotaKey<'_>> {
    told.split("insufficient unused quota for ").skip(1).filter_map(|rest| {
        let (resource, rest) = rest.split_once(" in flavor ")?;
        Some((rest.split([',', ' ']).next()?, resource))
    })
}

impl<'a> Queues<'a> {
    /// `others` are the other tenants, each with its ClusterQueue.
    pub fn new(jobs: &'a [Job], others: &'a [(String, Value)]) -> Self {
        let (mut waiting, mut holders) = (Vec::new(), BTreeMap::<_, BTreeSet<_>>::new());
        for (job, workload) in
            jobs.iter().flat_map(|job| job.workloads.iter().map(move |workload| (job, workload)))
        {
            if kueue::is_finished(workload) || workload["spec"]["active"] == false {
                continue;
            }
            waiting.extend(holding(workload, "QuotaReserved").is_none().then_some(workload));
            for (key, _) in kueue::usage(workload).filter(|(_, amount)| *amount > 0.0) {
                holders.entry(key).or_default().insert(&*job.name);
            }
        }
        for (tenant, queue) in others {
            for (key, _) in kueue::reservations(queue).filter(|(_, amount)| *amount > 0.0) {
                holders.entry(key).or_default().insert(tenant);
            }
        }
        waiting.sort_by_cached_key(|workload| {
            (
                Reverse(workload["spec"]["priority"].as_i64().unwrap_or(0)),
                time_at(workload, "/metadata/creationTimestamp"),
            )
        });
        let (mut places, mut lines, mut of_equals) =
            (HashMap::new(), HashMap::new(), HashMap::new());
        let shape = |workload: &Value| {
            let size = |set: &Value| {
                format!("{}{}", set["count"], set["template"]["spec"]["containers"][0]["resources"])
            };
            String::from_iter(items(workload, "/spec/podSets").map(size))
        };
        of_equals
            .extend(waiting.iter().filter_map(|workload| Some((shape(workload), told(workload)?))));
        for workload in waiting {
            // A team's two LocalQueues feed one ClusterQueue, and only that for topology is another.
            let is_by_topology =
                text(workload, "/spec/queueName").is_some_and(|queue| queue.contains("topology"));
            let number = lines.entry(is_by_topology).and_modify(|number| *number += 1).or_insert(1);
            let told = told(workload)
                .or_else(|| of_equals.get(&shape(workload)).copied())
                .unwrap_or_default();
            places.insert(name(workload), Place { number: *number, told });
        }
        Self { places, holders }
    }

    pub fn reason(&self, job: &Job) -> String {
        let Some(workload) = job.workloads.first() else { return String::new() };
        let stopped = job.in_queue("Evicted").map(|evicted| match text(evicted, "/reason") {
            Some("Preempted") => "it was preempted".to_owned(),
            Some("PodsReadyTimeout") => "its pods did not start in time".to_owned(),
            _ => format!("Kueue stopped it ({})", text(evicted, "/message").unwrap_or_default()),
        });
        match (self.places.get(name(workload)), stopped) {
            (Some(place), None) => {
                format!("it is number {} in line{}", place.number, self.obstacle(place.told))
            }
            (Some(place), Some(stopped)) => format!(
                "{stopped}, and it is number {} in line{}",
                place.number,
                self.obstacle(place.told)
            ),
            (None, Some(stopped)) => format!("{stopped}, and its pods are stopping"),
            (None, None) => {
                let checks = items(workload, "/status/admissionChecks")
                    .filter_map(|check| text(check, "/message"));
                let news = checks
                    .filter(|message| !message.is_empty())
                    .map(|message| format!(": {message}"));
                format!(
                    "it has its quota, and waits for GKE to get all its nodes{}",
                    String::from_iter(news)
                )
            }
        }
    }

    fn obstacle(&self, told: &str) -> String {
        let holders =
            shortages(told).filter_map(|key| self.holders.iter().find(|(held, _)| **held == key));
        // One more than is named shows that there are more.
        let some = holders.flat_map(|(_, names)| names.iter().take(MOST_NAMED + 1).copied());
        let names = Vec::from_iter(BTreeSet::from_iter(some));
        match &names[..] {
            [] if told.is_empty() || told.starts_with("Preempted") => String::new(),
            [] => format!(", and Kueue says: {told}"),
            names if names.len() > MOST_NAMED => {
                format!("; the quota is held by {} and others", names[..MOST_NAMED].join(", "))
            }
            names => format!("; the quota is held by {}", names.join(" and ")),
        }
    }
}
