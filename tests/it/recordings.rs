//! Replies that a real GKE gave: Keelway reads them, and the sandbox agrees with them.

mod agreement;
mod log;
mod replay;

use serde_json::{Value, json};

use crate::harness::{Cloud, actions, text};
use log::Recording;
use replay::Replay;

/// The pool that a recorded request asks for, in a spec's terms, with GKE's defaults left out.
fn pool_spec(name: &str, config: &Value) -> Value {
    let machine = config["machineType"].as_str().unwrap_or("e2-medium");
    let mut pool = json!({"name": name, "machineType": machine, "zones": [log::ZONE]});
    if let Some(ssds) = config.get("ephemeralStorageLocalSsdConfig") {
        pool["localSsds"] = json!({"count": ssds["localSsdCount"]});
    }
    pool
}

/// What the recording's requests ask for, with these pools.
fn spec(recording: &Recording, pools: Vec<Value>) -> Value {
    let asked = &recording.first("POST", "/clusters").unwrap().request["cluster"];
    // No request names a channel, so GKE chose one by the version.
    let channel = text(&recording.states_of_the_cluster()[0].1["releaseChannel"]["channel"]);
    json!({
        "name": "replay", "project": log::PROJECT, "location": log::ZONE,
        "labels": asked["resourceLabels"],
        "network": {"existing": true, "name": "default"},
        "cluster": {
            "name": asked["name"], "channel": channel, "endpoint": "public-ip", "privateNodes": false,
            "costAllocation": false,
        },
        "nodePools": pools,
    })
}

fn enabled() -> Cloud {
    let cloud = Cloud::embedded();
    ["container", "iam", "cloudquotas"].iter().for_each(|api| cloud.enable(log::PROJECT, api));
    cloud.google(reqwest::Method::GET, "container/v1/projects/acme-ml/locations/-/clusters", None);
    cloud
}

#[test]
#[ignore = "needs the recordings"]
fn each_state_of_a_real_cluster_can_be_adopted_as_it_is() {
    let (cloud, mut planned) = (enabled(), 0);
    for recording in Recording::all() {
        for (position, shown) in recording.states_of_the_cluster() {
            let live = shown["nodePools"].as_array().unwrap();
            let pools = live.iter().map(|pool| pool_spec(text(&pool["name"]), &pool["config"]));
            let file = cloud.write("spec.json", spec(&recording, pools.collect()));
            let plan =
                Replay::at(&cloud, &recording, position).shell.json(&["plan", file, "--adopt"]);
            let adopted = actions(&plan).into_iter().filter(|line| line.starts_with("adopt "));
            assert_eq!(adopted.count(), 1 + live.len(), "{plan}");
            assert_eq!(plan["needsConsent"], json!([]));
            planned += 1;
        }
    }
    assert!(planned >= 14, "{planned}");
}

#[test]
#[ignore = "needs the recordings"]
fn a_deployment_is_made_and_destroyed_on_real_replies_with_no_drift_between() {
    let recordings = Recording::all();
    assert!(recordings.len() >= 6);
    for recording in recordings {
        let first = &recording.first("POST", "/clusters").unwrap().request["cluster"]["nodeConfig"];
        let second = recording.first("POST", "/nodePools").map(|call| &call.request["nodePool"]);
        let second = second.map(|pool| pool_spec(text(&pool["name"]), &pool["config"]));
        let pools: Vec<_> = [pool_spec("default-pool", first)].into_iter().chain(second).collect();
        let creates = vec!["POST"; pools.len()];

        let cloud = enabled();
        let replay = Replay::at(&cloud, &recording, 0);
        let (shell, file) = (&replay.shell, cloud.write("spec.json", spec(&recording, pools)));
        assert_eq!(shell.json(&["deploy", file, "--yes"])["phase"], "ready");
        assert_eq!(shell.json(&["drift", "replay"])["drift"], json!([]));
        assert_eq!(actions(&shell.json(&["plan", file])), [""; 0]);
        assert_eq!(replay.writes(), creates, "{}", recording.name);

        replay.edit("\"enablePublicEndpoint\":true", "\"enablePublicEndpoint\":false");
        replay.edit("\"targetSize\":1", "\"targetSize\":2");
        shell.keelway(&["drift", "replay"]).exits(3).says(&["access", "nodes"]);

        assert_eq!(shell.json(&["destroy", "replay", "--yes"])["phase"], "destroyed");
        assert_eq!(replay.writes().last().unwrap(), "DELETE");
    }
}
