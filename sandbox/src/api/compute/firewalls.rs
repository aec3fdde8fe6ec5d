//! Firewall rules. They are kept, and filter nothing.

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use super::operations::{self, Kind, Target, Verb};
use super::{Compute, LogConfig, find, invalid, link, new_name, parent_network};
use crate::wire::{Call, Int64, Reply, Result, enumeration, message, page, reply};
use crate::world::{World, under};

enumeration! {
    Direction { Ingress, Egress }
}

message! {
    FirewallList { kind: String, items: Vec<Firewall>, next_page_token: String }
    Firewall {
        kind: String,
        id: Int64,
        creation_timestamp: String,
        name: String,
        description: Option<String>,
        network: String,
        direction: Direction,
        priority: Option<u16>,
        source_ranges: Option<Vec<String>>,
        source_tags: Option<Vec<String>>,
        source_service_accounts: Option<Vec<String>>,
        target_tags: Option<Vec<String>>,
        allowed: Option<Vec<Allowed>>,
        disabled: Option<bool>,
        log_config: Option<LogConfig>,
        self_link: String,
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Allowed {
    #[serde(rename = "IPProtocol")]
    pub protocol: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ports: Vec<String>,
}

impl Allowed {
    fn check(&self) -> Result<()> {
        let Self { protocol, ports } = self;
        let has_ports = matches!(protocol.as_str(), "tcp" | "udp" | "sctp" | "6" | "17" | "132");
        let named = matches!(protocol.as_str(), "icmp" | "esp" | "ah" | "ipip" | "all");
        if !has_ports && !named && protocol.parse::<u8>().is_err() {
            return Err(invalid("resource.allowed.IPProtocol", protocol, "Unknown protocol."));
        }
        match ports.iter().find(|ports| !has_ports || !is_port_range(ports)) {
            Some(ports) => {
                let why = "Must be a port or a range of ports, of TCP, UDP or SCTP.";
                Err(invalid("resource.allowed.ports", ports, why))
            }
            None => Ok(()),
        }
    }
}

fn is_port_range(text: &str) -> bool {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    matches!((first.parse::<u16>(), last.parse::<u16>()), (Ok(first), Ok(last)) if first <= last)
}

fn name_in(call: &Call) -> String {
    let [project, id] = call.params();
    format!("projects/{project}/global/firewalls/{id}")
}

pub fn user_of_network(compute: &Compute, network: &str) -> Option<String> {
    let network = link(network);
    let found = compute.firewalls.iter().find(|(_, rule)| rule.network == network);
    found.map(|(name, _)| name.clone())
}

fn save(compute: &mut Compute, name: String, mut rule: Firewall) -> Result<Target> {
    let allowed = rule.allowed.as_deref().unwrap_or_default();
    if allowed.is_empty() {
        return Err(invalid("resource.allowed", "", "A rule must allow or deny something."));
    }
    allowed.iter().try_for_each(Allowed::check)?;
    for sources in
        [&mut rule.source_ranges, &mut rule.source_tags, &mut rule.source_service_accounts]
    {
        sources.take_if(|sources| sources.is_empty());
    }
    for range in rule.source_ranges.iter().flatten() {
        if range.parse::<IpNet>().is_err() && range.parse::<std::net::IpAddr>().is_err() {
            return Err(invalid("resource.sourceRanges", range, "Must be a CIDR address range."));
        }
    }
    if rule.direction != Direction::Egress {
        rule.direction = Direction::Ingress;
        // A rule that names no source is open to the world.
        if rule.source_tags.is_none() && rule.source_service_accounts.is_none() {
            rule.source_ranges.get_or_insert_with(|| vec!["0.0.0.0/0".into()]);
        }
    }
    let target = Target { kind: Kind::Firewall, name: name.clone(), id: rule.id };
    compute.firewalls.insert(name, rule);
    Ok(target)
}

pub fn insert(world: &mut World, call: &mut Call) -> Result<Reply> {
    let [project] = call.params();
    let rule: Firewall = call.json()?;
    operations::start(world, call, Verb::Insert, |world| create(world, &project, rule))
}

pub fn create(world: &mut World, project: &str, rule: Firewall) -> Result<Target> {
    let collection = format!("projects/{project}/global/firewalls");
    let name = new_name(&world.compute.firewalls, &collection, &rule.name)?;
    let network = if rule.network.is_empty() { "global/networks/default" } else { &rule.network };
    let rule = Firewall {
        kind: "compute#firewall".into(),
        id: Int64(world.time.unique()),
        creation_timestamp: world.time.stamp(),
        network: link(&parent_network(&world.compute, project, network)?),
        priority: rule.priority.or(Some(1000)),
        disabled: rule.disabled.or(Some(false)),
        self_link: link(&name),
        ..rule
    };
    save(&mut world.compute, name, rule)
}

pub fn list(world: &mut World, call: &mut Call) -> Result<Reply> {
    let found = under(&world.compute.firewalls, &name_in(call));
    let size = call.query_number("maxResults")?.unwrap_or(0);
    let (items, next_page_token) = page(found, &call.query_text("pageToken"), size, 5)?;
    let items = items.into_iter().cloned().collect();
    reply(FirewallList { kind: "compute#firewallList".into(), items, next_page_token })
}

pub fn get(world: &mut World, call: &mut Call) -> Result<Reply> {
    reply(find(&world.compute.firewalls, &name_in(call))?)
}

pub fn patch(world: &mut World, call: &mut Call) -> Result<Reply> {
    let name = name_in(call);
    let patch: Firewall = call.json()?;
    operations::start(world, call, Verb::Patch, |world| {
        world.compute.require_ready(&name)?;
        let old = find(&world.compute.firewalls, &name)?.clone();
        if !old.network.ends_with(&patch.network) {
            return Err(invalid("resource.network", &patch.network, "A patch cannot change it."));
        }
        if ![Direction::Unspecified, old.direction].contains(&patch.direction) {
            return Err(invalid("resource.direction", "", "A patch cannot change it."));
        }
        let rule = Firewall {
            description: patch.description.or(old.description),
            priority: patch.priority.or(old.priority),
            source_ranges: patch.source_ranges.or(old.source_ranges),
            source_tags: patch.source_tags.or(old.source_tags),
            source_service_accounts: patch.source_service_accounts.or(old.source_service_accounts),
            target_tags: patch.target_tags.or(old.target_tags),
            allowed: patch.allowed.or(old.allowed),
            disabled: patch.disabled.or(old.disabled),
            log_config: patch.log_config.or(old.log_config),
            ..old
        };
        save(&mut world.compute, name, rule)
    })
}

pub fn delete(world: &mut World, call: &mut Call) -> Result<Reply> {
    let name = name_in(call);
    operations::start(world, call, Verb::Delete, |world| {
        world.compute.require_ready(&name)?;
        Ok(Target { kind: Kind::Firewall, id: find(&world.compute.firewalls, &name)?.id, name })
    })
}
