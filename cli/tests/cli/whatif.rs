//! `fabreplay whatif`, and the flags of `generate` that it predicts.

use std::fs;
use std::path::Path;

use assert_cmd::Command;
use tempfile::tempdir;

use crate::support::{checkout, fabreplay, json_of, text_of};

const HOT: &str = "hot-keys --transactions 600 --keys 3000 --block-transactions 50";

fn within(folder: &Path, line: &str) -> Command {
    let mut command = fabreplay(&Vec::from_iter(line.split(' ')));
    command.current_dir(folder);
    command
}

#[test]
fn a_store_alone_predicts_what_generate_then_gets() {
    let scratch = tempdir().unwrap();
    let run = |line: &str| within(scratch.path(), line);
    text_of(&mut run(&format!("generate {HOT} --out plain")), 0);
    text_of(&mut run("replay plain --store store"), 0);
    fs::remove_dir_all(scratch.path().join("plain")).unwrap();
    let line = "whatif store --block-transactions 20,80 --block-bytes 64KiB --block-timeout 10ms";
    insta::assert_snapshot!(text_of(&mut run(line), 0));

    let forecast = json_of(&mut run(line), 0);
    let predictions = forecast["predictions"].as_array().unwrap();
    let rough: Vec<_> = predictions.iter().filter(|it| it["rough"] == true).collect();
    assert!(matches!(rough[..], [only] if only["block_timeout_seconds"] == 0.01));
    let both = &predictions[2];
    assert!(both["order"] == "reorder" && both["early_abort"] == true);
    let summary =
        text_of(&mut run(&format!("generate {HOT} --order reorder --early-abort --out b")), 0);
    assert!(summary.contains("in simulation") && summary.contains("of the 602 submitted"));
    let audit = json_of(&mut run("audit b"), 0)["channels"][0].take();
    assert_eq!(audit["codes"]["VALID"], audit["transactions"]);
    let real = audit["transactions"].as_f64().unwrap() / 602.0;
    assert!((both["valid_share"].as_f64().unwrap() - real).abs() < 0.05, "{both} {real}");
}

#[test]
fn it_says_when_there_is_nothing_to_gain() {
    let scratch = tempdir().unwrap();
    for (flags, sentence) in [
        ("agreement", "No gain from any setting: no transaction was lost"),
        ("transfer --keys 2", "No gain from reordering."),
        ("ycsb --keys 16 --lag 0", "No read shows how long a commit takes"),
    ] {
        let name = &flags[..4];
        let line = format!("generate {flags} --transactions 30 --out {name}");
        text_of(&mut within(scratch.path(), &line), 0);
        let text = text_of(&mut within(scratch.path(), &format!("whatif {name}")), 0);
        assert!(text.contains(sentence) && text.contains("holds no arrival times"), "{text}");
    }
}

#[test]
fn what_cannot_be_answered_is_refused_with_the_cause() {
    let scratch = tempdir().unwrap();
    text_of(&mut within(scratch.path(), "generate ycsb --transactions 9 --out ledger"), 0);
    text_of(&mut within(scratch.path(), "replay ledger --chaincodes ycsb0 --store sparse"), 0);
    for (arguments, message) in [
        ("sparse", "needs a full peer's"),
        ("ledger --from 2 --through 1", "--from 2 lies after --through 1"),
        ("ledger --from 9", "block 9"),
        ("ledger --block-transactions 10,0", "0 is not in 1.."),
        ("ledger --block-bytes 0", "from one byte to 100MiB"),
        ("ledger --block-timeout 0s", "from a millisecond to a day"),
        ("ledger --order random", "possible values: arrival, reorder"),
    ] {
        let text = text_of(&mut within(scratch.path(), &format!("whatif {arguments}")), 2);
        assert!(text.contains(message), "{text}");
    }
}

#[test]
fn a_ledger_that_starts_from_a_snapshot_has_its_limits_and_its_verdicts() {
    let snapshots = checkout().join("fixtures/two-channels/snapshots/assets/4");
    let from_genesis = "whatif fixtures/two-channels/peer --channel assets";
    let part = json_of(&mut within(checkout(), &format!("{from_genesis} --from 5")), 0);
    let joined = json_of(within(checkout(), from_genesis).arg("--from-snapshot").arg(snapshots), 0);
    for field in ["block_transactions", "block_timeout_seconds", "recorded", "modelled"] {
        assert_eq!(joined[field], part[field], "{field}");
    }
}

#[test]
fn a_tiny_gain_keeps_its_digits_and_is_not_advised() {
    let scratch = tempdir().unwrap();
    text_of(&mut within(scratch.path(), "generate smallbank --transactions 4000 --out bank"), 0);
    let line = "whatif bank --block-transactions 25 --block-timeout 5s";
    let text = text_of(&mut within(scratch.path(), line), 0);
    // Four of 4,009 transactions conflict, so any change is about a tenth of a point at most.
    assert!(text.contains(" +0.0") && text.contains(" -0.0"), "{text}");
    assert!(!text.contains("+0.0 ") && !text.contains("-0.0 "), "{text}");
    assert!(text.contains("Little gain from any MaxMessageCount"), "{text}");
    assert!(!text.contains("would win back"), "{text}");
}

#[test]
fn a_bft_channel_is_told_of_its_own_settings() {
    let line = "whatif fixtures/bft-v3/peer --block-bytes 8KiB --block-timeout 10ms";
    let text = text_of(&mut within(checkout(), line), 0);
    assert!(text.contains("AbsoluteMaxBytes") && text.contains("RequestBatchMaxInterval"));
    assert!(!text.contains("PreferredMaxBytes") && !text.contains("BatchTimeout"), "{text}");
}
