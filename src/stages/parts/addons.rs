//! The add-ons that a spec sets or needs.

use super::volumes;
use crate::resources::google::cluster::addons::{Addon, Addons};
use crate::spec::Spec;

pub fn of(spec: &Spec, is_autopilot: bool) -> Addons {
    let set = &spec.cluster.addons;
    let others = [
        (Addon::Ray, set.ray, !spec.ray.is_empty()),
        (Addon::GcsFuse, set.gcs_fuse, !spec.storage.buckets.is_empty()),
        (Addon::Filestore, set.filestore, false),
        (Addon::ManagedPrometheus, set.managed_prometheus, spec.monitoring.grafana.is_some()),
    ];
    let others = others
        .into_iter()
        .filter_map(|(addon, set, is_needed)| Some((addon, set.or(is_needed.then_some(true))?)));
    let drivers =
        spec.storage.volumes.iter().filter_map(volumes::driver).map(|addon| (addon, true));
    drivers
        .chain(others)
        .filter(|(addon, _)| !(is_autopilot && addon.comes_with_autopilot()))
        .collect()
}
