//! The persistent disk CSI driver, with its provisioner and its attacher.
//!
//! It does not grow or snapshot disks, or keep a pod in its disk's zone.

use serde_json::{Value, json};

use super::addons::DISK_DRIVER;
use super::filestore::{PROVISIONED_BY, PROVISIONER, RECLAIM, default_zone};
use super::nodes::ZONE;
use super::pass::Pass;
use super::pods;
use crate::error::ApiResult;
use crate::object::Object;
use crate::quantity::{self, GIB};
use crate::resource::{CLAIMS, NODES, PODS, STORAGE_CLASSES, VOLUMES};
use crate::{Attachments, DiskRequest, GoogleSide};

/// A disk is attached to each node that has a pod which uses it.
pub async fn attach(
    pass: &mut Pass<'_>,
    google: &dyn GoogleSide,
    told: &mut Option<Attachments>,
) -> ApiResult<()> {
    let mut attachments = Attachments::new();
    for pod in pass.list(PODS).await?.iter().filter(|pod| !pods::is_finished(pod)) {
        for claim in pods::claims_of(pod) {
            let claim = pass.find(CLAIMS, pod.namespace(), claim).await?.unwrap_or_default();
            let volume = pass.find(VOLUMES, "", claim.text("/spec/volumeName")).await?;
            let volume = volume.filter(|volume| volume.text("/spec/csi/driver") == DISK_DRIVER);
            let node = pass.find(NODES, "", pods::node_of(pod)).await?;
            if let Some((volume, node)) = volume.zip(node) {
                let (project, zone) = (&pass.view.project, node.label(ZONE).unwrap_or_default());
                let machine = format!("projects/{project}/zones/{zone}/instances/{}", node.name());
                let disk = volume.text("/spec/csi/volumeHandle").to_owned();
                attachments.entry(disk).or_default().insert(machine);
            }
        }
    }
    if told.as_ref() != Some(&attachments) {
        google.attach_disks(&pass.view.id, attachments.clone());
        *told = Some(attachments);
    }
    Ok(())
}

pub async fn run(pass: &mut Pass<'_>, google: &dyn GoogleSide) -> ApiResult<()> {
    for claim in pass.list(CLAIMS).await? {
        let name = format!("pvc-{}", claim.uid());
        if claim.annotation(PROVISIONER) == Some(DISK_DRIVER)
            && claim.text("/spec/volumeName").is_empty()
            && !claim.deleting()
            && pass.find(VOLUMES, "", &name).await?.is_none()
        {
            provision(pass, google, &claim, &name).await?;
        }
    }
    for volume in pass.list(VOLUMES).await? {
        if volume.annotation(PROVISIONED_BY) != Some(DISK_DRIVER) {
            continue;
        }
        let deletes = volume.text("/spec/persistentVolumeReclaimPolicy") == "Delete";
        let reclaimed = deletes && volume.text("/status/phase") == "Released";
        if reclaimed {
            google.delete_disk(volume.text("/spec/csi/volumeHandle"));
        }
        pass.set_finalizer(VOLUMES, &volume, RECLAIM, deletes && !reclaimed).await;
        if reclaimed {
            pass.delete(VOLUMES, &volume).await;
        }
    }
    Ok(())
}

async fn provision(
    pass: &mut Pass<'_>,
    google: &dyn GoogleSide,
    claim: &Value,
    name: &str,
) -> ApiResult<()> {
    let Some(class) = pass.find(STORAGE_CLASSES, "", claim.text("/spec/storageClassName")).await?
    else {
        return Ok(());
    };
    if claim.lists("/spec/accessModes", "ReadWriteMany")
        && claim.text("/spec/volumeMode") != "Block"
    {
        let message = format!(
            "failed to provision volume with StorageClass {:?}: rpc error: code = InvalidArgument \
             desc = VolumeCapabilities is invalid: specified multi writer with mount access type",
            class.name()
        );
        return pass.warn(claim, DISK_DRIVER, "ProvisioningFailed", &message).await;
    }
    let selected = claim.annotation("volume.kubernetes.io/selected-node").unwrap_or_default();
    let node = pass.find(NODES, "", selected).await?.unwrap_or_default();
    let zone = node.label(ZONE).map_or_else(|| default_zone(pass.view, &class), String::from);
    let scope = match (class.text("/parameters/replication-type"), zone.rsplit_once('-')) {
        ("regional-pd", Some((region, _))) => format!("regions/{region}"),
        _ => format!("zones/{zone}"),
    };
    let disk = format!("projects/{}/{scope}/disks/{name}", pass.view.project);
    let volume = json!({
        "metadata": {"name": name, "annotations": {PROVISIONED_BY: DISK_DRIVER}, "finalizers": [RECLAIM]},
        "spec": {
            "capacity": {"storage": claim.at("/spec/resources/requests/storage")},
            "accessModes": claim.at("/spec/accessModes"), "volumeMode": claim.at("/spec/volumeMode"),
            "storageClassName": class.name(), "persistentVolumeReclaimPolicy": class["reclaimPolicy"],
            "claimRef": {
                "apiVersion": "v1", "kind": CLAIMS.kind,
                "namespace": claim.namespace(), "name": claim.name(), "uid": claim.uid(),
            },
            "csi": {"driver": DISK_DRIVER, "volumeHandle": disk},
        },
    });
    // The disk first, so that whoever sees the volume finds it.
    let description = json!({
        "kubernetes.io/created-for/pv/name": name,
        "kubernetes.io/created-for/pvc/name": claim.name(),
        "kubernetes.io/created-for/pvc/namespace": claim.namespace(),
        "storage.gke.io/created-by": DISK_DRIVER,
    });
    let labels = [
        ("goog-gke-volume", ""),
        ("goog-k8s-cluster-location", pass.view.location.as_str()),
        ("goog-k8s-cluster-name", pass.view.name.as_str()),
    ];
    let asked = quantity::amount(claim.at("/spec/resources/requests/storage")).unsigned_abs();
    google.create_disk(&DiskRequest {
        name: disk.clone(),
        size_gib: u64::try_from(asked.div_ceil(GIB.unsigned_abs())).unwrap_or(u64::MAX),
        description: description.to_string(),
        labels: labels.map(|(key, value)| (key.to_owned(), value.to_owned())).into(),
    });
    if pass.create(VOLUMES, volume).await.is_some() {
        google.delete_disk(&disk);
    }
    Ok(())
}
