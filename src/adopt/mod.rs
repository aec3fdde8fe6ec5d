//! Under `--adopt`, finds what a Terraform stack built under other names than Keelway's, or built
//! although no spec asks for it. What has Keelway's own name needs no finding.
//!
//! The Compute default account and its grants are never adopted, since others may run as it.
//! An adopted A3 or NeMo cluster's nodes and jobs go on using it.

mod buckets;
mod platform;
mod ray;
mod search;
mod training;

use crate::cloud::{Fault, Route};
use crate::record::Record;
use crate::resources::{Kind, Provider};
use crate::stages::{Inputs, Report};
use search::Search;

pub async fn discover(provider: &Provider, record: &Record, report: &mut Report) {
    let asked = record.spec().kueue.as_ref().map(|kueue| &kueue.version);
    report.choices.adopted.kueue.take_if(|found| Some(&found.pin) != asked);
    let mut search = Search { provider, inputs: Inputs::of(record), report };
    if !record.adopts() {
        // Only advice, and the plan reports a cluster that cannot be read.
        return search.warn_of_twins().await.unwrap_or_default();
    }
    search.refuse_foreign_buckets(&record.place).await;
    let (id, found) = (search.inputs.cluster().id(), search.run().await);
    search.report.settle(&id, found);
}

impl Search<'_> {
    async fn run(&mut self) -> Result<(), Fault> {
        let (spec, at) = (self.inputs.spec, self.inputs.cluster());
        self.network().await?;
        if !spec.has_cluster() {
            return Ok(());
        }
        let Some(cluster) = at.get(&self.provider.google).await? else { return Ok(()) };
        let takes_cluster = spec.makes_cluster() && self.is_new(&at.id());
        if takes_cluster {
            self.cluster(&cluster).await?;
            self.dashboard().await?;
        }
        if !spec.has_workspace() {
            return Ok(());
        }
        let kube = self.provider.kubernetes.connect(&at, &Route::of(&spec.cluster)).await?;
        self.ray_application(&kube).await?;
        self.identity(&kube).await?;
        self.volumes(&kube).await?;
        if takes_cluster {
            self.kueue(&kube).await?;
            self.lodgers(&kube).await?;
        }
        Ok(())
    }
}
