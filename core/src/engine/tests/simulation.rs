//! The pipeline's state machine and workbench on one thread, with a test choosing what comes next.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::sync::LazyLock;

use fabreplay_crypto::{Crypto, Mode};
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::engine::intake::Received;
use crate::engine::workbench::Workbench;
use crate::engine::{Engine, Intake, JudgedBlock, Tools};
use crate::ledger::{Block, Update};
use crate::protocol::{Batch, Pipeline, Window};
use crate::rules::{Plugins, Verdict};
use crate::store::{BlockCommit, BlockInfo, ChannelStore, Store, VerdictRecord};

/// The verdicts and the updates of each block.
pub type Results = Vec<(Vec<Verdict>, Vec<Update>)>;

static CRYPTO: LazyLock<Crypto> = LazyLock::new(|| Crypto::new(Mode::Auto, 64 << 20));
static PLUGINS: LazyLock<Plugins> = LazyLock::new(Plugins::default);
static WORKERS: LazyLock<rayon::ThreadPool> =
    LazyLock::new(|| rayon::ThreadPoolBuilder::new().num_threads(4).build().unwrap());

/// Runs `work` on a new, empty store.
pub fn with_tools<T>(work: impl FnOnce(Tools) -> T) -> T {
    let store = Store::temporary().unwrap();
    let store = &store.channel("test", 16 << 20).unwrap();
    work(Tools {
        crypto: &CRYPTO,
        plugins: &PLUGINS,
        store,
        workers: &WORKERS,
        window_bytes: 1 << 24,
        identity_bytes: 1 << 24,
        trace: None,
    })
}

pub fn run_engine(engine: Engine, blocks: &[Block]) -> Results {
    with_tools(|tools| {
        let mut results = Vec::new();
        let commit = |block: JudgedBlock| {
            results.push(keep(tools.store, block));
            Ok(ControlFlow::Continue(()))
        };
        engine.run(blocks.iter().cloned(), Intake::new(), tools, commit).unwrap();
        results
    })
}

pub fn keep(store: &ChannelStore, block: JudgedBlock) -> (Vec<Verdict>, Vec<Update>) {
    let JudgedBlock { prepared, verdicts, updates, contents, .. } = block;
    assert_eq!(prepared.fault, None);
    let record = |verdict: &Verdict| VerdictRecord {
        code: verdict.code,
        recorded: None,
        assumed: false,
        evidence: verdict.evidence(),
    };
    let records: Vec<_> = verdicts.iter().map(record).collect();
    let info = BlockInfo {
        number: prepared.number(),
        hash: prepared.hash,
        previous_hash: Vec::new(),
        data_hash: Vec::new(),
        commit_hash: None,
        recorded_commit_hash: None,
        size_bytes: 0,
        transactions: records.len() as u64,
        config_block: 0,
    };
    let contents = contents.unwrap();
    store.commit(BlockCommit { info, contents, verdicts: &records, updates }).unwrap();
    (verdicts, updates.to_vec())
}

pub struct Simulation<'a> {
    tools: Tools<'a>,
    pub bench: Workbench<'a>,
    pub machine: RefCell<Pipeline>,
    unread: RefCell<VecDeque<Received>>,
    pub results: RefCell<Results>,
}

/// Work that has been handed out, and not yet reported back.
#[derive(Default)]
struct Pending {
    unprepared: Vec<Received>,
    dispatched: Vec<Batch>,
    judged: Vec<Batch>,
}

impl<'a> Simulation<'a> {
    pub fn new(blocks: &[Block], tools: Tools<'a>, window_transactions: usize) -> Self {
        let mut intake = Intake::new();
        let unread = blocks.iter().map(|block| intake.receive(block.clone(), tools.crypto));
        let window = Window { transactions: window_transactions, bytes: usize::MAX };
        Self {
            tools,
            bench: Workbench::new(tools),
            machine: Pipeline::new(window).into(),
            unread: RefCell::new(unread.collect()),
            results: RefCell::default(),
        }
    }

