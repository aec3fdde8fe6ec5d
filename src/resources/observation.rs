//! What a look at a live resource tells the engine.

use std::any::Any;
use std::collections::BTreeSet;
use std::sync::Arc;

use derive_more::Display;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Mark, Reach, VolumeSource};
use crate::ids::json_digest;
use crate::record::{Inventory, ResourceId, ResourceOutputs};

/// A value of a type that only its kind or task knows.
pub type Erased = Arc<dyn Any + Send + Sync>;

#[derive(Clone)]
pub enum Observed {
    Absent,
    Resource(Observation),
    Task(TaskState<Erased>),
}

impl Observed {
    pub fn resource(&self) -> Option<&Observation> {
        match self {
            Self::Resource(seen) => Some(seen),
            Self::Absent | Self::Task(_) => None,
        }
    }
}

/// `leaves` and `user_data` are as in an `ObservedState`.
#[derive(Clone)]
pub struct TaskState<Work> {
    pub next: Next<Work>,
    pub leaves: Vec<String>,
    pub user_data: Inventory,
}

#[derive(Clone)]
pub enum Next<Work> {
    Done,
    Wait(String),
    /// With a word for it, such as `enabling`.
    Run(&'static str, Work),
}

impl<Work> From<Next<Work>> for TaskState<Work> {
    fn from(next: Next<Work>) -> Self {
        Self { next, leaves: Vec::new(), user_data: Inventory::new() }
    }
}

#[derive(Clone)]
pub struct Observation {
    pub state: ObservedState,
    /// Empty when nothing is wanted of the resource.
    pub changes: Vec<Change>,
    /// The kind's own view, handed back to its update or delete.
    pub live: Erased,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ObservedState {
    pub mark: Mark,
    /// Unique to this instance of the name. If it has several, with spaces, any one identifies it.
    pub cloud_id: Option<String>,
    pub health: Health,
    pub outputs: ResourceOutputs,
    /// What its removal leaves behind that still bills.
    pub leaves: Vec<String>,
    /// What must go before it can, and what its delete call removes instead while there is any.
    pub dependents: BTreeSet<ResourceId>,
    /// Users' data in it, which joins the inventory before it is removed.
    pub user_data: Inventory,
    /// For what can hold a volume's data.
    pub volume: Option<Box<VolumeSource>>,
}

impl ObservedState {
    pub fn serving(mut self, source: VolumeSource) -> Self {
        if let Reach::Network { address, .. } = source.reach {
            self.outputs.insert(VolumeSource::ADDRESS.to_owned(), address.to_string());
        }
        Self { volume: Some(source.into()), ..self }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Health {
    #[default]
    Ready,
    /// It takes writes but does not work yet.
    Starting(String),
    /// It is being created or deleted, and takes no write.
    Changing(String),
    /// It will not work unless someone acts.
    Broken(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Impact {
    InPlace,
    /// In place, but nodes or pods are stopped for it.
    Restart,
    Replace,
}

#[derive(Clone, Debug, PartialEq, Serialize, Display)]
#[display("{field}: {from} -> {to}")]
pub struct Change {
    pub field: String,
    pub from: Value,
    pub to: Value,
    pub impact: Impact,
    /// It only marks or adds, so it is made even to what is being adopted.
    #[serde(skip)]
    pub is_harmless: bool,
    /// Only a newer build asks for it, so it is not drift.
    #[serde(skip)]
    pub is_new: bool,
}

impl Change {
    pub fn in_place<T: PartialEq + Serialize>(field: &str, live: T, desired: T) -> Option<Self> {
        (live != desired).then(|| Self {
            field: field.to_owned(),
            from: json!(live),
            to: json!(desired),
            impact: Impact::InPlace,
            is_harmless: false,
            is_new: false,
        })
    }

    pub fn replacing<T: PartialEq + Serialize>(field: &str, live: T, desired: T) -> Option<Self> {
        Self::in_place(field, live, desired)
            .map(|change| Self { impact: Impact::Replace, ..change })
    }

    pub fn restarting<T: PartialEq + Serialize>(field: &str, live: T, desired: T) -> Option<Self> {
        Self::in_place(field, live, desired)
            .map(|change| Self { impact: Impact::Restart, ..change })
    }

    pub fn harmless<T: PartialEq + Serialize>(field: &str, live: T, desired: T) -> Option<Self> {
        Self::in_place(field, live, desired).map(|change| Self { is_harmless: true, ..change })
    }

    /// Puts the owner's mark on something adopted.
    pub fn marking(mark: &Mark) -> Option<Self> {
        Self::harmless("markedAsKeelways", *mark != Mark::None, true)
    }

    /// The same until the spec asks for another value.
    pub fn digest(&self) -> String {
        json_digest(&json!([self.field, self.to]))
    }

    pub fn all(candidates: impl IntoIterator<Item = Option<Self>>) -> Vec<Self> {
        candidates.into_iter().flatten().collect()
    }
}
