//! What a plan costs, and the limits on that.

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Cloud, Ended, Shell, event, spec, text, with};

fn plan(shell: &Shell, spec: &Value) -> Ended {
    shell.keelway(&["plan", shell.write("spec.json", spec), "--output", "json"])
}

fn line<'a>(cost: &'a Value, resource: &str, what: &str) -> Option<&'a Value> {
    let is_it = |it: &&Value| it["resource"] == resource && text(&it["what"]).contains(what);
    cost["lines"].as_array().unwrap().iter().find(is_it)
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[track_caller]
fn assert_near(found: &Value, expected: f64, what: &str) {
    assert!((number(found) / expected - 1.0).abs() < 0.005, "{what}: {found}, not {expected}");
}

fn l4(max: u32, capacity: Value) -> Value {
    let pool = json!({"name": "l4", "machineType": "g2-standard-4", "nodes": {"min": 0, "max": max}, "capacity": capacity});
    with(json!({"nodePools": [pool]}))
}

/// From Google's pricing pages, in dollars for an hour.
const PUBLISHED: [(&str, &str, &str, f64); 13] = [
    ("us-central1", "a3-highgpu-8g", "on-demand", 88.49),
    ("us-central1", "a3-highgpu-8g", "flex-start", 38.32),
    ("us-central1", "a3-megagpu-8g", "on-demand", 93.4007),
    ("us-central1", "a3-ultragpu-8g", "on-demand", 84.8069),
    ("us-central1", "a4-highgpu-8g", "spot", 39.6336),
    ("us-central1", "a2-ultragpu-8g", "on-demand", 40.5504),
    ("us-central1", "a2-highgpu-8g", "on-demand", 29.3871),
    ("us-central1", "g2-standard-4", "on-demand", 0.7068),
    ("us-central1", "g4-standard-48", "on-demand", 4.4999),
    ("us-central1", "e2-standard-4", "on-demand", 0.13402),
    ("us-central1", "n1-standard-8", "on-demand", 0.38),
    ("us-central1", "n2-standard-8", "on-demand", 0.38847),
    ("europe-west4", "n2-standard-8", "on-demand", 0.42766),
];

/// Whatever else preflight has against it.
fn cost_of_one(cloud: &Cloud, region: &str, machine: &str, capacity: &str) -> Value {
    let capacity = if capacity == "on-demand" && machine.contains("3-ultra") {
        json!({"reservation": "r"})
    } else {
        json!(capacity)
    };
    let pool = json!({"name": "p", "machineType": machine, "capacity": [capacity], "nodes": {"min": 0, "max": 1}});
    plan(cloud, &with(json!({"location": region, "nodePools": [pool]}))).json()["cost"].take()
}

fn enable_compute(cloud: &Cloud) {
    cloud.enable("acme-ml", "compute");
    cloud.google(Method::GET, "compute/compute/v1/projects/acme-ml/regions/us-central1", None);
}

#[test]
fn machines_come_to_their_published_prices() {
    let cloud = Cloud::embedded();
    let compare = || {
        for (region, machine, capacity, usd) in PUBLISHED {
            let cost = cost_of_one(&cloud, region, machine, capacity);
            let found =
                line(&cost, "pool/p", machine).unwrap_or_else(|| panic!("{machine}: {cost:#}"));
            assert_near(&found["each"], usd, machine);
        }
    };
    // In a new project, a machine's size is known only by its name.
    compare();
    enable_compute(&cloud);
    compare();
    let lists = cloud
        .calls()
        .into_iter()
        .filter(|it| it.path.contains("6F81") && it.response["nextPageToken"] != "");
    assert_eq!(lists.count(), 2, "two pages, read once for each region");
}

