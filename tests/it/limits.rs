//! Requests past the limits are refused cheaply, and receipts are small and do not stay for ever.

use std::fs::File;
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Cloud, Shell, event, eventually, send, text, with, with_headers};

fn post(cloud: &Cloud, headers: &Value, body: impl ToString) -> Value {
    let request = with_headers(cloud.to_service(Method::POST, "/v1/requests"), headers);
    let (status, receipt) = send(request.body(body.to_string())).unwrap();
    assert_eq!(status, 200, "{receipt}");
    receipt
}

fn unknown_keys(count: usize) -> Value {
    with((0..count).map(|number| (format!("key{number}"), 1)).collect())
}

#[test]
fn a_deep_or_wide_request_is_refused_in_any_envelope_without_taking_memory() {
    let cloud = Cloud::embedded();
    let service = cloud.serve();
    post(&cloud, &event("warm", "deploy"), "{}");
    let before = service.peak_memory();
    for (depth, limit) in [(120, "36 levels"), (2, "25000 keys and values")] {
        let value = format!("{}{}0{}", "[".repeat(depth), "0,".repeat(700_000), "]".repeat(depth));
        let data = format!(r#"{{"inputs": {{"a": {value}}}}}"#);
        let structured = |id: &str, data: String| {
            let head =
                r#""specversion": "1.0", "source": "/test", "type": "keelway.deploy.requested.v1""#;
            format!(r#"{{{head}, {data}, "id": "{id}-{depth}"}}"#)
        };
        let encoded = BASE64_STANDARD.encode(&data);
        let attributes = event(&format!("pushed-{depth}"), "deploy");
        for (id, headers, body) in [
            ("binary", event(&format!("binary-{depth}"), "deploy"), data.clone()),
            ("whole", json!({}), structured("whole", format!(r#""data": {data}"#))),
            ("coded", json!({}), structured("coded", format!(r#""data_base64": "{encoded}""#))),
            (
                "pushed",
                json!({}),
                json!({"message": {"attributes": attributes, "data": encoded}}).to_string(),
            ),
        ] {
            let receipt = post(&cloud, &headers, body);
            assert_eq!(receipt["id"], format!("{id}-{depth}"));
            assert_eq!(receipt["source"], "/test");
            assert!(text(&receipt["reason"]).contains(limit), "{receipt}");
        }
    }
    if let (Some(before), Some(after)) = (before, service.peak_memory()) {
        assert!(after - before < 64 << 20, "it grew from {before} to {after} bytes");
    }
}

#[test]
fn a_hundred_problems_are_shown_and_the_rest_are_counted() {
    let shell = Shell::new();
    let blocks: String = (0..9_900).map(|number| format!("block{number} {{}}\n")).collect();
    for file in [shell.write("a.json", unknown_keys(9_900)), shell.write("a.tfvars", blocks)] {
        let report = shell.keelway(&["validate", file, "--output", "json"]).exits(2).json();
        assert_eq!(report["problems"].as_array().unwrap().len(), 101);
        assert_eq!(report["problems"][100]["cause"], "9800 more problems are not shown");
    }
}

#[test]
fn a_receipt_is_small_whatever_was_sent() {
    let cloud = Cloud::embedded();
    let _service = cloud.serve();
    let long = "x".repeat(500_000);
    let whole =
        |id: &str, ty: &str| json!({"specversion": "1.0", "id": id, "source": "/test", "type": ty});
    let mut inputs = json!({"project_id": "acme-ml", "cluster_name": "noted", "cluster_location": "us-central1", "gcs_bucket": "acme-ml-noted"});
    (0..9_000).for_each(|number| inputs[format!("{number:0>90}")] = json!(1));
    for (headers, body, outcome) in [
        (event("keys", "deploy"), json!({"spec": unknown_keys(9_900)}), "rejected"),
        (event("field", "deploy"), json!({&long: 1}), "rejected"),
        (json!({}), whole("type", &long), "rejected"),
        (json!({}), whole(&long, "keelway.deploy.requested.v1"), "rejected"),
        (event("notes", "deploy"), json!({"stack": "ray", "inputs": inputs}), "accepted"),
    ] {
        let receipt = post(&cloud, &headers, body);
        assert_eq!(receipt["outcome"], outcome, "{:.500}", receipt.to_string());
        assert!(receipt.to_string().len() < 20_000, "{:.200}", receipt.to_string());
    }
}

#[test]
fn old_receipts_are_pruned_and_their_requests_still_cannot_act_again() {
    let cloud = Cloud::embedded();
    let shell = cloud.with("KEELWAY_STATE", "state");
    let _service = cloud.serve_in(&shell);
    let spec = with(json!({"cluster": {"mode": "none"}}));
    let long_ago = SystemTime::now() - Duration::from_hours(40 * 24);
    let mut old = event("old", "deploy");
    old["ce-time"] = json!(chrono::DateTime::<chrono::Utc>::from(long_ago));
    let data = json!({"spec": spec, "expectRevision": 0});
    let mut expects_more = data.clone();
    expects_more["expectRevision"] = json!(7);
    assert_eq!(post(&cloud, &old, &expects_more)["outcome"], "rejected");
    crate::intake_bucket::write(&cloud, "refused", &json!({}));
    let receipts = || std::fs::read_dir(cloud.path("state/requests")).unwrap().flatten();
    eventually("the object's receipt", || (receipts().count() == 2).then_some(()));
    for receipt in receipts() {
        File::open(receipt.path()).unwrap().set_modified(long_ago).unwrap();
    }
    post(&cloud, &event("recent", "deploy"), "{}");

    assert_eq!(send(cloud.to_service(Method::POST, "/v1/sweep")).unwrap().0, 200);
    assert_eq!(send(cloud.to_service(Method::GET, "/v1/requests/old")).unwrap().0, 404);
    // An object that is still there would be read again without its receipt.
    assert_eq!(receipts().count(), 2);
    assert_eq!(cloud.receipt("recent")["outcome"], "rejected");
    let repeat = post(&cloud, &old, &data);
    assert!(text(&repeat["reason"]).contains("sent too long ago"), "{repeat}");
    assert_eq!(shell.json(&["list"])["deployments"], json!([]));
}
