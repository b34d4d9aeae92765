//! Runs a process, and reads what it used from Linux's `/proc`.

use std::fs;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use super::Result;

const MEMORY_POLL: Duration = Duration::from_millis(20);

#[derive(Clone, Copy)]
pub struct Usage {
    pub wall_seconds: f64,
    /// User and system, with those of the processes that it waited for.
    pub cpu_seconds: f64,
    /// The kernel's high-water mark of resident memory, as last seen before the process ended.
    #[allow(dead_code, reason = "not every benchmark reports it")]
    pub peak_mebibytes: f64,
}

/// Gives its standard output too. It must end with status 0.
pub fn measure(command: &mut Command) -> Result<(Vec<u8>, Usage)> {
    let (start, cpu_before) = (Instant::now(), cpu_of_children()?);
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let child = child.map_err(|error| format!("{command:?}: {error}"))?;
    let (id, (running, ended)) = (child.id(), mpsc::channel());
    let watcher = thread::spawn(move || peak_kibibytes(id, ended));
    let output = child.wait_with_output()?;
    let wall_seconds = start.elapsed().as_secs_f64();
    drop(running);
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        return Err(format!("{command:?} ended with {}: {said}", output.status).into());
    }
    let peak_mebibytes = watcher.join().map_err(|_| "the watcher failed")? / 1024.0;
    let cpu_seconds = cpu_of_children()? - cpu_before;
    Ok((output.stdout, Usage { wall_seconds, cpu_seconds, peak_mebibytes }))
}

fn peak_kibibytes(id: u32, ended: Receiver<()>) -> f64 {
    let read = || {
        let status = fs::read_to_string(format!("/proc/{id}/status")).ok()?;
        status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()
    };
    let mut peak = 0.0;
    while ended.recv_timeout(MEMORY_POLL) == Err(RecvTimeoutError::Timeout) {
        peak = read().unwrap_or(0.0_f64).max(peak);
    }
    peak
}

/// Of those that have been waited for: fields 16 and 17 of `stat`.
fn cpu_of_children() -> Result<f64> {
    let stat = fs::read_to_string("/proc/self/stat")?;
    let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
    let ticks = fields.skip(13).take(2).map(str::parse::<f64>);
    Ok(ticks.sum::<std::result::Result<f64, _>>()? / rustix::param::clock_ticks_per_second() as f64)
}
