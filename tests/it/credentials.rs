//! Each kind of credentials, with Google's APIs and with a cluster.

mod metadata;

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Cloud, Kube, Shell, stub, text, with};
use crate::roles::{Account, FOR_ALL_BUT_KUBERNETES};

fn with_file(cloud: &Cloud, credentials: impl ToString) -> Shell {
    let file = cloud.path(cloud.write("credentials.json", credentials));
    let shell = cloud.without("CLOUDSDK_AUTH_ACCESS_TOKEN").with("KEELWAY_STATE", "state");
    shell.with("GOOGLE_APPLICATION_CREDENTIALS", file.to_str().unwrap())
}

/// GKE's refusal tells what RBAC knows the holder of kubectl's token as.
fn refusal_by_the_cluster(cloud: &Cloud, shell: &Shell) -> String {
    let token = shell.keelway(&["token"]).exits(0).json();
    let kube = Kube::new(&cloud.env["KUBECONFIG"], "minimal", text(&token["status"]["token"]));
    let path = "/apis/flowcontrol.apiserver.k8s.io/v1/flowschemas";
    text(&kube.call(Method::GET, path, None).1["message"]).to_owned()
}

#[test]
fn a_key_file_deploys_into_a_cluster_which_knows_the_account_by_its_email() {
    let cloud = Cloud::embedded();
    let account = Account::new(&cloud, "acme-ci", "deployer");
    account.grant("acme-ml", &FOR_ALL_BUT_KUBERNETES);
    account.grant("acme-ml", &["roles/container.admin"]);
    let key = account.key_file();
    let shell = with_file(&cloud, &key);
    let file = cloud.write("spec.json", with(json!({"workspace": {}})));
    assert_eq!(shell.json(&["deploy", file, "--yes"])["phase"], "ready");
    let exchanges = cloud.calls().into_iter().filter(|call| call.path == "/oauth2/token");
    assert_eq!(exchanges.count(), 1);
    assert!(refusal_by_the_cluster(&cloud, &shell).contains(&account.email));

    // Where gcloud keeps default credentials.
    std::fs::create_dir_all(cloud.path(".config/gcloud")).unwrap();
    cloud.write(".config/gcloud/application_default_credentials.json", &key);
    let shell = shell.without("GOOGLE_APPLICATION_CREDENTIALS");
    assert!(refusal_by_the_cluster(&cloud, &shell).contains(&account.email));
}

#[test]
fn a_cluster_knows_an_impersonated_account_by_its_email() {
    let cloud = Cloud::embedded();
    cloud.deploy(&with(json!({})), &[]);
    let [source, target] = ["source", "target"].map(|name| Account::new(&cloud, "acme-ci", name));
    source.grant("acme-ci", &["roles/iam.serviceAccountTokenCreator"]);
    let url = format!(
        "{}/iamcredentials/v1/projects/-/serviceAccounts/{}:generateAccessToken",
        cloud.env["KEELWAY_SANDBOX_URL"], target.email
    );
    let credentials = json!({"type": "impersonated_service_account",
        "service_account_impersonation_url": url, "source_credentials": source.key_file()});
    let refusal = refusal_by_the_cluster(&cloud, &with_file(&cloud, credentials));
    assert!(refusal.contains(&target.email), "{refusal}");
}

#[test]
fn a_key_file_that_is_damaged_or_not_accepted_is_reported_and_never_printed() {
    let cloud = Cloud::embedded();
    let key = Account::new(&cloud, "acme-ci", "deployer").key_file();
    let secret = text(&key["private_key"]).lines().nth(3).unwrap();
    let changed = |field: &str, value: Value| {
        let mut key = key.clone();
        key[field] = value;
        key.to_string()
    };
    let damaged = text(&key["private_key"]).replace("PRIVATE KEY", "PRIVATE");
    for (file, cause) in [
        (changed("private_key_id", json!("deleted")), "Invalid JWT Signature"),
        (changed("private_key", json!(damaged)), "private key"),
        (changed("token_uri", json!("nowhere")), "token_uri"),
        (key.to_string()[..900].to_owned(), "credentials"),
    ] {
        let ended = with_file(&cloud, file).keelway(&["token"]).exits(1);
        assert!(!ended.stderr.contains(secret));
        ended.says(&[cause, "GOOGLE_APPLICATION_CREDENTIALS"]);
    }
}

#[test]
fn an_expired_login_is_reported_in_googles_own_few_words() {
    let reply = json!({"error": "invalid_grant", "error_description": "Token has been expired or revoked."});
    let endpoint = stub(move |_: &str| ("400 Bad Request", format!("{reply:#}")));
    let login = json!({"type": "authorized_user", "client_id": "a", "client_secret": "b",
        "refresh_token": "c", "token_uri": format!("http://{endpoint}/token")});
    let shell = Shell::new();
    let shell = shell.with("GOOGLE_APPLICATION_CREDENTIALS", shell.write("login.json", login));
    let ended = shell.keelway(&["token"]).exits(1);
    assert_eq!(
        ended.stderr.lines().next().unwrap(),
        "error: no usable Google Cloud credentials: the request for a token was refused: Token has been expired or revoked."
    );
}
