use super::*;
use crate::inspect::diff;
use crate::ledger::Slot;
use crate::workload::network::{Network, RwSet};
use crate::{Error, Outcome, Pin};

fn assets() -> Ledger {
    Ledger::read(&fixture("two-channels/peer/chains/chains/assets"))
}

fn compare(a: &Path, b: &Path, options: &Options) -> (Outcome, Answer) {
    let comparison = diff(a, b, options).unwrap();
    let [answer] = comparison.channels.try_into().unwrap();
    (comparison.outcome, answer)
}

const PLACE: &str = "difference.kind difference.block difference.tx";

/// From either side, and with the sound copy as blocks or as a store.
#[track_caller]
fn assert_wrong(doctored: &[u8], place: &str) {
    let (sound, doctored) = (assets().save(), Ledger::save_bytes(doctored));
    let store = store_of(sound.path());
    let pairs = [(&sound, &doctored, "A"), (&doctored, &sound, "B"), (&store, &doctored, "A")];
    for (a, b, right) in pairs {
        let (outcome, Answer { summary, details }) =
            compare(a.path(), b.path(), &Options::default());
        assert_eq!(
            (outcome, text(&details, PLACE), text(&details, "right")),
            (Outcome::Findings, place.into(), right.into()),
            "{summary}"
        );
        assert!(summary.contains(&format!("{right} is right")), "{summary}");
    }
}

fn doctored(change: impl FnOnce(&mut Ledger)) -> Vec<u8> {
    let mut ledger = assets();
    change(&mut ledger);
    ledger.bytes()
}

#[test]
fn a_peer_an_orderer_fetched_blocks_and_a_store_agree() {
    let store = store_of(&fixture("two-channels/peer"));
    let peer = fixture("two-channels/peer");
    for (other, flags) in [(fixture("two-channels/orderer"), false), (store.path().into(), true)] {
        let comparison = diff(&peer, &other, &Options::default()).unwrap();
        assert_eq!(comparison.outcome, Outcome::Clean, "{comparison:#?}");
        let seen: Vec<_> =
            comparison.channels.iter().map(|it| text(&it.details, "channel agree")).collect();
        assert_eq!(seen, ["assets true", "documents true"]);
        assert_eq!(text(&comparison.channels[0].details, "flags_compared") == "20", flags);
    }
    let (outcome, _) = compare(
        &peer,
        &fixture("two-channels/fetched/from-peer"),
        &Options { channel: Some("assets".into()), ..Options::default() },
    );
    assert_eq!(outcome, Outcome::Clean);
    assert_eq!(
        compare(&fixture("bft-v3/peer"), &fixture("bft-v3/orderer"), &Options::default()).0,
        Outcome::Clean
    );
}

#[test]
fn a_shorter_or_later_or_torn_copy_agrees_and_one_with_no_shared_block_is_not_compared() {
    let part =
        |range: std::ops::Range<usize>| Ledger { blocks: assets().blocks[range].into() }.save();
    let bytes = assets().bytes();
    let torn = Ledger::save_bytes(&bytes[..bytes.len() - 9]);
    for (other, shared) in [
        (part(0..5), "0 to 4. A goes on to block 7."),
        (part(3..8), "3 to 7."),
        (torn, "0 to 6. A goes on to block 7."),
    ] {
        let (outcome, answer) = compare(part(0..8).path(), other.path(), &Options::default());
        assert!(outcome == Outcome::Clean && answer.summary.ends_with(shared), "{answer:?}");
    }
    let (outcome, answer) = compare(part(0..3).path(), part(5..8).path(), &Options::default());
    assert_eq!((outcome, text(&answer.details, "agree")), (Outcome::Incomplete, "-".into()));
    let other = diff(part(0..3).path(), &fixture("plugin-v2/peer"), &Options::default());
    assert!(matches!(other, Err(Error::NoCommonChannel { .. })));
}

#[test]
fn a_changed_record_is_wrong() {
    assert_wrong(&doctored(|it| it.blocks[5].slot(Slot::Flags)[0] ^= 11), "flag 5 0");
    assert_wrong(
        &doctored(|it| *it.blocks[4].slot(Slot::CommitHash).last_mut().unwrap() ^= 1),
        "commit-hash 4 -",
    );
}

#[test]
fn flags_that_were_taken_out_of_a_peers_file_are_a_difference() {
    let doctored = Ledger::save_bytes(&doctored(|it| it.blocks[5].slot(Slot::Flags).clear()));
    let (_, answer) = compare(assets().save().path(), doctored.path(), &Options::default());
    assert_eq!(text(&answer.details, &format!("right {PLACE}")), "A flag 5 0");
}

#[test]
fn a_changed_block_is_wrong_even_with_its_hashes_computed_again() {
    let block = assets().blocks.iter().position(|block| block.envelopes.len() > 2).unwrap();
    let swap = |ledger: &mut Ledger| ledger.blocks[block].envelopes.swap(1, 2);
    assert_wrong(&doctored(swap), &format!("transaction {block} 1"));
    assert_wrong(
        &doctored(|it| {
            swap(it);
            it.rehash()
        }),
        &format!("transaction {block} 1"),
    );
    assert_wrong(&doctored(|it| it.blocks[3].previous_hash[0] ^= 1), "header 3 -");
    assert_wrong(&doctored(|it| it.blocks[0].previous_hash = vec![1; 32]), "header 0 -");
}

