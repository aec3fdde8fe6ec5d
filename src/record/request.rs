//! Requests to deploy, destroy or extend, and what became of them.

use std::collections::BTreeSet;

use derive_more::Display;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Check, Driver, Key, ResourceId, Uid};
use crate::clock::Time;
use crate::spec::{Name, ProjectId, Span, Spec};

/// The CloudEvent's id, or the Pub/Sub message's for a plain spec.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display)]
pub struct RequestId(pub String);

#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    pub id: RequestId,
    /// The CloudEvent's. An id is unique only within its source.
    pub source: String,
    /// Who sent it, where more is known than its source.
    pub sender: Option<String>,
    pub origin: Origin,
    pub driver: Driver,
    pub body: RequestBody,
}

impl Request {
    pub const COMMAND_SOURCE: &str = "//keelway/cli";

    pub fn of_command(id: RequestId, driver: Driver, body: RequestBody) -> Self {
        let source = Self::COMMAND_SOURCE.to_owned();
        Self { id, source, sender: None, origin: Origin::Command, driver, body }
    }

    /// One that the service makes of itself, for its expiry or its sweep.
    pub fn of_service(id: RequestId, part: &str, driver: Driver, body: RequestBody) -> Self {
        Self { sender: Some(format!("//keelway/{part}")), ..Self::of_command(id, driver, body) }
    }
}

/// How a request came, which tells whether a later one has overtaken it.
#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    Command,
    Message {
        sent_at: Option<Time>,
    },
    /// `after` was the record's last request before the object was read. Generations have no
    /// order, so only that shows the reading to be the newer of the two.
    Object {
        object: IntakeObject,
        after: Option<RequestId>,
    },
}

/// The object in the intake bucket that a deployment lives and dies with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct IntakeObject {
    pub url: String,
    /// None once it is deleted.
    pub generation: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum RequestBody {
    Deploy {
        spec: Box<Spec>,
        consent: Consent,
        expect_revision: Option<u64>,
    },
    Destroy {
        key: Key,
        delete_data: bool,
        #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
        allow_delete: BTreeSet<ResourceId>,
        expect_uid: Option<Uid>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        expect_revision: Option<u64>,
    },
    /// It only moves the expiry, and starts no revision.
    Extend {
        key: Key,
        by: Span,
        expect_uid: Option<Uid>,
    },
}

impl RequestBody {
    pub fn key(&self) -> Key {
        match self {
            Self::Deploy { spec, .. } => Key::of(spec),
            Self::Destroy { key, .. } | Self::Extend { key, .. } => key.clone(),
        }
    }

    /// The intent and the spec of the revision that it makes, if it makes one.
    pub fn revision_over(&self, applied: &Spec) -> Option<(Intent, Spec)> {
        match self {
            Self::Deploy { spec, consent, .. } => {
                Some((Intent::Deploy { consent: consent.clone() }, Spec::clone(spec)))
            }
            Self::Destroy { .. } => Some((self.destroy_intent()?, applied.clone())),
            Self::Extend { .. } => None,
        }
    }

    pub fn destroy_intent(&self) -> Option<Intent> {
        let Self::Destroy { delete_data, allow_delete, .. } = self else { return None };
        Some(Intent::Destroy { delete_data: *delete_data, allow_delete: allow_delete.clone() })
    }
}

/// Losses that the caller accepts, named one by one so that a stale file cannot cause them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Consent {
    /// Resources, as KIND/NAME, that may be deleted and made again.
    pub allow_replace: BTreeSet<ResourceId>,
    /// Resources, as KIND/NAME, that may be deleted because the spec drops them.
    pub allow_delete: BTreeSet<ResourceId>,
    /// Take over what has a wanted name and belongs to no deployment.
    pub adopt: bool,
    /// Preflight checks whose problems are only warned of.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub waive: BTreeSet<Check>,
    /// Pools that start again from their first choice of capacity and zone. Each needs `allowReplace`.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub reacquire: BTreeSet<Name>,
    /// Running work may be stopped. Naming a resource in `allowReplace` or `allowDelete` covers the work on it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub allow_interrupt: bool,
    /// Only this work may be stopped, each as `what` in a plan's `interruptions`.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub allow_interrupt_of: BTreeSet<String>,
    /// As `drift --repair`: it lifts no deletionProtection or `onDestroy: keep`, and removes IAM members that were added by hand.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub repair: bool,
    /// Refuse unless the plan still has this `digest`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expect_plan: Option<String>,
}

impl Consent {
    pub fn names(&self, id: &ResourceId) -> bool {
        self.allow_delete.contains(id) || self.allow_replace.contains(id)
    }
}

/// A request that was accepted, remembered so that a repeat of it changes nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Admitted {
    pub id: RequestId,
    pub source: String,
    pub digest: String,
    /// The revision that it made or carried on. An extension has none.
    pub revision: Option<u64>,
}

impl Admitted {
    pub fn is(&self, request: &Request) -> bool {
        self.id == request.id && self.source == request.source
    }
}

/// The service's answer to a request, stored because the publisher hears no reply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Receipt {
    pub id: RequestId,
    /// The event's source. Empty for a plain message.
    pub source: String,
    /// Of the request's content. It tells a repeat from another request with the same id.
    pub digest: String,
    /// Whose readers may see it: the target, or else the intake's. Empty if the intake takes any.
    pub projects: Vec<ProjectId>,
    #[serde(flatten)]
    pub verdict: Verdict,
}

/// One of the latest rejected requests, for the status page.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rejection {
    pub at: Time,
    pub id: RequestId,
    pub projects: Vec<ProjectId>,
    pub reason: String,
}

impl Receipt {
    pub fn answers(&self, source: &str, digest: &str) -> bool {
        self.source == source && self.digest == digest
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "outcome", rename_all = "camelCase")]
pub enum Verdict {
    Accepted {
        deployment: Key,
        /// What was left unused or changed of a Terraform stack's variables.
        notes: Vec<String>,
    },
    Rejected {
        reason: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Intent {
    Deploy {
        consent: Consent,
    },
    Destroy {
        delete_data: bool,
        /// What may be removed by force, should its deletion be refused.
        #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
        allow_delete: BTreeSet<ResourceId>,
    },
}

impl Intent {
    /// A deploy names what it drops as a matter of course, which is no consent to force.
    pub fn may_force(&self, id: &ResourceId) -> bool {
        matches!(self, Self::Destroy { allow_delete, .. } if allow_delete.contains(id))
    }
}
