//! Small ledgers whose answers follow from the paper or from Fabric's rules.

use fabreplay_crypto::sha256;

use super::*;
use crate::ledger::{Code, Key, Version};
use crate::query::Action;
use crate::testing;
use crate::workload::network::{
    Collection, Definition, Network, Policy, RwSet, Signers, private, public,
};

const CHAINCODE: &str = "cc";
/// A collection with a block-to-live of 1.
const BRIEF: &str = "brief";
/// Blocks 0 and 1 start the channel and define the chaincode.
const SET_UP: u64 = 1;

type Fill<'a> = &'a dyn Fn(&mut RwSet) -> &mut RwSet;

/// A block for each list of transactions, from block 2 on.
fn ledger_of(story: &[&[Fill]]) -> Ledger {
    let (mut network, genesis) = Network::for_test(1);
    let brief = Collection { name: BRIEF.into(), block_to_live: 1, policy: None };
    let definition = Definition::new(CHAINCODE, Policy::Signers(Signers::peers(1, [0])));
    let define = network.define(&Definition { collections: vec![brief], ..definition }, None);
    let mut blocks = vec![genesis, network.order([define])];
    for transactions in story {
        let draft = |fill: &Fill| {
            let mut rwset = RwSet::default();
            fill(&mut rwset);
            network.draft(CHAINCODE, rwset)
        };
        let drafts: Vec<_> = transactions.iter().map(draft).collect();
        blocks.push(network.order(drafts));
    }
    open(testing::Ledger::of(&blocks).save().path())
}

fn key(name: &str) -> Key {
    public(CHAINCODE, name)
}

fn steps(events: &[Event]) -> Vec<(u64, Option<u64>, Action)> {
    events.iter().map(|event| (event.block, event.tx, event.action)).collect()
}

/// Table 6 of Thakkar and Natarajan.
#[test]
fn the_papers_table_of_states() {
    let ledger = ledger_of(&[
        &[&|tx| tx.write(key("k1"), "v1")],
        &[&|tx| tx.write(key("k2"), "v1")],
        &[&|tx| tx.write(key("k3"), "v1")],
        &[&|tx| tx.delete(key("k1")).write(key("k2"), "v2")],
    ]);
    for (block, expected) in
        [(1, "k1=v1"), (2, "k1=v1 k2=v1"), (3, "k1=v1 k2=v1 k3=v1"), (4, "k2=v2 k3=v1")]
    {
        let keys = state(&ledger, &Keys::with_prefix(CHAINCODE, b""), Some(SET_UP + block));
        let pair =
            |key: &KeyState| format!("{}={}", key.key.escape_ascii(), key.value.escape_ascii());
        assert_eq!(keys.iter().map(pair).collect::<Vec<_>>().join(" "), expected, "block {block}");
    }
    let k1 = history(&ledger, &Keys::one(CHAINCODE, b"k1"), &HistoryOptions::default());
    assert_eq!(steps(&k1), [(5, Some(0), Action::Delete), (2, Some(0), Action::Write)]);
}

#[test]
fn private_data_goes_at_the_end_of_its_last_block_unless_it_is_written_again() {
    let secret = |name| private(CHAINCODE, BRIEF, name);
    let filler: &[Fill] = &[&|tx| tx.write(key("other"), "x")];
    let ledger = ledger_of(&[
        &[&|tx| tx.write(secret("a"), "1").write(secret("b"), "1").write(secret("c"), "1")],
        &[&|tx| tx.purge(secret("c"))],
        &[&|tx| tx.write(secret("b"), "2")],
        &[&|tx| tx.write(secret("a"), "2")],
        filler,
    ]);
    let keys = |name: &str| Keys::private(CHAINCODE, BRIEF, name.as_bytes());
    let live_after = |name| -> Vec<_> {
        ledger.blocks().filter(|&at| !state(&ledger, &keys(name), Some(at)).is_empty()).collect()
    };
    assert_eq!(["a", "b", "c"].map(live_after), [vec![2, 3, 5, 6], vec![2, 3, 4, 5], vec![2]]);

    let story = |name| steps(&history(&ledger, &keys(name), &in_ledger_order()));
    let write = |block| (block, Some(0), Action::Write);
    assert_eq!(story("a"), [write(2), (4, None, Action::Expire), write(5)]);
    assert_eq!(story("b"), [write(2), write(4), (6, None, Action::Expire)]);
    assert_eq!(story("c"), [write(2), (3, Some(0), Action::Purge)]);

    let by_hash = state(&ledger, &Keys::hashed(CHAINCODE, BRIEF, &sha256(&[b"a"])), None);
    assert_eq!((&by_hash[0].value[..], by_hash[0].expires_after), (&sha256(&[b"2"])[..], Some(7)));
}

