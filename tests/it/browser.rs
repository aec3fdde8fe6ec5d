//! The status page of a running service, in headless Chromium.

mod driver;

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Cloud, Running, Shell, client, eventually, send, spec, text, with};
use driver::Browser;

const MARKUP: &str = "<img src=x onerror=alert(1)><b>bold</b>";

#[test]
#[ignore = "needs Chromium"]
fn the_page_follows_deployments_by_itself_and_users_text_stays_text() {
    let cloud = Cloud::with_flags(&["--speed", "40"]);
    let shell = cloud.with("KEELWAY_SKIP_TOKEN_CHECKS", "true").with("KEELWAY_STATE", "state");
    let (service, browser) = (cloud.serve_in(&shell), Browser::new(&cloud));
    browser.emulate(1000, "light");
    browser.open(&cloud.env["KEELWAY_SERVICE_URL"]);
    browser.comes_to_show("None yet");
    browser.eval("window.firstLoad = true");

    cloud.publish(json!({}), spec("examples/teams.yaml"));
    browser.comes_to_show("cluster/lab: ");
    browser.photograph("deploying");
    browser.comes_to_show("Team: vision");
    browser.photograph("ready");
    let critical = browser.eval(
        "[...document.querySelectorAll('.critical')].map(it => it.firstChild.innerText).join()",
    );
    assert!(
        text(&critical).starts_with("apis ◆,preflight ◆") && text(&critical).contains("cluster ◆"),
        "{critical}"
    );
    assert!(!text(&critical).contains("storage"), "{critical}");
    let bar = |stage: &str| {
        let row = format!(
            "[...document.querySelectorAll('.timeline li')].find(it => it.innerText.startsWith('{stage}'))"
        );
        browser
            .eval(&format!("{row}.querySelector('rect').getBoundingClientRect().width"))
            .as_f64()
            .unwrap()
    };
    assert!(bar("cluster") > 2.0 * bar("storage") && bar("storage") > 0.0);

    cloud.fault(json!({"stockout": {"zone": "us-central1-a", "machineType": "g2-standard-24"}}));
    let pool = json!({"name": "l4", "machineType": "g2-standard-24", "zones": ["us-central1-a"]});
    cloud.publish(
        json!({}),
        with(json!({"name": "short", "nodePools": [pool], "labels": {"team": "marked"}})),
    );
    cloud.publish(json!({}), with(json!({"labels": {"team": MARKUP}})));
    browser.comes_to_show("Remedy: name other zones");
    browser.comes_to_show("is not a valid Google Cloud label value");
    browser.photograph("failed");

    // No valid spec can hold markup, but a record is a file that others write too.
    let file = cloud.path("state/deployments/acme-ml/short.json");
    let record = std::fs::read_to_string(&file).unwrap();
    std::fs::write(
        file,
        record.replace("marked", MARKUP).replace("it got no capacity", &format!("</p>{MARKUP}")),
    )
    .unwrap();
    browser.comes_to_show(&format!("team={MARKUP}"));
    browser.comes_to_show(&format!("</p>{MARKUP}, and none"));
    assert_eq!(browser.eval("document.querySelectorAll('img, b').length"), 0);

    let background = || browser.eval("getComputedStyle(document.body).backgroundColor");
    let light = background();
    browser.emulate(360, "dark");
    assert_ne!(background(), light);
    assert_eq!(browser.eval("document.documentElement.scrollWidth <= innerWidth"), true);
    browser.photograph("phone");
    let outside =
        "performance.getEntriesByType('resource').filter(it => !it.name.startsWith(origin))";
    assert_eq!(browser.eval(outside), json!([]));
    assert_eq!(browser.post("/se/log", json!({"type": "browser"})), json!([]));
    assert_eq!(browser.eval("window.firstLoad"), true);
    assert_eq!(send(cloud.anonymously(Method::POST, "/")).unwrap().0, 405);
    drop(service);
    browser.comes_to_show("stopped updating");
}

