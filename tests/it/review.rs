//! Plans that are reviewed in Git, and drift that the service finds by itself.

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Cloud, event, eventually, repo, send, spec, text, with};

fn sized(max: u32) -> Value {
    with(
        json!({"nodePools": [{"name": "cpu", "machineType": "e2-standard-4", "nodes": {"min": 1, "max": max}}]}),
    )
}

fn digest(cloud: &Cloud, spec: &Value) -> String {
    text(&cloud.json(&["plan", cloud.write("spec.json", spec)])["digest"]).to_owned()
}

#[test]
fn only_the_plan_that_was_reviewed_is_deployed() {
    let cloud = Cloud::embedded();
    let teams = spec("examples/teams.yaml");
    assert_eq!(digest(&cloud, &teams), digest(&cloud, &teams));
    let deploy = |spec: &Value, digest: &str| {
        cloud.keelway(&["deploy", cloud.write("spec.json", spec), "--yes", "--expect-plan", digest])
    };
    let first = digest(&cloud, &sized(2));
    let writes = cloud
        .writes_during(|| drop(deploy(&sized(3), &first).exits(1).says(&["no longer the one"])));
    assert!(writes.is_empty(), "{writes:#?}");

    // A run that failed half-way is carried on by the same command, and so is one that is done.
    cloud.fault(json!({"api": "container", "method": "POST", "path": "/clusters$", "status": 400}));
    deploy(&sized(2), &first).exits(1).says(&["failed"]);
    let wider = ["deploy", "spec.json", "--yes", "--adopt", "--expect-plan", &first];
    cloud.keelway(&wider).exits(1).says(&["no longer the one"]);
    deploy(&sized(2), &first).exits(0);
    deploy(&sized(2), &first).exits(0).says(&["No changes"]);

    // What was kept gets the mark of a deployment whose uid is not yet known.
    let kept = with(
        json!({"name": "kept", "cluster": {"mode": "none"}, "storage": {"buckets": [{"name": "acme-kept"}]}}),
    );
    cloud.deploy(&kept, &[]);
    cloud.json(&["destroy", "kept", "--yes"]);
    deploy(&kept, &digest(&cloud, &kept)).exits(0);

    let reviewed = digest(&cloud, &sized(4));
    cloud.deploy(&sized(3), &[]);
    deploy(&sized(4), &reviewed).exits(1).says(&["no longer the one"]);
    let _service = cloud.serve();
    cloud.publish(event("stale", "deploy"), json!({"spec": sized(4), "expectPlan": reviewed}));
    assert!(text(&cloud.receipt("stale")["reason"]).contains("no longer the one"));
    cloud.publish(
        event("fresh", "deploy"),
        json!({"spec": sized(4), "expectPlan": digest(&cloud, &sized(4))}),
    );
    assert_eq!(cloud.receipt("fresh")["outcome"], "accepted");
    assert_eq!(cloud.ended("minimal", 4)["phase"], "ready");
}

#[test]
fn a_plan_puts_first_what_costs_and_what_goes_and_folds_the_rest() {
    let cloud = Cloud::embedded();
    let (file, plan) = (repo("examples/h100.yaml"), |args: &[&str]| {
        cloud.keelway(&[&["plan"], args].concat()).exits(0).stdout
    });
    let (short, long) = (plan(&[&file]), plan(&[&file, "--verbose"]));
    assert!(
        short.contains("create   pool/h100")
            && !short.contains("firewall/")
            && long.contains("create   firewall/"),
        "{short}"
    );

    let mut before = sized(2);
    before["nodePools"]
        .as_array_mut()
        .unwrap()
        .push(json!({"name": "l4", "machineType": "g2-standard-4"}));
    cloud.deploy(&before, &[]);
    let text = plan(&[cloud.write("spec.json", sized(3)), "--allow-delete", "pool/l4"]);
    let parts = [
        "Cost: ",
        "delete   pool/l4",
        "nodePools[cpu].nodes.max: 2 -> 3",
        "Stage node-pools:",
        "--expect-plan",
    ];
    let places = parts.map(|part| text.find(part).unwrap_or_else(|| panic!("{part}: {text}")));
    assert!(places.is_sorted(), "{text}");
}

