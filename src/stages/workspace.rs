//! The workspace's namespace and each team's, with their identities, quota and volumes.

use std::time::Duration;

use super::parts::{filestore, identity, teams, volumes};
use super::{Definition, Inputs, isolation};
use crate::events::Milestone;
use crate::record::Edge;
use crate::resources::google::filestore::{CSI_DRIVER, VOLUME_LABEL};
use crate::resources::kubernetes::k8s;
use crate::resources::kubernetes::object::{BuiltIn, ObjectKind};
use crate::resources::kubernetes::volume::VolumeConfig;
use crate::resources::{Desired, Kind, Ownership};
use crate::spec;

pub const STAGE: Definition = Definition::new(
    &[Milestone::ClusterReady, Milestone::StorageReady],
    Milestone::WorkspaceReady,
    Duration::from_mins(30),
    desired,
);

fn desired(inputs: &Inputs) -> Vec<Desired> {
    let spec = inputs.spec;
    if !spec.has_workspace() {
        return Vec::new();
    }
    let mut desired = isolation::admission_policies(inputs);
    let guards = Vec::from_iter(desired.iter().map(|policy| policy.id.clone()));
    for tenant in inputs.tenants() {
        // Members get rights in a team's, so it must be nobody else's.
        let claim = if tenant.team.is_some() { Ownership::Own } else { Ownership::Share };
        // A namespace cannot finish deleting while Kueue is half gone.
        let namespace =
            Desired::new(claim, &tenant.namespace(), &isolation::namespace_labels(&tenant))
                .known_as(Some(tenant.namespace().path()))
                .within(inputs.cluster().id())
                .edge(Edge::DeleteBefore, spec.kueue.as_ref().map(|_| inputs.kueue().id()))
                .guarded();
        // Every cluster has `default` already.
        desired.extend((tenant.namespace_name() != "default").then_some(namespace));
        desired.extend(workloads_identity(&tenant));
        desired.extend(isolation::network::ingress(&tenant));
        let access = teams::access(&tenant).into_iter();
        desired.extend(access.map(|part| part.edge(Edge::CreateAfter, guards.clone())));
    }
    if let Some(quota) =
        spec.workspace.as_ref().map(|workspace| &workspace.quota).filter(|quota| !quota.is_empty())
    {
        let hard = k8s!(ResourceQuotaSpec { hard: k8s::quantities(quota) });
        desired.push(inputs.built_in(&spec.name, k8s!(ResourceQuota { spec: hard })));
    }
    desired.extend(spec.storage.volumes.iter().flat_map(|asked| volume(inputs, asked)));
    desired
}

fn workloads_identity(inputs: &Inputs) -> Vec<Desired> {
    let (spec, name, account) =
        (inputs.spec, inputs.kubernetes_account(), inputs.workload_account());
    let workspace = spec.workspace.as_ref().filter(|_| inputs.team.is_none());
    let kubernetes = if workspace.is_some_and(|workspace| workspace.account.kubernetes.existing) {
        let existing = inputs.object(ObjectKind::ServiceAccount, Some(spec.namespace()), &name);
        Desired::borrowed(&existing).within(inputs.cluster().id())
    } else {
        identity::kubernetes_account(inputs, &name, Some(&account))
    };
    let access = |bucket: &spec::Bucket| {
        Some(identity::bucket_access(
            &bucket.name,
            identity::bucket_role(inputs, bucket)?,
            &account,
        ))
    };
    let own = [kubernetes, identity::binding(inputs, &name, &account)];
    own.into_iter().chain(spec.storage.buckets.iter().filter_map(access)).collect()
}

/// With it the driver can make the instance, and grow it.
fn storage_class(inputs: &Inputs, volume: &spec::Share) -> Desired {
    let (claim, network) = (inputs.volume(&volume.name), inputs.network());
    let (filestore, tier) =
        (filestore::address(inputs, &volume.name), filestore::tier_name(volume.tier));
    let mut labels = inputs.owner.labels(&inputs.spec.labels);
    labels.insert(VOLUME_LABEL.to_owned(), filestore.volume.clone());
    let labels: Vec<String> = labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
    let mut parameters =
        k8s::map([("tier", tier), ("network", &network.name), ("labels", &labels.join(","))]);
    if network.project != inputs.project() {
        // Filestore reaches a Shared VPC only through the host's own peering.
        parameters.extend(k8s::map([
            ("network", &network.path()),
            ("connect-mode", "PRIVATE_SERVICE_ACCESS"),
        ]));
    } else if let Some(block) = inputs.choices.filestore_ranges.get(&*volume.name) {
        parameters.insert("reserved-ipv4-cidr".to_owned(), block.to_string());
    }
    parameters.extend(
        inputs.spec.key().map(|key| ("instance-encryption-kms-key".to_owned(), key.to_string())),
    );
    let class = k8s!(StorageClass {
        provisioner: CSI_DRIVER,
        parameters,
        // So that no deleted claim or namespace can take the data with it.
        reclaim_policy: "Retain",
        volume_binding_mode: "Immediate",
        allow_volume_expansion: true,
    });
    inputs.cluster_object(ObjectKind::StorageClass, &claim.class, &class.body())
}

fn volume(inputs: &Inputs, volume: &spec::Volume) -> Vec<Desired> {
    let (instance, share) = (volumes::holder(inputs, volume), volume.share());
    let is_drivers = instance.ownership == Ownership::OwnIndirectly;
    let class = share.as_ref().map(|share| storage_class(inputs, share));
    let config =
        VolumeConfig { holder: instance.locator.clone(), size: share.map(|share| share.size) };
    let claim_of = |tenant: &Inputs| {
        Desired::owned(&tenant.volume(&volume.name), &config)
            .within(inputs.cluster().id())
            .needs([tenant.namespace().id()])
            .edge(if is_drivers { Edge::Needs } else { Edge::NeedsReady }, [instance.id.clone()])
            .edge(Edge::CreateAfter, class.iter().map(|class| class.id.clone()))
            .starting_slowly()
    };
    // The teams' claims can be made only once the workspace's has its instance.
    let own = claim_of(inputs).guarded();
    let shared = volume.teams.iter().map(|team| claim_of(&inputs.of_team(Some(team))));
    let shared: Vec<Desired> =
        shared.map(|claim| claim.edge(Edge::NeedsReady, [own.id.clone()]).running_jobs()).collect();
    class.into_iter().chain(is_drivers.then_some(instance)).chain([own]).chain(shared).collect()
}
