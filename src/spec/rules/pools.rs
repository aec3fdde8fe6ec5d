//! Rules for node pools.

use std::collections::BTreeSet;

use super::common::{each, makes_cluster, ordered, unique};
use super::names::{COMPUTE_NAME, KUBERNETES_KEY, KUBERNETES_VALUE, Shape};
use super::{capacity, machines, node_labels};
use crate::catalog::NcclPlugin;
use crate::spec::findings::Findings;
use crate::spec::{
    Capacity, Channel, ClusterMode, NodeImage, NodePool, Nodes, Spec, ZonePolicy, path,
};

const LONGEST_NAME: usize = 39;
const MOST_POOLS: usize = 200;

static SCOPE: Shape = Shape::new(
    "an OAuth scope's short name",
    "^[a-z][-._a-z]{0,62}$",
    "write what follows /auth/, such as logging.write",
);
static METADATA_KEY: Shape = Shape::new(
    "a metadata key",
    "^[-_A-Za-z0-9]{1,128}$",
    "use up to 128 letters, digits, `-` and `_`",
);

pub fn check(spec: &Spec, findings: &mut Findings) {
    let pools = || each("nodePools", &spec.node_pools);
    unique(pools().map(|(at, pool)| (path::key(&at, "name"), &*pool.name)), findings);
    for (at, pool) in pools() {
        if pool.name.len() > LONGEST_NAME {
            let cause = format!("GKE allows a pool's name {LONGEST_NAME} characters");
            findings.report(&path::key(&at, "name"), cause, "shorten it");
        }
        capacity::check(spec, &at, pool, findings);
        software(spec, &at, pool, findings);
        ordered(&path::key(&at, "nodes"), pool.nodes.min(), pool.nodes.max(), findings);
        zones(spec, &at, pool, findings);
        machines::check(&at, pool, findings);
        marks(&at, pool, findings);
        slices(spec, &at, pool, findings);
    }
    let total: usize = spec.node_pools.iter().map(|pool| usize::from(pool.slice_count())).sum();
    if total > MOST_POOLS {
        let cause =
            format!("with their slices they are {total} pools, and the limit is {MOST_POOLS}");
        findings.report("nodePools", cause, "use fewer, larger slices");
    }
    system_name(spec, findings);
    rdma_installers(spec, findings);
}

fn slices(spec: &Spec, at: &str, pool: &NodePool, findings: &mut Findings) {
    if pool.slices.is_none() || !findings.sound(at) {
        return;
    }
    let is_like_a_slice = |other: &&NodePool| pool.slice_number(&other.name) > Some(0);
    let (cause, remedy) = if pool.slice_hosts().is_none() {
        (
            "only TPU slices of several hosts come in numbers".to_owned(),
            "add a `topology` of several hosts, or use `nodes`",
        )
    } else if pool.capacity.contains(&Capacity::Queued) {
        (
            "a job can wait for only one queued pool".to_owned(),
            "use another capacity type, or remove `slices`",
        )
    } else if pool.slice_name(63).len() > LONGEST_NAME {
        (
            "the pool's name leaves no room for its slices' numbers".to_owned(),
            "shorten it to 36 characters",
        )
    } else if let Some(other) = spec.node_pools.iter().find(is_like_a_slice) {
        (
            format!("pool {} has the name of one of its slices", other.name),
            "rename one of the pools",
        )
    } else {
        return;
    };
    findings.report(&path::key(at, "slices"), cause, remedy);
}

fn zones(spec: &Spec, at: &str, pool: &NodePool, findings: &mut Findings) {
    let zones = || each(&path::key(at, "zones"), &pool.zones);
    unique(zones().map(|(at, zone)| (at, &**zone)), findings);
    let region = spec.location.region();
    for (at, zone) in zones() {
        if zone.region() != region && findings.sound("location") {
            let cause = format!("{zone} is outside the cluster's region, {region}");
            findings.report(&at, cause, format!("name a zone of {region}, or change `location`"));
        }
    }
    let count = pool.zones.iter().collect::<BTreeSet<_>>().len();
    let (min, max) = (pool.nodes.min(), pool.nodes.max());
    if count > 0
        && min <= max
        && pool.zone_policy() == ZonePolicy::Spread
        && pool.nodes.per_zone(count).is_none()
        && findings.sound_in(at, &["zones", "zonePolicy", "nodes"])
        && (pool.zone_policy.is_some() || findings.sound_in(at, &["machineType", "accelerator"]))
    {
        let above = (min as usize).next_multiple_of(count);
        let (total, remedy) = match pool.nodes {
            Nodes::Fixed(_) => {
                (min.to_string(), format!("use a multiple of {count} such as {above}"))
            }
            Nodes::Autoscaled { .. } => {
                (format!("{min} to {max}"), format!("raise max to {above}"))
            }
        };
        let named = pool.zones.iter().map(|zone| &**zone).collect::<Vec<_>>().join(", ");
        findings.report(
            &path::key(at, "nodes"),
            format!("a total of {total} cannot be spread evenly over {count} zones ({named})"),
            format!("{remedy}, or set `zonePolicy: one-of`"),
        );
    }
}

