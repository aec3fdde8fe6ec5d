//! What users run on a cluster. This is the one definition of work, for consent and for expiry: a
//! user's pod that runs, an admitted workload, or a job on one of Keelway's Ray clusters.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::successors;

use derive_more::Display;
use futures::future::join_all;
use futures::try_join;
use serde_json::Value;

use super::ray_jobs::{self, RayState};
use crate::cloud::{Fault, Kube};
use crate::resources::kubernetes::manifest::{items, text};
use crate::resources::kubernetes::user_workloads::{self, is_going, label, list, name, namespace};
use crate::resources::mark::UID_LABEL;
use crate::resources::tasks::probe::is_probe;
use crate::stages::parts::pods::POOL_LABEL;

/// GKE's agents and add-ons, and the operators that Keelway installs.
const SYSTEM_NAMESPACES: [&str; 12] = [
    "cnrm-system",
    "config-management-monitoring",
    "config-management-system",
    "gke-connect",
    "gke-gmp-system",
    "gke-mcs",
    "gke-system",
    "gmp-system",
    "jobset-system",
    "kube-system",
    "kueue-system",
    "resource-group-system",
];
const SYSTEM_PREFIX: &str = "gke-managed-";
/// Owner references can form a cycle.
const MOST_GENERATIONS: usize = 10;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Display)]
#[display("{kind} {namespace}/{name}")]
pub struct ObjectRef {
    pub kind: String,
    pub namespace: String,
    pub name: String,
}

impl ObjectRef {
    fn of(object: &Value) -> Self {
        Self::beside(object, text(object, "/kind"), name(object))
    }

    /// What an owner reference of `object` names.
    fn owner_of(object: &Value, reference: &Value) -> Self {
        Self::beside(object, text(reference, "/kind"), text(reference, "/name").unwrap_or_default())
    }

    fn beside(object: &Value, kind: Option<&str>, name: &str) -> Self {
        let (kind, namespace) = (kind.unwrap_or_default().into(), namespace(object).into());
        Self { kind, namespace, name: name.to_owned() }
    }
}

/// A pod that has not ended.
pub struct Pod {
    pub object: Value,
    /// The pod itself, its owner, and so on to the top.
    pub lineage: Vec<ObjectRef>,
}

impl Pod {
    pub fn is_under(&self, kind: &str) -> bool {
        self.lineage.iter().any(|owner| owner.kind == kind)
    }

    /// A Job's pod counts while it waits for its node too, since the Job has begun.
    fn runs(&self) -> bool {
        let initialises = items(&self.object, "/status/initContainerStatuses")
            .any(|container| container["state"]["running"].is_object());
        matches!(text(&self.object, "/status/phase"), Some("Running" | "Unknown"))
            || initialises
            || self.is_under("Job")
    }
}

/// One of Kueue's.
pub struct Workload {
    pub object: Value,
    jobs: Vec<ObjectRef>,
    top: ObjectRef,
}

impl Workload {
    pub fn has(&self, pod: &Pod) -> bool {
        self.jobs.iter().any(|job| pod.lineage.contains(job))
    }
}

/// What is stopped of one top owner.
#[derive(Default)]
pub struct Stopped {
    pub pods: BTreeSet<String>,
    pub is_work: bool,
}

pub struct Activity {
    pub nodes: Vec<Value>,
    pub pods: Vec<Pod>,
    /// Those that hold quota.
    pub workloads: Vec<Workload>,
    queued: Vec<Workload>,
    /// Keelway's own, whose pods run whether or not anyone uses them.
    rays: BTreeMap<ObjectRef, RayState>,
}

impl Activity {
    pub async fn read(kube: &Kube) -> Result<Self, Fault> {
        let (nodes, mut pods, workloads, deployments, jobs, rays) = try_join!(
            list(kube, "v1", "Node", None),
            list(kube, "v1", "Pod", None),
            user_workloads::unfinished(kube),
            list(kube, "apps/v1", "Deployment", None),
            list(kube, "batch/v1", "Job", None),
            list(kube, "ray.io/v1", "RayCluster", None),
        )?;
        pods.retain(|pod| {
            !is_going(pod) && !matches!(text(pod, "/status/phase"), Some("Succeeded" | "Failed"))
        });
        let own_rays = rays.iter().filter(|ray| is_keelways(ray));
        let asks: Vec<_> = own_rays.clone().map(|ray| ray_jobs::state(kube, ray, &pods)).collect();
        let states = own_rays.map(ObjectRef::of).zip(join_all(asks).await).collect();
        let mut activity = Self::of(pods, workloads, &[deployments, jobs, rays].concat());
        (activity.nodes, activity.rays) = (nodes, states);
        Ok(activity)
    }

