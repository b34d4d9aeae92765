//! A cluster that cannot go on says why, and loses nothing.

use std::time::Duration;

use super::{Site, Supply};
use crate::audit::tests::rows;
use crate::cluster::{ClusterError, Division, FeederKey, Refusal, release, status};
use crate::engine::Saved;
use crate::store::Store;
use crate::testing::{Ledger, blocks_of, dealt, fixture};
use crate::{Error, FindingKind, Options, Outcome, Pin, StateDb};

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
        "stopped before block 0, waiting for peer 1 (it is not running). Later blocks had only \
         their hashes and signatures checked"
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

#[test]
fn blocks_past_an_obstacle_are_still_checked() {
    let blocks = blocks_of(&fixture("plugin-v2/orderer"));
    let last = blocks.last().unwrap();
    let mut site = Site::new(&blocks, 2);
    site.options.expect = vec![Pin { block: last.number(), hash: last.parts().hash() }];
    let report = site.run(Supply::SentSparse);
    assert_eq!(report.outcome(), Outcome::Incomplete, "{report:#?}");

    let mut ledger = Ledger::of(&blocks);
    *ledger.blocks.last_mut().unwrap().envelopes[0].last_mut().unwrap() ^= 1;
    let report = Site { source: ledger.save(), ..Site::new(&blocks, 2) }.run(Supply::SentSparse);
    let places: Vec<_> = report.findings.iter().map(|found| (found.kind, found.block)).collect();
    assert_eq!(places, [(FindingKind::DataHash, last.number())]);
}

#[test]
fn a_peer_refuses_a_feeder_that_judges_by_other_flags() {
    let blocks = blocks_of(&fixture("bft-v3/peer"));
    let (site, supply) = (Site::new(&blocks, 2), Supply::SentFull);
    let options = Options { state_db: Some(StateDb::CouchDb), ..site.options.clone() };
    let other = Site { options, switchboard: site.switchboard.clone(), ..Site::new(&blocks, 2) };
    let (refusal, _) = site.with_peers(0..2, (supply, true), || other.conduct(supply));
    let refusal = refusal.unwrap_err().to_string();
    assert!(
        refusal.ends_with("its --state-db is leveldb, and the caller's is couchdb"),
        "{refusal}"
    );
}

#[test]
fn a_feeder_with_nothing_to_send_still_finds_peers_of_another_chain() {
    let [ours, theirs] = [1, 2].map(|seed| {
        let mut settings = crate::workload::Settings::new(crate::workload::Workload::Smallbank);
        (settings.seed, settings.transactions) = (seed, 20);
        let site = Site::new(&crate::testing::generated(&settings), 1);
        site.run(Supply::SentFull);
        site
    });
    let (supply, theirs) =
        (Supply::SentFull, Site { switchboard: ours.switchboard.clone(), ..theirs });
    let (refusal, _) = theirs.with_peers([0], (supply, true), || ours.conduct(supply));
    assert!(matches!(refusal, Err(Error::Cluster(ClusterError::OtherBlock { .. }))), "{refusal:?}");
}

#[test]
fn an_order_for_another_channel_is_not_obeyed() {
    let site = Site::new(&blocks_of(&fixture("bft-v3/peer")), 1);
    let _peer = site.open(0, Supply::SentFull, true).unwrap();
    let refusal = Refusal::Refused(r#"its address is that of a peer of channel "bft""#.into());
    assert_eq!(release(&*site.switchboard, "other", 0), Err(refusal.clone()));
    assert_eq!(status(&*site.switchboard, "other", 0), Err(refusal));
}

#[test]
fn a_peer_compares_no_flag_of_an_envelope_that_it_does_not_judge() {
    let blocks = blocks_of(&fixture("codes-v2/peer"));
    let site = Site::new(&blocks[40..], 2);
    let report = site.run_alone(0..2, Supply::ReadFull);
    assert!(report.iter().all(|peer| peer.findings.is_empty()), "{report:#?}");
}
