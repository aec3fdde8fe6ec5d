//! Whether new GPU networks fit beside the ranges that no spec shows, and existing ones fit their NICs.

use futures::future::try_join_all;
use futures::try_join;
use ipnet::IpNet;

use crate::cloud::{Fault, Google, short_name};
use crate::record::{Check, Failure, Record, ResourceId};
use crate::resources::Kind;
use crate::resources::google::free_range;
use crate::resources::google::subnet::Subnet;
use crate::spec::gpu_ranges::{self, overlap};
use crate::stages::fabric::{self, Link};
use crate::stages::{Inputs, Report, network, parts};

const NOT_ON_SHARED_VPC: &str = "on a Shared VPC, GKE wants the GPU networks in the host \
    project, and Keelway makes nothing there";
const LEAVE_SHARED_VPC: &str = "have the host make them, and name them in network.gpuNetworks; or set \
    `gpuNetworks: false` on the pool, which slows training across nodes";

/// A range that the cluster's nodes must be able to reach.
struct InUse {
    by: ResourceId,
    what: &'static str,
    range: IpNet,
    /// How it could be moved.
    remedy: &'static str,
}

pub async fn check(google: &Google, record: &Record, report: &mut Report) {
    let (desired, choices) = (gpu_ranges::of(record.spec()), report.choices.clone());
    let inputs = Inputs { choices: &choices, ..Inputs::of(record) };
    if desired.is_empty() {
        return check_given(google, &inputs, report).await;
    }
    let deployed = record.deployed_spec().map(gpu_ranges::of).unwrap_or_default();
    // One that is there already must not stand in the way of other changes.
    let is_new = |range: &IpNet| !deployed.contains(range) && !record.adopts();
    if inputs.network().project != inputs.project() && desired.iter().any(is_new) {
        let problem = Failure::new(&inputs.cluster().id(), NOT_ON_SHARED_VPC, LEAVE_SHARED_VPC);
        return report.refuse(Check::Cluster, problem);
    }
    let read = try_join!(
        of_cluster(google, record, &inputs),
        of_peering(google, &inputs),
        of_volumes(google, &inputs)
    );
    let Some((cluster, peering, volumes)) = report.read(Check::Ranges, "the ranges in use", read)
    else {
        return;
    };
    for InUse { by, what, range, remedy } in cluster.into_iter().chain(peering).chain(volumes) {
        let covered = desired.iter().filter(|gpus| overlap(&range, gpus));
        let Some(gpus) = covered.min_by_key(|gpus| !is_new(gpus)) else { continue };
        let reason = format!("its {what} {range} overlaps {gpus}, the range of a GPU network");
        if is_new(gpus) {
            let remedy = format!("{remedy}; or set `gpuNetworks: false` on the pool");
            report.refuse(Check::Ranges, Failure::new(&by, reason, remedy));
        } else {
            report.warn(Check::Ranges, format!("{by}: {reason}; {remedy}"));
        }
    }
}

/// The plan reports those that are missing.
async fn check_given(google: &Google, inputs: &Inputs<'_>, report: &mut Report) {
    let links = fabric::links(inputs.spec, inputs.choices).into_iter();
    let read = async |link: Link| {
        let (vpc, subnet) = (link.vpc(inputs), link.subnet(inputs));
        let (live, live_subnet) = try_join!(vpc.get(google), subnet.get(google))?;
        let Some((live, live_subnet)) = live.zip(live_subnet) else { return Ok(None) };
        let (needs, profile) = (link.settings(), live.network_profile.as_deref().map(short_name));
        let (mtu, least) = (live.mtu.unwrap_or(1460), needs.mtu.map_or(0, i32::from));
        let sort = |profile: Option<&str>| {
            profile.map_or("an ordinary VPC".to_owned(), |name| format!("the profile {name}"))
        };
        Ok::<_, Fault>(if !live_subnet.network.is_some_and(|its| vpc.is_at(&its)) {
            Some(Failure::new(
                &subnet.id(),
                format!("it is not in {}", vpc.id()),
                "correct network.gpuNetworks",
            ))
        } else if profile != needs.profile.as_deref() {
            let remedy = "check the order of network.gpuNetworks, and the pool's zone";
            let problem = Failure::new(&vpc.id(), "it is of the wrong sort for its NIC", remedy);
            Some(problem.gap(sort(needs.profile.as_deref()), sort(profile)))
        } else {
            let remedy = format!("have its owner set its MTU to {least}");
            (mtu < least).then(|| {
                Failure::new(&vpc.id(), "its MTU is too small for the GPUs' traffic", remedy)
                    .gap(least, mtu)
            })
        })
    };
    let reads = Vec::from_iter(links.map(read));
    if !reads.is_empty() {
        let found = report.read(Check::Cluster, "the GPU networks", try_join_all(reads).await);
        found
            .into_iter()
            .flatten()
            .flatten()
            .for_each(|problem| report.refuse(Check::Cluster, problem));
    }
}

