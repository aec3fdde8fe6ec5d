//! The infrastructure stack: a network, a cluster and its pools.

use super::cluster::{self, Place};
use super::draft::Draft;
use super::pools::{self, Common, PoolKind};
use super::variable::{Scope, Value, Variable};
use crate::spec::path;
use crate::spec::wording::quote;

const POOL_SETTINGS: [&str; 9] = [
    "cpu_pools",
    "enable_gpu",
    "gpu_pools",
    "enable_tpu",
    "tpu_pools",
    "all_node_pools_labels",
    "all_node_pools_metadata",
    "all_node_pools_oauth_scopes",
    "all_node_pools_tags",
];
const CLUSTER_SETTINGS: [&str; 11] = [
    "autopilot_cluster",
    "cluster_labels",
    "kubernetes_version",
    "release_channel",
    "ip_range_pods",
    "ip_range_services",
    "master_authorized_networks",
    "master_ipv4_cidr_block",
    "ray_addon_enabled",
    "gcs_fuse_csi_driver",
    "monitoring_enable_managed_prometheus",
];

pub fn map(scope: &mut Scope, draft: &mut Draft) {
    let place = place(scope, draft);
    let name = scope.take("cluster_name");
    let text = draft.put_text("cluster.name", &name);
    cluster::name_deployment(text.clone(), &name, draft);
    draft.put_flag("deletionProtection", &scope.take("deletion_protection"));
    let create = scope.take("create_cluster");
    let creates_cluster = draft.flag(&create) != Some(false);
    let private = match creates_cluster {
        true => cluster::access(scope, draft),
        false => draft.is_on(&scope.take("private_cluster")),
    };
    let creates_network = network(scope, &place, private && creates_cluster, draft);
    if !creates_cluster {
        draft.put("cluster.mode", "none", &create);
        draft.put("network.nat", (creates_network && !private).then_some(false), &create);
        let settings = [&CLUSTER_SETTINGS[..], &POOL_SETTINGS].concat();
        return draft.skip(scope, &settings, "create_cluster is false");
    }

    let autopilot = cluster::mode(scope, draft);
    control_plane(scope, private, draft);
    let channel = scope.take("release_channel");
    let channel_name =
        draft.text(&channel).map(|text| text.to_lowercase().replace("unspecified", "none"));
    draft.put("cluster.channel", channel_name.clone(), &channel);
    let is_in = |name: &str| channel_name.as_deref() == Some(name);
    cluster::version(&scope.take("kubernetes_version"), is_in("extended"), draft);
    cluster::features(scope, autopilot, draft);
    if autopilot {
        return draft.skip(scope, &POOL_SETTINGS, "Autopilot makes its own nodes");
    }
    let mut kinds = vec![PoolKind::Cpu];
    for (kind, switch) in [(PoolKind::Gpu, "enable_gpu"), (PoolKind::Tpu, "enable_tpu")] {
        let (switch, pools) = (scope.take(switch), kind.variable());
        if !draft.is_on(&switch) {
            draft.skip(scope, &[pools], &format!("{} is false", switch.path));
        } else {
            if scope.fields.get(pools).is_none_or(Variable::is_empty) {
                draft.unused([&switch], &format!("{pools} is empty"));
            }
            kinds.push(kind);
        }
    }
    let common = Common::take(scope, text, !is_in("none"));
    pools::map(scope, &kinds, &place, &common, draft);
}

/// Older releases had `cluster_zones` for the nodes, and `cluster_regional` for the control plane.
fn place(scope: &mut Scope, draft: &mut Draft) -> Place {
    draft.skip(scope, &["region"], "cluster_location decides, as in the stack");
    let (variable, regional) = (scope.take("cluster_zones"), scope.take("cluster_regional"));
    let zones: Vec<String> =
        draft.list(&variable).iter().filter_map(|item| draft.text(item)).collect();
    if zones.is_empty() {
        draft.unused([&regional], "cluster_location decides, as in the stack");
        return cluster::place(scope, draft);
    }
    draft
        .note(&variable.path, "the zones of each pool that names none; without pools, GKE chooses");
    if !draft.is_on(&regional) {
        draft.skip(
            scope,
            &["cluster_location"],
            "cluster_regional is false, so the first of cluster_zones decides",
        );
        let location = Variable { value: Value::Text(zones.join(",")), ..variable };
        scope.fields.insert("cluster_location".to_owned(), location);
    }
    Place { zones, zones_are_for_all: true, ..cluster::place(scope, draft) }
}

