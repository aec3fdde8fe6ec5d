//! Hardware that cannot exist, and capacity types in which Google does not sell a machine.

use reqwest::Method;
use serde_json::{Value, json};

use super::{POOLS, demo, live_pool, planned, pool, validate};
use crate::harness::{Cloud, client, send};

fn gpus(model: &str, count: u32) -> Value {
    json!({"accelerator": {"type": model, "count": count}})
}

fn disk(kind: &str) -> Value {
    json!({"disk": {"type": kind}})
}

fn ssds(count: u32) -> Value {
    json!({"localSsds": {"count": count}})
}

#[test]
fn hardware_that_cannot_exist_is_refused_with_what_can() {
    let t4 = "nvidia-tesla-t4";
    let cases = [
        ("n1-standard-16", gpus(t4, 8), "1, 2 or 4", gpus(t4, 4)),
        ("n1-standard-16", gpus("nvidia-tesla-p100", 3), "1, 2 or 4", gpus("nvidia-tesla-p100", 1)),
        ("n1-standard-64", gpus(t4, 2), "48 vCPUs", gpus(t4, 4)),
        ("n1-standard-16", gpus("nvidia-tesla-v100", 1), "12 vCPUs", gpus("nvidia-tesla-v100", 8)),
        ("n1-standard-16", gpus("nvidia-l4", 1), "g2-standard", gpus(t4, 1)),
        ("n4-standard-8", disk("pd-balanced"), "hyperdisk-balanced", disk("hyperdisk-balanced")),
        ("a3-ultragpu-8g", disk("pd-ssd"), "hyperdisk-balanced", disk("hyperdisk-balanced")),
        ("c3-standard-8", disk("pd-standard"), "pd-balanced", disk("pd-ssd")),
        ("e2-standard-4", disk("hyperdisk-balanced"), "pd-balanced", disk("pd-standard")),
        ("n2-standard-8", json!({"disk": {"sizeGb": 11}}), "12", json!({"disk": {"sizeGb": 12}})),
        ("n2-standard-16", ssds(1), "2, 4, 8, 16 or 24", ssds(2)),
        ("g2-standard-24", ssds(1), "write 2", ssds(2)),
        ("a2-ultragpu-2g", ssds(1), "write 2", ssds(2)),
        ("e2-standard-4", ssds(1), "no local SSDs", json!({})),
        ("e2-standard-4", json!({"placement": {}}), "compact placement", json!({})),
    ];
    for (machine, wrong, remedy, right) in cases {
        validate(pool("a", machine, wrong)).exits(2).says(&[remedy]);
        validate(pool("a", machine, right)).exits(0);
    }
}

/// The two tables were written apart, so a slip in either shows here.
#[test]
fn validate_and_the_sandbox_agree_on_disks_ssds_and_attached_gpus() {
    let cloud = Cloud::embedded();
    cloud.deploy(&demo(&[]), &[]);
    let machines = "e2-standard-4 n1-standard-16 n1-standard-96 n2-standard-8 n2-standard-16 \
        n2-standard-48 n2-standard-128 n2d-standard-16 n2d-standard-48 n2d-standard-80 \
        n2d-standard-96 n4-standard-8 c2-standard-16 c2-standard-60 c3-standard-8 g2-standard-24 \
        a2-highgpu-4g a2-ultragpu-2g a3-highgpu-2g a3-ultragpu-8g a4-highgpu-8g ct5lp-hightpu-4t";
    let disks = ["pd-standard", "pd-ssd", "hyperdisk-balanced", "pd-extreme"]
        .map(|kind| (disk(kind), json!({"diskType": kind})));
    let local = [1, 2, 3, 4, 8, 16].map(|count| {
        (ssds(count), json!({"ephemeralStorageLocalSsdConfig": {"localSsdCount": count}}))
    });
    let attached = [1, 3, 4].map(|count| {
        let accelerator = json!({"acceleratorType": "nvidia-tesla-t4", "acceleratorCount": count});
        (gpus("nvidia-tesla-t4", count), json!({"accelerators": [accelerator]}))
    });
    let (url, http) = (format!("{}/{POOLS}", cloud.env["KEELWAY_SANDBOX_URL"]), client([]));
    for (number, machine) in machines.split_whitespace().enumerate() {
        let is_n1 = machine.starts_with("n1-");
        let settings: Vec<_> =
            disks.iter().chain(&local).chain(attached.iter().filter(|_| is_n1)).collect();
        let pools: Vec<_> = (settings.iter().enumerate())
            .map(|(index, (setting, _))| pool(&format!("p{index}"), machine, setting.clone()))
            .collect();
        let verdict = cloud.keelway(&["validate", cloud.write("all.json", demo(&pools))]).stderr;
        for (index, (setting, config)) in settings.into_iter().enumerate() {
            let mut config = config.clone();
            config["machineType"] = json!(machine);
            let name = format!("p{number}-{index}");
            let body = json!({"name": name, "locations": ["us-central1-a"], "config": config});
            let request = http.request(Method::POST, &url).json(&json!({"nodePool": body}));
            let (status, reply) =
                send(request.bearer_auth(&cloud.env["CLOUDSDK_AUTH_ACCESS_TOKEN"])).unwrap();
            let is_valid = !verdict.contains(&format!("nodePools[{index}]"));
            assert_eq!(status, if is_valid { 200 } else { 400 }, "{machine} {setting}: {reply}");
        }
    }
}

