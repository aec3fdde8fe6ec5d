//! The kinds that the server knows: built in, or from an established CRD.

use std::sync::{Arc, LazyLock};

use serde_json::Value;

use super::Server;
use crate::backend::Part;
use crate::error::{ApiError, ApiResult, Reason};
use crate::object::Object;
use crate::resource::{CRDS, api_version, collection};
use crate::webhooks::kueue;

/// Group (`-` for the core one), kind, plural, scope, whether it has a status, and short names.
const BUILT_IN: &str = "\
- ConfigMap configmaps namespaced - cm
- Event events namespaced - ev
- LimitRange limitranges namespaced - limits
- Namespace namespaces cluster status ns
- Node nodes cluster status no
- PersistentVolume persistentvolumes cluster status pv
- PersistentVolumeClaim persistentvolumeclaims namespaced status pvc
- Pod pods namespaced status po
- ResourceQuota resourcequotas namespaced status quota
- Secret secrets namespaced -
- Service services namespaced status svc
- ServiceAccount serviceaccounts namespaced - sa
admissionregistration.k8s.io MutatingWebhookConfiguration mutatingwebhookconfigurations cluster -
admissionregistration.k8s.io ValidatingAdmissionPolicy validatingadmissionpolicies cluster status
admissionregistration.k8s.io ValidatingAdmissionPolicyBinding validatingadmissionpolicybindings cluster -
admissionregistration.k8s.io ValidatingWebhookConfiguration validatingwebhookconfigurations cluster -
apiextensions.k8s.io CustomResourceDefinition customresourcedefinitions cluster status crd crds
apiregistration.k8s.io APIService apiservices cluster status
apps DaemonSet daemonsets namespaced status ds
apps Deployment deployments namespaced status deploy
apps StatefulSet statefulsets namespaced status sts
batch Job jobs namespaced status
coordination.k8s.io Lease leases namespaced -
networking.k8s.io Ingress ingresses namespaced status ing
networking.k8s.io NetworkPolicy networkpolicies namespaced - netpol
policy PodDisruptionBudget poddisruptionbudgets namespaced status pdb
rbac.authorization.k8s.io ClusterRole clusterroles cluster -
rbac.authorization.k8s.io ClusterRoleBinding clusterrolebindings cluster -
rbac.authorization.k8s.io Role roles namespaced -
rbac.authorization.k8s.io RoleBinding rolebindings namespaced -
scheduling.k8s.io PriorityClass priorityclasses cluster - pc
storage.k8s.io CSIDriver csidrivers cluster -
storage.k8s.io StorageClass storageclasses cluster - sc";

static KINDS: LazyLock<Vec<Arc<Kind>>> =
    LazyLock::new(|| BUILT_IN.lines().filter_map(Kind::built_in).map(Arc::new).collect());

pub struct Kind {
    pub group: String,
    pub name: String,
    pub plural: String,
    pub collection: String,
    pub short_names: Vec<String>,
    pub versions: Vec<String>,
    pub stored_version: String,
    pub namespaced: bool,
    pub has_status: bool,
    pub definition: Option<Arc<Value>>,
}

impl Kind {
    fn built_in(line: &str) -> Option<Self> {
        let words: Vec<_> = line.split(' ').collect();
        let [group, name, plural, scope, status, short_names @ ..] = words.as_slice() else {
            return None;
        };
        let group = group.trim_start_matches('-');
        Some(Self {
            group: group.to_owned(),
            name: name.to_string(),
            plural: plural.to_string(),
            collection: collection(group, plural),
            short_names: short_names.iter().map(ToString::to_string).collect(),
            versions: vec!["v1".to_owned()],
            stored_version: "v1".to_owned(),
            namespaced: *scope == "namespaced",
            has_status: *status == "status",
            definition: None,
        })
    }

    fn custom(crd: &Arc<Value>) -> Option<Arc<Self>> {
        let versions = crd.items("/spec/versions");
        let stored = versions
            .iter()
            .find(|each| each["storage"] == true)
            .filter(|_| crd.holds("Established"))?;
        let served = versions.iter().filter(|each| each["served"] == true);
        Some(Arc::new(Self {
            group: crd.text("/spec/group").to_owned(),
            name: crd.text("/spec/names/kind").to_owned(),
            plural: crd.text("/spec/names/plural").to_owned(),
            collection: crd.name().to_owned(),
            short_names: crd
                .items("/spec/names/shortNames")
                .iter()
                .map(|each| each.text("").to_owned())
                .collect(),
            versions: served.map(|each| each.text("/name").to_owned()).collect(),
            stored_version: stored.text("/name").to_owned(),
            namespaced: crd.text("/spec/scope") == "Namespaced",
            has_status: !stored.at("/subresources/status").is_null(),
            definition: Some(crd.clone()),
        }))
    }

    pub fn schema(&self, version: &str) -> Option<&Value> {
        let versions = self.definition.as_ref()?.items("/spec/versions");
        versions.iter().find(|each| each["name"] == version)?.pointer("/schema/openAPIV3Schema")
    }
}

/// What a request is about. An empty namespace or name means all.
#[derive(Clone)]
pub struct Target {
    pub kind: Arc<Kind>,
    pub version: String,
    pub namespace: String,
    pub name: String,
    pub part: Part,
}

impl Target {
    pub fn api_version(&self) -> String {
        api_version(&self.kind.group, &self.version)
    }

    /// An error that begins as the API server's do: `pods "name" ...`.
    pub fn refuse(&self, reason: Reason, rest: &str) -> ApiError {
        let lead =
            if reason == Reason::Conflict { "Operation cannot be fulfilled on " } else { "" };
        reason.because(format!("{lead}{} {:?}{rest}", self.kind.collection, self.name))
    }
}

impl Server {
    pub(super) fn kinds(&self) -> impl Iterator<Item = Arc<Kind>> {
        KINDS.iter().cloned().chain(self.store.all(&CRDS.collection()).filter_map(Kind::custom))
    }

    pub(super) fn target(&self, group: &str, version: &str, plural: &str) -> ApiResult<Target> {
        let collection = collection(group, plural);
        let built_in = KINDS.iter().find(|kind| kind.collection == collection).cloned();
        let kind = built_in.or_else(|| Kind::custom(self.store.find(CRDS, "", &collection)?));
        let kind = kind
            .filter(|kind| kind.versions.iter().any(|each| each == version))
            .ok_or_else(ApiError::no_route)?;
        Ok(Target {
            kind,
            version: version.to_owned(),
            namespace: String::new(),
            name: String::new(),
            part: Part::Object,
        })
    }

    pub(super) fn convert(
        &self,
        kind: &Kind,
        object: &Arc<Value>,
        version: &str,
    ) -> ApiResult<Arc<Value>> {
        let wanted = api_version(&kind.group, version);
        let Some(crd) = kind.definition.as_ref().filter(|_| object["apiVersion"] != wanted) else {
            return Ok(object.clone());
        };
        let mut converted = Value::clone(object);
        if crd.text("/spec/conversion/strategy") == "Webhook" {
            self.reach(crd.at("/spec/conversion/webhook/clientConfig")).map_err(|error| {
                let from = object.text("/apiVersion");
                Reason::InternalError.because(format!(
                    "conversion webhook for {from}, Kind={} failed: {error}",
                    kind.name
                ))
            })?;
            kueue::convert(&mut converted, &wanted);
        }
        *converted.member("apiVersion") = wanted.into();
        Ok(Arc::new(converted))
    }
}
