//! A headless Chromium, by WebDriver.

use std::time::Instant;

use jobflow::millis;
use jobflow_tests::{CHROMIUM, PATIENCE};
use reqwest::Method;
use reqwest::blocking::Client;
use serde_json::{Value, json};

pub(super) const TAB: &str = "\u{e004}";
pub(super) const ENTER: &str = "\u{e007}";
pub(super) const ESCAPE: &str = "\u{e00c}";

/// The key under which WebDriver names an element.
const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";

/// It closes when it is dropped.
pub(super) struct Browser {
    client: Client,
    session: String,
}

impl Browser {
    pub(super) fn at(url: &str) -> Self {
        let mut flags = vec![
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--no-proxy-server",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--window-size=1400,1000",
        ];
        // Chromium does not start as root with its sandbox.
        flags.extend(
            rustix::process::geteuid()
                .is_root()
                .then_some("--no-sandbox"),
        );
        let client = Client::builder().no_proxy().timeout(PATIENCE);
        let mut browser = Browser {
            client: client.build().unwrap(),
            session: format!("{}/session", CHROMIUM.setting("url")),
        };
        let wishes = json!({
            "goog:chromeOptions": {"binary": CHROMIUM.setting("browser"), "args": flags},
            "goog:loggingPrefs": {"browser": "SEVERE"},
        });
        let opened = browser.post("", json!({"capabilities": {"alwaysMatch": wishes}}));
        browser.session += &format!("/{}", opened["sessionId"].as_str().unwrap());
        browser.open(url);
        browser
    }

    fn send(&self, method: Method, path: &str, body: Value) -> reqwest::Result<String> {
        let request = self
            .client
            .request(method, format!("{}{path}", self.session));
        request.body(body.to_string()).send()?.text()
    }

    #[track_caller]
    fn post(&self, path: &str, body: Value) -> Value {
        let answer = self.send(Method::POST, path, body).unwrap();
        let value = serde_json::from_str::<Value>(&answer).unwrap()["value"].take();
        assert!(
            value["stacktrace"].is_null(),
            "{path}: {}",
            value["message"]
        );
        value
    }

    pub(super) fn open(&self, url: &str) {
        self.post("/url", json!({"url": url}));
    }

    pub(super) fn resize(&self, width: u32) {
        let screen =
            json!({"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false});
        let command = json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": screen});
        self.post("/goog/cdp/execute", command);
    }

    /// The value of an expression, which may be a promise.
    #[track_caller]
    pub(super) fn eval(&self, expression: &str) -> Value {
        let script = format!("return ({expression})");
        self.post("/execute/sync", json!({"script": script, "args": []}))
    }

    /// Waits until an expression is neither `null` nor `false`, and gives its value.
    #[track_caller]
    pub(super) fn until(&self, expression: &str) -> Value {
        let deadline = Instant::now() + PATIENCE;
        loop {
            match self.eval(expression) {
                Value::Null | Value::Bool(false) => std::thread::sleep(millis(50)),
                value => return value,
            }
            if Instant::now() > deadline {
                let (page, errors) = (self.eval("document.body.innerText"), self.errors());
                panic!("never so: {expression}\nthe page says {page}\nerrors: {errors:#?}");
            }
        }
    }

    /// Waits for an element that matches and has this in its text, and gives all its text.
    #[track_caller]
    pub(super) fn sees(&self, selector: &str, text: &str) -> String {
        let found = self.until(&format!("{}?.textContent", finder(selector, text)));
        found.as_str().unwrap().to_owned()
    }

    pub(super) fn count(&self, selector: &str) -> u64 {
        let all = format!("document.querySelectorAll({}).length", json!(selector));
        self.eval(&all).as_u64().unwrap()
    }

    /// With the mouse.
    #[track_caller]
    pub(super) fn click(&self, selector: &str, text: &str) {
        self.post(&format!("{}/click", self.find(selector, text)), json!({}));
    }

    /// Gives an element the focus, and presses keys.
    #[track_caller]
    pub(super) fn press(&self, selector: &str, text: &str, keys: &str) {
        let element = self.find(selector, text);
        self.post(&format!("{element}/value"), json!({"text": keys}));
    }

    #[track_caller]
    fn find(&self, selector: &str, text: &str) -> String {
        let element = self.until(&finder(selector, text));
        format!("/element/{}", element[ELEMENT].as_str().unwrap())
    }

    /// What has gone wrong since it was last asked: exceptions, failed requests, breaches of the CSP.
    pub(super) fn errors(&self) -> Vec<Value> {
        serde_json::from_value(self.post("/se/log", json!({"type": "browser"}))).unwrap()
    }
}

fn finder(selector: &str, text: &str) -> String {
    let (selector, text) = (json!(selector), json!(text));
    format!(
        "[...document.querySelectorAll({selector})].find(it => it.textContent.includes({text}))"
    )
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.send(Method::DELETE, "", json!({}));
    }
}
