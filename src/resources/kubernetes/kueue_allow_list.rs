//! What Kueue's releases hold, from v0.3 to v0.19.
//! A later release that needs more is refused until an operator pins its digest.

use super::kueue::NAMESPACE;
use crate::resources::bundles::Access::{Create, Delete, Read, Update};
use crate::resources::bundles::AllowList;

pub const ALLOW_LIST: AllowList = AllowList {
    namespace: NAMESPACE,
    prefix: "kueue-",
    group: "kueue.x-k8s.io",
    images: &[
        "registry.k8s.io/kueue/kueue",
        "registry.k8s.io/kubebuilder/kube-rbac-proxy",
        "gcr.io/kubebuilder/kube-rbac-proxy",
    ],
    cluster_rights: &[
        ("", &["limitranges", "namespaces", "nodes"], Read),
        ("", &["pods/finalizers", "pods/status", "secrets"], Update),
        ("", &["pods"], Delete),
        ("", &["events", "podtemplates"], Create),
        ("admissionregistration.k8s.io", &["mutatingwebhookconfigurations"], Update),
        ("admissionregistration.k8s.io", &["validatingwebhookconfigurations"], Update),
        ("apiextensions.k8s.io", &["customresourcedefinitions"], Update),
        ("apps", &["deployments", "replicasets", "statefulsets"], Read),
        ("authentication.k8s.io", &["tokenreviews"], Create),
        ("authorization.k8s.io", &["subjectaccessreviews"], Create),
        ("batch", &["jobs", "jobs/finalizers", "jobs/status"], Create),
        ("events.k8s.io", &["events"], Create),
        ("flowcontrol.apiserver.k8s.io", &["flowschemas", "prioritylevelconfigurations"], Read),
        ("flowcontrol.apiserver.k8s.io", &["flowschemas/status"], Update),
        ("node.k8s.io", &["runtimeclasses"], Read),
        ("resource.k8s.io", &["*"], Read),
        ("scheduling.k8s.io", &["priorityclasses"], Read),
        // The kinds of job that it queues, and its requests for nodes.
        ("autoscaling.x-k8s.io", &["*"], Create),
        ("jobset.x-k8s.io", &["*"], Create),
        ("kubeflow.org", &["*"], Create),
        ("leaderworkerset.x-k8s.io", &["*"], Create),
        ("ray.io", &["*"], Create),
        ("sparkoperator.k8s.io", &["*"], Create),
        ("trainer.kubeflow.org", &["*"], Create),
        ("workload.codeflare.dev", &["*"], Create),
    ],
    namespace_rights: &[
        ("", &["configmaps"], Create),
        ("coordination.k8s.io", &["leases"], Create),
        ("multicluster.x-k8s.io", &["clusterprofiles"], Read),
    ],
};
