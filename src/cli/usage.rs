//! Reads the command line. clap's errors repeat what was typed, so that is made printable first.

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{CommandFactory, FromArgMatches};

use super::args::Cli;
use crate::spec::printable::{escape, one_line};

/// Exits if the arguments are wrong, or ask for help.
pub fn parse() -> Cli {
    let command = Cli::command().mut_args(|arg| arg.hide_env_values(true));
    let parsed = command.try_get_matches().and_then(|matches| Cli::from_arg_matches(&matches));
    parsed.unwrap_or_else(|error| with_tip(printable(error)).exit())
}

fn with_tip(mut error: clap::Error) -> clap::Error {
    let usage = error.get(ContextKind::Usage).map(ToString::to_string).unwrap_or_default();
    if error.kind() == ErrorKind::UnknownArgument
        && usage.contains("keelway run ")
        && error.get(ContextKind::SuggestedArg).is_none()
    {
        let tip = "a job's command goes after `--`, as in `keelway run -- python train.py`";
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
    error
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
