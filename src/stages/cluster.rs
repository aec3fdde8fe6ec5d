//! The cluster. A Standard one has one CPU pool inline so that a GPU stockout cannot fail it.

use std::collections::BTreeSet;
use std::time::Duration;

use super::parts::pools::first_pool;
use super::parts::{addons, volumes};
use super::{Definition, Inputs, extras, fabric, network, node_pools};
use crate::cloud::ClusterAt;
use crate::events::Milestone;
use crate::record::{Entry, Teardown};
use crate::resources::google::cluster::{ClusterConfig, ClusterNodes};
use crate::resources::tasks::cluster_cleanup::ClusterCleanup;
use crate::resources::{Desired, Kind, Ownership, When};
use crate::spec::Spec;

pub const STAGE: Definition = Definition::new(
    &[Milestone::NetworkReady, Milestone::AccountsReady],
    Milestone::ClusterReady,
    Duration::from_mins(90),
    desired,
);

/// What deletionProtection keeps an edit from deleting.
pub fn is_protectable(entry: &Entry) -> bool {
    entry.locator.kind == ClusterAt::KIND
}

/// A new volume takes about as long as the cluster, so it is begun here and awaited by its claim.
fn desired(inputs: &Inputs) -> Vec<Desired> {
    let mut holders = Vec::from_iter(
        inputs.spec.storage.volumes.iter().map(|volume| volumes::holder(inputs, volume)),
    );
    let mut seen = BTreeSet::new();
    holders.retain(|holder| {
        holder.ownership != Ownership::OwnIndirectly && seen.insert(holder.id.clone())
    });
    holders.extend(network::for_peered_volumes(inputs));
    [cluster(inputs), holders, node_pools::policies(inputs).0].concat()
}

fn cluster(inputs: &Inputs) -> Vec<Desired> {
    let (spec, cluster) = (inputs.spec, &inputs.spec.cluster);
    if !spec.makes_cluster() {
        let existing = spec.has_cluster().then(|| Desired::borrowed(&inputs.cluster()));
        return Vec::from_iter(existing.map(|cluster| in_fleet(spec, cluster)));
    }
    let config = ClusterConfig {
        spec: cluster.clone(),
        network: inputs.network().path(),
        subnet: inputs.subnet().path(),
        labels: spec.labels.clone(),
        version: inputs.choices.version.clone(),
        upgrade_to: inputs.choices.upgrade_to.clone(),
        addons: addons::of(spec, inputs.is_autopilot()),
        key: spec.key().cloned(),
        multi_networking: fabric::is_needed(spec),
        fleet: spec.joins_fleet(),
        nodes: match first_pool(inputs) {
            Some(pool) => ClusterNodes::FirstPool(node_pools::pool_config(inputs, pool).into()),
            None => ClusterNodes::Autopilot { account: inputs.node_account().email() },
        },
    };
    let mode = if inputs.is_autopilot() { "Autopilot, " } else { "" };
    let nodes = if cluster.private_nodes { "private" } else { "public" };
    let version =
        config.version.as_ref().map(|version| format!(", GKE {version}")).unwrap_or_default();
    let desired = Desired::owned(&inputs.cluster(), &config)
        .needs([inputs.network().id(), inputs.subnet().id(), inputs.node_account().id()])
        .needs(extras::subnets(inputs))
        .described(format!("{mode}in {}, {nodes} nodes{version}", spec.location));
    let desired = desired.declaring(|declared| match cluster.binary_authorization {
        Some(true) => declared.enables(["binaryauthorization"]).checks(
            When::Perhaps,
            "binaryauthorization.policy.get",
            "roles/binaryauthorization.policyViewer",
        ),
        _ => declared,
    });
    let cleanup = Desired::task(&ClusterCleanup { cluster: inputs.cluster() }, &());
    let cleanup = cleanup.within(desired.id.clone()).torn_down(Teardown::Before);
    vec![in_fleet(spec, desired).guarded(), cleanup]
}

fn in_fleet(spec: &Spec, cluster: Desired) -> Desired {
    cluster.declaring(|declared| match spec.joins_fleet() {
        true => declared.enables(["connectgateway", "gkeconnect", "gkehub"]).checks(
            When::Perhaps,
            "gkehub.memberships.create",
            "roles/gkehub.editor",
        ),
        false => declared,
    })
}
