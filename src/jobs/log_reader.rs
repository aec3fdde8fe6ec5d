//! Reads a job's output: from its pods, and from Cloud Logging for those that are gone.

use std::collections::HashSet;
use std::future::ready;
use std::ops::ControlFlow;
use std::time::Duration;

use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use serde_json::Value;

use super::cloud_logs::CloudLogs;
use super::error::{JobError, refused};
use super::job::{JOB_LABEL, JOB_SET_LABEL, Job, Kind, LogSource, MAIN, main_status};
use super::log_line::Line;
use super::platform::Platform;
use super::status::{self, JobStatus};
use crate::clock::{Clock, Time};
use crate::cloud::{Fault, FaultClass, LogRequest};
use crate::resources::kubernetes::manifest::text;
use crate::resources::kubernetes::user_workloads::{label, name};
use crate::stages::profiles::Profile;

/// How long Cloud Logging keeps entries by default.
const RETENTION: Duration = Duration::from_hours(30 * 24);

pub enum Update<'a> {
    Line(Line),
    Status(&'a JobStatus),
    Warning(String),
}

/// It breaks once nobody reads any more.
pub trait Listener: FnMut(Update) -> ControlFlow<()> {}
impl<T: FnMut(Update) -> ControlFlow<()>> Listener for T {}

pub struct LogReader<'a> {
    pub platform: &'a Platform,
    pub profile: &'a Profile,
    pub name: &'a str,
    /// None for all.
    pub rank: Option<u64>,
    pub clock: &'a dyn Clock,
}

pub enum Event {
    Line(Line),
    Closed { pod: String, fault: Option<Fault> },
}

fn has_output(pod: &Value) -> bool {
    ["/state/running", "/state/terminated", "/lastState/terminated"]
        .iter()
        .any(|state| main_status(pod).pointer(state).is_some())
}

/// Whether pods that printed something may have been deleted.
fn has_lost_pods(job: &Job, present: usize, expected: usize) -> bool {
    let was_evicted =
        |workload: &Value| workload.pointer("/status/schedulingStats/evictions/0").is_some();
    job.cancelled.is_some()
        || job.restarts().0 > 0
        || job.in_queue("Evicted").is_some()
        || job.workloads.iter().any(was_evicted)
        || (present < expected && status::ending(job).is_some())
}

impl<'a> LogReader<'a> {
    fn wants(&self, rank: Option<u64>) -> bool {
        self.rank.is_none_or(|only| only == rank.unwrap_or(0))
    }