#[test]
fn a_lost_repeated_or_ruined_block_is_wrong() {
    assert_wrong(&doctored(|it| _ = it.blocks.remove(4)), "sequence 4 -");
    assert_wrong(&doctored(|it| it.blocks.insert(4, it.blocks[3].clone())), "sequence 4 -");
    assert_wrong(&[doctored(|it| it.blocks.truncate(6)), vec![0xee; 300]].concat(), "sequence 6 -");
}

#[test]
fn no_copy_is_called_right_unless_it_was_judged_and_holds() {
    let verdict = |a: &[u8], b: &[u8]| {
        let (a, b) = (Ledger::save_bytes(a), Ledger::save_bytes(b));
        let (outcome, Answer { summary, details }) =
            compare(a.path(), b.path(), &Options::default());
        assert_eq!(
            (outcome, text(&details, "right")),
            (Outcome::Findings, "-".into()),
            "{summary}"
        );
        summary
    };
    let flag = |code| move |it: &mut Ledger| it.blocks[5].slot(Slot::Flags)[0] = code;
    assert!(verdict(&doctored(flag(22)), &doctored(flag(23))).contains("Neither is right"));
    let late = |it: &mut Ledger| _ = it.blocks.drain(..2);
    assert!(
        verdict(
            &doctored(late),
            &doctored(|it| {
                flag(11)(it);
                late(it)
            })
        )
        .contains("cannot be told")
    );
    let early = |it: &mut Ledger| it.blocks[1].slot(Slot::Flags)[0] = 22;
    assert!(
        verdict(
            &doctored(early),
            &doctored(|it| {
                early(it);
                flag(22)(it)
            })
        )
        .contains("Both are wrong at block 1")
    );
}

#[test]
fn a_fork_that_the_orderers_signed_is_settled_only_by_a_pin() {
    let [a, b] = ["one", "other"].map(|chaincode| {
        let (mut network, genesis) = Network::for_test(2);
        let draft = network.draft(chaincode, RwSet::default());
        Ledger::of(&[genesis, network.order([draft])])
    });
    let pin = Pin { block: 1, hash: b.blocks[1].parts().hash() };
    let (a, b) = (a.save(), b.save());
    let (_, answer) = compare(a.path(), b.path(), &Options::default());
    assert_eq!(text(&answer.details, &format!("right {PLACE}")), "- transaction 1 0");
    let pinned = &Options { expect: vec![pin], ..Options::default() };
    assert_eq!(text(&compare(a.path(), b.path(), pinned).1.details, "right"), "B");
    assert_eq!(compare(a.path(), a.path(), pinned).0, Outcome::Findings);
    assert_eq!(compare(b.path(), b.path(), pinned).0, Outcome::Clean);
}

#[test]
fn the_store_of_an_edited_block_agrees_with_nothing() {
    // The end of an envelope is its signature, which a store does not keep.
    let [edited, other] = [1, 2].map(|bit| {
        let source = Ledger::save_bytes(&doctored(|ledger| {
            *ledger.blocks[7].envelopes[0].last_mut().unwrap() ^= bit;
        }));
        let store = tempfile::tempdir().unwrap();
        crate::audit(&[source.path().into()], Some(store.path()), &Options::default()).unwrap();
        store
    });
    let sound = assets().save();
    for second in [&sound, &store_of(sound.path()), &other] {
        let (outcome, answer) = compare(edited.path(), second.path(), &Options::default());
        assert_eq!(outcome, Outcome::Findings, "{}", answer.summary);
    }
}

#[test]
fn a_wrong_snapshot_pin_is_a_finding_even_where_the_copies_agree() {
    let (copy, snapshot) = (assets().save(), fixture("two-channels/snapshots/assets/4"));
    let hash = crate::snapshot::Snapshot::open(&snapshot).unwrap().metadata().hash;
    for (from_snapshot, pin, expected) in [
        (None, hash, Outcome::Findings),
        (Some(snapshot.clone()), [0; 32], Outcome::Findings),
        (Some(snapshot), hash, Outcome::Clean),
    ] {
        let options = Options { from_snapshot, expect_snapshot: Some(pin), ..Options::default() };
        assert_eq!(diff(copy.path(), copy.path(), &options).unwrap().outcome, expected);
    }
}

#[test]
fn a_snapshot_pin_binds_both_stores() {
    let snapshots = [45, 79].map(|block| fixture(&format!("codes-v2/snapshots/{block}")));
    let [first, second] = snapshots.each_ref().map(|snapshot| {
        let options = Options { from_snapshot: Some(snapshot.clone()), ..Options::default() };
        let store = tempfile::tempdir().unwrap();
        crate::replay(&[fixture("codes-v2/peer")], store.path(), &options).unwrap();
        store
    });
    let hash = crate::snapshot::Snapshot::open(&snapshots[0]).unwrap().metadata().hash;
    let options = Options { expect_snapshot: Some(hash), ..Options::default() };
    assert_eq!(diff(first.path(), first.path(), &options).unwrap().outcome, Outcome::Clean);
    assert_eq!(diff(first.path(), second.path(), &options).unwrap().outcome, Outcome::Findings);
}
