//! One verdict before any spend.

use serde_json::{Value, json};

use crate::harness::{Cloud, text, with};

fn with_apis() -> Cloud {
    let cloud = Cloud::embedded();
    for api in ["compute", "container", "iam", "logging", "monitoring", "cloudquotas"] {
        cloud.enable("acme-ml", api);
    }
    // Each of these waits until its API answers.
    for path in [
        "container/v1/projects/acme-ml/locations/us-central1/serverConfig",
        "cloudquotas/v1/projects/acme-ml/locations/global/services/compute.googleapis.com/quotaInfos/GPUS-PER-GPU-FAMILY-per-project-region",
    ] {
        cloud.google(reqwest::Method::GET, path, None);
    }
    cloud
}

fn limit(cloud: &Cloud, metric: &str, limit: u32) {
    cloud.fault(json!({"quota": {"region": "us-central1", "metric": metric, "limit": limit}}));
}

#[track_caller]
fn plan(cloud: &Cloud, spec: &Value, code: i32) -> Value {
    cloud.keelway(&["plan", cloud.write("spec.json", spec), "--output", "json"]).exits(code).json()
}

fn l4(name: &str, nodes: Value) -> Value {
    json!({"name": name, "machineType": "g2-standard-24", "nodes": nodes})
}

#[test]
fn one_plan_reports_every_problem_with_need_have_and_remedy_and_deploy_makes_nothing() {
    let cloud = with_apis();
    cloud.fault(json!({"billing": false}));
    cloud.fault(json!({"deny": "container.clusters.create"}));
    cloud.fault(json!({"orgPolicy": {"constraint": "constraints/compute.vmExternalIpAccess"}}));
    cloud.fault(json!({"orgPolicy": {"constraint": "constraints/gcp.resourceLocations", "allow": ["in:europe-locations"]}}));
    limit(&cloud, "NVIDIA_H100", 8);
    cloud.reserve("acme-ml/us-central1-a/block", "g2-standard-48", 4, None);
    let spec = with(json!({
        "network": {"cidr": "10.128.0.0/29"},
        "cluster": {"version": "1.20", "privateNodes": false},
        "nodePools": [
            {"name": "h100", "machineType": "a3-highgpu-8g", "nodes": 2},
            {"name": "l4", "machineType": "g2-standard-24", "capacity": [{"reservation": "block"}]},
            {"name": "tpu", "machineType": "ct6e-standard-4t", "zones": ["us-central1-f"]},
        ],
    }));
    let (before, report) = (cloud.inventory(), plan(&cloud, &spec, 1));
    let problems = report["problems"].as_array().unwrap();
    let mut checks: Vec<&str> = problems.iter().map(|it| text(&it["check"])).collect();
    checks.sort_unstable();
    let expected =
        "billing machines org-policy org-policy permissions quota ranges reservation version";
    assert_eq!(checks.join(" "), expected, "{problems:#?}");
    for problem in problems {
        assert!(["need", "have", "remedy"].iter().all(|it| !text(&problem[it]).is_empty()));
    }
    let quota = problems.iter().find(|it| it["check"] == "quota").unwrap();
    assert_eq!([&quota["need"], &quota["have"]], ["16 GPUs, for pool/h100", "8 GPUs"]);

    let writes = cloud.writes_during(|| {
        cloud
            .keelway(&["deploy", "spec.json", "--yes"])
            .exits(1)
            .says(&["9 problems", "--waive quota"]);
    });
    assert!(writes.is_empty(), "{writes:#?}");
    assert_eq!(cloud.inventory(), before);
    cloud.calm();
}

#[test]
fn in_a_fresh_project_the_verdict_comes_once_the_apis_are_on_and_before_anything_billable() {
    let cloud = Cloud::embedded();
    limit(&cloud, "NVIDIA_B200", 0);
    let spec = with(json!({"nodePools": [{"name": "b200", "machineType": "a4-highgpu-8g"}]}));
    let checks = plan(&cloud, &spec, 0)["checks"].clone();
    assert_eq!(
        [&checks["billing"], &checks["quota"], &checks["machines"]],
        ["passed", "unchecked", "unchecked"]
    );
    cloud.keelway(&["deploy", "spec.json", "--yes"]).exits(1).says(&[
        "stage preflight",
        "NVIDIA_B200",
        "need: 8",
    ]);
    assert!(cloud.inventory().is_empty());
}