#[test]
fn a_policy_stays_with_its_key_until_it_is_cleared_or_the_key_is_deleted() {
    let policy = || Some(Signers::peers(1, [0]).encode());
    let ledger = ledger_of(&[
        &[&|tx| tx.write(key("k"), "1")],
        &[&|tx| tx.set_policy(key("k"), policy())],
        &[&|tx| tx.write(key("k"), "2")],
        &[&|tx| tx.set_policy(key("k"), None)],
        &[&|tx| tx.write(key("k"), "3").set_policy(key("k"), policy())],
        &[&|tx| tx.delete(key("k")), &|tx| tx.write(key("k"), "4")],
    ]);
    let keys = Keys::one(CHAINCODE, b"k");
    let expected =
        [("1", false), ("1", true), ("2", true), ("2", false), ("3", true), ("4", false)];
    for (block, (value, has_policy)) in (2..).zip(expected) {
        let key = state(&ledger, &keys, Some(block)).remove(0);
        assert_eq!((key.version.block, &key.value[..]), (block, value.as_bytes()));
        let policy = key.metadata.endorsement_policy();
        assert_eq!(policy.as_deref(), has_policy.then_some("'Org1MSP.peer'"), "block {block}");
    }
    let actions = history(&ledger, &keys, &in_ledger_order()).into_iter().map(|e| e.action.name());
    assert_eq!(
        actions.collect::<Vec<_>>(),
        ["write", "set-metadata", "write", "set-metadata", "write", "delete", "write"]
    );
}

#[test]
fn a_failed_attempt_is_listed_on_request_and_never_reaches_the_state() {
    let read = Some(Version::new(2, 0));
    let ledger = ledger_of(&[
        &[&|tx| tx.write(key("k"), "1")],
        &[&|tx| tx.read(key("k"), read).write(key("k"), "2"), &|tx| {
            tx.read(key("k"), read).write(key("k"), "3").write(key("never"), "3")
        }],
    ]);
    let with_failed = HistoryOptions { failed: true, ..HistoryOptions::default() };
    let values = |name: &[u8], options: &HistoryOptions| -> Vec<u8> {
        let events = history(&ledger, &Keys::one(CHAINCODE, name), options);
        events.into_iter().flat_map(|event| event.value.unwrap()).collect()
    };
    assert_eq!(values(b"k", &HistoryOptions::default()), b"21");
    assert_eq!(values(b"k", &with_failed), b"321");

    let never = Keys::one(CHAINCODE, b"never");
    assert_eq!(state(&ledger, &never, None), []);
    let origin = history(&ledger, &never, &with_failed).remove(0).origin.unwrap();
    assert_eq!(origin.code, Code::MVCC_READ_CONFLICT);
    assert_eq!(origin.creator_msp.as_deref(), Some("Org1MSP"));
    assert!(origin.reason.as_ref().unwrap().contains("3:0"), "{origin:?}");
}

#[test]
fn a_key_or_a_prefix_takes_in_no_neighbour() {
    const NAMES: [&str; 6] = ["a", "a\0", "ab", "a\u{10ffff}", "b", "b\0"];
    let ledger =
        ledger_of(&[&[&|tx| NAMES.iter().fold(tx, |tx, name| tx.write(key(name), *name))]]);
    for (keys, expected) in [
        (Keys::one(CHAINCODE, b"a"), &NAMES[..1]),
        (Keys::with_prefix(CHAINCODE, b"a"), &NAMES[..4]),
        (Keys::with_prefix(CHAINCODE, b"a\xf4"), &NAMES[3..4]),
        (Keys::with_prefix(CHAINCODE, b"a\xff"), &[]),
        (Keys::with_prefix(CHAINCODE, b"\xff"), &[]),
        (Keys::with_prefix("c", b""), &[]),
    ] {
        let expected: Vec<_> = expected.iter().map(|name| name.as_bytes()).collect();
        let in_state: Vec<_> = state(&ledger, &keys, None).into_iter().map(|k| k.key).collect();
        let events = history(&ledger, &keys, &HistoryOptions::default());
        assert_eq!(in_state, expected);
        assert_eq!(events.into_iter().map(|event| event.key).collect::<Vec<_>>(), expected);
    }
}
