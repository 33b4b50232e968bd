//! Headless Chromium, driven through chromedriver's WebDriver protocol. Both are found on `PATH`.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::support::*;

pub const BACKSPACE: &str = "\u{e003}";
pub const ENTER: &str = "\u{e007}";
pub const ESCAPE: &str = "\u{e00c}";
const TAB: &str = "\u{e004}";
/// Control-A, and then Control is let go.
const SELECT_ALL: &str = "\u{e009}a\u{e000}";
const ELEMENT_KEY: &str = "element-6066-11e4-a52e-4f735466cecf";

pub struct Browser {
    session: Client,
    driver: Child,
    folder: TempDir,
}

impl Browser {
    pub fn open(url: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let log = folder.path().join("log");
        let mut command = Command::new(on_path(&["chromedriver"]));
        command.arg("--port=0").env("TMPDIR", folder.path()).stdout(File::create(&log).unwrap());
        let mut browser =
            Self { session: Client::new(""), driver: command.spawn().unwrap(), folder };
        let driver = eventually("chromedriver to listen", || {
            let log = fs::read_to_string(&log).unwrap();
            let port = log.split_once("successfully on port ")?.1.split_once('.')?.0;
            Some(format!("http://127.0.0.1:{port}"))
        });
        let session = Client::new(&driver).post("/session", browser.capabilities()).ok();
        let id = session["value"]["sessionId"].as_str().unwrap();
        browser.session = Client::new(&format!("{driver}/session/{id}"));
        browser.go(url);
        browser
    }

    fn capabilities(&self) -> Value {
        let mut flags = vec![
            "--headless",
            "--window-size=1360,1000",
            "--disable-gpu",
            "--disable-quic",
            "--disable-dev-shm-usage",
            "--no-first-run",
            "--no-proxy-server",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ];
        let is_root = self.folder.path().metadata().unwrap().uid() == 0;
        flags.extend(is_root.then_some("--no-sandbox"));
        let binary = on_path(&["chromium", "chromium-browser", "google-chrome"]);
        json!({"capabilities": {"alwaysMatch": {
            "acceptInsecureCerts": true,
            "goog:chromeOptions": {"binary": binary, "args": flags},
            "goog:loggingPrefs": {"browser": "WARNING"},
        }}})
    }

    #[track_caller]
    pub fn go(&self, url: &str) {
        self.session.post("/url", json!({"url": url})).ok();
    }

    #[track_caller]
    pub fn reload(&self) {
        self.session.post("/refresh", json!({})).ok();
    }

    #[track_caller]
    pub fn back(&self) {
        self.session.post("/back", json!({})).ok();
    }

    #[track_caller]
    pub fn address(&self) -> String {
        self.session.get("/url").ok()["value"].as_str().unwrap().into()
    }

    /// The value of a JavaScript expression, in which `css` is the given selector.
    #[track_caller]
    pub fn evaluate(&self, expression: &str, css: &str) -> Value {
        let script = format!("const [css] = arguments; return {expression};");
        self.session.post("/execute/sync", json!({"script": script, "args": [css]})).ok()["value"]
            .take()
    }

    #[track_caller]
    pub fn count(&self, css: &str) -> u64 {
        self.evaluate("document.querySelectorAll(css).length", css).as_u64().unwrap()
    }

