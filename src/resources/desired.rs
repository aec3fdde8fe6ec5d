//! One thing that should exist, as plain data.

use std::time::Duration;

use serde_json::{Value, json};

use super::{Declaration, Kind, Task};
use crate::ids::json_digest;
use crate::record::{Class, Edge, Entry, Locator, Meta, ResourceId, Retention, Teardown};

/// What a deployment means to be to a resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ownership {
    Own,
    /// Ours, but made by a controller in the cluster in answer to another of our resources.
    OwnIndirectly,
    Contribute,
    Share,
    Borrow,
}

/// Google may have no capacity for it, in which case its stage tries the next choice.
#[derive(Clone, Copy, Debug)]
pub struct Fallback {
    pub timeout: Option<Duration>,
}

#[derive(Clone, Debug)]
pub struct Desired {
    pub id: ResourceId,
    pub locator: Locator,
    pub config: Option<Value>,
    pub ownership: Ownership,
    pub meta: Meta,
    /// None for what was adopted although no spec asks for it.
    pub declaration: Option<Declaration>,
    /// Its own stage only starts it, so that slow starts overlap. The last stage waits for it to work.
    pub starts_slowly: bool,
    /// Once it is made, a 403 may for a while be only IAM catching up.
    pub changes_access: bool,
    pub fallback: Option<Fallback>,
    /// The spec's `onDestroy` decides its retention.
    pub is_data: bool,
    /// A few words for the plan.
    pub summary: String,
}

impl Desired {
    pub fn at(id: ResourceId, locator: Locator, ownership: Ownership) -> Self {
        Self {
            id,
            locator,
            config: None,
            ownership,
            meta: Meta::default(),
            declaration: None,
            starts_slowly: false,
            changes_access: ownership == Ownership::Contribute,
            fallback: None,
            is_data: false,
            summary: String::new(),
        }
    }

    fn of_kind<K: Kind>(ownership: Ownership, at: &K, config: Option<&K::Config>) -> Self {
        let locator = Locator { kind: K::KIND.to_owned(), at: json!(at) };
        let mut desired = Self::at(at.id(), locator, ownership);
        let declaration = at.declare(config);
        if config.is_some() {
            desired.meta.bills.clone_from(&declaration.bills);
            desired.meta.usage.clone_from(&declaration.usage);
            desired.meta.by_use.clone_from(&declaration.by_use);
            desired.meta.amounts.clone_from(&declaration.amounts);
        }
        Self {
            config: config.map(|config| json!(config)),
            declaration: Some(declaration),
            ..desired
        }
    }

    pub fn borrowed<K: Kind>(at: &K) -> Self {
        Self::of_kind(Ownership::Borrow, at, None)
    }

    pub fn new<K: Kind>(ownership: Ownership, at: &K, config: &K::Config) -> Self {
        Self::of_kind(ownership, at, Some(config))
    }

    pub fn owned<K: Kind>(at: &K, config: &K::Config) -> Self {
        Self::new(Ownership::Own, at, config)
    }

    /// Plans and receipts leave it out.
    pub fn task<T: Task>(task: &T, config: &T::Config) -> Self {
        let locator = Locator { kind: T::KIND.to_owned(), at: json!(task) };
        let mut desired = Self::at(task.id(), locator, Ownership::Own);
        desired.meta.hidden = true;
        Self { config: Some(json!(config)), declaration: Some(task.declare()), ..desired }
    }

    pub fn stored_meta(&self) -> Meta {
        Meta { edges: self.meta.edges.stored(), ..self.meta.clone() }
    }

    /// How the inventory first records it.
    pub fn entry(&self, class: Class) -> Entry {
        Entry {
            locator: self.locator.clone(),
            class,
            meta: self.stored_meta(),
            cloud_id: None,
            was_ready: false,
            operation: None,
            outputs: Default::default(),
            was_denied: false,
            asked: None,
            unconfirmed: None,
            adopted: None,
        }
    }

    pub fn digest(&self) -> Option<String> {
        self.config.as_ref().map(json_digest)
    }

    pub fn edge(mut self, edge: Edge, others: impl IntoIterator<Item = ResourceId>) -> Self {
        self.meta.edges.add(edge, others);
        self
    }

    pub fn needs(self, others: impl IntoIterator<Item = ResourceId>) -> Self {
        self.edge(Edge::Needs, others)
    }

    pub fn within(self, container: ResourceId) -> Self {
        self.edge(Edge::Within, [container])
    }

    /// Adds what follows from its use in this spec, and not from its kind.
    pub fn declaring(self, more: impl FnOnce(Declaration) -> Declaration) -> Self {
        Self { declaration: self.declaration.map(more), ..self }
    }

    pub fn torn_down(mut self, teardown: Teardown) -> Self {
        self.meta.teardown = teardown;
        self
    }

    /// An edit then needs consent to delete it. A destroy still deletes it unless it is `retained`.
    pub fn guarded(mut self) -> Self {
        self.meta.guarded = true;
        self
    }

    pub fn retained(mut self, retention: Retention) -> Self {
        (self.meta.retention, self.is_data) = (retention, retention != Retention::Leave);
        self
    }

    pub fn known_as(mut self, name: Option<String>) -> Self {
        self.meta.known_as = name;
        self
    }

    pub fn running_jobs(mut self) -> Self {
        self.meta.runs_jobs = true;
        self
    }

    pub fn starting_slowly(self) -> Self {
        Self { starts_slowly: true, ..self }
    }

    pub fn described(self, summary: impl Into<String>) -> Self {
        Self { summary: summary.into(), ..self }
    }
}
