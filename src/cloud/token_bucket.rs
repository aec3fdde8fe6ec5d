//! Allows a burst, and after that a steady rate.

use std::time::Duration;

use crate::clock::{Time, between};

pub struct TokenBucket {
    burst: f64,
    /// In which one token comes back.
    interval: Duration,
    tokens: f64,
    counted_at: Time,
}

impl TokenBucket {
    pub fn full(burst: u32, interval: Duration, now: Time) -> Self {
        Self { burst: burst.into(), interval, tokens: burst.into(), counted_at: now }
    }

    /// Takes a token if that leaves `reserved` for others, or else says how long that will take.
    pub fn take(&mut self, reserved: usize, now: Time) -> Result<(), Duration> {
        let refill = between(self.counted_at, now).div_duration_f64(self.interval);
        self.tokens = self.tokens.max(self.burst.min(self.tokens + refill));
        self.counted_at = now;
        let lacking = reserved as f64 + 1.0 - self.tokens;
        if lacking > 0.0 {
            return Err(self.interval.mul_f64(lacking));
        }
        self.tokens -= 1.0;
        Ok(())
    }

    /// Adds tokens, also beyond the burst, until there are `most`.
    pub fn add(&mut self, tokens: u32, most: usize) {
        self.tokens = self.tokens.max((self.tokens + f64::from(tokens)).min(most as f64));
    }
}
