//! Google's default rate quotas: so many reads and so many writes a minute, for each API and project.
//!
//! Other rate quotas, such as that on new service accounts, are not modelled.

use std::collections::HashMap;
use std::time::Duration;

use http::Method;

use crate::faults;
use crate::timeline::Time;
use crate::wire::Result;
use crate::world::World;

/// A quota's minute shrinks with the speed only as far as a client's polling can.
pub const SHORTEST_WINDOW_MS: f64 = 4_000.0;
pub const WINDOW_MS: f64 = 60_000.0;

/// Reads, then writes.
const QUOTAS: [(&str, u32, u32); 5] = [
    ("cloudresourcemanager", 600, 600),
    ("compute", 1500, 1500),
    ("container", 3000, 600),
    ("iam", 6000, 600),
    ("secretmanager", 600, 600),
];

#[derive(Clone, Default)]
pub struct Counts {
    /// Every quota is refilled at once.
    refill_at: Time,
    /// By API, project and metric.
    calls: HashMap<(&'static str, String, &'static str), u32>,
}

pub fn charge(
    world: &mut World,
    api: &'static str,
    project: &str,
    method: &Method,
    path: &str,
) -> Result<()> {
    let Some((_, reads, writes)) = QUOTAS.into_iter().find(|(name, ..)| *name == api) else {
        return Ok(());
    };
    let is_read = method == Method::GET
        || path.contains(":get")
        || path.contains(":test")
        || path.ends_with("/wait");
    let (metric, limit) =
        if is_read { ("Read requests", reads) } else { ("Write requests", writes) };
    let (counts, time) = (&mut world.rate_quotas, &world.time);
    if time.now >= counts.refill_at {
        let window = (WINDOW_MS / time.speed).max(SHORTEST_WINDOW_MS);
        counts.refill_at = time.now + Duration::from_millis(window as u64);
        counts.calls.clear();
    }
    let calls = counts.calls.entry((api, project.to_owned(), metric)).or_default();
    if *calls < limit {
        *calls += 1;
        return Ok(());
    }
    let message = format!(
        "Quota exceeded for quota metric '{metric}' and limit '{metric} per minute' of service \
         '{api}.googleapis.com' for consumer 'project_number:{}'.",
        super::projects::number(project)
    );
    let mut refusal = faults::refusal(api, 429, Some(message));
    if api == "compute" {
        refusal.status = 403;
    }
    Err(refusal)
}
