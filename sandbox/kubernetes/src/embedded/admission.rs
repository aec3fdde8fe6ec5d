//! The admission plugins that GKE runs, and calls to configured webhooks.

use serde_json::{Value, json};

use super::Server;
use super::kinds::Target;
use crate::error::{ApiResult, Reason};
use crate::object::Object;
use crate::quantity;
use crate::resource::{
    MUTATING_WEBHOOKS, NAMESPACES, SERVICE_ACCOUNTS, STORAGE_CLASSES, VALIDATING_WEBHOOKS,
};
use crate::selector::Selector;
use crate::webhooks::{Operator, kueue};

#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    Mutating,
    Validating,
}

impl Server {
    pub(super) fn run_plugins(
        &self,
        target: &Target,
        old: Option<&Value>,
        new: &mut Value,
    ) -> ApiResult<()> {
        let forbid = |cause: String| {
            Err(target.refuse(Reason::Forbidden, &format!(" is forbidden: {cause}")))
        };
        let namespace = &target.namespace;
        if old.is_none() && target.kind.namespaced {
            match self.store.find(NAMESPACES, "", namespace) {
                None => {
                    return Err(
                        Reason::NotFound.because(format!("namespaces {namespace:?} not found"))
                    );
                }
                Some(found) if found.deleting() => {
                    return forbid(format!(
                        "unable to create new content in namespace {namespace} because it is being terminated"
                    ));
                }
                Some(_) => {}
            }
        }
        match (target.kind.collection.as_str(), old) {
            (_, None) if target.kind.definition.as_ref().is_some_and(|crd| crd.deleting()) => {
                return forbid(
                    "create not allowed while custom resource definition is terminating".into(),
                );
            }
            ("pods", None) => {
                let account = new.text("/spec/serviceAccountName");
                if self.store.find(SERVICE_ACCOUNTS, namespace, account).is_none() {
                    return forbid(format!(
                        "error looking up service account {namespace}/{account}: serviceaccount {account:?} not found"
                    ));
                }
                tolerate_extended_resources(new);
            }
            ("persistentvolumes", None) => protect(new, "kubernetes.io/pv-protection"),
            ("persistentvolumeclaims", None) => {
                protect(new, "kubernetes.io/pvc-protection");
                let mut classes = self.store.all(&STORAGE_CLASSES.collection());
                if let Some(class) = classes.find(|each| {
                    each.annotation("storageclass.kubernetes.io/is-default-class") == Some("true")
                }) {
                    new.default_to("/spec/storageClassName", class.name());
                }
            }
            ("persistentvolumeclaims", Some(old)) => {
                if let Some(class) = old.pointer("/spec/storageClassName") {
                    new.default_to("/spec/storageClassName", class.clone());
                }
                let size =
                    |claim: &Value| quantity::amount(claim.at("/spec/resources/requests/storage"));
                let class =
                    self.store.find(STORAGE_CLASSES, "", old.text("/spec/storageClassName"));
                if size(new) > size(old)
                    && class.is_none_or(|class| class["allowVolumeExpansion"] != true)
                {
                    return forbid("only dynamically provisioned pvc can be resized and the storageclass that provisions the pvc must support resize".into());
                }
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn call_webhooks(
        &self,
        phase: Phase,
        target: &Target,
        old: Option<&Value>,
        new: &mut Value,
    ) -> ApiResult<()> {
        let configurations = match phase {
            Phase::Mutating => MUTATING_WEBHOOKS,
            Phase::Validating => VALIDATING_WEBHOOKS,
        };
        let operation = if old.is_some() { "UPDATE" } else { "CREATE" };
        for webhook in
            self.store.all(&configurations.collection()).flat_map(|each| each.items("/webhooks"))
        {
            if !self.concerns(webhook, target, operation, new) {
                continue;
            }
            let name = &webhook["name"];
            match (self.reach(&webhook["clientConfig"]), self.webhooks.release(Operator::Kueue)) {
                (Err(error), _) if webhook["failurePolicy"] != "Ignore" => {
                    return Err(Reason::InternalError.because(format!("Internal error occurred: failed calling webhook {name}: failed to call webhook: {error}")));
                }
                (Ok(()), Some(_)) if phase == Phase::Mutating => {
                    kueue::mutate(new, &target.namespace, &self.webhooks)
                }
                (Ok(()), Some(release)) => kueue::validate(new, release).map_err(|problems| {
                    Reason::Forbidden
                        .because(format!("admission webhook {name} denied the request: {problems}"))
                })?,
                _ => {}
            }
        }
        Ok(())
    }

    /// Whether something answers for the `service` of a webhook's client configuration or an APIService's spec.
    pub(super) fn reach(&self, client: &Value) -> Result<(), String> {
        let [namespace, name, path] = ["/service/namespace", "/service/name", "/service/path"]
            .map(|field| client.text(field));
        if self.webhooks.answers_for(namespace, name) {
            return Ok(());
        }
        Err(format!(
            "Post \"https://{name}.{namespace}.svc:443{path}?timeout=10s\": no endpoints available for service {name:?}"
        ))
    }

    /// Versions are not compared, since a webhook also sees the equivalent ones.
    fn concerns(&self, webhook: &Value, target: &Target, operation: &str, object: &Value) -> bool {
        let wanted = [
            ("/apiGroups", target.kind.group.as_str()),
            ("/resources", &target.kind.plural),
            ("/operations", operation),
        ];
        let covers = |rule: &Value| {
            wanted.iter().all(|(list, item)| rule.lists(list, item) || rule.lists(list, "*"))
        };
        webhook.items("/rules").iter().any(covers)
            && Selector::of(&webhook["objectSelector"]).matches_labels(object)
            && self.store.find(NAMESPACES, "", &target.namespace).is_none_or(|namespace| {
                Selector::of(&webhook["namespaceSelector"]).matches_labels(namespace)
            })
    }
}

fn protect(object: &mut Value, finalizer: &str) {
    if !object.lists("/metadata/finalizers", finalizer) {
        object.push("/metadata/finalizers", finalizer.into());
    }
}

/// Lets a pod that asks for GPUs onto the nodes tainted for them.
fn tolerate_extended_resources(pod: &mut Value) {
    let limits = pod
        .items("/spec/containers")
        .iter()
        .flat_map(|container| container.entries("/resources/limits"));
    let extended: Vec<_> =
        limits.map(|(name, _)| name.clone()).filter(|name| name.contains('/')).collect();
    for key in extended {
        let toleration = json!({"key": key, "operator": "Exists", "effect": "NoSchedule"});
        if !pod.items("/spec/tolerations").contains(&toleration) {
            pod.push("/spec/tolerations", toleration);
        }
    }
}
