//! How far a ledger can stand behind a snapshot, in an export and in a verification.

use super::*;
use crate::testing::fixture;
use crate::workload::network::{Network, RwSet};
use crate::{Outcome, Pin, SnapshotError};

const SNAPSHOT: &str = "codes-v2/snapshots/45";

fn pinning(ledger: &testing::Ledger, block: usize) -> Options {
    let pin = Pin { block: block as u64, hash: ledger.blocks[block].parts().hash() };
    Options { expect: vec![pin], ..Options::default() }
}

/// Whether the ledger at `path` bears the snapshot out, on which both commands must agree.
fn vouches(path: &Path, options: &Options, snapshot: &Path) -> bool {
    let snapshot = Snapshot::open(snapshot).unwrap();
    let ledger = open_ledger(&snapshot, &[path.into()], options).unwrap();
    let outcome = verify(&snapshot, Some(&ledger), 0).unwrap().outcome();
    match (outcome, exported(&ledger, snapshot.metadata().last_block)) {
        (Outcome::Clean, Ok(_)) => true,
        (Outcome::Findings, Err(Error::Snapshot(SnapshotError::LedgerInDoubt { .. }))) => false,
        other => panic!("{other:?}"),
    }
}

fn audited(source: &Path) -> TempDir {
    let store = TempDir::new().unwrap();
    audit(&[source.into()], Some(store.path()), &Options::default()).unwrap();
    store
}

#[test]
fn a_pin_on_true_blocks_does_not_vouch_for_a_forged_start() {
    let chain = |length| {
        let (mut network, genesis) = Network::new("test", 0, 1, Default::default());
        let mut blocks = vec![genesis];
        for length in [length, 1, 1, 1] {
            let drafts: Vec<_> =
                (0..length).map(|_| network.draft("cc", RwSet::default())).collect();
            blocks.push(network.order(drafts));
        }
        testing::Ledger::of(&blocks)
    };
    let (honest, mut spliced) = (chain(1), chain(2));
    let forged = exported(&open(spliced.save().path(), &Options::default()), 1).unwrap().0;
    spliced.blocks[3..].clone_from_slice(&honest.blocks[3..]);
    let source = spliced.save();
    for path in [source.path(), audited(source.path()).path()] {
        assert!(vouches(path, &Options::default(), forged.path()));
        assert!(!vouches(path, &pinning(&honest, 4), forged.path()));
        assert_eq!(open(path, &pinning(&honest, 4)).report().pinned_to, None);
        assert_eq!(open(path, &pinning(&spliced, 2)).report().pinned_to, Some(2));
    }
}

#[test]
fn a_pin_that_is_wrong_or_not_reached_undermines_every_block() {
    let blocks = testing::Ledger::read(&fixture("codes-v2/peer"));
    let (source, snapshot) = (blocks.save(), fixture(SNAPSHOT));
    let wrong =
        |block| Options { expect: vec![Pin { block, hash: [7; 32] }], ..Options::default() };
    let no_snapshot = Options { expect_snapshot: Some([7; 32]), ..Options::default() };
    let store = audited(source.path());
    assert!(!vouches(store.path(), &no_snapshot, &snapshot));
    for path in [source.path(), store.path()] {
        assert!(vouches(path, &pinning(&blocks, 84), &snapshot));
        assert!(!vouches(path, &wrong(60), &snapshot) && !vouches(path, &wrong(99), &snapshot));
    }
}

#[test]
fn a_finding_undermines_its_own_block_and_later_ones() {
    for (block, expected) in [(45, false), (46, true)] {
        let mut blocks = testing::Ledger::read(&fixture("codes-v2/peer"));
        blocks.blocks[block].slot(Slot::Flags)[0] ^= 1;
        let options = pinning(&blocks, 84);
        assert_eq!(vouches(blocks.save().path(), &options, &fixture(SNAPSHOT)), expected);
    }
}

#[test]
fn the_block_before_a_refused_one_is_not_exported_as_the_last() {
    let mut blocks = testing::Ledger::read(&fixture("codes-v2/peer"));
    blocks.blocks[10].slot(Slot::Signatures).clear();
    let (ledger, out) = (open(blocks.save().path(), &Options::default()), TempDir::new().unwrap());
    let last = export(&ledger, None, &Destination::new(out.path()).unwrap());
    assert!(matches!(last, Err(Error::Snapshot(SnapshotError::LedgerInDoubt { .. }))), "{last:?}");
    exported(&ledger, 9).unwrap();
}

#[test]
fn only_a_peers_blocks_show_that_a_snapshot_should_have_no_commit_hash() {
    let mut forgery = Forgery::of(&fixture(SNAPSHOT));
    forgery.metadata.commit_hash = None;
    let folder = forgery.save();
    let old_peer = verified(folder.path(), Some(without_commit_hashes("codes-v2/peer").path()));
    assert_eq!((old_peer.outcome(), old_peer.warnings.len()), (Outcome::Clean, 1));
    let orderer = verified(folder.path(), Some(&fixture("codes-v2/orderer")));
    assert_eq!(orderer.outcome(), Outcome::Incomplete);
}
