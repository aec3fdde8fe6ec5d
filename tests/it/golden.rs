//! What each example plans, and the calls by which it is made and destroyed, held against
//! `tests/golden`. `KEELWAY_TEST_REWRITE_GOLDEN=1` writes those files anew.
//!
//! Reads are left out, since which of them are made depends on timing.

use std::collections::BTreeSet;
use std::fs;

use regex::Regex;
use serde_json::Value;

use crate::harness::{Call, Cloud, repo, spec, text};

/// Each list shares a sandbox, and a later example runs on the cluster of the first.
const GROUPS: [&[&str]; 11] = [
    &["a3"],
    &["b200"],
    &["h100"],
    &["infrastructure"],
    &["minimal"],
    &["nemo"],
    &["production"],
    &["ray-application", "ray-cluster"],
    &["ray-kueue", "existing-cluster"],
    &["teams"],
    &["tpu"],
];

/// Patterns for what differs from run to run.
const VARYING: [(&str, &str); 6] = [
    ("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "UUID"),
    (r"\b[0-9a-f]{16}\b", "DIGEST"),
    (r"(k8s1|k8s2-fr)-[0-9a-f]{8}(\S*?)-[0-9a-f]{8}\b", "$1-HASH$2-HASH"),
    (r"\b\d{15,}\b", "ID"),
    (r#""(etag|fingerprint|labelFingerprint)":"[^"]*""#, r#""$1":"TAG""#),
    (r"dashboards/[^/\s]*\d[^/\s]*", "dashboards/ID"),
];

fn section(title: &str, lines: impl IntoIterator<Item = String>) -> String {
    let mut all = Vec::from_iter(lines).join("\n");
    for (pattern, name) in VARYING {
        all = Regex::new(pattern).unwrap().replace_all(&all, name).into_owned();
    }
    let lines = Vec::from_iter(BTreeSet::from_iter(all.lines()));
    format!("# {title}\n{}\n\n", lines.join("\n"))
}

fn plan_lines(plan: &Value) -> Vec<String> {
    let list = |key: &str| plan[key].as_array().unwrap().iter();
    let changes = list("changes").map(|change| {
        let [action, resource, summary] =
            ["action", "resource", "summary"].map(|key| text(&change[key]));
        format!("{action} {resource} {summary}").trim_end().to_owned()
    });
    let warnings = list("warnings").map(|warning| format!("warning: {}", text(warning)));
    let rest = ["totals", "checks", "problems"].map(|key| format!("{key}: {}", plan[key]));
    changes.chain(warnings).chain(rest).collect()
}

fn call_lines(calls: Vec<Call>) -> impl Iterator<Item = String> {
    calls.into_iter().filter(|call| call.status < 300).map(|mut call| {
        call.request.sort_all_objects();
        // A policy's writes depend on which grants share one, and a bundle's objects are not ours.
        let is_shown = !call.path.to_lowercase().ends_with("setiampolicy")
            && call.request.pointer("/metadata/annotations/keelway-bundle").is_none()
            && call.method != "DELETE";
        let body = if is_shown { call.request.to_string() } else { String::new() };
        format!("{} {} {} {body}", call.api, call.method, call.path).trim_end().to_owned()
    })
}

fn deployed(cloud: &Cloud, example: &Value) -> String {
    let before = cloud.inventory();
    let plan = cloud.json(&["plan", cloud.write("spec.json", example)]);
    let calls = cloud.writes_during(|| drop(cloud.deploy(example, &[])));
    section("The plan", plan_lines(&plan))
        + &section("The deploy's writes", call_lines(calls))
        + &section("What it made", cloud.inventory().difference(&before).cloned())
}

fn destroyed(cloud: &Cloud, example: &Value) -> String {
    let calls = cloud.writes_during(|| cloud.destroy(text(&example["name"])));
    section("The destroy's writes", call_lines(calls))
}

/// The lines that only one side has.
fn differences(name: &str, seen: &str) -> Vec<String> {
    let path = repo(&format!("tests/golden/{name}.txt"));
    if std::env::var_os("KEELWAY_TEST_REWRITE_GOLDEN").is_some() {
        fs::write(&path, seen).unwrap();
    }
    let golden = fs::read_to_string(path).unwrap();
    let mut found = Vec::new();
    for (golden, seen) in golden.split("\n\n").zip(seen.split("\n\n")) {
        let [golden, seen] = [golden, seen].map(|section| BTreeSet::from_iter(section.lines()));
        found.extend(golden.difference(&seen).map(|line| format!("{name} - {line}")));
        found.extend(seen.difference(&golden).map(|line| format!("{name} + {line}")));
    }
    assert_eq!(golden.matches("\n\n").count(), seen.matches("\n\n").count(), "{name}");
    found
}

fn check(groups: &[&[&str]]) {
    let mut found = Vec::new();
    for names in groups {
        let cloud = Cloud::embedded();
        if names.contains(&"production") {
            crate::production::prepare(&cloud, "acme-keys");
        }
        let examples =
            Vec::from_iter(names.iter().map(|name| spec(&format!("examples/{name}.yaml"))));
        let deploys = Vec::from_iter(examples.iter().map(|example| deployed(&cloud, example)));
        for ((name, example), deploy) in names.iter().zip(&examples).zip(deploys).rev() {
            found.extend(differences(name, &(deploy + &destroyed(&cloud, example))));
        }
    }
    assert!(found.is_empty(), "{}", found.join("\n"));
}

#[test]
fn the_examples_from_a3_to_minimal() {
    check(&GROUPS[..5]);
}

#[test]
fn the_examples_from_nemo_to_tpu() {
    check(&GROUPS[5..]);
}

#[test]
fn every_example_has_a_golden_file() {
    let files = fs::read_dir(repo("examples")).unwrap().map(|entry| entry.unwrap().file_name());
    let names = files.filter_map(|file| Some(file.to_str()?.strip_suffix(".yaml")?.to_owned()));
    let covered = GROUPS.concat().into_iter().map(str::to_owned);
    assert_eq!(BTreeSet::from_iter(names), BTreeSet::from_iter(covered));
}
