//! Bad input exits with 2, says everything at once, and calls nothing.

use crate::harness::{Cloud, Prompt, Shell, repo};

const THREE_MISTAKES: &str = "\
name: Research
project: acme-ml
location: us-central1
nodePools:
  - name: cpu
    machineType: n2-standard-8
    node: 3
ray:
  - name: main
    workers: [{pool: h100, max: 2}]
";

#[test]
fn every_problem_comes_at_once_with_its_line_before_any_call() {
    let cloud = Cloud::embedded();
    let file = cloud.write("bad.yaml", THREE_MISTAKES);
    for command in [&["validate", file][..], &["plan", file], &["deploy", file, "--yes"]] {
        let ended = cloud.keelway(command).exits(2);
        ended.says(&["bad.yaml:1:", "bad.yaml:7:", "bad.yaml:10:", "remedy:", "3 problems"]);
    }
    let report = cloud.keelway(&["validate", file, "--output", "json"]).exits(2).json();
    assert_eq!(report["problems"][1]["line"], 7);
    assert!(cloud.calls().is_empty());
}

#[test]
fn bad_usage_names_a_remedy_and_calls_nothing() {
    let (cloud, minimal) = (Cloud::embedded(), repo("examples/minimal.yaml"));
    let cases: [(&[&str], &str); 10] = [
        (&["plan", &minimal, "--state", "gs:/bucket"], "gs://BUCKET"),
        (&["plan", &minimal, &minimal], "for each"),
        (&["validate", &minimal, "--set", "a=b"], "edit the spec"),
        (&["deploy", &minimal], "--yes"),
        (&["deploy", &minimal, "--yes", "--project", "other-project"], "make them agree"),
        (&["deploy", &minimal, "--yes", "--no-wait"], "--topic"),
        (&["deploy", &minimal, "--yes", "--topic", "requests"], "projects/PROJECT/topics/TOPIC"),
        (&["plan", &minimal, "--state", "s3://bucket"], "gs://BUCKET"),
        (&["plan", "missing.yaml"], "check the path"),
        (&["status", "Not A Name"], "PROJECT/NAME"),
    ];
    for (command, remedy) in cases {
        cloud.keelway(command).exits(2).says(&[remedy]);
    }
    let hasty = cloud.with("KEELWAY_POLL_INTERVAL", "soon");
    hasty.keelway(&["plan", &minimal]).exits(2).says(&["KEELWAY_POLL_INTERVAL"]);
    assert!(cloud.calls().is_empty());
}

#[test]
fn every_example_is_valid() {
    let entries = std::fs::read_dir(repo("examples")).unwrap();
    let paths = entries.map(|entry| entry.unwrap().path().display().to_string());
    let files: Vec<String> = paths.filter(|path| path.ends_with(".yaml")).collect();
    let args: Vec<&str> = ["validate"].into_iter().chain(files.iter().map(|it| &**it)).collect();
    assert_eq!(Shell::new().json(&args).as_array().unwrap().len(), files.len());
}

#[test]
fn on_a_terminal_an_error_shows_its_line_with_control_codes_escaped() {
    let shell = Shell::new();
    let spec = "name: demo\nproject: acme-ml\nlocation: us-central1-a\nnodePool: [] # \u{202e}é\n";
    let screen = Prompt::shown_by(&shell, &["validate", shell.write("spec.yaml", spec)], 2);
    for part in ["spec.yaml:4:1", "4 | nodePool: []", "^", "nodePools"] {
        assert!(screen.contains(part), "{screen}");
    }
    assert!(!screen.contains(['\u{202e}', '\u{1b}']), "{screen:?}");
}

#[test]
fn on_a_terminal_no_line_of_a_file_with_a_kubernetes_secret_is_shown() {
    let shell = Shell::new();
    let spec = "name: demo\nproject: acme-ml\nlocation: us-central1-a\nmanifests:\n  - kind: Secret\n    \
                stringData:\n      login: hunter2: x\n";
    let screen = Prompt::shown_by(&shell, &["validate", shell.write("spec.yaml", spec)], 2);
    assert!(screen.contains("spec.yaml:7") && !screen.contains("hunter2"), "{screen}");
}

#[test]
fn on_a_terminal_a_line_that_may_hold_a_secret_is_not_shown() {
    let shell = Shell::new();
    let start = "name: demo\nproject: acme-ml\nlocation: us-central1-a\ntensorboard:\n  iap:\n";
    for client in [
        "{id: a, secret: GOCSPX-hunter2, ids: b}",
        "\n      id: a\n      secret:\n        GOCSPX-hunter2",
    ] {
        let spec = format!("{start}    domain: a.example.com\n    client: {client}\n");
        let screen = Prompt::shown_by(&shell, &["validate", shell.write("spec.yaml", spec)], 2);
        assert!(
            screen.contains("tensorboard.iap.client") && !screen.contains("hunter2"),
            "{screen}"
        );
    }
}
