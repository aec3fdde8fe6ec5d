//! Service accounts in the sandbox, which may do only what they are granted.

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Cloud, Shell, client, eventually, send, text};

pub struct Account<'a> {
    cloud: &'a Cloud,
    pub email: String,
}

impl<'a> Account<'a> {
    pub fn new(cloud: &'a Cloud, project: &str, name: &str) -> Self {
        cloud.enable(project, "iam");
        let accounts = format!("iam/v1/projects/{project}/serviceAccounts");
        let made = cloud.google(Method::POST, &accounts, Some(json!({"accountId": name})));
        let email = text(&made["email"]).to_owned();
        let url = format!("{}/{accounts}/{email}", cloud.env["KEELWAY_SANDBOX_URL"]);
        eventually("the account", || {
            let get = client([]).get(&url).bearer_auth(&cloud.env["CLOUDSDK_AUTH_ACCESS_TOKEN"]);
            (send(get)?.0 == 200).then_some(())
        });
        Self { cloud, email }
    }

    pub fn member(&self) -> String {
        format!("serviceAccount:{}", self.email)
    }

    pub fn grant(&self, project: &str, roles: &[&str]) {
        roles.iter().for_each(|role| self.grant_if(project, role, Value::Null));
    }

    pub fn grant_if(&self, project: &str, role: &str, condition: Value) {
        let path = format!("cloudresourcemanager/v3/projects/{project}");
        let options = json!({"options": {"requestedPolicyVersion": 3}});
        let mut policy =
            self.cloud.google(Method::POST, &format!("{path}:getIamPolicy"), Some(options));
        let binding = json!({"role": role, "members": [self.member()], "condition": condition});
        policy["bindings"].as_array_mut().unwrap().push(binding);
        policy["version"] = json!(3);
        let request = json!({"policy": policy});
        self.cloud.google(Method::POST, &format!("{path}:setIamPolicy"), Some(request));
    }

    pub fn token(&self) -> String {
        self.token_for(&["cloud-platform"])
    }

    pub fn token_for(&self, scopes: &[&str]) -> String {
        let account = format!("iamcredentials/v1/projects/-/serviceAccounts/{}", self.email);
        let scope = json!({"scope": Value::from_iter(scopes.iter().map(|name| format!("https://www.googleapis.com/auth/{name}")))});
        let path = format!("{account}:generateAccessToken");
        text(&self.cloud.google(Method::POST, &path, Some(scope))["accessToken"]).to_owned()
    }

    pub fn shell(&self) -> Shell {
        self.cloud.with("CLOUDSDK_AUTH_ACCESS_TOKEN", &self.token())
    }

    pub fn key_file(&self) -> Value {
        let path = format!("iam/v1/projects/-/serviceAccounts/{}/keys", self.email);
        let key = self.cloud.google(Method::POST, &path, Some(json!({})));
        serde_json::from_slice(&BASE64_STANDARD.decode(text(&key["privateKeyData"])).unwrap())
            .unwrap()
    }
}

/// Gives the role's name.
pub fn custom_role(cloud: &Cloud, project: &str, id: &str, permissions: &[&str]) -> String {
    cloud.enable(project, "iam");
    let request = json!({"roleId": id, "role": {"includedPermissions": permissions}});
    let role =
        cloud.google(Method::POST, &format!("iam/v1/projects/{project}/roles"), Some(request));
    text(&role["name"]).to_owned()
}
