//! How a live pool differs from the wanted one.

use std::collections::BTreeSet;

use google_cloud_container_v1::model::{
    self as gke, UpdateNodePoolRequest, logging_variant_config,
};
use serde_json::json;

use super::{LivePool, PoolConfig, beta};
use crate::cloud::short_name;
use crate::resources::google::cluster::version;
use crate::resources::mark::{own_labels, with_googles_labels};
use crate::resources::{Change, Impact, Owner};
use crate::spec::{Capacity, Logging, Nodes, Reservation, SsdMode, TaintEffect, ZonePolicy};

/// GKE may add these to any pool, for its own agents.
const ADDED_SCOPES: [&str; 3] = ["/logging.write", "/monitoring", "/monitoring.write"];

/// The call that makes one in-place change.
pub enum UpdateCall {
    Update(Box<UpdateNodePoolRequest>),
    Autoscaling,
    Size,
    /// To this count in each zone, before the autoscaler gets a higher minimum.
    Growth(u32),
    /// With one switch changed, since the other may be left as it was adopted.
    Management(gke::NodeManagement),
}

/// The differences that only a new pool can mend. What the spec leaves to GKE is none.
pub fn replacements(config: &PoolConfig, live: &LivePool) -> Vec<Change> {
    let (spec, node) = (&config.spec, &live.config);
    let secure_boot =
        node.shielded_instance_config.as_ref().is_some_and(|shielded| shielded.enable_secure_boot);
    let most_pods = live.pool.max_pods_constraint.as_ref().map(|limit| limit.max_pods_per_node);
    // GKE names a policy of its own for a TPU slice.
    let policy = live
        .pool
        .placement_policy
        .as_ref()
        .filter(|_| live.topology().is_none() || config.placement_policy.is_some());
    let policy =
        policy.map(|policy| short_name(&policy.policy_name)).filter(|name| !name.is_empty());
    let gpu_networks = config.gpu_networks.iter().map(|(vpc, _)| vpc.as_str()).collect();
    let scopes = config.scopes();
    let is_surplus = |scope: &String| {
        !scopes.contains(scope) && !ADDED_SCOPES.iter().any(|added| scope.ends_with(added))
    };
    let scopes_differ = scopes.iter().any(|scope| !node.oauth_scopes.contains(scope))
        || node.oauth_scopes.iter().any(is_surplus);
    // GKE attaches ephemeral SSDs by itself to the machines that come with them.
    let ssds = live
        .local_ssds()
        .filter(|ssds| ssds.mode != SsdMode::Ephemeral || spec.local_ssds().is_some());
    // A move of a one-zone pool loses all its nodes, and only a new pool can fall back.
    let is_placed = config.placement_policy.is_some()
        || config.topology().is_some()
        || (spec.zone_policy() == ZonePolicy::OneOf && live.pool.locations.len() == 1);
    let reservation = spec.reservation().map(Reservation::reference);
    let zones = config.zone_names();
    let mut gpus = spec.accelerator();
    if let (Some(gpus), Some(live), true) = (&mut gpus, live.gpus(), spec.leaves_driver_open()) {
        gpus.driver = live.driver;
    }
    let fields = [
        Change::replacing("machineType", &node.machine_type, &spec.machine_type),
        Change::replacing("accelerator", live.gpus(), gpus),
        Change::replacing("topology", live.topology(), config.topology())
            .filter(|_| spec.workload_topology().is_none()),
        // A slice's hosts are made together, so GKE does not resize it.
        (spec.slice_hosts().filter(|hosts| spec.nodes == Nodes::Fixed(*hosts)))
            .and_then(|hosts| Change::replacing("sliceSize", live.size(), hosts)),
        Change::replacing("spot", node.spot, spec.is_bought(Capacity::Spot)),
        Change::replacing("queued", live.is_queued(), spec.is_bought(Capacity::Queued)),
        Change::replacing("flexStart", live.is_flex_start(), spec.is_bought(Capacity::FlexStart)),
        Change::replacing("reservation", live.reservation(), reservation.as_deref()),
        Change::replacing("account", &node.service_account, &config.account),
        Change::replacing("scopes", &node.oauth_scopes, &scopes).filter(|_| scopes_differ),
        Change::replacing("gpuNetworks", live.gpu_networks(), gpu_networks),
        Change::replacing("placement", policy, config.placement_policy.as_deref()),
        spec.secure_boot.and_then(|wanted| Change::replacing("secureBoot", secure_boot, wanted)),
        config
            .key
            .as_deref()
            .and_then(|key| Change::replacing("key", &*node.boot_disk_kms_key, key)),
        spec.disk
            .size_gb
            .and_then(|size| Change::replacing("disk.sizeGb", node.disk_size_gb, size.into())),
        spec.disk
            .kind
            .as_ref()
            .and_then(|kind| Change::replacing("disk.type", &node.disk_type, kind)),
        Change::replacing("localSsds", ssds, spec.local_ssds()),
        Change::replacing("zones", &live.pool.locations, &zones)
            .filter(|_| is_placed && !zones.is_empty()),
        spec.max_pods_per_node
            .and_then(|pods| Change::replacing("maxPodsPerNode", most_pods, Some(pods.into()))),
        spec.host_maintenance.and_then(|wanted| {
            Change::replacing(
                "hostMaintenance",
                live.host_maintenance.as_deref(),
                Some(beta::interval(wanted)),
            )
        }),
    ];
    let metadata = spec.metadata.iter().map(|(key, value)| {
        Change::replacing(&format!("metadata.{key}"), node.metadata.get(key), Some(value))
    });
    Change::all(fields.into_iter().chain(metadata))
}

