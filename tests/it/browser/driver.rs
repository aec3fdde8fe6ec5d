//! Headless Chromium, through WebDriver.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::harness::{Running, Shell, client, eventually, part, send, text};

pub struct Browser {
    session: String,
    _driver: Running,
}

impl Browser {
    pub fn new(shell: &Shell) -> Self {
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
    pub fn post(&self, path: &str, body: Value) -> Value {
        let (status, reply) =
            send(client([]).post(format!("{}{path}", self.session)).json(&body)).unwrap();
        assert_eq!(status, 200, "{reply}");
        reply["value"].clone()
    }

    #[track_caller]
    pub fn eval(&self, expression: &str) -> Value {
        self.post("/execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    pub fn open(&self, url: &str) {
        self.post("/url", json!({"url": url}));
    }

    /// The first command on the page that starts with `start`, as a reader would copy it.
    pub fn command(&self, start: &str) -> Vec<String> {
        let all = "[...document.querySelectorAll('code')].map(code => code.textContent)";
        let found = self.eval(&format!("{all}.find(line => line.startsWith('keelway {start}'))"));
        text(&found).split_whitespace().skip(1).map(str::to_owned).collect()
    }

    fn devtools(&self, command: &str, params: Value) -> Value {
        self.post("/goog/cdp/execute", json!({"cmd": command, "params": params}))
    }

    pub fn emulate(&self, width: u32, scheme: &str) {
        let screen =
            json!({"width": width, "height": 700, "deviceScaleFactor": 1, "mobile": false});
        self.devtools("Emulation.setDeviceMetricsOverride", screen);
        self.devtools(
            "Emulation.setEmulatedMedia",
            json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}),
        );
    }

    #[track_caller]
    pub fn comes_to_show(&self, words: &str) {
        eventually(words, || {
            text(&self.eval("document.body.innerText")).contains(words).then_some(())
        });
    }

    /// Only if KEELWAY_TEST_SCREENSHOTS names a folder.
    pub fn photograph(&self, name: &str) {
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
