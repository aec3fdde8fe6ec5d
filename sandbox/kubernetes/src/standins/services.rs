//! GKE's controller for Services of type LoadBalancer.
//!
//! It makes no health checks, treats internal load balancers like others, and does not follow a
//! change of ports.

use std::time::Duration;

use serde_json::{Value, json};

use super::pass::Pass;
use crate::error::ApiResult;
use crate::object::Object;
use crate::resource::SERVICES;
use crate::{ClusterView, GoogleSide, ServiceBalancerRequest};

const FINALIZER: &str = "service.kubernetes.io/load-balancer-cleanup";
const BUILD: Duration = Duration::from_secs(40);
const TEAR_DOWN: Duration = Duration::from_secs(30);
const BACK_OFF: Duration = Duration::from_secs(30);

pub async fn run(pass: &mut Pass<'_>, google: &dyn GoogleSide) -> ApiResult<()> {
    for service in pass.list(SERVICES).await? {
        let wanted = service.text("/spec/type") == "LoadBalancer"
            && service.at("/spec/loadBalancerClass").is_null()
            && !service.deleting();
        let built = !service.items("/status/loadBalancer/ingress").is_empty();
        match (wanted, service.lists("/metadata/finalizers", FINALIZER)) {
            (true, false) => pass.set_finalizer(SERVICES, &service, FINALIZER, true).await,
            (true, true) if !built => build(pass, google, &service).await?,
            (false, true) => tear_down(pass, google, &service, built).await,
            _ => {}
        }
    }
    Ok(())
}

async fn build(pass: &mut Pass<'_>, google: &dyn GoogleSide, service: &Value) -> ApiResult<()> {
    if !pass.timers.after(format!("build {}", service.uid()), BUILD) {
        return Ok(());
    }
    match google.ensure_service_balancer(&request(pass.view, service)) {
        Ok(ip) => {
            let status = json!({"loadBalancer": {"ingress": [{"ip": ip}]}});
            pass.set_status(SERVICES, service, status).await;
        }
        Err(refusal) => {
            let message = format!("Error syncing load balancer: {refusal}");
            pass.warn(service, "service-controller", "SyncLoadBalancerFailed", &message).await?;
            pass.timers.poll(BACK_OFF);
        }
    }
    Ok(())
}

async fn tear_down(pass: &mut Pass<'_>, google: &dyn GoogleSide, service: &Value, built: bool) {
    if !pass.timers.after(format!("tear down {}", service.uid()), TEAR_DOWN) {
        return;
    }
    google.delete_service_balancer(&balancer_name(service));
    if built {
        // That write brings the next pass, which lets the Service go.
        pass.set_status(SERVICES, service, json!({"loadBalancer": {"ingress": null}})).await;
    } else {
        pass.set_finalizer(SERVICES, service, FINALIZER, false).await;
    }
}

fn balancer_name(service: &Value) -> String {
    format!("a{:.31}", service.uid().replace('-', ""))
}

fn request(view: &ClusterView, service: &Value) -> ServiceBalancerRequest {
    let ports = service.items("/spec/ports");
    ServiceBalancerRequest {
        project: view.project.clone(),
        location: view.location.clone(),
        name: balancer_name(service),
        network: view.network.clone(),
        service: format!("{}/{}", service.namespace(), service.name()),
        node_tag: format!("gke-{}-{:.8}-node", view.name, view.id),
        protocol: ports.first().map_or("TCP", |port| port.text("/protocol")).to_lowercase(),
        ports: ports.iter().map(|port| port.count("/port").to_string()).collect(),
    }
}
