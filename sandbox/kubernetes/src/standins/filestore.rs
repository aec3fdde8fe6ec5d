//! The Filestore CSI driver, with its provisioner and its resizer.
//!
//! It has no multishares or snapshots, and does not check that a static volume's instance exists.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::addons::FILESTORE_DRIVER;
use super::nodes::ZONE;
use super::pass::Pass;
use crate::error::ApiResult;
use crate::object::Object;
use crate::quantity::{self, GIB};
use crate::resource::{CLAIMS, NODES, STORAGE_CLASSES, VOLUMES};
use crate::{ClusterView, GoogleSide, ShareRequest, ShareState};

/// The binder puts this on a claim when it is time to provision it.
pub const PROVISIONER: &str = "volume.kubernetes.io/storage-provisioner";
pub const PROVISIONED_BY: &str = "pv.kubernetes.io/provisioned-by";
pub const RECLAIM: &str = "external-provisioner.volume.kubernetes.io/finalizer";
const PARAMETERS: &str = "connect-mode instance-encryption-kms-key instance-storageclass-label labels location max-volume-size \
                          multishare network nfs-export-options-on-create protocol reserved-ip-range reserved-ipv4-cidr resource-tags tier";
const POLL: Duration = Duration::from_secs(5);
const BACK_OFF: Duration = Duration::from_secs(60);

/// Claims being provisioned, with their classes, by volume name. Like the real provisioner, this
/// one finishes an instance whose claim has gone meanwhile, and then reclaims it.
pub type Orders = BTreeMap<String, (Arc<Value>, Arc<Value>)>;

pub async fn run(
    pass: &mut Pass<'_>,
    google: &dyn GoogleSide,
    orders: &mut Orders,
) -> ApiResult<()> {
    if !pass.view.filestore_csi {
        return Ok(());
    }
    let volumes = pass.list(VOLUMES).await?;
    for claim in pass.list(CLAIMS).await? {
        let class = pass.find(STORAGE_CLASSES, "", claim.text("/spec/storageClassName")).await?;
        let Some(class) =
            class.filter(|class| class["provisioner"] == FILESTORE_DRIVER && !claim.deleting())
        else {
            continue;
        };
        let bound_to = claim.text("/spec/volumeName");
        if let Some(volume) = volumes.iter().find(|volume| volume.name() == bound_to) {
            expand(pass, google, &claim, &class, volume).await?;
        } else if bound_to.is_empty() && claim.annotation(PROVISIONER).is_some() {
            orders.insert(format!("pvc-{}", claim.uid()), (claim, class));
        }
    }
    orders.retain(|name, _| !volumes.iter().any(|volume| volume.name() == name));
    for (name, (claim, class)) in orders.clone() {
        if let Some(refusal) = provision(pass, google, &name, &claim, &class).await? {
            orders.remove(&name);
            let message = format!(
                "failed to provision volume with StorageClass {:?}: {refusal}",
                class.name()
            );
            pass.warn(&claim, FILESTORE_DRIVER, "ProvisioningFailed", &message).await?;
            pass.timers.poll(BACK_OFF);
        }
    }
    for volume in
        volumes.iter().filter(|volume| volume.annotation(PROVISIONED_BY) == Some(FILESTORE_DRIVER))
    {
        reclaim(pass, google, volume).await;
    }
    Ok(())
}

/// Gives the reason if the driver or Filestore refuses.
async fn provision(
    pass: &mut Pass<'_>,
    google: &dyn GoogleSide,
    name: &str,
    claim: &Value,
    class: &Value,
) -> ApiResult<Option<String>> {
    let node = pass
        .find(NODES, "", claim.annotation("volume.kubernetes.io/selected-node").unwrap_or_default())
        .await?;
    let zone = node.as_ref().and_then(|node| node.label(ZONE));
    let request = match request(pass.view, claim, class, name, zone) {
        Ok(request) => request,
        Err(refusal) => {
            return Ok(Some(format!("rpc error: code = InvalidArgument desc = {refusal}")));
        }
    };
    match google.ensure_share(&request) {
        ShareState::Refused(refusal) => return Ok(Some(refusal)),
        ShareState::Creating => pass.timers.poll(POLL),
        ShareState::Ready { location, ip, share } => {
            let volume = json!({
                "metadata": {"name": name, "annotations": {PROVISIONED_BY: FILESTORE_DRIVER}},
                "spec": {
                    "capacity": capacity(&request), "accessModes": claim.at("/spec/accessModes"),
                    "storageClassName": class.name(), "mountOptions": class["mountOptions"],
                    "persistentVolumeReclaimPolicy": class["reclaimPolicy"],
                    "claimRef": {
                        "apiVersion": "v1", "kind": CLAIMS.kind,
                        "namespace": claim.namespace(), "name": claim.name(), "uid": claim.uid(),
                    },
                    "csi": {
                        "driver": FILESTORE_DRIVER,
                        "volumeHandle": format!("modeInstance/{location}/{name}/{share}"),
                        "volumeAttributes": {"ip": ip, "volume": share},
                    },
                },
            });
            pass.create(VOLUMES, volume).await;
        }
    }
    Ok(None)
}

