//! Publishes a web interface behind IAP.
//!
//! It is never open, not even for a moment. The Service that the Ingress uses names its
//! BackendConfig from birth, and the network policy admits the load balancer only after Compute
//! Engine reports IAP on for the backend service.

use std::net::IpAddr;

use serde_json::json;

use super::web;
use crate::cloud::Membership;
use crate::record::{ResourceId, Retention, Teardown};
use crate::resources::google::address::Address;
use crate::resources::google::backend_service::Backend;
use crate::resources::google::iam::{AllowedMembers, Grant, Holder};
use crate::resources::kubernetes::client_secret::ClientSecret;
use crate::resources::kubernetes::k8s;
use crate::resources::kubernetes::object::{Object, ObjectKind};
use crate::resources::{Desired, Kind, Ownership};
use crate::spec::{ADDRESS_TOKEN, Iap, Labels};
use crate::stages::Inputs;
use crate::stages::names::Subject;

/// Where Google's load balancers and their health checks call from.
pub const LOAD_BALANCER_RANGES: [&str; 2] = ["35.191.0.0/16", "130.211.0.0/22"];

const ACCESSOR_ROLE: &str = "roles/iap.httpsResourceAccessor";

pub struct Site<'a> {
    pub name: &'a str,
    /// Of its pods.
    pub labels: Labels,
    pub port: u16,
    pub health_path: &'a str,
    /// The network policy that keeps everyone else from its pods, if it has one.
    pub isolation: Option<ResourceId>,
    /// The Service that an adopted Ingress leads to, and what makes that Service.
    pub own_service: Option<(String, ResourceId)>,
}

pub fn address(inputs: &Inputs, site: &str) -> Address {
    Address {
        project: inputs.project(),
        name: inputs.name_of::<Address>(inputs.derived_name(Subject::Address(site))),
    }
}

/// Unknown until the `network` stage has reserved it.
pub fn ip(inputs: &Inputs, site: &str) -> Option<IpAddr> {
    Address::IP.of(&address(inputs, site), inputs.inventory)
}

fn domain(inputs: &Inputs, site: &str, iap: &Iap) -> String {
    ip(inputs, site)
        .map_or(iap.domain.clone(), |ip| iap.domain.replace(ADDRESS_TOKEN, &ip.to_string()))
}

pub fn url(inputs: &Inputs, site: &str, iap: &Iap) -> String {
    format!("https://{}", domain(inputs, site, iap))
}

/// Its status when the last revision looked.
pub fn certificate(inputs: &Inputs, site: &str, iap: &Iap) -> Option<String> {
    let name = iap.names.certificate.clone().unwrap_or_else(|| default_name(site));
    let certificate = inputs.object(ObjectKind::ManagedCertificate, None, &name);
    Object::CERTIFICATE_STATUS.of(&certificate, inputs.inventory)
}

/// The name of each of a site's objects, unless the spec gives one.
pub fn default_name(site: &str) -> String {
    format!("{site}-iap")
}

pub fn desired(inputs: &Inputs, site: &Site, iap: &Iap) -> Vec<Desired> {
    let name = default_name(site.name);
    let named =
        |kind, given: &Option<String>| inputs.object_name(kind, given.as_ref().unwrap_or(&name));
    let namespace = inputs.namespace_name().to_owned();

    let mut guard = json!({"enabled": true});
    let secret = iap.client.as_ref().map(|client| {
        let secret = ClientSecret {
            cluster: inputs.cluster(),
            namespace: namespace.clone(),
            name: inputs
                .name_of::<ClientSecret>(iap.names.secret.clone().unwrap_or_else(|| name.clone())),
        };
        guard["oauthclientCredentials"] = json!({"secretName": secret.name});
        Desired::owned(&secret, client)
            .within(inputs.cluster().id())
            .needs([inputs.namespace().id()])
    });
    let (config_name, certificate_name) = (
        named(ObjectKind::BackendConfig, &iap.names.backend_config),
        named(ObjectKind::ManagedCertificate, &iap.names.certificate),
    );
    let check = json!({"type": "HTTP", "requestPath": site.health_path, "port": site.port});
    let body = json!({"spec": {"iap": guard, "healthCheck": check}});
    let config = inputs.workspace_object(ObjectKind::BackendConfig, &config_name, &body);
    let config = config.needs(secret.iter().map(|secret| secret.id.clone()));
    let body = json!({"spec": {"domains": [domain(inputs, site.name, iap)]}});
    let certificate =
        inputs.workspace_object(ObjectKind::ManagedCertificate, &certificate_name, &body);
    let ingress_name = named(ObjectKind::Ingress, &iap.names.ingress);
    // Moving an adopted Ingress to another Service would interrupt it. It moves when it is replaced,
    // which it is along with the maker of its Service.
    let found =
        site.own_service.clone().filter(|_| inputs.is_adopted(ObjectKind::Ingress, &ingress_name));
    let service = found
        .is_none()
        .then(|| service(inputs, site, &name, &config_name).needs([config.id.clone()]));
    let (target, maker) = found.unzip();

    let backend = Backend {
        cluster: inputs.cluster(),
        namespace,
        service: target.unwrap_or_else(|| name.clone()),
        ingress: ingress_name,
    };
    let ingress = ingress(inputs, site, &backend, &certificate_name)
        .needs(
            [config.id.clone(), certificate.id.clone()].into_iter().chain(site.isolation.clone()),
        )
        .needs(service.iter().map(|service| service.id.clone()).chain(maker.clone()))
        .described(url(inputs, site.name, iap));
    let ownership = if maker.is_some() { Ownership::Borrow } else { Ownership::OwnIndirectly };
    let members = iap.members.iter().map(|member| Membership::new(ACCESSOR_ROLE, member));
    let allowed = maker.is_none().then(|| AllowedMembers::only(members));
    let guarded = Desired::new(ownership, &backend, &allowed)
        .within(inputs.cluster().id())
        .needs([ingress.id.clone()])
        .retained(Retention::Leave);

    // These three stand for Google Cloud resources, which only the living cluster can delete.
    let outside = [Some(certificate), service, Some(ingress)]
        .into_iter()
        .flatten()
        .map(|desired| desired.torn_down(Teardown::Before));
    let own = secret.into_iter().chain([config]).chain(outside).chain([guarded]);
    own.chain(admissions(inputs, site, iap, &backend)).collect()
}

