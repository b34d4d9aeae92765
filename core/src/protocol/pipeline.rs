//! Which transactions may be judged, and which block committed, at any moment.
//!
//! Each method that changes the state is the action of the same name in `spec/Pipeline.tla`.

use std::collections::VecDeque;

use foldhash::HashMap;

use super::graph::{Graph, Ordinal};
use super::range_index::RangeIndex;
use super::{Fingerprint, Footprints};
use crate::ledger::Version;

/// A transaction whose ranges cover more undecided writes than this waits for all earlier
/// transactions, which keeps the number of edges linear.
const MAX_RANGE_EDGES: usize = 256;

/// How much may be in flight between reading and committing.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Window {
    pub transactions: usize,
    pub bytes: usize,
}

/// Transactions for one worker to judge, in this order.
#[derive(Debug)]
pub(crate) struct Batch(Vec<(Ordinal, Version)>);

impl Batch {
    pub fn positions(&self) -> impl Iterator<Item = Version> {
        self.0.iter().map(|&(_, position)| position)
    }
}

/// A block's way: `receive ► prepared ► admit ► (dispatch ► finish)* ► commit ► evicted`.
struct BlockInFlight {
    number: u64,
    first: Ordinal,
    transactions: usize,
    bytes: usize,
    footprints: Option<Footprints>,
}

impl BlockInFlight {
    fn end(&self) -> Ordinal {
        self.first + self.transactions as u64
    }
}

pub(crate) struct Pipeline {
    room: Window,
    used: Window,
    blocks: VecDeque<BlockInFlight>,
    /// How many of `blocks` are in the graph.
    admitted: usize,
    next_ordinal: Ordinal,
    graph: Graph,
    /// An edge to the last writer is enough, since each writer waits for the one before.
    last_writers: HashMap<Fingerprint, Ordinal>,
    range_index: RangeIndex,
}

impl Pipeline {
    pub fn new(window: Window) -> Self {
        Self {
            room: window,
            used: Window { transactions: 0, bytes: 0 },
            blocks: VecDeque::new(),
            admitted: 0,
            next_ordinal: 0,
            graph: Graph::default(),
            last_writers: HashMap::default(),
            range_index: RangeIndex::default(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.blocks.is_empty()
    }

    /// Whether more may be received. What comes last may overshoot, so that any block fits.
    pub fn has_room(&self) -> bool {
        self.used.transactions < self.room.transactions && self.used.bytes < self.room.bytes
    }

    /// The transactions that are not yet admitted, those from the oldest undecided one on, and
    /// those before it.
    pub fn depths(&self) -> [usize; 3] {
        let first = self.blocks.front().map_or(self.next_ordinal, |block| block.first);
        let (decided, admitted) = (self.graph.oldest_undecided(), self.graph.next_ordinal());
        [self.next_ordinal - admitted, admitted - decided, decided - first].map(|n| n as usize)
    }

    /// Takes note of the next block. Numbers must rise.
    pub fn receive(&mut self, number: u64, transactions: usize, bytes: usize) {
        let first = self.next_ordinal;
        self.next_ordinal += transactions as u64;
        self.used.transactions += transactions.max(1);
        self.used.bytes += bytes;
        let block = BlockInFlight { number, first, transactions, bytes, footprints: None };
        self.blocks.push_back(block);
    }

    /// Blocks are prepared in any order.
    pub fn prepared(&mut self, number: u64, footprints: Footprints) {
        let index = self.blocks.partition_point(|block| block.number < number);
        debug_assert_eq!(self.blocks[index].transactions, footprints.transactions());
        self.blocks[index].footprints = Some(footprints);
    }

    /// Adds the next block to the graph, if it is prepared, and gives its number.
    pub fn admit(&mut self) -> Option<u64> {
        let block = self.blocks.get(self.admitted)?;
        let footprints = block.footprints.as_ref()?;
        let mut blockers = Vec::new();
        for tx in 0..block.transactions {
            let ordinal = self.graph.next_ordinal();
            blockers.clear();
            for (start, end) in footprints.ranges_of(tx) {
                index_writers(&mut self.range_index, &self.blocks, &self.graph);
                let writers = self.range_index.writers_in(start, end);
                blockers.extend(writers.take(MAX_RANGE_EDGES + 1 - blockers.len()));
            }
            let waits_for_all = blockers.len() > MAX_RANGE_EDGES;
            blockers.extend(footprints.reads_of(tx).filter_map(|key| self.last_writers.get(&key)));
            let replaced = footprints.writes_of(tx).map(|k| self.last_writers.insert(k, ordinal));
            blockers.extend(replaced.flatten().filter(|&writer| writer != ordinal));
            if waits_for_all { self.graph.add_after_all() } else { self.graph.add(&blockers) }
        }
        self.admitted += 1;
        Some(block.number)
    }

    /// Up to `limit` transactions whose earlier writers are decided or in the same batch.
    pub fn dispatch(&mut self, limit: usize) -> Option<Batch> {
        let ordinals = self.graph.dispatch(limit);
        let batch = ordinals.into_iter().map(|ordinal| {
            let (block, tx) = locate(&self.blocks, ordinal);
            (ordinal, Version::new(block.number, tx as u64))
        });
        Some(Batch(batch.collect())).filter(|batch| !batch.0.is_empty())
    }

    /// The batch is decided, and its writes are in the dirty state.
    pub fn finish(&mut self, batch: Batch) {
        for (ordinal, _) in batch.0 {
            self.graph.finish(ordinal);
            let (block, tx) = locate(&self.blocks, ordinal);
            let Some(footprints) = &block.footprints else { continue };
            for key in footprints.writes_of(tx) {
                if self.last_writers.get(&key) == Some(&ordinal) {
                    self.last_writers.remove(&key);
                }
            }
            if ordinal < self.range_index.covers_up_to {
                footprints.places_written_by(tx).for_each(|p| self.range_index.remove(p, ordinal));
            }
        }
    }

    /// The oldest block, once all of its transactions are decided.
    pub fn block_to_commit(&self) -> Option<u64> {
        let oldest = self.blocks.front().filter(|_| self.admitted > 0)?;
        (self.graph.oldest_undecided() >= oldest.end()).then_some(oldest.number)
    }

    /// That block is in the store and out of the dirty state.
    pub fn evicted(&mut self) {
        debug_assert!(self.block_to_commit().is_some());
        let Some(block) = self.blocks.pop_front() else { return };
        self.admitted -= 1;
        self.used.transactions -= block.transactions.max(1);
        self.used.bytes -= block.bytes;
    }
}

fn locate(blocks: &VecDeque<BlockInFlight>, ordinal: Ordinal) -> (&BlockInFlight, usize) {
    let block = &blocks[blocks.partition_point(|block| block.end() <= ordinal)];
    (block, (ordinal - block.first) as usize)
}

fn index_writers(index: &mut RangeIndex, blocks: &VecDeque<BlockInFlight>, graph: &Graph) {
    let missing = index.covers_up_to.max(graph.oldest_undecided())..graph.next_ordinal();
    index.covers_up_to = missing.end;
    for writer in missing.filter(|&writer| !graph.is_decided(writer)) {
        let (block, tx) = locate(blocks, writer);
        let places = block.footprints.iter().flat_map(|all| all.places_written_by(tx));
        places.for_each(|place| index.add(place, writer));
    }
}
