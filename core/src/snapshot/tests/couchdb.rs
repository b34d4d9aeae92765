//! A real peer on CouchDB.

use super::*;
use crate::testing::{self, fixture};
use crate::{Code, Engine, FindingKind, Outcome, StateDb, replay};

fn on_couchdb() -> Options {
    Options { state_db: Some(StateDb::CouchDb), ..Options::default() }
}

#[test]
fn it_audits_clean_and_its_snapshots_are_reproduced() {
    for engine in [Engine::Pipeline, Engine::Serial] {
        let ledger = open(&fixture("couchdb-v2/peer"), &Options { engine, ..on_couchdb() });
        let report = ledger.report();
        assert_eq!(report.outcome(), Outcome::Clean, "{report:#?}");
        assert_eq!((report.compared, report.commit_hashes_compared), (153, 25));
        assert_eq!(report.codes[&Code::INVALID_WRITESET], 16);
        assert_eq!(assert_reproduces(&ledger, &fixture("couchdb-v2/snapshots")), 4);
    }
}

#[test]
fn its_snapshots_verify_with_no_flag() {
    let outcome = |at, node| {
        let folder = fixture("couchdb-v2");
        verified(&folder.join(format!("snapshots/{at}")), Some(&folder.join(node))).outcome()
    };
    assert_eq!([10, 16, 19, 25].map(|at| outcome(at, "peer")), [Outcome::Clean; 4]);
    // From block 20 on, only a peer's own record says which commit hash it had.
    assert_eq!([19, 25].map(|at| outcome(at, "orderer")), [Outcome::Clean, Outcome::Incomplete]);
    let orderer = open(&fixture("couchdb-v2/orderer"), &on_couchdb());
    assert_eq!([19, 20].map(|at| exported(&orderer, at).unwrap().1.warnings.len()), [0, 1]);
}

#[test]
fn without_the_flag_the_findings_point_to_it() {
    let report = audit_one(&fixture("couchdb-v2/peer"), &Options::default());
    assert!(!report.findings.is_empty());
    assert!(
        report.findings.iter().all(|f| f.message.contains("--state-db couchdb")),
        "{report:#?}"
    );
}

#[test]
fn a_commit_hash_that_no_spelling_gives_is_still_a_finding() {
    let mut ledger = testing::Ledger::read(&fixture("couchdb-v2/peer"));
    ledger.blocks.truncate(25);
    *ledger.blocks[24].slot(Slot::CommitHash).last_mut().unwrap() ^= 1;
    let findings = audit_one(ledger.save().path(), &on_couchdb()).findings;
    let places: Vec<_> = findings.iter().map(|finding| (finding.kind, finding.block)).collect();
    assert_eq!(places, [(FindingKind::CommitHash, 24)]);
}

#[test]
fn a_snapshot_and_then_the_store_say_which_database_it_is() {
    let (store, source) = (TempDir::new().unwrap(), [fixture("couchdb-v2/peer")]);
    let first = Options { through: Some(11), ..starting_from(fixture("couchdb-v2/snapshots/10")) };
    replay(&source, store.path(), &first).unwrap();
    let other = Options { state_db: Some(StateDb::LevelDb), ..Options::default() };
    assert!(matches!(replay(&source, store.path(), &other), Err(Error::OtherStateDb { .. })));
    let report = replay(&source, store.path(), &Options::default()).unwrap().channels.remove(0);
    assert_eq!((report.outcome(), report.state_db), (Outcome::Clean, StateDb::CouchDb));
    let ledger = open(store.path(), &Options::default());
    assert_eq!(assert_reproduces(&ledger, &fixture("couchdb-v2/snapshots")), 4);
}

/// Block 22 writes values whose first spelling the peer hashes again in blocks 23 and 24.
#[test]
fn a_spelling_that_the_snapshot_has_lost_is_assumed() {
    let source = fixture("couchdb-v2/peer");
    let snapshot = exported(&open(&source, &on_couchdb()), 22).unwrap().0;
    let report = audit_one(&source, &starting_from(snapshot.path()));
    assert_eq!((report.outcome(), report.unchecked.len()), (Outcome::Incomplete, 2), "{report:#?}");
    assert_eq!((report.commit_hashes_compared, report.compared), (1, 4));
}

#[test]
fn an_audit_into_a_store_keeps_its_database() {
    let (store, source) = (TempDir::new().unwrap(), [fixture("couchdb-v2/peer")]);
    replay(&source, store.path(), &Options { through: Some(3), ..on_couchdb() }).unwrap();
    let run = |state_db| audit(&source, Some(store.path()), &Options { state_db, ..on_couchdb() });
    assert!(matches!(run(Some(StateDb::LevelDb)), Err(Error::OtherStateDb { .. })));
    assert_eq!(run(None).unwrap().outcome(), Outcome::Clean);
    let ledger = open(store.path(), &Options::default());
    assert_eq!((ledger.report().state_db, ledger.blocks()), (StateDb::CouchDb, 0..=25));
}

#[test]
fn a_snapshot_and_a_ledger_of_different_databases_are_never_clean() {
    let (source, other) = (fixture("couchdb-v2/peer"), Options::default());
    let early = exported(&open(&source, &on_couchdb()), 2).unwrap().0;
    let snapshot = Snapshot::open(early.path()).unwrap();
    let against = |options| verify(&snapshot, Some(&open(&source, &options)), 0).unwrap().outcome();
    assert_eq!([against(on_couchdb()), against(other)], [Outcome::Clean, Outcome::Incomplete]);

    let on_leveldb = exported(&open(&source, &Options::default()), 2).unwrap().0;
    let mixed = Options { from_snapshot: Some(on_leveldb.path().into()), ..on_couchdb() };
    let ledger = open(&source, &mixed);
    let later = Snapshot::open(&fixture("couchdb-v2/snapshots/10")).unwrap();
    assert_eq!(ledger.report().outcome(), Outcome::Incomplete);
    assert_eq!(verify(&later, Some(&ledger), 0).unwrap().outcome(), Outcome::Incomplete);
}
