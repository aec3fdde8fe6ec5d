//! A cluster's Kubernetes API, reached through the sandbox's kubeconfig.

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::{Certificate, Method};
use serde_json::{Value, json};

use super::{client, eventually, send, text};

#[derive(Clone)]
pub struct Kube {
    client: reqwest::Client,
    server: String,
    token: String,
    /// Whom it impersonates.
    user: Option<String>,
}

impl Kube {
    pub fn new(kubeconfig: &str, name: &str, token: &str) -> Self {
        let config: Value = serde_json::from_slice(&std::fs::read(kubeconfig).unwrap()).unwrap();
        let mut clusters = config["clusters"].as_array().unwrap().iter();
        let named = clusters.find(|it| text(&it["name"]).ends_with(&format!("_{name}")));
        let cluster = &named.unwrap()["cluster"];
        let roots = BASE64_STANDARD.decode(text(&cluster["certificate-authority-data"])).unwrap();
        Self {
            client: client(Certificate::from_pem_bundle(&roots).unwrap()),
            server: text(&cluster["server"]).to_owned(),
            token: token.to_owned(),
            user: None,
        }
    }

    /// Only a real API server knows users.
    pub fn as_user(&self, email: &str) -> Self {
        Self { user: Some(email.to_owned()), ..self.clone() }
    }

    pub fn call(&self, method: Method, path: &str, body: Option<&Value>) -> (u16, Value) {
        let is_patch = method == Method::PATCH;
        let mut request = self.client.request(method, format!("{}{path}", self.server));
        if let Some(body) = body {
            let kind = if is_patch { "application/merge-patch+json" } else { "application/json" };
            request = request.header("content-type", kind).body(body.to_string());
        }
        if let Some(user) = &self.user {
            request = request.header("impersonate-user", user);
        }
        send(request.bearer_auth(&self.token)).unwrap()
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Option<Value> {
        match self.call(Method::GET, path, None) {
            (200, object) => Some(object),
            (404, _) => None,
            other => panic!("{path}: {other:?}"),
        }
    }

    #[track_caller]
    pub fn items(&self, path: &str) -> Vec<Value> {
        self.get(path).unwrap()["items"].as_array().unwrap().clone()
    }

    #[track_caller]
    pub fn change(&self, method: Method, path: &str, body: Option<&Value>) {
        let (status, reply) = self.call(method, path, body);
        assert!(status < 300, "{path}: {reply}");
    }

    /// A Job in the queue `main`, once Kueue has admitted it and its pod runs. Without `limits` it stays off GPUs.
    #[track_caller]
    pub fn run_job(&self, namespace: &str, name: &str, limits: Value, claim: Option<&str>) {
        let volumes = Vec::from_iter(
            claim.map(|it| json!({"name": "data", "persistentVolumeClaim": {"claimName": it}})),
        );
        let toleration = limits
            .get("nvidia.com/gpu")
            .map(|_| json!({"key": "nvidia.com/gpu", "operator": "Exists"}));
        let container = json!({"name": "main", "image": "busybox", "resources": {"requests": {"cpu": "100m"}, "limits": limits}});
        let pod = json!({"restartPolicy": "Never", "containers": [container], "volumes": volumes, "tolerations": Vec::from_iter(toleration)});
        let job = json!({"apiVersion": "batch/v1", "kind": "Job",
            "metadata": {"name": name, "labels": {"kueue.x-k8s.io/queue-name": "main"}},
            "spec": {"template": {"metadata": {"labels": {"job": name}}, "spec": pod}}});
        self.change(
            Method::POST,
            &format!("/apis/batch/v1/namespaces/{namespace}/jobs"),
            Some(&job),
        );
        eventually("the job's pod", || {
            let pods = self
                .items(&format!("/api/v1/namespaces/{namespace}/pods?labelSelector=job={name}"));
            pods.iter().any(|it| it["status"]["phase"] == "Running").then_some(())
        });
    }
}
