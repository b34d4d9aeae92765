//! Pipelines with one part broken on purpose. Each records its own trace, and the model must
//! reject that trace at the first step where the break shows.

use std::ops::ControlFlow;

use fabreplay_spec::testing::check_traces;
use fabreplay_spec::{Conformance, TraceReport};
use tempfile::NamedTempFile;

use super::scenario::{B1, Scenario, at, key, range};
use super::simulation::{keep, with_tools};
use crate::engine::intake::Received;
use crate::engine::workbench::Workbench;
use crate::engine::{Intake, JudgedBlock, Tools, Trace, TraceFile};
use crate::ledger::{Block, Transaction, Update};
use crate::protocol::{Pipeline, Window};
use crate::workload::network::{ConfigChange, Draft};

/// Cuts the trace after block 3, so that some breaks show only in the second window.
const WINDOW_TRANSACTIONS: usize = 8;

#[derive(Clone, Copy, PartialEq)]
enum Break {
    Nothing,
    NoReadEdges,
    NoRangeEdges,
    NoBarrier,
    NoIdsInFlight,
    NoTombstones,
    EvictByKey,
    EvictUnstored,
    StoreLosesDeletes,
}

fn ledger() -> Vec<Block> {
    let mut s = Scenario::new();
    let block_2 = ["k", "old"].map(|name| s.tx(|t| t.write(key(name), "2")));
    s.block(block_2);
    let create = s.tx(|t| t.write(key("b"), "3"));
    let same_id = Draft { nonce: create.nonce, ..s.tx(|t| t.write(key("z"), "4")) };
    let block_3 = [
        s.tx(|t| t.write(key("k"), "3")),
        s.tx(|t| t.read(key("k"), at(2, 0))),
        create,
        s.tx(|t| t.scan(range("a", "c", true, &[]))),
        s.tx(|t| t.delete(key("old"))),
    ];
    s.block(block_3);
    let block_4 =
        [s.tx(|t| t.write(key("k"), "4")), s.tx(|t| t.read(key("old"), at(2, 1))), same_id];
    s.block(block_4);
    let block_5 = [s.tx(|t| t.read(key("k"), at(4, 0)).read(key("old"), None))];
    s.block(block_5);
    let members = vec![s.network.organisations[0].client.clone()];
    s.blocks.push(s.network.reconfigure(&ConfigChange::Revoke { organisation: 0, members }));
    let block_7 = [s.tx(|t| t.write(key("y"), "7"))];
    s.block(block_7);
    s.blocks
}

/// The real state machine and workbench on one thread, in a fixed order of steps.
struct Mutant<'a> {
    broken: Break,
    tools: Tools<'a>,
    trace: &'a Trace<'a>,
    bench: Workbench<'a>,
    machine: Pipeline,
}

impl Mutant<'_> {
    /// Admits all the blocks, and then judges what is ready and commits one block by turns.
    fn run(&mut self, blocks: Vec<Received>) {
        blocks.into_iter().for_each(|block| self.admit(block));
        while !self.machine.is_empty() {
            self.judge_what_is_ready();
            self.machine.block_to_commit().into_iter().for_each(|number| self.commit(number));
        }
    }

    fn admit(&mut self, received: Received) {
        let block = received.block.clone();
        self.trace.received(&received);
        self.machine.receive(block.number(), block.parts().envelopes.len(), 0);
        let (number, mut footprints) = self.bench.prepare(vec![received]).remove(0);
        match self.broken {
            Break::NoReadEdges => footprints.forget_reads(),
            Break::NoRangeEdges => footprints.forget_ranges(),
            Break::NoIdsInFlight => {
                for envelope in &block.parts().envelopes {
                    let id = Transaction::decode_headers_only(envelope).header.tx_id;
                    self.bench.dirty.evict_id(id);
                }
            }
            _ => {}
        }
        self.machine.prepared(number, footprints);
        self.trace.admitted(self.machine.admit().unwrap());
    }

    fn judge_what_is_ready(&mut self) {
        let batches: Vec<_> = std::iter::from_fn(|| self.machine.dispatch(1)).collect();
        batches.iter().for_each(|batch| self.trace.dispatched(batch));
        for batch in batches.into_iter().rev() {
            self.bench.judge(&batch).unwrap();
            if self.broken == Break::NoTombstones && batch.positions().next() == at(3, 4) {
                self.bench.dirty.evict(&key("old"), 3);
            }
            self.trace.finished(&batch);
            self.machine.finish(batch);
        }
    }

    fn commit(&mut self, number: u64) {
        let mut commit = |block: JudgedBlock| {
            if self.broken == Break::EvictUnstored {
                return Ok(ControlFlow::Continue(()));
            }
            let is_stored = |update: &&Update| {
                self.broken != Break::StoreLosesDeletes || update.entry.value.is_some()
            };
            let updates = &Vec::from_iter(block.updates.iter().filter(is_stored).cloned());
            self.trace.exposing(number, block.updates);
            keep(self.tools.store, JudgedBlock { updates, ..block });
            self.trace.committed(number);
            if self.broken == Break::EvictByKey {
                updates.iter().for_each(|update| self.bench.dirty.evict(&update.key, u64::MAX));
            }
            Ok(ControlFlow::Continue(()))
        };
        assert!(self.bench.commit(number, &mut commit).unwrap().is_continue());
        self.machine.evicted();
    }
}

