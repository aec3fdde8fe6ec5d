//! Which pods and workloads a removal or a change could stop, and no others.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value;

use super::ray_jobs::CLUSTER_LABEL;
use super::work::{Activity, ObjectRef, Pod, Stopped, Workload};
use crate::cloud::{ClusterAt, Fault, Kube};
use crate::record::Locator;
use crate::resources::kueue::{self, QuotaKey};
use crate::resources::namespace::Namespace;
use crate::resources::object::{Object, ObjectKind};
use crate::resources::pool::{Pool, PoolWant};
use crate::resources::tenants::{self, items, label, name, namespace};
use crate::resources::volume::Volume;
use crate::resources::{Change, Kind, text};
use crate::spec::{Nodes, Taint, TaintEffect};
use crate::stages::POOL_LABEL;

const ZONE_LABEL: &str = "topology.kubernetes.io/zone";

pub enum Reach {
    Cluster,
    Namespace(String),
    Pool(String),
    /// The nodes that a pool may lose to a new size or new zones.
    Resize {
        pool: String,
        nodes: Nodes,
        zones: Vec<String>,
    },
    /// The pods of a pool that do not tolerate these.
    Taints {
        pool: String,
        taints: Vec<Taint>,
    },
    Claim {
        namespace: String,
        name: String,
    },
    Ray {
        namespace: String,
        name: String,
    },
    /// The worker groups that have more pods than `wanted` allows.
    RayWorkers {
        namespace: String,
        name: String,
        wanted: Value,
    },
    /// Every Ray cluster, which goes with its operator.
    RayOperator,
    Queue(String),
    /// The workloads that would run on borrowed quota under `wanted`, and so may be evicted.
    Quota {
        queue: Object,
        wanted: Value,
    },
}

impl Reach {
    /// With the cluster that it is in. None if nothing runs on or through such a resource.
    pub fn of_removal(locator: &Locator) -> Option<(ClusterAt, Self)> {
        let at = &locator.at;
        Some(match locator.kind.as_str() {
            ClusterAt::KIND => (ClusterAt::deserialize(at).ok()?, Self::Cluster),
            Pool::KIND => {
                let Pool { cluster, name } = Pool::deserialize(at).ok()?;
                (cluster, Self::Pool(name))
            }
            Namespace::KIND => {
                let Namespace { cluster, name, .. } = Namespace::deserialize(at).ok()?;
                (cluster, Self::Namespace(name))
            }
            Volume::KIND => {
                let Volume { cluster, namespace, name, .. } = Volume::deserialize(at).ok()?;
                (cluster, Self::Claim { namespace, name })
            }
            Object::KIND => match Object::deserialize(at).ok()? {
                Object { kind: ObjectKind::ClusterQueue, cluster, name, .. } => {
                    (cluster, Self::Queue(name))
                }
                Object { kind: ObjectKind::RayCluster, cluster, namespace, name, .. } => {
                    (cluster, Self::Ray { namespace: namespace?, name })
                }
                _ => return None,
            },
            _ => return None,
        })
    }

    /// `change` is one that stops things, on the way to `want`. One that is not known to reach
    /// less reaches as far as a removal.
    pub fn of_change(locator: &Locator, change: &Change, want: &Value) -> Option<Self> {
        let (_, whole) = Self::of_removal(locator)?;
        let pool_want = PoolWant::deserialize(want);
        Some(match (whole, change.field.as_str(), pool_want) {
            (Self::Cluster, "addons.ray", _) => Self::RayOperator,
            (Self::Pool(pool), "nodes" | "zones", Ok(want)) => {
                let zones = want.zones.iter().map(ToString::to_string).collect();
                Self::Resize { pool, nodes: want.spec.nodes, zones }
            }
            (Self::Pool(pool), "taints", Ok(want)) => {
                let before = Vec::<Taint>::deserialize(&change.from).unwrap_or_default();
                let mut taints = want.spec.taints;
                taints.retain(|taint| {
                    taint.effect == TaintEffect::NoExecute && !before.contains(taint)
                });
                Self::Taints { pool, taints }
            }
            (Self::Ray { namespace, name }, ..) => {
                Self::RayWorkers { namespace, name, wanted: want.clone() }
            }
            (Self::Queue(_), ..) => {
                Self::Quota { queue: Object::deserialize(&locator.at).ok()?, wanted: want.clone() }
            }
            (whole, ..) => whole,
        })
    }
}

