//! Rules for users' own Kubernetes objects. No message quotes a Secret's value.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::common::{each, unique};
use super::names::{KUBERNETES_NAME, Shape};
use crate::spec::findings::Findings;
use crate::spec::{Manifest, SECRET_FIELDS, Spec, path};

static API_VERSION: Shape = Shape::new(
    "an API version",
    r"^([a-z0-9][-.a-z0-9]{0,252}/)?v[0-9][a-z0-9]{0,30}$",
    "write one such as v1 or apps/v1",
);
static KIND: Shape =
    Shape::new("a kind", "^[A-Z][A-Za-z0-9]{0,62}$", "write one such as ConfigMap");
static NAME: Shape = Shape::new(
    "an object's name",
    "^[A-Za-z0-9][-.:_A-Za-z0-9]{0,252}$",
    "use up to 253 letters, digits, `-` and `.`",
);

const TTL: &str = "ttlSecondsAfterFinished";
/// Of other kinds, only the cluster can tell.
const NAMESPACED: &str = "configmap persistentvolumeclaim pod secret service serviceaccount \
    daemonset.apps deployment.apps statefulset.apps cronjob.batch job.batch networkpolicy.networking.k8s.io \
    role.rbac.authorization.k8s.io rolebinding.rbac.authorization.k8s.io";

pub fn check(spec: &Spec, findings: &mut Findings) {
    let paths = Vec::from_iter(spec.manifests.iter().map(Manifest::path));
    unique(each("manifests", &paths).map(|(at, path)| (at, path.as_str())), findings);
    for (at, manifest) in each("manifests", &spec.manifests) {
        identity(spec, &at, manifest, findings);
        marks(&at, manifest, findings);
        if manifest.0["spec"].get(TTL).is_some() {
            let cause = "once it had removed itself, each deploy would run it again";
            let remedy = "remove this, or start the job with `keelway run`";
            findings.report(&path::key(&path::key(&at, "spec"), TTL), cause, remedy);
        }
        if manifest.is_secret() {
            secret(&at, manifest, findings);
        }
    }
}

fn identity(spec: &Spec, at: &str, manifest: &Manifest, findings: &mut Findings) {
    let metadata = path::key(at, "metadata");
    let parts = [
        (path::key(at, "apiVersion"), manifest.text("/apiVersion"), &API_VERSION),
        (path::key(at, "kind"), manifest.text("/kind"), &KIND),
        (path::key(&metadata, "name"), manifest.text("/metadata/name"), &NAME),
    ];
    for (at, text, shape) in parts {
        match text {
            Some(text) => drop(shape.check(&at, text, findings)),
            None => {
                findings.report(&at, "an object needs this, as text", "add it, or put it in quotes")
            }
        }
    }
    let (at, kind) = (path::key(&metadata, "namespace"), manifest.full_kind());
    if let Some(namespace) = manifest.namespace() {
        KUBERNETES_NAME.check(&at, namespace, findings);
    } else if NAMESPACED.split_whitespace().any(|known| known == kind) {
        let remedy = format!("add `namespace`; the workspace's is {}", spec.namespace());
        findings.report(&at, format!("a {} lives in a namespace", manifest.kind()), remedy);
    }
}

fn marks(at: &str, manifest: &Manifest, findings: &mut Findings) {
    for field in ["labels", "annotations"] {
        let at = path::key(&path::key(at, "metadata"), field);
        for (key, _) in texts(&at, &manifest.0["metadata"][field], findings) {
            if key.starts_with("keelway-") {
                findings.report(
                    &path::key(&at, key),
                    "keys that start with `keelway-` are reserved",
                    "remove it",
                );
            }
        }
    }
}

fn secret(at: &str, manifest: &Manifest, findings: &mut Findings) {
    for field in SECRET_FIELDS {
        let at = path::key(at, field);
        for (key, value) in texts(&at, &manifest.0[field], findings) {
            if field == "data" && BASE64_STANDARD.decode(value.replace('\n', "")).is_err() {
                findings.report(
                    &path::key(&at, key),
                    "this is not base64",
                    "encode it, or move it to `stringData`",
                );
            }
        }
    }
}

/// The entries of a mapping that may hold only text.
fn texts<'a>(at: &str, mapping: &'a Value, findings: &mut Findings) -> Vec<(&'a str, &'a str)> {
    if !mapping.is_object() && !mapping.is_null() {
        findings.report(at, "this is not a mapping", "write `key: value` pairs");
    }
    let mut found = Vec::new();
    for (key, value) in mapping.as_object().into_iter().flatten() {
        match value.as_str() {
            Some(text) => found.push((key.as_str(), text)),
            None => findings.report(
                &path::key(at, key),
                "Kubernetes takes only text here",
                "put it in quotes",
            ),
        }
    }
    found
}
