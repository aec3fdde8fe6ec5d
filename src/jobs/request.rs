//! A job as it was asked for, with what can be checked without a cluster.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use super::error::{JobError, refused};
use crate::ids::{Ids, RandomIds};
use crate::spec::wording::quote;
use crate::spec::{JobFile, Name};

/// Of a job's name. With what JobSet adds, its pods' host names then fit.
const LONGEST_NAME: usize = 40;
/// Linux starts no program with a longer argument or variable.
const LONGEST_WORD: usize = (128 << 10) - 1;
/// Each pod's copy must fit in etcd, with room to spare.
const MOST_TEXT: usize = 256 << 10;

pub struct SecretEntry {
    pub secret: String,
    pub entry: String,
}

pub struct Request {
    pub name: Name,
    pub asked: JobFile,
    /// By variable.
    pub secrets: BTreeMap<String, SecretEntry>,
}

/// Splits a flag's `KEY=VALUE`. What is wrong is not repeated, since it may be a secret.
pub fn variable_pair(flag: &str, form: &str, text: &str) -> Result<(String, String), JobError> {
    let pair = text.split_once('=').map(|(key, value)| (key.to_owned(), value.to_owned()));
    pair.ok_or_else(|| {
        refused(format!("a {flag} has no = in it"), format!("write {flag} KEY={form}"))
    })
}

fn is_variable(key: &str) -> bool {
    key.starts_with(|first: char| !first.is_ascii_digit())
        && key.chars().all(|each| each.is_ascii_alphanumeric() || each == '_')
}

/// The nearest valid name of at most `longest` characters.
fn nearest_name(text: &str, longest: usize) -> String {
    let text = text.to_ascii_lowercase();
    let words =
        text.split(|each: char| !each.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let joined = Vec::from_iter(words).join("-");
    let name = joined.trim_start_matches(|first: char| !first.is_ascii_lowercase());
    let name = if name.is_empty() { "job" } else { name };
    format!("{name:.longest$}").trim_end_matches('-').to_owned()
}

fn generated_name(asked: &JobFile) -> String {
    let words = || asked.command.iter().map(|word| Path::new(&word.0));
    let script = words()
        .find(|word| word.extension().is_some_and(|ending| ending == "py" || ending == "sh"));
    let stem = script.or(words().next()).and_then(Path::file_stem).unwrap_or_default();
    format!("{}-{:.4}", nearest_name(&stem.to_string_lossy(), 20), RandomIds.fresh())
}

fn secret_entry(key: &str, reference: &str) -> Result<SecretEntry, JobError> {
    let is_made_of = |text: &str, extra: &str| {
        (1..=253).contains(&text.len())
            && text.chars().all(|each| each.is_ascii_alphanumeric() || extra.contains(each))
    };
    match reference.split_once(':') {
        Some((secret, entry)) if is_made_of(secret, "-.") && is_made_of(entry, "-._") => {
            Ok(SecretEntry { secret: secret.to_owned(), entry: entry.to_owned() })
        }
        _ => Err(refused(
            format!("the secret {key} is not given as SECRET:ENTRY"),
            "name a Kubernetes Secret and its entry, never the value. `kubectl create secret generic` makes one",
        )),
    }
}

impl Request {
    /// `name` goes before the one in `asked`.
    pub fn new(name: Option<&str>, asked: JobFile) -> Result<Self, JobError> {
        let name =
            name.or(asked.name.as_deref()).map_or_else(|| generated_name(&asked), str::to_owned);
        let name = name.parse().map_err(|cause| {
            let cause = match name.chars().count() {
                length if length > LONGEST_NAME => {
                    format!("the job's name has {length} characters, and {LONGEST_NAME} fit")
                }
                _ => cause,
            };
            refused(cause, format!("give --job {}", nearest_name(&name, LONGEST_NAME)))
        })?;
        if asked.command.first().is_none_or(|program| program.0.is_empty()) {
            return Err(refused(
                "there is no command",
                "end the line with it, as in: -- torchrun train.py",
            ));
        }
        for key in asked.env.keys().chain(asked.secrets.keys()) {
            if !is_variable(key) || key.starts_with("KEELWAY_") {
                let remedy =
                    "use letters, digits and _, and start with neither a digit nor KEELWAY_";
                return Err(refused(format!("{} cannot be a variable's name", quote(key)), remedy));
            }
            if asked.env.contains_key(key) && asked.secrets.contains_key(key) {
                return Err(refused(
                    format!("{key} is both a variable and a secret"),
                    "keep one of them",
                ));
            }
        }
        let words = || asked.command.iter().chain(asked.env.values()).map(|word| &word.0);
        if words().any(|word| word.len() > LONGEST_WORD || word.contains('\0'))
            || words().map(String::len).sum::<usize>() > MOST_TEXT
        {
            let cause = "the command and the variables may have no null character, under 128 KiB each and 256 KiB in all";
            return Err(refused(cause, "ship it as a file, with --workdir"));
        }
        if let Some(image) = asked
            .image
            .as_ref()
            .filter(|image| image.is_empty() || image.contains(char::is_whitespace))
        {
            return Err(refused(
                format!("{} is not an image", quote(image)),
                "give one such as python:3.12",
            ));
        }
        let entry =
            |(key, reference): (&String, &String)| Ok((key.clone(), secret_entry(key, reference)?));
        let secrets = asked.secrets.iter().map(entry).collect::<Result<_, JobError>>()?;
        let request = Self { name, asked, secrets };
        // A bare number is bytes to Kubernetes, and `m` a thousandth of one.
        if let Some(memory) = request.asked.memory.as_ref().filter(|memory| memory.value() < 16e6) {
            return Err(refused(
                format!("{memory} of memory starts no container"),
                "give it with a unit, such as 16Gi",
            ));
        }
        if request.timeout() == Some(Duration::ZERO) {
            return Err(refused(
                "a timeout of 0 would let nothing run",
                "leave it out for no limit",
            ));
        }
        Ok(request)
    }

    pub fn timeout(&self) -> Option<Duration> {
        self.asked.timeout.as_ref().map(|span| span.duration())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nearest_name_is_always_valid() {
        let long = format!("{}-b", "a".repeat(39));
        for (typed, nearest) in
            [("Llama 3_70B", "llama-3-70b"), ("3é", "job"), ("-1-x-", "x"), (&long, &long[..39])]
        {
            assert_eq!(nearest_name(typed, LONGEST_NAME), nearest);
            assert!(nearest.parse::<Name>().is_ok());
        }
    }
}