    /// Those with output, by rank.
    pub fn pods<'j>(&self, job: &'j Job) -> Vec<&'j Value> {
        let own = job.log_source().label;
        let is_own =
            |pod: &Value| own.as_ref().is_none_or(|(key, value)| label(pod, key) == Some(value));
        let mut pods = Vec::from_iter(
            job.pods
                .iter()
                .filter(|pod| is_own(pod) && has_output(pod) && self.wants(job.rank_of(pod))),
        );
        pods.sort_by_key(|pod| job.rank_of(pod));
        pods
    }

    /// The output of its pods that are gone.
    pub async fn read_past(
        &self,
        job: &Job,
        listener: &mut impl Listener,
    ) -> Result<ControlFlow<()>, JobError> {
        let has_ranks = job.cancelled.is_none() && matches!(job.kind, Kind::JobSet | Kind::Job);
        if let Some(rank) = self.rank.filter(|rank| has_ranks && *rank >= job.width() as u64) {
            let remedy = format!("give --rank 0 to {}", job.width().saturating_sub(1));
            return Err(refused(format!("{} has no rank {rank}", self.name), remedy));
        }
        let present: HashSet<&str> = self.pods(job).into_iter().map(name).collect();
        if !has_lost_pods(job, present.len(), self.rank.map_or(job.width(), |_| 1)) {
            return Ok(ControlFlow::Continue(()));
        }
        match self.read_stored(&job.log_source(), &present, listener).await {
            Ok(flow) => Ok(flow.map_continue(drop)),
            Err(fault) if present.is_empty() && status::ending(job).is_some() => Err(fault.into()),
            Err(fault) => Ok(listener(Update::Warning(format!(
                "the output of pods that are gone is missing: {fault}"
            )))),
        }
    }

    /// The output of a job that was deleted, which only its pods' labels still tell of.
    pub async fn read_deleted(
        &self,
        listener: &mut impl Listener,
    ) -> Result<ControlFlow<()>, Fault> {
        for (key, container) in [(JOB_LABEL, Some(MAIN)), (JOB_SET_LABEL, None), ("job-name", None)]
        {
            let source = LogSource {
                label: Some((key.to_owned(), self.name.to_owned())),
                container: container.map(str::to_owned),
                hosts: None,
                since: self.clock.now() - RETENTION,
            };
            match self.read_stored(&source, &HashSet::new(), listener).await? {
                ControlFlow::Continue(0) => {}
                flow => return Ok(flow.map_continue(drop)),
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    /// Gives how many lines there were, those of other ranks and of `except` too.
    async fn read_stored(
        &self,
        source: &LogSource,
        except: &HashSet<&str>,
        listener: &mut impl Listener,
    ) -> Result<ControlFlow<(), usize>, Fault> {
        let (mut logs, mut count) =
            (CloudLogs::new(self.platform, self.profile, self.name, source, self.rank), 0);
        while let Some(lines) = logs.next_page(self.clock).await? {
            count += lines.len();
            let mut wanted = lines
                .into_iter()
                .filter(|line| self.wants(line.rank) && !except.contains(&*line.pod));
            if wanted.try_for_each(|line| listener(Update::Line(line))).is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(count))
    }

    /// What its pods have printed so far, rank by rank.
    pub async fn read_present(&self, job: &Job, listener: &mut impl Listener) -> Result<(), Fault> {
        for pod in self.pods(job) {
            let mut events = self.open(job, pod, None, false);
            while let Some(event) = events.next().await {
                let update = match event {
                    Event::Line(line) => Update::Line(line),
                    Event::Closed { fault: None, .. } => break,
                    Event::Closed { fault: Some(fault), .. }
                        if fault.class == FaultClass::Denied =>
                    {
                        return Err(fault);
                    }
                    Event::Closed { pod, fault: Some(fault) } => {
                        Update::Warning(format!("output of pod {pod} is missing: {fault}"))
                    }
                };
                if listener(update).is_break() {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    /// The lines after `since`, and then `Closed`. A node that does not answer holds up only its own stream.
    pub fn open(
        &self,
        job: &Job,
        pod: &Value,
        since: Option<Time>,
        follow: bool,
    ) -> BoxStream<'a, Event> {
        let container = text(pod, "/spec/containers/0/name").unwrap_or_default().to_owned();
        let (platform, namespace, own) =
            (self.platform, &self.profile.tenant.namespace, name(pod).to_owned());
        let lines = stream::once(async move {
            let kube =
                if follow { platform.kube_for_streams().await? } else { platform.kube().await? };
            kube.log(LogRequest { namespace, pod: &own, container: &container, follow, since })
                .await
        });
        let (pod, rank, mut time) = (name(pod).to_owned(), job.rank_of(pod), None);
        let events = lines.try_flatten().map(Some).chain(stream::iter([None])).map(move |read| {
            let Some(Ok(raw)) = read else {
                return Event::Closed { pod: pod.clone(), fault: read.and_then(Result::err) };
            };
            // The later pieces of a long line have no time.
            let stamped =
                raw.split_once(' ').and_then(|(stamp, rest)| Some((stamp.parse().ok()?, rest)));
            time = stamped.map(|(time, _)| time).or(time);
            let text = stamped.map_or(&*raw, |(_, rest)| rest).trim_end_matches('\n').to_owned();
            Event::Line(Line { pod: pod.clone(), rank, time, text })
        });
        let mut is_closed = false;
        events
            .skip_while(move |event| {
                ready(matches!(event, Event::Line(line) if since.is_some() && line.time <= since))
            })
            .take_while(move |event| {
                ready(!std::mem::replace(&mut is_closed, matches!(event, Event::Closed { .. })))
            })
            .boxed()
    }
}
