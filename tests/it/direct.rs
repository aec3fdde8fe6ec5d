//! Direct mode: the handlers in the command's own process.

use serde_json::json;

use crate::harness::{Cloud, eventually, repo, stub};

fn stopped_and_run_again(signal: &str, state: &[&str]) {
    let (cloud, example) = (Cloud::embedded(), repo("examples/ray-kueue.yaml"));
    let shell = cloud.without("KEELWAY_STATE");
    let deploy = [&["deploy", &example, "--yes"], state].concat();
    let mut first = shell.start(&deploy);
    eventually("the cluster", || cloud.has("/clusters/ray-kueue").then_some(()));
    first.signal(signal);
    let ended = first.wait();
    if signal == "INT" {
        ended.exits(130).says(&["run the same command again"]);
        let said = shell.keelway(&[&["status", "ray-kueue"], state].concat());
        said.says(&["Nobody is driving", "keelway retry acme-ml/ray-kueue"]);
        shell.keelway(&[&["list"], state].concat()).says(&["direct, not running"]);
    }
    assert_eq!(shell.json(&[&["status", "ray-kueue"], state].concat())["phase"], "deploying");

    let status = shell.json(&deploy);
    assert_eq!((&status["phase"], &status["revision"]), (&json!("ready"), &json!(1)));
    let calls = cloud.calls();
    let creates = calls.iter().filter(|it| it.method == "POST" && it.path.ends_with("/clusters"));
    assert_eq!(creates.count(), 1);
    assert!(calls.iter().all(|call| call.api != "pubsub" && call.api != "cloudtasks"));
}

#[test]
fn an_interrupted_deploy_carries_on_from_a_local_record() {
    stopped_and_run_again("INT", &["--state", "state"]);
}

#[test]
fn an_interrupted_deploy_carries_on_from_the_projects_own_bucket() {
    stopped_and_run_again("INT", &[]);
}

#[test]
fn a_killed_deploy_carries_on_from_a_record_in_a_bucket() {
    let bucket = Cloud::embedded().env["KEELWAY_STATE"].clone();
    stopped_and_run_again("KILL", &["--state", &bucket]);
}

/// A metadata server on loopback that knows nothing but a token, if that.
fn metadata_server(token: Option<String>) -> String {
    let answer = move |head: &str| match token.as_ref().filter(|_| head.contains("/token")) {
        Some(token) => {
            let reply = json!({"access_token": token, "expires_in": 3600, "token_type": "Bearer"});
            ("200 OK", reply.to_string())
        }
        None => ("404 Not Found", String::new()),
    };
    stub(answer).to_string()
}

#[test]
fn default_credentials_are_used_when_no_token_is_given() {
    let cloud = Cloud::embedded();
    let host = metadata_server(cloud.env.get("CLOUDSDK_AUTH_ACCESS_TOKEN").cloned());
    let shell = cloud.without("CLOUDSDK_AUTH_ACCESS_TOKEN").with("GCE_METADATA_HOST", &host);
    let status = shell.json(&["deploy", &repo("examples/ray-kueue.yaml"), "--yes"]);
    assert_eq!(status["phase"], "ready");
}

#[test]
fn without_credentials_it_says_how_to_get_them_and_calls_nothing() {
    let (cloud, host) = (Cloud::embedded(), metadata_server(None));
    let shell = cloud.without("CLOUDSDK_AUTH_ACCESS_TOKEN").with("GCE_METADATA_HOST", &host);
    for shell in [shell.without("KEELWAY_STATE"), shell] {
        let ended = shell.keelway(&["deploy", &repo("examples/minimal.yaml"), "--yes"]);
        ended.exits(1).says(&[
            "there is no saved login",
            "gcloud auth application-default login",
            "--sandbox",
        ]);
    }
    assert!(cloud.calls().is_empty());
}
