//! Watches a job's state and its output to the end, through restarts and broken connections.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::{BoxStream, SelectAll};

use super::job::Job;
use super::listing::Snapshot;
use super::log_reader::{Event, Listener, LogReader, Update};
use super::status::JobStatus;
use crate::clock::{Time, between};
use crate::cloud::{Fault, FaultClass};
use crate::resources::kubernetes::user_workloads::name;

/// Each takes a connection.
const MOST_OPEN: usize = 64;
const LONGEST_OUTAGE: Duration = Duration::from_mins(10);
/// Once the job has ended, a log that gives nothing for this long is given up.
const LAST_WAIT: Duration = Duration::from_secs(20);
/// While nothing changes, it looks up to that many times less often.
const MOST_BACKOFF: u32 = 5;

/// How far one pod's log has been read.
#[derive(Default)]
struct Cursor {
    last: Option<Time>,
    is_open: bool,
    /// It was opened after the pod had ended, so nothing comes after what it gives.
    is_final: bool,
}

struct Follower<'a> {
    reader: &'a LogReader<'a>,
    cursors: HashMap<String, Cursor>,
    streams: SelectAll<BoxStream<'a, Event>>,
    /// When the job was last seen to go on, or to print something.
    active_at: Time,
    has_warned: bool,
}

/// Until the job has ended and its output is read. None if the listener stopped first.
pub async fn follow(
    reader: &LogReader<'_>,
    poll: Duration,
    listener: &mut impl Listener,
) -> Result<Option<JobStatus>, Fault> {
    let clock = reader.clock;
    let mut follower = Follower {
        reader,
        cursors: HashMap::new(),
        streams: SelectAll::new(),
        active_at: clock.now(),
        has_warned: false,
    };
    let (mut known, mut seen_at, mut backoff) = (None::<(Job, JobStatus)>, clock.now(), 1);
    loop {
        match look(reader, known.as_ref().map(|(job, _)| job)).await {
            Ok((job, status)) => {
                seen_at = clock.now();
                let (is_news, has_ended) =
                    (known.is_none_or(|(_, earlier)| earlier != status), status.state.has_ended());
                if is_news && !has_ended && listener(Update::Status(&status)).is_break() {
                    return Ok(None);
                }
                if follower.open_logs(&job, has_ended, listener) && has_ended {
                    return Ok(Some(status));
                }
                if is_news || !has_ended {
                    follower.active_at = seen_at;
                } else if between(follower.active_at, seen_at) > LAST_WAIT {
                    _ = listener(Update::Warning(
                        "the end of its output could not be read; try `keelway logs`".to_owned(),
                    ));
                    return Ok(Some(status));
                }
                backoff = if is_news || has_ended { 1 } else { MOST_BACKOFF.min(backoff + 1) };
                known = Some((job, status));
            }
            Err(fault)
                if matches!(fault.class, FaultClass::Transient | FaultClass::Busy)
                    && between(seen_at, clock.now()) < LONGEST_OUTAGE => {}
            Err(fault) => return Err(fault),
        }
        if follower.relay(poll * backoff, poll, listener).await?.is_break() {
            return Ok(None);
        }
    }
}

async fn look(reader: &LogReader<'_>, earlier: Option<&Job>) -> Result<(Job, JobStatus), Fault> {
    let (platform, tenant) = (reader.platform, &reader.profile.tenant);
    let snapshot = match earlier {
        Some(job) => Snapshot::read_again(platform, tenant, job).await?,
        None => Snapshot::read(platform, tenant, "").await?,
    };
    let status =
        snapshot.statuses(platform, &Vec::from_iter(snapshot.job(reader.name))).await?.pop();
    snapshot.into_job(reader.name).zip(status).ok_or_else(|| {
        Fault::new(FaultClass::NotFound, format!("{} was deleted", reader.name))
            .with_remedy("`keelway logs` reads what Cloud Logging has of its output")
    })
}

impl Follower<'_> {
    /// True if nothing is left to read.
    fn open_logs(&mut self, job: &Job, has_ended: bool, listener: &mut impl Listener) -> bool {
        let mut open = self.cursors.values().filter(|cursor| cursor.is_open).count();
        for pod in self.reader.pods(job) {
            let cursor = self.cursors.entry(name(pod).to_owned()).or_default();
            if cursor.is_open || cursor.is_final {
                continue;
            }
            if open == MOST_OPEN {
                if !std::mem::replace(&mut self.has_warned, true) {
                    _ = listener(Update::Warning(format!(
                        "{MOST_OPEN} pods are followed at once, and the others after them; `keelway logs --rank` shows any"
                    )));
                }
                break;
            }
            let is_final = has_ended
                || pod["status"]["phase"] == "Succeeded"
                || pod["status"]["phase"] == "Failed";
            (cursor.is_open, cursor.is_final, open) = (true, is_final, open + 1);
            self.streams.push(self.reader.open(job, pod, cursor.last, !is_final));
        }
        open == 0
    }

    /// Passes lines on for `time`, or for `least` if a log closes, as it does when its pod ends.
    async fn relay(
        &mut self,
        time: Duration,
        least: Duration,
        listener: &mut impl Listener,
    ) -> Result<ControlFlow<()>, Fault> {
        let clock = self.reader.clock;
        let (started, mut pause) = (clock.now(), clock.sleep(time));
        loop {
            let event = tokio::select! {
                () = &mut pause => return Ok(ControlFlow::Continue(())),
                Some(event) = self.streams.next() => event,
            };
            match event {
                Event::Line(line) => {
                    self.active_at = clock.now();
                    let cursor = self.cursors.entry(line.pod.clone()).or_default();
                    cursor.last = cursor.last.max(line.time);
                    if listener(Update::Line(line)).is_break() {
                        return Ok(ControlFlow::Break(()));
                    }
                }
                Event::Closed { fault: Some(fault), .. } if fault.class == FaultClass::Denied => {
                    return Err(fault);
                }
                Event::Closed { pod, fault } => {
                    let cursor = self.cursors.entry(pod).or_default();
                    (cursor.is_open, cursor.is_final) = (false, cursor.is_final && fault.is_none());
                    if fault.is_none() {
                        self.active_at = clock.now();
                    }
                    pause = clock.sleep_until(started + least);
                }
            }
        }
    }
}
