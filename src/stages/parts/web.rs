//! A small web server in the workspace: its Deployment, Service and network policy.

use super::pods::Pod;
use crate::resources::Desired;
use crate::resources::kubernetes::k8s;
use crate::spec::Labels;
use crate::stages::Inputs;

#[derive(Clone, Copy)]
pub struct Web {
    pub name: &'static str,
    /// The container's.
    pub port: u16,
    pub service_port: u16,
    /// Answers 200 once it is up.
    pub health_path: &'static str,
}

pub fn labels(name: &str) -> Labels {
    k8s::map([("app.kubernetes.io/name", name)])
}

pub fn deployment(inputs: &Inputs, name: &str, mut pod: Pod) -> Desired {
    pod.metadata.labels = Some(labels(name));
    let selector = k8s!(LabelSelector { match_labels: labels(name) });
    let spec = k8s!(DeploymentSpec { replicas: 1, selector, template: pod.template() });
    inputs.built_in(name, k8s!(Deployment { spec })).starting_slowly()
}

/// Admits `from` to the pods with `labels`, on `ports` or else on all.
pub fn network_policy(
    inputs: &Inputs,
    name: &str,
    labels: Labels,
    from: Vec<k8s::NetworkPolicyPeer>,
    ports: &[u16],
) -> Desired {
    let port = |port: &u16| {
        k8s!(NetworkPolicyPort { protocol: "TCP", port: k8s::IntOrString::Int((*port).into()) })
    };
    let ports = (!ports.is_empty()).then(|| Vec::from_iter(ports.iter().map(port)));
    let spec = k8s!(NetworkPolicySpec {
        pod_selector: k8s!(LabelSelector { match_labels: (!labels.is_empty()).then_some(labels) }),
        policy_types: ["Ingress"],
        ingress: [k8s!(NetworkPolicyIngressRule { from, ports })],
    });
    inputs.built_in(name, k8s!(NetworkPolicy { spec }))
}

pub fn service(selector: Labels, port: u16, target_port: k8s::IntOrString) -> k8s::Service {
    let ports = [k8s!(ServicePort { name: "web", port: i32::from(port), target_port })];
    k8s!(Service { spec: k8s!(ServiceSpec { type_: "ClusterIP", selector, ports }) })
}

impl Web {
    pub fn container(&self, image: &str, cpu: &str, memory: &str) -> k8s::Container {
        let port = k8s::IntOrString::String("web".to_owned());
        k8s!(Container {
            name: self.name,
            image,
            ports: [k8s!(ContainerPort { name: "web", container_port: i32::from(self.port) })],
            readiness_probe: k8s!(Probe {
                http_get: k8s!(HTTPGetAction { path: self.health_path, port })
            }),
            resources: k8s::resources([("cpu", cpu), ("memory", memory)]),
        })
    }

    pub fn service(&self, inputs: &Inputs) -> Desired {
        let target = k8s::IntOrString::String("web".to_owned());
        inputs.built_in(self.name, service(labels(self.name), self.service_port, target))
    }

    /// It asks for no password, so only its own namespace may reach it.
    pub fn isolation(&self, inputs: &Inputs) -> Desired {
        let own = k8s!(NetworkPolicyPeer { pod_selector: k8s!(LabelSelector {}) });
        network_policy(inputs, self.name, labels(self.name), vec![own], &[])
    }
}
