//! Reads the command line. clap's errors repeat what was typed, so that is made printable first.

use clap::error::{ContextKind, ContextValue};
use clap::{CommandFactory, FromArgMatches};

use super::args::Cli;
use crate::spec::printable::{escape, one_line};

/// Exits if the arguments are wrong, or ask for help.
pub fn parse() -> Cli {
    let command = Cli::command().mut_args(|arg| arg.hide_env_values(true));
    let parsed = command.try_get_matches().and_then(|matches| Cli::from_arg_matches(&matches));
    parsed.unwrap_or_else(|error| printable(error).exit())
}

fn printable(mut error: clap::Error) -> clap::Error {
    let mut mended = Vec::new();
    for (kind, value) in error.context() {
        if let ContextValue::String(typed) = value {
            let shown = one_line(escape(typed));
            mended.extend((shown != *typed).then_some((kind, ContextValue::String(shown))));
        }
    }
    for (kind, value) in mended {
        error.insert(kind, value);
        // A tip has the same text among clap's own colours.
        error.remove(ContextKind::Suggested);
    }
    error
}
