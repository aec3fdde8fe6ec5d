//! Sorts every error from Google or Kubernetes into the few classes that the engine acts on.

use std::error::Error;

use google_cloud_gax::error::rpc::{Code, StatusDetails};
use google_cloud_pubsub::error::PublishError;

use super::{Shortage, quota_project};
use crate::spec::printable::field;

const HOW_TO_SIGN_IN: &str = "run `gcloud auth application-default login`, or point \
    GOOGLE_APPLICATION_CREDENTIALS at a credentials file, or put a fresh token in \
    CLOUDSDK_AUTH_ACCESS_TOKEN. To rehearse without an account, add --sandbox";
const LONGEST_REASON: usize = 600;
const RATE_LIMITS: [&str; 4] = ["rate limit", "ratelimit", "per minute", "concurrent operations"];
const HELD_BY: &str = "already being used by";
pub(super) const PEERING_UNDER_WAY: &str = "peering operation in progress";
const PEERING_IN_USE: &str = "still using this connection";
const AWAIT_PRODUCER: &str = "either a service such as Cloud SQL still uses it, or one that was \
    deleted keeps it for up to four days: delete any such instance, wait, then run `keelway retry`";
const REUSE_NETWORK: &str = "Filestore counts each network name that a project has ever used it with: \
    set network.name to one that was used before, or use another project";
