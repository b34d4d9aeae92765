//! `kill -9` may come at any moment.

use std::process::{Command, Stdio};
use std::thread;
use std::time::Instant;

use tempfile::TempDir;

use crate::support::{PROGRAM, block_file, fabreplay, json_of, last_hashes, saved};

const ROUNDS: u32 = 24;

/// The kills are spread over the time of a whole run. Every other store already holds some blocks,
/// and each is hit twice, so that recovery is interrupted too.
#[test]
fn a_second_run_ends_with_the_peers_commit_hash() {
    let (_folder, source) = saved(&block_file("mixed-v2", "mixed"));
    let replay = |store: &TempDir, through: &str| {
        let mut command =
            fabreplay(&["replay", "--memory=136M", "--threads=2", "--through", through]);
        json_of(command.arg(&source).arg("--store").arg(store.path()), 0)
    };
    let start = Instant::now();
    replay(&TempDir::new().unwrap(), "104");
    let whole_run = start.elapsed();

    let mut interrupted = 0;
    for round in 0..ROUNDS {
        let store = TempDir::new().unwrap();
        if round % 2 == 1 {
            replay(&store, "30");
        }
        for share in [round, ROUNDS - round] {
            let mut command = Command::new(PROGRAM);
            command
                .args(["replay", "--memory=136M", "--threads=2"])
                .arg(&source)
                .arg("--store")
                .arg(store.path());
            let mut child = command.stdout(Stdio::null()).spawn().unwrap();
            thread::sleep(whole_run * share / ROUNDS);
            child.kill().unwrap();
            let status = child.wait().unwrap();
            assert!(status.success() || status.code().is_none(), "round {round}: {status}");
            interrupted += u32::from(!status.success());
        }
        let report = &replay(&store, "104")["channels"][0];
        assert_eq!(report["commit_hash"], last_hashes("mixed-v2").0, "round {round}");
        assert_eq!((&report["transactions"], &report["compared"]), (&2572.into(), &2572.into()));
    }
    assert!(interrupted > 0);
}
