//! Why a job command did not do its work.

use crate::cloud::Fault;

#[derive(Debug, derive_more::From)]
pub enum JobError {
    /// It cannot work as it was asked, and nothing was changed.
    #[from(skip)]
    Refused {
        cause: String,
        remedy: String,
    },
    Cloud(Fault),
}

pub fn refused(cause: impl Into<String>, remedy: impl Into<String>) -> JobError {
    JobError::Refused { cause: cause.into(), remedy: remedy.into() }
}
