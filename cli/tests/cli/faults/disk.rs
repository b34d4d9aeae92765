//! Whichever call to the disk a fault strikes, a job ends with a store that resumes, or no output.

use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Output};
use std::{env, fs};

use signal_hook::consts::{SIGINT, SIGKILL};

use super::power::Synced;
use super::site::{Job, Site, errors};
use crate::support::checkout;

/// How many calls of each job each fault strikes, if not the few that keep the tests quick.
const STRIKES: &str = "FABREPLAY_TEST_STRIKES";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Fault {
    Kill,
    Interrupt,
    FullDisk,
    FailedWrite,
    /// A kill, after which writes that were never synced are lost.
    PowerCut,
}

/// Gives how the job ended, and how many calls it had made.
fn strike(site: &Site, job: Job, fault: Fault, call: u64) -> (Output, u64) {
    site.set_up(job);
    site.empty("log");
    let synced = Synced::all_of(&site.path("work"), &site.path("log"));
    let name = match fault {
        Fault::Kill | Fault::PowerCut => "kill",
        Fault::Interrupt => "interrupt",
        Fault::FullDisk => "full",
        Fault::FailedWrite => "error",
    };
    let mut command = site.command(job.line());
    command.env("LD_PRELOAD", site.path("disk.so")).env("FAULT_LOG", site.path("log"));
    let output = command.env("FAULT", name).env("FAULT_AT", call.to_string()).output().unwrap();
    if fault == Fault::PowerCut {
        // After a whole run and at every third call, nothing survives by luck. Otherwise half does.
        let mut luck = fastrand::Rng::with_seed(call);
        let mut is_lucky = || !output.status.success() && !call.is_multiple_of(3) && luck.bool();
        synced.survivors(&site.path("work"), &site.path("left"), &mut is_lucky);
        site.empty("work");
        fs::rename(site.path("left"), site.path("work")).unwrap();
    }
    (output, fs::metadata(site.path("log/calls")).unwrap().len())
}

/// Tells whether the fault ended the job.
fn assert_survives(site: &Site, job: Job, fault: Fault, call: u64) -> bool {
    let (output, _) = strike(site, job, fault, call);
    let (status, said) = (output.status, errors(&output));
    let context = format!("{job:?}, {fault:?} at call {call}, {status}: {said}");
    let is_error =
        |cause| status.code() == Some(2) && said.contains(cause) && said.contains("hint");
    let is_clear = match fault {
        Fault::Kill | Fault::PowerCut => status.signal() == Some(SIGKILL),
        Fault::Interrupt => status.signal() == Some(SIGINT) && said.starts_with("interrupted: "),
        Fault::FullDisk => is_error("No space left on device"),
        Fault::FailedWrite => is_error("Input/output error"),
    };
    assert!((is_clear || status.success()) && !said.contains("panicked"), "{context}");
    if !matches!(fault, Fault::Kill | Fault::PowerCut) {
        assert!(site.litter().is_empty(), "{context}{:?}", site.litter());
    }
    if !status.success() && (job.fills_a_store() || !site.path("work/out").exists()) {
        let again = site.command(job.line()).output().unwrap();
        assert!(again.status.success(), "{context}\nthen: {}", errors(&again));
        assert!(site.litter().is_empty(), "{context}");
    }
    site.check_result(job).unwrap_or_else(|error| panic!("{context}\nthen: {error}"));
    !status.success()
}

fn strike_every_job(fault: Fault) {
    let strikes: u64 = env::var(STRIKES).map_or(3, |count| count.parse().unwrap());
    let site = Site::new();
    let mut compile = Command::new("cc");
    compile.args(["-shared", "-fPIC", "-o"]).arg(site.path("disk.so"));
    compile.arg(checkout().join("cli/tests/cli/faults/disk.c")).arg("-ldl");
    assert!(compile.status().unwrap().success());

    let mut rng = fastrand::Rng::with_seed(fault as u64);
    for job in Job::ALL {
        let (whole, calls) = strike(&site, job, fault, u32::MAX.into());
        assert!(whole.status.success(), "{job:?}: {}", errors(&whole));
        site.check_result(job).unwrap();
        // One call in each stretch of the run. With more stretches than calls some are struck again,
        // and meet other threads in other places.
        let calls_struck =
            (0..strikes).map(|index| 1 + (index * calls + rng.u64(..calls)) / strikes);
        let ended = calls_struck.filter(|&call| assert_survives(&site, job, fault, call)).count();
        println!("{fault:?}, {job:?}: {calls} calls, {strikes} strikes, {ended} ended the run");
        assert!(ended > 0);
    }
}

#[test]
fn a_kill_is_survived() {
    strike_every_job(Fault::Kill);
}

#[test]
fn ctrl_c_is_survived() {
    strike_every_job(Fault::Interrupt);
}

#[test]
fn a_full_disk_is_survived() {
    strike_every_job(Fault::FullDisk);
}

#[test]
fn a_failed_write_is_survived() {
    strike_every_job(Fault::FailedWrite);
}

#[test]
fn a_power_cut_is_survived() {
    strike_every_job(Fault::PowerCut);
}
