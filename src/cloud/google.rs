//! Builds each Google client on first use.

use google_cloud_auth::credentials::{Credentials, anonymous};
use google_cloud_compute_v1::client as compute;
use google_cloud_gkeconnect_gateway_v1::client::GatewayControl;
use keelway_clients::{Client, Options};
use tokio::sync::OnceCell;

use super::rate_quotas::RateLimited;
use super::{ATTEMPT_LIMIT, Api, CALL_LIMIT, Fault, FaultClass, credentials};
use crate::settings::Environment;

const ATTEMPTS: u32 = 3;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wire {
    Rest,
    Grpc,
}

macro_rules! clients {
    ($($name:ident: $client:ty, $api:ident, $wire:ident $(, $policy:ident)+;)*) => {
        #[derive(Default)]
        pub struct Google {
            env: Environment,
            credentials: OnceCell<Credentials>,
            pub(super) http: OnceCell<reqwest::Client>,
            $($name: OnceCell<$client>,)*
        }

        impl Google {$(
            pub async fn $name(&self) -> Result<&$client, Fault> {
                let endpoint = || self.endpoint(Api::$api, Wire::$wire);
                self.$name.get_or_try_init(|| Box::pin(self.connect(Api::$api, endpoint()))).await
            }
        )*}
    };
}

keelway_clients::with_clients!(clients);

impl Google {
    pub fn new(env: Environment) -> Self {
        Self { env, ..Self::default() }
    }

    pub async fn access_token(&self) -> Result<String, Fault> {
        credentials::bearer_token(self.credentials().await?).await
    }

    /// Whether there is no token for a cause that another machine would not have.
    pub async fn are_credentials_broken_here(&self) -> bool {
        let Some(signed_in) = self.credentials.get() else { return false };
        credentials::is_broken_here(signed_in).await
    }

    /// Not kept, since each region has a host of its own.
    pub(super) async fn gateway(&self, location: &str) -> Result<GatewayControl, Fault> {
        let region = if location == "global" { String::new() } else { format!("{location}-") };
        let usual = format!("https://{region}connectgateway.googleapis.com");
        let endpoint = self.endpoint(Api::ConnectGateway, Wire::Rest).unwrap_or(usual);
        self.connect(Api::ConnectGateway, Some(endpoint)).await
    }

    async fn connect<C: Client + Send + 'static>(
        &self,
        api: Api,
        endpoint: Option<String>,
    ) -> Result<C, Fault> {
        let options = Options {
            credentials: self.credentials_for(api).await?,
            endpoint,
            attempts: ATTEMPTS,
            attempt_limit: ATTEMPT_LIMIT,
            call_limit: CALL_LIMIT,
        };
        // Each reads the system's certificates, which would hold up the calls of the others.
        let built = tokio::spawn(C::connect(options)).await.map_err(|error| unbuildable(&error))?;
        built.map_err(|error| unbuildable(&*error))
    }

    pub async fn project_number(&self, project: &str) -> Result<String, Fault> {
        let get = self.projects().await?.get_project().set_name(format!("projects/{project}"));
        Ok(crate::cloud::short_name(&get.send().await?.name).to_owned())
    }

    pub(super) async fn credentials(&self) -> Result<&Credentials, Fault> {
        self.credentials.get_or_try_init(|| credentials::sign_in(&self.env)).await
    }

    async fn credentials_for(&self, api: Api) -> Result<Credentials, Fault> {
        match self.emulator(api) {
            Some(_) => Ok(anonymous::Builder::new().build()),
            None => Ok(RateLimited { api, credentials: self.credentials().await?.clone() }.into()),
        }
    }

    fn emulator(&self, api: Api) -> Option<&str> {
        let emulated = matches!(api, Api::Pubsub | Api::Storage);
        self.env.get(&format!("{api}_EMULATOR_HOST")).filter(|_| emulated)
    }

    /// None for the usual one.
    pub fn rest_endpoint(&self, api: Api) -> Option<String> {
        self.endpoint(api, Wire::Rest)
    }

    pub(super) fn endpoint(&self, api: Api, wire: Wire) -> Option<String> {
        let url = match self.emulator(api) {
            Some(host) if !host.contains("://") => format!("http://{host}"),
            Some(url) => url.to_owned(),
            None => self.env.get(&format!("CLOUDSDK_API_ENDPOINT_OVERRIDES_{api}"))?.to_owned(),
        };
        // gcloud wants the version in these two overrides; the clients add it themselves.
        let url = url.trim_end_matches('/');
        let base =
            url.strip_suffix("/compute/v1").or(url.strip_suffix("/storage/v1")).unwrap_or(url);
        Some(match wire {
            Wire::Rest => base.to_owned(),
            Wire::Grpc => base.split('/').take(3).collect::<Vec<_>>().join("/"),
        })
    }
}

pub(super) fn unbuildable(error: &dyn std::error::Error) -> Fault {
    Fault::caused_by(FaultClass::Invalid, error).with_remedy(
        "check the CLOUDSDK_API_ENDPOINT_OVERRIDES_* variables, and that CA certificates are installed",
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cloud::Api;

    fn endpoint(variable: &str, value: &str, api: Api, wire: Wire) -> Option<String> {
        let env = std::collections::BTreeMap::from([(variable.to_owned(), value.to_owned())]);
        Google::new(env.into()).endpoint(api, wire)
    }

    #[test]
    fn overrides_are_read_as_gcloud_writes_them() {
        let compute = "CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE";
        let url = "https://psc.example/compute/v1/";
        assert_eq!(
            endpoint(compute, url, Api::Compute, Wire::Rest).unwrap(),
            "https://psc.example"
        );
        assert_eq!(endpoint(compute, url, Api::Container, Wire::Rest), None);
        let emulated = endpoint("PUBSUB_EMULATOR_HOST", "localhost:8085", Api::Pubsub, Wire::Grpc);
        assert_eq!(emulated.unwrap(), "http://localhost:8085");
    }
}
