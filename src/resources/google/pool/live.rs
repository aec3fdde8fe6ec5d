//! A live pool in the spec's terms, without what GKE adds by itself.

use std::collections::BTreeSet;

use futures::future::try_join_all;
use google_cloud_container_v1::model::gpu_driver_installation_config::GPUDriverVersion;
use google_cloud_container_v1::model::node_pool::Status;
use google_cloud_container_v1::model::{self as gke, node_taint};

use crate::catalog::NodeTraits;
use crate::cloud::{Fault, Google, OrAbsent};
use crate::record::PoolShape;
use crate::spec::{
    Accelerator, Driver, Labels, LocalSsds, Nodes, SsdMode, Taint, TaintEffect, Upgrade,
};

pub struct LivePool {
    pub pool: gke::NodePool,
    pub config: gke::NodeConfig,
    /// Known only from the beta API.
    pub host_maintenance: Option<String>,
    /// Over all zones, once counted.
    size: u32,
    running: u32,
    /// The size of its largest zone.
    largest: u32,
}

impl LivePool {
    pub fn new(mut pool: gke::NodePool) -> Self {
        Self {
            config: pool.config.take().unwrap_or_default(),
            pool,
            host_maintenance: None,
            size: 0,
            running: 0,
            largest: 0,
        }
    }

    /// Only the instance groups know a fixed pool's size. An autoscaled pool's is not ours to judge.
    pub async fn count_nodes(&mut self, google: &Google) -> Result<(), Fault> {
        self.count_nodes_for(google, 0).await
    }

    /// An autoscaled pool's counts too while its minimum is being raised to `min`.
    pub async fn count_nodes_for(&mut self, google: &Google, min: u32) -> Result<(), Fault> {
        let is_broken = matches!(self.pool.status, Status::Error | Status::RunningWithError);
        if is_broken || matches!(self.nodes(), Nodes::Fixed(_)) || self.nodes().min() < min {
            let groups = self.groups(google).await?;
            self.largest = groups.iter().map(|(size, _)| *size).max().unwrap_or(0);
            (self.size, self.running) = sum(groups);
        }
        Ok(())
    }

    /// The nodes that it should have, and those that run.
    pub async fn group_sizes(&self, google: &Google) -> Result<(u32, u32), Fault> {
        self.groups(google).await.map(sum)
    }

    async fn groups(&self, google: &Google) -> Result<Vec<(u32, u32)>, Fault> {
        try_join_all(self.pool.instance_group_urls.iter().map(|url| group_size(google, url))).await
    }

    pub(super) fn size(&self) -> u32 {
        self.size
    }

    /// The count for each zone that brings it up to a raised minimum, and takes no node away. The
    /// autoscaler adds nodes only for waiting pods.
    pub(super) fn growth_to(&self, desired: Nodes) -> Option<u32> {
        let Nodes::Autoscaled { min, max } = desired else { return None };
        let zones = self.pool.locations.len();
        let each = desired.per_zone(zones)?.max(self.largest);
        let is_short = self.nodes().min() < min && self.size < min;
        (is_short && each.saturating_mul(unsigned(zones)) <= max).then_some(each)
    }

    /// With neither number under another strategy than surge.
    pub(super) fn upgrade(&self) -> Upgrade {
        let settings = self.pool.upgrade_settings.clone().unwrap_or_default();
        let surges = settings.strategy != Some(gke::NodePoolUpdateStrategy::BlueGreen);
        Upgrade {
            max_surge: surges.then(|| unsigned(settings.max_surge)),
            max_unavailable: surges.then(|| unsigned(settings.max_unavailable)),
        }
    }

    /// The nodes that run and those that were asked for, if some are missing.
    pub fn shortfall(&self) -> Option<(u32, u32)> {
        (self.running < self.size).then_some((self.running, self.size))
    }

    pub fn nodes(&self) -> Nodes {
        let zones = unsigned(self.pool.locations.len());
        let total = |total: i32, per_zone: i32| match total {
            0 => unsigned(per_zone).saturating_mul(zones),
            total => unsigned(total),
        };
        match self.pool.autoscaling.as_ref().filter(|autoscaling| autoscaling.enabled) {
            Some(scaling) => Nodes::Autoscaled {
                min: total(scaling.total_min_node_count, scaling.min_node_count),
                max: total(scaling.total_max_node_count, scaling.max_node_count),
            },
            None => Nodes::Fixed(self.size),
        }
    }

    pub fn gpus(&self) -> Option<Accelerator> {
        let gpus = self.config.accelerators.first()?;
        let installation = gpus.gpu_driver_installation_config.clone().unwrap_or_default();
        Some(Accelerator {
            model: gpus.accelerator_type.clone(),
            count: unsigned(gpus.accelerator_count),
            driver: match installation.gpu_driver_version {
                Some(GPUDriverVersion::Latest) => Some(Driver::Latest),
                _ => Some(Driver::Default),
            },
        })
    }

    /// A key in one of GKE's domains counts as ours if a spec has set it.
    pub fn labels(&self, desired: &Labels, dropped: &[String]) -> Labels {
        let is_own = |(key, _): &(String, String)| {
            desired.contains_key(key) || dropped.contains(key) || !is_gkes(key)
        };
        self.config.labels.clone().into_iter().filter(is_own).collect()
    }

