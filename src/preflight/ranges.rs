//! Whether the subnet and the pod range have room for the pools, and keep clear of the GPU networks.

use google_cloud_compute_v1::model::Subnetwork;
use ipnet::IpNet;

use crate::record::{Check, CheckResult, Failure, Record};
use crate::resources::Kind;
use crate::resources::google::free_range::Need;
use crate::resources::google::subnet::secondary_range;
use crate::spec::{NodePool, Nodes, gpu_ranges};
use crate::stages::parts::pools::own_pools;
use crate::stages::{Inputs, Report};

/// Google keeps these of each subnet for itself.
const RESERVED: u64 = 4;
/// The size of the pod range, unless the spec names one.
const USUAL_POD_ADDRESSES: u64 = 1 << (32 - Need::Pods.prefix_length());
const GKES_MOST_PODS: u16 = 110;

fn size(range: IpNet) -> u64 {
    1 << 32_u8.saturating_sub(range.prefix_len())
}

/// GKE gives a node a block with twice as many addresses as it may have pods.
fn pod_addresses(pool: &NodePool) -> u64 {
    (2 * u64::from(pool.max_pods_per_node.unwrap_or(GKES_MOST_PODS))).next_power_of_two()
}

/// `live` is an existing subnet, if it could be read.
pub fn check(record: &Record, live: Option<Subnetwork>, report: &mut Report) {
    let (spec, choices) = (record.spec(), report.choices.clone());
    let inputs = Inputs { choices: &choices, ..Inputs::of(record) };
    if !spec.makes_cluster() {
        return;
    }
    let named = |name: &String| match &live {
        Some(live) => secondary_range(live, name),
        None => spec
            .network
            .secondary_ranges
            .iter()
            .find(|range| range.name == *name)
            .map(|range| &*range.cidr),
    };
    let primary = match &live {
        Some(live) => live.ip_cidr_range.as_deref(),
        None => (!spec.network.existing).then(|| spec.network.cidr()),
    };
    let parse = |text: Option<&str>| text?.parse::<IpNet>().ok();
    let Some(primary) = parse(primary) else {
        return report.note(Check::Ranges, CheckResult::Unchecked);
    };
    report.pass(Check::Ranges);
    let (id, pods) = (inputs.subnet().id(), parse(spec.cluster.pod_range.as_ref().and_then(named)));
    let services = parse(spec.cluster.service_range.as_ref().and_then(named));

    for range in [Some(primary), pods, services].into_iter().flatten() {
        let overlaps = |other: &IpNet| gpu_ranges::overlap(&range, other);
        if let Some(other) = gpu_ranges::of(spec).into_iter().find(overlaps) {
            let reason = format!("its range {range} overlaps a GPU network");
            let problem = Failure::new(&id, reason, "use another subnet or range");
            report.refuse(Check::Ranges, problem.gap(format!("{other} to be free"), range));
        }
    }

    let pools = own_pools(&inputs);
    let mut fit = |what: &str, each: fn(&NodePool) -> u64, room: u64, remedy: &str| {
        let total = |count: fn(Nodes) -> u32| -> u64 {
            pools.iter().map(|pool| each(pool) * u64::from(count(pool.nodes))).sum()
        };
        let (least, most) = (total(Nodes::min), total(Nodes::max));
        if least > room {
            let problem = Failure::new(&id, format!("the range for {what} is too small"), remedy);
            report.refuse(Check::Ranges, problem.gap(format!("{least} addresses"), room));
        } else if most > room {
            let warning = format!(
                "{id}: at their maximum the pools need {most} addresses for {what}, and it has {room}"
            );
            report.warn(Check::Ranges, warning);
        }
    };
    fit(
        "nodes",
        |_| 1,
        size(primary).saturating_sub(RESERVED),
        "use a larger subnet, or fewer nodes",
    );
    if pods.is_some() || spec.cluster.pod_range.is_none() {
        let remedy = "name a larger cluster.podRange, or lower the pools' maxPodsPerNode";
        fit("pods", pod_addresses, pods.map_or(USUAL_POD_ADDRESSES, size), remedy);
    }
}
