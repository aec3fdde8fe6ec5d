//! What a new user does first.

use std::path::Path;

use serde_json::{Value, json};

use crate::harness::{Cloud, Kube, Shell, client, eventually, repo, text, with};

#[test]
fn init_writes_a_spec_whose_comments_are_valid_too_and_overwrites_nothing() {
    let shell = Shell::new();
    shell
        .keelway(&["init", "--project", "acme-ml"])
        .exits(0)
        .says(&["deploy keelway.yaml --sandbox"]);
    let written = std::fs::read_to_string(shell.path("keelway.yaml")).unwrap();
    let schema = written.lines().next().unwrap().strip_prefix("# yaml-language-server: $schema=");
    assert!(shell.path(schema.unwrap()).is_file());
    let settings =
        regex::Regex::new(r"(?m)^( *)# ((teams|volumes|capacity|expiry):|  - )").unwrap();
    let whole = shell
        .json(&["validate", shell.write("whole.yaml", settings.replace_all(&written, "$1$2"))]);
    assert_eq!(
        (&whole["teams"][1]["name"], &whole["expiry"]["after"]),
        (&"speech".into(), &"72h".into())
    );

    shell.keelway(&["validate"]).exits(0).says(&["keelway.yaml: valid"]);
    shell.keelway(&["init", "--name", "other"]).exits(2).says(&["keelway.yaml exists"]);
    assert_eq!(std::fs::read_to_string(shell.path("keelway.yaml")).unwrap(), written);
    shell.keelway(&["completions", "bash"]).exits(0).says(&["kubeconfig", "--allow-delete"]);
}

#[test]
fn a_rehearsal_is_shared_with_the_page_and_reached_by_its_kubeconfig() {
    let shell = Shell::new();
    shell.keelway(&["init"]).exits(0);
    let ui = shell.start(&["ui", "--sandbox", "--port", "0", "--output", "json"]);
    let url =
        eventually("the page", || serde_json::from_str::<Value>(&ui.stdout()).ok())["url"].clone();
    assert_eq!(shell.json(&["deploy", "keelway.yaml", "--sandbox"])["phase"], "ready");
    let page = crate::page::get(client([]).get(text(&url))).1;
    assert!(page.contains("my-project/research") && page.contains("rehearsal"), "{page}");

    let printed = shell.keelway(&["kubeconfig", "research", "--sandbox"]).exits(0).stdout;
    let config: Value = serde_saphyr::from_str(&printed).unwrap();
    let exec = &config["users"][0]["user"]["exec"];
    let args: Vec<&str> = exec["args"].as_array().unwrap().iter().map(text).collect();
    let credential = shell.start_program(text(&exec["command"]), &args).wait().exits(0).json();
    let token = text(&credential["status"]["token"]);
    assert!(!printed.contains(token));
    let file = shell.path(shell.write("kubeconfig", &config));
    let namespace = text(&config["contexts"][0]["context"]["namespace"]);
    let kube = Kube::new(file.to_str().unwrap(), "research", token);
    assert!(
        kube.get(&format!("/apis/ray.io/v1/namespaces/{namespace}/rayclusters/main")).is_some()
    );
    shell
        .keelway(&["kubeconfig", "research", "--team", "a", "--sandbox"])
        .exits(2)
        .says(&["no team a"]);
}

/// Runs each command of the page's `console` blocks. Its output must have the lines shown after it.
fn follow(page: &str, shell: &Shell) -> usize {
    let folder = Path::new(env!("CARGO_BIN_EXE_keelway")).parent().unwrap().display();
    let shell = shell.with("PATH", &format!("{folder}:{}", shell.env["PATH"]));
    let text = std::fs::read_to_string(repo(page)).unwrap();
    let blocks = text.split("```console").skip(1).map(|rest| rest.split("```").next().unwrap());
    let steps = blocks.flat_map(|block| block.split("\n$ ").skip(1));
    let steps = Vec::from_iter(steps.filter(|step| !step.starts_with("cargo install")));
    for step in &steps {
        let mut lines = step.lines();
        let ended = shell.start_program("sh", &["-c", lines.next().unwrap()]).wait().exits(0);
        ended.says(&Vec::from_iter(lines.filter(|line| *line != "...")));
    }
    steps.len()
}

#[test]
fn the_getting_started_page_does_what_it_shows() {
    assert!(follow("docs/getting-started.md", &Shell::new()) > 10);
}

#[test]
fn the_readme_does_what_it_shows() {
    let shell = Shell::new();
    std::os::unix::fs::symlink(repo("examples"), shell.path("examples")).unwrap();
    assert_eq!(follow("README.md", &shell), 2);
}