#[test]
fn every_machine_of_the_catalogue_is_priced_or_listed_as_unpriced() {
    let cloud = Cloud::embedded();
    enable_compute(&cloud);
    let page = std::fs::read_to_string(crate::harness::repo("docs/accelerators.md")).unwrap();
    let generated = page.split("<!--").nth(1).unwrap();
    let (mut pools, mut series) = (Vec::new(), String::new());
    let cells =
        generated.lines().filter_map(|row| row.split('|').nth(2)).filter(|it| it.contains("` ("));
    for name in cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)) {
        let machine =
            if name.starts_with('-') { format!("{series}{name}") } else { name.to_owned() };
        series = machine.split('-').take(2).collect::<Vec<_>>().join("-");
        let pool = json!({"name": "p", "machineType": machine, "capacity": [{"reservation": "r"}], "nodes": 1});
        pools.push(pool);
    }
    assert!(pools.len() > 35, "{pools:?}");
    let mut priced = 0;
    for pool in pools {
        let machine = text(&pool["machineType"]).to_owned();
        let cost = plan(&cloud, &with(json!({"nodePools": [pool]}))).json()["cost"].take();
        let is_it = |it: &Value| it["byUse"] == false && text(&it["what"]).starts_with(&machine);
        let is_listed =
            cost["unpriced"].as_array().unwrap_or_else(|| panic!("{machine}")).iter().any(is_it);
        let each = line(&cost, "pool/p", &machine).map(|it| number(&it["each"]));
        assert!(each.map_or(is_listed, |each| each > 0.5 && !is_listed), "{machine}: {cost:#}");
        priced += usize::from(each.is_some());
    }
    assert!(priced > 25, "{priced}");
}

#[test]
fn the_price_follows_a_deployment_to_the_data_that_it_leaves() {
    let cloud = Cloud::embedded();
    let mut spec = l4(2, json!(["spot", "on-demand"]));
    spec["storage"] =
        json!({"buckets": [{"name": "acme-data"}], "volumes": [{"name": "home", "size": "1Ti"}]});
    let first = plan(&cloud, &spec).exits(0).json()["cost"].take();
    assert_eq!(
        json!([first["currency"], first["before"]]),
        json!(["USD", {"min": 0.0, "max": 0.0}])
    );
    let status = cloud.deploy(&spec, &[]);

    let cost = plan(&cloud, &spec).exits(0).json()["cost"].take();
    let pool = line(&cost, "pool/l4", "g2").unwrap();
    assert_eq!(
        json!([pool["capacity"], pool["fallback"]["capacity"]]),
        json!(["spot", "on-demand"])
    );
    assert_near(&pool["hourly"]["max"], 2.0 * 0.7068, "the fallback");
    // The cluster, Filestore, and a system node with its disk and NAT.
    let volume = 1024.0 * 0.16 / 730.0;
    assert_near(
        &cost["hourly"]["min"],
        0.1 + volume + 0.13402 + 10.0 / 730.0 + 0.0014,
        "the least",
    );
    assert_near(&cost["monthly"]["max"], number(&cost["hourly"]["max"]) * 730.0, "a month");
    assert_eq!([&cost["before"], &first["hourly"]], [&cost["hourly"]; 2]);
    assert!(cost["unpriced"].to_string().contains("bucket/acme-data"));
    let now = &status["cost"]["hourly"];
    assert_near(&now["max"], number(&cost["hourly"]["max"]) - 2.0 * 0.6 * 0.7068, "on Spot");
    assert_eq!(cloud.json(&["list"])["deployments"][0]["cost"]["hourly"], *now);

    spec["nodePools"][0]["nodes"]["max"] = json!(3);
    cloud
        .keelway(&["plan", cloud.write("spec.json", &spec)])
        .exits(0)
        .says(&["list prices", "+0.00 at the minimum, +0.72 at the maximum"]);
    cloud
        .keelway(&["destroy", "minimal", "--yes"])
        .exits(0)
        .says(&["Billing now: 0.22 USD an hour"]);
    assert_near(&cloud.json(&["status", "minimal"])["cost"]["hourly"]["max"], volume, "kept data");
    cloud.destroy("minimal");
    assert_eq!(cloud.json(&["list"])["deployments"][0]["cost"]["hourly"]["max"], 0.0);
}

