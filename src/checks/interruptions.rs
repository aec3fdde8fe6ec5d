//! Which running workloads and Ray clusters a change would stop, and which of users' objects it deletes.

use std::collections::BTreeSet;

use futures::try_join;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::cloud::{ClusterAt, Collection, Fault, Kube, OrAbsent, Route};
use crate::record::{Inventory, Locator, Record, ResourceId};
use crate::resources::clearance::Tenancy;
use crate::resources::namespace::Namespace;
use crate::resources::object::{Object, ObjectKind};
use crate::resources::pool::Pool;
use crate::resources::probe::is_probe;
use crate::resources::tenants::{self, items, namespace};
use crate::resources::volume::Volume;
use crate::resources::{Kind, Provider, is_used_by_others, text};
use crate::stages::POOL_LABEL;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Interruption {
    /// Such as `Job research/train`.
    pub what: String,
    /// The resource whose change does it.
    pub cause: ResourceId,
    /// Those of its pods that are stopped.
    #[serde(skip)]
    pub pods: Vec<String>,
    /// Stopping it takes consent. What only stands ready does not.
    #[serde(skip)]
    pub is_work: bool,
    /// The job itself is deleted, and not only its pods.
    #[serde(skip)]
    pub is_final: bool,
}

/// What a change does to a cluster's users.
#[derive(Debug, Default)]
pub struct Disruption {
    pub interruptions: Vec<Interruption>,
    /// Their data in what is removed.
    pub user_data: Inventory,
}

/// Whether a change to it can stop work that nobody gave up. A queue that is deleted drains.
pub fn may_interrupt(locator: &Locator, is_deleted: bool) -> bool {
    reach(locator).is_some_and(|(_, reach)| !(is_deleted && matches!(reach, Reach::Queue(_))))
}

/// What is stopped when a resource goes or restarts.
enum Reach {
    Cluster,
    Pool(String),
    Namespace(String),
    Claim { namespace: String, name: String },
    Ray { namespace: String, name: String },
    Queue(String),
}

fn reach(locator: &Locator) -> Option<(ClusterAt, Reach)> {
    let at = &locator.at;
    match locator.kind.as_str() {
        ClusterAt::KIND => Some((ClusterAt::deserialize(at).ok()?, Reach::Cluster)),
        Pool::KIND => Pool::deserialize(at).ok().map(|it| (it.cluster, Reach::Pool(it.name))),
        Namespace::KIND => {
            Namespace::deserialize(at).ok().map(|it| (it.cluster, Reach::Namespace(it.name)))
        }
        Volume::KIND => {
            Volume::deserialize(at).ok().map(|Volume { cluster, namespace, name, .. }| {
                (cluster, Reach::Claim { namespace, name })
            })
        }
        Object::KIND => match Object::deserialize(at).ok()? {
            Object { kind: ObjectKind::ClusterQueue, cluster, name, .. } => {
                Some((cluster, Reach::Queue(name)))
            }
            Object { kind: ObjectKind::RayCluster, cluster, namespace, name, .. } => {
                Some((cluster, Reach::Ray { namespace: namespace?, name }))
            }
            _ => None,
        },
        _ => None,
    }
}

