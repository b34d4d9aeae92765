//! Each way of doctoring a ledger gives one finding, at the block that was touched.

use std::fs;
use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tempfile::TempDir;

use super::{audit_one, places};
use crate::FindingKind::{self, *};
use crate::ledger::proto::{Message, Metadata};
use crate::ledger::{Code, Slot, Transaction};
use crate::testing::{EditableBlock, Ledger, fixture};
use crate::{Engine, Options, Outcome, Pin, audit, replay};

/// Its transactions depend on each other heavily, so any change has consequences.
static MIXED: LazyLock<Ledger> = LazyLock::new(|| Ledger::read(&fixture("mixed-v2/peer")));
const BLOCK: usize = 20;

type Place = (FindingKind, u64, Option<u64>);

fn at(kind: FindingKind, block: usize, tx: Option<usize>) -> Place {
    (kind, block as u64, tx.map(|index| index as u64))
}

/// Both engines must find exactly these, and a replay must report the first of them.
fn assert_findings(bytes: &[u8], expected: &[Place]) -> Option<u64> {
    let folder = Ledger::save_bytes(bytes);
    for engine in [Engine::Pipeline, Engine::Serial] {
        let report = audit_one(folder.path(), &Options { engine, ..Options::default() });
        assert_eq!(places(&report), expected, "{report:#?}");
    }
    let store = TempDir::new().unwrap();
    let replayed = || replay(&[folder.path().into()], store.path(), &Options::default()).unwrap();
    let (first, again) = (replayed().channels.remove(0), replayed().channels.remove(0));
    assert_eq!(places(&first).first(), expected.first());
    assert_eq!(first.findings, again.findings);
    first.last_block.map(|(number, _)| number)
}

fn assert_stops_replay(ledger: &Ledger, expected: Place) {
    assert_eq!(assert_findings(&ledger.bytes(), &[expected]), expected.1.checked_sub(1));
}

fn assert_replay_goes_on(ledger: &Ledger, expected: &[Place]) {
    assert_eq!(assert_findings(&ledger.bytes(), expected), Some(104));
}

fn first_with(block: &mut EditableBlock, code: Code) -> usize {
    block.slot(Slot::Flags).iter().position(|&flag| flag == code.0).unwrap()
}

fn flip_flag(ledger: &mut Ledger, block: usize, from: Code, to: Code) -> Place {
    let index = first_with(&mut ledger.blocks[block], from);
    ledger.blocks[block].slot(Slot::Flags)[index] = to.0;
    at(Verdict, block, Some(index))
}

/// Changes the value that a valid transaction writes, and gives that transaction's index.
fn edit_value(block: &mut EditableBlock) -> usize {
    let flags = block.slot(Slot::Flags).clone();
    let offset_of_value = |(index, bytes): (usize, &Vec<u8>)| {
        let tx = Transaction::decode(bytes);
        let mut writes = tx.action.namespaces.iter().flat_map(|set| &set.public.writes);
        let value = writes.find(|write| !write.value.is_empty())?.value;
        (flags[index] == 0).then(|| (index, value.as_ptr().addr() - bytes.as_ptr().addr()))
    };
    let (index, offset) =
        block.envelopes.iter().enumerate().rev().find_map(offset_of_value).unwrap();
    block.envelopes[index][offset] ^= 1;
    index
}

#[test]
fn a_flipped_flag() {
    for (from, to) in [(0, 11), (10, 0), (0, 200)] {
        let mut ledger = MIXED.clone();
        let finding = flip_flag(&mut ledger, BLOCK, Code(from), Code(to));
        assert_replay_goes_on(&ledger, &[finding]);
    }
}

#[test]
fn an_edited_transaction() {
    let mut ledger = MIXED.clone();
    let index = edit_value(&mut ledger.blocks[BLOCK]);
    assert_stops_replay(&ledger, at(DataHash, BLOCK, Some(index)));
}

#[test]
fn an_edited_transaction_with_the_chain_recomputed() {
    let mut ledger = MIXED.clone();
    let index = edit_value(&mut ledger.blocks[BLOCK]);
    ledger.rehash();
    assert_stops_replay(&ledger, at(BlockSignature, BLOCK, Some(index)));
}

#[test]
fn an_edited_transaction_in_a_copy_without_flags() {
    let mut ledger = MIXED.clone();
    let index = edit_value(&mut ledger.blocks[BLOCK]);
    assert_stops_replay(&ledger.without_flags(), at(DataHash, BLOCK, Some(index)));
}

#[test]
fn an_edited_configuration() {
    let mut ledger = MIXED.clone();
    let is_config = |block: &EditableBlock| Transaction::decode(&block.envelopes[0]).is_config();
    let number = 1 + ledger.blocks[1..].iter().position(is_config).unwrap();
    ledger.blocks[number].envelopes[0][5000] ^= 1;
    assert_stops_replay(&ledger, at(DataHash, number, Some(0)));
}