    /// `owners` are the objects that stand between pods and their top owners.
    fn of(pods: Vec<Value>, workloads: Vec<Value>, owners: &[Value]) -> Self {
        let parents = parents(&pods, owners);
        let lineage = |object: ObjectRef| -> Vec<ObjectRef> {
            let all = successors(Some(object), |child| parents.get(child).cloned());
            all.take(MOST_GENERATIONS).collect()
        };
        let is_service = |owner: &&Value| owner["kind"] == "Deployment" && is_keelways(owner);
        let is_probing = |owner: &&Value| owner["kind"] == "Job" && is_probe(owner);
        let services = owners.iter().filter(is_service);
        let own: BTreeSet<ObjectRef> =
            services.chain(owners.iter().filter(is_probing)).map(ObjectRef::of).collect();
        let pods = pods.into_iter().filter(|pod| !is_system(namespace(pod)));
        let pods = pods.map(|object| Pod { lineage: lineage(ObjectRef::of(&object)), object });
        let pods = pods.filter(|pod| !pod.lineage.iter().any(|owner| own.contains(owner)));
        let workload = |object: Value| {
            let job = user_workloads::job_of(&object);
            let top = lineage(ObjectRef::of(&job)).pop().filter(|_| !is_probe(&job))?;
            let references = items(&object, "/metadata/ownerReferences");
            let jobs = references.map(|job| ObjectRef::owner_of(&object, job)).collect();
            (!own.contains(&top)).then_some(Workload { object, jobs, top })
        };
        let is_admitted = |it: &Workload| user_workloads::queue_of(&it.object).is_some();
        let (workloads, queued) = workloads.into_iter().filter_map(workload).partition(is_admitted);
        Self { nodes: Vec::new(), pods: pods.collect(), workloads, queued, rays: BTreeMap::new() }
    }

    /// The top owners of the workloads that can run in no other pool.
    pub fn selecting(&self, pool: &str) -> BTreeSet<&ObjectRef> {
        let selects = |set: &Value| set["template"]["spec"]["nodeSelector"][POOL_LABEL] == pool;
        let needs_it = |it: &&Workload| items(&it.object, "/spec/podSets").any(selects);
        let all = self.workloads.iter().chain(&self.queued).filter(needs_it);
        all.map(|it| &it.top).filter(|top| !self.rays.contains_key(top)).collect()
    }

    /// These pods and workloads, under their top owners.
    pub fn group(&self, pods: &[&Pod], workloads: &[&Workload]) -> BTreeMap<ObjectRef, Stopped> {
        let mut owners: BTreeMap<ObjectRef, Stopped> = BTreeMap::new();
        let admitted: BTreeSet<&ObjectRef> =
            self.workloads.iter().flat_map(|workload| &workload.jobs).collect();
        for pod in pods {
            let Some(top) = pod.lineage.last() else { continue };
            let stopped = owners.entry(top.clone()).or_default();
            stopped.pods.insert(name(&pod.object).to_owned());
            stopped.is_work |= match pod.lineage.iter().find_map(|owner| self.rays.get(owner)) {
                Some(ray) => *ray != RayState::Idle,
                None => pod.runs() || pod.lineage.iter().any(|owner| admitted.contains(owner)),
            };
        }
        for workload in workloads {
            let is_idle = self.rays.get(&workload.top) == Some(&RayState::Idle);
            owners.entry(workload.top.clone()).or_default().is_work |= !is_idle;
        }
        owners
    }

    /// Why it counts as work, where that is only for lack of an answer.
    pub fn why_unknown(&self, owner: &ObjectRef) -> Option<String> {
        match self.rays.get(owner)? {
            RayState::Unknown(reason) => Some(format!("its head does not list its jobs: {reason}")),
            RayState::Idle | RayState::Busy => None,
        }
    }
}

fn is_system(namespace: &str) -> bool {
    SYSTEM_NAMESPACES.contains(&namespace) || namespace.starts_with(SYSTEM_PREFIX)
}

