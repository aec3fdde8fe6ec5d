//! What an existing cluster must already have, since Keelway will not change it.

use futures::future::try_join_all;
use google_cloud_container_v1::model::{Cluster, DatapathProvider};

use super::own_usage;
use crate::cloud::{Fault, Google, Route, short_name};
use crate::record::{Check, CheckResult, ExistingCluster, Failure, Record};
use crate::resources::Kind;
use crate::resources::google::cluster::is_autopilot;
use crate::resources::google::pool::LivePool;
use crate::stages::parts::addons;
use crate::stages::{Inputs, Report, fabric};

pub async fn check(google: &Google, record: &Record, report: &mut Report) {
    let (spec, inputs) = (record.spec(), Inputs::of(record));
    let at = inputs.cluster();
    report.choices.existing_cluster = None;
    if !spec.cluster.existing {
        return;
    }
    // The plan reports a cluster that is missing.
    let Some(Some(cluster)) = report.settle(&at.id(), at.get(google).await) else {
        return report.note(Check::Cluster, CheckResult::Unchecked);
    };
    report.pass(Check::Cluster);
    lacking(&inputs, &cluster)
        .into_iter()
        .for_each(|problem| report.refuse(Check::Cluster, problem));
    let is_fenced = !spec.teams.is_empty()
        || !spec.ray.is_empty()
        || spec.tensorboard.is_some()
        || spec.monitoring.grafana.is_some();
    if is_fenced && !enforces_policies(&cluster) {
        let warning = "does not enforce network policies, so any of its pods can reach Ray, TensorBoard, Grafana, and every team's pods and volumes";
        report.warn(Check::Cluster, format!("{} {warning}", at.id()));
    }
    report.choices.existing_cluster =
        report.settle(&at.id(), survey(google, record, cluster).await);
}

fn enforces_policies(cluster: &Cluster) -> bool {
    let datapath = cluster.network_config.as_ref().map(|config| &config.datapath_provider);
    datapath == Some(&DatapathProvider::AdvancedDatapath)
        || is_autopilot(cluster)
        || cluster.network_policy.as_ref().is_some_and(|policy| policy.enabled)
}

fn lacking(inputs: &Inputs, cluster: &Cluster) -> Vec<Failure> {
    let at = inputs.cluster();
    if is_autopilot(cluster) && !inputs.spec.node_pools.is_empty() {
        let reason = "it is an Autopilot cluster, which takes no pools";
        return vec![
            Failure::new(&at.id(), reason, "remove `nodePools`, or name a Standard cluster")
                .gap("Standard", "Autopilot"),
        ];
    }
    let multi_networking =
        cluster.network_config.as_ref().is_some_and(|config| config.enable_multi_networking);
    let balancing =
        cluster.addons_config.as_ref().and_then(|addons| addons.http_load_balancing.as_ref());
    let identity = cluster.workload_identity_config.as_ref();
    let no_identity = identity.is_none_or(|identity| identity.workload_pool.is_empty());
    let prerequisites = [
        (
            no_identity && inputs.spec.has_workspace(),
            "Workload Identity",
            format!("--workload-pool {}.svc.id.goog", at.project),
        ),
        (
            fabric::is_needed(inputs.spec) && !multi_networking,
            "multi-networking",
            "--enable-multi-networking".to_owned(),
        ),
        (
            balancing.is_some_and(|balancing| balancing.disabled)
                && !inputs.spec.published().is_empty(),
            "HTTP load balancing",
            "--update-addons HttpLoadBalancing=ENABLED".to_owned(),
        ),
    ];
    let update = format!(
        "gcloud container clusters update {} --location {} --project {}",
        at.name, at.location, at.project
    );
    let addons =
        addons::of(inputs.spec, inputs.is_autopilot()).into_iter().map(|(addon, is_needed)| {
            let (what, flag) = addon.names();
            (is_needed && !addon.is_on(cluster), what, flag.to_owned())
        });
    let lacking = prerequisites.into_iter().chain(addons).filter(|(lacks, ..)| *lacks);
    lacking
        .map(|(_, what, flag)| {
            Failure::new(&at.id(), format!("it lacks {what}"), format!("{update} {flag}"))
                .gap(what, "it is off")
        })
        .collect()
}

async fn survey(
    google: &Google,
    record: &Record,
    cluster: Cluster,
) -> Result<ExistingCluster, Fault> {
    let (_, endpoint) =
        Route::of(&record.spec().cluster).address(&Inputs::of(record).cluster(), &cluster)?;
    let autopilot = is_autopilot(&cluster);
    let operator =
        cluster.addons_config.and_then(|addons| addons.ray_operator_config).unwrap_or_default();
    let network = cluster.network_config.unwrap_or_default().network;
    let network_project = network.strip_prefix("projects/").and_then(|rest| rest.split('/').next());
    let others = cluster
        .node_pools
        .into_iter()
        .map(LivePool::new)
        .filter(|pool| !autopilot && !own_usage::is_own(record, pool));
    let shapes =
        others.map(|mut pool| async move { pool.count_nodes(google).await.map(|()| pool.shape()) });
    let pools = try_join_all(shapes).await?;
    Ok(ExistingCluster {
        network: short_name(&cluster.network).to_owned(),
        network_project: network_project.unwrap_or(&record.spec().project).to_owned(),
        autopilot,
        collects_ray_metrics: operator
            .ray_cluster_monitoring_config
            .is_some_and(|monitoring| monitoring.enabled),
        endpoint,
        pools,
    })
}