    /// The visible text of everything that matches, with each run of white space as one space.
    #[track_caller]
    pub fn text(&self, css: &str) -> String {
        let visible = "[...document.querySelectorAll(css)].filter((it) => it.checkVisibility())";
        let text = self.evaluate(&format!("{visible}.map((it) => it.innerText).join(' ')"), css);
        text.as_str().unwrap().split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// Whether all of it is on the screen, with nothing over it.
    #[track_caller]
    pub fn is_in_sight(&self, css: &str) -> bool {
        let check = "[document.querySelector(css)].every((it) => {
            const {left, right, top, bottom} = it.getBoundingClientRect();
            const at = (y) => document.elementFromPoint((left + right) / 2, y);
            return right <= innerWidth && [top + 1, bottom - 1].every((y) => it.contains(at(y)));
        })";
        self.evaluate(check, css) == true
    }

    #[track_caller]
    pub fn wait_for(&self, css: &str, wanted: &str) {
        let deadline = Instant::now() + PATIENCE;
        while !self.text(css).contains(wanted) {
            assert!(Instant::now() < deadline, "no {wanted:?} in {css}: {}", self.text("body"));
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    #[track_caller]
    pub fn wait_until_gone(&self, css: &str) {
        eventually(&format!("{css} to go"), || self.text(css).is_empty().then_some(()));
    }

    /// Clicks the link or button that has this text and is ready, in the topmost dialog if any.
    #[track_caller]
    pub fn click(&self, text: &str) {
        // A closed dialog is hidden at once, but stays in the document until its `close` handlers
        // have run. Meanwhile the page is not ready, so each attempt chooses the scope anew.
        let scope = "((//dialog[@open])[last()] | //body[not(dialog)])";
        let path = format!(
            "{scope}//*[self::a or self::button][.='{text}' or @aria-label='{text}']\
             [not(@aria-disabled='true')]"
        );
        self.act_on("xpath", &path, "click", &json!({}));
    }

    #[track_caller]
    pub fn click_on(&self, css: &str) {
        self.act_on("css selector", css, "click", &json!({}));
    }

    /// Both clicks go to one spot, with time between them for what is there to change.
    #[track_caller]
    pub fn double_click(&self, css: &str) {
        let element = self.evaluate("document.querySelector(css)", css);
        let [down, up] = ["pointerDown", "pointerUp"].map(|it| json!({"type": it, "button": 0}));
        let aim = json!({"type": "pointerMove", "origin": element, "x": 0, "y": 0});
        let steps = json!([aim, down, up, {"type": "pause", "duration": 150}, down, up]);
        self.perform("pointer", steps);
    }

    /// Types into whatever has the focus.
    #[track_caller]
    pub fn type_key(&self, key: &str) {
        self.perform(
            "key",
            json!(["keyDown", "keyUp"].map(|it| json!({"type": it, "value": key}))),
        );
    }

    /// Presses Tab until the control with this id, label or text has the focus, and types `keys`.
    #[track_caller]
    pub fn tab_to(&self, name: &str, keys: &str) {
        let is_there = "[document.activeElement].some((it) => it.ariaDisabled !== 'true' &&
            [it.id, it.ariaLabel, it.textContent].includes(css))";
        eventually(&format!("the focus to reach {name}"), || {
            self.type_key(TAB);
            (self.evaluate(is_there, name) == true).then_some(())
        });
        keys.chars().for_each(|key| self.type_key(&key.to_string()));
    }

    #[track_caller]
    fn perform(&self, device: &str, steps: Value) {
        let actions = json!([{"type": device, "id": device, "actions": steps}]);
        self.session.post("/actions", json!({"actions": actions})).ok();
    }

    /// Replaces what is in a field.
    #[track_caller]
    pub fn fill(&self, css: &str, keys: &str) {
        // Keys that come just as a dialog closes may be lost. The driver focuses a field anew only if it
        // does not seem to have the focus already.
        eventually(&format!("{css} to be empty"), || {
            self.evaluate("document.querySelector(css)?.blur()", css);
            self.press(css, &format!("{SELECT_ALL}{BACKSPACE}"));
            (self.evaluate("document.querySelector(css)?.value", css) == "").then_some(())
        });
        self.press(css, keys);
    }

    #[track_caller]
    pub fn press(&self, css: &str, keys: &str) {
        self.act_on("css selector", css, "value", &json!({"text": keys}));
    }

    #[track_caller]
    fn act_on(&self, using: &str, selector: &str, action: &str, body: &Value) {
        eventually(selector, || {
            let found = self.session.post("/element", json!({"using": using, "value": selector}));
            let element = found.json["value"][ELEMENT_KEY].as_str()?;
            let reply = self.session.post(&format!("/element/{element}/{action}"), body.clone());
            (reply.status == 200).then_some(())
        });
    }

    #[track_caller]
    pub fn set_size(&self, width: u32, height: u32) {
        let params =
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        let command = json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": params});
        self.session.post("/goog/cdp/execute", command).ok();
    }

    /// No script threw, and nothing broke the Content-Security-Policy.
    #[track_caller]
    pub fn assert_no_errors(&self) {
        let log = self.session.post("/se/log", json!({"type": "browser"})).ok();
        let entries = log["value"].as_array().unwrap().iter();
        let errors: Vec<_> = entries.filter(|entry| entry["source"] != "network").collect();
        assert!(errors.is_empty(), "{errors:#?}");
        self.wait_until_gone("#trouble");
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        drop(self.session.try_send("DELETE", "", b""));
        drop(self.driver.kill());
        drop(self.driver.wait());
    }
}

fn on_path(names: &[&str]) -> PathBuf {
    let folders: Vec<_> = std::env::split_paths(&std::env::var_os("PATH").unwrap()).collect();
    let mut paths = names.iter().flat_map(|name| folders.iter().map(move |it| it.join(name)));
    paths.find(|path| path.is_file()).unwrap_or_else(|| panic!("{} is not on PATH", names[0]))
}
