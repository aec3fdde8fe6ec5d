//! Rules for the cluster and its add-ons.

use ipnet::IpNet;

use super::common::{each, makes_cluster, refuse_given, unique};
use super::maintenance;
use super::names::{self, COMPUTE_NAME, Shape};
use crate::spec::findings::Findings;
use crate::spec::{Channel, Cluster, ClusterMode, Endpoint, Network, Spec, path};

static VERSION: Shape = Shape::new(
    "a GKE version",
    r"^[0-9]\.[0-9]{1,3}(\.[0-9]{1,3}(-gke\.[0-9]{1,9})?)?$",
    "write a version such as 1.35 or 1.35.1-gke.1000, or remove it for the channel's own",
);

static ACCOUNT: Shape = Shape::new(
    "a service account's email",
    r"^[a-z0-9][-a-z0-9]{0,62}@([a-z][-a-z0-9]{4,29}\.iam|developer)\.gserviceaccount\.com$",
    "write one such as nodes@acme-ml.iam.gserviceaccount.com",
);

/// The ranges that the internet does not route.
const INTERNAL: &[&str] = &[
    "10.0.0.0/8",
    "172.16.0.0/12",
    "192.168.0.0/16",
    "100.64.0.0/10",
    "192.0.0.0/24",
    "192.0.2.0/24",
    "192.88.99.0/24",
    "198.18.0.0/15",
    "198.51.100.0/24",
    "203.0.113.0/24",
    "240.0.0.0/4",
];

pub fn check(spec: &Spec, findings: &mut Findings) {
    let cluster = &spec.cluster;
    ACCOUNT.check_given("cluster.nodeAccount", &cluster.node_account, findings);
    let by_gateway = cluster.endpoint == Endpoint::Gateway || !findings.sound("cluster.endpoint");
    if COMPUTE_NAME.check_given("cluster.membership", &cluster.membership, findings)
        && !(cluster.existing && by_gateway)
    {
        let remedy = "remove it, or set `existing: true` and `endpoint: gateway`";
        findings.report(
            "cluster.membership",
            "it only says how to reach an existing cluster",
            remedy,
        );
    }
    if !spec.has_cluster() {
        return network_alone(spec, findings);
    }
    if cluster.mode == ClusterMode::Autopilot {
        autopilot(spec, findings);
    }
    if cluster.existing {
        let cause =
            "this is a setting for a new cluster, and Keelway never changes an existing one";
        let remedy = "remove it, or remove `cluster.existing` to make a new cluster";
        let own = [
            (
                "network",
                Network { gpu_networks: Vec::new(), ..spec.network.clone() } != Network::default(),
            ),
            ("cluster.privateNodes", !cluster.private_nodes),
        ];
        return refuse_given(&[&own[..], &settings(cluster)].concat(), cause, remedy, findings);
    }
    authorized_networks(spec, findings);
    VERSION.check_given("cluster.version", &cluster.version, findings);
    maintenance::check(cluster, findings);
    if makes_cluster(spec, cluster.mode, findings) {
        addons(spec, findings);
    }
}