#[test]
fn a_capacity_type_that_google_does_not_sell_is_warned_of_with_those_that_it_does() {
    let bought = |machine, capacity: Value| {
        let verdict = validate(pool("gpu", machine, json!({"capacity": capacity}))).exits(0);
        verdict.stdout + &verdict.stderr
    };
    let reserved = json!([{"reservation": "acme-res"}]);
    for machine in ["a4-highgpu-8g", "a3-ultragpu-8g"] {
        for capacity in [json!(["on-demand"]), json!(["spot", "on-demand"])] {
            assert!(bought(machine, capacity).contains("a reservation, Spot or flex-start"));
        }
    }
    for machine in ["a3-highgpu-1g", "a3-highgpu-2g", "a3-highgpu-4g"] {
        for capacity in [json!(["on-demand"]), reserved.clone()] {
            assert!(bought(machine, capacity).contains("only through Spot or flex-start"));
        }
    }
    assert!(bought("a4x-highgpu-4g", json!(["spot"])).contains("only through a reservation"));
    for (machine, capacity) in [
        ("a3-highgpu-8g", json!(["on-demand"])),
        ("a3-highgpu-1g", json!(["spot", "flex-start"])),
        ("a4-highgpu-8g", json!(["spot"])),
        ("a4-highgpu-8g", reserved),
    ] {
        assert!(!bought(machine, capacity).contains("only through"), "{machine}");
    }
}

#[test]
fn a_boot_disk_that_newer_versions_refuse_is_warned_of() {
    let sized = |size: u32| validate(pool("a", "n2-standard-8", json!({"disk": {"sizeGb": size}})));
    sized(14).exits(0).says(&["under 15 GB"]);
    let enough = sized(15).exits(0);
    assert!(!(enough.stdout + &enough.stderr).contains("15 GB"));
}

#[test]
fn a_new_pool_with_gpu_networks_gets_the_latest_driver_and_a_running_one_keeps_its_own() {
    let cloud = Cloud::embedded();
    let h100 = |name, driver: Option<&str>| {
        let mut more = gpus("nvidia-h100-80gb", 8);
        more["nodes"] = json!({"min": 0, "max": 1});
        if let Some(driver) = driver {
            more["accelerator"]["driver"] = json!(driver);
        }
        pool(name, "a3-highgpu-8g", more)
    };
    let t4 = || pool("t4", "n1-standard-8", gpus("nvidia-tesla-t4", 1));
    cloud.deploy(&demo(&[h100("old", Some("default")), h100("new", None), t4()]), &[]);
    for (name, driver) in [("old", "DEFAULT"), ("new", "LATEST"), ("t4", "DEFAULT")] {
        let gpus = live_pool(&cloud, name)["config"]["accelerators"][0].take();
        assert_eq!(gpus["gpuDriverInstallationConfig"]["gpuDriverVersion"], driver, "{name}");
    }
    let plan = |old| planned(&cloud, &demo(&[h100("old", old), h100("new", None), t4()]));
    assert_eq!(plan(None), [""; 0]);
    assert_eq!(plan(Some("latest")), ["replace pool/old"]);
}