/// What any of `reaches` stops, under its top owners.
pub async fn stopped(
    kube: &Kube,
    activity: &Activity,
    reaches: &[Reach],
) -> Result<BTreeMap<ObjectRef, Stopped>, Fault> {
    let (mut pods, mut workloads) = (Vec::new(), Vec::new());
    for reach in reaches {
        let evicted = workloads_within(kube, activity, reach).await?;
        pods.extend(pods_within(activity, reach, &evicted));
        workloads.extend(evicted);
    }
    Ok(activity.group(&pods, &workloads))
}

/// Those that lose their admission, whether or not they have pods yet.
async fn workloads_within<'a>(
    kube: &Kube,
    activity: &'a Activity,
    reach: &Reach,
) -> Result<Vec<&'a Workload>, Fault> {
    let mut workloads: Vec<&Workload> = activity.workloads.iter().collect();
    match reach {
        Reach::Cluster => {}
        Reach::Namespace(name) => workloads.retain(|workload| namespace(&workload.object) == name),
        Reach::Queue(name) => {
            workloads.retain(|workload| tenants::queue_of(&workload.object) == Some(name));
        }
        Reach::Quota { queue, wanted } => {
            workloads.retain(|workload| tenants::queue_of(&workload.object) == Some(&queue.name));
            let used = |workload: &Workload, quota: QuotaKey| -> f64 {
                let usage = kueue::usage(&workload.object);
                usage.filter(|(key, _)| *key == quota).map(|(_, amount)| amount).sum()
            };
            let mut exceeded =
                kueue::cut_quotas(&queue.get(kube).await?.unwrap_or_default(), wanted);
            exceeded.retain(|quota, left| {
                workloads.iter().map(|workload| used(workload, *quota)).sum::<f64>() > *left
            });
            workloads.retain(|workload| exceeded.keys().any(|quota| used(workload, *quota) > 0.0));
        }
        _ => workloads.clear(),
    }
    Ok(workloads)
}

fn pods_within<'a>(activity: &'a Activity, reach: &Reach, evicted: &[&Workload]) -> Vec<&'a Pod> {
    let those = |is_hit: &dyn Fn(&Pod) -> bool| -> Vec<&'a Pod> {
        activity.pods.iter().filter(|pod| is_hit(pod)).collect()
    };
    let nodes_of = |pool: &str| -> Vec<&'a Value> {
        activity.nodes.iter().filter(|node| label(node, POOL_LABEL) == Some(pool)).collect()
    };
    let on = |nodes: Vec<&'a Value>| {
        let names: BTreeSet<&str> = nodes.into_iter().map(name).collect();
        those(&|pod| text(&pod.object, "/spec/nodeName").is_some_and(|node| names.contains(node)))
    };
    let of_ray = |its_namespace: &str, ray: &str| {
        those(&|Pod { object, .. }| {
            namespace(object) == its_namespace && label(object, CLUSTER_LABEL) == Some(ray)
        })
    };
    match reach {
        Reach::Cluster => those(&|_| true),
        Reach::Namespace(name) => those(&|pod| namespace(&pod.object) == name),
        Reach::Pool(pool) => on(nodes_of(pool)),
        Reach::Resize { pool, nodes, zones } => on(at_risk(nodes_of(pool), *nodes, zones)),
        Reach::Taints { pool, taints } => {
            let mut pods = on(nodes_of(pool));
            pods.retain(|pod| !taints.iter().all(|taint| tolerates(&pod.object, taint)));
            pods
        }
        Reach::Claim { namespace, name } => {
            those(&|pod| tenants::mounts(&pod.object, namespace, name))
        }
        Reach::Ray { namespace, name } => of_ray(namespace, name),
        Reach::RayWorkers { namespace, name, wanted } => surplus(&of_ray(namespace, name), wanted),
        Reach::RayOperator => those(&|pod| pod.is_under("RayCluster")),
        Reach::Queue(_) | Reach::Quota { .. } => {
            those(&|pod| evicted.iter().any(|workload| workload.has(pod)))
        }
    }
}

