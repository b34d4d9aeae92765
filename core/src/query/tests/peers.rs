//! Answers against what real peers wrote: their snapshots, and their blocks and flags.

use std::fs;
use std::sync::Arc;

use super::*;
use crate::ledger::proto::wire::{Reader, Value};
use crate::ledger::proto::{Message, MetadataWrite};
use crate::ledger::{Change, Code, KeyRef, Transaction};
use crate::query::{Action, Metadata};
use crate::testing::{blocks_of, fixture};

/// The key, value and version in their bytes, and the metadata.
type Row = ([Vec<u8>; 3], Metadata);

fn snapshot_rows(snapshot: &Path) -> BTreeMap<Scope, Vec<Row>> {
    let mut rows = BTreeMap::new();
    for name in ["public_state", "private_state_hashes"] {
        let Ok(data) = fs::read(snapshot.join(format!("{name}.data"))) else { continue };
        let index = fs::read(snapshot.join(format!("{name}.metadata"))).unwrap();
        let (mut data, mut index) = (Reader(&data[1..]), Reader(&index[1..]));
        for _ in 0..index.varint().unwrap() {
            let mut names = str::from_utf8(index.length_prefixed().unwrap()).unwrap().split("$$h");
            let scope = (names.next().unwrap().into(), names.next().map(Into::into));
            let count = index.varint().unwrap();
            rows.insert(scope, (0..count).map(|_| row(data.length_prefixed().unwrap())).collect());
        }
    }
    rows
}

fn row(record: &[u8]) -> Row {
    let (mut reader, mut fields) = (Reader(record), [&[][..]; 4]);
    while let Some((number, Value::Bytes(bytes))) = reader.field().unwrap() {
        fields[number as usize - 1] = bytes;
    }
    let [key, value, metadata, version] = fields;
    let metadata = Metadata::listing(&MetadataWrite::decode(metadata).unwrap().entries);
    ([key, value, version].map(Vec::from), metadata)
}

#[test]
fn the_state_as_of_a_block_is_that_of_the_peers_snapshot() {
    for name in ["codes-v2", "mixed-v2", "bft-v3", "legacy-v1"] {
        let ledger = open(&fixture(name).join("peer"));
        let snapshots: Vec<_> = fs::read_dir(fixture(name).join("snapshots")).unwrap().collect();
        assert!(!snapshots.is_empty());
        for snapshot in snapshots.into_iter().map(Result::unwrap) {
            let block = snapshot.file_name().to_str().unwrap().parse().unwrap();
            let as_row = |key: KeyState| {
                ([key.key, key.value, key.version.to_bytes().to_vec()], key.metadata)
            };
            let ours: BTreeMap<_, Vec<_>> = (whole_state(&ledger, Some(block)).into_iter())
                .map(|(scope, keys)| (scope, keys.into_iter().map(as_row).collect()))
                .collect();
            assert!(ours == snapshot_rows(&snapshot.path()), "{name} as of block {block}");
        }
    }
}

/// A block, a transaction, a key, the transaction's id and its code.
type Listed = (u64, u64, Vec<u8>, Option<String>, Code);

/// Every key that a transaction lists a change for, with the peer's own code, and whether it may be
/// left out: a valid change of metadata, or what Fabric takes for one, does nothing to an absent key.
fn listed_changes(path: &Path) -> BTreeMap<Scope, BTreeMap<Listed, bool>> {
    let mut listed = BTreeMap::<_, BTreeMap<_, _>>::new();
    for block in blocks_of(path) {
        let (number, parts) = (block.number(), block.parts());
        let flags = parts.recorded_flags().unwrap_or_default();
        for (tx, (envelope, &flag)) in (0..).zip(parts.envelopes.iter().zip(flags)) {
            let (transaction, code) = (Transaction::decode(envelope), Code(flag));
            let id = transaction.id.as_deref().map(String::from);
            for (key, change) in transaction.action.namespaces.iter().flat_map(|set| set.changes())
            {
                let scope = (key.namespace.into(), key.collection.map(Into::into));
                let of_scope = listed.entry(scope).or_default();
                (of_scope.entry((number, tx, key.name.into(), id.clone(), code)))
                    .and_modify(|is_optional| *is_optional = code == Code::VALID)
                    .or_insert(code == Code::VALID && matches!(change, Change::Metadata(_)));
            }
        }
    }
    listed
}

fn as_listed(event: &Event) -> Listed {
    let origin = event.origin.as_deref().unwrap();
    assert_eq!(origin.reason.is_some(), origin.code != Code::VALID, "{event:?}");
    (event.block, event.tx.unwrap(), event.key.clone(), origin.id.clone(), origin.code)
}

