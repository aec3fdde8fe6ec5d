//! ValidatingAdmissionPolicies, and the CEL that several of them share.

use serde_json::json;

use super::pods::{GPU, TPU};
use crate::resources::Desired;
use crate::resources::kubernetes::k8s;
use crate::stages::Inputs;

/// An API group, its resources with spaces between them, and likewise the operations.
pub type Watched = (&'static str, &'static str, &'static str);

/// Pods, and the kinds of job that have templates of them.
pub const fn jobs(operations: &'static str) -> [Watched; 4] {
    [
        ("", "pods", operations),
        ("batch", "jobs", operations),
        ("jobset.x-k8s.io", "jobsets", operations),
        ("ray.io", "rayclusters rayjobs", operations),
    ]
}

/// For those: `pods`, a list of each pod's `spec` and `count`.
pub fn pod_variables() -> Vec<(&'static str, String)> {
    let pod = |spec: &str, count: &str| format!("{{'spec': dyn({spec}), 'count': dyn({count})}}");
    let of_job = |job: &str, replicas: &str| {
        pod(
            &format!("{job}.spec.template.spec"),
            &format!("{job}.spec.?parallelism.orValue(1) * {replicas}"),
        )
    };
    let ray = "request.kind.kind == 'RayCluster' ? [object.spec] : \
               request.kind.kind == 'RayJob' && has(object.spec.rayClusterSpec) ? [object.spec.rayClusterSpec] : []";
    let pods = format!(
        "request.kind.kind == 'Pod' ? [{}] : request.kind.kind == 'Job' ? [{}] : \
         request.kind.kind == 'JobSet' ? object.spec.?replicatedJobs.orValue([]).map(job, {}) : \
         size(variables.ray) == 0 ? [] : \
         ([variables.ray[0].headGroupSpec] + variables.ray[0].?workerGroupSpecs.orValue([])).map(group, {})",
        pod("object.spec", "1"),
        of_job("object", "1"),
        of_job("job.template", "job.?replicas.orValue(1)"),
        pod("group.template.spec", "1"),
    );
    vec![("ray", ray.to_owned()), ("pods", pods)]
}

/// What the containers of the pod with this `spec` ask for together. A limit alone counts as a request.
pub fn requested(spec: &str, resource: &str) -> String {
    let amount = format!(
        "each.?resources.?requests[?'{resource}'].or(each.?resources.?limits[?'{resource}']).orValue(dyn(0))"
    );
    format!("{spec}.containers.map(each, quantity(string({amount})).asApproximateFloat()).sum()")
}

pub fn asks_for_accelerators(spec: &str) -> String {
    let limit =
        |resource| format!("string(each.?resources.?limits[?'{resource}'].orValue(dyn(0))) != '0'");
    format!(
        "({spec}.containers + {spec}.?initContainers.orValue([])).exists(each, {} || {})",
        limit(GPU),
        limit(TPU)
    )
}

/// JSON spells strings, and lists and maps of them, as CEL does.
pub fn literal(value: impl serde::Serialize) -> String {
    json!(value).to_string()
}

pub struct Policy {
    pub name: &'static str,
    pub watches: Vec<Watched>,
    pub namespaces: Vec<k8s::LabelSelectorRequirement>,
    /// Only a request for which this holds is judged.
    pub condition: String,
    pub variables: Vec<(&'static str, String)>,
    /// What must hold, and what the caller is told otherwise.
    pub rules: Vec<(String, String)>,
}

impl Policy {
    /// With its binding.
    pub fn desired(self, inputs: &Inputs) -> [Desired; 2] {
        let name = inputs.cluster_wide_name(self.name);
        let words = |text: &str| Vec::from_iter(text.split(' ').map(str::to_owned));
        let watched = self.watches.into_iter().map(|(group, resources, operations)| {
            k8s!(NamedRuleWithOperations {
                api_groups: [group],
                api_versions: ["*"],
                resources: words(resources),
                operations: words(operations),
            })
        });
        let variables = self
            .variables
            .into_iter()
            .map(|(name, expression)| k8s!(Variable { name, expression }));
        let rules = self.rules.into_iter().map(|(expression, message)| {
            k8s!(Validation { expression, message, reason: "Forbidden" })
        });
        let spec = k8s!(ValidatingAdmissionPolicySpec {
            failure_policy: "Fail",
            match_constraints: k8s!(MatchResources {
                namespace_selector: k8s!(LabelSelector { match_expressions: self.namespaces }),
                resource_rules: Vec::from_iter(watched),
            }),
            match_conditions: [k8s!(MatchCondition {
                name: "applies",
                expression: self.condition
            })],
            variables: Vec::from_iter(variables),
            validations: Vec::from_iter(rules),
        });
        let policy = inputs.cluster_built_in(&name, k8s!(ValidatingAdmissionPolicy { spec }));
        let spec = k8s!(ValidatingAdmissionPolicyBindingSpec {
            policy_name: name.clone(),
            validation_actions: ["Deny"]
        });
        let binding =
            inputs.cluster_built_in(&name, k8s!(ValidatingAdmissionPolicyBinding { spec }));
        [binding.needs([policy.id.clone()]), policy]
    }
}
