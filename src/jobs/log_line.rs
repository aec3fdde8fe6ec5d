//! One line of a job's output.

use serde::Serialize;

use crate::clock::Time;

#[derive(Serialize)]
pub struct Line {
    pub pod: String,
    pub rank: Option<u64>,
    pub time: Option<Time>,
    pub text: String,
}

impl Line {
    /// As a terminal would leave it: with no colours, and a progress bar in its last state.
    pub fn plain(&self) -> String {
        let last = self.text.rsplit('\r').find(|part| !part.is_empty()).unwrap_or_default();
        console::strip_ansi_codes(last).into_owned()
    }
}
