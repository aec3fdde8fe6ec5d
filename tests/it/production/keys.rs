use reqwest::Method;
use serde_json::{Value, json};

use super::{CLUSTER, KEY, make_key, plan};
use crate::harness::{Cloud, with};

fn with_data(key: Option<&str>) -> Value {
    let storage = json!({"buckets": [{"name": "acme-data"}], "registries": [{"name": "images"}],
        "volumes": [{"name": "home", "size": "1Ti", "tier": "zonal"}]});
    let mut spec = with(json!({"storage": storage}));
    key.inspect(|key| spec["encryption"] = json!({"key": key}));
    spec
}

#[test]
fn all_that_holds_data_is_made_with_the_key_and_its_agent_first() {
    let cloud = Cloud::embedded();
    make_key(&cloud, "acme-keys");
    let spec = with_data(Some(KEY));
    let writes = cloud.writes_during(|| drop(cloud.deploy(&spec, &[])));
    for (end, uses) in
        [("/clusters", 2), ("/CreateBucket", 1), ("/repositories", 1), ("/instances", 1)]
    {
        let calls = Vec::from_iter(writes.iter().filter(|call| call.path.ends_with(end)));
        let found =
            Vec::from_iter(calls.iter().map(|call| call.request.to_string().matches(KEY).count()));
        assert!(found.contains(&uses), "{end}: {found:?}");
        assert!(
            calls.iter().all(|call| !call.response.to_string().contains("useToEncrypt")),
            "{end}"
        );
    }
    cloud.assert_no_changes(&spec);
    cloud.json(&["destroy", "minimal", "--yes"]);
    assert_eq!(
        cloud.inventory().iter().filter(|name| name.contains("EncrypterDecrypter")).count(),
        4
    );

    plan(&cloud, &with_data(Some(&format!("{KEY}2"))))
        .exits(1)
        .says(&["key/platform2", "does not exist"]);
    cloud.google(Method::POST, &format!("cloudkms/v1/{KEY}/cryptoKeyVersions/1:destroy"), None);
    plan(&cloud, &spec).exits(1).says(&["is not enabled"]);
}

#[test]
fn a_key_that_comes_later_is_taken_in_place_or_refused() {
    let cloud = Cloud::embedded();
    make_key(&cloud, "acme-keys");
    cloud.deploy(&with_data(None), &[]);
    let mut spec = with_data(Some(KEY));
    plan(&cloud, &spec).exits(1).says(&[
        "filestore/home: the change would replace it, and it holds data",
        "registry/images",
        "--allow-replace pool/system",
    ]);
    (spec["storage"]["volumes"], spec["storage"]["registries"]) = (json!([]), json!([]));
    let status =
        cloud.deploy(&spec, &["--allow-replace", "pool/system", "--allow-delete", "volume/home"]);
    assert!(status["warnings"].to_string().contains("the key holds for new objects"));
    assert_eq!(cloud.google(Method::GET, CLUSTER, None)["databaseEncryption"]["keyName"], KEY);
    cloud.assert_no_changes(&spec);
}
