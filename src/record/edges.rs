//! The edges of the resource graph, which decide the order of creation and deletion.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::ResourceId;

/// How a resource depends on another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Edge {
    /// It is created after the other, deleted before it, and keeps it if it is kept.
    Needs,
    /// Like `Needs`, and the other must work first even if it starts slowly.
    NeedsReady,
    /// Like `Needs`, and it vanishes with the other.
    Within,
    CreateAfter,
    /// The other's create call makes it too.
    CreatedWith,
    DeleteBefore,
    DeleteAfter,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Edges(BTreeSet<(Edge, ResourceId)>);

impl Edges {
    pub fn add(&mut self, edge: Edge, others: impl IntoIterator<Item = ResourceId>) {
        self.0.extend(others.into_iter().map(|other| (edge, other)));
    }

    pub fn to(&self, edges: &'static [Edge]) -> impl Iterator<Item = &ResourceId> {
        self.0.iter().filter(|(edge, _)| edges.contains(edge)).map(|(_, other)| other)
    }

    pub fn container(&self) -> Option<&ResourceId> {
        self.to(&[Edge::Within]).next()
    }

    pub fn deleted_after(&self) -> Option<&ResourceId> {
        self.to(&[Edge::DeleteAfter]).next()
    }

    /// What must outlast it, but for its container.
    pub fn needs(&self) -> impl Iterator<Item = &ResourceId> {
        self.to(&[Edge::Needs, Edge::NeedsReady, Edge::DeleteBefore])
    }

    /// All that must outlast it.
    pub fn used(&self) -> impl Iterator<Item = &ResourceId> {
        self.needs().chain(self.container())
    }

    /// What must come before its creation.
    pub fn prerequisites(&self) -> impl Iterator<Item = &ResourceId> {
        self.to(&[Edge::Needs, Edge::NeedsReady, Edge::Within, Edge::CreateAfter])
    }

    /// As a record gives them back.
    pub fn stored(&self) -> Self {
        Stored::from(self.clone()).into()
    }
}

/// A record keeps only what orders a removal. The spec gives the rest anew.
#[serde_with::skip_serializing_none]
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Stored {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    needs: Vec<ResourceId>,
    within: Option<ResourceId>,
    outlives: Option<ResourceId>,
}

impl From<Edges> for Stored {
    fn from(edges: Edges) -> Self {
        Self {
            needs: BTreeSet::from_iter(edges.needs()).into_iter().cloned().collect(),
            within: edges.container().cloned(),
            outlives: edges.deleted_after().cloned(),
        }
    }
}

impl From<Stored> for Edges {
    fn from(stored: Stored) -> Self {
        let mut edges = Self::default();
        edges.add(Edge::Needs, stored.needs);
        edges.add(Edge::Within, stored.within);
        edges.add(Edge::DeleteAfter, stored.outlives);
        edges
    }
}
