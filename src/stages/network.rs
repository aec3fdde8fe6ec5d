//! The host VPC with its subnet, firewall rules, NAT and peering, and load balancers' addresses.

use std::collections::BTreeSet;
use std::time::Duration;

use super::definition::CLEARED;
use super::names::Subject;
use super::parts::iap;
use super::parts::pools::asked_pools;
use super::{Definition, Inputs};
use crate::events::Milestone;
use crate::record::{Amount, Edge, ResourceId};
use crate::resources::google::address::{Address, AddressConfig};
use crate::resources::google::firewall::{Firewall, FirewallConfig};
use crate::resources::google::free_range::Need;
use crate::resources::google::nat::{Nat, NatConfig};
use crate::resources::google::network::{Network, NetworkConfig};
use crate::resources::google::peering::Peering;
use crate::resources::google::subnet::SubnetConfig;
use crate::resources::{Desired, Kind, SECURITY_ADMIN, When};
use crate::spec::wording::comma_list;
use crate::spec::{self, NodePool, Routing};

pub const STAGE: Definition =
    Definition::new(CLEARED, Milestone::NetworkReady, Duration::from_mins(20), desired);

/// What a destroy's consent can name.
pub fn can_be_forced(id: &ResourceId) -> bool {
    id.kind() == Peering::KIND
}

fn desired(inputs: &Inputs) -> Vec<Desired> {
    let (spec, network) = (inputs.spec, inputs.network());
    let mut desired = match (spec.cluster.existing, spec.network.existing) {
        (true, _) => Vec::new(),
        (false, true) => vec![Desired::borrowed(&network), Desired::borrowed(&inputs.subnet())],
        (false, false) => own_network(inputs),
    };
    if spec.makes_nat() && !spec.cluster.existing {
        let add = |sum: Amount, pool: NodePool| Amount {
            min: sum.min + u64::from(pool.nodes.min()),
            max: sum.max + u64::from(pool.nodes.max()),
        };
        let nodes = asked_pools(inputs).into_iter().fold(Amount::default(), add);
        let config = NatConfig { network: network.name.clone(), nodes };
        desired.push(Desired::owned(&nat(inputs), &config).needs([network.id()]));
    }
    for (name, iap) in spec.published() {
        let address = Desired::owned(&iap::address(inputs, name), &AddressConfig::default());
        desired.push(address.described(format!("for {}", iap.domain)));
    }
    desired
}

pub fn nat(inputs: &Inputs) -> Nat {
    Nat {
        project: inputs.project(),
        region: inputs.region(),
        name: inputs.name_of::<Nat>(inputs.fixed_name("nat")),
    }
}

pub fn peering_range(inputs: &Inputs) -> Address {
    let name = inputs.name_of::<Address>(inputs.derived_name(Subject::PeeringRange));
    Address { project: inputs.project(), name }
}

/// What GKE leaves in a network must go before the network can.
pub fn owned(inputs: &Inputs, network: &Network, config: &NetworkConfig) -> Desired {
    Desired::owned(network, config).declaring(|declared| match inputs.spec.makes_cluster() {
        true => {
            declared.checks(When::ToDestroy, "compute.firewalls.delete", SECURITY_ADMIN).checks(
                When::ToDestroy,
                "compute.networkEndpointGroups.delete",
                "roles/compute.loadBalancerAdmin",
            )
        }
        false => declared,
    })
}

fn own_network(inputs: &Inputs) -> Vec<Desired> {
    let (settings, network) = (&inputs.spec.network, inputs.network());
    let vpc = NetworkConfig {
        mtu: settings.mtu,
        global_routing: settings.routing == Routing::Global,
        profile: None,
    };
    let ranges = SubnetConfig {
        network: network.name.clone(),
        cidr: settings.cidr().to_owned(),
        secondary_ranges: settings.secondary_ranges.clone(),
        private_google_access: settings.private_google_access,
    };
    let mut desired = vec![
        owned(inputs, &network, &vpc),
        Desired::owned(&inputs.subnet(), &ranges).needs([network.id()]).described(&ranges.cidr),
    ];
    if !inputs.spec.has_cluster() {
        // Otherwise it is the cluster that asks for consent.
        desired = desired.into_iter().map(Desired::guarded).collect();
    }
    desired.extend(settings.firewalls.iter().map(|rule| firewall(inputs, &network, *rule, "")));
    if settings.service_peering {
        let range = peering_range(inputs);
        let config = AddressConfig {
            peering_in: Some(network.name.clone()),
            clear_of: inputs.spec.cluster.control_plane_cidr.clone(),
        };
        let peering = Peering {
            project: inputs.project(),
            network: network.name.clone(),
            range: range.name.clone(),
        };
        // After the subnet, so that the range that is chosen is clear of it.
        desired.push(
            Desired::owned(&range, &config)
                .needs([network.id()])
                .edge(Edge::CreateAfter, [inputs.subnet().id()]),
        );
        desired.push(Desired::owned(&peering, &()).needs([range.id(), network.id()]).guarded());
    }
    desired
}

pub fn firewall(inputs: &Inputs, network: &Network, rule: spec::Firewall, suffix: &str) -> Desired {
    let (name, source, allowed): (_, _, &[&str]) = match rule {
        spec::Firewall::Internal => {
            ("internal-ingress", "10.0.0.0/8", &["icmp", "tcp:0-65535", "udp:0-65535"])
        }
        spec::Firewall::IapSsh => ("iap-ssh", "35.235.240.0/20", &["tcp:22"]),
        spec::Firewall::Ping => ("external-ingress", "0.0.0.0/0", &["icmp"]),
    };
    allowing(
        inputs,
        network,
        &format!("{name}{suffix}"),
        source,
        allowed.iter().map(ToString::to_string).collect(),
    )
}

/// Such volumes' servers call the nodes. On a network that is not ours, its owner lets them.
pub fn for_peered_volumes(inputs: &Inputs) -> Option<Desired> {
    let ports = inputs.spec.storage.volumes.iter().flat_map(|volume| volume.tier.peered_ports());
    let allowed = BTreeSet::from_iter(ports.map(|port| format!("tcp:{port}")));
    let start = Address::IP.of(&peering_range(inputs), inputs.inventory);
    let source = start.map_or("the peered range".to_owned(), |start| {
        format!("{start}/{}", Need::Peering.prefix_length())
    });
    (inputs.spec.network.service_peering && !allowed.is_empty())
        .then(|| allowing(inputs, &inputs.network(), "volumes", &source, allowed))
}

fn allowing(
    inputs: &Inputs,
    network: &Network,
    purpose: &str,
    source: &str,
    allowed: BTreeSet<String>,
) -> Desired {
    let at = Firewall { project: inputs.project(), name: inputs.fixed_name(purpose) };
    let summary = format!("{} from {source}", comma_list(&allowed));
    let config =
        FirewallConfig { network: network.name.clone(), source: source.to_owned(), allowed };
    Desired::owned(&at, &config).needs([network.id()]).described(summary)
}
