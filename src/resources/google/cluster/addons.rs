//! GKE's add-ons.

use std::collections::BTreeMap;

use google_cloud_container_v1::model::{self as gke, ClusterUpdate};
use serde::{Deserialize, Serialize};

use crate::resources::Change;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[strum(serialize_all = "camelCase")]
pub enum Addon {
    Ray,
    GcsFuse,
    Filestore,
    Lustre,
    ManagedPrometheus,
}

/// Whether each is to be on. One that is left out is left alone.
pub type Addons = BTreeMap<Addon, bool>;

impl Addon {
    /// For people, and gcloud's flag that turns it on.
    pub fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Ray => ("the Ray operator", "--update-addons RayOperator=ENABLED"),
            Self::GcsFuse => {
                ("the Cloud Storage FUSE driver", "--update-addons GcsFuseCsiDriver=ENABLED")
            }
            Self::Filestore => {
                ("the Filestore driver", "--update-addons GcpFilestoreCsiDriver=ENABLED")
            }
            Self::Lustre => ("the Lustre driver", "--enable-lustre-csi-driver"),
            Self::ManagedPrometheus => ("managed Prometheus", "--enable-managed-prometheus"),
        }
    }

    pub fn comes_with_autopilot(self) -> bool {
        matches!(self, Self::GcsFuse | Self::Filestore | Self::ManagedPrometheus)
    }

    /// GKE makes every node anew for it, at its next chance, and until then they lack it.
    pub fn needs_new_nodes(self) -> bool {
        self == Self::Lustre
    }

    pub fn is_on(self, live: &gke::Cluster) -> bool {
        let addons = live.addons_config.clone().unwrap_or_default();
        let monitoring = live.monitoring_config.clone().unwrap_or_default();
        let is_on = match self {
            Self::Ray => addons.ray_operator_config.map(|addon| addon.enabled),
            Self::GcsFuse => addons.gcs_fuse_csi_driver_config.map(|addon| addon.enabled),
            Self::Filestore => addons.gcp_filestore_csi_driver_config.map(|addon| addon.enabled),
            Self::Lustre => addons.lustre_csi_driver_config.map(|addon| addon.enabled),
            Self::ManagedPrometheus => {
                monitoring.managed_prometheus_config.map(|addon| addon.enabled)
            }
        };
        is_on == Some(true)
    }

    pub fn update(self, on: bool, live: &gke::Cluster) -> (Option<Change>, ClusterUpdate) {
        let change = match on {
            true if self.needs_new_nodes() => Change::restarting,
            true => Change::harmless,
            // Ray clusters go with their operator.
            false if self == Self::Ray => Change::restarting,
            false => Change::in_place,
        };
        let alone = Addons::from([(self, on)]);
        let update = match monitoring(&alone) {
            Some(monitoring) => ClusterUpdate::new().set_desired_monitoring_config(monitoring),
            None => ClusterUpdate::new().set_desired_addons_config(config(&alone)),
        };
        (change(&format!("addons.{self}"), self.is_on(live), on), update)
    }
}

pub fn config(addons: &Addons) -> gke::AddonsConfig {
    let add = |all: gke::AddonsConfig, (addon, &on): (&Addon, &bool)| match addon {
        Addon::Ray => {
            let metrics = on && addons.get(&Addon::ManagedPrometheus) != Some(&false);
            let ray = gke::RayOperatorConfig::new()
                .set_enabled(on)
                .set_ray_cluster_logging_config(gke::RayClusterLoggingConfig::new().set_enabled(on))
                .set_ray_cluster_monitoring_config(
                    gke::RayClusterMonitoringConfig::new().set_enabled(metrics),
                );
            all.set_ray_operator_config(ray)
        }
        Addon::GcsFuse => {
            all.set_gcs_fuse_csi_driver_config(gke::GcsFuseCsiDriverConfig::new().set_enabled(on))
        }
        Addon::Filestore => all.set_gcp_filestore_csi_driver_config(
            gke::GcpFilestoreCsiDriverConfig::new().set_enabled(on),
        ),
        Addon::Lustre => {
            all.set_lustre_csi_driver_config(gke::LustreCsiDriverConfig::new().set_enabled(on))
        }
        Addon::ManagedPrometheus => all,
    };
    addons.iter().fold(gke::AddonsConfig::new(), add)
}

pub fn monitoring(addons: &Addons) -> Option<gke::MonitoringConfig> {
    let prometheus =
        gke::ManagedPrometheusConfig::new().set_enabled(*addons.get(&Addon::ManagedPrometheus)?);
    Some(gke::MonitoringConfig::new().set_managed_prometheus_config(prometheus))
}
