//! Refusals, in the two shapes that Google's APIs give them.

use std::collections::BTreeMap;

use prost::Message;
use serde_json::{Value, json};

pub type Result<T> = std::result::Result<T, ApiError>;

/// `google.rpc.Code`, with its numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    InvalidArgument = 3,
    DeadlineExceeded = 4,
    NotFound = 5,
    AlreadyExists = 6,
    PermissionDenied = 7,
    ResourceExhausted = 8,
    FailedPrecondition = 9,
    Aborted = 10,
    Unimplemented = 12,
    Internal = 13,
    Unavailable = 14,
    Unauthenticated = 16,
}

impl Code {
    fn http_and_name(self) -> (u16, &'static str) {
        match self {
            Self::InvalidArgument => (400, "INVALID_ARGUMENT"),
            Self::DeadlineExceeded => (504, "DEADLINE_EXCEEDED"),
            Self::NotFound => (404, "NOT_FOUND"),
            Self::AlreadyExists => (409, "ALREADY_EXISTS"),
            Self::PermissionDenied => (403, "PERMISSION_DENIED"),
            Self::ResourceExhausted => (429, "RESOURCE_EXHAUSTED"),
            Self::FailedPrecondition => (400, "FAILED_PRECONDITION"),
            Self::Aborted => (409, "ABORTED"),
            Self::Unimplemented => (404, "UNIMPLEMENTED"),
            Self::Internal => (500, "INTERNAL"),
            Self::Unavailable => (503, "UNAVAILABLE"),
            Self::Unauthenticated => (401, "UNAUTHENTICATED"),
        }
    }

    pub fn because(self, message: impl Into<String>) -> ApiError {
        let status = self.http_and_name().0;
        ApiError { code: self, status, message: message.into(), style: Style::Plain }
    }
}

#[derive(Clone, Debug)]
enum Style {
    Plain,
    /// With a `google.rpc.ErrorInfo`.
    Info(Value),
    /// Compute and Storage JSON give a `reason` and no `status`.
    Legacy(&'static str),
}

#[derive(Clone, Debug)]
pub struct ApiError {
    pub code: Code,
    pub status: u16,
    pub message: String,
    style: Style,
}

impl ApiError {
    pub fn invalid(message: impl Into<String>) -> Self {
        Code::InvalidArgument.because(message)
    }

    pub fn condition_not_met(message: &str) -> Self {
        Self { status: 412, ..Code::FailedPrecondition.because(message) }.legacy("conditionNotMet")
    }

    pub fn legacy(self, reason: &'static str) -> Self {
        Self { style: Style::Legacy(reason), ..self }
    }

    pub fn with_info(self, reason: &str, domain: &str, metadata: Value) -> Self {
        let info = json!({
            "@type": "type.googleapis.com/google.rpc.ErrorInfo",
            "reason": reason,
            "domain": domain,
            "metadata": metadata,
        });
        Self { style: Style::Info(info), ..self }
    }

    /// The `google.rpc.Status` that gRPC sends beside the code, if there are details.
    pub fn status_details(&self) -> Option<Vec<u8>> {
        let Style::Info(info) = &self.style else { return None };
        let text = |key: &str| info[key].as_str().unwrap_or_default().to_owned();
        let metadata = serde_json::from_value(info["metadata"].clone()).unwrap_or_default();
        let value = ErrorInfo { reason: text("reason"), domain: text("domain"), metadata };
        let details = vec![Any { type_url: text("@type"), value: value.encode_to_vec() }];
        let status = Status { code: self.code as i32, message: self.message.clone(), details };
        Some(status.encode_to_vec())
    }

    pub fn body(&self) -> Value {
        let mut error = json!({"code": self.status, "message": self.message});
        let name = self.code.http_and_name().1;
        match &self.style {
            Style::Plain => error["status"] = name.into(),
            Style::Info(info) => {
                error["status"] = name.into();
                error["details"] = json!([info]);
            }
            Style::Legacy(reason) => {
                error["errors"] =
                    json!([{"message": self.message, "domain": "global", "reason": reason}]);
            }
        }
        json!({"error": error})
    }
}

#[derive(Clone, PartialEq, Message)]
struct Status {
    #[prost(int32, tag = "1")]
    code: i32,
    #[prost(string, tag = "2")]
    message: String,
    #[prost(message, repeated, tag = "3")]
    details: Vec<Any>,
}

#[derive(Clone, PartialEq, Message)]
struct Any {
    #[prost(string, tag = "1")]
    type_url: String,
    #[prost(bytes = "vec", tag = "2")]
    value: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
struct ErrorInfo {
    #[prost(string, tag = "1")]
    reason: String,
    #[prost(string, tag = "2")]
    domain: String,
    #[prost(btree_map = "string, string", tag = "3")]
    metadata: BTreeMap<String, String>,
}

/// Returns `INVALID_ARGUMENT` with the formatted message unless the condition holds.
macro_rules! require_that {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::wire::ApiError::invalid(format!($($message)+)));
        }
    };
}
pub(crate) use require_that as require;
