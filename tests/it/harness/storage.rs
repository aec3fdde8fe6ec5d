//! Buckets, which the sandbox has only over gRPC.

use google_cloud_auth::credentials::{CacheableResource, CredentialsProvider, EntityTag};
use google_cloud_auth::errors::CredentialsError;
use google_cloud_storage::client::StorageControl;
use http::header::AUTHORIZATION;
use http::{Extensions, HeaderMap};
use serde_json::json;

use super::Cloud;

impl Cloud {
    pub fn with_buckets<T>(&self, work: impl AsyncFnOnce(StorageControl) -> T) -> T {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(async {
            let token = Token(self.env["CLOUDSDK_AUTH_ACCESS_TOKEN"].clone());
            let client = StorageControl::builder().with_endpoint(&self.env["KEELWAY_SANDBOX_URL"]);
            work(client.with_credentials(token).build().await.unwrap()).await
        })
    }

    pub fn grant_on_bucket(&self, bucket: &str, role: &str, member: &str) {
        let path = format!("projects/_/buckets/{bucket}");
        self.with_buckets(async |client| {
            let mut policy = client.get_iam_policy().set_resource(&path).send().await.unwrap();
            let binding = json!({"role": role, "members": [member]});
            policy.bindings.push(serde_json::from_value(binding).unwrap());
            client.set_iam_policy().set_resource(&path).set_policy(policy).send().await.unwrap();
        });
    }
}

#[derive(Debug)]
struct Token(String);

impl CredentialsProvider for Token {
    async fn headers(
        &self,
        _: Extensions,
    ) -> Result<CacheableResource<HeaderMap>, CredentialsError> {
        let data =
            HeaderMap::from_iter([(AUTHORIZATION, format!("Bearer {}", self.0).parse().unwrap())]);
        Ok(CacheableResource::New { entity_tag: EntityTag::new(), data })
    }

    async fn universe_domain(&self) -> Option<String> {
        None
    }
}
