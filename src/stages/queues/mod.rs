//! A ClusterQueue and a LocalQueue for the workspace and for each team. Together they have the whole cluster's capacity.

mod fit;
mod flavors;
mod objects;
pub mod shares;
pub mod supplies;
pub mod topology;

use std::time::Duration;

use serde_json::json;

use super::parts::pods::{GPU, TPU};
use super::parts::priorities;
use super::ray::fit::head_requests;
use super::{Definition, Inputs, isolation};
use crate::events::Milestone;
use crate::resources::kubernetes::object::ObjectKind;
use crate::resources::{Desired, Kind};
use crate::spec::Kueue;
use crate::spec::requests::{CPU, MEMORY, Requests, STORAGE};
pub use flavors::{Flavors, hardware_labels};
pub use objects::QUEUED_TAINT;
use objects::{flavor, local_queue, queues};
use shares::Portion;

pub const STAGE: Definition = Definition::new(
    &[Milestone::KueueReady, Milestone::NodePoolsReady, Milestone::WorkspaceReady],
    Milestone::QueuesReady,
    Duration::from_mins(15),
    desired,
);

/// Room for a RayJob's head and submitter, in millicores, MiB and GiB.
const DRIVER: [u64; 3] = [2000, 5120, 0];

fn desired(inputs: &Inputs) -> Vec<Desired> {
    let spec = inputs.spec;
    let Some(kueue) = &spec.kueue else { return Vec::new() };
    let supplies = supplies::all(inputs);
    let (flavors, portions) =
        (Flavors::of(inputs, &supplies), shares::divide(&spec.teams, &supplies));
    let mut parts = vec![flavor(inputs, &spec.name, json!({}))];
    parts
        .extend(flavors.others.iter().map(|other| flavor(inputs, &other.name, other.body.clone())));
    let queued = Vec::from_iter(
        flavors.others.iter().filter(|other| other.is_queued).map(|other| &other.name),
    );
    let mut common = json!({});
    if !queued.is_empty() {
        let check = json!({"name": check_name(inputs), "onFlavors": queued});
        common["admissionChecksStrategy"] = json!({"admissionChecks": [check]});
        parts.extend(admission_check(inputs));
    }
    if !spec.teams.is_empty() {
        common["cohortName"] = json!(spec.name);
        common["preemption"] =
            json!({"reclaimWithinCohort": "Any", "withinClusterQueue": "LowerPriority"});
        // A job takes its own team's quota, in any flavour, before it borrows.
        common["flavorFungibility"] = json!({"whenCanBorrow": "TryNextFlavor"});
        if flavors.have_own_cores {
            common["flavorFungibility"]["preference"] = json!("PreemptionOverBorrowing");
        }
    }
    let heads = Vec::from_iter(inputs.tenants().map(|tenant| heads(&tenant)));
    let general = general_portions(&flavors, &portions, &heads);
    let mut desired = parts.clone();
    for ((tenant, portions), general) in inputs.tenants().zip(&portions).zip(general) {
        let mut settings = common.clone();
        settings["resourceGroups"] = flavors.resource_groups(&tenant, portions, general).into();
        let name = cluster_queue_name(&tenant, kueue);
        let [cluster_queue, main] = queues(&tenant, kueue, [&name, &kueue.queue], settings, &parts);
        desired.extend([cluster_queue.described(totals(&flavors, portions)), main]);
        if kueue.queue != Kueue::DEFAULT_QUEUE && has_default_queue(&tenant) {
            desired.push(local_queue(&tenant, Kueue::DEFAULT_QUEUE, &name));
        }
        // Here, because a volume's address is known by now.
        desired.extend(isolation::network::egress(&tenant));
    }
    desired.extend(priorities::classes(inputs, heads.iter().any(|own| !own.is_empty())));
    desired.extend(topology::desired(inputs, kueue));
    desired.extend(fit::policy(inputs, kueue, &supplies));
    desired
}

