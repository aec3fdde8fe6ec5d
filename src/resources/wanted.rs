//! One thing that should exist, as plain data.

use std::time::Duration;

use serde_json::{Value, json};

use super::Kind;
use crate::ids::json_digest;
use crate::record::{Class, Entry, Exit, Facts, Locator, ResourceId, Retention, Ties};

/// What a deployment means to be to a resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claim {
    Own,
    /// Ours, but made by a controller in the cluster in answer to another of our resources.
    OwnIndirectly,
    Contribute,
    Share,
    Borrow,
}

/// Google may have none to give, in which case its stage falls back.
#[derive(Clone, Copy, Debug)]
pub struct Scarcity {
    pub timeout: Option<Duration>,
}

#[derive(Clone, Debug)]
pub struct Wanted {
    pub id: ResourceId,
    pub locator: Locator,
    pub want: Option<Value>,
    pub claim: Claim,
    pub ties: Ties,
    /// Made after these, though it does not depend on them once it exists.
    pub after: Vec<ResourceId>,
    /// Its own stage only makes it; `verify` waits for it to work. Keeps slow starts side by side.
    pub awaited_in_verify: bool,
    /// What its create call makes too, and so must be recorded with it.
    pub brings: Vec<Wanted>,
    /// Once it is made, a 403 may for a while be only IAM catching up.
    pub changes_access: bool,
    pub scarcity: Option<Scarcity>,
    /// The spec's `onDestroy` decides its retention.
    pub is_data: bool,
    /// A few words for the plan.
    pub summary: String,
}

impl Wanted {
    pub fn borrowed<K: Kind>(at: &K) -> Self {
        Self {
            id: at.id(),
            locator: Locator { kind: K::KIND.to_owned(), at: json!(at) },
            want: None,
            claim: Claim::Borrow,
            ties: Ties::default(),
            after: Vec::new(),
            awaited_in_verify: false,
            brings: Vec::new(),
            changes_access: false,
            scarcity: None,
            is_data: false,
            summary: String::new(),
        }
    }

    pub fn new<K: Kind>(claim: Claim, at: &K, want: &K::Want) -> Self {
        let changes_access = claim == Claim::Contribute;
        Self { want: Some(json!(want)), claim, changes_access, ..Self::borrowed(at) }
    }

    pub fn owned<K: Kind>(at: &K, want: &K::Want) -> Self {
        Self::new(Claim::Own, at, want)
    }

    /// How the inventory first records it.
    pub fn entry(&self, class: Class) -> Entry {
        Entry {
            locator: self.locator.clone(),
            class,
            ties: self.ties.clone(),
            cloud_id: None,
            was_ready: false,
            operation: None,
            facts: Facts::new(),
            was_denied: false,
            asked: None,
            doubt: None,
            adopted: None,
        }
    }

    pub fn digest(&self) -> Option<String> {
        self.want.as_ref().map(json_digest)
    }

    pub fn needs(mut self, others: impl IntoIterator<Item = ResourceId>) -> Self {
        self.ties.needs.extend(others);
        self
    }

    pub fn within(mut self, container: ResourceId) -> Self {
        self.ties.within = Some(container);
        self
    }

    pub fn after(mut self, other: ResourceId) -> Self {
        self.after.push(other);
        self
    }

    pub fn leaving(mut self, exit: Exit) -> Self {
        self.ties.exit = exit;
        self
    }

    pub fn guarded(mut self) -> Self {
        self.ties.guarded = true;
        self
    }

    pub fn retained(mut self, retention: Retention) -> Self {
        (self.ties.retention, self.is_data) = (retention, retention != Retention::Leave);
        self
    }

    pub fn billed(mut self, what: impl Into<String>) -> Self {
        self.ties.bills = Some(what.into());
        self
    }

    pub fn known_as(mut self, name: Option<String>) -> Self {
        self.ties.known_as = name;
        self
    }

    pub fn running_jobs(mut self) -> Self {
        self.ties.runs_jobs = true;
        self
    }

    pub fn hidden(mut self) -> Self {
        self.ties.hidden = true;
        self
    }

    pub fn awaited_in_verify(mut self) -> Self {
        self.awaited_in_verify = true;
        self
    }

    pub fn described(mut self, summary: impl Into<String>) -> Self {
        self.summary = summary.into();
        self
    }
}
