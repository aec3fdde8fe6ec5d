//! The status page of a running service, in headless Chromium.

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Cloud, Running, Shell, client, eventually, part, send, spec, text, with};

const MARKUP: &str = "<img src=x onerror=alert(1)><b>bold</b>";

struct Browser {
    session: String,
    _driver: Running,
}

impl Browser {
    fn new(shell: &Shell) -> Self {
        let driver = shell.start_program("chromedriver", &["--port=0"]);
        let started = regex::Regex::new(r"successfully on port (\d+)").unwrap();
        let port =
            eventually("chromedriver", || Some(started.captures(&driver.stdout())?[1].to_owned()));
        let args = [
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--disable-dev-shm-usage",
            "--disable-background-networking",
            "--disable-component-update",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ];
        let options = json!({"binary": part("KEELWAY_TEST_CHROMIUM"), "args": args});
        let wanted =
            json!({"goog:chromeOptions": options, "goog:loggingPrefs": {"browser": "SEVERE"}});
        let mut this =
            Self { session: format!("http://127.0.0.1:{port}/session"), _driver: driver };
        let made = this.post("", json!({"capabilities": {"alwaysMatch": wanted}}));
        this.session = format!("{}/{}", this.session, text(&made["sessionId"]));
        this
    }

    #[track_caller]
    fn post(&self, path: &str, body: Value) -> Value {
        let (status, reply) =
            send(client([]).post(format!("{}{path}", self.session)).json(&body)).unwrap();
        assert_eq!(status, 200, "{reply}");
        reply["value"].clone()
    }

    #[track_caller]
    fn eval(&self, expression: &str) -> Value {
        self.post("/execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    fn devtools(&self, command: &str, params: Value) -> Value {
        self.post("/goog/cdp/execute", json!({"cmd": command, "params": params}))
    }

    fn emulate(&self, width: u32, scheme: &str) {
        let screen =
            json!({"width": width, "height": 700, "deviceScaleFactor": 1, "mobile": false});
        self.devtools("Emulation.setDeviceMetricsOverride", screen);
        self.devtools(
            "Emulation.setEmulatedMedia",
            json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}),
        );
    }

    #[track_caller]
    fn comes_to_show(&self, words: &str) {
        eventually(words, || {
            text(&self.eval("document.body.innerText")).contains(words).then_some(())
        });
    }

    /// Only if KEELWAY_TEST_SCREENSHOTS names a folder.
    fn photograph(&self, name: &str) {
        let Some(folder) = std::env::var_os("KEELWAY_TEST_SCREENSHOTS") else { return };
        let size = self.eval("[innerWidth, document.documentElement.scrollHeight]");
        let clip = json!({"x": 0, "y": 0, "width": size[0], "height": size[1], "scale": 1});
        let shot = self.devtools(
            "Page.captureScreenshot",
            json!({"captureBeyondViewport": true, "clip": clip}),
        );
        let file = std::path::Path::new(&folder).join(format!("{name}.png"));
        std::fs::write(file, BASE64_STANDARD.decode(text(&shot["data"])).unwrap()).unwrap();
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        send(client([]).delete(&self.session));
    }
}

#[test]
#[ignore = "needs Chromium"]
fn the_page_follows_deployments_by_itself_and_users_text_stays_text() {
    let cloud = Cloud::with_flags(&["--speed", "40"]);
    let shell = cloud.with("KEELWAY_SKIP_TOKEN_CHECKS", "true").with("KEELWAY_STATE", "state");
    let (service, browser) = (cloud.serve_in(&shell), Browser::new(&cloud));
    browser.emulate(1000, "light");
    browser.post("/url", json!({"url": cloud.env["KEELWAY_SERVICE_URL"]}));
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
    let open = |path: &str| {
        browser.post("/url", json!({"url": format!("{}{path}", cloud.env["KEELWAY_SERVICE_URL"])}))
    };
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
