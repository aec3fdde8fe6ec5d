//! The clients and limits that calls go through.

use std::sync::Arc;

use super::bundles::Bundles;
use super::{Call, Change, Observed};
use crate::clock::Clock;
use crate::cloud::{
    Access, Batches, ClusterAt, Fault, Google, Kube, Kubernetes, Policies, RateQuotas, RetryBudget,
    Target,
};
use crate::price::{Ceilings, PriceList};
use crate::settings::{Environment, SettingError, Timing};
use crate::store::{Records, Store};

#[derive(Clone)]
pub struct Provider {
    pub google: Arc<Google>,
    pub kubernetes: Arc<Kubernetes>,
    pub bundles: Arc<Bundles>,
    pub quotas: Arc<RateQuotas>,
    pub(super) policies: Arc<Policies>,
    pub prices: Arc<PriceList>,
    pub ceilings: Arc<Ceilings>,
    pub records: Records,
    pub clock: Arc<dyn Clock>,
    retries: Arc<RetryBudget>,
    pub(super) lookups: Batches<(), Result<Observed, Fault>>,
}

impl Provider {
    pub fn new(
        google: Arc<Google>,
        store: Arc<dyn Store>,
        clock: Arc<dyn Clock>,
        env: &Environment,
    ) -> Result<Self, SettingError> {
        let timing = Timing::read(env)?;
        Ok(Self {
            kubernetes: Arc::new(Kubernetes::new(google.clone(), clock.clone(), env)),
            bundles: Arc::new(Bundles::new(store.clone(), env)?),
            quotas: Arc::new(RateQuotas::new(clock.clone(), timing.quota_window)),
            prices: Arc::new(PriceList::new(google.clone(), clock.clone(), env)?),
            ceilings: Arc::new(Ceilings::read(env)?),
            policies: Arc::default(),
            records: Records::new(store),
            retries: Arc::new(RetryBudget::new(clock.clone(), timing.poll)),
            clock,
            lookups: Batches::default(),
            google,
        })
    }

    /// Makes `call` within the rate quotas and the retry budget.
    pub(super) async fn attempt<T>(
        &self,
        target: Target,
        access: Access,
        call: impl Future<Output = Result<T, Fault>>,
    ) -> Result<T, Fault> {
        let call = self.quotas.charge(&target.project, access, call);
        self.retries.attempt(&target, access, call).await
    }
}

#[derive(Clone)]
pub struct Context {
    pub provider: Provider,
    pub call: Call,
}

impl Context {
    /// False for a difference that was there at adoption, which an update must leave as it is.
    pub fn minds(&self, change: &Change) -> bool {
        self.call.left_alone.is_empty() || !self.call.left_alone.contains(&change.digest())
    }

    pub fn google(&self) -> &Google {
        &self.provider.google
    }

    pub async fn kube(&self, cluster: &ClusterAt) -> Result<Kube, Fault> {
        self.provider.kubernetes.connect(cluster, &self.call.route).await
    }
}