/// Each in-place difference with the call that mends it, zones before the size that is per zone.
pub fn update_calls(
    config: &PoolConfig,
    live: &LivePool,
    owner: &Owner,
) -> impl Iterator<Item = (Change, UpdateCall)> {
    let (spec, node) = (&config.spec, &live.config);
    let request = UpdateNodePoolRequest::new;
    let update = |request: UpdateNodePoolRequest| UpdateCall::Update(Box::new(request));
    let set = |items: &[String]| items.iter().cloned().collect::<BTreeSet<_>>();
    let zones = config.zone_names();
    let mut nodes = Change::in_place("nodes", live.nodes(), spec.nodes);
    let resize = match (live.nodes(), spec.nodes, live.growth_to(spec.nodes)) {
        (Nodes::Fixed(_), Nodes::Fixed(_), _) => UpdateCall::Size,
        (Nodes::Fixed(_), _, Some(each)) => UpdateCall::Growth(each),
        (Nodes::Autoscaled { min, max }, _, Some(each)) => {
            // So that the growth shows as progress, although the bounds are still the old ones.
            let from = json!({"min": min, "max": max, "now": live.size()});
            nodes = nodes.map(|change| Change { from, ..change });
            UpdateCall::Growth(each)
        }
        _ => UpdateCall::Autoscaling,
    };
    // GKE sizes a pool per zone, so the same total over more zones takes nodes from the present ones.
    // An autoscaled pool may have all its nodes in one.
    let spread_over = match live.nodes() {
        Nodes::Fixed(_) => live.pool.locations.len() as u64,
        Nodes::Autoscaled { .. } => 1,
    };
    let thins_out = matches!(spec.nodes, Nodes::Fixed(then)
        if u64::from(live.nodes().max()) * zones.len() as u64 > u64::from(then) * spread_over);
    let has_taints = live.taints(&spec.taints);
    let evicts = spec
        .taints
        .iter()
        .any(|taint| taint.effect == TaintEffect::NoExecute && !has_taints.contains(taint));
    let upgrade = version::due(&live.pool.version, config.upgrade_to.as_ref());
    let labels = owner.labels(&config.labels);
    let cloud_labels = with_googles_labels(labels.clone(), &node.resource_labels);
    let streaming = node.gcfs_config.as_ref().is_some_and(|gcfs| gcfs.enabled);
    let (managed, management) =
        (live.pool.management.clone().unwrap_or_default(), config.management());
    let taints = live.gkes_taints(&spec.taints).into_iter().chain(config.taints());
    let gvnic = node.gvnic.as_ref().is_some_and(|gvnic| gvnic.enabled);
    let variant = node
        .logging_config
        .clone()
        .and_then(|logging| logging.variant_config)
        .unwrap_or_default()
        .variant;
    let logging = match variant {
        logging_variant_config::Variant::MaxThroughput => Logging::MaxThroughput,
        _ => Logging::Default,
    };
    [
        // First, since it governs each later change that makes the nodes anew. A spec that was
        // stored without it leaves it as it is.
        (
            (spec.upgrade.and(spec.upgrade()))
                .and_then(|desired| Change::in_place("upgrade", live.upgrade(), desired)),
            update(request().set_or_clear_upgrade_settings(config.upgrade_settings())),
        ),
        (
            restarting_unless(
                set(&live.pool.locations).is_subset(&set(&zones)) && !thins_out,
                Change::in_place("zones", set(&live.pool.locations), set(&zones)),
            )
            .filter(|_| !zones.is_empty()),
            update(request().set_locations(zones)),
        ),
        (restarting_unless(live.nodes().max() <= spec.nodes.max() && !thins_out, nodes), resize),
        (
            upgrade.and_then(|to| Change::restarting("version", &live.pool.version, to)),
            update(
                request()
                    .set_node_version(upgrade.cloned().unwrap_or_default())
                    .set_image_type(&node.image_type),
            ),
        ),
        (
            Change::in_place("autoRepair", managed.auto_repair, management.auto_repair),
            UpdateCall::Management(managed.clone().set_auto_repair(management.auto_repair)),
        ),
        (
            Change::in_place("autoUpgrade", managed.auto_upgrade, management.auto_upgrade),
            UpdateCall::Management(managed.clone().set_auto_upgrade(management.auto_upgrade)),
        ),
        (
            Change::restarting("image", &*node.image_type.to_uppercase(), config.image_type()),
            update(request().set_image_type(config.image_type())),
        ),
        (
            config.gvnic().and_then(|_| Change::restarting("gvnic", gvnic, true)),
            update(request().set_or_clear_gvnic(config.gvnic())),
        ),
        (
            Change::restarting("logging", logging, spec.logging),
            update(request().set_logging_config(config.logging())),
        ),
        (
            Change::in_place(
                "labels",
                &live.labels(&spec.labels, &config.dropped_labels),
                &spec.labels,
            ),
            update(request().set_labels(gke::NodeLabels::new().set_labels(spec.labels.clone()))),
        ),
        (
            restarting_unless(
                !evicts,
                Change::in_place("taints", has_taints, spec.taints.iter().cloned().collect()),
            ),
            update(request().set_taints(gke::NodeTaints::new().set_taints(taints))),
        ),
        (
            Change::in_place("tags", set(&node.tags), set(&spec.tags)),
            update(request().set_tags(gke::NetworkTags::new().set_tags(&spec.tags))),
        ),
        (
            // GKE makes the nodes anew for this.
            Change::restarting("cloudLabels", own_labels(&node.resource_labels), labels),
            update(
                request().set_resource_labels(gke::ResourceLabels::new().set_labels(cloud_labels)),
            ),
        ),
        (
            Change::restarting("imageStreaming", streaming, spec.image_streaming),
            update(request().set_gcfs_config(config.image_streaming())),
        ),
    ]
    .into_iter()
    .filter_map(|(change, call)| Some((change?, call)))
}

fn restarting_unless(is_gentle: bool, change: Option<Change>) -> Option<Change> {
    change
        .map(|change| if is_gentle { change } else { Change { impact: Impact::Restart, ..change } })
}
