//! Kueue's choice of flavours for a workload, within the nominal quota of a ClusterQueue and its cohort.
//!
//! Borrowing has no limits. A topology request needs a flavour that has a topology, but does not
//! decide where a pod goes.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::fit;
use crate::object::Object;
use crate::quantity;

/// In thousandths, by ClusterQueue, flavour and resource.
type Usage = BTreeMap<[String; 3], i128>;

/// A workload that has no quota yet, and where it looks for some.
pub struct Request<'a> {
    pub workload: &'a Value,
    pub queue: &'a Value,
    pub cohort: &'a [Arc<Value>],
    pub flavors: &'a [Arc<Value>],
    /// That section of Kueue's configuration.
    pub resources: &'a Value,
}

pub struct Fit {
    pub assignments: Vec<Value>,
    /// In any resource, even one of which it takes nothing.
    pub borrows: bool,
}

/// The queues whose unused quota `queue` may take, with itself.
pub fn cohort(queue: &Value, mut all: Vec<Arc<Value>>) -> Vec<Arc<Value>> {
    let of = |queue: &Value| [queue.text("/spec/cohortName"), queue.text("/spec/cohort")].concat();
    all.retain(|it| {
        it.name() == queue.name()
            || (!of(queue).is_empty() && of(it) == of(queue) && it.holds("Active"))
    });
    all
}

fn nominal(queue: &Value, flavor: &str, resource: &str) -> i128 {
    let quotas =
        queue.items("/spec/resourceGroups").iter().flat_map(|group| group.items("/flavors"));
    let quotas =
        quotas.filter(|quota| quota["name"] == flavor).flat_map(|quota| quota.items("/resources"));
    let own = quotas.filter(|quota| quota["name"] == resource);
    own.map(|quota| quantity::amount(&quota["nominalQuota"])).fold(0, i128::saturating_add)
}

fn used(usage: &Usage, queue: &Value, flavor: &str, resource: &str) -> i128 {
    usage.get(&[queue.name(), flavor, resource].map(str::to_owned)).copied().unwrap_or(0)
}

fn charge(usage: &mut Usage, queue: &str, assignment: &Value) {
    for (resource, flavor) in assignment.entries("/flavors") {
        let used = usage.entry([queue, flavor.text(""), resource].map(str::to_owned)).or_default();
        *used = used.saturating_add(quantity::amount(&assignment["resourceUsage"][resource]));
    }
}

fn usage_of(holders: &[&Value]) -> Usage {
    let mut usage = Usage::new();
    for holder in holders {
        for held in holder.items("/status/admission/podSetAssignments") {
            charge(&mut usage, holder.text("/status/admission/clusterQueue"), held);
        }
    }
    usage
}

/// A ClusterQueue's `flavorsReservation`, of what `holders` hold.
pub fn reservation(holders: &[&Value]) -> Value {
    let mut flavors = BTreeMap::<String, Vec<Value>>::new();
    for ([_, flavor, name], amount) in usage_of(holders) {
        flavors
            .entry(flavor)
            .or_default()
            .push(json!({"total": printed(&name, amount), "name": name}));
    }
    flavors
        .into_iter()
        .map(|(name, resources)| json!({"name": name, "resources": resources}))
        .collect()
}

