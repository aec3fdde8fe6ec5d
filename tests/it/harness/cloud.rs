//! `keelway sandbox` as a process of its own, and a shell that points at it.

use std::collections::BTreeSet;
use std::ops::Deref;
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Kube, Running, Shell, client, eventually, part, send, text};

/// What Google makes by itself, the APIs that stay enabled, and the service's own project.
const NOT_OURS: [&str; 6] = [
    "/keelway-service",
    "//serviceusage.",
    "/networks/default",
    "/subnetworks/default",
    "-compute@developer.",
    "@container-engine-robot.",
];

pub fn service_account(name: &str) -> String {
    format!("keelway-{name}@keelway-service.iam.gserviceaccount.com")
}

/// The attributes of a request. `name` is deploy, destroy or extend.
pub fn event(id: &str, name: &str) -> Value {
    let ty = format!("keelway.{name}.requested.v1");
    json!({"ce-specversion": "1.0", "ce-id": id, "ce-source": "/test", "ce-type": ty})
}

pub struct Cloud {
    _sandbox: Running,
    shell: Shell,
}

/// A line of the request log.
#[derive(Debug, Deserialize)]
pub struct Call {
    pub api: String,
    pub method: String,
    pub path: String,
    pub query: Option<String>,
    pub status: u16,
    /// None if the sandbox does not know what it needs.
    pub permissions: Option<Vec<String>>,
    pub request: Value,
    pub response: Value,
}

impl Call {
    /// Whether it could change the project or a cluster. Keelway's own record and events do not.
    pub fn is_write(&self) -> bool {
        let verb = self.path.rsplit(['/', ':']).next().unwrap().to_lowercase();
        let reads = self.method == "GET"
            || (self.method == "POST" && verb.starts_with("get"))
            || ["testiampermissions", "listbuckets", "listobjects", "wait"].contains(&&*verb);
        let own = ["pubsub", "cloudtasks"].contains(&&*self.api) || self.path.contains("/upload/");
        !reads && !own && !self.path.ends_with(":generateIdToken")
    }
}

impl Deref for Cloud {
    type Target = Shell;

    fn deref(&self) -> &Shell {
        &self.shell
    }
}

impl Cloud {
    pub fn embedded() -> Self {
        Self::with_flags(&[])
    }

    /// A real control plane, with the real CRDs and bundles.
    pub fn real() -> Self {
        let upstream = part("KEELWAY_TEST_UPSTREAM");
        let flags = ["--kube", "real", "--upstream", upstream.to_str().unwrap()];
        let shell = Shell::new();
        let found = shell.start_program("sh", &["-c", "command -v kube-apiserver"]).wait().exits(0);
        let server = shlex::try_quote(found.stdout.trim_end()).unwrap();
        // The large CRDs keep Go's garbage collector busy, and the sandbox passes on no variables.
        let wrapper = format!("#!/bin/sh\nGOGC=400 exec {server} \"$@\"\n");
        let mut cloud = Self::in_shell(shell.with_program("kube-apiserver", &wrapper), &flags);
        // A real API server is not sped up, so polls at the sandbox's pace would only load it.
        cloud.shell.env.insert("KEELWAY_POLL_INTERVAL".into(), "600ms".into());
        cloud
    }

    pub fn with_flags(flags: &[&str]) -> Self {
        Self::in_shell(Shell::new(), flags)
    }

    /// It carries on from any world in that shell's folder `cloud`.
    pub fn in_shell(mut shell: Shell, flags: &[&str]) -> Self {
        let mut sandbox = shell.start(&[&["sandbox", "--dir", "cloud"], flags].concat());
        shell.env.extend(eventually("the sandbox", || {
            assert!(!sandbox.has_ended());
            keelway_sandbox::read_env(&shell.path("cloud")).ok()
        }));
        // Each of Google's clients reads every root certificate, which is slow in a debug build.
        shell.env.insert("SSL_CERT_FILE".into(), shell.env["KEELWAY_CLUSTER_CA_FILE"].clone());
        Self { _sandbox: sandbox, shell }
    }

