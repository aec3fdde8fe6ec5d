//! The networks of the GPU nodes' extra NICs, and what the cluster needs in order to use them.
//! This stage makes those that serve any zone. RDMA networks come with their pools.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::json;

use super::definition::CLEARED;
use super::{Definition, Inputs, network};
use crate::catalog::NcclPlugin;
use crate::events::Milestone;
use crate::record::{Choices, Edge, ResourceId};
use crate::resources::google::network::{Network, NetworkConfig};
use crate::resources::google::pool::Pool;
use crate::resources::google::subnet::{Subnet, SubnetConfig};
use crate::resources::kubernetes::object::ObjectKind;
use crate::resources::kubernetes::plugin::{Plugin, PluginName};
use crate::resources::{Desired, Kind, Ownership};
use crate::spec::gpu_ranges::Nic;
use crate::spec::{Firewall, NodePool, Spec, Zone};

pub const STAGE: Definition =
    Definition::new(CLEARED, Milestone::FabricReady, Duration::from_mins(20), desired);

/// The name that Google's own examples give RDMA pod networks.
const RDMA: &str = "rdma";

/// Where one extra NIC is plugged in. Pools share these.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Link {
    nic: Nic,
    /// Only for RDMA, and there None only in a plan that could not choose a zone.
    zone: Option<Zone>,
    mtu: u16,
}

impl Link {
    pub fn all_of(choices: &Choices, pool: &NodePool) -> Vec<Self> {
        let zone = choices.zones.get(&*pool.name).and_then(|zones| zones.first());
        let mtu = pool.fabric().map_or(0, |fabric| fabric.mtu);
        let link =
            |nic| Self { nic, zone: zone.filter(|_| matches!(nic, Nic::Rdma(_))).cloned(), mtu };
        Nic::all_of(pool).into_iter().map(link).collect()
    }

    fn is_rdma(&self) -> bool {
        matches!(self.nic, Nic::Rdma(_))
    }

    fn purpose(&self) -> String {
        match self.nic {
            Nic::GpuDirect(index) => format!("gpu-{index}"),
            Nic::Gvnic => "gvnic".to_owned(),
            Nic::Rdma(_) => self.zone.as_ref().map_or(RDMA.to_owned(), rdma_in),
        }
    }

    /// If the spec names existing networks.
    fn given(&self, inputs: &Inputs) -> Option<(Network, Subnet)> {
        let (vpc, subnet) = inputs.spec.network.given_nics().nth(self.nic.place())?;
        let (project, region) = (inputs.network().project, inputs.region());
        Some((
            Network { project: project.clone(), name: vpc.clone() },
            Subnet { project, region, name: subnet.clone() },
        ))
    }

    pub fn vpc(&self, inputs: &Inputs) -> Network {
        if let Some((vpc, _)) = self.given(inputs) {
            return vpc;
        }
        Network { project: inputs.project(), name: inputs.fixed_name(&self.purpose()) }
    }

    pub fn subnet(&self, inputs: &Inputs) -> Subnet {
        if let Some((_, subnet)) = self.given(inputs) {
            return subnet;
        }
        let name = match self.nic {
            Nic::Rdma(index) => inputs.fixed_name(&format!("{}-{index}", self.purpose())),
            _ => self.vpc(inputs).name,
        };
        Subnet { project: inputs.project(), region: inputs.region(), name }
    }

    fn pod_network(&self, inputs: &Inputs) -> String {
        match self.nic {
            Nic::GpuDirect(index) => format!("vpc{}", index + 1),
            Nic::Gvnic => "gvnic-1".to_owned(),
            Nic::Rdma(index) => {
                let named = self.zone.as_ref().and_then(|zone| inputs.choices.rdma_names.get(zone));
                format!("{}-{index}", named.map_or(RDMA, String::as_str))
            }
        }
    }

    /// The interface and the pod network, if Google's recipes give it to a pod.
    pub fn in_pod(&self, inputs: &Inputs) -> Option<(String, String)> {
        let number = match self.nic {
            Nic::GpuDirect(index) => index + 1,
            Nic::Gvnic => return None,
            Nic::Rdma(index) => index + 2,
        };
        Some((format!("eth{number}"), self.pod_network(inputs)))
    }

    /// Of the VPC that it needs.
    pub fn settings(&self) -> NetworkConfig {
        let profile = self.zone.as_ref().map(|zone| format!("{zone}-vpc-roce"));
        NetworkConfig { mtu: Some(self.mtu), global_routing: false, profile }
    }

    fn in_cloud(&self, inputs: &Inputs) -> Vec<Desired> {
        if let Some((vpc, subnet)) = self.given(inputs) {
            let vpc = (!matches!(self.nic, Nic::Rdma(1..))).then(|| Desired::borrowed(&vpc));
            return vpc.into_iter().chain([Desired::borrowed(&subnet)]).collect();
        }
        let vpc = self.vpc(inputs);
        let range = SubnetConfig {
            network: vpc.name.clone(),
            cidr: self.nic.range(),
            secondary_ranges: Vec::new(),
            private_google_access: false,
        };
        let subnet = Desired::owned(&self.subnet(inputs), &range).needs([vpc.id()]);
        let subnet = subnet.described(&range.cidr);
        let vpc_wanted = network::owned(inputs, &vpc, &self.settings());
        match self.nic {
            // An RDMA VPC allows all its own traffic, and takes no firewall rules.
            Nic::Rdma(0) => vec![vpc_wanted.described("RDMA"), subnet],
            Nic::Rdma(_) => vec![subnet],
            _ => {
                let suffix = format!("-{}", self.purpose());
                vec![
                    vpc_wanted,
                    subnet,
                    network::firewall(inputs, &vpc, Firewall::Internal, &suffix),
                ]
            }
        }
    }
}

