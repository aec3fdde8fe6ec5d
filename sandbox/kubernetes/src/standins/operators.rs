//! The life of the operators that bundles install: up a little after their Deployment is available.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::pass::Pass;
use crate::GoogleSide;
use crate::error::{ApiError, ApiResult, Reason};
use crate::manifests::Manifests;
use crate::object::{Object, digest};
use crate::real::{Controller, Managers};
use crate::resource::{
    CONFIG_MAPS, CRDS, DEPLOYMENTS, MUTATING_WEBHOOKS, SECRETS, SERVICES, VALIDATING_WEBHOOKS,
};
use crate::webhooks::{Operator, Release, Server, Serving, Webhooks};

const CONFIGURATION_FILE: &str = "controller_manager_config.yaml";
const LIVENESS: Duration = Duration::from_secs(120);
const WARM_UP: Duration = Duration::from_secs(5);

/// The first release whose configuration the real Kueue reads.
const REAL_KUEUE: Release = Release(0, 19);

/// An operator that was up before the sandbox restarted does not warm up again.
pub async fn resume(
    pass: &mut Pass<'_>,
    webhooks: &Webhooks,
    managers: &mut Managers,
) -> ApiResult<()> {
    for operator in Operator::ALL {
        webhooks.set(operator, running(pass, operator, webhooks, managers).await?);
    }
    Ok(())
}

pub async fn run(
    pass: &mut Pass<'_>,
    webhooks: &Webhooks,
    managers: &mut Managers,
    google: &dyn GoogleSide,
) -> ApiResult<()> {
    for operator in Operator::ALL {
        let serving = running(pass, operator, webhooks, managers)
            .await?
            .filter(|_| webhooks.release(operator).is_some() || is_warm(pass, operator, google));
        let server = serving.as_ref().map(|serving| serving.server);
        // The real Kueue makes its own.
        if server.is_some_and(|server| server == Server::StandIn || operator == Operator::JobSet) {
            publish_certificate(pass, operator, webhooks).await?;
        }
        if serving.is_some() != webhooks.release(operator).is_some() {
            // Stand-ins whose writes were failing, or whose turn has passed, should look again.
            pass.timers.poll(Duration::ZERO);
        }
        webhooks.set(operator, serving);
    }
    Ok(())
}

pub async fn run_kuberay(
    pass: &mut Pass<'_>,
    managers: &mut Managers,
    manifests: &Manifests,
) -> ApiResult<()> {
    let present = pass.list(CRDS).await?;
    let is_defined =
        manifests.ray.iter().all(|own| present.iter().any(|crd| crd.name() == own.name));
    if pass.view.ray_operator && is_defined {
        return managers.run_kuberay().map_err(cannot_start);
    }
    managers.stop(Controller::KubeRay);
    Ok(())
}

fn cannot_start(error: anyhow::Error) -> ApiError {
    tracing::warn!("cannot start a controller: {error:#}");
    Reason::InternalError.because(error.to_string())
}

fn is_warm(pass: &mut Pass<'_>, operator: Operator, google: &dyn GoogleSide) -> bool {
    let key = operator.named("warm-up");
    let starts = matches!(operator, Operator::Kueue) && !pass.timers.knows(&key);
    let delay = starts.then(|| google.kueue_warm_up()).flatten();
    pass.timers.after(key, delay.unwrap_or(WARM_UP))
}

async fn running(
    pass: &mut Pass<'_>,
    operator: Operator,
    webhooks: &Webhooks,
    managers: &mut Managers,
) -> ApiResult<Option<Serving>> {
    let namespace = operator.namespace();
    let deployment =
        pass.find(DEPLOYMENTS, &namespace, &operator.named("controller-manager")).await?;
    let Some(deployment) =
        deployment.filter(|each| each.count("/status/availableReplicas") > 0 && !each.deleting())
    else {
        managers.stop(Controller::Installed(operator));
        return Ok(None);
    };
    let mut containers = deployment.items("/spec/template/spec/containers").iter();
    let manager = containers.find(|container| container["name"] == "manager");
    let release =
        manager.and_then(|container| Release::parse(container.text("/image").rsplit(':').next()?));
    let release = release.unwrap_or(Release::NEWEST);
    let revision = digest(deployment.at("/spec/template"));
    let configuration = match webhooks.serving(operator) {
        Some(earlier) if earlier.revision == revision => earlier.configuration,
        _ => {
            let map = pass.find(CONFIG_MAPS, &namespace, &operator.named("manager-config")).await?;
            let text =
                |map: &Value| serde_saphyr::from_str(map["data"][CONFIGURATION_FILE].text("")).ok();
            map.and_then(|map| text(&map)).unwrap_or_default()
        }
    };
    let (controller, mut server) = (Controller::Installed(operator), Server::StandIn);
    match manager.filter(|_| managers.has(controller)) {
        Some(container) if operator != Operator::Kueue || release >= REAL_KUEUE => {
            let secret = operator.named("webhook-server-cert");
            let secret = pass.find(SECRETS, &namespace, &secret).await?.unwrap_or_default();
            managers.mount_certificates(operator, &secret).map_err(cannot_start)?;
            let port = managers.run_operator(operator, revision, container, &configuration);
            server = Server::Manager(port.map_err(cannot_start)?);
            // As a kubelet would, to start one again that has stopped.
            pass.timers.poll(LIVENESS);
        }
        _ => managers.stop(controller),
    }
    let services = pass.list(SERVICES).await?;
    let services = services.iter().filter(|service| service.namespace() == namespace);
    Ok(Some(Serving {
        release,
        server,
        revision,
        configuration,
        services: services
            .map(|service| (service.name().to_owned(), service.text("/spec/clusterIP").to_owned()))
            .collect(),
    }))
}

/// Fills the Secret and the `caBundle` fields that the bundle leaves empty.
async fn publish_certificate(
    pass: &mut Pass<'_>,
    operator: Operator,
    webhooks: &Webhooks,
) -> ApiResult<()> {
    let ca = STANDARD.encode(&webhooks.ca_pem);
    let secret =
        pass.find(SECRETS, &operator.namespace(), &operator.named("webhook-server-cert")).await?;
    if let Some(secret) = secret.filter(|secret| secret["data"]["ca.crt"] != ca) {
        let (certificate, key) = (
            STANDARD.encode(&webhooks.identity.certificate),
            STANDARD.encode(&webhooks.identity.key),
        );
        pass.patch(
            SECRETS,
            &secret,
            json!({"data": {"ca.crt": ca, "tls.crt": certificate, "tls.key": key}}),
        )
        .await;
    }
    for (resource, phase) in [(MUTATING_WEBHOOKS, "mutating"), (VALIDATING_WEBHOOKS, "validating")]
    {
        let configuration = pass
            .find(resource, "", &operator.named(&format!("{phase}-webhook-configuration")))
            .await?;
        if let Some(configuration) = configuration.filter(|each| {
            each.items("/webhooks").iter().any(|hook| hook.text("/clientConfig/caBundle") != ca)
        }) {
            let mut patch = json!({"webhooks": configuration["webhooks"]});
            for webhook in patch.items_mut("/webhooks") {
                *webhook.slot("/clientConfig/caBundle") = ca.as_str().into();
            }
            pass.patch(resource, &configuration, patch).await;
        }
    }
    Ok(())
}
