//! Faults on request: what is in force, and how often each has fired.

mod form;
mod refusal;

use std::cell::Cell;

use serde_json::Value;

pub use form::{Effect, Fault, Lag};
pub use refusal::refusal;

use crate::api::container;
use crate::timeline::Delay;
use crate::wire::Result;
use crate::world::World;

#[derive(Clone, Default)]
pub struct Faults(Vec<Armed>);

/// It counts in cells, since most faults fire where the world is only being read.
#[derive(Clone)]
pub struct Armed {
    pub fault: Fault,
    posted: Value,
    skipped: Cell<u64>,
    /// The calls, operations or waits that it changed. For a setting, the reads of it count too.
    fired: Cell<u64>,
}

impl Armed {
    pub fn fire(&self) {
        self.fired.set(self.fired.get() + 1);
    }

    pub fn times_fired(&self) -> u64 {
        self.fired.get()
    }

    pub fn has_fired(&self) -> bool {
        self.fired.get() > 0
    }
}

pub fn add(world: &mut World, body: &[u8]) -> Result<()> {
    let (mut fault, posted) = form::read(body)?;
    if let Fault::Stockout { zone, machine_type, running_before, .. } = &mut fault {
        *running_before = world.gke.machines_running(zone, machine_type);
    }
    world.faults.0.push(Armed { fault, posted, skipped: Cell::new(0), fired: Cell::new(0) });
    container::start_upkeep(world);
    Ok(())
}

pub fn clear(world: &mut World) {
    world.faults.0.clear();
    world.iam.catch_up();
    container::end_repairs(world);
}

impl Faults {
    pub fn list(&self) -> Vec<Value> {
        let show = |armed: &Armed| {
            let mut shown = armed.posted.clone();
            shown["fired"] = armed.fired.get().into();
            shown
        };
        self.0.iter().map(show).collect()
    }

    /// Newest first, so that a later setting overrides an earlier one.
    pub fn find<'a, T>(&'a self, pick: impl Fn(&'a Fault) -> Option<T>) -> Option<(&'a Armed, T)> {
        self.0.iter().rev().find_map(|armed| Some((armed, pick(&armed.fault)?)))
    }

    /// Like `find`, for a setting that counts as fired once it is told to a caller.
    pub fn read<'a, T>(&'a self, pick: impl Fn(&'a Fault) -> Option<T>) -> Option<T> {
        let (armed, found) = self.find(pick)?;
        armed.fire();
        Some(found)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Armed> {
        self.0.iter()
    }

    /// What befalls this call. The oldest fault that is due takes it, and later ones do not see it.
    pub fn intercept(&self, api: &str, method: &str, path: &str) -> Option<Effect> {
        self.0.iter().find_map(|armed| {
            let Fault::Call(call) = &armed.fault else { return None };
            if armed.fired.get() >= call.times || !call.matches(api, method, path) {
                return None;
            }
            if armed.skipped.get() < call.skip {
                armed.skipped.set(armed.skipped.get() + 1);
                return None;
            }
            armed.fire();
            Some(call.effect.clone())
        })
    }

    /// The delay that replaces the usual one, for a wait that starts now.
    pub fn lag(&self, lag: Lag) -> Option<Delay> {
        let (armed, seconds) = self.find(|fault| match fault {
            Fault::Slow { what, seconds } if *what == lag => Some(*seconds),
            _ => None,
        })?;
        armed.fire();
        Some(Delay::Seconds(seconds))
    }

    pub fn denies(&self, permission: &str) -> bool {
        let is_it = |fault: &Fault| matches!(fault, Fault::Deny(denied) if denied == permission);
        self.read(|fault| is_it(fault).then_some(())).is_some()
    }
}