/// Whether each setting of a new cluster is given. Defaults pass: a spec printed in full must read back.
fn settings(cluster: &Cluster) -> [(&'static str, bool); 14] {
    let plain = Cluster::default();
    [
        ("cluster.authorizedNetworks", !cluster.authorized_networks.is_empty()),
        ("cluster.podRange", cluster.pod_range.is_some()),
        ("cluster.serviceRange", cluster.service_range.is_some()),
        ("cluster.controlPlaneCidr", cluster.control_plane_cidr.is_some()),
        ("cluster.fleet", cluster.fleet),
        ("cluster.channel", cluster.channel != plain.channel),
        ("cluster.version", cluster.version.is_some()),
        ("cluster.maintenanceStart", cluster.maintenance_start.is_some()),
        ("cluster.maintenance", cluster.maintenance.is_some()),
        ("cluster.binaryAuthorization", cluster.binary_authorization.is_some()),
        ("cluster.autoscalingProfile", cluster.autoscaling_profile.is_some()),
        ("cluster.securityGroup", cluster.security_group.is_some()),
        ("cluster.costAllocation", cluster.cost_allocation.is_some()),
        ("cluster.addons", cluster.addons != plain.addons),
    ]
}

fn network_alone(spec: &Spec, findings: &mut Findings) {
    let users = [
        ("cluster.existing", spec.cluster.existing),
        ("cluster.endpoint", spec.cluster.endpoint != Endpoint::Dns),
        ("cluster.nodeAccount", spec.cluster.node_account.is_some()),
        ("nodePools", !spec.node_pools.is_empty()),
        ("workspace", spec.workspace.is_some()),
        ("storage.volumes", !spec.storage.volumes.is_empty()),
        ("kueue", spec.kueue.is_some()),
        ("manifests", !spec.manifests.is_empty()),
        ("imageMirror", spec.image_mirror.is_some()),
        ("ray", !spec.ray.is_empty()),
        ("tensorboard", spec.tensorboard.is_some()),
        ("monitoring", spec.monitoring != Default::default()),
    ];
    let given = [&users[..], &settings(&spec.cluster)].concat();
    let remedy = "remove it, or choose another `cluster.mode`";
    refuse_given(&given, "this needs a cluster, and `cluster.mode` is none", remedy, findings);
}

fn autopilot(spec: &Spec, findings: &mut Findings) {
    let (cluster, addons) = (&spec.cluster, &spec.cluster.addons);
    if spec.location.zone().is_some() {
        let remedy = format!("write {}, or use `cluster.mode: standard`", spec.location.region());
        findings.report("location", "an Autopilot cluster is regional", remedy);
    }
    let settings = [
        ("nodePools", !spec.node_pools.is_empty()),
        ("cluster.channel", matches!(cluster.channel, Channel::None | Channel::Extended)),
        ("cluster.autoscalingProfile", cluster.autoscaling_profile.is_some()),
        ("cluster.addons.gcsFuse", addons.gcs_fuse == Some(false)),
        ("cluster.addons.filestore", addons.filestore == Some(false)),
        ("cluster.addons.managedPrometheus", addons.managed_prometheus == Some(false)),
    ];
    let remedy = "remove it, or use `cluster.mode: standard`";
    refuse_given(&settings, "Autopilot does not allow this", remedy, findings);
}

fn authorized_networks(spec: &Spec, findings: &mut Findings) {
    let ranges = || each("cluster.authorizedNetworks", &spec.cluster.authorized_networks);
    unique(ranges().map(|(at, range)| (at, range.as_str())), findings);
    let internal_only =
        spec.cluster.endpoint != Endpoint::PublicIp && findings.sound("cluster.endpoint");
    for (at, text) in ranges() {
        let Some(range) = names::cidr(&at, text, findings) else { continue };
        let holds = |outer: &str| outer.parse::<IpNet>().is_ok_and(|outer| outer.contains(&range));
        if matches!(range, IpNet::V6(_)) {
            findings.report(&at, "the control plane has no IPv6 endpoint", "write an IPv4 range");
        } else if internal_only
            && !INTERNAL.iter().any(|range| holds(range))
            && !holds(spec.network.cidr())
        {
            findings.report(
                &at,
                format!("{range} is a public range, but the cluster's IP endpoint is internal"),
                "remove the range, or set `cluster.endpoint: public-ip`",
            );
        }
    }
}

fn addons(spec: &Spec, findings: &mut Findings) {
    let addons = &spec.cluster.addons;
    let on_filestore = spec.storage.volumes.iter().filter_map(|volume| volume.tier.of_filestore());
    let needs = [
        ("ray", addons.ray, "ray", spec.ray.len()),
        ("gcsFuse", addons.gcs_fuse, "storage.buckets", spec.storage.buckets.len()),
        ("filestore", addons.filestore, "storage.volumes", on_filestore.count()),
        (
            "managedPrometheus",
            addons.managed_prometheus,
            "monitoring.grafana",
            spec.monitoring.grafana.iter().len(),
        ),
    ];
    for (addon, setting, user, count) in needs {
        if setting == Some(false) && count > 0 {
            findings.report(
                &path::key("cluster.addons", addon),
                format!("this add-on is off, but `{user}` needs it"),
                format!("remove this setting, or remove `{user}`"),
            );
        }
    }
}