fn rdma_in(zone: &Zone) -> String {
    format!("{RDMA}-{}", zone.rsplit('-').next().unwrap_or_default())
}

pub fn links(spec: &Spec, choices: &Choices) -> BTreeSet<Link> {
    spec.node_pools.iter().flat_map(|pool| Link::all_of(choices, pool)).collect()
}

/// A zone keeps its name while it has RDMA pools. A new one takes the usual name if that is free.
pub fn name_rdma_zones(spec: &Spec, choices: &mut Choices) {
    let links = spec.node_pools.iter().flat_map(|pool| Link::all_of(choices, pool));
    let zones: Vec<Zone> = links.filter_map(|link| link.zone).collect();
    let names = &mut choices.rdma_names;
    names.retain(|zone, _| zones.contains(zone));
    for zone in zones {
        let name =
            if names.values().any(|name| name == RDMA) { rdma_in(&zone) } else { RDMA.into() };
        names.entry(zone).or_insert(name);
    }
}

/// After a fallback has freed the usual name, a zone takes it unless a `settled` pool is there.
pub fn pass_on_usual_name(spec: &Spec, choices: &mut Choices, settled: &BTreeSet<ResourceId>) {
    let pools = spec.node_pools.iter();
    let pools = pools.filter(|pool| settled.contains(&ResourceId::new(Pool::KIND, &pool.name)));
    let links = pools.flat_map(|pool| Link::all_of(choices, pool));
    let in_use: Vec<Zone> = links.filter_map(|link| link.zone).collect();
    let names = &mut choices.rdma_names;
    if names.values().all(|name| name != RDMA)
        && let Some((_, name)) = names.iter_mut().find(|(zone, _)| !in_use.contains(zone))
    {
        *name = RDMA.into();
    }
}

pub fn is_needed(spec: &Spec) -> bool {
    spec.node_pools.iter().any(|pool| pool.fabric().is_some())
}

/// The subnet of a GPUDirect NIC. Its VPC has the same name.
pub fn gpu_direct_subnet(inputs: &Inputs, index: u8) -> Subnet {
    Link { nic: Nic::GpuDirect(index), zone: None, mtu: 0 }.subnet(inputs)
}

fn desired(inputs: &Inputs) -> Vec<Desired> {
    networks(inputs, false)
}

pub fn networks(inputs: &Inputs, rdma: bool) -> Vec<Desired> {
    let links = links(inputs.spec, inputs.choices).into_iter();
    links.filter(|link| link.is_rdma() == rdma).flat_map(|link| link.in_cloud(inputs)).collect()
}

pub fn plugins(spec: &Spec) -> BTreeSet<PluginName> {
    let fabrics = spec.node_pools.iter().filter_map(NodePool::fabric);
    let each = fabrics.flat_map(|fabric| match fabric.nccl_plugin {
        NcclPlugin::Tcpx => vec![PluginName::NcclTcpxInstaller, PluginName::DeviceInjector],
        NcclPlugin::Tcpxo => vec![PluginName::NcclTcpxoInstaller, PluginName::DeviceInjector],
        NcclPlugin::Gib => vec![PluginName::NcclRdmaInstaller],
        NcclPlugin::GibArm => vec![PluginName::NcclRdmaInstallerA4x],
    });
    each.collect()
}

/// The NCCL plugins and the pod networks. GKE accepts a pod network only once a pool has a NIC in
/// its subnet, so each waits for the pools that use it.
pub fn in_cluster(inputs: &Inputs, pools: &[(ResourceId, Vec<Link>)]) -> Vec<Desired> {
    let pod_network = |link: Link| {
        let (name, subnet) = (link.pod_network(inputs), link.subnet(inputs));
        let mode = if link.is_rdma() { "RDMA" } else { "NetDevice" };
        let body = json!({"spec": {"vpc": link.vpc(inputs).name, "vpcSubnet": subnet.name, "deviceMode": mode}});
        let parameters = inputs.cluster_object(ObjectKind::GkeNetworkParamSet, &name, &body);
        let users = pools.iter().filter(|(_, links)| links.contains(&link));
        let parameters = parameters
            .needs([subnet.id()])
            .edge(Edge::CreateAfter, users.map(|(id, _)| id.clone()));
        let reference = json!({"group": "networking.gke.io", "kind": ObjectKind::GkeNetworkParamSet, "name": name});
        let body = json!({"spec": {"type": "Device", "parametersRef": reference}});
        let network =
            inputs.cluster_object(ObjectKind::Network, &name, &body).needs([parameters.id.clone()]);
        [parameters, network]
    };
    let plugin = |name| {
        let plugin = Plugin { cluster: inputs.cluster(), name };
        Desired::new(Ownership::Share, &plugin, &inputs.spec.image_mirror)
            .within(inputs.cluster().id())
    };
    let pod_networks = links(inputs.spec, inputs.choices).into_iter().flat_map(pod_network);
    pod_networks.chain(plugins(inputs.spec).into_iter().map(plugin)).collect()
}