fn service(inputs: &Inputs, site: &Site, name: &str, config: &str) -> Desired {
    let mut service =
        web::service(site.labels.clone(), site.port, k8s::IntOrString::Int(site.port.into()));
    service.metadata.annotations = Some(k8s::map([
        ("cloud.google.com/neg", r#"{"ingress":true}"#),
        ("cloud.google.com/backend-config", &json!({"default": config}).to_string()),
    ]));
    inputs.built_in(name, service)
}

fn ingress(inputs: &Inputs, site: &Site, backend: &Backend, certificate: &str) -> Desired {
    let address = address(inputs, site.name);
    let annotations = k8s::map([
        ("kubernetes.io/ingress.class", "gce"),
        ("kubernetes.io/ingress.allow-http", "false"),
        ("kubernetes.io/ingress.global-static-ip-name", &address.name),
        ("networking.gke.io/managed-certificates", certificate),
    ]);
    let port = k8s!(ServiceBackendPort { number: i32::from(site.port) });
    let service = k8s!(IngressServiceBackend { name: backend.service.clone(), port });
    let spec = k8s!(IngressSpec { default_backend: k8s!(IngressBackend { service }) });
    let ingress = k8s!(Ingress { metadata: k8s!(ObjectMeta { annotations }), spec });
    inputs.built_in(&backend.ingress, ingress).needs([address.id()])
}

/// What lets people and the load balancer in, once `backend` is guarded.
fn admissions(inputs: &Inputs, site: &Site, iap: &Iap, backend: &Backend) -> Vec<Desired> {
    let grant = |member: &String| {
        let member = Grant::spelling_of(member);
        let role = ACCESSOR_ROLE.to_owned();
        let grant = Grant::new(Holder::Backend(backend.clone()), &role, member);
        Desired::new(Ownership::Contribute, &grant, &()).within(backend.id())
    };
    // With no other, this policy would shut out all that reaches the pods from inside.
    let policy = site.isolation.as_ref().map(|_| {
        let peer = |cidr| k8s!(NetworkPolicyPeer { ip_block: k8s!(IPBlock { cidr }) });
        let (name, from) = (format!("{}.load-balancer", site.name), LOAD_BALANCER_RANGES.map(peer));
        web::network_policy(inputs, &name, site.labels.clone(), from.into(), &[site.port])
            .needs([backend.id()])
    });
    iap.members.iter().map(grant).chain(policy).collect()
}

/// `web` with its network policy, and published if `iap` says so.
pub fn for_web(inputs: &Inputs, web: web::Web, iap: Option<&Iap>) -> Vec<Desired> {
    // A network policy would shut out those who reach an adopted server from outside.
    let is_adopted = inputs.is_adopted(ObjectKind::Deployment, web.name);
    let isolation = (!is_adopted).then(|| web.isolation(inputs));
    let mut service = web.service(inputs);
    if inputs.is_adopted(ObjectKind::Service, web.name) {
        // It may have a load balancer, and it selects only the pods that it was found with.
        service = service
            .torn_down(Teardown::Before)
            .needs([inputs.object_id(ObjectKind::Deployment, web.name)]);
    }
    let site = Site {
        name: web.name,
        labels: web::labels(web.name),
        port: web.port,
        health_path: web.health_path,
        isolation: isolation.as_ref().map(|policy| policy.id.clone()),
        own_service: None,
    };
    let published = iap.map(|iap| desired(inputs, &site, iap)).unwrap_or_default();
    isolation.into_iter().chain([service]).chain(published).collect()
}
