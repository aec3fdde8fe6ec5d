//! What a deployment has touched, and whose each thing is.

use std::collections::{BTreeMap, BTreeSet};

use keelway_clients::Api;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Amount, Edges, ResourceId, Usage};
use crate::clock::Time;
use crate::ids::json_digest;
use crate::spec::OnDestroy;

pub type Inventory = BTreeMap<ResourceId, Entry>;

/// What a resource reported that later stages build on.
pub type ResourceOutputs = BTreeMap<String, String>;

/// Enough to find and delete a resource after the spec has dropped it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Locator {
    /// Which definition in `resources` reads `at`.
    pub kind: String,
    pub at: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Class {
    /// Marked with our uid, or its cloud id is recorded.
    Owned,
    /// One member that we added to something that is not ours.
    Contributed,
    /// Goes with its last user.
    Shared,
    /// Never changed or deleted.
    Borrowed,
    /// Data that outlived a destroy. The next deployment of that name inherits it.
    Kept,
}

/// What happens to a resource of ours that is no longer wanted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Retention {
    #[default]
    Delete,
    /// It holds data, so it stays unless a destroy says `deleteData`.
    Keep,
    /// Others may rely on it without telling us, so it always stays.
    Leave,
    /// A user's data that its user retains or brought. It stays whatever a destroy says.
    Retain,
    /// A user's data whose reclaim policy could not be read, and so is treated like `Retain`.
    Unknown,
}

impl From<OnDestroy> for Retention {
    fn from(on_destroy: OnDestroy) -> Self {
        match on_destroy {
            OnDestroy::Keep => Self::Keep,
            OnDestroy::Delete => Self::Delete,
        }
    }
}

/// How a resource goes when what it lives in, or what its users live in, is deleted too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Teardown {
    /// It vanishes, with no call of its own.
    #[default]
    Along,
    /// It is deleted first, or it would leave something behind outside.
    Before,
    /// Like `Along`, but it costs too much to wait for what goes `Before`, or for a busy container.
    Urgent,
    /// It lives outside, and need not wait for users whose container is already being deleted.
    Beside,
}

/// A resource's edges, its removal policy and what it bills.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Meta {
    #[serde(flatten)]
    pub edges: Edges,
    #[serde(rename = "exit")]
    pub teardown: Teardown,
    pub retention: Retention,
    /// An edit of the spec may delete or replace it only with consent.
    pub guarded: bool,
    /// Like `guarded`, but only while it has running jobs.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub runs_jobs: bool,
    /// A task that plans and receipts leave out.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub hidden: bool,
    /// What Google charges for while it exists.
    pub bills: Option<String>,
    /// The part of that which goes by the hour.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub usage: Vec<Usage>,
    /// The part that goes by what is stored or sent.
    pub by_use: Option<String>,
    /// Its share of a plan's totals: `nodes`, or an accelerator's model.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub amounts: BTreeMap<String, Amount>,
    /// Its full name, where two deployments can have different addresses for it.
    pub known_as: Option<String>,
    /// For what a user made. A request gives up only what existed when it was made.
    pub created_at: Option<Time>,
}

/// For a while after a call, what a read shows may not be the last word.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "because", rename_all = "kebab-case")]
pub enum UnconfirmedCall {
    /// Nobody heard the answer to a call of this revision, so it may yet land.
    Unanswered {
        revision: u64,
        until: Time,
        /// It was a delete, which would take a successor of that name too.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        deletes: bool,
    },
    /// It was created, and has not shown yet.
    Unseen { until: Time },
}

impl UnconfirmedCall {
    /// After a create. An earlier unconfirmed call stands, but it may be about to end.
    pub fn unseen(earlier: Option<Self>, until: Time) -> Self {
        match earlier {
            Some(Self::Unanswered { revision, until: own, deletes }) => {
                Self::Unanswered { revision, until: until.max(own), deletes }
            }
            _ => Self::Unseen { until },
        }
    }

    pub fn holds(self, now: Time) -> bool {
        let (Self::Unanswered { until, .. } | Self::Unseen { until }) = self;
        now < until
    }
}

/// Written before the first call that could create the resource, so nothing exists unrecorded.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub locator: Locator,
    pub class: Class,
    #[serde(flatten)]
    pub meta: Meta,
    pub cloud_id: Option<String>,
    /// One that never worked holds nothing of value, and may be recreated without consent.
    pub was_ready: bool,
    /// A hint: if it is lost, the resource itself is watched.
    pub operation: Option<Operation>,
    #[serde(rename = "facts", default, skip_serializing_if = "ResourceOutputs::is_empty")]
    pub outputs: ResourceOutputs,
    /// A destroy has already failed for lack of the right to remove it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_denied: bool,
    /// A digest of what its create call asked for, until it has been ready.
    pub asked: Option<String>,
    #[serde(rename = "doubt", default)]
    pub unconfirmed: Option<UnconfirmedCall>,
    /// Set if it was adopted: the digests of the differences that were left as they were found.
    pub adopted: Option<BTreeSet<String>>,
}

impl Entry {
    /// Whether a call is open that may be its deletion.
    pub fn may_be_going(&self) -> bool {
        let may_delete =
            |call| !matches!(call, &UnconfirmedCall::Unanswered { deletes: false, .. });
        self.operation.is_some() || self.unconfirmed.as_ref().is_some_and(may_delete)
    }

    /// The same in every deployment that refers to this resource.
    pub fn fingerprint(&self, id: &ResourceId) -> String {
        json_digest(&match &self.meta.known_as {
            Some(name) => serde_json::json!(name),
            None => serde_json::json!([id, self.locator.at]),
        })
    }
}

/// A long-running operation of one of Google's APIs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "api", rename_all = "kebab-case")]
pub enum Operation {
    Compute {
        project: String,
        region: Option<String>,
        name: String,
    },
    ComputeZonal {
        project: String,
        zone: String,
        name: String,
    },
    Container {
        name: String,
    },
    /// In the form that most APIs share.
    #[serde(untagged)]
    Standard {
        api: Api,
        name: String,
    },
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_create_is_unconfirmed_for_its_whole_time_although_an_earlier_call_ends() {
        let at = |second| Time::from_timestamp(second, 0).unwrap();
        let earlier = |second| {
            Some(UnconfirmedCall::Unanswered { revision: 1, until: at(second), deletes: false })
        };
        assert!(UnconfirmedCall::unseen(earlier(1), at(120)).holds(at(119)));
        assert_eq!(Some(UnconfirmedCall::unseen(earlier(180), at(120))), earlier(180));
    }
}
