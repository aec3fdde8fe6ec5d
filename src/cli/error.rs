//! How a command ends.

use serde_json::json;

use super::output::Output;
use super::render;
use crate::cloud::Fault;
use crate::engine::{EngineError, Refusal};
use crate::jobs::JobError;
use crate::settings::SettingError;
use crate::spec::Problem;
use crate::spec::printable::field;
use crate::store::StoreError;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exit {
    Done,
    Failed,
    BadInput,
    Differences,
    Interrupted,
    /// That of a job's container.
    OfJob(u8),
}

impl Exit {
    pub fn code(self) -> u8 {
        match self {
            Self::Done => 0,
            Self::Failed => 1,
            Self::BadInput => 2,
            Self::Differences => 3,
            Self::Interrupted => 130,
            Self::OfJob(code) => code,
        }
    }
}

#[derive(Debug, derive_more::From)]
pub enum CliError {
    Problems(Vec<Problem>),
    /// The state store failed. Whoever knows what is billing adds that.
    Store(StoreError),
    #[from(skip)]
    Message(Exit, String),
}

impl CliError {
    pub fn failed(error: impl ToString) -> Self {
        Self::Message(Exit::Failed, error.to_string())
    }

    pub fn usage(cause: impl std::fmt::Display, remedy: impl std::fmt::Display) -> Self {
        Self::Message(Exit::BadInput, format!("{}\n  remedy: {}", field(cause), field(remedy)))
    }

    pub fn report(self, out: Output) -> Exit {
        match self {
            Self::Problems(problems) => {
                problems.iter().for_each(|problem| out.aside(render::problem(problem)));
                let count = render::count(problems.len(), "problem");
                out.aside(format!("{count}; nothing was changed"));
                out.json(json!({"error": count, "problems": problems}));
                Exit::BadInput
            }
            Self::Store(error) => Self::failed(error).report(out),
            Self::Message(exit, message) => {
                let label = if exit == Exit::Interrupted { "interrupted" } else { "error" };
                out.aside(format!("{label}: {message}"));
                out.json(json!({"error": message}));
                exit
            }
        }
    }
}

impl From<SettingError> for CliError {
    fn from(error: SettingError) -> Self {
        Self::Message(Exit::BadInput, error.to_string())
    }
}

impl From<Vec<SettingError>> for CliError {
    fn from(errors: Vec<SettingError>) -> Self {
        let lines: Vec<String> = errors.iter().map(ToString::to_string).collect();
        Self::Message(Exit::BadInput, lines.join("\nerror: "))
    }
}

impl From<Fault> for CliError {
    fn from(error: Fault) -> Self {
        Self::failed(error)
    }
}

impl From<EngineError> for CliError {
    fn from(error: EngineError) -> Self {
        match error {
            EngineError::Refused(Refusal::NothingToExpireIt | Refusal::NeedsNoConsent(_)) => {
                Self::Message(Exit::BadInput, error.to_string())
            }
            EngineError::Store(error) => Self::Store(error),
            _ => Self::failed(error),
        }
    }
}

impl From<JobError> for CliError {
    fn from(error: JobError) -> Self {
        match error {
            JobError::Refused { cause, remedy } => Self::usage(cause, remedy),
            JobError::Cloud(fault) => fault.into(),
        }
    }
}
