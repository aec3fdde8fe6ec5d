//! Whether the rights that infra/target grants cover the calls that Keelway made.

use std::collections::BTreeSet;

use regex::Regex;
use serde_json::{Value, json};

use crate::harness::{Call, Shell, repo};

/// Calls that need nothing in a target: Keelway's own store, bus and bundles, the billing account, then the tests' own.
/// Each is a pattern for `API METHOD PATH`, where `*` is one name and `~` is any text.
const SKIPPED: &str = "
(bundles|cloudtasks|oauth2|pubsub|sandbox) ~
cloudbilling GET /v1/billingAccounts/*
storage * (/upload)?/storage/v1/~
secretmanager POST ~(/secrets|:addVersion)
compute POST ~/(enableXpn(Host|Resource)|reservations)
";

/// Panics on a call whose permissions are unknown, or that needs what infra/target does not give.
pub fn assert_covered(calls: &[Call]) {
    let gaps = gaps(calls);
    assert!(gaps.is_empty(), "infra/target does not cover: {gaps:#?}");
}

fn gaps(calls: &[Call]) -> BTreeSet<String> {
    let (granted, grantable) = (listed("permissions.txt"), listed("grantable-roles.txt"));
    let skipped: Vec<Regex> = SKIPPED.trim().lines().map(pattern).collect();
    let mut gaps = BTreeSet::new();
    for (index, call) in calls.iter().enumerate() {
        let line = format!("{} {} {}", call.api, call.method, call.path);
        if skipped.iter().any(|it| it.is_match(&line)) || is_on_own_bucket(call) {
            continue;
        }
        match &call.permissions {
            Some(needed) => {
                let lacking = needed.iter().filter(|permission| !granted.contains(*permission));
                gaps.extend(lacking.map(|permission| format!("{line} needs {permission}")));
            }
            None => drop(gaps.insert(format!("{line} has no known permission"))),
        }
        for role in changed_project_roles(call, &calls[..index]) {
            if !grantable.contains(&role) {
                gaps.insert(format!("{line} changes {role}"));
            }
        }
    }
    gaps
}

pub fn listed(file: &str) -> BTreeSet<String> {
    let text = std::fs::read_to_string(repo(&format!("infra/target/{file}"))).unwrap();
    let entries = text.lines().map(|line| line.split('#').next().unwrap().trim());
    entries.filter(|it| !it.is_empty()).map(str::to_owned).collect()
}

fn pattern(row: &str) -> Regex {
    Regex::new(&format!("^{}$", row.replace('*', "[^/: ]+").replace('~', ".*"))).unwrap()
}

fn is_on_own_bucket(call: &Call) -> bool {
    call.api == "storage" && call.request.to_string().contains("/buckets/keelway-service-")
}

/// The roles whose members differ from those in the policy that was read for this write.
fn changed_project_roles(call: &Call, earlier: &[Call]) -> Vec<String> {
    if call.api != "cloudresourcemanager" || !call.path.ends_with(":setIamPolicy") {
        return Vec::new();
    }
    let (path, policy) = (call.path.replace(":set", ":get"), &call.request["policy"]);
    let read = earlier.iter().rfind(|it| it.path == path && it.response["etag"] == policy["etag"]);
    let before = read.map(|it| grants(&it.response)).unwrap_or_default();
    let after = grants(policy);
    before.symmetric_difference(&after).map(|grant| grant.0.clone()).collect()
}

fn grants(policy: &Value) -> BTreeSet<(String, String)> {
    let mut grants = BTreeSet::new();
    for binding in policy["bindings"].as_array().into_iter().flatten() {
        for member in binding["members"].as_array().into_iter().flatten() {
            grants.insert((binding["role"].as_str().unwrap().to_owned(), member.to_string()));
        }
    }
    grants
}

#[test]
fn an_unknown_call_a_missing_permission_and_another_role_are_each_found() {
    let call = |api: &str, path: &str, permission: Option<&str>, request: Value| Call {
        api: api.to_owned(),
        method: "POST".to_owned(),
        path: path.to_owned(),
        query: None,
        status: 200,
        permissions: permission.map(|permission| vec![permission.to_owned()]),
        request,
        response: Value::Null,
    };
    assert_covered(&[call("compute", "/networks", Some("compute.networks.create"), json!({}))]);

    let owner = json!({"policy": {"bindings": [{"role": "roles/owner", "members": ["user:a"]}]}});
    let set_policy = Some("resourcemanager.projects.setIamPolicy");
    let found = gaps(&[
        call("cloudresourcemanager", "/v3/projects/p:setIamPolicy", set_policy, owner),
        call("compute", "/instances", None, json!({})),
        call("kubernetes", "/api/v1/pods", Some("container.pods.create"), json!({})),
    ]);
    let expected = [
        "cloudresourcemanager POST /v3/projects/p:setIamPolicy changes roles/owner",
        "compute POST /instances has no known permission",
        "kubernetes POST /api/v1/pods needs container.pods.create",
    ];
    assert_eq!(found.iter().map(String::as_str).collect::<Vec<_>>(), expected);
}

#[test]
fn the_installers_list_is_the_one_that_the_kinds_declare() {
    let declared = Shell::new().keelway(&["permissions"]).exits(0).stdout;
    let file = std::fs::read_to_string(repo("infra/target/permissions.txt")).unwrap();
    assert!(file == declared, "run: cargo run -- permissions > infra/target/permissions.txt");
}
