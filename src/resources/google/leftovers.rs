//! The firewall rules and endpoint groups that are still in a VPC which is to be deleted. GKE only
//! tries to remove its own when a cluster goes, and any one that is left holds the network.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::join_all;
use futures::try_join;
use google_cloud_compute_v1::model::NetworkEndpointGroupsScopedList;
use google_cloud_gax::paginator::ItemPaginator;

use super::compute;
use super::firewall::Firewall;
use crate::cloud::{Fault, FaultClass, Google, OrAbsent, delete_command, short_name};
use crate::record::{Operation, ResourceId};
use crate::resources::{Kind, Mark, Started};

/// Keeps a failure readable.
const MOST_COMMANDS: usize = 10;

#[derive(Default)]
pub struct Leftovers {
    gkes: Vec<Leftover>,
    /// The links of those that are someone else's.
    pub others: Vec<String>,
}

struct Leftover {
    name: String,
    /// That of an endpoint group. A firewall rule has none.
    zone: Option<String>,
}

/// Of a cluster or of a load balancer.
fn is_hash(text: &str) -> bool {
    matches!(text.len(), 8 | 16 | 32) && text.bytes().all(|digit| digit.is_ascii_hexdigit())
}

/// People name their own rules `gke-…`, `k8s-…` and `…-hc` too, so those need GKE's hash.
fn is_gkes_rule(name: &str) -> bool {
    match &name.split('-').collect::<Vec<_>>()[..] {
        ["k8s2" | "gkegw1" | "gkemcg1", _, ..] => true,
        ["gke", middle @ .., _] | ["k8s", middle @ .., "hc"] | ["k8s", "fw", middle @ ..] => {
            middle.iter().copied().any(is_hash)
        }
        [balancer, "hc"] => is_hash(balancer),
        _ => false,
    }
}

/// A Service can choose its group's name, but GKE's controller always writes the description.
fn is_gkes_group(name: &str, description: &str) -> bool {
    let owner: serde_json::Value = serde_json::from_str(description).unwrap_or_default();
    name.starts_with("k8s1-") || name.starts_with("k8s2-") || owner["cluster-uid"].is_string()
}

/// Without the right to look, the network's own deletion will name what holds it.
fn unless_denied(listed: Result<Leftovers, Fault>) -> Result<Leftovers, Fault> {
    match listed {
        Err(Fault { class: FaultClass::Denied, .. }) => Ok(Leftovers::default()),
        listed => listed,
    }
}

impl Leftovers {
    /// `network` is its path.
    pub async fn find(google: &Google, project: &str, network: &str) -> Result<Self, Fault> {
        let (mut found, rules) = try_join!(
            async { unless_denied(Self::groups(google, project, network).await) },
            async { unless_denied(Self::rules(google, project, network).await) },
        )?;
        found.gkes.extend(rules.gkes);
        found.others.extend(rules.others);
        Ok(found)
    }

    async fn rules(google: &Google, project: &str, network: &str) -> Result<Self, Fault> {
        let mut rules = google.firewalls().await?.list().set_project(project).by_item();
        let mut found = Self::default();
        while let Some(rule) = rules.next().await.transpose()? {
            if !rule.network.is_some_and(|link| link.ends_with(network)) {
                continue;
            }
            let is_unmarked =
                compute::observed_state(None, rule.description.as_deref()).mark == Mark::None;
            match rule.name.filter(|name| is_unmarked && is_gkes_rule(name)) {
                Some(name) => found.gkes.push(Leftover { name, zone: None }),
                None => found.others.extend(rule.self_link),
            }
        }
        Ok(found)
    }

    async fn groups(google: &Google, project: &str, network: &str) -> Result<Self, Fault> {
        // Google's client cannot ask for this, without which one zone's outage fails the list.
        let partial = [("returnPartialSuccess", "true")];
        let pages: Vec<BTreeMap<String, NetworkEndpointGroupsScopedList>> =
            compute::pages(google, project, "aggregated/networkEndpointGroups", &partial).await?;
        let scopes = pages.into_iter().flat_map(BTreeMap::into_values);
        let mut found = Self::default();
        for group in scopes.flat_map(|scope| scope.network_endpoint_groups) {
            if !group.network.is_some_and(|link| link.ends_with(network)) {
                continue;
            }
            let description = group.description.unwrap_or_default();
            match group.name.filter(|name| is_gkes_group(name, &description)).zip(group.zone) {
                Some((name, zone)) => {
                    found.gkes.push(Leftover { name, zone: Some(short_name(&zone).to_owned()) });
                }
                None => found.others.extend(group.self_link),
            }
        }
        Ok(found)
    }

