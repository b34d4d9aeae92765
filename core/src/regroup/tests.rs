//! Stores that are split and merged are those that a replay makes, and give a real peer's snapshots.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::{RegroupError, Regrouped, Shares, merge, split};
use crate::audit::open_store;
use crate::cluster::Division;
use crate::ledger::{KeyRange, Slot};
use crate::query::Ledger as Opened;
use crate::snapshot::{Destination, export};
use crate::store::{ChannelStore, Store};
use crate::testing::{Ledger, blocks_of, dealt, fixture};
use crate::{ChannelReport, Error, Filter, FindingKind, Options, Outcome, StateDb, replay};

/// Every file below a folder.
pub(crate) fn files_in(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    let files = entries.flat_map(|entry| match fs::read(entry.path()) {
        Ok(bytes) => vec![(entry.file_name().into(), bytes)],
        Err(_) => (files_in(&entry.path()).into_iter())
            .map(|(path, bytes)| (Path::new(&entry.file_name()).join(path), bytes))
            .collect(),
    });
    files.collect()
}

/// `theirs` is the folder of a real peer's snapshot, named by its block.
#[track_caller]
pub(crate) fn assert_exports(store: &Path, theirs: &Path) {
    let (ledger, out) =
        (Opened::open(&[store.into()], &Options::default()), TempDir::new().unwrap());
    let at = theirs.file_name().unwrap().to_str().unwrap().parse().ok();
    export(&ledger.unwrap(), at, &Destination::new(out.path()).unwrap()).unwrap();
    assert!(files_in(out.path()) == files_in(theirs), "{theirs:?}");
}

/// The same blocks, transactions, ids, versions and counts.
#[track_caller]
pub(crate) fn assert_same_store(made: &Path, replayed: &Path) {
    let [(made, ours), (replayed, theirs)] =
        [made, replayed].map(|path| open_store(path, &Options::default()).unwrap());
    assert_eq!(made.blocks(0..=u64::MAX).unwrap(), replayed.blocks(0..=u64::MAX).unwrap());
    let transactions = |store: &ChannelStore| {
        store.transactions(0..=u64::MAX).map(Result::unwrap).collect::<Vec<_>>()
    };
    for (made, replayed) in transactions(&made).iter().zip(&transactions(&replayed)) {
        assert_eq!(made, replayed);
    }
    let ids = |store: &ChannelStore| {
        let mut uses = store.uses_of_ids("").unwrap();
        uses.sort();
        uses
    };
    assert!(ids(&made) == ids(&replayed));
    assert_eq!(made.partitions(), replayed.partitions());
    for (namespace, collection) in &made.partitions() {
        let versions = |store: &ChannelStore| {
            let range = KeyRange { namespace, start: &[], end: None };
            let versions = store.history(range, collection.as_deref()).unwrap();
            versions.map(Result::unwrap).collect::<Vec<_>>()
        };
        assert!(versions(&made) == versions(&replayed), "{namespace} {collection:?}");
    }
    let counts = |report: ChannelReport| {
        let compared = (report.compared, report.commit_hashes_compared, report.assumed);
        let notes = (report.findings, report.unchecked);
        (report.first_block, report.blocks, report.codes, report.filter, compared, notes)
    };
    assert_eq!(counts(ours), counts(theirs));
}

struct Bench {
    source: TempDir,
    folder: TempDir,
    options: Options,
}

impl Bench {
    fn of(ledger: &Ledger) -> Self {
        // So little that the stores have several tables.
        let options = Options { memory_bytes: 1 << 21, ..Options::default() };
        Self { source: ledger.save(), folder: TempDir::new().unwrap(), options }
    }

