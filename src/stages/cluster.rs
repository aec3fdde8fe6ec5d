//! The cluster. A Standard one has one CPU pool inline so that a GPU stockout cannot fail it.

use std::time::Duration;

use super::{Definition, Inputs, extras, fabric, node_pools};
use crate::cloud::ClusterAt;
use crate::events::Milestone;
use crate::record::{Entry, Exit};
use crate::resources::clearance::Clearance;
use crate::resources::cluster::{ClusterNodes, ClusterWant};
use crate::resources::{Kind, Wanted};

pub const STAGE: Definition = Definition {
    waits_for: &[Milestone::NetworkReady, Milestone::AccountsReady],
    emits: Milestone::ClusterReady,
    deadline: Duration::from_mins(90),
    wanted,
};

/// What deletionProtection keeps an edit from deleting.
pub fn is_protectable(entry: &Entry) -> bool {
    entry.locator.kind == ClusterAt::KIND
}

fn wanted(inputs: &Inputs) -> Vec<Wanted> {
    let (spec, cluster) = (inputs.spec, &inputs.spec.cluster);
    if !spec.makes_cluster() {
        return Vec::from_iter(spec.has_cluster().then(|| Wanted::borrowed(&inputs.cluster())));
    }
    let first_pool = node_pools::first_pool(inputs);
    let want = ClusterWant {
        spec: cluster.clone(),
        network: inputs.network().path(),
        subnet: inputs.subnet().path(),
        labels: spec.labels.clone(),
        version: inputs.choices.version.clone(),
        upgrade_to: inputs.choices.upgrade_to.clone(),
        addons: inputs.addons(),
        multi_networking: fabric::is_needed(spec),
        fleet: spec.joins_fleet(),
        nodes: match first_pool.clone() {
            Some(pool) => ClusterNodes::FirstPool(node_pools::pool_want(inputs, pool).into()),
            None => ClusterNodes::Autopilot { account: inputs.node_account().email() },
        },
    };
    let mode = if inputs.is_autopilot() { "Autopilot, " } else { "" };
    let nodes = if cluster.private_nodes { "private" } else { "public" };
    let version = want.version.as_ref().map(|it| format!(", GKE {it}")).unwrap_or_default();
    let wanted = Wanted::owned(&inputs.cluster(), &want)
        .needs([inputs.network().id(), inputs.subnet().id(), inputs.node_account().id()])
        .needs(extras::subnets(inputs))
        .described(format!("{mode}in {}, {nodes} nodes{version}", spec.location));
    let brings = first_pool.map(|pool| node_pools::pool(inputs, pool)).into_iter().collect();
    let clearance =
        Wanted::owned(&Clearance { cluster: inputs.cluster() }, &()).within(wanted.id.clone());
    let wanted = wanted.guarded().billed("its control plane and its nodes");
    vec![Wanted { brings, ..wanted }, clearance.leaving(Exit::Before).hidden()]
}
