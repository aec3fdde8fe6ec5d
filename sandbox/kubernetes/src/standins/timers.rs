//! The delays that the stand-ins imitate.

use std::collections::HashMap;
use std::time::Duration;

use chrono::{DateTime, Utc};
use tokio::time::Instant;

/// Not divided by the speed: a failure needs real time to clear.
const RETRY: Duration = Duration::from_millis(500);
const SHORTEST_POLL: Duration = Duration::from_millis(100);
const LONGEST: Duration = Duration::from_secs(86_400);

pub struct Timers {
    speed: f64,
    /// When each wait ends. A wait that a pass does not ask about again is forgotten.
    earlier: HashMap<String, Instant>,
    asked: HashMap<String, Instant>,
    next: Option<Instant>,
}

impl Timers {
    pub fn new(speed: f64) -> Self {
        Self { speed, earlier: HashMap::new(), asked: HashMap::new(), next: None }
    }

    /// Whether `delay` has passed since passes began to ask about `key`.
    pub fn after(&mut self, key: String, delay: Duration) -> bool {
        let now = Instant::now();
        let due = self.earlier.get(&key).copied().unwrap_or(now + self.scaled(delay));
        self.asked.insert(key, due);
        if due > now {
            self.wake_at(due);
        }
        due <= now
    }

    /// Whether `delay` has passed since `start`, even while the sandbox was not running.
    pub fn since(&mut self, start: DateTime<Utc>, delay: Duration) -> bool {
        let left =
            self.scaled(delay).saturating_sub((Utc::now() - start).to_std().unwrap_or_default());
        if !left.is_zero() {
            self.wake_at(Instant::now() + left);
        }
        left.is_zero()
    }

    /// Whether the last pass asked about `key`.
    pub fn knows(&self, key: &str) -> bool {
        self.earlier.contains_key(key)
    }

    /// True when first asked about `key`, and then once in each `period` of real time.
    pub fn every(&mut self, key: String, period: Duration) -> bool {
        let now = Instant::now();
        let waiting =
            self.asked.get(&key).or(self.earlier.get(&key)).copied().filter(|due| *due > now);
        let due = waiting.unwrap_or(now + period);
        self.asked.insert(key, due);
        self.wake_at(due);
        waiting.is_none()
    }

    /// Asks for another pass, to look at something that sends no notice.
    pub fn poll(&mut self, delay: Duration) {
        self.wake_at(Instant::now() + self.scaled(delay).max(SHORTEST_POLL));
    }

    pub fn retry(&mut self) {
        self.wake_at(Instant::now() + RETRY);
    }

    /// When the next pass is due, if no change comes first.
    pub fn finish_pass(&mut self) -> Option<Instant> {
        self.earlier = std::mem::take(&mut self.asked);
        self.next.take()
    }

    fn scaled(&self, delay: Duration) -> Duration {
        Duration::try_from_secs_f64(delay.as_secs_f64() / self.speed)
            .map_or(LONGEST, |scaled| scaled.min(LONGEST))
    }

    fn wake_at(&mut self, due: Instant) {
        self.next = Some(self.next.map_or(due, |next| next.min(due)));
    }
}