    pub fn serve(&self) -> Running {
        self.serve_in(self)
    }

    /// With the settings of `shell`.
    pub fn serve_in(&self, shell: &Shell) -> Running {
        let mut service = shell.start(&["serve"]);
        eventually("the service", || {
            assert!(!service.has_ended());
            send(self.anonymously(Method::GET, "/health"))
        });
        service
    }

    pub fn anonymously(&self, method: Method, path: &str) -> reqwest::RequestBuilder {
        client([]).request(method, format!("{}{path}", self.env["KEELWAY_SERVICE_URL"]))
    }

    /// As the account that the sandbox's settings allow on this route.
    pub fn to_service(&self, method: Method, path: &str) -> reqwest::RequestBuilder {
        let account = match path {
            _ if method == Method::GET => "reader",
            path => path.trim_start_matches("/v1/"),
        };
        self.anonymously(method, path).bearer_auth(self.token(&service_account(account)))
    }

    pub fn token(&self, email: &str) -> String {
        let path = format!("iamcredentials/v1/projects/-/serviceAccounts/{email}:generateIdToken");
        let body = json!({"audience": self.env["KEELWAY_SERVICE_URL"], "includeEmail": true});
        text(&self.google(Method::POST, &path, Some(body))["token"]).to_owned()
    }

    #[track_caller]
    pub fn receipt(&self, id: &str) -> Value {
        eventually("a receipt", || {
            let (status, body) = send(self.to_service(Method::GET, &format!("/v1/requests/{id}")))?;
            (status == 200).then_some(body)
        })
    }

    /// A call that must succeed, once what it needs has come up. `path` starts with the API's name.
    #[track_caller]
    pub fn google(&self, method: Method, path: &str, body: Option<Value>) -> Value {
        let url = format!("{}/{path}", self.env["KEELWAY_SANDBOX_URL"]);
        eventually(path, || {
            let mut request = client([]).request(method.clone(), &url);
            request = request.bearer_auth(&self.env["CLOUDSDK_AUTH_ACCESS_TOKEN"]);
            if let Some(rest) = path.strip_prefix("cloudquotas/v1/projects/") {
                request = request.header("x-goog-user-project", rest.split('/').next().unwrap());
            }
            if let Some(body) = &body {
                request = request.json(body);
            }
            let (status, reply) = send(request).unwrap();
            let too_soon = ["SERVICE_DISABLED", "is not ready"]
                .iter()
                .any(|it| reply.to_string().contains(it));
            let is_done = matches!(status, 200 | 204);
            assert!(is_done || too_soon, "{path}: {reply}");
            is_done.then_some(reply)
        })
    }

    pub fn fault(&self, fault: Value) {
        self.google(Method::POST, "faults", Some(fault));
    }

    /// Clears the faults, each of which must have fired.
    #[track_caller]
    pub fn calm(&self) {
        let faults = self.google(Method::GET, "faults", None);
        assert!(faults.as_array().unwrap().iter().all(|it| it["fired"] != 0), "{faults}");
        self.google(Method::DELETE, "faults", None);
    }

    pub fn enable(&self, project: &str, api: &str) {
        let path = format!("serviceusage/v1/projects/{project}/services:batchEnable");
        self.google(
            Method::POST,
            &path,
            Some(json!({"serviceIds": [format!("{api}.googleapis.com")]})),
        );
    }

    /// `at` is `PROJECT/ZONE/NAME`. It is shared with acme-ml.
    pub fn reserve(&self, at: &str, machine: &str, count: u32, policy: Option<&str>) {
        let [project, zone, name] = at.split('/').collect::<Vec<_>>()[..] else { panic!("{at}") };
        self.enable(project, "compute");
        let mut body = json!({
            "name": name, "specificReservationRequired": true,
            "specificReservation": {"count": count, "instanceProperties": {"machineType": machine}},
            "shareSettings": {"shareType": "SPECIFIC_PROJECTS", "projectMap": {"acme-ml": {"projectId": "acme-ml"}}},
        });
        policy.inspect(|it| body["resourcePolicies"] = json!({"policy": it}));
        let path = format!("compute/compute/v1/projects/{project}/zones/{zone}/reservations");
        self.google(Method::POST, &path, Some(body));
    }

