//! The generated part of docs/commands.md, from the text of `--help`.

#![cfg(feature = "sandbox")]

use clap::{Arg, Command, CommandFactory, ValueEnum};

use super::args::Cli;
use crate::record::Check;
use crate::reference::{keep_current, table};

fn row(arg: &Arg) -> [String; 2] {
    let id = arg.get_id().as_str().to_uppercase();
    let value = arg.get_value_names().map_or(id, |names| names[0].to_string());
    let takes_value = arg.get_action().takes_values();
    let name = match arg.get_long() {
        Some(long) if takes_value => format!("`--{long} {value}`"),
        Some(long) => format!("`--{long}`"),
        None if arg.is_last_set() => format!("`-- {value}`"),
        None => format!("`{value}`"),
    };
    let help = arg.get_long_help().or(arg.get_help());
    let mut parts = vec![help.unwrap_or_else(|| panic!("{name} has no help")).to_string()];
    let choices =
        Vec::from_iter(arg.get_possible_values().iter().map(|choice| choice.get_name().to_owned()));
    if takes_value && !choices.is_empty() {
        parts.push(format!("[one of: {}]", choices.join(", ")));
    }
    let defaults = arg.get_default_values().iter().filter(|_| takes_value);
    parts.extend(defaults.map(|default| format!("[default: {}]", default.display())));
    parts.extend(arg.get_env().map(|variable| format!("[env: {}]", variable.display())));
    if matches!(arg.get_action(), clap::ArgAction::Append) && arg.get_long().is_some() {
        parts.push("[may be repeated]".to_owned());
    }
    [name, parts.join(" ")]
}

fn arguments(command: &Command) -> String {
    let mut all = Vec::from_iter(command.get_arguments());
    all.sort_by_key(|arg| !arg.is_positional());
    if all.is_empty() {
        String::new()
    } else {
        table(["Argument", "Meaning"], all.into_iter().map(row))
    }
}

fn section(command: &Command) -> String {
    let about = command.get_long_about().or(command.get_about()).unwrap().to_string();
    let about = about.replacen("\n\n", ". ", 1);
    let examples = command.get_after_help().unwrap().to_string();
    let examples = Vec::from_iter(examples.lines().skip(1).map(str::trim)).join("\n");
    let (name, about) = (command.get_name(), about.trim_end_matches('.'));
    format!("## {name}\n\n{about}.\n\n```sh\n{examples}\n```\n\n{}", arguments(command))
}

#[test]
fn the_page_has_every_command_and_flag() {
    let cli = Cli::command();
    let commands = cli.get_subcommands().filter(|command| !command.is_hide_set());
    let checks = Check::value_variants().iter().filter_map(Check::to_possible_value);
    let checks = checks
        .map(|check| [format!("`{}`", check.get_name()), check.get_help().unwrap().to_string()]);
    let text = format!(
        "## Flags of every command\n\n{}{}## Checks\n\n{}",
        arguments(&cli),
        String::from_iter(commands.map(section)),
        table(["Name for `--waive`", "Looks at"], checks)
    );
    keep_current("docs/commands.md", &text);
}
