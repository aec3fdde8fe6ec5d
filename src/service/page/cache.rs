//! Keeps the page's slower reads, so that their cost does not grow with viewers or refreshes, and a
//! cluster that does not answer does not hold up the page.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};

use crate::clock::{Clock, Time, within};
use crate::record::{Key, Phase, Record};

const LONGEST_WAIT: Duration = Duration::from_secs(2);
/// An older value is dropped, and not shown while the next is read.
const LONGEST_KEPT: Duration = Duration::from_mins(2);

pub struct Cache<T> {
    lifetime: fn(&T) -> Duration,
    entries: Mutex<HashMap<Key, Entry<T>>>,
}

struct Entry<T> {
    started_at: Time,
    version: (u64, Phase),
    read: Shared<BoxFuture<'static, Option<Arc<T>>>>,
    previous: Option<Arc<T>>,
}

impl<T: Send + Sync + 'static> Cache<T> {
    pub fn new(lifetime: fn(&T) -> Duration) -> Self {
        Self { lifetime, entries: Mutex::default() }
    }

    /// `read` runs once the value is too old, or the record has another revision or phase. None until one has ended.
    pub async fn get(
        &self,
        record: &Record,
        clock: &dyn Clock,
        read: impl Future<Output = T> + Send + 'static,
    ) -> Option<Arc<T>> {
        let (started_at, read, previous) = {
            let mut entries = self.entries.lock().unwrap_or_else(PoisonError::into_inner);
            let now = clock.now();
            entries.retain(|_, entry| now < entry.started_at + LONGEST_KEPT);
            let old = entries.remove(&record.key());
            let ended = old.as_ref().and_then(|entry| entry.read.clone().now_or_never());
            let version = (record.latest_revision(), record.phase);
            let lifetime =
                ended.iter().flatten().map(|value| (self.lifetime)(value)).sum::<Duration>();
            let is_current =
                |entry: &Entry<T>| entry.version == version && now < entry.started_at + lifetime;
            let entry =
                old.filter(|entry| ended.is_none() || is_current(entry)).unwrap_or_else(|| Entry {
                    started_at: now,
                    version,
                    read: tokio::spawn(read).map(|value| value.ok().map(Arc::new)).boxed().shared(),
                    previous: ended.flatten(),
                });
            let parts = (entry.started_at, entry.read.clone(), entry.previous.clone());
            entries.insert(record.key(), entry);
            parts
        };
        let fresh = match read.clone().now_or_never() {
            Some(value) => value,
            None => within(clock, started_at + LONGEST_WAIT, read).await.flatten(),
        };
        fresh.or(previous)
    }
}
