//! Tables 1 and 2 of Thakkar and Natarajan, "Scaling Hyperledger Fabric Using Pipelined
//! Execution and Sparse Peers".

use std::collections::BTreeMap;

use super::scenario::{B1, Scenario, at, codes_of, key, range};
use super::simulation::{Simulation, with_tools};
use crate::ledger::{Code, Version};
use crate::protocol::Batch;

const VALID: Code = Code::VALID;
const SET_UP: u64 = B1;

/// `includes_end` says whether T5's range takes in k5, as the paper supposes.
fn table_1(includes_end: bool) -> Scenario {
    let mut s = Scenario::new();
    let v1 = at(SET_UP, 0);
    let set_up = s.tx(|t| t.write(key("k1"), "1").write(key("k4"), "1").write(key("k6"), "1"));
    s.block([set_up]);
    let t1 = s.tx(|t| t.read(key("k6"), v1).write(key("k1"), "2"));
    let t2 = s.tx(|t| t.read(key("k1"), v1).write(key("k6"), "2"));
    let t3 = s.tx(|t| t.write(key("k6"), "2"));
    let t4 = s.tx(|t| t.write(key("k5"), "1"));
    s.block([t1, t2, t3, t4]);
    let t5 =
        s.tx(|t| t.scan(range("k2", "k5", !includes_end, &[("k4", v1)])).write(key("k7"), "2"));
    let t6 = s.tx(|t| t.read(key("k4"), v1).write(key("k4"), "2"));
    s.block([t5, t6]);
    s
}

fn names(batches: &[Batch]) -> Vec<String> {
    let number = |position: Version| 1 + position.tx + 4 * (position.block - SET_UP - 1);
    batches.iter().flat_map(Batch::positions).map(|at| format!("T{}", number(at))).collect()
}

#[test]
fn table_2_ends_with_the_papers_verdicts_and_state() {
    let (stale, phantom) = (Code::MVCC_READ_CONFLICT, Code::PHANTOM_READ_CONFLICT);
    let results =
        table_1(true).expect(&[&[VALID], &[VALID, stale, VALID, VALID], &[phantom, VALID]]);
    let updates = results[SET_UP as usize..].iter().flat_map(|(_, updates)| updates);
    let state: BTreeMap<_, _> =
        updates.map(|u| (u.key.clone(), u.entry.value.as_deref().unwrap())).collect();
    let row_5 = [("k1", b"2"), ("k4", b"2"), ("k5", b"1"), ("k6", b"2")];
    assert_eq!(state, row_5.map(|(name, value)| (key(name), &value[..])).into());
}

/// The paper starts with T1 and T4. T6 starts too here, since no writer waits for a reader; and T2
/// and T5 are judged where the paper drops them, since an edge alone proves nothing.
#[test]
fn table_2_runs_in_three_rounds_before_any_commit() {
    let scenario = table_1(true);
    with_tools(|tools| {
        let pipeline = Simulation::new(&scenario.blocks, tools, 100);
        pipeline.settle(SET_UP as usize + 1);
        pipeline.admit(2);
        for expected in [&["T1", "T4", "T6"][..], &["T2", "T5"], &["T3"], &[]] {
            let round = pipeline.dispatch_ready();
            assert_eq!(names(&round), expected);
            round.into_iter().rev().for_each(|batch| pipeline.decide(batch));
        }
        assert!(pipeline.commit(|| ()) && pipeline.commit(|| ()));
        assert_eq!(codes_of(&pipeline.results.borrow())[2], [Code::PHANTOM_READ_CONFLICT, VALID]);
    });
}

#[test]
fn t5_is_valid_if_its_scan_ran_to_the_end() {
    let stale = Code::MVCC_READ_CONFLICT;
    table_1(false).expect(&[&[VALID], &[VALID, stale, VALID, VALID], &[VALID, VALID]]);
}