#[test]
fn stripped_orderer_signatures() {
    let mut ledger = MIXED.clone();
    let slot = ledger.blocks[BLOCK].slot(Slot::Signatures);
    *slot = Metadata { signatures: Vec::new(), ..Metadata::decode(slot).unwrap() }.encode();
    assert_stops_replay(&ledger, at(BlockSignature, BLOCK, None));
    ledger.blocks[BLOCK].slot(Slot::Signatures).clear();
    assert_stops_replay(&ledger, at(BlockSignature, BLOCK, None));
}

#[test]
fn a_bft_block_one_signature_short_of_its_quorum() {
    let mut ledger = Ledger::read(&fixture("bft-v3/peer"));
    let slot = ledger.blocks[BLOCK].slot(Slot::Signatures);
    let mut signed = Metadata::decode(slot).unwrap();
    signed.signatures.truncate(2);
    signed.signatures.push(signed.signatures[0].clone());
    *slot = signed.encode();
    assert_stops_replay(&ledger, at(BlockSignature, BLOCK, None));
}

#[test]
fn a_changed_previous_hash() {
    let mut ledger = MIXED.clone();
    ledger.blocks[BLOCK].previous_hash[0] ^= 1;
    assert_stops_replay(&ledger, at(PreviousHash, BLOCK, None));
}

#[test]
fn a_changed_commit_hash() {
    for block in [1, BLOCK, 104] {
        let mut ledger = MIXED.clone();
        ledger.blocks[block].slot(Slot::CommitHash)[5] ^= 1;
        assert_replay_goes_on(&ledger, &[at(CommitHash, block, None)]);
    }
}

#[test]
fn a_commit_hash_without_its_message_around_it() {
    let mut ledger = MIXED.clone();
    ledger.blocks[104].slot(Slot::CommitHash).drain(..2);
    assert_replay_goes_on(&ledger, &[at(CommitHash, 104, None)]);
}

#[test]
fn a_missing_block() {
    let is_config = |block: &EditableBlock| Transaction::decode(&block.envelopes[0]).is_config();
    let last_config = MIXED.blocks.iter().rposition(is_config).unwrap();
    for block in [1, BLOCK, last_config] {
        let mut ledger = MIXED.clone();
        ledger.blocks.remove(block);
        assert_stops_replay(&ledger, at(Gap, block, None));
    }
}

#[test]
fn a_repeated_or_renumbered_block() {
    let mut repeated = MIXED.clone();
    repeated.blocks.insert(BLOCK, MIXED.blocks[BLOCK - 1].clone());
    assert_stops_replay(&repeated, at(Gap, BLOCK, None));
    let mut renumbered = MIXED.clone();
    renumbered.blocks[BLOCK].number = u64::MAX;
    assert_stops_replay(&renumbered, at(Gap, BLOCK, None));

    renumbered.blocks[BLOCK].previous_hash.fill(0);
    let edited = edit_value(&mut renumbered.blocks[60]);
    assert_findings(&renumbered.bytes(), &[at(Gap, BLOCK, None), at(DataHash, 60, Some(edited))]);
}

#[test]
fn one_blocks_flags_or_commit_hash_removed() {
    for (slot, kind) in [(Slot::Flags, Verdict), (Slot::CommitHash, CommitHash)] {
        for block in [1, BLOCK, 104] {
            let mut ledger = MIXED.clone();
            ledger.blocks[block].slot(slot).clear();
            assert_replay_goes_on(&ledger, &[at(kind, block, None)]);
        }
    }
    let mut ledger = MIXED.clone();
    ledger.blocks[BLOCK].slot(Slot::Flags).pop();
    assert_replay_goes_on(&ledger, &[at(Verdict, BLOCK, None)]);
}

#[test]
fn a_single_block_does_not_lose_its_commit_hash_in_silence() {
    let folder = TempDir::new().unwrap();
    let audit_with = |from_end: usize, byte: u8| {
        for name in (0..8).map(|number| format!("assets_{number}.block")) {
            let mut bytes =
                fs::read(fixture("two-channels/fetched/from-peer").join(&name)).unwrap();
            if name == "assets_7.block" {
                *bytes.iter_mut().nth_back(from_end).unwrap() = byte;
            }
            fs::write(folder.path().join(name), bytes).unwrap();
        }
        audit_one(folder.path(), &Options::default())
    };
    // The last slot has a tag, a length and 34 bytes. The empty slot before it can swallow them.
    assert_eq!(places(&audit_with(35, 0x12)), [at(DamagedFile, 7, None)]);
    let swallowed = audit_with(36, 36);
    assert_eq!((swallowed.commit_hashes_compared, swallowed.warnings.len()), (6, 1));
    assert!(swallowed.warnings[0].starts_with("block 7: it has no commit hash"));
}

#[test]
fn a_wrong_record_length() {
    let start: usize = MIXED.blocks[..BLOCK].iter().map(|block| block.record().len()).sum();
    for (byte, change) in [(0, 1), (1, 0x20), (2, 0x40)] {
        let mut bytes = MIXED.bytes();
        bytes[start + byte] ^= change;
        let last = assert_findings(&bytes, &[at(DamagedFile, BLOCK, None)]);
        assert_eq!(last, Some(BLOCK as u64 - 1));
    }
}

