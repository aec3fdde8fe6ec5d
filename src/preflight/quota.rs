//! Compute Engine's quotas, held against the totals of all pools.

use std::collections::{BTreeMap, BTreeSet};

use google_cloud_api_cloudquotas_v1::model::{DimensionsInfo, QuotaInfo};
use google_cloud_compute_v1::model;
use google_cloud_gax::options::RequestOptionsBuilder;

use super::own_usage::Footprint;
use crate::catalog::{self, Quota};
use crate::cloud::{Fault, FaultClass, Google};
use crate::record::{Check, Failure, Machine, ResourceId};
use crate::spec::Nodes;
use crate::spec::wording::comma_list;
use crate::stages::Report;

pub const NETWORKS: Quota = Quota::Global("NETWORKS");
const ALL_GPUS: Quota = Quota::Global("GPUS_ALL_REGIONS");
const SPOT_CPUS: &str = "PREEMPTIBLE_CPUS";

#[derive(Clone, Copy)]
struct Limit {
    most: u64,
    /// The Cloud Quotas API does not tell it.
    used: Option<u64>,
}

#[derive(Default)]
struct Demand {
    least: u64,
    most: u64,
    by: Vec<ResourceId>,
}

pub struct Quotas {
    region: String,
    machines: BTreeMap<String, Machine>,
    /// Each is None if it could not be read.
    regional: Option<Vec<model::Quota>>,
    global: Option<Vec<model::Quota>>,
    per_family: BTreeMap<&'static str, QuotaInfo>,
    /// What this deployment's nodes take already.
    held: BTreeMap<Quota, u64>,
    demands: BTreeMap<Quota, Demand>,
}

impl Quotas {
    pub fn new(
        region: &str,
        regional: Option<Vec<model::Quota>>,
        machines: BTreeMap<String, Machine>,
    ) -> Self {
        let (per_family, held, demands) = Default::default();
        Self {
            region: region.to_owned(),
            machines,
            regional,
            global: None,
            per_family,
            held,
            demands,
        }
    }

    /// Reads the project's quotas, and the per-family ones among `needed`.
    pub async fn read(
        &mut self,
        google: &Google,
        project: &str,
        needed: Vec<Quota>,
        report: &mut Report,
    ) {
        let id = |quota: Quota| match quota {
            Quota::PerFamily { id, .. } => Some(id),
            _ => None,
        };
        let ids: BTreeSet<_> = needed.into_iter().filter_map(id).collect();
        let reads = Vec::from_iter(ids.iter().map(|id| per_family(google, project, id)));
        let (all, infos) =
            futures::join!(global(google, project), futures::future::join_all(reads));
        self.global = report.read(Check::Quota, "the project's quotas", all);
        for (id, info) in ids.into_iter().zip(infos) {
            self.per_family.extend(report.read(Check::Quota, id, info).map(|info| (id, info)));
        }
    }

    pub fn hold(&mut self, footprint: &Footprint, nodes: u32) {
        for (quota, each) in self.draws(footprint) {
            *self.held.entry(quota).or_default() += each * u64::from(nodes);
        }
    }

    fn limit(&self, quota: Quota) -> Option<Limit> {
        let comma_list = |list: &Option<Vec<model::Quota>>, metric: &str| {
            let is_it = |quota: &&model::Quota| {
                quota.metric.as_ref().and_then(|known| known.name()) == Some(metric)
            };
            let found = list.as_ref()?.iter().find(is_it)?;
            // A negative limit means none.
            let most =
                found.limit.map(|limit| if limit < 0.0 { u64::MAX } else { limit as u64 })?;
            Some(Limit { most, used: Some(found.usage.unwrap_or_default() as u64) })
        };
        match quota {
            Quota::Regional(metric) => comma_list(&self.regional, metric),
            Quota::Global(metric) => comma_list(&self.global, metric),
            Quota::PerFamily { id, dimension, family } => {
                let infos = &self.per_family.get(id)?.dimensions_infos;
                let names = |info: &DimensionsInfo| {
                    info.dimensions
                        .get(dimension)
                        .is_some_and(|value| value.eq_ignore_ascii_case(family))
                };
                let applies = |info: &&DimensionsInfo| {
                    let is_here = info.dimensions.get("region").map_or(
                        info.applicable_locations.is_empty()
                            || info.applicable_locations.contains(&self.region),
                        |region| *region == self.region,
                    );
                    is_here && (names(info) || !info.dimensions.contains_key(dimension))
                };
                // The family's name has no primary source, so it counts only once Google uses it too.
                let found = infos.iter().find(applies).filter(|_| infos.iter().any(names))?;
                let most = found.details.as_ref().map_or(0, |details| details.value).try_into();
                Some(Limit { most: most.unwrap_or(u64::MAX), used: None })
            }
        }
    }

