use reqwest::Method;
use serde_json::{Value, json};

use super::{CLUSTER, change_cluster};
use crate::harness::{Cloud, with};

#[test]
fn exclusions_come_and_go_beside_those_that_others_added() {
    let cloud = Cloud::embedded();
    let spec = |exclusions: Value| {
        with(
            json!({"cluster": {"maintenance": {"window": {"days": ["sun", "sat"], "start": "22:30", "duration": "8h"}, "exclusions": exclusions}}}),
        )
    };
    let run = json!({"name": "run", "from": "2090-02-01", "until": "2090-02-10"});
    let first = spec(json!([run, {"name": "over", "from": "2020-01-01", "until": "2020-01-02"}]));
    cloud.deploy(&first, &[]);
    cloud.assert_no_changes(&first);
    cloud
        .keelway(&["status", "minimal"])
        .says(&["exclusion run is 2090-02-10", "Support for GKE 1.35 ends on 2027-04-03"]);
    let live = || cloud.google(Method::GET, CLUSTER, None)["maintenancePolicy"].take();
    let mut policy = live();
    assert_eq!(policy["window"]["recurringWindow"]["recurrence"], "FREQ=WEEKLY;BYDAY=SA,SU");
    let ours = &mut policy["window"]["maintenanceExclusions"];
    assert_eq!(ours["keelway-run"]["endTime"], "2090-02-11T00:00:00Z");

    *ours =
        json!({"theirs": {"startTime": "2091-01-01T00:00:00Z", "endTime": "2091-01-05T00:00:00Z"}});
    change_cluster(&cloud, "setMaintenancePolicy", json!({"maintenancePolicy": policy}));
    cloud.keelway(&["drift", "minimal"]).exits(3).says(&["maintenance.exclusions[run]"]);
    let names = || {
        Vec::from_iter(
            live()["window"]["maintenanceExclusions"].as_object().unwrap().keys().cloned(),
        )
    };
    cloud.deploy(&first, &[]);
    assert_eq!(names(), ["keelway-run", "theirs"]);
    cloud.deploy(&spec(json!([])), &[]);
    assert_eq!(names(), ["theirs"]);
}
