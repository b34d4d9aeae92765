//! `fabreplay generate`, and what `replay` and `audit` make of its output.

use std::fs;
use std::path::Path;

use assert_cmd::Command;
use serde_json::Value;
use tempfile::{TempDir, tempdir};

use crate::support::{PROGRAM, json_of, text_of};

fn fabreplay(folder: &Path, line: &str) -> Command {
    let mut command = Command::new(PROGRAM);
    command.current_dir(folder).args(line.split_whitespace());
    command
}

/// A scratch folder with a generated `ledger` in it.
fn generated(flags: &str) -> TempDir {
    let scratch = tempdir().unwrap();
    fabreplay(scratch.path(), &format!("generate {flags} --out ledger")).assert().success();
    scratch
}

fn channel(command: &mut Command) -> Value {
    json_of(command, 0)["channels"][0].take()
}

/// Each last commit hash is the one that Fabric 2.5.16 and 3.1.5 reached on the stream. If the
/// generator is changed on purpose, `just differential 1..3 --transactions 1500` prints new ones.
#[test]
fn both_engines_agree_with_real_peers_on_mixed_streams() {
    for (flags, commit_hash) in [
        (
            "--seed 1 --lag 0 --organisations 2 --block-transactions 10 --keys 12",
            "892b16e6a07760c5b932b347ed2ba30d213bdf37da242d3ba53ebe3748ddad60",
        ),
        (
            "--seed 2 --lag 1 --organisations 4 --block-transactions 100 --keys 24",
            "5cf008ee8410f567c5c79ec211c6894a388165a1e80c4db45b8ec785163252a1",
        ),
        (
            "--seed 3 --lag 0 --organisations 3 --block-transactions 5 --keys 96",
            "2fd1d618828e2b45df706886c06bb0752a3712b547ce85c05a03bfc1f68cdbac",
        ),
    ] {
        let scratch = generated(&format!("mixed --transactions 1500 {flags}"));
        let verdicts = ["serial", "pipeline"].map(|engine| {
            let line = format!("audit ledger --engine {engine} --threads 4 --verdicts {engine}");
            let channel = channel(&mut fabreplay(scratch.path(), &line));
            assert_eq!(channel["commit_hash"], commit_hash, "{engine}, {flags}");
            assert!(channel["codes"].as_object().unwrap().len() >= 12);
            fs::read(scratch.path().join(engine)).unwrap()
        });
        assert!(verdicts[0] == verdicts[1], "{flags}");
    }
}

/// Each case is a real peer's ledger that `just differential` cut down from a disagreement.
/// For `mixed-0`, one was planted to try the tool: a phantom reported as a stale read.
#[test]
fn no_difference_returns() {
    let cases = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/differences");
    for case in fs::read_dir(cases).unwrap() {
        for engine in ["serial", "pipeline"] {
            let line = format!("audit . --engine {engine}");
            let channel = channel(&mut fabreplay(&case.as_ref().unwrap().path(), &line));
            assert_eq!(channel["compared"], channel["transactions"]);
        }
    }
}

#[test]
fn the_stream_is_the_block_file_and_replay_reads_it() {
    let flags = "smallbank --transactions 150 --seed 7";
    let scratch = generated(flags);
    let run = fabreplay(scratch.path(), &format!("generate {flags} --out -")).assert().success();
    let stream = run.get_output().stdout.clone();
    assert!(stream == fs::read(scratch.path().join("ledger/blockfile_000000")).unwrap());

    let mut replay = fabreplay(scratch.path(), "replay - --store store");
    let channel = channel(replay.write_stdin(stream));
    // With the genesis block and eight definitions.
    assert_eq!(channel["transactions"], 159);
    let summary = String::from_utf8_lossy(&run.get_output().stderr);
    assert!(summary.contains(channel["last_block_hash"].as_str().unwrap()), "{summary}");
}

#[test]
fn the_command_knows_fabcoins_plugin() {
    let scratch = generated("fabcoin --plugin --transactions 60 --block-transactions 5");
    let channel = channel(&mut fabreplay(scratch.path(), "audit ledger"));
    assert_eq!(channel["codes"], serde_json::json!({"VALID": 63}));
    assert_eq!(channel["assumed"], 0);
}

#[test]
fn defaults_give_way_to_the_flags_that_are_given() {
    generated("mixed --transactions 50 --organisations 1 --chaincode-count 1");
    generated("ycsb --transactions 5 --load 3,1 --block-timeout 1.5ms --block-bytes 8KiB");
}

#[test]
fn an_impossible_request_names_the_flag_and_writes_nothing() {
    let scratch = tempdir().unwrap();
    for (flags, message) in [
        ("transfer --cross 0.5", "--cross must be 0 unless the chaincode count is 2 or more"),
        ("ycsb --cross -1", "--cross must be from 0 to 1, not -1"),
        ("ycsb --chaincode-count 3 --load 1,2", "--load has 2 weights for 3 chaincodes"),
        ("ycsb --organisations 2 --endorsements 3", "--endorsements must be from 1 to the 2 org"),
        ("ycsb --block-bytes 1G", "--block-bytes must be from 1 to "),
        ("ycsb --block-timeout 2", "write a number and a unit"),
        ("ycsb --random-keys", "--random-keys does not apply to ycsb"),
        ("tpcc", "possible values: smallbank, ycsb"),
    ] {
        let text = text_of(&mut fabreplay(scratch.path(), &format!("generate {flags} --out x")), 2);
        assert!(text.contains(message), "{text}");
    }
    assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 0);
}

#[test]
fn an_existing_ledger_is_left_alone() {
    let scratch = generated("transfer --transactions 1");
    let read = || fs::read(scratch.path().join("ledger/blockfile_000000")).unwrap();
    let before = read();
    fabreplay(scratch.path(), "generate ycsb --out ledger").assert().code(2);
    assert!(read() == before);
}