    /// A project with no preemptible quota at all draws on the standard one.
    fn preemptible(&self, metric: &'static str, standard: Option<Quota>) -> Option<Quota> {
        let quota = Quota::Regional(metric);
        if self.limit(quota).is_some_and(|limit| limit.most == 0) { standard } else { Some(quota) }
    }

    fn of_accelerators(&self, footprint: &Footprint) -> Option<Quota> {
        let family = footprint.family?;
        match footprint.is_preemptible {
            true => self.preemptible(family.spot_quota?, family.quota),
            false => family.quota,
        }
    }

    /// What one node takes. A reservation has paid for its machines' quota already.
    fn draws(&self, footprint: &Footprint) -> Vec<(Quota, u64)> {
        let machine = &footprint.machine_type;
        let disk = catalog::disk_quota(machine, footprint.disk_type.as_deref());
        let mut draws = vec![(disk.map(Quota::Regional), footprint.disk_gb)];
        if footprint.reservation.is_none() {
            let mut cpus = catalog::cpu_quota(machine).map(Quota::Regional);
            if footprint.is_preemptible && cpus.is_some() {
                cpus = self.preemptible(SPOT_CPUS, cpus);
            }
            draws.extend([
                (cpus, self.machines.get(machine).map_or(0, |size| size.cpus)),
                (self.of_accelerators(footprint), footprint.accelerators),
                // Many projects have no such quota.
                (
                    self.limit(ALL_GPUS).filter(|_| footprint.has_gpus).map(|_| ALL_GPUS),
                    footprint.accelerators,
                ),
            ]);
        }
        draws.into_iter().filter_map(|(quota, each)| Some((quota?, each.into()))).collect()
    }

    /// What this deployment may have in all. It may always keep what it has.
    fn room(&self, quota: Quota) -> Option<u64> {
        let (Limit { most, used }, held) =
            (self.limit(quota)?, self.held.get(&quota).copied().unwrap_or(0));
        Some(most.saturating_sub(used.unwrap_or(0).saturating_sub(held)).max(held))
    }

    /// Why this pool's minimum does not fit beside the pools that are counted already.
    pub fn shortage(
        &self,
        id: &ResourceId,
        footprint: &Footprint,
        nodes: Nodes,
    ) -> Option<Failure> {
        self.draws(footprint).into_iter().find_map(|(quota, each)| {
            let others = self.demands.get(&quota).map_or(0, |demand| demand.least);
            let need = others + each * u64::from(nodes.min());
            (nodes.min() > 0 && need > self.room(quota)?)
                .then(|| self.problem(id, quota, quota.amount(need)))
        })
    }

    pub fn count(
        &mut self,
        id: &ResourceId,
        footprint: &Footprint,
        nodes: Nodes,
        report: &mut Report,
    ) {
        for (quota, each) in self.draws(footprint) {
            self.demand(id, quota, each * u64::from(nodes.min()), each * u64::from(nodes.max()));
        }
        if footprint.reservation.is_some() {
            return;
        }
        if footprint.accelerators == 0 {
            if catalog::cpu_quota(&footprint.machine_type).is_none() {
                let why = format!("Keelway does not know the quota of {}", footprint.machine_type);
                report.cannot_check(Check::Quota, &format!("the core quota of {id}"), &why);
            }
            return;
        }
        let spot = footprint
            .family
            .and_then(|family| family.spot_quota)
            .filter(|_| footprint.is_preemptible);
        match (self.of_accelerators(footprint), spot) {
            (None, _) => {
                let kind = if footprint.is_preemptible { "preemptible " } else { "" };
                let why = format!("Keelway does not know the {kind}quota of {}", footprint.machine_type);
                report.cannot_check(Check::Quota, &format!("the accelerator quota of {id}"), &why);
            }
            (Some(quota), Some(spot)) if quota != Quota::Regional(spot) => report.warn(
                Check::Quota,
                format!("{id}: {spot} is 0; Google then uses the standard quota, unless the project has had preemptible quota before"),
            ),
            _ => {}
        }
    }

