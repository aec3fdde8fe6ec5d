//! What each kind of resource implements.

use std::time::Duration;

use async_trait::async_trait;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Change, Context, Declaration, ObservedState, Permissions, Started};
use crate::cloud::{Api, Fault, FaultClass};
use crate::record::{Operation, ResourceId};

pub type Found<Live> = Result<Option<(Live, ObservedState)>, Fault>;

/// Implemented by a resource's address. Records store that address, so its JSON must stay readable.
#[async_trait]
pub trait Kind: Serialize + DeserializeOwned + Send + Sync + 'static {
    /// Names this definition in a record, so it can never be renamed.
    const KIND: &'static str;
    /// All that its calls may need. `infra/target/permissions.txt` is made from these.
    const PERMISSIONS: Permissions;
    /// Its creation or deletion seldom ends sooner, so until then it is polled rarely.
    const LEAST_TIME: Duration = Duration::ZERO;
    type Config: Serialize + DeserializeOwned + Send + Sync;
    type Live: Send + Sync + 'static;

    fn id(&self) -> ResourceId;

    /// Gives its API and project, a permission and a role for preflight to check, and what it
    /// bills. `config` is none for one that is borrowed.
    fn declare(&self, config: Option<&Self::Config>) -> Declaration;

    /// The same for resources that share their calls, so that they are retried as one.
    fn retried_with(&self) -> Value {
        json!(self)
    }

    /// Reads it, with its owner's mark and a `cloud_id`, by which kept data is known again. Only a
    /// 404 means that it is absent. `config` only tells how closely to look.
    async fn observe(&self, cx: &Context, config: Option<&Self::Config>) -> Found<Self::Live>;

    /// Compares only what Keelway sets: a server's default is never a difference.
    fn diff(&self, _cx: &Context, _want: &Self::Config, _live: &Self::Live) -> Vec<Change> {
        Vec::new()
    }

    /// Puts the owner's mark on it in the same call. Like `update` and `delete`, it returns the
    /// operation without waiting for it, and must be safe to repeat.
    ///
    /// Left out for what only a controller in the cluster makes.
    async fn create(&self, _cx: &Context, _want: &Self::Config) -> Started {
        Err(self.cannot("made except by its cluster"))
    }

    /// Makes at least one of the in-place changes, and is called again for the rest.
    async fn update(&self, _cx: &Context, _want: &Self::Config, _live: &Self::Live) -> Started {
        Err(self.cannot("changed in place"))
    }

    async fn delete(&self, _cx: &Context, _live: &Self::Live) -> Started {
        Err(self.cannot("deleted"))
    }

    async fn release(&self, _cx: &Context, _live: &Self::Live) -> Started {
        Err(self.cannot("shared"))
    }

    fn cannot(&self, be: &str) -> Fault {
        Fault::new(FaultClass::Invalid, format!("{} cannot be {be}", self.id()))
            .with_remedy("this is a fault in Keelway; please report it")
    }
}

/// An operation that is done at once may have a placeholder name that cannot be polled.
pub fn standard(operation: google_cloud_longrunning::model::Operation, api: Api) -> Started {
    match operation.error() {
        Some(status) => Err(status.as_ref().into()),
        None => Ok((!operation.done).then_some(Operation::Standard { api, name: operation.name })),
    }
}
