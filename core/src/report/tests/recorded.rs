//! Ledgers of real peers, against those peers' codes and against the blocks' own bytes.

use std::collections::BTreeMap;

use super::{ALL, figures_at, open};
use crate::Options;
use crate::audit::tests::rows;
use crate::ledger::proto::{ChaincodeActionPayload, Message, TransactionMessage};
use crate::ledger::{Block, Code, Transaction};
use crate::report::{Cut, Distances, Figures, Part, Selection};
use crate::testing::{blocks_of, fixture, shared};

fn transactions(blocks: &[Block]) -> impl Iterator<Item = Transaction<'_>> {
    blocks.iter().flat_map(|block| &block.parts().envelopes).map(|bytes| Transaction::decode(bytes))
}

#[test]
fn codes_by_chaincode_and_function_are_the_real_peers() {
    for name in ["codes-v2", "mixed-v2", "legacy-v1", "bft-v3"] {
        let (peer, table) = (fixture(name).join("peer"), fixture(name).join("expected.tsv"));
        let (figures, blocks) = (figures_at(&peer, &Options::default()), blocks_of(&peer));
        let (mut expected, mut bytes) = (BTreeMap::<_, u64>::new(), BTreeMap::<_, u64>::new());
        for (tx, mut row) in transactions(&blocks).zip(rows(&table)) {
            let function = tx.function().unwrap_or_default();
            *expected.entry((tx.chaincode(), function, row.remove(3))).or_default() += 1;
            *bytes.entry(tx.chaincode()).or_default() += tx.bytes.len() as u64;
        }
        let mut ours = BTreeMap::new();
        for chaincode in &figures.chaincodes {
            assert_eq!(bytes[&chaincode.name[..]], chaincode.traffic.bytes.total(), "{name}");
            for function in &chaincode.functions {
                for (code, count) in function.codes.ranked() {
                    ours.insert((&chaincode.name[..], &function.name[..], code.to_string()), count);
                }
            }
        }
        assert_eq!(ours, expected, "{name}");

        let with = |codes: &[&str]| -> u64 {
            expected
                .iter()
                .filter(|((.., code), _)| codes.contains(&&code[..]))
                .map(|it| it.1)
                .sum()
        };
        let conflicts = with(&["MVCC_READ_CONFLICT", "PHANTOM_READ_CONFLICT"]);
        let by_key: u64 = figures.conflicts.keys.iter().map(|key| key.lost.total()).sum();
        assert_eq!([figures.conflicts.lost.total(), by_key], [conflicts; 2], "{name}");
        // Where the peer found the policies met, those that we look up must be met too.
        let configurations = transactions(&blocks).filter(Transaction::is_config).count() as u64;
        let endorsements = figures.total.endorsements;
        assert_eq!(endorsements.unknown, 0, "{name}");
        assert!(endorsements.transactions + configurations >= with(&["VALID"]) + conflicts);

        let (timeline, cuts) = (&figures.timeline, &figures.cuts);
        let timed: u64 = timeline.bins.iter().map(|bin| bin.transactions).sum();
        assert_eq!(
            timed + timeline.strays + timeline.untimed,
            expected.values().sum::<u64>(),
            "{name}"
        );
        assert_eq!(cuts.total().blocks + cuts.configuration_blocks, blocks.len() as u64);
        assert!(cuts.periods.iter().all(|period| period.limits.is_bft == (name == "bft-v3")));
    }
}

#[test]
fn short_rankings_lose_nothing() {
    let ledger = open(&fixture("codes-v2/peer"), &Options::default());
    let [whole, short] =
        [usize::MAX, 2].map(|top| Figures::of(&ledger, Selection { top, ..ALL }).unwrap());
    assert_eq!(
        (&short.total, &short.conflicts.keys[..]),
        (&whole.total, &whole.conflicts.keys[..2])
    );
    let rest = whole.chaincodes[2..].iter().map(|it| it.traffic.codes.total());
    assert_eq!(short.other_chaincodes.codes.total(), rest.sum::<u64>());
    for chaincode in &short.chaincodes {
        let listed: u64 = chaincode.functions.iter().map(|it| it.codes.total()).sum();
        assert_eq!(listed + chaincode.other_functions.total(), chaincode.traffic.codes.total());
    }
}

/// The PEM text in some bytes, found with no decoder.
fn pem_bytes(bytes: &[u8]) -> (u64, u64) {
    const END: &[u8] = b"-----END CERTIFICATE-----\n";
    let starts = memchr::memmem::find_iter(bytes, b"-----BEGIN CERTIFICATE-----");
    let lengths = starts.zip(memchr::memmem::find_iter(bytes, END)).map(|(a, b)| b + END.len() - a);
    lengths.fold((0, 0), |(count, sum), length| (count + 1, sum + length as u64))
}