    pub fn demand(&mut self, id: &ResourceId, quota: Quota, least: u64, most: u64) {
        let demand = self.demands.entry(quota).or_default();
        (demand.least, demand.most) = (demand.least + least, demand.most + most);
        demand.by.push(id.clone());
    }

    pub fn judge(&self, report: &mut Report) {
        for (quota, Demand { least, most, by }) in &self.demands {
            let (name, Some(first)) = (self.name(*quota), by.first()) else { continue };
            match self.room(*quota) {
                Some(room) if *least > room => {
                    let need = format!("{}, for {}", quota.amount(*least), comma_list(by));
                    report.refuse(Check::Quota, self.problem(first, *quota, need));
                }
                Some(room) if *most > room => report.warn(
                    Check::Quota,
                    format!("quota {name} has room for {}, and at the maximum of {} it would need {most}", quota.amount(room), comma_list(by)),
                ),
                None if self.was_read(*quota) => {
                    report.cannot_check(Check::Quota, &format!("quota {name}"), "Google's reply does not name it");
                }
                _ => {}
            }
        }
    }

    fn was_read(&self, quota: Quota) -> bool {
        match quota {
            Quota::Regional(_) => self.regional.is_some(),
            Quota::Global(_) => self.global.is_some(),
            Quota::PerFamily { id, .. } => self.per_family.contains_key(id),
        }
    }

    fn name(&self, quota: Quota) -> String {
        match quota {
            Quota::Regional(metric) => format!("{metric} in {}", self.region),
            Quota::Global(metric) => metric.to_owned(),
            Quota::PerFamily { id, family, .. } => format!("{id} for {family} in {}", self.region),
        }
    }

    fn problem(&self, id: &ResourceId, quota: Quota, need: String) -> Failure {
        let room = self.room(quota).unwrap_or(0);
        let have = match self.limit(quota) {
            Some(Limit { most, .. }) if most > room => {
                format!("{}, as others use the rest of {most}", quota.amount(room))
            }
            _ => quota.amount(room),
        };
        let remedy = "ask for more quota (IAM & Admin > Quotas), or for less in the spec";
        Failure::new(id, format!("quota {} is too small", self.name(quota)), remedy).gap(need, have)
    }
}

async fn global(google: &Google, project: &str) -> Result<Vec<model::Quota>, Fault> {
    Ok(google.compute_projects().await?.get().set_project(project).send().await?.quotas)
}

/// The API must be enabled in the call's quota project. Keelway enables it in the target, so that
/// is named first, which takes `serviceusage.services.use`. The credentials' own comes second.
async fn per_family(google: &Google, project: &str, id: &str) -> Result<QuotaInfo, Fault> {
    let name = format!(
        "projects/{project}/locations/global/services/compute.googleapis.com/quotaInfos/{id}"
    );
    let get = google.quotas().await?.get_quota_info().set_name(name);
    let is_refusal =
        |fault: &Fault| matches!(fault.class, FaultClass::Denied | FaultClass::ApiDisabled { .. });
    match get.clone().with_quota_project(project).send().await.map_err(Fault::from) {
        Err(in_target) if is_refusal(&in_target) => {
            let read = get.send().await.map_err(Fault::from);
            read.map_err(|fault| if is_refusal(&fault) { in_target } else { fault })
        }
        read => read,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn h100_room(infos: Value) -> Option<u64> {
        let quota = catalog::machine("a3-highgpu-8g").unwrap().family.quota.unwrap();
        let Quota::PerFamily { id, .. } = quota else { panic!("{quota:?}") };
        let mut quotas = Quotas::new("us-east4", None, BTreeMap::new());
        quotas
            .per_family
            .insert(id, serde_json::from_value(json!({"dimensionsInfos": infos})).unwrap());
        quotas.room(quota)
    }

    #[test]
    fn a_familys_limit_counts_only_if_google_names_that_family() {
        let limit = |region, family, value| json!({"dimensions": {"region": region, "gpu_family": family}, "details": {"value": value}});
        let default = json!({"details": {}, "applicableLocations": ["us-east4"]});
        assert_eq!(h100_room(json!([limit("us-east4", "NVIDIA_H100", "16"), default])), Some(16));
        assert_eq!(h100_room(json!([limit("us-east4", "NVIDIA_H100", "-1")])), Some(u64::MAX));
        assert_eq!(h100_room(json!([limit("us-west1", "NVIDIA_H100", "16"), default])), Some(0));
        assert_eq!(h100_room(json!([limit("us-east4", "NVIDIA_H200", "16"), default])), None);
    }
}
