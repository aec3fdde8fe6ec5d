//! What the A3 and NeMo stacks put on their clusters.

use google_cloud_gax::paginator::ItemPaginator;

use super::search::Search;
use crate::cloud::{Collection, Fault, Kube, short_name};
use crate::record::{Failure, FoundVersion};
use crate::resources::kubernetes::manifest::{annotation, items, rollout, text};
use crate::resources::kubernetes::object::ObjectKind;
use crate::resources::kubernetes::volume::persistent_volumes;
use crate::resources::kubernetes::{kueue, operator};
use crate::resources::{Health, Kind};
use crate::stages::parts::monitoring;

const DAEMON_SETS: [&str; 3] =
    ["nvidia-driver-installer", "fixup-nvidia-driver-installer", "nvidia-gpu-device-plugin"];

impl Search<'_> {
    /// Google named it, so only its title tells it.
    pub(super) async fn dashboard(&mut self) -> Result<(), Fault> {
        if !self.inputs.spec.monitoring.gpu_dashboard {
            return Ok(());
        }
        let title = format!("AI Accelerator Experience Dashboard: {}", self.inputs.cluster().name);
        let list = self.provider.google.dashboards().await?.list_dashboards();
        let mut all = list.set_parent(format!("projects/{}", self.inputs.project())).by_item();
        while let Some(dashboard) = all.next().await.transpose()? {
            if dashboard.display_name == title {
                self.rename(
                    monitoring::gpu_dashboard(&self.inputs).id(),
                    short_name(&dashboard.name),
                );
                break;
            }
        }
        Ok(())
    }

    /// Running jobs rely on the rights of the account that they act as.
    pub(super) async fn identity(&mut self, kube: &Kube) -> Result<(), Fault> {
        let own = self.inputs.workload_account();
        let Some(settings) =
            self.inputs.spec.workspace.as_ref().map(|workspace| &workspace.account)
        else {
            return Ok(());
        };
        let (None, Some(name), true) =
            (&settings.name, &settings.kubernetes.name, self.is_new(&own.id()))
        else {
            return Ok(());
        };
        let live = self
            .in_workspace(ObjectKind::ServiceAccount, name)
            .get(kube)
            .await?
            .unwrap_or_default();
        if let Some(email) = annotation(&live, "iam.gke.io/gcp-service-account")
            .filter(|email| *email != own.email())
        {
            self.report.choices.adopted.workload_account = Some(email.to_owned());
            self.warn(format!("{name} goes on acting as {email}; a destroy leaves that account, and the grants on it"));
        }
        Ok(())
    }

    pub(super) async fn volumes(&mut self, kube: &Kube) -> Result<(), Fault> {
        for volume in Vec::from_iter(self.inputs.spec.storage.shares()) {
            let at = self.inputs.volume(&volume.name);
            let claim = kube.get(&at.claims(), &at.name).await?;
            let Some(claim) = claim.filter(|_| self.is_new(&at.id())) else { continue };
            let (name, all) =
                (text(&claim, "/spec/volumeName"), kube.list(&persistent_volumes()).await?);
            let bound = all.iter().find(|volume| text(volume, "/metadata/name") == name);
            let handle =
                bound.and_then(|volume| text(volume, "/spec/csi/volumeHandle")).unwrap_or_default();
            let ["modeInstance", location, instance, _] = handle.split('/').collect::<Vec<_>>()[..]
            else {
                let reason = "its claim is not bound to a Filestore instance";
                self.report.problems.push(Failure::new(
                    &at.id(),
                    reason,
                    "wait until it is, or give the volume another name",
                ));
                continue;
            };
            let instance = format!(
                "projects/{}/locations/{location}/instances/{instance}",
                self.inputs.project()
            );
            let spared = name.filter(|_| self.inputs.spec.makes_cluster());
            let adopted = &mut self.report.choices.adopted;
            adopted.instances.insert(at.name.clone(), instance);
            adopted.spared_volumes.extend(spared.map(str::to_owned));
            // The stack's class has the claim's name. Any other may serve other claims too.
            if text(&claim, "/spec/storageClassName") == Some(&at.name) {
                self.rename(self.inputs.object_id(ObjectKind::StorageClass, &at.class), &at.name);
            }
        }
        Ok(())
    }

    pub(super) async fn kueue(&mut self, kube: &Kube) -> Result<(), Fault> {
        let (Some(asked), id) = (&self.inputs.spec.kueue, self.inputs.kueue().id()) else {
            return Ok(());
        };
        let flavor = self.inputs.object(ObjectKind::ResourceFlavor, None, "a3-pool");
        self.stand_in(kube, &self.inputs.cluster_wide_name("np-0"), flavor).await?;

        let deployments = Collection::new("apps/v1", "Deployment", Some(kueue::NAMESPACE));
        let Some(controller) = kube.get(&deployments, kueue::CONTROLLER).await? else {
            return Ok(());
        };
        if let Health::Starting(reason) = rollout(&controller) {
            let remedy = format!(
                "if an image is gone: kubectl -n {} set image deployment/{} kube-rbac-proxy={}",
                kueue::NAMESPACE,
                kueue::CONTROLLER,
                operator::PROXY
            );
            self.report.problems.push(Failure::new(
                &id,
                format!("it is not running: {reason}"),
                remedy,
            ));
        }
        let images = items(&controller, "/spec/template/spec/containers")
            .filter_map(|container| container["image"].as_str());
        let mut tags =
            images.filter_map(|image| short_name(image).strip_prefix("kueue:")?.split('@').next());
        let is_release = |tag: &&str| {
            tag.strip_prefix('v')
                .is_some_and(|number| number.split('.').all(|part| part.parse::<u32>().is_ok()))
        };
        // Without a release there is no bundle to upgrade from or to remove, so it stays borrowed.
        let Some(live) = tags.find(is_release) else { return Ok(()) };
        if live != asked.version {
            self.warn(format!("{id} stays at {live} until kueue.version is edited"));
        }
        self.report.choices.adopted.kueue =
            Some(FoundVersion { live: live.to_owned(), pin: asked.version.clone() });
        Ok(())
    }

    /// What Keelway has no use for, and needs no call to be rid of.
    pub(super) async fn lodgers(&mut self, kube: &Kube) -> Result<(), Fault> {
        let (sets, mut found) =
            (Collection::new("apps/v1", "DaemonSet", Some("kube-system")), Vec::new());
        for name in DAEMON_SETS {
            found
                .extend(kube.get_metadata(&sets, name).await?.map(|_| format!("DaemonSet {name}")));
        }
        let proxy = self.in_workspace(ObjectKind::Role, "inverse-proxy-role").get(kube).await?;
        found.extend(
            proxy.map(|_| {
                "the Pod inverse-proxy with its ConfigMap, Role and RoleBinding".to_owned()
            }),
        );
        if !found.is_empty() {
            self.warn(format!(
                "these stay as they are, and go with the cluster: {}",
                found.join(", ")
            ));
        }
        Ok(())
    }
}