#[test]
fn certificates_and_savings_agree_with_counts_made_another_way() {
    let peer = fixture("two-channels/peer/chains/chains/documents");
    let (bytes, blocks) = (figures_at(&peer, &Options::default()).total.bytes, blocks_of(&peer));
    let (mut certificates, mut threshold, mut ids, mut signatures) = (0, 0, 0, 0);
    for tx in transactions(&blocks).filter(|tx| !tx.is_config()) {
        // An identity adds two tags, three bytes of lengths, and an MSP id such as `Org1MSP`.
        let (count, text) = pem_bytes(tx.bytes);
        certificates += text + count * 12;
        ids += tx.bytes.len() as u64 - 64;

        let encoded = TransactionMessage::decode(tx.data).unwrap().actions[0].payload;
        let mut payload = ChaincodeActionPayload::decode(encoded).unwrap();
        let endorsements = &mut payload.action.as_mut().unwrap().endorsements;
        signatures += 1 + endorsements.len() as u64;
        endorsements.truncate(1);
        endorsements[0].endorser = &[];
        threshold += (encoded.len() - payload.encode().len()) as u64;
    }
    assert_eq!((bytes[Part::Certificates], bytes.saved_by_ordering_ids), (certificates, ids));
    // A low-s P-256 signature in DER.
    assert!((69 * signatures..=71 * signatures).contains(&bytes[Part::Signatures]));
    // Our figure leaves protobuf's framing out.
    assert!((threshold * 98 / 100..=threshold).contains(&bytes.saved_by_threshold));
}

#[test]
fn a_start_from_a_snapshot_gives_the_figures_of_those_blocks_in_the_whole_ledger() {
    for (name, at) in [("codes-v2", 45), ("mixed-v2", 34), ("legacy-v1", 139)] {
        let peer = fixture(name).join("peer");
        let from_snapshot = Some(fixture(name).join(format!("snapshots/{at}")));
        let joined = figures_at(&peer, &Options { from_snapshot, ..Options::default() });
        let whole = open(&peer, &Options::default());
        let later = Figures::of(&whole, Selection { from: Some(at + 1), ..ALL }).unwrap();
        assert_eq!(joined, later, "{name}");

        let earlier = Figures::of(&whole, Selection { through: Some(at), ..ALL }).unwrap();
        let spare = |figures: &Figures| figures.total.endorsements.spare;
        assert_eq!(spare(&earlier) + spare(&later), spare(&Figures::of(&whole, ALL).unwrap()));
    }
}

#[test]
fn a_sparse_store_has_its_own_chaincodes_figures_and_owns_up_to_the_rest() {
    let peer = fixture("mixed-v2/peer");
    let full = figures_at(&peer, &Options::default());
    let own = &full.chaincodes[0];
    let sparse = figures_at(
        &peer,
        &Options { chaincodes: Some(vec![own.name.clone()]), ..Options::default() },
    );
    let held = &sparse.chaincodes[0];
    assert_eq!(
        (&held.functions, held.traffic.bytes.total()),
        (&own.functions, own.traffic.bytes.total())
    );
    assert_eq!(sparse.total.codes.total() + sparse.not_held, full.total.codes.total());
    assert_eq!(sparse.total.codes.count(Code::NOT_VALIDATED), 0);
    assert!(sparse.not_held > 0 && sparse.partly_held > 0 && sparse.total.endorsements.unknown > 0);
    for cut in Cut::ALL.into_iter().filter(|&cut| cut != Cut::Unknown) {
        assert!(sparse.cuts[cut].blocks <= full.cuts[cut].blocks, "{cut:?}");
    }
    for key in &sparse.conflicts.keys {
        assert!([&own.name[..], "_lifecycle"].contains(&key.subject.chaincode()), "{key:?}");
    }
}

#[test]
fn a_public_ledger_of_fabric_1_4_has_its_six_conflicts() {
    let Some(path) = shared("public-ledgers/conflicts-1.4") else { return };
    let figures = figures_at(&path, &Options::default());
    let lost = Distances { within_block: 6, ..Distances::default() };
    assert_eq!((figures.conflicts.lost, figures.conflicts.readers_within_block), (lost, 0));
    assert_eq!((figures.total.codes.valid(), figures.total.endorsements.unknown), (7, 0));
}