#[test]
fn a_history_has_every_attempt_in_the_blocks_with_the_peers_code() {
    let with_failed = HistoryOptions { failed: true, ..in_ledger_order() };
    for name in ["codes-v2/peer", "mixed-v2/peer"] {
        let (ledger, mut failures) = (open(&fixture(name)), 0);
        for ((chaincode, collection), mut listed) in listed_changes(&fixture(name)) {
            let keys = match &collection {
                Some(collection) => Keys::collection(&chaincode, collection),
                None => Keys::with_prefix(&chaincode, b""),
            };
            let all = history(&ledger, &keys, &with_failed);
            let is_listed = |event: &&Event| {
                event.action != Action::Expire && event.key != KeyRef::CHANNEL_CONFIG.name
            };
            let ours: Vec<_> = all.iter().filter(is_listed).map(as_listed).collect();
            listed.retain(|change, is_optional| !*is_optional || ours.contains(change));
            assert!(ours.iter().eq(listed.keys()), "{name}: {chaincode:?} {collection:?}");

            for key in all.iter().map(|event| &event.key).step_by(all.len() / 8 + 1) {
                let one = match &collection {
                    Some(collection) => Keys::hashed(&chaincode, collection, key),
                    None => Keys::one(&chaincode, key),
                };
                let of_key = all.iter().filter(|event| event.key == *key);
                assert!(history(&ledger, &one, &with_failed).iter().eq(of_key), "{one:?}");
            }
            failures += all.iter().filter(|event| has_failed(event)).count();
            let committed: Vec<_> = all.into_iter().filter(|event| !has_failed(event)).collect();
            assert!(history(&ledger, &keys, &in_ledger_order()) == committed);
        }
        assert!(failures > 100, "{name}: {failures}");
    }
}

fn has_failed(event: &Event) -> bool {
    event.origin.as_ref().is_some_and(|origin| origin.code != Code::VALID)
}

#[test]
fn order_bounds_and_memory_change_no_event() {
    let mut ledger = open(&fixture("mixed-v2/peer"));
    let whole = HistoryOptions { failed: true, ..in_ledger_order() };
    for (scope, keys) in scopes(&ledger) {
        ledger.memory_bytes = 1 << 30;
        let all = history(&ledger, &keys, &whole);
        // A pass then holds a few changes, and ends inside blocks and transactions.
        ledger.memory_bytes = 8 << 10;
        assert!(history(&ledger, &keys, &whole) == all, "{scope:?}");

        let part =
            HistoryOptions { from: Some(30), through: Some(70), oldest_first: false, ..whole };
        let transactions = all.chunk_by(|a, b| (a.block, a.tx) == (b.block, b.tx));
        let expected = transactions.rev().flatten().filter(|e| (30..=70).contains(&e.block));
        assert!(history(&ledger, &keys, &part).iter().eq(expected), "{scope:?}");
    }
}

#[test]
fn a_peer_that_joined_from_a_snapshot_has_the_same_state_and_the_history_since() {
    let from_snapshot = Some(fixture("codes-v2/snapshots/45"));
    let options = Options { from_snapshot, ..Options::default() };
    let joined = Ledger::open(&[fixture("from-snapshot-v2/peer")], &options).unwrap();
    let full = open(&fixture("codes-v2/peer"));
    assert_eq!(joined.blocks(), 45..=84);
    for block in [45, 47, 48, 84] {
        assert!(whole_state(&joined, Some(block)) == whole_state(&full, Some(block)), "{block}");
    }
    let since = HistoryOptions { from: Some(46), failed: true, ..HistoryOptions::default() };
    let before = HistoryOptions { through: Some(45), failed: true, ..HistoryOptions::default() };
    for (scope, keys) in scopes(&full) {
        // Reasons differ, since a snapshot does not say where an id was first used.
        let [ours, expected] = [&joined, &full].map(|ledger| {
            let mut events = history(ledger, &keys, &since);
            let origins = events.iter_mut().filter_map(|event| event.origin.as_mut());
            origins.for_each(|origin| Arc::make_mut(origin).reason = None);
            events
        });
        assert!(ours == expected, "{scope:?}");
        let inherited = history(&joined, &keys, &before);
        assert_eq!(inherited.len(), state(&full, &keys, Some(45)).len(), "{scope:?}");
        assert!(inherited.iter().all(|e| e.action == Action::Write && e.origin.is_none()));
    }
}
