//! The CloudEvents that Keelway reads and writes.

mod envelope;
mod limits;
mod notice;
mod recheck;
mod request;

pub use envelope::{Content, Delivery, ObjectAt, PubsubMessage};
pub use limits::check_limits;
pub use notice::{About, Milestone, Notice};
pub use recheck::Recheck;
pub use request::{
    DEPLOY, DESTROY, DeployData, DestroyData, EXTEND, ExtendData, Reading, read_object,
    read_request, request_message,
};

const SERVICE_SOURCE: &str = "//keelway/service";

pub fn event_type(name: impl std::fmt::Display) -> String {
    format!("keelway.{name}.v1")
}
