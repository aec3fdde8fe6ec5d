//! `logs`, `test-network` and `open`.

use reqwest::Method;
use serde_json::json;

use super::user::{AT_ONCE, FOR_EVER, User};
use crate::harness::{Cloud, client, eventually, send, text, with};

fn logs_are_read_once_each_and_outlast_their_job(cloud: &Cloud, user: &User) {
    let output = "SANDBOX_OUTPUT=10%\r100%\n\u{1b}[31mred\u{1b}[0m \u{7}\n{\"loss\":1}";
    user.shell
        .keelway(
            &user.args(
                &format!("run --job talk --nodes 2 {FOR_EVER} --env"),
                &[output, "--", "true"],
            ),
        )
        .exits(0);
    let lines = "sandbox: no container really ran\n100%\nred \\u0007\n{\"loss\":1}\n";
    let mut follower = user.shell.start(&user.args("logs talk --follow", &[]));
    eventually("both ranks", || (follower.stdout().lines().count() >= 8).then_some(()));
    cloud.fault(json!({"path": "/jobsets", "status": 503, "times": 2}));
    let reads = || cloud.calls().iter().filter(|call| call.path.ends_with("/log")).count();
    let before = reads();
    eventually("the logs to be opened again", || (reads() > before + 2).then_some(()));
    cloud.calm();
    user.finish("minimal", "talk", 2);
    let all = follower.wait().exits(0).says(&["talk succeeded"]).stdout;
    for rank in ["[0] ", "[1] "] {
        assert_eq!(
            String::from_iter(all.split_inclusive('\n').filter_map(|line| line.strip_prefix(rank))),
            lines
        );
    }
    assert_eq!(user.types("logs talk --rank 1").exits(0).stdout, lines);
    for (flags, words) in [("", "output of pod talk-main-0-0"), ("--follow", "[0] 100%")] {
        cloud.fault(json!({"path": "talk-main-0-0-.*/log", "status": 500, "times": 1}));
        user.types(&format!("logs talk {flags}")).exits(0).says(&[words, "[1] 100%"]);
        cloud.calm();
    }
    user.kube.change(
        Method::DELETE,
        "/apis/jobset.x-k8s.io/v1alpha2/namespaces/minimal/jobsets/talk",
        None,
    );
    assert_eq!(user.types("logs talk --rank 1").exits(0).stdout, lines);
    assert_eq!(
        user.types("logs talk --output json").exits(0).json()["lines"].as_array().unwrap().len(),
        8
    );
}

fn an_interrupt_leaves_the_job_running(user: &User) {
    let mut waiting =
        user.shell.start(&user.args(&format!("run --job long --wait {FOR_EVER} -- true"), &[]));
    eventually("its output", || waiting.stdout().contains("[0]").then_some(()));
    waiting.signal("INT");
    waiting.wait().exits(130).says(&["long goes on", "keelway cancel acme-ml/minimal long"]);
    let mut follower = user.shell.start(&user.args("logs long --follow", &[]));
    eventually("its output", || follower.stdout().contains("[0]").then_some(()));
    user.types("cancel long").exits(0);
    follower.wait().exits(0).says(&["long cancelled"]);
}

fn the_network_test_goes_by_what_nccl_says(user: &User) {
    let test = |output: &str| {
        let output = format!("SANDBOX_OUTPUT={output}");
        user.shell
            .keelway(&user.args(&format!("test-network --pool mega {AT_ONCE} --env"), &[&output]))
    };
    let said = |network: &str| {
        format!("host:1:2 [0] NCCL INFO Using network {network}\nkeelway bus bandwidth: 12.5 GB/s")
    };
    test(&said("FasTrak")).exits(0).says(&[
        "12.5 GB/s",
        "over 16 GPUs",
        "GPUDirect-TCPXO was used",
    ]);
    test(&[said("FasTrak"), said("Socket")].join("\n"))
        .exits(1)
        .says(&["NOT used by every rank", "Socket"]);
    test("keelway bus bandwidth: 1 GB/s").exits(1).says(&["NCCL named no network"]);
    test("Traceback").exits(1).says(&["Nothing was measured", "| Traceback"]);
    user.types("test-network --pool system").exits(2).says(&["--pool mega"]);
}

fn open_reaches_the_pod_behind_each_site(user: &User) {
    for (site, pod, port) in [
        ("ray", "main-head", 8265),
        ("tensorboard", "tensorboard", 6006),
        ("grafana", "grafana", 3000),
    ] {
        let mut open =
            user.shell.start(&user.args(&format!("open {site} --port 0 --output json"), &[]));
        let url = eventually("its address", || {
            serde_json::from_str::<serde_json::Value>(&open.stdout()).ok()
        });
        for _ in 0..2 {
            let (_, page) = send(client([]).get(text(&url["url"]))).unwrap();
            assert!(
                text(&page).contains(pod) && text(&page).ends_with(&format!(":{port}\n")),
                "{page}"
            );
        }
        open.signal("INT");
        open.wait().exits(0);
    }
    user.types("open ray/other").exits(2).says(&["ray/main, tensorboard or grafana"]);
}

#[test]
fn what_runs_can_be_read_and_reached() {
    let cloud = Cloud::embedded();
    let spec = with(json!({
        "nodePools": [{"name": "mega", "machineType": "a3-megagpu-8g", "nodes": 2}], "kueue": {},
        "storage": {"buckets": [{"name": "acme-ml-runs"}]},
        "ray": [{"name": "main"}], "tensorboard": {}, "monitoring": {"grafana": {}},
    }));
    let user = User::of(&cloud, &spec);
    logs_are_read_once_each_and_outlast_their_job(&cloud, &user);
    an_interrupt_leaves_the_job_running(&user);
    the_network_test_goes_by_what_nccl_says(&user);
    open_reaches_the_pod_behind_each_site(&user);
}
