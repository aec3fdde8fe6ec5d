//! What sets Kueue apart from other operators.

use async_trait::async_trait;
use serde_json::{Value, json};

use super::kueue::{API_VERSIONS, CONTROLLER, NAMESPACE, is_gated};
use super::kueue_allow_list::ALLOW_LIST;
use super::manifest::{FIELD_MANAGER, items};
use super::operator::{Operator, Product};
use super::user_workloads;
use crate::cloud::{Collection, Fault, FaultClass, Kube, OrAbsent};
use crate::resources::Health;
use crate::resources::bundles::AllowList;

const POD_FINALIZER: &str = "kueue.x-k8s.io/managed";

pub type Kueue = Operator<KueueProduct>;

pub struct KueueProduct;

#[async_trait]
impl Product for KueueProduct {
    const NAME: &'static str = "kueue";
    const NAMESPACE: &'static str = NAMESPACE;
    const CONTROLLER: &'static str = CONTROLLER;
    const API_VERSIONS: &'static [&'static str] = API_VERSIONS;
    const MAIN_KIND: &'static str = "ClusterQueue";
    const ALLOW_LIST: Option<&'static AllowList> = Some(&ALLOW_LIST);

    /// A Deployment that is available does not prove that the webhook answers; a dry run does.
    async fn probe(kube: &Kube, api_version: &str) -> Result<Health, Fault> {
        let queue = json!({
            "apiVersion": api_version,
            "kind": "ClusterQueue",
            "metadata": {"name": "keelway-probe"},
            "spec": {},
        });
        match kube.rehearse_apply(FIELD_MANAGER, &queue).await {
            Ok(()) => Ok(Health::Ready),
            Err(fault) if matches!(fault.class, FaultClass::Transient | FaultClass::NotFound) => {
                Ok(Health::Starting("its webhook does not answer yet".to_owned()))
            }
            Err(fault) => Err(fault),
        }
    }

    /// The workloads' finalizers would keep their CRD half deleted for good.
    async fn free_objects(kube: &Kube) -> Result<(), Fault> {
        let Some(api_version) = kube.served(API_VERSIONS).await? else { return Ok(()) };
        let patch = json!({"metadata": {"finalizers": null}});
        for workload in user_workloads::list(kube, api_version, "Workload", None).await? {
            let (collection, name) = Collection::of(&workload);
            kube.merge(&collection, name, &patch).await.or_absent()?;
        }
        // Nor could the pods that it queued be deleted, or those that it holds ever start.
        let is_queued =
            |pod: &Value| items(pod, "/metadata/finalizers").any(|name| name == POD_FINALIZER);
        for pod in kube.list_where(&Collection::new("v1", "Pod", None), is_queued).await? {
            let pods = Collection::new("v1", "Pod", Some(user_workloads::namespace(&pod)));
            let others = Value::from_iter(
                items(&pod, "/metadata/finalizers").filter(|name| *name != POD_FINALIZER).cloned(),
            );
            let patch = json!({"metadata": {"finalizers": others}});
            kube.merge(&pods, user_workloads::name(&pod), &patch).await.or_absent()?;
            if is_gated(&pod) {
                kube.delete(&pods, &pod).await?;
            }
        }
        Ok(())
    }
}