async fn expand(
    pass: &mut Pass<'_>,
    google: &dyn GoogleSide,
    claim: &Value,
    class: &Value,
    volume: &Value,
) -> ApiResult<()> {
    let grown = quantity::amount(claim.at("/spec/resources/requests/storage"))
        > quantity::amount(claim.at("/status/capacity/storage"));
    let Some((location, instance)) =
        instance_of(volume).filter(|_| grown && claim.text("/status/phase") == "Bound")
    else {
        return Ok(());
    };
    let outcome = request(pass.view, claim, class, instance, is_zone(location).then_some(location))
        .map(|request| (google.ensure_share(&request), request));
    match outcome {
        Ok((ShareState::Creating, _)) => pass.timers.poll(POLL),
        Ok((ShareState::Ready { .. }, request)) => {
            pass.patch(VOLUMES, volume, json!({"spec": {"capacity": capacity(&request)}})).await;
            pass.set_status(CLAIMS, claim, json!({"capacity": capacity(&request)})).await;
        }
        Ok((ShareState::Refused(refusal), _)) | Err(refusal) => {
            pass.warn(claim, FILESTORE_DRIVER, "VolumeResizeFailed", &refusal).await?;
            pass.timers.poll(BACK_OFF);
        }
    }
    Ok(())
}

/// The finalizer makes the instance go even when the volume is deleted before its claim.
async fn reclaim(pass: &mut Pass<'_>, google: &dyn GoogleSide, volume: &Value) {
    let deletes = volume.text("/spec/persistentVolumeReclaimPolicy") == "Delete";
    if !deletes || volume.text("/status/phase") != "Released" {
        pass.set_finalizer(VOLUMES, volume, RECLAIM, deletes).await;
    } else if instance_of(volume).is_none_or(|(location, instance)| {
        google.delete_share(&pass.view.project, location, instance)
    }) {
        pass.set_finalizer(VOLUMES, volume, RECLAIM, false).await;
        pass.delete(VOLUMES, volume).await;
    } else {
        pass.timers.poll(POLL);
    }
}

fn request(
    view: &ClusterView,
    claim: &Value,
    class: &Value,
    instance: &str,
    zone: Option<&str>,
) -> Result<ShareRequest, String> {
    let known = |key: &str| {
        key.starts_with("csi.storage.k8s.io/")
            || PARAMETERS.split_whitespace().any(|each| key.eq_ignore_ascii_case(each))
    };
    if let Some((key, _)) = class.entries("/parameters").find(|(key, _)| !known(key)) {
        return Err(format!("invalid parameter {key:?}"));
    }
    let mut labels = BTreeMap::from([
        ("kubernetes_io_created-for_pvc_name".to_owned(), claim.name().replace('.', "_")),
        ("kubernetes_io_created-for_pvc_namespace".to_owned(), claim.namespace().to_owned()),
        ("kubernetes_io_created-for_pv_name".to_owned(), instance.to_owned()),
        ("storage_gke_io_created-by".to_owned(), FILESTORE_DRIVER.replace('.', "_")),
    ]);
    for pair in class.text("/parameters/labels").split(',').filter(|pair| !pair.is_empty()) {
        let (key, value) = pair.split_once('=').ok_or(format!(
            "labels {pair:?} are invalid, correct format: 'key1=value1,key2=value2'"
        ))?;
        labels.insert(key.trim().to_owned(), value.trim().to_owned());
    }
    let parameter =
        |key: &str, default: &str| class["parameters"][key].as_str().unwrap_or(default).to_owned();
    let tier = parameter("tier", "standard");
    let private_service_access = match parameter("connect-mode", "DIRECT_PEERING").as_str() {
        "DIRECT_PEERING" => false,
        "PRIVATE_SERVICE_ACCESS" => true,
        other => {
            return Err(format!(
                "connect mode {other:?} is not DIRECT_PEERING or PRIVATE_SERVICE_ACCESS"
            ));
        }
    };
    let asked = quantity::amount(claim.at("/spec/resources/requests/storage"))
        .unsigned_abs()
        .div_ceil(GIB.unsigned_abs());
    // The driver rounds a claim up to the least size of its tier's band, and to no step.
    let least_gib = match tier.to_lowercase().as_str() {
        "premium" | "basic_ssd" => 2560,
        "standard" | "basic_hdd" => 100,
        "high_scale_ssd" => 10_240,
        "zonal" | "regional" if asked > 9984 => 10_240,
        _ => 1024,
    };
    Ok(ShareRequest {
        project: view.project.clone(),
        zone: zone.map_or_else(|| default_zone(view, class), String::from),
        instance: instance.to_owned(),
        tier,
        network: parameter("network", "default"),
        key: parameter("instance-encryption-kms-key", ""),
        private_service_access,
        reserved_cidr: class["parameters"]["reserved-ipv4-cidr"].as_str().map(str::to_owned),
        capacity_gib: u64::try_from(asked).unwrap_or(u64::MAX).max(least_gib),
        labels,
    })
}

pub fn default_zone(view: &ClusterView, class: &Value) -> String {
    let terms = class
        .items("/allowedTopologies")
        .iter()
        .flat_map(|each| each.items("/matchLabelExpressions"));
    let allowed = terms.flat_map(|term| term.items("/values")).filter_map(Value::as_str);
    let in_use = view.pools.iter().flat_map(|pool| pool.nodes_by_zone.keys()).map(String::as_str);
    let mut candidates = allowed.chain([view.location.as_str()]).chain(in_use);
    candidates
        .find(|each| is_zone(each))
        .map_or_else(|| format!("{}-b", view.location), String::from)
}

fn is_zone(location: &str) -> bool {
    location.split('-').count() == 3
}

fn capacity(request: &ShareRequest) -> Value {
    let mut storage = format!("{}Gi", request.capacity_gib).into();
    quantity::canonicalise(&mut storage);
    json!({"storage": storage})
}

/// The location and the name in a volume's handle.
fn instance_of(volume: &Value) -> Option<(&str, &str)> {
    let mut parts = volume.text("/spec/csi/volumeHandle").strip_prefix("modeInstance/")?.split('/');
    parts.next().zip(parts.next())
}
