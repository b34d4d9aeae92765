//! A headless Chromium, driven through the DevTools protocol over a pair of pipes.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{env, fs, thread};

use rustix::process::{Pid, Signal, geteuid, kill_process_group};
use serde_json::{Value, json};
use tempfile::TempDir;

/// Only a browser that hangs takes this long.
const PATIENCE: Duration = Duration::from_secs(300);
const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync \
                     --disable-background-networking --disable-component-update \
                     --disable-dev-shm-usage --remote-debugging-pipe";

pub struct Browser {
    process: Child,
    messages: Receiver<Value>,
    calls: u64,
    session: Option<String>,
    /// What the page has announced since it was opened.
    events: Vec<Value>,
    profile: TempDir,
}

fn program() -> Option<PathBuf> {
    let on_path = |name| {
        env::split_paths(&env::var_os("PATH")?).map(|it| it.join(name)).find(|it| it.is_file())
    };
    let usual = || ["chromium", "chromium-browser", "google-chrome"].into_iter().find_map(on_path);
    env::var_os("FABREPLAY_BROWSER").map(PathBuf::from).or_else(usual)
}

impl Browser {
    /// `None` where there is no browser, except in CI.
    pub fn start() -> Option<Self> {
        let Some(program) = program() else {
            let need = "it needs Chromium, on the PATH or named by FABREPLAY_BROWSER";
            assert!(env::var("CI").as_deref() != Ok("true"), "CI may not skip this test: {need}");
            // The test runner would swallow `eprintln!` from a test that passes.
            let test = thread::current().name().unwrap_or("a test").to_owned();
            _ = writeln!(io::stderr(), "skipped {test}: {need}");
            return None;
        };
        let profile = TempDir::new().unwrap();
        // Chromium takes the protocol on descriptors 3 and 4, and will not run as root in its sandbox.
        let mut process = Command::new("sh")
            .args(["-c", r#"exec "$0" "$@" 3<&0 4>&1 0</dev/null 1>&2"#])
            .arg(program)
            .args(FLAGS.split(' ').chain(geteuid().is_root().then_some("--no-sandbox")))
            .arg(format!("--user-data-dir={}", profile.path().display()))
            .arg("about:blank")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(fs::File::create(profile.path().join("log")).unwrap())
            .process_group(0)
            .spawn()
            .unwrap();
        let (answers, (sender, messages)) = (process.stdout.take().unwrap(), mpsc::channel());
        thread::spawn(move || {
            let mut answers = BufReader::new(answers).split(0).map_while(Result::ok);
            answers.try_for_each(|bytes| sender.send(serde_json::from_slice(&bytes).ok()?).ok())
        });
        let mut browser =
            Self { process, messages, calls: 0, session: None, events: vec![], profile };
        let target = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let attach = json!({"targetId": target["targetId"], "flatten": true});
        browser.session =
            browser.call("Target.attachToTarget", attach)["sessionId"].as_str().map(Into::into);
        for domain in ["Page", "Network", "Log"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        Some(browser)
    }

    fn receive(&self) -> Value {
        self.messages.recv_timeout(PATIENCE).unwrap_or_else(|error| {
            let log = fs::read_to_string(self.profile.path().join("log")).unwrap_or_default();
            panic!("the browser does not answer ({error}):\n{log}")
        })
    }

    pub fn call(&mut self, method: &str, parameters: Value) -> Value {
        self.calls += 1;
        let mut call = json!({"id": self.calls, "method": method, "params": parameters});
        self.session.as_ref().inspect(|session| call["sessionId"] = json!(session));
        // If it has gone, the wait for its answer says why.
        _ = self.process.stdin.as_ref().unwrap().write_all(format!("{call}\0").as_bytes());
        loop {
            let mut message = self.receive();
            if message["id"] == self.calls {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].take();
            }
            self.events.push(message);
        }
    }

    pub fn open(&mut self, file: &Path) {
        self.call("Page.navigate", json!({"url": format!("file://{}", file.display())}));
        while self.evaluate("location.protocol + document.readyState") != "file:complete" {
            thread::sleep(Duration::from_millis(20));
        }
    }

    pub fn evaluate(&mut self, expression: &str) -> Value {
        let mut answer =
            self.call("Runtime.evaluate", json!({"expression": expression, "returnByValue": true}));
        assert!(answer["exceptionDetails"].is_null(), "{expression}: {answer}");
        answer["result"]["value"].take()
    }

    /// A property of each element that the selector finds.
    pub fn each(&mut self, selector: &str, property: &str) -> Vec<Value> {
        let all = format!("[...document.querySelectorAll('{selector}')].map(it => it.{property})");
        serde_json::from_value(self.evaluate(&all)).unwrap()
    }

    pub fn events(&self, method: &str) -> impl Iterator<Item = &Value> {
        self.events
            .iter()
            .filter(move |event| event["method"] == method)
            .map(|event| &event["params"])
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        _ = kill_process_group(Pid::from_child(&self.process), Signal::KILL);
        _ = self.process.wait();
    }
}