#[test]
#[ignore = "needs Chromium"]
fn the_page_shows_what_outlives_a_destroy_and_keeps_an_operators_place() {
    let cloud = Cloud::embedded();
    let shell = cloud.with("KEELWAY_SKIP_TOKEN_CHECKS", "true").with("KEELWAY_STATE", "state");
    let (service, browser) = (cloud.serve_in(&shell), Browser::new(&cloud));
    let open = |path: &str| browser.open(&format!("{}{path}", cloud.env["KEELWAY_SERVICE_URL"]));
    browser.emulate(360, "light");
    open("/deployments");
    browser.comes_to_show("There is no page at this address");
    browser.eval("document.querySelector('main a').click()");
    browser.comes_to_show("keelway deploy keelway.yaml --state");

    let storage = json!({"buckets": [{"name": "acme-ml-kept"}], "volumes": [{"name": "home", "size": "1Ti"}]});
    let other = with(json!({"name": "zone", "project": "acme-pay", "cluster": {"mode": "none"}}));
    shell.json(&["deploy", cloud.write("other.json", other), "--yes"]);
    browser.comes_to_show("acme-pay/zone");
    browser.eval("document.querySelector('article h2 a').focus()");
    browser.eval("getSelection().selectAllChildren(document.activeElement)");
    shell.json(&["deploy", cloud.write("spec.json", with(json!({"storage": storage}))), "--yes"]);
    browser.comes_to_show("Billing now: 0.");
    let place = "[document.activeElement.innerText, getSelection().toString()]";
    assert_eq!(browser.eval(place), json!(["acme-pay/zone", "acme-pay/zone"]));

    cloud.fault(
        json!({"path": "/clusters/minimal$", "method": "DELETE", "status": 400, "times": 1000}),
    );
    shell.keelway(&["destroy", "minimal", "--yes"]).exits(1);
    browser.comes_to_show("destroy failed");
    assert_eq!(browser.eval("document.querySelector('.rows .pill').innerText"), "destroy failed");
    browser.comes_to_show("Not removed yet");
    cloud.calm();
    shell.json(&["retry", "minimal"]);
    browser.comes_to_show("keelway destroy acme-ml/minimal --delete-data --state");
    for words in ["Kept", "bucket/acme-ml-kept", "filestore/home", "Still billing"] {
        browser.comes_to_show(words);
    }
    browser.photograph("destroyed");

    let shown = |text: &str, phase: &str| {
        browser.eval(&format!(
            "(byId('text').value = '{text}', byId('phase').value = '{phase}', \
              byId('filter').dispatchEvent(new Event('input')), \
              [...document.querySelectorAll('.rows a')].filter(it => it.offsetParent).map(it => it.innerText))"
        ))
    };
    assert_eq!(shown("PAY", ""), json!(["acme-pay/zone"]));
    assert_eq!(shown("", "destroyed"), json!(["acme-ml/minimal"]));
    assert_eq!(shown("", ""), json!(["acme-ml/minimal", "acme-pay/zone"]));

    let record =
        std::fs::read_to_string(cloud.path("state/deployments/acme-pay/zone.json")).unwrap();
    let copies = Vec::from_iter((10..20).map(|number| format!("acme-pay/copy{number}")));
    for key in copies.iter().rev() {
        let renamed = record.replace(r#""name": "zone""#, &format!(r#""name": "{}""#, &key[9..]));
        cloud.write(&format!("state/deployments/{key}.json"), renamed);
    }
    browser.comes_to_show("acme-pay/copy10");
    let dozen =
        [&["acme-ml/minimal".to_owned()], &copies[..], &["acme-pay/zone".to_owned()]].concat();
    eventually("a dozen rows", || (shown("", "") == json!(dozen)).then_some(()));
    assert_eq!(shown("zone", "ready"), json!(["acme-pay/zone"]));
    shown("", "");

    let [folder, away] = ["state/deployments", "away"].map(|path| cloud.path(path));
    std::fs::rename(&folder, &away).unwrap();
    std::fs::write(&folder, "").unwrap();
    browser.comes_to_show("stopped updating");
    browser.comes_to_show("bucket/acme-ml-kept");
    std::fs::remove_file(&folder).unwrap();
    std::fs::rename(away, folder).unwrap();
    eventually("a fresh page", || (browser.eval("byId('stale').hidden") == true).then_some(()));

    assert_eq!(browser.eval("(scrollTo(0, 9999), scrollY > 100)"), true);
    drop(service);
    browser.comes_to_show("stopped updating");
    assert_eq!(browser.eval("byId('stale').getBoundingClientRect().top >= 0"), true);
}

fn ui(shell: &Shell, flags: &[&str]) -> (Running, String) {
    let ui = shell.start(&[&["ui", "--output", "json"], flags].concat());
    let said: Value = eventually("the page", || serde_json::from_str(&ui.stdout()).ok());
    (ui, text(&said["url"]).to_owned())
}

fn words(command: &[String]) -> Vec<&str> {
    command.iter().map(String::as_str).collect()
}

#[test]
#[ignore = "needs Chromium"]
fn the_page_says_when_nobody_drives_a_deploy_and_its_command_carries_on() {
    let cloud = Cloud::embedded();
    let ((_ui, url), browser) =
        (ui(&cloud.with("KEELWAY_STATE", "state"), &["--port", "0"]), Browser::new(&cloud));
    browser.open(&url);
    // GKE keeps trying for 45 seconds, in which nothing writes the record.
    let zone = "us-central1-a";
    cloud.fault(
        json!({"stockout": {"zone": zone, "machineType": "g2-standard-24", "retrySeconds": 4500}}),
    );
    let pool =
        json!({"name": "l4", "machineType": "g2-standard-24", "zones": [zone, "us-central1-b"]});
    let file = cloud.write("spec.json", with(json!({"nodePools": [pool]})));
    let deploy = cloud.start(&["deploy", file, "--yes", "--state", "state"]);
    browser.comes_to_show("a stockout");
    std::thread::sleep(std::time::Duration::from_secs(17));
    let (_, page) = crate::page::get(client([]).get(&url));
    assert!(page.contains("a stockout") && !page.contains("Nobody is driving"), "{page}");

    drop(deploy);
    browser.comes_to_show("Nobody is driving this");
    assert_eq!(
        browser.eval("document.querySelector('.rows .pill.failed').innerText"),
        "not driven"
    );
    browser.photograph("abandoned");
    let mut elsewhere = Shell::new();
    elsewhere.env.extend(cloud.env.clone());
    elsewhere.keelway(&words(&browser.command("retry"))).exits(0);
    browser.comes_to_show("deploy, ready");
    assert!(!text(&browser.eval("document.body.innerText")).contains("Nobody"));
    let idle = browser.eval("[...document.querySelectorAll('.idle')].map(row => [row.firstChild.innerText, row.querySelector('rect')])");
    assert!(idle.as_array().unwrap().contains(&json!(["ray", null])), "{idle}");
    assert!(!idle.to_string().contains("node-pools"), "{idle}");
}

#[test]
#[ignore = "needs Chromium"]
fn the_page_shows_teams_use_waiting_jobs_history_price_and_drift() {
    let cloud = Cloud::embedded();
    let shell =
        cloud.with("KEELWAY_SKIP_TOKEN_CHECKS", "true").with("KEELWAY_DRIFT_INTERVAL", "2s");
    let (_service, browser) = (cloud.serve_in(&shell), Browser::new(&cloud));
    browser.emulate(1000, "light");
    browser.open(&format!("{}/deployments/acme-ml/lab", cloud.env["KEELWAY_SERVICE_URL"]));
    let mut lab = spec("examples/teams.yaml");
    cloud.publish(json!({}), &lab);
    cloud.ended("lab", 1);
    browser.comes_to_show("0 of 6 GPUs in pool l4");
    browser.photograph("idle");
    lab["nodePools"][0]["nodes"]["max"] = json!(5);
    lab["manifests"] = json!([{"apiVersion": "v1", "kind": "Secret",
        "metadata": {"name": "hub", "namespace": "vision"}, "stringData": {"token": "hunter2"}}]);
    cloud.publish(json!({}), &lab);
    cloud.ended("lab", 2);

    for (job, nodes) in [("train", "4"), ("tune", "1")] {
        let flags =
            ["--team", "vision", "--job", job, "--nodes", nodes, "--env", "SANDBOX_SECONDS=100000"];
        cloud.keelway(&[&["run", "lab"], &flags[..], &["--", "true"]].concat()).exits(0);
        browser.comes_to_show("8 of 6 GPUs in pool l4, 2 borrowed");
    }
    browser.comes_to_show("tune is queued: it is number 1 in line; the quota is held by train");
    browser.comes_to_show("0 of 2 GPUs in pool l4");
    browser.comes_to_show("nodePools[cpu].nodes.max: 4 -> 5");
    assert!(!text(&browser.eval("document.body.textContent")).contains("hunter2"));
    browser.photograph("teams");

    browser.eval("document.querySelector('summary').click()");
    cloud.kube("lab").call(Method::DELETE, "/api/v1/namespaces/vision/secrets/hub", None);
    browser.comes_to_show("is missing");
    browser.comes_to_show("pool/l4, g2-standard-24: 0.00 to 8.");
    cloud.keelway(&words(&browser.command("drift"))).exits(3);

    cloud.fault(json!({"api": "kubernetes", "path": "", "status": 403, "times": 100_000}));
    browser.comes_to_show("The cluster could not be read");
    browser.comes_to_show("quota of 6 GPUs in pool l4");
    browser.emulate(360, "dark");
    assert_eq!(browser.eval("document.documentElement.scrollWidth <= innerWidth"), true);
}

#[test]
#[ignore = "needs Chromium"]
fn a_rehearsal_outlives_a_restart_of_its_page() {
    for signal in ["INT", "KILL"] {
        let shell = Shell::new();
        let browser = Browser::new(&shell);
        let flags = ["--sandbox", "--state", "state", "--port", "0"];
        let (mut first, url) = ui(&shell, &flags);
        browser.open(&url);
        shell.keelway(&words(&browser.command("init"))).exits(0);
        let command = browser.command("deploy");
        let mut deploy = shell.start(&words(&command));
        eventually("the cluster", || {
            deploy.stdout().contains("cluster/research: creating").then_some(())
        });
        first.signal(signal);
        first.wait();
        let (_second, url) = ui(&shell, &flags);
        deploy.wait().exits(1).says(&["has stopped", "run this command again"]);
        shell.keelway(&words(&command)).exits(0).says(&["is ready"]);
        browser.open(&url);
        browser.comes_to_show("deploy, ready");
    }
}
