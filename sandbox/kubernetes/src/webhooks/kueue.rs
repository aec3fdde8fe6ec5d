//! What Kueue's webhooks change, deny and convert.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::{Operator, Release, Webhooks};
use crate::error::aggregate;
use crate::object::Object;
use crate::quantity;

pub const IN_USE: &str = "kueue.x-k8s.io/resource-in-use";
pub const QUEUE_LABEL: &str = "kueue.x-k8s.io/queue-name";
const QUOTAS: [&str; 3] = ["nominalQuota", "borrowingLimit", "lendingLimit"];

pub const ADMISSION_GATE: &str = "kueue.x-k8s.io/admission";
const QUEUES_PODS: Release = Release(0, 16);
const HAS_DEFAULT_QUEUE: Release = Release(0, 12);

/// Work that belongs to a job which Kueue knows is that job's to queue.
fn enqueue(object: &mut Value, has_default_queue: bool, release: Release) {
    let owner = object.items("/metadata/ownerReferences").first().map(|owner| owner.text("/kind"));
    let is_own_job = match object.kind() {
        "Pod" => release >= QUEUES_PODS && owner != Some("Job"),
        "Job" | "JobSet" | "RayCluster" => !matches!(owner, Some("JobSet" | "RayJob")),
        _ => false,
    };
    if !is_own_job {
        return;
    }
    if has_default_queue && release >= HAS_DEFAULT_QUEUE && object.label(QUEUE_LABEL).is_none() {
        *object.slot("/metadata/labels").member(QUEUE_LABEL) = "default".into();
    }
    match object.kind() {
        _ if object.label(QUEUE_LABEL).is_none() => {}
        "Pod" => object.push("/spec/schedulingGates", json!({"name": ADMISSION_GATE})),
        "RayCluster" => {}
        _ => *object.slot("/spec/suspend") = true.into(),
    }
}

pub fn mutate(object: &mut Value, namespace: &str, webhooks: &Webhooks) {
    if let Some(release) = webhooks.release(Operator::Kueue) {
        enqueue(object, webhooks.default_queues().contains(namespace), release);
    }
    if !matches!(object.kind(), "ClusterQueue" | "ResourceFlavor") {
        return;
    }
    if !object.lists("/metadata/finalizers", IN_USE) {
        object.push("/metadata/finalizers", IN_USE.into());
    }
    // The real webhook decodes and encodes the object, which rewrites its quantities.
    let flavors = object
        .items_mut("/spec/resourceGroups")
        .iter_mut()
        .flat_map(|group| group.items_mut("/flavors"));
    for resource in flavors.flat_map(|flavor| flavor.items_mut("/resources")) {
        for key in QUOTAS {
            if let Some(quota) = resource.get_mut(key) {
                quantity::canonicalise(quota);
            }
        }
    }
}

pub fn validate(object: &Value, release: Release) -> Result<(), String> {
    aggregate(match object.kind() {
        "ClusterQueue" => cluster_queue(object),
        "ResourceFlavor" => flavor(object),
        "RayCluster" if object.label(QUEUE_LABEL).is_some() => ray_cluster(object, release),
        _ => Vec::new(),
    })
}

/// Moves an object between `v1beta1` and `v1beta2`.
pub fn convert(object: &mut Value, api_version: &str) {
    let (from, to) = if api_version.ends_with("/v1beta1") {
        ("cohortName", "cohort")
    } else {
        ("cohort", "cohortName")
    };
    if object.kind() == "ClusterQueue"
        && let Some(cohort) = object.get_mut("spec").and_then(|spec| spec.unset(from))
    {
        *object.slot("/spec").member(to) = cohort;
    }
    *object.member("apiVersion") = api_version.into();
}

/// Discovery for the aggregated `visibility.kueue.x-k8s.io` API.
pub fn visibility(group_version: &str) -> Value {
    let resource = |name, namespaced| json!({"name": name, "singularName": "", "namespaced": namespaced, "kind": "PendingWorkloadsSummary", "verbs": []});
    json!({
        "kind": "APIResourceList", "apiVersion": "v1", "groupVersion": group_version,
        "resources": [resource("clusterqueues", false), resource("localqueues", true)],
    })
}

fn cluster_queue(queue: &Value) -> Vec<String> {
    let mut problems = Vec::new();
    let in_cohort =
        !queue.text("/spec/cohort").is_empty() || !queue.text("/spec/cohortName").is_empty();
    let borrows = !matches!(queue.text("/spec/preemption/borrowWithinCohort/policy"), "" | "Never");
    if borrows && matches!(queue.text("/spec/preemption/reclaimWithinCohort"), "" | "Never") {
        problems.push("spec.preemption: Invalid value: reclaimWithinCohort=Never and borrowWithinCohort.Policy!=Never".into());
    }
    let (mut resources, mut flavors) = (HashSet::new(), HashSet::new());
    for (index, group) in queue.items("/spec/resourceGroups").iter().enumerate() {
        let path = format!("spec.resourceGroups[{index}]");
        let covered = group.items("/coveredResources");
        for (index, name) in covered.iter().enumerate() {
            if !resources.insert(name.text("")) {
                problems.push(format!("{path}.coveredResources[{index}]: Duplicate value: {name}"));
            }
        }
        for (index, flavor) in group.items("/flavors").iter().enumerate() {
            let path = format!("{path}.flavors[{index}]");
            if !flavors.insert(flavor.text("/name")) {
                problems.push(format!("{path}.name: Duplicate value: {}", flavor["name"]));
            }
            if flavor.items("/resources").len() != covered.len() {
                problems.push(format!("{path}.resources: Invalid value: must have the same number of resources as the coveredResources"));
            }
            for (index, (resource, name)) in
                flavor.items("/resources").iter().zip(covered).enumerate()
            {
                let path = format!("{path}.resources[{index}]");
                if resource["name"] != *name {
                    problems.push(format!(
                        "{path}.name: Invalid value: {}: must match the name in coveredResources",
                        resource["name"]
                    ));
                }
                problems.extend(quotas(&path, resource, in_cohort));
            }
        }
    }
    problems
}

