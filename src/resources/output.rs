//! A value that a kind reports about its resource, for later stages to build on.

use std::marker::PhantomData;
use std::str::FromStr;

use serde::Serialize;

use super::{Kind, ObservedState};
use crate::record::Inventory;

/// One output of kind `K`. Records store it as text under its name.
pub struct Output<K, T>(&'static str, PhantomData<fn(K) -> T>);

impl<K: Kind, T: ToString + FromStr> Output<K, T> {
    pub const fn named(name: &'static str) -> Self {
        Self(name, PhantomData)
    }

    pub fn set(self, state: &mut ObservedState, value: Option<T>) {
        state.outputs.extend(value.map(|value| (self.0.to_owned(), value.to_string())));
    }

    pub fn in_state(self, state: &ObservedState) -> Option<T> {
        state.outputs.get(self.0)?.parse().ok()
    }

    /// As it was when a stage last read the resource.
    pub fn of(self, at: &K, inventory: &Inventory) -> Option<T> {
        inventory.get(&at.id())?.outputs.get(self.0)?.parse().ok()
    }
}

/// For a value that has no text form but its JSON.
#[derive(derive_more::Display)]
#[display("{}", serde_json::json!(_0))]
#[display(bound(T: Serialize))]
pub struct Json<T>(pub T);

impl<T: serde::de::DeserializeOwned> FromStr for Json<T> {
    type Err = serde_json::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        serde_json::from_str(text).map(Self)
    }
}
