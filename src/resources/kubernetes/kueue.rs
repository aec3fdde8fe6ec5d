//! Kueue's names, and how to read its queues and workloads.

use std::collections::BTreeMap;

use serde_json::Value;

use super::manifest::{holding, items};
use crate::spec::quantity_value;

pub const API_VERSIONS: &[&str] = &["kueue.x-k8s.io/v1beta2", "kueue.x-k8s.io/v1beta1"];
pub const QUEUE_LABEL: &str = "kueue.x-k8s.io/queue-name";
pub const PRIORITY_LABEL: &str = "kueue.x-k8s.io/priority-class";
pub const ADMISSION_GATE: &str = "kueue.x-k8s.io/admission";
pub const NAMESPACE: &str = "kueue-system";
pub const CONTROLLER: &str = "kueue-controller-manager";

/// Whether Kueue's words say that a queue works, and is merely full.
pub fn is_for_lack_of_room(reason: &str) -> bool {
    let words = [
        "insufficient unused quota",
        "Preempted to accommodate",
        "to be in PodsReady",
        "doesn't allow to fit",
    ];
    words.iter().any(|phrase| reason.contains(phrase))
}

/// Whether Kueue holds this pod back.
pub fn is_gated(pod: &Value) -> bool {
    items(pod, "/spec/schedulingGates").any(|gate| gate["name"] == ADMISSION_GATE)
}

pub fn is_finished(workload: &Value) -> bool {
    holding(workload, "Finished").is_some()
}

/// A ClusterQueue is written for the newest API version, and `v1beta1` has another name for its cohort.
pub fn respell(manifest: &mut Value, api_version: &str) {
    let spec = manifest.get_mut("spec").and_then(Value::as_object_mut);
    if let Some(spec) = spec.filter(|_| api_version == "kueue.x-k8s.io/v1beta1")
        && let Some(cohort) = spec.remove("cohortName")
    {
        spec.insert("cohort".to_owned(), cohort);
    }
}

/// A flavour, and a resource of it.
pub type QuotaKey<'a> = (&'a str, &'a str);

fn amount(quantity: &Value) -> f64 {
    quantity.as_f64().or_else(|| quantity_value(quantity.as_str()?)).unwrap_or(0.0)
}

pub fn quotas(queue: &Value) -> BTreeMap<QuotaKey<'_>, f64> {
    let flavors = items(queue, "/spec/resourceGroups").flat_map(|group| items(group, "/flavors"));
    let all = flavors.flat_map(|flavor| {
        items(flavor, "/resources").filter_map(move |resource| {
            let key = (flavor["name"].as_str()?, resource["name"].as_str()?);
            Some((key, amount(&resource["nominalQuota"])))
        })
    });
    all.collect()
}

/// The quotas of a ClusterQueue that `desired` lowers, each with what is left of it.
pub fn cut_quotas<'a>(live: &Value, desired: &'a Value) -> BTreeMap<QuotaKey<'a>, f64> {
    let before = quotas(live);
    let is_cut = |(key, after): &(QuotaKey, f64)| {
        before.iter().any(|(earlier, before)| earlier == key && after < before)
    };
    quotas(desired).into_iter().filter(is_cut).collect()
}

/// The quota that a ClusterQueue's workloads hold.
pub fn reservations(queue: &Value) -> impl Iterator<Item = (QuotaKey<'_>, f64)> {
    items(queue, "/status/flavorsReservation").flat_map(|flavor| {
        items(flavor, "/resources").filter_map(move |resource| {
            Some((
                (flavor["name"].as_str()?, resource["name"].as_str()?),
                amount(&resource["total"]),
            ))
        })
    })
}

/// The quota that an admitted workload holds.
pub fn usage(workload: &Value) -> impl Iterator<Item = (QuotaKey<'_>, f64)> {
    items(workload, "/status/admission/podSetAssignments").flat_map(|set| {
        set["flavors"].as_object().into_iter().flatten().filter_map(move |(resource, flavor)| {
            Some(((flavor.as_str()?, resource.as_str()), amount(&set["resourceUsage"][resource])))
        })
    })
}