#[test]
fn markdown_keeps_a_users_text_in_code() {
    let cloud = Cloud::embedded();
    cloud.write("base.yaml", sized(2));
    cloud.json(&["deploy", "base.yaml", "--yes"]);
    cloud.write(
        "prod.yaml",
        "nodePools:\n  - name: cpu\n    metadata: {note: \"```\\n# @all <img src=x>\"}\n",
    );
    let args = [
        "plan",
        "base.yaml",
        "--overlay",
        "prod.yaml",
        "--allow-replace",
        "pool/cpu",
        "--output",
        "markdown",
    ];
    let page = cloud.with("CLICOLOR_FORCE", "1").keelway(&args).exits(0).stdout;
    let parts: Vec<&str> = page.split("\n````").collect();
    assert!(
        page.starts_with("### Plan for `acme-ml/minimal`") && !page.contains('\u{1b}'),
        "{page}"
    );
    assert_eq!(
        Vec::from_iter(parts.iter().map(|it| it.contains("@all"))),
        [false, true, false],
        "{page}"
    );
    assert!(parts[0].contains("| `pool/cpu` |") && parts[2].contains("--expect-plan"));

    cloud.write("prod.yaml", "nodePools:\n  - name: cpu\n    nodez: 3\n");
    cloud.keelway(&args).exits(2).says(&["prod.yaml:3:5: nodePools[0].nodez"]);
    cloud.keelway(&["list", "--output", "markdown"]).exits(2).says(&["only `plan`"]);
}

#[test]
fn the_build_plans_on_a_pull_request_and_deploys_that_on_merge() {
    let cloud = Cloud::embedded();
    let build = spec("infra/cloudbuild-review.yaml");
    cloud.write("build.sh", text(&build["steps"][0]["script"]));
    // In the place of Docker, which would run the image with what follows its name.
    cloud.write("docker.sh", "docker() { shift 8; \"$@\"; }");
    cloud.write("keelway.yaml", sized(2));
    let mut shell = cloud.with("BASH_ENV", "docker.sh").with("_STATE", &cloud.env["KEELWAY_STATE"]);
    shell = shell.with("_IMAGE", env!("CARGO_BIN_EXE_keelway"));
    for (name, value) in build["substitutions"].as_object().unwrap() {
        shell = shell.with(name, text(value));
    }
    let merged = shell.with("_ACTION", "deploy");
    let run = |shell: &crate::harness::Shell| shell.start_program("bash", &["build.sh"]).wait();
    let digest = digest(&cloud, &sized(2));
    run(&shell).exits(1).says(&["### Plan for", &digest]);
    run(&merged).exits(1).says(&["no longer the one"]);
    cloud.write("plan.digest", format!("{digest}\r\n--allow-interrupt\r\n"));
    run(&shell).exits(0);
    assert!(cloud.inventory().is_empty());
    run(&merged).exits(0).says(&["is ready"]);
    run(&shell).exits(0).says(&["No changes"]);
}

#[test]
fn the_service_reports_drift_once_and_repairs_nothing() {
    let cloud = Cloud::embedded();
    let mut service = cloud.serve_in(&cloud.with("KEELWAY_DRIFT_INTERVAL", "200ms"));
    let topic = &cloud.env["KEELWAY_REQUEST_TOPIC"];
    cloud.deploy(&spec("examples/minimal.yaml"), &["--topic", topic]);
    let next_check = || {
        let last = cloud.json(&["status", "minimal"])["drift"].take();
        eventually("a check", || {
            send(cloud.to_service(Method::POST, "/v1/sweep"));
            Some(cloud.json(&["status", "minimal"])["drift"].take()).filter(|it| *it != last)
        })
    };
    assert_eq!(next_check()["found"], json!({}));

    cloud.google(
        Method::DELETE,
        "compute/compute/v1/projects/acme-ml/regions/us-central1/routers/minimal-nat",
        None,
    );
    eventually("the router to go", || (!cloud.has("/minimal-nat")).then_some(()));
    let writes = cloud.writes_during(|| {
        next_check();
        next_check();
        assert_eq!(next_check()["found"], json!({"nat/minimal-nat": "missing"}));
    });
    assert!(writes.is_empty(), "{writes:#?}");
    let events = cloud
        .calls()
        .into_iter()
        .filter(|it| it.api == "pubsub" && it.request.to_string().contains("deployment.drifted"));
    assert_eq!(events.filter(|it| it.path.to_lowercase().ends_with("publish")).count(), 1);
    cloud.keelway(&["status", "minimal"]).says(&["nat/minimal-nat is missing"]);
    cloud.keelway(&["list"]).says(&["ready, drifted"]);
    assert!(cloud.json(&["drift", "minimal", "--repair", "--topic", topic])["drift"].is_null());
    service.signal("TERM");
    service.wait().says(&["deployment.drifted"]);
}
