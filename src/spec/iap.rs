//! Publishing a web interface behind Identity-Aware Proxy.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// At the start of a domain, it stands for the load balancer's address.
pub const ADDRESS_TOKEN: &str = "{IP_ADDRESS}";

/// An HTTPS load balancer that admits only `members`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Iap {
    /// Point it at the address in the outputs. It may start with `{IP_ADDRESS}.`.
    #[schemars(example = &"ray.example.com")]
    pub domain: String,
    /// Each is user:EMAIL, group:EMAIL, serviceAccount:EMAIL or domain:DOMAIN.
    #[schemars(length(max = 100))]
    pub members: Vec<String>,
    /// Default: Google's own client, which admits only users of the project's organisation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub client: Option<OauthClient>,
    #[serde(default)]
    pub names: IapNames,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct OauthClient {
    #[schemars(example = &"123.apps.googleusercontent.com")]
    pub id: String,
    /// Where Secret Manager holds the client secret: projects/PROJECT/secrets/NAME/versions/VERSION.
    #[schemars(example = &"projects/acme-ml/secrets/iap/versions/1")]
    pub secret: String,
}

/// Of the Kubernetes objects. Default: the name of what is published, then `-iap`.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct IapNames {
    pub ingress: Option<String>,
    pub certificate: Option<String>,
    pub backend_config: Option<String>,
    pub secret: Option<String>,
}
