//! Buckets, registries and teams' logs, with what teams' members may do in them.

use std::time::Duration;

use super::definition::CLEARED;
use super::parts::identity::{self, BUCKET_READER_ROLE, BUCKET_ROLE};
use super::parts::teams;
use super::{Definition, Inputs, accounts};
use crate::events::Milestone;
use crate::record::{Edge, Retention};
use crate::resources::google::artifact_registry::Registry;
use crate::resources::google::bucket::{Bucket, BucketConfig};
use crate::resources::google::iam::Holder;
use crate::resources::{Desired, Kind};
use crate::spec::{self, OnDestroy};

pub const STAGE: Definition =
    Definition::new(CLEARED, Milestone::StorageReady, Duration::from_mins(20), desired);

fn desired(inputs: &Inputs) -> Vec<Desired> {
    let accounts = accounts::of_workloads(inputs);
    let bucket = |bucket: &spec::Bucket| {
        let at = Bucket { name: bucket.name.clone() };
        if bucket.existing {
            return Desired::borrowed(&at);
        }
        let labels = inputs.spec.labels.clone();
        let access = (!accounts::is_adopted(inputs, &at.id()))
            .then(|| identity::bucket_members(inputs, bucket, &accounts));
        let config =
            BucketConfig { project: inputs.project(), location: inputs.region(), labels, access };
        let desired = Desired::owned(&at, &config).described(format!("in {}", config.location));
        desired.retained(retention(bucket.on_destroy)).guarded()
    };
    let repository = |asked: &spec::Registry| {
        let desired = Desired::owned(&registry(inputs, asked), &inputs.spec.labels);
        desired.retained(retention(asked.on_destroy)).guarded()
    };
    let storage = &inputs.spec.storage;
    let own = storage.buckets.iter().map(bucket).chain(storage.registries.iter().map(repository));
    own.chain(members_access(inputs)).collect()
}

/// So that they can work from their own machines too.
fn members_access(inputs: &Inputs) -> Vec<Desired> {
    let (spec, mut desired) = (inputs.spec, Vec::new());
    for bucket in &spec.storage.buckets {
        let id = Bucket { name: bucket.name.clone() }.id();
        for (names, role) in [(&bucket.teams, BUCKET_ROLE), (&bucket.readers, BUCKET_READER_ROLE)] {
            let named = spec.teams.iter().filter(|team| names.contains(&team.name));
            desired.extend(teams::grants(
                named,
                role,
                Holder::Bucket(bucket.name.clone()),
                (Edge::Within, id.clone()),
            ));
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

pub fn retention(on_destroy: OnDestroy) -> Retention {
    match on_destroy {
        OnDestroy::Keep => Retention::Keep,
        OnDestroy::Delete => Retention::Delete,
    }
}
