//! Random ledgers on a few keys, through the pipeline in random orders, against the serial engine.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};

use super::scenario::{BRIEF, CHAINCODE, Scenario, definition, key, only, range};
use super::simulation::{run_engine, run_in_random_order};
use crate::engine::MemoryPeer;
use crate::ledger::{Block, Code, Entry, Key};
use crate::workload::network::{Draft, RwSet, private, sequence_key};
use crate::{Engine, Plugins};

const NAMES: [&str; 4] = ["a", "b", "c", "d"];

#[derive(Clone, Debug)]
enum Operation {
    Read(Key),
    Scan { from: usize, to: usize, exhausted: bool },
    Write(Key),
    Delete(Key),
    SetPolicy(Key, Option<usize>),
}

#[derive(Clone, Debug)]
struct Plan {
    operations: Vec<Operation>,
    endorsers: &'static [usize],
    /// Plans with the same number have the same id.
    shared_id: Option<u64>,
    /// Redefines the chaincode instead, to need this many organisations.
    redefines: Option<usize>,
}

fn plan() -> impl Strategy<Value = Plan> {
    let any_key = || {
        (0..NAMES.len() + 1)
            .prop_map(|i| NAMES.get(i).map_or(private(CHAINCODE, BRIEF, "p"), |name| key(name)))
    };
    let operation = prop_oneof![
        3 => any_key().prop_map(Operation::Read),
        2 => (0..NAMES.len(), 0..NAMES.len(), any::<bool>())
            .prop_map(|(from, to, exhausted)| Operation::Scan { from, to, exhausted }),
        4 => any_key().prop_map(Operation::Write),
        1 => any_key().prop_map(Operation::Delete),
        1 => (any_key(), prop::option::of(0..2usize)).prop_map(|(k, p)| Operation::SetPolicy(k, p)),
    ];
    let endorsers = prop::sample::select(vec![&[0, 1][..], &[0, 1], &[0, 1], &[0], &[1]]);
    let (shared_id, redefines) =
        (prop::option::weighted(0.15, 0..4u64), prop::option::weighted(0.05, 1..3usize));
    (prop::collection::vec(operation, 1..4), endorsers, shared_id, redefines).prop_map(
        |(operations, endorsers, shared_id, redefines)| Plan {
            operations,
            endorsers,
            shared_id,
            redefines,
        },
    )
}

/// Simulates each block on the state before it, so that reads hold until something intervenes.
fn ledger(plans: &[Vec<Plan>]) -> Vec<Block> {
    let (mut scenario, mut peer) = (Scenario::new(), MemoryPeer::new(Plugins::default()));
    let (mut state, mut applied) = (BTreeMap::new(), 0);
    for block in plans {
        for earlier in &scenario.blocks[applied..] {
            let updates = peer.apply(earlier).unwrap().updates;
            state.extend(updates.into_iter().map(|update| (update.key, update.entry)));
        }
        applied = scenario.blocks.len();
        state.retain(|_, entry| entry.is_live_in(applied as u64));
        let drafts: Vec<_> = block.iter().map(|plan| draft(&mut scenario, plan, &state)).collect();
        scenario.block(drafts);
    }
    scenario.blocks
}

fn draft(scenario: &mut Scenario, plan: &Plan, state: &BTreeMap<Key, Entry>) -> Draft {
    let version = |key: &Key| state.get(key).map(|entry| entry.version);
    if let Some(needed) = plan.redefines {
        return scenario.network.define(&definition(2, needed), version(&sequence_key(CHAINCODE)));
    }
    let mut rwset = RwSet::default();
    for operation in plan.operations.iter().cloned() {
        match operation {
            Operation::Read(key) => rwset.read(key.clone(), version(&key)),
            Operation::Write(key) => rwset.write(key, "value"),
            Operation::Delete(key) => rwset.delete(key),
            Operation::SetPolicy(key, organisation) => {
                rwset.set_policy(key, organisation.and_then(only))
            }
            Operation::Scan { from, to, exhausted } => {
                let covered = (from..to).chain(Some(to).filter(|_| !exhausted));
                let seen = covered.map(|index| (NAMES[index], version(&key(NAMES[index]))));
                let seen: Vec<_> = seen.filter(|(_, version)| version.is_some()).collect();
                rwset.scan(range(NAMES[from], NAMES[to], exhausted, &seen))
            }
        };
    }
    let draft = Draft { rwset, ..scenario.tx_by(plan.endorsers, |nothing| nothing) };
    Draft { nonce: plan.shared_id.map_or(draft.nonce, |id| u64::MAX - id), ..draft }
}

#[test]
fn any_order_of_events_gives_the_serial_results() {
    let mut runner = TestRunner::new(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    });
    let blocks = prop::collection::vec(prop::collection::vec(plan(), 1..8), 1..10);
    let codes_seen = RefCell::new(BTreeSet::new());
    let outcome = runner.run(&(blocks, any::<[u64; 6]>()), |(plans, seeds)| {
        let blocks = ledger(&plans);
        let serial = run_engine(Engine::Serial, &blocks);
        for seed in seeds {
            prop_assert_eq!(&run_in_random_order(&blocks, seed), &serial);
        }
        let verdicts = serial.iter().flat_map(|(verdicts, _)| verdicts);
        codes_seen.borrow_mut().extend(verdicts.map(|verdict| verdict.code));
        Ok(())
    });
    outcome.unwrap();
    assert_eq!(codes_seen.take(), [0, 9, 10, 11, 12].map(Code).into());
}

#[test]
fn a_range_over_very_many_waiting_writes_still_sees_them_all() {
    let mut scenario = Scenario::new();
    let names: Vec<_> = (0..300).map(|index| format!("k{index:03}")).collect();
    let writers: Vec<_> =
        names.iter().map(|name| scenario.tx(|t| t.write(key(name), "1"))).collect();
    scenario.block(writers);
    let versions = (0..).map(|tx| super::scenario::at(super::scenario::B1, tx));
    let seen: Vec<_> = names.iter().map(String::as_str).zip(versions).collect();
    let scans =
        [&seen[..], &seen[..299]].map(|seen| scenario.tx(|t| t.scan(range("k", "", true, seen))));
    scenario.block(scans);
    scenario.expect(&[&[Code::VALID; 300], &[Code::VALID, Code::PHANTOM_READ_CONFLICT]]);
}
