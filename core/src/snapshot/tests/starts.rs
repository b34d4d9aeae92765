//! Replays and audits that start from a snapshot.

use super::*;
use crate::testing::{self, fixture};
use crate::{Engine, FindingKind, Outcome, Pin, SnapshotError, parse_hash, replay};

const JOINED: &str = "from-snapshot-v2/peer";
const SNAPSHOT: &str = "from-snapshot-v2/snapshots/45";

fn recorded_hash() -> crate::Hash {
    let file = fs::read(fixture(SNAPSHOT).join("_snapshot_additional_metadata.json")).unwrap();
    let file: serde_json::Value = serde_json::from_slice(&file).unwrap();
    parse_hash(file["snapshot_hash"].as_str().unwrap()).unwrap()
}

fn places(report: &ChannelReport) -> Vec<(FindingKind, u64)> {
    report.findings.iter().map(|finding| (finding.kind, finding.block)).collect()
}

#[test]
fn a_joined_peer_audits_clean_and_gives_its_later_snapshots() {
    for engine in [Engine::Pipeline, Engine::Serial] {
        let store = TempDir::new().unwrap();
        let expect_snapshot = Some(recorded_hash());
        let options = Options { engine, expect_snapshot, ..starting_from(fixture(SNAPSHOT)) };
        let report = audit(&[fixture(JOINED)], Some(store.path()), &options).unwrap();
        let report = &report.channels[0];
        assert_eq!(report.outcome(), Outcome::Clean, "{report:#?}");
        assert_eq!((report.compared, report.commit_hashes_compared), (134, 39));
        assert!(report.snapshot.is_some_and(|start| start.is_pinned && start.block == 45));
        let ledger = open(store.path(), &Options::default());
        assert_eq!(assert_reproduces(&ledger, &fixture("from-snapshot-v2/snapshots")), 3);
    }
}

/// Expiry, repeated ids and the history of collections all have to cross the start.
#[test]
fn a_start_at_any_block_leads_to_the_same_end() {
    for (name, last, step) in [("mixed-v2", 104, 17), ("legacy-v1", 196, 61), ("codes-v2", 84, 9)] {
        let source = testing::Ledger::read(&fixture(name).join("peer")).save();
        let whole = open(source.path(), &Options::default());
        let expected = files_in(&fixture(name).join(format!("snapshots/{last}")));
        for at in (0..last).step_by(step) {
            let snapshot = exported(&whole, at).unwrap().0;
            let ledger = open(source.path(), &starting_from(snapshot.path()));
            let report = ledger.report();
            assert_eq!(
                (report.outcome(), report.blocks),
                (Outcome::Clean, last - at),
                "{report:?}"
            );
            assert!(files_in(exported(&ledger, last).unwrap().0.path()) == expected, "{name} {at}");
        }
    }
}

#[test]
fn a_wrong_pin_is_a_finding_and_a_replay_stores_nothing() {
    let options = Options { expect_snapshot: Some([7; 32]), ..starting_from(fixture(SNAPSHOT)) };
    let report = audit_one(&fixture(JOINED), &options);
    assert_eq!((places(&report), report.blocks), (vec![(FindingKind::Pin, 45)], 39));

    let store = TempDir::new().unwrap();
    let report = replay(&[fixture(JOINED)], store.path(), &options).unwrap().channels.remove(0);
    assert_eq!((places(&report), report.blocks), (vec![(FindingKind::Pin, 45)], 0));
    let stored = Ledger::open(&[store.path().into()], &Options::default());
    assert!(matches!(stored, Err(Error::NoJudgedBlock { .. })));

    let no_snapshot = Options { from_snapshot: None, ..options };
    assert_eq!(places(&audit_one(&fixture(JOINED), &no_snapshot)), [(FindingKind::Pin, 0)]);
}

#[test]
fn a_store_remembers_its_snapshot() {
    let store = TempDir::new().unwrap();
    let run = |options| replay(&[fixture(JOINED)], store.path(), &options);
    run(Options { through: Some(50), ..starting_from(fixture(SNAPSHOT)) }).unwrap();
    run(Options { through: Some(60), ..starting_from(fixture(SNAPSHOT)) }).unwrap();
    let other = run(starting_from(fixture("from-snapshot-v2/snapshots/79")));
    assert!(matches!(other, Err(Error::Snapshot(SnapshotError::OtherStart { .. }))));

    let report = run(Options { expect_snapshot: Some(recorded_hash()), ..Options::default() });
    let report = report.unwrap().channels.remove(0);
    assert_eq!((report.outcome(), report.resumed_after), (Outcome::Clean, Some(60)));
    assert!(report.snapshot.unwrap().is_pinned && report.transactions == 134);
}

#[test]
fn an_audit_from_a_snapshot_does_not_replace_a_store_with_more_history() {
    let store = TempDir::new().unwrap();
    replay(&[fixture("codes-v2/peer")], store.path(), &Options::default()).unwrap();
    let refused = audit(&[fixture(JOINED)], Some(store.path()), &starting_from(fixture(SNAPSHOT)));
    assert!(matches!(refused, Err(Error::Snapshot(SnapshotError::OtherStart { .. }))));
    assert_eq!(open(store.path(), &Options::default()).blocks(), 0..=84);
}

