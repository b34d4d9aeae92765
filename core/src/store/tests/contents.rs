//! Real transactions come back from the store as they were decoded.

use super::*;
use crate::ledger::proto::Message;
use crate::ledger::{Block, NamespaceSet};
use crate::store::StoredTransaction;
use crate::testing::{blocks_of, fixture};

pub(super) const VALID: VerdictRecord =
    VerdictRecord { code: Code::VALID, recorded: None, assumed: false, evidence: Vec::new() };

fn decode(block: &Block) -> Vec<Transaction<'_>> {
    block.parts().envelopes.iter().map(|bytes| Transaction::decode(bytes)).collect()
}

fn store_blocks(path: &Path, blocks: &[Block], memory_bytes: usize) {
    let channel = Store::open_or_create(path).unwrap().channel(CHANNEL, memory_bytes).unwrap();
    for block in blocks {
        let (number, transactions) = (block.number(), decode(block));
        let commit = BlockCommit {
            info: BlockInfo { number, ..BlockInfo::default() },
            contents: BlockContents::encode(number, &transactions),
            verdicts: &vec![VALID; transactions.len()],
            updates: &[],
        };
        channel.commit(commit).unwrap();
    }
    channel.checkpoint(b"").unwrap();
}

fn assert_same(stored: &StoredTransaction, tx: &Transaction) {
    assert_eq!(stored.id.as_deref(), tx.id.as_deref());
    assert_eq!(stored.id_is_derived, tx.id.is_some() && tx.header.tx_id.is_empty());
    let sets: Vec<NamespaceSet> = stored.sets.iter().map(|set| set.decode().unwrap()).collect();
    assert_eq!(format!("{sets:?}"), format!("{:?}", tx.action.namespaces));

    let call = stored.call.as_ref().unwrap();
    assert_eq!((call.kind, call.chaincode.as_str()), (tx.header.kind, tx.chaincode()));
    assert_eq!(call.chaincode_version, tx.action.executed.as_ref().map_or("", |id| id.version));
    assert_eq!(call.time, tx.header.timestamp.as_ref().map(|time| (time.seconds, time.nanos)));
    assert_eq!(call.function.as_deref(), tx.function());
    assert_eq!(
        call.event.as_ref().map(|event| (event.name.as_str(), &event.payload[..])),
        tx.action.event.as_ref().map(|event| (event.name, event.payload))
    );
    assert_eq!(&*call.creator, tx.signature_header.creator);
    let endorsers = tx.action.endorsements.iter().map(|endorsement| endorsement.endorser);
    assert!(call.endorsers.iter().map(|endorser| &**endorser).eq(endorsers));

    let sizes = call.sizes;
    assert_eq!(sizes.envelope_bytes, tx.bytes.len() as u64);
    assert!(sizes.set_bytes >= sets.iter().map(|set| set.public.encode().len() as u64).sum());
    let parts = sizes.identity_bytes + sizes.signature_bytes + sizes.proposal_bytes;
    assert!(parts + sizes.set_bytes <= sizes.envelope_bytes);
}

#[test]
fn every_transaction_of_the_fixtures_comes_back() {
    for ledger in ["codes-v2", "mixed-v2", "legacy-v1"] {
        let (folder, blocks) =
            (tempfile::tempdir().unwrap(), blocks_of(&fixture(ledger).join("peer")));
        store_blocks(folder.path(), &blocks, 256 << 10);
        let channel = open(folder.path()).unwrap();
        let mut stored = channel.transactions(0..=u64::MAX).map(Result::unwrap);
        for tx in blocks.iter().flat_map(decode) {
            assert_same(&stored.next().unwrap(), &tx);
        }
        assert_eq!(stored.next(), None);
    }
}

#[test]
fn first_uses_are_those_in_the_peers_table() {
    let folder = tempfile::tempdir().unwrap();
    store_blocks(folder.path(), &blocks_of(&fixture("codes-v2/peer")), TINY_MEMORY);
    let channel = open(folder.path()).unwrap();
    let table = fs::read_to_string(fixture("codes-v2/expected.tsv")).unwrap();
    let (mut first_uses, mut repeats) = (BTreeMap::new(), 0);
    for row in table.lines().skip(1) {
        let [block, tx, id, ..] = row.split('\t').collect::<Vec<_>>()[..] else { panic!("{row}") };
        if id.len() == 64 {
            let position = Version::new(block.parse().unwrap(), tx.parse().unwrap());
            // The table has no id for 22:15, whose derived one a later transaction repeats.
            let repeats_derived_id = row.ends_with("an earlier transaction with an empty id");
            let earliest = if repeats_derived_id { Version::new(22, 15) } else { position };
            let first = *first_uses.entry(id).or_insert(earliest);
            repeats += usize::from(first != position);
            assert_eq!(channel.first_use(id).unwrap(), Some(first), "{row}");
        }
    }
    assert!(repeats > 0 && first_uses.len() > 500);
}

#[test]
fn a_certificate_is_stored_once() {
    let (folder, blocks) = (tempfile::tempdir().unwrap(), blocks_of(&fixture("mixed-v2/peer")));
    store_blocks(folder.path(), &blocks, TINY_MEMORY);
    drop(open(folder.path()).unwrap());
    let last = decode(blocks.last().unwrap());
    let identity = last[0].signature_header.creator;
    let copies = |file: &Vec<u8>| file.windows(identity.len()).filter(|w| w == &identity).count();
    assert_eq!(files_in(folder.path()).values().map(copies).sum::<usize>(), 1);
}