fn check(broken: Break) -> TraceReport {
    let path = NamedTempFile::new().unwrap();
    let (file, blocks) = (TraceFile::new(path.reopen().unwrap()), ledger());
    with_tools(|tools| {
        let mut intake = Intake::new();
        let trace = &file.start("test", 0, &intake);
        let tools = Tools { trace: Some(trace), ..tools };
        let mut received: Vec<_> =
            blocks.iter().map(|block| intake.receive(block.clone(), tools.crypto)).collect();
        if broken == Break::NoBarrier {
            received[7].config = received[5].config.clone();
        }
        let machine = Pipeline::new(Window { transactions: usize::MAX, bytes: usize::MAX });
        let mut mutant = Mutant { broken, tools, trace, bench: Workbench::new(tools), machine };
        let together = received.split_off(B1 as usize + 1);
        received.into_iter().for_each(|alone| mutant.run(vec![alone]));
        mutant.run(together);
        trace.ended(blocks.len() as u64);
    });
    file.finish().unwrap();
    check_traces(&[path], WINDOW_TRANSACTIONS).remove(0)
}

#[track_caller]
fn assert_rejected(broken: Break, first_bad_event: &str, reason: &str) {
    match check(broken).conformance {
        Conformance::Rejected { event, allowed, .. } => {
            assert_eq!(event, first_bad_event, "{allowed}");
            assert!(allowed.contains(reason), "{allowed}");
        }
        other => panic!("{other:?}"),
    }
}

#[test]
fn with_nothing_broken_the_trace_conforms() {
    let report = check(Break::Nothing);
    assert_eq!(report.conformance, Conformance::Conforms);
    assert_eq!((report.transactions, report.windows), (15, 2));
}

#[test]
fn a_scheduler_that_ignores_reads() {
    assert_rejected(Break::NoReadEdges, "Dispatch of 3:1", "3:1 is waiting behind 3:0");
}

#[test]
fn a_scheduler_that_ignores_ranges() {
    assert_rejected(Break::NoRangeEdges, "Dispatch of 3:3", "3:3 is waiting behind 3:2");
}

#[test]
fn an_intake_without_the_barrier() {
    assert_rejected(Break::NoBarrier, "Prepare of block 7", "under the last configuration");
}

#[test]
fn a_dirty_state_without_ids() {
    assert_rejected(Break::NoIdsInFlight, "ReadDirty by 4:2", "gives the version of 3:2");
}

#[test]
fn a_dirty_state_without_tombstones() {
    assert_rejected(Break::NoTombstones, "ReadDirty by 4:1", "gives the version of 3:4");
}

#[test]
fn an_eviction_that_takes_later_versions_too() {
    assert_rejected(Break::EvictByKey, "ReadDirty by 5:0", "gives the version of 4:0");
}

#[test]
fn an_eviction_of_what_the_store_lacks() {
    assert_rejected(Break::EvictUnstored, "Evict of block 0", "no block is committed");
}

#[test]
fn a_store_that_loses_deletes() {
    let reason = r#"for key "old" in "cc", the store gives no value"#;
    assert_rejected(Break::StoreLosesDeletes, "ReadStore by 5:0", reason);
}
