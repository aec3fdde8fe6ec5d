//! The world's time: how long things take, and what is due when.

use std::collections::BTreeMap;
use std::time::Duration;

use chrono::{DateTime, SecondsFormat, Utc};
use keelway_sandbox_kubernetes::POD_START;
use serde::{Deserialize, Serialize};

use crate::api::long_running::Work;

pub type Time = DateTime<Utc>;

#[derive(Clone, Copy, Debug)]
pub enum Delay {
    EnableApis,
    ApiPropagation,
    AccountVisibility,
    Network,
    Subnetwork,
    Router,
    ComputeSetting,
    Peering,
    Repository,
    CreateCluster,
    UpdateCluster,
    UpgradeCluster,
    DeleteCluster,
    CreatePool,
    ResizePool,
    UpdatePool,
    DeletePool,
    DeleteDefaultPool,
    GkeSetting,
    CreateShare,
    DeleteShare,
    CreateLustre,
    LongestWait,
    ObjectRewrite,
    FirstRedelivery,
    LongestRedelivery,
    TaskNameReuse,
    Sweep,
    /// As long as a fault says.
    Seconds(u32),
}

impl Delay {
    /// Real-life durations, from the lower middle of the ranges that users report.
    fn seconds(self) -> u32 {
        match self {
            Self::ObjectRewrite => 1,
            Self::GkeSetting | Self::ComputeSetting | Self::FirstRedelivery => 5,
            Self::AccountVisibility | Self::Router | Self::Repository => 10,
            Self::DeleteDefaultPool => 11,
            Self::Network | Self::Subnetwork => 15,
            Self::ApiPropagation => 20,
            Self::EnableApis | Self::UpdatePool | Self::Peering => 30,
            Self::ResizePool | Self::DeletePool | Self::LongestRedelivery => 60,
            Self::CreatePool => 80,
            Self::UpdateCluster | Self::DeleteShare | Self::LongestWait => 120,
            Self::CreateShare => 180,
            Self::DeleteCluster => 240,
            Self::CreateCluster => 270,
            Self::Sweep | Self::CreateLustre => 300,
            Self::UpgradeCluster => 420,
            Self::TaskNameReuse => 3600,
            Self::Seconds(seconds) => seconds,
        }
    }

    pub fn at(self, speed: f64) -> Duration {
        Duration::from_secs(self.seconds().into()).div_f64(speed)
    }
}

/// Something that Google will do later. Each names its subject, so that it can be saved.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Job {
    EnableApis { operation: String },
    Compute { operation: String },
    Gke { cluster: String, operation: String },
    CreateShare { instance: String },
    DeleteShare { instance: String, operation: String },
    LongRunning { operation: String, work: Work },
    Deliver { id: u64 },
    FreeTaskName { task: String },
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Timeline {
    #[serde(skip)]
    pub now: Time,
    #[serde(skip)]
    pub speed: f64,
    agenda: BTreeMap<Time, Vec<Job>>,
    serial: u64,
}

impl Timeline {
    pub fn after(&self, delay: Delay) -> Time {
        self.now + delay.at(self.speed)
    }

    pub fn schedule(&mut self, delay: Delay, job: Job) {
        self.schedule_at(self.after(delay), job);
    }

    pub fn schedule_at(&mut self, time: Time, job: Job) {
        self.agenda.entry(time).or_default().push(job);
    }

    pub fn next_due(&self) -> Option<Time> {
        self.agenda.keys().next().copied()
    }

    /// Moves to the earliest jobs due by `limit` and takes them.
    pub fn take_due(&mut self, limit: Time) -> Option<Vec<Job>> {
        let due = self.agenda.first_entry().filter(|entry| *entry.key() <= limit)?;
        self.now = *due.key();
        Some(due.remove())
    }

    /// A 16-digit number that is never repeated and follows no order.
    pub fn unique(&mut self) -> u64 {
        const SPAN: u64 = 1 << 50;
        self.serial += 1;
        // Multiplying by an odd number permutes the residues of a power of two.
        SPAN + self.serial.wrapping_mul(0x9E37_79B9_7F4A_7C15) % SPAN
    }

    /// The seconds, at this speed, of the operations that can decide when a platform is ready or gone.
    pub fn durations(&self) -> BTreeMap<&'static str, f64> {
        let operations = [
            ("apiPropagation", Delay::ApiPropagation),
            ("network", Delay::Network),
            ("subnetwork", Delay::Subnetwork),
            ("createCluster", Delay::CreateCluster),
            ("deleteCluster", Delay::DeleteCluster),
            ("createPool", Delay::CreatePool),
            ("createShare", Delay::CreateShare),
            ("deleteShare", Delay::DeleteShare),
        ];
        (operations.into_iter().map(|(name, delay)| (name, delay.at(self.speed))))
            .chain([("startPod", POD_START.div_f64(self.speed))])
            .map(|(name, duration)| (name, duration.as_secs_f64()))
            .collect()
    }

    pub fn stamp(&self) -> String {
        stamp(self.now)
    }

    /// An id in the style that Compute and GKE give their operations.
    pub fn operation_id(&mut self) -> String {
        format!("operation-{}-{:x}", self.now.timestamp_millis(), self.unique())
    }
}

pub fn stamp(time: Time) -> String {
    time.to_rfc3339_opts(SecondsFormat::Millis, true)
}
