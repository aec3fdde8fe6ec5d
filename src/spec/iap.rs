//! Publishing a web interface behind Identity-Aware Proxy.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// At the start of a domain, it stands for the load balancer's address.
pub const ADDRESS_TOKEN: &str = "{IP_ADDRESS}";

/// An HTTPS load balancer with a managed certificate, behind Identity-Aware Proxy (IAP).
/// `keelway deploy` prints its address. Point the domain there, and the certificate follows within
/// an hour.
///
/// IAP is configured before the load balancer exists. The network policy also keeps the load
/// balancer out until Compute Engine reports that IAP is on, so a Ray cluster with its policy off
/// lacks that second protection.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Iap {
    /// The domain, of up to 63 characters. At its start, `{IP_ADDRESS}.` stands for the load
    /// balancer's address.
    #[schemars(example = &"ray.example.com")]
    pub domain: String,
    /// Who is admitted, to this backend only: 1 to 100 of `user:EMAIL`, `group:EMAIL`,
    /// `serviceAccount:EMAIL` and `domain:DOMAIN`.
    #[schemars(length(max = 100))]
    pub members: Vec<String>,
    /// Your own OAuth client. By default, Google's client, which admits only users of the project's
    /// organisation. To go back to Google's, deploy once without `iap`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub client: Option<OauthClient>,
    /// The names of the Kubernetes objects.
    #[serde(default)]
    pub names: IapNames,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct OauthClient {
    /// The OAuth client's id.
    #[schemars(example = &"123.apps.googleusercontent.com")]
    pub id: String,
    /// Where Secret Manager holds the client secret, as
    /// `projects/PROJECT/secrets/NAME/versions/VERSION`. To rotate it, name the new version.
    #[schemars(example = &"projects/acme-ml/secrets/iap/versions/1")]
    pub secret: String,
}

/// By default each is `NAME-iap`, where `NAME` is the Ray cluster's name, `tensorboard` or
/// `grafana`.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct IapNames {
    /// The name of the Ingress.
    pub ingress: Option<String>,
    /// The name of the `ManagedCertificate`.
    pub certificate: Option<String>,
    /// The name of the `BackendConfig`.
    pub backend_config: Option<String>,
    /// The name of the Secret that holds the OAuth client.
    pub secret: Option<String>,
}
