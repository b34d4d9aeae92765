//! An export must be the real peer's snapshot, byte for byte.

use super::*;
use crate::testing::{self, fixture, shared};
use crate::{Plugins, SnapshotError, replay};

/// From a store that has gone on to the last block, once its source is gone.
fn check(blocks: &Path, snapshots: &Path, options: &Options) -> usize {
    let (source, store) = (testing::Ledger::read(blocks).save(), TempDir::new().unwrap());
    replay(&[source.path().into()], store.path(), options).unwrap();
    source.close().unwrap();
    assert_reproduces(&open(store.path(), &Options::default()), snapshots)
}

#[test]
fn every_snapshot_is_reproduced_from_the_peers_blocks_and_the_orderers() {
    let options =
        Options { plugins: Plugins::default().with_standard("auditcheck"), ..Options::default() };
    let ledgers =
        [("codes-v2", 4), ("mixed-v2", 3), ("bft-v3", 2), ("legacy-v1", 3), ("plugin-v2", 3)];
    for (name, count) in ledgers {
        for node in ["peer", "orderer"] {
            let folder = fixture(name);
            assert_eq!(check(&folder.join(node), &folder.join("snapshots"), &options), count);
        }
    }
    for channel in ["assets", "documents"] {
        let blocks = fixture("two-channels/peer/chains/chains").join(channel);
        assert_eq!(check(&blocks, &fixture("two-channels/snapshots").join(channel), &options), 1);
    }
}

#[test]
fn smallbank_is_reproduced_from_a_store_larger_than_memory() {
    let Some(folder) = shared("ledgers/smallbank-v2") else { return };
    let options = Options { memory_bytes: 16 << 20, ..Options::default() };
    assert_eq!(check(&folder.join("peer"), &folder.join("snapshots"), &options), 2);
}

#[test]
fn a_block_file_is_named_once_all_its_blocks_are_covered() {
    let folder = fixture("two-channels/peer/chains/chains/documents");
    let mut files: Vec<_> = fs::read_dir(&folder).unwrap().map(|e| e.unwrap().path()).collect();
    files.sort();
    let last = testing::blocks_of(&files[0]).last().unwrap().number();
    // The first run ends with the file, so only the second can tell.
    let store = TempDir::new().unwrap();
    for through in [Some(last), None] {
        let options = Options { through, ..Options::default() };
        replay(std::slice::from_ref(&folder), store.path(), &options).unwrap();
    }
    let ledger = open(store.path(), &Options::default());
    let covered = |at| exported(&ledger, at).unwrap().1.covered_files;
    assert_eq!([covered(last - 1), covered(last), covered(13)], [&[], &files[..1], &files[..1]]);
}

#[test]
fn nothing_is_overwritten_and_a_failure_leaves_nothing() {
    let ledger = open(&fixture("two-channels/peer/chains/chains/assets"), &Options::default());
    let parent = TempDir::new().unwrap();
    let out = parent.path().join("out");
    let destination = Destination::new(&out).unwrap();
    assert!(matches!(export(&ledger, Some(8), &destination), Err(Error::NoSuchBlock { .. })));
    assert!(!out.exists());

    fs::create_dir(&out).unwrap();
    fs::write(out.join("txids.data"), "mine").unwrap();
    let late = export(&ledger, None, &destination);
    assert!(matches!(late, Err(Error::Snapshot(SnapshotError::Occupied { .. }))), "{late:?}");
    assert_eq!(files_in(&out), [("txids.data".into(), b"mine".into())].into());
    assert_eq!(fs::read_dir(parent.path()).unwrap().count(), 1);
    for taken in [out.join("txids.data"), out] {
        assert!(matches!(Destination::new(&taken), Err(SnapshotError::Occupied { .. })));
    }
}

#[test]
fn a_state_after_a_gap_or_an_edit_is_not_exported() {
    let sound = testing::Ledger::read(&fixture("codes-v2/peer"));
    let (mut with_gap, mut edited) = (sound.clone(), sound);
    with_gap.blocks.remove(19);
    *edited.blocks[20].envelopes[0].last_mut().unwrap() ^= 1;
    for tampered in [with_gap, edited] {
        let (source, store) = (tampered.save(), TempDir::new().unwrap());
        audit(&[source.path().into()], Some(store.path()), &Options::default()).unwrap();
        let ledger = open(store.path(), &Options::default());
        let before = exported(&ledger, 14).unwrap().0;
        assert!(files_in(before.path()) == files_in(&fixture("codes-v2/snapshots/14")));
        let after = exported(&ledger, 20);
        assert!(matches!(after, Err(Error::Snapshot(SnapshotError::LedgerInDoubt { .. }))));

        let later = Snapshot::open(&fixture("codes-v2/snapshots/45")).unwrap();
        let report = verify(&later, Some(&ledger), 10).unwrap();
        assert!(!report.findings.is_empty() && report.unchecked[0].contains("not known"));
    }
}