pub fn cluster_queue_name(tenant: &Inputs, kueue: &Kueue) -> String {
    match tenant.team {
        Some(team) => tenant.cluster_wide_name(&team.name),
        None => kueue.cluster_queue.clone().unwrap_or(tenant.spec.name.to_string()),
    }
}

/// Whether a team's work is queued without its label. Someone else's Kueue would then take the
/// team's Ray as a whole, and refuse it.
pub fn has_default_queue(tenant: &Inputs) -> bool {
    let Some(team) = tenant.team else { return false };
    let has_ray = tenant.spec.ray.iter().any(|ray| ray.team.as_ref() == Some(&team.name));
    tenant.kueue_version().is_some_and(|version| !Kueue::is_before(version, Kueue::QUEUES_PODS))
        && (tenant.choices.own_kueue.is_some() || !has_ray)
}

/// Those of its Ray heads that are queued.
fn heads(tenant: &Inputs) -> Vec<Requests> {
    let team = tenant.team.map(|team| &team.name);
    let own = tenant.spec.ray.iter().filter(|ray| ray.team.as_ref() == team);
    own.filter_map(|ray| head_requests(tenant, ray)).collect()
}

/// Each queue's part of the general flavour. It holds the queue's Ray heads, or they would be borrowers,
/// and beside any accelerators a job's driver, or that job could not take them back.
fn general_portions(
    flavors: &Flavors,
    portions: &[Vec<Portion>],
    heads: &[Vec<Requests>],
) -> Vec<Portion> {
    let mut general = Vec::from_iter(portions.iter().map(|own| flavors.general.part_of(own)));
    for (index, (resource, unit)) in
        [(CPU, 1), (MEMORY, 1000 << 20), (STORAGE, 1000 << 30)].into_iter().enumerate()
    {
        // Kueue adds a few bytes to a pod's memory.
        let need =
            |head: &Requests| head.get(resource).div_ceil(unit) + u64::from(resource == MEMORY);
        let driver = |own: &Vec<Portion>| {
            DRIVER[index] * u64::from(own.iter().any(|part| part.accelerators > 0))
        };
        let needs = heads
            .iter()
            .zip(portions)
            .map(|(heads, own)| heads.iter().map(need).sum::<u64>().max(driver(own)));
        let needs = Vec::from_iter(needs);
        let mut amounts = Vec::from_iter(general.iter().map(|portion| portion.general[index]));
        shares::cover(&mut amounts, &needs);
        general
            .iter_mut()
            .zip(amounts)
            .for_each(|(portion, amount)| portion.general[index] = amount);
    }
    general
}

fn totals(flavors: &Flavors, portions: &[Portion]) -> String {
    let total = |(resource, noun): (&str, &str)| {
        let own = flavors.others.iter().filter(|flavor| flavor.resource == resource);
        let total = own
            .map(|flavor| flavor.part_of(portions).accelerators)
            .reduce(|sum, more| sum + more)?;
        Some(format!("{total} {noun}"))
    };
    Vec::from_iter([(GPU, "GPUs"), (TPU, "TPU chips")].into_iter().filter_map(total)).join(", ")
}

/// With no dot, which the name in an AdmissionCheck's parameters may not have.
fn check_name(inputs: &Inputs) -> String {
    inputs.fixed_name("queued")
}

/// Has Kueue hold a job until GKE has started all of its nodes.
fn admission_check(inputs: &Inputs) -> [Desired; 2] {
    let (name, kind) = (check_name(inputs), ObjectKind::ProvisioningRequestConfig);
    let class = "queued-provisioning.gke.io";
    let body = json!({"spec": {"provisioningClassName": class, "managedResources": [GPU, TPU]}});
    let config = inputs.cluster_object(kind, &name, &body).needs([inputs.kueue().id()]);
    let body = json!({"spec": {
        "controllerName": "kueue.x-k8s.io/provisioning-request",
        "parameters": {"apiGroup": "kueue.x-k8s.io", "kind": kind, "name": name},
    }});
    let check = inputs.cluster_object(ObjectKind::AdmissionCheck, &name, &body);
    let check = check.needs([config.id.clone()]);
    [config, check]
}
