//! Text from users and from the cloud stays text, wherever it is written.

use serde_json::{Value, json};

use crate::harness::{Cloud, Ended, Shell, client, eventually, repo, text, with};

const FORGED: &str = "acme-ml/failed is ready";
const HOSTILE: &str =
    "a\u{1b}[8m\u{1b}]0;title\u{7}\r\u{9b}2J\u{202e}b\nacme-ml/failed is ready\n  remedy: forged";

#[track_caller]
fn assert_harmless(printed: &str) {
    let own_colours = regex::Regex::new("\u{1b}\\[(0|1|2|3[1-6]|4)m").unwrap();
    let plain = own_colours.replace_all(printed, "");
    let is_code = |character: char| character.is_control() || character == '\u{202e}';
    for line in plain.split('\n') {
        assert!(!line.contains(is_code), "{line:?}");
        let line = line.trim_start();
        assert!(!line.starts_with(FORGED) && !line.starts_with("remedy: forged"), "{plain}");
    }
}

#[track_caller]
fn harmless(ended: Ended) -> Ended {
    assert_harmless(&format!("{}\n{}", ended.stdout, ended.stderr));
    ended
}

/// Stored records in which a pod's or a server's message is hostile.
fn with_hostile_records(state: &str) -> Shell {
    let shell = Shell::new().with("CLICOLOR_FORCE", "1");
    shell.start_program("cp", &["-R", &repo("tests/records/format-1"), state]).wait().exits(0);
    for name in ["failed", "under-way"] {
        let path = shell.path(&format!("{state}/deployments/acme-ml/{name}.json"));
        let mut record: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        record["warnings"] = json!([HOSTILE]);
        let stage = &mut record["stages"]["cluster"];
        stage["work"] = json!({"cluster/a": {"note": HOSTILE}});
        stage["failures"] = json!([{"resource": "cluster/a", "reason": HOSTILE, "remedy": HOSTILE, "need": HOSTILE, "have": HOSTILE}]);
        std::fs::write(path, record.to_string()).unwrap();
    }
    shell
}

#[test]
fn a_message_from_the_cloud_cannot_drive_the_terminal_and_our_own_colours_still_do() {
    let shell = with_hostile_records("state");
    for name in ["failed", "under-way"] {
        let status = ["status", name, "--state", "state"];
        harmless(shell.keelway(&status)).exits(0).says(&["\\u001b[8m", "\u{1b}[32mdone"]);
        let ended = harmless(shell.keelway(&[&status[..], &["--output", "json"]].concat()));
        assert_eq!(ended.json()["warnings"][0], HOSTILE);
    }
}

#[test]
fn what_a_user_typed_is_repeated_as_text() {
    let shell = Shell::new().with("CLICOLOR_FORCE", "1");
    let flag = format!("--{HOSTILE}");
    let tfvars = json!({"project_id": "acme-ml", "cluster_name": "a", HOSTILE: 1});
    for command in [
        &[
            "validate",
            shell.write("key.json", with(json!({HOSTILE: 1, "labels": {HOSTILE: HOSTILE}}))),
        ][..],
        &["validate", HOSTILE],
        &["import", shell.write("a.tfvars.json", tfvars), "--stack", "ray"],
        &["status", HOSTILE, "--project", "acme-ml", "--state", "state"],
        &["status", "a", "--state", HOSTILE],
        &["list", "--state", HOSTILE],
        &["list", "--project", HOSTILE],
        &["list", "--output", HOSTILE],
        &["status", &flag],
        &[HOSTILE],
    ] {
        harmless(shell.keelway(command));
        harmless(shell.with("KEELWAY_OUTPUT", "json").keelway(command));
    }
    harmless(shell.with("KEELWAY_PROJECT", HOSTILE).keelway(&["list", "--state", "state"]))
        .exits(2);
    harmless(shell.with("KEELWAY_PROJECT", HOSTILE).keelway(&["--help"])).exits(0);
}

#[test]
fn the_service_answers_and_logs_in_printable_json() {
    let cloud = Cloud::embedded();
    let mut service = cloud.serve();
    let event = json!({"specversion": "1.0", "id": HOSTILE, "source": "/test", "type": "other"});
    let request = cloud.to_service(reqwest::Method::POST, "/v1/requests").json(&event);
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let reply = runtime.block_on(async { request.send().await.unwrap().text().await.unwrap() });
    assert_harmless(&reply);
    assert_eq!(serde_json::from_str::<Value>(&reply).unwrap()["id"], HOSTILE);
    service.signal("TERM");
    harmless(service.wait()).says(&["\\u202e"]);
}

#[test]
fn a_printed_command_can_be_pasted_into_a_shell() {
    const STATE: &str = "my state;echo hi";
    let shell = with_hostile_records(STATE).without("CLICOLOR_FORCE");
    let words_after = |printed: &str, start: &str| {
        let line = printed.lines().find(|line| line.contains(start)).unwrap();
        let script = format!("printf '%s\\n' {}", &line[line.find(start).unwrap()..]);
        let words = shell.start_program("sh", &["-c", &script]).wait().exits(0).stdout;
        words.lines().map(str::to_owned).collect::<Vec<_>>()
    };
    let status = shell.keelway(&["status", "failed", "--state", STATE]).exits(0).stdout;
    let retry = ["keelway", "retry", "acme-ml/failed", "--state", STATE];
    assert_eq!(words_after(&status, "keelway retry"), retry);
    let init = shell.keelway(&["init", "my spec;.yaml"]).exits(0).stdout;
    assert_eq!(words_after(&init, "keelway plan"), ["keelway", "plan", "my spec;.yaml"]);
    let minimal = repo("examples/minimal.yaml");
    let rehearsed = shell.keelway(&["deploy", &minimal, "--sandbox", "--state", STATE]).exits(0);
    assert_eq!(words_after(&rehearsed.stdout, "keelway destroy").last().unwrap(), STATE);

    let ui = shell.start(&["ui", "--state", STATE, "--port", "0", "--output", "json"]);
    let said: Value = eventually("the page", || serde_json::from_str(&ui.stdout()).ok());
    let url = format!("{}/deployments/acme-ml/failed", text(&said["url"]));
    let page = crate::page::get(client([]).get(url)).1;
    assert!(!page.contains(['\u{1b}', '\u{202e}']));
    let shown = page.replace("</code>", "\n").replace("<span>", "").replace("</span>", "");
    let in_full = shell.path(STATE).canonicalize().unwrap();
    assert_eq!(
        words_after(&shown, "keelway retry"),
        [&retry[..4], &[in_full.to_str().unwrap()]].concat()
    );
}
