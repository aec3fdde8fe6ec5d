//! Why an admitted job's pods do not all run yet. Conditions go before events, which can be stale.

use std::collections::HashMap;

use serde_json::Value;

use super::job::{Job, Kind, time_at};
use crate::clock::Time;
use crate::resources::kubernetes::manifest::{items, text};

/// By the uid of what they are about, oldest first.
pub struct Events<'a> {
    by_object: HashMap<&'a str, Vec<&'a Value>>,
    /// Of Jobs that could not make their pods.
    refusals: Vec<&'a Value>,
}

impl<'a> Events<'a> {
    pub fn new(all: &'a [Value]) -> Self {
        let mut sorted = Vec::from_iter(all);
        sorted.sort_by_cached_key(|event| time_of(event));
        let mut by_object = HashMap::<_, Vec<_>>::new();
        for event in &sorted {
            by_object
                .entry(text(event, "/involvedObject/uid").unwrap_or_default())
                .or_default()
                .push(*event);
        }
        sorted.retain(|event| event["reason"] == "FailedCreate");
        Self { by_object, refusals: sorted }
    }

    fn latest(&self, object: &Value, reasons: &[&str]) -> Option<&'a Value> {
        let own = self.by_object.get(text(object, "/metadata/uid")?)?;
        own.iter().rfind(|event| reasons.iter().any(|reason| event["reason"] == *reason)).copied()
    }
}

fn time_of(event: &Value) -> Option<Time> {
    time_at(event, "/lastTimestamp").or(time_at(event, "/eventTime"))
}

fn message(object: &Value) -> &str {
    text(object, "/message").unwrap_or_default()
}

/// The most pressing comes first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Delay {
    Container(String),
    NoNodes(String),
    NodeOnItsWay,
    Unplaced(String),
    Starting,
}

fn delay(job: &Job, pod: &Value, events: &Events) -> Delay {
    let is_unplaced =
        |condition: &&Value| condition["type"] == "PodScheduled" && condition["status"] == "False";
    if let Some(unplaced) = items(pod, "/status/conditions").find(is_unplaced) {
        let failed = events.latest(pod, &["FailedScaleUp"]).map(message);
        return match (failed, events.latest(pod, &["TriggeredScaleUp", "NotTriggerScaleUp"])) {
            (Some(told), _) if told.contains("out of resources") => Delay::NoNodes(format!(
                "Google is out of its machines (a stockout), and GKE keeps trying: {told}"
            )),
            (Some(told), _) => {
                Delay::NoNodes(format!("GKE could not add a node, and keeps trying: {told}"))
            }
            (None, Some(event)) if event["reason"] == "TriggeredScaleUp" => Delay::NodeOnItsWay,
            (None, _) => Delay::Unplaced(format!(
                "{} has no node yet: {}",
                job.title_of(pod),
                message(unplaced)
            )),
        };
    }
    let containers =
        items(pod, "/status/initContainerStatuses").chain(items(pod, "/status/containerStatuses"));
    for container in containers {
        let (waiting, name) =
            (&container["state"]["waiting"], text(container, "/name").unwrap_or_default());
        match text(waiting, "/reason") {
            None | Some("ContainerCreating" | "PodInitializing") => {}
            Some("ErrImagePull" | "ImagePullBackOff" | "InvalidImageName") => {
                let image = text(container, "/image").unwrap_or_default();
                return Delay::Container(format!(
                    "the image {image} cannot be pulled: {}",
                    message(waiting)
                ));
            }
            Some(reason) => {
                return Delay::Container(format!(
                    "container {name} of {} cannot start: {reason} {}",
                    job.title_of(pod),
                    message(waiting)
                ));
            }
        }
    }
    // A later pull shows that the mounts and the network came right.
    match events.latest(pod, &["FailedMount", "FailedCreatePodSandBox", "Pulling", "Pulled"]) {
        Some(event) if event["type"] == "Warning" => {
            Delay::Container(format!("{} cannot start: {}", job.title_of(pod), message(event)))
        }
        _ => Delay::Starting,
    }
}

/// The autoscaler tells only some of a job's pods that it is adding nodes.
pub fn reason(job: &Job, events: &Events) -> String {
    let pending = job.live_pods().filter(|pod| pod["status"]["phase"] == "Pending");
    match pending.map(|pod| delay(job, pod, events)).min() {
        Some(Delay::Container(reason) | Delay::NoNodes(reason) | Delay::Unplaced(reason)) => reason,
        Some(Delay::NodeOnItsWay) => "a node is on its way".to_owned(),
        Some(Delay::Starting) => {
            "its pods have nodes, and are pulling images and starting".to_owned()
        }
        None => match refusal(job, events) {
            Some(event) => format!("its pods cannot be made: {}", message(event)),
            None => "its pods are being made".to_owned(),
        },
    }
}

fn refusal<'a>(job: &Job, events: &Events<'a>) -> Option<&'a Value> {
    let parts = Vec::from_iter(
        items(&job.object, "/spec/replicatedJobs")
            .filter_map(|part| Some(format!("{}-{}", job.name, text(part, "/name")?))),
    );
    let is_its = |event: &&&Value| {
        let name = text(event, "/involvedObject/name").unwrap_or_default();
        let is_part =
            || name.rsplit_once('-').is_some_and(|(part, _)| parts.iter().any(|own| own == part));
        time_of(event) >= job.created()
            && if job.kind == Kind::JobSet { is_part() } else { name == job.name }
    };
    events.refusals.iter().rfind(is_its).copied()
}
