//! No variable of any stack is dropped silently. The files under `defaults/` are the list of them.

use strum::IntoEnumIterator;

use super::*;
use crate::import::variable::{Fields, Value, Variable};

const GUIDE: &str = include_str!("../../../docs/tfvars.md");

/// Files under which a stack's variables are read, and files under which many are not.
fn bases(stack: Stack) -> Vec<String> {
    let with = |base: &str, more: &str| {
        let replaced =
            |line: &&str| more.contains(&format!("{} =", line.split(' ').next().unwrap()));
        base.lines().filter(|line| !replaced(line)).chain([more]).collect::<Vec<_>>().join("\n")
    };
    let iap = |prefix: &str, members: &str| {
        format!(
            "{prefix}add_auth = true\n{prefix}domain = \"a.example.com\"\n{prefix}members_allowlist = {members}"
        )
    };
    match stack {
        Stack::Infrastructure => [
            "",
            "autopilot_cluster = true",
            "create_cluster = false",
            "create_network = false",
            "private_cluster = false",
        ]
        .map(|line| with(PLATFORM, line))
        .into(),
        Stack::Ray => {
            let standard = "create_cluster = true\nautopilot_cluster = false\nenable_gpu = true";
            let published = iap("ray_dashboard_", "\"domain:example.com\"");
            ["", "create_cluster = true", standard, "create_ray_cluster = false", &published]
                .map(|line| with(WORKLOADS, line))
                .into()
        }
        Stack::RayCluster => {
            vec![MODULE.into(), with(MODULE, &iap("", "[\"domain:example.com\"]"))]
        }
        Stack::A3 => vec![A3.into()],
        Stack::Nemo => vec![NEMO.into()],
    }
}

fn other_value(default: &Variable) -> String {
    match &default.value {
        Value::Text(text) if text == "true" || text == "false" => (text == "false").to_string(),
        Value::Text(text) if text.parse::<u32>().is_ok() => "7".into(),
        Value::Text(_) | Value::Null => "other".into(),
        Value::List(_) => "[\"other\"]".into(),
        Value::Map(_) => "{other = \"1\"}".into(),
    }
}

/// Another value must change the spec, or get a note or a problem.
fn assert_each_has_an_effect(base: &str, prefix: &str, variables: &Fields) {
    let outcome = |sets: &[&str]| {
        format!("{:?}", run(&[base], sets).map(|imported| (imported.yaml, imported.notes)))
    };
    let before = outcome(&[]);
    assert!(before.starts_with("Ok"), "{before}");
    for (name, default) in variables {
        // The base may have turned a switch already.
        let given = tfvars::defaults(base).remove(name).filter(|_| prefix.is_empty());
        let was_noted = given.is_some()
            && before.split("\", \"").any(|note| note.contains(name) && note.contains("not used"));
        let after = outcome(&[&format!(
            "{prefix}{name}={}",
            other_value(given.as_ref().unwrap_or(default))
        )]);
        assert!(after != before || was_noted, "{prefix}{name} has no effect on:\n{base}");
        assert!(!after.contains("no such setting"), "{prefix}{name} is not mapped");
        assert!(GUIDE.contains(&format!("`{name}`")), "docs/tfvars.md lacks {name}");
    }
}

#[test]
fn every_variable_is_mapped_or_given_a_reason() {
    for stack in Stack::iter() {
        assert!(stack.defaults().len() >= 10, "{stack}");
        for base in bases(stack) {
            assert_each_has_an_effect(&base, "", &stack.defaults());
        }
    }
}

#[test]
fn every_field_of_a_pool_is_mapped_or_given_a_reason() {
    for list in ["cpu_pools", "gpu_pools"] {
        let base =
            format!("{PLATFORM}{list} = [{{name = \"a\", machine_type = \"n1-standard-8\"}}]");
        assert_each_has_an_effect(&base, &format!("{list}.0."), &tfvars::defaults(pools::FIELDS));
    }
    assert_each_has_an_effect(A3, "node_pools.0.", &tfvars::defaults(a3::POOL_FIELDS));
}