const NAME_POD_RANGE: &str =
    "add a free secondary range to the subnet, and name it in cluster.podRange";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FaultClass {
    NotFound,
    AlreadyExists,
    /// An etag or generation did not match.
    Conflict,
    /// Another operation has the resource, or a rate limit has us.
    Busy,
    /// The network or the server failed. A write may or may not have landed.
    Transient,
    /// Something just made is not visible yet, or something just deleted still is.
    Lagging,
    /// `consumer` is the project that lacks the API, which need not be the target.
    ApiDisabled {
        consumer: Option<String>,
    },
    Denied,
    Unauthenticated,
    Quota,
    Stockout,
    Invalid,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{}\n  remedy: {}", field(&self.reason), field(self.remedy()))]
pub struct Fault {
    pub class: FaultClass,
    /// In the server's own words, where there was a server.
    pub reason: String,
    remedy: Option<String>,
}

impl Fault {
    pub fn new(class: FaultClass, reason: impl Into<String>) -> Self {
        let mut reason = reason.into();
        if reason.len() > LONGEST_REASON {
            reason.truncate(reason.floor_char_boundary(LONGEST_REASON));
            reason.push_str("...");
        }
        Self { class, reason, remedy: None }
    }

    /// With the causes, which is where a transport error says what happened.
    pub fn caused_by(class: FaultClass, error: &dyn Error) -> Self {
        let mut reason = error.to_string();
        for cause in std::iter::successors(error.source(), |cause| (*cause).source()) {
            let cause = cause.to_string();
            if !reason.contains(&cause) {
                reason = format!("{reason}: {cause}");
            }
        }
        Self::new(class, reason)
    }

    pub fn with_remedy(mut self, remedy: impl Into<String>) -> Self {
        self.remedy = Some(remedy.into());
        self
    }

    pub fn remedy(&self) -> String {
        let usual = match &self.class {
            FaultClass::NotFound => "check the name in the spec, or create what is missing",
            FaultClass::AlreadyExists => "choose another name in the spec",
            FaultClass::Conflict | FaultClass::Busy => {
                "let the other operation finish, then run the command again"
            }
            FaultClass::Transient => "check that the endpoint can be reached, then try again",
            FaultClass::Lagging => "deal with what the reason names, then run the command again",
            FaultClass::ApiDisabled { .. } => {
                "enable the API in the project that the reason names (gcloud services enable)"
            }
            FaultClass::Denied => {
                "grant that permission to the account that runs Keelway, then try again"
            }
            FaultClass::Unauthenticated => HOW_TO_SIGN_IN,
            FaultClass::Quota => {
                "ask for more quota (IAM & Admin > Quotas) or for less in the spec, then deploy again"
            }
            FaultClass::Stockout => {
                "name other zones or capacity types for the pool, or try again later"
            }
            FaultClass::Invalid => "change the spec as the reason says, then deploy again",
        };
        self.remedy.clone().unwrap_or_else(|| usual.to_owned())
    }

    pub fn is_missing_reservation(&self) -> bool {
        let is_not_found = matches!(self.class, FaultClass::NotFound | FaultClass::Invalid)
            && ["reservation", "not found"].iter().all(|part| self.reason.contains(part));
        is_not_found || Shortage::named_in(&self.reason) == Some(Shortage::AbsentReservation)
    }

    /// Whether it refuses a deletion that can also be done by force.
    pub fn yields_to_force(&self) -> bool {
        self.reason.contains(PEERING_IN_USE)
    }

    pub fn unless_rate_limited(self, class: FaultClass) -> Self {
        let text = self.reason.to_lowercase();
        if RATE_LIMITS.iter().any(|phrase| text.contains(phrase)) {
            self
        } else {
            Self { class, ..self }
        }
    }

    /// For a condition that a resource reports of itself.
    pub fn of_condition(message: &str) -> Self {
        Self::from_google(Code::FailedPrecondition, None, message)
    }

    /// Google gives one code to many causes, so its words decide first.
    pub(super) fn from_google(code: Code, http: Option<u16>, message: &str) -> Self {
        let class = match (code, http) {
            (Code::Unauthenticated, _) | (_, Some(401)) => {
                return Self::new(FaultClass::Unauthenticated, message);
            }
            (Code::NotFound, _) | (Code::Unknown, Some(404)) => {
                return Self::new(FaultClass::NotFound, message);
            }
            (Code::AlreadyExists, _) | (Code::Unknown, Some(409)) => FaultClass::AlreadyExists,
            (Code::Aborted, _) | (_, Some(412)) => FaultClass::Conflict,
            (Code::PermissionDenied, _) | (_, Some(403)) => FaultClass::Denied,
            (Code::ResourceExhausted, _) | (_, Some(429)) => FaultClass::Busy,
            (Code::Unavailable | Code::Internal | Code::DeadlineExceeded | Code::Cancelled, _)
            | (Code::Unknown, None | Some(408 | 500..)) => FaultClass::Transient,
            _ => FaultClass::Invalid,
        };
        Self::from_words(message).unwrap_or_else(|| Self::new(class, message))
    }

    /// None if the words leave the cause open.
    pub(super) fn from_words(message: &str) -> Option<Self> {
        let text = message.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
        let is_rate_limited = says(&RATE_LIMITS);
        // A rate limit is a quota too, but one that refills.
        let shortage = Shortage::named_in(message)
            .filter(|shortage| !is_rate_limited || *shortage != Shortage::Quota);
        let is_busy = says(&[
            "incompatible operation",
            "currently being created, deleted, updated or repaired",
            "wait and try again",
            "activation or deactivation is in progress",
            "is not ready",
            PEERING_UNDER_WAY,
        ]);
        let (class, remedy) = match shortage {
            Some(shortage) => (class_of(shortage), shortage.remedy().map(str::to_owned)),
            None if is_rate_limited || is_busy => (FaultClass::Busy, None),
            None if says(&["system limit for internal resources"]) => {
                (FaultClass::Quota, Some(REUSE_NETWORK.into()))
            }
            None if says(&[HELD_BY]) => (FaultClass::Lagging, remove_holder(message)),
            None if says(&[PEERING_IN_USE]) => (FaultClass::Lagging, Some(AWAIT_PRODUCER.into())),
            None if says(&["service account", "identity pool"]) && says(&["does not exist"]) => {
                (FaultClass::Lagging, None)
            }
            // A service agent has only just been given the key.
            None if says(&["cloudkms.cryptokeyversions.usetoencrypt"]) => {
                (FaultClass::Lagging, None)
            }
            // The range was free when it was chosen, or what has it could not be seen.
            None if says(&["for pods is not available in network"]) => {
                (FaultClass::Conflict, Some(NAME_POD_RANGE.into()))
            }
            None => return None,
        };
        Some(Self { remedy, ..Self::new(class, message) })
    }
}

fn remove_holder(message: &str) -> Option<String> {
    let holder = message.split_once(HELD_BY)?.1.split('\'').nth(1)?;
    let command = crate::cloud::gcloud::delete_command(holder)?;
    Some(format!("if nothing needs what holds it, run `{command}`, then `keelway retry`"))
}

impl From<&google_cloud_gax::error::Error> for Fault {
    fn from(error: &google_cloud_gax::error::Error) -> Self {
        // Running out of retries wraps the last attempt's error.
        if let Some(last) = error
            .source()
            .and_then(|source| source.downcast_ref::<google_cloud_gax::error::Error>())
        {
            return last.into();
        }
        let http = error.http_status_code();
        let Some(status) = error.status() else {
            let class = match http {
                // A proxy's or a wrong endpoint's 404 must not read as "the resource is gone".
                Some(404) if !is_storage_miss(error) => FaultClass::Invalid,
                Some(_) => Self::from_google(Code::Unknown, http, "").class,
                None if error.is_authentication() && !error.is_transient_and_before_rpc() => {
                    FaultClass::Unauthenticated
                }
                None if error.is_binding() || error.is_serialization() => FaultClass::Invalid,
                None => FaultClass::Transient,
            };
            return Self::caused_by(class, error);
        };
        let disabled = status.details.iter().find_map(|detail| match detail {
            StatusDetails::ErrorInfo(info)
                if matches!(&*info.reason, "SERVICE_DISABLED" | "accessNotConfigured") =>
            {
                Some(
                    info.metadata
                        .get("consumer")
                        .map(|consumer| crate::cloud::short_name(consumer).to_owned()),
                )
            }
            _ => None,
        });
        let is_busy = status.details.iter().any(|detail| {
            matches!(detail, StatusDetails::ErrorInfo(info) if info.reason == "CLUSTER_ALREADY_HAS_OPERATION")
        });
        match disabled {
            None if is_busy => Self::new(FaultClass::Busy, &status.message),
            Some(consumer) => api_disabled(consumer, &status.message),
            None => Self::from_google(status.code, http, &status.message),
        }
    }
}

/// A download of a missing object is the one call that Google refuses in plain text.
fn is_storage_miss(error: &google_cloud_gax::error::Error) -> bool {
    let text = String::from_utf8_lossy(error.http_payload().map_or(&[][..], |bytes| bytes));
    text.contains("No such object") || text.contains("bucket does not exist")
}

impl From<google_cloud_gax::error::Error> for Fault {
    fn from(error: google_cloud_gax::error::Error) -> Self {
        (&error).into()
    }
}

impl From<&google_cloud_rpc::model::Status> for Fault {
    fn from(status: &google_cloud_rpc::model::Status) -> Self {
        Self::from_google(Code::from(status.code), None, &status.message)
    }
}

impl From<PublishError> for Fault {
    fn from(error: PublishError) -> Self {
        match error {
            PublishError::Rpc(error) => error.as_ref().into(),
            other => Self::caused_by(FaultClass::Transient, &other),
        }
    }
}

impl From<kube::Error> for Fault {
    fn from(error: kube::Error) -> Self {
        let kube::Error::Api(status) = error else {
            return Self::caused_by(FaultClass::Transient, &error);
        };
        let class = match status.code {
            500 if status.message.contains("field not declared in schema") => FaultClass::Invalid,
            // The API server's own 404 is a Status, or this text for a group that it does not serve.
            404 if status.reason != "NotFound" && status.message != "404 page not found" => {
                FaultClass::Transient
            }
            // The cached token may have expired; a new connection gets a new one.
            401 | 408 | 500.. => FaultClass::Transient,
            403 if status.message.contains("being terminated") => FaultClass::Lagging,
            403 if status.message.contains("denied the request") => FaultClass::Invalid,
            403 => FaultClass::Denied,
            404 => FaultClass::NotFound,
            409 => FaultClass::Conflict,
            429 => FaultClass::Busy,
            _ => FaultClass::Invalid,
        };
        Self::new(class, status.message)
    }
}

pub trait OrAbsent<T> {
    /// Only a 404 means gone. A 403 or an outage says nothing about what exists.
    fn or_absent(self) -> Result<Option<T>, Fault>;
}

impl<T, E: Into<Fault>> OrAbsent<T> for Result<T, E> {
    fn or_absent(self) -> Result<Option<T>, Fault> {
        match self.map_err(Into::into) {
            Ok(found) => Ok(Some(found)),
            Err(fault) if fault.class == FaultClass::NotFound => Ok(None),
            Err(fault) => Err(fault),
        }
    }
}

fn api_disabled(consumer: Option<String>, message: &str) -> Fault {
    if !quota_project::is_missing(consumer.as_deref(), message) {
        // The rest of Google's text says to enable it, which Keelway may just have done.
        let reason = match (message.split_once(" has not been used in project "), &consumer) {
            (Some((api, _)), Some(project)) => {
                format!("{api} is not enabled in project {project}, or is still starting there")
            }
            _ => message.to_owned(),
        };
        return Fault::new(FaultClass::ApiDisabled { consumer }, reason);
    }
    let reason = "the API needs a quota project, and the credentials name none";
    Fault::new(FaultClass::ApiDisabled { consumer }, reason).with_remedy(format!(
        "set {} to a project of yours that has the API enabled, or run: \
         gcloud auth application-default set-quota-project PROJECT",
        quota_project::VARIABLE
    ))
}

fn class_of(shortage: Shortage) -> FaultClass {
    match shortage {
        // Every zone and capacity type draws on the same addresses.
        Shortage::Addresses | Shortage::UnfitReservation => FaultClass::Invalid,
        Shortage::Quota => FaultClass::Quota,
        Shortage::AbsentReservation | Shortage::UnavailableReservation | Shortage::Stockout => {
            FaultClass::Stockout
        }
    }
}

#[cfg(test)]
mod tests {
    use google_cloud_gax::error::Error;

    use super::*;

    #[test]
    fn googles_words_tell_apart_errors_that_share_a_code() {
        use FaultClass::*;
        let cases = [
            (Code::FailedPrecondition, 400, "Cluster is running incompatible operation o.", Busy),
            (Code::FailedPrecondition, 400, "Auto_upgrade cannot be false", Invalid),
            (Code::InvalidArgument, 400, "Service account a@b does not exist.", Lagging),
            (Code::Unknown, 403, "Quota exceeded for limit 'Queries per minute'", Busy),
            (Code::Unknown, 403, "Quota 'NETWORKS' exceeded. Limit: 5.0 globally.", Quota),
            (Code::Unknown, 403, "Required 'compute.networks.get' permission", Denied),
            (Code::ResourceExhausted, 429, "[GCE_STOCKOUT]: Instance creation failed", Stockout),
            (Code::ResourceExhausted, 429, "concurrent operations quota", Busy),
            (Code::PermissionDenied, 403, "Insufficient regional quota to satisfy request", Quota),
            (Code::PermissionDenied, 403, "Insufficient quota to satisfy the request", Quota),
            (Code::Unknown, 400, "There is a peering operation in progress on the peer.", Busy),
            (Code::Aborted, 409, "There were concurrent policy changes.", Conflict),
            (Code::Unknown, 409, "The resource 'n' already exists", AlreadyExists),
        ];
        for (code, http, message, class) in cases {
            assert_eq!(Fault::from_google(code, Some(http), message).class, class, "{message}");
        }
    }

    #[test]
    fn a_busy_cluster_is_known_by_its_reason_in_any_wording() {
        let info =
            google_cloud_rpc::model::ErrorInfo::new().set_reason("CLUSTER_ALREADY_HAS_OPERATION");
        let status = google_cloud_gax::error::rpc::Status::default()
            .set_code(Code::FailedPrecondition)
            .set_message("Not now.")
            .set_details([StatusDetails::ErrorInfo(info)]);
        assert_eq!(Fault::from(Error::service(status)).class, FaultClass::Busy);
    }

    #[test]
    fn no_command_is_offered_to_delete_a_machine() {
        let held = "The disk 'd' is already being used by 'projects/p/zones/z/instances/i'";
        assert!(!Fault::of_condition(held).remedy().contains("gcloud"));
    }

    #[test]
    fn a_404_that_is_not_googles_does_not_mean_gone() {
        let reply = |text: &'static str| -> Result<(), Error> {
            Err(Error::http(404, http::HeaderMap::new(), text.into()))
        };
        assert!(reply("<html>proxy: not found</html>").or_absent().is_err());
        assert_eq!(reply("No such object: b/o").or_absent(), Ok(None));
    }

    #[test]
    fn a_long_reason_is_cut_between_characters() {
        let fault = Fault::new(FaultClass::Invalid, "€".repeat(1000));
        assert!(fault.reason.len() <= LONGEST_REASON + 3 && fault.reason.ends_with("€..."));
    }
}
