//! The dependency graph of waiting transactions.
//!
//! Edges point backwards and only order the work: every transaction is judged in full.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use smallvec::SmallVec;

/// Counts transactions in the order of admission, across blocks.
pub(super) type Ordinal = u64;

/// `Waiting ─dispatch─► Dispatched ─finish─► Decided`
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Waiting,
    Dispatched,
    Decided,
}

struct Node {
    stage: Stage,
    /// The undecided transactions that this one waits for.
    blockers: u32,
    /// How many of them are in the batch that is being put together. Otherwise 0.
    blockers_in_batch: u32,
    dependents: SmallVec<[Ordinal; 2]>,
}

#[derive(Default)]
pub(super) struct Graph {
    /// From the oldest undecided transaction on.
    nodes: VecDeque<Node>,
    oldest: Ordinal,
    ready: BinaryHeap<Reverse<Ordinal>>,
    /// Transactions that wait until they are the oldest, in order.
    waiting_for_all: VecDeque<Ordinal>,
}

impl Graph {
    pub fn next_ordinal(&self) -> Ordinal {
        self.oldest + self.nodes.len() as u64
    }

    /// Everything before this is decided.
    pub fn oldest_undecided(&self) -> Ordinal {
        self.oldest
    }

    pub fn is_decided(&self, tx: Ordinal) -> bool {
        tx < self.oldest || self.nodes[(tx - self.oldest) as usize].stage == Stage::Decided
    }

    /// Adds the next transaction. `blockers` may repeat, and may be decided already.
    pub fn add(&mut self, blockers: &[Ordinal]) {
        let tx = self.next_ordinal();
        let mut count = 0;
        for &blocker in blockers {
            if !self.is_decided(blocker) && self.node(blocker).dependents.last() != Some(&tx) {
                self.node(blocker).dependents.push(tx);
                count += 1;
            }
        }
        self.push(count);
    }

    /// Adds a transaction that waits for every earlier one.
    pub fn add_after_all(&mut self) {
        let must_wait = !self.nodes.is_empty();
        if must_wait {
            self.waiting_for_all.push_back(self.next_ordinal());
        }
        self.push(must_wait.into());
    }

    fn push(&mut self, blockers: u32) {
        if blockers == 0 {
            self.ready.push(Reverse(self.next_ordinal()));
        }
        let dependents = SmallVec::new();
        let stage = Stage::Waiting;
        self.nodes.push_back(Node { stage, blockers, blockers_in_batch: 0, dependents });
    }

    /// The oldest transactions that one worker can judge one after another. Each is ready, or
    /// waits only for earlier ones of the same batch, so a chain on a hot key is a single job.
    pub fn dispatch(&mut self, limit: usize) -> Vec<Ordinal> {
        let (mut batch, mut followers, mut counted) = (Vec::new(), BinaryHeap::new(), Vec::new());
        while batch.len() < limit {
            let oldest_first =
                if followers.peek() > self.ready.peek() { &mut followers } else { &mut self.ready };
            let Some(Reverse(tx)) = oldest_first.pop() else { break };
            batch.push(tx);
            self.node(tx).stage = Stage::Dispatched;
            for index in 0..self.node(tx).dependents.len() {
                let dependent = self.node(tx).dependents[index];
                counted.push(dependent);
                let node = self.node(dependent);
                node.blockers_in_batch += 1;
                if node.blockers_in_batch == node.blockers {
                    followers.push(Reverse(dependent));
                }
            }
        }
        counted.into_iter().for_each(|dependent| self.node(dependent).blockers_in_batch = 0);
        batch
    }

    pub fn finish(&mut self, tx: Ordinal) {
        let node = self.node(tx);
        debug_assert!(node.stage == Stage::Dispatched);
        node.stage = Stage::Decided;
        for dependent in std::mem::take(&mut node.dependents) {
            self.release(dependent);
        }
        while self.nodes.pop_front_if(|node| node.stage == Stage::Decided).is_some() {
            self.oldest += 1;
        }
        let oldest = self.oldest;
        if self.waiting_for_all.pop_front_if(|first| *first == oldest).is_some() {
            self.release(oldest);
        }
    }

    fn release(&mut self, tx: Ordinal) {
        let node = self.node(tx);
        node.blockers -= 1;
        if node.blockers == 0 && node.stage == Stage::Waiting {
            self.ready.push(Reverse(tx));
        }
    }

    fn node(&mut self, tx: Ordinal) -> &mut Node {
        &mut self.nodes[(tx - self.oldest) as usize]
    }
}
