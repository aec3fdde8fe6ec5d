//! Who may reach a Ray cluster. Each policy selects one cluster's pods, so two can share a namespace.

use ipnet::IpNet;

use crate::resources::Desired;
use crate::resources::kubernetes::k8s;
use crate::resources::kubernetes::object::ObjectKind;
use crate::spec::{Labels, Ray};
use crate::stages::Inputs;
use crate::stages::parts::iap::LOAD_BALANCER_RANGES;
use crate::stages::parts::peers::{
    DASHBOARD_PORT, METRICS_NAMESPACES, namespaces, ray_controllers,
};
use crate::stages::parts::web;

const CLIENT_PORT: u16 = 10001;

pub fn head_labels(inputs: &Inputs, ray: &Ray) -> Labels {
    let name = inputs.object_name(ObjectKind::RayCluster, &ray.name);
    k8s::map([("ray.io/cluster", &name), ("ray.io/node-type", "head")])
}

/// The first selects every pod of the cluster, and so shuts out whatever the others do not admit.
pub fn desired(inputs: &Inputs, ray: &Ray) -> Vec<Desired> {
    let rules = &ray.network_policy;
    let all_pods =
        k8s::map([("ray.io/cluster", &inputs.object_name(ObjectKind::RayCluster, &ray.name))]);
    let policy = |suffix: &str, pods, from, ports: &[u16]| {
        web::network_policy(inputs, &format!("{}.{suffix}", ray.name), pods, from, ports)
    };
    let to_head = |suffix, from| {
        policy(suffix, head_labels(inputs, ray), from, &[DASHBOARD_PORT, CLIENT_PORT])
    };
    let trusted = namespaces([inputs.namespace_name()].iter().chain(&METRICS_NAMESPACES));
    if !rules.enabled {
        // A team's namespace is shut unless a policy opens it.
        let anyone = vec![k8s!(NetworkPolicyPeer { namespace_selector: k8s!(LabelSelector {}) })];
        let anyone = [anyone, Vec::from_iter(block("0.0.0.0/0", ray.iap.is_some()))].concat();
        return Vec::from_iter(inputs.team.map(|_| policy("cluster", all_pods, anyone, &[])));
    }
    let mut desired = vec![
        policy("cluster", all_pods, vec![trusted], &[]),
        policy("control-plane", head_labels(inputs, ray), ray_controllers(), &[DASHBOARD_PORT]),
    ];
    if !rules.allow_namespaces.is_empty() {
        desired.push(to_head("namespaces", vec![namespaces(&rules.allow_namespaces)]));
    }
    let blocks =
        Vec::from_iter(rules.allow_cidrs.iter().filter_map(|cidr| block(cidr, ray.iap.is_some())));
    if !blocks.is_empty() {
        desired.push(to_head("cidrs", blocks));
    }
    desired
}

/// With IAP, only the policy that waits for it may admit the load balancer.
fn block(cidr: &str, has_iap: bool) -> Option<k8s::NetworkPolicyPeer> {
    let range: IpNet = cidr.parse().ok()?;
    let balancers = LOAD_BALANCER_RANGES.iter().filter_map(|cidr| cidr.parse::<IpNet>().ok());
    let balancers: Vec<IpNet> = balancers.filter(|_| has_iap).collect();
    let except = Vec::from_iter(
        balancers.iter().filter(|theirs| range.contains(*theirs)).map(IpNet::to_string),
    );
    let is_theirs = balancers.iter().any(|balancer| balancer.contains(&range));
    (!is_theirs).then(|| k8s!(NetworkPolicyPeer { ip_block: k8s!(IPBlock { cidr, except }) }))
}
