//! Rules for the network and its address ranges.

use ipnet::IpNet;

use super::common::{each, refuse_given, unique};
use super::names::{self, COMPUTE_NAME};
use crate::catalog::Fabric;
use crate::spec::findings::Findings;
use crate::spec::wording::{closest, quote};
use crate::spec::{Network, Spec, gpu_ranges, path};

pub fn check(spec: &Spec, findings: &mut Findings) {
    if !spec.network.gpu_networks.is_empty() {
        gpu_networks(spec, findings);
    }
    if spec.cluster.existing {
        return;
    }
    let network = &spec.network;
    COMPUTE_NAME.check_given("network.name", &network.name, findings);
    COMPUTE_NAME.check_given("network.subnet", &network.subnet, findings);
    if network.existing {
        borrowed(spec, findings);
    } else if findings.sound("network.existing") {
        own(spec, findings);
    }
    ranges(spec, findings);
}

fn gpu_networks(spec: &Spec, findings: &mut Findings) {
    const AT: &str = "network.gpuNetworks";
    let (mut vpcs, mut subnets) = (Vec::new(), Vec::new());
    for (at, vpc) in each(AT, &spec.network.gpu_networks) {
        vpcs.push((path::key(&at, "name"), vpc.name.as_str()));
        subnets.extend(
            each(&path::key(&at, "subnets"), &vpc.subnets).map(|(at, name)| (at, name.as_str())),
        );
    }
    for (mut names, main) in [(vpcs, spec.network_name()), (subnets, spec.subnet_name())] {
        for (at, name) in &names {
            COMPUTE_NAME.check(at, name, findings);
        }
        names.splice(..0, (!spec.cluster.existing).then(|| ("the cluster's own".to_owned(), main)));
        unique(names.into_iter(), findings);
    }
    if !findings.sound(AT) || !findings.sound("nodePools") {
        return;
    }
    if spec.node_pools.iter().all(|pool| pool.fabric().is_none()) {
        findings.report(AT, "no pool has extra NICs for its GPUs", "remove it");
    }
    let given = Vec::from_iter(spec.network.gpu_networks.iter().map(|vpc| vpc.subnets.len()));
    for (at, pool) in each("nodePools", &spec.node_pools) {
        let (needed, remedy) = match pool.fabric() {
            None => continue,
            Some(Fabric { gvnics, rdma_nics: 0, .. }) => {
                (vec![1; gvnics.into()], format!("list {gvnics} VPCs with one subnet each"))
            }
            Some(Fabric { rdma_nics, .. }) => {
                if pool.zones.len() != 1 {
                    let cause = "an existing RDMA network serves one zone";
                    findings.report(
                        &path::key(&at, "zones"),
                        cause,
                        "name that zone, and no other",
                    );
                }
                let remedy =
                    format!("list a VPC with one subnet, and then an RDMA VPC with {rdma_nics}");
                (vec![1, rdma_nics.into()], remedy)
            }
        };
        if !given.starts_with(&needed) {
            findings.report(AT, format!("these do not fit the NICs of pool {}", pool.name), remedy);
        }
    }
}

fn borrowed(spec: &Spec, findings: &mut Findings) {
    let (network, plain) = (&spec.network, Network::default());
    if network.name.is_none() {
        findings.report("network.name", "an existing network needs its name", "add `name`");
    }
    let shared = network.project.is_some();
    let settings = [
        ("network.cidr", network.cidr.is_some()),
        ("network.secondaryRanges", !network.secondary_ranges.is_empty()),
        ("network.privateGoogleAccess", !network.private_google_access),
        ("network.mtu", network.mtu.is_some()),
        ("network.routing", network.routing != plain.routing),
        ("network.firewalls", !network.firewalls.is_empty()),
        ("network.servicePeering", network.service_peering),
        ("network.nat", shared && network.nat == Some(true)),
    ];
    let cause = "an existing network already has its settings, and Keelway never changes them";
    refuse_given(&settings, cause, "remove this, and have the network's owner set it", findings);
    if network.project.as_ref() == Some(&spec.project) {
        let cause = "a Shared VPC's host is another project than the deployment's";
        findings.report("network.project", cause, "remove it");
    }
    let names_pod_range = spec.cluster.pod_range.is_some() || !spec.has_cluster();
    if shared && !names_pod_range {
        let remedy = "name one of the subnet's secondary ranges in `cluster.podRange`";
        findings.report("cluster.podRange", "GKE cannot add a range to a Shared VPC", remedy);
    }
}

