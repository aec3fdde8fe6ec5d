//! A service agent's right to use the spec's key. It is never revoked: kept data, or another
//! deployment of the project, would become unreadable.

use async_trait::async_trait;
use http::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::iam::{Grant, Holder};
use crate::cloud::{Api, Fault, short_name};
use crate::record::{ResourceId, Retention};
use crate::resources::{
    Context, Declaration, Desired, Found, Kind, Ownership, Permissions, Reference, Started,
};
use crate::spec::KeyName;

const ROLE: &str = "roles/cloudkms.cryptoKeyEncrypterDecrypter";

/// The account as which one of Google's services acts in a project.
#[derive(Clone, Copy)]
pub struct Agent {
    api: Api,
    /// What comes between the @ and `.iam.gserviceaccount.com`.
    domain: &'static str,
}

impl Agent {
    pub const fn new(api: Api, domain: &'static str) -> Self {
        Self { api, domain }
    }

    pub fn access(self, key: &KeyName, project_number: &str) -> Desired {
        let (key, project_number, domain) =
            (key.clone(), project_number.to_owned(), self.domain.to_owned());
        let access = KeyAccess { key, project_number, api: self.api, domain };
        Desired::new(Ownership::Contribute, &access, &()).retained(Retention::Leave)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct KeyAccess {
    key: KeyName,
    project_number: String,
    api: Api,
    domain: String,
}

impl KeyAccess {
    fn grant(&self) -> Grant {
        let Self { project_number, domain, .. } = self;
        let member =
            format!("serviceAccount:service-{project_number}@{domain}.iam.gserviceaccount.com");
        Grant::new(Holder::Key(self.key.clone()), ROLE, member)
    }

    /// Most agents do not exist until their service is first used, or they are asked for.
    async fn make_agent(&self, cx: &Context) -> Result<(), Fault> {
        let (google, number) = (cx.google(), &self.project_number);
        let reply: Result<Value, Fault> = match self.api {
            Api::Compute | Api::Container => return Ok(()),
            Api::Storage => {
                let path = format!("storage/v1/projects/{number}/serviceAccount");
                google.rest(Api::Storage, Method::GET, &path, None).await
            }
            api => {
                let service =
                    format!("v1beta1/projects/{number}/services/{}.googleapis.com", api.name());
                let path = format!("{service}:generateServiceIdentity");
                google.rest(Api::ServiceUsage, Method::POST, &path, None).await
            }
        };
        reply.map(drop)
    }
}

#[async_trait]
impl Kind for KeyAccess {
    const KIND: &'static str = "key-access";
    const PERMISSIONS: Permissions = &[("cloudkms.cryptoKeys", "get getIamPolicy setIamPolicy")];
    type Config = ();
    type Live = ();

    fn id(&self) -> ResourceId {
        ResourceId::new(Self::KIND, &format!("{}/{}", short_name(&self.key), self.api.name()))
    }

    fn declare(&self, _: Option<&()>) -> Declaration {
        // The agent's address does not name its project, which is the deployment's own.
        let references = vec![Reference::new(format!("key {}", self.key), self.key.project())];
        Declaration { references, ..self.grant().declare(None) }
    }

    fn retried_with(&self) -> Value {
        json!(self.key)
    }

    async fn observe(&self, cx: &Context, _: Option<&()>) -> Found<()> {
        self.grant().observe(cx, None).await
    }

    async fn create(&self, cx: &Context, _: &()) -> Started {
        self.make_agent(cx).await?;
        self.grant().create(cx, &()).await
    }
}
