//! Warns of what a running Ray cluster lacks and a new one would have, where that matters.

use super::ray::after_worst_fallback;
use crate::cloud::{Fault, Route};
use crate::record::Record;
use crate::resources::kubernetes::object::ObjectKind;
use crate::resources::kubernetes::object::ray_defaults::{Deferred, as_running};
use crate::resources::{Kind, Provider};
use crate::spec::{LIBRARY_PATH, Ray};
use crate::stages::{Inputs, Report, graph, node_pools};

pub async fn check(provider: &Provider, record: &Record, report: &mut Report) {
    let choices = after_worst_fallback(&report.choices);
    let inputs = Inputs { choices: &choices, ..Inputs::of(record) };
    // Only advice, and the plan reports a cluster that cannot be read.
    report.warnings.extend(warnings(provider, &inputs).await.unwrap_or_default());
}

async fn warnings(provider: &Provider, inputs: &Inputs<'_>) -> Result<Vec<String>, Fault> {
    let mut warnings = Vec::new();
    for ray in &inputs.spec.ray {
        let tenant = inputs.of_team(ray.team.as_ref());
        let object =
            tenant.object(ObjectKind::RayCluster, Some(tenant.namespace_name()), &ray.name);
        let (id, concerns) = (object.id(), concerns(inputs, ray));
        if concerns.is_empty() || !inputs.inventory.get(&id).is_some_and(|entry| entry.was_ready) {
            continue;
        }
        let route = Route::of(&inputs.spec.cluster);
        let kube = provider.kubernetes.connect(&inputs.cluster(), &route).await?;
        let Some(live) = object.get(&kube).await? else { continue };
        let desired =
            graph(inputs).iter().find(|desired| desired.id == id).map(|found| found.config.clone());
        let Some(body) = desired.flatten() else { continue };
        let (_, deferred) = as_running(&body, &live);
        for (_, concern) in concerns.iter().filter(|(setting, _)| deferred.contains(setting)) {
            warnings.push(format!(
                "{id}: {concern}, until it is next replaced, as by an edit of its `env`"
            ));
        }
    }
    Ok(warnings)
}

/// What the lack of each setting would mean for this cluster.
fn concerns(inputs: &Inputs, ray: &Ray) -> Vec<(Deferred, String)> {
    let pools = node_pools::shapes(inputs).into_iter();
    let spot =
        pools.filter(|pool| !pool.queued && !pool.is_tainted()).find(|pool| pool.interruptible);
    let on_spot = spot.map(|pool| {
        format!("its head can still land on Spot or flex-start nodes of pool {}", pool.name)
    });
    let has_limits = !ray.head.fuse_sidecar.is_unset()
        || ray.workers.iter().any(|group| !group.fuse_sidecar.is_unset());
    let concerns = [
        (Deferred::HeadAffinity, on_spot),
        (
            Deferred::LibraryPath,
            ray.image.as_ref().map(|_| format!("its GPU workers have only the image's {LIBRARY_PATH}")),
        ),
        (
            Deferred::SidecarLimits,
            has_limits.then(|| "its pods run without their `fuseSidecar` limits".to_owned()),
        ),
        (
            Deferred::LocalSsd,
            inputs.is_autopilot().then(|| {
                "its pods need over 10Gi of storage with their sidecar, and ask for no local SSD".to_owned()
            }),
        ),
    ];
    concerns.into_iter().filter_map(|(setting, concern)| Some((setting, concern?))).collect()
}
