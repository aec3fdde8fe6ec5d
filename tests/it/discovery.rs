//! Keelway's calls and the sandbox's replies, held against Google's discovery documents.

use crate::harness::{Cloud, Running, part};
use crate::lifecycle::there_and_back;

fn check(cloud: &Cloud, log: &str) -> Running {
    let [python, checker] = ["KEELWAY_TEST_PYTHON", "KEELWAY_TEST_REQUEST_CHECKER"].map(part);
    cloud.start_program(
        python.to_str().unwrap(),
        &[checker.to_str().unwrap(), cloud.write("checked.jsonl", log)],
    )
}

/// IAP's document gives its policy routes as `v1/{+resource}`, but flattens that to one segment, and
/// the checker matches the flat form. So those names are joined here, and only their bodies are checked.
fn log(cloud: &Cloud) -> String {
    let iap =
        regex::Regex::new(r#""path":"/v1/projects/\d+/iap_web/compute/services/\d+:"#).unwrap();
    let log = std::fs::read_to_string(cloud.log_file()).unwrap();
    // The package has no document of Managed Lustre. Those calls are typed by Google's own client.
    let lines = log.split_inclusive('\n').filter(|line| !line.contains(r#""api":"lustre""#));
    iap.replace_all(&String::from_iter(lines), r#""path":"/v1/backend:"#).into_owned()
}

/// GKE wants this field to agree with its successor whenever a control plane's range is sent.
const NEEDED_THOUGH_DEPRECATED: &str =
    "request.cluster.privateClusterConfig.enablePrivateNodes: deprecated";

#[track_caller]
pub fn assert_log_fits(cloud: &Cloud) {
    let checked = check(cloud, &log(cloud)).wait();
    let expected = i32::from(checked.stdout.contains(NEEDED_THOUGH_DEPRECATED));
    checked.exits(expected).says(&[&format!(" {expected} findings")]);
}

#[test]
#[ignore = "needs the request checker"]
fn a_deploy_and_a_destroy_fit_googles_documents() {
    let cloud = Cloud::embedded();
    there_and_back(&cloud);
    assert_log_fits(&cloud);
    let misspelt = log(&cloud).replace("\"diskType\"", "\"diskKind\"");
    check(&cloud, &misspelt).wait().exits(1).says(&["diskKind"]);
}

#[test]
#[ignore = "needs the request checker"]
fn every_family_with_every_capacity_type_fits_googles_documents() {
    let cloud = Cloud::embedded();
    crate::accelerators::deploy_the_table(&cloud);
    assert_log_fits(&cloud);
    crate::permissions::assert_covered(&cloud.calls());
}

#[test]
#[ignore = "needs the request checker"]
fn the_production_example_fits_googles_documents() {
    let cloud = Cloud::embedded();
    crate::production::the_example_comes_and_goes(&cloud);
    assert_log_fits(&cloud);
}
