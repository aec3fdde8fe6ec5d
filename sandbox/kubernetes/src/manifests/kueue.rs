//! A small Kueue release bundle, with the names and the webhooks of the real one.

use serde_json::{Value, json};

use super::crds::{Scope, crd};
use crate::resource::KUEUE_GROUP;
use crate::webhooks::Release;

const NAMESPACE: &str = "kueue-system";
const CONTROLLER: &str = "kueue-controller-manager";
const WEBHOOK_SERVICE: &str = "kueue-webhook-service";

/// The bundle for a tag such as `v0.19.2`, if Kueue could have such a release.
pub fn bundle(tag: &str) -> Option<String> {
    let release =
        Release::parse(tag).filter(|release| (Release(0, 3)..Release(0, 40)).contains(release))?;
    let versions: &[&str] =
        if release < Release(0, 15) { &["v1beta1"] } else { &["v1beta1", "v1beta2"] };
    let stored = versions.last()?;
    let mut objects =
        vec![json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}})];
    objects.extend(definitions(versions));
    objects.extend(controller(tag));
    objects.extend([
        webhooks("Mutating", "mutate", stored),
        webhooks("Validating", "validate", stored),
    ]);
    super::documents(&objects)
}

fn definitions(versions: &[&str]) -> Vec<Value> {
    let queue = "admissionChecksStrategy admissionScope fairSharing flavorFungibility namespaceSelector preemption \
                 queueingStrategy resourceGroups stopPolicy";
    let (old_queue, new_queue) =
        (format!("{queue} admissionChecks cohort"), format!("{queue} cohortName"));
    let kinds = [
        ("AdmissionCheck", Scope::Cluster, [""; 2]),
        ("ClusterQueue", Scope::Cluster, [old_queue.as_str(), new_queue.as_str()]),
        ("LocalQueue", Scope::Namespaced, ["clusterQueue fairSharing stopPolicy"; 2]),
        ("ProvisioningRequestConfig", Scope::Cluster, [""; 2]),
        ("ResourceFlavor", Scope::Cluster, ["nodeLabels nodeTaints tolerations topologyName"; 2]),
        ("Topology", Scope::Cluster, [""; 2]),
        ("Workload", Scope::Namespaced, [""; 2]),
        ("WorkloadPriorityClass", Scope::Cluster, [""; 2]),
    ];
    let define = |(kind, scope, fields): (&str, Scope, [&str; 2])| {
        let served: Vec<_> = versions.iter().copied().zip(fields).collect();
        let mut crd = crd(KUEUE_GROUP, kind, scope, &served);
        if served.len() > 1 && matches!(kind, "ClusterQueue" | "LocalQueue" | "Workload") {
            let webhook =
                json!({"conversionReviewVersions": ["v1"], "clientConfig": client("/convert")});
            crd["spec"]["conversion"] = json!({"strategy": "Webhook", "webhook": webhook});
        }
        if kind == "WorkloadPriorityClass" {
            // Its fields are beside the metadata, not in a spec.
            for version in crd["spec"]["versions"].as_array_mut().into_iter().flatten() {
                version["schema"]["openAPIV3Schema"]["properties"] =
                    json!({"value": {"type": "integer"}, "description": {"type": "string"}});
            }
        }
        crd
    };
    kinds.map(define).into()
}

fn controller(tag: &str) -> [Value; 7] {
    let named = |name: &str| json!({"name": name, "namespace": NAMESPACE});
    let labels = json!({"control-plane": "controller-manager"});
    let rbac = "rbac.authorization.k8s.io";
    let pod = json!({
        "serviceAccountName": CONTROLLER,
        "containers": [{
            "name": "manager", "image": format!("registry.k8s.io/kueue/kueue:{tag}"),
            "resources": {"requests": {"cpu": "500m", "memory": "512Mi"}},
        }],
        "volumes": [
            {"name": "cert", "secret": {"secretName": "kueue-webhook-server-cert"}},
            {"name": "manager-config", "configMap": {"name": "kueue-manager-config"}},
        ],
    });
    [
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": named(CONTROLLER)}),
        json!({
            "apiVersion": format!("{rbac}/v1"), "kind": "ClusterRole", "metadata": {"name": "kueue-manager-role"},
            "rules": [{"apiGroups": [KUEUE_GROUP], "resources": ["*"], "verbs": ["*"]}],
        }),
        json!({
            "apiVersion": format!("{rbac}/v1"), "kind": "ClusterRoleBinding",
            "metadata": {"name": "kueue-manager-rolebinding"},
            "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": "kueue-manager-role"},
            "subjects": [{"kind": "ServiceAccount", "name": CONTROLLER, "namespace": NAMESPACE}],
        }),
        json!({
            "apiVersion": "v1", "kind": "ConfigMap", "metadata": named("kueue-manager-config"),
            "data": {"controller_manager_config.yaml": "kind: Configuration"},
        }),
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": named("kueue-webhook-server-cert")}),
        json!({
            "apiVersion": "v1", "kind": "Service", "metadata": named(WEBHOOK_SERVICE),
            "spec": {"selector": labels, "ports": [{"port": 443, "protocol": "TCP", "targetPort": 9443}]},
        }),
        json!({
            "apiVersion": "apps/v1", "kind": "Deployment", "metadata": named(CONTROLLER),
            "spec": {
                "replicas": 1, "selector": {"matchLabels": labels},
                "template": {"metadata": {"labels": labels}, "spec": pod},
            },
        }),
    ]
}

fn webhooks(phase: &str, verb: &str, stored: &str) -> Value {
    let kinds = [
        ("", "v1", "pod"),
        ("apps", "v1", "deployment"),
        ("batch", "v1", "job"),
        ("jobset.x-k8s.io", "v1alpha2", "jobset"),
        ("ray.io", "v1", "raycluster"),
        (KUEUE_GROUP, stored, "clusterqueue"),
        (KUEUE_GROUP, stored, "resourceflavor"),
    ];
    let operations: &[&str] = if verb == "mutate" { &["CREATE"] } else { &["CREATE", "UPDATE"] };
    let outside = json!({"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["kube-system", NAMESPACE]});
    let webhooks = kinds.map(|(group, version, kind)| {
        json!({
            "name": format!("{}{kind}.kb.io", &verb[..1]),
            "admissionReviewVersions": ["v1"], "failurePolicy": "Fail", "sideEffects": "None",
            "clientConfig": client(&format!("/{verb}-{}-{version}-{kind}", group.replace('.', "-"))),
            "namespaceSelector": {"matchExpressions": [outside]},
            "rules": [{
                "apiGroups": [group], "apiVersions": [version], "operations": operations,
                "resources": [format!("{kind}s")],
            }],
        })
    });
    json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": format!("{phase}WebhookConfiguration"),
        "metadata": {"name": format!("kueue-{}-webhook-configuration", phase.to_lowercase())},
        "webhooks": webhooks,
    })
}

fn client(path: &str) -> Value {
    json!({"service": {"name": WEBHOOK_SERVICE, "namespace": NAMESPACE, "path": path}})
}