/// Of any deployment on the cluster.
fn is_keelways(object: &Value) -> bool {
    label(object, UID_LABEL).is_some()
}

fn parents(pods: &[Value], owners: &[Value]) -> BTreeMap<ObjectRef, ObjectRef> {
    let controller = |object: &Value| {
        let references = || items(object, "/metadata/ownerReferences");
        let reference = references().find(|owner| owner["controller"] == true);
        Some(ObjectRef::owner_of(object, reference.or_else(|| references().next())?))
    };
    let known: BTreeSet<ObjectRef> = owners.iter().map(ObjectRef::of).collect();
    // A ReplicaSet is named after its Deployment, which spares a list of all the old ones.
    let replica_set = |pod: &Value| {
        let set = controller(pod).filter(|owner| owner.kind == "ReplicaSet")?;
        let name = set.name.strip_suffix(label(pod, "pod-template-hash")?)?.strip_suffix('-')?;
        let deployment = ObjectRef::beside(pod, Some("Deployment"), name);
        known.contains(&deployment).then_some((set, deployment))
    };
    let direct = |object: &Value| Some((ObjectRef::of(object), controller(object)?));
    let all = pods.iter().chain(owners).filter_map(direct);
    all.chain(pods.iter().filter_map(replica_set)).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// `path` is `NAMESPACE/NAME`, and `owner` is `KIND/NAME`.
    fn object(kind: &str, path: &str, owner: Option<&str>) -> Value {
        let (namespace, name) = path.split_once('/').unwrap();
        let owner = owner.and_then(|owner| owner.split_once('/'));
        let owners = Vec::from_iter(owner.map(|(kind, name)| json!({"kind": kind, "name": name})));
        let labels = json!({"pod-template-hash": "5d9"});
        json!({"kind": kind, "status": {"phase": "Running"},
            "metadata": {"namespace": namespace, "name": name, "labels": labels, "ownerReferences": owners}})
    }

    fn listed(pods: Vec<Value>, owners: &[Value]) -> Vec<String> {
        let activity = Activity::of(pods, Vec::new(), owners);
        let grouped = activity.group(&Vec::from_iter(&activity.pods), &[]);
        let line = |(owner, stopped): (ObjectRef, Stopped)| {
            format!("{owner} {} {}", stopped.pods.len(), stopped.is_work)
        };
        grouped.into_iter().map(line).collect()
    }

    #[test]
    fn pods_are_listed_under_their_top_owners() {
        let owners = [
            object("Deployment", "a/web", None),
            object("Job", "a/train-0", Some("JobSet/train")),
            object("Job", "a/train-1", Some("JobSet/train")),
            object("Job", "a/loop", Some("Job/loop")),
        ];
        let mut waiting = object("Pod", "a/waiting", None);
        waiting["status"]["phase"] = json!("Pending");
        let pods = vec![
            object("Pod", "a/web-5d9-x", Some("ReplicaSet/web-5d9")),
            object("Pod", "a/train-0-x", Some("Job/train-0")),
            object("Pod", "a/train-1-x", Some("Job/train-1")),
            object("Pod", "a/loop-x", Some("Job/loop")),
            object("Pod", "gke-lab/notebook", None),
            waiting,
        ];
        let expected = [
            "Deployment a/web 1 true",
            "Job a/loop 1 true",
            "JobSet a/train 2 true",
            "Pod a/waiting 1 false",
            "Pod gke-lab/notebook 1 true",
        ];
        assert_eq!(listed(pods, &owners), expected);
    }

    #[test]
    fn the_pods_of_gke_and_of_keelway_are_nobodys_work() {
        let mut tensorboard = object("Deployment", "a/tensorboard", None);
        tensorboard["metadata"]["labels"][UID_LABEL] = json!("any");
        let pods = vec![
            object("Pod", "a/tensorboard-5d9-x", Some("ReplicaSet/tensorboard-5d9")),
            object("Pod", "a/keelway-probe-1-x", Some("Job/keelway-probe-1")),
            object("Pod", "kube-system/anetd-x", Some("DaemonSet/anetd")),
            object("Pod", "gke-managed-cim/metrics-0", Some("StatefulSet/metrics")),
            object("Pod", "kueue-system/controller", None),
        ];
        assert_eq!(listed(pods, &[tensorboard, object("Job", "a/keelway-probe-1", None)]), [""; 0]);
    }
}