async fn of_cluster(
    google: &Google,
    record: &Record,
    inputs: &Inputs<'_>,
) -> Result<Vec<InUse>, Fault> {
    let (at, spec) = (inputs.cluster(), &inputs.spec.cluster);
    let may_exist = spec.existing || record.adopts() || inputs.inventory.contains_key(&at.id());
    // A range that the spec names is checked as the spec has it.
    if !may_exist || (!spec.existing && spec.pod_range.is_some()) {
        return Ok(Vec::new());
    }
    let live =
        at.get(google).await?.filter(|live| short_name(&live.network) == inputs.network().name);
    let Some(live) = live else {
        return Ok(Vec::new());
    };
    let subnet = live.network_config.as_ref().and_then(|config| Subnet::at(&config.subnetwork));
    let nodes = match subnet.filter(|_| spec.existing) {
        Some(subnet) => subnet.get(google).await?.and_then(|subnet| subnet.ip_cidr_range),
        None => None,
    };
    let policy = live.ip_allocation_policy.unwrap_or_default();
    let control_plane = live.private_cluster_config.unwrap_or_default();
    let pools = live.node_pools.iter().filter_map(|pool| pool.network_config.as_ref());
    let mut pods = vec![policy.cluster_ipv4_cidr_block.as_str(), &live.cluster_ipv4_cidr];
    pods.extend(pools.map(|config| config.pod_ipv4_cidr_block.as_str()));
    pods.sort_unstable();
    pods.dedup();
    let remedy = match spec.existing {
        true => "use a cluster with other ranges",
        false => {
            "add a secondary range and name it in cluster.podRange, which replaces the cluster"
        }
    };
    let ranges = [
        ("pod range", pods),
        ("service range", vec![policy.services_ipv4_cidr_block.as_str()]),
        ("control plane's range", vec![control_plane.master_ipv4_cidr_block.as_str()]),
        ("node range", Vec::from_iter(nodes.as_deref())),
    ];
    let in_use = ranges.into_iter().flat_map(|(what, texts)| {
        let by = at.id();
        free_range::parse(texts).into_iter().map(move |range| InUse {
            by: by.clone(),
            what,
            range,
            remedy,
        })
    });
    Ok(in_use.collect())
}

async fn of_peering(google: &Google, inputs: &Inputs<'_>) -> Result<Option<InUse>, Fault> {
    let at = network::peering_range(inputs);
    if !inputs.spec.network.service_peering || !inputs.inventory.contains_key(&at.id()) {
        return Ok(None);
    }
    let remedy =
        "deploy without network.servicePeering and then with it again, which moves the range";
    let range = at.get(google).await?.as_ref().and_then(free_range::range_of);
    Ok(range.map(|range| InUse { by: at.id(), what: "range", range, remedy }))
}

async fn of_volumes(google: &Google, inputs: &Inputs<'_>) -> Result<Vec<InUse>, Fault> {
    let volumes = inputs.spec.storage.shares();
    let instances = volumes.map(|volume| parts::filestore::address(inputs, &volume.name));
    let reads =
        instances.filter(|at| inputs.inventory.contains_key(&at.id())).map(|at| async move {
            let live = at.find(google).await?;
            let range = live.and_then(|live| live.networks.first()?.reserved_ip_range.parse().ok());
            let remedy = "copy its data to a new volume, and drop this one";
            Ok::<_, Fault>(range.map(|range| InUse { by: at.id(), what: "range", range, remedy }))
        });
    Ok(try_join_all(reads).await?.into_iter().flatten().collect())
}
