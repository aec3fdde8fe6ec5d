//! `--sandbox`: each command is a process of its own, and the world is carried between them.

use serde_json::json;

use crate::harness::{Shell, repo};

#[test]
fn the_example_deploys_plans_no_change_and_is_destroyed() {
    let (shell, example) = (Shell::new(), repo("examples/ray-kueue.yaml"));
    shell.keelway(&["deploy", &example, "--sandbox"]).exits(0).says(&[
        "REHEARSAL",
        "] cluster      done in ",
        "acme-ml/ray-kueue is ready",
        "gcloud container clusters get-credentials ray-kueue",
        "keelway open acme-ml/ray-kueue ray/main --sandbox",
        "keelway open acme-ml/ray-kueue tensorboard --sandbox",
        "ray job submit",
    ]);

    let status = shell.json(&["status", "ray-kueue", "--sandbox"]);
    assert_eq!((&status["phase"], &status["rehearsal"]), (&json!("ready"), &json!(true)));
    assert_eq!(status["stages"]["node-pools"]["status"], "done");
    assert_eq!(shell.json(&["list", "--sandbox"])["deployments"][0]["name"], "ray-kueue");
    shell.keelway(&["plan", &example, "--check", "--sandbox"]).exits(0).says(&["No changes"]);

    let stored = shell.keelway(&["get", "acme-ml/ray-kueue", "--sandbox"]).exits(0).stdout;
    let stored = shell.write("stored.yaml", stored);
    assert_eq!(shell.json(&["validate", stored]), shell.json(&["validate", &example]));

    let printed = shell.keelway(&["destroy", "ray-kueue", "--sandbox"]).exits(0).stdout;
    let progress = Vec::from_iter(printed.lines().filter(|line| line.starts_with('[')));
    let bare = regex::Regex::new(r" \w+/[\w-]+:? ?(;|$)").unwrap();
    assert!(progress.len() > 1 && !progress.iter().any(|line| bare.is_match(line)), "{printed}");
    let destroyed = shell.json(&["status", "ray-kueue", "--sandbox"]);
    assert_eq!(destroyed["phase"], "destroyed");
    let kept = json!(["bucket/acme-ml-ray-kueue", "filestore/shared", "network/ray-kueue"]);
    assert_eq!(destroyed["kept"], kept);
    shell.keelway(&["plan", &example, "--check", "--sandbox"]).exits(3);
    let emptied = shell.json(&["destroy", "ray-kueue", "--delete-data", "--sandbox"]);
    assert_eq!(emptied["kept"], json!([]));
}

#[test]
fn a_rehearsal_is_not_among_the_real_deployments() {
    let shell = Shell::new();
    shell.keelway(&["deploy", &repo("examples/minimal.yaml"), "--sandbox"]).exits(0);
    assert_eq!(shell.json(&["list"]), json!({"deployments": []}));
    shell.keelway(&["status", "minimal"]).exits(2).says(&["--sandbox if it was a rehearsal"]);
}