/// True if the network is made.
fn network(scope: &mut Scope, place: &Place, private_nodes: bool, draft: &mut Draft) -> bool {
    let (create, name) = (scope.take("create_network"), scope.take("network_name"));
    let network = draft.put_text("network.name", &name);
    let subnet = draft.put_text("network.subnet", &scope.take("subnetwork_name"));
    let mut creates = draft.flag(&create) != Some(false);
    if creates && network.as_deref() == Some("default") && subnet == network {
        let text = "taken as false, since projects come with `default`; if yours has none, remove network.existing";
        draft.note(&create.path, text);
        creates = false;
    }
    if creates {
        draft.put("network.routing", "global", &create);
        new_subnet(scope, subnet.as_deref(), private_nodes, draft);
        draft.note(
            &create.path,
            "no /16 is peered with Google's services; network.servicePeering: true does that",
        );
    } else {
        draft.put("network.existing", true, &create);
        let settings = [
            "subnetwork_cidr",
            "subnetwork_private_access",
            "subnetwork_description",
            "network_secondary_ranges",
        ];
        draft.skip(scope, &settings, "the network exists, and Keelway never changes it");
    }
    let variable = scope.take("subnetwork_region");
    if variable.is_given()
        && let (Some(stated), Some(region)) = (draft.text(&variable), &place.region)
        && stated != *region
    {
        let cause = format!("{} is not the cluster's region, {region}", quote(&stated));
        let remedy = format!("change cluster_location, or pass {}", variable.set_to(region));
        draft.refuse(&variable, cause, remedy);
    }
    creates
}

fn new_subnet(scope: &mut Scope, name: Option<&str>, private_nodes: bool, draft: &mut Draft) {
    draft.put_text("network.cidr", &scope.take("subnetwork_cidr"));
    let access = scope.take("subnetwork_private_access");
    if private_nodes && draft.flag(&access) == Some(false) {
        draft.unused([&access], "GKE turns it on for private nodes");
    } else {
        draft.put_flag("network.privateGoogleAccess", &access);
    }
    draft.skip(scope, &["subnetwork_description"], "the description holds Keelway's owner mark");
    // The stack declared these ranges and never made them, so adopting its subnet adds them.
    for (subnet, ranges) in
        draft.fields(&scope.take("network_secondary_ranges")).unwrap_or_default()
    {
        if name != Some(&subnet) {
            draft.unused([&ranges], "it is not for subnetwork_name");
            continue;
        }
        for (index, range) in draft.list(&ranges).iter().enumerate() {
            let at = path::item("network.secondaryRanges", index);
            draft.trace(&at, range);
            let Some(mut fields) = draft.object(range, "range_name = null\nip_cidr_range = null\n")
            else {
                continue;
            };
            draft.put_text(&path::key(&at, "name"), &fields.take("range_name"));
            draft.put_text(&path::key(&at, "cidr"), &fields.take("ip_cidr_range"));
            draft.leftovers(fields, "a field of a secondary range");
        }
    }
}

fn control_plane(scope: &mut Scope, private: bool, draft: &mut Draft) {
    draft.put_unless_empty("cluster.podRange", &scope.take("ip_range_pods"));
    draft.put_unless_empty("cluster.serviceRange", &scope.take("ip_range_services"));
    for (index, entry) in draft.list(&scope.take("master_authorized_networks")).iter().enumerate() {
        let at = path::item("cluster.authorizedNetworks", index);
        draft.trace(&at, entry);
        let Some(mut entry) = draft.object(entry, "cidr_block = null\ndisplay_name = \"\"\n")
        else {
            continue;
        };
        draft.put_text(&at, &entry.take("cidr_block"));
        draft.skip(&mut entry, &["display_name"], "a spec lists only the ranges");
        draft.leftovers(entry, "a field of an authorized network");
    }
    let range = scope.take("master_ipv4_cidr_block");
    match private {
        true => draft.put_unless_empty("cluster.controlPlaneCidr", &range),
        false => draft.unused([&range], "private_cluster is false"),
    }
}
