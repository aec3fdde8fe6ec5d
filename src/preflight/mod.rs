//! Read-only checks before anything billable. They also make the choices that a spec leaves open.

mod budget;
mod bundles;
mod capacity;
mod existing;
mod gpu_networks;
pub mod images;
mod key;
mod kueue;
mod locality;
mod location;
mod machines;
mod manifests;
mod names;
mod network;
mod nodes;
mod org_policy;
mod own_usage;
mod permissions;
mod project;
mod quota;
mod ranges;
mod ray;
mod ray_defaults;
mod rediscovery;
mod reservations;
mod secrets;
mod secure_boot;
mod slices;
mod teams;
mod version;
mod volume_sources;
mod volumes;
mod work;
mod zones;

use async_trait::async_trait;
use futures::future::{OptionFuture, join_all};
use futures::{FutureExt, join};
use google_cloud_compute_v1::model::Subnetwork;

use crate::adopt;
use crate::cloud::Fault;
use crate::record::{Check, CheckResult, Choices, Record, Stage};
use crate::resources::Provider;
use crate::stages::Report;
pub use permissions::all_permissions;
pub use work::interruptions::{Disruption, Disturbance, Disturbed, Interruption, may_interrupt};
use work::{interruptions, running};

/// Injected into the engine, so that a simulation can stand in for it.
#[async_trait]
pub trait Checks: Send + Sync {
    /// What must hold before `stage` makes anything.
    async fn review(&self, stage: Stage, record: &Record) -> Report;

    /// What would be stopped if these went or restarted.
    async fn disruption(&self, record: &Record, disturbed: &Disturbed)
    -> Result<Disruption, Fault>;

    /// The jobs that a destroy would stop now.
    async fn running(&self, record: &Record) -> Result<Vec<String>, Fault>;

    /// Its choices, with those that the cloud shows to have been made otherwise.
    async fn rediscover(&self, record: &Record) -> Result<Choices, Fault>;
}

#[async_trait]
impl Checks for Provider {
    async fn review(&self, stage: Stage, record: &Record) -> Report {
        let mut report = Report::of(record);
        match stage {
            Stage::Apis => project::check(&self.google, record, &mut report).await,
            Stage::Preflight => {
                report.warnings.extend(record.spec().warnings());
                adopt::discover(self, record, &mut report).await;
                // An unedited spec seldom chooses anew, so its checks need not wait to hear.
                let (before, mut early) = (report.choices.clone(), report.fork());
                let is_unedited =
                    !before.machines.is_empty() && record.applied_spec() == record.spec();
                let checks = is_unedited.then(|| Box::pin(check(self, record, &mut early)));
                let choices = Box::pin(choose(self, record, &mut report));
                let (subnet, _) = join!(choices, OptionFuture::from(checks));
                ranges::check(record, subnet, &mut report);
                match is_unedited && report.choices == before {
                    true => report.choices = report.absorb(early),
                    false => Box::pin(check(self, record, &mut report)).await,
                }
            }
            _ => {}
        }
        report
    }

    async fn disruption(
        &self,
        record: &Record,
        disturbed: &Disturbed,
    ) -> Result<Disruption, Fault> {
        interruptions::find(self, record, disturbed).await
    }

    async fn running(&self, record: &Record) -> Result<Vec<String>, Fault> {
        running::find(self, record).await
    }

    async fn rediscover(&self, record: &Record) -> Result<Choices, Fault> {
        rediscovery::choices(&self.google, record).await
    }
}

/// The choices that the other checks go by. Gives the subnet, if it exists already.
async fn choose(provider: &Provider, record: &Record, report: &mut Report) -> Option<Subnetwork> {
    let google = &*provider.google;
    let [mut of_version, mut of_network, mut of_pools] = [(); 3].map(|()| report.fork());
    let pools = async {
        slices::choose(provider, record, &mut of_pools).await;
        existing::check(google, record, &mut of_pools).await;
        nodes::note(record, &mut of_pools);
        capacity::choose(google, record, &mut of_pools).await;
    };
    let (own_kueue, (), subnet, ()) = join!(
        kueue::choose(provider, record, report),
        version::choose(google, record, &mut of_version),
        network::check(google, record, &mut of_network),
        pools
    );
    let Choices { version, version_pin, upgrade_to, .. } = report.absorb(of_version);
    report.absorb(of_network);
    let choices = report.absorb(of_pools);
    let reservations_unread =
        report.results.get(&Check::Reservation) == Some(&CheckResult::Unchecked);
    report.choices =
        Choices { version, version_pin, upgrade_to, reservations_unread, own_kueue, ..choices };
    subnet
}

/// These run side by side. A new check goes into the list.
async fn check(provider: &Provider, record: &Record, report: &mut Report) {
    let google = &*provider.google;
    volumes::check(google, record, report).await;
    locality::check(record, report);
    manifests::check(record, report);
    ray::check(record, report);
    teams::check(record, report);
    macro_rules! forked {
        ($check:path, $with:expr) => {{
            let mut fork = report.fork();
            async move {
                $check($with, record, &mut fork).await;
                fork
            }
            .boxed()
        }};
    }
    let others = join_all([
        forked!(gpu_networks::check, google),
        forked!(permissions::check, google),
        forked!(org_policy::check, google),
        forked!(secure_boot::check, google),
        forked!(location::check, google),
        forked!(ray_defaults::check, provider),
        forked!(bundles::check, provider),
        forked!(secrets::check, google),
        forked!(key::check, google),
        forked!(images::check, provider),
        forked!(volume_sources::check, provider),
    ]);
    let (others, named, priced) =
        join!(others, forked!(names::check, provider), forked!(budget::check, provider));
    others.into_iter().for_each(|fork| drop(report.absorb(fork)));
    report.choices.names = report.absorb(named).names;
    report.choices.prices = report.absorb(priced).prices;
}
