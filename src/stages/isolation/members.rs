//! What Kubernetes' `edit` role would let a member do, and a team must not.

use crate::resources::kubernetes::k8s::LabelSelectorRequirement;
use crate::resources::kubernetes::kueue::{ADMISSION_GATE, QUEUE_LABEL};
use crate::resources::mark::UID_LABEL;
use crate::stages::parts::admission::{Policy, asks_for_accelerators, jobs, pod_variables};

/// A controller or an administrator: one who may do the same in every namespace.
const IS_TRUSTED: &str = "authorizer.group(request.resource.group).resource(request.resource.resource)\
    .check(request.operation == 'UPDATE' ? 'patch' : request.operation.lowerAscii()).allowed()";

fn rule(expression: impl Into<String>, message: impl Into<String>) -> (String, String) {
    (expression.into(), message.into())
}

/// Kueue trusts what objects say of their owners, and does not guard its gates.
pub fn quota(namespaces: Vec<LabelSelectorRequirement>) -> Policy {
    let controllers = |object| {
        format!(
            "{object}.metadata.?ownerReferences.orValue([]).filter(owner, owner.?controller.orValue(false))"
        )
    };
    let gates = |spec: &str| {
        format!(
            "{spec}.?schedulingGates.orValue([]).map(gate, gate.name).filter(name, name.startsWith('kueue.x-k8s.io/'))"
        )
    };
    let is_labelled =
        |object: &str| format!("{object}.?metadata.?labels[?'{QUEUE_LABEL}'].hasValue()");
    let mut variables = pod_variables();
    variables.extend([
        ("kind", "request.kind.kind".to_owned()),
        ("isNew", "request.operation == 'CREATE'".to_owned()),
        ("isTrusted", IS_TRUSTED.to_owned()),
        ("owners", controllers("object")),
        ("oldOwners", format!("variables.isNew ? [] : {}", controllers("oldObject"))),
        (
            "asksForAccelerators",
            format!("variables.pods.exists(pod, {})", asks_for_accelerators("pod.spec")),
        ),
    ]);
    let is_owned_by = |kinds| format!("variables.owners.exists(owner, owner.kind in [{kinds}])");
    let workers = "object.spec.?workerGroupSpecs.orValue([])";
    let groups = |object| {
        format!("([{object}.spec.headGroupSpec] + {object}.spec.?workerGroupSpecs.orValue([]))")
    };
    let rules = vec![
        rule(
            format!(
                "!variables.isNew || variables.kind != 'Pod' || !variables.asksForAccelerators || '{ADMISSION_GATE}' in {} || {}",
                gates("object.spec"),
                is_owned_by("'Job', 'RayCluster'")
            ),
            format!(
                "a pod with accelerators must be queued. Run it as a Job with the label {QUEUE_LABEL}"
            ),
        ),
        rule(
            format!(
                "!variables.isNew || variables.kind in ['Pod', 'ReplicaSet'] || {} || !variables.asksForAccelerators || {} || \
                 variables.kind == 'RayCluster' && {}.all(group, !{} || {})",
                is_labelled("object"),
                is_owned_by("'JobSet', 'RayJob'"),
                groups("object"),
                asks_for_accelerators("group.template.spec"),
                is_labelled("group.template"),
            ),
            format!("work with accelerators must be queued. Give it the label {QUEUE_LABEL}"),
        ),
        rule(
            format!(
                "variables.isNew || variables.kind != 'RayCluster' || {} || {}.all(group, !{} || {} || \
                 {}.exists(old, old.template == group.template)) || variables.isTrusted",
                is_labelled("object"),
                groups("object"),
                asks_for_accelerators("group.template.spec"),
                is_labelled("group.template"),
                groups("oldObject"),
            ),
            format!(
                "a Ray group with accelerators must be queued. Give its template the label {QUEUE_LABEL}"
            ),
        ),
        rule(
            format!(
                "variables.isNew || !{} || {} || variables.isTrusted",
                is_labelled("oldObject"),
                is_labelled("object")
            ),
            "queued work cannot leave its queue. Delete it instead",
        ),
        rule(
            "variables.owners == variables.oldOwners || variables.isTrusted",
            "only a controller may say that it owns an object, since Kueue would take it as queued already. Leave out ownerReferences",
        ),
        rule(
            format!(
                "variables.isNew || variables.kind != 'Pod' || {}.all(name, name in {}) || variables.isTrusted",
                gates("oldObject.spec"),
                gates("object.spec")
            ),
            "only Kueue may take its scheduling gate off a pod. Wait for its turn",
        ),
        rule(
            format!(
                "variables.isNew || !oldObject.spec.?suspend.orValue(false) || object.spec.?suspend.orValue(false) || \
                 !({} || size(variables.oldOwners) > 0) || variables.isTrusted",
                is_labelled("oldObject")
            ),
            "only Kueue may start a queued job. Wait for its turn",
        ),
        rule(
            format!(
                "variables.oldOwners.all(owner, owner.kind == 'CronJob') || !(variables.kind in ['Job', 'RayCluster']) || object.spec == oldObject.spec || \
                 variables.kind == 'RayCluster' && (!{} || {workers}.all(group, size({}) > 0)) || variables.isTrusted",
                is_labelled("oldObject"),
                gates("group.template.spec")
            ),
            "this is part of a larger job, whose quota was counted for it as it is. Change that job",
        ),
        rule(
            "!variables.isNew || variables.pods.all(pod, pod.spec.?nodeName.orValue('') == '' && \
             !pod.spec.?priorityClassName.orValue('').startsWith('system-'))",
            "a pod may neither name its node nor take a system priority. Use a nodeSelector, and the team's priority classes",
        ),
    ];
    let mut watches = Vec::from(jobs("CREATE UPDATE"));
    watches.push(("apps", "replicasets", "CREATE UPDATE"));
    Policy { name: "quota", watches, namespaces, condition: "true".to_owned(), variables, rules }
}

/// Policies add up, so one more for egress would open the way to the shares.
pub fn network(namespaces: Vec<LabelSelectorRequirement>) -> Policy {
    let rules = vec![
        rule(
            format!(
                "request.kind.kind != 'NetworkPolicy' || oldObject == null || \
                 !oldObject.metadata.?labels[?'{UID_LABEL}'].hasValue() || variables.isTrusted"
            ),
            "this network policy keeps teams apart. Add one of your own to let more in",
        ),
        rule(
            "object == null || !has(object.spec.egress) || variables.isTrusted",
            "a team's egress is the administrator's to set. Leave out `egress`",
        ),
        rule(
            "object == null || size(object.spec.?externalIPs.orValue([])) == 0 || variables.isTrusted",
            "a Service with externalIPs would take other teams' traffic. Use a LoadBalancer, with a NetworkPolicy of your own that lets its callers in",
        ),
    ];
    Policy {
        name: "network",
        watches: vec![
            ("networking.k8s.io", "networkpolicies", "CREATE UPDATE DELETE"),
            ("", "services", "CREATE UPDATE"),
        ],
        namespaces,
        condition: "true".to_owned(),
        variables: vec![("isTrusted", IS_TRUSTED.to_owned())],
        rules,
    }
}
