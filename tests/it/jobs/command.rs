//! What a job's container does with its command.

use serde_json::{Value, json};

use super::local;
use super::user::{FOR_EVER, User, template, variable};
use crate::harness::{Cloud, Shell, eventually, with};

const WORDS: [&str; 9] = [
    "",
    " a  b ",
    "it's \"q\"",
    "a;b|c&",
    "$(KEELWAY_JOB)",
    "$$ $HOME $$(x) `id`",
    "*",
    "a\\n\nb\n",
    "--wait",
];

fn pod_of(user: &User, job: &str, flags: &str, more: &[&str]) -> Value {
    user.shell.keelway(&user.args(&format!("run --job {job} {FOR_EVER} {flags}"), more)).exits(0);
    let pod =
        user.pods("minimal", job, if flags.contains("--nodes 2") { 2 } else { 1 }).pop().unwrap();
    user.types(&format!("cancel {job}")).exits(0);
    pod
}

fn arguments_and_variables_arrive_as_typed(user: &User) {
    let show = ["sh", "-c", r#"printf '[%s]' "$@" "$OWN""#, "sh"];
    let (own, words) = (WORDS.concat(), [&show[..], &WORDS].concat());
    let typed = pod_of(
        user,
        "typed",
        "--gpus 0",
        &[&["--env", &format!("OWN={own}"), "--"], &words[..]].concat(),
    );
    let file = user.shell.write(
        "job.yaml",
        format!("\u{feff}{:#}", json!({"command": words, "env": {"OWN": own}, "gpus": 8}))
            .replace('\n', "\r\n"),
    );
    let from_file = pod_of(user, "filed", "--gpus 0", &["--file", file]);
    let expected = String::from_iter(WORDS.iter().chain([&&*own]).map(|word| format!("[{word}]")));
    for pod in [typed, from_file] {
        assert_eq!(local::start(&Shell::new(), &pod, &[], &[]).wait().exits(0).stdout, expected);
    }
}

fn a_command_that_is_told_to_stop_has_not_succeeded(user: &User) {
    let script = "trap 'echo saved; exit 0' TERM; echo up; while :; do sleep 0.1; done";
    let mut running = local::start(
        &Shell::new(),
        &pod_of(user, "saving", "--gpus 0", &["--", "sh", "-c", script]),
        &[],
        &[],
    );
    eventually("its start", || running.stdout().contains("up").then_some(()));
    running.signal("TERM");
    running.wait().exits(143).says(&["saved"]);
}

/// A shell in which these programs are those scripts.
fn with_programs(programs: &[(&str, &str)]) -> Shell {
    programs.iter().fold(Shell::new(), |shell, (name, script)| {
        shell.with_program(name, &format!("#!/bin/sh\n{script}\n"))
    })
}

fn the_nodes_settings_are_read_and_a_failing_rank_waits_for_a_lost_peer(user: &User) {
    let script = r#"echo "$KEELWAY_RANK $NCCL_A $NCCL_B $LD_LIBRARY_PATH"; exit 42"#;
    let pod =
        pod_of(user, "fast", "--nodes 2", &["--env", "NCCL_B=my own", "--", "sh", "-c", script]);
    let run = |probe: &str, settings: &str| {
        let shell = with_programs(&[("sleep", "echo slept $1"), ("timeout", probe)])
            .with("LD_LIBRARY_PATH", "/image");
        shell.write("settings", "set -e; export NCCL_A=googles NCCL_B=googles");
        local::start(&shell, &pod, &[], &[("KEELWAY_NCCL_SETTINGS", settings)]).wait()
    };
    let printed = "1 googles my own /usr/local/nvidia/lib64:/image\nslept 60\n";
    assert_eq!(run("exit 1", "./settings").exits(42).stdout, printed);
    let rank_0_is_silent = r#"[ "$5" = fast-main-0-0.fast ] && exit 124; exit 1"#;
    assert_eq!(
        run(rank_0_is_silent, "./settings").exits(42).stdout,
        printed.to_owned() + &"slept 30\n".repeat(30)
    );
    assert!(
        !run("exit 1", "./absent")
            .exits(1)
            .says(&["this node has no ./absent"])
            .stdout
            .contains("/image")
    );
}

#[test]
fn it_runs_as_it_was_given() {
    let cloud = Cloud::embedded();
    let pools = json!([{"name": "mega", "machineType": "a3-megagpu-8g", "nodes": 2}]);
    let user = User::of(&cloud, &with(json!({"nodePools": pools, "kueue": {}})));
    arguments_and_variables_arrive_as_typed(&user);
    a_command_that_is_told_to_stop_has_not_succeeded(&user);
    the_nodes_settings_are_read_and_a_failing_rank_waits_for_a_lost_peer(&user);

    let example = crate::harness::repo("examples/jobs/train.yaml");
    let refused = user.types(&format!("run --file {example} --dry-run")).exits(2);
    refused.says(&["--workdir needs a bucket", "storage.buckets"]);
    let pod = template(&user.dry_run("--nodes 2 -- true")[0]).clone();
    assert_eq!(
        json!([variable(&pod, "PET_NNODES"), variable(&pod, "PET_NPROC_PER_NODE")]),
        json!(["2", "8"])
    );
}
