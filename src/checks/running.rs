//! The work that puts off an expiry. What only stands ready, such as an idle Ray cluster, does not.

use std::collections::BTreeSet;

use futures::try_join;
use serde_json::Value;

use crate::cloud::{Fault, OrAbsent, Route};
use crate::record::Record;
use crate::resources::probe::is_probe;
use crate::resources::tenants::{self, items, list, namespace, title};
use crate::resources::{Kind, Provider};
use crate::stages::{GPU, Inputs, TPU};

pub async fn find(provider: &Provider, record: &Record) -> Result<Vec<String>, Fault> {
    let (spec, cluster) = (record.spec(), Inputs::of(record).cluster());
    if !record.inventory.contains_key(&cluster.id()) {
        return Ok(Vec::new());
    }
    let kube = provider.kubernetes.connect(&cluster, &Route::of(&spec.cluster)).await;
    let Some(kube) = kube.or_absent()? else { return Ok(Vec::new()) };
    let (workloads, jobs, rays, pods) = try_join!(
        tenants::admitted(&kube),
        list(&kube, "batch/v1", "Job", None),
        list(&kube, "ray.io/v1", "RayCluster", None),
        list(&kube, "v1", "Pod", None),
    )?;
    let is_own_ray = |it: &Value| {
        it["kind"] == "RayCluster" && spec.ray.iter().any(|ray| it["metadata"]["name"] == *ray.name)
    };
    let queued = workloads.iter().map(tenants::job_of).filter(|it| !is_own_ray(it));
    let jobs = jobs.iter().filter(|it| it["status"]["active"].as_u64() > Some(0));
    let rays = rays.iter().filter(|it| may_be_busy(it));
    let unqueued =
        jobs.chain(rays).chain(pods.iter().filter(|it| uses_accelerators(it))).map(tenants::job_of);
    // Its pools may run anyone's pods.
    let has_nodes = spec.has_nodes();
    let own: Vec<&str> =
        spec.teams.iter().map(|it| it.namespace()).chain([spec.namespace()]).collect();
    let counts = |job: &Value| {
        let is_system = ["kube-", "gke-", "gmp-"].iter().any(|it| namespace(job).starts_with(it));
        !is_probe(job) && (own.contains(&namespace(job)) || (has_nodes && !is_system))
    };
    let titles: BTreeSet<String> =
        queued.chain(unqueued).filter(counts).map(|it| title(&it)).collect();
    Ok(titles.into_iter().collect())
}

/// Kubernetes cannot see Ray's own jobs, only the workers that its autoscaler has added for them.
/// Where it cannot add any, there is no telling.
fn may_be_busy(ray: &Value) -> bool {
    items(ray, "/spec/workerGroupSpecs").any(|group| {
        let [now, min, max] =
            ["replicas", "minReplicas", "maxReplicas"].map(|it| group[it].as_u64().unwrap_or(0));
        now > min || (min > 0 && min == max)
    })
}

fn uses_accelerators(pod: &Value) -> bool {
    let asks =
        |it: &Value| [GPU, TPU].iter().any(|name| !it["resources"]["limits"][name].is_null());
    pod["status"]["phase"] == "Running"
        && pod["metadata"]["labels"]["ray.io/cluster"].is_null()
        && items(pod, "/spec/containers").any(asks)
}
