//! One look at a long-running operation, whichever API it belongs to.

use google_cloud_compute_v1::model::{Operation as ComputeOperation, operation as compute};
use google_cloud_container_v1::model::{
    Operation as ContainerOperation, StatusCondition, operation as container,
};
use google_cloud_gax::error::{Error, rpc::Code};
use google_cloud_rpc::model::Code as RpcCode;
use http::Method;

use super::fault::PEERING_UNDER_WAY;
use super::shortage::Shortage;
use super::{Api, Fault, FaultClass, Google, OrAbsent, Target};
use crate::record::Operation;

#[derive(Clone, Debug, PartialEq)]
pub enum Running {
    Still,
    /// It goes on, and already reports what is in its way.
    Hindered(String),
    /// Also when Google has forgotten it: the resource itself tells what came of it.
    Finished,
    Failed(Fault),
}

impl Target {
    /// None if its name does not say whose it is.
    pub fn of_operation(operation: &Operation) -> Option<Self> {
        let in_path =
            |name: &str| Some(name.strip_prefix("projects/")?.split('/').next()?.to_owned());
        let (api, project, name) = match operation {
            Operation::Compute { project, name, .. }
            | Operation::ComputeZonal { project, name, .. } => {
                (Api::Compute, project.clone(), name)
            }
            Operation::Container { name } => (Api::Container, in_path(name)?, name),
            Operation::Standard { api, name } => (*api, in_path(name)?, name),
        };
        Some(Self { project, api: Some(api), resource: name.clone() })
    }
}

impl Google {
    /// None if its API has no such call, or the call failed.
    pub async fn wait(&self, operation: &Operation) -> Result<Option<Running>, Fault> {
        let reply = match operation {
            Operation::Compute { project, region: None, name } => {
                let wait = self.global_operations().await?.wait().set_project(project);
                wait.set_operation(name).send().await
            }
            Operation::Compute { project, region: Some(region), name } => {
                let wait = self.region_operations().await?.wait().set_project(project);
                wait.set_region(region).set_operation(name).send().await
            }
            _ => return Ok(None),
        };
        // Compute holds the call for longer than the client does.
        let unanswered = |error: Error| error.is_timeout().then_some(Running::Still);
        Ok(reply.map(of_compute).map_or_else(unanswered, Some))
    }

    pub async fn poll(&self, operation: &Operation) -> Result<Running, Fault> {
        let state = match operation {
            Operation::Compute { project, region: None, name } => {
                let get = self.global_operations().await?.get().set_project(project);
                get.set_operation(name).send().await.map(of_compute)
            }
            Operation::Compute { project, region: Some(region), name } => {
                let get = self.region_operations().await?.get().set_project(project);
                get.set_region(region).set_operation(name).send().await.map(of_compute)
            }
            Operation::ComputeZonal { project, zone, name } => {
                let get = self.zone_operations().await?.get().set_project(project);
                get.set_zone(zone).set_operation(name).send().await.map(of_compute)
            }
            Operation::Container { name } => self
                .container()
                .await?
                .get_operation()
                .set_name(name)
                .send()
                .await
                .map(of_container),
            Operation::Standard { api, name } => {
                let reply = self.rest(*api, Method::GET, &format!("v1/{name}"), None).await;
                return Ok(reply.or_absent()?.map_or(Running::Finished, of_standard));
            }
        };
        Ok(state.or_absent()?.unwrap_or(Running::Finished))
    }
}

fn of_standard(operation: google_cloud_longrunning::model::Operation) -> Running {
    match operation.error() {
        Some(status) => Running::Failed(status.as_ref().into()),
        None if operation.done => Running::Finished,
        None => Running::Still,
    }
}

fn of_compute(operation: ComputeOperation) -> Running {
    if operation.status != Some(compute::Status::Done) {
        return Running::Still;
    }
    let Some(error) = operation.error else { return Running::Finished };
    let lines = error.errors.into_iter().map(|item| {
        format!("{}: {}", item.code.unwrap_or_default(), item.message.unwrap_or_default())
    });
    let http = operation.http_error_status_code.and_then(|code| code.try_into().ok());
    Running::Failed(Fault::from_google(Code::Unknown, http, &lines.collect::<Vec<_>>().join("; ")))
}

// Some causes are still reported only in the deprecated fields.
#[allow(deprecated)]
fn of_container(operation: ContainerOperation) -> Running {
    let conditions = [&operation.cluster_conditions[..], &operation.nodepool_conditions].concat();
    if operation.status != container::Status::Done {
        let reason = with_conditions(&operation.status_message, &conditions);
        return match Shortage::named_in(&reason) {
            Some(shortage) => Running::Hindered(format!("{shortage}, and GKE is still trying")),
            None => Running::Still,
        };
    }
    let (code, message) = match &operation.error {
        Some(status) => (Code::from(status.code), &status.message),
        None if operation.status_message.is_empty() => return Running::Finished,
        None => (Code::Unknown, &operation.status_message),
    };
    let reason = with_conditions(message, &conditions);
    let is_exhausted = code == Code::ResourceExhausted
        || conditions
            .iter()
            .any(|condition| condition.canonical_code == RpcCode::ResourceExhausted);
    let is_on_pool = operation.target_link.contains("/nodePools/")
        || operation.operation_type == container::Type::CreateNodePool;
    if is_exhausted && is_on_pool && Fault::from_words(&reason).is_none() {
        return Running::Failed(Fault::new(FaultClass::Stockout, reason));
    }
    let fault = Fault::from_google(code, None, &reason);
    // GKE has already retried for many minutes, so its verdict is not a passing hiccup.
    if matches!(fault.class, FaultClass::Transient | FaultClass::Busy)
        && !reason.to_lowercase().contains(PEERING_UNDER_WAY)
    {
        let remedy = "deal with what the reason names, then run the command again";
        return Running::Failed(Fault::new(FaultClass::Invalid, reason).with_remedy(remedy));
    }
    Running::Failed(fault)
}

/// GKE's message, with what only its conditions say. Their codes come first, as a long text is cut.
pub fn with_conditions(message: &str, conditions: &[StatusCondition]) -> String {
    let mut text = message.to_owned();
    for condition in conditions {
        if !text.contains(&condition.message) {
            let separator = if text.is_empty() { "" } else { "; " };
            text = format!("{text}{separator}{}", condition.message);
        }
        // Only the deprecated code tells a stockout from a lack of quota.
        #[allow(deprecated)]
        let code = condition.code.name().filter(|name| *name != "UNKNOWN" && !text.contains(name));
        if let Some(code) = code {
            text = format!("[{code}] {text}");
        }
    }
    text
}