#[test]
fn an_audit_into_a_store_needs_the_stores_snapshot() {
    let store = TempDir::new().unwrap();
    let run = |options| audit(&[fixture(JOINED)], Some(store.path()), &options);
    run(Options { through: Some(50), ..starting_from(fixture(SNAPSHOT)) }).unwrap();
    let none = run(Options::default());
    assert!(matches!(none, Err(Error::Snapshot(SnapshotError::StartNeeded { block: 45, .. }))));
    let other = run(starting_from(fixture("from-snapshot-v2/snapshots/79")));
    assert!(matches!(other, Err(Error::Snapshot(SnapshotError::OtherStart { .. }))));
    assert_eq!(run(starting_from(fixture(SNAPSHOT))).unwrap().outcome(), Outcome::Clean);
    assert_eq!(open(store.path(), &Options::default()).blocks(), 45..=84);
}

/// A wrong snapshot, a wrong block, and a block that is not reached.
fn failing_pins() -> [Options; 3] {
    let (start, hash) = (starting_from(fixture(SNAPSHOT)), [7; 32]);
    let pinning = |block| Options { expect: vec![Pin { block, hash }], ..start.clone() };
    [Options { expect_snapshot: Some(hash), ..start.clone() }, pinning(60), pinning(99)]
}

#[test]
fn an_audit_that_fails_a_pin_replaces_no_store() {
    let store = TempDir::new().unwrap();
    let run = |options| audit(&[fixture(JOINED)], Some(store.path()), &options).unwrap().outcome();
    run(Options { through: Some(50), ..starting_from(fixture(SNAPSHOT)) });
    for options in failing_pins() {
        assert_eq!(run(options), Outcome::Findings);
        let ledger = open(store.path(), &Options::default());
        assert_eq!((ledger.blocks(), ledger.report().outcome()), (45..=50, Outcome::Clean));
    }
}

#[test]
fn a_store_that_was_filled_in_spite_of_a_wrong_pin_remembers_it() {
    for (options, block) in failing_pins().into_iter().zip([45, 60]) {
        let (source, store) = ([fixture(JOINED)], TempDir::new().unwrap());
        let expected = [(FindingKind::Pin, block)];
        let first = audit(&source, Some(store.path()), &options).unwrap();
        assert_eq!(places(&first.channels[0]), expected);
        for options in [&Options::default(), &options] {
            assert_eq!(
                places(&replay(&source, store.path(), options).unwrap().channels[0]),
                expected
            );
            assert_eq!(places(open(store.path(), options).report()), expected);
        }
        audit(&source, Some(store.path()), &starting_from(fixture(SNAPSHOT))).unwrap();
        assert_eq!(open(store.path(), &Options::default()).report().outcome(), Outcome::Clean);
    }
}

#[test]
fn blocks_with_no_commit_hashes_confirm_nothing_of_a_snapshot() {
    let says_so = |warnings: &[String]| warnings.iter().any(|w| w.contains("confirm nothing"));
    let (orderer, start) = (fixture("codes-v2/orderer"), starting_from(fixture(SNAPSHOT)));
    assert!(!says_so(&audit_one(&fixture(JOINED), &start).warnings));

    let store = TempDir::new().unwrap();
    let report = audit(std::slice::from_ref(&orderer), Some(store.path()), &start)
        .unwrap()
        .channels
        .remove(0);
    assert!(report.outcome() == Outcome::Clean && says_so(&report.warnings), "{report:?}");
    let ledger = open(store.path(), &Options::default());
    assert!(says_so(&exported(&ledger, 79).unwrap().1.warnings));
    assert!(says_so(&verified(&fixture("codes-v2/snapshots/79"), Some(store.path())).warnings));

    let mut forgery = Forgery::of(&fixture(SNAPSHOT));
    forgery.metadata.commit_hash = None;
    let (folder, old_peer) = (forgery.save(), without_commit_hashes(JOINED));
    let outcome = |blocks| audit_one(blocks, &starting_from(folder.path())).outcome();
    assert_eq!(
        [outcome(&orderer), outcome(old_peer.path())],
        [Outcome::Incomplete, Outcome::Clean]
    );
}

#[test]
fn a_snapshot_that_does_not_fit_the_blocks_is_never_clean() {
    let run = |blocks, change: fn(&mut Forgery)| {
        let mut forgery = Forgery::of(&fixture(SNAPSHOT));
        change(&mut forgery);
        places(&audit_one(&fixture(blocks), &starting_from(forgery.save().path())))
    };
    let other_chain = |f: &mut Forgery| f.metadata.last_block_hash[0] ^= 1;
    assert_eq!(run(JOINED, other_chain), [(FindingKind::PreviousHash, 46)]);
    assert_eq!(run("codes-v2/peer", other_chain), [(FindingKind::PreviousHash, 45)]);
    let other_commit_hash = |f: &mut Forgery| f.metadata.commit_hash = Some([1; 32]);
    assert_eq!(run(JOINED, other_commit_hash), [(FindingKind::CommitHash, 46)]);
    assert_eq!(run("codes-v2/peer", other_commit_hash), [(FindingKind::CommitHash, 45)]);
    let no_config = |f: &mut Forgery| f.rows(Part::PublicState)[0].record.value = vec![1];
    assert_eq!(run(JOINED, no_config), [(FindingKind::DamagedFile, 45)]);

    let mut forgery = Forgery::of(&fixture(SNAPSHOT));
    forgery.metadata.commit_hash = None;
    let report = audit_one(&fixture(JOINED), &starting_from(forgery.save().path()));
    assert_eq!((report.outcome(), report.commit_hashes_compared), (Outcome::Incomplete, 38));

    let at_the_end = starting_from(fixture("codes-v2/snapshots/84"));
    assert_eq!(audit_one(&fixture(JOINED), &at_the_end).outcome(), Outcome::Incomplete);
    let too_early =
        audit(&[fixture(JOINED)], None, &starting_from(fixture("codes-v2/snapshots/14")));
    assert!(matches!(too_early, Err(Error::Snapshot(SnapshotError::BlocksMissing { .. }))));
}
