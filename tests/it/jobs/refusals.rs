//! What `run` refuses at once, and what it says would work.

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Method;
use serde_json::json;

use super::user::{User, lab, template, variable};
use crate::harness::{Cloud, with};

#[test]
fn each_refusal_names_the_nearest_thing_that_works() {
    let (cloud, mut spec) = (Cloud::embedded(), lab());
    spec["workspace"] =
        json!({"quota": {"requests.nvidia.com/gpu": 2, "limits.cpu": 100, "memory": "400Gi"}});
    let user = User::of(&cloud, &spec);
    let long = format!("--job {}", "a".repeat(41));
    let cases = [
        ("--team vision --nodes 5", "--nodes 4"),
        ("--team vision --gpus 6", "--nodes 3 --gpus 2"),
        ("--team vision --gpus 1 --memory 80Gi", "--memory 44707Mi"),
        ("--team speech --gpus 0 --cpu 9", "--cpu 7510m"),
        ("--team vision --pool l5", "--pool l4"),
        (&long, &long[..46]),
        ("--job My_Run", "--job my-run"),
    ];
    for (flags, nearest) in cases {
        user.types(&format!("run {flags} -- true")).exits(2).says(&[nearest]);
    }
    user.dry_run("--team vision --gpus 1 --memory 44707Mi -- true");
    let limits = &template(&user.dry_run("--gpus 0 --cpu 2 -- true")[0])["spec"]["containers"][0]["resources"]["limits"].clone();
    assert_eq!(limits["cpu"], "2", "the workspace's quota demands one");
    let service = json!({"metadata": {"name": "web"}, "spec": {"ports": [{"port": 80}]}});
    user.kube.change(Method::POST, "/api/v1/namespaces/vision/services", Some(&service));
    user.start("taken", "--team vision");
    let writes = cloud.writes_during(|| {
        for (flags, words) in [
            ("--nodes 2 -- true", "its namespace's quota is 2"),
            ("--team vision --job web -- true", "--job web-job"),
            ("--team sound -- true", "--team vision or speech"),
            ("--priority urgent -- true", "low, high"),
            ("--slices 2 -- true", "no TPU pool"),
            ("--pool l4 --gpus 0 -- true", "--gpus 1"),
            ("--memory 16 -- true", "such as 16Gi"),
            ("--timeout 0s -- true", "leave it out"),
            ("--env KEELWAY_RANK=1 -- true", "variable's name"),
            ("--team vision --job taken -- true", "already has a job called taken"),
            ("--team speech --workdir . -- true", "teams: [speech]"),
            ("", "there is no command"),
        ] {
            user.types(&format!("run {flags}")).exits(2).says(&[words]);
        }
        user.shell.write("job.yaml", "command: python train.py\nnode: 2\n");
        user.types("run --file job.yaml").exits(2).says(&[
            "job.yaml:1",
            "a list",
            "did you mean `nodes`",
        ]);
        user.types("logs absent").exits(2).says(&["keelway jobs acme-ml/lab"]);
        user.types("logs taken --rank 1").exits(2).says(&["--rank 0 to 0"]);
        user.types("cancel absent").exits(2);
    });
    assert!(writes.iter().all(|call| call.path.ends_with("accessreviews") || call.path.ends_with("entries:list")), "{writes:?}");

    let secret =
        json!({"metadata": {"name": "hub"}, "data": {"token": BASE64_STANDARD.encode("hunter2")}});
    user.kube.change(Method::POST, "/api/v1/namespaces/vision/secrets", Some(&secret));
    let set = &user.dry_run("--team vision --secret HF=hub:token -- true")[0];
    assert_eq!(
        variable(template(set), "HF").unwrap()["secretKeyRef"],
        json!({"name": "hub", "key": "token"})
    );
    for (mistake, words) in [
        ("hunter2", "KEY=SECRET:ENTRY"),
        ("HF=hunter2", "never the value"),
        ("HF=hunter2:x", "not in namespace vision"),
        ("HF=hub:hunter2", "entries: token"),
    ] {
        let refused = user
            .types(&format!("run --team vision --secret {mistake} -- true"))
            .exits(2)
            .says(&[words]);
        assert!(!format!("{}{}{set}", refused.stdout, refused.stderr).contains("hunter2"));
    }
}

#[test]
fn queued_nodes_live_a_little_longer_than_the_timeout() {
    let cloud = Cloud::embedded();
    let pool = json!({"name": "burst", "machineType": "g2-standard-24", "nodes": {"min": 0, "max": 2}, "capacity": ["queued"]});
    let user = User::of(&cloud, &with(json!({"nodePools": [pool], "kueue": {}})));
    let metadata = &user.dry_run("--timeout 1h -- true")[0]["metadata"];
    assert_eq!(metadata["labels"]["kueue.x-k8s.io/max-exec-time-seconds"], "3600");
    assert_eq!(metadata["annotations"]["provreq.kueue.x-k8s.io/maxRunDurationSeconds"], "4200");
    let map =
        user.kube.get("/api/v1/namespaces/kueue-system/configmaps/kueue-manager-config").unwrap();
    assert!(
        map.to_string().contains(r#"recoveryTimeout\": \"30m"#),
        "a lost queued node never comes back"
    );
    user.types("run --timeout 8d -- true").exits(2).says(&["--timeout 7d"]);
    user.start("patient", "--priority low");
    user.sees("patient", "queued", "waits for GKE to get all its nodes");
}

#[test]
fn on_autopilot_a_job_names_its_gpu() {
    let cloud = Cloud::embedded();
    let user = User::of(&cloud, &with(json!({"cluster": {"mode": "autopilot"}, "kueue": {}})));
    user.types("run --gpus 1 -- true").exits(2).says(&["nvidia-l4"]);
    user.start("gpu", "--pool nvidia-l4");
    assert_eq!(
        user.pods("minimal", "gpu", 1)[0]["spec"]["nodeSelector"]["cloud.google.com/gke-accelerator"],
        "nvidia-l4"
    );
}

#[test]
fn a_deployment_without_a_queue_says_what_it_lacks() {
    let cloud = Cloud::embedded();
    User::of(&cloud, &with(json!({}))).types("run -- true").exits(2).says(&["kueue: {}"]);
    cloud.keelway(&["jobs"]).exits(2).says(&["no keelway.yaml"]);
    cloud.keelway(&["jobs", "acme-ml/absent"]).exits(2);
}
