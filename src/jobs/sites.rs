//! Forwards connections to Ray's dashboard, TensorBoard or Grafana.

use serde_json::Value;
use tokio::net::TcpStream;

use super::error::{JobError, refused};
use super::platform::Platform;
use crate::cloud::{Collection, Fault, FaultClass};
use crate::resources::kubernetes::manifest::{holding, items};
use crate::resources::kubernetes::user_workloads::{is_going, name};
use crate::spec::wording::{one_of, quote};
use crate::stages::profiles::{Profile, Site};

pub struct Destination<'a> {
    platform: &'a Platform,
    namespace: &'a str,
    pub site: &'a Site,
}

impl<'a> Destination<'a> {
    /// `ray` alone stands for the only Ray cluster.
    pub fn find(
        platform: &'a Platform,
        profiles: &'a [Profile],
        asked: &str,
    ) -> Result<Self, JobError> {
        let all = || {
            profiles.iter().flat_map(|profile| {
                profile.sites.iter().map(move |site| (&*profile.tenant.namespace, site))
            })
        };
        let mut found = all()
            .filter(|(_, site)| site.name == asked || site.name.split('/').next() == Some(asked));
        match (found.next(), found.next()) {
            (Some((namespace, site)), None) => Ok(Self { platform, namespace, site }),
            _ if all().next().is_none() => Err(refused(
                format!("{} has nothing that you can open", platform.key),
                "have `ray`, `tensorboard` or `monitoring.grafana` added to its spec",
            )),
            _ => Err(refused(
                format!("{} names nothing that you can open, or more than one", quote(asked)),
                format!("give {}", one_of(all().map(|(_, site)| &site.name))),
            )),
        }
    }

    /// A ready pod behind its Service, and the port there.
    pub async fn endpoint(&self) -> Result<(String, u16), Fault> {
        let (kube, site) = (self.platform.kube().await?, self.site);
        let not_ready = || {
            Fault::new(FaultClass::Lagging, format!("{} has no pod that is ready", site.name))
                .with_remedy("see why with `keelway status` or `keelway jobs`, and try again")
        };
        let services = Collection::new("v1", "Service", Some(self.namespace));
        let service = kube.get(&services, &site.service).await?.ok_or_else(not_ready)?;
        let selector = service["spec"]["selector"].as_object().ok_or_else(not_ready)?;
        let terms = Vec::from_iter(
            selector.iter().filter_map(|(key, value)| Some(format!("{key}={}", value.as_str()?))),
        );
        let is_ready = |pod: &Value| !is_going(pod) && holding(pod, "Ready").is_some();
        let pods = Collection::new("v1", "Pod", Some(self.namespace));
        let pod = kube.find(&pods, &terms.join(","), is_ready).await?.ok_or_else(not_ready)?;
        let offered = items(&service, "/spec/ports").find(|offered| offered["port"] == site.port);
        let target = offered.map_or(&Value::Null, |offered| &offered["targetPort"]);
        let mut ports =
            items(&pod, "/spec/containers").flat_map(|container| items(container, "/ports"));
        let target = ports
            .find(|port| target.is_string() && port["name"] == *target)
            .map_or(target, |port| &port["containerPort"]);
        let port = target.as_u64().and_then(|port| port.try_into().ok());
        Ok((name(&pod).to_owned(), port.unwrap_or(site.port)))
    }

    /// The pod is looked up for each connection, so one that is replaced is found again.
    pub async fn serve(&self, caller: TcpStream) -> Result<(), Fault> {
        let (pod, port) = self.endpoint().await?;
        self.platform.kube_for_streams().await?.forward(self.namespace, &pod, port, caller).await
    }
}
