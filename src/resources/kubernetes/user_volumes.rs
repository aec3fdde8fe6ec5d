//! The PersistentVolumes of users' claims: what stores each, and whether it may ever be deleted.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt, stream, try_join};
use serde_json::{Value, json};

use super::manifest::{annotation, items, text};
use super::user_workloads::{label, list, name};
use super::volume::{self, persistent_volumes};
use crate::cloud::{Fault, Kube, OrAbsent};
use crate::record::Retention;
use crate::resources::google::disk::{self, Disk};
use crate::resources::google::{bucket, filestore};
use crate::resources::mark::UID_LABEL;

/// On a volume whose reclaim policy was `Delete` until Keelway changed it.
const KEPT: &str = "keelway-kept";
const PATCHES_AT_ONCE: usize = 16;

/// What holds a volume's data outside the cluster.
#[derive(Debug, PartialEq)]
pub enum Store {
    Disk(Disk),
    /// Of the in-tree plugin, which gives only the name.
    NamedDisk(String),
    Filestore {
        location: String,
        name: String,
        is_multishare: bool,
    },
    /// Of another driver, by its handle.
    Other(String),
}

pub struct UserVolume {
    pub object: Value,
    pub store: Store,
    /// `NAMESPACE/NAME`.
    pub claim: String,
    /// A generic ephemeral volume, or one whose user has deleted its claim.
    is_scratch: bool,
    /// The cluster made it for this very claim, and no other volume refers to its data. Any other
    /// is one that its user brought, or has put to more uses.
    pub is_provisioned: bool,
    pub has_claim: bool,
}

/// In one namespace, or in all. Keelway's own, and the adopted ones in `spared`, are left out.
pub async fn read(
    kube: &Kube,
    only_in: Option<&str>,
    spared: &[String],
) -> Result<Vec<UserVolume>, Fault> {
    let (claims, mut volumes) = try_join!(
        list(kube, "v1", "PersistentVolumeClaim", only_in),
        list(kube, "v1", "PersistentVolume", None),
    )?;
    let mut uses: BTreeMap<String, usize> = BTreeMap::new();
    for handle in volumes.iter().filter_map(handle) {
        *uses.entry(handle.to_owned()).or_default() += 1;
    }
    volumes.retain(|volume| {
        let claimed_in = text(volume, "/spec/claimRef/namespace");
        claimed_in.is_some()
            && only_in.is_none_or(|namespace| claimed_in == Some(namespace))
            && !spared.iter().any(|spared| spared == name(volume))
    });
    let claims: BTreeMap<&str, &Value> =
        claims.iter().filter_map(|claim| Some((text(claim, "/spec/volumeName")?, claim))).collect();
    let classify = |volume: Value| {
        let (claim, uses) = (claims.get(name(&volume)).copied(), uses.get(handle(&volume)?));
        UserVolume::of(volume, claim, uses > Some(&1))
    };
    Ok(volumes.into_iter().filter_map(classify).collect())
}

impl UserVolume {
    fn of(object: Value, claim: Option<&Value>, is_shared: bool) -> Option<Self> {
        let of_claim = |field: &str| object["spec"]["claimRef"][field].as_str().unwrap_or_default();
        // A user's copy of one of Keelway's claims may have its labels too.
        let is_keelways = claim.is_some_and(|claim| label(claim, UID_LABEL).is_some())
            && (text(&object, "/spec/csi/driver") == Some(filestore::CSI_DRIVER)
                || name(&object).starts_with(volume::NAME_PREFIX))
            && annotation(&object, KEPT).is_none()
            && !is_reclaimed(&object);
        let is_ephemeral = claim.is_some_and(|claim| {
            items(claim, "/metadata/ownerReferences")
                .any(|owner| owner["kind"] == "Pod" && owner["controller"] == true)
        });
        let is_scratch = is_ephemeral || object["status"]["phase"] == "Released";
        let is_provisioned = annotation(&object, "pv.kubernetes.io/provisioned-by").is_some()
            && name(&object).strip_prefix("pvc-") == Some(of_claim("uid"))
            && !is_shared;
        let (store, has_claim) = (store(&object)?, claim.is_some());
        let claim = format!("{}/{}", of_claim("namespace"), of_claim("name"));
        (!is_keelways).then_some(Self {
            object,
            store,
            claim,
            is_scratch,
            is_provisioned,
            has_claim,
        })
    }

    pub fn retention(&self) -> Retention {
        match (is_reclaimed(&self.object), annotation(&self.object, KEPT)) {
            _ if !self.is_provisioned => Retention::Retain,
            (false, None) => Retention::Retain,
            (true, _) if self.is_scratch => Retention::Delete,
            _ => Retention::Keep,
        }
    }