    pub fn taints(&self, desired: &[Taint]) -> BTreeSet<Taint> {
        let own = self.config.taints.iter().filter(|taint| !is_gkes_taint(taint, desired));
        own.map(|taint| Taint {
            key: taint.key.clone(),
            value: taint.value.clone(),
            effect: match taint.effect {
                node_taint::Effect::PreferNoSchedule => TaintEffect::PreferNoSchedule,
                node_taint::Effect::NoExecute => TaintEffect::NoExecute,
                _ => TaintEffect::NoSchedule,
            },
        })
        .collect()
    }

    pub fn gkes_taints(&self, desired: &[Taint]) -> Vec<gke::NodeTaint> {
        self.config.taints.iter().filter(|taint| is_gkes_taint(taint, desired)).cloned().collect()
    }

    pub fn local_ssds(&self) -> Option<LocalSsds> {
        let config = &self.config;
        let counts = [
            (
                config.ephemeral_storage_local_ssd_config.as_ref().map(|ssds| ssds.local_ssd_count),
                SsdMode::Ephemeral,
            ),
            (
                config.local_nvme_ssd_block_config.as_ref().map(|ssds| ssds.local_ssd_count),
                SsdMode::Block,
            ),
            (Some(config.local_ssd_count), SsdMode::Scsi),
        ];
        let ssds = |(count, mode): (Option<i32>, SsdMode)| {
            Some(LocalSsds { count: count?.try_into().ok()?, mode })
        };
        counts.into_iter().filter_map(ssds).find(|ssds| ssds.count > 0)
    }

    pub fn gpu_networks(&self) -> Vec<&str> {
        let nics = self
            .pool
            .network_config
            .iter()
            .flat_map(|network| &network.additional_node_network_configs);
        nics.map(|nic| crate::cloud::short_name(&nic.network)).collect()
    }

    pub fn topology(&self) -> Option<&str> {
        self.pool
            .placement_policy
            .as_ref()
            .map(|placement| &*placement.tpu_topology)
            .filter(|topology| !topology.is_empty())
    }

    pub fn is_queued(&self) -> bool {
        self.pool.queued_provisioning.as_ref().is_some_and(|queued| queued.enabled)
    }

    /// Without queued provisioning, which is a kind of it.
    pub fn is_flex_start(&self) -> bool {
        self.config.flex_start == Some(true) && !self.is_queued()
    }

    pub fn reservation(&self) -> Option<&str> {
        self.config.reservation_affinity.as_ref()?.values.first().map(String::as_str)
    }

    fn traits(&self) -> NodeTraits {
        let machine = &self.config.machine_type;
        let ssds = LocalSsds::ephemeral(self.local_ssds(), machine);
        let max_pods = self.pool.max_pods_constraint.as_ref();
        let streaming = self.config.gcfs_config.as_ref().is_some_and(|config| config.enabled);
        NodeTraits::new(
            machine,
            ssds,
            max_pods.map(|most| unsigned(most.max_pods_per_node)),
            streaming,
        )
    }

    pub fn shape(&self) -> PoolShape {
        PoolShape {
            slice_of: None,
            name: self.pool.name.clone(),
            machine_type: self.config.machine_type.clone(),
            max_nodes: self.nodes().max(),
            disk_gb: unsigned(self.config.disk_size_gb),
            gpus: self.gpus(),
            stated_tpus: None,
            topology: self.topology().map(str::to_owned),
            queued: self.is_queued(),
            interruptible: self.config.spot || self.config.preemptible || self.is_flex_start(),
            traits: self.traits(),
            taints: self.taints(&[]).into_iter().collect(),
        }
    }
}

fn sum(groups: Vec<(u32, u32)>) -> (u32, u32) {
    groups.into_iter().fold((0, 0), |(size, running): (u32, u32), group| {
        (size.saturating_add(group.0), running.saturating_add(group.1))
    })
}

async fn group_size(google: &Google, url: &str) -> Result<(u32, u32), Fault> {
    let after = |part: &str| {
        url.split('/').skip_while(|segment| *segment != part).nth(1).unwrap_or_default()
    };
    let get = google.instance_groups().await?.get().set_project(after("projects"));
    let get =
        get.set_zone(after("zones")).set_instance_group_manager(crate::cloud::short_name(url));
    let group = get.send().await.or_absent()?.unwrap_or_default();
    let running = group.current_actions.and_then(|actions| actions.none);
    Ok((group.target_size.map_or(0, unsigned), running.map_or(0, unsigned)))
}

fn is_gkes_taint(taint: &gke::NodeTaint, desired: &[Taint]) -> bool {
    is_gkes(&taint.key) && !desired.iter().any(|wanted| wanted.key == taint.key)
}

/// Label and taint keys that GKE manages.
fn is_gkes(key: &str) -> bool {
    let domain = key.split_once('/').map_or("", |(domain, _)| domain);
    key == "nvidia.com/gpu"
        || ["gke.io", "google.com", "kubernetes.io"].iter().any(|suffix| domain.ends_with(suffix))
}

fn unsigned(count: impl TryInto<u32>) -> u32 {
    count.try_into().unwrap_or_default()
}
