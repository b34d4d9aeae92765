//! A cluster of any size gives the real peer's codes and commit hashes.

use std::fs;
use std::path::Path;

use super::{Site, Supply};
use crate::audit::tests::rows;
use crate::testing::{Ledger, blocks_of, fixture, generated, shared};
use crate::workload::{Settings, Workload};
use crate::{FindingKind, Options, Outcome, StateDb, audit};

/// Each size runs on sparse blocks and on full ones; the one with the peer's flags, the other not.
fn check(folder: &Path, channel: &str, prefix: &str, sizes: impl IntoIterator<Item = usize>) {
    let blocks = blocks_of(&folder.join("peer/chains/chains").join(channel));
    let table = |name| rows(&folder.join(format!("{prefix}{name}")));
    let (expected, last) = (table("expected.tsv"), table("commit-hashes.tsv").pop().unwrap());
    for peers in sizes {
        let full = [Supply::ReadFull, Supply::SentFull][peers / 2 % 2];
        for (turn, supply) in [full, Supply::SentSparse].into_iter().enumerate() {
            let (mut site, has_flags) = (Site::new(&blocks, peers), (peers + turn) % 2 == 0);
            site.settings.is_blocking = peers == 3;
            if !has_flags {
                site.source = Ledger::of(&blocks).without_flags().save();
            }
            let report = site.run(supply);
            assert_eq!(report.outcome(), Outcome::Clean, "{peers} {supply:?}: {report:#?}");
            assert_eq!(hex::encode(report.commit_hash.unwrap()), last[1], "{peers} {supply:?}");
            assert_eq!(report.warnings, [""; 0], "{peers} {supply:?}");
            assert_eq!(report.compared, if has_flags { expected.len() as u64 } else { 0 });
            let ours = rows(&site.path("verdicts"));
            assert!(ours.iter().map(|row| &row[..]).eq(expected.iter().map(|row| &row[..4])));
        }
    }
}

#[test]
fn one_to_eight_peers_on_codes() {
    check(&fixture("codes-v2"), "codes", "", 1..=8);
}

#[test]
fn one_to_eight_peers_on_mixed() {
    check(&fixture("mixed-v2"), "mixed", "", 1..=8);
}

#[test]
fn one_to_eight_peers_on_bft() {
    check(&fixture("bft-v3"), "bft", "", 1..=8);
}

#[test]
fn one_to_eight_peers_on_two_channels() {
    check(&fixture("two-channels"), "assets", "assets.", 1..=8);
    check(&fixture("two-channels"), "documents", "documents.", 1..=8);
}

#[test]
fn one_to_eight_peers_on_smallbank() {
    let Some(folder) = shared("ledgers/smallbank-v2") else { return };
    check(&folder, "smallbank", "", 1..=8);
}

#[test]
fn every_generation_of_the_validator() {
    check(&fixture("legacy-v1"), "legacy", "", 1..=8);
}

#[test]
fn one_to_eight_peers_on_generated_streams() {
    for peers in 1..=8 {
        let mut settings = Settings::new(Workload::Mixed);
        (settings.seed, settings.transactions) = (peers as u64, 600);
        let blocks = generated(&settings);
        for supply in [Supply::ReadFull, Supply::SentSparse] {
            let site = Site::new(&blocks, peers);
            let options = Options { verdicts: Some(site.path("full")), ..Options::default() };
            let full = audit(&site.sources(), None, &options).unwrap().channels.remove(0);
            assert_eq!(site.run(supply).commit_hash, Some(full.commit_hash.unwrap()));
            assert_eq!(rows(&site.path("verdicts")), rows(&site.path("full")));
        }
    }
}

#[test]
fn a_feeder_and_peers_at_different_heights_go_on_together() {
    let blocks = blocks_of(&fixture("codes-v2/peer"));
    let last = rows(&fixture("codes-v2/commit-hashes.tsv")).pop().unwrap();
    for lost in ["ledger", "peer-0", "peer-2"] {
        let mut site = Site::new(&blocks, 3);
        site.options.through = Some(60);
        site.run(Supply::SentSparse);
        fs::remove_dir_all(site.path(lost)).unwrap();
        site.options.through = None;
        let report = site.run(Supply::SentSparse);
        assert_eq!(report.outcome(), Outcome::Clean, "{lost}: {report:#?}");
        assert_eq!(hex::encode(report.commit_hash.unwrap()), last[1], "{lost}");
    }
}

#[test]
fn a_cluster_starts_from_a_snapshot_and_knows_couchdb() {
    let mut site = Site::new(&blocks_of(&fixture("codes-v2/peer")), 3);
    site.options.from_snapshot = Some(fixture("codes-v2/snapshots/45"));
    let report = site.run(Supply::SentSparse);
    assert_eq!((report.outcome(), report.commit_hashes_compared), (Outcome::Clean, 39));

    let mut site = Site::new(&blocks_of(&fixture("couchdb-v2/peer")), 2);
    site.options.state_db = Some(StateDb::CouchDb);
    let report = site.run(Supply::ReadFull);
    assert_eq!(report.outcome(), Outcome::Clean, "{report:#?}");
    assert_eq!(report.commit_hashes_compared, report.blocks - 1);
}

#[test]
fn a_cluster_finds_what_a_full_peer_finds() {
    let blocks = blocks_of(&fixture("codes-v2/peer"));
    let mut ledger = Ledger::of(&blocks);
    ledger.blocks[20].slot(crate::ledger::Slot::Flags)[0] ^= 11;
    *ledger.blocks[50].envelopes[0].last_mut().unwrap() ^= 1;
    for supply in [Supply::ReadFull, Supply::SentSparse] {
        let site = Site { source: ledger.save(), ..Site::new(&blocks, 3) };
        let report = site.run(supply);
        let places: Vec<_> = report.findings.iter().map(|f| (f.kind, f.block, f.tx)).collect();
        assert_eq!(
            places,
            [(FindingKind::Verdict, 20, Some(0)), (FindingKind::DataHash, 50, Some(0))]
        );
        assert_eq!(report.last_block.unwrap().0, 49);
    }
}