    fn of_fixture(name: &str) -> Self {
        Self::of(&Ledger::read(&fixture(name).join("peer")))
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn replay(&self, store: &str, through: Option<u64>) -> ChannelReport {
        let options = Options { through, ..self.options.clone() };
        replay(&[self.source.path().into()], &self.path(store), &options)
            .unwrap()
            .channels
            .remove(0)
    }

    fn split(
        &self,
        store: &str,
        peers: usize,
        at: Option<u64>,
        out: &str,
    ) -> Result<Regrouped, Error> {
        let options = Options { through: at, ..Options::default() };
        split(&self.path(store), Shares::Balanced(peers), &self.path(out), &options)
    }

    fn merge(&self, stores: &[&str], out: &str) -> Result<Regrouped, Error> {
        let stores: Vec<_> = stores.iter().map(|name| self.path(name)).collect();
        merge(&stores, &self.path(out), &Options::default())
    }
}

const PEERS: [&str; 3] = ["three/peer-0", "three/peer-1", "three/peer-2"];

#[test]
fn a_merge_undoes_a_split_with_or_without_the_feeders_commit_hashes() {
    for name in ["codes-v2", "mixed-v2", "legacy-v1", "plugin-v2", "couchdb-v2"] {
        let mut bench = Bench::of_fixture(name);
        bench.options.state_db = (name == "couchdb-v2").then_some(StateDb::CouchDb);
        bench.replay("full", None);
        let before = files_in(&bench.path("full"));
        bench.split("full", 3, None, "three").unwrap();
        let parts = files_in(&bench.path("three"));
        for (stores, out) in [(&PEERS[..], "from-peers"), (&["three"], "from-all")] {
            let made = bench.merge(stores, out).unwrap();
            assert_eq!((made.new_findings, made.warnings), (0, vec![]), "{name}");
            assert_same_store(&bench.path(out), &bench.path("full"));
        }
        assert!(before == files_in(&bench.path("full")) && parts == files_in(&bench.path("three")));
    }
}

#[test]
fn a_split_at_a_past_block_goes_on_from_there() {
    let bench = Bench::of_fixture("codes-v2");
    bench.replay("full", None);
    bench.replay("to-45", Some(45));
    bench.split("full", 3, Some(45), "three").unwrap();
    bench.merge(&PEERS, "merged").unwrap();
    assert_same_store(&bench.path("merged"), &bench.path("to-45"));
    assert_eq!(bench.replay("merged", None).outcome(), Outcome::Clean);
    assert_same_store(&bench.path("merged"), &bench.path("full"));
    let beyond = bench.split("to-45", 2, Some(46), "none");
    assert!(matches!(beyond, Err(Error::NoSuchBlock { wanted: 46, last: 45, .. })));
}

#[test]
fn parts_go_on_alone_and_are_merged_at_the_lowest_height() {
    let bench = Bench::of_fixture("mixed-v2");
    bench.replay("full", Some(30));
    bench.split("full", 3, None, "three").unwrap();
    for (store, through) in PEERS.into_iter().zip([104, 62, 80]) {
        assert_eq!(bench.replay(store, Some(through)).findings, []);
    }
    let made = bench.merge(&["three"], "merged").unwrap();
    assert_eq!(made.warnings.len(), 2);
    assert!(made.warnings[0].contains("merged at block 62"), "{made:?}");
    // What a part alone had to assume is still assumed.
    assert_eq!((made.channels[0].outcome(), made.channels[0].blocks), (Outcome::Incomplete, 63));
    assert_exports(&bench.path("merged"), &fixture("mixed-v2/snapshots/62"));
    assert_exports(&bench.path("merged"), &fixture("mixed-v2/snapshots/34"));
}

#[test]
fn a_sparse_store_is_split_and_some_parts_are_merged() {
    let bench = Bench::of_fixture("codes-v2");
    bench.replay("full", None);
    let lists = dealt(&blocks_of(bench.source.path()), 2);
    let plan = Division::new("codes", &lists, 1).unwrap();
    let made =
        split(&bench.path("full"), Shares::Planned(&plan), &bench.path("two"), &Options::default());
    let made = made.unwrap().channels;
    assert_eq!(made[0].filter, Some(Filter::only(&lists[0])));
    assert!(
        made.iter().all(|store| !store.warnings.iter().any(|it| it.contains("no transaction")))
    );
    for half in ["peer-0", "peer-1"] {
        let (store, parts) = (format!("two/{half}"), format!("{half}-parts"));
        assert_eq!(bench.split(&store, 2, None, &parts).unwrap().channels.len(), 2);
        bench.merge(&[&parts], half).unwrap();
        assert_same_store(&bench.path(half), &bench.path(&store));
    }
}

#[test]
fn a_start_from_a_snapshot_travels() {
    let mut bench = Bench::of_fixture("from-snapshot-v2");
    bench.options.from_snapshot = Some(fixture("codes-v2/snapshots/45"));
    let start = bench.replay("full", None).snapshot.unwrap();
    let parts = bench.split("full", 3, None, "three").unwrap().channels;
    assert!(parts.iter().all(|part| part.snapshot == Some(start)));
    assert_eq!(bench.merge(&PEERS, "merged").unwrap().channels[0].snapshot, Some(start));
    assert_same_store(&bench.path("merged"), &bench.path("full"));
    assert_exports(&bench.path("merged"), &fixture("codes-v2/snapshots/84"));
}

#[test]
fn findings_travel_once_and_a_merge_finds_a_wrong_commit_hash() {
    let mut ledger = Ledger::read(&fixture("codes-v2/peer"));
    ledger.blocks[20].slot(Slot::Flags)[0] ^= 11;
    *ledger.blocks[84].slot(Slot::CommitHash).last_mut().unwrap() ^= 1;
    let bench = Bench::of(&ledger);
    let found = bench.replay("full", Some(60)).findings;
    let parts = bench.split("full", 1, None, "one").unwrap().channels;
    assert!(found.len() == 1 && parts.iter().all(|part| part.findings == found));
    let early = bench.split("full", 2, Some(19), "early").unwrap();
    assert!(early.channels.iter().all(|part| part.outcome() == Outcome::Clean));
    assert!(early.warnings[0].contains("findings after block 19"));

    bench.split("full", 2, None, "late").unwrap();
    bench.split("full", 1, Some(19), "low").unwrap();
    let lower = bench.merge(&["low/peer-0", "late/feeder"], "lower").unwrap();
    assert!(lower.warnings.iter().any(|it| it.contains("findings after block 19")));

    assert_eq!(bench.replay("one/peer-0", None).findings, found);
    let made = bench.merge(&["one"], "merged").unwrap();
    let places: Vec<_> = made.channels[0].findings.iter().map(|it| (it.kind, it.block)).collect();
    assert_eq!(places, [(FindingKind::Verdict, 20), (FindingKind::CommitHash, 84)]);
    assert_eq!(made.new_findings, 1);
}

#[test]
fn what_does_not_fit_is_refused_and_leaves_nothing() {
    let bench = Bench::of_fixture("codes-v2");
    bench.replay("full", Some(20));
    bench.split("full", 3, None, "three").unwrap();
    replay(
        &[fixture("mixed-v2/peer")],
        &bench.path("mixed"),
        &Options { through: Some(3), ..Options::default() },
    )
    .unwrap();
    let mut forked = Bench::of_fixture("codes-v2");
    forked.options.state_db = Some(StateDb::CouchDb);
    forked.replay("couchdb", Some(3));
    let couchdb = forked.path("couchdb").display().to_string();

    let before = files_in(bench.folder.path());
    let refusal = |result: Result<Regrouped, Error>| match result {
        Err(Error::Regroup(error)) => error,
        other => panic!("{other:?}"),
    };
    use RegroupError::*;
    assert!(matches!(refusal(bench.merge(&["full", PEERS[1]], "out")), Overlap { .. }));
    assert!(matches!(refusal(bench.merge(&[PEERS[1], PEERS[1]], "out")), Overlap { .. }));
    assert!(matches!(refusal(bench.merge(&[PEERS[0], "mixed"], "out")), OtherChain { .. }));
    assert!(matches!(refusal(bench.merge(&[PEERS[0], &couchdb], "out")), OtherOrigin { .. }));
    assert!(matches!(refusal(bench.merge(&["three/feeder"], "out")), NoState(_)));
    assert!(matches!(refusal(bench.merge(&["nothing"], "out")), NotAStore(_)));
    assert!(matches!(refusal(bench.split("three/feeder", 2, None, "out")), NoState(_)));
    assert!(matches!(refusal(bench.split("full", 2, None, "full/in/out")), OutputInInput { .. }));
    assert!(
        bench.split("full", 2, None, "three").unwrap_err().to_string().contains("exists already")
    );
    assert!(bench.split("full", 0, None, "out").unwrap_err().to_string().contains("from 1 to 64"));
    assert!(before == files_in(bench.folder.path()) && !bench.path("out").exists());
}

#[test]
fn two_chains_of_one_name_are_told_apart() {
    use crate::workload::{Settings, Workload};
    let [first, second] = [1, 2].map(|seed| {
        let mut settings = Settings::new(Workload::Smallbank);
        (settings.seed, settings.transactions, settings.keys) = (seed, 20, 16);
        let bench = Bench::of(&Ledger::of(&crate::testing::generated(&settings)));
        bench.replay("full", None);
        bench.split("full", 2, None, "two").map(|_| bench).unwrap()
    });
    let other = second.path("two/peer-1").display().to_string();
    let refusal = first.merge(&["two/peer-0", &other], "out").unwrap_err().to_string();
    assert!(refusal.contains("different chains: block"), "{refusal}");
}

#[test]
fn the_leavings_of_a_killed_run_go_and_those_of_a_running_one_stay() {
    let bench = Bench::of_fixture("plugin-v2");
    bench.replay("full", None);
    let [killed, running] = ["killed", "running"].map(|it| format!(".fabreplay-partial-{it}"));
    Store::open_or_create(&bench.path(&killed).join("peer-0")).unwrap();
    let _lock = Store::open_or_create(&bench.path(&running)).unwrap();
    bench.split("full", 2, None, "two").unwrap();
    assert!(!bench.path(&killed).exists() && bench.path(&running).exists());
}