fn quotas(path: &str, resource: &Value, in_cohort: bool) -> impl Iterator<Item = String> {
    QUOTAS.into_iter().filter_map(move |key| {
        let quota = resource.get(key)?;
        let rule = match quantity::parse(quota) {
            None => "must be a quantity",
            Some(..0) => "must be greater than or equal to 0",
            Some(_) if key != "nominalQuota" && !in_cohort => "must be nil when cohort is empty",
            Some(lent)
                if key == "lendingLimit" && lent > quantity::amount(&resource["nominalQuota"]) =>
            {
                "must be less than or equal to the nominalQuota"
            }
            Some(_) => return None,
        };
        Some(format!("{path}.{key}: Invalid value: {quota}: {rule}"))
    })
}

fn flavor(flavor: &Value) -> Vec<String> {
    let mut problems =
        crate::names::label_problems("spec.nodeLabels", flavor.at("/spec/nodeLabels"));
    let mut seen = HashSet::new();
    for (index, taint) in flavor.items("/spec/nodeTaints").iter().enumerate() {
        let (path, effect) = (format!("spec.nodeTaints[{index}]"), taint.text("/effect"));
        if !crate::names::is_qualified(taint.text("/key")) {
            problems.push(format!(
                "{path}.key: Invalid value: {}: must be a qualified name",
                taint["key"]
            ));
        }
        if !matches!(effect, "NoSchedule" | "PreferNoSchedule" | "NoExecute") {
            problems.push(format!("{path}.effect: Unsupported value: {effect:?}"));
        }
        if !seen.insert((taint.text("/key"), effect)) {
            problems.push(format!(
                "{path}: Duplicate value: taints must be unique by key and effect pair"
            ));
        }
    }
    for (index, toleration) in flavor.items("/spec/tolerations").iter().enumerate() {
        let rule = match (
            toleration.text("/operator"),
            toleration.text("/key"),
            toleration.text("/value"),
        ) {
            ("Exists", _, "") => continue,
            ("Exists", ..) => "value must be empty when `operator` is 'Exists'",
            (_, "", _) => "operator must be Exists when `key` is empty",
            _ => continue,
        };
        problems.push(format!("spec.tolerations[{index}].operator: Invalid value: {rule}"));
    }
    problems
}

fn ray_cluster(cluster: &Value, release: Release) -> Vec<String> {
    let mut problems = Vec::new();
    let elastic = release >= Release(0, 18)
        && cluster.annotation("kueue.x-k8s.io/elastic-job") == Some("true");
    if cluster.at("/spec/enableInTreeAutoscaling") == true && !elastic {
        problems.push(
            "spec.enableInTreeAutoscaling: Invalid value: true: a kueue managed job should only use autoscaling when workload slicing is enabled".into(),
        );
    }
    let groups = cluster.items("/spec/workerGroupSpecs");
    let (pod_sets, most) = (groups.len() + 1, if release >= Release(0, 19) { 18 } else { 8 });
    if pod_sets > most {
        problems.push(format!(
            "spec.workerGroupSpecs: Too many: {pod_sets}: must have at most {most} items"
        ));
    }
    if let Some(index) = groups.iter().position(|group| group["groupName"] == "head") {
        problems.push(format!("spec.workerGroupSpecs[{index}].groupName: Forbidden: \"head\" is reserved for the head group"));
    }
    problems
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_queued_ray_cluster_autoscales_only_as_an_elastic_job_on_a_recent_kueue() {
        let mut cluster = json!({"kind": "RayCluster", "spec": {"enableInTreeAutoscaling": true}});
        assert!(validate(&cluster, Release(0, 19)).is_ok());
        cluster["metadata"]["labels"]["kueue.x-k8s.io/queue-name"] = "q".into();
        assert!(validate(&cluster, Release(0, 19)).is_err());
        cluster["metadata"]["annotations"]["kueue.x-k8s.io/elastic-job"] = "true".into();
        assert!(validate(&cluster, Release(0, 19)).is_ok());
        assert!(validate(&cluster, Release(0, 8)).is_err());
    }

    #[test]
    fn a_flavor_lists_the_covered_resources_in_order_and_borrows_only_in_a_cohort() {
        let queue = |resources: Value| {
            let group = json!({"coveredResources": ["cpu", "memory"], "flavors": [{"name": "f", "resources": resources}]});
            validate(
                &json!({"kind": "ClusterQueue", "spec": {"resourceGroups": [group]}}),
                Release::NEWEST,
            )
        };
        let (cpu, memory) = (
            json!({"name": "cpu", "nominalQuota": 1}),
            json!({"name": "memory", "nominalQuota": "1Gi"}),
        );
        let borrower = json!({"name": "cpu", "nominalQuota": 1, "borrowingLimit": 1});
        assert_eq!(queue(json!([cpu, memory])), Ok(()));
        assert!(queue(json!([memory, cpu])).unwrap_err().contains("must match the name"));
        assert!(queue(json!([cpu])).unwrap_err().contains("same number"));
        assert!(queue(json!([borrower, memory])).unwrap_err().contains("cohort is empty"));
    }
}
