//! What a new user does first.

use serde_json::Value;

use crate::harness::{Kube, Shell, client, eventually, text};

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
