//! Requests that are objects in the intake bucket.

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Cloud, client, eventually, send, service_account, text};

fn network(name: &str, team: &str) -> Value {
    json!({"name": name, "project": "acme-ml", "location": "us-central1",
        "cluster": {"mode": "none"}, "labels": {"team": team}})
}

fn storage(cloud: &Cloud, method: Method, path: &str, body: &str) {
    let url = format!("{}/{path}", cloud.env["KEELWAY_SANDBOX_URL"]);
    eventually(path, || {
        let request = client([]).request(method.clone(), &url).body(body.to_owned());
        let request = request.header("content-type", "multipart/related; boundary=part");
        let (status, reply) = send(request.bearer_auth(&cloud.env["CLOUDSDK_AUTH_ACCESS_TOKEN"]))?;
        assert!(status < 300 || status == 429, "{reply}");
        (status < 300).then_some(())
    });
}

pub fn write(cloud: &Cloud, name: &str, spec: &Value) {
    let parts = [json!({"name": format!("acme-ml/{name}.json")}), json!({"spec": spec})];
    let parts = parts.map(|it| format!("--part\r\nContent-Type: application/json\r\n\r\n{it}\r\n"));
    let path = "upload/storage/v1/b/keelway-service-intake/o?uploadType=multipart";
    storage(cloud, Method::POST, path, &format!("{}--part--\r\n", parts.concat()));
}

fn delete(cloud: &Cloud, name: &str) {
    storage(
        cloud,
        Method::DELETE,
        &format!("storage/v1/b/keelway-service-intake/o/acme-ml%2F{name}.json"),
        "",
    );
}

fn result(cloud: &Cloud, name: &str) -> Value {
    eventually("the object's result", || {
        let (status, body) =
            send(cloud.to_service(Method::GET, &format!("/v1/intake/acme-ml/{name}")))?;
        assert!([200, 503].contains(&status), "{body}");
        (status == 200).then_some(body)
    })
}

#[test]
fn an_object_that_is_overwritten_or_soon_put_back_is_never_a_destroy() {
    let cloud = Cloud::embedded();
    let _service = cloud.serve();
    write(&cloud, "net", &network("net", "a"));
    assert_eq!(result(&cloud, "net")["outputs"]["network"]["name"], "net");
    let writes = cloud.writes_during(|| {
        write(&cloud, "net", &network("net", "b"));
        assert_eq!(result(&cloud, "net")["phase"], "ready");
        assert_eq!(cloud.json(&["get", "net"])["labels"]["team"], "b");
        delete(&cloud, "net");
        write(&cloud, "net", &network("net", "c"));
        // Another deployment's whole life outlasts the grace period.
        write(&cloud, "other", &network("other", "a"));
        assert_eq!(result(&cloud, "other")["phase"], "ready");
        delete(&cloud, "other");
        assert_eq!(cloud.ended("other", 2)["phase"], "destroyed");
    });
    assert!(
        !writes.iter().any(|it| it.api == "compute" && it.path.ends_with("/net")),
        "{writes:#?}"
    );
    assert_eq!(cloud.ended("net", 3)["phase"], "ready");
    assert_eq!(result(&cloud, "other")["phase"], "absent");
}

#[test]
fn an_object_cannot_change_or_destroy_what_it_did_not_make() {
    let cloud = Cloud::embedded();
    let _service = cloud.serve();
    cloud.deploy(&network("net", "a"), &[]);
    write(&cloud, "net", &network("net", "b"));
    assert!(text(&result(&cloud, "net")["reason"]).contains("not made through this object"));
    delete(&cloud, "net");

    write(&cloud, "other", &network("net", "b"));
    assert!(text(&result(&cloud, "other")["reason"]).contains("asks for acme-ml/net"));
    let mut abroad = network("other", "a");
    abroad["network"] = json!({"existing": true, "project": "acme-pay", "name": "host"});
    abroad["cluster"] = json!({"podRange": "pods", "serviceRange": "services"});
    write(&cloud, "other", &abroad);
    assert!(text(&result(&cloud, "other")["reason"]).contains("acme-pay is outside"));

    write(&cloud, "other", &network("other", "a"));
    assert_eq!(result(&cloud, "other")["phase"], "ready");
    delete(&cloud, "other");
    assert_eq!(cloud.ended("other", 2)["phase"], "destroyed");
    assert_eq!(cloud.ended("net", 1)["phase"], "ready");
}

#[test]
fn the_sweep_makes_up_for_lost_notifications() {
    let cloud = Cloud::embedded();
    // The bucket's subscription is turned away.
    let _service =
        cloud.serve_in(&cloud.with("KEELWAY_REQUEST_CALLERS", &service_account("requests")));
    write(&cloud, "net", &network("net", "a"));
    assert_eq!(result(&cloud, "net")["phase"], "ready");
    delete(&cloud, "net");
    assert_eq!(cloud.ended("net", 2)["phase"], "destroyed");
}

#[test]
fn a_waiter_never_reads_another_requests_result_as_its_own() {
    let cloud = Cloud::embedded();
    let _service = cloud.serve();
    write(&cloud, "net", &network("net", "a"));
    assert_eq!(result(&cloud, "net")["phase"], "ready");
    cloud.deploy(&network("net", "b"), &[]);
    assert!(text(&result(&cloud, "net")["reason"]).contains("another request"));

    let mut doomed = network("net", "c");
    doomed["storage"] = json!({"buckets": [{"name": "acme-ml-net"}]});
    cloud.fault(json!({"deny": "storage.buckets.create"}));
    write(&cloud, "net", &doomed);
    assert!(text(&result(&cloud, "net")["reason"]).contains("storage.buckets.create"));

    cloud.destroy("net");
    cloud.deploy(&network("net", "a"), &[]);
    assert!(text(&result(&cloud, "net")["reason"]).contains("another request"));
}

#[test]
fn a_timer_from_an_earlier_deletion_does_not_cut_the_grace_period_short() {
    let cloud = Cloud::embedded();
    // Ten polls are over a minute, so only the event below can end the wait.
    let slow = cloud.with("KEELWAY_POLL_INTERVAL", "10s");
    let mut service = cloud.serve();
    write(&cloud, "net", &network("net", "a"));
    assert_eq!(result(&cloud, "net")["phase"], "ready");
    service.signal("TERM");
    service.wait();
    let _service = cloud.serve_in(&slow);
    delete(&cloud, "net");
    let data = json!({"project": "acme-ml", "name": "net", "absentAfter": 1});
    let stale = json!({"specversion": "1.0", "id": "1", "source": "/test", "type": "keelway.intake.recheck.v1", "data": data});
    assert_eq!(send(cloud.to_service(Method::POST, "/v1/events").json(&stale)).unwrap().0, 204);
    assert_eq!(cloud.json(&["status", "net"])["phase"], "ready");
}
