//! Buckets, registries and teams' logs, with what teams' members may do in them.

use std::collections::BTreeMap;
use std::time::Duration;

use super::definition::CLEARED;
use super::parts::identity::{self, BUCKET_READER_ROLE};
use super::parts::teams;
use super::{Definition, Inputs, accounts};
use crate::cloud::Api;
use crate::events::Milestone;
use crate::record::Edge;
use crate::resources::google::artifact_registry::{Registry, RegistryConfig};
use crate::resources::google::bucket::{Bucket, BucketConfig};
use crate::resources::google::iam::Holder;
use crate::resources::google::key_access::Agent;
use crate::resources::{Desired, Kind};
use crate::spec;

pub const STAGE: Definition =
    Definition::new(CLEARED, Milestone::StorageReady, Duration::from_mins(20), desired);

fn desired(inputs: &Inputs) -> Vec<Desired> {
    let (accounts, storage, key) =
        (accounts::of_workloads(inputs), &inputs.spec.storage, inputs.spec.key());
    let makes_buckets = storage.buckets.iter().any(|bucket| !bucket.existing);
    let for_buckets = inputs
        .key_access(Agent::new(Api::Storage, "gs-project-accounts"))
        .filter(|_| makes_buckets);
    let for_registries = inputs
        .key_access(Agent::new(Api::ArtifactRegistry, "gcp-sa-artifactregistry"))
        .filter(|_| !storage.registries.is_empty());
    let after = |desired: Desired, access: &Option<Desired>| {
        desired.edge(Edge::CreateAfter, access.iter().map(|access| access.id.clone()))
    };
    let bucket = |bucket: &spec::Bucket| {
        let at = Bucket { name: bucket.name.clone() };
        if bucket.existing {
            return Desired::borrowed(&at);
        }
        let labels = inputs.spec.labels.clone();
        let access = (!accounts::is_adopted(inputs, &at.id()))
            .then(|| identity::bucket_members(inputs, bucket, &accounts));
        let config = BucketConfig {
            project: inputs.project(),
            location: inputs.region(),
            labels,
            key: key.cloned(),
            is_hierarchical: bucket.hierarchical,
            access,
        };
        let desired = Desired::owned(&at, &config).described(format!("in {}", config.location));
        after(desired, &for_buckets).retained(bucket.on_destroy.into()).guarded()
    };
    let repository = |asked: &spec::Registry| {
        let config = RegistryConfig { labels: inputs.spec.labels.clone(), key: key.cloned() };
        let desired = Desired::owned(&registry(inputs, asked), &config);
        after(desired, &for_registries).retained(asked.on_destroy.into()).guarded()
    };
    let own = storage.buckets.iter().map(bucket).chain(storage.registries.iter().map(repository));
    let access = for_buckets.iter().chain(&for_registries).cloned();
    access.chain(own).chain(members_access(inputs)).collect()
}

/// So that they can work from their own machines too.
fn members_access(inputs: &Inputs) -> Vec<Desired> {
    let (spec, mut desired) = (inputs.spec, Vec::new());
    for bucket in &spec.storage.buckets {
        let id = Bucket { name: bucket.name.clone() }.id();
        let named = |names: &[spec::Name]| {
            Vec::from_iter(spec.teams.iter().filter(|team| names.contains(&team.name)))
        };
        let mut by_role = BTreeMap::from([(BUCKET_READER_ROLE, named(&bucket.readers))]);
        by_role.entry(identity::users_role(bucket)).or_default().extend(named(&bucket.teams));
        for (role, teams) in by_role {
            let on = Holder::Bucket(bucket.name.clone());
            desired.extend(teams::grants(teams.into_iter(), role, on, (Edge::Within, id.clone())));
        }
    }
    for registry in spec.storage.registries.iter().map(|asked| registry(inputs, asked)) {
        let (id, role) = (registry.id(), "roles/artifactregistry.writer");
        desired.extend(teams::grants(
            spec.teams.iter(),
            role,
            Holder::Registry(registry),
            (Edge::Within, id),
        ));
    }
    desired.extend(inputs.tenants().flat_map(|tenant| teams::log_access(&tenant)));
    desired
}

pub fn registry(inputs: &Inputs, registry: &spec::Registry) -> Registry {
    Registry { project: inputs.project(), region: inputs.region(), name: registry.name.to_string() }
}
