//! Which pods and workloads a removal or a change could stop, and no others.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value;

use super::activity::{Activity, ObjectRef, Pod, Stopped, Workload};
use super::ray_jobs::CLUSTER_LABEL;
use crate::cloud::{ClusterAt, Fault, Kube};
use crate::record::Locator;
use crate::resources::google::pool::{Pool, PoolConfig};
use crate::resources::kubernetes::kueue::{self, QuotaKey};
use crate::resources::kubernetes::manifest::{items, text};
use crate::resources::kubernetes::namespace::Namespace;
use crate::resources::kubernetes::object::{Object, ObjectKind, ray_pods};
use crate::resources::kubernetes::user_object::UserObject;
use crate::resources::kubernetes::user_workloads::{self, label, name, namespace};
use crate::resources::kubernetes::volume::Volume;
use crate::resources::{Change, Kind};
use crate::spec::{Nodes, Taint, TaintEffect};
use crate::stages::parts::pods::POOL_LABEL;

const ZONE_LABEL: &str = "topology.kubernetes.io/zone";

pub enum Scope {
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
    /// The worker groups that have more pods than `desired` allows.
    RayWorkers {
        namespace: String,
        name: String,
        desired: Value,
    },
    /// Every Ray cluster, which goes with its operator.
    RayOperator,
    Queue(String),
    /// The workloads that would run on borrowed quota under `desired`, and so may be evicted.
    Quota {
        queue: Object,
        desired: Value,
    },
}

impl Scope {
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
            UserObject::KIND => {
                let Namespace { cluster, name, .. } =
                    UserObject::deserialize(at).ok()?.as_namespace()?;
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

    /// `change` is one that stops things, on the way to `config`. One that is not known to reach
    /// less reaches as far as a removal.
    pub fn of_change(locator: &Locator, change: &Change, config: &Value) -> Option<Self> {
        let (_, whole) = Self::of_removal(locator)?;
        let pool_config = PoolConfig::deserialize(config);
        Some(match (whole, change.field.as_str(), pool_config) {
            (Self::Cluster, "addons.ray", _) => Self::RayOperator,
            (Self::Pool(pool), "nodes" | "zones", Ok(config)) => {
                let zones = config.zones.iter().map(ToString::to_string).collect();
                Self::Resize { pool, nodes: config.spec.nodes, zones }
            }
            (Self::Pool(pool), "taints", Ok(config)) => {
                let before = Vec::<Taint>::deserialize(&change.from).unwrap_or_default();
                let mut taints = config.spec.taints;
                taints.retain(|taint| {
                    taint.effect == TaintEffect::NoExecute && !before.contains(taint)
                });
                Self::Taints { pool, taints }
            }
            (Self::Ray { namespace, name }, field, _) if field != ray_pods::QUEUED => {
                Self::RayWorkers { namespace, name, desired: config.clone() }
            }
            (Self::Queue(_), ..) => Self::Quota {
                queue: Object::deserialize(&locator.at).ok()?,
                desired: config.clone(),
            },
            (whole, ..) => whole,
        })
    }
}

/// What any of `scopes` stops, under its top owners.
pub async fn stopped(
    kube: &Kube,
    activity: &Activity,
    scopes: &[Scope],
) -> Result<BTreeMap<ObjectRef, Stopped>, Fault> {
    let (mut pods, mut workloads) = (Vec::new(), Vec::new());
    for scope in scopes {
        let evicted = workloads_within(kube, activity, scope).await?;
        pods.extend(pods_within(activity, scope, &evicted));
        workloads.extend(evicted);
    }
    Ok(activity.group(&pods, &workloads))
}

/// Those that lose their admission, whether or not they have pods yet.
async fn workloads_within<'a>(
    kube: &Kube,
    activity: &'a Activity,
    scope: &Scope,
) -> Result<Vec<&'a Workload>, Fault> {
    let mut workloads: Vec<&Workload> = activity.workloads.iter().collect();
    match scope {
        Scope::Cluster => {}
        Scope::Namespace(name) => workloads.retain(|workload| namespace(&workload.object) == name),
        Scope::Queue(name) => {
            workloads.retain(|workload| user_workloads::queue_of(&workload.object) == Some(name));
        }
        Scope::Quota { queue, desired } => {
            workloads
                .retain(|workload| user_workloads::queue_of(&workload.object) == Some(&queue.name));
            let used = |workload: &Workload, quota: QuotaKey| -> f64 {
                let usage = kueue::usage(&workload.object);
                usage.filter(|(key, _)| *key == quota).map(|(_, amount)| amount).sum()
            };
            let mut exceeded =
                kueue::cut_quotas(&queue.get(kube).await?.unwrap_or_default(), desired);
            exceeded.retain(|quota, left| {
                workloads.iter().map(|workload| used(workload, *quota)).sum::<f64>() > *left
            });
            workloads.retain(|workload| exceeded.keys().any(|quota| used(workload, *quota) > 0.0));
        }
        _ => workloads.clear(),
    }
    Ok(workloads)
}

fn pods_within<'a>(activity: &'a Activity, scope: &Scope, evicted: &[&Workload]) -> Vec<&'a Pod> {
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
    match scope {
        Scope::Cluster => those(&|_| true),
        Scope::Namespace(name) => those(&|pod| namespace(&pod.object) == name),
        Scope::Pool(pool) => on(nodes_of(pool)),
        Scope::Resize { pool, nodes, zones } => on(at_risk(nodes_of(pool), *nodes, zones)),
        Scope::Taints { pool, taints } => {
            let mut pods = on(nodes_of(pool));
            pods.retain(|pod| !taints.iter().all(|taint| tolerates(&pod.object, taint)));
            pods
        }
        Scope::Claim { namespace, name } => {
            those(&|pod| user_workloads::mounts(&pod.object, namespace, name))
        }
        Scope::Ray { namespace, name } => of_ray(namespace, name),
        Scope::RayWorkers { namespace, name, desired } => {
            surplus(&of_ray(namespace, name), desired)
        }
        Scope::RayOperator => those(&|pod| pod.is_under("RayCluster")),
        Scope::Queue(_) | Scope::Quota { .. } => {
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
    let stays = |zone: &str| zones.is_empty() || zones.iter().any(|desired| desired == zone);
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
fn surplus<'a>(pods: &[&'a Pod], desired: &Value) -> Vec<&'a Pod> {
    let of_group = |group: &Value| {
        let is_member =
            |pod: &&Pod| label(&pod.object, "ray.io/group") == text(group, "/groupName");
        let members: Vec<&Pod> = pods.iter().copied().filter(is_member).collect();
        let hosts = group["numOfHosts"].as_u64().unwrap_or(1);
        let most = group["maxReplicas"].as_u64()?.saturating_mul(hosts);
        (members.len() as u64 > most).then_some(members)
    };
    items(desired, "/spec/workerGroupSpecs").filter_map(of_group).flatten().collect()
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