pub async fn find(
    provider: &Provider,
    record: &Record,
    disturbed: &BTreeSet<ResourceId>,
) -> Result<Disruption, Fault> {
    let entries = record.inventory.iter().filter(|(id, _)| disturbed.contains(id));
    let mut reaches: Vec<_> =
        entries.filter_map(|(id, it)| Some((id, reach(&it.locator)?))).collect();
    if let Some(whole) = reaches.iter().position(|(_, (_, it))| matches!(it, Reach::Cluster)) {
        reaches = vec![reaches.swap_remove(whole)];
    }
    let Some((_, (cluster, _))) = reaches.first() else { return Ok(Disruption::default()) };
    let kube = provider.kubernetes.connect(cluster, &Route::of(&record.spec().cluster)).await;
    let Some(kube) = kube.or_absent()? else { return Ok(Disruption::default()) };
    let running = Running::read(&kube).await?;
    let mut found = BTreeSet::new();
    for (cause, (_, reach)) in &reaches {
        let mut stopped = running.within(reach);
        let only_in = match reach {
            Reach::Namespace(name) => {
                let live = kube.get(&Collection::new("v1", "Namespace", None), name).await?;
                if live.is_none_or(|it| is_used_by_others(&it, &record.uid)) {
                    continue;
                }
                Some(name)
            }
            _ => None,
        };
        let is_final = matches!(reach, Reach::Cluster | Reach::Namespace(_));
        if is_final {
            let Tenancy { balanced, claims, .. } = Tenancy::read(&kube, &record.uid).await?;
            for (objects, part) in [(balanced, "load balancer"), (claims, "disk")] {
                let going =
                    objects.iter().filter(|it| only_in.is_none_or(|name| namespace(it) == name));
                stopped.extend(going.map(|it| format!("{} and its {part}", tenants::title(it))));
            }
        }
        found.extend(stopped.into_iter().map(|what| Interruption {
            what,
            cause: (*cause).clone(),
            pods: Vec::new(),
            is_work: true,
            is_final,
        }));
    }
    Ok(Disruption { interruptions: found.into_iter().collect(), ..Disruption::default() })
}

struct Running {
    nodes: Vec<Value>,
    pods: Vec<Value>,
    workloads: Vec<Value>,
}

impl Running {
    async fn read(kube: &Kube) -> Result<Self, Fault> {
        let (nodes, mut pods, mut workloads) = try_join!(
            tenants::list(kube, "v1", "Node", None),
            tenants::list(kube, "v1", "Pod", None),
            tenants::admitted(kube),
        )?;
        pods.retain(|pod| !matches!(text(pod, "/status/phase"), Some("Succeeded" | "Failed")));
        workloads.retain(|it| !is_probe(&tenants::job_of(it)));
        Ok(Self { nodes, pods, workloads })
    }

    fn within(&self, reach: &Reach) -> Vec<String> {
        let pods: Vec<&Value> = self.pods.iter().filter(|pod| self.is_hit(pod, reach)).collect();
        let rays = pods
            .iter()
            .filter_map(|pod| Some(format!("RayCluster {}/{}", namespace(pod), ray_of(pod)?)));
        let is_stopped = |workload: &&Value| match reach {
            Reach::Cluster => true,
            Reach::Namespace(name) => namespace(workload) == name,
            Reach::Queue(name) => tenants::queue_of(workload) == Some(name),
            _ => pods.iter().any(|pod| belongs_to(pod, workload)),
        };
        let jobs =
            self.workloads.iter().filter(is_stopped).map(|it| tenants::title(&tenants::job_of(it)));
        rays.chain(jobs).collect()
    }

    fn is_hit(&self, pod: &Value, reach: &Reach) -> bool {
        match reach {
            Reach::Cluster => true,
            Reach::Pool(pool) => self.nodes.iter().any(|node| {
                node["metadata"]["name"] == pod["spec"]["nodeName"]
                    && node["metadata"]["labels"][POOL_LABEL] == **pool
            }),
            Reach::Namespace(name) => namespace(pod) == name,
            Reach::Claim { namespace, name } => tenants::mounts(pod, namespace, name),
            Reach::Ray { namespace: its, name } => {
                namespace(pod) == its && ray_of(pod) == Some(name)
            }
            Reach::Queue(_) => false,
        }
    }
}

fn ray_of(pod: &Value) -> Option<&str> {
    pod["metadata"]["labels"]["ray.io/cluster"].as_str()
}

/// A JobSet's or RayJob's pods are owned by something in between, which is named after the job.
fn belongs_to(pod: &Value, workload: &Value) -> bool {
    let mut jobs = items(workload, "/metadata/ownerReferences");
    namespace(pod) == namespace(workload)
        && jobs.any(|job| {
            let prefix = format!("{}-", text(job, "/name").unwrap_or_default());
            let is_its = |owner: &Value| {
                owner["uid"] == job["uid"]
                    || (owner["kind"] != job["kind"]
                        && text(owner, "/name").is_some_and(|it| it.starts_with(&prefix)))
            };
            pod["metadata"]["uid"] == job["uid"]
                || items(pod, "/metadata/ownerReferences").any(is_its)
        })
}
