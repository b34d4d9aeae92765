//! A cluster that cannot go on says why, and loses nothing.

use std::time::Duration;

use super::{Site, Supply};
use crate::audit::tests::rows;
use crate::cluster::{ClusterError, Division, FeederKey};
use crate::engine::Saved;
use crate::store::Store;
use crate::testing::{blocks_of, dealt, fixture};
use crate::{Error, Outcome};

#[test]
fn peers_stop_for_one_that_is_gone_and_go_on_when_it_comes() {
    let mut site = Site::new(&blocks_of(&fixture("mixed-v2/peer")), 2);
    let patience = std::mem::replace(&mut site.settings.patience, Duration::from_secs(2));
    let stopped = site.run_alone([0], Supply::ReadFull).remove(0);
    assert_eq!(stopped.outcome(), Outcome::Incomplete);
    assert!(stopped.unchecked[0].contains("wait for peer 1 (it is not running)"), "{stopped:#?}");
    let store =
        Store::open_or_create(&site.path("peer-0")).unwrap().channel("mixed", 1 << 24).unwrap();
    let saved = store.deferred(Saved::decode).unwrap().unwrap();
    assert_eq!(saved.blocks[0].number(), store.height());
    assert_eq!(saved.deferred[0].block, store.height());
    drop(store);

    site.settings.patience = patience;
    let last = rows(&fixture("mixed-v2/commit-hashes.tsv")).pop().unwrap();
    assert_eq!(hex::encode(site.run(Supply::SentSparse).commit_hash.unwrap()), last[1]);
}

#[test]
fn saved_sparse_blocks_outlive_the_key_that_signed_them() {
    let mut site = Site::new(&blocks_of(&fixture("mixed-v2/peer")), 2);
    site.write_sparse_blocks();
    let patience = std::mem::replace(&mut site.settings.patience, Duration::from_secs(1));
    assert_eq!(site.run_alone([0], Supply::ReadSparse)[0].outcome(), Outcome::Incomplete);

    site.key = FeederKey::generate().unwrap();
    (site.division, site.settings.patience) = (site.division.fed_by(site.key.public()), patience);
    let last = rows(&fixture("mixed-v2/commit-hashes.tsv")).pop().unwrap();
    assert_eq!(hex::encode(site.run(Supply::SentSparse).commit_hash.unwrap()), last[1]);
}

#[test]
fn the_feeder_names_the_peer_that_is_gone() {
    let mut site = Site::new(&blocks_of(&fixture("bft-v3/peer")), 2);
    site.settings.patience = Duration::from_secs(2);
    let supply = Supply::SentFull;
    let (report, _) = site.with_peers([0], (supply, true), || site.conduct(supply).unwrap());
    assert_eq!(
        report.unchecked[0],
        "stopped before block 0, waiting for peer 1 (it is not running)"
    );
}

#[test]
fn a_plugin_is_assumed_or_ends_the_run_as_on_a_full_peer() {
    let with_flags = Site::new(&blocks_of(&fixture("plugin-v2/peer")), 2).run(Supply::SentSparse);
    assert!(with_flags.assumed > 0 && with_flags.findings.is_empty());
    assert_eq!(with_flags.transactions, 60);

    let bare = Site::new(&blocks_of(&fixture("plugin-v2/orderer")), 2).run(Supply::SentSparse);
    assert_eq!((bare.outcome(), bare.last_block.unwrap().0), (Outcome::Incomplete, 3));
    assert!(bare.unchecked[0].contains("auditcheck"), "{bare:#?}");
}

#[test]
fn another_plan_is_refused_by_a_running_peer_and_by_its_store() {
    let blocks = blocks_of(&fixture("mixed-v2/peer"));
    let site = Site::new(&blocks, 2);
    let mut swapped = dealt(&blocks, 2);
    swapped.reverse();
    let division = Division::new("mixed", &swapped, 1).unwrap();
    let other = Site { division, switchboard: site.switchboard.clone(), ..Site::new(&blocks, 2) };
    let supply = Supply::SentFull;
    let (refusal, _) = site.with_peers(0..2, (supply, true), || other.conduct(supply));
    assert!(matches!(refusal, Err(Error::Cluster(ClusterError::Refused { .. }))));

    site.run(supply);
    let other = Site { folder: site.folder, ..other };
    assert!(matches!(other.open(0, supply, false).unwrap().run(), Err(Error::OtherScope { .. })));
}
