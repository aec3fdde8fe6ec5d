//! Node pools. The stacks count nodes per zone; a spec counts them in total.

use serde_json::json;

use super::cluster::Place;
use super::draft::Draft;
use super::variable::{Scope, Value, Variable};
use crate::catalog;
use crate::spec::{Name, path};

pub const FIELDS: &str = include_str!("defaults/pool.tfvars");

/// The zones in which the stacks put a pool that names none.
const ZONES: &[(&str, &str)] = &[
    ("asia-east1", "ac"),
    ("asia-northeast1", "ac"),
    ("asia-northeast3", "b"),
    ("asia-south1", "ab"),
    ("asia-southeast1", "abc"),
    ("europe-west1", "bc"),
    ("europe-west2", "ab"),
    ("europe-west3", "b"),
    ("europe-west4", "abc"),
    ("us-central1", "abc"),
    ("us-east1", "cd"),
    ("us-east4", "ac"),
    ("us-west1", "ab"),
    ("us-west4", "a"),
];
const USUAL_ZONE_COUNT: usize = 3;
const PD_STANDARD_FAMILIES: &[&str] = &["n1", "n2", "n2d", "e2", "c2", "c2d", "t2a", "t2d", "a2"];

const SCOPE_PREFIX: &str = "https://www.googleapis.com/auth/";
const LONGEST_TAG: usize = 63;

#[derive(Clone, Copy, PartialEq)]
pub enum PoolKind {
    Cpu,
    Gpu,
    Tpu,
}

impl PoolKind {
    pub fn variable(self) -> &'static str {
        match self {
            Self::Cpu => "cpu_pools",
            Self::Gpu => "gpu_pools",
            Self::Tpu => "tpu_pools",
        }
    }
}

/// What every pool gets.
pub struct Common {
    cluster: Option<String>,
    in_channel: bool,
    labels: Variable,
    tags: Variable,
    scopes: Variable,
    metadata: Variable,
}

impl Common {
    /// From the infrastructure stack's variables.
    pub fn take(scope: &mut Scope, cluster: Option<String>, in_channel: bool) -> Self {
        let [labels, tags, scopes, mut metadata] = ["labels", "tags", "oauth_scopes", "metadata"]
            .map(|suffix| scope.take(&format!("all_node_pools_{suffix}")));
        if let Value::Map(keys) = &mut metadata.value {
            // GKE sets this itself.
            keys.retain(|key, value| {
                key != "disable-legacy-endpoints"
                    || !matches!(&value.value, Value::Text(on) if on == "true")
            });
        }
        Self { cluster, in_channel, labels, tags, scopes, metadata }
    }
}

/// Maps the pools of these kinds, and says how many there are.
pub fn map(
    scope: &mut Scope,
    kinds: &[PoolKind],
    place: &Place,
    common: &Common,
    draft: &mut Draft,
) -> usize {
    let mut pools = Vec::new();
    for kind in kinds.iter().rev() {
        let variable = scope.take(kind.variable());
        draft.trace("nodePools", &variable);
        pools.splice(..0, draft.list(&variable).into_iter().map(|item| (item, *kind)));
    }
    if pools.is_empty() {
        draft.unused(
            [&common.labels, &common.tags, &common.scopes, &common.metadata],
            "there are no pools",
        );
    }
    for (index, (variable, kind)) in pools.iter().enumerate() {
        let at = path::item("nodePools", index);
        draft.put(&at, json!({}), variable);
        if let Some(fields) = draft.object(variable, FIELDS) {
            Pool { at, variable, fields, draft }.map(*kind, place, common);
        }
    }
    pools.len()
}

struct Pool<'a> {
    /// The pool's path in the spec.
    at: String,
    variable: &'a Variable,
    fields: Scope,
    draft: &'a mut Draft,
}