#[test]
fn a_budget_refuses_what_could_cost_more_or_has_no_price() {
    let cloud = Cloud::embedded();
    let limited = |mut spec: Value, most: f64| {
        spec["budget"] = json!({"maxHourly": most});
        spec
    };
    let deploy = |shell: &Shell, spec: &Value| {
        shell.keelway(&["deploy", shell.write("spec.json", spec), "--yes"])
    };
    let falls_back = limited(l4(4, json!(["spot", "on-demand"])), 2.5);
    deploy(&cloud, &falls_back).exits(1).says(&["budget.maxHourly", "2.50 USD"]);
    let pods = limited(with(json!({"cluster": {"mode": "autopilot"}})), 100.0);
    deploy(&cloud, &pods).exits(1).says(&["is not known for", "Autopilot"]);
    assert!(cloud.inventory().is_empty(), "{:?}", cloud.inventory());
    let fits = limited(l4(4, json!(["spot"])), 2.5);
    plan(&cloud, &fits).exits(0);

    let uncached = |name: &str| cloud.with("KEELWAY_HOME", name);
    cloud.fault(json!({"price": {"description": "^Nvidia L4 GPU attached to Spot", "usd": 5}}));
    deploy(&uncached("dear"), &fits).exits(1).says(&["budget.maxHourly"]);
    cloud.calm();
    cloud.fault(json!({"currency": "JPY"}));
    deploy(&uncached("yen"), &fits).exits(1).says(&["2.50 JPY"]);
    cloud.fault(
        json!({"api": "cloudbilling", "path": "billingAccounts", "status": 403, "times": 99}),
    );
    deploy(&uncached("denied"), &fits).exits(1).says(&["roles/billing.viewer", "KEELWAY_CURRENCY"]);
    plan(&uncached("denied").with("KEELWAY_CURRENCY", "eur"), &fits).exits(0).says(&["\"EUR\""]);

    cloud.calm();
    cloud.fault(json!({"api": "cloudbilling", "path": "skus", "status": 403, "times": 99}));
    deploy(&uncached("none"), &fits).exits(1).says(&["its cost is limited, and is not known"]);
    let blind = plan(&uncached("none"), &l4(4, json!(["spot"])))
        .exits(0)
        .says(&["could not read the prices"])
        .json();
    assert!(
        blind["cost"]["hourly"].is_null()
            && blind["cost"]["unpriced"].to_string().contains("pool/l4")
    );
    assert!(cloud.inventory().is_empty());
}

#[test]
fn a_projects_ceiling_holds_for_its_deployments_together() {
    let cloud = Cloud::embedded();
    let _service = cloud.serve_in(&cloud.with("KEELWAY_MAX_HOURLY", "acme-ml=1"));
    let names = ["one", "two"];
    for name in names {
        let spec = with(json!({"name": name}));
        cloud.publish(event(name, "deploy"), json!({"spec": spec}));
    }
    let mut ended = names.map(|name| {
        cloud.receipt(name);
        cloud.ended(name, 1)
    });
    ended.sort_by_key(|status| text(&status["outcome"]).to_owned());
    assert_eq!(json!([ended[0]["outcome"], ended[1]["outcome"]]), json!(["ready", "refused"]));
    assert!(ended[1].to_string().contains("the project's ceiling is 1.00 USD"), "{:#}", ended[1]);
    cloud.with("KEELWAY_MAX_HOURLY", "400").keelway(&["serve"]).exits(2).says(&["acme-ml=1500"]);
}

#[test]
fn the_bill_is_split_by_namespace_unless_the_spec_says_no() {
    let cloud = Cloud::embedded();
    let path = "container/v1/projects/acme-ml/locations/us-central1/clusters/minimal";
    let is_on = || cloud.google(Method::GET, path, None)["costManagementConfig"]["enabled"] == true;
    cloud.deploy(&spec("examples/minimal.yaml"), &[]);
    assert!(is_on());
    cloud.deploy(&with(json!({"cluster": {"costAllocation": false}})), &[]);
    assert!(!is_on());
    cloud
        .keelway(&["plan", cloud.write("a.json", spec("examples/minimal.yaml")), "--sandbox"])
        .says(&["sample prices"]);
}
