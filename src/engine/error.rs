//! Why the engine could not handle something, or would not.

use crate::cloud::Fault;
use crate::record::{Failure, Key, ResourceId, Stage, Uid};
use crate::store::StoreError;

/// A delivery fails only when the store or the bus does. Everything else goes into the record.
#[derive(Debug, thiserror::Error)]
pub enum EngineError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("a call to Google failed: {0}")]
    Cloud(#[from] Fault),
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(transparent)]
    NotThisStage(#[from] StepRefusal),
}

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error(
        "there is no deployment {0}\n  remedy: `keelway list` shows those that this state holds"
    )]
    Unknown(Key),
    #[error("{0} has deletionProtection\n  remedy: deploy it with deletionProtection: false first")]
    Protected(Key),
    #[error(
        "{0} is being destroyed\n  remedy: let that finish (`keelway destroy` carries it on), then deploy"
    )]
    BeingDestroyed(Key),
    #[error(
        "the deployment is at revision {actual}, not {expected}\n  remedy: plan again and review what changed"
    )]
    OtherRevision { expected: u64, actual: u64 },
    #[error(
        "the deployment's uid is {actual}, not {expected}\n  remedy: check that it is the one you mean"
    )]
    OtherUid { expected: Uid, actual: Uid },
    #[error(
        "the plan is no longer the one that was reviewed, so nothing was changed\n  remedy: plan again, review it, and give its digest"
    )]
    OtherPlan,
    #[error(
        "nothing that the spec names bears the mark of {0}\n  remedy: check its name, project and location; if it is gone, there is nothing to recover"
    )]
    NoMarks(Key),
    #[error("this request's id was used for a different request\n  remedy: send it with a new id")]
    IdReused,
    #[error(
        "a later request came first\n  remedy: if this is still what you want, send it again with a new id"
    )]
    Overtaken,
    #[error(
        "{0} exists, and was not made through this object\n  remedy: choose another name, or destroy it first"
    )]
    NotThisObject(Key),
    #[error(
        "the spec has `expiry`, and no process would be running to destroy it on time\n  remedy: hand it to the service with --topic, or remove `expiry`"
    )]
    NothingToExpireIt,
    #[error(
        "{0} does not expire\n  remedy: only a deployment with `expiry` and without deletionProtection can be extended, until its destroy begins"
    )]
    DoesNotExpire(Key),
    #[error(
        "a destroy needs no consent for {0}\n  remedy: name only a peering; to delete data, use --delete-data"
    )]
    NeedsNoConsent(ResourceId),
    #[error("{}", .0.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"))]
    Losses(Vec<Failure>),
}

#[derive(Debug, thiserror::Error)]
pub enum StepRefusal {
    #[error("no run of stages has begun for {0}\n  remedy: run `keelway stage apis` first")]
    NotBegun(Key),
    #[error(
        "{0} was taken over by a later request\n  remedy: see `keelway status`, or start again with `keelway stage apis`"
    )]
    TakenOver(Key),
    #[error(
        "this is not the spec that stage apis admitted\n  remedy: give every stage the same file, or start again with `keelway stage apis`"
    )]
    OtherSpec,
    #[error(
        "stage apis was not given this consent\n  remedy: start again, and give it to `keelway stage apis`"
    )]
    LateConsent,
    #[error(
        "stage {stage} needs these to be done first: {missing}\n  remedy: run them, in that order"
    )]
    Missing { stage: Stage, missing: String },
    #[error(
        "stage {0} failed earlier in this run, as `keelway status` shows\n  remedy: start again with `keelway stage apis`"
    )]
    FailedEarlier(Stage),
}
