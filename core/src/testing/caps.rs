//! Runs a test in a process of its own, which the system ends if it takes too much.

use std::process::Command;
use std::{env, thread};

const IS_CAPPED: &str = "FABREPLAY_TEST_IS_CAPPED";

/// `body` must be all that the calling test does. The cap on time counts the CPU's, so that a busy
/// machine does not matter. It is there to stop work that explodes, and measures nothing.
pub(crate) fn under_caps(memory_mib: u64, cpu_seconds: u64, body: impl FnOnce()) {
    if env::var_os(IS_CAPPED).is_some() {
        return body();
    }
    let script =
        format!("ulimit -d {} && ulimit -t {cpu_seconds} && exec \"$@\"", memory_mib << 10);
    let output = Command::new("sh")
        .args(["-c", &script, "sh"])
        .arg(env::current_exe().unwrap())
        .args(["--exact", "--nocapture", thread::current().name().unwrap()])
        .env(IS_CAPPED, "1")
        .output()
        .unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    print!("{text}");
    assert!(output.status.success() && text.contains("1 passed"), "{}", output.status);
}