fn own(spec: &Spec, findings: &mut Findings) {
    let network = &spec.network;
    if network.project.is_some() {
        let remedy = "add `existing: true` and the VPC's `name`";
        findings.report("network.project", "Keelway makes nothing in a Shared VPC's host", remedy);
    }
    let known = || network.secondary_ranges.iter().map(|range| range.name.as_str());
    for (at, name) in range_names(spec) {
        if !known().any(|range| range == name) && findings.sound("network.secondaryRanges") {
            let remedy = match closest(name, known()) {
                Some(meant) => format!("did you mean `{meant}`?"),
                None => "add it to `network.secondaryRanges`, or remove this".to_owned(),
            };
            findings.report(at, format!("the subnet has no range called {}", quote(name)), remedy);
        }
    }
    if !network.private_google_access && spec.cluster.private_nodes && spec.has_cluster() {
        let cause = "GKE turns this on for private nodes";
        findings.report("network.privateGoogleAccess", cause, "remove it, or use public nodes");
    }
    for (index, rule) in network.firewalls.iter().enumerate() {
        if network.firewalls[..index].contains(rule) && findings.sound("network.firewalls") {
            let at = path::item("network.firewalls", index);
            findings.report(&at, "this is listed twice", "keep one of them");
        }
    }
}

fn range_names(spec: &Spec) -> impl Iterator<Item = (&'static str, &str)> {
    let named = [
        ("cluster.podRange", &spec.cluster.pod_range),
        ("cluster.serviceRange", &spec.cluster.service_range),
    ];
    named.into_iter().filter_map(|(at, name)| Some((at, name.as_deref()?)))
}

/// A node has an address in each of these, so none may overlap another.
fn ranges(spec: &Spec, findings: &mut Findings) {
    let network = &spec.network;
    let secondary = || each("network.secondaryRanges", &network.secondary_ranges);
    unique(secondary().map(|(at, range)| (path::key(&at, "name"), range.name.as_str())), findings);
    unique(range_names(spec).map(|(at, name)| (at.to_owned(), name)), findings);
    for (at, range) in secondary() {
        COMPUTE_NAME.check(&path::key(&at, "name"), &range.name, findings);
    }

    let mut taken: Vec<(String, IpNet)> =
        gpu_ranges::of(spec).into_iter().map(|range| ("a GPU network".to_owned(), range)).collect();
    let nodes = (!network.existing).then(|| ("network.cidr".to_owned(), network.cidr(), 8..=29));
    let named = secondary().filter(|_| !network.existing);
    let named = named.map(|(at, range)| (path::key(&at, "cidr"), range.cidr.as_str(), 8..=29));
    let control_plane = spec.cluster.control_plane_cidr.as_deref();
    let control_plane =
        control_plane.map(|range| ("cluster.controlPlaneCidr".into(), range, 28..=28));
    for (at, text, sizes) in nodes.into_iter().chain(named).chain(control_plane) {
        let Some(range) = names::cidr(&at, text, findings) else { continue };
        let overlaps = |other: &IpNet| gpu_ranges::overlap(&range, other);
        if !matches!(range, IpNet::V4(_)) || !sizes.contains(&range.prefix_len()) {
            let size = match (sizes.start(), sizes.end()) {
                (least, most) if least == most => format!("/{least}"),
                (least, most) => format!("/{least} to /{most}"),
            };
            findings.report(
                &at,
                format!("{range} does not fit here"),
                format!("write an IPv4 range of {size}"),
            );
        } else if let Some((whose, other)) = taken.iter().find(|(_, other)| overlaps(other)) {
            let cause = format!("{range} overlaps {other}, the range of {whose}");
            findings.report(&at, cause, "choose another range");
        } else if findings.sound(&at) {
            taken.push((at, range));
        }
    }
}
