//! Ledgers that other people published. Their README gives the expected results.

use std::time::SystemTime;

use super::*;
use crate::inspect::{diff, overview};
use crate::ledger::Slot;
use crate::testing::shared;
use crate::{FindingKind, Outcome, audit};

#[test]
fn a_real_conflict_names_its_key_and_its_winner() {
    let Some(path) = shared("public-ledgers/conflicts-1.4") else { return };
    let Answer { summary, details } = explained(&open(&path), "3:1");
    assert!(
        summary.contains("Key \"A0001\"")
            && summary.contains("was read at 2:0 and overwritten by 3:0")
    );
    assert_eq!(
        text(&details, "conflict.key conflict.version_read conflict.winner.position"),
        "A0001 2:0 3:0"
    );
}

#[test]
fn a_flag_set_to_valid_is_the_one_finding_and_the_untouched_copy_is_right() {
    let Some(path) = shared("public-ledgers/conflicts-1.4") else { return };
    let mut doctored = Ledger::read(&path);
    doctored.blocks[6].slot(Slot::Flags)[1] = 0;
    let (doctored, options) = (doctored.save(), &Options::default());
    let findings = &audit(&[doctored.path().into()], None, options).unwrap().channels[0].findings;
    let places: Vec<_> = findings.iter().map(|it| (it.kind, it.block, it.tx)).collect();
    assert_eq!(places, [(FindingKind::Verdict, 6, Some(1))]);
    for (a, b, right) in [(&*path, doctored.path(), "A"), (doctored.path(), &*path, "B")] {
        let details = &diff(a, b, options).unwrap().channels[0].details;
        assert_eq!(text(details, "right difference.block difference.tx"), format!("{right} 6 1"));
    }
}

#[test]
fn a_lone_block_shows_its_key_and_that_the_winner_lies_outside() {
    let Some(path) = shared("public-ledgers/lone-conflict-block") else { return };
    let chain = open(&path);
    for index in 0..5 {
        let summary = explained(&chain, &format!("35:{index}")).summary;
        assert!(
            summary.contains("\"CAR11\"") && summary.contains("the winner lies outside the input"),
            "{summary}"
        );
    }
}

#[test]
fn real_peers_agree_with_their_orderers_and_a_changed_hash_is_wrong() {
    let Some(folder) = shared("public-ledgers") else { return };
    let compare =
        |a: &str, b: &str| diff(&folder.join(a), &folder.join(b), &Options::default()).unwrap();
    for name in ["native-solo-2.x", "restore-raft-2.x"] {
        assert_eq!(
            compare(&format!("{name}/peer"), &format!("{name}/orderer")).outcome,
            Outcome::Clean
        );
    }
    let details = &compare("bad-hash", "basic-2.4.7").channels[0].details;
    assert_eq!(text(details, "right difference.kind difference.block"), "B header 0");
}

#[test]
fn every_readable_ledger_can_be_shown() {
    let Some(folder) = shared("public-ledgers") else { return };
    let mut shown = 0;
    for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if !path.is_dir() || path.ends_with("text-mangled") || path.ends_with("mid-chain-load") {
            continue;
        }
        let paths = [path];
        for channel in overview(&paths, &Options::default(), false).unwrap().channels {
            let options =
                Options { channel: Some(text(&channel, "channel")), ..Options::default() };
            let chain = Chain::open(&paths, &options).unwrap();
            let last = format!("{}:0", text(&chain.block(None).unwrap(), "block"));
            let whole = format!(
                "{:?}",
                (
                    chain.transactions(&last[..].into()).unwrap(),
                    chain.configuration(None).ok(),
                    chain.definitions(None).unwrap()
                )
            );
            let is_mock = paths[0].ends_with("unit-test-1.1");
            assert!(
                is_mock || !whole.contains("undecodable") && !whole.contains("malformed"),
                "{paths:?}"
            );
            assert!(
                is_mock || !chain.certificates(None, SystemTime::now()).unwrap().is_empty(),
                "{paths:?}"
            );
            shown += 1;
        }
    }
    assert!(shown >= 25, "{shown}");
}
