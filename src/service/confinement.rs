//! Whether a request stays inside its intake's projects. A publisher borrows the service's rights,
//! so everything that its resources declare they act on is checked.

use std::collections::BTreeSet;

use super::Service;
use super::access::Projects;
use crate::cloud::{Fault, FaultClass, OrAbsent, bucket_path, short_name};
use crate::record::{Key, RequestBody};
use crate::resources::Reference;
use crate::spec::printable::field;
use crate::spec::wording::comma_list;
use crate::spec::{Manifest, ProjectId, Spec, Team};
use crate::stages::{Inputs, graph};
use crate::store::StoreError;

const MANIFEST_KINDS: [&str; 10] = [
    "configmap",
    "secret",
    "service",
    "serviceaccount",
    "persistentvolumeclaim",
    "deployment.apps",
    "job.batch",
    "jobset.jobset.x-k8s.io",
    "networkpolicy.networking.k8s.io",
    "podmonitoring.monitoring.googleapis.com",
];

impl Service {
    /// Why the request may not be carried out. An error means that this could not be told yet.
    pub(super) async fn objection(
        &self,
        body: &RequestBody,
        allowed: &Projects,
    ) -> Result<Option<String>, Fault> {
        let target = body.key().project;
        if !allowed.has(&target) {
            return Ok(Some(outside_intake(&target)));
        }
        let RequestBody::Deploy { spec, .. } = body else { return Ok(None) };
        let mut objections = self.objections_to_own_buckets(spec);
        objections.extend(self.objection_to_state(spec).await?);
        objections.extend(self.objections_to_manifests(spec).await?);
        if let Projects::Only(ids) = allowed {
            let mut buckets = BTreeSet::new();
            // Backwards, so that a bucket that is called existing is looked up as one.
            for reference in references(spec).into_iter().rev() {
                let (what, project) = match reference {
                    Reference::InProject { what, project } => (what, project),
                    Reference::Bucket { name, .. } if !buckets.insert(name.clone()) => continue,
                    Reference::Bucket { name, is_existing } => {
                        match self.bucket_project(&name, is_existing).await? {
                            Ok(project) => {
                                (format!("bucket {name}"), project.unwrap_or(target.to_string()))
                            }
                            Err(objection) => {
                                objections.push(objection);
                                continue;
                            }
                        }
                    }
                };
                match self.is_among(&project, ids).await {
                    Ok(true) => {}
                    Ok(false) => objections.push(format!(
                        "{what} is outside the projects that this intake may use\n  remedy: use one in \
                         {target}, or have the service's operator allow its project"
                    )),
                    Err(fault) if is_passing(&fault) => return Err(fault),
                    Err(fault) => objections.push(format!("cannot tell whether {what} is in an allowed project: {fault}")),
                }
            }
        }
        Ok((!objections.is_empty()).then(|| objections.join("\n")))
    }

    fn objections_to_own_buckets(&self, spec: &Spec) -> Vec<String> {
        let place = self.engine.records.place();
        let state = place.strip_prefix("gs://").and_then(|path| path.split('/').next());
        let own = [state, self.config.intake_bucket.as_deref()];
        let taken = spec.storage.buckets.iter().filter(|bucket| own.contains(&Some(&bucket.name)));
        let taken = taken.map(|bucket| {
            format!("bucket {} is the service's own\n  remedy: name another", bucket.name)
        });
        taken.collect()
    }

    /// A deployment that was moved here may go on naming the store that it came from.
    async fn objection_to_state(&self, spec: &Spec) -> Result<Option<String>, Fault> {
        let (records, place) = (&self.engine.records, self.engine.records.place());
        if spec.state.as_ref().is_none_or(|state| state.trim_end_matches('/') == place) {
            return Ok(None);
        }
        let record = match records.get(&Key::of(spec)).await {
            Err(StoreError::Unreadable { .. }) => None,
            read => read.map_err(|error| Fault::caused_by(FaultClass::Transient, &error))?,
        };
        let was_moved = record.is_some_and(|record| {
            record.revisions.held().any(|revision| revision.spec.state == spec.state)
        });
        Ok((!was_moved).then(|| {
            format!(
                "this service keeps its records in {place}\n  remedy: leave `state` out of the spec"
            )
        }))
    }