#[test]
fn quota_is_for_all_pools_together_and_a_pools_own_nodes_do_not_count_against_it() {
    let cloud = with_apis();
    limit(&cloud, "NVIDIA_L4_GPUS", 6);
    let pools =
        |second: Value| with(json!({"nodePools": [l4("one", json!(2)), l4("two", second)]}));
    assert_eq!(
        plan(&cloud, &pools(json!(2)), 1)["problems"][0]["need"],
        "8 GPUs, for pool/one, pool/two"
    );

    let growing = pools(json!({"min": 1, "max": 5}));
    assert_eq!(plan(&cloud, &growing, 0)["checks"]["quota"], "warned");
    cloud.deploy(&growing, &[]);
    limit(&cloud, "NVIDIA_L4_GPUS", 2);
    cloud.assert_no_changes(&growing);

    limit(&cloud, "NVIDIA_L4_GPUS", 7);
    let other = with(json!({"name": "other", "nodePools": [l4("one", json!(1))]}));
    assert_eq!(
        plan(&cloud, &other, 1)["problems"][0]["have"],
        "1 GPU, as others use the rest of 7"
    );
}

#[test]
fn the_largest_pool_chooses_first_and_cores_that_are_not_counted_are_no_pass() {
    let cloud = with_apis();
    limit(&cloud, "NVIDIA_L4_GPUS", 8);
    limit(&cloud, "PREEMPTIBLE_NVIDIA_L4_GPUS", 4);
    let mut pools = [l4("small", json!(2)), l4("large", json!(4))];
    pools.iter_mut().for_each(|it| it["capacity"] = json!(["on-demand", "spot"]));
    let both = plan(&cloud, &with(json!({"nodePools": pools})), 0);
    assert!(both["warnings"].to_string().contains("pool/small: on-demand is skipped"));

    let n4 = with(json!({"nodePools": [{"name": "cpu", "machineType": "n4-standard-8"}]}));
    assert_eq!(plan(&cloud, &n4, 0)["checks"]["quota"], "unchecked");
}

#[test]
fn nodes_above_an_autoscalers_minimum_are_not_free_for_another_pool() {
    let cloud = with_apis();
    limit(&cloud, "NVIDIA_L4_GPUS", 8);
    cloud.deploy(&with(json!({"nodePools": [l4("one", json!({"min": 4, "max": 4}))]})), &[]);
    let pools = [l4("one", json!({"min": 0, "max": 4})), l4("two", json!(2))];
    let refused = plan(&cloud, &with(json!({"nodePools": pools})), 1);
    assert_eq!(refused["problems"][0]["need"], "12 GPUs, for pool/one, pool/two");
}

#[test]
fn spot_is_held_against_the_preemptible_quota() {
    let (cloud, mut pool) = (with_apis(), l4("l4", json!(2)));
    pool["capacity"] = json!(["spot"]);
    let spec = with(json!({"nodePools": [pool]}));
    limit(&cloud, "NVIDIA_L4_GPUS", 0);
    assert_eq!(plan(&cloud, &spec, 0)["checks"]["quota"], "passed");
    limit(&cloud, "PREEMPTIBLE_NVIDIA_L4_GPUS", 2);
    assert!(
        text(&plan(&cloud, &spec, 1)["problems"][0]["reason"])
            .contains("PREEMPTIBLE_NVIDIA_L4_GPUS")
    );
}

#[test]
fn what_could_not_be_checked_is_no_pass_and_does_not_block() {
    let cloud = with_apis();
    for permission in [
        "cloudquotas.quotas.get",
        "compute.regions.get",
        "orgpolicy.policy.get",
        "container.clusters.list",
    ] {
        cloud.fault(json!({"deny": permission}));
    }
    cloud.fault(json!({"path": ":testIamPermissions$", "status": 403, "times": 100}));
    let spec = with(json!({"nodePools": [{"name": "h100", "machineType": "a3-highgpu-1g"}]}));
    let checks = plan(&cloud, &spec, 0)["checks"].clone();
    for check in ["quota", "org-policy", "permissions", "version"] {
        assert_eq!(checks[check], "unchecked", "{check}");
    }
    assert!(cloud.deploy(&spec, &[])["warnings"].to_string().contains("could not check"));
    cloud.assert_no_changes(&spec);
    cloud.calm();
}

#[test]
fn a_waiver_covers_only_the_check_that_it_names_and_reaches_the_service() {
    let cloud = with_apis();
    let _service = cloud.serve();
    cloud.fault(json!({"billing": false}));
    let file = cloud.write("spec.json", with(json!({})));
    let deploy = |check| {
        cloud.keelway(&[
            "deploy",
            file,
            "--yes",
            "--topic",
            &cloud.env["KEELWAY_REQUEST_TOPIC"],
            "--waive",
            check,
        ])
    };
    deploy("quota").exits(1).says(&["billing is not enabled"]);
    deploy("no-such").exits(2).says(&["org-policy"]);
    deploy("billing").exits(0).says(&["waived: billing", "waived: project/acme-ml"]);
}
