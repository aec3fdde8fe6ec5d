//! Release bundles are verified before they are applied.

mod allow_list;

use std::fs;

use reqwest::Method;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::harness::{Cloud, Ended, Shell, event, part, spec, stub, text, with};

const DIGESTS: &str = "KEELWAY_BUNDLE_DIGESTS";
/// A release of Kueue whose digest Keelway does not know.
const OTHER: &str = "v0.18.4";
const OTHER_FILE: &str = "kueue-v0.18.4.yaml";
const JOBSET_FILE: &str = "jobset-v0.12.0.yaml";

/// A shell with no pin for Kueue, whose records are in the folder `state` and whose mirror is the folder `mirror`.
fn with_own_mirror(cloud: &Cloud) -> Shell {
    let folder = cloud.path("mirror");
    fs::create_dir(&folder).unwrap();
    let address = stub(move |head| {
        let file = head.split(' ').nth(1).unwrap().trim_start_matches('/');
        let content = fs::read_to_string(folder.join(file));
        content.map_or(("404 Not Found", String::new()), |content| ("200 OK", content))
    });
    let shell = cloud.with("KEELWAY_BUNDLE_MIRROR", &format!("http://{address}"));
    publish(cloud, JOBSET_FILE, &stand_in(cloud, JOBSET_FILE));
    shell.with("KEELWAY_STATE", "state").with(DIGESTS, &jobset_pin(cloud))
}

fn jobset_pin(cloud: &Cloud) -> String {
    format!("{JOBSET_FILE}={}", digest(&stand_in(cloud, JOBSET_FILE)))
}

fn pins(cloud: &Cloud, file: &str, content: &str) -> String {
    format!("{},{file}={}", jobset_pin(cloud), digest(content))
}

fn publish(cloud: &Cloud, file: &str, content: &str) {
    cloud.write(&format!("mirror/{file}"), content);
}

fn stand_in(cloud: &Cloud, file: &str) -> String {
    text(&cloud.google(Method::GET, &format!("bundles/{file}"), None)).to_owned()
}

fn digest(content: &str) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(content)))
}

fn with_kueue(version: &str) -> Value {
    with(json!({"kueue": {"version": version}}))
}

fn plan(shell: &Shell, spec: &Value) -> Ended {
    shell.keelway(&["plan", shell.write("spec.json", spec)])
}

fn deploy(shell: &Shell, spec: &Value) -> Ended {
    shell.keelway(&["deploy", shell.write("spec.json", spec), "--yes"])
}

#[test]
fn a_default_release_that_is_not_the_published_file_is_refused_before_anything_is_made() {
    let cloud = Cloud::embedded();
    let (unpinned, spec) = (cloud.without(DIGESTS), spec("examples/h100.yaml"));
    let files = [
        "kueue-v0.19.2.yaml",
        "jobset-v0.12.0.yaml",
        "nccl-tcpx-installer.yaml",
        "nri-device-injector.yaml",
    ];
    let reasons = files.map(|file| {
        format!("{file} has the digest {}, not the published", digest(&stand_in(&cloud, file)))
    });
    deploy(&unpinned, &spec).exits(1).says(&reasons.each_ref().map(String::as_str));

    // The service makes no plan first.
    let _service = cloud.serve_in(&unpinned);
    cloud.publish(event("first", "deploy"), json!({"spec": spec}));
    let status = cloud.ended("h100", 1).to_string();
    assert!(reasons.iter().all(|reason| status.contains(reason)), "{status}");
    assert!(cloud.inventory().is_empty(), "{:#?}", cloud.inventory());
}