impl Request<'_> {
    /// Or why the workload does not fit beside those that hold quota.
    pub fn assign(&self, holders: &[&Value]) -> Result<Fit, String> {
        let (mut usage, mut fit) =
            (usage_of(holders), Fit { assignments: Vec::new(), borrows: false });
        for set in self.workload.items("/spec/podSets") {
            let (assignment, borrows) = self.assign_set(set, &usage).map_err(|cause| {
                format!("couldn't assign flavors to pod set {}: {cause}", set.text("/name"))
            })?;
            charge(&mut usage, self.queue.name(), &assignment);
            fit.assignments.push(assignment);
            fit.borrows |= borrows;
        }
        Ok(fit)
    }

    /// Whether its queue is over its own quota in something that it holds.
    pub fn is_borrower(&self, holder: &Value, holders: &[&Value]) -> bool {
        let usage = usage_of(holders);
        usage_of(&[holder]).iter().any(|(key @ [queue, flavor, resource], amount)| {
            let own = self.cohort.iter().filter(|peer| peer.name() == queue);
            *amount > 0
                && usage.get(key) > Some(&own.map(|own| nominal(own, flavor, resource)).sum())
        })
    }

    /// What one pod counts as. Outputs add up, and a sum below zero is zero.
    fn transformed(&self, pod: &Value) -> BTreeMap<String, i128> {
        let (mut kept, mut made) = (BTreeMap::new(), BTreeMap::<String, i128>::new());
        for (name, amount) in fit::requests(pod) {
            let rule =
                self.resources.items("/transformations").iter().find(|rule| rule["input"] == name);
            for (output, factor) in rule.iter().flat_map(|rule| rule.entries("/outputs")) {
                let sum = made.entry(output.clone()).or_default();
                *sum = sum.saturating_add(amount.saturating_mul(quantity::amount(factor)) / 1000);
            }
            if amount > 0 && rule.is_none_or(|rule| rule["strategy"] != "Replace") {
                kept.insert(name.to_owned(), amount);
            }
        }
        for (name, amount) in made {
            *kept.entry(name).or_default() += amount.max(0);
        }
        kept
    }

    fn assign_set(&self, set: &Value, usage: &Usage) -> Result<(Value, bool), String> {
        let (pod, count) = (&set["template"], set["count"].as_u64().unwrap_or(1));
        let groups = self.queue.items("/spec/resourceGroups");
        let covered =
            |name: &str| groups.iter().any(|group| group.lists("/coveredResources", name));
        let mut asked = self.transformed(pod);
        // Each claim is taken for one device, of the first class that is mapped.
        for _ in pod.items("/spec/resourceClaims") {
            let mapping = self.resources.items("/deviceClassMappings").first();
            let mapping = mapping.ok_or("DeviceClass is not mapped in DRA configuration")?;
            *asked.entry(mapping.text("/name").to_owned()).or_default() += 1000;
        }
        asked.retain(|name, amount| covered(name) || (*amount > 0 && name != "pods"));
        if let Some(name) = asked.keys().find(|name| !covered(name)) {
            return Err(format!("resource {name} unavailable in ClusterQueue"));
        }
        let looks_further =
            self.queue.text("/spec/flavorFungibility/whenCanBorrow") == "TryNextFlavor";
        let (mut assignment, mut borrows) = (json!({"name": set["name"], "count": count}), false);
        for group in groups {
            let wanted: Vec<_> = (asked.iter())
                .filter(|(name, _)| group.lists("/coveredResources", name))
                .map(|(name, each)| (name.as_str(), each.saturating_mul(count.into())))
                .collect();
            if wanted.is_empty() {
                continue;
            }
            let (mut obstacles, mut fitting) = (Vec::new(), Vec::new());
            for name in group.items("/flavors").iter().map(|quota| quota.text("/name")) {
                let flavor = self.flavors.iter().find(|each| each.name() == name);
                let found = flavor.and_then(|flavor| mismatch(set, flavor));
                let is_over = |(resource, amount): &(&str, i128)| {
                    used(usage, self.queue, name, resource) + amount
                        > nominal(self.queue, name, resource)
                };
                match found.or_else(|| shortage(name, self.cohort, &wanted, usage)) {
                    Some(obstacle) => obstacles.push(obstacle),
                    None => fitting.push((name, wanted.iter().any(is_over))),
                }
            }
            let best = fitting.into_iter().min_by_key(|(_, borrows)| *borrows && looks_further);
            let (chosen, is_borrowed) = best.ok_or_else(|| obstacles.join(", "))?;
            borrows |= is_borrowed;
            for (name, amount) in wanted {
                *assignment.member("flavors").member(name) = chosen.into();
                *assignment.member("resourceUsage").member(name) = printed(name, amount);
            }
        }
        Ok((assignment, borrows))
    }
}

/// Only the labels that the flavour has are compared.
fn mismatch(set: &Value, flavor: &Value) -> Option<String> {
    if set.get("topologyRequest").is_some() && flavor.at("/spec/topologyName").is_null() {
        return Some(format!(
            "Flavor {:?} does not support TopologyAwareScheduling",
            flavor.name()
        ));
    }
    let pod = &set["template"];
    let mut taints = flavor.items("/spec/nodeTaints").iter();
    if let Some(taint) = taints.find(|it| !fit::tolerates(pod, it) && !fit::tolerates(flavor, it)) {
        return Some(format!(
            "untolerated taint {} in flavor {}",
            taint.text("/key"),
            flavor.name()
        ));
    }
    let differs = |(key, value): (&String, &Value)| {
        pod.at("/spec/nodeSelector").get(key).is_some_and(|selected| selected != value)
    };
    (flavor.entries("/spec/nodeLabels").any(differs))
        .then(|| format!("flavor {} doesn't match node affinity", flavor.name()))
}

fn shortage(
    flavor: &str,
    cohort: &[Arc<Value>],
    wanted: &[(&str, i128)],
    usage: &Usage,
) -> Option<String> {
    wanted.iter().find_map(|&(name, amount)| {
        let nominal: i128 = cohort.iter().map(|queue| nominal(queue, flavor, name)).sum();
        let used: i128 = cohort.iter().map(|queue| used(usage, queue, flavor, name)).sum();
        let lacking = amount.saturating_add(used).saturating_sub(nominal);
        if amount > nominal {
            return Some(format!(
                "insufficient quota for {name} in flavor {flavor}, request > maximum capacity"
            ));
        }
        (lacking > 0 && amount > 0).then(|| {
            let more = printed(name, lacking);
            format!(
                "insufficient unused quota for {name} in flavor {flavor}, {} more needed",
                more.text("")
            )
        })
    })
}

fn printed(resource: &str, thousandths: i128) -> Value {
    const KIB: i128 = 1000 << 10;
    let binary = matches!(resource, "memory" | "ephemeral-storage") && thousandths % KIB == 0;
    let text = if binary { format!("{}Ki", thousandths / KIB) } else { format!("{thousandths}m") };
    let mut value = text.into();
    quantity::canonicalise(&mut value);
    value
}