fn software(spec: &Spec, at: &str, pool: &NodePool, findings: &mut Findings) {
    let in_channel = spec.cluster.channel != Channel::None && findings.sound("cluster.channel");
    if !pool.auto_upgrade && in_channel && !spec.cluster.existing {
        let (cause, remedy) = (
            "in a release channel, GKE upgrades every pool",
            "remove it, or set `cluster.channel: none`",
        );
        findings.report(&path::key(at, "autoUpgrade"), cause, remedy);
    }
    if pool
        .upgrade
        .is_some_and(|upgrade| [upgrade.max_surge, upgrade.max_unavailable] == [Some(0); 2])
    {
        let cause = "with no extra node and none unavailable, no node could be upgraded";
        findings.report(&path::key(at, "upgrade"), cause, "raise maxSurge or maxUnavailable");
    }
    if pool.image != NodeImage::CosContainerd && pool.fabric().is_some() {
        let remedy = "remove `image`, or set `gpuNetworks: false`";
        findings.report(&path::key(at, "image"), "the NCCL plugin needs cos-containerd", remedy);
    }
    for (at, scope) in each(&path::key(at, "scopes"), &pool.scopes) {
        SCOPE.check(&at, scope, findings);
    }
    for (key, value) in &pool.metadata {
        let at = path::key(&path::key(at, "metadata"), key);
        METADATA_KEY.check(&at, key, findings);
        if key == "disable-legacy-endpoints" && value != "true" {
            findings.report(&at, "GKE always turns the legacy endpoints off", "remove it");
        }
    }
}

fn marks(at: &str, pool: &NodePool, findings: &mut Findings) {
    node_labels::check(&path::key(at, "labels"), &pool.labels, findings);
    let mut taints = BTreeSet::new();
    for (at, taint) in each(&path::key(at, "taints"), &pool.taints) {
        KUBERNETES_KEY.check(&path::key(&at, "key"), &taint.key, findings);
        KUBERNETES_VALUE.check(&path::key(&at, "value"), &taint.value, findings);
        if findings.sound(&at) && !taints.insert((&taint.key, taint.effect)) {
            findings.report(&at, "an earlier taint has this key and effect", "keep one of them");
        }
    }
    let tags = || each(&path::key(at, "tags"), &pool.tags);
    unique(tags().map(|(at, tag)| (at, tag.as_str())), findings);
    for (at, tag) in tags() {
        COMPUTE_NAME.check(&at, tag, findings);
    }
}

/// Keelway adds a pool named `system` unless one of the spec's can run the cluster's own pods.
fn system_name(spec: &Spec, findings: &mut Findings) {
    let pools = || each("nodePools", &spec.node_pools);
    let may_host_system = pools().any(|(at, pool)| {
        !findings.sound_in(&at, &["nodes", "capacity", "machineType"]) || pool.can_come_first()
    });
    if makes_cluster(spec, ClusterMode::Standard, findings)
        && !may_host_system
        && let Some((at, _)) = pools().find(|(_, pool)| &*pool.name == "system")
    {
        findings.report(
            &path::key(&at, "name"),
            "Keelway adds its own `system` pool, as no pool is an untainted on-demand CPU pool with at least one node",
            "rename this pool, or make one pool of that kind",
        );
    }
}

/// Google gives both DaemonSets one name.
fn rdma_installers(spec: &Spec, findings: &mut Findings) {
    let with = |plugin: NcclPlugin| {
        each("nodePools", &spec.node_pools)
            .find(|(_, pool)| pool.fabric().is_some_and(|fabric| fabric.nccl_plugin == plugin))
    };
    if let (Some(_), Some((at, _))) = (with(NcclPlugin::Gib), with(NcclPlugin::GibArm)) {
        findings.report(
            &path::key(&at, "machineType"),
            "A4X's NCCL plugin cannot share a cluster with that of A3 Ultra and A4",
            "use two clusters, or set `gpuNetworks: false` on one of the pools",
        );
    }
}