#[test]
fn a_pin_admits_its_own_bytes_and_no_others() {
    let cloud = Cloud::embedded();
    let shell = with_own_mirror(&cloud);
    let original = stand_in(&cloud, OTHER_FILE);
    let edited = original.replace("registry.k8s.io", "registry.example.com");
    let pinned = shell.with(DIGESTS, &pins(&cloud, OTHER_FILE, &edited));

    publish(&cloud, OTHER_FILE, &edited);
    plan(&shell, &with_kueue(OTHER)).exits(1).says(&["registry.example.com", DIGESTS]);
    plan(&pinned, &with_kueue(OTHER)).exits(0);
    publish(&cloud, OTHER_FILE, &original);
    plan(&pinned, &with_kueue(OTHER)).exits(1).says(&["not the pinned"]);

    let cut_short = shell.with(DIGESTS, &format!("{OTHER_FILE}=sha256:abc"));
    plan(&cut_short, &with_kueue(OTHER)).says(&[DIGESTS, "64 hex digits"]);
}

#[test]
fn a_release_that_changes_after_its_first_use_is_refused() {
    let cloud = Cloud::embedded();
    let shell = with_own_mirror(&cloud);
    let original = stand_in(&cloud, OTHER_FILE);
    publish(&cloud, OTHER_FILE, &original);
    deploy(&shell, &with_kueue(OTHER)).exits(0);

    let mut second = with_kueue(OTHER);
    second["name"] = json!("second");
    let edited = original.replace("512Mi", "256Mi");
    publish(&cloud, OTHER_FILE, &edited);
    plan(&shell, &second).exits(0);

    let (before, copy) = (cloud.inventory(), format!("state/bundles/{OTHER_FILE}"));
    let first = format!("not the first-used {}", digest(&original));
    cloud.write(&copy, &edited);
    deploy(&shell, &second).exits(1).says(&[&first, &copy]);
    fs::remove_file(cloud.path(&copy)).unwrap();
    deploy(&shell, &second).exits(1).says(&[&first, DIGESTS]);
    assert_eq!(cloud.inventory(), before);

    publish(&cloud, OTHER_FILE, &original);
    plan(&shell, &second).exits(0);
}

#[test]
fn what_was_installed_can_be_upgraded_and_removed_though_it_would_now_be_refused() {
    let cloud = Cloud::embedded();
    let shell = with_own_mirror(&cloud);
    deploy(&shell, &spec("examples/minimal.yaml")).exits(0);
    let pinned = |version: &str| {
        let file = format!("kueue-{version}.yaml");
        let edited = stand_in(&cloud, &file).replace("registry.k8s.io", "registry.example.com");
        publish(&cloud, &file, &edited);
        shell.with(DIGESTS, &pins(&cloud, &file, &edited))
    };
    for version in [OTHER, "v0.19.2"] {
        let guest = with(json!({
            "name": "guest", "cluster": {"name": "minimal", "existing": true},
            "kueue": {"version": version},
        }));
        deploy(&pinned(version), &guest).exits(0);
    }
    shell.json(&["destroy", "guest", "--yes"]);
    assert!(cloud.kube("minimal").get("/apis/kueue.x-k8s.io/v1beta2").is_none());
}

#[test]
#[ignore = "needs the real bundles"]
fn the_real_releases_pass_with_no_pin() {
    let upstream = part("KEELWAY_TEST_UPSTREAM");
    let cloud = Cloud::with_flags(&["--upstream", upstream.to_str().unwrap()]);
    assert!(!cloud.env[DIGESTS].contains("kueue") && !cloud.env[DIGESTS].contains("jobset"));
    let planned = plan(&cloud, &spec("examples/h100.yaml"));
    planned.exits(0).says(&["1 x jobset, 1 x kueue"]);
    plan(&cloud, &with_kueue("v0.8.4")).exits(0);

    let shell = with_own_mirror(&cloud);
    let default = fs::read_to_string(upstream.join("bundles/kueue-v0.19.2.yaml")).unwrap();
    publish(&cloud, "kueue-v0.19.2.yaml", &format!("{default}\n"));
    plan(&shell, &with_kueue("v0.19.2")).exits(1).says(&["not the published"]);
    // Under another version's name, it has only the allow-list to pass.
    publish(&cloud, "kueue-v0.19.1.yaml", &default);
    plan(&shell, &with_kueue("v0.19.1")).exits(0);
}
