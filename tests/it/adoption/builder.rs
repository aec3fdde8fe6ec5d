//! Makes resources through the public APIs and waits for them, as Terraform would.

use google_cloud_storage::model::Bucket;
use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Cloud, Kube, eventually, text};

pub const PROJECT: &str = "cloudresourcemanager/v3/projects/acme-ml";
pub const REGION: &str = "regions/us-central1";

pub struct Builder<'a>(pub &'a Cloud);

impl Builder<'_> {
    pub fn get(&self, path: &str) -> Value {
        self.0.google(Method::GET, path, None)
    }

    pub fn post(&self, path: &str, body: Value) -> Value {
        self.0.google(Method::POST, path, Some(body))
    }

    /// `operations` is where the API keeps them.
    pub fn finish(&self, operations: &str, operation: Value) {
        let path = format!("{operations}/{}", text(&operation["name"]));
        eventually(&path, || {
            let now = self.get(&path);
            assert!(now["error"].is_null(), "{now}");
            (now["status"] == "DONE" || now["done"] == true).then_some(())
        });
    }

    pub fn enable(&self, apis: &[&str]) {
        let all = apis.iter().chain(&["compute", "container", "iam"]);
        let ids: Vec<String> = all.map(|it| format!("{it}.googleapis.com")).collect();
        let enable = "serviceusage/v1/projects/acme-ml/services:batchEnable";
        self.finish("serviceusage/v1", self.post(enable, json!({"serviceIds": ids})));
    }

    pub fn number(&self) -> String {
        text(&self.get(PROJECT)["name"]).replace("projects/", "")
    }

    /// Side by side. `scope` is `global` or a region.
    pub fn compute(&self, scope: &str, kind: &str, bodies: impl IntoIterator<Item = Value>) {
        let version = if kind == "resourcePolicies" { "beta" } else { "v1" };
        let path = format!("compute/compute/{version}/projects/acme-ml/{scope}/{kind}");
        let started: Vec<Value> = bodies.into_iter().map(|it| self.post(&path, it)).collect();
        let operations = format!("compute/compute/v1/projects/acme-ml/{scope}/operations");
        started.into_iter().for_each(|it| self.finish(&operations, it));
    }

    /// The cluster is always called `ml`.
    pub fn cluster(&self, location: &str, mut cluster: Value, beta_pools: &[Value]) -> Kube {
        let at =
            |version: &str| format!("container/{version}/projects/acme-ml/locations/{location}");
        let operations = format!("{}/operations", at("v1"));
        cluster["name"] = json!("ml");
        cluster["initialClusterVersion"] = json!("1.34.9");
        cluster["workloadIdentityConfig"] = json!({"workloadPool": "acme-ml.svc.id.goog"});
        cluster["networkConfig"]["datapathProvider"] = json!("ADVANCED_DATAPATH");
        self.finish(
            &operations,
            self.post(&format!("{}/clusters", at("v1")), json!({"cluster": cluster})),
        );
        for pool in beta_pools {
            let pools = format!("{}/clusters/ml/nodePools", at("v1beta1"));
            self.finish(&operations, self.post(&pools, json!({"nodePool": pool})));
        }
        self.0.kube("ml")
    }

    /// Gives its email.
    pub fn account(&self, id: &str) -> String {
        let made = self.post("iam/v1/projects/acme-ml/serviceAccounts", json!({"accountId": id}));
        // A new account takes ten of the sandbox's seconds to show.
        std::thread::sleep(std::time::Duration::from_millis(700));
        text(&made["email"]).to_owned()
    }

    pub fn grant(&self, on: &str, roles: &[&str], member: &str) {
        let policy = self.post(&format!("{on}:getIamPolicy"), json!({}));
        let mut bindings = policy["bindings"].as_array().cloned().unwrap_or_default();
        for role in roles.iter().map(|it| format!("roles/{it}")) {
            match bindings.iter_mut().find(|it| it["role"] == role) {
                Some(binding) => binding["members"].as_array_mut().unwrap().push(json!(member)),
                None => bindings.push(json!({"role": role, "members": [member]})),
            }
        }
        self.post(&format!("{on}:setIamPolicy"), json!({"policy": {"bindings": bindings}}));
    }

    /// A Kubernetes service account that acts as `email`.
    pub fn identity(&self, kube: &Kube, namespace: &str, name: &str, email: &str) {
        let member = format!("serviceAccount:acme-ml.svc.id.goog[{namespace}/{name}]");
        self.grant(
            &format!("iam/v1/projects/acme-ml/serviceAccounts/{email}"),
            &["iam.workloadIdentityUser"],
            &member,
        );
        let metadata = json!({"annotations": {"iam.gke.io/gcp-service-account": email}});
        create(
            kube,
            "v1 ServiceAccount",
            &format!("{namespace}/{name}"),
            json!({"metadata": metadata}),
        );
    }

    pub fn bucket(&self, name: &str, admin: &str) {
        self.0.with_buckets(async |client| {
            let bucket = Bucket::new().set_project("projects/acme-ml").set_location("us-central1");
            let create = client.create_bucket().set_parent("projects/_").set_bucket_id(name);
            create.set_bucket(bucket).send().await.unwrap();
        });
        self.0.grant_on_bucket(name, "roles/storage.objectAdmin", admin);
    }
}

/// `ty` is `APIVERSION KIND`, and `at` is `NAME` or `NAMESPACE/NAME`.
pub fn create(kube: &Kube, ty: &str, at: &str, mut object: Value) {
    let (api_version, kind) = ty.split_once(' ').unwrap();
    (object["apiVersion"], object["kind"]) = (json!(api_version), json!(kind));
    object["metadata"]["name"] = json!(at.rsplit('/').next());
    if let Some((namespace, _)) = at.split_once('/') {
        object["metadata"]["namespace"] = json!(namespace);
    }
    submit(kube, &object);
}

/// Waits out a CRD or a webhook that is not up yet.
pub fn submit(kube: &Kube, object: &Value) {
    let (api_version, kind) = (text(&object["apiVersion"]), text(&object["kind"]).to_lowercase());
    let root = if api_version == "v1" { "api" } else { "apis" };
    let space = object["metadata"]["namespace"].as_str().map(|it| format!("/namespaces/{it}"));
    let plural = format!("{kind}s").replace("sss", "sses").replace("cys", "cies");
    let path = format!("/{root}/{api_version}{}/{plural}", space.unwrap_or_default());
    eventually(&path, || {
        let (status, reply) = kube.call(Method::POST, &path, Some(object));
        assert!(matches!(status, 201 | 404 | 500..), "{path}: {reply}");
        (status == 201).then_some(())
    });
}

pub fn await_field(kube: &Kube, path: &str, pointer: &str) {
    eventually(path, || kube.get(path)?.pointer(pointer).map(drop));
}
