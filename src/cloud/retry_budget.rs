//! Makes all that one API of one project has refused back off together.
//!
//! A first attempt always goes out, so one resource's errors never hold up another, such as a GPU
//! pool that is to be deleted. Retries share a budget and take turns. One whose turn has not come
//! makes no call, and gets its last error again.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::token_bucket::TokenBucket;
use super::{Access, Api, Fault, FaultClass};
use crate::clock::{Clock, Time};

/// Retries at once. After them, there is one for each poll interval.
const BURST: u32 = 10;
/// Retries that a successful one earns, so that recovery takes few rounds.
const EARNED: u32 = 4;
/// What nobody asks about for this long, or for 20 polls, is forgotten. A step takes less, and the
/// engine asks at least every sixth poll. After a third of that time it holds no turn.
const MEMORY: Duration = Duration::from_secs(60);

/// What a call is about.
pub struct Target {
    pub project: String,
    /// None for a cluster's Kubernetes API.
    pub api: Option<Api>,
    pub resource: String,
}

struct Refused {
    resource: String,
    access: Access,
    /// None once it has been given its turn.
    fault: Option<Fault>,
    asked_at: Time,
}

struct Backlog {
    retries: TokenBucket,
    /// Longest refused first.
    refused: Vec<Refused>,
}

type Backlogs = HashMap<(String, Option<Api>), Backlog>;

pub struct RetryBudget {
    clock: Arc<dyn Clock>,
    poll: Duration,
    backlogs: Mutex<Backlogs>,
}

impl RetryBudget {
    pub fn new(clock: Arc<dyn Clock>, poll: Duration) -> Self {
        Self { clock, poll, backlogs: Mutex::default() }
    }

    /// Only a read waits its turn, since every write follows one.
    pub async fn attempt<T>(
        &self,
        target: &Target,
        access: Access,
        call: impl Future<Output = Result<T, Fault>>,
    ) -> Result<T, Fault> {
        if access == Access::Read {
            self.admit(target, self.clock.now())?;
        }
        let result = call.await;
        match &result {
            Ok(_) => self.note_success(target, access),
            Err(fault) => self.note_failure(target, access, fault, self.clock.now()),
        }
        result
    }

    fn backlogs(&self) -> MutexGuard<'_, Backlogs> {
        self.backlogs.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn admit(&self, target: &Target, now: Time) -> Result<(), Fault> {
        let (mut backlogs, memory) = (self.backlogs(), MEMORY.max(self.poll * 20));
        backlogs.retain(|_, backlog| {
            backlog.refused.retain(|refused| now < refused.asked_at + memory);
            !backlog.refused.is_empty()
        });
        let Some(backlog) = backlogs.get_mut(&target.backlog()) else { return Ok(()) };
        let mut ahead = 0;
        for refused in &mut backlog.refused {
            let Some(fault) = &refused.fault else { continue };
            if refused.resource == target.resource {
                refused.asked_at = now;
                backlog.retries.take(ahead, now).map_err(|_| fault.clone())?;
                refused.fault = None;
                break;
            }
            ahead += usize::from(now < refused.asked_at + memory / 3);
        }
        Ok(())
    }

    fn note_success(&self, target: &Target, access: Access) {
        let mut backlogs = self.backlogs();
        let Some(backlog) = backlogs.get_mut(&target.backlog()) else { return };
        let waiting = backlog.refused.len();
        // That it can be read says nothing of a refused write.
        backlog.refused.retain(|refused| {
            refused.resource != target.resource
                || (refused.access, access) == (Access::Write, Access::Read)
        });
        if backlog.refused.len() < waiting {
            backlog.retries.add(EARNED, waiting);
        }
    }

    fn note_failure(&self, target: &Target, access: Access, fault: &Fault, now: Time) {
        let is_retried = match fault.class {
            FaultClass::Busy | FaultClass::Transient | FaultClass::Conflict => true,
            // From a cluster, these say that something is under way or that a deploy has failed.
            FaultClass::Denied | FaultClass::Lagging => target.api.is_some(),
            _ => false,
        };
        if !is_retried {
            return;
        }
        let mut backlogs = self.backlogs();
        let backlog = backlogs.entry(target.backlog()).or_insert_with(|| Backlog {
            retries: TokenBucket::full(BURST, self.poll, now),
            refused: Vec::new(),
        });
        let (resource, fault) = (target.resource.clone(), Some(fault.clone()));
        backlog.refused.retain(|refused| refused.resource != resource);
        backlog.refused.push(Refused { resource, access, fault, asked_at: now });
    }
}

impl Target {
    fn backlog(&self) -> (String, Option<Api>) {
        (self.project.clone(), self.api)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::clock::SystemClock;

    const POLL: Duration = Duration::from_secs(3);

    fn pool(project: &str, index: usize) -> Target {
        Target { project: project.into(), api: Some(Api::Container), resource: index.to_string() }
    }

    /// The pools that got to call, when each of `pools` asks and those that are `refused` fail.
    fn round(budget: &RetryBudget, number: u32, pools: &[usize], refused: usize) -> Vec<usize> {
        let (now, busy) = (Time::UNIX_EPOCH + POLL * 5 * number, Fault::new(FaultClass::Busy, ""));
        let mut called = pools.to_vec();
        called.retain(|index| budget.admit(&pool("p", *index), now).is_ok());
        for index in &called {
            budget.note_success(&pool("p", *index), Access::Read);
            match *index < refused {
                true => budget.note_failure(&pool("p", *index), Access::Write, &busy, now),
                false => budget.note_success(&pool("p", *index), Access::Write),
            }
        }
        called
    }

    fn after_99_refusals() -> (RetryBudget, Vec<usize>) {
        let (budget, all) = (RetryBudget::new(Arc::new(SystemClock), POLL), Vec::from_iter(0..99));
        assert_eq!(round(&budget, 0, &all, 99), all);
        (budget, all)
    }

    #[test]
    fn retries_take_turns_at_one_for_each_poll_and_first_attempts_never_wait() {
        let (budget, all) = after_99_refusals();
        assert_eq!(round(&budget, 1, &all, 99), all[..10]);
        assert_eq!(round(&budget, 2, &all, 99), all[10..15]);
        assert_eq!(round(&budget, 3, &all, 99), all[15..20]);
        let now = Time::UNIX_EPOCH + POLL * 15;
        assert_eq!(budget.admit(&pool("p", 50), now).unwrap_err().class, FaultClass::Busy);
        assert!(budget.admit(&pool("p", 99), now).is_ok());
        assert!(budget.admit(&pool("other", 50), now).is_ok());
    }

    #[test]
    fn recovery_takes_few_rounds_although_the_first_in_line_still_fail() {
        let (budget, mut open) = after_99_refusals();
        for number in 1..=5 {
            let called = round(&budget, number, &open, 10);
            open.retain(|index| *index < 10 || !called.contains(index));
        }
        assert_eq!(open, Vec::from_iter(0..10));
    }

    #[test]
    fn what_nobody_asks_about_any_more_holds_no_turn() {
        let (budget, _) = after_99_refusals();
        assert_eq!(round(&budget, 2, &[98], 0), [98]);
    }
}