    /// Those that a moved record has applied already were applied with their author's own rights.
    async fn objections_to_manifests(&self, spec: &Spec) -> Result<Vec<String>, Fault> {
        let mut beyond = Vec::from_iter(
            spec.manifests.iter().filter(|manifest| !is_within_reach(spec, manifest)),
        );
        if !beyond.is_empty() {
            let record = match self.engine.records.get(&Key::of(spec)).await {
                Err(StoreError::Unreadable { .. }) => None,
                read => read.map_err(|error| Fault::caused_by(FaultClass::Transient, &error))?,
            };
            let same_cluster = |old: &&Spec| {
                (old.cluster_name(), &old.location) == (spec.cluster_name(), &spec.location)
            };
            let applied =
                record.as_ref().and_then(|record| record.deployed_spec()).filter(same_cluster);
            beyond.retain(|manifest| applied.is_none_or(|old| !old.manifests.contains(manifest)));
        }
        let objection = |manifest: &&Manifest| {
            format!(
                "manifest {} is beyond what the service applies: {} in the workspace or a team's namespace\n  remedy: apply it with rights of your own",
                manifest.path(),
                comma_list(MANIFEST_KINDS.map(|kind| kind.split('.').next().unwrap_or(kind)))
            )
        };
        Ok(beyond.iter().map(objection).collect())
    }

    /// `None` for one that will be made, in the spec's own project.
    async fn bucket_project(
        &self,
        name: &str,
        is_existing: bool,
    ) -> Result<Result<Option<String>, String>, Fault> {
        let what = format!("bucket {name}");
        let get = self.provider.google.buckets().await?.get_bucket().set_name(bucket_path(name));
        Ok(match get.send().await.or_absent() {
            Ok(Some(live)) => Ok(Some(short_name(&live.project).to_owned())),
            Ok(None) if !is_existing => Ok(None),
            Ok(None) => Err(format!(
                "{what} does not exist\n  remedy: check its name, or leave `existing` out"
            )),
            Err(fault) if is_passing(&fault) => return Err(fault),
            Err(fault) => Err(format!(
                "cannot tell whose {what} is: {}\n  remedy: bucket names are global; name one in your project",
                field(&fault.reason)
            )),
        })
    }

    async fn is_among(&self, project: &str, ids: &[ProjectId]) -> Result<bool, Fault> {
        if project.is_empty() || !project.bytes().all(|byte| byte.is_ascii_digit()) {
            return Ok(ids.iter().any(|id| **id == *project));
        }
        let mut otherwise = Ok(false);
        for id in ids {
            match self.provider.google.project_number(id).await {
                Ok(number) if number == project => return Ok(true),
                Ok(_) => {}
                Err(fault) if is_passing(&fault) => return Err(fault),
                Err(fault) => otherwise = Err(fault),
            }
        }
        otherwise
    }
}

/// A publisher can already run any pod in these namespaces. Rights, webhooks and nodes stay out of reach.
fn is_within_reach(spec: &Spec, manifest: &Manifest) -> bool {
    let mut namespaces = spec
        .teams
        .iter()
        .map(Team::namespace)
        .chain(spec.has_workspace().then(|| spec.namespace()));
    MANIFEST_KINDS.contains(&&*manifest.full_kind())
        && namespaces.any(|own| manifest.namespace() == Some(own))
}

pub(super) fn outside_intake(project: &ProjectId) -> String {
    format!(
        "this intake may not act in project {project}\n  remedy: have the service's operator add \
         the project to KEELWAY_ALLOW_PROJECTS and to the intake's own list"
    )
}

fn is_passing(fault: &Fault) -> bool {
    matches!(fault.class, FaultClass::Transient | FaultClass::Busy | FaultClass::Unauthenticated)
}

/// What the spec's resources declare that they act on.
fn references(spec: &Spec) -> BTreeSet<Reference> {
    let (choices, inventory) = Default::default();
    let graph = graph(&Inputs::unrecorded(spec, &choices, &inventory));
    let declarations = graph.iter().filter_map(|desired| desired.declaration.as_ref());
    declarations.flat_map(|declared| declared.references.iter().cloned()).collect()
}