#[test]
fn without_a_name_commands_take_it_and_the_state_from_the_spec_in_the_folder() {
    let cloud = Cloud::embedded();
    let shell = cloud.without("KEELWAY_STATE");
    shell.keelway(&["plan"]).exits(2).says(&["keelway.yaml", "keelway init"]);
    shell.keelway(&["destroy", "--yes"]).exits(2).says(&["no deployment is named"]);
    shell.keelway(&["import"]).exits(2).says(&["<FILE>"]);
    let state = &cloud.env["KEELWAY_STATE"];
    shell.write("keelway.yaml", with(json!({"state": state, "cluster": {"mode": "none"}})));
    shell.keelway(&["deploy", "--yes"]).exits(0).says(&["cluster      nothing to do"]);
    for command in ["status", "get", "history", "drift", "retry"] {
        shell.keelway(&[command]).exits(0);
    }
    shell.keelway(&["status", "minimal"]).exits(0).says(&["is ready"]);
    shell
        .keelway(&["list", "--project", "acme-ml"])
        .says(&[&format!("keelway list --state {state}")]);
    shell.keelway(&["destroy", "--yes", "--delete-data"]).exits(2).says(&["give NAME"]);
    shell.keelway(&["extend", "1h"]).says(&["acme-ml/minimal"]);
    shell.keelway(&["status", "--state", "elsewhere"]).exits(2).says(&["make them agree"]);
    // The file's store is for the file's project alone.
    let own = std::fs::read(shell.path("keelway.yaml")).unwrap();
    shell.write("keelway.yaml", with(json!({"state": state, "project": "acme-dev"})));
    shell
        .keelway(&["destroy", "minimal", "--yes"])
        .exits(2)
        .says(&["no deployment acme-dev/minimal"]);
    std::fs::write(shell.path("keelway.yaml"), own).unwrap();
    // An unset variable in quotes must not stand for the folder's deployment.
    shell.keelway(&["destroy", "", "--yes"]).exits(2);
    assert_eq!(shell.json(&["destroy", "--yes"])["phase"], "destroyed");
}

#[test]
fn a_newcomers_slips_each_get_the_way_out() {
    let shell = Shell::new();
    shell.keelway(&["run", "python", "train.py"]).exits(2).says(&["goes after `--`"]);
    shell.keelway(&["deploy", "lab", "--sandbox"]).exits(2).says(&["not a deployment's name"]);
    shell.keelway(&["logs", "lab", "--sandbox"]).exits(2).says(&["keelway logs NAME JOB"]);
    let pool = |machine: &str| json!([{"name": "gpu", "machineType": machine, "nodes": {"min": 0, "max": 1}}]);
    let teams = json!([{"name": "vision", "quota": {"gpu": 1}}]);
    shell.write("keelway.yaml", with(json!({"nodePools": pool("a2-higpu-1g"), "kueue": {}, "teams": teams, "region": "us-east1"})));
    let said = ["did you mean a2-highgpu-1g?", "did you mean `location`?", "2 problems"];
    shell.keelway(&["validate"]).exits(2).says(&said);

    let rehearse =
        |args: &[&str]| shell.keelway(&[&args[..1], &["--sandbox"], &args[1..]].concat());
    shell.write("keelway.yaml", with(json!({"nodePools": pool("g2-standard-24"), "kueue": {}})));
    rehearse(&["deploy"]).exits(0).says(&["Keelway adds pool system"]);
    for job in ["first", "second"] {
        rehearse(&["run", "--job", job, "--env", "SANDBOX_SECONDS=100000", "--", "true"]).exits(0);
    }
    rehearse(&["jobs", "second"]).exits(0).says(&["queued"]);
    rehearse(&["jobs", "third"])
        .exits(2)
        .says(&["no deployment third", "keelway deploy --sandbox"]);
    rehearse(&["run", "--team", "vision", "--", "true"]).exits(2).says(&["`keelway deploy` first"]);
    eventually("the first job", || rehearse(&["jobs"]).stdout.contains("running").then_some(()));
    shell.write("keelway.yaml", with(json!({"kueue": {}})));
    let refused =
        rehearse(&["deploy", "--yes"]).exits(1).says(&["interrupts: ", "--allow-delete pool/gpu"]);
    let stranded = "wait for pool/gpu cannot start without it: JobSet minimal/second\n";
    let refused = refused.says(&[stranded]);
    assert!(
        !refused.stdout.contains("problem: pool/gpu: the change would stop"),
        "{}",
        refused.stdout
    );
    let dropped = rehearse(&["deploy", "--allow-delete", "pool/gpu", "--allow-interrupt"]).exits(0);
    assert!(dropped.stdout.lines().all(|line| line.len() < 300), "{}", dropped.stdout);
    rehearse(&["jobs", "minimal", "second"])
        .exits(0)
        .says(&["its pool gpu is no longer in the spec"]);
    rehearse(&["rollback"]).exits(0).says(&["Change your spec's file too"]);
    let history = rehearse(&["history"]).exits(0).says(&["back to the spec of revision 1;"]);
    assert_eq!(history.stdout.matches("back to").count(), 1, "{}", history.stdout);
    rehearse(&["destroy"]).exits(0);
    rehearse(&["jobs"]).exits(2).says(&["acme-ml/minimal was destroyed"]);
}

#[test]
fn a_teams_third_long_job_waits_and_the_specs_file_names_its_deployment() {
    let shell = Shell::new();
    shell.keelway(&["init", "--project", "acme-ml"]).exits(0);
    let spec = std::fs::read_to_string(shell.path("keelway.yaml")).unwrap();
    std::fs::remove_file(shell.path("keelway.yaml")).unwrap();
    std::fs::write(shell.path("lab.yml"), spec + "teams: [{name: vision}, {name: speech}]\n")
        .unwrap();
    let rehearse = |verb, args: &[&str]| {
        shell.keelway(&[&[verb, "lab.yml", "--sandbox"], args].concat()).exits(0)
    };
    rehearse("deploy", &[]);
    for job in ["a", "b", "c"] {
        rehearse(
            "run",
            &["--team", "vision", "--job", job, "--env", "SANDBOX_SECONDS=100000", "--", "true"],
        );
    }
    let state =
        |job| rehearse("jobs", &[job, "--output", "json"]).json()["jobs"][0]["state"].take();
    eventually("two jobs", || (state("a") == "running" && state("b") == "running").then_some(()));
    assert_eq!(state("c"), "queued");
    rehearse("run", &["--", "true"]).says(&["belongs to no team", "--team vision"]);
    rehearse("destroy", &[]).says(&["acme-ml/research is destroyed"]);
}
