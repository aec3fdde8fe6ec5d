//! What a record that has moved to another store leaves in its place.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

/// Above that of any record, so that every build refuses a pointer and leaves it as it is.
const FORMAT: u32 = 1_000_000;

#[serde_with::skip_serializing_none]
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pointer {
    pub format: u32,
    pub moved_to: String,
    /// The record's text, until the project's bucket is known to have it. It can still be read.
    pub pending: Option<String>,
    /// The record's own, if `keelway move` took it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub moves: Vec<String>,
    /// Until that move has ended.
    pub leaving: Option<Leaving>,
}

#[derive(Serialize, Deserialize)]
pub struct Leaving {
    pub record: String,
    /// The generation of what the other store had in its place.
    pub over: Option<i64>,
}

impl Pointer {
    pub fn to(place: &str) -> Self {
        let moved_to = place.to_owned();
        Self { format: FORMAT, moved_to, pending: None, moves: Vec::new(), leaving: None }
    }

    pub fn read(bytes: &[u8]) -> Option<Self> {
        serde_json::from_slice(bytes).ok()
    }

    pub fn bytes(&self) -> Bytes {
        format!("{:#}\n", serde_json::json!(self)).into()
    }
}