    /// Its data would go with its claim, and should not.
    pub fn is_at_risk(&self) -> bool {
        is_reclaimed(&self.object) && self.retention() != Retention::Delete
    }
}

fn is_reclaimed(volume: &Value) -> bool {
    volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete"
}

fn handle(volume: &Value) -> Option<&str> {
    text(volume, "/spec/csi/volumeHandle").or(text(volume, "/spec/gcePersistentDisk/pdName"))
}

/// None if nothing bills for it apart, as for a bucket, an NFS export or a node's own disk.
fn store(volume: &Value) -> Option<Store> {
    let handle = handle(volume)?;
    let Some(driver) = text(volume, "/spec/csi/driver") else {
        return Some(Store::NamedDisk(handle.to_owned()));
    };
    let parts: Vec<&str> = handle.split('/').collect();
    let filestore = |location: &str, name: &str, is_multishare| Store::Filestore {
        location: location.to_owned(),
        name: name.to_owned(),
        is_multishare,
    };
    let known = match (driver, &parts[..]) {
        (bucket::CSI_DRIVER, _) => return None,
        (disk::CSI_DRIVER, _) => Disk::at(handle).map(Store::Disk),
        (filestore::CSI_DRIVER, ["modeInstance", location, name, _]) => {
            Some(filestore(location, name, false))
        }
        (filestore::CSI_DRIVER, ["modeMultishare", _, _, location, name, _]) => {
            Some(filestore(location, name, true))
        }
        _ => None,
    };
    Some(known.unwrap_or_else(|| Store::Other(handle.to_owned())))
}

/// Makes the data of each outlive its claim.
pub async fn protect(kube: &Kube, volumes: &[UserVolume]) -> Result<(), Fault> {
    let patch = &json!({
        "metadata": {"annotations": {KEPT: "true"}},
        "spec": {"persistentVolumeReclaimPolicy": "Retain"},
    });
    let retain = |volume: &UserVolume| {
        let name = name(&volume.object).to_owned();
        async move { kube.merge(&persistent_volumes(), &name, patch).await.or_absent().map(drop) }
    };
    let patches: Vec<_> = volumes.iter().filter(|volume| volume.is_at_risk()).map(retain).collect();
    stream::iter(patches).buffer_unordered(PATCHES_AT_ONCE).try_collect().await
}

#[cfg(test)]
mod tests {
    use super::*;

    fn retention(edit: impl Fn(&mut Value, &mut Value)) -> (Retention, bool) {
        let mut volume = json!({
            "metadata": {"name": "pvc-1", "annotations": {"pv.kubernetes.io/provisioned-by": disk::CSI_DRIVER}},
            "spec": {
                "claimRef": {"namespace": "a", "name": "data", "uid": "1"},
                "persistentVolumeReclaimPolicy": "Delete",
                "gcePersistentDisk": {"pdName": "gke-lab-pvc-1"},
            },
        });
        let mut claim = json!({"metadata": {"namespace": "a", "name": "data"}});
        edit(&mut volume, &mut claim);
        let volume =
            UserVolume::of(volume, Some(&claim).filter(|claim| !claim.is_null()), false).unwrap();
        (volume.retention(), volume.is_at_risk())
    }

    #[test]
    fn only_what_the_cluster_made_and_would_have_deleted_is_keelways_to_delete() {
        let retain = |volume: &mut Value| {
            volume["spec"]["persistentVolumeReclaimPolicy"] = json!("Retain");
        };
        assert_eq!(retention(|_, _| {}), (Retention::Keep, true));
        assert_eq!(retention(|volume, _| retain(volume)), (Retention::Retain, false));
        let protected = retention(|volume, _| {
            retain(volume);
            volume["metadata"]["annotations"][KEPT] = json!("true");
        });
        assert_eq!(protected, (Retention::Keep, false));
        let rebound = retention(|volume, _| volume["spec"]["claimRef"]["uid"] = json!("2"));
        assert_eq!(rebound, (Retention::Retain, true));
        let labelled = retention(|_, claim| claim["metadata"]["labels"][UID_LABEL] = json!("x"));
        assert_eq!(labelled, (Retention::Keep, true));
    }

    #[test]
    fn a_claim_that_the_list_missed_is_not_taken_for_a_deleted_one() {
        assert_eq!(retention(|_, claim| *claim = Value::Null), (Retention::Keep, true));
        let released = retention(|volume, _| volume["status"]["phase"] = json!("Released"));
        assert_eq!(released, (Retention::Delete, false));
    }
}