/// GKE chooses which nodes go, so where any must, all are at risk. No `zones` means the present ones.
fn at_risk<'a>(nodes: Vec<&'a Value>, size: Nodes, zones: &[String]) -> Vec<&'a Value> {
    let mut by_zone: BTreeMap<&str, Vec<&Value>> = BTreeMap::new();
    for node in nodes {
        by_zone.entry(label(node, ZONE_LABEL).unwrap_or_default()).or_default().push(node);
    }
    let stays = |zone: &str| zones.is_empty() || zones.iter().any(|wanted| wanted == zone);
    let zone_count = if zones.is_empty() { by_zone.len() } else { zones.len() };
    let staying = by_zone.iter().filter(|(zone, _)| stays(zone));
    let total: usize = staying.map(|(_, nodes)| nodes.len()).sum();
    by_zone.retain(|zone, nodes| {
        let (would_have, most) = match size {
            Nodes::Fixed(count) => (nodes.len() * zone_count, count),
            Nodes::Autoscaled { max, .. } => (total, max),
        };
        !stays(zone) || would_have as u64 > u64::from(most)
    });
    by_zone.into_values().flatten().collect()
}

/// For good: a toleration with a time limit only puts the eviction off.
fn tolerates(pod: &Value, taint: &Taint) -> bool {
    items(pod, "/spec/tolerations").any(|toleration| {
        let field = |name: &str| toleration[name].as_str().unwrap_or_default();
        let matches = match field("operator") {
            "Exists" => field("key").is_empty() || field("key") == taint.key,
            _ => field("key") == taint.key && field("value") == taint.value,
        };
        matches
            && matches!(field("effect"), "" | "NoExecute")
            && toleration["tolerationSeconds"].is_null()
    })
}

/// KubeRay chooses which of a group's workers go.
fn surplus<'a>(pods: &[&'a Pod], wanted: &Value) -> Vec<&'a Pod> {
    let of_group = |group: &Value| {
        let is_member =
            |pod: &&Pod| label(&pod.object, "ray.io/group") == text(group, "/groupName");
        let members: Vec<&Pod> = pods.iter().copied().filter(is_member).collect();
        let hosts = group["numOfHosts"].as_u64().unwrap_or(1);
        let most = group["maxReplicas"].as_u64()?.saturating_mul(hosts);
        (members.len() as u64 > most).then_some(members)
    };
    items(wanted, "/spec/workerGroupSpecs").filter_map(of_group).flatten().collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_zones_that_must_lose_a_node_are_at_risk() {
        let node =
            |name: &str| json!({"metadata": {"name": name, "labels": {ZONE_LABEL: &name[..1]}}});
        let nodes = ["a1", "a2", "b1"].map(node);
        let lost = |size, zones: &[&str]| {
            let zones: Vec<String> = zones.iter().map(ToString::to_string).collect();
            at_risk(nodes.iter().collect(), size, &zones).into_iter().map(name).collect::<Vec<_>>()
        };
        assert_eq!(lost(Nodes::Autoscaled { min: 0, max: 3 }, &["a", "b"]), [""; 0]);
        assert_eq!(lost(Nodes::Autoscaled { min: 0, max: 2 }, &["a", "b"]), ["a1", "a2", "b1"]);
        assert_eq!(lost(Nodes::Autoscaled { min: 0, max: 2 }, &["a"]), ["b1"]);
        assert_eq!(lost(Nodes::Fixed(2), &["a", "b"]), ["a1", "a2"]);
        assert_eq!(lost(Nodes::Fixed(4), &[]), [""; 0]);
    }
}
