//! Who may see the status page, and what it shows them.

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use crate::harness::{
    Cloud, Running, Shell, client, event, eventually, repo, send, service_account, stub, text,
    with, with_headers,
};

pub fn get(request: RequestBuilder) -> (u16, String) {
    let (status, body) = send(request).unwrap();
    (status, body.as_str().map_or(body.to_string(), str::to_owned))
}

fn ui(shell: &Shell, flags: &[&str]) -> (Running, String) {
    let state = repo("tests/records/format-1");
    let ui = shell.start(&[&["ui", "--state", &state, "--output", "json"], flags].concat());
    let said: Value = eventually("the page", || serde_json::from_str(&ui.stdout()).ok());
    (ui, text(&said["url"]).to_owned())
}

#[test]
fn the_page_on_loopback_shows_stored_records_and_answers_no_other_name() {
    let (_ui, url) = ui(&Shell::new(), &["--port", "0"]);
    assert!(url.starts_with("http://127.0.0.1:"));
    let (status, page) = get(client([]).get(&url));
    assert_eq!(status, 200);
    for part in [
        "acme-ml/destroyed",
        "acme-ml/under-way",
        "Remedy:",
        "cluster ◆",
        "g2-standard-24",
        "<span>kubeconfig</span>",
    ] {
        assert!(page.contains(part), "no {part} in {page}");
    }
    assert_eq!(get(client([]).get(format!("{url}/deployments/acme-ml/destroyed"))).0, 200);
    assert_eq!(get(client([]).get(format!("{url}/deployments/acme-ml/nope"))).0, 404);
    assert_eq!(get(client([]).get(&url).header("host", "rebound.example.com")).0, 403);
    assert_eq!(get(client([]).post(&url)).0, 405);
}

#[test]
fn a_reader_sees_only_its_projects_deployments_and_rejections() {
    let cloud = Cloud::embedded();
    let reader = format!("{}=acme-ml", service_account("reader"));
    let _service = cloud.serve_in(&cloud.with("KEELWAY_READ_CALLERS", &reader));
    for project in ["acme-ml", "acme-pay"] {
        let spec = with(json!({"project": project, "cluster": {"mode": "none"}}));
        cloud.deploy(&spec, &[]);
        let data = json!({"project": project, "name": "minimal", "by": "1h"});
        let request =
            with_headers(cloud.to_service(Method::POST, "/v1/requests"), &event(project, "extend"));
        assert_eq!(send(request.json(&data)).unwrap().1["outcome"], "rejected");
    }
    let page = get(cloud.to_service(Method::GET, "/")).1;
    assert!(
        page.contains("acme-ml/minimal does not expire") && !page.contains("acme-pay"),
        "{page}"
    );
    assert_eq!(
        send(cloud.to_service(Method::GET, "/deployments/acme-pay/minimal")).unwrap().0,
        403
    );
}

/// Serves the public half, as IAP's key server does.
fn signer() -> (EncodingKey, String) {
    let pair = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap();
    let (x, y) = pair.public_key().as_ref()[1..].split_at(32);
    let [x, y] = [x, y].map(|it| BASE64_URL_SAFE_NO_PAD.encode(it));
    let keys = json!({"keys": [{"kty": "EC", "crv": "P-256", "alg": "ES256", "kid": "1", "x": x, "y": y}]}).to_string();
    let url = format!("http://{}", stub(move |_| ("200 OK", keys.clone())));
    (EncodingKey::from_ec_der(pair.to_pkcs8v1().unwrap().as_ref()), url)
}

#[test]
fn behind_iap_only_what_iap_signed_for_this_service_is_admitted() {
    let ((key, keys_url), audience) =
        (signer(), "/projects/1/locations/us-central1/services/keelway-page");
    let shell = Shell::new()
        .with("KEELWAY_HOST", "127.0.0.1")
        .with("PORT", "0")
        .with("KEELWAY_IAP_JWKS_URL", &keys_url);
    shell.keelway(&["ui", "--behind-iap"]).exits(2).says(&["KEELWAY_IAP_AUDIENCE"]);
    let (_ui, url) = ui(&shell.with("KEELWAY_IAP_AUDIENCE", audience), &["--behind-iap"]);
    let status = |key: &EncodingKey, field: &str, value: Value| {
        let expires = chrono::Utc::now().timestamp() + 600;
        let mut claims = json!({"iss": "https://cloud.google.com/iap", "aud": audience, "exp": expires, "email": "ml@example.com"});
        claims[field] = value;
        let header = Header { kid: Some("1".into()), ..Header::new(Algorithm::ES256) };
        let assertion = jsonwebtoken::encode(&header, &claims, key).unwrap();
        get(client([]).get(&url).header("x-goog-iap-jwt-assertion", assertion)).0
    };
    assert_eq!(status(&key, "sub", json!("1")), 200);
    assert_eq!(status(&key, "aud", json!("/projects/1/other")), 403);
    assert_eq!(status(&key, "iss", json!("https://accounts.google.com")), 403);
    assert_eq!(status(&key, "exp", json!(1)), 403);
    assert_eq!(status(&signer().0, "sub", json!("1")), 403);
    assert_eq!(get(client([]).get(&url)).0, 403);
}

#[test]
fn a_record_that_cannot_be_read_for_a_moment_fails_the_refresh_and_free_text_is_not_shown() {
    let cloud = Cloud::embedded();
    let spec = |token: &str| {
        let settings = json!({"apiVersion": "v1", "kind": "ConfigMap",
            "metadata": {"name": "settings", "namespace": "default"}, "data": {"token": token}});
        with(json!({"manifests": [settings]}))
    };
    for token in ["hunter1", "hunter2"] {
        cloud.deploy(&spec(token), &[]);
    }
    let ui = cloud.start(&["ui", "--port", "0", "--output", "json"]);
    let said: Value = eventually("the page", || serde_json::from_str(&ui.stdout()).ok());
    let open = || get(client([]).get(text(&said["url"])));
    let page =
        eventually("the history", || Some(open().1).filter(|page| page.contains("Revision 2")));
    assert!(page.contains("data.token") && !page.contains("hunter"), "{page}");
    cloud.fault(json!({"api": "storage", "path": "minimal.json", "status": 503, "times": 1000}));
    assert_eq!(open().0, 503);
}