    fn receive(&self) -> Option<Received> {
        let mut machine = self.machine.borrow_mut();
        let next = self.unread.borrow_mut().pop_front_if(|_| machine.has_room())?;
        machine.receive(next.block.number(), next.block.parts().envelopes.len(), 0);
        Some(next)
    }

    fn prepare(&self, block: Received) {
        for (number, footprints) in self.bench.prepare(vec![block]) {
            self.machine.borrow_mut().prepared(number, footprints);
        }
    }

    /// Takes the next `count` blocks as far as the graph.
    pub fn admit(&self, count: usize) {
        for _ in 0..count {
            self.prepare(self.receive().unwrap());
            self.machine.borrow_mut().admit().unwrap();
        }
    }

    /// Hands out each transaction that is ready as a batch of its own.
    pub fn dispatch_ready(&self) -> Vec<Batch> {
        std::iter::from_fn(|| self.machine.borrow_mut().dispatch(1)).collect()
    }

    pub fn decide(&self, batch: Batch) {
        self.bench.judge(&batch).unwrap();
        self.machine.borrow_mut().finish(batch);
    }

    /// Commits the oldest block if it is decided. `meanwhile` runs before it is evicted.
    pub fn commit(&self, mut meanwhile: impl FnMut()) -> bool {
        let Some(number) = self.machine.borrow().block_to_commit() else { return false };
        let mut commit = |block: JudgedBlock| {
            self.results.borrow_mut().push(keep(self.tools.store, block));
            meanwhile();
            Ok(ControlFlow::Continue(()))
        };
        assert!(self.bench.commit(number, &mut commit).unwrap().is_continue());
        self.machine.borrow_mut().evicted();
        true
    }

    /// Takes the next `count` blocks all the way into the store.
    pub fn settle(&self, count: usize) {
        for _ in 0..count {
            self.admit(1);
            while !self.commit(|| ()) {
                self.dispatch_ready().into_iter().for_each(|batch| self.decide(batch));
            }
        }
    }

    fn step(&self, pending: &mut Pending, random: &mut impl FnMut(usize) -> usize) {
        fn pick<T>(list: &mut Vec<T>, random: &mut impl FnMut(usize) -> usize) -> Option<T> {
            (!list.is_empty()).then(|| list.swap_remove(random(list.len())))
        }
        match random(7) {
            0 => pending.unprepared.extend(self.receive()),
            1 => pick(&mut pending.unprepared, random).into_iter().for_each(|b| self.prepare(b)),
            2 => _ = self.machine.borrow_mut().admit(),
            3 | 4 => pending.dispatched.extend(self.machine.borrow_mut().dispatch(1 + random(3))),
            5 => {
                let batch = pick(&mut pending.dispatched, random);
                pending.judged.extend(batch.inspect(|batch| self.bench.judge(batch).unwrap()));
            }
            _ => {
                let batch = pick(&mut pending.judged, random);
                batch.into_iter().for_each(|batch| self.machine.borrow_mut().finish(batch));
            }
        }
    }
}

/// Takes every step in an order that the seed chooses, with a window and a pace of its choosing.
pub fn run_in_random_order(blocks: &[Block], seed: u64) -> Results {
    const MAX_STEPS: usize = 1_000_000;
    let mut rng = TestRng::from_seed(RngAlgorithm::XorShift, &[seed.to_le_bytes(); 2].concat());
    let mut random = |bound: usize| rng.next_u64() as usize % bound;
    with_tools(|tools| {
        let simulation = Simulation::new(blocks, tools, 1 << random(8));
        let (mut pending, steps_per_commit) = (Pending::default(), 1 << random(8));
        for _ in 0..MAX_STEPS {
            simulation.step(&mut pending, &mut random);
            if random(steps_per_commit) == 0 {
                simulation.commit(|| {
                    (0..random(8)).for_each(|_| simulation.step(&mut pending, &mut random))
                });
            }
            if simulation.results.borrow().len() == blocks.len() {
                return simulation.results.take();
            }
        }
        panic!("the pipeline is stuck with seed {seed}");
    })
}
