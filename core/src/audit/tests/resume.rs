//! A store goes on from where it stands, and only with its own chain.

use std::path::Path;

use fabreplay_crypto::sha256;
use tempfile::TempDir;

use super::{places, rows};
use crate::ledger::{Code, Slot, Version};
use crate::query;
use crate::testing::{Ledger, fixture};
use crate::workload::network::{Definition, Network, Policy, RwSet, Signers, public};
use crate::{ChannelReport, Error, FindingKind, Options, Outcome, Pin, audit, replay};

fn replay_to(source: &Path, store: &TempDir, through: Option<u64>) -> Result<ChannelReport, Error> {
    let options = Options { through, ..Options::default() };
    Ok(replay(&[source.into()], store.path(), &options)?.channels.remove(0))
}

fn codes() -> Ledger {
    Ledger::read(&fixture("codes-v2/peer"))
}

/// A sound chain whose block 2 holds `length` transactions.
fn chain_of(seed: u64, length: usize) -> TempDir {
    let (mut network, genesis) = Network::new("test", seed, 1, Default::default());
    let mut blocks = vec![genesis];
    for length in [1, length, 1] {
        let drafts: Vec<_> = (0..length).map(|_| network.draft("cc", RwSet::default())).collect();
        blocks.push(network.order(drafts));
    }
    Ledger::of(&blocks).save()
}

#[test]
fn a_replay_can_be_resumed_after_any_block() {
    let (source, store) = (codes().save(), TempDir::new().unwrap());
    for row in rows(&fixture("codes-v2/commit-hashes.tsv")) {
        let through = row[0].parse().unwrap();
        let report = replay_to(source.path(), &store, Some(through)).unwrap();
        assert_eq!(report.outcome(), Outcome::Clean, "{report:#?}");
        assert_eq!(report.resumed_after, u64::checked_sub(through, 1));
        assert_eq!(report.commit_hash.map_or("-".into(), hex::encode), row[1]);
    }
    let report = replay_to(source.path(), &store, None).unwrap();
    assert_eq!((report.blocks, report.transactions, report.compared), (85, 622, 622));
}

#[test]
fn a_source_may_hold_only_the_blocks_that_are_new() {
    let store = TempDir::new().unwrap();
    let part =
        |blocks: std::ops::Range<usize>| Ledger { blocks: codes().blocks[blocks].into() }.save();
    replay_to(part(0..40).path(), &store, None).unwrap();
    let late = replay_to(part(41..85).path(), &store, None);
    assert!(matches!(late, Err(Error::SourceStartsLater { first: 41, last: 39, .. })), "{late:?}");
    let report = replay_to(part(40..85).path(), &store, None).unwrap();
    assert_eq!((report.outcome(), report.transactions), (Outcome::Clean, 622));
    let older = replay_to(part(0..10).path(), &store, None).unwrap();
    assert_eq!((older.outcome(), older.last_block), (Outcome::Clean, report.last_block));
}

#[test]
fn a_store_refuses_another_chain_and_a_fork() {
    let store = TempDir::new().unwrap();
    replay_to(chain_of(0, 1).path(), &store, Some(2)).unwrap();
    for (other, differs_at) in [(chain_of(1, 1), 0), (chain_of(0, 2), 2)] {
        let refused = replay_to(other.path(), &store, None);
        assert!(matches!(refused, Err(Error::OtherChain { block, .. }) if block == differs_at));
    }
    let audited = audit(&[chain_of(1, 1).path().into()], Some(store.path()), &Options::default());
    assert!(matches!(audited, Err(Error::OtherChain { block: 0, .. })));
    assert_eq!(replay_to(chain_of(0, 1).path(), &store, None).unwrap().resumed_after, Some(2));
}

