//! A state in memory, and a replay that trusts the recorded flags.

use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;

use super::{audit_one, places, rows};
use crate::ledger::{Code, Slot};
use crate::testing::{Ledger, fixture, generated};
use crate::workload::{Settings, Workload};
use crate::{
    Engine, Error, FindingKind, Options, Outcome, StoreError, audit, query, replay,
    replay_in_memory,
};

/// With range queries, private data that expires, key policies and upgrades.
const RECORDINGS: [&str; 2] = ["codes-v2", "mixed-v2"];

fn peer_of(recording: &str) -> [PathBuf; 1] {
    [fixture(recording).join("peer")]
}

fn peers_commit_hash(recording: &str) -> Option<String> {
    rows(&fixture(recording).join("commit-hashes.tsv")).pop().map(|row| row[1].clone())
}

fn trusting() -> Options {
    Options { trust_recorded: true, ..Options::default() }
}

#[test]
fn in_memory_and_on_trust_a_replay_reaches_the_peers_codes_and_commit_hash() {
    let folder = TempDir::new().unwrap();
    let verdicts = Some(folder.path().join("verdicts.tsv"));
    let table = || fs::read_to_string(verdicts.as_ref().unwrap()).unwrap();
    for recording in RECORDINGS {
        let on_disk = Options { verdicts: verdicts.clone(), ..Options::default() };
        assert_eq!(audit_one(&peer_of(recording)[0], &on_disk).outcome(), Outcome::Clean);
        let audited = table();
        for engine in [Engine::Pipeline, Engine::Serial] {
            for (trust_recorded, outcome) in [(false, Outcome::Clean), (true, Outcome::Incomplete)]
            {
                let options = Options { engine, trust_recorded, ..on_disk.clone() };
                let report = &replay_in_memory(&peer_of(recording), &options).unwrap().channels[0];
                assert_eq!(report.commit_hash.map(hex::encode), peers_commit_hash(recording));
                assert_eq!(report.commit_hashes_compared, report.blocks - 1);
                assert_eq!(report.compared + report.assumed, report.transactions);
                assert_eq!((report.outcome(), table()), (outcome, audited.clone()));
            }
        }
    }
}

#[test]
fn memory_sheds_history_and_is_never_exceeded() {
    let mut settings = Settings::new(Workload::Ycsb);
    (settings.transactions, settings.keys, settings.lag) = (1500, 200, 0);
    settings.block.transactions = 5;
    let folder = Ledger::of(&generated(&settings)).save();
    let within = |memory_bytes| {
        let options = Options { memory_bytes, in_memory: true, ..Options::default() };
        audit(&[folder.path().into()], None, &options)
    };
    // The history is over 2 MB, the live keys are 200 KB, and the state has half of the budget.
    let expected = audit_one(folder.path(), &Options::default()).commit_hash;
    assert_eq!(within(2 << 20).unwrap().channels[0].commit_hash, expected);
    assert!(matches!(within(512 << 10), Err(Error::Store(StoreError::OutOfMemory { .. }))));
}

#[test]
fn the_mark_of_trust_stays_until_an_audit_replaces_the_channel() {
    let (source, store) = (peer_of("codes-v2"), TempDir::new().unwrap());
    let up_to = |through, options| {
        let options = Options { through: Some(through), ..options };
        replay(&source, store.path(), &options).unwrap().channels.remove(0)
    };
    let stored = || query::Ledger::open(&[store.path().into()], &Options::default()).unwrap();
    assert_eq!(up_to(30, Options::default()).outcome(), Outcome::Clean);
    up_to(50, trusting());
    for report in [&up_to(84, Options::default()), stored().report()] {
        assert_eq!((report.outcome(), report.trusted_from), (Outcome::Incomplete, Some(31)));
        assert!(report.unchecked[0].contains("--trust-recorded is no audit"), "{report:#?}");
    }
    assert!(matches!(audit(&source, Some(store.path()), &trusting()), Err(Error::CannotTrust(_))));
    audit(&source, Some(store.path()), &Options::default()).unwrap();
    assert_eq!(
        (stored().report().outcome(), stored().report().trusted_from),
        (Outcome::Clean, None)
    );
}

#[test]
fn on_trust_a_flipped_flag_and_an_edited_transaction_are_still_found() {
    const BLOCK: usize = 20;
    let sound = Ledger::read(&peer_of("mixed-v2")[0]);
    let findings = |ledger: &Ledger| {
        let report = replay_in_memory(&[ledger.save().path().into()], &trusting()).unwrap();
        places(&report.channels[0]).into_iter().map(|(kind, block, _)| (kind, block)).next()
    };
    let mut flipped = sound.clone();
    let flags = flipped.blocks[BLOCK].slot(Slot::Flags);
    *flags.iter_mut().find(|flag| **flag == Code::VALID.0).unwrap() = Code::MVCC_READ_CONFLICT.0;
    assert_eq!(findings(&flipped), Some((FindingKind::CommitHash, BLOCK as u64)));
    let mut edited = sound;
    *edited.blocks[BLOCK].envelopes[0].last_mut().unwrap() ^= 1;
    assert_eq!(findings(&edited), Some((FindingKind::DataHash, BLOCK as u64)));
}

#[test]
fn blocks_with_no_flags_to_trust_are_judged() {
    let folder = Ledger::read(&peer_of("codes-v2")[0]).without_flags().save();
    let report = &replay_in_memory(&[folder.path().into()], &trusting()).unwrap().channels[0];
    assert_eq!(report.commit_hash.map(hex::encode), peers_commit_hash("codes-v2"));
    assert_eq!((report.outcome(), report.trusted_from), (Outcome::Clean, None));
    assert!(matches!(&report.warnings[..], [only] if only.contains("no flags to trust")));
}
