//! Limits the steps that wait inside their delivery, each of which holds a request open.

use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

/// Well under the requests that an instance takes at once. Any more steps leave it to timers.
const MOST_AT_ONCE: usize = 32;

pub struct Waits {
    room: Semaphore,
    /// Ends every wait, so that each step can save and put down its lease.
    pub stop: CancellationToken,
}

impl Default for Waits {
    fn default() -> Self {
        Self { room: Semaphore::new(MOST_AT_ONCE), stop: CancellationToken::new() }
    }
}

impl Waits {
    /// None if there is no room, or the process is stopping.
    pub async fn hold<T>(&self, wait: impl Future<Output = T>) -> Option<T> {
        let _place = self.room.try_acquire().ok()?;
        self.stop.run_until_cancelled(wait).await
    }
}
