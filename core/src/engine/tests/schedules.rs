//! Random ledgers on a few keys, through the pipeline in random orders, against the serial engine.

use std::cell::RefCell;
use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};

use super::scenario::{Scenario, key, range};
use super::simulation::{run_engine, run_in_random_order};
use crate::Engine;
use crate::ledger::Code;
use crate::workload::script::{self, Members};

#[test]
fn any_order_of_events_gives_the_serial_results() {
    let mut runner = TestRunner::new(ProptestConfig {
        cases: 96,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    });
    let scripts = prop::collection::vec(any::<u8>(), 50..700);
    let codes_seen = RefCell::new(BTreeSet::new());
    let outcome = runner.run(&(scripts, any::<[u64; 6]>()), |(script, seeds)| {
        let blocks = script::blocks(&script, Members::Honest);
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
