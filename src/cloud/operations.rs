//! One look at a long-running operation, whichever API it belongs to.

use google_cloud_compute_v1::model::{Operation as ComputeOperation, operation as compute};
use google_cloud_container_v1::model::{Operation as ContainerOperation, operation as container};
use google_cloud_gax::error::rpc::Code;
use http::Method;

use super::{Api, Fault, FaultClass, Google, OrAbsent, Target};
use crate::record::Operation;

#[derive(Clone, Debug, PartialEq)]
pub enum Running {
    Still,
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
            Operation::Filestore { name } => (Api::File, in_path(name)?, name),
            Operation::ArtifactRegistry { name } => (Api::ArtifactRegistry, in_path(name)?, name),
            _ => return None,
        };
        Some(Self { project, api: Some(api), resource: name.clone() })
    }
}

impl Google {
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
            Operation::Filestore { name } => {
                self.filestore().await?.get_operation().set_name(name).send().await.map(of_standard)
            }
            Operation::ArtifactRegistry { name } => self
                .registries()
                .await?
                .get_operation()
                .set_name(name)
                .send()
                .await
                .map(of_standard),
            Operation::ServiceNetworking { name } => {
                let path = format!("v1/{name}");
                let reply = self.rest(Api::ServiceNetworking, Method::GET, &path, None).await;
                return Ok(reply.or_absent()?.map_or(Running::Finished, of_standard));
            }
            Operation::ServiceUsage { name } => {
                self.services().await?.get_operation().set_name(name).send().await.map(of_standard)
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
    let lines = error
        .errors
        .into_iter()
        .map(|it| format!("{}: {}", it.code.unwrap_or_default(), it.message.unwrap_or_default()));
    let http = operation.http_error_status_code.and_then(|code| code.try_into().ok());
    Running::Failed(Fault::from_google(Code::Unknown, http, &lines.collect::<Vec<_>>().join("; ")))
}

fn of_container(operation: ContainerOperation) -> Running {
    // Some failures are still reported only in the deprecated field.
    #[allow(deprecated)]
    let message = &operation.status_message;
    let mut fault = match &operation.error {
        _ if operation.status != container::Status::Done => return Running::Still,
        Some(status) => Fault::from(status),
        None if message.is_empty() => return Running::Finished,
        None => Fault::from_google(Code::Unknown, None, message),
    };
    // GKE has already retried for many minutes, so its verdict is not a passing hiccup.
    if matches!(fault.class, FaultClass::Transient | FaultClass::Busy) {
        fault.class = FaultClass::Invalid;
        fault = fault.with_remedy("deal with what the reason names, then run the command again");
    }
    Running::Failed(fault)
}