#[test]
fn an_audit_finds_a_fork_between_two_sound_copies() {
    let copies = [chain_of(0, 1), chain_of(0, 2)];
    let sources = copies.each_ref().map(|copy| copy.path().to_owned());
    let report = audit(&sources, None, &Options::default()).unwrap();
    let findings: Vec<_> = report.channels.iter().flat_map(places).collect();
    assert_eq!(findings, [(FindingKind::PreviousHash, 2, None)]);
}

#[test]
fn a_copy_that_starts_late_is_held_against_a_whole_one() {
    let (whole, mut late) = (chain_of(0, 1), Ledger::read(chain_of(0, 2).path()));
    late.blocks.drain(..2);
    let late = late.save();
    let report = audit(&[whole.path().into(), late.path().into()], None, &Options::default());
    assert_eq!(places(&report.unwrap().channels[1]), [(FindingKind::PreviousHash, 2, None)]);
}

#[test]
fn a_resumed_replay_trusts_no_commit_hash_that_it_did_not_check() {
    let (mut ledger, store) = (Ledger::read(&fixture("bft-v3/peer")), TempDir::new().unwrap());
    replay_to(ledger.save().path(), &store, Some(4)).unwrap();
    // Block 5 is a configuration: one valid transaction, and no writes.
    let forged = [7; 32];
    ledger.blocks[4].slot(Slot::CommitHash)[2..].copy_from_slice(&forged);
    ledger.blocks[5].slot(Slot::CommitHash)[2..].copy_from_slice(&sha256(&[&[1, 0], &forged]));
    let report = replay_to(ledger.save().path(), &store, Some(5)).unwrap();
    assert_eq!(places(&report), [(FindingKind::CommitHash, 5, None)]);
}

#[test]
fn a_resumed_replay_sees_flags_end_or_begin() {
    for (stripped, first_bad) in [(39..85, 40), (1..40, 1)] {
        let (mut ledger, store) = (codes(), TempDir::new().unwrap());
        replay_to(ledger.save().path(), &store, Some(39)).unwrap();
        for block in &mut ledger.blocks[stripped] {
            [Slot::Flags, Slot::CommitHash].into_iter().for_each(|slot| block.slot(slot).clear());
        }
        let report = replay_to(ledger.save().path(), &store, None).unwrap();
        assert_eq!(places(&report), [(FindingKind::Verdict, first_bad, None)]);
    }
}

#[test]
fn an_audit_of_a_broken_copy_leaves_a_good_store_alone() {
    let (mut ledger, store) = (codes(), TempDir::new().unwrap());
    let sound = ledger.save();
    let before = replay_to(sound.path(), &store, None).unwrap();
    ledger.blocks.remove(30);
    let broken = audit(&[ledger.save().path().into()], Some(store.path()), &Options::default());
    assert_eq!(broken.unwrap().outcome(), Outcome::Findings);
    let after = replay_to(sound.path(), &store, None).unwrap();
    assert_eq!((after.outcome(), after.commit_hash), (Outcome::Clean, before.commit_hash));
}

#[test]
fn a_finding_stays_in_the_store_and_a_refused_block_does_not() {
    let (mut doctored, store) = (codes(), TempDir::new().unwrap());
    doctored.blocks[10].slot(Slot::Flags)[0] ^= 1;
    doctored.blocks[30].slot(Slot::Signatures).clear();
    let flipped = (FindingKind::Verdict, 10, Some(0));
    let first = replay_to(doctored.save().path(), &store, None).unwrap();
    assert_eq!(places(&first), [flipped, (FindingKind::BlockSignature, 30, None)]);

    let second = replay_to(codes().save().path(), &store, None).unwrap();
    assert_eq!((places(&second), second.blocks), (vec![flipped], 85));
}

#[test]
fn an_audit_starts_over_and_never_shortens_a_store() {
    let (source, store) = (codes().save(), TempDir::new().unwrap());
    let audit_to = |through| {
        let options = Options { through: Some(through), ..Options::default() };
        let report = audit(&[source.path().into()], Some(store.path()), &options).unwrap();
        assert_eq!(report.channels[0].blocks, through + 1);
        assert_eq!(options.progress.transactions(), report.channels[0].transactions);
        replay_to(source.path(), &store, Some(0)).unwrap().resumed_after
    };
    assert_eq!([audit_to(20), audit_to(40), audit_to(30)], [Some(20), Some(40), Some(40)]);
}