#[test]
fn two_envelopes_merged_into_one() {
    let mut ledger = MIXED.clone();
    let block = &mut ledger.blocks[BLOCK];
    let second = block.envelopes.remove(3);
    block.envelopes[2].extend(second);
    assert_stops_replay(&ledger, at(DataHash, BLOCK, Some(2)));
    ledger.blocks[BLOCK].slot(Slot::Flags).remove(2);
    assert_stops_replay(&ledger, at(DataHash, BLOCK, Some(2)));
}

#[test]
fn a_chain_cut_short_of_its_pin() {
    let pin = |block: usize| Pin { block: block as u64, hash: MIXED.blocks[block].parts().hash() };
    let short = Ledger { blocks: MIXED.blocks[..=BLOCK].to_vec() }.save();
    let audit = |expect| audit_one(short.path(), &Options { expect, ..Options::default() });
    assert_eq!(places(&audit(vec![pin(104)])), [at(FindingKind::Pin, 104, None)]);
    assert_eq!(places(&audit(vec![Pin { block: 5, ..pin(6) }])), [at(FindingKind::Pin, 5, None)]);

    let pinned = |pins| {
        let report = audit(pins);
        assert_eq!(report.outcome(), Outcome::Clean);
        (report.first_is_pinned, report.last_is_pinned)
    };
    assert_eq!(pinned(vec![]), (false, false));
    assert_eq!(pinned(vec![pin(0)]), (true, false));
    assert_eq!(pinned(vec![pin(BLOCK)]), (true, true));
}

#[test]
fn a_verdict_that_cannot_be_reached_hides_no_finding_and_no_pin() {
    let mut ledger = Ledger::read(&fixture("plugin-v2/peer"));
    let expect = vec![Pin { block: 13, hash: ledger.blocks[13].parts().hash() }];
    let bare = ledger.clone().without_flags().save();
    let pinned = audit_one(bare.path(), &Options { expect, ..Options::default() });
    assert_eq!(pinned.outcome(), Outcome::Incomplete);

    ledger.blocks[4].slot(Slot::Flags).clear();
    let edited = edit_value(&mut ledger.blocks[13]);
    let expected = [at(Verdict, 4, None), at(DataHash, 13, Some(edited))];
    assert_eq!(assert_findings(&ledger.bytes(), &expected), Some(3));
}

#[test]
fn a_torn_tail_is_a_warning() {
    let bytes = MIXED.bytes();
    let torn = Ledger::save_bytes(&bytes[..bytes.len() - 100]);
    let report = audit_one(torn.path(), &Options::default());
    assert_eq!((report.outcome(), report.blocks, report.warnings.len()), (Outcome::Clean, 104, 1));
}

#[test]
fn a_ruined_channel_beside_a_sound_one_is_not_clean() {
    let (sound, ruined) = (MIXED.save(), Ledger::save_bytes(&[0xff; 4096]));
    let sources = [sound.path().into(), ruined.path().into()];
    let report = audit(&sources, None, &Options::default()).unwrap();
    assert_eq!((report.outcome(), report.unchecked.len()), (Outcome::Incomplete, 1));
}

#[test]
fn independent_faults_are_all_listed() {
    let mut ledger = MIXED.clone();
    let first = flip_flag(&mut ledger, 10, Code::VALID, Code::MVCC_READ_CONFLICT);
    ledger.blocks[15].slot(Slot::CommitHash)[5] ^= 1;
    let edited = edit_value(&mut ledger.blocks[BLOCK]);
    let last = flip_flag(&mut ledger, 100, Code::ENDORSEMENT_POLICY_FAILURE, Code::VALID);
    let expected = [first, at(CommitHash, 15, None), at(DataHash, BLOCK, Some(edited)), last];
    assert_findings(&ledger.bytes(), &expected);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn damaged_bytes_never_panic(
        changes in prop::collection::vec((any::<prop::sample::Index>(), 1..=255u8), 1..4),
        rehashes: bool,
    ) {
        static ASSETS: LazyLock<Ledger> =
            LazyLock::new(|| Ledger::read(&fixture("two-channels/peer/chains/chains/assets")));
        let mut ledger = ASSETS.clone();
        let mut envelopes: Vec<_> = ledger.blocks.iter_mut().flat_map(|b| &mut b.envelopes).flatten().collect();
        let (index, change) = changes[0];
        **index.get_mut(&mut envelopes) ^= change;
        if rehashes {
            ledger.rehash();
        }
        let mut bytes = ledger.bytes();
        changes[1..].iter().for_each(|(index, change)| *index.get_mut(&mut bytes) ^= change);

        let folder = Ledger::save_bytes(&bytes);
        let report = audit(&[folder.path().into()], None, &Options::default()).unwrap();
        prop_assert_eq!(report.outcome(), Outcome::Findings);
    }
}
