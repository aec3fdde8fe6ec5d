//! Publishes the list of tenants and each one's profile, and lets teams' members read them.

mod model;

use serde::Serialize;
use serde_json::json;

use super::fabric::Link;
use super::parts::allocatable::allocatable;
use super::parts::mounts;
use super::parts::teams::{self, RBAC};
use super::parts::web::Web;
use super::parts::{compute_domains, controllers, monitoring};
use super::queues::{self, supplies, topology};
use super::{Inputs, ray, tensorboard};
use crate::record::PoolShape;
use crate::resources::kubernetes::k8s;
use crate::resources::kubernetes::object::{BuiltIn, ObjectKind};
use crate::resources::{Desired, Kind};
use crate::spec::{Bucket, Kueue, Name};
pub use model::*;

/// The first minor release of Kueue that limits a job's time.
const HAS_TIMEOUTS: u32 = 10;

pub fn desired(inputs: &Inputs) -> Vec<Desired> {
    let spec = inputs.spec;
    if spec.kueue.is_none() && sites(inputs).is_empty() {
        return Vec::new();
    }
    let tenants = Vec::from_iter(inputs.tenants().map(|tenant| tenant_of(&tenant)));
    let list =
        inputs.object(ObjectKind::ConfigMap, Some(TENANTS_NAMESPACE), &tenants_name(&spec.name));
    let mut desired =
        vec![Desired::owned(&list, &holding(&tenants).body()).within(inputs.cluster().id())];
    let publish =
        |tenant: Inputs| tenant.built_in(&profile_name(&spec.name), holding(profile(&tenant)));
    desired.extend(inputs.tenants().map(publish));
    desired.extend(members_access(inputs, &tenants));
    desired
}

fn holding(content: impl Serialize) -> k8s::ConfigMap {
    k8s!(ConfigMap { data: k8s::map([(KEY, &json!(content).to_string())]) })
}

/// Other teams' queues tell a member who holds the quota, and name no job.
fn members_access(inputs: &Inputs, tenants: &[Tenant]) -> Vec<Desired> {
    let (name, subjects) =
        (tenants_name(&inputs.spec.name), teams::subjects(inputs.spec.teams.iter()));
    if subjects.is_empty() {
        return Vec::new();
    }
    let get = |group: &str, resource: &str, resource_names: Vec<String>| {
        k8s!(PolicyRule {
            api_groups: [group],
            resources: [resource],
            resource_names,
            verbs: ["get"]
        })
    };
    let queues = tenants.iter().filter_map(|tenant| tenant.cluster_queue.clone()).collect();
    let rules =
        [get("", "configmaps", vec![name.clone()]), get("kueue.x-k8s.io", "clusterqueues", queues)];
    let role = inputs.cluster_built_in(&name, k8s!(ClusterRole { rules }));
    let role_ref = k8s!(RoleRef { api_group: RBAC, kind: "ClusterRole", name: name.clone() });
    let binding = inputs.cluster_built_in(&name, k8s!(ClusterRoleBinding { role_ref, subjects }));
    vec![binding.needs([role.id.clone()]), role]
}

fn tenant_of(inputs: &Inputs) -> Tenant {
    let queue = inputs.spec.kueue.as_ref().map(|kueue| queues::cluster_queue_name(inputs, kueue));
    Tenant {
        team: inputs.team.map(|team| team.name.to_string()),
        namespace: inputs.namespace_name().to_owned(),
        cluster_queue: queue.map(|name| inputs.object_name(ObjectKind::ClusterQueue, &name)),
    }
}

fn profile(inputs: &Inputs) -> Profile {
    let (spec, team) = (inputs.spec, inputs.team.map(|team| &team.name));
    let queue = spec.kueue.as_ref().zip(inputs.kueue_version()).map(|(kueue, version)| Queue {
        name: inputs.object_name(ObjectKind::LocalQueue, &kueue.queue),
        has_timeouts: !Kueue::is_before(version, HAS_TIMEOUTS),
        admits_compute_domains: compute_domains::are_counted(inputs),
        hours_to_start: controllers::hours_to_start(inputs),
    });
    let is_private = |bucket: &&Bucket| {
        let is_own = |name: &Name| Some(name) == team;
        !bucket.existing
            && !bucket.read_only
            && inputs.is_among(&bucket.teams)
            && bucket.teams.iter().chain(&bucket.readers).all(is_own)
    };
    let quota =
        spec.workspace.as_ref().filter(|_| team.is_none()).map(|workspace| &workspace.quota);
    let view = teams::logs(inputs).map(|logs| logs.view(&inputs.owner.uid));
    Profile {
        tenant: tenant_of(inputs),
        pools: pools(inputs),
        service_account: inputs.kubernetes_account(),
        queue,
        mounts: mounts::of(inputs),
        image_mirror: spec.image_mirror.clone(),
        workdir_bucket: spec
            .storage
            .buckets
            .iter()
            .find(is_private)
            .map(|bucket| bucket.name.clone()),
        logs: view.unwrap_or(format!("projects/{}", spec.project)),
        is_autopilot: inputs.is_autopilot(),
        limits: quota.cloned().unwrap_or_default(),
        sites: sites(inputs),
    }
}

fn pools(inputs: &Inputs) -> Vec<Pool> {
    let (all, quotas) =
        (supplies::all(inputs), supplies::accelerators_by(inputs, |pool| &pool.name));
    let by_topology = if inputs.team.is_none() { topology::pools(inputs) } else { Vec::new() };
    let pool = |shape: &PoolShape| {
        let own = inputs.spec.node_pools.iter().find(|own| *own.name == *shape.name);
        let network = own.and_then(|own| {
            let links = Link::all_of(inputs.choices, own);
            let interfaces = links.iter().filter_map(|link| link.in_pod(inputs)).collect();
            Some(FastNetwork { plugin: own.fabric()?.nccl_plugin, interfaces })
        });
        // That queue admits a job only onto nodes that exist.
        let is_placed = by_topology.contains(shape)
            && own.is_some_and(|own| own.nodes.min() == own.nodes.max());
        let first = all
            .iter()
            .map(|other| &other.pool)
            .find(|other| supplies::share_a_flavor(other, shape));
        Pool {
            shape: shape.clone(),
            node: allocatable(inputs, shape),
            group: first.unwrap_or(shape).name.clone(),
            quota: quotas.get(&shape.name).copied(),
            topology_queue: is_placed.then(|| topology::local_queue(inputs)).flatten(),
            network,
        }
    };
    all.iter().map(|supply| pool(&supply.pool)).collect()
}

fn sites(inputs: &Inputs) -> Vec<Site> {
    let (spec, team) = (inputs.spec, inputs.team.map(|team| &team.name));
    let rays = spec.ray.iter().filter(|ray| ray.team.as_ref() == team).map(|own| Site {
        name: format!("ray/{}", own.name),
        service: ray::head_service(inputs, own),
        port: ray::DASHBOARD_PORT,
    });
    let webs = [
        spec.tensorboard.as_ref().map(|_| tensorboard::WEB),
        spec.monitoring.grafana.as_ref().map(|_| monitoring::GRAFANA),
    ];
    let webs = webs.into_iter().flatten().filter(|_| team.is_none());
    let site = |web: Web| Site {
        name: web.name.to_owned(),
        service: web.name.to_owned(),
        port: web.service_port,
    };
    rays.chain(webs.map(site)).collect()
}