/// The peer wrongly refused 2:0, so to it 3:0 and 4:0 were right to read the key as absent. Its
/// blocks have no commit hashes, as before Fabric 1.4.2.
#[test]
fn a_resumed_replay_lists_no_consequence_of_an_earlier_runs_finding() {
    let (mut network, genesis) = Network::for_test(1);
    let definition = Definition::new("cc", Policy::Signers(Signers::peers(1, [0])));
    let (first, second, set) = (public("cc", "a"), public("cc", "b"), RwSet::default);
    let drafts = [
        network.define(&definition, None),
        network.draft("cc", set().write(first.clone(), "1").clone()),
        network.draft("cc", set().read(first, None).write(second.clone(), "2").clone()),
        network.draft("cc", set().read(second, Some(Version::new(3, 0))).clone()),
        network.draft("cc", set().write(public("cc", "c"), "3").clone()),
    ];
    let blocks = drafts.map(|draft| network.order([draft]));
    let mut ledger = Ledger::of(&[&[genesis][..], &blocks].concat());
    let (valid, refused) = (Code::VALID, Code::ENDORSEMENT_POLICY_FAILURE);
    for (block, code) in
        ledger.blocks.iter_mut().zip([valid, valid, refused, valid, valid, refused])
    {
        block.slot(Slot::Flags).push(code.0);
    }
    let (source, store) = (ledger.save(), TempDir::new().unwrap());
    let in_steps = (0..=5).map(|block| replay_to(source.path(), &store, Some(block)).unwrap());
    let resumed = in_steps.reduce(|_, later| later).unwrap();
    assert_eq!(places(&resumed), [2, 5].map(|block| (FindingKind::Verdict, block, Some(0))));
    let unbroken = replay_to(source.path(), &TempDir::new().unwrap(), None).unwrap();
    assert_eq!((resumed.findings, resumed.warnings), (unbroken.findings, unbroken.warnings));
}

fn stop_of(store: &TempDir) -> Option<String> {
    let ledger = query::Ledger::open(&[store.path().into()], &Options::default()).unwrap();
    ledger.report().stop.clone()
}

#[test]
fn a_store_says_why_it_ends_until_it_goes_on() {
    let (sound, mut unsigned, store) = (codes().save(), codes(), TempDir::new().unwrap());
    unsigned.blocks[30].slot(Slot::Signatures).clear();
    let unsigned = unsigned.save();
    replay_to(unsigned.path(), &store, Some(29)).unwrap();
    assert_eq!(stop_of(&store), None);
    assert_eq!(replay_to(unsigned.path(), &store, None).unwrap().stop, None);
    assert!(stop_of(&store).unwrap().contains("block 30, block-signature"));
    let no_further = replay_to(sound.path(), &store, Some(29)).unwrap();
    assert_eq!(no_further.warnings, Vec::from_iter(stop_of(&store)));

    // The stored blocks lead up to a block that is not the trusted one.
    let options = Options { expect: vec![Pin { block: 40, hash: [0; 32] }], ..Options::default() };
    replay(&[sound.path().into()], store.path(), &options).unwrap();
    assert!(stop_of(&store).unwrap().contains("block 40, pin"));
    assert_eq!(replay_to(sound.path(), &store, None).unwrap().outcome(), Outcome::Clean);
    assert_eq!(stop_of(&store), None);

    let store = TempDir::new().unwrap();
    audit(&[fixture("plugin-v2/orderer")], Some(store.path()), &Options::default()).unwrap();
    assert!(stop_of(&store).unwrap().contains("verdicts stop before block 4"));
}
