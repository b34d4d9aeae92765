//! The threads of the pipeline: one reads, workers prepare and judge, and the caller commits.
//!
//! They decide nothing. Each tells the state machine what it has done, and starts what that frees.

use std::thread;

use parking_lot::{Condvar, Mutex};
use rayon::Scope;

use super::intake::Received;
use super::prepare::{PREPARE_TRANSACTIONS, next_batch};
use super::workbench::Workbench;
use super::{Commit, Tools, Trace, trace};
use crate::meters::{self, Stage, during};
use crate::protocol::{Pipeline, Window};
use crate::store::StoreError;

/// Makes the state machine's lock rare, and still leaves work for the other threads.
const JUDGE_TRANSACTIONS: usize = 256;
/// For each worker: a batch in hand, one waiting, and one being judged or committed.
const BATCHES_PER_WORKER: usize = 3;

struct Driver<'a> {
    bench: Workbench<'a>,
    workers: usize,
    pace: Pace,
    trace: Option<&'a Trace<'a>>,
    state: Mutex<State>,
    room_freed: Condvar,
    block_decided: Condvar,
}

/// How many transactions are prepared together, judged together, and in flight.
struct Pace {
    prepare: usize,
    judge: usize,
    window: usize,
}

struct State {
    machine: Pipeline,
    judging: usize,
    has_read_all: bool,
    is_stopped: bool,
    failure: Option<StoreError>,
}

pub(super) fn run(
    received: impl Iterator<Item = Received> + Send,
    tools: Tools,
    commit: impl Commit,
) -> Result<(), StoreError> {
    let workers = tools.workers.current_num_threads();
    let pace = match tools.trace {
        None => Pace {
            prepare: PREPARE_TRANSACTIONS,
            judge: JUDGE_TRANSACTIONS,
            window: PREPARE_TRANSACTIONS * (BATCHES_PER_WORKER * workers + 1),
        },
        Some(_) => Pace {
            prepare: trace::PREPARE_TRANSACTIONS,
            judge: trace::JUDGE_TRANSACTIONS,
            window: trace::WINDOW_TRANSACTIONS,
        },
    };
    let transactions = pace.window;
    let driver = &Driver {
        bench: Workbench::new(tools),
        workers,
        pace,
        trace: tools.trace,
        state: Mutex::new(State {
            machine: Pipeline::new(Window { transactions, bytes: tools.window_bytes }),
            judging: 0,
            has_read_all: false,
            is_stopped: false,
            failure: None,
        }),
        room_freed: Condvar::new(),
        block_decided: Condvar::new(),
    };
    tools.workers.in_place_scope(|jobs| {
        thread::scope(|threads| {
            threads.spawn(meters::carried(move || driver.read(received, jobs)));
            let _guard = StopOnPanic(driver);
            let outcome = driver.commit_in_order(commit, jobs);
            driver.stop(None);
            outcome
        })
    })
}

impl Driver<'_> {
    fn read<'s>(&'s self, mut received: impl Iterator<Item = Received>, jobs: &Scope<'s>) {
        let _guard = StopOnPanic(self);
        while let Some(batch) = next_batch(&mut received, self.pace.prepare, |next| &next.block) {
            self.record(|trace| batch.iter().for_each(|block| trace.received(block)));
            let mut state = self.state.lock();
            self.room_freed.wait_while(&mut state, |s| !s.is_stopped && !s.machine.has_room());
            if state.is_stopped {
                return;
            }
            for Received { block, is_judged, .. } in &batch {
                let transactions = if *is_judged { block.parts().envelopes.len() } else { 0 };
                state.machine.receive(block.number(), transactions, block.size_bytes());
            }
            drop(state);
            jobs.spawn(move |jobs| self.prepare(batch, jobs));
        }
        self.state.lock().has_read_all = true;
        self.block_decided.notify_one();
    }

    fn prepare<'s>(&'s self, batch: Vec<Received>, jobs: &Scope<'s>) {
        let _guard = StopOnPanic(self);
        let prepared = during(Stage::Plan, || self.bench.prepare(batch));
        let mut state = self.state.lock();
        during(Stage::Schedule, || {
            prepared.into_iter().for_each(|(number, all)| state.machine.prepared(number, all));
            while let Some(number) = state.machine.admit() {
                self.record(|trace| trace.admitted(number));
            }
            self.hand_out(&mut state, jobs);
        });
    }

    fn hand_out<'s>(&'s self, state: &mut State, jobs: &Scope<'s>) {
        while state.judging < self.workers && !state.is_stopped {
            let Some(batch) = state.machine.dispatch(self.pace.judge) else { break };
            self.record(|trace| trace.dispatched(&batch));
            state.judging += 1;
            jobs.spawn(move |jobs| {
                let _guard = StopOnPanic(self);
                if let Err(failure) = during(Stage::Judge, || self.bench.judge(&batch)) {
                    return self.stop(Some(failure));
                }
                let mut state = self.state.lock();
                during(Stage::Schedule, || {
                    state.judging -= 1;
                    self.record(|trace| trace.finished(&batch));
                    state.machine.finish(batch);
                    self.hand_out(&mut state, jobs);
                });
            });
        }
        if state.machine.block_to_commit().is_some() {
            self.block_decided.notify_one();
        }
    }

    fn commit_in_order(&self, mut commit: impl Commit, jobs: &Scope) -> Result<(), StoreError> {
        let mut state = self.state.lock();
        while !(state.is_stopped || (state.has_read_all && state.machine.is_empty())) {
            let Some(number) = state.machine.block_to_commit() else {
                self.block_decided.wait(&mut state);
                continue;
            };
            meters::sample(|| state.machine.depths());
            drop(state);
            let (flow, remains) =
                during(Stage::Compare, || self.bench.commit_leaving(number, &mut commit))?;
            if flow.is_break() {
                return Ok(());
            }
            jobs.spawn(move |_| drop(remains));
            state = self.state.lock();
            state.machine.evicted();
            if state.machine.has_room() {
                self.room_freed.notify_one();
            }
        }
        state.failure.take().map_or(Ok(()), Err)
    }

    fn record(&self, event: impl FnOnce(&Trace)) {
        if let Some(trace) = self.trace {
            event(trace);
        }
    }

    fn stop(&self, failure: Option<StoreError>) {
        let mut state = self.state.lock();
        state.is_stopped = true;
        state.failure = state.failure.take().or(failure);
        self.room_freed.notify_one();
        self.block_decided.notify_one();
    }
}

/// A plug-in may panic. The scopes pass that on, but only once the other threads have ended.
struct StopOnPanic<'a>(&'a Driver<'a>);

impl Drop for StopOnPanic<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            self.0.stop(None);
        }
    }
}
