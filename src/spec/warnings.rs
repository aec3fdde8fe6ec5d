//! What looks wrong in a valid spec. None of it is known well enough to be refused.

use super::{
    Capacity, DRIVER_FOLDER, GPU_LIBRARY_PATH, LIBRARY_PATH, NodeImage, NodePool, Ray, RayWorkers,
    Spec,
};
use crate::catalog::hardware::{self, SoldThrough};
use crate::catalog::{self, Accelerators};

impl Spec {
    pub fn warnings(&self) -> Vec<String> {
        let mut members = self.teams.iter().flat_map(|team| &team.members);
        let others = [
            (
                members.any(|member| member.starts_with("group:")),
                "a team's groups count only once the cluster has Google Groups for RBAC (gcloud container clusters update --security-group)",
            ),
            (
                self.expiry.is_some() && self.deletion_protection,
                "it does not expire while deletionProtection is true",
            ),
        ];
        let others = others
            .into_iter()
            .filter(|(applies, _)| *applies)
            .map(|(_, warning)| warning.to_owned());
        let pools = self.node_pools.iter().flat_map(|pool| self.warnings_about(pool));
        pools
            .chain(self.ray.iter().filter_map(|ray| self.library_path(ray)))
            .chain(others)
            .chain(self.without_the_key())
            .collect()
    }

    /// What holds data and is not Keelway's to encrypt.
    fn without_the_key(&self) -> Option<String> {
        self.key()?;
        let buckets = self.storage.buckets.iter().filter(|bucket| bucket.existing);
        let volumes = self.storage.volumes.iter().filter(|volume| volume.existing.is_some());
        let with_ssds = self.node_pools.iter().filter(|pool| pool.local_ssds().is_some());
        let has_logs = self.teams.iter().any(|team| !team.members.is_empty());
        let all = (self
            .cluster
            .existing
            .then(|| "the existing cluster's secrets".to_owned())
            .into_iter())
        .chain(buckets.map(|bucket| format!("the existing bucket {}", bucket.name)))
        .chain(volumes.map(|volume| format!("the existing volume {}", volume.name)))
        .chain(with_ssds.map(|pool| format!("the local SSDs of pool {}", pool.name)))
        .chain(has_logs.then(|| "teams' logs".to_owned()));
        let all = Vec::from_iter(all);
        (!all.is_empty()).then(|| format!("encryption.key does not cover {}", all.join(", ")))
    }

    fn library_path(&self, ray: &Ray) -> Option<String> {
        let has_gpus = |group: &RayWorkers| match group.gpus {
            Some(count) => count > 0,
            None => self.node_pools.iter().any(|pool| {
                group.pool.as_ref() == Some(&pool.name) && pool.accelerator().is_some()
            }),
        };
        let warning = match ray.env.get(LIBRARY_PATH) {
            _ if !ray.workers.iter().any(has_gpus) => return None,
            Some(path)
                if path.split(':').all(|folder| folder.trim_end_matches('/') != DRIVER_FOLDER) =>
            {
                format!("its {LIBRARY_PATH} lacks {DRIVER_FOLDER}, where GKE mounts the GPU driver")
            }
            None if ray.image.is_some() => format!(
                "new GPU workers get {LIBRARY_PATH}={GPU_LIBRARY_PATH} in place of the image's own; if it needs other folders too, give them all in `env`"
            ),
            _ => return None,
        };
        Some(format!("ray/{}: {warning}", ray.name))
    }

    fn warnings_about(&self, pool: &NodePool) -> impl Iterator<Item = String> {
        let machine = &pool.machine_type;
        let is_unknown = catalog::machine(machine).is_none()
            && !matches!(
                catalog::accelerators(machine),
                Accelerators::Never | Accelerators::Attachable
            );
        let stated = pool.accelerator.as_ref().map(|gpus| (gpus.model.as_str(), gpus.count));
        let own = catalog::built_in_gpus(machine).map(|gpus| (gpus.model, gpus.count));
        let has_no_spare = pool.capacity.iter().any(|capacity| capacity.reservation().is_some())
            && pool.upgrade.is_some_and(|upgrade| upgrade.max_unavailable == Some(0));
        let warnings = [
            is_unknown.then(|| {
                format!("Keelway does not know {machine}, so it sets only what the spec states")
            }),
            own.filter(|_| stated.is_some() && stated != own).map(|(model, count)| {
                format!("{machine} is believed to come with {count} x {model}")
            }),
            unsold(pool),
            (pool.disk_gb() < 15).then(|| {
                "from 1.36.3-gke.1480000, GKE refuses a boot disk under 15 GB; raise `disk.sizeGb`".into()
            }),
            (pool.has_secure_boot() && pool.image == NodeImage::UbuntuContainerd && pool.accelerator().is_some())
                .then(|| "on Ubuntu, Secure Boot may block the GPU driver; use cos-containerd".into()),
            has_no_spare.then(|| {
                "with maxUnavailable 0, an upgrade fails unless the reservation has a spare machine".into()
            }),
            (pool.upgrade.is_some() && pool.waits_for_capacity()).then(|| {
                "`upgrade` has no effect, since GKE gives such nodes short-lived upgrades".into()
            }),
            (pool.capacity.len() > 1 && pool.nodes.min() == 0).then(|| {
                "it starts with no nodes, so a stockout will not show and it will not fall back"
                    .into()
            }),
            (pool.capacity.contains(&Capacity::Queued) && self.kueue.is_none()).then(|| {
                "without `kueue`, queued nodes start only for a ProvisioningRequest of yours".into()
            }),
        ];
        warnings.into_iter().flatten().map(|warning| format!("pool/{}: {warning}", pool.name))
    }
}

/// On demand may still work, by drawing on a reservation that is open to any matching machine.
fn unsold(pool: &NodePool) -> Option<String> {
    let ways = hardware::sold_through(&pool.machine_type)?;
    let is_sold = |capacity: &&Capacity| match capacity {
        Capacity::OnDemand => false,
        Capacity::Reserved(_) => ways != SoldThrough::SpotOrFlexStart,
        Capacity::Spot | Capacity::FlexStart | Capacity::Queued => ways != SoldThrough::Reservation,
    };
    let other = pool.capacity.iter().find(|capacity| !is_sold(capacity))?;
    let machine = &pool.machine_type;
    Some(format!(
        "Google sells {machine} only through {ways}, so expect {other} to fail; set `capacity`"
    ))
}
