//! `keelway run`, and the commands that follow a job.

mod command;
pub mod families;
pub mod life;
pub mod local;
mod member;
mod output;
mod refusals;
pub mod user;
mod waits;
mod workdir;
