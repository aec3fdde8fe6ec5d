//! The spec's own Kubernetes objects. They come last, so that they can use all the rest.

use super::{Inputs, kueue};
use crate::record::{Edge, ResourceId, Retention};
use crate::resources::kubernetes::user_object::UserObject;
use crate::resources::{Desired, Kind};
use crate::spec::Manifest;

const DEFINITION: &str = "customresourcedefinition.apiextensions.k8s.io";
/// Deleting one of these can delete data, or others' objects.
const HOLD_DATA: [&str; 4] = ["namespace", "persistentvolume", "persistentvolumeclaim", DEFINITION];
/// What these have done so far is lost when they are deleted or made anew.
const HOLD_WORK: [&str; 4] = ["job.batch", "jobset.jobset.x-k8s.io", "pod", "statefulset.apps"];

pub fn desired(inputs: &Inputs) -> Vec<Desired> {
    let one = |manifest: &Manifest| {
        let at = UserObject::of(inputs.cluster(), manifest);
        let desired = Desired::owned(&at, manifest)
            .known_as(at.as_namespace().map(|namespace| namespace.path()))
            .within(inputs.cluster().id())
            .needs(needs(inputs, manifest));
        // Without their controllers, finalizers would hold it for good.
        let operators =
            kueue::jobset(inputs).into_iter().flat_map(|jobset| [jobset.id(), inputs.kueue().id()]);
        let desired = desired.edge(Edge::DeleteBefore, operators);
        let kind = manifest.full_kind();
        let claims = manifest.text("/spec/persistentVolumeClaimRetentionPolicy/whenDeleted");
        let holds_data = HOLD_DATA.contains(&&*kind) || claims == Some("Delete");
        if holds_data && inputs.spec.cluster.existing {
            // A destroy is its own consent, and others use this cluster too.
            desired.retained(Retention::Keep).guarded()
        } else if holds_data || HOLD_WORK.contains(&&*kind) {
            desired.guarded()
        } else {
            desired
        }
    };
    inputs.spec.manifests.iter().map(one).collect()
}

/// Its namespace and its kind's definition, where the spec has them.
fn needs(inputs: &Inputs, manifest: &Manifest) -> Vec<ResourceId> {
    let is_needed = |other: &&Manifest| match &*other.full_kind() {
        "namespace" => Some(other.name()) == manifest.namespace(),
        DEFINITION => {
            [other.text("/spec/group"), other.text("/spec/names/kind")]
                == [Some(manifest.group()), Some(manifest.kind())]
        }
        _ => false,
    };
    let others = inputs.spec.manifests.iter().filter(is_needed);
    let is_home = |tenant: &Inputs| {
        inputs.spec.has_workspace()
            && manifest
                .namespace()
                .is_some_and(|name| name == tenant.namespace_name() && name != "default")
    };
    let homes = inputs.tenants().filter(is_home).map(|tenant| tenant.namespace().id());
    others.map(|other| UserObject::of(inputs.cluster(), other).id()).chain(homes).collect()
}