    pub fn has_gkes(&self) -> bool {
        !self.gkes.is_empty()
    }

    /// Those that `delete_gkes` deletes.
    pub fn gkes_ids(&self) -> BTreeSet<ResourceId> {
        let id = |Leftover { name, zone }: &Leftover| match zone {
            Some(zone) => ResourceId::new("endpoint-group", &format!("{zone}/{name}")),
            None => ResourceId::new(Firewall::KIND, name),
        };
        self.gkes.iter().map(id).collect()
    }

    /// Starts to delete them all, and gives one of the operations. The next look finds the rest.
    pub async fn delete_gkes(&self, google: &Google, project: &str) -> Started {
        let calls = self.gkes.iter().map(|leftover| leftover.delete(google, project));
        let mut outcome = Ok(None);
        for started in join_all(calls).await {
            match started.or_absent() {
                Ok(Some(operation)) => return Ok(operation),
                Ok(None) => {}
                Err(fault) => outcome = outcome.and(Err(fault)),
            }
        }
        outcome
    }

    /// Compute would name only one of them at a time.
    pub fn require_no_others(&self) -> Result<(), Fault> {
        if self.others.is_empty() {
            return Ok(());
        }
        Err(held_by(FaultClass::Lagging, "it", &self.others))
    }
}

/// Names each link, with the command that removes it.
pub fn held_by(class: FaultClass, subject: &str, links: &[String]) -> Fault {
    let names: Vec<&str> = links.iter().map(|link| short_name(link)).collect();
    let commands = links.iter().filter_map(|link| delete_command(link));
    let commands: Vec<String> = commands.take(MOST_COMMANDS).collect();
    let reason =
        format!("{subject} is held by what is not Keelway's or GKE's: {}", names.join(", "));
    let remedy =
        format!("if nothing needs them, run `{}`, then `keelway retry`", commands.join("; "));
    Fault::new(class, reason).with_remedy(remedy)
}

impl Leftover {
    async fn delete(&self, google: &Google, project: &str) -> Started {
        let Some(zone) = &self.zone else {
            let delete = google.firewalls().await?.delete().set_project(project);
            return compute::started(project, delete.set_firewall(&self.name).send().await);
        };
        let delete = google.network_endpoint_groups().await?.delete().set_project(project);
        let operation = delete.set_zone(zone).set_network_endpoint_group(&self.name).send().await?;
        let (project, zone) = (project.to_owned(), zone.clone());
        Ok(operation.name.map(|name| Operation::ComputeZonal { project, zone, name }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gkes_names_are_told_from_those_that_only_look_alike() {
        for name in [
            "gke-ml-1a2b3c4d-exkubelet",
            "gke-1a2b3c4d-ipv6-all",
            "k8s-fw-l7--5f0c1d2e3a4b5c6d",
            "k8s-5f0c1d2e3a4b5c6d-node-hc",
            "k8s2-x1y2z3w4-default-api-u5v6w7x8-fw",
            "gkegw1-l7-ml-global",
            "a0123456789abcdef0123456789abcde-hc",
        ] {
            assert!(is_gkes_rule(name), "{name}");
        }
        for name in [
            "gke-webhooks",
            "gke-allow-master",
            "k8s-deny-all",
            "gke-vpn-202601",
            "gke-vpn-20260101",
            "k8s-fw-mine",
            "k8s-allow-ssh",
            "allow-hc",
            "allow-gke-1a2b3c4d",
        ] {
            assert!(!is_gkes_rule(name), "{name}");
        }
        assert!(is_gkes_group("ingressgateway", r#"{"cluster-uid":"7d1","port":"80"}"#));
        assert!(!is_gkes_group("ingressgateway", "for our proxy"));
    }
}
