//! Keeps this process's calls under Google's default rate quotas, for each API and project.
//!
//! Google's clients have no hook that can delay a call, but they ask their credentials for headers
//! before every attempt. So the credentials do the waiting, and a task-local says for which project.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use google_cloud_auth::credentials::{CacheableResource, Credentials, CredentialsProvider};
use google_cloud_auth::errors::CredentialsError;
use http::{Extensions, HeaderMap};

use super::Api;
use super::token_bucket::TokenBucket;
use crate::clock::{Clock, Time};

/// Percentages of a quota: at once, and spread over its window. The rest is for other callers.
const BURST: u32 = 20;
const STEADY: u32 = 70;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    Read,
    Write,
}

/// Calls a minute, for the APIs that get more calls the more a spec asks for.
fn quota(api: Api, access: Access) -> Option<u32> {
    Some(match (api, access) {
        (Api::Compute, _) => 1500,
        (Api::Container, Access::Read) => 3000,
        (Api::Iam, Access::Read) => 6000,
        (Api::CloudResourceManager | Api::Container | Api::Iam | Api::SecretManager, _) => 600,
        _ => return None,
    })
}

/// The lock is held while waiting, so that calls go in the order in which they came.
type Queue = Arc<tokio::sync::Mutex<TokenBucket>>;

/// A quota is for one project, API and kind of call.
type QuotaKey = (String, Api, Access);

pub struct RateQuotas {
    clock: Arc<dyn Clock>,
    window: Duration,
    /// Each with when it was last used.
    queues: Mutex<HashMap<QuotaKey, (Queue, Time)>>,
}

#[derive(Clone)]
struct Scope {
    quotas: Arc<RateQuotas>,
    project: String,
    access: Access,
}

tokio::task_local! {
    static SCOPE: Scope;
}

impl RateQuotas {
    pub fn new(clock: Arc<dyn Clock>, window: Duration) -> Self {
        Self { clock, window, queues: Mutex::default() }
    }

    /// Counts the calls that `work` makes against the quotas of `project`.
    pub fn charge<F: Future>(
        self: &Arc<Self>,
        project: &str,
        access: Access,
        work: F,
    ) -> impl Future<Output = F::Output> + use<F> {
        SCOPE.scope(Scope { quotas: self.clone(), project: project.to_owned(), access }, work)
    }

    fn queue(&self, project: String, api: Api, access: Access) -> Option<Queue> {
        let (quota, now, key) = (quota(api, access)?, self.clock.now(), (project, api, access));
        let mut queues = self.queues.lock().unwrap_or_else(PoisonError::into_inner);
        if !queues.contains_key(&key) {
            queues.retain(|_, (queue, used_at)| {
                Arc::strong_count(queue) > 1 || now < *used_at + self.window
            });
        }
        let (queue, used_at) = queues.entry(key).or_insert_with(|| {
            let interval = self.window / (quota * STEADY / 100);
            (Arc::new(TokenBucket::full(quota * BURST / 100, interval, now).into()), now)
        });
        *used_at = now;
        Some(queue.clone())
    }
}

/// Returns once there is quota for one more call to `api`.
pub(super) async fn acquire(api: Api) {
    let Ok(Scope { quotas, project, access }) = SCOPE.try_with(Scope::clone) else { return };
    let Some(queue) = quotas.queue(project, api, access) else { return };
    let mut bucket = queue.lock().await;
    while let Err(wait) = bucket.take(0, quotas.clock.now()) {
        quotas.clock.sleep(wait).await;
    }
}

#[derive(Debug)]
pub(super) struct RateLimited {
    pub api: Api,
    pub credentials: Credentials,
}

impl CredentialsProvider for RateLimited {
    async fn headers(
        &self,
        extensions: Extensions,
    ) -> Result<CacheableResource<HeaderMap>, CredentialsError> {
        acquire(self.api).await;
        self.credentials.headers(extensions).await
    }

    async fn universe_domain(&self) -> Option<String> {
        self.credentials.universe_domain().await
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;
    use crate::clock::SystemClock;

    #[tokio::test]
    async fn a_burst_is_a_fifth_of_the_quota_for_each_api_and_project() {
        let quotas = Arc::new(RateQuotas::new(Arc::new(SystemClock), Duration::from_hours(24)));
        let burst = |project, api, access| {
            let call = || tokio::task::unconstrained(quotas.charge(project, access, acquire(api)));
            (0..1000).take_while(|_| call().now_or_never().is_some()).count()
        };
        assert_eq!(burst("a", Api::Container, Access::Write), 120);
        assert_eq!(burst("a", Api::Container, Access::Write), 0);
        assert_eq!(burst("a", Api::Container, Access::Read), 600);
        assert_eq!(burst("a", Api::Iam, Access::Write), 120);
        assert_eq!(burst("b", Api::Container, Access::Write), 120);
    }
}