impl Pool<'_> {
    fn key(&self, key: &str) -> String {
        path::key(&self.at, key)
    }

    fn map(mut self, kind: PoolKind, place: &Place, common: &Common) {
        let name = self.draft.put_text(&self.key("name"), &self.fields.take("name"));
        let machine = self.fields.take("machine_type");
        let machine = self.draft.put_text(&self.key("machineType"), &machine).unwrap_or_default();
        let zones = self.zones(kind, place);
        let queued = self.capacity();
        self.size(zones, queued);
        self.accelerator(&machine);
        self.disk(&machine);
        self.local_ssds(&machine);
        self.software(common);
        self.marks(name, common);
        if kind == PoolKind::Tpu {
            self.draft.note(
                &self.variable.path,
                "its nodes stand alone; `topology` in the spec joins them into a slice",
            );
        }
        let reason = "all pools share one node account, as they did in the stack";
        self.draft.skip(&mut self.fields, &["create_service_account"], reason);
        self.draft.leftovers(self.fields, "a field of a pool");
    }

    /// Gives the number of zones that each count stood for.
    fn zones(&mut self, kind: PoolKind, place: &Place) -> usize {
        let variable = self.fields.take("node_locations");
        self.draft.put(&self.key("zonePolicy"), "spread", &variable);
        let mut zones = self.draft.commas(&variable).unwrap_or_default();
        let region = place.region.as_deref().unwrap_or_default();
        let letters = ZONES.iter().find(|(name, _)| *name == region).map(|(_, letters)| *letters);
        if zones.is_empty() && place.zones.is_empty() {
            let (count, whose) = match letters {
                Some(letters) => (letters.len(), "that the stack used in"),
                None => (USUAL_ZONE_COUNT, "assumed for"),
            };
            let text = format!(
                "empty, so the totals count the {count} zone(s) {whose} {region}, and Keelway chooses the zones"
            );
            self.draft.note(&variable.path, text);
            return count;
        }
        if zones.is_empty() {
            zones = match letters.filter(|_| kind == PoolKind::Gpu && !place.zones_are_for_all) {
                Some(letters) => {
                    letters.chars().map(|letter| format!("{region}-{letter}")).collect()
                }
                None => place.zones.clone(),
            };
            let text = format!("empty, so the pool is in {}, as in the stack", zones.join(", "));
            self.draft.note(&variable.path, text);
        }
        let count = zones.len();
        self.draft.put(&self.key("zones"), zones, &variable);
        count
    }

    fn size(&mut self, zones: usize, queued: bool) {
        let autoscaling = self.fields.take("autoscaling");
        let [mut min, max, initial] =
            ["min_count", "max_count", "initial_node_count"].map(|name| self.fields.take(name));
        if queued {
            self.draft.note(
                &self.variable.path,
                "a queued pool autoscales from zero, without auto-repair",
            );
            min.value = Value::Text("0".to_owned());
        }
        let counts = if self.draft.is_on(&autoscaling) || queued {
            self.draft.unused([&initial], "an autoscaled pool starts at its minimum");
            vec![("nodes.min", min), ("nodes.max", max)]
        } else {
            // The stack ignored this count, and made one node in each zone.
            let reason = "autoscaling is off, so initial_node_count gives the size";
            self.draft.unused([&min, &max], reason);
            vec![("nodes", initial)]
        };
        let (mut each, mut totals) = (Vec::new(), Vec::new());
        for (key, variable) in counts {
            let count = self.draft.count(&variable).map(u64::from);
            let total = count.map(|count| count * zones as u64);
            self.draft.put(&self.key(key), total, &variable);
            each.extend(count.map(|count| count.to_string()));
            totals.extend(total.map(|total| total.to_string()));
        }
        if each != totals {
            let (each, totals) = (each.join(" to "), totals.join(" to "));
            let text = format!("{each} in each of {zones} zones is {totals} nodes in all");
            self.draft.note(&self.variable.path, text);
        }
    }

    /// True if it is queued.
    fn capacity(&mut self) -> bool {
        let [spot, preemptible, queued] =
            ["spot", "preemptible", "queued_provisioning"].map(|name| self.fields.take(name));
        let is_preemptible = self.draft.is_on(&preemptible);
        if is_preemptible {
            self.draft.note(&preemptible.path, "becomes Spot, which replaced preemptible VMs");
        }
        let (is_spot, is_queued) =
            (self.draft.is_on(&spot) || is_preemptible, self.draft.is_on(&queued));
        match (is_spot, is_queued) {
            (true, true) => {
                self.draft.refuse(&queued, "a Spot pool cannot be queued", "turn one of them off")
            }
            (true, false) => self.draft.put(&self.key("capacity"), json!(["spot"]), &spot),
            (false, true) => self.draft.put(&self.key("capacity"), json!(["queued"]), &queued),
            (false, false) => {}
        }
        is_queued
    }

    fn accelerator(&mut self, machine: &str) {
        let [count, model, driver] =
            ["accelerator_count", "accelerator_type", "gpu_driver_version"]
                .map(|name| self.fields.take(name));
        let built_in = catalog::built_in_gpus(machine);
        let stated = self.draft.count(&count).filter(|count| *count > 0);
        let Some(gpus) = stated.or(built_in.map(|gpus| gpus.count)) else {
            return self.draft.unused([&model, &driver], "the pool has no GPUs");
        };
        // The stack's default, a T4, never fits a machine that has GPUs of its own.
        let name = match built_in.filter(|_| !model.is_given()) {
            Some(own) => Some(own.model.to_owned()),
            None => self.draft.text(&model),
        };
        let wrong_model = built_in.is_some_and(|own| name.as_deref() != Some(own.model));
        self.draft.trace(&self.key("accelerator"), if wrong_model { &model } else { &count });
        self.draft.put(&self.key("accelerator.type"), name, &model);
        self.draft.put(&self.key("accelerator.count"), gpus, &count);
        // The stack's default does not serve GPU networks.
        if driver.is_given() {
            self.draft.put_text(&self.key("accelerator.driver"), &driver);
        }
    }

    fn disk(&mut self, machine: &str) {
        let [size, kind] = ["disk_size_gb", "disk_type"].map(|name| self.fields.take(name));
        let gigabytes = self.draft.count(&size).filter(|size| *size != catalog::DEFAULT_DISK_GB);
        self.draft.put(&self.key("disk.sizeGb"), gigabytes, &size);
        let name = self.draft.text(&kind);
        if kind.is_given()
            || name.as_deref() != Some("pd-standard")
            || PD_STANDARD_FAMILIES.contains(&catalog::family(machine))
        {
            self.draft.put(&self.key("disk.type"), name, &kind);
        } else {
            let text = format!("left to GKE, as the default pd-standard may not suit {machine}");
            self.draft.note(&kind.path, text);
        }
    }

    fn local_ssds(&mut self, machine: &str) {
        let variable = self.fields.take("local_ssd_count");
        let Some(count) = self.draft.count(&variable).filter(|count| *count > 0) else { return };
        self.draft.put(&self.key("localSsds"), json!({"count": count}), &variable);
        if catalog::has_scsi(machine) {
            self.draft.put(&self.key("localSsds.mode"), "scsi", &variable);
        } else {
            let text = format!("they back ephemeral storage, since {machine} has no SCSI disks");
            self.draft.note(&variable.path, text);
        }
    }

    fn software(&mut self, common: &Common) {
        let flags = [
            ("imageStreaming", "enable_gcfs"),
            ("gvnic", "enable_gvnic"),
            ("autoRepair", "auto_repair"),
        ];
        for (key, name) in flags {
            self.draft.put_flag(&self.key(key), &self.fields.take(name));
        }
        self.draft.put_text(&self.key("image"), &self.fields.take("image_type"));
        self.draft.put_text(&self.key("logging"), &self.fields.take("logging_variant"));
        let upgrade = self.fields.take("auto_upgrade");
        if common.in_channel && self.draft.flag(&upgrade) == Some(false) {
            self.draft.unused([&upgrade], "in a release channel, GKE upgrades the nodes");
        } else {
            self.draft.put_flag(&self.key("autoUpgrade"), &upgrade);
        }
        self.draft.put_map(&self.key("metadata"), &common.metadata);
        for (index, scope) in self.draft.list(&common.scopes).iter().enumerate() {
            let name = self.draft.text(scope).map(|text| text.replace(SCOPE_PREFIX, ""));
            self.draft.put(&path::item(&self.key("scopes"), index), name, scope);
        }
    }

    /// With the labels and tags that the stack added, on which selectors and firewall rules may rely.
    fn marks(&mut self, pool: Option<String>, common: &Common) {
        self.draft.put_map(&self.key("labels"), &common.labels);
        let given = self.draft.list(&common.tags);
        let mut tags: Vec<String> = given.iter().filter_map(|item| self.draft.text(item)).collect();
        let is_name = |text: &String| text.parse::<Name>().is_ok();
        if let (Some(cluster), Some(pool)) =
            (common.cluster.clone().filter(is_name), pool.filter(is_name))
        {
            for tag in [format!("gke-{cluster}"), format!("gke-{cluster}-{pool}")] {
                if tag.len() <= LONGEST_TAG && !tags.contains(&tag) {
                    tags.push(tag);
                }
            }
            for (key, value) in [("cluster_name", cluster), ("node_pool", pool)] {
                if !matches!(&common.labels.value, Value::Map(given) if given.contains_key(key)) {
                    self.draft.put(&self.key(&format!("labels.{key}")), value, self.variable);
                }
            }
        }
        self.draft.put(&self.key("tags"), tags, &common.tags);
    }
}
