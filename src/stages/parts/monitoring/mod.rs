//! Grafana on managed Prometheus, and the Cloud Monitoring dashboard of the GPUs.

mod gpu_dashboard;
mod ray_dashboard;

use std::collections::BTreeMap;

use serde_json::json;

use super::iap;
use super::pods::{self, Pod};
use super::web::{self, Web};
use crate::ids::json_digest;
use crate::resources::Desired;
use crate::resources::kubernetes::k8s;
use crate::resources::kubernetes::object::ObjectKind;
use crate::spec::Grafana;
use crate::stages::Inputs;
pub use gpu_dashboard::dashboard as gpu_dashboard;

pub const GRAFANA: Web =
    Web { name: "grafana", port: 3000, service_port: 80, health_path: "/api/health" };
/// Answers Prometheus queries from managed Prometheus, with the workspace's identity.
pub const FRONTEND: Web =
    Web { name: "frontend", port: 9090, service_port: 9090, health_path: "/-/ready" };
const FRONTEND_IMAGE: &str = "gke.gcr.io/prometheus-engine/frontend:v0.15.3-gke.0";
const PROVISIONING: &str = "/etc/grafana/provisioning";

/// As pods of the namespace reach it.
pub fn url(web: Web) -> String {
    format!("http://{}:{}", web.name, web.service_port)
}

pub fn desired(inputs: &Inputs) -> Vec<Desired> {
    let monitoring = &inputs.spec.monitoring;
    let mut desired =
        Vec::from_iter(monitoring.gpu_dashboard.then(|| gpu_dashboard::desired(inputs)));
    if let Some(settings) = &monitoring.grafana {
        // An adopted Grafana may be open to anyone, so it is not given the project's metrics.
        if !inputs.is_adopted(ObjectKind::Deployment, GRAFANA.name) {
            desired.extend(scraping(inputs));
            desired.extend(iap::for_web(inputs, FRONTEND, None));
            desired.push(frontend(inputs));
        }
        desired.extend(iap::for_web(inputs, GRAFANA, settings.iap.as_ref()));
        desired.extend(grafana(inputs, settings));
    }
    desired
}

/// Only where the Ray add-on does not collect the metrics, or each would be counted twice.
fn scraping(inputs: &Inputs) -> Option<Desired> {
    let existing = inputs.choices.existing_cluster.as_ref();
    let collected =
        existing.map_or(!inputs.spec.cluster.existing, |cluster| cluster.collects_ray_metrics);
    let spec = json!({
        "selector": {"matchLabels": {"ray.io/is-ray-node": "yes"}},
        "endpoints": [{"port": "metrics", "interval": "30s"}],
    });
    (!collected)
        .then(|| inputs.workspace_object(ObjectKind::PodMonitoring, "ray", &json!({"spec": spec})))
}

fn server(inputs: &Inputs, web: Web, pod: Pod) -> Desired {
    let account = pods::needs(inputs, &inputs.kubernetes_account(), &[]);
    web::deployment(inputs, web.name, pod).needs(account).needs([web.isolation(inputs).id])
}

fn frontend(inputs: &Inputs) -> Desired {
    let mut container = FRONTEND.container(&inputs.spec.image(FRONTEND_IMAGE), "250m", "512Mi");
    container.args = Some(vec![
        format!("--web.listen-address=:{}", FRONTEND.port),
        format!("--query.project-id={}", inputs.spec.project),
    ]);
    server(inputs, FRONTEND, Pod::new(inputs, &inputs.kubernetes_account(), container))
}

/// Anyone who reaches it may view, so that Ray's dashboard can embed it, and nobody may sign in.
fn grafana(inputs: &Inputs, settings: &Grafana) -> [Desired; 2] {
    let source = json!({"name": "Prometheus", "type": "prometheus", "access": "proxy", "url": url(FRONTEND), "isDefault": true, "jsonData": {"httpMethod": "GET"}});
    let provider = json!({"name": "ray", "type": "file", "disableDeletion": true, "options": {"path": format!("{PROVISIONING}/ray")}});
    let files = [
        ("datasources", "sources.yaml", json!({"apiVersion": 1, "datasources": [source]})),
        ("dashboards", "providers.yaml", json!({"apiVersion": 1, "providers": [provider]})),
        ("ray", "ray.json", ray_dashboard::dashboard()),
    ];
    let data = BTreeMap::from(
        files.clone().map(|(_, file, content)| (file.to_owned(), content.to_string())),
    );
    let config = inputs.built_in(GRAFANA.name, k8s!(ConfigMap { data: data.clone() }));

    let mut container = GRAFANA.container(
        &inputs.spec.image_or(&settings.image, &crate::spec::Grafana::default().image),
        "250m",
        "512Mi",
    );
    let switches = [
        ("GF_AUTH_ANONYMOUS_ENABLED", "true"),
        ("GF_AUTH_ANONYMOUS_ORG_ROLE", "Viewer"),
        ("GF_AUTH_BASIC_ENABLED", "false"),
        ("GF_AUTH_DISABLE_LOGIN_FORM", "true"),
        ("GF_SECURITY_ALLOW_EMBEDDING", "true"),
        ("GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION", "true"),
    ];
    container.env = Some(pods::env(switches));
    let mut pod = Pod::new(inputs, &inputs.kubernetes_account(), container);
    let items =
        files.map(|(folder, key, _)| k8s!(KeyToPath { key, path: format!("{folder}/{key}") }));
    let config_map = k8s!(ConfigMapVolumeSource { name: GRAFANA.name, items });
    pod.mount(k8s!(Volume { name: "provisioning", config_map }), PROVISIONING, true);
    pod.mount_scratch("state", "/var/lib/grafana");
    // Grafana reads these files only when it starts.
    pod.annotate("keelway-config", &json_digest(&json!(data)));
    let deployment = server(inputs, GRAFANA, pod).needs([config.id.clone()]);
    [config, deployment]
}
