//! What GKE installs by itself: CRDs, CSI drivers and storage classes.

use std::time::Duration;

use futures::future::try_join_all;
use serde_json::{Value, json};

use super::pass::Pass;
use crate::ClusterView;
use crate::error::ApiResult;
use crate::manifests::Manifests;
use crate::object::Object;
use crate::resource::{CRDS, CSI_DRIVERS, NETWORK_PARAMETERS, NETWORKS, Resource, STORAGE_CLASSES};

pub const FILESTORE_DRIVER: &str = "filestore.csi.storage.gke.io";
pub const FUSE_DRIVER: &str = "gcsfuse.csi.storage.gke.io";
pub const DISK_DRIVER: &str = "pd.csi.storage.gke.io";
const MANAGED: &str = "addonmanager.kubernetes.io/mode";
const RAY_DELAY: Duration = Duration::from_secs(15);

pub async fn define_gke(pass: &mut Pass<'_>, manifests: &Manifests) -> ApiResult<()> {
    let present = pass.list(CRDS).await?;
    let missing = manifests.gke.iter().filter(|each| {
        belongs(pass.view, &each.name) && !present.iter().any(|crd| crd.name() == each.name)
    });
    let definitions: Vec<_> = missing.map(|definition| pass.backend.define(definition)).collect();
    if !try_join_all(definitions).await?.is_empty() {
        pass.wrote(CRDS, Ok(()));
    }
    Ok(())
}

/// Whether the cluster has the feature that brings this CRD.
fn belongs(view: &ClusterView, crd: &str) -> bool {
    if crd.ends_with(".monitoring.googleapis.com") {
        return view.managed_prometheus;
    }
    view.multi_networking
        || ![NETWORKS, NETWORK_PARAMETERS].iter().any(|each| each.collection() == crd)
}

pub async fn define_ray(pass: &mut Pass<'_>, manifests: &Manifests) -> ApiResult<()> {
    let due = pass.view.ray_operator && pass.timers.after("ray add-on".to_owned(), RAY_DELAY);
    for definition in &manifests.ray {
        match pass.find(CRDS, "", &definition.name).await? {
            None if due => {
                // One in a pass: the real ones take seconds, and the other stand-ins are waiting.
                let outcome = pass.backend.define(definition).await;
                pass.wrote(CRDS, outcome);
                break;
            }
            // The label tells the add-on's CRDs from ones that a user installed without it.
            Some(crd) if pass.view.ray_operator => {
                pass.patch(CRDS, &crd, json!({"metadata": {"labels": {MANAGED: "Reconcile"}}}))
                    .await
            }
            Some(crd) if crd.label(MANAGED).is_some() => pass.delete(CRDS, &crd).await,
            _ => {}
        }
    }
    Ok(())
}

pub async fn storage(pass: &mut Pass<'_>) -> ApiResult<()> {
    let view = pass.view;
    for (name, enabled) in [
        (DISK_DRIVER, true),
        (FILESTORE_DRIVER, view.filestore_csi),
        (FUSE_DRIVER, view.gcs_fuse_csi),
        ("lustre.csi.storage.gke.io", view.lustre_csi),
    ] {
        follow(pass, CSI_DRIVERS, name, enabled, json!({"spec": {"attachRequired": false}}))
            .await?;
    }
    let classes = [
        ("standard-rwo", DISK_DRIVER, "type", "pd-balanced"),
        ("premium-rwo", DISK_DRIVER, "type", "pd-ssd"),
        ("standard-rwx", FILESTORE_DRIVER, "tier", "standard"),
        ("premium-rwx", FILESTORE_DRIVER, "tier", "premium"),
        ("enterprise-rwx", FILESTORE_DRIVER, "tier", "enterprise"),
    ];
    for (name, driver, parameter, value) in classes {
        let mut class = json!({
            "provisioner": driver, "parameters": {parameter: value},
            "allowVolumeExpansion": true, "volumeBindingMode": "WaitForFirstConsumer",
        });
        if name == "standard-rwo" {
            class["metadata"] =
                json!({"annotations": {"storageclass.kubernetes.io/is-default-class": "true"}});
        }
        follow(pass, STORAGE_CLASSES, name, driver == DISK_DRIVER || view.filestore_csi, class)
            .await?;
    }
    Ok(())
}

async fn follow(
    pass: &mut Pass<'_>,
    resource: Resource,
    name: &str,
    enabled: bool,
    mut object: Value,
) -> ApiResult<()> {
    match pass.find(resource, "", name).await? {
        None if enabled => {
            object["metadata"]["name"] = name.into();
            object["metadata"]["labels"] = json!({MANAGED: "EnsureExists"});
            pass.create(resource, object).await;
        }
        Some(found) if !enabled && found.label(MANAGED).is_some() => {
            pass.delete(resource, &found).await
        }
        _ => {}
    }
    Ok(())
}