    /// The pools that GKE agreed to make, in order, as they were asked for.
    pub fn pools_asked(&self) -> Vec<Value> {
        let is_it =
            |it: &Call| it.method == "POST" && it.path.ends_with("/nodePools") && it.status == 200;
        self.calls().into_iter().filter(is_it).map(|it| it.request["nodePool"].clone()).collect()
    }

    /// Stores `projects/acme-ml/secrets/iap/versions/1`.
    pub fn store_secret(&self, secret: &str) {
        self.enable("acme-ml", "secretmanager");
        let secrets = "secretmanager/v1/projects/acme-ml/secrets";
        let replicated = json!({"replication": {"automatic": {}}});
        self.google(Method::POST, &format!("{secrets}?secretId=iap"), Some(replicated));
        let payload = json!({"payload": {"data": BASE64_STANDARD.encode(secret)}});
        self.google(Method::POST, &format!("{secrets}/iap:addVersion"), Some(payload));
    }

    #[track_caller]
    pub fn destroy(&self, name: &str) {
        assert_eq!(self.json(&["destroy", name, "--yes", "--delete-data"])["phase"], "destroyed");
    }

    /// Publishes to the request topic, and returns the message's id.
    pub fn publish(&self, attributes: Value, data: impl ToString) -> String {
        let message =
            json!({"attributes": attributes, "data": BASE64_STANDARD.encode(data.to_string())});
        let path = format!("pubsub/v1/{}:publish", self.env["KEELWAY_REQUEST_TOPIC"]);
        let reply = self.google(Method::POST, &path, Some(json!({"messages": [message]})));
        text(&reply["messageIds"][0]).to_owned()
    }

    #[track_caller]
    pub fn deploy(&self, spec: &Value, flags: &[&str]) -> Value {
        let status =
            self.json(&[&["deploy", self.write("spec.json", spec), "--yes"], flags].concat());
        assert_eq!(status["phase"], "ready");
        status
    }

    #[track_caller]
    pub fn assert_no_changes(&self, spec: &Value) {
        self.keelway(&["plan", self.write("spec.json", spec), "--check"]).exits(0);
    }

    /// The status, once `revision` has ended.
    #[track_caller]
    pub fn ended(&self, name: &str, revision: u64) -> Value {
        eventually("the revision to end", || {
            let status = self.keelway(&["status", name, "--output", "json"]).json();
            (status["revision"] == revision && !status["finishedAt"].is_null()).then_some(status)
        })
    }

    /// What exists because someone made it.
    pub fn inventory(&self) -> BTreeSet<String> {
        let all = self.google(Method::GET, "inventory", None);
        let names = all.as_array().unwrap().iter().map(|it| text(it).to_owned());
        names.filter(|name| !NOT_OURS.iter().any(|part| name.contains(part))).collect()
    }

    pub fn has(&self, suffix: &str) -> bool {
        self.inventory().iter().any(|name| name.ends_with(suffix))
    }

    pub fn log_file(&self) -> PathBuf {
        self.path("cloud/requests.jsonl")
    }

    pub fn calls(&self) -> Vec<Call> {
        let log = std::fs::read_to_string(self.log_file()).unwrap();
        let whole = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        whole.map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub fn writes_during(&self, work: impl FnOnce()) -> Vec<Call> {
        let before = self.calls().len();
        work();
        self.calls().into_iter().skip(before).filter(Call::is_write).collect()
    }

    pub fn kube(&self, cluster: &str) -> Kube {
        Kube::new(&self.env["KUBECONFIG"], cluster, &self.env["CLOUDSDK_AUTH_ACCESS_TOKEN"])
    }
}
